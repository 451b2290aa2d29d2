import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import requests
from nibabel.affines import apply_affine
from nilearn.datasets.atlas import _separate_talairach_levels
from nilearn.image import resample_img
from numpy.testing import assert_array_equal

import fmridecode
from fmridecode.data.space import VolumeSpace
from fmridecode.data.surface import LEFT, RIGHT, Sheet, SurfaceSpace
from fmridecode.errors import InputError
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.atlases.named import MNI_TO_TALAIRACH, fetch_atlas

FSL = np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
MNI = VolumeSpace.from_mask(np.ones((91, 109, 91), bool), FSL, "MNI152NLin6Asym")
SHEETS = tuple(Sheet(side, np.arange(10242), 10242) for side in (LEFT, RIGHT))
FSAVERAGE5 = SurfaceSpace(np.arange(20484), "fsaverage5", SHEETS, "gifti")
SCHAEFER = "Schaefer2018_400Parcels_7Networks"


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise requests.ConnectionError("offline")

    monkeypatch.setattr(requests.Session, "send", refuse)
    monkeypatch.setenv("FSLDIR", str(tmp_path / "fsl"))
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "nilearn"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NILEARN_SHARED_DATA", raising=False)


@pytest.fixture
def atlases(real_data):
    return real_data / "atlases"


def on_grid(path):
    return np.asarray(nib.load(path).dataobj).ravel("F")[MNI.indices]


def lay_out_as_fsl(folder, root, source, name):
    for path in source.iterdir():
        inner = "" if path.suffix == ".xml" else name
        folder.path(f"{root}/data/atlases/{inner}/{path.name}").symlink_to(path)


@pytest.mark.parametrize("root", ["fsl", "nilearn/fsl"])
def test_harvard_oxford_has_96_named_regions(folder, atlases, root):
    source = atlases / "harvard-oxford"
    lay_out_as_fsl(folder, root, source, "HarvardOxford")
    atlas = load_atlas("harvard-oxford", MNI, [])
    assert_array_equal(
        atlas.labels, on_grid(source / "HarvardOxford-cortl96-derived-thr25-2mm.nii.gz")
    )
    assert atlas.names == dict(pd.read_csv(source / "labels_96.tsv", sep="\t").to_numpy())
    assert len(atlas.regions()) == 96


def test_talairach_from_fsl(folder, atlases):
    lay_out_as_fsl(folder, "fsl", atlases / "talairach", "Talairach")
    notes = []
    atlas = load_atlas("talairach", MNI, notes)
    table = pd.read_csv(atlases / "talairach/labels.tsv", sep="\t")
    assert list(atlas.names) == table["index"][table["in_965"] == 1].tolist()
    assert atlas.names[8].endswith("Inferior Temporal Gyrus.Gray Matter.Brodmann area 20")
    assert len(atlas.regions()) == 843
    assert any("122 of the 965 parcels" in note for note in notes)
    # The transform is the right one: it puts FSL's copy back in the original's bounding box.
    image, whole = fetch_atlas("talairach")
    voxels = np.transpose(np.unravel_index(np.flatnonzero(whole.labels), image.shape, "F"))
    points = apply_affine(MNI_TO_TALAIRACH @ image.affine, voxels)
    box = [points.min(axis=0), points.max(axis=0)]
    np.testing.assert_allclose(box, [[-70, -102, -42], [70, 69, 67]], atol=3)


@pytest.mark.filterwarnings(r"ignore:\s*The following regions")  # that the slab lacks
def test_talairach_from_nilearns_levels(folder, atlases):
    """A stand-in for nilearn's download: a slab of FSL's copy, carried to Talairach space."""
    table = pd.read_csv(atlases / "talairach/labels.tsv", sep="\t", index_col="index")
    levels = [["*"] * 5, *table.iloc[:, :5].to_numpy().tolist()]
    names = np.array([".".join(words) for words in levels])
    path = atlases / "talairach/Talairach-labels-1mm.nii.gz"
    source = nib.load(path).slicer[:, :, 85:120]
    source = nib.Nifti1Image(np.int16(source.dataobj), MNI_TO_TALAIRACH @ source.affine)
    grid = nib.affines.from_matvec(np.eye(3), [-70, -102, 28])
    original = resample_img(source, grid, (141, 172, 3), "nearest", force_resample=True)
    cache = folder.path("nilearn/talairach_atlas/README").parent
    _separate_talairach_levels(original, levels, cache, verbose=0)
    notes = []
    atlas = load_atlas("talairach", MNI, notes)
    inside = atlas.labels != 0
    expected = names[on_grid(path.with_name("Talairach-labels-2mm.nii.gz"))[inside]]
    assert np.mean([atlas.names[label] for label in atlas.labels[inside]] == expected) > 0.85
    assert any("Lancaster" in note for note in notes)


def test_schaefer_in_volumes_and_on_fsaverage5(folder, atlases):
    source = atlases / "schaefer400"
    names = pd.read_csv(source / "labels.tsv", sep="\t", index_col="index")["label_7network"]
    cache = "nilearn/schaefer_2018"
    rows = "".join(f"{label}\t{name}\t1\t2\t3\t0\n" for label, name in names.items())
    folder.text(f"{cache}/{SCHAEFER}_order.txt", rows)
    volume = source / f"{SCHAEFER}_FSLMNI152_2mm.nii.gz"
    folder.path(f"{cache}/{SCHAEFER}_order_FSLMNI152_2mm.nii.gz").symlink_to(volume)
    atlas = load_atlas("schaefer400", MNI, [])
    assert_array_equal(atlas.labels, on_grid(volume))
    assert atlas.names == names.to_dict()
    for side in "lh", "rh":
        annotation = source / f"{side}.{SCHAEFER}_fsaverage5.annot"
        folder.path(f"{cache}/fsaverage5/{side}.{SCHAEFER}_order.annot").symlink_to(annotation)
    atlas = load_atlas("schaefer400", FSAVERAGE5, [])
    assert list(atlas.regions()) == list(atlas.names) == list(range(1, 401))
    assert (atlas.labels[:10242].max(), atlas.names[201]) == (200, names[201])


@pytest.mark.parametrize(
    ("name", "space", "message"),
    [
        ("harvard-oxford", MNI, "FSLDIR.*HarvardOxford-cort-maxprob-thr25-2mm.nii.gz"),
        ("talairach", MNI, "FSLDIR.*Talairach-labels-1mm.nii.gz and Talairach.xml"),
        ("schaefer400", MNI, f"{SCHAEFER}_order_FSLMNI152_2mm.nii.gz"),
        ("schaefer400", FSAVERAGE5, f"fsaverage5/lh.{SCHAEFER}_order.annot"),
        ("talairach", FSAVERAGE5, "is a volume, but"),
        ("talairach", VolumeSpace(MNI.indices, "native", MNI.shape, FSL), "MNI.*scanner"),
        ("aal", MNI, "one of: harvard-oxford, talairach, schaefer400"),
    ],
    ids=range(7),
)
def test_the_error_says_what_to_supply(name, space, message):
    with pytest.raises(InputError, match=message):
        load_atlas(name, space, [])


def test_a_missing_atlas_is_told_before_a_scan_is_read(folder):
    folder.text("study/sub-1/func/sub-1_task-a_desc-preproc_bold.nii", "")
    with pytest.raises(InputError, match=r"^The atlas schaefer400"):
        fmridecode.within(folder.root / "study", atlas="schaefer400")
