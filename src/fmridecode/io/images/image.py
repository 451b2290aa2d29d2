"""What NIfTI, GIFTI and CIFTI files have in common: a stack of maps on one grid."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fmridecode.data.space import Space
from fmridecode.errors import InputError


@dataclass(frozen=True, eq=False)
class Image(ABC):
    """A checked header. `path` holds the values; of two hemispheres, the left one's."""

    path: Path
    n_volumes: int
    t_r: float | None
    space_name: str | None

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of values in a volume."""

    @property
    @abstractmethod
    def grid_key(self) -> Hashable:
        """Equal for files whose grids are stored alike."""

    @abstractmethod
    def grid(self, name: str | None = None) -> Space:
        """Every voxel or vertex."""

    @abstractmethod
    def nearest(self, volume: np.ndarray, space: Space) -> np.ndarray:
        """The value of the flat `volume` at each column; 0 where it has none."""

    @abstractmethod
    def _indices_of(self, space: Space) -> np.ndarray | None:
        """Where the columns lie in this file, if its grid is the space's in some order."""

    @abstractmethod
    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        """The values at `indices`, or all values, a few volumes at a time."""

    def shares_grid(self, space: Space) -> bool:
        return self._indices_of(space) is not None

    def read(self, space: Space, volumes: np.ndarray | None = None) -> np.ndarray:
        """(n_volumes, n_columns) float32, of all volumes or of those given."""
        volumes = np.arange(self.n_volumes) if volumes is None else volumes
        values = np.empty((len(volumes), len(space)), np.float32)
        self.read_into(values, np.arange(len(volumes)), space, volumes)
        return values

    def read_into(
        self, values: np.ndarray, rows: np.ndarray, space: Space, volumes: np.ndarray
    ) -> None:
        """Put `volumes[i]` in `values[rows[i]]`."""
        first = 0
        for chunk in self.chunks(space):
            wanted = (volumes >= first) & (volumes < first + len(chunk))
            for row, volume in zip(rows[wanted], volumes[wanted], strict=True):
                values[row] = chunk[volume - first]
            first += len(chunk)

    def chunks(self, space: Space) -> Iterator[np.ndarray]:
        """A few volumes at a time, as (n, n_columns) float32."""
        indices = self._indices_of(space)
        if indices is None:
            raise InputError(
                f"{self.path} ({self.grid().describe()}) is on another grid than the other images "
                f"({space.describe()}). Resample them all to one grid."
            )
        return self._chunks(indices, np.float32)

    def volume(self) -> np.ndarray:
        """The only volume of a mask or an atlas, flat, with 0 for NaN."""
        if self.n_volumes != 1:
            raise InputError(
                f"{self.path} has {self.n_volumes} volumes, but a mask or atlas is one 3D image, "
                "or one map on a surface."
            )
        (values,) = self._chunks(None, np.float64)
        return np.nan_to_num(values[0], posinf=0, neginf=0)


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is truncated or damaged: {cause}. Copy or download it again "
        "(in a DataLad dataset: datalad get)."
    )
