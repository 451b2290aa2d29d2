import gzip
from itertools import product

import nibabel as nib
import numpy as np
import pytest

from fmridecode import InputError, check, within
from fmridecode.cli import main
from fmridecode.io.images.nifti import VolumeImage
from fmridecode.pipeline.simulate import simulate_study


@pytest.fixture
def study(tmp_path):
    return simulate_study(tmp_path / "study", n_subjects=3, n_runs=3, shape=(6, 7, 5))


def file(study, subject, run, ending):
    return study / f"sub-0{subject}/func/sub-0{subject}_task-sim_run-{run}_{ending}"


def test_a_sound_study_is_described_from_headers_alone(study):
    whole = str(check(study))
    for path in study.rglob("*.nii.gz"):
        header = gzip.decompress(path.read_bytes())[:352]
        path.write_bytes(gzip.compress(header.ljust(1024, b"\0"), compresslevel=0))
    found = check(study)
    assert str(found) == whole and not found.failures and "rough estimate" in whole
    first = found.subjects.loc["sub-01"]
    assert first[["runs", "volumes", "TR (s)", "samples"]].tolist() == [3, "116", "2", 24]
    assert (found.counts == 6).all().all() and found.counts.shape == (3, 4)
    assert list(found.suits.values()) == [["sub-01", "sub-02", "sub-03"]] * 3
    with pytest.raises(InputError, match="all its voxels are 0"):
        within(study)


def test_every_problem_is_named_once(study, capsys):
    file(study, 1, 1, "desc-preproc_bold.nii.gz").write_bytes(b"")
    file(study, 1, 1, "events.tsv").write_text("onset\tduration\n")
    file(study, 1, 2, "desc-preproc_bold.json").write_text('{"RepetitionTime": 2000}')
    file(study, 1, 2, "desc-confounds_timeseries.tsv").write_text("trans_x\n1\n2\n")
    file(study, 1, 3, "events.tsv").unlink()
    moved = nib.load(file(study, 2, 1, "desc-preproc_bold.nii.gz"))
    nib.save(nib.Nifti1Image(moved.get_fdata(), np.eye(4)), moved.get_filename())
    found = check(study)
    causes = ["damaged", "no column trial_type", "implausible", "has 2 rows", "no *_events.tsv"]
    for cause, problem in zip(causes, found.problems["sub-01"], strict=True):
        assert cause in problem
    (problem,) = found.problems["sub-02"]
    assert "run-1_desc-preproc_bold.nii.gz is on another grid" in problem
    assert found.suits == {"within": ["sub-03"], "across": [], "template": []}
    with pytest.raises(SystemExit, match=r"sub-01.*And 4 more"):
        main(["check", str(study)])
    assert "Problems (6)" in capsys.readouterr().out


def test_a_subject_that_no_command_can_use_fails(tmp_path):
    found = check(simulate_study(tmp_path, n_subjects=1, conditions=["a"], shape=(6, 7, 5)))
    assert "only one condition" in found.failures["sub-01"]


def test_a_raw_dataset_is_described_and_left_alone(tmp_path):
    study = simulate_study(tmp_path, n_subjects=3, n_runs=2, shape=(8, 8, 8))
    (study / "dataset_description.json").unlink()
    for path in list(study.rglob("*_desc-*")):
        path.unlink() if "mask" in path.name else path.rename(
            str(path).replace("desc-preproc_", "")
        )
    before = sorted(study.rglob("*"))
    found = check(study)
    assert found.kind == "raw BIDS dataset" and "Time of preprocessing" in str(found)
    assert "will first preprocess" in found.notes[-1]
    assert len(found.suits["preprocess"]) == len(found.suits["across"]) == 3
    assert sorted(study.rglob("*")) == before
    (study / "sub-01/anat").mkdir()
    (study / "sub-01/anat/sub-01_T1w.nii.gz").touch()
    file(study, 2, 1, "events.tsv").unlink()
    found = check(study)
    assert "T1w.nii.gz is truncated" in found.failures["sub-01"]
    assert found.suits["preprocess"] == ["sub-02", "sub-03"] and found.suits["within"] == ["sub-03"]


def test_a_table_suits_what_its_columns_allow(cohort, monkeypatch):
    monkeypatch.setattr(VolumeImage, "_chunks", None)
    found = check(cohort.write(), atlas=cohort.atlas)
    assert not found.failures and "'run' column" in found.obstacles["within"]["s0"][0]
    assert [len(found.suits[name]) for name in ("within", "across", "template")] == [0, 5, 5]
    rows = cohort.rows
    rows.loc[20, "volume"] = 0
    leaking = check(cohort.write(rows))
    assert "both aligned on and decoded" in leaking.obstacles["across"]["s0"][0]


def test_every_faulty_file_of_a_table_is_named(cohort):
    rows = cohort.rows
    rows.loc[[0, 1], "path"], rows.loc[2, "volume"] = ["a.nii", "b.nii"], 99
    found = check(cohort.write(rows))
    causes = ["a.nii does not exist", "b.nii does not exist", "no volume 99"]
    for cause, problem in zip(causes, found.problems["s0"], strict=True):
        assert cause in problem
    assert list(found.failures) == ["s0"] and len(found.suits["across"]) == 4


@pytest.mark.parametrize("ending", ["hemi-L_bold.func.gii", "den-91k_bold.dtseries.nii"])
def test_runs_on_a_surface(tmp_path, ending):
    def write(subject, run, n_vertices):
        stem = tmp_path / f"sub-{subject}/func/sub-{subject}_task-a_run-{run}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        values = np.zeros((40, n_vertices), np.float32)
        image = nib.GiftiImage(darrays=list(map(nib.gifti.GiftiDataArray, values)))
        if "dtseries" in ending:
            sheet = nib.cifti2.BrainModelAxis.from_mask(np.ones(n_vertices), "CortexLeft")
            image = nib.Cifti2Image(values, (nib.cifti2.SeriesAxis(0, 2, 40), sheet))
        nib.save(image, f"{stem}_space-fsLR_{ending}")

    for subject, run in product("123", "12"):
        write(subject, run, 50)
    write("3", "2", 60)
    (tmp_path / "task-a_bold.json").write_text('{"RepetitionTime": 2}')
    (tmp_path / "task-a_events.tsv").write_text("onset,duration,trial_type\n0,9,x\n30,9,y\n")
    found = check(tmp_path)
    assert found.subjects.loc["sub-1", ["space", "grid", "samples"]].tolist() == ["fsLR", "50", 4]
    assert found.suits["across"] == ["sub-1", "sub-2"] and "another grid" in found.failures["sub-3"]
    assert "is a volume" in check(tmp_path, atlas="talairach").failures["sub-1"]
    annot = tmp_path / "lh.parcels.annot"
    nib.freesurfer.write_annot(annot, np.ones(7, int), np.eye(2, 4, dtype=int), ["none", "a"])
    assert "has 7 vertices" in check(tmp_path, atlas=annot).failures["sub-1"]


def test_an_atlas_name_is_checked_without_fetching_it(cohort):
    assert not check(cohort.write(code="mni"), atlas="schaefer400").failures
    assert "no atlas 'shaefer'" in check(cohort.write(), atlas="shaefer").failures["s0"]
    assert "MNI space" in check(cohort.write(code="scanner"), atlas="talairach").failures["s0"]


def test_an_atlas_in_another_space_is_named(cohort):
    atlas = cohort.image("atlas.nii", np.ones(120), voxel_mm=2, code="mni")
    assert "template's space" in check(cohort.write(code="scanner"), atlas=atlas).failures["s0"]


@pytest.mark.parametrize(
    ("name", "task"), [("ds001", None), ("ds114", "fingerfootlips"), ("ds000001-fmriprep", None)]
)
def test_layouts_with_empty_images(real_data, name, task):
    found = check(real_data / "events/layouts" / name, task=task)
    for subject, runs in found.subjects["runs"].items():
        assert sum("_bold.nii.gz is " in problem for problem in found.problems[subject]) == runs


def test_runs_that_share_no_condition_do_not_suit_within(cohort):
    rows = cohort.rows
    table = cohort.write(rows.assign(run=rows["use"]))
    assert "No two conditions occur in two runs" in check(table).obstacles["within"]["s0"][0]
    with pytest.raises(InputError, match="No two conditions occur in two runs"):
        within(table)


def test_check_and_within_share_a_section_of_the_config_file(study, tmp_path):
    config = tmp_path / "options.toml"
    config.write_text("[within]\nconditions = ['face', 'house']\n")
    assert check(study, config=config).counts.shape == (3, 2)
    config.write_text("[within]\nwindow = 3\n[check]\nseed = 1\n")
    with pytest.raises(InputError, match=r"\[within\] and \[check\] share"):
        check(study, config=config)


def test_unequal_classes_and_one_missing_from_a_run_are_counted_and_decoded(study):
    events = file(study, 1, 2, "events.tsv")
    events.write_text("".join(r for r in events.read_text().splitlines(True) if "face" not in r))
    assert "4 to 6 of 'face'" in str(check(study))
    result = within(study, participant_label="01", decoder="linear")
    hits = result.predictions["condition"] == result.predictions["predicted"]
    recall = hits.groupby(result.predictions["condition"]).mean()
    assert len(hits) == 22
    assert result.scores["balanced_accuracy"].item() == pytest.approx(recall.mean())
