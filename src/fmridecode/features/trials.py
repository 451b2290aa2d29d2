"""From events to samples: blocks in a block design, single trials otherwise."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fmridecode.data.question import OWN
from fmridecode.data.run import Design
from fmridecode.features.response import companions, responses
from fmridecode.features.times import covered
from fmridecode.log import Note

# Events of one condition belong together when the pause between them is at most this, in seconds.
MAX_PAUSE = 4.0
# In a block design at least this share of every condition's events stand in a group.
MIN_GROUPED_SHARE = 0.9
MIN_BLOCK_EVENTS = 3
_LEAST_SEEN = 0.5
_RESPONSE_SECONDS = 32


def find_trials(
    designs: Sequence[Design], window: int, samples: str = "windows", times: Sequence[float] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """A row per sample, and notes on what was found.

    The columns are `run` (its name), `run_index`, `source`, `condition` (the label, or ""), `side`,
    `onset`, `duration`, `events` (its rows of the design's events), `first` (the first volume from
    the onset on), `usable`, and the user's own. `usable` is False where the question leaves the
    sample out, and where the run's steady state lacks a part of the `window` volumes from `first`
    or, where `samples` are not cut as windows, half of the expected response. With `times`, it
    must hold each of those instead.
    """
    events = grouped_events(designs)
    sizes = events.groupby(["run_index", "group"])["onset"].transform("size")
    grouped = (sizes >= MIN_BLOCK_EVENTS).groupby(events["condition"]).mean()
    # The median lets a rare condition, such as a cue, stand alone between blocks. An oddball
    # design has one frequent condition in long streaks, and must not pass for blocks.
    in_blocks = len(grouped) > 0 and (grouped >= MIN_GROUPED_SHARE).mean() > 0.5
    return trial_table(events, designs, window, in_blocks, samples, times)


def are_blocks(trials: pd.DataFrame) -> bool:
    """Whether samples are long, or made of several events."""
    return bool(
        trials["duration"].median() > 2 * MAX_PAUSE or trials["events"].map(len).median() > 1
    )


def cuts_windows(samples: str, trials: pd.DataFrame) -> bool:
    """Whether the paper's features are windows of volumes. Those of trials would overlap."""
    return samples == "windows" or (samples == "auto" and are_blocks(trials))


def streaks(events: pd.DataFrame) -> np.ndarray:
    """A number for each streak of one condition, in events that are sorted by onset."""
    pauses = events["onset"] - (events["onset"] + events["duration"]).shift()
    changes = events["condition"] != events["condition"].shift()
    return ((pauses > MAX_PAUSE) | changes).cumsum().to_numpy()


def grouped_events(designs: Sequence[Design]) -> pd.DataFrame:
    """The decoded events of all runs, with their streak as `group`."""
    runs = []
    for index, design in enumerate(designs):
        events = design.answered_events[design.events["decoded"]]
        runs.append(events.assign(event=events.index, group=streaks(events), run_index=index))
    events = pd.concat([run for run in runs if len(run)] or runs, ignore_index=True)
    events["end"] = events["onset"] + events["duration"]
    valued = events[events["value"] != ""]
    if valued["value"].to_numpy(str).tolist() == valued["condition"].to_numpy(str).tolist():
        return events
    # Where the target varies within most streaks, a streak is not what it describes.
    if (valued.groupby(["run_index", "group"])["value"].transform("nunique") > 1).mean() > 0.5:
        known = events["value"].where(events["value"] != "").ffill().fillna("")
        events["condition"] = events["condition"].astype(str) + " " + known.astype(str)
        changes = events[["group", "condition"]] != events[["group", "condition"]].shift()
        events["group"] = changes.any(axis=1).cumsum()
    return events


def trial_table(
    events: pd.DataFrame,
    designs: Sequence[Design],
    window: int,
    in_blocks: bool,
    samples: str,
    times: Sequence[float] = (),
) -> tuple[pd.DataFrame, list[str]]:
    """What `find_trials` returns, once it is known whether events form blocks."""
    if not in_blocks:
        events["group"] = events.index
    trials = events.groupby(["run_index", "group"], as_index=False).agg(
        onset=("onset", "min"),
        end=("end", "max"),
        events=("event", tuple),
    )
    trials["duration"] = trials["end"] - trials["onset"]
    trials["run"] = [designs[index].name for index in trials["run_index"]]
    trials["source"] = [designs[index].source for index in trials["run_index"]]
    answers = _of_most_events(events)
    kept = answers.pop("kept").to_numpy() != ""
    trials = pd.concat([trials, answers.rename(columns={"label": "condition"})], axis=1)
    windowed = cuts_windows(samples, trials) and not times
    first, usable = np.zeros(len(trials), int), np.zeros(len(trials), bool)
    for index, own in trials.groupby("run_index"):
        design = designs[index]
        first[own.index] = np.ceil((own["onset"] - design.start_time) / design.t_r - 1e-6)
        if times:
            usable[own.index] = covered(design, own["onset"].to_numpy(float), times)
        elif windowed:
            usable[own.index] = _window_fits(design, first[own.index], window)
        else:
            usable[own.index] = _seen_shares(design, own) >= _LEAST_SEEN
    trials["first"] = first
    trials["usable"] = usable & kept

    unit = "blocks" if are_blocks(trials) else "trials"
    found = "an event-related design:"
    if unit == "blocks":
        found = f"a block design: {len(events)} events form"
    runs = "1 run" if len(designs) == 1 else f"{len(designs)} runs"
    sentence = f"Found {found} {len(trials)} {unit} in {runs}."
    notes: list[str] = [Note(sentence, design=unit, windowed=windowed)]
    if not kept.all():
        notes.append(
            f"{np.sum(~kept):,} of the {unit} are modelled but not decoded, for having no label "
            "or not passing the filters."
        )
    if len(lost := trials[kept & ~usable]):
        named = [f"{t.condition} at {t.onset:g} s in run {t.run}" for t in lost.itertuples()]
        parts = f"{window} volumes" if windowed else "responses"
        if times:
            parts = f"times ({min(times):g} to {max(times):g} s)"
        notes.append(
            f"Dropped {len(lost)} {unit} whose {parts} overrun the run or its steady state: "
            f"{'; '.join(named)}."
        )
    if along := sorted({name for design in designs for name in companions(design)}):
        sentence = (
            f"Events of {', '.join(map(repr, along))} start with decoded trials, so whatever they "
            "evoke is decoded as a part of those trials."
        )
        notes.append(Note(sentence, companions=along))
    return trials.drop(columns=["group", "end"]), notes


def _of_most_events(events: pd.DataFrame) -> pd.DataFrame:
    """For each group and text column, the value of most of its events, or else ""."""
    names = ["label", "side", "kept", *(name for name in events if name.startswith(OWN))]
    # A group that has no one label must not pass for a sample whose label is yet to be predicted.
    kept = np.where(events["kept"], events["label"].astype(str) + ".", "")
    cells = events.assign(kept=kept)[names].to_numpy(object)
    groups = events.groupby(["run_index", "group"]).ngroup().to_numpy()
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    most = cells[starts]
    for row, own in enumerate(np.split(cells, starts[1:])):
        if len(own) > 1:
            commonest = (Counter(column.tolist()).most_common(1)[0] for column in own.transpose())
            most[row] = [value if count > len(own) / 2 else "" for value, count in commonest]
    return pd.DataFrame(most, columns=names, dtype=str)


def _window_fits(design: Design, first: np.ndarray, window: int) -> list[bool]:
    steady = design.steady
    return [start >= 0 and steady[start : start + window].sum() == window for start in first]


def _seen_shares(design: Design, trials: pd.DataFrame) -> np.ndarray:
    """Of each trial's expected response, the share of the energy that steady volumes hold."""
    onsets = trials["onset"].to_numpy()
    durations = trials["duration"].to_numpy()
    margin = int((durations.max() + _RESPONSE_SECONDS) / design.t_r)
    steady = np.pad(design.steady, margin)
    times = design.start_time + design.t_r * (np.arange(len(steady)) - margin)
    energy = responses(onsets, durations, times) ** 2
    return steady @ energy / energy.sum(axis=0).clip(min=1e-30)
