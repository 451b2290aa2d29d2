"""Maps that no file lists, as a table and its images."""

import os
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel.filebasedimages import FileBasedImage

from fmridecode.data.columns import ColumnSpace
from fmridecode.data.space import Space
from fmridecode.data.spelling import as_seen, column_name
from fmridecode.errors import InputError
from fmridecode.io.images.image import Image
from fmridecode.io.images.nifti import memory_image
from fmridecode.io.notes import listing

_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class HeldMaps:
    """A maps table as `read_table` gives it. `images` holds those that are already open."""

    name: str
    table: pd.DataFrame
    images: dict[str, Image]

    @property
    def subjects(self) -> list[str]:
        return list(self.table["subject"].unique())

    def __repr__(self) -> str:
        return f"<{len(self.table):,} rows of {listing(self.subjects)}>"


@dataclass(frozen=True, eq=False, repr=False)
class FoundMaps(HeldMaps):
    """The table of a study's first-level models. Its paths are relative to `folder`.

    Of `everyone`, those whose models could not be read have no rows, but `faults`.
    """

    folder: Path
    everyone: list[str]
    faults: dict[str, str]
    notes: list[str]

    @property
    def subjects(self) -> list[str]:
        return self.everyone


@dataclass(frozen=True, eq=False)
class MatrixImage(Image):
    """A row per map. Its `path` only names it in messages."""

    values: np.ndarray

    @property
    def size(self) -> int:
        return self.values.shape[1]

    @property
    def grid_key(self) -> Hashable:
        return "columns", self.size

    def grid(self, name: str | None = None) -> Space:
        return ColumnSpace(np.arange(self.size), None, self.size)

    def nearest(self, volume: np.ndarray, space: Space) -> np.ndarray:
        return volume[space.indices]

    def _indices_of(self, space: Space) -> np.ndarray | None:
        fits = isinstance(space, ColumnSpace) and space.n_columns == self.size
        return space.indices if fits else None

    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        step = max(_VALUES_AT_ONCE // self.size, 1)
        for first in range(0, self.n_volumes, step):
            chunk = self.values[first : first + step]
            yield (chunk if indices is None else chunk[:, indices]).astype(dtype)


def matrix_image(given: Any, name: str) -> MatrixImage:
    wanted = "Give an (n_samples, n_features) array of numbers, or a 4D image."
    try:
        values = np.asarray(given)
        if values.dtype == object:  # as from a data frame of several types
            values = values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is no matrix of numbers. {wanted}") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {values.dtype} values. {wanted}")
    if values.ndim != 2 or not values.size:
        raise InputError(f"{name} has the shape {values.shape}. {wanted}")
    return MatrixImage(Path(name), len(values), None, None, values)


def held_table(frame: pd.DataFrame) -> HeldMaps:
    """A data frame whose `path` holds file names or nibabel images."""
    name = "The data frame"
    images: dict[str, Image] = {}
    frame = with_plain_names(frame, name)
    if "path" in frame:
        names: dict[int, str] = {}
        paths = []
        for cell in frame["path"]:
            if isinstance(cell, FileBasedImage) and id(cell) not in names:
                names[id(cell)] = f"image {len(names) + 1}"
                images[names[id(cell)]] = memory_image(cell, names[id(cell)])
            paths.append(names.get(id(cell), cell))
        frame = frame.assign(path=pd.Series(paths, frame.index, object))
    return HeldMaps(name, as_text(frame), images)


def with_plain_names(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Under the column names that a file would get, and indexed by position."""
    columns = pd.Index([column_name(str(column)) for column in frame.columns])
    if columns.has_duplicates:
        raise InputError(
            f"{name} has two columns named {columns[columns.duplicated()][0]}. Rename one."
        )
    return frame.set_axis(columns, axis=1).reset_index(drop=True)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Each cell as a user would write it."""
    columns = {name: [_text(cell) for cell in cells.array] for name, cells in frame.items()}
    return pd.DataFrame(columns, frame.index, dtype=object)


def _text(cell: Any) -> str:
    if pd.isna(cell) is True or pd.isna(cell) is np.True_:
        return ""
    if isinstance(cell, os.PathLike):
        return os.fsdecode(cell)
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    text = as_seen(cell.decode() if isinstance(cell, bytes) else str(cell))
    return "" if text == "n/a" else text
