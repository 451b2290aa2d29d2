"""Folds of whole people, for a label or a number that each person has once."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fmridecode.decode.limits import check_sample_count
from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import MOST_SETS, Analysis, Fold, Partition
from fmridecode.io.notes import listing
from fmridecode.log import Note
from fmridecode.stats.relabelling import COARSE, WholeUnits

EVERYONE = "all"  # stands where the tables of other commands name a subject
_LEAST_PEOPLE = 4
_LEAST_IN_FOLD = 3  # fewer leave a test too few relabellings
_FOLDS_DESPITE_RARE_CLASS = 5
_MOST_LEVELS = 12  # more numbers than this are no classes
# Refits cost in proportion to the values, and each region costs as much as so many more.
_MOST_REFITTED_VALUES, _VALUES_OF_A_REGION = 2**22, 2**17


@dataclass(frozen=True, eq=False)
class PeoplePartition(Partition):
    """A row is a person, and its `run` is its fold, so inner splits keep `units` whole too.

    A unit is a person, or all who share a value of the column `leave_out`.
    """

    units: np.ndarray = field(kw_only=True)
    leave_out: str | None = field(kw_only=True)

    @property
    def in_turn(self) -> bool:
        return not self.crossed

    @cached_property
    def scheme(self) -> WholeUnits:
        return self.within_runs(self._movable, self.crossed)

    def within_runs(self, rows: np.ndarray, named: bool) -> WholeUnits:
        """Units of one label trade it within their fold. In other units the members trade theirs.

        Folds were stratified under the true labels. Labellings that unbalanced them would score
        lower, and make the true score look good.
        """
        folds = np.zeros(len(self.codes), int)
        for number, fold in enumerate(self.folds):
            folds[fold.test] = number
        codes, units = self.codes[rows], self.units[rows]
        whole = _has_one_label(codes, units)
        movers = np.where(whole, units, -1 - np.arange(len(rows)))
        return WholeUnits(codes, movers, np.where(whole, folds[rows], -1 - units), "people")

    def relabelling_note(self) -> Note:
        rows, column = self._movable, self.leave_out
        among = "among the tested" if self.crossed else "within their fold"
        ways = [f"between people {among}"]
        if column is not None:
            whole, ways = _has_one_label(self.codes[rows], self.units[rows]), []
            if whole.any():
                ways.append(f"between whole values of {column} that have one label, {among}")
            if not whole.all():
                ways.append(f"between the people of one {column}")
        way = ", and ".join(ways)
        sentence = f"Tests exchange labels {way}."
        if (least := self.scheme.repeats(self.named)) > COARSE:
            sentence += (
                f" That allows few relabellings, so no p-value can be much under {least:.1g}."
            )
        return Note(sentence, exchanged=way)

    def is_large(self, n_voxels: list[int]) -> bool:
        """Whether refitting some hundred times is too dear, for regions of these sizes."""
        values = len(self.codes) * sum(n_voxels) + _VALUES_OF_A_REGION * len(n_voxels)
        return values > _MOST_REFITTED_VALUES


@dataclass(frozen=True)
class PeopleAnalysis(Analysis):
    """Stratified folds, dealt by `seed`, that keep each value of `leave_out` whole."""

    seed: int = 0

    def split(self, rows: pd.DataFrame, notes: list[str]) -> PeoplePartition:
        """Folds for a row per person. Raises InputError if nothing could be learnt and tested."""
        check_sample_count(len(rows))
        rows = rows.reset_index(drop=True)
        index = self._usable(rows, notes)
        if not self._numeric:
            index = index[self._learnable(rows.iloc[index].reset_index(drop=True), notes)]
        rows = rows.iloc[index].reset_index(drop=True)
        classes, codes, numbers = self._coded(rows)
        if len(rows) < _LEAST_PEOPLE or len(classes) < 2:
            raise InputError(
                f"Decoding needs {_LEAST_PEOPLE} people or more, who differ in the target. There "
                f"are {len(rows)}, with {listing(map(repr, classes.tolist()))}."
            )
        units = self._unit_numbers(rows)
        sets = self._dealt(codes, units)
        folds = _folds(rows["side"].to_numpy(str), units, sets)
        column = self.leave_out if units.max() + 1 < len(rows) else None
        for fold in folds:
            if len(np.unique(codes[fold.train])) < 2:
                raise InputError(
                    f"Without {listing(rows['subject'].iloc[fold.test])}, the people who are left "
                    "to train on do not differ in the target. Give more people, or check --train, "
                    "--test and --leave-out."
                )
        rows = rows.assign(run=(sets + 1).astype(str))
        notes.append(_folds_note(len(folds), bool((rows["side"] != "").any()), column))
        return PeoplePartition(
            rows, index, classes, codes, folds, None, numbers, units=units, leave_out=column
        )

    def _unit_numbers(self, rows: pd.DataFrame) -> np.ndarray:
        if self.leave_out is None or self.leave_out.lower() in ("subject", "participant_id"):
            return np.arange(len(rows))
        values = self._values(rows)
        if values is None:
            raise InputError(
                "A person's runs are averaged, so none can be left out. Give --leave-out a column "
                "that people share, such as a family or a site."
            )
        return pd.factorize(values)[0]

    def _learnable(self, rows: pd.DataFrame, notes: list[str]) -> np.ndarray:
        """The people of those classes that one unit could teach and another be tested on."""
        labels, sides = rows["condition"], rows["side"]
        names = pd.Series(labels.unique())
        if len(names) > _MOST_LEVELS and pd.to_numeric(names, errors="coerce").notna().all():
            raise InputError(
                f"The target has {len(names)} different numbers, such as {names[0]} and "
                f"{names[1]}, which look like measurements and not like classes. Give "
                "--continuous, or pool them into a few with --classes."
            )
        shared = pd.Series(self._unit_numbers(rows)).groupby(labels).transform("nunique") > 1
        kept = shared & labels.isin(labels[sides != "test"]) & labels.isin(labels[sides != "train"])
        if labels[kept].nunique() < 2:
            apart = "people" if self.leave_out is None else f"values of {self.leave_out}"
            both = ", and on both the sides --train and --test" if (sides != "").any() else ""
            counts = (f"{name!r} ({count})" for name, count in labels.value_counts().items())
            raise InputError(
                f"Decoding needs two classes that each occur in two {apart} or more{both}. The "
                f"people have {listing(counts)}."
            )
        if not kept.all():
            lost = (f"{row.subject} ({row.condition!r})" for row in rows[~kept].itertuples())
            notes.append(
                f"Left out people whose class no fold could both learn and test: {listing(lost)}."
            )
        return np.flatnonzero(kept)

    def _dealt(self, codes: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Each person's fold. Units are dealt in turn by their label, and mixed ones last by size.

        Within a label the order is random, so every relabelling would have been dealt as likely.
        """
        n_units, whole = units.max() + 1, _has_one_label(codes, units)
        keys = codes.max() + np.bincount(units)
        keys[units[whole]] = codes[whole]
        count = n_units
        if whole.all():
            fewest = n_units if self._numeric else np.bincount(keys).min()
            count = min(n_units // _LEAST_IN_FOLD, max(fewest, _FOLDS_DESPITE_RARE_CLASS))
        order = np.lexsort([np.random.default_rng(self.seed).random(n_units), keys])
        dealt = np.empty(n_units, int)
        dealt[order] = np.arange(n_units) % np.clip(count, 2, MOST_SETS)
        return dealt[units]


def _folds(sides: np.ndarray, units: np.ndarray, sets: np.ndarray) -> list[Fold]:
    folds: dict[bytes, Fold] = {}
    for number in np.unique(sets[sides != "train"]):
        name, test = str(number + 1), np.flatnonzero((sets == number) & (sides != "train"))
        train = np.flatnonzero((sides != "test") & ~np.isin(units, units[test]))
        if same := folds.get(key := train.tobytes()):  # one fit serves both
            name, test = same.name, np.union1d(same.test, test)
        folds[key] = Fold(name, train, test)
    return list(folds.values())


def _folds_note(count: int, crossed: bool, column: str | None) -> Note:
    sentence = f"People were held out in {count} folds, stratified by the target."
    if crossed:
        sentence = "No tested person was trained on."
    elif column is not None:
        sentence = f"People were held out in {count} folds."
    if column is not None:
        sentence += f" Nobody shared their {column} with the people who trained their decoder."
    return Note(sentence, people_folds=sentence)


def _has_one_label(codes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each person, whether all in their unit have the same label."""
    return pd.Series(codes).groupby(units).transform("nunique").to_numpy() == 1
