"""The section on what a saved model predicted."""

from fmridecode.evaluate.result import Evaluation
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections.common import Section

MAX_ROWS = 200


def predictions(evaluation: Evaluation, gallery: Gallery) -> Section | None:
    if "predictions" not in evaluation.tables:
        return None
    table = evaluation.predictions
    content = {
        "rows": table.head(MAX_ROWS).to_dict("records"),
        "n_rows": len(table),
        "n_trained_on": int(table["trained_on"].sum()),
        "numeric": "probability" not in table,
        "timed": "onset" in table,
    }
    return Section("predictions", "Predictions", content)
