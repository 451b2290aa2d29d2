"""The `preprocess` command: a raw BIDS dataset to a derivative in MNI space."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.errors import InputError
from fmridecode.io.bids.names import Dataset
from fmridecode.io.selection import Selection
from fmridecode.parallel import each, workers
from fmridecode.pipeline.failures import why_failed
from fmridecode.pipeline.outputs.folder import check_place, full_path
from fmridecode.pipeline.outputs.lock import locked
from fmridecode.pipeline.raw.derivative import Derivative
from fmridecode.pipeline.raw.quality import write_page
from fmridecode.pipeline.raw.scans import RawScans
from fmridecode.pipeline.raw.subject import preprocess_subject
from fmridecode.report.quality import quality_summary
from fmridecode.settings.commands import PreprocessSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes


@dataclass(eq=False, repr=False)
class Preprocessed:
    """A derivative, which other commands accept in place of its path.

    Attributes
    ----------
    folder, report : Path
    quality : data frame
        A row per scan in the folder: its registration's agreement, and a run's motion in mm.
    notes : list of str
    failures : dict
        Why each subject that could not be preprocessed was not.
    """

    folder: Path
    report: Path
    quality: pd.DataFrame
    notes: list[str]
    failures: dict[str, str]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        notes = "\n".join(f"Note: {note}" for note in self.notes)
        answer = quality_summary(self.quality, self.failures)
        return "\n\n".join(filter(None, [notes, answer, f"Report: {self.report}"]))


@takes(PreprocessSettings)
def preprocess(input: PathLike, out: PathLike, **options: Any) -> Preprocessed:
    """Bring raw scans into MNI space, as a BIDS derivative. Finished runs are kept.

    Parameters
    ----------
    input : path
        A raw BIDS dataset.
    out : path
        The folder for the derivative and its quality page.

    Returns
    -------
    Preprocessed
        Other commands accept it as their input.
    """
    settings = resolve(PreprocessSettings, options)
    root, folder = full_path(input, "input"), full_path(out, "output folder")
    tasks = _tasks(root, settings)
    check_place(folder, root)
    with locked(folder):
        return _preprocess(tasks, Derivative(folder, root, settings), settings)


def _preprocess(
    tasks: list[RawScans], derivative: Derivative, settings: PreprocessSettings
) -> Preprocessed:
    simulated = tasks[0].simulated
    derivative.claim(simulated)
    subjects = sorted({subject for task in tasks for subject in task.subjects})

    def attempt(subject: str) -> tuple[list[str], str | None]:
        notes: list[str] = []
        try:
            for task in tasks:
                if subject in task.subjects:
                    preprocess_subject(task, subject, derivative, settings, notes)
        except Exception as error:
            return notes, why_failed(error)
        write_page(derivative, subject, settings, simulated, notes)
        return notes, None

    with workers(settings.jobs):
        # A lone subject keeps the workers for its volumes.
        alone = len(subjects) == 1
        outcomes = list(map(attempt, subjects) if alone else each(attempt, subjects, "Subjects"))
    notes = [note for task in tasks for note in task.notes]
    failures: dict[str, str] = {}
    for subject, (own, failure) in zip(subjects, outcomes, strict=True):
        notes += [f"{subject}: {note}" for note in dict.fromkeys(own)]
        failures |= {subject: failure} if failure else {}
    report = write_page(derivative, None, settings, simulated, notes, failures)
    if len(failures) == len(subjects):
        raise InputError("\n".join(f"{name}: {why}" for name, why in failures.items()))
    quality = pd.DataFrame([record["quality"] for record in derivative.records()])
    return Preprocessed(derivative.folder, report, quality, notes, failures)


def _tasks(root: Path, settings: PreprocessSettings) -> list[RawScans]:
    """Each task that the chosen subjects have, with those who have it."""
    bolds = Dataset(root).functional("bold")
    if not bolds:
        raise InputError(
            f"{root} has no sub-*/func/*_bold.nii[.gz] files. "
            "Give the top folder of a raw BIDS dataset."
        )
    owners = [(f"sub-{bold.entities['subject']}", bold.entities.get("task")) for bold in bolds]
    everyone = sorted({subject for subject, _ in owners})
    chosen = Selection(settings.participant_label).subjects_among(everyone, root)
    selections = [Selection(settings.participant_label, settings.task)]
    if settings.task is None:
        selections = [
            Selection(tuple(subject for subject in chosen if (subject, task) in owners), task)
            for task in dict.fromkeys(task for subject, task in owners if subject in chosen)
        ]
    tasks = [RawScans(root, selection) for selection in selections]
    if tasks[0].preprocessed:
        raise InputError(
            f"{root} is preprocessed already, and no step may be applied twice. "
            "Give it to 'within' or 'across', or give the raw dataset here."
        )
    return tasks
