"""Where the vertices of a surface lie, which neither GIFTI values nor CIFTI say."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import scipy

from fmridecode.data.bundled import nilearn_file
from fmridecode.data.mesh import Mesh
from fmridecode.data.space import Space
from fmridecode.data.surface import LEFT, RIGHT, UNSIDED, Sheet, SurfaceSpace
from fmridecode.errors import InputError
from fmridecode.io.images.gifti import GIFTI_EXTENSIONS, load_gifti
from fmridecode.io.images.hemispheres import hemisphere_files
from fmridecode.io.images.image import damaged
from fmridecode.io.notes import note

# Each one's vertices are the first of the next.
_FSAVERAGE = {642: "fsaverage3", 2562: "fsaverage4", 10242: "fsaverage5"}
_SIDES = {LEFT: "left", RIGHT: "right"}


def with_meshes(space: Space, given: Path | None, found: Sequence[Path], notes: list[str]) -> Space:
    """Use the `given` mesh; else fsaverage's; else the first of those `found` that fits."""
    if not isinstance(space, SurfaceSpace):
        if given is not None:
            raise InputError("--mesh is for data on a surface, but these are volumes. Remove it.")
        return space
    if given is not None:
        if not (placed := _placed(space, meshes := _read_pair(given))).has_coordinates:
            sizes = " and ".join(f"{len(mesh.points):,}" for mesh in meshes.values())
            raise InputError(
                f"{given} has {sizes} vertices, which does not fit the data ({space.describe()}). "
                "Give their mesh, with that of the other hemisphere beside it."
            )
        return placed
    sizes_known = {sheet.n_vertices for sheet in space.sheets} & _FSAVERAGE.keys()
    if sizes_known and (space.name or "fsaverage").startswith("fsaverage"):
        size = max(sizes_known)
        placed = _placed(space, {side: _fsaverage(side, size) for side in _SIDES})
        if placed.has_coordinates:
            if space.name is None:
                note(notes, f"By its {size:,} vertices, the surface is {_FSAVERAGE[size]}.")
            return placed
    for path in found:
        if (placed := _placed(space, _read_pair(path))).has_coordinates:
            note(notes, f"The surface's shape comes from {path.name}.")
            return placed
    if not space.has_coordinates:
        note(
            notes,
            "The surface's shape is not known, so maps are drawn in vertex order, clusters are not "
            "measured, and regions without an atlas are stretches of consecutive vertices. "
            "--mesh gives it.",
        )
    return space


def _placed(space: SurfaceSpace, meshes: dict[str, Mesh]) -> SurfaceSpace:
    structures = list(space.structures)
    for number, sheet in enumerate(structures):
        alone = meshes.get(UNSIDED) if len(space.sheets) == 1 else None
        mesh = meshes.get(sheet.name, alone)
        if isinstance(sheet, Sheet) and mesh is not None and len(mesh.points) == sheet.n_vertices:
            structures[number] = replace(sheet, mesh=mesh)
    return replace(space, structures=tuple(structures))


def _read_pair(path: Path) -> dict[str, Mesh]:
    return {side: _read(file) for side, file in hemisphere_files(path).items()}


def _read(path: Path) -> Mesh:
    arrays = []
    if path.name.endswith(GIFTI_EXTENSIONS):
        image = load_gifti(path)
        arrays = [
            a for kind in ("pointset", "triangle") for a in image.get_arrays_from_intent(kind)
        ]
    if len(arrays) != 2:
        raise InputError(f"{path} is not a GIFTI mesh. Give --mesh a *.surf.gii file.")
    try:
        return Mesh(np.asarray(arrays[0].data), np.asarray(arrays[1].data))
    except ValueError as error:
        raise damaged(path, error) from error


@cache
def _fsaverage(side: str, size: int) -> Mesh:
    """Halfway between the white and the pial surface."""

    def surface(kind: str) -> Mesh:
        return _read(nilearn_file(f"fsaverage5/{kind}_{_SIDES[side]}.gii.gz"))

    white, pial = surface("white"), surface("pial")
    whole = size == len(white.points)
    faces = (
        white.faces
        if whole
        else scipy.spatial.ConvexHull(surface("sphere").points[:size]).simplices
    )
    return Mesh((white.points[:size] + pial.points[:size]) / 2, faces)
