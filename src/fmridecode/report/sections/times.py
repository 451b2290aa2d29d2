"""The section that leads a page with ``--times``: the score through the trial."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.charts import WIDTH, lowest_score, plain_axes, score_axis, shortened
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED, Gallery
from fmridecode.report.figures.region_charts import SUBJECT_COLOUR
from fmridecode.report.sections.common import Section
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import Row, by_time, lead_method, overall, ranked
from fmridecode.report.text.times import curves, passing_spans
from fmridecode.stats.null import significant

MAX_CURVES, MAX_COLUMNS = 12, 3


def times(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if not by_time(evaluation):
        return None
    scores = evaluation.scores
    rows = overall(evaluation)
    names = list(scores["method"].unique())
    methods = [
        _method([row for row in rows if row["method"] == name], scores, gallery)
        for name in sorted(names, key=lambda name: name != lead_method(names))
    ]
    content = {
        "methods": methods,
        "n_subjects": scores["subject"].nunique(),
        "regional": "roi" in scores,
        "metric": metric_of(scores),
    }
    return Section("times", "Scores over time", content)


def _method(rows: list[Row], scores: pd.DataFrame, gallery: Gallery) -> dict[str, Any]:
    """Few regions keep the order in which they were given. Many are ranked."""
    name = rows[0]["method"]
    regions = curves(rows)
    if len(regions) > MAX_CURVES:
        regions = {row["roi"]: regions[row["roi"]] for row in ranked(rows)}
    drawn = list(regions.values())[:MAX_CURVES]
    peaks = [
        max(own, key=lambda row: row["score"]) | {"spans": passing_spans(own)} for own in drawn
    ]
    chart = time_chart(drawn, scores[scores["method"] == name])
    return {
        "name": name,
        "chart": gallery.add(chart, "times", name),
        "rows": peaks if "roi" in scores else rows,
        "n_regions": len(regions),
    }


def time_chart(drawn: list[list[Row]], scores: pd.DataFrame) -> Figure:
    """A panel per curve, on the same axes."""
    n_columns = 2 if len(drawn) == 4 else min(len(drawn), MAX_COLUMNS)
    n_rows, tall = -(-len(drawn) // n_columns), 3.4 if len(drawn) == 1 else 2.5  # inches
    wide, height = (WIDTH - 0.4) / n_columns, n_rows * tall
    figure = Figure(figsize=(WIDTH, height))
    tables = [pd.DataFrame(own) for own in drawn]
    lowest = lowest_score(scores, *tables)
    for number, table in enumerate(tables):
        row, column = divmod(number, n_columns)
        left, bottom = 0.8 + column * wide, height - (row + 1) * tall + 0.5
        box = left / WIDTH, bottom / height, (wide - 0.55) / WIDTH, (tall - 0.85) / height
        axes = plain_axes(figure, box)
        own = scores
        if "roi" in table:
            own = scores[scores["roi"] == table["roi"][0]]
            axes.set_title(shortened(str(table["roi"][0])), size=9, color=INK, parse_math=False)
        _draw(axes, table, own)
        axes.set_ylim(score_axis(axes.yaxis, metric_of(scores), lowest))
        axes.yaxis.label.set_visible(column == 0)
        axes.set_xlabel("Seconds after the onset", size=9, color=INK)
    return figure


def _draw(axes: Axes, table: pd.DataFrame, scores: pd.DataFrame) -> None:
    x, low, high = table["time"], table["ci_low"], table["ci_high"]
    subjects = scores.pivot(index="time", columns="subject", values="score")
    if subjects.shape[1] > 1:
        axes.plot(subjects.index, subjects.to_numpy(), color=SUBJECT_COLOUR, lw=0.6)
    axes.fill_between(x, low, high, color=ACCENT, alpha=0.15, linewidth=0)
    if len(table) == 1:
        axes.vlines(x, low, high, color=ACCENT)
    axes.axhline(table["chance"].mean(), color=MUTED, linestyle="--", linewidth=1)
    axes.plot(x, table["score"], color=ACCENT, lw=1.6)
    faces = np.where(significant(table["p_corrected"]), ACCENT, "white")
    axes.scatter(x, table["score"], 32, faces, edgecolors=ACCENT, zorder=4, clip_on=False)
