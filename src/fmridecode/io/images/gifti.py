"""GIFTI files, one for each hemisphere."""

import gzip
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, iterparse
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError

from fmridecode.data.surface import LEFT, RIGHT, UNSIDED, Sheet, Structure, spoken
from fmridecode.errors import InputError
from fmridecode.io import limits
from fmridecode.io.files import reading
from fmridecode.io.images.hemispheres import hemisphere_files
from fmridecode.io.images.image import damaged
from fmridecode.io.images.surfaces import SurfaceImage, surface_layout

GIFTI_EXTENSIONS = (".gii", ".gii.gz")

_SIDES = {"CortexLeft": LEFT, "CortexRight": RIGHT}
_DAMAGE = (
    ParseError,
    ExpatError,
    ImageFileError,
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    ValueError,
    LookupError,
)


@dataclass(frozen=True, eq=False)
class GiftiImage(SurfaceImage):
    files: tuple[Path, ...]

    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        indices = np.arange(self.size) if indices is None else indices
        values: np.ndarray = np.empty((self.n_volumes, len(indices)), dtype)
        first = 0
        for file, sheet in zip(self.files, self.layout.sheets, strict=True):
            arrays = [array.data for array in load_gifti(file).darrays]
            maps = [row for a in arrays if a is not None for row in np.atleast_2d(a.T)]
            if [row.shape for row in maps] != [(len(sheet),)] * self.n_volumes:
                raise damaged(file, "its arrays differ in size or number from what it claims")
            columns = np.flatnonzero((indices >= first) & (indices < first + len(sheet)))
            vertices = indices[columns] - first
            for target, row in zip(values, maps, strict=True):
                target[columns] = row.take(vertices)
            first += len(sheet)
        yield values


def open_gifti(path: Path) -> GiftiImage:
    """The file together with that of the other hemisphere."""
    files = hemisphere_files(path)
    sheets: list[Structure] = []
    counts = []
    for named, file in files.items():
        stated, n_vertices, n_maps = _read_header(file)
        if UNSIDED not in (named, stated) and named != stated:
            raise InputError(
                f"{file} is named as the {spoken(named)}, but says that it is the "
                f"{spoken(stated)}. Put the true one in its name, as hemi-L or hemi-R."
            )
        side = stated if named == UNSIDED else named
        sheets.append(Sheet(side, np.arange(n_vertices), n_vertices))
        counts.append(n_maps)
    paths = tuple(files.values())
    if len(set(counts)) > 1:
        raise InputError(
            f"{paths[0]} has {counts[0]} volumes, but {paths[1].name} has {counts[1]}. "
            "Both hemispheres need the same."
        )
    layout = surface_layout(path, sheets)
    return GiftiImage(paths[0], counts[0], None, layout.name, layout, paths)


def load_gifti(path: Path) -> Any:
    with reading(path):
        try:
            return nib.GiftiImage.from_filename(path)
        except _DAMAGE as error:
            raise damaged(path, "it is not valid GIFTI") from error


def _read_header(path: Path) -> tuple[str, int, int]:
    """The hemisphere, vertices and maps. nibabel would decode every array to tell these."""
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with reading(path), opener(path, "rb") as stream:
        try:
            elements = iterparse(stream, ("start",))
            _, root = next(elements)
            if not any(element.tag == "Data" for _, element in elements):
                raise ValueError("no data")
            first = root.findall("DataArray")[0].attrib
            shape = [int(first[f"Dim{axis}"]) for axis in range(int(first["Dimensionality"]))]
            n_vertices = shape[0]
            n_maps = int(root.attrib["NumberOfDataArrays"]) * math.prod(shape[1:])
        except _DAMAGE as error:
            raise damaged(path, "it has no valid GIFTI header") from error
    if first.get("Intent") in ("NIFTI_INTENT_POINTSET", "NIFTI_INTENT_TRIANGLE"):
        raise InputError(f"{path} is a mesh, not values on one. Give a .func.gii or .label.gii.")
    if first.get("Intent") == "NIFTI_INTENT_NODE_INDEX":
        raise InputError(f"{path} lists only some vertices. Save it with a value for each.")
    if not (0 < n_vertices <= limits.MAX_VERTICES and 0 < n_maps <= limits.MAX_VOLUMES):
        raise InputError(
            f"{path} claims {n_maps:,} volumes of {n_vertices:,} vertices; the limits are "
            f"{limits.MAX_VOLUMES:,} and {limits.MAX_VERTICES:,}. Its header may be damaged."
        )
    meta = {entry.findtext("Name"): entry.findtext("Value") for entry in root.iter("MD")}
    return _SIDES.get(meta.get("AnatomicalStructurePrimary") or "", UNSIDED), n_vertices, n_maps
