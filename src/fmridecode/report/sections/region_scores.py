"""The section that leads a page with ``--rois``: the regions' scores."""

from typing import Any

import numpy as np

from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.report.figures.brain import Scale, peak_column, slice_figure
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.figures.region_charts import named_chart, ranked_chart
from fmridecode.report.sections.common import Section
from fmridecode.report.text.metric import Metric, metric_of
from fmridecode.report.text.overall import Row, by_region, by_time, lead_method, overall, ranked

MAX_NAMED = 30  # with more regions, a chart has no room for their names
N_BEST = 15


def region_scores(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if not by_region(evaluation) or by_time(evaluation):
        return None
    names = list(evaluation.scores["method"].unique())
    rows = overall(evaluation)
    lead = lead_method(names)
    methods = [
        _method(evaluation, [row for row in rows if row["method"] == name], gallery)
        for name in sorted(names, key=lambda name: name != lead)
    ]
    content = {"methods": methods, "n_subjects": evaluation.scores["subject"].nunique()}
    return Section("region_scores", "Scores by region", content)


def _method(evaluation: Evaluation, rows: list[Row], gallery: Gallery) -> dict[str, Any]:
    """Few regions keep the order in which they were given. Many are ranked."""
    name = rows[0]["method"]
    scores = evaluation.scores[evaluation.scores["method"] == name]
    found: dict[str, Any] = {"name": name, "rows": rows, "others": [], "all": None, "brain": None}
    if len(rows) > MAX_NAMED:
        found["all"] = gallery.add(ranked_chart(rows, scores), "regions", name, "all")
        found["rows"], found["others"] = ranked(rows)[:N_BEST], ranked(rows)[N_BEST:]
    found["chart"] = gallery.add(named_chart(found["rows"], scores), "regions", name)
    for brain_map in evaluation.maps:
        if (brain_map.subject, brain_map.kind, brain_map.method) == (None, "score", name):
            found["brain"] = _painted(
                brain_map, scores["chance"].mean(), metric_of(scores), gallery
            )
    return found


def _painted(brain_map: BrainMap, chance: float, metric: Metric, gallery: Gallery) -> str | None:
    """Cut through the middle of the region that scores highest."""
    space = brain_map.space
    points = metric.gain * (brain_map.values - chance)
    if not space.has_coordinates:
        return None
    best = np.flatnonzero(points == points[peak_column(points)])
    places = space.coordinates[best]
    middle = best[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()]
    limit = max(float(np.nanmax(np.abs(points))), 0.01 * metric.gain)
    figure = slice_figure(space, points, int(middle), Scale(0.15 * limit, limit), metric.unit)
    return gallery.add(figure, "regions", brain_map.method, "brain")
