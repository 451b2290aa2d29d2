"""The sections on single subjects: their brain maps, regions, confusions and searches."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.report.figures.brain import (
    facet_figure,
    information_figure,
    peak_column,
    share_figure,
    signed_figure,
    z_figure,
)
from fmridecode.report.figures.charts import search_chart
from fmridecode.report.figures.drawing import Drawing
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section, confusions, lead_predictions
from fmridecode.report.sections.regions import lead_regions, strongest
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import is_sliced

# These keep a page to about two megabytes, whatever the size of the study.
MAX_SUBJECTS = 6
MAX_CONDITIONS = 12
MAX_CONDITION_MAPS = 36
OF_METHODS = {"information": information_figure, "facet": facet_figure, "selection": share_figure}
OF_CONDITIONS: dict[str, Callable[..., Drawing]] = {
    "pattern": partial(signed_figure, kind="pattern"),
    "z": z_figure,
    "weights": partial(signed_figure, kind="weights"),
}


def brains(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    drawable = [m for m in evaluation.maps if m.kind in OF_METHODS | OF_CONDITIONS]
    names = list(dict.fromkeys(str(m.subject) for m in drawable))
    if not names:
        return None
    regions = lead_regions(evaluation)
    room = MAX_CONDITION_MAPS
    details = []
    for name in names[:MAX_SUBJECTS]:
        maps: defaultdict[str, list[BrainMap]] = defaultdict(list)
        for brain_map in drawable:
            if brain_map.subject == name:
                maps[brain_map.kind].append(brain_map)
        drawn = [brain_map for kind in OF_METHODS for brain_map in maps[kind]]
        of_conditions = [item for kind in OF_CONDITIONS for item in maps[kind][:MAX_CONDITIONS]]
        room -= len(of_conditions)
        drawn += of_conditions if room >= 0 else []
        detail = {"name": name, "n_maps": sum(map(len, maps.values())), "regions": None}
        detail["maps"] = [map_picture(brain_map, gallery) for brain_map in drawn]
        if len(names) > 1 and regions is not None:
            detail["regions"] = strongest(regions[regions["subject"] == name])
        details.append(detail)
    return Section("brains", "Brain maps", {"subjects": details, "n_subjects": len(names)})


def subjects(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    """Each subject's confusions and chosen settings, and the course of the first one's searches."""
    predictions = lead_predictions(evaluation)
    if predictions is None or is_sliced(evaluation) or metric_of(evaluation.scores).numeric:
        return None
    names = list(predictions["subject"].unique())
    details = list[dict[str, Any]]()
    for name in names[:MAX_SUBJECTS]:
        searches = {
            method: {"chosen": _filled(rows).to_dict("split")}
            for method, rows in _by_method(evaluation, "chosen", name)
        }
        if name == names[0]:
            for method, trace in _by_method(evaluation, "search", name):
                chart = gallery.add(search_chart(trace), _prefixed(name), "search", method)
                searches[method]["chart"] = chart
        matrix = None
        if len(names) > 1:
            own = predictions[predictions["subject"] == name]
            matrix = confusions(own, gallery, _prefixed(name))
        details.append({"name": name, "confusions": matrix, "searches": searches})
    if len(names) == 1 and not details[0]["searches"]:
        return None
    title = "Subjects in detail" if len(names) > 1 else "Chosen settings"
    return Section("subjects", title, {"subjects": details, "n_subjects": len(names)})


def map_picture(brain_map: BrainMap, gallery: Gallery) -> dict[str, Any]:
    """A drawn map, with the facts for its caption."""
    space, values, kind = brain_map.space, brain_map.values, brain_map.kind
    figure = (OF_METHODS | OF_CONDITIONS)[kind](space, values)
    name = (_prefixed(str(brain_map.subject)), kind, brain_map.condition or brain_map.method)
    peak = peak_column(values)
    return {
        "kind": kind,
        "condition": brain_map.condition,
        "method": brain_map.method,
        "src": gallery.add(figure, *name),
        "peak": values[peak],
        "position": space.position(peak),
        "n_chosen": np.count_nonzero(values),
    }


def _filled(chosen: pd.DataFrame) -> pd.DataFrame:
    return chosen.drop(columns=["subject", "method"]).dropna(axis="columns", how="all")


def _by_method(evaluation: Evaluation, name: str, subject: str) -> list[tuple[str, pd.DataFrame]]:
    table = evaluation.tables.get(name)
    if table is None or table.empty:
        return []
    return list(table[table["subject"] == subject].groupby("method", sort=False))


def _prefixed(subject: str) -> str:
    return "sub-" + subject.removeprefix("sub-")
