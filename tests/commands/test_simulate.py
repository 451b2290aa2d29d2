import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import make_first_level_design_matrix

from fmridecode.errors import InputError
from fmridecode.pipeline.simulate import simulate_study


def contrast(study, subject, run):
    """face - house in the brain's voxels, by nilearn's design matrix."""
    stem = study / f"sub-{subject}/func/sub-{subject}_task-sim_run-{run}"
    mask = nib.load(f"{stem}_desc-brain_mask.nii.gz").get_fdata() > 0
    bold = nib.load(f"{stem}_desc-preproc_bold.nii.gz").get_fdata()[mask].T
    events = pd.read_csv(f"{stem}_events.tsv", sep="\t").dropna()
    design = make_first_level_design_matrix(2.0 * np.arange(len(bold)), events, "spm")
    betas = pd.DataFrame(np.linalg.lstsq(design, bold)[0], design.columns)
    return betas.loc["face"] - betas.loc["house"]


def test_patterns_repeat_over_runs_and_partly_over_subjects(tmp_path):
    study = simulate_study(tmp_path, n_runs=2, signal=5)
    first = contrast(study, "01", 1)
    assert first.corr(contrast(study, "01", 2)) > 0.9
    assert 0.3 < first.corr(contrast(study, "02", 1)) < 0.85
    assert json.loads((study / "dataset_description.json").read_text())["Simulated"] is True
    orders = {tuple(pd.read_csv(p, sep="\t").trial_type) for p in study.rglob("*_events.tsv")}
    assert len(orders) == 4


@pytest.mark.parametrize(("signal", "low", "high"), [(0, -0.2, 0.2), (5, 0.8, 1)])
def test_signal_follows_given_events(tmp_path, signal, low, high):
    events = [
        pd.DataFrame({"onset": [10, 70, np.nan], "duration": 20, "trial_type": order})
        for order in (["face", "house", "face"], ["house", "face", None])
    ]
    study = simulate_study(tmp_path, n_subjects=1, events=events, signal=signal, n_volumes=60)
    assert low < contrast(study, "01", 1).corr(contrast(study, "01", 2)) < high
    assert [nib.load(p).shape[3] for p in study.rglob("*_bold.nii.gz")] == [60, 60]


def test_the_seed_decides_and_nothing_stale_stays(tmp_path):
    def content(name, seed):
        study = simulate_study(tmp_path / name, n_subjects=1, n_runs=1, seed=seed)
        return {p.name: p.is_file() and p.read_bytes() for p in study.rglob("*")}

    simulate_study(tmp_path / "used", n_runs=2)
    assert content("used", 1) == content("new", 1) != content("other", 2)


def test_a_real_dataset_is_not_written_over(tmp_path):
    (tmp_path / "dataset_description.json").write_text('{"Name": "Mine"}')
    with pytest.raises(InputError, match="not simulated"):
        simulate_study(tmp_path)


def test_a_mask_gives_the_grid_and_the_brain(tmp_path):
    brain = np.zeros((9, 11, 8), np.uint8)
    brain[1:7, 2:10, 3:7], brain[1, 2:5] = 7, 0
    affine = nib.affines.from_matvec(np.diag([-2, 2, 2]), [90, -126, -72])
    nib.save(nib.Nifti1Image(brain, affine), tmp_path / "mask.nii")
    study = simulate_study(
        tmp_path / "study", n_subjects=1, n_runs=2, signal=5, mask=tmp_path / "mask.nii"
    )
    bold = nib.load(next(study.rglob("*_bold.nii.gz")))
    np.testing.assert_array_equal(bold.affine, affine)
    np.testing.assert_array_equal(bold.get_fdata().std(axis=3) > 0, brain > 0)
    assert contrast(study, "01", 1).corr(contrast(study, "01", 2)) > 0.9
