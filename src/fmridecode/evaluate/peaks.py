"""The clusters of a tested map, and their peaks: the table ``peaks``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from fmridecode.data.atlas import Atlas
from fmridecode.data.neighbours import adjacency
from fmridecode.data.space import Space
from fmridecode.stats.null import significant

MOST_PEAKS = 8  # of a cluster
LEAST_DISTANCE = 12.0  # mm; nearer searchlights of the usual radius share voxels


def peak_table(
    subject: str | None, space: Space, scores: np.ndarray, p: np.ndarray, atlas: Atlas | None
) -> pd.DataFrame:
    """A row per peak of each connected set of significant columns, the highest first.

    A peak is a column that no neighbour in its cluster exceeds, away from every higher peak.
    """
    columns = np.flatnonzero(significant(p))
    columns = columns[np.argsort(-scores[columns], kind="stable")]
    touching = adjacency(space)[columns][:, columns]
    _, labels = scipy.sparse.csgraph.connected_components(touching, directed=False)
    clusters = pd.factorize(labels)[0]
    sizes = np.bincount(clusters)
    edges = np.array(touching.nonzero())
    higher = edges.min(axis=0)
    lower = edges.max(axis=0)
    exceeded = lower[scores[columns[lower]] < scores[columns[higher]]]
    summits = pd.Series(columns).drop(np.unique(exceeded))
    rows = [
        (cluster + 1, rank, sizes[cluster], column)
        for cluster, own in summits.groupby(clusters[summits.index])
        for rank, column in enumerate(_apart(own.to_numpy(), space), start=1)
    ]
    cluster, rank, size, peaks = np.array(rows).T
    table = {
        "subject": subject,
        "cluster": cluster,
        "rank": rank,
        "size": size,
        "peak": [space.position(column) for column in peaks],
        "region": region_names(atlas, peaks),
        "peak_score": scores[peaks].astype(float),
        "p_corrected": p[peaks],
    }
    return pd.DataFrame(table)


def region_names(atlas: Atlas | None, columns: Sequence[int]) -> list[str | None]:
    """A region without a name goes by its number."""
    if atlas is None:
        return [None] * len(columns)
    labels = atlas.labels[columns].tolist()
    return [atlas.names.get(label, f"region {label}") if label else None for label in labels]


def _apart(columns: np.ndarray, space: Space) -> list[int]:
    """The first of `columns`, then the first that is far from it, and so on."""
    kept: list[int] = []
    places = space.coordinates
    while len(columns) and len(kept) < MOST_PEAKS:
        kept.append(columns[0])
        distances = np.linalg.norm(places[columns] - places[columns[0]], axis=1)
        columns = columns[distances > LEAST_DISTANCE]
    return kept
