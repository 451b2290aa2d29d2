"""Which voxels become columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.io.images.files import Image, open_image
from fmridecode.io.images.nifti import VolumeImage
from fmridecode.io.limits import MAX_VALUES
from fmridecode.io.notes import note

NO_MASK = "There is no mask"
_LEAST_OVERLAP = 0.2
_LEAST_USABLE = 0.05
_ROUND_OFF = 0.005  # of a mask's value: more than one step of a scaled byte
_LEAST_FLAT = 8  # fewer voxels may be equal by chance
_PROBES = 64


def overlay(image: Image, volume: np.ndarray, space: Space, notes: list[str]) -> np.ndarray:
    """A mask's or an atlas's value at each column, provided that the two belong together."""
    if not volume.any():
        raise InputError(f"{image.path} is empty: all its voxels are 0. Give another file.")
    if not isinstance(image, VolumeImage):
        return image.nearest(volume, space)
    if not isinstance(space, VolumeSpace):
        raise InputError(
            f"{image.path} is a volume, but the data are on a surface. Give a GIFTI or CIFTI file "
            "or, for an atlas, an .annot file."
        )
    same_grid = image.shares_grid(space)
    in_template = image.space_name in ("MNI152", "Talairach") or "MNI" in image.path.name
    if space.name == "native" and in_template and not same_grid:
        raise InputError(
            f"{image.path} is in a template's space (MNI), but the data are in the subject's own "
            "(scanner) space. Use data in MNI space, or warp this file to the subject."
        )
    values = image.nearest(volume, space)
    # Against the smaller of the two, so that a small region or a thin slab is fine.
    smaller = min(len(space), np.count_nonzero(volume) / image.voxels_per_column(space))
    overlap = np.count_nonzero(values) / smaller
    if overlap < _LEAST_OVERLAP:
        raise InputError(
            f"{image.path} barely overlaps the data ({overlap:.0%}). "
            "They are probably in different spaces: give a file in the space of the data."
        )
    if not same_grid:
        note(notes, f"{image.path.name} was resampled to the data's grid by nearest neighbour.")
    return values


def within_masks(
    space: Space, masks: Sequence[Path], notes: list[str], chosen: bool = True
) -> Space:
    """A `chosen` file must prove to be a mask; a derivative's own is one by its name."""
    for path in masks:
        image = open_image(path)
        volume = _binary(image.volume(), image.path) if chosen else image.volume()
        space = space.subset(overlay(image, volume, space, notes) != 0)
    return space


def _binary(volume: np.ndarray, path: Path) -> np.ndarray:
    """True inside a mask, which holds 0 and one other value, up to round-off."""
    values = np.unique(volume)
    whole = np.rint(values)
    labels = np.unique(whole[whole != 0])
    if len(labels) > 1 and np.abs(values - whole).max() <= _ROUND_OFF:
        raise InputError(
            f"{path} is a label image with {len(labels):,} labels, not a mask. Give it to --rois "
            "or --atlas, or pick the labels that you want into an image of 0 and 1. If its "
            "values are percentages, threshold it."
        )
    if (inside := as_mask(volume)) is None:
        raise InputError(
            f"{path} holds graded values from {values[0]:.3g} to {values[-1]:.3g}, like a "
            "probability map, so it is not a mask. Threshold it, as with "
            "nilearn.image.binarize_img(image, threshold=0.5), and give the result to --mask."
        )
    return inside


def as_mask(values: np.ndarray) -> np.ndarray | None:
    """None unless the values are 0 and one other, up to round-off."""
    sizes = np.abs(values)
    peak = values[sizes.argmax()] if len(values) else 0
    if (np.minimum(sizes, np.abs(values - peak)) > _ROUND_OFF * abs(peak)).any():
        return None
    return sizes > abs(peak) / 2


def within_signal(space: Space, subjects: Sequence[Sequence[Image]], notes: list[str]) -> Space:
    """Where every subject's images vary. An extra pass, so that no background is ever held."""
    n_voxels = len(space)
    for images in subjects:
        low, high = np.full((2, len(space)), np.nan, np.float32)
        for image in images:
            for chunk in image.chunks(space):
                low = np.fmin(low, np.fmin.reduce(chunk))
                high = np.fmax(high, np.fmax.reduce(chunk))
        space = space.subset(low < high)
        if not len(space):
            raise InputError(
                f"Every voxel is NaN or constant in the maps or volumes from {images[0].path}. "
                "Decoding needs several that differ."
            )
    sentence = f"{NO_MASK}, so all {len(space):,} voxels that vary are used"
    if n_left := n_voxels - len(space):
        sentence += f", and {n_left:,} that are NaN or constant are left out"
    note(notes, f"{sentence}. --mask gives one.")
    return space


def check_fits(subject: str, n_volumes: int, space: Space) -> None:
    if n_volumes * len(space) > MAX_VALUES:
        raise InputError(
            f"{subject} has {n_volumes:,} volumes of {len(space):,} voxels, over the limit of "
            f"{MAX_VALUES * 4 >> 30} GB. Give a smaller --mask."
        )


def blank_rows(values: np.ndarray) -> np.ndarray:
    """(n_rows,) True for rows without any finite value, or with the same one throughout."""
    probes = values[:, :: max(1, values.shape[1] // _PROBES)]
    probes = np.where(np.isfinite(probes), probes, np.nan)
    blank = ~(np.fmin.reduce(probes, axis=1) < np.fmax.reduce(probes, axis=1))
    for row in np.flatnonzero(blank):
        finite = values[row, np.isfinite(values[row])]
        flat = len(finite) >= _LEAST_FLAT and finite.min() == finite.max()
        blank[row] = flat or not len(finite)
    return blank


def column_faults(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(2, n_columns) bool: not finite somewhere; constant over the given rows."""
    missing = ~(np.isfinite(values.min(axis=0)) & np.isfinite(values.max(axis=0)))
    constant = values[rows[0]] == values[rows[-1]]
    suspects = np.flatnonzero(constant)
    constant[suspects] = (values[np.ix_(rows, suspects)] == values[rows[0], suspects]).all(axis=0)
    return np.stack([missing, constant])


def usable_columns(faults: np.ndarray, subject: str, notes: list[str]) -> np.ndarray:
    missing, constant = faults
    usable = ~(missing | constant)
    counts = f"{missing.sum():,} with NaN values and {(constant & ~missing).sum():,} constant"
    if usable.mean() < _LEAST_USABLE:
        raise InputError(
            f"The mask barely overlaps the signal of {subject}: of its {len(usable):,} voxels "
            f"there are {counts}. Check the images, and that the mask is in their space."
        )
    if not usable.all():
        note(notes, f"Voxels left out, of {len(usable):,} in the mask: {counts}.")
    return usable


def keep_columns(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """`values[:, usable]`, written over `values` so that no second copy is needed."""
    if usable.all():
        return values
    shape = len(values), np.count_nonzero(usable)
    kept = values.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    for source, target in zip(values, kept, strict=True):
        target[:] = source[usable]
    return kept
