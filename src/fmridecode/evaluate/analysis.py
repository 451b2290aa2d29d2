"""The only place that decides what is test data.

A test row never shares a run with its training rows. Only a subject with one run is cut into
stretches, with a gap between the two sides.
"""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.data.covariates import covariate_design, has_covariates
from fmridecode.data.question import find_column, own_columns, own_values
from fmridecode.data.spelling import offer
from fmridecode.decode.limits import check_sample_count
from fmridecode.errors import InputError
from fmridecode.evaluate.targets import Classes, Numbers, Target
from fmridecode.io.notes import listing
from fmridecode.log import Note
from fmridecode.stats.relabelling import (
    Relabelling,
    WholeUnits,
    code_type,
    design_note,
    number_relabelling,
    relabelling,
)

MOST_SETS = 10  # of a column's values, and of the stretches of a single run
GAP_SECONDS = 24.0  # by then the response's undershoot is over too
_BINS = 4
_GAP_ROWS = 4  # where a table gives no onsets
_LEAST_STRETCH = 4
_MOST_LEVELS = 12  # more decimal numbers than this are classes only if every run has them


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on and to test. If `centred`, each run's mean is subtracted first."""

    name: str
    train: np.ndarray
    test: np.ndarray
    centred: bool = False


@dataclass(frozen=True, eq=False)
class Partition:
    """One subject's decoded samples, their classes and their folds.

    Attributes
    ----------
    rows : the samples that are used, with a default index
    index : their positions among the rows that were split
    classes, codes : the sorted labels, and each sample's number among them
    folds : no sample is tested in two
    values : each sample's value of the column that is left out, if any
    numbers : what the classes stand for, where the target is continuous
    """

    rows: pd.DataFrame
    index: np.ndarray
    classes: np.ndarray
    codes: np.ndarray
    folds: list[Fold]
    values: np.ndarray | None = None
    numbers: Numbers | None = None

    @cached_property
    def target(self) -> Target:
        return self.numbers or Classes(self.classes)

    def known(self, rows: np.ndarray) -> np.ndarray:
        """These rows' codes or, for numbers, their vectors."""
        return self.codes[rows] if self.numbers is None else self.numbers.vectors[self.codes[rows]]

    @cached_property
    def coarse_codes(self) -> np.ndarray:
        """The classes or, for numbers, a few bins of them."""
        return self.codes if self.numbers is None else self.numbers.coarse(self.codes, _BINS)

    @cached_property
    def runs(self) -> np.ndarray:
        return self.rows["run"].to_numpy(str)

    @cached_property
    def tested(self) -> np.ndarray:
        return np.sort(np.concatenate([fold.test for fold in self.folds]))

    @cached_property
    def trained(self) -> np.ndarray:
        return np.flatnonzero(_sides(self.rows)[0])

    @cached_property
    def crossed(self) -> bool:
        """Whether some rows only train and the others are only tested."""
        return len(self.trained) < len(self.rows)

    @cached_property
    def cells(self) -> np.ndarray:
        """A number for each run and side: what is centred, and within which labels are moved."""
        return pd.factorize(2 * pd.factorize(self.runs)[0] + _sides(self.rows)[0])[0]

    @cached_property
    def value_sets(self) -> np.ndarray:
        """Each sample's set of values that are left out together; all 0 if there are none."""
        if self.values is None:
            return np.zeros(len(self.codes), int)
        return _dealt(self.values, self.codes, self.numbers is not None)

    @cached_property
    def one_run(self) -> bool:
        return len(set(self.runs)) == 1

    @cached_property
    def scheme(self) -> Relabelling | WholeUnits:
        """How the labels could have fallen. In cross-decoding only the tested ones move."""
        rows = self._movable
        codes, cells = self.codes[rows], self.cells[rows]
        units = {"runs": cells} | ({} if self.values is None else {"values": self.values[rows]})
        pure = {name: own for name, own in units.items() if _is_constant(codes, own)}
        if not pure:
            return self.within_runs(rows, named=self.crossed)
        name = min(pure, key=lambda name: len(set(pure[name])))
        strata = None
        if self.values is not None and "values" in pure:
            # The sets were balanced under the true labels, and so must stay under the others.
            strata = self.value_sets[rows]
        elif self.values is not None:
            strata = self.values[rows]
        if strata is not None and not _is_constant(strata, pure[name]):
            strata = None
        return WholeUnits(codes, pure[name], strata, name)

    @property
    def in_turn(self) -> bool:
        """Whether each run can be relabelled alone, as the forward test needs."""
        return not self.crossed and isinstance(self.scheme, Relabelling)

    @property
    def named(self) -> bool:
        """Whether trading two labels' names makes another labelling, as it does for numbers."""
        return self.crossed or self.numbers is not None

    def relabelling_note(self) -> Note:
        return design_note(self.scheme, self.named)

    def within_runs(self, rows: np.ndarray, named: bool) -> Relabelling | WholeUnits:
        """A scheme for these rows alone, whose classes may be `named` by other rows."""
        if self.numbers is not None:
            return number_relabelling(self.codes[rows], self.cells[rows], self.numbers.vectors)
        timed = "onset" in self.rows or self.one_run
        return relabelling(self.codes[rows], self.cells[rows], named=named, timed=timed)

    def relabellings(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, n_samples) class codes."""
        drawn = np.tile(self.codes.astype(code_type(self.codes)), (count, 1))
        drawn[:, self._movable] = self.scheme.draw(count, rng)
        return drawn

    def relabelled(self, codes: np.ndarray) -> Self:
        return replace(self, codes=codes.astype(self.codes.dtype))

    @property
    def _movable(self) -> np.ndarray:
        return self.tested if self.crossed else np.arange(len(self.rows))


@dataclass(frozen=True)
class Analysis:
    """Leave out each run or, crossed with the runs, each value of the column `leave_out`.

    The target is a number if `continuous`, and an angle if it has a `period`. Samples that lack
    one of the `covariates` are not used.
    """

    leave_out: str | None = None
    continuous: bool = False
    period: float | None = None
    covariates: tuple[str, ...] = ()

    def split(self, rows: pd.DataFrame, notes: list[str]) -> Partition:
        """Folds for a source's rows. Raises InputError if nothing could be learnt and tested."""
        check_sample_count(len(rows))
        rows = rows.reset_index(drop=True)
        usable = self._usable(rows, notes)
        _check_rows(rows.iloc[usable])
        if not self._numeric:
            _refuse_measurements(rows)
        partition = self._partition(rows, usable)
        learnt = _learnt_and_tested(partition) | self._numeric
        if learnt.sum() < 2:
            raise InputError(self._why_nothing(partition))
        if not learnt.all():
            notes.append(self._left_out(partition, learnt))
            partition = self._partition(rows, usable[learnt[partition.codes]])
        for fold in partition.folds:
            if len(np.unique(partition.codes[fold.train])) < 2:
                raise InputError(
                    f"Without {self._held_out(partition)} {fold.name} fewer than two conditions "
                    "are left to train on. Each condition must occur in two "
                    f"{self._units(partition)} or more."
                )
        notes.append(self._described(partition))
        return partition

    @property
    def _numeric(self) -> bool:
        return self.continuous or self.period is not None

    def _usable(self, rows: pd.DataFrame, notes: list[str]) -> np.ndarray:
        usable = np.flatnonzero(has_covariates(rows, self.covariates))
        if self.covariates:
            named = " or ".join(self.covariates)
            if not len(usable):
                raise InputError(f"Every sample lacks {named}. Choose other --covariates.")
            if len(usable) < len(rows):
                notes.append(f"Left out {len(rows) - len(usable)} samples that lack {named}.")
            covariate_design(rows.iloc[usable], self.covariates)  # refused before voxels are read
        return usable

    def _coded(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, Numbers | None]:
        """The classes, each row's code, and the numbers that they may stand for."""
        if self._numeric:
            numbers, codes = Numbers.read(rows, self.period)
            return numbers.values.astype(str), codes, numbers
        classes, codes = np.unique(rows["condition"].to_numpy(str), return_inverse=True)
        return classes, codes, None

    def _partition(self, rows: pd.DataFrame, index: np.ndarray) -> Partition:
        rows = rows.iloc[index].reset_index(drop=True)
        classes, codes, numbers = self._coded(rows)
        trainable, testable = _sides(rows)
        for side, option in ((trainable, "--train"), (testable, "--test")):
            if not side.any():
                raise InputError(f"{option} leaves no sample. Choose values that this subject has.")
        values = self._values(rows)
        sets = (
            {"": (np.ones(len(rows), bool),) * 2}
            if values is None
            else _value_sets(values, _dealt(values, codes, self._numeric))
        )
        folds: dict[bytes, Fold] = {}
        for place, (apart, inside) in _places(rows, testable).items():
            for value, (unlike, alike) in sets.items():
                train = np.flatnonzero(trainable & apart & unlike)
                test = np.flatnonzero(testable & inside & alike)
                if not len(test):
                    continue
                name = " / ".join(filter(None, [value, place]))
                if same := folds.get(key := train.tobytes()):  # one fit serves both
                    name, test = value or "all", np.sort(np.concatenate([same.test, test]))
                folds[key] = Fold(name, train, test)
        return Partition(rows, index, classes, codes, list(folds.values()), values, numbers)

    def _values(self, rows: pd.DataFrame) -> np.ndarray | None:
        if self.leave_out is None or self.leave_out.lower() == "run":
            return None
        if find_column(self.leave_out, names := list(own_columns(rows))) is None:
            raise InputError(
                f"There is no column {self.leave_out!r}, which --leave-out names. "
                f"{offer(self.leave_out, names)}"
            )
        values = pd.Series(own_values(rows, self.leave_out))
        if (values == "").any():
            raise InputError(
                f"{rows['source'][values == ''].iloc[0]} has a sample with no {self.leave_out}, so "
                "it cannot be told what to hold out with it. Fill it in, or drop it with --where."
            )
        # 22 and 22.0 are one value, and must not lie on both sides.
        numbers = pd.to_numeric(values, errors="coerce")
        values = values.groupby(numbers.astype(str).where(numbers.notna(), values)).transform(
            "first"
        )
        if values.nunique() < 2:
            raise InputError(
                f"Every sample has the {self.leave_out} {values.iloc[0]!r}, so leaving it out "
                "leaves nothing to train on. Choose another --leave-out."
            )
        return values.to_numpy(str)

    def _held_out(self, partition: Partition) -> str:
        if partition.values is not None:
            return str(self.leave_out)
        return "stretch" if partition.one_run else "run"

    def _units(self, partition: Partition) -> str:
        places = "distant stretches of the run" if partition.one_run else "runs"
        return (
            places if partition.values is None else f"{places} and two values of {self.leave_out}"
        )

    def _why_nothing(self, partition: Partition) -> str:
        if partition.crossed:
            return (
                "Fewer than two conditions are both trained on and tested, in different "
                f"{self._units(partition)}. Check --train and --test, and that --target names a "
                "column whose values both sides share."
            )
        if partition.one_run and len(partition.classes) == len(partition.codes):
            return (
                "There is one run, with one sample of each condition, so none can be held out. "
                "Model each run or each trial on its own, or decode other subjects with 'across'."
            )
        return (
            f"No two conditions occur in two {self._units(partition)}, so held-out predictions "
            "would be wrong. Give more runs that repeat the conditions, named alike."
        )

    def _left_out(self, partition: Partition, learnt: np.ndarray) -> str:
        named, others = [], partition.classes[learnt].tolist()
        for number, name in enumerate(partition.classes[~learnt].tolist()):
            spelt = number < 8 and any(map(str.isalpha, name))  # numbers are all near each other
            near = get_close_matches(name, others, n=1, cutoff=0.75) if spelt else []
            named.append(f"{name!r} (a misspelling of {near[0]!r}?)" if near else repr(name))
        return f"Left out conditions that no fold could both learn and test: {listing(named)}."

    def _described(self, partition: Partition) -> Note:
        count = f"{len(partition.folds)} fold" + ("s" if len(partition.folds) > 1 else "")
        facts = {"cross": True} if partition.crossed else {}
        if partition.values is not None:
            place = "stretch" if partition.one_run else "run"
            apart = f"neither their {self.leave_out} nor their {place}"
            sentence = f"In {count}, test samples shared {apart} with the training samples."
            return Note(sentence, folds="values", leave_out=self.leave_out, **facts)
        if partition.one_run:
            gap = f"{GAP_SECONDS:g} s" if "onset" in partition.rows else f"{_GAP_ROWS} rows"
            sentence = (
                f"There is one run, so its stretches were held out in {count}, with a gap of {gap}."
            )
            return Note(sentence, folds="stretches", **facts)
        return Note(
            "Test samples never shared a run with the training samples.", folds="runs", **facts
        )


def _check_rows(rows: pd.DataFrame) -> None:
    n_runs = rows.groupby("condition")["run"].nunique()
    if len(n_runs) < 2:
        found = f"only one condition ({n_runs.index[0]!r})" if len(n_runs) else "no usable sample"
        raise InputError(f"There is {found}; decoding needs two conditions or more.")
    if len(unplaced := rows["source"][rows["run"] == ""]):
        raise InputError(
            f"{unplaced.iloc[0]} has no run, and runs are what is left out. "
            "Give every map's run in a 'run' column of the table."
        )


def _refuse_measurements(rows: pd.DataFrame) -> None:
    n_runs = rows.groupby("condition")["run"].nunique()
    numbers = pd.to_numeric(n_runs.index.to_series(), errors="coerce")
    if len(numbers) > _MOST_LEVELS and numbers.notna().all() and (numbers % 1 > 0).any():
        counts = rows["condition"].value_counts()
        if n_runs.median() < max(rows["run"].nunique(), 2) and (
            np.ptp(counts) or counts.max() == 1
        ):
            raise InputError(
                f"The conditions are {len(numbers)} different numbers, such as {n_runs.index[0]} "
                f"and {n_runs.index[-1]}, which look like measurements and not like classes. Give "
                "--continuous, or --period for angles, or pool them into a few with --classes."
            )


def _sides(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows that may train, and that may be tested."""
    sides = rows["side"].to_numpy(str) if "side" in rows else np.full(len(rows), "")
    return sides != "test", sides != "train"


def _places(rows: pd.DataFrame, testable: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each run or stretch, masks of the rows that are apart from it and that are in it."""
    numbers, names = pd.factorize(rows["run"])
    if len(names) > 1:
        return {name: (numbers != number, numbers == number) for number, name in enumerate(names)}
    starts, ends, gap = np.arange(len(rows)), np.arange(len(rows)), _GAP_ROWS + 1.0
    if "onset" in rows:
        starts, gap = rows["onset"].to_numpy(), GAP_SECONDS
        ends = starts + (rows["duration"].fillna(0).to_numpy() if "duration" in rows else 0)
    order = np.flatnonzero(testable)[np.argsort(starts[testable], kind="stable")]
    count = min(int(np.clip(len(order) // _LEAST_STRETCH, 2, MOST_SETS)), len(order))
    places = {}
    for number, own in enumerate(np.array_split(order, count), 1):
        apart = (starts >= ends[own].max() + gap) | (ends <= starts[own].min() - gap)
        places[str(number)] = apart, np.isin(np.arange(len(rows)), own)
    return places


def _value_sets(values: np.ndarray, sets: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each set of values, masks of the rows that are outside it and that are in it."""
    return {
        listing(pd.unique(values[sets == number]), 3): (sets != number, sets == number)
        for number in range(sets.max() + 1)
    }


def _dealt(values: np.ndarray, codes: np.ndarray, numeric: bool) -> np.ndarray:
    """Each row's set of values.

    Values that belong to one class are dealt class by class, so that no fold trains on fewer of
    the class that it tests.
    """
    numbers, names = pd.factorize(values)
    owners, count = np.zeros(len(names), int), min(len(names), MOST_SETS)
    if _is_constant(codes, numbers):
        owners[numbers] = codes
        # Dealt in order, numbers need only enough in each set for a test to move them.
        fewest = len(names) // _LEAST_STRETCH if numeric else np.bincount(owners).min()
        count = int(np.clip(fewest, 2, MOST_SETS))
    dealt = np.empty(len(names), int)
    dealt[np.argsort(owners, kind="stable")] = np.arange(len(names)) % count
    return dealt[numbers]


def _is_constant(labels: np.ndarray, units: np.ndarray) -> bool:
    """Whether every unit has one label."""
    _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
    return bool((labels == labels[firsts][numbers]).all())


def _learnt_and_tested(partition: Partition) -> np.ndarray:
    found, codes = np.zeros(len(partition.classes), bool), partition.codes
    for fold in partition.folds:
        found[np.intersect1d(codes[fold.train], codes[fold.test])] = True
    return found
