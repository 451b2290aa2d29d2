"""Tests and intervals as tables: for each subject, and for the group."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.stats.group import familywise_p, plain_error, prevalence_low, sign_flips, t_test
from fmridecode.stats.intervals import group_interval, subject_interval
from fmridecode.stats.null import ALPHA, NULL_TABLES, Null, full_null, significant
from fmridecode.stats.subject_folds import corrected_error

GROUP_DRAWS = 9999


def add_subject_tests(evaluation: Evaluation, nulls: Mapping[tuple[str, str], Null]) -> None:
    """Fill in the scores' p-values and intervals, from `nulls` by subject and method."""
    by_key = evaluation.predictions.groupby(["subject", "method"])
    rows = []
    for key in zip(evaluation.scores["subject"], evaluation.scores["method"], strict=True):
        own = by_key.get_group(key)
        true, predicted, runs = own[["condition", "predicted", "run"]].to_numpy(str).T
        low, high = subject_interval(true, predicted, runs, crossed=evaluation.command == "within")
        test = "relabel" if key in nulls else np.nan
        rows.append({"ci_low": low, "ci_high": high} | _tested(nulls.get(key)) | {"test": test})
    evaluation.tables["scores"] = evaluation.scores.assign(**pd.DataFrame(rows).to_dict("series"))
    if nulls:
        tables = [null.table(subject=key[0], method=key[1]) for key, null in nulls.items()]
        evaluation.tables["null"] = pd.concat(tables, ignore_index=True)


def slice_keys(table: pd.DataFrame) -> list[str]:
    """The columns that tell apart the scores of one subject and method."""
    return [name for name in ("roi", "time") if name in table]


def confounded_subjects(evaluation: Evaluation) -> set[str]:
    """Those whose labels follow from the place in the run. No test may include them."""
    place = evaluation.tables.get("place")
    return set() if place is None else set(place.loc[place["confounded"], "subject"])


def add_group_tests(
    evaluation: Evaluation, nulls: Mapping[str, Null], tested: bool = True, seed: int = 0
) -> None:
    """Add the table ``group``: means over subjects, with tests whose units are the subjects.

    `nulls` are, by method, those of the mean under relabelling, which give `p_any`. Unless
    `tested`, there are only means and intervals.
    """
    scores = evaluation.scores
    usable = ~scores["subject"].isin(confounded_subjects(evaluation))
    most_usable = 2 * scores.loc[usable, "subject"].nunique() > scores["subject"].nunique()
    scores = scores.assign(usable=usable & most_usable & tested)
    tables = [
        _group_table(own, nulls.get(str(method)), seed)
        for method, own in scores.groupby("method", sort=False)
        if own["subject"].nunique() > 1 and not is_circular(str(method))
    ]
    if tables:
        evaluation.tables["group"] = pd.concat(tables, ignore_index=True)
    if tables := [
        null.table(method=method).drop(columns="early")
        for method, null in nulls.items()
        if null.test != "forward"
    ]:
        table = pd.concat(tables, ignore_index=True)
        if "balanced_accuracy" not in scores:  # the target is a number
            table = table.rename(columns={"balanced_accuracy": "score"})
        evaluation.tables["group_null"] = table


def _group_table(scores: pd.DataFrame, null: Null | None, seed: int) -> pd.DataFrame:
    """One method's rows. Its slices are the family that `p_corrected` is corrected for."""
    keys = ["method", *slice_keys(scores)]
    subjects = pd.Index(scores["subject"].unique())
    slices = scores.groupby(keys, sort=False)
    rows = []
    effects = np.full((len(subjects), slices.ngroups), np.nan)
    for column, (key, own) in enumerate(slices):
        usable = own[own["usable"]]
        effect = (usable["score"] - usable["chance"]).to_numpy()
        effects[subjects.get_indexer(usable["subject"]), column] = effect
        row = dict(zip(keys, key, strict=True)) | _means(own)
        row |= {"p_value": _p_value(effect, _folds(usable)), "p_corrected": np.nan}
        rows.append(row | _prevalence(usable["p_value"].dropna()))
    table = pd.DataFrame(rows).astype({"n_significant": "Int64"})
    effects = effects[~np.isnan(effects).all(axis=1)]
    flipped = familywise_p(effects, sign_flips(len(effects), seed))
    table["p_corrected"] = np.maximum(flipped, table["p_value"])
    pooled = _tested(null)
    return table.assign(p_any=pooled["p_value"], n_permutations=pooled["n_permutations"])


def _folds(scores: pd.DataFrame) -> np.ndarray | None:
    return scores["fold"].to_numpy() if "fold" in scores else None


def _means(scores: pd.DataFrame) -> dict[str, Any]:
    low, high = np.nan, np.nan
    if len(scores) > 1:
        lowest = 0.0 if "balanced_accuracy" in scores else -1.0
        low, high = group_interval(scores["score"].to_numpy(), _folds(scores), lowest)
    names = [name for name in ("score", "balanced_accuracy", "auc", "r2", "mae") if name in scores]
    return {
        "n_subjects": len(scores),
        "metric": scores["metric"].iloc[0],
        **{name: scores[name].mean() for name in names},
        "ci_low": low,
        "ci_high": high,
        "chance": scores["chance"].mean(),
    }


def _p_value(effects: np.ndarray, folds: np.ndarray | None) -> float:
    if len(effects) < 2:
        return np.nan
    error, dof = plain_error(effects) if folds is None else corrected_error(effects, folds)
    return t_test(effects.mean(), error, dof)


def _prevalence(p_values: pd.Series) -> dict[str, float]:
    if p_values.empty:
        return {"n_tested": 0, "n_significant": np.nan, "prevalence_low": np.nan}
    count = int(significant(p_values).sum())
    low = prevalence_low(count, len(p_values), ALPHA)
    return {"n_tested": len(p_values), "n_significant": count, "prevalence_low": low}


def pooled_nulls(evaluation: Evaluation, seed: int) -> dict[str, Null]:
    """By method, the null of the mean over independent subjects, from their own null tables.

    Without an effect, a subject's true score is as likely to be any one of a pool of it and the
    early draws. So taking one from each pool is an exact test, however small the pools are.
    Where a subject has the forward test, all pools are in units of their own spread.
    """
    scores = evaluation.scores
    n_subjects = scores["subject"].nunique()
    pools: dict[str, dict[str, np.ndarray]] = {}
    for name, statistic in NULL_TABLES.items():
        if name not in evaluation.tables:
            continue
        statistic = statistic if statistic in scores else "score"
        observed = scores.set_index(["method", "subject"])[statistic].to_dict()
        for (method, subject), own in evaluation.tables[name].groupby(["method", "subject"]):
            early = np.repeat(own[statistic].to_numpy(), own["early"].to_numpy())
            pool = np.append(observed[method, subject], early)
            pools.setdefault(str(method), {})[str(subject)] = pool
    nulls = {}
    for method in scores["method"].unique():
        found = [pool for _, pool in sorted(pools.get(method, {}).items())]
        if n_subjects < 2 or 2 * len(found) <= n_subjects:
            continue  # most subjects could not be tested
        if forward := method in forward_methods(evaluation):
            found = [(pool - pool.mean()) / max(pool.std(), 1e-9) for pool in found]
        rng = np.random.default_rng(seed)
        means = np.mean([rng.choice(pool, GROUP_DRAWS) for pool in found], axis=0)
        mean = float(np.mean([pool[0] for pool in found]))
        nulls[method] = full_null(mean, means, "forward" if forward else "refit")
    return nulls


def forward_methods(evaluation: Evaluation) -> list[str]:
    """Those of which some p-value is of the class evidence, and not of the accuracy."""
    scores = evaluation.scores
    if "test" not in scores:
        return []
    return scores.loc[scores["test"] == "forward", "method"].unique().tolist()


def _tested(null: Null | None) -> dict[str, float]:
    if null is None:
        return {"p_value": np.nan, "n_permutations": 0}
    return {"p_value": null.p_value, "n_permutations": len(null.scores)}
