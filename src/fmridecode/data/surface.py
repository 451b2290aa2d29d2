"""Columns on the cortical surface, with CIFTI's subcortical voxels beside them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from nibabel import cifti2, gifti
from nibabel.filebasedimages import SerializableImage

from fmridecode.data.mesh import Mesh
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError

LEFT, RIGHT, UNSIDED = "CORTEX_LEFT", "CORTEX_RIGHT", "CORTEX"
CIFTI_PREFIX = "CIFTI_STRUCTURE_"
_GIFTI_ENDINGS = {LEFT: "_hemi-L.func.gii", RIGHT: "_hemi-R.func.gii", UNSIDED: ".func.gii"}


@dataclass(frozen=True, eq=False)
class Sheet:
    """The `indices` that a file holds of a surface's `n_vertices`. `name` is CIFTI's."""

    name: str
    indices: np.ndarray
    n_vertices: int
    mesh: Mesh | None = None

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True, eq=False)
class Nucleus:
    """A CIFTI structure that is made of voxels."""

    name: str
    space: VolumeSpace

    def __len__(self) -> int:
        return len(self.space)


Structure = Sheet | Nucleus


@dataclass(frozen=True, eq=False)
class SurfaceSpace(Space):
    """The grid is all structures end to end, in the order of the file."""

    structures: tuple[Structure, ...]
    format: Literal["gifti", "cifti"]

    @property
    def sheets(self) -> list[Sheet]:
        return [structure for structure in self.structures if isinstance(structure, Sheet)]

    @property
    def has_coordinates(self) -> bool:
        return all(sheet.mesh is not None for sheet in self.sheets)

    @cached_property
    def parts(self) -> np.ndarray:
        return np.searchsorted(self._starts, self.indices, side="right") - 1

    def pieces(self) -> list[tuple[np.ndarray, Structure]]:
        """Each structure that has columns: those columns, and the structure cut down to them."""
        found: list[tuple[np.ndarray, Structure]] = []
        for number in np.unique(self.parts):
            columns = np.flatnonzero(self.parts == number)
            whole = self.structures[number]
            own = self.indices[columns] - self._starts[number]
            if isinstance(whole, Sheet):
                found.append((columns, replace(whole, indices=whole.indices[own])))
            else:
                found.append((columns, replace(whole, space=whole.space.subset(own))))
        return found

    @cached_property
    def coordinates(self) -> np.ndarray:
        points = np.empty((len(self), 3))
        for columns, piece in self.pieces():
            if isinstance(piece, Sheet):
                points[columns] = mesh_of(piece).points[piece.indices]
            else:
                points[columns] = piece.space.coordinates
        return points

    def whole(self) -> Self:
        return replace(self, indices=np.arange(self._starts[-1]))

    def describe(self) -> str:
        sizes = []
        for sheet in self.sheets:
            size = f"{sheet.n_vertices:,} vertices of the {spoken(sheet.name)}"
            sizes.append(f"{len(sheet):,} of {size}" if len(sheet) < sheet.n_vertices else size)
        if n_voxels := self._starts[-1] - sum(map(len, self.sheets)):
            sizes.append(f"{n_voxels:,} voxels")
        return ", ".join(sizes)

    def position(self, column: int) -> str:
        ((_, piece),) = self.subset(np.array([column])).pieces()
        if isinstance(piece, Sheet):
            return f"vertex {piece.indices[0]} of the {spoken(piece.name)}"
        return f"{piece.space.position(0)} in the {spoken(piece.name)}"

    def to_images(self, values: np.ndarray) -> dict[str, SerializableImage]:
        rows = np.atleast_2d(values)
        grid = np.zeros((len(rows), self._starts[-1]), np.float32)
        grid[:, self.indices] = rows
        if self.format == "cifti":
            maps = cifti2.ScalarAxis([str(row) for row in range(len(rows))])
            image = cifti2.Cifti2Image(grid, (maps, self._brain_models()))
            image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
            return {".dscalar.nii": image}
        halves = zip(self.sheets, np.split(grid, self._starts[1:-1], axis=1), strict=True)
        return {_GIFTI_ENDINGS[sheet.name]: _gifti(sheet, own) for sheet, own in halves}

    def to_archive(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        described = []
        arrays = {"space_indices": self.indices}
        for number, structure in enumerate(self.structures):
            if isinstance(structure, Sheet):
                fields = {"n_vertices": int(structure.n_vertices)}
                own = {"space_indices": structure.indices}
                if structure.mesh is not None:
                    own |= {"points": structure.mesh.points, "faces": structure.mesh.faces}
            else:
                fields, own = structure.space.to_archive()
            described.append({"name": structure.name, **fields})
            arrays |= {f"space_{number}_{key}": array for key, array in own.items()}
        return {"space": {"kind": self.format, "name": self.name, "parts": described}}, arrays

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.structures)])

    def _brain_models(self) -> cifti2.BrainModelAxis:
        """The input's own, whatever the mask, so that other tools can combine the files."""
        grids = [s.space for s in self.structures if isinstance(s, Nucleus)]
        vertex = np.full(self._starts[-1], -1)
        voxel = np.full((self._starts[-1], 3), -1)
        for start, structure in zip(self._starts, self.structures, strict=False):
            if isinstance(structure, Sheet):
                vertex[start : start + len(structure)] = structure.indices
            else:
                voxel[start : start + len(structure)] = structure.space.voxels
        names = [CIFTI_PREFIX + structure.name for structure in self.structures]
        return cifti2.BrainModelAxis(
            np.repeat(names, np.diff(self._starts)),
            voxel,
            vertex,
            affine=grids[0].affine if grids else None,
            volume_shape=grids[0].shape if grids else None,
            nvertices={CIFTI_PREFIX + sheet.name: sheet.n_vertices for sheet in self.sheets},
        )


def mesh_of(sheet: Sheet) -> Mesh:
    if sheet.mesh is None:
        raise InputError(
            f"The files do not say where the {sheet.n_vertices:,} vertices of the "
            f"{spoken(sheet.name)} lie. Give --mesh their surface, a *.surf.gii file."
        )
    return sheet.mesh


def spoken(name: str) -> str:
    """``left cortex`` for ``CORTEX_LEFT``."""
    words = name.lower().split("_")
    return " ".join([words[-1], *words[:-1]] if words[-1] in ("left", "right") else words)


def _gifti(sheet: Sheet, rows: np.ndarray) -> gifti.GiftiImage:
    side = sheet.name.title().replace("_", "")
    return gifti.GiftiImage(
        meta=gifti.GiftiMetaData(AnatomicalStructurePrimary=side),
        darrays=[gifti.GiftiDataArray(row) for row in rows],
    )
