"""Maps that a caller holds, as a table and its images."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from nibabel.filebasedimages import FileBasedImage

from fmridecode.data.spelling import as_seen, column_name
from fmridecode.errors import InputError
from fmridecode.io.image import Image
from fmridecode.io.nifti import memory_image
from fmridecode.io.notes import listing


@dataclass(frozen=True, eq=False, repr=False)
class HeldMaps:
    """A maps table as `read_table` would give it. `images` holds the paths that are no file."""

    name: str
    table: pd.DataFrame
    images: dict[str, Image]

    @property
    def subjects(self) -> list[str]:
        return list(self.table["subject"].unique())

    def __repr__(self) -> str:
        return f"<{len(self.table):,} rows of {listing(self.subjects)}>"


def held_table(frame: pd.DataFrame) -> HeldMaps:
    """A data frame whose `path` holds file names or nibabel images."""
    name, images = "The data frame", {}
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
    return HeldMaps(name, as_text(frame), dict(images))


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
