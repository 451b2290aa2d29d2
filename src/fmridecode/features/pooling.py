"""One run's model: weights over its volumes that give a pattern per trial.

The weights follow from the timing of the events alone. No voxel and no decoded label takes part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fmridecode.data.run import Design
from fmridecode.features.response import companions, neighbour_regressors, responses
from fmridecode.features.times import interpolation
from fmridecode.features.trials import are_blocks, streaks
from fmridecode.kernels.glm import column_basis

# Keeps trials that follow each other closely from amplifying noise without bound.
_LEAST_RIDGE = 1e-3
_RIDGES = np.geomspace(_LEAST_RIDGE, 1, 13)
_MOST_INFLATION = 2.0  # of a trial's noise variance, by its separation from its neighbours
_AUTOCORRELATION = 0.6  # of typical noise, over one second
_SAME_DURATION = 0.1  # relative
_MOST_TIME_INFLATION = (
    1.25  # of a volume's noise variance, by sparing the responses from the filter
)
_COMMON_LAGS = (-3.0, -1.5, 0.0, 1.5, 3.0, 4.5)
_LEAST_SINGULAR = 0.02  # relative: the responses at those lags are nearly collinear


@dataclass(frozen=True, eq=False)
class RunModel:
    """A regressor for each of a run's `trials` and for each other event, with its true duration.

    `drifts` is what cleaning removed, and the response comes `lag` seconds late.
    """

    design: Design
    trials: pd.DataFrame
    drifts: np.ndarray
    lag: float = 0.0

    def weights(self, kind: str) -> np.ndarray:
        """(n_trials, n_volumes) float32 weights, which estimate the size of each response.

        "betas" unmix all events in one model, and "trial-betas" each trial from the sum of the
        others. "windows" follow each trial's expected response. "auto" is "betas", with the least
        ridge under which that no more than doubles the noise.
        """
        if kind == "auto" and self._stand_apart():
            weights, ridge = _together(_without(self._drifts, self._regressors), _RIDGES)
            if ridge == _LEAST_RIDGE:
                return self._in_units(weights).astype(np.float32)
        regressors = _without(self._nuisance, self._regressors)
        if kind == "windows":
            weights = _without(self._nuisance, np.maximum(self._regressors, 0)).T
        elif kind == "trial-betas":
            weights = _one_by_one(regressors[:, : len(self.trials)])
        else:
            weights, _ = _together(regressors, _RIDGES if kind == "auto" else _RIDGES[:1])
        return self._equalised(self._in_units(weights)).astype(np.float32)

    def windows(self, signal: np.ndarray, first: np.ndarray, window: int) -> np.ndarray:
        """`cut_windows` of a signal in which the common response is the same in every trial."""
        common = self._common @ (self._common.T @ signal)
        deviations = _without(self._nuisance, signal) - common
        usual = cut_windows(common, first, window).mean(axis=0)
        return (cut_windows(deviations, first, window) + usual).astype(np.float32)

    def residual_weights(self, n_rows: int) -> np.ndarray:
        """(n_rows, n_volumes) weights that sum what the model leaves over stretches of volumes."""
        volumes = np.flatnonzero(self.design.steady)
        model = np.hstack([self._regressors[:, : len(self.trials)], self._nuisance])
        basis = column_basis(model[volumes])
        n_rows = max(min(n_rows, len(volumes) - basis.shape[1]), 0)
        stretches = np.arange(len(volumes)) * n_rows // len(volumes) == np.arange(n_rows)[:, None]
        stretches = stretches / np.sqrt(stretches.sum(axis=1, keepdims=True))
        weights = np.zeros((len(stretches), len(self.design.steady)), np.float32)
        weights[:, volumes] = stretches - stretches @ basis @ basis.T
        return weights

    def kinds(self, lags: Sequence[float]) -> dict[str, np.ndarray]:
        """(n_volumes, n_lags) responses to all trials together ("") and to each other condition."""
        events = self.design.events
        names = np.where(events["decoded"], "", events["condition"].to_numpy(str))
        evoked = np.stack([self._evoked(lag) for lag in lags], axis=1)
        kinds = set(names.tolist()) - set(companions(self.design))
        return {k: _without(self._drifts, evoked[:, :, names == k].sum(axis=2)) for k in kinds}

    def _evoked(self, later: float) -> np.ndarray:
        """(n_volumes, n_events) responses."""
        design = self.design
        onsets, durations = (design.events[name].to_numpy(float) for name in ("onset", "duration"))
        evoked = responses(onsets + self.lag + later, durations, design.frame_times)
        return evoked * design.steady[:, None]

    @cached_property
    def _regressors(self) -> np.ndarray:
        """A column per trial, then one per block or event that is not decoded."""
        events = self.design.events
        evoked = self._evoked(0.0)
        others = events[~events["decoded"] & ~events["condition"].isin(companions(self.design))]
        groups = list(self.trials["events"])
        for _, own in others.groupby("condition"):
            numbers = streaks(own) if are_blocks(self.trials) else np.arange(len(own))
            groups += [own.index[numbers == number] for number in np.unique(numbers)]
        return np.column_stack([evoked[:, list(group)].sum(axis=1) for group in groups])

    @cached_property
    def _nuisance(self) -> np.ndarray:
        neighbours = neighbour_regressors(self.design.delayed(self.lag))
        return np.hstack([self._drifts, neighbours * self.design.steady[:, None]])

    @property
    def _drifts(self) -> np.ndarray:
        return self.drifts * self.design.steady[:, None]

    @cached_property
    def _common(self) -> np.ndarray:
        """A basis for one response to all trials, which may come a little early or late."""
        decoded = self.design.events["decoded"].to_numpy()
        early, on_time, late = (self._evoked(s)[:, decoded].sum(axis=1) for s in (-0.5, 0, 0.5))
        return column_basis(_without(self._nuisance, np.column_stack([on_time, early - late])))

    def _stand_apart(self) -> bool:
        """Whether the trials are blocks of one length, whose plain betas have equal noise."""
        durations = self.trials["duration"]
        return are_blocks(self.trials) and np.ptp(durations) <= _SAME_DURATION * durations.median()

    def _in_units(self, weights: np.ndarray) -> np.ndarray:
        """The trials' rows, scaled to return 1 for their own expected response."""
        n = len(self.trials)
        gains = np.einsum("ij,ji->i", weights[:n], self._regressors[:, :n])
        return weights[:n] / np.where(gains > 1e-12, gains, np.inf)[:, None]

    def _equalised(self, weights: np.ndarray, shared: np.ndarray | None = None) -> np.ndarray:
        """Weights that give every trial the same common response, and the same noise.

        Durations and neighbours change how much of both a trial gets, and a decoder reads either.
        Only the part that holds no common response is rescaled, so one fix cannot undo the other.
        `shared` reads the common response; by default as the median trial does.
        """
        common = weights @ self._common @ self._common.T
        deviations = weights - common
        times = self.design.frame_times
        covariance = _AUTOCORRELATION ** np.abs(times[:, None] - times)
        noise = np.sqrt(np.einsum("ij,ij->i", deviations @ covariance, deviations))
        usual = np.median(noise)
        factors = np.divide(usual, noise, out=np.zeros_like(noise), where=noise > 1e-6 * usual)
        if shared is None:
            # A trial that the run hardly saw has huge weights, which must not reach the others.
            shared = np.median(common @ self._common, axis=0) @ self._common.T
        return deviations * factors[:, None] + shared


@dataclass(frozen=True, eq=False)
class TimeModel(RunModel):
    """A run's model for samples at given times after the onsets. It has no lag.

    Every sample gets the common response of a lone trial of `usual_duration`. That of the run's own
    trials would tell the run's mix of durations, and so of classes.
    """

    usual_duration: float = 0.0

    def weights_at(self, time: float) -> np.ndarray:
        """(n_trials, n_volumes) float32 weights of the usable trials' signal at `time`."""
        onsets = self.trials["onset"][self.trials["usable"]].to_numpy(float)
        weights = interpolation(self.design, onsets + time)
        basis, estimator = self._nuisance_fit
        weights -= weights @ basis @ estimator
        lone = responses(np.array(_COMMON_LAGS), np.array(self.usual_duration), np.array([time]))
        shared = lone @ np.linalg.pinv(self._lagged, _LEAST_SINGULAR)
        return self._equalised(weights, shared).astype(np.float32)

    @cached_property
    def _nuisance_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """A basis of the nuisance, and the rows that estimate it beside a regressor per event.

        A plain filter would take a part of each response for drift, and so leave its negative
        before the onset, where a decoder reads it.
        """
        basis = column_basis(self._nuisance)
        events = self._regressors / np.linalg.norm(self._regressors, axis=0).clip(min=1e-9)
        left, singular, _ = np.linalg.svd(events, full_matrices=False)
        for ridge in _RIDGES:
            spared = basis - left * (singular**2 / (singular**2 + ridge)) @ (left.T @ basis)
            estimator = np.linalg.solve(spared.T @ basis, spared.T)
            added = np.sum(estimator**2) - len(estimator)
            if 1 + added / (self.design.steady.sum() - len(estimator)) <= _MOST_TIME_INFLATION:
                break
        return basis, estimator

    @cached_property
    def _common(self) -> np.ndarray:
        return column_basis(self._lagged)

    @cached_property
    def _lagged(self) -> np.ndarray:
        """With no lag to find it, the common response may come seconds early or late."""
        decoded = self.design.events["decoded"].to_numpy()
        evoked = [self._evoked(lag)[:, decoded].sum(axis=1) for lag in _COMMON_LAGS]
        return _without(self._nuisance, np.column_stack(evoked))


def cut_windows(signal: np.ndarray, first: np.ndarray, window: int) -> np.ndarray:
    """(n_trials, n_voxels * window): each voxel's volumes from `first` on."""
    windows = signal[first[:, None] + np.arange(window)]
    return windows.transpose(0, 2, 1).reshape(len(first), signal.shape[1] * window)


def one_duration_weights(
    kind: str, design: Design, onsets: np.ndarray, duration: float, nuisance: np.ndarray
) -> np.ndarray:
    """The weights of models in format version 1: of unit norm, with one duration for all trials."""
    expected = responses(onsets, np.full(len(onsets), duration), design.frame_times)
    expected *= design.steady[:, None]
    if kind == "windows":
        weights = np.maximum(expected, 0).T
    else:
        expected = _without(nuisance * design.steady[:, None], expected)
        gram = expected.T @ expected
        gram += (_LEAST_RIDGE * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
        weights = np.linalg.solve(gram, expected.T) if kind == "betas" else _one_by_one(expected)
    return (weights / np.linalg.norm(weights, axis=1).clip(min=1e-12)[:, None]).astype(np.float32)


def _without(nuisance: np.ndarray, columns: np.ndarray) -> np.ndarray:
    basis = column_basis(nuisance)
    return columns - basis @ (basis.T @ columns)


def _together(regressors: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, float]:
    """The unmixing rows under the first ridge that inflates the noise little enough; that ridge."""
    regressors = regressors / np.linalg.norm(regressors, axis=0).clip(min=1e-9)
    left, singular, right = np.linalg.svd(regressors, full_matrices=False)
    for ridge in ridges:
        inverse = singular / (singular**2 + ridge)
        gains, noise = (singular * inverse) @ right**2, inverse**2 @ right**2
        if np.median(noise / np.maximum(gains**2, 1e-18)) <= _MOST_INFLATION:
            break
    return right.T * inverse @ left.T, float(ridge)


def _one_by_one(expected: np.ndarray) -> np.ndarray:
    others = expected.sum(axis=1, keepdims=True) - expected
    shares = (expected * others).sum(axis=0) / ((others**2).sum(axis=0) + 1e-12)
    return (expected - others * shares).T
