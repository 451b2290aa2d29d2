"""A study's answer, its table and figure, and its tests."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fmridecode.evaluate.replicate.studies import HELD_OUT, SEARCHED, by_subject
from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.charts import TRACE_POINTS, WIDTH, plain_axes
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED, WARNING, Gallery
from fmridecode.report.sections.common import Section

_COLOURS = (ACCENT, WARNING, "#2a8a5c", "#8a4fa8", INK, "#b89b00")
_QUANTITIES = {HELD_OUT: "Balanced accuracy on held-out runs", SEARCHED: "Error in the search"}


def study(evaluation: Evaluation, gallery: Gallery) -> Section:
    table = evaluation.tables["study"]
    scores = evaluation.scores
    name = table["study"].iloc[0]
    wide = by_subject(scores, HELD_OUT)
    content = {
        "name": name,
        "rows": table.to_dict("records"),
        "subjects": dict(zip(wide.index, wide.to_numpy().tolist(), strict=True)),
        "chart": gallery.add(_study_chart(scores, evaluation.tables.get("search")), name),
    }
    return Section("study", "Comparison", content)


def study_tests(evaluation: Evaluation, gallery: Gallery) -> Section:
    parts: dict[str, list[Any]] = {}
    for row in evaluation.tables["tests"].to_dict("records"):
        parts.setdefault(_QUANTITIES[row["quantity"]], []).append(row)
    return Section("study-tests", "Tests", {"parts": parts})


def _study_chart(scores: pd.DataFrame, trace: pd.DataFrame | None) -> Figure:
    """Held-out scores with a line per subject and, beside them, each method's search."""
    wide = by_subject(scores, HELD_OUT)
    colours = np.resize(_COLOURS, wide.shape[1])
    height = max(3.2, 1 + 0.4 * wide.shape[1])
    figure = Figure(figsize=(WIDTH, height))
    band = (0.55 / height, 1 - 0.85 / height)
    axes = plain_axes(figure, (0.2, band[0], 0.4, band[1]))
    rows = np.arange(wide.shape[1])
    chance = scores["chance"].mean()
    axes.plot(wide.to_numpy().T, rows, ".-", color="#aab3bf", lw=0.6, ms=4, zorder=1)
    axes.scatter(wide.mean(), rows, s=70, c=colours, zorder=2)
    axes.axvline(chance, color=MUTED, linestyle="--", linewidth=1)
    axes.text(chance, -0.55, "chance", ha="center", va="bottom", size=9, color=MUTED)
    axes.set_yticks(rows, wide.columns, parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel(_QUANTITIES[HELD_OUT], size=9, color=INK)
    if trace is not None:
        axes = plain_axes(figure, (0.7, band[0], 0.28, band[1]))
        _draw_searches(axes, trace, dict(zip(wide.columns, colours, strict=True)))
    return figure


def _draw_searches(axes: Axes, trace: pd.DataFrame, colours: dict[str, str]) -> None:
    for method, part in trace.groupby("method"):
        per_subject = part.groupby(["evaluation", "subject"])["best_error"].mean()
        curve = per_subject.groupby("evaluation").mean()
        curve = curve.iloc[
            np.unique(np.geomspace(1, len(curve), TRACE_POINTS).round()).astype(int) - 1
        ]
        axes.plot(curve.index, curve / 100, color=colours[method], lw=1.4)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Evaluation", size=9, color=INK)
    axes.set_ylabel("Lowest error so far in the search", size=9, color=INK)
