"""The sections of `people`: the scores with each person's prediction, and the brain maps."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fmridecode.evaluate.people import EVERYONE
from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.charts import blank_chart, shortened
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED, Gallery
from fmridecode.report.figures.matrices import LONGEST_NAME
from fmridecode.report.sections.common import MAX_MATRIX, Section, confusions, lead_predictions
from fmridecode.report.sections.subjects import brains
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import by_region, lead_method

_TESTS = {"refit": "refits", "relabel": "relabellings"}


def scores(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if by_region(evaluation):
        return None
    table = evaluation.scores
    predictions = lead_predictions(evaluation)
    assert predictions is not None
    rows = table.to_dict("records")
    metric = metric_of(table)
    for row in rows:
        row |= {name: metric.text(row[name]) for name in ("score", "ci_low", "ci_high", "chance")}
        if row["test"] in _TESTS:
            row["test"] = f"{row['n_permutations']:,} {_TESTS[row['test']]}"
    content = {
        "rows": rows,
        "metric": metric.title,
        "lead": lead_method(table["method"]),
        "confusions": None,
        "chart": None,
    }
    if not metric.numeric:
        content["confusions"] = confusions(predictions, gallery)
        if predictions["condition"].nunique() <= MAX_MATRIX:
            content["chart"] = gallery.add(_evidence_chart(predictions), "people")
    return Section("people", "Scores", content)


def maps(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    named = [replace(own, subject=EVERYONE) for own in evaluation.maps]
    return brains(Evaluation(evaluation.command, maps=named), gallery)


def _evidence_chart(predictions: pd.DataFrame) -> Figure:
    names = sorted(predictions["condition"].unique())
    labels = [shortened(name, LONGEST_NAME) for name in names]
    figure, axes = blank_chart(height=0.85 + 0.6 * len(names), left=2.1, right=0.3)
    rng = np.random.default_rng(0)
    for place, name in enumerate(names):
        own = predictions[predictions["condition"] == name]
        heights = place + rng.uniform(-0.3, 0.3, len(own))
        colours = np.where(own["predicted"] == name, ACCENT, MUTED)
        axes.scatter(own[f"evidence_{name}"], heights, s=16, c=colours, alpha=0.7, linewidths=0)
    axes.set_yticks(range(len(names)), labels, parse_math=False)
    axes.set_xlabel("Evidence for the person's own class", size=9, color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)
    if all(predictions[f"evidence_{name}"].between(0, 1).all() for name in names):
        axes.set_xlim(-0.02, 1.02)  # probabilities, which a closer view would make look uncertain
    return figure
