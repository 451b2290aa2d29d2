import numpy as np
import pytest
from scipy import linalg, stats

from fmridecode.align.base import Alignment
from fmridecode.align.procrustes import Procrustes
from fmridecode.align.transport import OptimalTransport
from fmridecode.kernels.procrustes import orthogonal_factor
from fmridecode.kernels.products import product


@pytest.mark.parametrize("shape", [(4, 1, 16), (5, 7, 17), (50, 50, 50), (3, 9, 40), (9, 200, 33)])
def test_tiles_cover_any_shape(rng, shape):
    a, b = (rng.standard_normal(sides, np.float32) for sides in (shape[:2], shape[1:]))
    for left in (a, np.asfortranarray(a)):
        np.testing.assert_allclose(product(left, b), a @ b, atol=1e-4)
    with pytest.raises(ValueError, match="incompatible"):
        product(a, np.vstack([b, b]))


@pytest.mark.parametrize(("dtype", "tol"), [(np.float32, 1e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize("k", [2, 17, 50])
def test_the_orthogonal_factor_at_any_conditioning(rng, dtype, tol, k):
    left, right = stats.ortho_group.rvs(k, 2, rng)
    for least in (1, 0.5, 1e-2, 1e-4):
        for values in (np.geomspace(1, least, k), np.append(np.ones(k - 1), least)):
            matrix = (left * values @ right).astype(dtype)
            factor, regular = orthogonal_factor(matrix, tol)
            assert regular
            np.testing.assert_allclose(factor.T @ factor, np.eye(k), atol=5 * tol)
            np.testing.assert_allclose(factor, linalg.polar(matrix)[0], atol=5 * tol / least)
    matrix[0] = 0
    assert not orthogonal_factor(matrix, tol)[1]


@pytest.mark.parametrize(("method", "error"), [(Procrustes(), 1e-5), (OptimalTransport(), 0.02)])
@pytest.mark.parametrize("shape", [(20, 60), (60, 20)])
def test_a_templates_round_is_the_sum_of_its_subjects_mappings(rng, method, error, shape):
    subjects = list(rng.standard_normal((5, *shape), np.float32))
    subjects[0][:, 10:] = 0  # of lower rank than the others
    sides, target = list(map(method.side, subjects)), method.side(sum(subjects))
    plain = Alignment.aligned_sum(method, subjects, sides, target, 0.0)
    quick = method.aligned_sum(subjects, sides, target, 0.02)
    assert np.linalg.norm(quick - plain) < error * np.linalg.norm(plain)


def test_rounding_does_not_decide_the_direction_that_centred_maps_leave_open(rng):
    for _ in range(30):
        source, target, new = rng.standard_normal((3, 29, 29))
        pair = [maps - maps.mean(axis=0) for maps in (source, target)]
        rounded = Procrustes().fit(*(maps.astype(np.float32) for maps in pair))
        exact = Procrustes().fit(*pair).transform(new)
        np.testing.assert_allclose(rounded.transform(new.astype(np.float32)), exact, atol=0.01)
