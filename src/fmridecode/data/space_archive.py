"""The inverse of `Space.to_archive`."""

import math
from typing import Any

import numpy as np

from fmridecode.data.columns import ColumnSpace
from fmridecode.data.mesh import Mesh
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.data.surface import Nucleus, Sheet, Structure, SurfaceSpace


def space_from_archive(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Space:
    """Other content raises KeyError or ValueError."""
    match fields["space"]:
        case {"kind": "gifti" | "cifti" as kind, "name": str() | None as name, "parts": [*parts]}:
            structures = tuple(_structure(part, n, arrays) for n, part in enumerate(parts))
            indices = _checked(arrays["space_indices"], sum(map(len, structures)))
            return SurfaceSpace(indices, name, structures, kind)
        case {"kind": "columns", "n_columns": int(size)}:
            return ColumnSpace(_checked(arrays["space_indices"], size), None, size)
    return _volume(fields["space"], arrays)


def _volume(described: Any, arrays: dict[str, np.ndarray]) -> VolumeSpace:
    match described:
        case {"kind": "volume", "name": str() | None as name, "shape": [int(x), int(y), int(z)]}:
            shape = x, y, z
        case _:
            raise ValueError("its space is of no known kind")
    affine = arrays["space_affine"]
    if affine.shape != (4, 4) or not np.isfinite(affine).all() or not np.linalg.det(affine):
        raise ValueError("its space has no usable affine")
    size = math.prod(shape) if min(shape) > 0 else 0
    return VolumeSpace(_checked(arrays["space_indices"], size), name, shape, affine)


def _structure(described: Any, number: int, arrays: dict[str, np.ndarray]) -> Structure:
    prefix = f"space_{number}_"
    own = {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
    match described:
        case {"name": str(name), "n_vertices": int(size)}:
            mesh = Mesh(own["points"], own["faces"]) if "points" in own else None
            if mesh is not None and len(mesh.points) != size:
                raise ValueError("its mesh does not fit its surface")
            return Sheet(name, _checked(own["space_indices"], size), size, mesh)
        case {"name": str(name), "space": volume}:
            return Nucleus(name, _volume(volume, own))
    raise ValueError("its space has a part of no known kind")


def _checked(indices: np.ndarray, size: int) -> np.ndarray:
    listed = indices.ndim == 1 and indices.dtype.kind in "iu"
    if not listed or indices.min() < 0 or indices.max() >= size:
        raise ValueError("its voxels do not lie on its grid")
    return indices
