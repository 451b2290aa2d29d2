import numpy as np
import pytest
from sklearn.svm import LinearSVC

from fmridecode.decode.group import GroupDecoder, _discriminant, quietest_centre, shared_centre
from fmridecode.kernels.one_against_rest import one_against_rest


@pytest.fixture
def problem(rng):
    y = np.arange(126) % 18
    return (rng.normal(size=(126, 80)) + rng.normal(size=(18, 80))[y]) / 12, y


def test_the_svm_is_scikit_learns(problem):
    X, y = problem
    dual = one_against_rest(X @ X.T, y, np.full(len(y), 0.5), tol=1e-5)
    expected = LinearSVC(C=0.5, tol=1e-8).fit(X, y).decision_function(X)
    np.testing.assert_allclose((X @ X.T + 1) @ dual, expected, atol=1e-3)


def test_the_discriminant_is_the_primal_one(problem):
    X, y = problem
    means = np.array([X[y == c].mean(axis=0) for c in range(18)])
    scatter = (X - means[y]).T @ (X - means[y])
    shrunk = np.eye(80) + scatter / (np.trace(scatter) / len(y))
    duals, norms = _discriminant(X @ X.T, y, 1e-3)
    np.testing.assert_allclose(X.T @ duals, np.linalg.solve(shrunk, means.T), atol=1e-9)
    np.testing.assert_allclose(norms, np.diag(means @ np.linalg.solve(shrunk, means.T)))


@pytest.mark.parametrize("classifier", ["blend", "svm"])
@pytest.mark.parametrize("n_subjects", [1, 2, 6])
def test_a_map_is_decoded_whatever_its_distance_and_company(problem, classifier, n_subjects):
    X, y = problem
    train = X[: 18 * n_subjects]
    subjects = np.arange(len(train)) // 18
    decoder = GroupDecoder.fit(train @ train.T, y[: len(train)], subjects, classifier)
    centre = decoder.centre @ train
    new = centre + (X[108:] - centre) * np.geomspace(1e-2, 1e3, 18)[:, None]
    alone = [decoder.predict(x[None] @ train.T, np.array([x @ x]))[0] for x in new]
    assert alone == decoder.predict(new @ train.T, (new**2).sum(axis=1)).tolist()
    assert np.mean(alone == y[108:]) > 0.9


@pytest.mark.parametrize(("n_subjects", "n_voxels"), [(3, 1), (12, 1), (3, 300), (12, 300)])
def test_maps_that_differ_by_little_more_than_rounding_can_be_fitted(rng, n_subjects, n_voxels):
    subjects, y = np.divmod(np.arange(8 * n_subjects), 8)
    X = np.float32(3000 + rng.normal(size=(len(y), n_voxels)))
    assert np.isfinite(GroupDecoder.fit(X @ X.T, y, subjects).coef).all()


def held_out_accuracy(rng, noise, n_voxels, unitless, difference=0.0):
    """Of 40 new subjects, after training on 16. All conditions share a response."""
    y = np.tile(np.arange(len(noise)), 3 * 56)
    subjects = np.arange(len(y)) // (3 * len(noise))
    X = rng.normal(size=n_voxels) + 0.5 * rng.normal(size=(56, n_voxels))[subjects]
    X += difference * rng.normal(size=(len(noise), n_voxels))[y]
    X += np.array(noise)[y, None] * rng.normal(size=X.shape)
    known = subjects < 16
    train, new = np.float32(X[known]), np.float32(X[~known])
    decoder = GroupDecoder.fit(train @ train.T, y[known], subjects[known], unitless=unitless)
    return np.mean(decoder.predict(new @ train.T, (new**2).sum(axis=1)) == y[~known])


@pytest.mark.parametrize(("noise", "n_voxels"), [((1, 2), 125), ((1, 3), 1000), ((1, 1, 3), 125)])
@pytest.mark.parametrize("unitless", [False, True])
def test_conditions_that_differ_only_in_noise_score_chance(rng, noise, n_voxels, unitless):
    scores = [held_out_accuracy(rng, noise, n_voxels, unitless) for _ in range(20)]
    assert abs(np.mean(scores) - 1 / len(noise)) < 0.02
    assert held_out_accuracy(rng, noise, n_voxels, unitless, difference=0.6) > 0.9


def test_the_size_of_a_unitless_map_does_not_count(problem):
    X, y = problem
    train, new = X[:108] + 0.1, X[108:] + 0.1
    decoder = GroupDecoder.fit(train @ train.T, y[:108], np.arange(108) // 18, unitless=True)
    resized = new * np.geomspace(1e-3, 1e3, 18)[:, None]
    scores = [decoder.scores(maps @ train.T, (maps**2).sum(axis=1)) for maps in (new, resized)]
    np.testing.assert_allclose(*scores, atol=1e-9)
    assert np.mean(scores[0].argmax(axis=1) == y[108:]) > 0.9


def test_the_centre_errs_apart_from_the_contrast_where_classes_share_their_error(rng):
    shared, own = rng.normal(size=(2, 16, 5000))
    X = np.vstack([shared, 3 * shared + 4 * own])
    y, subjects = np.divmod(np.arange(32), 16)
    centre = quietest_centre(X @ X.T, y, subjects) @ X
    contrast = X[:16].mean(axis=0) - X[16:].mean(axis=0)
    assert abs(np.corrcoef(centre, contrast)[0, 1]) < 0.05


@pytest.mark.parametrize(("difference", "share"), [(0, 0.9), (10, 0.5)])
def test_a_quiet_class_counts_more_only_where_the_classes_do_not_differ(rng, difference, share):
    y, subjects = np.divmod(np.arange(16), 8)
    X = rng.normal(size=(16, 5000)) * np.array([1, 3])[y, None]
    X += difference * rng.normal(size=(2, 5000))[y]
    assert shared_centre(X @ X.T, y, subjects)[:8].sum() == pytest.approx(share, abs=0.02)
