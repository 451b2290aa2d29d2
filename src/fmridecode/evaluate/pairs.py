"""How far apart each two classes lie: the table ``pairs``.

A covariance of residuals about means that span two parts would tie their noise together, and bias
the distance. So residuals are taken within a part, or else from other parts than the two.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
import scipy

from fmridecode.evaluate.analysis import Partition
from fmridecode.kernels.crossnobis import Noise, distances
from fmridecode.log import Note

MOST_PAIRS = 100_000  # of one subject, over all regions
MOST_CELLS = 4000  # a cell is a class in a part; the cost grows with their square
_MOST_NOISE_SAMPLES = 384
_LEAST_REPEATED = 0.25  # of the samples, for the residuals within cells to be enough
_QUARTERS = 4


@dataclass(frozen=True, eq=False)
class _Block:
    """Some `cells`, and the `contrasts` of the `samples` that are the residuals for them."""

    cells: np.ndarray
    samples: np.ndarray
    contrasts: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """All that a subject's regions share. The accuracies are those of the decoder `method`."""

    method: str
    partition: Partition
    present: np.ndarray
    independent: np.ndarray
    averaging: scipy.sparse.csr_array
    blocks: list[_Block]

    @classmethod
    def plan(
        cls, method: str, partition: Partition, n_regions: int, notes: list[str]
    ) -> Self | None:
        """None for numbers, and past the limits."""
        if partition.numbers is not None:
            return None
        n_classes = len(partition.classes)
        parts, independent = _parts(partition)
        found, cells = np.unique(parts * n_classes + partition.codes, return_inverse=True)
        n_pairs = n_regions * n_classes * (n_classes - 1) // 2
        if n_pairs > MOST_PAIRS or len(found) > MOST_CELLS:
            notes.append(
                f"pairs.tsv was left out: it takes at most {MOST_PAIRS:,} pairs over all regions "
                f"and {MOST_CELLS:,} means of a condition in a run, and here are {n_pairs:,} and "
                f"{len(found):,}. Choose fewer conditions or regions to get it."
            )
            return None
        present = np.zeros((len(independent), n_classes), bool)
        present.flat[found] = True
        shares = (1 / np.bincount(cells)[cells]).astype(np.float32)
        averaging = scipy.sparse.csr_array((shares, (cells, np.arange(len(cells)))))
        blocks, note = _blocks(partition, parts, cells)
        notes.append(note)
        return cls(method, partition, present, independent, averaging, blocks)

    def measure(self, patterns: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """(n_pairs, 2): the accuracy and the distance. `evidence` is that of the tested rows."""
        upper = np.triu_indices(len(self.partition.classes), 1)
        codes = self.partition.codes[self.partition.tested]
        return np.column_stack(
            [pair_accuracies(codes, evidence)[upper], self.distances(patterns)[upper]]
        )

    def distances(self, patterns: np.ndarray) -> np.ndarray:
        patterns = patterns - patterns.mean(axis=0)  # a baseline would use up float32's digits
        means = self.averaging @ patterns
        sums, counts = np.zeros((2, len(means), len(means)))
        for block in self.blocks:
            if len(block.contrasts):
                noise = Noise.of(block.contrasts @ patterns[block.samples])
            else:
                noise = Noise.uncorrelated(patterns.var(axis=0))
            square = np.ix_(block.cells, block.cells)
            sums[square] += noise.products(means[block.cells])
            counts[square] += 1
        return distances(sums / counts, self.present, self.independent)

    def table(self, keys: list[dict[str, str]], measures: list[np.ndarray]) -> pd.DataFrame:
        """The rows of each key, from what `measure` gave for it."""
        classes = self.partition.classes.astype(object)
        first, second = np.triu_indices(len(classes), 1)
        table = pd.DataFrame(keys).iloc[np.arange(len(keys)).repeat(len(first))]
        accuracy, distance = np.vstack(measures).T
        return table.reset_index(drop=True).assign(
            first=np.tile(classes[first], len(keys)),
            second=np.tile(classes[second], len(keys)),
            accuracy=accuracy,
            distance=distance,
        )


def pair_accuracies(codes: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """For each two classes, how often a sample's own has more evidence. A tie counts half."""
    own = evidence[np.arange(len(codes)), codes][:, None]
    wins = pd.DataFrame((own > evidence) + (own == evidence) / 2)
    recalls = wins.groupby(codes).mean().reindex(wins.columns).to_numpy()
    return (recalls + recalls.T) / 2


def _parts(partition: Partition) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's part, and which are independent: a fold tests one and trains on the other.

    So distances keep to the rules of the folds, such as sides, gaps and values that are left out.
    """
    trained = np.zeros((len(partition.codes), len(partition.folds)), bool)
    tested_in = np.full(len(trained), -1)
    for number, fold in enumerate(partition.folds):
        trained[fold.train, number] = True
        tested_in[fold.test] = number
    roles = np.column_stack([partition.cells, tested_in, trained & (tested_in < 0)[:, None]])
    parts = pd.factorize(np.unique(roles, axis=0, return_inverse=True)[1])[0]
    folds = tested_in[np.unique(parts, return_index=True)[1]]
    wholly = pd.DataFrame(trained).groupby(parts).all().to_numpy()
    independent = wholly[:, folds] & (folds >= 0)
    return parts, independent | independent.T


def _blocks(
    partition: Partition, parts: np.ndarray, cells: np.ndarray
) -> tuple[list[_Block], Note]:
    """Blocks that cover every two cells, and a note on where their noise comes from."""
    everything = np.arange(cells.max() + 1)
    by_cell = np.argsort(cells, kind="stable")
    if len(cells) - len(everything) >= _LEAST_REPEATED * len(cells):
        repeated = by_cell[np.bincount(cells)[cells[by_cell]] > 1]
        source = "the covariance of the repeats of a condition within a run"
        return [_block(everything, repeated, [cells])], _note(source)
    units = parts if partition.one_run else pd.factorize(partition.runs)[0]
    if units.max() + 1 >= _QUARTERS:
        quarters = units * _QUARTERS // (units.max() + 1)
        blocks = []
        for two in combinations(range(_QUARTERS), 2):
            inside = np.isin(quarters, two)
            others = by_cell[~inside[by_cell]]
            blocks.append(_block(np.unique(cells[inside]), others, [parts, partition.codes]))
        if all(len(block.contrasts) for block in blocks):
            return blocks, _note("the covariance of residuals in other runs than the two compared")
    source = "each voxel's variance over all samples, as too few repeat to give a covariance"
    return [_Block(everything, by_cell[:0], np.empty((0, 0)))], _note(source)


def _block(cells: np.ndarray, samples: np.ndarray, factors: list[np.ndarray]) -> _Block:
    """The contrasts are orthonormal, and blind to an effect of any of the `factors`."""
    samples = samples[:_MOST_NOISE_SAMPLES]
    design = np.vstack([np.unique(own[samples])[:, None] == own[samples] for own in factors])
    return _Block(
        cells, samples, scipy.linalg.null_space(design.astype(float)).T.astype(np.float32)
    )


def _note(source: str) -> Note:
    return Note(f"Distances between conditions were scaled by {source}.", pair_noise=source)
