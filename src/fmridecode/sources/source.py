"""What the commands ask of an input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.data.question import Question
from fmridecode.data.run import Design
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.features.maps import MapFeatures
from fmridecode.io.images.files import Image


@dataclass(frozen=True)
class Sampling:
    """How time series become samples. The fields are the options of the same names."""

    samples: str = "auto"
    window: int = 9
    high_pass: float | None = None
    times: tuple[float, ...] = ()


class Source(ABC):
    """An input's subjects. Only `space`, `features` and `group_maps` read voxels.

    Attributes
    ----------
    has_runs : bool
        Whether samples are cut from time series, rather than given as maps.
    preprocessed : bool
        False where reading voxels first writes preprocessed scans.
    question : Question
        What a model that is trained on this input must ask of new data.
    """

    subjects: list[str]
    notes: list[str]
    simulated: bool
    on_surface: bool
    has_runs: bool
    preprocessed: bool
    question: Question

    @abstractmethod
    def rows(self, subject: str, notes: list[str]) -> pd.DataFrame:
        """The samples that are decoded, in the order of time (or of the table) within a run.

        The columns are `subject`, `run`, `condition` (the class), `source`, `side` ("", "train" or
        "test"), `onset` and `duration` where samples are timed, and the user's own under `OWN`.
        """

    @abstractmethod
    def features(self, subject: str, space: Space, notes: list[str]) -> MapFeatures:
        """Of `rows`, but for those whose volumes turn out to be blank."""

    @abstractmethod
    def group_rows(self, subject: str, notes: list[str], series: bool) -> pd.DataFrame:
        """The maps that a group takes, with `use` where the input says it.

        With `series`, the rows to align on are volumes of time series.
        """

    @abstractmethod
    def group_maps(
        self, rows: pd.DataFrame, space: Space, notes: list[str], t_maps: bool = False
    ) -> Samples:
        """The maps of `group_rows`, but for blank ones. Flat and NaN columns stay."""

    @abstractmethod
    def designs(self, subject: str, notes: list[str]) -> list[Design]:
        """The runs with their events; none unless `has_runs`."""

    @abstractmethod
    def run_lengths(self, subject: str) -> list[int]:
        """The number of volumes that are read of each run."""

    @abstractmethod
    def files(self, subject: str) -> list[Path]:
        """The files on which the subject's result depends."""

    @abstractmethod
    def contents(self, subject: str) -> list[Any]:
        """What else it depends on, as JSON's types and arrays."""

    @abstractmethod
    def space(self, subjects: list[str], notes: list[str]) -> Space:
        """The voxels that the subjects have in common, on the grid of the first."""

    @abstractmethod
    def space_name(self, subject: str) -> str | None: ...

    @abstractmethod
    def first_image(self, subject: str) -> Image: ...

    @abstractmethod
    def has_mask(self, subject: str) -> bool: ...
