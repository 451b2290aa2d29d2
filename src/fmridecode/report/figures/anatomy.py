"""Volumes to draw: values and a background on one upright grid."""

from dataclasses import dataclass
from functools import cache, lru_cache

import nibabel as nib
import numpy as np
from scipy import ndimage

from fmridecode.data.bundled import nilearn_file
from fmridecode.data.space import VolumeSpace

TEMPLATE_FILE = "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
MASK_GREY = 0.8


@dataclass(frozen=True, eq=False)
class Canvas:
    """A space's grid with its axes turned to the nearest of right, anterior and superior.

    Nothing is resampled, so a single voxel stays one and an oblique volume keeps its tilt.
    `columns` holds each voxel's column (-1 outside the mask), `background` its brightness
    (0 outside the brain), and `affine` takes a voxel to mm.
    """

    columns: np.ndarray
    background: np.ndarray
    affine: np.ndarray

    @property
    def voxel_size(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)

    def volume(self, values: np.ndarray) -> np.ndarray:
        return laid_out(values, self.columns)


def laid_out(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The value at each of `columns`, with zero where there is none."""
    return np.append(np.nan_to_num(values, posinf=0, neginf=0), 0)[columns]


@lru_cache(maxsize=1)
def canvas_of(space: VolumeSpace) -> Canvas:
    """Cropped to the brain: the MNI template for data in MNI space, else the mask."""
    columns = np.full(space.shape, -1, np.int32)
    columns[tuple(space.voxels.T)] = np.arange(len(space))
    to_ras = nib.io_orientation(space.affine)
    columns = nib.apply_orientation(columns, to_ras)
    affine = space.affine @ nib.orientations.inv_ornt_aff(to_ras, space.shape)
    background = MASK_GREY * (columns >= 0)
    if (space.name or "").startswith("MNI"):
        template, template_affine = _template()
        to_template = np.linalg.inv(template_affine) @ affine
        anatomy = ndimage.affine_transform(
            template, to_template, output_shape=columns.shape, order=0
        )
        background = np.where(anatomy > 0, 0.15 + 0.8 * anatomy / template.max(), background)
    (box,) = ndimage.find_objects((background > 0).astype(np.int8))
    corner = nib.affines.from_matvec(np.eye(3), [side.start for side in box])
    return Canvas(columns[box], background[box], affine @ corner)


@cache
def _template() -> tuple[np.ndarray, np.ndarray]:
    image = nib.Nifti1Image.from_filename(nilearn_file(TEMPLATE_FILE))
    return np.asarray(image.dataobj), image.affine
