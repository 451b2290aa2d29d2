import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.designs import linear_predictions
from fmridecode import AnnealingSearch, FacetEnsemble
from fmridecode.decode.nested import NestedFacets
from fmridecode.kernels.shrinkage import moderated_variances, signal_shares


@pytest.mark.parametrize("whitening", [0.0, 0.3, 0.9])
def test_distances_are_mahalanobis_within_each_facet(rng, whitening):
    X, new, noise = (rng.normal(size=(n, 140)) for n in (12, 3, 30))
    facets = NestedFacets.fit(X, np.array([0, 5, 12]), [noise])
    across = facets.across(facets.locate(new), whitening)
    scaled = (new[:, facets.order] - facets.centre) * facets.factor
    assert facets.edges.tolist() == [0, 9, 35, 140]
    for number, size in enumerate(facets.edges[1:]):
        training, rows = np.split(facets.rows[:, :size].astype(float), [12])
        shared = rows.T @ rows * whitening / (1 - whitening) / facets.whitener.levels[number]
        inverse = np.linalg.inv(np.eye(size) + shared)
        expected = cdist(scaled[:, :size], training, "mahalanobis", VI=inverse) ** 2
        np.testing.assert_allclose(across[number + 1], expected.ravel(), rtol=1e-3)


def test_shares_are_sharp_for_sparse_signal_and_flat_for_distributed(rng):
    null = rng.f(3, 60, 5000)
    sparse = signal_shares(null * np.where(np.arange(5000) < 50, 20, 1), 3, 60)
    assert np.median(sparse[:50]) > 10 * np.median(sparse[50:])
    flat = signal_shares(null * 1.3, 3, 60)
    assert np.quantile(flat, 0.99) < 2.5 * np.quantile(flat, 0.01)


def test_variances_are_pooled_only_where_they_are_alike(rng):
    chance, truth = rng.chisquare(6, 5000) / 6, np.exp(2 * rng.normal(size=5000))
    assert moderated_variances(chance, 6)[0].std() < 0.15 * chance.std()
    assert np.corrcoef(np.log(moderated_variances(chance * truth, 6)[0]), np.log(truth))[0, 1] > 0.9


@pytest.mark.parametrize(
    ("n_active", "shared", "gain"), [(10, 0, 0.15), (800, 0, -0.03), (80, 1, 0)]
)
def test_the_default_search_is_no_worse_than_ridge(rng, n_active, shared, gain):
    y, runs = np.arange(848) % 4, np.arange(48) // 8
    X = rng.normal(size=(848, 800)) + shared * rng.normal(size=(848, 3)) @ rng.normal(size=(3, 800))
    X[:, :n_active] += (rng.normal(size=(4, n_active)) * 3.3 / n_active**0.5)[y]
    ours = AnnealingSearch(FacetEnsemble(), 60, random_state=0).fit(X[:48], y[:48], runs)
    ridge = linear_predictions(X[:48], y[:48], runs, X[48:])
    assert ours.score(X[48:], y[48:]) > np.mean(ridge == y[48:]) + gain
    assert sum(member.weight for member in ours.members_) == pytest.approx(1)


def test_the_default_search_finds_a_curved_boundary(rng):
    X = rng.normal(size=(400, 2))
    y = X[:, 0] * X[:, 1] > 0
    search = AnnealingSearch(FacetEnsemble(), random_state=0).fit(X[:200], y[:200])
    assert search.score(X[200:], y[200:]) > 0.85


def test_one_training_sample_per_class_is_enough_for_a_strong_signal(rng):
    y = np.arange(8)
    training, *new = rng.normal(size=(8, 300)) + rng.normal(size=(6, 8, 300))
    search = AnnealingSearch(FacetEnsemble(), 20, random_state=0).fit(training, y)
    assert search.score(np.vstack(new), np.tile(y, 5)) > 0.95


def test_a_class_of_one_run_does_not_blind_the_search(rng):
    y, runs = np.r_[3, 3, np.arange(34) % 3], np.arange(36) // 6
    X, new = 2 * rng.normal(size=(4, 50))[y] + rng.normal(size=(2, 36, 50))
    search = AnnealingSearch(FacetEnsemble(), 40, random_state=0).fit(X, y, runs)
    assert search.predict_proba(new)[np.arange(36), y].mean() > 0.8
