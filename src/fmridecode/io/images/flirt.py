"""FSL's images and FLIRT's matrices: one run's maps on the grid of another."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import scipy
from nibabel.affines import apply_affine, voxel_sizes

from fmridecode.errors import InputError
from fmridecode.io.files import read_text
from fmridecode.io.images.nifti import VolumeImage, corners

_UNMOVED = 0.05  # of a voxel
_LEAST_COVERED = 0.5


@dataclass(frozen=True, eq=False)
class FslImage(VolumeImage):
    """`stored` on this grid, with NaN for the 0 that FSL writes outside a run's mask.

    `to_stored` takes this grid's voxel indices to those of `stored`. None if they are the same.
    """

    stored: VolumeImage
    to_stored: np.ndarray | None

    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        for volume in np.moveaxis(self.stored.array(), -1, 0):
            inside = np.isfinite(volume) & (volume != 0)
            # Weighted by the mask, so that the background does not darken the brain's edge.
            covered = self._moved(inside.astype(np.float32))
            covered[covered < _LEAST_COVERED] = np.nan
            values = (self._moved(np.where(inside, volume, 0)) / covered).ravel(order="F")
            yield (values if indices is None else values[indices]).astype(dtype)[None]

    def _moved(self, volume: np.ndarray) -> np.ndarray:
        if self.to_stored is None:
            return volume
        return scipy.ndimage.affine_transform(
            volume, self.to_stored, output_shape=self.shape, order=1, mode="grid-constant"
        )


def on_grid(image: VolumeImage, target: VolumeImage, matrix: np.ndarray | None) -> FslImage:
    """`matrix` is FLIRT's from `image` to `target`. Without one, the image stays as it is."""
    grid, to_stored = image, None
    if matrix is not None:
        grid = target
        to_stored = np.linalg.inv(matrix @ _to_scaled_voxels(image)) @ _to_scaled_voxels(target)
        places = corners(target.shape)
        drift = np.abs(apply_affine(to_stored, places) - places).max()
        if image.shape == target.shape and drift < _UNMOVED:
            to_stored = None
    header = {field.name: getattr(image, field.name) for field in fields(VolumeImage)}
    header |= {"shape": grid.shape, "affine": grid.affine, "space_name": grid.space_name}
    return FslImage(**header, stored=image, to_stored=to_stored)


def read_matrix(path: Path) -> np.ndarray:
    try:
        matrix = np.array(read_text(path).split(), float).reshape(4, 4)
        if not (np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 1e-6):
            raise ValueError("it has no inverse")
    except ValueError as error:
        raise InputError(f"{path} is not a FLIRT matrix. Run the registration again.") from error
    return matrix


def _to_scaled_voxels(image: VolumeImage) -> np.ndarray:
    """FLIRT counts millimetres from a corner, with the first axis in radiological order."""
    scaling = np.diag([*voxel_sizes(image.affine), 1.0])
    if np.linalg.det(image.affine) > 0:
        scaling[0, 3] = (image.shape[0] - 1) * scaling[0, 0]
        scaling[0, 0] *= -1
    return scaling
