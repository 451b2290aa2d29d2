"""Maps summed up by region, and regions' scores as maps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas
from fmridecode.data.space import Space
from fmridecode.evaluate.result import BrainMap

STRENGTHS = ("information", "pattern", "selection")  # the first that a method has ranks its regions
COLUMNS = [
    *("subject", "method", "label", "region", "n_voxels", "n_selected", "selection"),
    *("information", "peak_information", "facet", "pattern", "peak"),
]


def region_table(maps: Sequence[BrainMap], atlas: Atlas) -> pd.DataFrame:
    """A row per method and region, each method's strongest region first."""
    by_method: defaultdict[str, list[BrainMap]] = defaultdict(list)
    for brain_map in maps:
        if brain_map.kind in ("selection", "information", "facet", "pattern"):
            by_method[brain_map.method].append(brain_map)
    rows = [row for own in by_method.values() for row in _rows(own, atlas)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"n_selected": "Int64", "facet": "Int64"})


def _rows(maps: list[BrainMap], atlas: Atlas) -> list[dict[str, Any]]:
    first = maps[0]
    kinds = {brain_map.kind: brain_map.values for brain_map in maps}
    if patterns := [brain_map.values for brain_map in maps if brain_map.kind == "pattern"]:
        kinds["pattern"] = np.sqrt(np.mean(np.square(patterns), axis=0))
    leading = next(kind for kind in STRENGTHS if kind in kinds)
    strength = kinds[leading]
    rows = []
    for label, columns in atlas.regions().items():
        own = {kind: values[columns] for kind, values in kinds.items()}
        peak = columns[strength[columns].argmax()]
        row: dict[str, Any] = {"subject": first.subject, "method": first.method, "label": label}
        row |= {"region": atlas.names.get(label), "n_voxels": len(columns)}
        row["peak"] = first.space.position(peak)
        if "selection" in own:
            row |= {
                "n_selected": np.sum(own["selection"] > 0),
                "selection": own["selection"].mean(),
            }
        if "facet" in own and (used := own["facet"] > 0).any():
            row |= {"information": own["information"][used].mean()}
            row |= {"peak_information": strength[peak], "facet": own["facet"][used].min()}
        if "pattern" in own:
            row["pattern"] = own["pattern"].mean()
        rows.append(row)
    return sorted(rows, key=lambda row: -row.get(leading, 0))


def score_maps(
    scores: pd.DataFrame, regions: dict[str, np.ndarray], space: Space
) -> list[BrainMap]:
    """Per method, each voxel with the score of the smallest region that holds it."""
    maps = []
    for (subject, method), own in scores.groupby(["subject", "method"], sort=False):
        values = np.full(len(space), np.nan)
        largest_first = own.sort_values("n_voxels")[::-1]
        for name, score in zip(largest_first["roi"], largest_first["score"], strict=True):
            values[regions[name]] = score
        maps.append(BrainMap(str(subject), "score", space, values, method=str(method)))
    return maps


def group_score_maps(maps: list[BrainMap]) -> list[BrainMap]:
    """The maps, with the subjects' scores averaged if they all lie on one grid."""
    scored = [own for own in maps if own.kind == "score"]
    if len({own.space.describe() for own in scored}) != 1:
        return maps
    space = scored[0].space.whole()
    space = space.subset(np.isin(space.indices, np.concatenate([m.space.indices for m in scored])))
    means = []
    for method in dict.fromkeys(own.method for own in scored):
        painted = [pd.Series(m.values, m.space.indices) for m in scored if m.method == method]
        mean = pd.concat(painted, axis=1).mean(axis=1)[space.indices].to_numpy()
        means.append(BrainMap(None, "score", space, mean, method=method))
    return [own for own in maps if own.kind != "score"] + means
