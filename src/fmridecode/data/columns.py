"""The columns of a bare matrix, which lie nowhere."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from nibabel.filebasedimages import SerializableImage

from fmridecode.data.space import Space
from fmridecode.errors import InputError


@dataclass(frozen=True, eq=False)
class ColumnSpace(Space):
    """`indices` count among the matrix's `n_columns`."""

    n_columns: int

    @property
    def has_coordinates(self) -> bool:
        return False

    @property
    def coordinates(self) -> np.ndarray:
        raise InputError(
            "A matrix does not say where its columns lie, so it has no neighbourhoods to search. "
            "Give from_arrays a 4D image, such as a masker's inverse_transform makes."
        )

    def whole(self) -> Self:
        return replace(self, indices=np.arange(self.n_columns))

    def describe(self) -> str:
        return f"a matrix of {self.n_columns:,} columns"

    def position(self, column: int) -> str:
        return f"column {self.indices[column]}"

    def to_images(self, values: np.ndarray) -> dict[str, SerializableImage]:
        return {}

    def to_archive(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        described = {"kind": "columns", "n_columns": self.n_columns}
        return {"space": described}, {"space_indices": self.indices}
