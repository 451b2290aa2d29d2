"""The sections on decoding across subjects: tests, methods, and what alignment does to maps."""

from typing import Any

import numpy as np

from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.report.figures.brain import QUANTITIES, Scale, peak_column, slice_figure
from fmridecode.report.figures.distributions import VALUE_LABELS, distribution_chart
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section

MAX_CONDITIONS = 3
KINDS = {"t": "group t", "pattern": "activation pattern", "weights": "classifier weights"}


def comparisons(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    table = evaluation.tables.get("comparisons")
    if table is None or table.empty:
        return None
    content = {"rows": table.to_dict("records"), "untested": table["p_holm"].isna().any()}
    return Section("comparisons", "Tests", content)


def compared(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if "scores" not in evaluation.tables:
        return None
    names = list(evaluation.scores["method"].unique())
    content = {"names": names, "protocol": evaluation.settings.get("protocol")}
    n_folds = evaluation.settings.get("folds") or np.inf
    content["n_folds"] = n_folds if n_folds < evaluation.scores["subject"].nunique() else None
    return Section("compared", "What was compared", content)


def group_maps(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    maps = _group_maps(evaluation)
    if not maps:
        return None
    names = evaluation.tables["conditions"]["condition"].tolist()
    rows = np.linspace(0, len(names) - 1, min(len(names), MAX_CONDITIONS)).astype(int)
    shown = [_condition(maps, row, str(names[row]), gallery) for row in rows]
    return Section("group", "Group maps", {"conditions": shown, "n_conditions": len(names)})


def distributions(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    maps = _group_maps(evaluation)
    if not maps:
        return None
    chart = distribution_chart(
        [m for m in maps if m.kind in VALUE_LABELS], evaluation.tables["clusters"]
    )
    content = {"chart": gallery.add(chart, "distributions")}
    return Section("distributions", "Values and clusters", content)


def _group_maps(evaluation: Evaluation) -> list[BrainMap]:
    """Method by method, in the order of `KINDS`."""
    maps = [item for item in evaluation.maps if item.kind in KINDS]
    order = [item.method for item in maps]
    return sorted(maps, key=lambda item: (order.index(item.method), list(KINDS).index(item.kind)))


def _condition(maps: list[BrainMap], row: int, name: str, gallery: Gallery) -> dict[str, Any]:
    """One cut for all methods, and one scale for their t maps, so that they can be compared."""
    space = maps[0].space
    t_maps = np.array([item.values[row] for item in maps if item.kind == maps[0].kind])
    through = peak_column(t_maps.min(axis=0))
    t_scale = Scale.of(t_maps)
    pictures = []
    for item in maps:
        values = item.values[row]
        scale = t_scale if item.kind == "t" else Scale.of(values)
        figure = slice_figure(space, values, through, scale, QUANTITIES[item.kind])
        source = gallery.add(figure, "group", item.kind, item.method, name)
        pictures.append({"title": item.method, "detail": KINDS[item.kind], "src": source})
    return {"name": name, "position": space.position(through), "pictures": pictures}
