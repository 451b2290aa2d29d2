"""The distributions of group maps' values and of their clusters' sizes, method by method."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from fmridecode.evaluate.comparisons import BASELINE
from fmridecode.evaluate.result import BrainMap
from fmridecode.report.figures.charts import WIDTH, plain_axes
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED

QUANTITIES = {"t": "t", "weights": "weight"}
VALUE_LABELS = {"t": "Group t", "weights": "Classifier weight (standard deviations)"}
COLOURS = {
    BASELINE: MUTED,
    "template-auto": ACCENT,
    "template-ot": "#6b4fbb",
    "template-procrustes": "#d98a1f",
    "pairwise-procrustes": "#a8448f",
}
OTHER_COLOUR = "#1a9378"
N_BINS = 60
MAX_VALUES = 300_000  # more would not change the curve


def distribution_chart(maps: list[BrainMap], clusters: pd.DataFrame) -> Figure:
    """Values above and cluster sizes below; t on the left and weights on the right."""
    figure = Figure(figsize=(WIDTH, 5.2))
    lines: dict[str, Line2D] = {}
    for left, kind in zip((0.1, 0.6), QUANTITIES, strict=True):
        above, below = (plain_axes(figure, (left, y, 0.37, 0.33)) for y in (0.57, 0.1))
        _values(above, {item.method: _pooled(item) for item in maps if item.kind == kind})
        _sizes(below, clusters[clusters["kind"] == kind])
        above.set_xlabel(VALUE_LABELS[kind], size=9, color=INK)
        below.set_xlabel(f"Voxels in a cluster of high {QUANTITIES[kind]}", size=9, color=INK)
        lines |= {str(line.get_label()): line for line in above.lines}
    figure.legend(handles=lines.values(), loc="upper center", ncols=4, frameon=False, fontsize=9)
    return figure


def _pooled(brain_map: BrainMap) -> np.ndarray:
    values = brain_map.values.ravel()[:: 1 + brain_map.values.size // MAX_VALUES]
    values = values[np.isfinite(values)]
    # The size of weights follows the scale of the aligned data, which differs between methods.
    return values / (values.std() or 1) if brain_map.kind == "weights" else values


def _values(axes: Axes, by_method: dict[str, np.ndarray]) -> None:
    by_method = {method: values for method, values in by_method.items() if values.size}
    ends = [np.quantile(values, [0.002, 0.998]) for values in by_method.values()]
    for method, values in by_method.items():
        n_bins = min(N_BINS, int(np.sqrt(values.size)) + 1)
        counts, edges = np.histogram(values, n_bins, (np.min(ends), np.max(ends)))
        density = counts / values.size / np.diff(edges)
        colour = COLOURS.get(method, OTHER_COLOUR)
        axes.plot((edges[:-1] + edges[1:]) / 2, density, color=colour, label=method)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.set_ylabel("Density", size=9, color=INK)


def _sizes(axes: Axes, clusters: pd.DataFrame) -> None:
    """Clusters of at least each size: no bins to choose, and the few large ones stay visible."""
    for method, rows in clusters.sort_values("size", ascending=False).groupby("method"):
        colour = COLOURS.get(str(method), OTHER_COLOUR)
        sizes = rows["size"].to_numpy()
        counts = rows["count"].cumsum().to_numpy()
        axes.step([sizes[0], *sizes, 0.1], [0.1, *counts, counts[-1]], where="post", color=colour)
    axes.set(
        xlim=(0.8, 1.5 * max(clusters["size"].to_numpy().max(initial=0), 10)),
        ylim=(0.8, 1.5 * max([10, *clusters.groupby("method")["count"].sum()])),
    )
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axis.set_minor_locator(NullLocator())
    axes.set_ylabel("Clusters at least this large", size=9, color=INK)
