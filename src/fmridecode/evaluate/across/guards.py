"""Refusing alignment that has seen the decoded maps. It would score 1.00 on pure noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fmridecode.data.copies import column_chunks, column_weights, copied_map, typical
from fmridecode.data.spill import Matrix
from fmridecode.errors import InputError
from fmridecode.parallel import each

RESIDUAL = 1e-3  # a map that others explain to within this share of its size is made of them
_APART = "Align on maps from other runs than the decoded ones."


@dataclass(frozen=True, eq=False)
class Maps:
    """One subject's finite (n_maps, n_columns) maps of one use, and where each came from."""

    subject: str
    values: Matrix
    sources: Sequence[str]
    conditions: Sequence[str] = ()

    @classmethod
    def of(cls, subject: str, values: Matrix, rows: pd.DataFrame) -> "Maps":
        return cls(subject, values, rows["source"].tolist(), rows["condition"].tolist())

    def named(self, row: int) -> str:
        return f"{self.sources[row]} of {self.subject}"


def check_rows(rows: pd.DataFrame) -> None:
    """Refuse what the rows of all subjects give away, before any voxel is read."""
    repeated = rows["source"][rows["source"].duplicated()]
    if len(repeated):
        source = repeated.iloc[0]
        same = rows[rows["source"] == source]
        subjects = same["subject"].unique()
        if len(subjects) > 1:
            raise InputError(
                f"{source} is listed for both {subjects[0]} and {subjects[1]}, so it would be "
                "both training and test data. Give each subject their own maps."
            )
        if same["use"].nunique() > 1:
            raise InputError(f"{source} of {subjects[0]} is both aligned on and decoded. {_APART}")
        raise InputError(f"{source} of {subjects[0]} is listed twice. Keep one row per map.")
    uses = rows[rows["run"] != ""].groupby(["subject", "run"])["use"].nunique()
    if (uses > 1).any():
        subject, run = uses.index[uses > 1][0]
        raise InputError(
            f"Run {run} of {subject} is both aligned on and decoded, and the maps of one run "
            f"share their noise. {_APART}"
        )


def check_maps(subjects: Sequence[Sequence[Maps]]) -> None:
    """Refuse copies, and maps that are combinations of the same subject's maps of the other use.

    Each subject has alignment maps and, where there are any, decoded maps.
    """
    weights = column_weights(each(_spread, subjects))
    _refuse_copies([maps for sets in subjects for maps in sets], weights)

    def check(index: int) -> str | None:
        if len(subjects[index]) == 1:
            return None
        sets = [replace(maps, values=np.asarray(maps.values)) for maps in subjects[index]]
        aligning, decoded = sets
        n_varying = int(np.count_nonzero(_spread(sets)))
        for own, other, use in ((decoded, aligning, "alignment"), (aligning, decoded, "decoded")):
            values = np.asarray(own.values), np.asarray(other.values)
            if (row := _in_span(*values, weights, n_varying)) is not None:
                return (
                    f"{own.named(row)} is a combination, such as a mean, of that subject's {use} "
                    f"maps, so alignment would see what is decoded. {_APART}"
                )
        return None

    leaks = [leak for leak in each(check, range(len(subjects))) if leak]
    if leaks:
        raise InputError(leaks[0])


def _spread(sets: Sequence[Maps]) -> np.ndarray:
    return np.max([np.ptp(np.asarray(maps.values), axis=0) for maps in sets], axis=0).astype(float)


def _refuse_copies(sets: Sequence[Maps], weights: np.ndarray) -> None:
    places = [(index, row) for index, maps in enumerate(sets) for row in range(len(maps.values))]
    names = [name for maps in sets for name in maps.conditions or [""] * len(maps.values)]
    owners = [index for index, _ in places]
    if pair := copied_map([maps.values for maps in sets], weights, owners, names):
        (own, row), (other, original) = places[pair[0]], places[pair[1]]
        raise _copy_error(sets[own], row, sets[other], original)


def _copy_error(own: Maps, row: int, other: Maps, original: int) -> InputError:
    consequence = (
        f"so alignment would see what is decoded. {_APART}"
        if own.subject == other.subject
        else "so one subject would count as two. Give each subject their own maps."
    )
    return InputError(
        f"{own.named(row)} is a copy of {other.named(original)}, up to scale, baseline and "
        f"small changes, {consequence}"
    )


def _in_span(
    targets: np.ndarray, spanning: np.ndarray, weights: np.ndarray, n_varying: int
) -> int | None:
    """The first target that the spanning maps and a constant explain, unless they explain all.

    A residual is measured against how much the maps differ, so that no baseline can dwarf it.
    """

    def generators(maps: np.ndarray, columns: slice) -> np.ndarray:
        """Rows with the span of the maps and a constant, of which only one holds the baseline."""
        part = maps[:, columns].astype(float)
        mean = part.mean(axis=0)
        return np.vstack([part - mean, mean, np.ones_like(mean)]) * weights[columns]

    chunks = list(column_chunks(len(weights)))
    # A long movie's first volumes show that it spans too much, at a fraction of the cost.
    for count in sorted({min(len(spanning), n_varying // 2 + 2), len(spanning)}):
        gram = np.zeros((count + 2, count + 2))
        for columns in chunks:
            part = generators(spanning[:count], columns)
            gram += part @ part.T
        whitening = _whitening(gram)
        if whitening.shape[1] >= n_varying / 2:
            return None

    products = np.zeros((len(targets), len(gram)))
    for columns in chunks:
        products += (targets[:, columns] * weights[columns]) @ generators(spanning, columns).T
    coefficients = products @ whitening @ whitening.T
    offsets = np.einsum("ij,j->i", targets, weights**2)[:, None] / np.sum(weights**2)
    squares = np.zeros((3, len(targets)))
    # Residuals are formed: as a difference of squares they would drown in a baseline's rounding.
    for columns in chunks:
        part = targets[:, columns] * weights[columns]
        residual = part - coefficients @ generators(spanning, columns)
        pieces = residual, part - offsets * weights[columns], part - part.mean(axis=0)
        squares += [np.einsum("ij,ij->i", piece, piece) for piece in pieces]
    residuals, sizes, differences = np.sqrt(squares)
    usual = typical(differences if differences.any() else np.sqrt(gram.diagonal()[:-2]))
    explained = (residuals < RESIDUAL * np.minimum(sizes, usual)) & (np.ptp(targets, axis=1) > 0)
    return int(explained.argmax()) if explained.any() else None


def _whitening(gram: np.ndarray) -> np.ndarray:
    """(n_rows, rank) combinations of the rows that are orthonormal."""
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
    kept = values > 1e-11 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / norms[:, None]
