import numpy as np
import pandas as pd
import pytest

from fmridecode.data.run import Design, Recording, Run
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.engine import evaluate, pose, slices_of
from fmridecode.evaluate.methods.ensemble import Ensemble
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.cleaning import nuisance_regressors
from fmridecode.features.pooling import TimeModel
from fmridecode.features.response import responses
from fmridecode.features.times import covered, interpolation
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures

SPACE = VolumeSpace.from_mask(np.ones((4, 4, 3), bool), np.eye(4))
TIMES = (-2.0, 0.0, 2.5, 5.0, 7.5, 10.0)


def design(events, name="1", n_volumes=220):
    steady = np.ones(n_volumes, bool)
    return Design(name, name, 2.0, 1.0, steady, np.empty((n_volumes, 0)), events)


def trials(rng):
    onsets = 10 + 26 * np.arange(16) + rng.uniform(0, 2, 16)
    conditions = rng.choice(list("ab"), 16)
    return pd.DataFrame(
        {"onset": onsets, "duration": 1.0, "condition": conditions, "decoded": True}
    )


def evoked(run, events, lag=0.0):
    onsets, durations = events["onset"].to_numpy(), events["duration"].to_numpy()
    return responses(onsets + lag, durations, run.frame_times).sum(axis=1, keepdims=True)


def curve(rng, events_of, signal_of, n_runs=10):
    runs = []
    for index in range(n_runs):
        run = design(events_of(rng), str(index))
        signal = rng.normal(size=(220, len(SPACE))) + signal_of(run, run.events)
        runs.append(Run(run, signal.astype(np.float32)))
    found, _ = find_trials([run.design for run in runs], 9, "auto", TIMES)
    features = WindowFeatures(Recording("s", runs, SPACE), found, 9, 128.0, timed=True)
    problem, _ = pose(features, Analysis().split(features.rows, []), True, [])
    tests = SubjectTests.none(problem.partition)
    scores = evaluate("s", problem, [Ensemble()], tests, slices_of({}, TIMES))[0].scores
    return scores.set_index("time")["score"]


def planted(rng, size, lag=0.0):
    patterns = dict(zip("ab", size * rng.normal(size=(2, len(SPACE))), strict=True))
    return lambda run, events: sum(
        evoked(run, own, lag) * patterns[name] for name, own in events.groupby("condition")
    )


@pytest.mark.parametrize(("lag", "peak"), [(0.0, 5.0), (2.5, 7.5)])
def test_a_response_peaks_where_it_was_planted(rng, lag, peak):
    assert curve(rng, trials, planted(rng, 1.3, lag)).idxmax() == peak


def test_the_filter_leaves_no_trace_of_a_strong_response_at_its_onset(rng):
    scores = curve(rng, trials, planted(rng, 10))
    assert scores[5] == 1
    assert scores[[-2, 0]].max() < 0.62


def longer(rng):
    events = trials(rng)
    return events.assign(duration=np.where(events["condition"] == "a", 1.0, 4.0))


def cued(rng):
    events = trials(rng)
    cues = events[events["condition"] == "a"].assign(condition="cue", decoded=False)
    cues["onset"] -= 4
    return pd.concat([events, cues]).sort_values("onset", ignore_index=True)


@pytest.mark.parametrize(("events_of", "lag"), [(longer, 0.0), (longer, 2.0), (cued, 0.0)])
def test_one_response_to_everything_gives_every_trial_of_every_run_one_value(rng, events_of, lag):
    values = []
    for _ in range(8):  # runs differ in their mix of classes
        run = design(events_of(rng))
        found, _ = find_trials([run], 9, "auto", TIMES)
        model = TimeModel(run, found, nuisance_regressors(run, 128.0), usual_duration=2.0)
        values.append(model.weights_at(7.5) @ evoked(run, run.events, lag))
    lone = responses(np.array([lag]), np.array([2.0]), np.array([7.5])).item()
    np.testing.assert_allclose(np.concatenate(values), lone, rtol=0.03)


def test_times_between_volumes_are_interpolated_and_need_both():
    run = design(pd.DataFrame(), n_volumes=10)
    run.steady[5] = False  # at 11 s
    seconds = np.array([1.0, 4.5, 19.0])
    np.testing.assert_allclose(interpolation(run, seconds) @ run.frame_times, seconds)
    found = covered(run, np.array([2.5, 3.0, 9.0, 9.5, 19.0, 19.5]), [-2, 0])
    assert found.tolist() == [False, True, True, False, True, False]
