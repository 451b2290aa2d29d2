"""What decoders ask of a subject's samples, and the answer where they are ready-made maps."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas
from fmridecode.data.space import Space
from fmridecode.features.centring import centred
from fmridecode.kernels.glm import t_to_z

Kind = Literal["patterns", "peaks"]


@dataclass(frozen=True, eq=False)
class Columns:
    """Features of all samples, and the voxel behind each column.

    `noise` is blocks of residual rows of the training runs.
    """

    values: np.ndarray
    voxels: np.ndarray
    noise: Sequence[np.ndarray] = ()


class MapFeatures:
    """Samples with no time course: their voxels are the features.

    What learns from labels is given those of the training rows and no others.

    Attributes
    ----------
    rows : a source's description of the samples. After `take`, it holds no label.
    patterns : (n_samples, n_voxels) float32, made without labels
    cells : None, or for each sample the run (and side) whose mean was subtracted
    atlas : None, or the regions that the user gave
    """

    def __init__(self, rows: pd.DataFrame, patterns: np.ndarray, space: Space) -> None:
        self.rows, self.patterns, self.space = rows, patterns, space
        self.atlas: Atlas | None = None
        self.cells: np.ndarray | None = None

    def take(self, index: np.ndarray) -> Self:
        """These samples, in ascending order."""
        other = copy(self)
        other.rows = self.rows.filter(["run", "run_index", "first", "duration"]).iloc[index]
        if len(index) < len(self.rows):
            other.patterns = self.patterns[index]
        return other

    def select(self, columns: np.ndarray) -> Self:
        """A region of these voxels. Nothing is read or cleaned again."""
        other = copy(self)
        other.patterns = self.patterns.take(columns, axis=1)
        other.space = self.space.subset(columns)
        other.atlas = self.atlas and self.atlas.subset(columns)
        return other

    def at(self, time: float) -> Self:
        """The samples at `time` seconds after their onsets."""
        raise NotImplementedError("maps have no time course")

    def centre(self, cells: np.ndarray) -> Self:
        other = copy(self)
        other.patterns = centred(self.patterns, cells)
        other.cells = cells
        return other

    def build(self, kind: Kind, train: np.ndarray, y_train: np.ndarray) -> Columns:
        return Columns(self.patterns, np.arange(len(self.space)))

    def overlapping(self, rows: np.ndarray) -> np.ndarray:
        """A mask of the samples that share data with `rows`."""
        return np.isin(np.arange(len(self.patterns)), rows)

    def z_maps(self, codes: np.ndarray) -> np.ndarray:
        """Each class against zero, with the variance pooled within classes."""
        counts = np.bincount(codes)
        means = np.empty((len(counts), len(self.space)), np.float32)
        squares = np.zeros(len(self.space))
        for code in range(len(counts)):
            own = self.patterns[codes == code]
            means[code] = own.mean(axis=0)
            own -= means[code]
            squares += np.einsum("ij,ij->j", own, own)
        dof = max(len(codes) - len(counts), 1)
        return t_to_z(means * np.sqrt(counts[:, None] / np.maximum(squares / dof, 1e-30)), dof)
