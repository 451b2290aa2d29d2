"""Permutation tests within a subject: the whole of a method, run again on other labels."""

from functools import partial

import numpy as np

from fmridecode.evaluate.folds import outer_folds
from fmridecode.evaluate.linear_folds import linear_predictions
from fmridecode.evaluate.metrics import balanced_accuracies
from fmridecode.evaluate.null import Null, cheap_count, full_null, sequential_null
from fmridecode.evaluate.place import add_place_control
from fmridecode.evaluate.relabelling import design_notes, generator, relabelling
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.evaluate.significance import add_subject_tests
from fmridecode.evaluate.within import Budget, fit_searched, suits_threads
from fmridecode.features.maps import MapFeatures
from fmridecode.parallel import spread


def permute_within(
    evaluation: Evaluation, features: MapFeatures, budget: Budget, permutations: int | None
) -> None:
    """Add p-values and intervals to one subject's evaluation. With None, test `linear` alone.

    A labelling covers all runs and serves all folds, so that folds depend on each other under the
    null as they do in the true score.
    """
    scores, nulls = evaluation.scores, dict[tuple[str, str], Null]()
    subject = scores["subject"].iloc[0]
    observed = dict(zip(scores["method"], scores["balanced_accuracy"], strict=True))
    tested = [
        method
        for method in observed
        if (permutations != 0 if method == "linear" else permutations and not is_circular(method))
    ]
    if add_place_control(evaluation, subject, features.rows, budget.seed):
        tested = []
    if tested:
        codes = np.unique(features.labels, return_inverse=True)[1]
        count, rng = cheap_count(permutations), generator(budget.seed, subject)
        labellings = relabelling(codes, features.runs, timed="onset" in features.rows).draw(
            count, rng
        )
        evaluation.notes += design_notes(codes, features.runs, "onset" in features.rows)
    for method in tested:
        if method == "linear":
            null = full_null(observed[method], linear_scores(features, labellings))
        else:
            score = partial(_searched_scores, subject, features, method, budget)
            null = sequential_null(observed[method], score, labellings[:permutations])
        nulls[subject, method] = null
    add_subject_tests(evaluation, nulls)


def linear_scores(features: MapFeatures, labellings: np.ndarray) -> np.ndarray:
    folds = outer_folds(features.runs, features.labels).values()
    return balanced_accuracies(labellings, linear_predictions(features, folds, labellings))


def _searched_scores(
    subject: str, features: MapFeatures, method: str, budget: Budget, labellings: np.ndarray
) -> np.ndarray:
    work = partial(_searched_predictions, features, method, budget)
    description, threads = f"{subject}: permuting {method}", suits_threads(features, [method])
    predicted = list(spread(work, list(labellings), description, threads=threads))
    return balanced_accuracies(labellings, np.array(predicted))


def _searched_predictions(
    features: MapFeatures, method: str, budget: Budget, codes: np.ndarray
) -> np.ndarray:
    """Peaks, lag, weights, facets and the search all learn from `codes` anew."""
    classes = np.unique(features.labels)
    features, predicted = features.relabelled(classes[codes]), np.empty_like(codes)
    for number, (train, test) in enumerate(outer_folds(features.runs, features.labels).values()):
        search, columns = fit_searched(features, method, budget, number, train)
        predicted[test] = classes.searchsorted(search.predict(columns.values[test]))
    return predicted
