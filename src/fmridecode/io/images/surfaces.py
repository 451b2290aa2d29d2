"""Images on surfaces, and the step from one file's vertices to another's."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fmridecode.data.space import Space
from fmridecode.data.surface import Nucleus, Sheet, Structure, SurfaceSpace, spoken
from fmridecode.errors import InputError
from fmridecode.io.images.image import Image
from fmridecode.io.images.nifti import voxel_indices

_TEMPLATES = re.compile(r"(?<![a-zA-Z])(fsaverage|fsnative|fs_?LR|onavg)")


@dataclass(frozen=True, eq=False)
class SurfaceImage(Image):
    """`layout` has a column for each value of a volume."""

    layout: SurfaceSpace

    @property
    def size(self) -> int:
        return len(self.layout)

    @property
    def grid_key(self) -> Hashable:
        fields, arrays = replace(self.layout, name=None).to_archive()
        return repr(fields), *(array.tobytes() for array in arrays.values())

    def grid(self, name: str | None = None) -> SurfaceSpace:
        return replace(self.layout, name=name or self.space_name)

    def nearest(self, volume: np.ndarray, space: Space) -> np.ndarray:
        return values_on(self.layout, volume, space, self.path)

    def _indices_of(self, space: Space) -> np.ndarray | None:
        # Also with more structures: or a run that lacks a hemisphere would cost the others theirs.
        if not isinstance(space, SurfaceSpace) or _names(space) != _names(self.layout):
            return None
        indices = _lookup(self.layout, space)
        return None if (indices < 0).any() else indices


def surface_layout(path: Path, structures: list[Structure], cifti: bool = False) -> SurfaceSpace:
    """No header names the template, so it is taken from the file's name."""
    found = _TEMPLATES.search(path.name)
    name = found[1].replace("_", "").replace("fsnative", "native") if found else None
    indices = np.arange(sum(map(len, structures)))
    return SurfaceSpace(indices, name, tuple(structures), "cifti" if cifti else "gifti")


def values_on(layout: SurfaceSpace, values: np.ndarray, space: Space, path: Path) -> np.ndarray:
    """A mask's or an atlas's `values` at each column; 0 where it has none."""
    if not isinstance(space, SurfaceSpace):
        raise InputError(f"{path} is on a surface, but the data are volumes. Give a NIfTI file.")
    sizes = {sheet.name: sheet.n_vertices for sheet in space.sheets}
    for sheet in layout.sheets:
        if sizes.get(sheet.name, sheet.n_vertices) != sheet.n_vertices:
            raise InputError(
                f"{path} has {sheet.n_vertices:,} vertices in the {spoken(sheet.name)}, but the "
                f"data have {sizes[sheet.name]:,}. Give a file on the surface of the data."
            )
    found = np.append(values, 0)[_lookup(layout, space)]
    if not found.any():
        raise InputError(
            f"{path} ({layout.describe()}) marks no place of the data ({space.describe()}). "
            "Give a file of the same hemispheres, with hemi-L or hemi-R in its name."
        )
    return found


def _names(space: SurfaceSpace) -> set[str]:
    return {structure.name for structure in space.structures}


def _lookup(layout: SurfaceSpace, space: SurfaceSpace) -> np.ndarray:
    """Each column's place in `layout`, or -1."""
    found = np.full(len(space), -1)
    held = {piece.name: (columns, piece) for columns, piece in layout.pieces()}
    for columns, piece in space.pieces():
        match piece, held.get(piece.name):
            case Sheet(), (places, Sheet() as own) if own.n_vertices == piece.n_vertices:
                found[columns] = _matching(places, own.indices, piece.indices)
            case Nucleus(), (places, Nucleus(space=grid)):
                if (wanted := voxel_indices(grid.shape, grid.affine, piece.space)) is not None:
                    found[columns] = _matching(places, grid.indices, wanted)
    return found


def _matching(places: np.ndarray, held: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    table = np.full(max(held.max(), wanted.max()) + 1, -1)
    table[held] = places
    return table[wanted]
