"""Dense CIFTI-2 files: time series, scalars and labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmridecode.data.space import VolumeSpace
from fmridecode.data.surface import CIFTI_PREFIX, Nucleus, Sheet, Structure
from fmridecode.errors import InputError
from fmridecode.io import limits
from fmridecode.io.files import reading
from fmridecode.io.images.image import damaged
from fmridecode.io.images.nifti import check_size, space_of_grid
from fmridecode.io.images.surfaces import SurfaceImage, surface_layout

_CHUNK_VALUES = 2**18  # stays in cache while it is transposed
_DENSE = "CIFTI_INDEX_TYPE_BRAIN_MODELS"


@dataclass(frozen=True, eq=False)
class CiftiImage(SurfaceImage):
    """`stored` is nibabel's (n_volumes, size) proxy; `names` are those of a label file."""

    stored: Any
    names: dict[int, str]

    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        """The file holds one place's whole series after another, so it is masked by place."""
        indices = np.arange(self.size) if indices is None else indices
        values: np.ndarray = np.empty((self.n_volumes, len(indices)), dtype)
        step = max(1, _CHUNK_VALUES // self.n_volumes)
        with reading(self.path):
            for block in np.unique(indices // step):
                first = block * step
                columns = np.flatnonzero((indices >= first) & (indices < first + step))
                series = self.stored[:, first : first + step]
                values[:, columns] = series[:, indices[columns] - first]
        yield values


def cifti_image(path: Path, loaded: Any) -> CiftiImage:
    stored, matrix = loaded.dataobj, loaded.header.matrix
    kinds = {axis: m.indices_map_to_data_type for m in matrix for axis in _axes(m)}
    if len(stored.shape) != 2 or kinds.get(1) != _DENSE or kinds.get(0, _DENSE) == _DENSE:
        raise InputError(
            f"{path} is a CIFTI file of parcels or connections. "
            "Give a dense one: .dtseries.nii, .dscalar.nii or .dlabel.nii."
        )
    n_volumes, size = map(int, stored.shape)
    check_size(path, [size, 1, 1, n_volumes], stored.dtype, stored.offset)
    rows, columns = matrix.get_index_map(0), matrix.get_index_map(1)
    models = sorted(columns.brain_models, key=lambda model: model.index_offset)
    try:
        structures = [_structure(model, columns.volume) for model in models]
    except (ValueError, TypeError, AttributeError) as error:
        raise damaged(path, "its vertices or voxels do not lie on their grid") from error
    if sum(map(len, structures)) != size:
        raise damaged(path, "its structures do not add up to its data")
    if len({structure.name for structure in structures}) < len(structures):
        raise InputError(f"{path} lists a structure twice. Save each in one piece.")
    t_r = rows.series_step * 10.0**rows.series_exponent if rows.series_unit == "SECOND" else None
    tables = [named.label_table or {} for named in rows.named_maps]
    names = {int(key): label.label for table in tables[:1] for key, label in table.items()}
    layout = surface_layout(path, structures, cifti=True)
    return CiftiImage(path, n_volumes, t_r, layout.name, layout, stored, names)


def _axes(mapping: Any) -> list[int]:
    return np.atleast_1d(mapping.applies_to_matrix_dimension).tolist()


def _structure(model: Any, volume: Any) -> Structure:
    name = model.brain_structure.removeprefix(CIFTI_PREFIX)
    if model.model_type == "CIFTI_MODEL_TYPE_SURFACE":
        vertices = np.fromiter(model.vertex_indices, int)
        size = model.surface_number_of_vertices
        if not 0 <= vertices.min() <= vertices.max() < size <= limits.MAX_VERTICES:
            raise ValueError(name)
        return Sheet(name, vertices, size)
    x, y, z = map(int, volume.volume_dimensions)
    affine = np.asarray(volume.transformation_matrix_voxel_indices_ijk_to_xyz.matrix, float)
    if math.prod((x, y, z)) > limits.MAX_VOXELS or not abs(np.linalg.det(affine)) > 1e-12:
        raise ValueError(name)
    voxels = np.array(list(model.voxel_indices_ijk))
    indices = np.ravel_multi_index(tuple(voxels.T), (x, y, z), order="F")
    return Nucleus(name, VolumeSpace(indices, space_of_grid((x, y, z), affine), (x, y, z), affine))
