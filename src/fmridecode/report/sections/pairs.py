"""The section on pairs of conditions: their accuracies and distances as matrices."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.charts import LETTER_WIDTH, WIDTH, plain_axes, shortened
from fmridecode.report.figures.gallery import INK, Gallery
from fmridecode.report.sections.common import Section
from fmridecode.report.text.overall import best_region, lead_method

MAX_NAMED = 24
LONGEST_NAME = 18


def pairs(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    table = evaluation.tables.get("pairs")
    if table is None:
        return None
    if (region := best_region(evaluation)) is not None:
        table = table[table["roi"] == region]
    if table.empty:  # the subjects who have that region were past the limits
        return None
    content = {
        "method": lead_method(evaluation.scores["method"].unique()),
        "region": region,
        "n_subjects": table["subject"].nunique(),
        "chart": gallery.add(pair_chart(table), "pairs"),
    }
    return Section("pairs", "Pairs of conditions", content)


def pair_chart(table: pd.DataFrame) -> Figure:
    """White is what noise gives: an accuracy of a half, and no distance."""
    names = sorted({*table["first"], *table["second"]})
    labels = [shortened(name, LONGEST_NAME) for name in names] if len(names) <= MAX_NAMED else []
    margin = 0.3 + LETTER_WIDTH * max(map(len, labels), default=0)
    side = min(WIDTH / 2 - margin - 0.9, 1.2 + 0.3 * len(names))
    height = side + margin + 0.45
    figure = Figure(figsize=(WIDTH, height))
    for place, (name, null) in enumerate({"accuracy": 0.5, "distance": 0.0}.items()):
        upper = table.groupby(["first", "second"])[name].mean().unstack()
        matrix = upper.reindex(index=names, columns=names)
        matrix = matrix.fillna(matrix.T).to_numpy()
        reach = null or np.abs(np.nan_to_num(matrix)).max() or 1.0
        left = (place * WIDTH / 2 + margin) / WIDTH
        axes = plain_axes(figure, (left, margin / height, side / WIDTH, side / height))
        axes.set_facecolor("#aab3bf")
        image = axes.imshow(
            matrix, "RdBu", vmin=null - reach, vmax=null + reach, interpolation="none"
        )
        axes.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        axes.set_title(name.capitalize(), size=10, color=INK)
        box = left + (side + 0.1) / WIDTH, margin / height, 0.12 / WIDTH, side / height
        shares = PercentFormatter(1) if name == "accuracy" else None
        figure.colorbar(image, plain_axes(figure, box), format=shares).outline.set_linewidth(0)
    return figure
