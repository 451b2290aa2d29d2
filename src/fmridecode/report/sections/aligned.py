"""The section on a template's maps, or on maps that were aligned to one."""

from typing import Any

import numpy as np

from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.report.figures.brain import Scale, peak_column, slice_figure
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section

MAX_SETS = 6
MAX_PICTURES = 12
MAX_ROWS = 6


def maps(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    shown = evaluation.maps[:MAX_SETS]
    if not shown:
        return None
    room = min(MAX_ROWS, 2 * (MAX_PICTURES // (2 * len(shown))))
    sets = [_map_set(item, _row_names(evaluation, item), room, gallery) for item in shown]
    return Section("maps", "Maps", {"sets": sets, "n_sets": len(evaluation.maps)})


def _row_names(evaluation: Evaluation, brain_map: BrainMap) -> list[str]:
    """The table of conditions names a template's rows; that of volumes, a subject's maps."""
    names = [brain_map.condition] * len(np.atleast_2d(brain_map.values))
    if brain_map.kind == "template" and "conditions" in evaluation.tables:
        names = evaluation.tables["conditions"]["condition"].astype(str).tolist()
    elif (volumes := evaluation.tables.get("volumes")) is not None:
        names = volumes["condition"][volumes["subject"] == brain_map.subject].tolist()
    return [name or f"Map {row + 1}" for row, name in enumerate(names)]


def _map_set(brain_map: BrainMap, names: list[str], room: int, gallery: Gallery) -> dict[str, Any]:
    space = brain_map.space
    rows = np.atleast_2d(brain_map.values)
    pictures = []
    for row in np.linspace(0, len(rows) - 1, min(len(rows), room)).astype(int):
        values = rows[row].astype(float)
        peak = peak_column(values)
        figure = slice_figure(space, values, peak, Scale.of(values), "Response (a.u.)")
        source = gallery.add(figure, brain_map.subject or "group", brain_map.kind, names[row])
        detail = f"peak at {space.position(peak)}"
        pictures.append({"title": names[row], "detail": detail, "src": source})
    return {
        "subject": brain_map.subject,
        "kind": brain_map.kind,
        "n_maps": len(rows),
        "pictures": pictures,
    }
