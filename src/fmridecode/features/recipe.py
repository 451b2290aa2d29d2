"""How a saved decoder turns a new run into samples, exactly as it did in training."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fmridecode.data.run import Design, Run
from fmridecode.features.cleaning import clean, nuisance_regressors
from fmridecode.features.pooling import RunModel, cut_windows, one_duration_weights
from fmridecode.features.response import ignored_regressors
from fmridecode.features.trials import grouped_events, trial_table

SAMPLES = ("auto", "windows", "betas", "trial-betas")


@dataclass(frozen=True)
class Recipe:
    """Nothing here is worked out anew, so that a run's samples owe nothing to other runs.

    Attributes
    ----------
    samples : one of `SAMPLES`
    pooled : bool
        Whether a sample is one pattern, rather than `window` volumes.
    duration, lag : float
        The training trials' median duration, and the response's delay, in seconds.
    true_durations : bool
        False in format version 1, which models every trial with `duration`.
    blocks : bool
        Whether consecutive events form one sample.
    ignored : conditions that are modelled but not classified
    confounds : the columns asked for, or None for the motion parameters
    n_confounds, t_r : the values that the training runs had
    """

    samples: str
    pooled: bool
    window: int
    duration: float
    lag: float
    blocks: bool
    ignored: tuple[str, ...]
    high_pass: float
    confounds: tuple[str, ...] | None
    n_confounds: tuple[int, ...]
    t_r: tuple[float, ...]
    true_durations: bool = True

    def trials(
        self, designs: Sequence[Design], known: Collection[str]
    ) -> tuple[pd.DataFrame, list[str]]:
        """As `find_trials`, for events whose labels may be missing or not among the `known`."""
        events = grouped_events(designs)
        notes = []
        if self.blocks:
            starts = _block_starts(events, self.duration, known)
            if (n_cuts := starts.sum() - events.groupby(["run_index", "group"]).ngroups) > 0:
                notes.append(
                    f"No known label tells some blocks apart, so {n_cuts} cuts were made in long "
                    f"streaks of events, every {self.duration:g} s as in training."
                )
            events["group"] = starts.cumsum()
        samples = self.samples if self.true_durations else "windows"
        trials, found = trial_table(events, designs, self.window, self.blocks, samples)
        return trials, found + notes

    def features(self, run: Run, trials: pd.DataFrame, voxels: np.ndarray) -> np.ndarray:
        """A row per usable one of the run's trials, at `voxels`. The signal is cleaned in place."""
        design = run.design
        drifts = nuisance_regressors(run.design, self.high_pass)
        clean(run.signal, drifts, design.steady)
        usable = trials["usable"].to_numpy()
        signal = run.signal[:, voxels]
        first = trials["first"].to_numpy()[usable]
        if self.true_durations:
            model = RunModel(design, trials, drifts, self.lag)
            if self.pooled:
                return model.weights(self.samples)[usable] @ signal
            return model.windows(signal, first, self.window)
        if not self.pooled:
            return cut_windows(signal, first, self.window)
        onsets = trials["onset"].to_numpy()[usable] + self.lag
        nuisance = np.hstack([drifts, ignored_regressors(design)])
        return one_duration_weights(self.samples, design, onsets, self.duration, nuisance) @ signal


def _block_starts(events: pd.DataFrame, duration: float, known: Collection[str]) -> np.ndarray:
    """True where a streak starts and, where its label says nothing, after each `duration`."""
    starts = np.zeros(len(events), bool)
    for _, streak in events.groupby(["run_index", "group"]):
        starts[streak.index[0]] = True
        if streak["label"].isin(known).any():
            continue
        due = streak["onset"].iloc[0] + duration
        last = streak["end"].max()
        for row, onset, end in streak[["onset", "end"]].itertuples():
            if (onset + end) / 2 > due and last - onset > duration / 2:
                starts[row] = True
                due = onset + duration
    return starts
