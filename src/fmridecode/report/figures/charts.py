"""Plots of scores and searches. Margins are fixed, because a layout engine doubles the time."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fmridecode.evaluate.comparisons import BASELINE, REFERENCE
from fmridecode.evaluate.result import is_circular
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED, RULE, WARNING
from fmridecode.report.text.metric import ACCURACY, Metric, metric_of

WIDTH = 9.0
TRACE_POINTS = 300
STAR_LEVELS = (0.05, 0.01, 0.001)
YARDSTICKS = (BASELINE, REFERENCE)
LABEL_ROOM = 90  # characters along the width of a chart
MAX_LABEL, LETTER_WIDTH = 44, 0.075  # characters; inches


def score_chart(
    scores: pd.DataFrame, rows: list[dict[str, Any]], comparisons: pd.DataFrame | None
) -> Figure:
    """Per row of `overall`: a bar, its interval, a dot per subject, and its test's mark."""
    tests = {} if comparisons is None else comparisons.set_index("method").to_dict("index")
    methods = [row["method"] for row in rows]
    labels = [f"{name}\n(inflated)" if is_circular(name) else name for name in methods]
    chance = scores["chance"].mean()
    right = 1.2 if tests else 0.3
    lowest = lowest_score(scores, pd.DataFrame(rows))
    figure, axes = method_rows(labels, chance, right=right, metric=metric_of(scores), lowest=lowest)
    for y, row in enumerate(rows):
        method = row["method"]
        colour = WARNING if is_circular(method) else MUTED if method in YARDSTICKS else ACCENT
        values = scores.loc[scores["method"] == method, "score"]
        spread = np.linspace(-0.24, 0.24, len(values) + 2)[1:-1]
        size = _dot_size(len(values))
        axes.barh(y, row["score"], 0.64, color=colour, alpha=0.2, linewidth=0)
        axes.plot(values, y + spread, "o", color=colour, ms=size, mew=0, alpha=0.7, clip_on=False)
        axes.plot([row["ci_low"], row["ci_high"]], [y, y], "|-", color=INK, lw=1.2, clip_on=False)
        if method in tests:
            mark = _test_mark(tests[method]["difference"], tests[method]["p_holm"])
            axes.text(1.02, y, mark, va="center", size=9, color=INK)
    return figure


def method_rows(
    labels: list[str],
    chance: float,
    row_height: float = 0.42,
    right: float = 0.3,
    metric: Metric = ACCURACY,
    lowest: float = 0.0,
) -> tuple[Figure, Axes]:
    """Empty axes of scores, with a row per label from the top down."""
    labels = [shortened(label) for label in labels]
    left = max(2.1, 0.2 + LETTER_WIDTH * max(map(len, labels)))
    figure, axes = blank_chart(height=0.85 + row_height * len(labels), left=left, right=right)
    axes.axvline(chance, color=MUTED, linestyle="--", linewidth=1)
    axes.text(chance, -0.65, "chance", ha="center", va="bottom", size=9, color=MUTED)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlim(score_axis(axes.xaxis, metric, lowest))
    return figure, axes


def score_axis(axis: Axis, metric: Metric, lowest: float) -> tuple[float, float]:
    """Label an axis of scores, and return its limits. A number's chance lies inside them."""
    axis.set_label_text(metric.title, size=9, color=INK)
    if metric.numeric:
        return min(lowest, 0) - 0.05, 1
    axis.set_major_formatter(PercentFormatter(1))
    return 0, 1


def lowest_score(*tables: pd.DataFrame) -> float:
    """Of the scores, their intervals and chance."""
    return float(
        pd.concat([table.filter(["score", "ci_low", "chance"]) for table in tables]).min().min()
    )


def subject_chart(lead: pd.DataFrame, beside: pd.DataFrame) -> Figure:
    """A column per subject. They are numbered where their names would not fit."""
    figure, axes = blank_chart(height=2.6, left=0.8)
    x = np.arange(len(lead)) + 1
    size = _dot_size(len(lead))
    others = beside.set_index("subject")["score"].reindex(lead["subject"])
    edges = np.arange(len(x) + 1) + 0.5
    axes.stairs(lead["chance"], edges, baseline=None, color=MUTED, linestyle="--")
    axes.text(len(x) + 0.5, lead["chance"].iloc[-1] + 0.02, "chance", ha="right", size=9, c=MUTED)
    if "ci_low" in lead:  # `apply` has no intervals
        axes.vlines(x, lead["ci_low"], lead["ci_high"], color=ACCENT, alpha=0.3, lw=size / 2)
    axes.plot(
        x + min(len(x) / 60, 0.25), others, "D", color="#8d97a5", ms=size, mew=0, clip_on=False
    )
    axes.plot(x, lead["score"], "o", color=ACCENT, ms=size + 1, mew=0, clip_on=False)
    axes.set(xlim=(0.5, len(x) + 0.5))
    axes.set_ylim(score_axis(axes.yaxis, metric_of(lead), lowest_score(lead, beside)))
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    names = [name.removeprefix("sub-") for name in lead["subject"]]
    fit = len(names) * (2 + max(map(len, names))) <= LABEL_ROOM
    if named := fit and all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in names):
        axes.set_xticks(x, names)
    axes.set_xlabel("Subject" if named else "Subject's place in the table", size=9, color=INK)
    return figure


def search_chart(trace: pd.DataFrame) -> Figure:
    """One subject's search: the best error so far in every fold, and the first fold's chain."""
    figure, axes = blank_chart(height=2.7, left=0.7)
    folds = [_thinned(fold) for _, fold in trace.groupby("run", sort=False, dropna=False)]
    steps = folds[0]["evaluation"]
    axes.plot(steps, folds[0]["error"], ".", color="#aab3bf", ms=3, label="candidates, first fold")
    axes.plot(steps, folds[0]["current_error"], color=MUTED, lw=0.7, label="chain, first fold")
    for fold in folds:
        (best,) = axes.plot(fold["evaluation"], fold["best_error"], color=ACCENT, alpha=0.6, lw=1)
    best.set_label("best so far, each fold")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.98), ncols=3, frameon=False, fontsize=9)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.set_xlabel("Evaluation", size=9, color=INK)
    axes.set_ylabel("Error in the search", size=9, color=INK)
    return figure


def shortened(label: str, longest: int = MAX_LABEL) -> str:
    """The middle goes, because names of regions differ at either end. SVG has no control codes."""
    label = "".join(char if char.isprintable() or char == "\n" else " " for char in label)
    half = longest // 2
    return label if len(label) <= longest else f"{label[: half - 1]}…{label[-half:]}"


def _test_mark(difference: float, p_value: float) -> str:
    stars = "*" * sum(p_value <= level for level in STAR_LEVELS)
    return f"{100 * difference:+.1f} {'untested' if np.isnan(p_value) else stars or 'n.s.'}"


def _dot_size(n_subjects: int) -> float:
    return 5 if n_subjects <= 40 else 2.5


def _thinned(fold: pd.DataFrame) -> pd.DataFrame:
    return fold.iloc[np.linspace(0, len(fold) - 1, min(len(fold), TRACE_POINTS)).astype(int)]


def blank_chart(height: float, left: float, right: float = 0.3) -> tuple[Figure, Axes]:
    """Sizes are in inches."""
    figure = Figure(figsize=(WIDTH, height))
    box = (left / WIDTH, 0.5 / height, 1 - (left + right) / WIDTH, 1 - 0.8 / height)
    return figure, plain_axes(figure, box)


def plain_axes(figure: Figure, box: tuple[float, float, float, float]) -> Axes:
    axes = figure.add_axes(box)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=INK, labelsize=9)
    return axes
