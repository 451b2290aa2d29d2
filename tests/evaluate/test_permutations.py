import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest, ttest_1samp

from benchmarks.designs import problem_of
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import pooled_nulls
from fmridecode.stats.intervals import group_interval, subject_interval
from fmridecode.stats.null import full_null, sequential_null
from fmridecode.stats.relabelling import design_note, relabelling, shuffled


def design(order, n_runs):
    return np.tile(order, n_runs), np.repeat(np.arange(n_runs), len(order))


def test_relabellings_keep_each_runs_counts_and_neighbours(rng):
    codes, runs = design([0, 0, 0, 1, 0, 2, 2, 0, 0, 1, 0], 4)
    drawn = relabelling(codes, runs).draw(50, rng).reshape(200, -1)
    assert (np.sort(drawn) == np.sort(codes[:11])).all()
    assert set((drawn == np.roll(drawn, 1, axis=1)).sum(axis=1)) == {5}
    assert len(np.unique(drawn, axis=0)) == 22


def test_streaks_of_one_length_move_whole(rng):
    drawn = relabelling(*design(np.repeat([0, 1, 2, 1, 0, 2], 3), 4)).draw(50, rng)
    assert (np.ptp(drawn.reshape(-1, 3), axis=1) == 0).all()


@pytest.mark.parametrize("order", [[0, 1] * 10, [0] * 20 + [1] * 20, list(range(29))])
def test_two_runs_in_a_regular_order_still_allow_a_small_p_value(order):
    assert relabelling(*design(order, 2)).repeats() <= 0.005


def test_what_a_design_cannot_show_is_told():
    assert "few relabellings" in design_note(relabelling(*design([0, 1], 3)), False)
    assert "few" not in design_note(relabelling(*design([0, 1, 2, 3], 6)), False)


def test_autocorrelated_noise_in_a_fixed_order_is_rarely_significant(rng):
    """The free shuffle beside it shows that this noise can break a test."""
    codes, runs = design(np.repeat([0, 1, 0], [6, 11, 5]), 3)
    scheme, significant = relabelling(codes, runs), []
    for _ in range(400):
        noise = lfilter([1], [1, -0.9], rng.normal(size=(3, 42, 20)), axis=1)[:, 20:]
        problem = problem_of(noise.reshape(66, 20), codes, runs)
        freely = shuffled(codes, runs, 39, rng)
        scores = Linear().null(problem, np.vstack([codes, scheme.draw(39, rng), freely]))
        significant.append(
            [full_null(scores[0], s).p_value <= 0.05 for s in scores[1:].reshape(2, -1)]
        )
    ours, free = np.mean(significant, axis=0)
    assert ours <= 0.075
    assert free > 0.1


def test_stopping_early_keeps_p_values_valid_and_saves_draws(rng):
    nulls = [sequential_null(s[0], np.copy, s[1:]) for s in rng.random((3000, 200))]
    p = np.array([null.p_value for null in nulls])
    for level in (0.01, 0.05, 0.2, 0.5):
        assert abs(np.mean(p <= level) - level) < 3 * np.sqrt(level * (1 - level) / len(p))
    drawn = np.array([len(null.scores) for null in nulls])
    assert (drawn[p <= 0.1] == 199).all()
    assert np.median(drawn) < 50


def test_ties_count_against_the_score():
    assert full_null(0.1 + 0.2, np.full(99, 0.3)).p_value == 1
    assert sequential_null(0.1 + 0.2, np.copy, np.full(99, 0.3)).p_value == 1


def test_the_group_test_holds_its_level_after_early_stops(rng):
    def p_value(effect):
        draws = dict(zip("abc", rng.random((3, 60)) + effect * np.eye(60)[0], strict=True))
        nulls = [
            sequential_null(own[0], np.copy, own[1:]).table(subject=name, method="m")
            for name, own in draws.items()
        ]
        observed = {"balanced_accuracy": [own[0] for own in draws.values()]}
        scores = pd.DataFrame({"subject": list(draws), "method": "m", **observed})
        evaluation = Evaluation("within", {"scores": scores, "null": pd.concat(nulls)})
        return pooled_nulls(evaluation, 0)["m"].p_value

    assert 0.12 < np.mean([p_value(0) <= 0.2 for _ in range(200)]) < 0.28
    assert p_value(1) < 0.003


def test_intervals_are_wilsons_and_students_where_samples_are_independent(rng):
    truth = np.arange(40) % 2
    rows = truth, truth ^ (np.arange(40) < 9)
    wilson = binomtest(31, 40).proportion_ci(method="wilson")
    np.testing.assert_allclose(subject_interval(*rows, np.zeros(40), crossed=False), wilson)
    lumped = subject_interval(*rows, np.arange(40) // 10, crossed=False)
    assert np.ptp(lumped) > 1.5 * np.ptp(wilson)
    assert np.ptp(subject_interval(*rows, np.zeros(40), crossed=True)) > 1.3 * np.ptp(wilson)
    scores = rng.uniform(0.4, 0.6, 8)
    student = ttest_1samp(scores, 0).confidence_interval()
    np.testing.assert_allclose(group_interval(scores), student)
