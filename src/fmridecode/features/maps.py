"""What the decoders ask of a subject's samples, and the answer where they are ready-made maps."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas
from fmridecode.data.space import Space
from fmridecode.features.centring import LEAST_OF_A_RUN, centred, suits_centring
from fmridecode.kernels.glm import t_to_z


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

    Methods that learn from labels take `train`, the rows that they may learn from.

    Attributes
    ----------
    rows : data frame with `run` and `condition`
    patterns : (n_samples, n_voxels) float32, made without labels
    """

    def __init__(
        self, rows: pd.DataFrame, patterns: np.ndarray, space: Space, atlas: Atlas | None = None
    ) -> None:
        self.rows, self.patterns, self.space, self.atlas = rows, patterns, space, atlas
        self.labels = rows["condition"].to_numpy(str)
        self.runs = rows["run"].to_numpy(str)
        self.may_centre, self.centred = True, False
        self._centred: list[np.ndarray] = []

    def relabelled(self, labels: np.ndarray) -> Self:
        other = copy(self)
        other.labels, other.rows = labels, self.rows.assign(condition=labels)
        return other

    def for_fold(self, train: np.ndarray) -> Self:
        """These features with each run centred, if that suits the rows `train`.

        Of the other rows, only their number in each run is looked at.
        """
        sizes = pd.Series(self.runs).value_counts()
        usual = sizes[np.unique(self.runs[train])].median()
        tested = sizes[np.unique(np.delete(self.runs, train))]
        if not self.may_centre or (tested < LEAST_OF_A_RUN * usual).any():
            return self
        if not suits_centring(self.patterns[train], self.labels[train], self.runs[train]):
            return self
        if not self._centred:  # a list, so that copies share it
            self._centred.append(centred(self.patterns, self.runs))
        other = copy(self)
        other.patterns, other.centred = self._centred[0], True
        return other

    def overlapping(self, rows: np.ndarray) -> np.ndarray:
        """A mask of the samples that share data with `rows`."""
        return np.isin(np.arange(len(self.labels)), rows)

    def paper_columns(self, train: np.ndarray) -> Columns:
        return Columns(self.patterns, np.arange(len(self.space)))

    def pooled_columns(self, train: np.ndarray) -> Columns:
        return Columns(self.patterns, np.arange(len(self.space)))

    def z_maps(self) -> dict[str, np.ndarray]:
        """Each condition against zero, with the variance pooled within conditions."""
        names, codes, counts = np.unique(self.labels, return_inverse=True, return_counts=True)
        means = np.stack([self.patterns[codes == c].mean(axis=0) for c in range(len(names))])
        dof = max(len(codes) - len(names), 1)
        variance = ((self.patterns - means[codes]) ** 2).sum(axis=0) / dof
        t = means * np.sqrt(counts[:, None] / np.maximum(variance, 1e-30))
        return dict(zip(names.tolist(), t_to_z(t, dof), strict=True))
