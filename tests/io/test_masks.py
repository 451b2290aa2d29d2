"""What passes for a mask, and what for a volume."""

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fmridecode.errors import InputError
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.images.files import open_image
from fmridecode.io.masks import blank_rows
from fmridecode.io.study import Selection, open_study

INSIDE = (np.arange(60) % 3 == 0).reshape((4, 5, 3), order="F")


def masked(folder, mask):
    folder.run()
    return open_study(folder.root, Selection(mask=mask)).space(["sub-01"], []).indices


@pytest.mark.parametrize(("outside", "inside"), [(0, 255), (0, 0.3), (1e-5, 0.99998), (np.nan, 1)])
@pytest.mark.parametrize("stored", [np.float32, np.int16])
def test_a_mask_has_any_one_value(folder, outside, inside, stored):
    image = nib.Nifti1Image(np.where(INSIDE, inside, outside), folder.affine, dtype=stored)
    nib.save(image, folder.path("mask.nii"))
    assert_array_equal(masked(folder, folder.path("mask.nii")), np.arange(0, 60, 3))


@pytest.mark.parametrize(
    ("low", "high", "message"),
    [(0.02, 0.9, "probability map.*Threshold"), (2, 2035, "label image with 2 labels.*--atlas")],
)
def test_other_images_are_no_masks(folder, low, high, message):
    with pytest.raises(InputError, match=message):
        masked(folder, folder.image("m.nii", np.where(INSIDE, high, low).astype(np.float32)))


@pytest.mark.parametrize("value", [0, 4095])
def test_a_flat_volume_is_censored_like_one_of_nan(folder, value):
    runs = []
    for filler in np.nan, value:
        data, notes = folder.data.copy(), []
        data[..., 7] = filler
        folder.run(data=data)
        study = open_study(folder.root, Selection())
        runs += study.load("sub-01", study.space(["sub-01"], []), notes).runs
        assert "one value throughout) (1): run 1 volume 7." in notes[-1]
    assert_array_equal(runs[0].signal, runs[1].signal)
    assert np.flatnonzero(~runs[1].design.steady).tolist() == [7]


def test_sparse_maps_and_tiny_masks_are_not_blank():
    values = np.zeros((3, 1000), np.float32)
    values[0, 1], values[1, :500] = 1, np.nan
    assert blank_rows(values).tolist() == [False, True, True]
    assert not blank_rows(np.zeros((3, 2))).any()


@pytest.mark.parametrize(("version", "noted"), [("NLin6Asym", True), ("NLin2009cAsym", False)])
def test_an_atlas_in_another_mni_version_is_reported(folder, version, noted):
    grid, notes = open_image(folder.image("a.nii")).grid("MNI152NLin2009cAsym"), []
    atlas = folder.image(f"tpl-MNI152{version}_dseg.nii", np.ones((4, 5, 3), np.uint8))
    load_atlas(str(atlas), grid, notes)
    assert any("was not warped" in note for note in notes) == noted
