"""Which of a subject's events are modelled as trials, and which of those are decoded.

What is modelled follows the events' types. The question is read afterwards, so that pooling
classes or dropping errors changes no sample.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fmridecode.data.question import OWN, Question, among, find_column, own_values
from fmridecode.io.selection import Selection

USUAL_TARGET = "trial_type"
# A filter that drops this share of a type tells kinds of event apart, such as cues from targets.
_ANOTHER_KIND = 0.45


def with_types(
    runs: Sequence[pd.DataFrame], selection: Selection, of_runs: Collection[str] = ()
) -> list[pd.DataFrame]:
    """Each run's events with the columns of `Design.events`.

    `of_runs` are the columns that describe whole runs, and are not in the events files.
    """
    events = pd.concat(runs)
    if events.isna().any(axis=None):  # the runs' files have different columns
        events = events.fillna("")
    question = selection.question_for(events, USUAL_TARGET)
    values = question.values(events, USUAL_TARGET)
    labels = question.labels(values)
    passes = question.passes(events)
    columns = [name for name in question.filtered if not find_column(name, of_runs)]
    written = events["condition"].to_numpy(object)
    types = _types(events, values, columns) if question.target else written

    kept = passes & ((labels != "") | (selection.unlabelled & (values == "")))
    if selection.conditions:
        kept &= among(np.where(written == "", values, written), selection.conditions)
    if columns:
        apart = _set_apart(events, types, passes, question, of_runs, selection) & (written != "")
        types = np.where(apart, _left_out(types, values), types)
    ignored = _one_of(types, selection.ignored)
    if not (values != "").any():  # a type made of the target's value says nothing without one
        ignored &= written != ""
    kept &= ~ignored
    events = events.assign(
        condition=types,
        decoded=_one_of(types, types[kept]),
        value=values,
        label=labels,
        side=question.sides(events),
        kept=kept,
    )
    ends = np.cumsum([len(run) for run in runs])
    return [events.iloc[end - len(run) : end] for run, end in zip(runs, ends, strict=True)]


def _types(events: pd.DataFrame, values: np.ndarray, columns: list[str]) -> np.ndarray:
    """The trial_type or, for want of one, the values of the target and the filtered columns."""
    parts = zip(values, *(own_values(events, name) for name in columns), strict=True)
    made = [" ".join(filter(None, dict.fromkeys(own))) or "n/a" for own in parts]
    return np.where(events["condition"] == "", np.array(made, object), events["condition"])


def _set_apart(
    events: pd.DataFrame,
    types: np.ndarray,
    passes: np.ndarray,
    question: Question,
    of_runs: Collection[str],
    selection: Selection,
) -> np.ndarray:
    """True for the filtered events of a type that is no longer one kind of event."""
    if selection.unlabelled:  # as in training, so that a run's samples owe nothing to other runs
        split = [
            name
            for name in set(types)
            if any(other.startswith(f"{name} (left out") for other in selection.ignored)
        ]
        return ~passes & _one_of(types, split)
    in_read_runs = question.could_pass(events.filter([OWN + name for name in of_runs]))
    shares = pd.Series(~passes[in_read_runs]).groupby(types[in_read_runs]).mean()
    return ~passes & _one_of(types, shares.index[(shares >= _ANOTHER_KIND) & (shares < 1)])


def _left_out(types: np.ndarray, values: np.ndarray) -> np.ndarray:
    names = [
        f"{kind} (left out)" if value in ("", kind) else f"{kind} (left out: {value})"
        for kind, value in zip(types, values, strict=True)
    ]
    return np.array(names, object)


def _one_of(names: np.ndarray, chosen: Collection[str]) -> np.ndarray:
    return pd.Index(names, dtype=object).isin(chosen)
