import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.errors import InputError


def image(values):
    return nib.Nifti1Image(np.float32(values).reshape(4, 3, 2, *np.shape(values)[1:]), np.eye(4))


@pytest.fixture
def table(tmp_path, rng):
    rows = []
    for subject, n_voxels in {"a": 10, "b": 14}.items():
        nib.save(image(rng.normal(size=(24, 12))), tmp_path / f"{subject}.nii")
        nib.save(image(np.arange(24) < n_voxels), tmp_path / f"{subject}_own.nii")
        rows += [(subject, f"{subject}.nii", k, "xy"[k % 2], k // 4) for k in range(12)]
    frame = pd.DataFrame(rows, columns=["subject", "path", "volume", "condition", "run"])
    frame.to_csv(tmp_path / "maps.tsv", sep="\t", index=False)
    return tmp_path / "maps.tsv"


@pytest.mark.parametrize("option", ["mask", "atlas"])
def test_voxels_come_from_a_subjects_own_file_or_from_memory(table, option):
    own = table.with_name("{subject}_own.nii")
    for given, sizes in [(own, {10, 14}), (image(np.arange(24) < 8), {8})]:
        options = {option: given, "decoder": "linear", "permutations": 0, "jobs": 1}
        result = fmridecode.within(table, **options)
        assert {len(found.space) for found in result.maps} == sizes
        assert not fmridecode.check(table, **options).problems


def test_check_names_a_missing_region_file(table):
    problems = fmridecode.check(table, rois=table.with_name("{subject}_V1.nii")).problems
    assert "b_V1.nii does not exist" in problems["b"][0]


def test_a_group_needs_one_atlas(table):
    with pytest.raises(InputError, match="all its subjects share"):
        fmridecode.template(table, atlas=table.with_name("{subject}_own.nii"), jobs=1)
