"""Atlases, by file or by name, as labels on the columns of a space."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from fmridecode.data.atlas import Atlas, whole_labels
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.io.atlases.named import is_name, surface_atlas_file, volume_atlas
from fmridecode.io.atlases.surface_labels import annotation_labels, image_labels
from fmridecode.io.images.cifti import CiftiImage
from fmridecode.io.images.files import image_files, open_image
from fmridecode.io.images.gifti import GiftiImage
from fmridecode.io.images.nifti import VolumeImage, mni_version
from fmridecode.io.images.surfaces import values_on
from fmridecode.io.masks import overlay
from fmridecode.io.notes import listing, note
from fmridecode.io.tables import numbers, read_table

_MNI_VERSION = re.compile(r"MNI(152N?Lin|305|Colin|Pediatric|Infant)[A-Za-z0-9]*")


def load_atlas(source: Any, space: Space, notes: list[str]) -> Atlas:
    """The labels at each column, with the regions' names where the atlas has them."""
    title = Path(source).name if isinstance(source, str | Path) else "the atlas"
    if not isinstance(source, str | Path):
        image = open_image(source)
        whole = Atlas(whole_labels(image.volume(), image.path))
        labels = overlay(image, whole.labels, space, notes)
    elif not is_name(source):
        whole, labels = _from_file(Path(source), space, notes)
    elif isinstance(space, VolumeSpace):
        image, whole = volume_atlas(str(source), space.name, notes)
        labels = overlay(image, whole.labels, space, notes)
    else:
        whole, labels = _from_file(surface_atlas_file(str(source), space), space, notes)
    names = whole.names
    parcels = np.unique(whole.labels[whole.labels != 0])
    if lost := np.setdiff1d(parcels, labels).tolist():
        named = (f"{label} ({names[label]})" if label in names else label for label in lost)
        note(
            notes,
            f"{len(lost)} of the {len(parcels)} parcels of {title} have no voxel in the data: "
            f"{listing(named, 30)}.",
        )
    if outside := np.count_nonzero(labels == 0):
        note(notes, f"{outside:,} of {len(labels):,} voxels lie in no parcel of {title}.")
    return Atlas(labels.astype(np.int32), names)


def atlas_files(source: Any) -> list[Path]:
    """All that is read of an atlas, a file or an image in memory, once its header has passed."""
    if not isinstance(source, str | Path):
        open_image(source)
        return []
    path = Path(source)
    if path.suffix == ".annot":
        annotation_labels(path)
    else:
        open_image(path)
    return [*image_files(path), *filter(Path.exists, [_names_file(path)])]


def _from_file(path: Path, space: Space, notes: list[str]) -> tuple[Atlas, np.ndarray]:
    """The atlas on its own grid, and its labels on the space."""
    if path.suffix == ".annot":
        layout, whole = annotation_labels(path)
    elif isinstance(image := open_image(path), GiftiImage | CiftiImage):
        layout, whole = image_labels(image)
    else:
        whole = Atlas(whole_labels(image.volume(), path), read_names(path))
        if isinstance(image, VolumeImage) and isinstance(space, VolumeSpace):
            note_other_version(image, space, notes)
        return whole, overlay(image, whole.labels, space, notes)
    return whole, values_on(layout, whole.labels, space, path)


def note_other_version(image: VolumeImage, space: VolumeSpace, notes: list[str]) -> None:
    """A name says which MNI template is meant; failing that, the field of view hints at it."""
    named = _MNI_VERSION.search(image.path.name)
    if not named and image.shares_grid(space):
        return
    own = named[0] if named else mni_version(image.shape, image.affine)
    data = space.name if space.name != "MNI152" else mni_version(space.shape, space.affine)
    if (
        own
        and data
        and data.startswith("MNI")
        and not (own.startswith(data) or data.startswith(own))
    ):
        note(
            notes,
            f"By its {'name' if named else 'grid'}, {image.path.name} is in {own}, but the data "
            f"are in {data}. It was not warped, so the borders of its regions are approximate.",
        )


def _names_file(image: Path) -> Path:
    return image.with_name(image.name.removesuffix(".gz")).with_suffix(".tsv")


def read_names(image: Path) -> dict[int, str]:
    path = _names_file(image)
    if not path.exists():
        return {}
    table = read_table(path, ("index", "name"))
    labels = numbers(table, "index", path).dropna()
    wrong = labels[(labels % 1 != 0) | labels.duplicated()]
    if len(wrong):
        raise InputError(
            f"{path}, row {wrong.index[0]}: the index {wrong.iloc[0]:g} is not a whole number, or "
            "is in a row above too. Give each label one row."
        )
    return {int(label): table.at[row, "name"] for row, label in labels.items()}
