from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import fmridecode
from benchmarks.designs import problem_of
from fmridecode.evaluate.engine import Slice, evaluate
from fmridecode.evaluate.forward import MOST_STAGES, Forward
from fmridecode.evaluate.methods.estimator import Estimator
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import subject_problem
from fmridecode.settings.commands import WithinSettings, resolve
from fmridecode.stats.null import rank_sum_null

NEAREST = Estimator("nearest", KNeighborsClassifier(1))


def study(rng, n_classes, repeats, n_runs, signal):
    y = rng.permuted(np.tile(np.arange(n_classes), (n_runs, repeats)), axis=1).ravel()
    X = rng.normal(size=(len(y), 20)) + signal * rng.normal(size=(n_classes, 20))[y]
    return X, y, np.repeat(np.arange(n_runs), n_classes * repeats)


def scores_of(problem, method, rng, slices=(), n_refits=0):
    count = 1000 if slices else 39
    tests = SubjectTests.plan("a", problem.partition, count, 0, n_refits, not slices)
    tests = tests.staged(problem, [method], True, rng)
    return evaluate("a", problem, [method], tests, slices)[0].scores


def forward_p(problem, method):
    forward = Forward.plan(problem, True, 50, np.random.default_rng(0))
    stages = forward.predict(method, range(len(forward.folds)), problem)
    return forward.null(problem.partition, stages).p_value


def test_the_null_of_the_rank_sum_is_that_of_all_combinations():
    sizes, weights, draws = (2, 3, 5), np.array([1.0, 1.4, 1.7]), [np.zeros(1, int)] * 3
    p = np.array(
        [
            rank_sum_null(
                [np.roll(np.arange(n), k) for n, k in zip(sizes, ranks, strict=True)],
                weights,
                draws,
            ).p_value
            for ranks in product(*map(range, sizes))
        ]
    )
    np.testing.assert_allclose(p, (p[:, None] >= p).mean(axis=1))
    assert p.min() == pytest.approx(1 / 30)


def test_the_test_is_exact_over_all_labellings_of_the_same_data(rng):
    X, _, runs = study(rng, 2, 1, 7, signal=1)
    labellings = [np.ravel(orders) for orders in product([(0, 1), (1, 0)], repeat=6)]
    p = np.array([forward_p(problem_of(X, [0, 1, *y], runs), Linear()) for y in labellings])
    np.testing.assert_allclose(p, (p[:, None] >= p).mean(axis=1))


def test_stages_are_few_and_train_on_earlier_runs_and_other_values(rng):
    X, y, runs = study(rng, 2, 3, 40, signal=0)
    assert len(Forward.plan(problem_of(X, y, runs), True, 9, rng).folds) == MOST_STAGES
    items = rng.integers(3, size=240)
    rows = pd.DataFrame({"condition": y, "run": runs, "item": items})
    settings = resolve(WithinSettings, {"leave_out": "item"})
    source = open_input(fmridecode.from_arrays(X, rows), settings)
    problem, _ = subject_problem(source, source.subjects[0], settings, [])
    for fold in Forward.plan(problem, True, 9, rng).folds:
        assert runs[fold.train].max() < runs[fold.test].min()
        assert not set(items[fold.train]) & set(items[fold.test])


@pytest.mark.parametrize(
    ("design", "test", "least"),
    [((2, 1, 6), "forward", 1 / 32), ((4, 2, 5), "forward", 1e-3), ((2, 20, 1), "refit", 0.05)],
)
def test_an_estimator_is_tested_by_default(rng, design, test, least):
    found = scores_of(problem_of(*study(rng, *design, signal=3)), NEAREST, rng).iloc[0]
    assert found["test"] == test
    assert found["p_value"] <= least


def test_a_label_for_each_run_or_a_request_brings_refits(rng):
    X, y, runs = study(rng, 2, 2, 4, signal=0)
    assert scores_of(problem_of(X, runs % 2, runs), NEAREST, rng)["test"][0] == "refit"
    assert scores_of(problem_of(X, y, runs), NEAREST, rng, n_refits=19)["test"][0] == "refit"


def test_stages_with_too_few_samples_for_an_estimator_are_left_out(rng):
    problem = problem_of(*study(rng, 2, 1, 9, signal=3))
    found = scores_of(problem, Estimator("five", KNeighborsClassifier(5)), rng).iloc[0]
    assert (found["test"], found["p_value"]) == ("forward", 1 / 64)


def test_constant_evidence_shows_nothing(rng):
    problem = problem_of(*study(rng, 3, 2, 6, signal=3))
    assert forward_p(problem, Estimator("constant", DummyClassifier())) > 0.4


def test_regions_are_corrected_by_shared_draws(rng):
    X, y, runs = study(rng, 4, 2, 6, signal=0.5)
    problem = problem_of(np.hstack([X, rng.normal(size=(48, 100))]), y, runs)
    regions = [Slice({"roi": n}, own) for n, own in enumerate(np.arange(120).reshape(6, -1))]
    apart = scores_of(problem, NEAREST, rng, regions)
    assert (apart["p_corrected"] <= 0.05).tolist() == [True] + [False] * 5
    assert apart["p_corrected"][1:].min() > 2 * apart["p_value"][1:].min()
    copies = scores_of(problem, NEAREST, rng, [Slice({"roi": n}, np.arange(20, 40)) for n in "abc"])
    np.testing.assert_allclose(copies["p_corrected"], copies["p_value"], atol=0.06)


def test_a_group_may_mix_tests(rng):
    X, rows = {}, {}
    for subject, design in {"a": (2, 4, 4), "b": (2, 2, 8)}.items():
        X[subject], y, runs = study(rng, *design, signal=3)
        rows[subject] = pd.DataFrame({"condition": y, "run": runs})
    rows["b"]["run"] = rows["b"]["condition"] * 4 + np.arange(32) // 8  # a label for each run
    source = fmridecode.from_arrays(X, rows)
    result = fmridecode.within(source, decoder=KNeighborsClassifier(1), jobs=1)
    assert result.scores["test"].tolist() == ["forward", "refit"]
    assert result.tables["group"]["p_any"][0] < 0.01
