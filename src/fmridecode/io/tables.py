"""The one reader of maps tables, events, confounds and atlas labels."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.data.spelling import as_seen, column_name
from fmridecode.errors import InputError
from fmridecode.io.files import read_text
from fmridecode.io.limits import MAX_ROWS
from fmridecode.io.notes import listing

_DELIMITERS = "\t,;"
_TITLE_LINES = 30
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f]")
_LABELS = ("subject", "run", "condition", "trial_type")


def read_table(path: Path, required: Sequence[str] = (), used: Sequence[str] = ()) -> pd.DataFrame:
    """Text cells under lower-case column names, indexed by their line in the file.

    ``n/a`` becomes ``""``; anything else, ``NA`` and ``01`` included, stays as it was typed.
    Columns whose names would clash keep their own spelling. That is an error among the `required`
    ones, and those that match a glob in `used`.
    """
    text = read_text(path)
    if (n_rows := text.count("\n") - 1) > MAX_ROWS:
        raise InputError(f"{path} has {n_rows:,} rows, over the limit of {MAX_ROWS:,}. Split it.")
    lines = io.StringIO(text).readlines()
    start, delimiter = _find_header(path, lines, required)
    reader = csv.reader(lines[start:], delimiter=delimiter, strict=True, skipinitialspace=True)
    rows = {}
    try:
        header = next(reader)
        names = _column_names(header)
        for row in reader:
            cells = [cell.strip() for cell in row]
            line = start + reader.line_num
            if _CONTROL.search("".join(cells)):
                raise InputError(f"{path}, row {line} has an invisible control code. Retype it.")
            if any(cells[len(names) :]) or (any(cells) and len(cells) < len(names)):
                raise InputError(
                    f"{path}, row {line} has {len(cells)} cells, but the header has {len(names)}. "
                    "Give each row one cell per column, with n/a for an empty one."
                )
            if any(cells) and _column_names(cells) != names:
                rows[line] = ["" if cell == "n/a" else cell for cell in cells[: len(names)]]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {start + reader.line_num} cannot be read ({error}). "
            "Look for an unpaired quotation mark there or above."
        ) from error
    repeated = sorted(name for name, count in Counter(names).items() if name and count > 1)
    patterns = [*required, *used]
    if needed := [name for name in repeated if any(fnmatchcase(name, p.lower()) for p in patterns)]:
        raise InputError(f"{path} has two columns named {listing(needed)}. Rename one.")
    names = _told_apart(names, header, repeated)
    cells_by_column = np.array(list(rows.values()), object).reshape(len(rows), len(names))
    for position in np.flatnonzero(np.isin(names, _LABELS)):
        cells_by_column[:, position] = list(map(as_seen, cells_by_column[:, position]))
    named = [position for position, name in enumerate(names) if name]
    return pd.DataFrame(cells_by_column[:, named], list(rows), list(filter(None, names)), object)


def numbers(table: pd.DataFrame, column: str, path: Path | str) -> pd.Series:
    """A column as finite floats, with NaN for its empty cells."""
    cells = [cell.replace("\u2212", "-") for cell in table[column].to_numpy(object)]
    values = pd.to_numeric(np.array(cells, object), errors="coerce").astype(float)
    for position in np.flatnonzero(~np.isfinite(values)):
        if cells[position].lower() not in ("", "n/a", "na", "nan"):
            raise InputError(
                f"{path}, row {table.index[position]}: {column} is "
                f"{table[column].iloc[position]!r}, which is not a number. "
                "Write digits with a decimal point and no unit, or n/a."
            )
    return pd.Series(values, table.index)


def _told_apart(names: list[str], header: list[str], repeated: list[str]) -> list[str]:
    """``feedback`` and ``Feedback`` as typed; a second ``feedback`` as ``feedback.1``."""
    distinct: list[str] = []
    for name, cell in zip(names, header, strict=False):
        if name in repeated:
            name = cell.strip()
            copies = 0
            while name in distinct or (copies and name in names):
                copies += 1
                name = f"{cell.strip()}.{copies}"
        distinct.append(name)
    return distinct


def _column_names(cells: Sequence[str]) -> list[str]:
    names = [column_name(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str]:
    """The first line, and the delimiter, that give most required columns and then most columns."""
    splits = [
        (start, delimiter, _column_names([cell.strip('" \n') for cell in line.split(delimiter)]))
        for start, line in enumerate(lines[:_TITLE_LINES])
        for delimiter in _DELIMITERS
    ]
    if not any(names for _, _, names in splits):
        raise InputError(f"{path} is empty. It needs a header and rows.")
    start, delimiter, names = max(
        splits, key=lambda split: (len(set(required) & set(split[2])), len(split[2]))
    )
    if missing := [name for name in required if name not in names]:
        raise InputError(
            f"{path} has no column {listing(missing)}. Its header must name "
            f"{listing(required)}, separated by tabs, commas or semicolons."
        )
    return start, delimiter
