"""Each method's result over all subjects, and which of them the report quotes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.evaluate.comparisons import BASELINE, HEADLINE_ORDER
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.evaluate.significance import slice_keys
from fmridecode.stats.null import significant

PREFERRED = ("ensemble", "ensemble-paper", *HEADLINE_ORDER, BASELINE)
_MEANS = [
    *("score", "r2", "mae", "chance", "n_voxels"),
    *("accuracy", "balanced_accuracy", "auc", "precision", "recall", "f1"),
]
_INFERENCE = [
    *("ci_low", "ci_high", "p_value", "p_corrected"),
    *("p_any", "n_permutations"),
]

Row = dict[str, Any]


def lead_method(methods: Iterable[str]) -> str | None:
    """The method to quote, chosen by name: picking the best score would inflate it."""
    valid = [method for method in methods if not is_circular(method)]
    return next((method for method in (*PREFERRED, *valid) if method in valid), None)


def by_region(evaluation: Evaluation) -> bool:
    return "roi" in evaluation.scores


def by_time(evaluation: Evaluation) -> bool:
    return "time" in evaluation.scores


def is_sliced(evaluation: Evaluation) -> bool:
    return bool(slice_keys(evaluation.scores))


def overall(evaluation: Evaluation) -> list[Row]:
    """A row per method and region: means, and the inference of the group or the one subject.

    `n_tested` counts the subjects that have a test of their own, and `n_significant` those who
    pass it.
    """
    scores = evaluation.scores
    keys = ["method", *slice_keys(scores)]
    counted = scores.reindex(columns=[*keys, *_MEANS]).assign(
        n_subjects=1,
        n_tested=scores["p_value"].notna(),
        n_significant=significant(scores["p_value"]),
    )
    totals = dict.fromkeys(["n_subjects", "n_tested", "n_significant"], "sum")
    table = counted.groupby(keys, sort=False).agg(dict.fromkeys(_MEANS, "mean") | totals)
    inference = evaluation.tables.get("group", pd.DataFrame())
    if scores["subject"].nunique() == 1:
        inference = scores.assign(p_any=scores["p_value"])
    inference = inference.reindex(columns=[*keys, *_INFERENCE]).set_index(keys).astype(float)
    table[_INFERENCE] = inference.reindex(table.index).to_numpy()
    table["n_permutations"] = np.nan_to_num(table["n_permutations"]).astype(int)
    table["metric"] = scores["metric"].iloc[0]
    records: list[Any] = table.reset_index().to_dict("records")
    return records


def ranked(rows: Iterable[Row]) -> list[Row]:
    """Regions that pass their corrected test, then the others, each from the highest score down."""
    return sorted(rows, key=lambda row: (not significant(row["p_corrected"]), -row["score"]))


def best_slice(evaluation: Evaluation) -> dict[str, Any]:
    """The `roi` and `time` at which the lead method does best, as far as there are any."""
    if "scores" not in evaluation.tables or not is_sliced(evaluation):
        return {}
    method = lead_method(evaluation.scores["method"].unique())
    rows = ranked(row for row in overall(evaluation) if row["method"] == method)
    return {key: rows[0][key] for key in slice_keys(evaluation.scores)} if rows else {}


def best_region(evaluation: Evaluation) -> str | None:
    return best_slice(evaluation).get("roi")
