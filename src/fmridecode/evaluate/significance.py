"""Tests and intervals as tables: for each subject, and for the group."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fmridecode.evaluate.intervals import group_interval, subject_interval
from fmridecode.evaluate.null import Null, full_null
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.log import facts

GROUP_DRAWS = 9999


def add_subject_tests(evaluation: Evaluation, nulls: Mapping[tuple[str, str], Null]) -> None:
    """Fill in the scores' p-values and intervals, from `nulls` by subject and method."""
    by_key = evaluation.predictions.groupby(["subject", "method"])
    rows = []
    for key in zip(evaluation.scores["subject"], evaluation.scores["method"], strict=True):
        row: dict[str, float] = {"p_value": np.nan, "ci_low": np.nan, "ci_high": np.nan}
        if not is_circular(key[1]):
            crossed = evaluation.command == "within"
            row["ci_low"], row["ci_high"] = subject_interval(
                by_key.get_group(key), crossed, bool(facts(evaluation.notes, "centred"))
            )
        rows.append(row | _tested(nulls.get(key)))
    evaluation.tables["scores"] = evaluation.scores.assign(**pd.DataFrame(rows).to_dict("series"))
    if nulls:
        tables = [null.table(subject=key[0], method=key[1]) for key, null in nulls.items()]
        evaluation.tables["null"] = pd.concat(tables, ignore_index=True)


def add_group_tests(evaluation: Evaluation, nulls: Mapping[str, Null]) -> None:
    """Add the mean over subjects of each method, with its interval and its test in `nulls`."""
    rows = []
    for method, own in evaluation.scores.groupby("method", sort=False):
        scores = own["balanced_accuracy"].to_numpy()
        if len(scores) < 2 or is_circular(str(method)):
            continue
        low, high = group_interval(scores, own["fold"].to_numpy() if "fold" in own else None)
        mean = {"balanced_accuracy": scores.mean(), "ci_low": low, "ci_high": high}
        row = {"method": method, "n_subjects": len(scores), **mean, "chance": own["chance"].mean()}
        rows.append(row | _tested(nulls.get(str(method))))
    if rows:
        evaluation.tables["group"] = pd.DataFrame(rows)
    if nulls:
        tables = [null.table(method=method).drop(columns="early") for method, null in nulls.items()]
        evaluation.tables["group_null"] = pd.concat(tables, ignore_index=True)


def pooled_nulls(evaluation: Evaluation, seed: int) -> dict[str, Null]:
    """By method, the null of the mean over independent subjects, from their own null tables.

    Without an effect, a subject's true score is as likely to be any one of a pool of it and the
    early draws. So taking one from each pool is an exact test, however small the pools are.
    """
    if "null" not in evaluation.tables or evaluation.scores["subject"].nunique() < 2:
        return {}
    if 2 * evaluation.tables["null"]["subject"].nunique() <= evaluation.scores["subject"].nunique():
        return {}  # most subjects could not be tested
    observed = evaluation.scores.set_index(["method", "subject"])["balanced_accuracy"].to_dict()
    nulls = {}
    for method, table in evaluation.tables["null"].groupby("method", sort=False):
        rng, pools = np.random.default_rng(seed), []
        for subject, own in table.groupby("subject"):
            early = np.repeat(own["balanced_accuracy"].to_numpy(), own["early"].to_numpy())
            pools.append(np.append(observed[method, subject], early))
        means = np.mean([rng.choice(pool, GROUP_DRAWS) for pool in pools], axis=0)
        nulls[str(method)] = full_null(float(np.mean([pool[0] for pool in pools])), means)
    return nulls


def _tested(null: Null | None) -> dict[str, float]:
    if null is None:
        return {"p_value": np.nan, "n_permutations": 0}
    return {"p_value": null.p_value, "n_permutations": len(null.scores)}
