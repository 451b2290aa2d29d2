import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.designs import linear_predictions
from fmridecode import FacetClassifier, load
from fmridecode.decode.discriminant import discriminants


@parametrize_with_checks([FacetClassifier()])
def test_it_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)


def planted(rng, y, n_active, size, shared=0, n_features=800):
    X = rng.normal(size=(len(y), n_features))
    X += shared * rng.normal(size=(len(y), 3)) @ rng.normal(size=(3, n_features))
    X[:, :n_active] += (rng.normal(size=(y.max() + 1, n_active)) * size / n_active**0.5)[y]
    return X


@pytest.mark.parametrize(
    ("n_active", "shared", "gain"), [(10, 0, 0.15), (800, 0, -0.03), (80, 1, 0)]
)
def test_it_is_no_worse_than_ridge(rng, n_active, shared, gain):
    y, runs = np.arange(848) % 4, np.arange(48) // 8
    X = planted(rng, y, n_active, 3.3, shared)
    ours = FacetClassifier().fit(X[:48], y[:48], runs).score(X[48:], y[48:])
    assert ours > np.mean(linear_predictions(X[:48], y[:48], runs, X[48:]) == y[48:]) + gain


@pytest.mark.parametrize("n_features", [6, 90])
def test_two_classes_get_the_shrunk_discriminant(rng, n_features):
    noise, mean = rng.normal(size=(30, n_features)), rng.normal(size=n_features)
    ((weights, _),) = discriminants(noise, np.array([mean, -mean]), np.array([16, 16]), [0.5])
    power = np.sum(noise**2, axis=0)
    covariance = noise.T @ noise + power @ power / power.sum() * np.eye(n_features)
    assert np.corrcoef(weights[0], np.linalg.solve(covariance, mean))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("size", [0, 4])
def test_a_rare_class_is_not_favoured_and_noise_gives_no_confidence(rng, size):
    y, shares, confidence = np.array([4, 4, *np.arange(48) % 4, *np.arange(200) % 5]), [], []
    for _ in range(15):
        X = planted(rng, y, 200, size, n_features=200)
        found = FacetClassifier().fit(X[:50], y[:50], np.arange(50) % 5).predict_proba(X[50:])
        shares.append(np.mean(found.argmax(axis=1) == 4))
        confidence.append(found.max(axis=1).mean())
    assert np.mean(shares) < 0.25
    assert (np.mean(confidence) > 0.5) == (size > 0)


def test_units_and_baselines_do_not_count_and_a_file_keeps_all(rng, tmp_path):
    y = np.arange(60) % 3
    X, units = planted(rng, y, 20, 3), 1e-4
    model = FacetClassifier().fit(X[:40], y[:40])
    other = FacetClassifier().fit((X[:40] + 500) * units, y[:40])
    expected = model.predict_proba(X[40:])
    np.testing.assert_allclose(other.predict_proba((X[40:] + 500) * units), expected, atol=0.01)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict_proba(X[40:]), expected)
