"""A volume placed in the world. Every transform maps millimetres to millimetres."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fmridecode.kernels.resample import resample
from fmridecode.kernels.smooth import convolve

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
SAME_PLACE = np.eye(4)


@dataclass(frozen=True, eq=False)
class Volume:
    """3D values, and the affine from their indices to mm."""

    values: np.ndarray
    affine: np.ndarray

    @property
    def voxel_size(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @property
    def centre(self) -> np.ndarray:
        """The middle of the grid, in mm."""
        return apply_affine(self.affine, (np.array(self.values.shape) - 1) / 2)

    def holding(self, values: np.ndarray) -> "Volume":
        return Volume(values, self.affine)

    def positions(self) -> np.ndarray:
        """(n, 3) mm of the voxels that are not zero."""
        return apply_affine(self.affine, np.argwhere(self.values))

    def on(
        self, grid: "Volume", transform: np.ndarray = SAME_PLACE, reach: float = 0.5
    ) -> np.ndarray:
        """The values at `transform` of each voxel of `grid`; 0 from `reach` voxels outside."""
        out = np.empty(grid.values.shape, np.float32, order="F")
        matrix = np.linalg.inv(self.affine) @ transform @ grid.affine
        resample(np.asfortranarray(self.values, np.float32), matrix, reach, out)
        return out

    def covers(self, grid: "Volume", transform: np.ndarray, reach: float = 0.5) -> np.ndarray:
        """Which voxels of `grid` are in the field of view."""
        return self.holding(np.ones_like(self.values)).on(grid, transform, reach) > 0

    def smoothed(self, fwhm: float) -> "Volume":
        filters = [_gaussian(fwhm / FWHM_PER_SIGMA / size) for size in self.voxel_size[::-1]]
        return self.holding(convolve(np.ascontiguousarray(self.values.T, np.float32), *filters).T)

    def coarsened(self, size: float) -> "Volume":
        """Means of blocks of voxels, about `size` mm wide."""
        values = self.values
        factors = np.clip(np.rint(size / self.voxel_size), 1, np.array(values.shape) // 4)
        for axis, factor in reversed(list(enumerate(factors.astype(int)))):
            along = np.moveaxis(values, axis, 0)
            end = len(along) // factor * factor
            values = np.moveaxis(sum(along[i:end:factor] for i in range(factor)) / factor, 0, axis)
        return Volume(values, self.affine @ from_matvec(np.diag(factors), (factors - 1) / 2))

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        corner = [side.start for side in box]
        return Volume(self.values[box], self.affine @ from_matvec(np.eye(3), corner))

    def foreground(self) -> "Volume":
        """Where the values exceed a fifth of their robust range."""
        low, high = np.percentile(self.values, [2, 98])
        return self.holding(self.values > low + 0.2 * (high - low))


def _gaussian(sigma: float) -> np.ndarray:
    reach = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (sigma or 1)) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def box_around(mask: np.ndarray, margin: int) -> tuple[slice, ...]:
    (box,) = ndimage.find_objects(mask.astype(np.int8))
    return tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)


def rigid(parameters: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(4, 4): turn about `centre` by ``parameters[3:]`` (radians; x, y, then z), then shift."""
    rotation = Rotation.from_euler("xyz", parameters[3:]).as_matrix()
    return from_matvec(rotation, centre - rotation @ centre + parameters[:3])


def rigid_parameters(transforms: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(n, 6): the inverse of `rigid`, for (n, 4, 4) transforms."""
    rotations = transforms[:, :3, :3]
    shifts = rotations @ centre + transforms[:, :3, 3] - centre
    return np.column_stack([shifts, Rotation.from_matrix(rotations).as_euler("xyz")])
