"""The section on permutation tests: their p-values, and the true scores beside their nulls."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import forward_methods
from fmridecode.report.figures.charts import method_rows
from fmridecode.report.figures.gallery import ACCENT, MUTED, Gallery
from fmridecode.report.sections.common import Section
from fmridecode.report.text.metric import METRICS
from fmridecode.report.text.overall import overall
from fmridecode.stats.null import NULL_TABLES

MAX_SPIKES, N_BINS = 120, 50
HEIGHT = 0.75  # of a row


def nulls(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if not NULL_TABLES.keys() & evaluation.tables.keys():
        return None
    rows = [row for row in overall(evaluation) if row["n_tested"]]
    forward = forward_methods(evaluation)
    chart = None
    if drawn := [row for row in rows if row["method"] not in forward]:
        chart = gallery.add(null_chart([_test(evaluation, row) for row in drawn], drawn), "null")
    content = {"rows": rows, "forward": forward, "chart": chart, "command": evaluation.command}
    return Section("nulls", "Permutation tests", content)


def _test(evaluation: Evaluation, row: dict[str, Any]) -> tuple[pd.Series, np.ndarray]:
    """Counts by score, and the true scores to match: the group's mean, or each subject's."""
    method = row["method"]
    scores = evaluation.scores
    if row["n_subjects"] > 1 and row["n_permutations"]:
        null = evaluation.tables["group_null"]
        observed = np.array([row["score"]])
    else:
        null = evaluation.tables["null"]
        observed = scores.loc[scores["method"] == method, "score"].to_numpy()
    statistic = "score" if "score" in null else "balanced_accuracy"
    return null[null["method"] == method].groupby(statistic)["count"].sum(), observed


def null_chart(tests: list[tuple[pd.Series, np.ndarray]], rows: list[dict[str, Any]]) -> Figure:
    """A spike per distinct score: bins would beat against the few values that a score can take."""
    labels = [row["method"] for row in rows]
    chance = rows[0]["chance"]
    lowest = min(min(counts.index.min(), observed.min()) for counts, observed in tests)
    height = max(1.3 / len(rows), 0.45)
    metric = METRICS[rows[0]["metric"]]
    figure, axes = method_rows(labels, chance, height, metric=metric, lowest=lowest)
    for row, (counts, observed) in enumerate(tests):
        scores = counts.index.to_numpy()
        heights = counts.to_numpy()
        if len(scores) > MAX_SPIKES:
            heights, edges = np.histogram(scores, N_BINS, weights=heights)
            scores = (edges[:-1] + edges[1:]) / 2
        floor = row + HEIGHT / 2
        axes.vlines(scores, floor, floor - HEIGHT * heights / heights.max(), color=MUTED, lw=2)
        axes.vlines(observed, floor, floor - HEIGHT, color=ACCENT, lw=2, alpha=0.8, clip_on=False)
    return figure
