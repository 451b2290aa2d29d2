import json
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.evaluate import final
from fmridecode.models.decoder import Decoder
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.report.page import PAGES

QUICK = {"evaluations": 8, "jobs": 1}


@pytest.fixture(scope="module", autouse=True)
def no_pictures():
    """Drawing takes most of a small command's time, and is tested with the report."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PAGES, "within", ("", ()))
        yield


def split(study, folder):
    """Runs 1 to 3 stay, and run 4 moves to a dataset of its own."""
    new = shutil.copytree(study, folder, ignore=shutil.ignore_patterns("*run-[123]_*"))
    for path in study.rglob("*run-4_*"):
        path.unlink()
    return new


def train(study, out, **options):
    fmridecode.within(study, out, **QUICK, **options)
    return out / "sub-01/decoder.npz"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    study = simulate_study(folder / "study", n_subjects=1, signal=1.0, shape=(9, 10, 8))
    new = split(study, folder / "new")
    return study, new, train(study, folder / "out", decoder="ensemble")


@pytest.fixture
def model(trained):
    return trained[2]


@pytest.fixture
def new(trained, tmp_path):
    return shutil.copytree(trained[1], tmp_path / "new")


def probabilities(predictions):
    return predictions.filter(like="probability_").to_numpy(float)


def change_events(study, change):
    for path in study.rglob("*events.tsv"):
        change(pd.read_csv(path, sep="\t")).to_csv(path, sep="\t", index=False, na_rep="n/a")


def change_image(study, change):
    path = next(study.rglob("*bold.nii.gz"))
    image = nib.load(path)
    nib.save(nib.Nifti1Image(change(image.get_fdata(dtype="f4")), image.affine), path)


def test_a_new_run_is_predicted_alike_in_a_new_process(model, new, tmp_path):
    result = fmridecode.apply(model, new)
    assert result.scores["accuracy"].item() > 0.8
    np.testing.assert_allclose(probabilities(result.predictions).sum(axis=1), 1, rtol=1e-6)
    command = [sys.executable, "-m", "fmridecode", "apply", model, new, tmp_path / "out"]
    subprocess.run(command, check=True, capture_output=True)
    # As text, since older pandas parses the last digit inexactly.
    saved = pd.read_csv(tmp_path / "out/predictions.tsv", sep="\t", dtype=str)
    np.testing.assert_array_equal(probabilities(saved), probabilities(result.predictions))
    assert str(model.parents[2]).encode() not in model.read_bytes()


def test_training_runs_are_known_under_any_name_and_not_scored(trained, model, new):
    alone = fmridecode.apply(model, new)
    for path in trained[0].glob("sub-01/func/*run-1_*"):
        shutil.copy(path, new / "sub-01/func" / path.name.replace("run-1", "run-9"))
    mixed = fmridecode.apply(model, new)
    table = mixed.predictions
    assert table["trained_on"].tolist() == (table["run"] == "9").tolist()
    pd.testing.assert_frame_equal(mixed.scores, alone.scores)
    np.testing.assert_allclose(
        probabilities(table)[:8], probabilities(alone.predictions), atol=1e-6
    )
    assert "trained on 8 of them" in str(mixed)
    assert "scores" not in fmridecode.apply(model, trained[0]).tables


@pytest.mark.parametrize(
    "change",
    [
        lambda events: events.assign(trial_type=None),
        lambda events: events.assign(trial_type="unknown"),
        lambda events: events.drop(columns="trial_type"),
    ],
)
def test_labels_play_no_part_in_predictions(model, new, change):
    labelled = fmridecode.apply(model, new)
    change_events(new, change)
    blind = fmridecode.apply(model, new)
    np.testing.assert_array_equal(*(probabilities(r.predictions) for r in (labelled, blind)))
    assert "scores" not in blind.tables
    assert blind.scores["balanced_accuracy"].empty


@pytest.mark.parametrize(
    "options",
    [
        {"decoder": "svm"},
        {"decoder": "ensemble-paper", "samples": "trial-betas"},
        {"decoder": "linear", "samples": "betas", "high_pass": 60, "conditions": ["face", "tool"]},
    ],
)
def test_apply_builds_the_samples_of_training(trained, tmp_path, options, monkeypatch):
    """On the training runs, the features must be the very ones that were fitted."""

    fitted, given, decoder_of = [], [], final.decoder_of
    monkeypatch.setattr(
        final, "decoder_of", lambda *a: fitted.append(a[3].columns.values) or decoder_of(*a)
    )
    predict = Decoder.predict_proba
    monkeypatch.setattr(
        Decoder, "predict_proba", lambda s, X, runs: given.append(X) or predict(s, X, runs)
    )
    model = train(trained[0], tmp_path, **options)
    assert fmridecode.apply(model, trained[0]).predictions["trained_on"].all()
    np.testing.assert_allclose(given[0], fitted[0], atol=1e-3)
    assert fmridecode.apply(model, trained[1]).scores["accuracy"].item() > 0.5


def test_unlabelled_blocks_that_touch_are_told_apart(tmp_path):
    labels = np.repeat(["a", "b", "b", "a", "b", "a"], 8)
    onsets = 4 + 2.0 * np.arange(48) + 8 * (np.arange(48) >= 16)
    events = pd.DataFrame({"onset": onsets, "duration": 0.5, "trial_type": labels})
    study = simulate_study(tmp_path / "study", n_subjects=1, events=[events] * 4, shape=(7, 8, 6))
    new, model = split(study, tmp_path / "new"), train(study, tmp_path / "out", decoder="linear")
    labelled = fmridecode.apply(model, new).predictions
    change_events(new, lambda events: events.assign(trial_type=None))
    blind = fmridecode.apply(model, new).predictions
    assert blind["onset"].tolist() == labelled["onset"].tolist() == onsets[::8].tolist()


def test_a_few_lost_voxels_are_counted_and_many_refused(model, new):
    def lose(values, width):
        values[4, 4, :4], values[:width] = np.nan, 0
        return values

    change_image(new, lambda values: lose(values, 2))
    result = fmridecode.apply(model, new)
    assert any("give no evidence" in note for note in result.notes)
    assert result.scores["accuracy"].item() > 0.7
    change_image(new, lambda values: lose(values, 5))
    with pytest.raises(InputError, match="has no signal in"):
        fmridecode.apply(model, new)


def test_data_that_do_not_fit_are_refused(model, trained, new, cohort, tmp_path):
    with pytest.raises(InputError, match="trained on runs"):
        fmridecode.apply(model, cohort.write())
    with pytest.raises(InputError, match="Leave --high-pass out"):
        fmridecode.apply(model, new, high_pass=20)
    change_image(new, lambda values: values[1:])
    with pytest.raises(InputError, match="another grid"):
        fmridecode.apply(model, new)
    for path in new.rglob("*bold.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"RepetitionTime": 2.5}))
    with pytest.raises(InputError, match=r"repetition time of 2\.5 s.*trained at 2 s"):
        fmridecode.apply(train(trained[0], tmp_path / "windows", decoder="svm"), new)


def test_a_decoder_of_one_subject_keeps_to_them(model, tmp_path):
    two = simulate_study(tmp_path, n_subjects=2, n_runs=1, shape=(9, 10, 8), seed=5)
    assert set(fmridecode.apply(model, two).predictions["subject"]) == {"sub-01"}
    other = fmridecode.apply(model, two, participant_label="02")
    assert any("without alignment" in note for note in other.notes)


@pytest.mark.parametrize("decoder", ["ensemble", "linear"])
def test_maps_are_predicted_one_at_a_time_or_together(cohort, decoder, rng):
    labels = np.arange(24) % 3
    cohort.values[0] = 100 + rng.normal(size=(24, 120)) + rng.normal(size=(3, 120))[labels]
    rows = cohort.rows.query("subject == 's0'").drop(columns="use")
    rows = rows.assign(condition=np.array(["NA", "1", "=x"])[labels], run=np.arange(24) // 6)
    table = cohort.write(rows[:18], code="mni")
    fmridecode.within(table, cohort.folder / "centred", decoder=decoder, **QUICK)
    fmridecode.within(table, cohort.folder / "out", decoder=decoder, centre_runs=False, **QUICK)
    centring = cohort.folder / "centred/sub-s0/decoder.npz"
    all_runs = fmridecode.apply(centring, cohort.write(rows)).predictions
    one_run = fmridecode.apply(centring, cohort.write(rows[18:])).predictions
    np.testing.assert_allclose(probabilities(one_run), probabilities(all_runs)[18:], atol=1e-6)
    with pytest.raises(InputError, match=r"whole runs of about 6.*--no-centre-runs"):
        fmridecode.apply(centring, cohort.write(rows[20:21]))
    model = cohort.folder / "out/sub-s0/decoder.npz"
    together = fmridecode.apply(model, cohort.write(rows)).predictions
    assert together["trained_on"].tolist() == [True] * 18 + [False] * 6
    assert together["predicted"].tolist() == rows["condition"].tolist()
    for row in (3, 20):
        bare = rows[row : row + 1][["subject", "path", "volume"]]
        alone = fmridecode.apply(model, cohort.write(bare)).predictions
        np.testing.assert_allclose(probabilities(alone)[0], probabilities(together)[row], atol=1e-7)
        assert alone["trained_on"].item() == (row < 18)
    with pytest.raises(InputError, match="the space"):
        fmridecode.apply(model, cohort.write(rows, code="talairach"))
