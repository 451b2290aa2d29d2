import numpy as np
import pandas as pd
import pytest

from fmridecode.data.run import Design
from fmridecode.features.cleaning import clean, design_cutoff, nuisance_regressors
from fmridecode.features.lags import best_lag
from fmridecode.features.pooling import RunModel
from fmridecode.features.response import responses
from fmridecode.features.trials import find_trials

KINDS = ["auto", "windows", "betas", "trial-betas"]


def run_of(onsets, durations, conditions, decoded=True):
    events = pd.DataFrame({"onset": onsets, "duration": durations, "condition": conditions})
    events = events.assign(decoded=decoded).sort_values("onset").reset_index(drop=True)
    n = int(events["onset"].max() / 2) + 25
    design = Design("1", "1", 2.0, 0.0, np.ones(n, bool), np.empty((n, 0)), events)
    model = RunModel(design, find_trials([design], 1)[0], nuisance_regressors(design, 128))
    return model, responses(events.onset.values, events.duration.values, design.frame_times)


def test_betas_of_blocks_are_least_squares_estimates(rng):
    model, blocks = run_of(10 + 30.0 * np.arange(8), 16.0, list("abcd" * 2))
    expected = np.linalg.pinv(np.hstack([blocks, model.drifts]))[:8]
    np.testing.assert_allclose(model.weights("auto"), expected, atol=0.01 * abs(expected).max())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pause", [3, 10])
def test_neither_durations_nor_neighbours_reach_a_sample(rng, kind, pause):
    onsets, labels = rng.uniform(pause, pause + 3, 40).cumsum(), rng.integers(2, size=40)
    model, evoked = run_of(
        [*onsets, *onsets - 2],
        [*np.where(labels, 0.5, 2.0), *[1.0] * 40],
        [*map(str, labels), *(f"cue{label}" for label in labels)],
        np.arange(80) < 40,
    )
    events, weights = model.design.events, model.weights(kind)
    assert np.ptp(weights @ evoked[:, events["decoded"]].sum(axis=1)) < 1e-4
    assert abs(weights @ evoked[:, events["condition"] == "cue0"].sum(axis=1)).max() < 1e-4
    noise = np.linalg.norm(weights, axis=1)
    assert noise[labels == 0].mean() == pytest.approx(noise[labels == 1].mean(), rel=0.1)


def test_residuals_hold_no_trial():
    model, trials = run_of(10 + 7.0 * np.arange(28), 1.0, list("ab" * 14))
    weights = model.residual_weights(30)
    assert np.linalg.matrix_rank(weights, tol=1e-3) >= 29
    np.testing.assert_allclose(weights @ trials, 0, atol=1e-6)


@pytest.mark.parametrize(("late", "strength", "expected"), [(2, 4, 2), (-4, 4, -4), (4, 0, 0)])
def test_the_lag_follows_the_response_and_not_noise(rng, late, strength, expected):
    onsets, labels = 10 + rng.uniform(5, 10, 28).cumsum(), np.arange(28) % 4
    model, _ = run_of(onsets, 1.0, labels.astype(str))
    evoked = responses(onsets + late, np.ones(28), model.design.frame_times)
    patterns = strength * rng.normal(size=(4, 200))[labels]
    signals = np.float32(evoked @ patterns + rng.normal(size=(5, len(evoked), 200)))
    for signal in signals:
        clean(signal, model.drifts, model.design.steady)
    assert best_lag([model] * 5, list(signals)) == expected


def test_the_cut_off_is_the_shortest_that_spares_the_contrasts(rng):
    rapid = [run_of(10 + 9.0 * np.arange(50), 1.0, rng.permutation(50).astype(str)) for _ in "123"]
    assert design_cutoff([model.design for model, _ in rapid]) == 128
    slow, _ = run_of(10 + 90.0 * np.arange(8), 80.0, list("ab" * 4))
    assert design_cutoff([slow.design]) == 256
