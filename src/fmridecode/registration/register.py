"""Registration by mutual information, and the test of whether it worked."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from fmridecode.errors import InputError
from fmridecode.parallel import each
from fmridecode.registration.standard import brain, template
from fmridecode.registration.volume import Volume, box_around, rigid

_LEAST_COVERAGE = 0.1
_SCALES = (0.6, 1.4)  # of a brain's axes to the template's
_PITCHES = np.radians([0, -25, 25])  # heads differ most in how far they nod
_SHRINK = 0.88  # about a brain to the template, and a brain to its head
_MARGIN = 4.0  # mm around the brain that the metric sees: its edge, but not the scalp
_N_SAMPLES = 20_000
# ITK's unit of length, in mm. At about a brain's radius, a step of given length in any parameter
# moves the brain's edge equally far. Its optimiser's scales would turn a step but not bound it.
_UNIT = 60.0
_SHADING = 60.0  # mm; changes of brightness over this FWHM are the coil's, not the brain's
_MODELS: dict[int, Callable[[], Any]] = {  # by degrees of freedom
    6: sitk.Euler3DTransform,
    7: sitk.Similarity3DTransform,
    12: partial(sitk.AffineTransform, 3),
}


class Registration(NamedTuple):
    """`transform` takes a point of the fixed image to the moving one. See `agreement`."""

    transform: np.ndarray
    agreement: float


def to_template(moving: Volume, least: float) -> Registration:
    """The affine from the template to a T1 or BOLD volume, with or without skull and neck."""
    inside = brain()
    centre = inside.positions().mean(axis=0)
    head = moving.coarsened(4).foreground()
    shifts = [_crown(head) - _crown(inside), _centroid(head) - centre]
    starts = [rigid(np.r_[shift, pitch, 0, 0], centre) for shift in shifts for pitch in _PITCHES]
    starts = [start @ _shrinking(centre) for start in starts]
    return _register(template(), brain(2, _MARGIN), moving, starts, 12, least)


def to_own(bold: Volume, anatomy: Volume, from_template: np.ndarray, least: float) -> Registration:
    """The rigid transform to a BOLD volume from a T1 or another run of the same head.

    Their headers need not agree: sessions may differ.
    """
    mask = brain_of(anatomy, from_template, _MARGIN)
    centre = _centroid(mask)
    shift = _centroid(bold.foreground()) - centre
    starts = [np.eye(4), *(rigid(np.r_[shift, pitch, 0, 0], centre) for pitch in _PITCHES)]
    return _register(anatomy, mask, bold, starts, 6, least)


def brain_of(anatomy: Volume, from_template: np.ndarray, margin: float = 0.0) -> Volume:
    """Brain extraction: the template's mask, carried back."""
    return anatomy.holding(brain(2, margin).on(anatomy, np.linalg.inv(from_template)) > 0.5)


def agreement(fixed: Volume, mask: Volume, moving: Volume, transform: np.ndarray) -> float:
    """How parallel the two images' edges are inside the brain: 0 by chance, 1 at best.

    The mean squared cosine between the gradients, weighted by their lengths, ignores which tissue
    is the brighter. It is not what was optimised, and it leaves out the brain's outline, which
    any head-shaped thing would match.
    """
    depth = ndimage.distance_transform_cdt(mask.values, "taxicab") * fixed.voxel_size.mean()
    core = depth > _MARGIN + 10
    seen = core & moving.covers(fixed, transform, reach=-1.0)
    if seen.sum() <= _LEAST_COVERAGE * core.sum():
        return 0.0
    ours, theirs = (
        np.stack([slope[seen] for slope in np.gradient(volume.smoothed(5).values)]).astype(float)
        for volume in (fixed, fixed.holding(moving.on(fixed, transform, reach=np.inf)))
    )
    lengths = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0)
    if not (edges := lengths > 0).any():
        return 0.0
    cosines = np.sum(ours * theirs, axis=0)[edges] / lengths[edges]
    return float(1.5 * np.average(cosines**2, weights=lengths[edges]) - 0.5)


def _register(
    fixed: Volume,
    mask: Volume,
    moving: Volume,
    starts: Sequence[np.ndarray],
    dof: int,
    least: float,
) -> Registration:
    box = box_around(mask.values, 2)
    fixed = _evened(fixed).cropped(box)
    mask = mask.cropped(box)
    moving = _evened(moving)
    coarse, middle, fine = (_Level(fixed, mask, moving, size) for size in (8, 4, 2))

    def judged(start: np.ndarray) -> tuple[float, np.ndarray]:
        transform = middle.refine(start, dof)
        return agreement(middle.fixed, middle.mask, middle.moving, transform), transform

    distinct: list[np.ndarray] = []  # most starts lead to one place
    points = coarse.mask.positions()
    for found in each(lambda start: coarse.refine(start, min(dof, 7)), starts):
        if all(np.abs(apply_affine(found - other, points)).max() > 4 for other in distinct):
            distinct.append(found)
    if dof > 6:  # seen coarsely, the scalp can pass for the brain's edge
        distinct += [found @ _shrinking(coarse.centre) for found in distinct]
    transform = fine.refine(max(each(judged, distinct), key=lambda tried: tried[0])[1], dof)
    score = agreement(fixed, mask, moving, transform)
    scales = np.linalg.svd(transform[:3, :3], compute_uv=False)
    if score < least:
        raise InputError(f"their edges agree by {score:.2f}, and --least-agreement is {least:g}")
    if scales.min() < _SCALES[0] or scales.max() > _SCALES[1]:
        raise InputError(f"it scales the brain by {scales.min():.2f} to {scales.max():.2f}")
    return Registration(transform, score)


class _Level:
    """Both images in voxels of about `size` mm."""

    def __init__(self, fixed: Volume, mask: Volume, moving: Volume, size: float) -> None:
        self.size = size
        self.centre = _centroid(mask)
        self.fixed, self.moving = (v.coarsened(size).smoothed(size) for v in (fixed, moving))
        self.mask = self.fixed.holding(mask.on(self.fixed) > 0.5)

    def refine(self, start: np.ndarray, dof: int) -> np.ndarray:
        transform = _MODELS[dof]()
        transform.SetCenter((self.centre / _UNIT).tolist())
        transform.SetMatrix(start[:3, :3].ravel().tolist())
        shift = start[:3, :3] @ self.centre + start[:3, 3] - self.centre
        transform.SetTranslation((shift / _UNIT).tolist())
        method = sitk.ImageRegistrationMethod()
        # One thread: the order of the metric's sums would otherwise change the answer.
        method.SetNumberOfThreads(1)
        method.SetNumberOfWorkUnits(1)
        method.SetMetricAsMattesMutualInformation(32 if self.size < 8 else 16)
        method.SetMetricFixedMask(sitk.Cast(_itk(self.mask), sitk.sitkUInt8))
        if (n_voxels := np.count_nonzero(self.mask.values)) > _N_SAMPLES:
            method.SetMetricSamplingStrategy(method.REGULAR)
            method.SetMetricSamplingPercentage(_N_SAMPLES / n_voxels, seed=1)
        method.SetMetricUseFixedImageGradientFilter(False)
        method.SetInterpolator(sitk.sitkLinear)
        step = self.size / 2 / _UNIT
        method.SetOptimizerAsRegularStepGradientDescent(
            step, step / 50, 100, 0.6, gradientMagnitudeTolerance=1e-10
        )
        method.SetInitialTransform(transform, inPlace=True)
        try:
            method.Execute(_itk(self.fixed), _itk(self.moving))
        except RuntimeError:  # the images no longer overlap, or one is flat: `agreement` judges
            return start
        matrix = np.reshape(transform.GetMatrix(), (3, 3))
        return from_matvec(matrix, _UNIT * np.array(transform.TransformPoint((0.0, 0.0, 0.0))))


def _shrinking(centre: np.ndarray) -> np.ndarray:
    return from_matvec(_SHRINK * np.eye(3), (1 - _SHRINK) * centre)


def _evened(volume: Volume) -> Volume:
    """Without shading or very bright voxels, which blur the joint histogram."""
    coarse = volume.coarsened(8)
    head = coarse.foreground().values
    total, weight = (
        coarse.holding(v).smoothed(_SHADING).values for v in (coarse.values * head, head)
    )
    if not total.max() > 0:
        raise InputError("the image is blank")
    # Far from the head, the ratio tends to the head's mean.
    shading = (total + 1e-3 * coarse.values[head].mean()) / (weight + 1e-3)
    values = volume.values / coarse.holding(shading).on(volume, reach=np.inf)
    return volume.holding(np.minimum(values, np.percentile(values, 99.8)))


def _itk(volume: Volume) -> sitk.Image:
    """ITK's world is taken to be NIfTI's: both images agree on it, which is all that matters."""
    image = sitk.GetImageFromArray(volume.values.T.astype(np.float32))
    image.SetSpacing((volume.voxel_size / _UNIT).tolist())
    image.SetOrigin((volume.affine[:3, 3] / _UNIT).tolist())
    image.SetDirection((volume.affine[:3, :3] / volume.voxel_size).ravel().tolist())
    return image


def _centroid(mask: Volume) -> np.ndarray:
    if not mask.values.any():
        raise InputError("the image is blank")
    return mask.positions().mean(axis=0)


def _crown(mask: Volume) -> np.ndarray:
    """The centroid of the top 9 cm, which does not depend on how much neck there is."""
    _centroid(mask)
    positions = mask.positions()
    return positions[positions[:, 2] > np.percentile(positions[:, 2], 99.5) - 90].mean(axis=0)
