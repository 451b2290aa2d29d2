"""The regions that are scored one by one, as columns of a subject's space."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fmridecode.data.atlas import Atlas, whole_labels
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.io.atlases.labels import atlas_files, note_other_version, read_names
from fmridecode.io.atlases.named import surface_atlas_file, volume_atlas
from fmridecode.io.atlases.region_sources import (
    RegionSource,
    are_shared,
    for_subject,
    region_sources,
)
from fmridecode.io.atlases.surface_labels import annotation_labels, image_labels
from fmridecode.io.images.cifti import CiftiImage
from fmridecode.io.images.files import Image, main_file, open_image
from fmridecode.io.images.gifti import GiftiImage
from fmridecode.io.images.nifti import VolumeImage
from fmridecode.io.images.surfaces import values_on
from fmridecode.io.masks import as_mask, overlay
from fmridecode.io.notes import listing, note

__all__ = ["are_shared", "for_subject", "load_regions", "region_files"]


@dataclass(frozen=True, eq=False)
class _Placed:
    """A source's label at each column, and the name of each of its regions. A mask has none."""

    source: RegionSource
    labels: np.ndarray
    names: dict[int, str] | None


def load_regions(rois: Any, subject: str, space: Space, notes: list[str]) -> dict[str, np.ndarray]:
    """Each region's columns by its name, in the order of `rois` and then of the labels."""
    reader = _Reader(space, notes)
    placed = [reader.place(source) for source in _sources(rois, subject)]
    reader.note_resampling()
    regions: dict[str, np.ndarray] = {}
    empty = []
    for own, names in zip(placed, _distinct_names(placed), strict=True):
        inside = np.flatnonzero(own.labels)
        members = Atlas(own.labels[inside]).regions() if len(inside) else {}
        for label, name in names.items():
            if label in members:
                regions[name] = inside[members[label]]
            else:
                empty.append(name)
    if not regions:
        raise InputError(
            f"No region of --rois ({listing(own.source.title for own in placed)}) has a voxel in "
            f"the data of {subject}. Check that they are in the space of the data, and inside "
            "any --mask or --atlas."
        )
    if empty:
        note(notes, f"Regions left out, with no voxel in the data: {listing(empty, 30)}.")
    return regions


def region_files(rois: Any, subject: str) -> list[Path]:
    """All that is read for a subject's regions, once their headers have passed."""
    files = []
    for source in region_sources(rois, subject):
        if not isinstance(source.given, str | np.ndarray):
            files += atlas_files(source.given)
    return list(dict.fromkeys(files))


def _sources(rois: Any, subject: str) -> list[RegionSource]:
    """A label file is read with the other hemisphere's, so one of the two is enough."""
    sources: dict[Hashable, RegionSource] = {}
    for number, source in enumerate(region_sources(rois, subject)):
        given = source.given
        paired = isinstance(given, Path) and given.name.endswith((".annot", ".label.gii"))
        sources.setdefault(main_file(given) if paired and not source.named else number, source)
    return list(sources.values())


class _Reader:
    """Lays regions on a space. Files on one grid share the step from it to the columns."""

    def __init__(self, space: Space, notes: list[str]) -> None:
        self._space, self._notes = space, notes
        self._places: dict[Hashable, tuple[np.ndarray, bool]] = {}
        self._resampled: list[str] = []

    def place(self, source: RegionSource) -> _Placed:
        given, space = source.given, self._space
        if isinstance(given, np.ndarray):
            whole, is_mask = _labels_or_mask(np.nan_to_num(given.astype(float)), {}, source.title)
            labels = whole.labels[_vector_places(given, source.title, space)]
        elif isinstance(given, str) and isinstance(space, VolumeSpace):
            volume, whole = volume_atlas(given, space.name, self._notes)
            labels = self._on_columns(volume, whole.labels)
            is_mask = False
        elif isinstance(given, str):
            return self.place(replace(source, given=surface_atlas_file(given, space)))
        elif isinstance(given, Path) and given.suffix == ".annot":
            layout, whole = annotation_labels(given)
            places = values_on(layout, np.arange(1, len(layout) + 1), space, given)
            labels = _at(whole.labels, places)
            is_mask = False
        else:
            image = open_image(given)
            whole, is_mask = _from_image(image, given)
            labels = self._on_columns(image, whole.labels)
            if isinstance(image, VolumeImage) and isinstance(space, VolumeSpace) and not is_mask:
                note_other_version(image, space, self._notes)
        return _Placed(source, labels, None if is_mask else _label_names(whole))

    def note_resampling(self) -> None:
        if self._resampled:
            files = listing(dict.fromkeys(self._resampled))
            note(self._notes, f"Resampled to the data's grid by nearest neighbour: {files}.")

    def _on_columns(self, image: Image, labels: np.ndarray) -> np.ndarray:
        """Only the field of view must overlap the data: a small region may well lie outside."""
        key = image.grid_key, image.space_name, "MNI" in image.path.name
        if key not in self._places:
            resampling: list[str] = []
            places = overlay(image, np.arange(1, image.size + 1), self._space, resampling)
            self._places[key] = places, bool(resampling)
        places, resampled = self._places[key]
        if resampled:
            self._resampled.append(image.path.name)
        return _at(labels, places)


def _at(labels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`places` count from 1, and are 0 where a column lies outside the file."""
    found = labels[places - 1]
    found[places == 0] = 0
    return found


def _from_image(image: Image, given: Any) -> tuple[Atlas, bool]:
    if not isinstance(image, GiftiImage | CiftiImage):
        names = read_names(given) if isinstance(given, Path) else {}
        return _labels_or_mask(image.volume(), names, image.path)
    if given.name.endswith((".label.gii", ".dlabel.nii")):
        return image_labels(image)[1], False
    whole, is_mask = _labels_or_mask(image.volume(), {}, image.path)
    if isinstance(image, GiftiImage):
        # Unlike a label file, this one stands for its own hemisphere alone.
        for file, (columns, _) in zip(image.files, image.layout.pieces(), strict=True):
            if file != given:
                whole.labels[columns] = 0
    return whole, is_mask


def _labels_or_mask(values: np.ndarray, names: dict[int, str], path: Any) -> tuple[Atlas, bool]:
    """The regions, and whether they are one mask. With names, even a lone label is no mask."""
    marked = np.flatnonzero(values != 0)
    inside = None if names else as_mask(values[marked])
    if inside is not None:
        mask = np.zeros(len(values), bool)
        mask[marked] = inside
        return Atlas(mask), True
    labels = np.zeros(len(values), np.int32)
    try:
        labels[marked] = whole_labels(np.append(values[marked], 0), path)[:-1]
        graded = len(marked) > 0 and not labels.any()
    except InputError:
        graded = True
    if graded:
        raise InputError(
            f"{path} holds graded values from {values.min():.3g} to {values.max():.3g}, like a "
            "probability map, so it is neither a mask nor a label image. Threshold it, as with "
            "nilearn.image.binarize_img(image, threshold=0.5). If it held labels, resample them "
            "by nearest neighbour."
        )
    return Atlas(labels, names), False


def _vector_places(vector: np.ndarray, title: str, space: Space) -> np.ndarray:
    if isinstance(space, VolumeSpace) and sum(n > 1 for n in space.shape) > 1:
        raise InputError(
            f"The region {title} is a vector, but the data are images. Give an image, such as "
            "nibabel.Nifti1Image(array, affine)."
        )
    if len(vector) != (n_columns := len(space.whole())):
        raise InputError(
            f"The region {title} has {len(vector):,} values, but the data have {n_columns:,} "
            "columns. Give True or False, or a label, for every column."
        )
    return space.indices


def _label_names(whole: Atlas) -> dict[int, str]:
    """Also of labels that only the table has, since other subjects' files may hold them."""
    labels = {*np.unique(whole.labels[whole.labels != 0]).tolist(), *whole.names} - {0}
    names = {label: whole.names.get(label) or str(label) for label in sorted(labels)}
    uses = Counter(names.values())
    return {k: f"{name} ({k})" if uses[name] > 1 else name for k, name in names.items()}


def _distinct_names(placed: list[_Placed]) -> list[dict[int, str]]:
    """Where one name of a label file clashes, all carry its title, whichever a subject lacks."""
    plain = [{1: own.source.title} if own.names is None else own.names for own in placed]
    uses = Counter(name for names in plain for name in names.values())
    distinct = []
    for own, names in zip(placed, plain, strict=True):
        clashes = any(uses[name] > 1 for name in names.values())
        if own.names is not None and (clashes or own.source.named):
            names = {label: f"{own.source.title}:{name}" for label, name in names.items()}
        distinct.append(names)
    return distinct
