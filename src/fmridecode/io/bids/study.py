"""A BIDS dataset as designs and recordings."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.question import Question, own_values, values_by_column
from fmridecode.data.run import Design, Recording, Run
from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.io import masks
from fmridecode.io.bids.confounds import StudyConfounds, read_confounds
from fmridecode.io.bids.event_types import USUAL_TARGET, with_types
from fmridecode.io.bids.events import (
    check_onset_units,
    checked_events,
    events_table,
    missing_events,
    no_events,
    usable_events,
)
from fmridecode.io.bids.layout import RunFiles, find_layout
from fmridecode.io.bids.participants import Participants
from fmridecode.io.bids.timing import read_timing
from fmridecode.io.images.files import Image, image_files, open_image
from fmridecode.io.images.meshes import with_meshes
from fmridecode.io.notes import Findings, listing
from fmridecode.io.selection import Selection
from fmridecode.parallel import each


class BidsStudy:
    """Opening reads no image, and one subject's faults never stop another."""

    def __init__(self, path: Path, selection: Selection) -> None:
        self.notes: list[str] = []
        self._selection = selection
        self._layout = find_layout(path, selection, self.notes)
        self.subjects = list(self._layout.runs)
        self.simulated = self._layout.simulated
        self.preprocessed = self._layout.preprocessed
        self.on_surface = self._layout.on_surface
        runs = (run for own in self._layout.runs.values() for run in own)
        self._confounds = StudyConfounds([path for run in runs for path in run.confounds])
        self._participants = Participants([path, *self._layout.roots], self.notes)
        self._tables: dict[Path, pd.DataFrame] = {}
        self._opened: dict[str, tuple[list[tuple[Design, Image]], list[str]]] = {}
        if selection.question != Question() and not selection.saved:
            self._check_spelling(path)

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs one subject's tables, and reads them sooner than it is sent all."""
        return vars(self) | {"_tables": {}, "_opened": {}}

    def files(self, subject: str) -> list[Path]:
        runs = self._layout.runs[subject]
        meshes = [self._selection.mesh] if self._selection.mesh else self._layout.meshes[subject]
        images = [run.bold for run in runs] + self._masks(runs) + meshes
        tables = [path for run in runs for path in (*run.sidecars, *run.events, *run.confounds)]
        return list(dict.fromkeys([file for path in images for file in image_files(path)] + tables))

    def designs(self, subject: str, notes: list[str]) -> list[Design]:
        return [design for design, _ in self._open(subject, notes)]

    def space(self, subjects: list[str], notes: list[str]) -> Space:
        """The voxels that the subjects have in common, on the grid of the first."""
        firsts = [open_image(self._runs(subject)[0].bold) for subject in subjects]
        grid = firsts[0].grid(self._layout.space_name)
        grid = with_meshes(grid, self._selection.mesh, self._layout.meshes[subjects[0]], notes)
        if paths := self._masks([run for subject in subjects for run in self._runs(subject)]):
            return masks.within_masks(grid, paths, notes, chosen=self._selection.mask is not None)
        return masks.within_signal(grid, [[image] for image in firsts], notes)

    def first_image(self, subject: str) -> Image:
        return open_image(self._runs(subject)[0].bold)

    def space_name(self, subject: str) -> str | None:
        return self._layout.space_name or self.first_image(subject).space_name

    def has_mask(self, subject: str) -> bool:
        return bool(self._masks(self._runs(subject)))

    def load(
        self, subject: str, space: Space, notes: list[str], every_column: bool = False
    ) -> Recording:
        """Columns that are NaN or constant are dropped, unless a group needs `every_column`."""
        opened = self._open(subject, notes)
        masks.check_fits(subject, sum(image.n_volumes for _, image in opened), space)
        runs = []
        findings = Findings()
        faults = np.zeros((2, len(space)), bool)
        progress = None if every_column else f"Reading {subject}"
        for run, blank, found in each(lambda o: _read_run(*o, space), opened, progress):
            runs.append(run)
            faults |= found
            findings.add(
                "Volumes censored for being blank (all NaN, or one value throughout)",
                (f"run {run.design.name} volume {volume}" for volume in np.flatnonzero(blank)),
            )
        findings.report(notes)
        if every_column:
            masks.usable_columns(faults, subject, [])
            for run in runs:
                run.signal[:, faults[0]] = np.nan  # unlike infinity, it passes through quietly
            return Recording(subject, runs, space)
        usable = masks.usable_columns(faults, subject, notes)
        runs = [replace(run, signal=masks.keep_columns(run.signal, usable)) for run in runs]
        return Recording(subject, runs, space.subset(usable))

    def _masks(self, runs: list[RunFiles]) -> list[Path]:
        if self._selection.mask is not None:
            subjects = (run.entities["subject"] for run in runs)
            return list(dict.fromkeys(map(self._selection.mask_of, subjects)))
        return list(dict.fromkeys(path for run in runs for path in run.masks))

    def _runs(self, subject: str) -> list[RunFiles]:
        runs = self._layout.runs[subject]
        if not runs:
            raise InputError(f"{subject} has no run of this task and space. Choose others.")
        for run in runs:
            _only([other.bold for other in runs if other.name == run.name], "images", run)
        return runs

    def _check_spelling(self, path: Path) -> None:
        """Refuse a column or value that nobody has. The first subject usually has them all."""
        known: dict[str, set[str]] = defaultdict(set)
        problem = None
        for runs in self._layout.runs.values():
            for run in runs:
                with suppress(InputError):  # it is told when the subject is read
                    for table in map(self._table, run.events):
                        for name, value in self._of_run(run).items():
                            known[name].update([] if name in table else [value])
                        for name, cells in zip(table, table.to_numpy().T, strict=True):
                            known[name].update(cells)
            if known and not (problem := self._selection.question.unknown(known, USUAL_TARGET)):
                return
        if problem:
            raise self._participants.refusal(f"{path} {problem}")

    def _table(self, path: Path) -> pd.DataFrame:
        if path not in self._tables:
            self._tables[path] = events_table(path, self._selection)
        return self._tables[path]

    def _of_run(self, run: RunFiles) -> dict[str, str]:
        """The columns that all of a run's events share."""
        line = self._participants.of(run.entities["subject"])
        return run.entities | {name: line[name] for name in line if name not in run.entities}

    def _open(self, subject: str, notes: list[str]) -> list[tuple[Design, Image]]:
        """Kept, since every step of a command asks."""
        if subject not in self._opened:
            found: list[str] = []
            self._opened[subject] = self._open_anew(subject, found), found
        opened, found = self._opened[subject]
        notes += [sentence for sentence in found if sentence not in notes]
        return opened

    def _open_anew(self, subject: str, notes: list[str]) -> list[tuple[Design, Image]]:
        findings = Findings()
        runs = self._runs(subject)
        opened = self._open_runs(runs, findings)
        check_onset_units(findings, [path for run in runs for path in run.events])
        designs = [design for design, _ in opened if not design.resting]
        if designs:
            self._check_answers(subject, pd.concat([d.events for d in designs]), findings)
        if (rest := self._selection.align_task) and len(designs) == len(opened):
            raise InputError(f"{subject} has no run of the task {rest!r} to align on. Add one.")
        idle = [design.name for design in designs if not design.events["kept"].any()]
        findings.add("Runs left out for having none of the chosen conditions", idle)
        _note_lacking(designs, findings)
        findings.report(notes)
        return [(design, image) for design, image in opened if design.name not in idle]

    def _check_answers(self, subject: str, events: pd.DataFrame, findings: Findings) -> None:
        selection = self._selection
        types = own_values(events, USUAL_TARGET)
        selection.check_conditions(set(np.where(types == "", events["value"], types)), subject)
        findings.add_lookalikes(events["value"])
        if selection.question == Question():
            return
        if not events["kept"].any():
            known = values_by_column(events)
            if not selection.saved and (problem := selection.question.unknown(known, USUAL_TARGET)):
                raise InputError(f"{subject} {problem}")
            raise selection.nothing_left(subject)
        if not selection.saved:
            selection.question.check_sides(events[events["kept"]], subject)

    def _open_runs(self, runs: list[RunFiles], findings: Findings) -> list[tuple[Design, Image]]:
        """Together, since an event's type depends on the subject's other events."""
        opened = [self._open_run(run, findings) for run in runs]
        timed = [index for index, run in enumerate(runs) if not run.resting]
        if not timed:
            return opened
        in_files = {name for index in timed for name in self._table(runs[index].events[0])}
        of_runs = {name for run in runs for name in self._of_run(run)} - in_files
        typed = with_types([opened[index][0].events for index in timed], self._selection, of_runs)
        for index, events in zip(timed, typed, strict=True):
            design, image = opened[index]
            events = checked_events(events, image.n_volumes * design.t_r, runs[index].events[0])
            opened[index] = replace(design, events=events), image
        return opened

    def _open_run(self, run: RunFiles, findings: Findings) -> tuple[Design, Image]:
        image = open_image(run.bold)
        if image.n_volumes < 2:
            raise InputError(f"{run.bold} has one volume. A run must be a 4D time series.")
        t_r, start_time, high_pass = read_timing(image, run.sidecars, run.name, findings)
        events = no_events() if run.resting else self._events(run, image.n_volumes, t_r, findings)
        confounds_file = _only(run.confounds, "confounds files", run)
        confounds, steady = read_confounds(
            confounds_file,
            run.name,
            image.n_volumes,
            self._selection.confounds,
            findings,
            self._confounds,
        )
        name, source = run.name, run.bold.name
        return Design(name, source, t_r, start_time, steady, confounds, events, high_pass), image

    def _events(
        self, run: RunFiles, n_volumes: int, t_r: float, findings: Findings
    ) -> pd.DataFrame:
        path = _only(run.events, "events files", run)
        if path is None:
            raise missing_events(run.bold)
        table = self._table(path)
        seconds = n_volumes * t_r
        of_run = self._of_run(run)
        return usable_events(table, path, run.name, seconds, self._selection, findings, t_r, of_run)


def _note_lacking(designs: list[Design], findings: Findings) -> None:
    held = {d.name: set(d.events["label"][d.events["kept"]]) - {""} for d in designs}
    every = set().union(*held.values())
    findings.add(
        "Runs that lack a condition",
        (
            f"run {run} ({listing(map(repr, sorted(every - own)), 3)})"
            for run, own in held.items()
            if own and own != every
        ),
    )


def _only(paths: list[Path], what: str, run: RunFiles) -> Path | None:
    if len(paths) > 1:
        raise InputError(f"Run {run.name} has several {what}: {listing(paths)}. Keep one.")
    return paths[0] if paths else None


def _read_run(design: Design, image: Image, space: Space) -> tuple[Run, np.ndarray, np.ndarray]:
    """The run, its blank volumes and its column faults."""
    signal = image.read(space)
    blank = masks.blank_rows(signal)
    steady = design.steady & ~blank
    if not steady.any():
        raise InputError(f"{image.path} has only NaN or one value within the mask. Check both.")
    if blank.any():  # censored, and filled so that no NaN can spread from them
        with np.errstate(invalid="ignore", over="ignore"):
            signal[blank] = signal.mean(axis=0, where=steady[:, None])
    run = Run(replace(design, steady=steady), signal)
    return run, blank, masks.column_faults(signal, np.flatnonzero(steady))
