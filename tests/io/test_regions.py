import nibabel as nib
import numpy as np
import pytest
from nibabel.freesurfer import write_annot

from fmridecode.data.space import VolumeSpace
from fmridecode.errors import InputError
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.atlases.regions import are_shared, for_subject, load_regions, region_files
from fmridecode.io.images.files import open_image
from fmridecode.io.masks import within_masks

SHAPE = (6, 4, 2)
SPACE = VolumeSpace.from_mask(np.ones(SHAPE, bool), np.eye(4))


def slabs(*values):
    """An image with one value in each plane of x."""
    planes = np.zeros(SHAPE, np.float32)
    planes[: len(values)] = np.reshape(values, (-1, 1, 1))
    return nib.Nifti1Image(planes, np.eye(4))


def saved(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)
    return str(path)


def planes(rois, subject="01", space=SPACE, notes=None):
    regions = load_regions(rois, subject, space, [] if notes is None else notes)
    return {name: sorted(set(space.voxels[own, 0].tolist())) for name, own in regions.items()}


def test_masks_may_overlap_and_labels_are_named_from_their_table(tmp_path):
    (tmp_path / "atlas.tsv").write_text("index\tname\n0\tnone\n7\tV1\n")
    rois = [
        saved(tmp_path / "b.v2.nii.gz", slabs(255, 255)),
        saved(tmp_path / "a.nii", slabs(0, 1, 1)),
        saved(tmp_path / "atlas.nii", slabs(7, 3, 7)),
    ]
    assert list(planes(rois).items()) == [
        ("b.v2", [0, 1]),
        ("a", [1, 2]),
        ("3", [1]),
        ("V1", [0, 2]),
    ]
    assert [path.name for path in region_files(rois, "01")][2:] == ["atlas.nii", "atlas.tsv"]
    assert are_shared(rois)


@pytest.mark.parametrize(
    ("file", "pattern", "name"),
    [
        ("01_area101.nii", "{subject}_area101.nii", "area101"),
        ("01_area101.nii", "{subject}_*", "area101"),
        ("sub-01/sub-01_hemi-L_V1.nii", "sub-{subject}/sub-{subject}_*.nii", "hemi-L_V1"),
        ("a_101_01_mask.nii", "*_{subject}_mask.nii", "a_101_mask"),
        ("V1/01.nii.gz", "*/{subject}.nii.gz", "V1"),
    ],
)
def test_names_leave_out_the_subject(tmp_path, file, pattern, name):
    folder = tmp_path / "study [2]"
    saved(folder / file, slabs(1))
    (folder / "01_notes.json").write_text("{}")
    assert planes([str(folder / pattern)]) == {name: [0]}
    assert not are_shared([str(folder / pattern)])


def test_a_missing_file_is_named(tmp_path):
    assert for_subject(tmp_path / "{subject}.nii", "02") == tmp_path / "02.nii"
    for pattern, tried in [
        ("{subject}.nii", "02.nii"),
        ("{subject}_*", r"02_\*"),
        ("a.annot", "a.annot"),
    ]:
        with pytest.raises(InputError, match=tried):
            region_files([str(tmp_path / pattern)], "02")


def test_clashing_names_are_told_apart(tmp_path):
    (tmp_path / "c.tsv").write_text("index\tname\n1\tIPS\n2\tIPS\n")
    masks = [saved(tmp_path / side / "V1.nii", slabs(1)) for side in ("left", "right")]
    labels = [saved(tmp_path / "a.nii", slabs(1, 2)), saved(tmp_path / "b.nii", slabs(2, 3))]
    twice = saved(tmp_path / "c.nii", slabs(1, 2))
    assert list(planes([*masks, masks[0], *labels, twice, slabs(1), slabs(0, 1)])) == [
        *("left/V1", "right/V1", "a:1", "a:2", "b:2", "b:3"),
        *("IPS (1)", "IPS (2)", "region-1", "region-2"),
    ]


def test_regions_without_voxels_are_left_out():
    space, notes = SPACE.subset(SPACE.voxels[:, 0] < 2), []
    rois = {"in": slabs(1), "out": slabs(0, 0, 1), "blank": slabs(0), "set": slabs(0, 4, 5)}
    assert planes(rois, space=space, notes=notes) == {"in": [0], "set:4": [1]}
    assert notes == ["Regions left out, with no voxel in the data: out, blank, set:5."]
    with pytest.raises(InputError, match=r"No region.*out"):
        planes({"out": rois["out"]}, space=space)


def test_a_mask_on_another_grid_is_resampled():
    fine, notes = np.zeros((8, 8, 4), np.uint8), []
    fine[4:7] = 1
    rois = {"fine": nib.Nifti1Image(fine, np.diag([0.5, 0.5, 0.5, 1]))}
    assert planes(rois, notes=notes) == {"fine": [2, 3]}
    assert "nearest neighbour" in notes[0]


@pytest.mark.parametrize("values", [(0.2, 0.9), (0.01, 0.03)])
def test_a_probability_map_is_refused(values):
    with pytest.raises(InputError, match=r"probability map.*binarize_img"):
        planes([slabs(*values)])


def test_vectors_count_the_columns_before_any_was_dropped():
    space = VolumeSpace.from_mask(np.ones((4, 1, 1), bool), np.eye(4)).subset([1, 2, 3])
    rois = {"a": np.array([True, True, False, True]), "b": np.array([1, 2, 2, 1])}
    assert planes(rois, space=space) == {"a": [1, 3], "b:1": [3], "b:2": [1, 2]}
    with pytest.raises(InputError, match="3 values, but the data have 4"):
        planes([np.arange(3)], space=space)
    with pytest.raises(InputError, match="the data are images"):
        planes([np.ones(len(SPACE))])


def test_a_surface_mask_is_one_hemisphere_and_an_annotation_both(tmp_path):
    colours = np.array([[1, 0, 0, 0], [2, 0, 0, 0]])
    for side in ("lh", "rh"):
        values = nib.gifti.GiftiDataArray(np.array([1, 1, 0], np.float32))
        saved(tmp_path / f"{side}.V1.func.gii", nib.GiftiImage(darrays=[values]))
        write_annot(tmp_path / f"{side}.a.annot", np.array([0, 1, 1]), colours, ["unknown", "MT"])
    space = open_image(tmp_path / "lh.V1.func.gii").grid()
    regions = load_regions([str(tmp_path / "*.gii"), str(tmp_path / "*.annot")], "01", space, [])
    assert {name: own.tolist() for name, own in regions.items()} == {
        "lh.V1": [0, 1],
        "rh.V1": [3, 4],
        "Left MT": [1, 2],
        "Right MT": [4, 5],
    }


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_image_in_memory_reads_as_its_file(tmp_path, order):
    values = np.random.default_rng(0).normal(size=(*SHAPE, 3)).astype(np.float32, order=order)
    image = nib.Nifti1Image(values, np.diag([-1.0, 1, 1, 1]))
    held = open_image(image)
    saved(tmp_path / "a.nii", image)
    stored = open_image(tmp_path / "a.nii")
    space = stored.grid().subset(np.arange(5, 30))
    np.testing.assert_array_equal(held.read(space), stored.read(space))
    np.testing.assert_array_equal(open_image(nib.load(stored.path)).array(), values)
    assert (held.grid_key, held.t_r, held.space_name) == (
        stored.grid_key,
        stored.t_r,
        stored.space_name,
    )


def test_masks_and_atlases_in_memory_are_checked():
    assert len(within_masks(SPACE, [slabs(1, 1)], [])) == 16
    assert set(load_atlas(slabs(1, 2), SPACE, []).labels) == {0, 1, 2}
    for image, message in [
        (slabs(0.2, 0.9), "probability"),
        (nib.Nifti1Image(np.ones(SHAPE), None), "affine"),
        (nib.Nifti1Image(np.ones(SHAPE, np.complex64), np.eye(4)), "real numbers"),
        (nib.GiftiImage(), "Only NIfTI"),
    ]:
        with pytest.raises(InputError, match=message):
            within_masks(SPACE, [image], [])
