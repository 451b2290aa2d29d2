"""Motion correction: each volume's rigid transform from a reference volume."""

import numpy as np
from nibabel.affines import apply_affine

from fmridecode.errors import InputError
from fmridecode.kernels.realign import normal_equations, residuals
from fmridecode.parallel import each
from fmridecode.registration.volume import Volume, rigid

HEAD_RADIUS = 50.0  # mm, at which rotations count as displacements
_N_CANDIDATES = 25


def typical_volume(series: np.ndarray) -> int:
    """The index of a volume near the median of an (x, y, z, n) run, so not a spoilt one."""
    candidates = np.unique(np.linspace(0, series.shape[3] - 1, _N_CANDIDATES).astype(int))
    sparse = series[::2, ::2, ::2, candidates]
    distances = np.abs(sparse - np.median(sparse, axis=3, keepdims=True)).sum(axis=(0, 1, 2))
    return int(candidates[distances.argmin()])


def estimate_motion(series: np.ndarray, reference: Volume) -> np.ndarray:
    """(n, 4, 4): where each point of `reference` lies in each volume of an (x, y, z, n) run.

    Minimises ``sum_x rho(gain * volume(T x) - reference(x))`` over the reference's edges, first
    on a coarse grid, which sees far. No volume starts from another's answer, so one spoilt volume
    harms no other, and the order of work does not matter.
    """
    levels = [
        _Level(volume, n_points, tolerance)
        for volume, n_points, tolerance in zip(
            _pyramid(reference), (2000, 12000), (0.1, 0.005), strict=True
        )
    ]

    def realign(index: int) -> np.ndarray:
        transform = np.eye(4)
        gain = 1.0
        volumes = _pyramid(reference.holding(series[..., index]))
        for level, volume in zip(levels, volumes, strict=True):
            transform, gain = level.refine(volume, transform, gain)
        return transform

    return np.stack(list(each(realign, range(series.shape[3]))))


def framewise_displacement(parameters: np.ndarray) -> np.ndarray:
    """(n,) mm: the summed absolute change of the six parameters. NaN for the first volume."""
    steps = np.abs(np.diff(parameters, axis=0, prepend=np.nan))
    return steps[:, :3].sum(axis=1) + HEAD_RADIUS * steps[:, 3:].sum(axis=1)


def _pyramid(volume: Volume) -> tuple[Volume, Volume]:
    # Smoothing keeps interpolation from favouring whole-voxel shifts.
    fine = volume.smoothed(1.9 * volume.voxel_size.min())
    return fine.coarsened(6).smoothed(8), fine


class _Level:
    """The reference's strongest edges at one scale, and how they change under a small motion."""

    def __init__(self, reference: Volume, n_points: int, tolerance: float) -> None:
        values, self.tolerance, self.centre = reference.values, tolerance, reference.centre
        # Smoothing is one-sided in the outermost voxels, and a thin slab has no others to spare.
        self.margin = 1.0 if min(values.shape) >= 12 else 0.0
        slopes = np.stack(np.gradient(values), axis=-1) @ np.linalg.inv(reference.affine[:3, :3])
        edge = int(self.margin) + 1
        strength = np.pad(np.linalg.norm(slopes, axis=-1)[(slice(edge, -edge),) * 3], edge).ravel()
        n_points = min(n_points, int(np.count_nonzero(strength)))
        if n_points < 50:
            raise InputError("The run shows too little to follow its motion. Check the image.")
        chosen = np.argpartition(strength, -n_points)[-n_points:]
        voxels = np.unravel_index(np.sort(chosen), values.shape)
        self.points = apply_affine(reference.affine, np.column_stack(voxels))
        self.values = values[voxels].astype(float)
        turning = np.cross(self.points - self.centre, slopes[voxels])
        self.jacobian = np.column_stack([slopes[voxels], turning, self.values]).T.copy()

    def refine(
        self, volume: Volume, transform: np.ndarray, gain: float
    ) -> tuple[np.ndarray, float]:
        to_voxels = np.linalg.inv(volume.affine)
        for _ in range(40):
            found = residuals(
                volume.values, to_voxels @ transform, self.points, self.values, gain, self.margin
            )
            step = np.linalg.lstsq(*normal_equations(self.jacobian, *found))[0]
            transform = transform @ rigid(-step[:6], self.centre)
            gain /= np.clip(1 + step[6], 0.5, 2)
            if np.abs(step[:3]).max() + HEAD_RADIUS * np.abs(step[3:6]).max() < self.tolerance:
                break
        return transform, gain
