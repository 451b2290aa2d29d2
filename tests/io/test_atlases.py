import nibabel as nib
import numpy as np
import pytest
from nilearn.image import resample_img
from numpy.testing import assert_array_equal

from fmridecode.errors import InputError
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.images.files import open_image
from fmridecode.io.masks import within_masks

FINE = np.array([[1.0, 0, 0, -7], [0, 1, 0, -8], [0, 0, 1, -4], [0, 0, 0, 1]])


@pytest.fixture
def grid(folder):
    return open_image(folder.image("data.nii", code="scanner")).grid()


def test_float_labels_on_another_grid(folder, grid, rng):
    labels = rng.choice([0, 7, 1001], (12, 15, 9)).astype(np.float32)
    labels[0, 0, 0] = 50
    path = folder.image("atlas.nii.gz", labels * np.float32(1.000001), FINE)
    folder.text("atlas.tsv", "index\tname\n1001\tV1\n50\ttiny\n")
    notes = []
    atlas = load_atlas(str(path), grid, notes)
    expected = resample_img(nib.Nifti1Image(labels, FINE), grid.affine, grid.shape, "nearest")
    assert_array_equal(atlas.labels, expected.get_fdata().ravel("F"))
    assert atlas.names == {1001: "V1", 50: "tiny"}
    assert any("1 of the 3 parcels" in note and "50 (tiny)" in note for note in notes)
    masked = within_masks(grid, [folder.image("mask.nii", np.sign(labels), FINE)], [])
    assert_array_equal(masked.indices, np.flatnonzero(atlas.labels))


def test_ties_do_not_depend_on_axis_order(folder, grid, rng):
    image = nib.Nifti1Image(rng.integers(1, 99, (7, 8, 6), np.int16), FINE @ np.diag([2, 2, 2, 1]))
    nib.save(image, folder.path("a.nii"))
    nib.save(image.as_reoriented([[1, -1], [0, -1], [2, -1]]), folder.path("b.nii"))
    a, b = (load_atlas(str(folder.path(name)), grid, []).labels for name in ("a.nii", "b.nii"))
    assert_array_equal(a, b)


def test_mni_atlas_on_scanner_data(folder, grid):
    coded = folder.image("coded.nii", np.ones((12, 15, 9), np.uint8), FINE, "mni")
    box = np.array([[-6.0, 0, 0, 90], [0, 6, 0, -126], [0, 0, 6, -72], [0, 0, 0, 1]])
    uncoded = folder.image("uncoded.nii", np.ones((31, 37, 31), np.uint8), box)
    for path in coded, uncoded:
        with pytest.raises(InputError, match=r"MNI.*scanner"):
            load_atlas(str(path), grid, [])


def test_bare_overlap(folder, grid):
    affine = folder.affine.copy()
    affine[:2, 3] += 9
    path = folder.image("far.nii", np.ones((4, 5, 3), np.uint8), affine)
    with pytest.raises(InputError, match=r"barely overlaps the data \(10%\)"):
        load_atlas(str(path), grid, [])
    with pytest.raises(InputError, match="barely overlaps"):
        within_masks(grid, [path], [])


def test_probabilities_are_no_atlas(folder, grid, rng):
    with pytest.raises(InputError, match="whole-number"):
        load_atlas(str(folder.image("p.nii", rng.random((4, 5, 3)))), grid, [])
