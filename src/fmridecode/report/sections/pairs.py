"""The section on pairs of conditions: their accuracies and distances as matrices."""

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.figures.matrices import pair_figure
from fmridecode.report.sections.common import Section
from fmridecode.report.text.overall import best_region, lead_method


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
        "chart": gallery.add(pair_figure(table), "pairs"),
    }
    return Section("pairs", "Pairs of conditions", content)
