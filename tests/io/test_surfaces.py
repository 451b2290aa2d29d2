import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2, gifti
from numpy.testing import assert_allclose, assert_array_equal

from fmridecode.data.bundled import nilearn_file
from fmridecode.data.space_archive import space_from_archive
from fmridecode.errors import InputError
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.images.files import open_image
from fmridecode.io.images.meshes import with_meshes
from fmridecode.io.masks import within_masks
from fmridecode.io.study import Selection, open_study

Axis = cifti2.BrainModelAxis
LEFT = Axis.from_surface([0, 2, 3], 5, "CortexLeft")
RIGHT = Axis.from_surface([1, 4], 5, "CortexRight")
THALAMUS = Axis.from_mask(np.eye(2)[..., None] > 0, "ThalamusLeft", np.diag([2, 2, 2, 1]))
VALUES = np.arange(30, dtype=np.float32).reshape(3, 10)


def save_gifti(path, maps, **meta):
    arrays = [gifti.GiftiDataArray(np.float32(row)) for row in maps]
    nib.save(gifti.GiftiImage(darrays=arrays, meta=gifti.GiftiMetaData(**meta)), path)
    return path


def save_pair(folder, name="hemi-{}.func.gii", marks="LR", values=VALUES):
    halves = zip(marks, np.split(values, 2, axis=1), strict=True)
    return [save_gifti(folder.path(name.format(mark)), half) for mark, half in halves]


def save_cifti(path, values, models, rows=None):
    rows = rows or cifti2.SeriesAxis(0, 0.8, len(values))
    nib.save(cifti2.Cifti2Image(np.float32(values), (rows, models)), path)
    return path


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("sub-1_hemi-{}_left.func.gii", "LR"),
        ("{}.motor_lh.gii", ("lh", "rh")),
        ("100.{}.task.func.gii", "LR"),
        ("z_{}.gii.gz", ("lh", "rh")),
        ("z_{}.gii", ("left", "right")),
    ],
)
def test_either_hemisphere_names_both(folder, name, marks):
    for path in save_pair(folder, name, marks):
        image = open_image(path)
        columns = np.array([9, 0, 5])
        assert_array_equal(image.read(image.grid().subset(columns)), VALUES[:, columns])


def test_a_series_in_one_array(folder):
    image = open_image(save_gifti(folder.path("a.func.gii"), [VALUES.T]))
    assert_array_equal(image.read(image.grid()), VALUES)


@pytest.mark.parametrize("listed", ["L", "R", "LR"])
def test_a_table_may_list_one_hemisphere_or_both(folder, listed):
    save_pair(folder)
    rows = "".join(f"s\themi-{side}.func.gii\t{n}\tc{n}\n" for side in listed for n in (2, 0))
    study = open_study(
        folder.text("t.tsv", f"subject\tpath\tvolume\tcondition\n{rows}"), Selection()
    )
    assert_array_equal(study.load("s", study.space(["s"], []), []).values, VALUES[[2, 0]])
    assert len(study.files("s")) == 2


def test_hemispheres_that_disagree(folder):
    left, right = save_pair(folder)
    save_gifti(right, VALUES[:2, :5])
    with pytest.raises(InputError, match=r"3 volumes, but hemi-R.* has 2"):
        open_image(left)
    save_gifti(right, VALUES[:, :5], AnatomicalStructurePrimary="CortexLeft")
    with pytest.raises(InputError, match="named as the right cortex"):
        open_image(left)


@pytest.mark.parametrize("kept", [0, 0.2, 0.95])
@pytest.mark.parametrize("kind", ["gifti", "cifti", "annot"])
def test_truncated_files(folder, kind, kept):
    path, _ = save_pair(folder)
    grid = open_image(path).grid()
    if kind == "cifti":
        path = save_cifti(folder.path("a.dtseries.nii"), np.ones((1, 5)), LEFT + RIGHT)
    elif kind == "annot":
        path = folder.path("lh.a.annot")
        nib.freesurfer.write_annot(path, np.ones(5, int), np.eye(2, 4, dtype=int), ["a", "b"])
    else:
        path, _ = save_pair(folder, values=VALUES[:1])
    content = path.read_bytes()
    path.write_bytes(content[: min(int(kept * len(content)), len(content) - 30)])
    with pytest.raises(InputError, match=f"{path.name} is truncated"):
        load_atlas(str(path), grid, [])


def test_cifti_keeps_its_structures_through_an_archive(folder):
    models = LEFT + THALAMUS + RIGHT
    image = open_image(save_cifti(folder.path("a.dtseries.nii"), VALUES[:, :7], models))
    assert image.t_r == pytest.approx(0.8)
    space = space_from_archive(*image.grid().subset(np.array([1, 4, 6])).to_archive())
    assert space.position(1) == "(2, 2, 0) mm in the left thalamus"
    assert space.position(2) == "vertex 4 of the right cortex"
    written = space.to_images(image.read(space))[".dscalar.nii"]
    assert written.header.get_axis(1) == models
    assert_array_equal(written.get_fdata(), VALUES[:, :7] * [0, 1, 0, 0, 1, 0, 1])
    turned = save_cifti(folder.path("b.dtseries.nii"), VALUES[:, 6::-1], models[::-1])
    assert_array_equal(open_image(turned).read(space), image.read(space))


def test_parcels_and_masks_match_by_vertex(folder):
    data = save_cifti(folder.path("a.dtseries.nii"), VALUES[:, :7], LEFT + RIGHT + THALAMUS)
    grid = open_image(data).grid()
    cortex = [Axis.from_surface(range(5), 5, side) for side in ("CortexLeft", "CortexRight")]
    table = {key: (name, (0, 0, 0, 1)) for key, name in enumerate(["???", "V1", "Medial_wall"])}
    labels = [[1, 7, 2, 7, 1, 1, 7, 1, 1, 1]]
    rows = cifti2.LabelAxis(["a"], table)
    path = save_cifti(folder.path("a.dlabel.nii"), labels, cortex[0] + cortex[1], rows)
    atlas = load_atlas(str(path), grid, [])
    assert (atlas.labels.tolist(), atlas.names) == ([1, 0, 7, 7, 1, 0, 0], {1: "V1"})

    for side in "LR":
        image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(np.int32([1, 1, 0, 2, 2]), "label")])
        image.labeltable.labels.append(label := gifti.GiftiLabel(2))
        label.label = "V1"
        nib.save(image, path := folder.path(f"a.{side}.label.gii"))
    atlas = load_atlas(str(path), grid, [])
    assert atlas.labels.tolist() == [1, 0, 2, 3, 4, 0, 0]
    assert atlas.names == {2: "Left V1", 4: "Right V1"}
    assert within_masks(grid, [path], [], chosen=False).indices.tolist() == [0, 2, 3, 4]


def test_files_that_do_not_belong_together(folder):
    surface, volume = save_pair(folder, values=VALUES[:1])[0], folder.data[..., 0].round()
    volume = folder.image("v.nii", volume)
    finer = save_gifti(folder.path("lh.finer.gii"), VALUES[:1])
    for data, atlas, message in (
        (surface, volume, "is a volume, but"),
        (volume, surface, "is on a surface, but"),
        (surface, finer, "10 vertices in the left cortex, but the data have 5"),
    ):
        with pytest.raises(InputError, match=message):
            load_atlas(str(atlas), open_image(data).grid(), [])
    with pytest.raises(InputError, match="is a mesh"):
        open_image(nilearn_file("fsaverage5/pial_left.gii.gz"))
    with pytest.raises(InputError, match="Give a dense one"):
        open_image(save_cifti(folder.path("a.dconn.nii"), np.eye(3), LEFT, LEFT))


def test_fsaverage5_is_known_by_its_size(folder):
    grid = open_image(save_pair(folder, values=np.ones((1, 20484)))[0]).grid()
    x = with_meshes(grid, None, [], []).coordinates[:, 0]
    assert x[:10242].mean() < -25 < 25 < x[10242:].mean()
    other = open_image(save_pair(folder, "space-onavg_hemi-{}.gii", values=np.ones((1, 20484)))[0])
    with pytest.raises(InputError, match="--mesh"):
        _ = with_meshes(other.grid(), None, [], []).coordinates
    pial = nilearn_file("fsaverage5/pial_right.gii.gz")
    given = with_meshes(other.grid(), pial, [], [])
    assert_allclose(given.coordinates[10242:], nib.load(pial).darrays[0].data)
    with pytest.raises(InputError, match="does not fit the data"):
        with_meshes(open_image(save_pair(folder)[0]).grid(), pial, [], [])


def test_fsnative_runs_take_the_subjects_mesh_and_need_both_hemispheres(folder, rng):
    folder.text("task-a_bold.json", {"RepetitionTime": 2})
    folder.text("task-a_events.tsv", folder.events)
    points = np.float32(rng.normal(size=(5, 3)))
    for side in "LR":
        mesh = ((points, "pointset"), (np.int32([[0, 1, 2], [2, 3, 4]]), "triangle"))
        image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(*array) for array in mesh])
        nib.save(image, folder.path(f"sub-1/anat/sub-1_hemi-{side}_midthickness.surf.gii"))
    name = "sub-1/func/sub-1_task-a_run-%d_hemi-{}_space-fsnative_bold.func.gii"
    runs = [save_pair(folder, name % run, values=rng.normal(size=(20, 10))) for run in (1, 2)]
    study = open_study(folder.root, Selection())
    recording = study.load("sub-1", study.space(["sub-1"], []), [])
    assert (len(recording.runs), recording.space.name) == (2, "native")
    assert_allclose(recording.space.coordinates, np.vstack([points, points]))
    runs[0][1].unlink()
    with pytest.raises(InputError, match="another grid"):
        study.load("sub-1", study.space(["sub-1"], []), [])


@pytest.mark.parametrize(
    ("space", "ending", "masked"),
    [
        (None, "space-MNI152NLin2009cAsym_res-2_desc-preproc_bold.nii.gz", True),
        ("T1w", "space-T1w_desc-preproc_bold.nii.gz", True),
        ("native", "run-1_desc-preproc_bold.nii.gz", True),
        ("fsaverage5", "hemi-L_space-fsaverage5_bold.func.gii", False),
        ("fsLR", "space-fsLR_den-91k_bold.dtseries.nii", False),
    ],
)
def test_every_space_of_a_real_fmriprep_folder(folder, real_data, space, ending, masked):
    for name in (real_data / "events/ds000105-fmriprep_file_names.txt").read_text().split():
        if name.startswith("sub-5/func/"):
            folder.text(name, "{}")
    folder.text("dataset_description.json", {"GeneratedBy": [{"Name": "fMRIPrep"}]})
    study = open_study(folder.root, Selection(space=space, raw=real_data / "events/ds000105"))
    names = [path.name for path in study.files("sub-5")]
    assert names[0].endswith(ending)
    assert study.has_mask("sub-5") == masked
    for kind in (ending.removeprefix("run-1"), "_events.tsv", "confounds_timeseries.tsv"):
        assert sum(name.endswith(kind) for name in names) == 11
    assert names[0].split(".")[0] + ".json" in names
    assert any("only to itself" in note for note in study.notes) == (space == "native")
