from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from benchmarks.designs import problem_of
from fmridecode import InputError
from fmridecode.data.neighbours import neighbours
from fmridecode.data.space import VolumeSpace
from fmridecode.decode.linear import indicator_scores
from fmridecode.evaluate.familywise import group_evaluation
from fmridecode.evaluate.searchlight import evaluate_searchlight
from fmridecode.evaluate.sphere_decoders import Patch, linear
from fmridecode.kernels.sphere_ridge import penalty

SPACE = VolumeSpace.from_mask(np.ones((7, 6, 5)), np.diag([3.0, 3, 3, 1]))


def searched(X, y, runs, radius=4.3, permutations=0, space=SPACE, decoder="linear"):
    problem = problem_of(X, y, runs, space)
    return evaluate_searchlight("a", problem, radius, permutations, 0, decoder)


def plainly(X, y, runs):
    predicted = np.empty_like(y)
    for run in np.unique(runs):
        train, (classes, codes) = X[runs != run], np.unique(y[runs != run], return_inverse=True)
        means = np.array([train[codes == c].mean(axis=0) for c in range(len(classes))])
        squares = ((train - means[codes]) ** 2).sum(axis=0) + train.var(axis=0)
        precisions = (len(train) - len(classes) + 1) / np.where(squares > 0, squares, np.inf)
        distances = (X[runs == run, None] - means) ** 2 @ precisions
        predicted[runs == run] = classes[distances.argmin(axis=1)]
    return balanced_accuracy_score(y, predicted)


@pytest.mark.parametrize("y", [[0, 0, 0, 1, 2] * 3 + [0, 1, 1, 0, 1], [0, 1, 2, 3, 4] * 2])
def test_each_value_is_a_plain_classifier_on_its_sphere(rng, y):
    """With unequal classes and mixes; with one training sample a class."""
    y = np.array(y)
    runs = np.arange(len(y)) // 5
    X = rng.normal(size=(len(y), 210)) + 0.4 * rng.normal(size=(5, 210))[y]
    X[runs > 0, 100] = 2
    X = np.float32((X + 50) * rng.uniform(1e-3, 1e3, 210)).astype(float)
    found = searched(X, y, runs, decoder="naive-bayes").maps[0].values
    for centre in range(2, 210, 7):
        near = np.linalg.norm(SPACE.coordinates - SPACE.coordinates[centre], axis=1) <= 4.3
        assert found[centre] == pytest.approx(plainly(X[:, near], y, runs))


@pytest.mark.parametrize("decoder", ["linear", "naive-bayes"])
def test_noise_scores_chance_and_is_rarely_significant_anywhere(rng, decoder):
    y, runs = np.tile([0, 1, 1, 0, 1, 0, 0, 1], 4), np.arange(32) // 8
    noise = rng.normal(size=(80, 32, 210))
    found = [searched(X, y, runs, permutations=19, decoder=decoder) for X in noise]
    assert np.mean([e.maps[0].values for e in found]) == pytest.approx(0.5, abs=0.01)
    assert np.mean(["peaks" in e.tables for e in found]) <= 0.1


def test_the_group_map_is_corrected_for_all_voxels_and_no_one_subject_carries_it(rng):
    def tables(accuracies):
        return group_evaluation(SPACE, accuracies, np.full(8, 0.5), 0).tables

    noise = rng.binomial(16, 0.5, size=(300, 8, 210)) / 16
    assert 0.01 < np.mean(["peaks" in tables(maps) for maps in noise]) < 0.08
    noise[:, 0, :20] = 1
    assert np.mean(["peaks" in tables(maps) for maps in noise]) < 0.08
    noise[0, :, 30:32] = 1
    assert tables(noise[0])["peaks"]["size"].tolist() == [2]


def test_too_large_a_search_is_refused():
    space = VolumeSpace.from_mask(np.ones((40, 40, 40)), np.eye(4))
    with pytest.raises(InputError, match="smaller --radius"):
        searched(np.zeros((4, len(space))), [0, 1, 0, 1], [0, 0, 1, 1], 20, space=space)


def plain_ridge(problem, near):
    """Each fold fitted by itself."""
    partition = problem.partition
    predicted, Y = (
        np.full(len(partition.codes), -1),
        np.eye(len(partition.classes))[partition.codes],
    )
    for fold in partition.folds:
        X = problem.version(fold.centred).patterns[:, near].astype(float)
        X = (X - X[fold.train].mean(axis=0)) / X.std(axis=0)
        train, shares = X[fold.train], Y[fold.train].mean(axis=0)
        solved = np.linalg.solve(train.T @ train + penalty(*X.shape) * np.eye(X.shape[1]), train.T)
        hat, centred = train @ solved, (Y[fold.train] - shares)[:, shares > 0]
        explained = np.mean(np.sum(centred * (hat @ centred), axis=0) / np.sum(centred**2, axis=0))
        n_means = len(set(partition.cells[fold.train])) if fold.centred else 1
        by_chance = hat.trace() / (len(train) - n_means)
        slope = np.clip([(explained - by_chance) / (1 - by_chance)], 0, 1)
        fits = X[fold.test] @ solved @ Y[fold.train] + shares
        predicted[fold.test] = indicator_scores(fits[:, None], shares[None], slope)[:, 0].argmax(1)
    return balanced_accuracy_score(partition.codes[partition.tested], predicted[partition.tested])


@pytest.mark.parametrize("design", ["runs", "many samples", "crossed", "one run", "class missing"])
def test_each_linear_value_is_a_ridge_fitted_fold_by_fold(rng, design):
    n = 240 if design == "many samples" else 60
    y, runs, columns = rng.choice(3, n, p=[0.5, 0.3, 0.2]), np.arange(n) * 4 // n, {}
    if design == "crossed":
        columns["side"] = np.resize(["train", "test"], n)
    if design == "one run":
        runs[:] = 0
    X = rng.normal(size=(n, 210)) + 0.3 * rng.normal(size=(3, 210))[y]
    problem = problem_of((X + 50) * rng.uniform(1e-3, 1e3, 210), y, runs, SPACE, **columns)
    folds = problem.partition.folds
    if design != "one run":
        folds[1] = replace(folds[1], centred=True)
    if design == "class missing":
        folds[0] = replace(folds[0], train=folds[0].train[y[folds[0].train] > 0])
    found = evaluate_searchlight("a", problem, 4.3, 0, 0).maps[0].values
    for centre in range(2, 210, 23):
        near = np.linalg.norm(SPACE.coordinates - SPACE.coordinates[centre], axis=1) <= 4.3
        assert found[centre] == pytest.approx(plain_ridge(problem, near))


def test_a_relabelled_map_is_the_map_of_its_labels(rng):
    y, runs = np.tile([0, 0, 0, 1, 2], 8), np.arange(40) // 10
    problem = problem_of(rng.normal(size=(40, 210)), y, runs, SPACE, centre_runs=True)
    labellings = problem.partition.relabellings(600, rng)

    def scores(codes):
        decoder = linear(problem, codes)
        return decoder.score(Patch.of(decoder.versions, neighbours(SPACE, 4.3)[:30]))

    highest = scores(labellings)[1]
    for number in (0, 1, 599):
        assert highest[number] == scores(labellings[[number]])[0].max()


def test_a_rare_class_costs_little_of_the_best_possible_accuracy(rng):
    """Both a threshold at the mean and one at a half score under 0.87 here; the best is 0.933."""
    y, runs = np.tile([0] * 9 + [1], 100), np.arange(1000) // 200
    X = rng.normal(size=(1000, 210)) + 3 * y[:, None]
    assert searched(X, y, runs, radius=0).maps[0].values.mean() > 0.92


def test_noise_that_voxels_share_hides_a_signal_only_from_naive_bayes(rng):
    y, runs = np.tile([0, 1], 40), np.arange(80) // 20
    X = rng.normal(size=(80, 210)) + 4 * rng.normal(size=(80, 1))
    X += np.outer(y, rng.normal(size=210))
    assert searched(X, y, runs).maps[0].values.mean() > 0.8
    assert searched(X, y, runs, decoder="naive-bayes").maps[0].values.mean() < 0.7


@pytest.mark.parametrize("n", [40, 240])
def test_flat_voxels_score_about_chance(rng, n):
    y, runs = rng.permutation(n) % 2, np.arange(n) * 4 // n
    assert searched(np.full((n, 210), 0.1), y, runs).maps[0].values == pytest.approx(0.5, abs=0.15)
