"""Matrices that wait in a temporary file, once there are too many to hold."""

import mmap
import tempfile
import threading
import weakref
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

HELD_BYTES = 2**27  # the alignment maps of a usual group, which so never touches the disk
_DTYPE = np.dtype(np.float32)
_COLUMNS_AT_ONCE = 1024  # a transpose of this many stays in cache


class Spill:
    """Holds the first matrices that it is given, and writes the later ones to one nameless file.

    The system frees that file when the spill and its matrices are gone, or the process is killed.
    """

    def __init__(self) -> None:
        self._room, self._end = HELD_BYTES, 0
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def put(self, values: np.ndarray) -> "Matrix":
        """The (n_rows, n_columns) float32 `values`, or what stands for them."""
        with self._lock:
            if values.nbytes <= self._room:
                self._room -= values.nbytes
                return values
            try:
                start = self._append(values)
            except OSError as error:
                remedy = "A large group's maps wait there: set TMPDIR to a folder with more room"
                raise OSError(
                    error.errno, f"{error.strerror}. {remedy}", tempfile.gettempdir()
                ) from error
        return Spilled(self, start, values.shape, np.arange(len(values)), None)

    def _append(self, values: np.ndarray) -> int:
        """Column after column, so that a parcel lies on few pages."""
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (closed with us)
            weakref.finalize(self, self._file.close)
        start = self._file.seek(self._end + -self._end % mmap.ALLOCATIONGRANULARITY)
        for first in range(0, values.shape[1], _COLUMNS_AT_ONCE):
            rest = values[:, first : first + _COLUMNS_AT_ONCE].T.astype(_DTYPE).tobytes()
            while rest:
                rest = rest[self._file.write(rest) :]
        self._end = self._file.tell()
        return start

    def mapped(self, start: int, shape: tuple[int, ...]) -> np.ndarray:
        """(n_columns, n_rows) values. Their pages are resident only while this array lives."""
        assert self._file is not None
        size = shape[0] * shape[1] * _DTYPE.itemsize
        pages = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        return np.frombuffer(pages, _DTYPE).reshape(shape[::-1])


@dataclass(frozen=True, eq=False)
class Spilled:
    """Some rows and columns (None: all) of a matrix in the file, read as an array's would be."""

    spill: Spill
    start: int
    stored_shape: tuple[int, ...]
    rows: np.ndarray
    columns: np.ndarray | None

    dtype = _DTYPE

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.stored_shape[1] if self.columns is None else len(self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: np.ndarray, axis: int) -> np.ndarray:
        assert axis == 1
        stored = self.spill.mapped(self.start, self.stored_shape)
        columns = indices if self.columns is None else self.columns[indices]
        values = np.empty((len(self.rows), len(columns)), _DTYPE)
        for first in range(0, len(columns), _COLUMNS_AT_ONCE):
            part = slice(first, first + _COLUMNS_AT_ONCE)
            values[:, part] = stored[columns[part]].T[self.rows]
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.take(np.arange(self.shape[1]), axis=1).astype(dtype or _DTYPE, copy=False)


# Code that keeps to `shape`, `take` of columns and `np.asarray`, one matrix at a time, serves both.
Matrix = np.ndarray | Spilled


def keep_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    return replace(matrix, rows=matrix.rows[rows]) if isinstance(matrix, Spilled) else matrix[rows]


def keep_columns(matrix: Matrix, columns: np.ndarray) -> Matrix:
    """`columns` are ascending indices."""
    if len(columns) == matrix.shape[1]:
        return matrix
    if not isinstance(matrix, Spilled):
        return matrix.take(columns, axis=1)
    return replace(matrix, columns=columns if matrix.columns is None else matrix.columns[columns])
