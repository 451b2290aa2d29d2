import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel, compute_regressor

from fmridecode.data.atlas import compact_regions
from fmridecode.data.run import Design, Recording, Run
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.methods import Problem
from fmridecode.features.cleaning import clean, nuisance_regressors
from fmridecode.features.response import responses
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures
from fmridecode.io.bids.events import read_events
from fmridecode.io.notes import Findings
from fmridecode.io.selection import Selection

SPACE = VolumeSpace.from_mask(np.ones((4, 4, 3), bool), np.eye(4))


def design(events, n_volumes=150, t_r=2.0, name="1"):
    events = events if "decoded" in events else events.assign(decoded=True)
    return Design(name, name, t_r, 0.0, np.ones(n_volumes, bool), np.empty((n_volumes, 0)), events)


def blocks(rng):
    order = np.concatenate([rng.permutation(list("abc")) for _ in range(4)])
    return pd.DataFrame({"onset": 8 + 22.0 * np.arange(12), "duration": 12.0, "condition": order})


def windows(rng, n_runs):
    runs = []
    for index in range(n_runs):
        run = design(blocks(rng), name=str(index))
        signal = rng.normal(1000, 5, (150, len(SPACE)))
        a = run.events[run.events["condition"] == "a"]
        signal[:, 7] += 9 * responses(a.onset.values, a.duration.values, run.frame_times).sum(
            axis=1
        )
        runs.append(Run(run, signal.astype(np.float32)))
    trials, _ = find_trials([run.design for run in runs], 9)
    features = WindowFeatures(Recording("s", runs, SPACE), trials, 9, 128.0)
    features.atlas = compact_regions(SPACE.coordinates, 2)
    return features, Analysis().split(features.rows.assign(source=""), [])


def test_response_matches_nilearn():
    times = np.arange(60) * 2.0
    expected = compute_regressor(([10, 61], [12, 3], [1, 1]), "spm", times, oversampling=200)[0]
    ours = responses(np.array([10, 61]), np.array([12, 3]), times).sum(axis=1)
    np.testing.assert_allclose(ours, expected[:, 0], atol=0.01)


@pytest.mark.filterwarnings("ignore")
def test_z_maps_match_nilearn(rng):
    features, partition = windows(rng, 3)
    images, matrices = [], []
    for index, run in features.models.items():
        nuisance = nuisance_regressors(run.design, 128)
        events, times = run.design.events, run.design.frame_times
        each = responses(events.onset.values, events.duration.values, times)
        conditions = {c: each[:, events.condition == c].sum(axis=1) for c in "abc"}
        matrices.append(pd.DataFrame(nuisance).add_prefix("n").assign(**conditions))
        images.append(SPACE.to_images(features.series[index].read())[".nii.gz"])
    mask = nib.Nifti1Image(np.ones(SPACE.shape, np.uint8), np.eye(4))
    model = FirstLevelModel(mask_img=mask, noise_model="ols", signal_scaling=False)
    model.fit(images, design_matrices=matrices)
    for condition, z in zip("abc", features.z_maps(partition.codes), strict=True):
        expected = model.compute_contrast(condition).get_fdata()[tuple(SPACE.voxels.T)]
        np.testing.assert_allclose(z, expected, atol=2e-3)


def test_a_large_recording_is_packed_with_the_same_results(monkeypatch):
    plain, partition = windows(np.random.default_rng(0), 3)
    monkeypatch.setattr("fmridecode.features.windows._MOST_UNPACKED", 0)
    packed, _ = windows(np.random.default_rng(0), 3)
    assert 2 * packed.series[0].values.nbytes == plain.series[0].values.nbytes
    np.testing.assert_array_equal(packed.patterns, plain.patterns)
    codes, train = partition.codes, np.arange(24)
    np.testing.assert_allclose(packed.z_maps(codes), plain.z_maps(codes), atol=1e-3)
    ours, exact = (own.build("peaks", train, codes[train]).values for own in (packed, plain))
    np.testing.assert_allclose(ours, exact, atol=1e-3)


def test_overlapping_samples_share_volumes_of_one_run(rng):
    features, _ = windows(rng, 3)
    features.window, rows = 12, np.array([11, 17, 24])
    assert np.flatnonzero(features.overlapping(rows)).tolist() == [10, 11, 16, 17, 18, 24, 25]


def test_features_are_windows_at_the_peaks(rng):
    features, partition = windows(rng, 2)
    columns = features.build("peaks", np.arange(12), partition.codes[:12])
    assert columns.values.shape == (24, 2 * 3 * 9)
    # The run's common response is spread evenly over the trials, which changes each a little.
    cut = features.series[0].values[features.first[:12, None] + np.arange(9), 7]
    np.testing.assert_allclose(columns.values[:12, columns.voxels == 7][:, :9], cut, atol=0.2)


def test_one_training_run_is_cut_with_a_gap_and_peaks_ignore_the_held_out_part(rng):
    features, partition = windows(rng, 2)
    features.window = 14  # neighbours now overlap
    folds = list(Problem(features, partition).inner_folds(np.arange(12), partition.codes, 4))
    assert [fold.test.tolist() for fold in folds] == np.arange(12).reshape(4, 3).tolist()
    train, test = folds[1].train, folds[1].test
    assert train.tolist() == [0, 1, 7, 8, 9, 10, 11]
    before = features.build("peaks", train, partition.codes[train]).voxels
    features.series[0].values[features.first[test[0]] : features.first[test[-1]] + 14] *= -50
    again = features.select(np.arange(len(SPACE)))  # which keeps no earlier fit
    np.testing.assert_array_equal(
        again.build("peaks", train, partition.codes[train]).voxels, before
    )


def test_cleaning_removes_drift_and_ignores_unsteady_volumes(rng):
    run = design(blocks(rng))
    run.steady[:3] = False
    noise = rng.normal(size=(150, 5))
    signal = (noise + 1e4 + np.linspace(0, 300, 150)[:, None]).astype(np.float32)
    signal[:3] = 1e6
    clean(signal, nuisance_regressors(run, 128), run.steady)
    np.testing.assert_allclose(signal[3:].std(axis=0), 1, atol=1e-3)
    assert np.corrcoef(signal[3:].ravel(), noise[3:].ravel())[0, 1] > 0.96


def test_a_trial_that_overruns_is_dropped_and_named(rng):
    trials, notes = find_trials([design(blocks(rng), n_volumes=130)], 9)
    assert trials["usable"].tolist() == [True] * 11 + [False]
    assert "at 250 s in run 1" in notes[1]


def real_trials(path, n_volumes, t_r, conditions=()):
    events = read_events(
        path, "1", n_volumes * t_r, Selection(conditions=tuple(conditions)), Findings()
    )
    return find_trials([design(events, n_volumes, t_r)], 9)[0]


def test_real_block_designs(real_data):
    for path in (real_data / "events/ds000105").rglob("*_events.tsv"):
        assert len(real_trials(path, 121, 2.5)) == 8
    for path in (real_data / "events/ds000107").rglob("*_events.tsv"):
        if "sub-43" not in path.name:
            short = "sub-41" in path.name and "run-02" in path.name
            assert len(real_trials(path, 164, 3.0)) == (22 if short else 24), path.name


def test_real_oddball_trials_stay_single(real_data):
    for path in (real_data / "events/ds000116").rglob("*_events.tsv"):
        sense = "visual" if "visual" in path.name else "auditory"
        chosen = tuple(f"{sense} {kind} stimulus presentation" for kind in ("standard", "oddball"))
        expected = pd.read_csv(path, sep="\t").dropna(subset="onset")["trial_type"].isin(chosen)
        assert len(real_trials(path, 170, 2.0, chosen)) == expected.sum()
