"""Simulated images on the real events of three public datasets."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from fmridecode import InputError, check, within
from fmridecode.pipeline.simulate import simulate_study

VISUAL = [f"visual {kind} stimulus presentation" for kind in ("oddball", "standard")]
# Files, TR, volumes, conditions, and a signal that makes up for the shortness of the stimuli.
DATASETS = {
    "ds000105": ("sub-1/func/*run-0[1-6]*", 2.5, 121, [], 6),
    "ds000107": ("sub-01/func/*", 3.0, 164, [], 4),
    "ds000116": ("sub-01/func/*visual*", 2.0, 170, VISUAL, 12),
}


def decode(real_data, folder, name, planted, n_subjects, **options):
    pattern, t_r, n_volumes, conditions, signal = DATASETS[name]
    files = sorted((real_data / "events" / name).glob(pattern))
    simulate_study(
        folder,
        n_subjects=n_subjects,
        signal=signal * planted,
        shape=(6, 7, 5),
        events=[pd.read_csv(file, sep="\t") for file in files],
        t_r=t_r,
        n_volumes=n_volumes,
    )
    options = {"conditions": conditions, "evaluations": 6, "inner_folds": 2} | options
    return within(folder, jobs=1, **options).scores


@pytest.mark.parametrize(
    ("name", "least"), [("ds000105", 0.6), ("ds000107", 0.7), ("ds000116", 0.65)]
)
def test_a_planted_signal_is_decoded(real_data, tmp_path, name, least):
    scores = decode(real_data, tmp_path, name, planted=True, n_subjects=1)
    assert len(scores) == 3 and scores["balanced_accuracy"].min() > least


# The margins are about three standard errors of a mean over four subjects.
@pytest.mark.parametrize(
    ("name", "chance", "margin"),
    [("ds000105", 1 / 8, 0.08), ("ds000107", 1 / 4, 0.1), ("ds000116", 1 / 2, 0.06)],
)
def test_noise_scores_chance(real_data, tmp_path, name, chance, margin):
    scores = decode(real_data, tmp_path, name, planted=False, n_subjects=4)
    means = scores.groupby("method")["balanced_accuracy"].mean()
    assert means.tolist() == pytest.approx([chance] * 3, abs=margin)


def test_responses_at_the_oddballs_onsets_need_a_choice(real_data, tmp_path):
    with pytest.raises(InputError, match=r"two labels.*--conditions.*behavioral response"):
        decode(real_data, tmp_path, "ds000116", planted=False, n_subjects=1, conditions=[])


def as_downloaded(real_data, folder, name, subjects="sub-*"):
    """The dataset's own sidecars and events, beside raw runs of noise."""
    source, n_volumes = real_data / "events" / name, DATASETS[name][2]
    rng = np.random.default_rng(0)
    for file in [*source.glob("*.json"), *source.glob(f"{subjects}/func/*_events.tsv")]:
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        if copy.suffix == ".tsv":
            noise = rng.normal(100, 20, (8, 8, 8, n_volumes)).astype(np.int16)
            image = nib.Nifti1Image(noise, np.eye(4)).to_bytes()
            copy.with_name(copy.name.replace("events.tsv", "bold.nii")).write_bytes(image)
    return folder


def test_every_run_of_ds000105_has_8_blocks(real_data, tmp_path):
    found = check(as_downloaded(real_data, tmp_path, "ds000105"))
    assert not found.failures
    assert found.subjects["runs"].tolist() == [12, 12, 12, 12, 11, 12]
    assert found.subjects["samples"].tolist() == [96, 96, 96, 96, 88, 96]


def test_ds000107_loses_sub_43_alone(real_data, tmp_path):
    found = check(as_downloaded(real_data, tmp_path, "ds000107"))
    assert list(found.failures) == ["sub-43"] and len(found.suits["within"]) == 48
    for share, problem in zip(["34%", "8%"], found.problems["sub-43"], strict=True):
        assert f"({share}, first in row" in problem and "start outside the run" in problem
    assert found.subjects["samples"]["sub-41"] == found.subjects["samples"]["sub-01"] - 2


def test_the_neighbours_of_sub_43_are_still_decoded(real_data, tmp_path):
    as_downloaded(real_data, tmp_path, "ds000107", "sub-4[234]")
    (tmp_path / "dataset_description.json").write_text('{"DatasetType": "derivative"}')
    result = within(tmp_path, decoder="linear")
    assert list(result.failures) == ["sub-43"]
    assert result.scores["subject"].tolist() == ["sub-42", "sub-44"]


@pytest.mark.parametrize("sense", ["visual", "auditory"])
def test_every_run_of_ds000116_is_read(real_data, tmp_path, sense):
    found = check(
        as_downloaded(real_data, tmp_path, "ds000116"),
        task=f"{sense}oddballwithbuttonresponsetotargetstimuli",
        conditions=[name.replace("visual", sense) for name in VISUAL],
    )
    assert len(found.suits["within"]) == 17 and (found.subjects["runs"] == 3).all()
    oddballs, standards = found.counts.sum()
    assert standards / (oddballs + standards) == pytest.approx(0.8, abs=0.02)
