"""Samples from time series: patterns, and windows at regions' peak voxels (Gong 2026, 3.2.2)."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas, cut_space
from fmridecode.data.run import Recording
from fmridecode.features.centring import centred
from fmridecode.features.cleaning import clean, nuisance_regressors
from fmridecode.features.lags import best_lag
from fmridecode.features.maps import Columns, Kind, MapFeatures
from fmridecode.features.pooling import RunModel, TimeModel
from fmridecode.features.response import neighbour_regressors, responses
from fmridecode.features.series import Series
from fmridecode.features.trials import cuts_windows
from fmridecode.kernels.glm import RunFit, fit_run, fixed_effects_t, t_to_z
from fmridecode.parallel import each

N_REGIONS = 200  # between the 96 and the 965 of the paper, which does better with more
# Rows of residuals in all runs together: fewer for a whole brain, as their cost is quadratic.
_NOISE_ROWS = (96, 288)
_NOISE_VALUES = 2**24
_MOST_UNPACKED = 2**27  # values of all runs: half a GB


class WindowFeatures(MapFeatures):
    """A recording's usable `trials`. It gives up its runs, which are cleaned in place.

    Each run's model of the classes is kept, so that the z map of any set of runs is a sum.
    If `timed`, samples will be taken `at` times after their onsets, which no lag may move.
    """

    def __init__(
        self,
        recording: Recording,
        trials: pd.DataFrame,
        window: int,
        high_pass: float,
        kind: str = "auto",
        timed: bool = False,
    ) -> None:
        self.kind, self.high_pass, self.window = kind, high_pass, window
        self.windowed = cuts_windows(kind, trials) and not timed
        timing = trials[["onset", "duration", "events", "first", "usable"]]
        models = {}
        for index, own in timing.groupby(trials["run_index"]):
            if own["usable"].any():
                design = recording.runs[index].design
                models[index] = RunModel(design, own, nuisance_regressors(design, high_pass))
        signals = {index: recording.runs[index].signal for index in models}
        in_all = np.clip(_NOISE_VALUES // len(recording.space), *_NOISE_ROWS)
        n_noise = -(-in_all // len(recording.runs))
        recording.runs.clear()  # so that packing a run frees it
        list(each(lambda i: clean(signals[i], models[i].drifts, models[i].design.steady), models))
        self.lag = 0.0 if timed else best_lag(list(models.values()), list(signals.values()))
        self.models = {index: replace(model, lag=self.lag) for index, model in models.items()}
        self._timed: dict[int, TimeModel] = {}
        if timed:
            usual = float(trials["duration"].median())
            self._timed = {
                i: TimeModel(m.design, m.trials, m.drifts, usual_duration=usual)
                for i, m in models.items()
            }

        # Each sample's number among its run's trials.
        self._numbers = trials.groupby("run_index").cumcount()[trials["usable"]].to_numpy()
        self._columns: np.ndarray | None = None
        self._fits: dict[int, tuple[bytes, RunFit]] = {}
        self._cutters: dict[tuple[int, bytes, int], np.ndarray] = {}
        self._time_weights: dict[float, dict[int, np.ndarray]] = {}
        self._regions: dict[Atlas | None, np.ndarray] = {}
        rows = trials[trials["usable"]].reset_index(drop=True)
        patterns = np.empty((len(rows), len(recording.space)), np.float32)
        super().__init__(rows, patterns, recording.space)
        large = sum(signal.size for signal in signals.values()) > _MOST_UNPACKED

        def reduced(index: int) -> tuple[np.ndarray, Series]:
            """In the residuals each trial has its own regressor, so they owe nothing to labels."""
            model = self.models[index]
            signal = signals.pop(index)
            usable = model.weights(kind)[model.trials["usable"]]
            noise = model.residual_weights(min(n_noise, len(signal) // 3))
            patterns[self.run_index == index] = usable @ signal
            return noise @ signal, Series.packed(signal) if large else Series(signal)

        residuals, series = zip(*each(reduced, models), strict=True)
        self.residuals = dict(zip(models, residuals, strict=True))
        self.series = dict(zip(models, series, strict=True))

    @property
    def run_index(self) -> np.ndarray:
        return self.rows["run_index"].to_numpy()

    @property
    def first(self) -> np.ndarray:
        return self.rows["first"].to_numpy()

    def take(self, index: np.ndarray) -> Self:
        other = super().take(index)
        other._numbers = self._numbers[index]
        return other

    def select(self, columns: np.ndarray) -> Self:
        other = super().select(columns)
        other._columns = columns if self._columns is None else self._columns[columns]
        other.residuals = {i: own.take(columns, axis=1) for i, own in self.residuals.items()}
        other._fits, other._regions = {}, {}
        return other

    def at(self, time: float) -> Self:
        if time not in self._time_weights:  # they are kept for every region
            self._time_weights[time] = {i: m.weights_at(time) for i, m in self._timed.items()}
        other = copy(self)
        other.patterns = np.empty_like(self.patterns)
        for index, weights in self._time_weights[time].items():
            own = self.run_index == index
            usable = np.flatnonzero(self.models[index].trials["usable"])
            rows = weights[usable.searchsorted(self._numbers[own])]
            other.patterns[own] = rows @ self.series[index].read(self._columns)
        return other

    def overlapping(self, rows: np.ndarray) -> np.ndarray:
        # Samples lie on one line of volumes, on which runs are more than a window apart.
        starts = self.run_index * (np.ptp(self.first) + self.window) + self.first
        taken = np.sort(starts[rows])
        return taken.searchsorted(starts + self.window) > taken.searchsorted(
            starts - self.window, "right"
        )

    def build(self, kind: Kind, train: np.ndarray, y_train: np.ndarray) -> Columns:
        """Every voxel's pattern; or per region and class, the voxel with the highest z."""
        if kind == "patterns":
            noise = [self.residuals[index] for index in np.unique(self.run_index[train])]
            return Columns(self.patterns, np.arange(len(self.space)), noise)
        t = fixed_effects_t(self._training_fits(train, y_train))
        from fmridecode.kernels.peaks import region_peaks  # numba is slow to load

        peaks = region_peaks(t[np.unique(y_train)], self._numbered_regions()).ravel()
        if not self.windowed:
            return Columns(self.patterns[:, peaks], peaks)
        values = np.empty((len(self.rows), len(peaks) * self.window), np.float32)
        columns = peaks if self._columns is None else self._columns[peaks]
        for index in np.unique(self.run_index):
            own = self.run_index == index
            windows = self.series[index].read(columns).T @ self._cutter(index, self.first[own])
            values[own] = windows.reshape(len(windows), -1)
        if self.cells is not None:
            values = centred(values, self.cells)
        return Columns(values, np.repeat(peaks, self.window))

    def z_maps(self, codes: np.ndarray) -> np.ndarray:
        def fitted(index: int) -> RunFit:
            own = np.flatnonzero(self.run_index == index)
            return self._fit(index, own, codes[own], codes.max() + 1)

        # Effects are summed as they come, since all runs' maps of many classes would not fit.
        coming = each(fitted, np.unique(self.run_index))
        fits = [next(coming)]
        for fit in coming:
            fits[0].effects[:] += fit.effects
            fits.append(replace(fit, effects=np.zeros((1, 1), np.float32)))
        return t_to_z(fixed_effects_t(fits), sum(fit.dof for fit in fits))

    def _cutter(self, index: int, first: np.ndarray) -> np.ndarray:
        """(n_samples, n_volumes, window) weights that cut a run's windows, kept for every fold."""
        key = index, first.tobytes(), self.window
        if key not in self._cutters:
            identity = np.eye(len(self.series[index].values))
            weights = self.models[index].windows(identity, first, self.window)
            self._cutters[key] = weights.reshape(len(first), -1, self.window)
        return self._cutters[key]

    def _numbered_regions(self) -> np.ndarray:
        """Each column's region, counted from 0; the background is -1."""
        if self.atlas not in self._regions:
            regions = np.full(len(self.space), -1)
            atlas = self.atlas or cut_space(self.space, N_REGIONS)
            for number, columns in enumerate(atlas.regions().values()):
                regions[columns] = number
            self._regions[self.atlas] = regions
        return self._regions[self.atlas]

    def _training_fits(self, train: np.ndarray, y_train: np.ndarray) -> list[RunFit]:
        """Each training run's fit. The last one is kept, since most folds share it."""
        n_classes = y_train.max() + 1

        def fitted(index: int) -> RunFit:
            own = self.run_index[train] == index
            key = np.concatenate([train[own], y_train[own], [n_classes]]).tobytes()
            kept = self._fits.get(index)
            if kept is None or kept[0] != key:
                kept = self._fits[index] = (
                    key,
                    self._fit(index, train[own], y_train[own], n_classes),
                )
            return kept[1]

        return list(each(fitted, np.unique(self.run_index[train])))

    def _fit(self, index: int, train: np.ndarray, y_train: np.ndarray, n_classes: int) -> RunFit:
        """The run's other trials share one regressor, and held-out volumes are left out."""
        model = self.models[index]
        design = model.design
        onsets, durations = (model.trials[name].to_numpy(float) for name in ("onset", "duration"))
        evoked = responses(onsets, durations, design.frame_times)
        numbers = self._numbers[train]
        classes = evoked[:, numbers] @ (y_train[:, None] == np.arange(n_classes))
        others = np.delete(evoked, numbers, axis=1).sum(axis=1, keepdims=True)
        nuisance = np.hstack([model.drifts, neighbour_regressors(design), others])

        def reached(rows: np.ndarray) -> np.ndarray:
            since = np.arange(len(design.steady))[:, None] - self.first[rows]
            return ((since >= 0) & (since < self.window)).any(axis=1)

        held_out = np.setdiff1d(np.flatnonzero(self.run_index == index), train)
        volumes = design.steady & (reached(train) | ~reached(held_out))
        signal = self.series[index].read(self._columns)
        return fit_run(
            signal if volumes.all() else signal[volumes], classes[volumes], nuisance[volumes]
        )
