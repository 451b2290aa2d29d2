"""Each method's result over all subjects."""

from typing import Any

import numpy as np

from fmridecode.evaluate.null import significant
from fmridecode.evaluate.result import Evaluation

_MEANS = ["accuracy", "balanced_accuracy", "precision", "recall", "f1", "chance"]
_INFERENCE = {"ci_low": np.nan, "ci_high": np.nan, "p_value": np.nan, "n_permutations": 0}


def overall(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A row per method: its means, and the interval and test of the group or the one subject.

    `n_tested` counts the subjects that have a test of their own, and `n_significant` those who
    pass it.
    """
    group = evaluation.tables.get("group")
    groups = {} if group is None else group.set_index("method").to_dict("index")
    rows = []
    for method, own in evaluation.scores.groupby("method", sort=False):
        source = own.iloc[0] if len(own) == 1 else groups.get(method, {})
        counts = {
            "n_subjects": len(own),
            "n_tested": own["p_value"].count(),
            "n_significant": significant(own["p_value"]).sum(),
        }
        inference = {name: source.get(name, absent) for name, absent in _INFERENCE.items()}
        rows.append({"method": method, **own[_MEANS].mean(), **counts, **inference})
    return rows
