"""Aligning on time series that share no stimulus."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.pipeline.simulate import simulate_study

METHODS = ["anatomical", "pairwise-procrustes", "template-ot", "template-auto"]
CONNECTIVITY = {"align_on": "connectivity", "jobs": 1}
N_PARCELS, WIDTH, N_CLASSES = 20, 12, 6


class Resting:
    """Shared networks with each subject's own time courses, on voxels shuffled within parcels."""

    def __init__(self, folder, rng, signal=1.0, repeats=2, n_subjects=5):
        self.folder, self.series, self.maps = folder, [], []
        size = N_PARCELS * WIDTH
        networks = rng.normal(size=(15, size)) + rng.normal(size=(15, N_PARCELS)).repeat(WIDTH, 1)
        patterns = rng.normal(size=(N_CLASSES, N_PARCELS, WIDTH))
        patterns = (patterns - patterns.mean(axis=2, keepdims=True)).reshape(N_CLASSES, size)
        for subject in range(n_subjects):
            order = rng.permuted(np.arange(size).reshape(N_PARCELS, WIDTH), axis=1).ravel()
            series = rng.normal(size=(150 + 17 * subject, 15)) @ networks
            self.series.append((series + 4 * rng.normal(size=series.shape))[:, order])
            maps = signal * np.tile(patterns, (repeats, 1))[:, order]
            self.maps.append(maps + rng.normal(size=maps.shape))
        self.atlas = self.image("atlas.nii", 1 + np.arange(size) // WIDTH)

    def image(self, name, values):
        grid = np.float32(values).T.reshape((5, 4, WIDTH, *values.shape[:-1]))
        nib.save(nib.Nifti1Image(grid, np.diag([3, 3, 3, 1])), self.folder / name)
        return self.folder / name

    def write(self, edit=lambda rows: rows):
        rows = []
        for s, (series, maps) in enumerate(zip(self.series, self.maps, strict=True)):
            rest, task = self.image(f"rest{s}.nii", series), self.image(f"task{s}.nii", maps)
            rows.append((f"s{s}", rest.name, "", "", "1", "align"))
            rows += [
                (f"s{s}", task.name, str(i), f"c{i % N_CLASSES}", "2", "decode")
                for i in range(len(maps))
            ]
        table = pd.DataFrame(rows, columns=["subject", "path", "volume", "condition", "run", "use"])
        edit(table).to_csv(self.folder / "maps.tsv", sep="\t", index=False)
        return self.folder / "maps.tsv"

    def across(self, table=None, out=None, **options):
        options = {"atlas": self.atlas, "method": METHODS, "permutations": 0} | options
        return fmridecode.across(table or self.write(), out, **CONNECTIVITY | options)


@pytest.fixture
def resting(tmp_path, rng):
    return Resting(tmp_path, rng)


def means(result):
    return result.scores.groupby("method")["accuracy"].mean()


def test_a_planted_misalignment_is_recovered(resting):
    found = means(resting.across())
    assert found[METHODS[1:]].min() > 0.9 > 0.5 > found["anatomical"], found


def test_noise_scores_chance(tmp_path, rng):
    found = means(Resting(tmp_path, rng, signal=0, repeats=12).across())
    assert (abs(found - 1 / 6) < 3.5 * np.sqrt(5 / 36 / 360)).all(), found


def test_decoded_maps_come_into_common_units_whatever_those_of_the_series(resting, rng):
    def t_maps():
        result = resting.across(method="template-ot")
        assert means(result).min() > 0.9
        return next(item.values for item in result.maps if item.kind == "t")

    before, baseline = t_maps(), rng.uniform(500, 1500, N_PARCELS * WIDTH)
    resting.series[0] = resting.series[0] * 10 + baseline  # raw volumes beside contrasts
    resting.maps[1] *= 1000
    np.testing.assert_allclose(t_maps(), before, atol=0.05)
    resting.series[2] += baseline
    resting.maps[2] += baseline
    resting.maps[3] += baseline
    resting.maps[4][:, 5] *= 1000
    assert np.corrcoef(t_maps().ravel(), before.ravel())[0, 1] > 0.8


def test_unequal_movies_point_to_the_option(resting):
    table = resting.write()
    with pytest.raises(InputError, match="--align-on connectivity"):
        resting.across(table, align_on="maps")
    assert not fmridecode.check(table).suits["across"]
    assert len(fmridecode.check(table, **CONNECTIVITY).suits["across"]) == 5


def test_leaks_are_refused(resting):
    with pytest.raises(InputError, match="Run 1 of s0 is both"):
        resting.across(resting.write(lambda rows: rows.assign(run="1")))
    with pytest.raises(InputError, match=r"task1.nii\[0\] of s1 is both"):
        resting.series[1] = resting.maps[1] = resting.series[1][:24]
        resting.across(resting.write(lambda rows: rows.replace("rest1.nii", "task1.nii")))
    with pytest.raises(InputError, match="is a copy of"):
        resting.across()


def test_a_short_series_stops_only_its_subject(resting):
    resting.series[2] = resting.series[2][:10]
    assert "at least 20 volumes" in resting.across(method="anatomical").failures["s2"]


def test_a_saved_template_treats_a_newcomer_alike(resting, tmp_path):
    resting.series[4][0, :WIDTH] = np.nan  # a whole target
    table, model = resting.write(), tmp_path / "out" / "template.npz"
    resting.across(table, model.parent, method="template-ot", participant_label=["s0", "s1", "s2"])
    assert np.array_equal(np.unique(fmridecode.load(model).targets_), 1 + np.arange(N_PARCELS))
    new = fmridecode.apply(model, table, participant_label=["s3", "s4"]).predictions
    assert len(new) == 24 and (new["predicted"] == new["condition"]).mean() > 0.9

    one = resting.write(lambda rows: rows[rows["volume"].isin(["", "0"])])
    alone = fmridecode.apply(model, one, participant_label=["s0", "s3"]).predictions
    assert alone["trained_on"].tolist() == [True, False]
    assert alone["predicted"].iloc[1] == new["predicted"].iloc[0]


def test_one_parcel_gets_finer_targets(resting):
    atlas = resting.image("one.nii", np.ones(N_PARCELS * WIDTH))
    table = resting.write(lambda rows: rows[rows["use"] == "align"])
    model = fmridecode.template(table, atlas=atlas, method="template-ot", **CONNECTIVITY).model
    assert model.targets_.max() == len(model.template_) == 60


@pytest.fixture
def bids(tmp_path):
    """The third run of each subject becomes a resting task, without events."""
    root = simulate_study(tmp_path / "bids", n_subjects=3, n_runs=3, shape=(8, 8, 6), signal=1.5)
    for path in list(root.glob("sub-*/func/*run-3*")):
        if path.suffix == ".tsv":
            path.unlink()
        else:
            path.rename(path.with_name(path.name.replace("sim_run-3", "rest_run-1")))
    return root


def test_bids_first_run_or_resting_task(bids, tmp_path):
    options = CONNECTIVITY | {"method": "template-ot", "permutations": 0}
    first = fmridecode.across(bids, task="sim", **options)
    assert set(first.predictions["run"]) == {"2"} and means(first).min() > 0.4
    rest = fmridecode.across(bids, align_task="rest", **options)
    assert set(rest.predictions["run"]) == {"1", "2"} and means(rest).min() > 0.4
    assert len(fmridecode.check(bids, align_task="rest", **CONNECTIVITY).suits["across"]) == 3

    for path in list(bids.glob("sub-*/func/*task-sim*")):
        path.unlink()
    fmridecode.template(bids, tmp_path / "out", align_task="rest", **CONNECTIVITY)
    applied = fmridecode.apply(tmp_path / "out" / "template.npz", bids, align_task="rest")
    assert not applied.failures and all(np.isfinite(item.values).all() for item in applied.maps)
    assert len(fmridecode.check(bids, align_task="rest", **CONNECTIVITY).suits["template"]) == 3


def test_bids_faults(bids):
    with pytest.raises(InputError, match="Add --align-on connectivity"):
        fmridecode.across(bids, align_task="rest")
    with pytest.raises(InputError, match="both aligned on and decoded"):
        fmridecode.across(bids, task="sim", align_task="sim", **CONNECTIVITY)
    name = "sub-0{0}/func/sub-0{0}_task-{1}_run-1_desc-preproc_bold.nii.gz".format
    shutil.copyfile(bids / name(1, "sim"), bids / name(1, "rest"))
    (bids / name(2, "rest")).unlink()
    with pytest.raises(InputError, match=r"(?s)no run of the task 'rest'.*") as error:
        fmridecode.across(bids, align_task="rest", **CONNECTIVITY)
    assert "is a copy of sub-01_task-" in str(error.value)
