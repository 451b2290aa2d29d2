"""The sections of a searchlight's page."""

from typing import Any

import numpy as np
import pandas as pd

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.brain import Scale, peak_column, slice_figure
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section
from fmridecode.report.text.metric import METRICS, metric_of
from fmridecode.report.text.wording import subject_title
from fmridecode.stats.null import ALPHA, significant

MAX_SUBJECTS = 12
MAX_CLUSTERS = 10
_DECODERS = {"linear": "a linear classifier", "naive-bayes": "Gaussian naive Bayes"}


def group_map(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    rows = evaluation.tables["searchlight"]
    if not rows["subject"].isna().any():
        return None
    row = rows[rows["subject"].isna()].to_dict("records")[0] | {"subject": None}
    return Section("group_searchlight", "Group", _drawn(evaluation, row, gallery))


def subject_maps(evaluation: Evaluation, gallery: Gallery) -> Section:
    rows = evaluation.tables["searchlight"].dropna(subset="subject").to_dict("records")
    shown = [_drawn(evaluation, row, gallery) for row in rows[:MAX_SUBJECTS]]
    title = "Subjects" if len(rows) > 1 else subject_title(rows[0]["subject"])
    decoder = _DECODERS[evaluation.settings["decoder"]]
    if metric_of(evaluation.tables["searchlight"]).numeric:
        decoder = "a ridge regression"
    return Section("searchlights", title, {"rows": rows, "shown": shown, "decoder": decoder})


def _drawn(evaluation: Evaluation, row: dict[Any, Any], gallery: Gallery) -> dict[str, Any]:
    """A map's pictures, whole and as far as it is significant, and its highest peaks."""
    subject = row["subject"]
    name = row["subject"] or "Group"
    maps = {m.kind: m for m in evaluation.maps if m.subject == subject}
    metric = METRICS[row["metric"]]
    kind = "score" if metric.numeric else "accuracy"
    space = maps[kind].space
    points = metric.gain * (maps[kind].values - row["chance"])
    limit = max(float(np.abs(points).max()), 0.01 * metric.gain)
    views = {kind: (f"{kind} above chance", points, Scale(0.6 * limit, limit))}
    peaks = []
    if row["n_permutations"] and row["n_significant"]:
        kept = points * significant(10.0 ** -maps["logp"].values)
        views["significant"] = (f"where corrected p ≤ {ALPHA}", kept, Scale(1e-3, limit))
        owners = evaluation.tables["peaks"]["subject"]
        own = pd.isna(owners) if subject is None else owners == subject
        peaks = evaluation.tables["peaks"][own].to_dict("records")
    pictures = []
    for kind, (detail, values, scale) in views.items():
        figure = slice_figure(space, values, peak_column(points), scale, metric.unit)
        pictures.append({"title": name, "detail": detail, "src": gallery.add(figure, name, kind)})
    return {
        "row": row,
        "pictures": pictures,
        "peaks": [peak for peak in peaks if peak["cluster"] <= MAX_CLUSTERS],
        "n_clusters": peaks[-1]["cluster"] if peaks else 0,
    }
