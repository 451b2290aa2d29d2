"""What the engine found for one subject, as the tables that `Evaluation` describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.question import own_columns
from fmridecode.evaluate.analysis import Partition
from fmridecode.evaluate.methods import Outcome, Problem
from fmridecode.evaluate.result import BrainMap, Evaluation, is_circular
from fmridecode.log import Note
from fmridecode.stats.familywise import corrected
from fmridecode.stats.null import NULL_TABLES, Null


@dataclass(frozen=True, eq=False)
class Scored:
    """One method in one slice, over the tested rows."""

    key: dict[str, Any]
    row: dict[str, Any]
    predicted: np.ndarray
    evidence: np.ndarray
    null: Null | None
    pairs: np.ndarray | None = None


def score_row(
    method: str, partition: Partition, predicted: np.ndarray, evidence: np.ndarray
) -> dict[str, Any]:
    codes, runs = partition.codes[partition.tested], partition.cells[partition.tested]
    centred = any(fold.centred for fold in partition.folds)
    row = partition.target.row(codes, predicted, evidence, runs, not partition.crossed, centred)
    # These two fit deviations from the training mean. Of an estimator that is not known.
    if partition.numbers is not None and method in ("ensemble", "linear"):
        means = np.zeros((len(partition.codes), evidence.shape[1]))
        for fold in partition.folds:
            means[fold.test] = partition.known(fold.train).mean(axis=0)
        row["chance"] = partition.numbers.chance(codes, evidence, means[partition.tested])
    return row | {"ci_low": np.nan, "ci_high": np.nan} if is_circular(method) else row


def subject_tables(
    subject: str, partition: Partition, scored: Sequence[Scored]
) -> dict[str, pd.DataFrame]:
    """``scores``, ``predictions`` and, unless there are slices, the nulls' tables."""
    scores = pd.DataFrame([{"subject": subject, **own.key, **own.row} for own in scored])
    scores["p_value"] = [own.null.p_value if own.null else np.nan for own in scored]
    scores["n_permutations"] = [len(own.null.scores) if own.null else 0 for own in scored]
    scores["test"] = [own.null.test if own.null else np.nan for own in scored]
    if (forward := scores["test"] == "forward").any():
        observed = pd.Series([own.null.observed if own.null else np.nan for own in scored])
        scores["forward_z"] = observed.where(forward)
    tables = {"scores": scores, "predictions": _predictions(subject, partition, scored)}
    if len(scored[0].key) > 1:
        scores.insert(scores.columns.get_loc("p_value") + 1, "p_corrected", np.nan)
        # Only slices with the same test share their draws.
        n_tests = scores.groupby("method")["test"].transform("nunique").to_numpy()
        for rows in scores.dropna(subset="test").groupby(["method", "test"]).groups.values():
            nulls = [null for row in rows if (null := scored[row].null)]
            scores.loc[rows, "p_corrected"] = np.minimum(n_tests[rows] * _over_slices(nulls), 1)
        return tables
    for name, statistic in NULL_TABLES.items():
        if found := [
            own.null.table(subject=subject, **own.key)
            for own in scored
            if own.null and own.null.statistic == statistic
        ]:
            tables[name] = pd.concat(found, ignore_index=True)
            if statistic not in scores:  # the target is a number
                tables[name] = tables[name].rename(columns={statistic: "score"})
    return tables


def _over_slices(nulls: Sequence[Null]) -> np.ndarray:
    """By the highest score over the slices under each labelling, each in units of its own null."""
    scores = np.array([[null.observed, *null.scores] for null in nulls])
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= scores.std(axis=1, keepdims=True).clip(min=1e-9)
    p_values = corrected(scores[:, 0], scores[:, 1:].max(axis=0))
    return np.maximum(p_values, [null.p_value for null in nulls])


def _predictions(subject: str, partition: Partition, scored: Sequence[Scored]) -> pd.DataFrame:
    tested, target = partition.tested, partition.target
    rows = partition.rows.iloc[tested]
    repeats = np.tile(np.arange(len(tested)), len(scored))
    keys = pd.DataFrame([{"subject": subject, **own.key} for own in scored])
    keys = keys.iloc[np.arange(len(scored)).repeat(len(tested))]
    samples = {
        "run": rows["run"].array,
        "sample": tested,
        "condition": target.labels(partition.codes[tested]),
    }
    samples = pd.DataFrame(samples)
    evidence = np.vstack([own.evidence for own in scored]).astype(float)
    found = target.columns(np.concatenate([own.predicted for own in scored]), evidence)

    own = own_columns(rows).reset_index(drop=True)
    if "onset" in rows:
        own = own.assign(
            **{name: rows[name].to_numpy() for name in rows.filter(["onset", "duration"])}
        )
    ours = {"subject": pd.Series(subject, own.index), **dict(samples.items())}
    own = own.drop(
        columns=[name for name in ours if name in own and (own[name] == ours[name]).all()]
    )
    taken = {*keys, *samples, *found, "roi", "time"}
    own = own.mask(own == "").rename(
        columns=lambda name: f"input_{name}" if name in taken else name
    )
    parts = [keys, samples.iloc[repeats], found.iloc[:, :1], own.iloc[repeats], found.iloc[:, 1:]]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def fold_details(subject: str, problem: Problem, outcomes: dict[str, list[Outcome]]) -> Evaluation:
    """What each fold's fit chose: the tables ``chosen`` and ``search``, and selection maps."""
    evaluation = Evaluation("within")
    space = problem.features.space
    chosen, searches = [], []
    for method, found in outcomes.items():
        untuned, picks = [], []
        for fold, outcome in zip(problem.partition.folds, found, strict=True):
            place = {"subject": subject, "method": method, "run": fold.name}
            if is_circular(method):
                place["run"] = "all"
            if outcome.voxels is not None:
                picks.append(np.bincount(outcome.voxels, minlength=len(space)) > 0)
            if outcome.chosen is not None:
                chosen.append(place | outcome.chosen)
            if outcome.trace is not None and outcome.trace.empty:
                untuned.append(fold.name)
            elif outcome.trace is not None:
                errors = outcome.trace.drop(columns=list(outcome.chosen or ()), errors="ignore")
                searches.append(pd.DataFrame({**place, **errors.to_dict("series")}))
        if untuned:
            sentence = (
                f"{method} used untuned defaults for run {', '.join(untuned)}, because its "
                "training data allow no inner fold."
            )
            evaluation.notes.append(Note(sentence, untuned=True))
        if picks and not np.all(picks):
            share = np.mean(picks, axis=0)
            evaluation.maps.append(BrainMap(subject, "selection", space, share, method=method))
    if chosen:
        evaluation.tables["chosen"] = pd.DataFrame(chosen)
    if searches:
        evaluation.tables["search"] = pd.concat(searches, ignore_index=True)
    return evaluation
