"""The comparisons of Gong (2026), Tables 5, 7, 8 and 9: from subjects' scores to their tables."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fmridecode.evaluate.replicate.repeated import (
    COLUMNS,
    Row,
    anova_bonferroni,
    friedman_nemenyi,
    wilcoxon_holm,
)

HELD_OUT, SEARCHED = "balanced_accuracy", "search_error"
SUMMARISED = (HELD_OUT, "accuracy", "f1", SEARCHED)


@dataclass(frozen=True)
class Design:
    test: Callable[[pd.DataFrame], list[Row]]
    quantities: tuple[str, ...] = (HELD_OUT,)


DESIGNS = {
    # Table 7 is about the error that the search minimised; a user cares about the other.
    "optimisers": Design(anova_bonferroni, (HELD_OUT, SEARCHED)),
    "fusion": Design(friedman_nemenyi),
    "information": Design(friedman_nemenyi),
    "atlases": Design(wilcoxon_holm),
}


def study_tables(name: str, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """``study``, each method's mean and standard deviation over subjects, and ``tests``."""
    methods = scores.groupby("method", sort=False)
    table = pd.DataFrame({"study": name, "n_subjects": methods.size()})
    for quantity in SUMMARISED:
        table[quantity] = methods[quantity].mean()
        table[f"{quantity}_sd"] = methods[quantity].std()
    table["chance"] = methods["chance"].mean()
    rows = []
    for quantity in DESIGNS[name].quantities:
        wide = by_subject(scores, quantity).dropna()
        place = {"quantity": quantity, "n_subjects": len(wide)}
        rows += [place | row for row in DESIGNS[name].test(wide)]
    tests = pd.DataFrame(rows, columns=["quantity", "n_subjects", *COLUMNS])
    return {"study": table.reset_index(), "tests": tests}


def by_subject(scores: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """A row per subject and a column per method, both in their first order."""
    wide = scores.pivot(index="subject", columns="method", values=quantity)
    return wide.loc[scores["subject"].unique(), scores["method"].unique()]
