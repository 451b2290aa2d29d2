"""Designs in which the conditions do not differ, or in which accuracy is easily lost."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

from benchmarks import designs
from fmridecode import InputError, searchlight, within
from fmridecode.log import facts
from fmridecode.pipeline.inputs import open_input
from fmridecode.settings.commands import ReadingSettings

QUICK = {"evaluations": 8, "inner_folds": 2, "jobs": 1}


def study(folder, rng, design, evoked, n_subjects, n_runs=4):
    for subject in range(n_subjects):
        designs.write_subject(folder, subject, [design(rng) for _ in range(n_runs)], evoked, rng)
    return folder


@pytest.mark.parametrize(
    ("design", "names", "size", "common"),
    [
        (designs.cued, ["cue A", "cue B"], 10, False),
        (designs.unequal_durations, "AB", 10, True),
        (designs.unequal_counts, "AB", 0, True),
    ],
)
def test_what_is_no_difference_scores_chance(tmp_path, rng, design, names, size, common):
    study(tmp_path, rng, design, designs.patterns(rng, names, size, common), 6)
    scores = within(tmp_path, conditions=["A", "B"], **QUICK).scores
    assert scores.groupby("method")["balanced_accuracy"].mean().sub(0.5).abs().max() < 0.08
    assert scores.query("method == 'linear'")["p_value"].notna().all()


@pytest.mark.parametrize(
    "design", [designs.cued, designs.unequal_durations, designs.unequal_counts]
)
def test_the_same_designs_keep_their_power(tmp_path, rng, design):
    study(tmp_path, rng, design, designs.patterns(rng, ["A", "B", "cue A"], 5), 1)
    assert within(tmp_path, conditions=["A", "B"], decoder="linear").scores["p_value"][0] < 0.01


def test_an_order_that_repeats_leads_the_answer_and_has_no_test(tmp_path, rng):
    runs = [designs.blocks(order) for order in ["ABCDE"] * 5 + ["ABCED"]]
    designs.write_subject(tmp_path, "01", runs, designs.patterns(rng, "ABCDE", 1), rng)
    result = within(tmp_path, decoder="linear")
    assert result.scores["p_value"].isna().all()
    assert "The place in the run alone predicts" in str(result)
    assert not searchlight(tmp_path, permutations=19).tables["searchlight"]["n_permutations"].any()


@pytest.mark.parametrize("command", [within, searchlight])
def test_a_run_that_is_stored_twice_is_refused(tmp_path, rng, command):
    designs.write_subject(tmp_path, "01", [designs.blocks("ABCCBA")] * 4, {}, rng)
    first, *_, last = sorted(tmp_path.rglob("*_bold.nii"))
    image = nib.load(first)
    changed = image.get_fdata() + 0.3 * rng.normal(size=image.shape)
    nib.Nifti1Image(np.float32(changed), image.affine).to_filename(last)
    with pytest.raises(InputError, match=r"run-4.* is a copy of .*run-1"):
        command(tmp_path, jobs=1)


@pytest.mark.parametrize(("t_maps", "cutoff"), [(True, 208), (False, 128)])
def test_a_template_of_the_first_format_keeps_its_cutoff(tmp_path, rng, t_maps, cutoff):
    designs.write_subject(tmp_path, "01", [designs.blocks("ABCDABCD")] * 2, {}, rng)
    source = open_input(tmp_path, ReadingSettings())
    notes = []
    rows = source.group_rows("sub-01", [], False)
    source.group_maps(rows, source.space(["sub-01"], []), notes, t_maps)
    assert facts(notes, "high_pass") == [cutoff]


def maps(rng, labels, runs, signal=0.3, offset=0.0):
    values = signal * rng.normal(size=(labels.max() + 1, 60))[labels]
    return (
        values
        + offset * rng.normal(size=(runs.max() + 1, 60))[runs]
        + rng.normal(size=values.shape)
    )


def score(folder, labels, runs, values, **options):
    table = designs.write_maps(folder, {"condition": labels, "run": runs}, values)
    return within(table, **{"decoder": "linear"} | options)


def test_a_runs_offset_does_not_count(tmp_path, rng):
    labels, runs = np.arange(96) % 4, np.arange(96) // 16
    values = maps(rng, labels, runs)
    plain = score(tmp_path, labels, runs, values)
    shifted = score(tmp_path, labels, runs, values + 5 * rng.normal(size=(6, 60))[runs])
    assert shifted.predictions["predicted"].equals(plain.predictions["predicted"])


@pytest.mark.parametrize("minority", [0, 2])
def test_runs_with_different_mixes_lose_nothing(tmp_path, rng, minority):
    runs = np.arange(120) // 12
    labels = (runs + (np.arange(120) % 12 < minority)) % 2
    values = maps(rng, labels, runs, offset=0.2)
    default, plain = (score(tmp_path, labels, runs, values, centre_runs=c) for c in (True, False))
    assert default.predictions.equals(plain.predictions)
    assert default.scores["balanced_accuracy"][0] > 0.8


def test_a_curved_kernel_does_not_decode_the_noise_level(tmp_path, rng):
    labels, runs = np.arange(240) % 2, np.arange(240) // 60
    values = rng.normal(size=(240, 300)) * (1 + labels[:, None])
    scores = score(tmp_path, labels, runs, values, decoder=["ensemble", "svm"], **QUICK).scores
    assert scores["balanced_accuracy"].max() < 0.6


def test_a_class_of_one_run_is_named_and_left_out(tmp_path, rng):
    codes, runs = np.arange(36) % 3, np.arange(36) // 6
    labels = np.array(["scissors", "face", "cat", "scisors"])[[3, *codes[1:]]]
    result = score(tmp_path, labels, runs, maps(rng, codes, runs))
    assert result.scores["n_samples"][0] == 35
    assert "'scisors' (a misspelling of 'scissors'?)" in " ".join(result.notes)


def test_ratings_are_not_taken_for_classes(tmp_path, rng):
    with pytest.raises(InputError, match="look like measurements"):
        score(tmp_path, rng.integers(10, 50, 120) / 10, np.arange(120) // 20, rng.random((120, 9)))


@pytest.mark.parametrize("signal", [0, 0.4])
def test_linear_does_not_favour_a_rare_class(rng, signal):
    labels, new, shares = np.array([4, 4, *np.arange(48) % 4]), np.arange(200) % 5, []
    for _ in range(20):
        X = maps(rng, np.append(labels, new), np.zeros(250, int), signal)
        predicted = designs.linear_predictions(X[:50], labels, np.arange(50) % 4, X[50:])
        shares.append(np.mean(predicted == 4))
    assert 0.08 < np.mean(shares) < 0.24


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_one_map_per_class_is_decoded_as_by_a_plain_ridge(real_data, tmp_path):
    table = pd.read_csv(real_data / "mdtb/same-tasks.tsv", sep="\t").drop(columns="use")
    table["path"] = [real_data / "mdtb" / name for name in table["path"]]
    table.to_csv(tmp_path / "maps.tsv", sep="\t", index=False)
    mask, plain = real_data / "mdtb/mask.nii.gz", []
    for _, own in table.groupby("subject"):
        X = nib.load(own["path"].iloc[0]).get_fdata()[nib.load(mask).get_fdata() > 0].T
        X, y, first = np.nan_to_num(X[own["volume"]]), own["condition"], own["run"] == 1
        for train in (first, ~first):
            plain.append(RidgeClassifier().fit(X[train], y[train]).score(X[~train], y[~train]))
    ours = within(tmp_path / "maps.tsv", mask=mask, decoder="linear", permutations=0).scores
    assert ours["balanced_accuracy"].mean() > np.mean(plain) - 0.03


def test_an_atlas_limits_the_voxels_of_runs(tmp_path, rng):
    evoked = {name: p * (np.arange(100) < 50) for name, p in designs.patterns(rng, "AB", 3).items()}
    for subject in range(3):
        runs = [designs.blocks(rng.permutation(list("AB" * 4))) for _ in range(6)]
        designs.write_subject(tmp_path / "study", subject, runs, evoked, rng)
    labels = np.int16(np.arange(100) >= 50).reshape(designs.GRID)
    nib.Nifti1Image(labels, np.diag([3.0, 3, 3, 1])).to_filename(tmp_path / "atlas.nii")
    assert within(tmp_path / "study", **QUICK).scores["balanced_accuracy"].min() > 0.9
    scores = within(tmp_path / "study", atlas=tmp_path / "atlas.nii", **QUICK).scores
    assert scores.groupby("method")["balanced_accuracy"].mean().max() < 0.68
