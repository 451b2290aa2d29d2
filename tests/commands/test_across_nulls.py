"""Designs in which something other than the response differs between conditions."""

import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.data.run import Design, Recording, Run
from fmridecode.features.condition_maps import condition_maps
from fmridecode.features.response import regressors
from fmridecode.pipeline.simulate import simulate_study


def test_a_map_owes_nothing_to_counts_durations_or_a_cue(rng):
    names = rng.permutation(["often"] * 32 + ["seldom"] * 8)
    onsets, times = 10 + 12.0 * np.arange(40), 2.0 * np.arange(260)
    durations = np.where(names == "often", 0.7, 2.0)
    trials = pd.DataFrame({"onset": onsets, "duration": durations, "condition": names})
    cues = trials[names == "seldom"].assign(condition="cue")
    cues["onset"] -= rng.uniform(2, 6, 8)
    events = pd.concat([trials.assign(decoded=True), cues.assign(decoded=False)])
    evoked = regressors(events, np.array(["often", "seldom", "cue"]), times) @ [3, 3, 5]
    signal = np.float32(evoked[:, None] + rng.normal(size=(260, 2000)))
    steady, confounds = np.ones(260, bool), np.zeros((260, 0))
    design = Design("1", "bold.nii", 2.0, 0.0, steady, confounds, events.sort_values("onset"))
    maps = condition_maps(Recording("a", [Run(design, signal)], None), 128.0)
    often, seldom = maps.values.mean(axis=1)
    assert often == pytest.approx(seldom, rel=0.05)
    assert often > 1


@pytest.mark.parametrize("shared", [0, 0.35])
def test_own_maps_do_not_read_the_noise_level(cohort, rng, shared):
    """Also where a part of the noise is `shared` by all of a map's voxels."""
    noise = np.tile([1, 3], 21)[:, None]
    cohort.values = 2 * rng.normal(size=120) + noise * rng.normal(size=(40, 42, 120))
    cohort.values += shared * noise * rng.normal(size=(40, 42, 1))
    cohort.n_align = 2
    rows = cohort.rows.assign(condition=lambda rows: rows["volume"] % 2)
    result = fmridecode.across(cohort.write(rows), method=["own-maps"], permutations=0, jobs=1)
    assert abs(result.scores["balanced_accuracy"].mean() - 0.5) < 0.08


@pytest.mark.parametrize("one_order", [True, False])
def test_an_order_that_subjects_share_leaves_no_p_value(tmp_path, one_order):
    blocks = {"onset": 12 + 24.0 * np.arange(4), "duration": 16.0, "trial_type": list("abcd")}
    events = [pd.DataFrame(blocks)] * 3 if one_order else None
    folder = simulate_study(tmp_path, n_subjects=4, n_runs=3, shape=(6, 6, 6), events=events)
    result = fmridecode.across(folder, method=["anatomical", "pairwise-procrustes"], jobs=1)
    assert result.scores["p_value"].isna().tolist() == [one_order] * len(result.scores)
    assert ("The place in the run alone predicts" in str(result)) == one_order
