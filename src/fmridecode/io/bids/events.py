"""BIDS events files."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.data.question import OWN, own_values
from fmridecode.errors import InputError
from fmridecode.io.bids.event_types import USUAL_TARGET, with_types
from fmridecode.io.notes import Findings, listing
from fmridecode.io.selection import Selection
from fmridecode.io.tables import numbers, read_table

_MOST_OUTSIDE = 0.05
_RESPONSE_SECONDS = 32.0
# A run's events end early if this share of it, and this many seconds, follow the last one.
_LONG_TAIL_SHARE, _LONG_TAIL_SECONDS = 0.3, 40.0
_LEAST_FILLED = 0.7
_IN_SCANS = "Runs whose events end early, as if their onsets were in scans"


def read_events(
    path: Path, run: str, seconds: float, selection: Selection, findings: Findings
) -> pd.DataFrame:
    """`Design.events` of one file on its own, for a run that lasts `seconds` (or infinity)."""
    events = usable_events(events_table(path, selection), path, run, seconds, selection, findings)
    return checked_events(with_types([events], selection)[0], seconds, path)


def events_table(path: Path, selection: Selection) -> pd.DataFrame:
    required = ("onset", "duration", *selection.needs(USUAL_TARGET))
    return read_table(path, required, [USUAL_TARGET, *selection.named_columns()])


def usable_events(
    table: pd.DataFrame,
    path: Path,
    run: str,
    seconds: float,
    selection: Selection,
    findings: Findings,
    t_r: float | None = None,
    of_run: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The rows that can be modelled, by their line, with `condition` the trial_type as written.

    With `t_r`, events that end early are noted for `check_onset_units`. `of_run` gives more
    columns, unless the file has them.
    """
    onsets, durations = (numbers(table, name, path).to_numpy() for name in ("onset", "duration"))
    own = _with_columns(table, of_run or {})
    types = own_values(own, USUAL_TARGET)
    lines = table.index.to_numpy()
    question = selection.question

    def report(kind: str, rows: np.ndarray) -> np.ndarray:
        findings.add(kind, (f"run {run} row {line}" for line in lines[rows]))
        return rows

    nameless = types == ""
    if question.target is not None:
        has_value = own_values(own[own.columns[: table.shape[1]]], question.target) != ""
        nameless &= ~has_value & ~nameless.all()
    if selection.unlabelled:  # but for one that only accompanies a labelled event
        labelled = ~nameless & ~np.isin(types, selection.ignored)
        nameless &= np.isin(onsets, onsets[labelled])
    timed = ~np.isnan(onsets)
    kept = ~report("Events dropped for lack of an onset or trial_type", ~timed | nameless)
    named = [own_values(own, name) for name in (question.target or "", *question.filtered)]
    keys = zip(kept, onsets, np.nan_to_num(durations, nan=-np.inf), types, *named, strict=True)
    repeats = pd.Index(list(keys), tupleize_cols=False).duplicated()
    kept &= ~report("Events dropped as repeats of another row", kept & repeats)
    if not kept.any():
        raise InputError(f"{path} has no row with an onset and a trial_type. Fill it in.")
    report("Events without a duration, taken as instants", kept & np.isnan(durations))
    durations = np.nan_to_num(durations)

    dropped = np.zeros(len(kept), bool)
    dropped[kept] = _outside(onsets[kept], durations[kept], lines[kept], seconds, path)
    findings.add(
        "Events dropped because they start outside their run",
        (f"{types[i]!r} at {onsets[i]:g} s in run {run}" for i in np.flatnonzero(dropped)),
    )
    kept &= ~dropped
    report("Events before the first volume, modelled as far as they reach", kept & (onsets < 0))
    if t_r is not None:
        _note_early_end(onsets[timed], durations[timed], run, seconds, t_r, findings)
    ours = pd.DataFrame({"onset": onsets, "duration": durations, "condition": types}, own.index)
    return pd.concat([ours, own], axis=1)[kept]


def checked_events(events: pd.DataFrame, seconds: float, path: Path) -> pd.DataFrame:
    """A run's events from `with_types`, in the order of time."""
    _check_durations(events, seconds, path)
    if not events["onset"].is_unique:
        _check_one_label_per_onset(events[events["decoded"]], path)
    order = np.lexsort((events["duration"], events["condition"].to_numpy(str), events["onset"]))
    return events.take(order).reset_index(drop=True)


def _with_columns(table: pd.DataFrame, more: Mapping[str, str]) -> pd.DataFrame:
    """The table, and then the constant columns that it lacks, as the user's own columns."""
    more = {name: value for name, value in more.items() if name not in table}
    constants = np.tile(np.array(list(more.values()), object), (len(table), 1))
    names = [OWN + name for name in (*table, *more)]
    return pd.DataFrame(np.hstack([table.to_numpy(object), constants]), table.index, names, object)


def _outside(
    onsets: np.ndarray, durations: np.ndarray, lines: np.ndarray, seconds: float, path: Path
) -> np.ndarray:
    """True for events that leave no trace in the run. More than a few are refused."""
    late = onsets >= seconds
    faded = onsets + durations.clip(min=0) <= -_RESPONSE_SECONDS
    # BIDS allows onsets before the first volume. Several long before it betray another clock.
    wrong_clock = faded.sum() > 1 or (late | faded).all()
    outside = late | ((onsets < 0) & wrong_clock)
    if outside.mean() > _MOST_OUTSIDE:
        length = f", which lasts {seconds:g} s" if math.isfinite(seconds) else ""
        raise InputError(
            f"{path}: {outside.sum()} of {len(onsets)} events ({outside.mean():.0%}, first in row "
            f"{lines[outside.argmax()]}) start outside the run{length}; onsets go "
            f"from {onsets.min():g} to {onsets.max():g}. Onsets must be in "
            "seconds (not milliseconds or scans) from the first volume. Check them and the "
            "RepetitionTime."
        )
    return late | faded


def check_onset_units(findings: Findings, paths: Sequence[Path]) -> None:
    """Refuse a subject if each of its events files, one per run, looks as if timed in scans."""
    if paths and findings.count(_IN_SCANS) == len(paths):
        raise InputError(
            f"{paths[0]}: in every run the events end long before the scan does, and would fill it "
            "if their onsets counted scans. Multiply onsets and durations by the RepetitionTime, "
            "and check that too. If the runs do end in a long rest, add a row for it with its "
            "onset, its duration and the trial_type n/a."
        )


def _note_early_end(
    onsets: np.ndarray,
    durations: np.ndarray,
    run: str,
    seconds: float,
    t_r: float,
    findings: Findings,
) -> None:
    """Of every row with an onset, since a long tail may be undecoded or have no type."""
    end = (onsets + durations).max()
    onsets = np.sort(onsets)
    longest_wait = np.diff(onsets, prepend=0).max()
    if seconds - end <= max(_LONG_TAIL_SHARE * seconds, _LONG_TAIL_SECONDS, 2 * longest_wait):
        return
    fitting = np.mean(onsets * t_r >= seconds) <= _MOST_OUTSIDE
    in_scans = fitting and end * t_r >= _LEAST_FILLED * seconds
    kind = _IN_SCANS if in_scans else "Runs whose events end early"
    findings.add(kind, [f"run {run} at {end:g} of {seconds:g} s"])


def no_events() -> pd.DataFrame:
    """`Design.events` of a resting run."""
    kinds = {"onset": float, "duration": float, "condition": str, "decoded": bool}
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in kinds.items()})


def missing_events(bold: Path) -> InputError:
    return InputError(
        f"{bold} has no *_events.tsv. Put one beside it, or give --raw the raw BIDS "
        "dataset that holds the events. A resting task is named with --align-task."
    )


def _check_durations(events: pd.DataFrame, seconds: float, path: Path) -> None:
    durations = events["duration"].to_numpy()
    if len(wrong := np.flatnonzero(durations < 0)):
        raise InputError(
            f"{path}, row {events.index[wrong[0]]}: the duration {durations[wrong[0]]:g} is "
            "negative. Correct it."
        )
    if len(wrong := np.flatnonzero(events["decoded"].to_numpy() & (durations > seconds))):
        raise InputError(
            f"{path}, row {events.index[wrong[0]]}: a duration of {durations[wrong[0]]:g} does not "
            f"fit a run of {seconds:g} s. Give it in seconds (not milliseconds)."
        )


def _check_one_label_per_onset(decoded: pd.DataFrame, path: Path) -> None:
    remedies = {
        "condition": (decoded, "--conditions"),
        "value": (decoded[decoded["kept"]], "--where or --classes"),
    }
    for column, (events, option) in remedies.items():
        distinct = events.drop_duplicates(["onset", column])
        if len(shared := distinct["onset"][distinct.duplicated("onset")]):
            clash = distinct[distinct["onset"] == shared.iloc[0]]
            raise InputError(
                f"{path}, rows {listing(clash.index)}: {listing(map(repr, clash[column]))} start "
                f"together at {shared.iloc[0]:g} s, so one sample would have two labels. Choose "
                f"what to decode with {option}, from: "
                f"{listing(map(repr, sorted(set(events[column]))), 30)}."
            )
