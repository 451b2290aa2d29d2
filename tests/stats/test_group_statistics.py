import itertools

import numpy as np
import pytest
from scipy import stats

from fmridecode.stats.familywise import corrected
from fmridecode.stats.group import (
    familywise_p,
    fewest_subjects,
    plain_error,
    prevalence_low,
    sign_flips,
    t_test,
)


def p_of(effects):
    return t_test(effects.mean(), *plain_error(effects))


def familywise(effects, limit=9999):
    return familywise_p(effects, sign_flips(len(effects), 0, limit))


def test_ties_count_against_the_true_data():
    p = corrected(np.array([3, 2, 0, np.nan]), np.array([1.0, 2, 1]))
    np.testing.assert_equal(p, [0.25, 0.5, 1, np.nan])


def test_the_t_test_is_scipys_and_the_sign_test_where_all_agree(rng):
    effects = rng.normal(0.05, 0.1, 9)
    assert p_of(effects) == pytest.approx(stats.ttest_1samp(effects, 0, alternative="greater")[1])
    assert [p_of(np.full(6, effect)) for effect in (0.5, 0, -0.1)] == [1 / 64, 1, 1]


def test_few_subjects_get_every_flip_of_the_highest_t(rng):
    effects = rng.normal(0.1, 0.1, (6, 4))
    signs = np.array(list(itertools.product([1, -1], repeat=6)))
    t = stats.ttest_1samp(signs[:, :, None] * effects, 0, axis=1).statistic
    flipped = (t.max(axis=1)[:, None] >= t[0]).mean(axis=0)
    assert familywise(effects) == pytest.approx(np.maximum(flipped, stats.t.sf(t[0], 5)))


def test_five_subjects_are_the_fewest_that_reach_five_percent():
    assert fewest_subjects(0.05) == 5
    assert [familywise(np.full((n, 1), 0.5))[0] for n in (4, 5)] == [1 / 16, 1 / 32]


def test_a_column_that_few_subjects_have_does_not_hide_the_others(rng):
    effects = np.full((10, 3), np.nan)
    effects[:, 0], effects[:2, 1], effects[0, 2] = rng.normal(0.2, 0.1, 10), 0.1, 0.4
    p = familywise(effects)
    assert p[0] < 0.01
    assert p[1] >= 0.25
    assert np.isnan(p[2])


def test_one_informative_subject_of_twelve_is_no_group_effect(rng):
    effects = rng.binomial(48, 0.25, (4000, 12)) / 48 - 0.25
    effects[:, 0] = 0.75
    assert np.mean([p_of(draw) <= 0.05 for draw in effects]) <= 0.08


@pytest.mark.parametrize("informative", [0, 1])
def test_noise_is_rarely_significant_in_any_region(rng, informative):
    effects = rng.binomial(48, 0.25, (1000, 12, 20)) / 48 - 0.25
    effects[:, :informative] = 0.75
    assert np.mean([familywise(draw, 199).min() <= 0.05 for draw in effects]) <= 0.08


@pytest.mark.parametrize(("k", "n"), [(0, 12), (1, 12), (7, 10), (12, 12), (0, 900)])
def test_prevalence_is_the_fifth_percentile_of_its_posterior(k, n):
    grid = np.linspace(0, 1, 100_001)
    mass = stats.binom.pmf(k, n, 0.05 + 0.95 * grid).cumsum()
    expected = grid[mass.searchsorted(0.05 * mass[-1])]
    assert prevalence_low(k, n, 0.05) == pytest.approx(expected, abs=1e-4)
