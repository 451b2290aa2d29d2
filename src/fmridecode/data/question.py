"""What is decoded: the column to predict, its classes, and the rows to train and to test on."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fmridecode.data.spelling import as_seen, column_name, matching, offer, without_decimals
from fmridecode.errors import InputError

# The user's columns travel as text under this prefix, so that none can clash with ours.
OWN = "own:"
# By column, the values or globs of which a row needs one.
Filter = Mapping[str, tuple[str, ...]]

_FILTERS = ("where", "train", "test")
# Filters on these say which scans to learn from, and nothing of which rows to predict later.
_SCANS = ("subject", "participant_id", "session", "run")


def own_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, under the user's names."""
    names = {name: name.removeprefix(OWN) for name in rows if name.startswith(OWN)}
    return rows[list(names)].rename(columns=names)


def find_column(name: str, columns: Collection[str]) -> str | None:
    """As it was typed, or else as the readers of tables spell it."""
    return next((own for own in (name, column_name(name)) if own in columns), None)


def own_values(rows: pd.DataFrame, name: str) -> np.ndarray:
    """One of the user's columns; empty cells where there is none of that name."""
    column = find_column(OWN + name.strip(), rows.columns)
    return np.full(len(rows), "", object) if column is None else rows[column].to_numpy(object)


def among(values: np.ndarray, patterns: Collection[str]) -> np.ndarray:
    """True for the values that one of the patterns matches."""
    distinct = set(values)
    chosen = {value for pattern in patterns for value in matching(pattern, distinct)}
    return np.array([value in chosen for value in values], bool)


@dataclass(frozen=True)
class Question:
    """Plain data: nothing in it is ever evaluated. Its methods take rows with `OWN` columns.

    Attributes
    ----------
    target : the column to predict; None for the input's usual one
    classes : by class, the target's values that it pools. Without any, each value is a class.
    where, train, test : filters. Where only one side is given, the other is the rest.
    """

    target: str | None = None
    classes: Filter = field(default_factory=dict)
    where: Filter = field(default_factory=dict)
    train: Filter = field(default_factory=dict)
    test: Filter = field(default_factory=dict)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """From settings or a model's file, which may lack any part."""
        record = dict(record)
        parts = {
            part: {
                str(name): tuple(map(str, values))
                for name, values in dict(record.get(part) or {}).items()
            }
            for part in ("classes", *_FILTERS)
        }
        target = record.get("target")
        return cls(None if target is None else str(target), **parts)

    def record(self) -> dict[str, Any]:
        """As a model's file holds it: in JSON's types, and naming no subject."""
        kept = self.without(_SCANS)
        parts = {
            part: {name: list(values) for name, values in getattr(kept, part).items()}
            for part in ("classes", *_FILTERS)
        }
        return {"target": self.target, **parts}

    @property
    def filtered(self) -> list[str]:
        """The columns that the filters name."""
        return sorted({column for _, column, _ in self._terms()})

    def values(self, rows: pd.DataFrame, usual: str) -> np.ndarray:
        """Each row's value of the target, or of the column `usual` where none is named."""
        values = own_values(rows, self.target or usual)
        if self.target is None:
            return values
        seen = {value: as_seen(value) for value in set(values)}
        seen |= {value: whole for value in seen if (whole := without_decimals(value)) in seen}
        return np.array([seen[value] for value in values], object)

    def labels(self, values: np.ndarray) -> np.ndarray:
        """The class of each of the target's values, or "" where it is in none."""
        if not self.classes:
            return values
        labels = np.full(len(values), "", object)
        for name, patterns in self.classes.items():
            members = among(values, patterns)
            if len(taken := np.flatnonzero(members & (labels != ""))):
                raise InputError(
                    f"--classes puts {values[taken[0]]!r} in both {labels[taken[0]]!r} and "
                    f"{name!r}. Give each value to one class."
                )
            labels[members] = name
        return labels

    def passes(self, rows: pd.DataFrame) -> np.ndarray:
        """True for the rows that pass `where`, and are on a side if there are sides."""
        train, test = self._sides(rows)
        return _fits(rows, self.where) & (train | test)

    def sides(self, rows: pd.DataFrame) -> np.ndarray:
        """Each row's "train" or "test"; "" without cross-decoding, or if on both or neither."""
        train, test = self._sides(rows)
        return np.select([train & ~test, test & ~train], ["train", "test"], "").astype(object)

    def could_pass(self, known: pd.DataFrame) -> np.ndarray:
        """As `passes`, for rows of which only some columns are known yet."""
        where, train, test = (_among_columns(getattr(self, part), known) for part in _FILTERS)
        if not (self.train and self.test):
            return _fits(known, where)
        return _fits(known, where) & (_fits(known, train) | _fits(known, test))

    def check_sides(self, rows: pd.DataFrame, owner: str) -> None:
        """Refuse decoded rows that are on both sides, and a side without any."""
        if not (self.train or self.test):
            return
        train, test = self._sides(rows)
        if (train & test).any():
            raise InputError(
                f"{np.sum(train & test):,} rows of {owner} are in both --train and --test, so they "
                "would be tested after being learnt. Give filters that no row passes both of."
            )
        for side, members in (("train", train), ("test", test)):
            if not members.any():
                raise InputError(f"{self.describe()} leaves {owner} nothing to {side} on.")

    def unknown(self, known: Mapping[str, Collection[str]], usual: str) -> str | None:
        """What the question names that does not exist, given the values of each column."""
        target = self.target or usual
        terms: list[tuple[str, str, tuple[str, ...]]] = (
            [("target", target, ())] if self.target else []
        )
        terms += [("classes", target, patterns) for patterns in self.classes.values()]
        for option, name, patterns in [*terms, *self._terms()]:
            if (column := find_column(name, known)) is None:
                return f"has no column {name!r}, which --{option} names. {offer(name, known)}"
            for pattern in patterns:
                if not matching(pattern, known[column]):
                    return (
                        f"has no value {pattern!r} in the column {column!r}, which --{option} "
                        f"names. {offer(pattern, known[column])}"
                    )
        return None

    def for_new_rows(self, rows: pd.DataFrame, usual: str) -> Self:
        """The question as a saved model asks it. A filter that fits no row filters nothing."""
        target = column_name(self.target or usual)
        parts: dict[str, Any] = {part: {} for part in _FILTERS}
        for part, name, patterns in self.without(_SCANS)._terms():
            if _fits(rows, {name: patterns}).any():
                spared = ("n/a",) if column_name(name) == target else ()  # to be predicted
                parts[part][name] = patterns + spared
        return replace(self, **parts)

    def without(self, columns: Collection[str]) -> Self:
        """The question with no filter on these columns."""
        parts: dict[str, Any] = {part: {} for part in _FILTERS}
        for part, name, patterns in self._terms():
            if column_name(name) not in columns:
                parts[part][name] = patterns
        return replace(self, **parts)

    def describe(self) -> str:
        """As it would be typed."""
        words = [] if self.target is None else ["--target", self.target]
        for part in ("classes", *_FILTERS):
            if terms := getattr(self, part):
                words += [f"--{part}", *(f"{name}={','.join(own)}" for name, own in terms.items())]
        return " ".join(words)

    def _terms(self) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        for part in _FILTERS:
            for column, patterns in getattr(self, part).items():
                yield part, column, patterns

    def _sides(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        train, test = _fits(rows, self.train), _fits(rows, self.test)
        if self.train and not self.test:
            return train, ~train
        if self.test and not self.train:
            return ~test, test
        return train, test


def values_by_column(rows: pd.DataFrame) -> dict[str, set[str]]:
    """What `Question.unknown` takes."""
    return {name: set(cells) for name, cells in own_columns(rows).items()}


def _fits(rows: pd.DataFrame, terms: Filter) -> np.ndarray:
    fits = np.ones(len(rows), bool)
    for column, patterns in terms.items():
        fits &= among(own_values(rows, column), patterns)
    return fits


def _among_columns(terms: Filter, rows: pd.DataFrame) -> Filter:
    return {name: own for name, own in terms.items() if find_column(OWN + name, rows.columns)}
