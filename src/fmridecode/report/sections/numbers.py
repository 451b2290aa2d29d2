"""The section that takes the confusion matrix's place where the target is a number."""

import numpy as np
from matplotlib.figure import Figure

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.charts import WIDTH, plain_axes, shortened
from fmridecode.report.figures.gallery import ACCENT, INK, MUTED, Gallery
from fmridecode.report.sections.common import Section, lead_predictions
from fmridecode.report.text.metric import metric_of
from fmridecode.report.text.overall import best_region, best_slice

HEIGHT, SIDE = 4.0, 3.3  # inches
N_BINS = 36
LONGEST_NAME = 30


def numbers(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    table = lead_predictions(evaluation)
    if table is None or not metric_of(evaluation.scores).numeric:
        return None
    table = table.dropna(subset="condition")
    if "trained_on" in table:
        table = table[~table["trained_on"]]
    true, predicted = table[["condition", "predicted"]].to_numpy(float).T
    period = evaluation.settings.get("period") or next(iter(table.get("period", [])), None)
    target = shortened(evaluation.settings.get("target") or "value", LONGEST_NAME)
    content = {
        "method": table["method"].iloc[0],
        "region": best_region(evaluation),
        "time": best_slice(evaluation).get("time"),
        "n_subjects": table["subject"].nunique(),
        "period": period,
        "chart": gallery.add(prediction_chart(true, predicted, period, target), "predicted"),
    }
    return Section("numbers", "Predicted against true", content)


def prediction_chart(
    true: np.ndarray, predicted: np.ndarray, period: float | None, target: str
) -> Figure:
    """A dot per sample, and beside it how often each error came up."""
    figure = Figure(figsize=(WIDTH, HEIGHT))
    dots, counts = (
        plain_axes(figure, (left / WIDTH, 0.5 / HEIGHT, SIDE / WIDTH, SIDE / HEIGHT))
        for left in (0.9, 5.3)
    )
    errors = predicted - true
    ends = np.array([np.min([true, predicted]), np.max([true, predicted])])
    reach = abs(errors).max()
    if period:
        true, errors = true % period, (errors + period / 2) % period - period / 2
        ends = np.array([0, period])
        reach = period / 2
        quarters = np.linspace(0, period, 5)
        dots.set(xticks=quarters, yticks=quarters)
        counts.set_xticks(quarters - reach)
    dots.plot(ends, ends, color=MUTED, linestyle="--", linewidth=1)
    opacity = float(np.clip(12 / np.sqrt(len(true)), 0.05, 0.7))
    dots.plot(true, predicted, "o", color=ACCENT, ms=4, mew=0, alpha=opacity, rasterized=True)
    dots.set_xlabel(f"True {target}", size=9, color=INK, parse_math=False)
    dots.set_ylabel(f"Predicted {target}", size=9, color=INK, parse_math=False)
    counts.hist(errors, N_BINS, range=(-reach, reach), color=ACCENT, alpha=0.6)
    counts.axvline(0, color=MUTED, linestyle="--", linewidth=1)
    counts.set_xlabel("Predicted less true", size=9, color=INK)
    counts.set_ylabel("Samples", size=9, color=INK)
    return figure
