import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from benchmarks.designs import problem_of
from fmridecode import InputError
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.familywise import group_evaluation
from fmridecode.evaluate.searchlight import evaluate_searchlight

SPACE = VolumeSpace.from_mask(np.ones((7, 6, 5)), np.diag([3.0, 3, 3, 1]))


def searched(X, y, runs, radius=4.3, permutations=0, space=SPACE):
    return evaluate_searchlight("a", problem_of(X, y, runs, space), radius, permutations, 0)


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
    found = searched(X, y, runs).maps[0].values
    for centre in range(2, 210, 7):
        near = np.linalg.norm(SPACE.coordinates - SPACE.coordinates[centre], axis=1) <= 4.3
        assert found[centre] == pytest.approx(plainly(X[:, near], y, runs))


def test_noise_scores_chance_and_is_rarely_significant_anywhere(rng):
    y, runs = np.tile([0, 1, 1, 0, 1, 0, 0, 1], 4), np.arange(32) // 8
    found = [searched(rng.normal(size=(32, 210)), y, runs, permutations=19) for _ in range(80)]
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
