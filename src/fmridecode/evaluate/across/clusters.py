"""How the highest values of a map gather into clusters."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fmridecode.data.neighbours import adjacency
from fmridecode.evaluate.result import BrainMap
from fmridecode.parallel import spread

TOP_SHARE = 0.2


def cluster_table(maps: list[BrainMap]) -> pd.DataFrame:
    """Connected components of the top 20% of each row of each map, pooled over rows.

    Returns method, kind, size (in columns of the space) and count (of clusters of that size).
    A surface whose mesh is not known has no rows.
    """
    maps = [brain_map for brain_map in maps if brain_map.space.has_coordinates]
    graphs = {space: adjacency(space) for space in {brain_map.space for brain_map in maps}}
    sizes: dict[tuple[str, str], list[np.ndarray]] = {}
    measured = spread(_map_sizes, [(own.values, graphs[own.space]) for own in maps])
    for brain_map, found in zip(maps, measured, strict=True):
        sizes.setdefault((brain_map.method, brain_map.kind), []).append(found)
    rows = [
        (method, kind, size, count)
        for (method, kind), found in sizes.items()
        for size, count in zip(*np.unique(np.concatenate(found), return_counts=True), strict=True)
    ]
    return pd.DataFrame(rows, columns=["method", "kind", "size", "count"])


def _map_sizes(work: tuple[np.ndarray, sparse.csr_array]) -> np.ndarray:
    values, graph = work
    return np.concatenate([_cluster_sizes(_top(row), graph) for row in np.atleast_2d(values)])


def _top(values: np.ndarray) -> np.ndarray:
    """Values tied at the threshold stay out, so that a flat map has no cluster."""
    finite = values[np.isfinite(values)]
    return values > (np.quantile(finite, 1 - TOP_SHARE) if finite.size else np.inf)


def _cluster_sizes(chosen: np.ndarray, graph: sparse.csr_array) -> np.ndarray:
    columns = np.flatnonzero(chosen)
    _, labels = connected_components(graph[columns][:, columns], directed=False)
    return np.bincount(labels)
