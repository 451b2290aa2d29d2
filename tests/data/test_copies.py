import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from fmridecode.data.copies import column_weights, copied_map, copied_run
from fmridecode.data.run import Design, Run
from fmridecode.features.response import regressors


def as_run(signal, events):
    n = len(signal)
    design = Design("1", "bold.nii", 2.0, 0.0, np.ones(n, bool), np.zeros((n, 0)), events)
    return Run(design, np.float32(signal))


def series(rng, n_runs=3, n_voxels=125, n_conditions=4, amplitude=1.0):
    """Runs with one order of events, and a raw baseline."""
    names = np.arange(n_conditions).astype(str)
    order = np.resize(names, 40)
    events = pd.DataFrame({"onset": 6.0 * np.arange(40), "duration": 2.0, "condition": order})
    evoked = regressors(events, names, 2.0 * np.arange(130))
    signal = amplitude * evoked @ rng.normal(size=(n_conditions, n_voxels))
    signal += rng.uniform(500, 1000, n_voxels)
    return [signal + rng.normal(size=signal.shape) for _ in range(n_runs)], events


def denoised(signal, rng):
    confounds = rng.normal(size=(len(signal), 24))
    centred = signal - signal.mean(axis=0)
    return centred - confounds @ np.linalg.lstsq(confounds, centred, rcond=None)[0]


VERSIONS = {
    "same": lambda x, rng: x,
    "rescaled": lambda x, rng: 100 * x / x.mean(axis=0) - 100,
    "changed": lambda x, rng: x + 0.5 * rng.normal(size=x.shape),
    "cropped": lambda x, rng: x[5:-3],
    "smoothed": lambda x, rng: ndimage.gaussian_filter(x.reshape(-1, 5, 5, 5), (0, 1, 1, 1)),
    "filtered": lambda x, rng: ndimage.gaussian_filter1d(x, 1, axis=0),
    "denoised": denoised,
}


@pytest.mark.parametrize("version", VERSIONS.values(), ids=VERSIONS)
@pytest.mark.parametrize("n_runs", [1, 3])
def test_another_version_of_a_run_is_found(rng, version, n_runs):
    signals, events = series(rng, n_runs)
    signals.append(version(signals[0], rng).reshape(-1, 125))
    assert copied_run([as_run(signal, events) for signal in signals]) == (n_runs, 0)


@pytest.mark.parametrize("n_voxels", [1, 6, 30, 300])
@pytest.mark.parametrize("n_conditions", [2, 8, 40])
def test_runs_that_share_only_their_response_pass(rng, n_voxels, n_conditions):
    for amplitude in (0, 3, 10, 30, 1000):
        signals, events = series(rng, 2, n_voxels, n_conditions, amplitude)
        assert copied_run([as_run(signal, events) for signal in signals]) is None
    assert copied_run([as_run(signal, events) for signal in [*signals, signals[1]]]) == (2, 1)


def find(maps):
    """In (n_runs, n_conditions, n_voxels) maps."""
    runs, names = np.indices(maps.shape[:2]).reshape(2, -1)
    values = np.float32(maps.reshape(len(runs), -1))
    return copied_map([values], column_weights([np.ptp(values, axis=0)]), runs, names.astype(str))


@pytest.mark.parametrize("n_runs", [2, 3, 8])
@pytest.mark.parametrize("n_voxels", [3, 6, 20, 500])
def test_honest_maps_pass_until_one_is_copied(rng, n_runs, n_voxels):
    for amplitude, baseline in [(0, 0), (1, 1000), (30, 0), (500, 0)]:
        patterns = amplitude * rng.normal(size=(6, n_voxels)) * rng.random((6, 1))
        maps = patterns + baseline * rng.random(n_voxels) + rng.normal(size=(n_runs, 6, n_voxels))
        assert find(maps) is None
        maps[1, 2] = maps[0, 2]
        assert find(maps) == (8, 2)


@pytest.mark.parametrize(("n_runs", "change"), [(2, 0.03), (6, 0.25)])
@pytest.mark.parametrize("amplitude", [0, 20])
def test_a_rescaled_and_changed_map_is_found(rng, n_runs, change, amplitude):
    maps = amplitude * rng.normal(size=(6, 300)) + rng.normal(size=(n_runs, 6, 300))
    maps[1, 2] = 7 + 3 * (maps[0, 2] + change * rng.normal(size=300))
    assert find(maps) == (8, 2)


def test_every_run_of_a_table_stored_twice_is_found(rng):
    maps = np.repeat(rng.normal(size=(3, 4, 200)), 2, axis=0)
    assert find(maps + 0.2 * rng.normal(size=maps.shape)) is not None


def test_maps_along_one_direction_come_close_by_chance(rng):
    angles = rng.uniform(0, 2 * np.pi, (6, 20))
    maps = np.stack([np.cos(angles), np.sin(angles)], axis=2) @ rng.normal(size=(2, 200))
    assert find(maps + 0.002 * rng.normal(size=maps.shape)) is None


def test_one_changed_copy_is_found_among_thousands(rng):
    maps = rng.normal(size=(40, 100, 100))
    maps[31, 7] = maps[2, 7] + 0.1 * rng.normal(size=100)
    assert find(maps) == (3107, 207)
