"""One parcel's template, by alternating minimisation (Barbarant et al. 2025, equation 3).

minimise over T and the mappings R_s:   sum_s |X_s R_s - T|^2,   with |T| fixed
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fmridecode.align.base import Alignment

MAX_ROUNDS = 10
TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Barycentre:
    """`residual` is one less the cosine between the last two templates."""

    maps: np.ndarray
    n_rounds: int
    residual: float


def barycentre(
    method: Alignment,
    subjects: Sequence[np.ndarray],
    sides: Sequence[Any],
    max_rounds: int = MAX_ROUNDS,
    tol: float = TOLERANCE,
    seeded: bool = False,
) -> Barycentre:
    """Start from the mean; align every subject to it and average, until it stops moving.

    Where voxels do not correspond, each subject matches its own part of the mean, and the rounds
    never leave it. A `seeded` template starts from the first subject instead.

    Averaging shrinks a template, so each round restores the subjects' typical norm. A step
    within `tol` still moves it by sqrt(2 tol), so the rounds' mappings may err by `tol`.
    """
    anchor = float(np.sqrt(np.mean([np.vdot(maps, maps) for maps in subjects])))
    direction = _unit(subjects[0] if seeded else sum(subjects[1:], subjects[0]))
    n_rounds, residual = 0, np.inf
    while n_rounds < max_rounds and residual > tol:
        total = method.aligned_sum(subjects, sides, method.side(direction * anchor), tol)
        earlier = direction
        direction = _unit(total)
        step = direction - earlier
        n_rounds, residual = n_rounds + 1, float(np.vdot(step, step)) / 2
    return Barycentre(direction * anchor, n_rounds, residual)


def _unit(maps: np.ndarray) -> np.ndarray:
    return maps / (float(np.sqrt(np.vdot(maps, maps))) or 1.0)
