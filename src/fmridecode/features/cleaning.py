"""Detrending, high-pass filtering and scaling of one run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fmridecode.data.run import Design
from fmridecode.errors import InputError
from fmridecode.features.response import regressors
from fmridecode.kernels.glm import column_basis

DEFAULT_CUTOFF = 128.0
_SPARED = 0.7  # of each contrast's variance
_LEAST_FREEDOM = 0.25  # of a run's volumes
_COLUMNS_AT_ONCE = 4096


def design_cutoff(designs: Sequence[Design]) -> float:
    """The shortest high-pass cut-off of 128, 256, 512, ... s that spares the design's contrasts.

    A contrast is one condition's expected response against the others'.
    """
    designs = [design for design in designs if not design.resting]
    contrasts = [_contrasts(design) for design in designs]

    def variances(cutoff: float) -> pd.Series:
        parts = []
        for design, own in zip(designs, contrasts, strict=True):
            basis = column_basis(_drifts(len(own), design.t_r, cutoff))
            parts.append((own**2).sum() - np.sum((basis.T @ own.to_numpy()) ** 2, axis=0))
        return pd.concat(parts).groupby(level=0).sum()

    cutoff = DEFAULT_CUTOFF
    if designs:
        least = _SPARED * variances(0.0) - 1e-9
        while (variances(cutoff) < least).any():
            cutoff *= 2
    return cutoff


def _contrasts(design: Design) -> pd.DataFrame:
    events = design.events[design.events["decoded"]]
    names = np.unique(events["condition"].to_numpy(str))
    columns = regressors(events, names, design.frame_times)
    if len(names) > 1:  # a lone condition stands against rest
        columns = columns - columns.mean(axis=1, keepdims=True)
    return pd.DataFrame(columns, columns=names)


def nuisance_regressors(design: Design, high_pass: float) -> np.ndarray:
    """A constant, a trend, cosines slower than `high_pass` seconds, and the confounds."""
    cutoff = design.high_pass or high_pass  # a filtered file is not filtered harder
    confounds = design.confounds - design.confounds[design.steady].mean(axis=0)
    return np.column_stack([_drifts(len(design.steady), design.t_r, cutoff), confounds])


def check_freedom(design: Design, high_pass: float) -> None:
    """Refuse a run of which cleaning would leave too little to tell its conditions apart."""
    nuisance = nuisance_regressors(design, high_pass)[design.steady]
    left = len(nuisance) - column_basis(nuisance).shape[1]
    if left < max(_LEAST_FREEDOM * len(nuisance), 2):
        raise InputError(
            f"{design.source} has {len(nuisance)} usable volumes, and its "
            f"{design.confounds.shape[1]} confounds and the high-pass filter leave them {left} "
            "degrees of freedom. Give fewer --confounds, or a longer --high-pass."
        )


def _drifts(n_volumes: int, t_r: float, cutoff: float) -> np.ndarray:
    n_cosines = min(int(2 * n_volumes * t_r / cutoff), n_volumes - 1) if cutoff else 0
    if n_cosines == 1:  # the trend is that half wave, to 1% of its variance
        n_cosines = 0
    phases = np.pi / n_volumes * np.outer(np.arange(n_volumes) + 0.5, np.arange(n_cosines + 1))
    return np.column_stack([np.cos(phases), np.linspace(-1, 1, n_volumes)])


def clean(signal: np.ndarray, nuisance: np.ndarray, steady: np.ndarray) -> None:
    """Remove the nuisance and scale each column to unit variance, in place.

    Volumes that are not `steady` take no part, and become zero.
    """
    basis = np.zeros(nuisance.shape, np.float32)
    kept = column_basis(nuisance[steady])
    basis[steady, : kept.shape[1]] = kept
    for first in range(0, signal.shape[1], _COLUMNS_AT_ONCE):
        part = signal[:, first : first + _COLUMNS_AT_ONCE]
        part -= part[steady.argmax()].copy()  # the baseline would use up float32's digits
        part[~steady] = 0
        part -= basis @ (basis.T @ part)
        spread = np.sqrt(np.einsum("ij,ij->j", part, part) / np.float32(steady.sum()))
        part *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
