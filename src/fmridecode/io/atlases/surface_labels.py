"""Parcels on a surface: FreeSurfer annotations, GIFTI label files and CIFTI dlabel files."""

import re
from pathlib import Path

import numpy as np
from nibabel.freesurfer import read_annot

from fmridecode.data.atlas import Atlas, whole_labels
from fmridecode.data.surface import Sheet, Structure, SurfaceSpace, spoken
from fmridecode.io.files import reading
from fmridecode.io.images.cifti import CiftiImage
from fmridecode.io.images.gifti import GiftiImage, load_gifti
from fmridecode.io.images.hemispheres import hemisphere_files
from fmridecode.io.images.image import damaged
from fmridecode.io.images.surfaces import surface_layout

_NO_REGION = re.compile(r"(.*[_ .-])?(unknown|medial[_ .]?wall)|\?\?\?|background", re.IGNORECASE)


def annotation_labels(path: Path) -> tuple[SurfaceSpace, Atlas]:
    sheets: list[Structure] = []
    halves = []
    for side, file in hemisphere_files(path).items():
        with reading(file), np.errstate(over="ignore"):
            try:
                labels, _, names = read_annot(file)
            except Exception as error:  # nibabel raises no narrower kind for a bad colour table
                raise damaged(file, "it is not a FreeSurfer annotation") from error
        sheets.append(Sheet(side, np.arange(len(labels)), len(labels)))
        decoded = dict(enumerate(name.decode(errors="replace") for name in names))
        halves.append(_regions_only(np.maximum(labels, 0), decoded))
    layout = surface_layout(path, sheets)
    return layout, _joined(layout, halves)


def image_labels(image: GiftiImage | CiftiImage) -> tuple[SurfaceSpace, Atlas]:
    labels = whole_labels(image.volume(), image.path)
    if isinstance(image, CiftiImage):
        return image.layout, _regions_only(labels, image.names)
    halves = []
    for file, (columns, _) in zip(image.files, image.layout.pieces(), strict=True):
        table = load_gifti(file).labeltable.labels
        names = {int(entry.key): getattr(entry, "label", None) or "" for entry in table}
        halves.append(_regions_only(labels[columns], names))
    return image.layout, _joined(image.layout, halves)


def _regions_only(labels: np.ndarray, names: dict[int, str]) -> Atlas:
    outside = [0, *(label for label, name in names.items() if _NO_REGION.fullmatch(name or ""))]
    labels = np.where(np.isin(labels, outside), 0, labels).astype(np.int32)
    used = set(np.unique(labels).tolist()) - {0}
    return Atlas(labels, {label: name for label, name in names.items() if name and label in used})


def _joined(layout: SurfaceSpace, halves: list[Atlas]) -> Atlas:
    """Each file counts on its own, so numbers and names that both use are told apart."""
    if len(halves) == 1:
        return halves[0]
    left, right = halves
    clash = np.intersect1d(left.labels, right.labels).any()
    shift = int(left.labels.max() - min(right.labels.min(), 0)) if clash else 0
    alike = set(left.names.values()) & set(right.names.values())
    names = {
        label + offset: f"{spoken(sheet.name).split()[0].title()} {name}" if name in alike else name
        for sheet, half, offset in zip(layout.sheets, halves, (0, shift), strict=True)
        for label, name in half.names.items()
    }
    return Atlas(np.concatenate([left.labels, right.labels + shift * (right.labels != 0)]), names)
