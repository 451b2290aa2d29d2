"""The standard space: nilearn's MNI152 template, on the field of view of FSL's."""

from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from fmridecode.registration.volume import Volume

SPACE = "MNI152NLin2009aSym"
_CORNER, _EXTENT = np.array([-90, -126, -72]), np.array([180, 216, 180])


def n_voxels(resolution: int) -> int:
    return int(np.prod(_EXTENT // resolution + 1))


@cache
def template(resolution: int = 2) -> Volume:
    """The template's brain, without a skull, in voxels of `resolution` mm."""
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template(resolution=1)
    fine = Volume(image.get_fdata(dtype=np.float32), image.affine)
    affine = from_matvec(resolution * np.eye(3), _CORNER)
    grid = Volume(np.empty(_EXTENT // resolution + 1, bool), affine)
    return grid.holding(fine.smoothed(resolution - 1).on(grid))


@cache
def brain(resolution: int = 2, margin: float = 0.0) -> Volume:
    """The template's brain mask, grown by `margin` mm."""
    whole = template(resolution)
    inside = ndimage.binary_fill_holes(whole.values > 0.2 * whole.values.max())
    return whole.holding(ndimage.distance_transform_edt(~inside, resolution) <= margin)
