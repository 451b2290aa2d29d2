"""Atlases by name. They come from FSL's folder or nilearn's, and are never bundled."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from fmridecode.data.atlas import Atlas, whole_labels
from fmridecode.data.space import Space
from fmridecode.data.surface import SurfaceSpace
from fmridecode.errors import InputError
from fmridecode.io.files import reading
from fmridecode.io.images.image import damaged
from fmridecode.io.images.nifti import VolumeImage, open_volume, space_of_grid
from fmridecode.io.notes import listing, note

# Lancaster et al. (2007), icbm_fsl2tal: from FSL's MNI152 to Talairach coordinates.
MNI_TO_TALAIRACH = np.array(
    [
        [0.9464, 0.0034, -0.0026, -1.0680],
        [-0.0083, 0.9479, -0.0580, -1.0239],
        [0.0053, 0.0617, 0.9010, 3.1883],
        [0, 0, 0, 1],
    ]
)
_FSL_SPACE = "MNI152NLin6Asym"
_HARVARD_OXFORD = "cort-maxprob-thr25-2mm"
_TALAIRACH_LEVELS = ("hemisphere", "lobe", "gyrus", "tissue", "ba")
_SCHAEFER = "Schaefer2018_400Parcels_7Networks_order"
_SCHAEFER_HOME = "the Schaefer2018_LocalGlobal parcellations of github.com/ThomasYeoLab/CBIG"
_SCHAEFER_MESHES = {10242: "fsaverage5", 40962: "fsaverage6", 163842: "fsaverage"}

Source = tuple[VolumeImage, Atlas]  # a grid, and the label of each of its voxels


def is_name(source: object) -> bool:
    """Whether `source` names an atlas, not a file. An unknown name raises InputError."""
    if not isinstance(source, str) or Path(source).suffix or Path(source).name != source:
        return False
    if source not in _READERS:
        raise InputError(
            f"There is no atlas {source!r}. Give a file, or one of: {listing(_READERS)}."
        )
    return True


def fetch_atlas(name: str) -> Source:
    """Downloaded if need be, and read once for all subjects."""
    folders = ("FSLDIR", "NILEARN_SHARED_DATA", "NILEARN_DATA", "HOME")
    return _fetched(name, tuple(map(os.environ.get, folders)))


@lru_cache(maxsize=1)
def _fetched(name: str, folders: tuple[str | None, ...]) -> Source:
    return _READERS[name]()


def check_atlas_space(name: str, space_name: str | None) -> None:
    if space_name and not re.match("MNI(152|305|Colin|$)|Talairach", space_name):
        where = "the subject's own (scanner) space" if space_name == "native" else space_name
        raise InputError(
            f"The atlas {name} is for data in MNI space, but these are in {where}. Choose an MNI "
            "--space, give --atlas a file in the space of the data, or leave the option out."
        )


def volume_atlas(name: str, space_name: str | None, notes: list[str]) -> Source:
    """The atlas, placed in the coordinates of the data."""
    check_atlas_space(name, space_name)
    image, atlas = fetch_atlas(name)
    note(notes, f"The atlas {name} was read from {image.path.parent}.")
    if space_name is None:
        note(notes, f"The files do not name their space. For {name}, it is taken to be MNI.")
    if (image.space_name == "Talairach") != (space_name == "Talairach"):
        move = MNI_TO_TALAIRACH if space_name == "Talairach" else np.linalg.inv(MNI_TO_TALAIRACH)
        note(
            notes,
            f"{name} was carried between Talairach and MNI space by the affine transform of "
            "Lancaster et al. (2007), so the borders of its regions are approximate.",
        )
        return replace(image, affine=move @ image.affine), atlas
    if space_name not in (None, "MNI152", "Talairach", _FSL_SPACE):
        note(
            notes,
            f"{name} is drawn on {_FSL_SPACE} and was not warped to {space_name}, so the borders "
            "of its regions are approximate.",
        )
    return image, atlas


def surface_atlas_file(name: str, space: Space) -> Path:
    """nilearn downloads no parcels on surfaces, but its folder is the place to keep them."""
    assert isinstance(space, SurfaceSpace)
    if name != "schaefer400":
        raise InputError(
            f"The atlas {name} is a volume, but the data are on a surface. Give --atlas "
            "schaefer400, or an .annot, .label.gii or .dlabel.nii file."
        )
    from nilearn.datasets.utils import get_data_dirs

    size = max((sheet.n_vertices for sheet in space.sheets), default=0)
    mesh = _SCHAEFER_MESHES.get(size)
    if (mesh is None and size != 32492) or space.name in ("native", "onavg"):
        raise InputError(
            f"schaefer400 exists on fsaverage5, fsaverage6, fsaverage and fsLR 32k, but not on "
            f"this surface ({space.describe()}). Give --atlas a file on it, or another --space."
        )
    file = f"{mesh}/lh.{_SCHAEFER}.annot" if mesh else f"{_SCHAEFER}.dlabel.nii"
    paths = [Path(folder, "schaefer_2018", file) for folder in get_data_dirs()]
    for path in paths:
        if path.exists():
            return path
    raise InputError(
        f"schaefer400 cannot be downloaded for surfaces. Get {file}"
        f"{' and its rh. twin' if mesh else ''} from {_SCHAEFER_HOME}, and give it to --atlas "
        f"or put it at {paths[0]}."
    )


def _harvard_oxford() -> Source:
    """Cortical region k becomes 2k - 1 on the left (x <= 0) and 2k on the right."""
    file = f"HarvardOxford/HarvardOxford-{_HARVARD_OXFORD}.nii.gz"
    if (path := _in_fsl(file)) is None:
        from nilearn.datasets import fetch_atlas_harvard_oxford

        remedy = (
            f"Set FSLDIR to a folder whose data/atlases holds FSL's {file} and "
            "HarvardOxford-Cortical.xml"
        )
        with _downloading("harvard-oxford", remedy):
            path = Path(fetch_atlas_harvard_oxford(_HARVARD_OXFORD, verbose=0).filename)
    image, labels = _read(path)
    grid = image.grid()
    labels[grid.indices] = np.maximum(2 * labels[grid.indices] - (grid.coordinates[:, 0] <= 0), 0)
    names = {
        2 * index + number: f"{side} {name}"
        for index, name in _fsl_names(path.parents[1] / "HarvardOxford-Cortical.xml").items()
        for number, side in ((1, "Left"), (2, "Right"))
    }
    return image, Atlas(labels, names)


def _talairach() -> Source:
    """The full five-level labels of the left and right cerebrum."""
    files = [f"Talairach/Talairach-labels-{size}mm.nii.gz" for size in (1, 2)]
    if path := next(filter(None, map(_in_fsl, files)), None):
        image, labels = _read(path)
        names = _fsl_names(path.parents[1] / "Talairach.xml")
    else:
        image, labels, names = _talairach_from_levels(
            f"Set FSLDIR to a folder whose data/atlases holds FSL's {files[0]} and Talairach.xml"
        )
    cerebrum = ("Left Cerebrum.", "Right Cerebrum.")
    names = {label: name for label, name in names.items() if name.startswith(cerebrum)}
    return image, Atlas(labels * np.isin(labels, list(names)), names)


def _talairach_from_levels(remedy: str) -> tuple[VolumeImage, np.ndarray, dict[int, str]]:
    """nilearn keeps only an image per level. Each combination of the five is one full label."""
    from nilearn.datasets import fetch_atlas_talairach

    with _downloading("talairach", remedy):
        levels = [fetch_atlas_talairach(level, verbose=0) for level in _TALAIRACH_LEVELS]
    images, digits = zip(*(_read(Path(level.maps.get_filename())) for level in levels), strict=True)
    words = [["*", *level.labels[1:]] for level in levels]
    counts = [len(own) for own in words]
    codes, labels = np.unique(np.ravel_multi_index(digits, counts), return_inverse=True)
    names = {
        label: ".".join(own[digit] for own, digit in zip(words, combination, strict=True))
        for label, combination in enumerate(np.transpose(np.unravel_index(codes, counts)))
    }
    space_name = space_of_grid(images[0].shape, images[0].affine) or "Talairach"
    return replace(images[0], space_name=space_name), labels.astype(np.int32), names


def _schaefer() -> Source:
    from nilearn.datasets import fetch_atlas_schaefer_2018

    remedy = f"Get {_SCHAEFER}_FSLMNI152_2mm.nii.gz from {_SCHAEFER_HOME}, and give it to --atlas"
    with _downloading("schaefer400", remedy):
        fetched = fetch_atlas_schaefer_2018(400, yeo_networks=7, resolution_mm=2, verbose=0)
    image, labels = _read(Path(fetched.maps))
    return image, Atlas(labels, dict(enumerate(map(str, fetched.labels[-400:]), 1)))


_READERS = {"harvard-oxford": _harvard_oxford, "talairach": _talairach, "schaefer400": _schaefer}


def _in_fsl(file: str) -> Path | None:
    folder = os.environ.get("FSLDIR")
    path = Path(folder, "data", "atlases", file) if folder else None
    return path if path and path.exists() else None


def _read(path: Path) -> tuple[VolumeImage, np.ndarray]:
    image = open_volume(path)
    return replace(image, space_name=_FSL_SPACE), whole_labels(image.volume(), path)


def _fsl_names(path: Path) -> dict[int, str]:
    with reading(path):
        try:
            labels = ElementTree.parse(path).iter("label")
            return {int(label.attrib["index"]): (label.text or "").strip() for label in labels}
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            raise damaged(path, "it is not a list of FSL's labels") from error


@contextmanager
def _downloading(name: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the network, the disk and each parser have their own
        raise InputError(
            f"The atlas {name} is not intact in nilearn's data folder ($NILEARN_DATA or "
            f"~/nilearn_data), and could not be downloaded ({type(error).__name__}). {remedy}; "
            "or run once with a network."
        ) from error
