import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage

from fmridecode.errors import InputError
from fmridecode.registration import register, standard
from fmridecode.registration.motion import estimate_motion, framewise_displacement
from fmridecode.registration.series import in_standard_space, remove_drift, steady_volumes
from fmridecode.registration.volume import FWHM_PER_SIGMA, Volume, rigid, rigid_parameters


def distance(found, true, points):
    return np.linalg.norm(apply_affine(found, points) - apply_affine(true, points), axis=1).mean()


def test_smoothing_and_resampling_match_scipy(rng):
    volume = Volume(rng.random((9, 12, 7), np.float32), np.diag([2.0, 3, 4, 1]))
    sigma = 9 / FWHM_PER_SIGMA / np.array([2, 3, 4])
    smooth = ndimage.gaussian_filter(volume.values, sigma, mode="nearest", truncate=3)
    np.testing.assert_allclose(volume.smoothed(9).values, smooth, atol=1e-6)
    np.testing.assert_array_equal(volume.smoothed(0).values, volume.values)
    turn = rigid(np.array([1, -2, 3, 0.1, 0.2, -0.1]), volume.centre)
    matrix = np.linalg.inv(volume.affine) @ turn @ volume.affine
    moved = ndimage.affine_transform(volume.values, matrix, order=1, mode="nearest")
    np.testing.assert_allclose(volume.on(volume, turn, reach=np.inf), moved, atol=1e-6)


def test_known_motion_is_recovered_despite_gain_and_a_blank_volume(phantom, rng):
    reference = phantom.scan(phantom.bold)
    parameters = rng.choice([-6, 6], (5, 6)) * np.repeat([1, np.pi / 180], 3)
    true = [rigid(own, reference.centre) for own in parameters]
    volumes = [1.1 * phantom.scan(phantom.bold, own @ phantom.POSE).values for own in true]
    series = np.stack([*volumes, 0 * volumes[0]], axis=-1)
    found = estimate_motion(series, reference)
    points = reference.foreground().positions()
    assert max(distance(*pair, points) for pair in zip(found[:5], true, strict=True)) < 0.1
    np.testing.assert_allclose(rigid_parameters(found[:5], reference.centre), parameters, atol=0.1)
    np.testing.assert_allclose(found[5], np.eye(4), atol=1e-9)


def test_framewise_displacement_counts_turns_at_50_mm():
    moved = framewise_displacement(np.array([[0] * 6, [1, -1, 0, 0.01, 0, 0]]))
    np.testing.assert_allclose(moved, [np.nan, 2.5])


def test_a_small_shaded_head_is_registered(phantom):
    pose = rigid(np.array([-5, 20, 5, -0.25, 0.1, 0.2]), np.zeros(3)) @ np.diag([0.8, 0.8, 0.85, 1])
    head = phantom.scan(phantom.t1, pose)
    head = head.holding(head.values * np.linspace(0.5, 1.5, 58, dtype=np.float32)[:, None])
    found = register.to_template(head, 0.15)
    assert distance(found.transform, pose, standard.brain().positions()) < 2  # half a voxel


def test_an_upside_down_head_is_a_failure(phantom):
    head = phantom.scan(phantom.t1)
    with pytest.raises(InputError, match=r"edges agree|scales the brain"):
        register.to_template(head.holding(head.values[:, :, ::-1]), 0.15)


def test_only_leading_bright_volumes_and_blank_ones_are_censored(rng):
    series = rng.normal(100, 1, (6, 6, 6, 30))
    series[..., [0, 1, 9]] *= 1.1
    series[..., 20] = 0
    assert np.flatnonzero(~steady_volumes(series)).tolist() == [0, 1, 20]


def test_smoothing_takes_nothing_from_outside_the_mask():
    inside = np.pad(np.ones((5, 6, 7), bool), 3)
    inside[3, 3, 3] = False
    series = np.where(inside, 10, 1000).astype(np.float32)[..., None]
    signal = in_standard_space(series, np.eye(4), np.eye(4)[None], Volume(inside, np.eye(4)), 5)
    np.testing.assert_allclose(signal, 10, rtol=1e-5)


def test_drift_removal_keeps_the_mean_and_ignores_censored_volumes(rng):
    trend, steady = np.linspace(-1, 1, 50), np.arange(50) > 1
    signal = (1000 + 30 * np.outer(trend, [1, -2])).astype(np.float32)
    signal[:2] = 5000
    means = signal[steady].mean(axis=0)
    remove_drift(signal, np.column_stack([np.ones(50), trend]), steady)
    np.testing.assert_allclose(signal[steady] - means, 0, atol=1e-3)
