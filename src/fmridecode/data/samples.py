"""Maps with a description of each row and column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fmridecode.data.space import Space


@dataclass(frozen=True, eq=False)
class Samples:
    """One subject's maps.

    Attributes
    ----------
    values : (n_maps, n_columns) float32
    rows : data frame with a default index
        Text columns ``subject``, ``run``, ``condition``, ``use`` (``align`` or ``decode``), each
        ``""`` where the input does not say, and ``source``, which identifies the file and volume.
        A table's rows also have a ``side`` and the user's own columns.
    """

    values: np.ndarray
    rows: pd.DataFrame
    space: Space

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(self.values[rows], self.rows.iloc[rows].reset_index(drop=True), self.space)
