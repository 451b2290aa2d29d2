"""A cleaned run, kept for the few steps that read it again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_HIGHEST = np.iinfo(np.int16).max
_COLUMNS_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class Series:
    """(n_volumes, n_columns) `values`, in units of `step`."""

    values: np.ndarray
    step: float = 1.0

    @classmethod
    def packed(cls, signal: np.ndarray) -> Self:
        """In half the memory. Every column has unit variance, so one step suits them all."""
        step = float(max(signal.max(), -signal.min(), 1)) / _HIGHEST
        values = np.empty(signal.shape, np.int16, order="F")  # columns are what is picked
        for first in range(0, signal.shape[1], _COLUMNS_AT_ONCE):
            columns = slice(first, first + _COLUMNS_AT_ONCE)
            values[:, columns] = np.rint(signal[:, columns] / step).astype(np.int16)
        return cls(values, step)

    def read(self, columns: np.ndarray | None = None) -> np.ndarray:
        """Some or all of the columns as float32, which must not be changed."""
        values = self.values if columns is None else self.values[:, columns]
        return values if values.dtype.kind == "f" else values * np.float32(self.step)
