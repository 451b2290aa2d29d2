"""Studies that go on after a fault, so as to name them all. No voxel is read."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fmridecode.data.run import Design
from fmridecode.errors import InputError
from fmridecode.io.bids.confounds import read_confounds
from fmridecode.io.bids.events import missing_events, read_events
from fmridecode.io.bids.layout import RunFiles
from fmridecode.io.files import read_json
from fmridecode.io.images.files import Image, open_image
from fmridecode.io.memory import HeldMaps
from fmridecode.io.notes import Findings, note
from fmridecode.io.selection import Selection
from fmridecode.sources.bids import BidsSource
from fmridecode.sources.source import Sampling
from fmridecode.sources.table import TableSource


@dataclass
class Survey:
    """What could be read of a subject: `designs` from BIDS, or `rows` from a maps table.

    `samples` are those of `Source.rows`. `unsuited` says why they cannot be decoded on their own,
    where that stops no group.
    """

    images: list[Image] = field(default_factory=list)
    designs: list[Design] = field(default_factory=list)
    rows: pd.DataFrame | None = None
    samples: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame({"run": [], "condition": []}, dtype=str)
    )
    unsuited: list[str] = field(default_factory=list)
    n_runs: int | None = None
    space_name: str | None = None
    masked: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Leave the block at an `InputError`, and keep its message."""
    try:
        yield
    except InputError as error:
        note(problems, str(error))


class BidsSurvey(BidsSource):
    def __init__(self, path: Path, selection: Selection, sampling: Sampling) -> None:
        super().__init__(path, selection, sampling)
        self._designs: dict[str, list[Design]] = {}

    def survey(self, subject: str) -> Survey:
        # Versions of a run are one run, and a problem that opening the subject names.
        runs = list({run.name: run for run in self._layout.runs[subject]}.values())
        found = Survey(n_runs=len(runs), space_name=self._layout.space_name)
        with collecting(found.problems):
            for design, image in self._open(subject, found.notes):
                found.designs.append(design)
                found.images.append(image)
        if found.problems:
            findings = Findings()
            for run in runs:
                self._survey_run(run, found, findings)
            findings.report(found.notes)
        for path in self._masks(runs):
            found.masked = True
            with collecting(found.problems):
                open_image(path)
        if designs := [design for design in found.designs if design.events["decoded"].any()]:
            with collecting(found.problems):
                found.samples = self.rows_of(subject, designs, found.notes)
        self._designs[subject] = found.designs
        return found

    def designs(self, subject: str, notes: list[str]) -> list[Design]:
        """Those of the subject's survey, so that planning each command reads nothing again."""
        return self._designs[subject]

    def space_name(self, subject: str) -> str | None:
        """Raw runs are judged by the space that preprocessing will put them in."""
        return super().space_name(subject) if self.preprocessed else "MNI152"

    def _survey_run(self, run: RunFiles, found: Survey, findings: Findings) -> None:
        with collecting(found.problems):
            ((design, image),) = self._open_runs([run], findings)
            found.designs.append(design)
            found.images.append(image)
            return
        # Each file on its own, since one that is at fault hides those that are read after it.
        n_volumes = None
        with collecting(found.problems):
            found.images.append(open_image(run.bold))
            n_volumes = found.images[-1].n_volumes
        for path in run.sidecars:
            with collecting(found.problems):
                read_json(path)
        if not (run.events or run.resting):
            with collecting(found.problems):
                raise missing_events(run.bold)
        for path in run.events:
            if not any(problem.startswith(str(path)) for problem in found.problems):
                with collecting(found.problems):
                    read_events(path, run.name, math.inf, self._selection, Findings())
        for path in run.confounds:
            with collecting(found.problems):
                wanted = self._selection.confounds
                read_confounds(path, run.name, n_volumes, wanted, Findings(), self._confounds)


class TableSurvey(TableSource):
    def survey(self, subject: str) -> Survey:
        found = Survey(masked=self.has_mask(subject))
        with collecting(found.problems):
            found.rows, images = self.opened(subject)
            found.images = list(images.values())
            found.n_runs = len(set(found.rows["run"]) - {""})
            labelled = found.rows[found.rows["label"] != ""]
            found.samples = labelled.assign(condition=labelled["label"])
            with collecting(found.unsuited):
                found.samples = self.rows(subject, [])
        if found.problems:
            own = self._table[self._table["subject"] == subject]
            for _, rows in own.groupby("path", sort=False):
                with collecting(found.problems):
                    found.images += self._part(rows).opened(subject)[1].values()
        if found.masked:
            with collecting(found.problems):
                open_image(self._selection.mask_of(subject))
        return found

    def _part(self, rows: pd.DataFrame) -> "TableSurvey":
        part = copy(self)
        part._table = rows
        part._opened = {}
        return part


def open_survey(
    given: Path | HeldMaps, selection: Selection, sampling: Sampling
) -> BidsSurvey | TableSurvey:
    if isinstance(given, Path) and given.is_dir():
        return BidsSurvey(given, selection, sampling)
    return TableSurvey(given, selection)
