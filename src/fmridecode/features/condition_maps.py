"""Runs to one map per run and condition."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fmridecode.data.run import Design, Recording
from fmridecode.data.samples import Samples
from fmridecode.features.cleaning import DEFAULT_CUTOFF, clean, nuisance_regressors
from fmridecode.features.response import ignored_regressors, neighbour_regressors, regressors
from fmridecode.features.trials import find_trials
from fmridecode.kernels.glm import fit_run, fixed_effects_t


def condition_rows(subject: str, designs: Sequence[Design]) -> pd.DataFrame:
    """The rows that `condition_maps` will give, known before any voxel is read."""
    rows = [
        (subject, design.name, condition, "", f"{design.source}[{condition}]")
        for design in map(_by_label, designs)
        for condition in _conditions(design).tolist()
    ]
    return pd.DataFrame(rows, columns=["subject", "run", "condition", "use", "source"])


def condition_maps(recording: Recording, high_pass: float, t_maps: bool = False) -> Samples:
    """Each condition's coefficient. No map draws on another run. Cleans the signal in place.

    A coefficient's expected value owes nothing to the number or length of its trials, whereas t
    grows with both. `t_maps` is the recipe of templates in the first file format.
    """
    maps = []
    for run in recording.runs:
        design = _by_label(run.design)
        steady = run.design.steady
        drifts = nuisance_regressors(design, high_pass)
        clean(run.signal, drifts, steady)
        events = design.events[design.events["decoded"]]
        conditions = regressors(events, _conditions(design), design.frame_times)
        others = ignored_regressors(design) if t_maps else neighbour_regressors(design)
        nuisance = np.hstack([drifts, others])
        signal = run.signal if steady.all() else run.signal[steady]
        fit = fit_run(signal, conditions[steady], nuisance[steady])
        maps.append(fixed_effects_t([fit]) if t_maps else fit.effects)
    rows = condition_rows(recording.subject, [run.design for run in recording.runs])
    return Samples(np.vstack(maps), rows, recording.space)


def first_format_cutoff(designs: Sequence[Design]) -> float:
    """The cut-off that goes with `t_maps`: at least twice a cycle through the conditions."""
    tasks = [design for design in designs if not design.resting]
    if not tasks:
        return DEFAULT_CUTOFF
    trials, _ = find_trials(tasks, window=1)
    spacing = trials.groupby("run_index")["onset"].diff().median()
    return float(np.fmax(DEFAULT_CUTOFF, round(2 * trials["condition"].nunique() * spacing, 0)))


def _by_label(design: Design) -> Design:
    """A map is made of a label's events. Those that the question leaves out keep their type."""
    events = design.answered_events
    types = events["condition"].where(~events["kept"], events["label"])
    return replace(design, events=events.assign(condition=types, decoded=events["kept"]))


def _conditions(design: Design) -> np.ndarray:
    """Those that start before the last volume; any other has no response to measure."""
    events = design.events
    measured = events["decoded"] & (events["onset"] < design.frame_times[-1])
    return np.unique(events["condition"][measured].to_numpy(str))
