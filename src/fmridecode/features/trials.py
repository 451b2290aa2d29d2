"""From events to samples: blocks in a block design, single trials otherwise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fmridecode.data.run import Design
from fmridecode.log import Note

# Events of one condition belong together when the pause between them is at most this, in seconds.
MAX_PAUSE = 4.0
# In a block design at least this share of every condition's events stand in a group.
MIN_GROUPED_SHARE = 0.9
MIN_BLOCK_EVENTS = 3


def find_trials(designs: Sequence[Design], window: int) -> tuple[pd.DataFrame, list[str]]:
    """A row per sample, and notes on what was found.

    The columns are `run` (its name), `run_index`, `condition`, `onset`, `duration`, `first` (the
    first volume from the onset on) and `usable`, which is False where the `window` volumes from
    there are not all in the run's steady state.
    """
    events = grouped_events(designs)
    sizes = events.groupby(["run_index", "group"])["onset"].transform("size")
    grouped = (sizes >= MIN_BLOCK_EVENTS).groupby(events["condition"]).mean()
    # The median lets a rare condition, such as a cue, stand alone between blocks. An oddball
    # design has one frequent condition in long streaks, and must not pass for blocks.
    in_blocks = len(grouped) > 0 and (grouped >= MIN_GROUPED_SHARE).mean() > 0.5
    return trial_table(events, designs, window, in_blocks)


def grouped_events(designs: Sequence[Design]) -> pd.DataFrame:
    runs = [_grouped(design).assign(run_index=index) for index, design in enumerate(designs)]
    return pd.concat(runs, ignore_index=True)


def trial_table(
    events: pd.DataFrame, designs: Sequence[Design], window: int, in_blocks: bool
) -> tuple[pd.DataFrame, list[str]]:
    """What `find_trials` returns, once it is known whether events form blocks."""
    if not in_blocks:
        events["group"] = events.index
    trials = events.groupby(["run_index", "group"], as_index=False).agg(
        condition=("condition", "first"), onset=("onset", "min"), end=("end", "max")
    )
    trials["duration"] = trials["end"] - trials["onset"]
    of_trial = [designs[index] for index in trials["run_index"]]
    trials["run"] = [design.name for design in of_trial]
    starts = [(t - d.start_time) / d.t_r for t, d in zip(trials["onset"], of_trial, strict=True)]
    first = np.ceil(np.array(starts) - 1e-6).astype(int)
    trials["first"] = first
    trials["usable"] = [
        start >= 0 and np.count_nonzero(design.steady[start : start + window]) == window
        for start, design in zip(first, of_trial, strict=True)
    ]

    in_blocks = in_blocks or trials["duration"].median() > 2 * MAX_PAUSE  # a row per block
    unit = "blocks" if in_blocks else "trials"
    found = (
        f"a block design: {len(events)} events form" if in_blocks else "an event-related design:"
    )
    notes: list[str] = [
        Note(
            f"Found {found} {len(trials)} {unit} in {len(designs)} run{'s' * (len(designs) != 1)}.",
            design=unit,
        )
    ]
    lost = trials[~trials["usable"].astype(bool)]
    if len(lost):
        named = [f"{t.condition} at {t.onset:g} s in run {t.run}" for t in lost.itertuples()]
        notes.append(
            f"Dropped {len(lost)} {unit} whose {window} volumes overrun the run or its steady "
            f"state: {'; '.join(named)}."
        )
    return trials.drop(columns=["group", "end"]), notes


def _grouped(design: Design) -> pd.DataFrame:
    """The decoded events, with a number for each streak of one condition."""
    events = design.events[design.events["decoded"]].reset_index(drop=True)
    events["end"] = events["onset"] + events["duration"]
    apart = events["onset"] - events["end"].shift() > MAX_PAUSE
    events["group"] = (apart | (events["condition"] != events["condition"].shift())).cumsum()
    return events
