"""Sections that the page of any command can use. Each has a template of its name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.evaluate.comparisons import BASELINE
from fmridecode.evaluate.metrics import class_metrics, confusion
from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.charts import score_chart, subject_chart
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.figures.matrices import confusion_figure
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.notes import gathered_notes
from fmridecode.report.text.overall import best_region, best_slice, is_sliced, lead_method, overall

MAX_MATRIX = 40  # conditions; a larger matrix cannot be read, and grows with the square
MAX_CONFUSIONS = 20


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    content: dict[str, Any]


def failures(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if not evaluation.failures:
        return None
    title = "Not aligned" if evaluation.command == "template" else "Not decoded"
    if evaluation.command == "apply" and "predictions" not in evaluation.tables:
        title = "Not aligned"
    remark = "Nothing on this page includes these subjects."
    return Section("failures", title, {"failures": evaluation.failures, "remark": remark})


def scores(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if "scores" not in evaluation.tables or is_sliced(evaluation):
        return None
    table = evaluation.scores
    rows = overall(evaluation)
    comparisons = evaluation.tables.get("comparisons")
    content = {
        "rows": rows,
        "n_subjects": table["subject"].nunique(),
        "lead": lead_method(table["method"]),
        "chart": gallery.add(score_chart(table, rows, comparisons), "scores"),
        "marked": comparisons is not None and not comparisons.empty,
    }
    return Section("scores", "Scores", content)


def by_subject(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    table = evaluation.tables.get("scores")
    if table is None or table["subject"].nunique() == 1 or is_sliced(evaluation):
        return None
    lead = lead_method(table["method"])
    beside = next((m for m in table["method"] if m in (BASELINE, "linear") and m != lead), None)
    chart = subject_chart(table[table["method"] == lead], table[table["method"] == beside])
    rows = table.iloc[pd.factorize(table["subject"])[0].argsort(kind="stable")].to_dict("records")
    content = {
        "rows": rows,
        "lead": lead,
        "beside": beside,
        "chart": gallery.add(chart, "subjects"),
    }
    return Section("by_subject", "Each subject", content)


def conditions(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    predictions = lead_predictions(evaluation)
    if predictions is None or metric_of(evaluation.scores).numeric:
        return None
    content = {
        "method": predictions["method"].iloc[0],
        "region": best_region(evaluation),
        "time": best_slice(evaluation).get("time"),
        "n_subjects": predictions["subject"].nunique(),
        "confusions": confusions(predictions, gallery),
    }
    return Section("conditions", "Conditions", content)


def notes(evaluation: Evaluation, gallery: Gallery) -> Section:
    return Section("notes", "Dropped or assumed", {"notes": gathered_notes(evaluation)})


def settings(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    return settings_section(evaluation.settings) if evaluation.settings else None


def settings_section(values: dict[str, Any]) -> Section:
    unset = [name for name, value in values.items() if value in (None, [])]
    return Section("settings", "Settings", {"settings": values, "unset": unset})


def lead_predictions(evaluation: Evaluation) -> pd.DataFrame | None:
    """Those of the lead method, in its best region and at its best time, if there are any."""
    if "predictions" not in evaluation.tables:
        return None
    table = evaluation.predictions
    method = lead_method(table["method"].unique())
    for key, value in best_slice(evaluation).items():
        table = table[table[key] == value]
    return None if method is None else table[table["method"] == method]


def confusions(predictions: pd.DataFrame, gallery: Gallery, *name_parts: str) -> dict[str, Any]:
    """The `matrix`, a row per true condition with its metrics, or the `commonest` errors.

    The page shows these as a table, so the figure is only saved.
    """
    counts = confusion(predictions)
    gallery.add(confusion_figure(counts), *name_parts, "confusion")
    if len(counts) > MAX_MATRIX:
        errors = counts.to_numpy() * ~np.eye(len(counts), dtype=bool)
        worst = np.argsort(-errors, axis=None, kind="stable")[:MAX_CONFUSIONS]
        pairs = zip(*np.unravel_index(worst, errors.shape), strict=True)
        names = counts.index
        totals = counts.sum(axis=1).to_numpy()
        rows = [(names[i], names[j], errors[i, j], totals[i]) for i, j in pairs if errors[i, j]]
        return {"commonest": rows, "n_conditions": len(counts)}
    metrics = class_metrics(counts).reindex(counts.index).fillna({"n_samples": 0})
    matrix = [
        {"name": name, "counts": counts.loc[name].tolist(), **row}
        for name, row in metrics.to_dict("index").items()
    ]
    return {"matrix": matrix}
