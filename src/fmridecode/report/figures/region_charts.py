"""Plots of regions' scores: a dot and an interval each, filled where the corrected test passes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fmridecode.report.figures.charts import blank_chart, lowest_score, method_rows, score_axis
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import Row
from fmridecode.stats.null import significant

SUBJECT_COLOUR = "#aab3bf"


def named_chart(rows: list[Row], scores: pd.DataFrame) -> Figure:
    """A row per region, in the given order."""
    table = pd.DataFrame(rows)
    names = [str(name) for name in table["roi"]]
    y = np.arange(len(table))
    height = 0.36 if len(y) <= 10 else 0.24
    lowest = lowest_score(table, scores)
    figure, axes = method_rows(
        names, table["chance"].mean(), height, metric=metric_of(scores), lowest=lowest
    )
    places, values = _subjects(table, scores)
    axes.plot(values, places, "o", color=SUBJECT_COLOUR, ms=4, mew=0, clip_on=False)
    axes.hlines(y, table["ci_low"], table["ci_high"], color=_colours(table), lw=1.6, zorder=3)
    axes.scatter(
        table["score"],
        y,
        s=42,
        facecolors=np.where(significant(table["p_corrected"]), ACCENT, "white"),
        edgecolors=_colours(table),
        zorder=4,
        clip_on=False,
    )
    return figure


def ranked_chart(rows: list[Row], scores: pd.DataFrame) -> Figure:
    """A column per region, from the highest score down."""
    table = pd.DataFrame(rows).sort_values("score", ascending=False, kind="stable")
    figure, axes = blank_chart(height=3.2, left=0.8)
    x = np.arange(len(table)) + 1
    chance = table["chance"].mean()
    colours = _colours(table)
    places, values = _subjects(table, scores)
    axes.plot(places + 1, values, ".", color=SUBJECT_COLOUR, ms=2, mew=0, rasterized=True)
    axes.vlines(x, table["ci_low"], table["ci_high"], color=colours, lw=0.8, alpha=0.35)
    axes.scatter(x, table["score"], s=9, c=colours, linewidths=0, zorder=3)
    axes.axhline(chance, color=INK, linestyle="--", linewidth=0.8)
    low, high = score_axis(axes.yaxis, metric_of(scores), lowest_score(table, scores))
    axes.set(xlim=(-0.005 * len(x), 1.005 * len(x) + 1), ylim=(low, high + 0.01))
    axes.set_xlabel("Regions, from the highest score down", size=9, color=INK)
    return figure


def _colours(table: pd.DataFrame) -> list[str]:
    return [ACCENT if passed else MUTED for passed in significant(table["p_corrected"])]


def _subjects(table: pd.DataFrame, scores: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The place and the score of each subject's point. A subject keeps one offset throughout."""
    places = pd.Index(table["roi"]).get_indexer(pd.Index(scores["roi"]))
    subjects, names = pd.factorize(scores["subject"])
    offsets = np.linspace(-0.4, 0.4, len(names) + 2)[1:-1]
    shown = places >= 0
    return (places + offsets[subjects])[shown], scores["score"].to_numpy()[shown]
