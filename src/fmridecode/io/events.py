"""BIDS events files."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.errors import InputError
from fmridecode.io.notes import Findings, listing
from fmridecode.io.tables import numbers, read_table

_MOST_OUTSIDE = 0.05
_RESPONSE_SECONDS = 32.0
# A run's events end early if this share of it, and this many seconds, follow the last one.
_LONG_TAIL_SHARE, _LONG_TAIL_SECONDS = 0.3, 40.0
_LEAST_FILLED = 0.7
_IN_SCANS = "Runs whose events end early, as if their onsets were in scans"


def read_events(
    path: Path,
    run: str,
    seconds: float,
    conditions: Sequence[str],
    findings: Findings,
    unlabelled: bool = False,
    ignored: Sequence[str] = (),
    t_r: float | None = None,
) -> pd.DataFrame:
    """`Design.events` for a run that lasts `seconds` (infinite, if that is not known).

    No `conditions` means all of them. `unlabelled` and `ignored` are those of `Selection`.
    With `t_r`, events that end early are noted for `check_onset_units`.
    """
    required = ("onset", "duration") if unlabelled else ("onset", "duration", "trial_type")
    table = read_table(path, required, used=("trial_type",))
    events = pd.DataFrame(
        {
            "onset": numbers(table, "onset", path),
            "duration": numbers(table, "duration", path),
            "condition": table["trial_type"].astype(str) if "trial_type" in table else "",
        }
    )

    timed = events.dropna(subset="onset").fillna({"duration": 0.0})

    def report(kind: str, rows: pd.Series) -> pd.Series:
        findings.add(kind, (f"run {run} row {row}" for row in rows.index[rows]))
        return rows

    nameless = events["condition"] == ""
    if unlabelled:  # but for one that only accompanies a labelled event
        labelled = ~nameless & ~events["condition"].isin(ignored)
        nameless &= events["onset"].isin(events["onset"][labelled])
    unusable = events["onset"].isna() | nameless
    events = events[~report("Events dropped for lack of an onset or trial_type", unusable)]
    events = events[~report("Events dropped as repeats of another row", events.duplicated())]
    if events.empty:
        raise InputError(f"{path} has no row with an onset and a trial_type. Fill it in.")
    report("Events without a duration, taken as instants", events["duration"].isna())
    events = events.fillna({"duration": 0.0})
    late = events["onset"] >= seconds
    faded = events["onset"] + events["duration"].clip(lower=0) <= -_RESPONSE_SECONDS
    dropped = late | faded
    # BIDS allows onsets before the first volume. Several long before it betray another clock.
    wrong_clock = faded.sum() > 1 or dropped.all()
    outside = late | ((events["onset"] < 0) & wrong_clock)
    if outside.mean() > _MOST_OUTSIDE:
        length = f", which lasts {seconds:g} s" if math.isfinite(seconds) else ""
        raise InputError(
            f"{path}: {outside.sum()} of {len(events)} events ({outside.mean():.0%}, first in row "
            f"{outside.idxmax()}) start outside the run{length}; onsets go "
            f"from {events['onset'].min():g} to {events['onset'].max():g}. Onsets must be in "
            "seconds (not milliseconds or scans) from the first volume. Check them and the "
            "RepetitionTime."
        )
    findings.add(
        "Events dropped because they start outside their run",
        (f"{e.condition!r} at {e.onset:g} s in run {run}" for e in events[dropped].itertuples()),
    )
    events = events[~dropped]
    report("Events before the first volume, modelled as far as they reach", events["onset"] < 0)
    if t_r is not None:
        _note_early_end(timed, run, seconds, t_r, findings)
    events = events.assign(decoded=events["condition"].isin(conditions) if conditions else True)
    events["decoded"] &= ~events["condition"].isin(ignored)
    _check_durations(events, seconds, path)
    _check_one_condition_per_onset(events[events["decoded"]], path)
    return events.sort_values(["onset", "condition", "duration"]).reset_index(drop=True)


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
    timed: pd.DataFrame, run: str, seconds: float, t_r: float, findings: Findings
) -> None:
    """`timed` has every row with an onset, since a long tail may be undecoded or have no type."""
    onsets = np.sort(timed["onset"])
    end = (timed["onset"] + timed["duration"]).max()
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
    duration = events["duration"]
    for row, value in duration[duration < 0].items():
        raise InputError(f"{path}, row {row}: the duration {value:g} is negative. Correct it.")
    wrong = duration[events["decoded"] & (duration > seconds)]
    if len(wrong):
        raise InputError(
            f"{path}, row {wrong.index[0]}: a duration of {wrong.iloc[0]:g} does not fit a run of "
            f"{seconds:g} s. Give it in seconds (not milliseconds)."
        )


def _check_one_condition_per_onset(decoded: pd.DataFrame, path: Path) -> None:
    distinct = decoded.drop_duplicates(["onset", "condition"])
    shared = distinct["onset"][distinct.duplicated("onset")]
    if len(shared):
        clash = distinct[distinct["onset"] == shared.iloc[0]]
        raise InputError(
            f"{path}, rows {listing(clash.index)}: {listing(map(repr, clash['condition']))} start "
            f"together at {shared.iloc[0]:g} s, so one sample would have two labels. Choose what "
            f"to decode with --conditions, from: "
            f"{listing(map(repr, sorted(set(decoded['condition']))), 30)}."
        )
