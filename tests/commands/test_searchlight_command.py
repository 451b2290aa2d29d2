import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import gifti

import fmridecode
from fmridecode import InputError
from fmridecode.pipeline.simulate import simulate_study

LABELS = np.array([0, 1, 2, 1, 0, 2] * 4)
PLANTED = np.s_[1:4, 1:4, 1:4]


def table(folder, paths):
    rows = {"volume": range(24), "condition": LABELS, "run": np.arange(24) // 6}
    parts = [pd.DataFrame({"subject": name, "path": path, **rows}) for name, path in paths.items()]
    pd.concat(parts).to_csv(folder / "maps.tsv", sep="\t", index=False)
    return folder / "maps.tsv"


@pytest.fixture
def volumes(tmp_path, rng):
    names = ["<b>x</b>", *"bcdefgh"]
    paths = {name: tmp_path / f"{number}.nii" for number, name in enumerate(names)}
    for path in paths.values():
        maps = rng.normal(size=(10, 8, 6, 24))
        maps[PLANTED] += 0.8 * rng.normal(size=(3, 3, 3, 3))[..., LABELS]
        nib.save(nib.Nifti1Image(np.float32(maps), np.diag([3, 3, 3, 1])), path)
    return paths


def values(result, subject, kind):
    return next(m.values for m in result.maps if (m.subject, m.kind) == (subject, kind))


def test_the_group_map_finds_the_planted_region(volumes, tmp_path):
    result = fmridecode.searchlight(table(tmp_path, volumes), tmp_path / "out", radius=4)
    significant = nib.load(tmp_path / "out/maps/logp.nii.gz").get_fdata() > 1.3
    assert significant[PLANTED].mean() > 0.7
    assert not significant[6:].any()
    assert (tmp_path / "out/sub-b/maps/accuracy.nii.gz").exists()
    assert {m.kind for m in result.maps} == {"accuracy", "logp"}
    page = result.report.read_text()
    assert "group map peaks" in page
    assert "<b>x</b>" not in page


def test_too_few_subjects_for_a_group_test_are_named_as_such(volumes, tmp_path):
    result = fmridecode.searchlight(table(tmp_path, {name: volumes[name] for name in "bcde"}))
    assert "4 subjects are too few" in str(result)
    assert "peaks" not in result.tables


def test_neither_jobs_nor_a_subjects_axis_order_change_the_result(volumes, tmp_path):
    before = fmridecode.searchlight(table(tmp_path, volumes), permutations=30, jobs=1)
    flipped = nib.load(volumes["c"], mmap=False).as_reoriented([[1, -1], [0, 1], [2, 1]])
    nib.save(flipped, volumes["c"])
    after = fmridecode.searchlight(tmp_path / "maps.tsv", permutations=30, jobs=2)
    for one, two in zip(before.maps, after.maps, strict=True):
        np.testing.assert_array_equal(one.values, two.values)


def test_subjects_on_different_grids_get_their_own_maps_only(volumes, tmp_path):
    nib.save(nib.load(volumes["c"], mmap=False).slicer[:9], volumes["c"])
    result = fmridecode.searchlight(table(tmp_path, volumes), tmp_path / "out")
    assert [m.subject for m in result.maps] == list(volumes)
    assert "no group map" in result.notes[-1]
    assert "another grid" in result.notes[-1]


def test_bids_runs_within_an_atlas_and_the_guards_of_within(tmp_path):
    study = simulate_study(tmp_path / "study", n_subjects=1, n_runs=3, signal=1.5)
    mask = nib.load(next(study.rglob("*mask.nii.gz")))
    labels = np.int16(mask.get_fdata())
    labels[:, 7:] = 0
    nib.save(nib.Nifti1Image(labels, mask.affine), tmp_path / "atlas.nii")
    result = fmridecode.searchlight(study, atlas=tmp_path / "atlas.nii", permutations=19)
    row = result.tables["searchlight"].iloc[0]
    assert (row["n_searchlights"], row["p_corrected"]) == (labels.sum(), 0.05)
    with pytest.raises(InputError, match="only one condition"):
        fmridecode.searchlight(study, conditions="face")


def test_on_a_surface_information_stays_in_its_hemisphere(tmp_path, rng):
    for subject in "abcdefgh":
        for side in "LR":
            maps = rng.normal(size=(24, 642))
            maps[:, 7] += (side == "L") * 8 * LABELS
            image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(m) for m in np.float32(maps)])
            nib.save(image, tmp_path / f"{subject}_hemi-{side}_space-fsaverage3.func.gii")
    paths = {name: f"{name}_hemi-L_space-fsaverage3.func.gii" for name in "abcdefgh"}
    result = fmridecode.searchlight(table(tmp_path, paths), tmp_path / "out", radius=18)
    significant = np.flatnonzero(values(result, None, "logp") > 2)
    assert 7 in significant
    assert 1 < len(significant) < 20
    assert significant.max() < 642
    assert (tmp_path / "out/maps/accuracy_hemi-R.func.gii").exists()
