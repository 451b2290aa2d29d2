"""How a score is named and written: a share in percent, a correlation or cosine as it is."""

from dataclasses import dataclass

import pandas as pd

NO_VALUE = "\N{EN DASH}"


@dataclass(frozen=True)
class Metric:
    """`name` follows "a" in a sentence, `title` heads a column, and `definition` follows "was"."""

    name: str
    title: str
    definition: str
    numeric: bool = True

    def text(self, score: float) -> str:
        if pd.isna(score):
            return NO_VALUE
        return f"{score:z.3f}" if self.numeric else f"{score:.1%}"

    @property
    def gain(self) -> int:
        """From a score less chance to the `unit` in which brain maps show it."""
        return 1 if self.numeric else 100

    @property
    def unit(self) -> str:
        return self.title + (" less chance" if self.numeric else " above chance (% points)")


ACCURACY = Metric("balanced accuracy", "Balanced accuracy", "the balanced accuracy", False)
METRICS = {
    "balanced_accuracy": ACCURACY,
    "r": Metric("correlation", "Correlation (r)", "Pearson's r between predicted and true values"),
    "cosine": Metric(
        "cosine of the error", "Cosine of the error", "the mean cosine of the angular error"
    ),
}


def metric_of(table: pd.DataFrame | None) -> Metric:
    """That of a table of scores. All its rows share it."""
    if table is None or table.empty or "metric" not in table:
        return ACCURACY
    return METRICS[table["metric"].iloc[0]]
