"""Samples cut from time series: windows at each region's peak voxels (Gong 2026, 3.2.2)."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas
from fmridecode.data.run import Recording
from fmridecode.features.centring import centred
from fmridecode.features.cleaning import clean, nuisance_regressors
from fmridecode.features.lags import best_lag
from fmridecode.features.maps import Columns, MapFeatures
from fmridecode.features.pooling import RunModel
from fmridecode.features.response import neighbour_regressors, regressors
from fmridecode.features.trials import cuts_windows
from fmridecode.kernels.glm import RunFit, fit_run, fixed_effects_t, t_to_z
from fmridecode.kernels.peaks import region_peaks
from fmridecode.parallel import each

# Rows of residuals in all runs together: fewer for a whole brain, as their cost is quadratic.
_NOISE_ROWS, _NOISE_VALUES = (96, 288), 2**24


def _numbered(atlas: Atlas) -> np.ndarray:
    """Each column's region, counted from 0; the background is -1."""
    regions = np.full(len(atlas.labels), -1)
    for number, columns in enumerate(atlas.regions().values()):
        regions[columns] = number
    return regions


class WindowFeatures(MapFeatures):
    """A recording's trials. The recording's signal is cleaned in place.

    Each run's model is fitted once, so that the z map of any set of runs is a sum.
    """

    def __init__(
        self,
        recording: Recording,
        trials: pd.DataFrame,
        atlas: Atlas,
        window: int,
        high_pass: float,
        kind: str = "auto",
    ) -> None:
        self.kind, self.high_pass = kind, high_pass
        self.recording, self.trials, self.window = recording.runs, trials, window
        self.regions = _numbered(atlas)
        self.nuisance = [nuisance_regressors(run.design, high_pass) for run in recording.runs]
        rows = trials[trials["usable"]].reset_index(drop=True)
        self.run_index, self.first = rows["run_index"].to_numpy(), rows["first"].to_numpy()
        self.windowed = cuts_windows(kind, trials)
        self.conditions = np.unique(trials["condition"].to_numpy(str))

        def prepare(index: int) -> RunFit:
            run = self.recording[index]
            clean(run.signal, self.nuisance[index], run.design.steady)
            return self._fit(index, run.design.steady)

        self.fits = list(each(prepare, range(len(self.recording))))
        models = {
            index: RunModel(self.recording[index].design, own, self.nuisance[index])
            for index, own in trials.groupby("run_index")
            if own["usable"].any()
        }
        self.lag = best_lag(list(models.values()), [self.recording[i].signal for i in models])
        self.models = {index: replace(model, lag=self.lag) for index, model in models.items()}
        super().__init__(rows, np.vstack(list(each(self._pooled, models))), recording.space, atlas)
        self.residuals = dict(zip(models, each(self._residuals, models), strict=True))

    def relabelled(self, labels: np.ndarray) -> Self:
        other = super().relabelled(labels)
        other.trials = self.trials.copy()
        other.trials.loc[self.trials["usable"], "condition"] = labels
        other.fits = [other._fit(i, run.design.steady) for i, run in enumerate(self.recording)]
        return other

    def with_atlas(self, atlas: Atlas) -> Self:
        other = copy(self)
        other.atlas, other.regions = atlas, _numbered(atlas)
        return other

    def overlapping(self, rows: np.ndarray) -> np.ndarray:
        same_run = self.run_index[:, None] == self.run_index[rows]
        return (same_run & (abs(self.first[:, None] - self.first[rows]) < self.window)).any(axis=1)

    def paper_columns(self, train: np.ndarray) -> Columns:
        """Per region and class, the window at the voxel with the highest z in `train`."""
        t = fixed_effects_t(self._training_fits(train))
        peaks = region_peaks(t[np.isin(self.conditions, self.labels[train])], self.regions).ravel()
        if not self.windowed:
            return Columns(self.patterns[:, peaks], peaks)
        values = np.empty((len(self.labels), len(peaks) * self.window), np.float32)
        for index, model in self.models.items():
            own, signal = self.run_index == index, self.recording[index].signal[:, peaks]
            values[own] = model.windows(signal, self.first[own], self.window)
        if self.centred:
            values = centred(values, self.runs)
        return Columns(values, np.repeat(peaks, self.window))

    def pooled_columns(self, train: np.ndarray) -> Columns:
        noise = [self.residuals[index] for index in np.unique(self.run_index[train])]
        return Columns(self.patterns, np.arange(len(self.space)), noise)

    def z_maps(self) -> dict[str, np.ndarray]:
        z = t_to_z(fixed_effects_t(self.fits), sum(fit.dof for fit in self.fits))
        return dict(zip(self.conditions.tolist(), z, strict=True))

    def _pooled(self, index: int) -> np.ndarray:
        model = self.models[index]
        return model.weights(self.kind)[model.trials["usable"]] @ self.recording[index].signal

    def _residuals(self, index: int) -> np.ndarray:
        """Each trial has its own regressor, so that these owe nothing to the labels."""
        signal = self.recording[index].signal
        in_all = np.clip(_NOISE_VALUES // len(self.space), *_NOISE_ROWS)
        n_rows = min(-(-in_all // len(self.recording)), len(signal) // 3)
        return self.models[index].residual_weights(n_rows) @ signal

    def _training_fits(self, train: np.ndarray) -> Sequence[RunFit]:
        """Stored fits for whole runs; a run that is partly held out is fitted without that part."""
        fits = []
        held_out = ~np.isin(np.arange(len(self.labels)), train)
        for index in np.unique(self.run_index[train]):
            others = self.first[held_out & (self.run_index == index)]
            if len(others) == 0:
                fits.append(self.fits[index])
                continue
            volumes = self.recording[index].design.steady.copy()
            reach = np.arange(self.window)
            volumes[np.clip(others[:, None] + reach, 0, len(volumes) - 1)] = False
            own = self.first[~held_out & (self.run_index == index)]
            volumes[np.clip(own[:, None] + reach, 0, len(volumes) - 1)] = True
            volumes &= self.recording[index].design.steady
            fits.append(self._fit(index, volumes))
        return fits

    def _fit(self, index: int, volumes: np.ndarray) -> RunFit:
        run = self.recording[index]
        trials = self.trials[self.trials["run_index"] == index]
        conditions = regressors(trials, self.conditions, run.design.frame_times)
        nuisance = np.hstack([self.nuisance[index], neighbour_regressors(run.design)])
        signal = run.signal if volumes.all() else run.signal[volumes]
        return fit_run(signal, conditions[volumes], nuisance[volumes])
