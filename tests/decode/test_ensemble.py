import numpy as np
import pytest
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from fmridecode import AnnealingSearch, FacetEnsemble, InputError
from fmridecode.decode.annealing import anneal, temperatures
from fmridecode.decode.fusion import FUSIONS, WeightedAverage, fuse
from fmridecode.decode.machines import balanced_weights, prior_log_odds
from fmridecode.decode.settings import PAPER_SPACE


def planted(rng, n=120, strength=1.0):
    y = np.arange(n) % 4
    X = rng.normal(size=(n, 200))
    X[:, :40] += strength * rng.normal(size=(4, 40))[y]
    return X, y, np.arange(n) // 12


@parametrize_with_checks(
    [
        FacetEnsemble(),
        FacetEnsemble(facets="nested", whitening=0.5),
        AnnealingSearch(FacetEnsemble(), n_evaluations=15),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_fusion_decodes(rng, fusion):
    X, y, runs = planted(rng)
    model = FacetEnsemble(n_facets=6, fusion=fusion).fit(X[:84], y[:84], runs[:84])
    assert model.score(X[84:], y[84:]) > 0.85
    np.testing.assert_allclose(model.predict_proba(X[84:]).sum(axis=1), 1)
    assert model.decision_profile(X[84:]).shape == (36, 4, 6)
    assert model.facets_[model.information_.argmax()] == 0


def test_fusions_by_hand():
    profile = np.array([[[0.9, 0.4, 0.4], [0.1, 0.6, 0.6]]])
    np.testing.assert_allclose(fuse(profile, "average", 1), [[17 / 30, 13 / 30]])
    np.testing.assert_allclose(fuse(profile, "owa", 1), [[17 / 30, 13 / 30]])
    np.testing.assert_allclose(fuse(profile, "owa", 1e-9), [[0.6, 0.4]], atol=1e-6)
    assert fuse(profile, "vote", 1).argmax() == 1
    np.testing.assert_allclose(
        WeightedAverage.fit(profile, np.array([1])).weights, [0, 1, 1], 0, 1e-5
    )


def test_units_and_offsets_do_not_matter(rng):
    X, y, _ = planted(rng)
    moved = X * rng.uniform(1, 1000, 200) + 1e4
    a, b = (FacetEnsemble().fit(Z[:84], y[:84]).predict_proba(Z[84:]) for Z in (X, moved))
    np.testing.assert_allclose(a, b, atol=2e-3)


def test_the_papers_schedule():
    schedule = temperatures("paper", 0)
    assert (len(schedule), schedule[0], schedule[100]) == (31_500, 100, 95)
    assert schedule[-1] > 1e-5 > schedule[-1] * 0.95


def test_annealing_climbs_while_hot_and_settles_in_the_minimum():
    energies = []

    def bowl(point):
        energies.append(100 * ((point - 0.3) ** 2).sum())
        return energies[-1]

    standing = anneal(bowl, np.zeros(3, bool), temperatures("short", 400), np.random.RandomState(0))
    path = np.array(energies)[standing]
    assert (np.diff(path[:50]) > 0).any()
    assert (np.diff(path[-50:]) <= 1e-3).all()
    assert path[-1] < 0.1


def test_search_reports_its_best_and_restarts(rng):
    X, y, runs = planted(rng, strength=0.5)
    search = AnnealingSearch(FacetEnsemble(), 20, n_restarts=2, space=PAPER_SPACE, n_best=1)
    search.fit(X, y, runs)
    assert len(search.trace_) == 40
    assert search.best_score_ == pytest.approx(1 - search.trace_["error"].min() / 100)
    assert search.best_estimator_.get_params().items() >= search.best_params_.items()


def test_search_without_a_possible_split_uses_the_defaults(rng):
    search = AnnealingSearch(FacetEnsemble()).fit(rng.random((4, 9)), [0, 0, 1, 1], [0, 0, 1, 1])
    assert search.trace_.empty
    assert search.best_params_["whitening"] == 0.5


def test_bad_settings_and_sizes_are_refused(rng):
    X, y, _ = planted(rng)
    with pytest.raises(ValueError, match="fusion must be one of"):
        FacetEnsemble(fusion="mean").fit(X, y)
    with pytest.raises(InputError, match="at most 5,000"):
        FacetEnsemble().fit(np.zeros((6000, 1)), np.arange(6000) % 2)


def unequal(rng, sizes, strength, n_features=100):
    """Training data of the given class sizes, and 30 new samples of each class."""
    means = strength * rng.normal(size=(len(sizes), n_features))
    y, new_y = (np.repeat(range(len(sizes)), n) for n in (sizes, 30))
    X, new_X = (rng.normal(means[labels]) for labels in (y, new_y))
    return X, y, new_X, new_y


@pytest.mark.parametrize("weights", [None, {0: 1, 1: 2, 2: 1}, {0: 5}, {2: 0.2}])
@pytest.mark.parametrize("facets", ["ward", "nested"])
def test_any_class_weights_decode_as_svc_does(rng, weights, facets):
    X, y, *new = unequal(rng, [30, 20, 20], 0.6)
    ours = FacetEnsemble(class_weight=weights, facets=facets).fit(X, y).score(*new)
    assert ours > SVC(class_weight=weights).fit(X, y).score(*new) - 0.05


def test_a_heavier_class_wins_more_of_the_doubtful_samples(rng):
    X, y, new, _ = unequal(rng, [40, 40], 0.3, n_features=3)
    light, even, heavy = (
        FacetEnsemble(class_weight={1: weight}).fit(X, y).predict(new).mean()
        for weight in (0.2, 1, 5)
    )
    assert light < even < heavy
    with pytest.raises(ValueError, match="class_weight must be positive"):
        FacetEnsemble(class_weight={1: 0}).fit(X, y)


@pytest.mark.parametrize("strength", [0, 0.25, 0.5])
def test_a_rare_class_is_not_over_predicted(rng, strength):
    models = FacetEnsemble(), AnnealingSearch(FacetEnsemble(), 6, n_folds=3, random_state=0)
    problems = [unequal(rng, [2] + [12] * 8, strength, 200) for _ in range(8)]
    for model in models:
        share = np.mean([model.fit(X, y).predict(new) == 0 for X, y, new, _ in problems])
        assert share < 1 / 9 + 0.02
        assert strength < 0.5 or share > 1 / 18


def test_holding_out_a_run_of_one_class_does_not_count_against_it():
    starts = np.array([0, 3, 7, 11])
    odds = prior_log_odds(starts, balanced_weights(starts), np.array([[0, 1]]))
    np.testing.assert_allclose(odds, 0, atol=1e-12)


@pytest.mark.parametrize(
    ("given", "implied"),
    [
        ({}, {"facets": "nested", "fusion": "average"}),
        ({"facets": "ward"}, {}),
        ({"fusion": "owa"}, {"facets": "nested"}),
        ({"fusion": "stacking", "C": 7.0, "n_facets": 2}, {}),
        ({"whitening": 0.3, "gamma": 0.01}, {"facets": "nested"}),
        ({"owa_alpha": 3.0}, {"fusion": "owa"}),
        ({"threshold": 0.45}, {"facets": "ward"}),
        ({"information": "multiclass"}, {"facets": "ward"}),
    ],
)
def test_the_default_search_keeps_what_the_estimator_was_given(rng, given, implied):
    search = AnnealingSearch(FacetEnsemble(**given), 8, n_folds=3, random_state=0)
    search.fit(*planted(rng, n=48))
    for member in search.members_:
        assert vars(member.model.settings()).items() >= (given | implied).items()
