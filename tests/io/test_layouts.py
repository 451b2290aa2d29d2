"""Where a dataset's files lie, and what they are called."""

import os
from pathlib import PureWindowsPath

import numpy as np
import pytest

import fmridecode
from fmridecode.errors import InputError
from fmridecode.io.bids import layout as bids_layout
from fmridecode.io.study import Selection, open_study

STEM = "sub-01/func/sub-01_task-a_run-1"


def sources(root, **selection):
    return [d.source for d in open_study(root, Selection(**selection)).designs("sub-01", [])]


@pytest.mark.parametrize("given", ["", "derivatives/fmriprep-20.2.7"])
def test_a_derivative_one_level_down(folder, given):
    folder.run(f"derivatives/fmriprep-20.2.7/fmriprep/{STEM}", events=None)
    folder.image(f"{STEM}_bold.nii.gz")
    folder.text(f"{STEM}_events.tsv", folder.events)
    assert sources(folder.root / given) == ["sub-01_task-a_run-1_desc-preproc_bold.nii.gz"]


def test_fmriprep_names_before_1_2(folder):
    stem = f"derivatives/fmriprep/{STEM}_bold"
    folder.image(f"{STEM}_bold.nii.gz")
    folder.text(f"{STEM}_events.tsv", folder.events)
    for ending in "preproc", "variant-smoothAROMAnonaggr_preproc":
        folder.image(f"{stem}_space-MNI152NLin2009cAsym_{ending}.nii.gz", t_r=2)
    mask = np.ones((4, 5, 3), np.uint8)
    mask[0] = 0
    folder.image(f"{stem}_space-MNI152NLin2009cAsym_brainmask.nii.gz", mask)
    folder.text(f"{stem}_confounds.tsv", "X\tRotZ\tCSF\n" + "1\t2\t3\n" * 20)
    study = open_study(folder.root, Selection())
    (design,) = study.designs("sub-01", [])
    assert study.preprocessed and design.source.endswith("2009cAsym_preproc.nii.gz")
    assert design.confounds[0].tolist() == [2, 1]
    assert len(study.space(["sub-01"], [])) == 45


@pytest.mark.parametrize("raw", ["sourcedata/raw", "rawbids"])
@pytest.mark.parametrize("given", ["", "derivatives/prep"])
def test_raw_data_beside_the_derivatives(folder, raw, given):
    folder.run(f"derivatives/prep/{STEM}", events=None)
    folder.text(f"{raw}/{STEM}_events.tsv", folder.events)
    (design,) = open_study(folder.root / given, Selection()).designs("sub-01", [])
    assert design.events["onset"].tolist() == [4, 20]


def test_cohorts_are_chosen_by_space(folder):
    for cohort in 1, 2:
        folder.run(space=f"_space-MNIPediatricAsym_cohort-{cohort}_res-2")
    with pytest.raises(InputError, match="--space one of: MNIPediatricAsym:cohort-1:res-2, "):
        fmridecode.check(folder.root)
    (source,) = sources(folder.root, space="MNIPediatricAsym:cohort-2")
    assert "cohort-2" in source


def test_versions_are_chosen_by_desc(folder):
    folder.text(f"{STEM}_events.tsv", folder.events)
    for desc in "denoised", "denoisedSmoothed":
        folder.image(f"{STEM}_desc-{desc}_bold.nii.gz", t_r=2)
    for desc in None, "smooth":
        with pytest.raises(InputError, match=r"--desc one of: denoised, denoisedSmoothed\."):
            fmridecode.check(folder.root, desc=desc)
    assert sources(folder.root, desc="denoised")[0].endswith("desc-denoised_bold.nii.gz")
    assert fmridecode.check(folder.root, desc="denoised").subjects["runs"].tolist() == [1]


@pytest.mark.parametrize("key", ["rec", "echo", "part", "proc", "unheard"])
def test_versions_are_neither_two_folds_nor_counted_twice(folder, key):
    for value in 1, 2:
        folder.run(f"{STEM}_{key}-{value}", events=None)
    folder.text(f"{STEM}_events.tsv", folder.events)
    found = fmridecode.check(folder.root)
    assert "several images" in found.problems["sub-01"][0]
    assert found.subjects["runs"].tolist() == [1]


def test_runs_that_fmriprep_left_unaligned_must_be_asked_for(folder):
    folder.run()
    folder.text("dataset_description.json", {"GeneratedBy": [{"Name": "fMRIPrep"}]})
    with pytest.raises(InputError, match=r"only to itself.*--space native"):
        sources(folder.root)
    assert len(sources(folder.root, space="native")) == 1


def test_two_directions_are_two_runs(folder):
    for direction in "LR", "RL":
        folder.run(f"sub-01/func/sub-01_task-a_dir-{direction}_run-1")
    found = open_study(folder.root, Selection()).designs("sub-01", [])
    assert [design.name for design in found] == ["dir-LR_run-1", "dir-RL_run-1"]


def test_folders_that_hold_nothing_are_named(folder):
    folder.run("sub-01/ses-a/func/sub-01_ses-a_task-a")
    for name in "sub-01/ses-b", "sub-02", "sub-05/func", "sub-01.html":
        folder.path(name).symlink_to("gone")
    folder.path("sub-03/x")
    folder.text("sub-04/anat/notes.txt", "")
    assert open_study(folder.root, Selection()).notes == [
        "Folders left out for holding nothing (4): sub-02 (a broken link), sub-03 (an empty "
        "folder), sub-01/ses-b (a broken link), sub-05/func (a broken link).",
        "Subjects left out for having no functional run (1): sub-04.",
    ]
    with pytest.raises(InputError, match="sub-02 is a broken link"):
        open_study(folder.root, Selection(participant_label=("02",)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "link", ["file:///C:/my%20data", "file://localhost/C:/my data", "C:/my data"]
)
def test_dataset_links_on_windows(monkeypatch, link):
    monkeypatch.setattr(bids_layout, "url2pathname", pytest.importorskip("nturl2path").url2pathname)
    assert str(PureWindowsPath("C:/prep") / bids_layout._local_path(link)) == "C:\\my data"
    assert bids_layout._local_path("doi:10.1/x") is None


def test_images_on_another_drive(folder, monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    image = folder.image("a.nii").resolve()
    table = folder.text("t/maps.tsv", f"subject\tpath\tcondition\n1\t{image}\tx\n")
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        study = open_study(table, Selection())
    assert study.first_image("1").path == image
