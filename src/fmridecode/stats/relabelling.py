"""Other orders in which the conditions could have come, under the null hypothesis.

Neighbouring samples share noise, and filtering removes slow contrasts. So how widely a score
scatters around chance depends on the order of the conditions, and a free shuffle misjudges it for
any order that was not itself drawn freely. Rotating and reversing a run's sequence of labels keeps
that order's structure. These moves form a group, so they are exact for freely drawn orders too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from fmridecode.log import Note
from fmridecode.stats.trends import drifts, shared_trend

# A scheme is rich enough when at most this share of its draws repeat the true labelling.
_REPEATS = 1 / 200
COARSE = 2 * _REPEATS
_TRIAL_DRAWS = 1000
_MOST_STRETCHES = 10
_HINT_OF_TREND, _SHORT_STRETCH = 0.2, 4  # a p-value; rows
_SINGLE_RUN_PIECES = 2


@dataclass(frozen=True, eq=False)
class Relabelling:
    """A way to draw labellings. Each keeps every run's count of every class.

    Attributes
    ----------
    codes : (n_samples,) the true classes
    stretches : list of (n_units, unit_length) rows
        Each is rotated by whole units and reversed, independently of the others.
    renaming : whether the equally frequent classes of a stretch also trade names
    rotating : False where stretches are only reversed
    """

    codes: np.ndarray
    stretches: list[np.ndarray]
    renaming: bool
    kind: str = "sequence"
    rotating: bool = True

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, n_samples) class codes."""
        drawn = np.empty((count, len(self.codes)), code_type(self.codes))
        for rows in self.stretches:
            own = self.codes[rows[:, 0]]
            n = len(rows)
            start = rng.integers(n, size=(count, 1))
            direction = rng.choice([-1, 1], (count, 1))
            if not self.rotating:
                start = np.where(direction < 0, n - 1, 0)
            moved = own[(start + direction * np.arange(n)) % n]
            if self.renaming:
                sizes = np.bincount(own)
                names = np.empty((count, len(sizes)), int)
                shuffled = np.argsort(sizes + rng.random(names.shape), axis=1)
                names[:, np.argsort(sizes)] = shuffled
                moved = np.take_along_axis(names, moved, axis=1)
            drawn[:, rows] = moved[:, :, None]
        return drawn

    def repeats(self, named: bool = False) -> float:
        return _repeats(self, named)


@dataclass(frozen=True, eq=False)
class WholeUnits:
    """Labels that are constant within `units`, such as runs or exemplars, and so move with them.

    Shuffling their samples would test only whether the units differ. `strata` keep their labels.
    """

    codes: np.ndarray
    units: np.ndarray
    strata: np.ndarray | None
    kind: str

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        _, firsts, numbers = np.unique(self.units, return_index=True, return_inverse=True)
        strata = np.zeros(len(firsts)) if self.strata is None else self.strata[firsts]
        return shuffled(self.codes[firsts], strata, count, rng)[:, numbers]

    def repeats(self, named: bool = False) -> float:
        return _repeats(self, named)


def _repeats(scheme: Relabelling | WholeUnits, named: bool) -> float:
    """The least p-value: the share of draws that are the true labelling.

    Unless the classes are `named` by other data, it is the same labelling under any names.
    """
    drawn = scheme.draw(_TRIAL_DRAWS, np.random.default_rng(0))
    if named:
        return float((drawn == scheme.codes).all(axis=1).mean())
    _, firsts, classes = np.unique(scheme.codes, return_index=True, return_inverse=True)
    return float((drawn == drawn[:, firsts[classes]]).all(axis=1).mean())


def relabelling(
    codes: np.ndarray, runs: np.ndarray, named: bool = False, timed: bool = False
) -> Relabelling:
    """The scheme that disturbs the order least, of those that allow a small p-value.

    The samples of a run must be in the order of time. No voxel takes part in the choice.
    """
    tried = []
    for scheme in _schemes(codes, runs, timed):
        if (repeats := scheme.repeats(named)) <= _REPEATS:
            return scheme
        tried.append((repeats, scheme))
    return min(tried, key=lambda pair: pair[0])[1]


def number_relabelling(codes: np.ndarray, runs: np.ndarray, vectors: np.ndarray) -> Relabelling:
    """The scheme for numbers, whose codes stand for `vectors`.

    Numbers that drift are only reversed. A rotation would put a jump in their course, and that
    follows slow noise less well than the true course does. Where runs may share a weaker trend,
    numbers move only within short stretches, which keeps it.
    """
    by_run = _rows_by_run(runs)
    courses = [vectors[codes[rows]] for rows in by_run]
    if drifts(courses):
        return Relabelling(codes, [rows[:, None] for rows in by_run], False, "reversed", False)
    pieces = 1 if len(by_run) > 2 else _SINGLE_RUN_PIECES  # one or two runs have few rotations
    if shared_trend(courses) <= _HINT_OF_TREND:
        pieces = max(len(codes) // len(by_run) // _SHORT_STRETCH, pieces)
    stretches = [part for rows in by_run for part in np.array_split(rows, min(pieces, len(rows)))]
    return Relabelling(codes, [rows[:, None] for rows in stretches], False)


def code_type(codes: np.ndarray) -> np.dtype:
    return np.dtype(np.int16 if codes.max() < 2**15 else np.int32)


def shuffled(
    codes: np.ndarray, runs: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, n_samples) free shuffles within runs, for samples that are exchangeable there."""
    drawn = np.empty((count, len(codes)), code_type(codes))
    for rows in _rows_by_run(runs):
        drawn[:, rows] = rng.permuted(np.tile(codes[rows], (count, 1)), axis=1)
    return drawn


def generator(seed: int, subject: str) -> np.random.Generator:
    """A subject's draws depend neither on the other subjects nor on the number of workers."""
    return np.random.default_rng([seed, crc32(subject.encode())])


def design_note(scheme: Relabelling | WholeUnits, named: bool) -> Note:
    """How labels are moved, and what the design keeps a test from showing."""
    sentence = {
        "sequence": "Tests move labels within their run.",
        "reversed": "The target drifts within runs, so tests only reverse the order of each run.",
        "runs": "Each run has one condition, so tests relabel whole runs.",
        "values": "Each left-out value has one condition, so tests relabel its samples together.",
    }[scheme.kind]
    if (least := scheme.repeats(named)) > COARSE:
        sentence += (
            f" The design allows few relabellings, so no p-value can be much under {least:.1g}. "
            "More runs, or more samples in each, allow more."
        )
    return Note(sentence, relabelled=scheme.kind)


def _schemes(codes: np.ndarray, runs: np.ndarray, timed: bool) -> Iterator[Relabelling]:
    """Whole runs first, then ever shorter stretches of whole cycles through the classes."""
    by_run = _rows_by_run(runs)
    changes = [np.flatnonzero(np.diff(codes[rows], prepend=-1, append=-1)) for rows in by_run]
    # Where trials always come in streaks of one length, a streak moves as one. Only a table's
    # may be broken up, since its rows are often sorted by condition.
    streak = int(np.gcd.reduce(np.concatenate(changes)))
    for length in [streak] if timed else dict.fromkeys([streak, 1]):
        units = [rows.reshape(-1, length) for rows in by_run]
        cycles = [len(np.unique(codes[rows])) for rows in by_run]
        most = max(len(rows) // cycle for rows, cycle in zip(units, cycles, strict=True))
        for pieces in range(1, min(most, _MOST_STRETCHES) + 1):
            stretches = []
            for rows, cycle in zip(units, cycles, strict=True):
                cuts = cycle * (np.arange(pieces) * (len(rows) // cycle) // pieces)
                stretches += np.split(rows, np.unique(cuts)[1:])
            yield from (Relabelling(codes, stretches, renaming) for renaming in (False, True))


def _rows_by_run(runs: np.ndarray) -> list[np.ndarray]:
    numbers, names = pd.factorize(runs)
    return [np.flatnonzero(numbers == number) for number in range(len(names))]
