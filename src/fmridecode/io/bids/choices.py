"""Which of a dataset's images are read: one task, space and version of each run."""

from pathlib import Path

import pandas as pd

from fmridecode.data.question import OWN, Question
from fmridecode.data.spelling import column_name, matching, offer
from fmridecode.errors import InputError
from fmridecode.io.bids.names import BidsFile
from fmridecode.io.notes import Findings, listing
from fmridecode.io.selection import Selection

_GRIDS = {"cohort": "cohort", "resolution": "res", "density": "den"}
ACQUISITIONS = {"acquisition": "acq", "ceagent": "ce", "direction": "dir"}
# Versions of one acquisition, with the one to take. As separate folds they would leak.
_VERSIONS = {"description": "preproc", "echo": None, "part": "mag", "reconstruction": None}


def task_of(bold: BidsFile) -> str:
    return bold.entities.get("task", "")


def of_tasks(
    bolds: list[BidsFile], selection: Selection, rest: str | None, path: Path
) -> list[BidsFile]:
    """The runs of the decoded tasks, if there are any, and those of the task `rest`."""
    task = selection.task
    if rest is None:
        return _of_decoded_tasks(bolds, selection, path)
    resting = [bold for bold in bolds if bold.entities.get("task") == rest]
    others = [bold for bold in bolds if bold.entities.get("task") != rest]
    if not resting:
        tasks = listing(sorted({bold.entities.get("task", "") for bold in bolds}), 30)
        raise InputError(f"{path} has no task {rest!r}. Give --align-task one of: {tasks}.")
    if task in (rest, f"task-{rest}"):
        raise InputError(
            f"The task {rest!r} would be both aligned on and decoded. Leave --align-task out, to "
            "align on its first run and decode the others."
        )
    return resting + (_of_decoded_tasks(others or bolds, selection, path) if others or task else [])


def _of_decoded_tasks(bolds: list[BidsFile], selection: Selection, path: Path) -> list[BidsFile]:
    task = selection.task
    tasks = sorted(set(map(task_of, bolds)))
    if task is None and len(tasks) == 1:
        return bolds
    if task is None and (asked := _asked_tasks(selection.question, tasks, selection.saved, path)):
        return [bold for bold in bolds if task_of(bold) in asked]
    if task is None or task.removeprefix("task-") not in tasks:
        problem = "several tasks" if task is None else f"no task {task!r}"
        raise InputError(f"{path} has {problem}. Give --task one of: {listing(tasks, 30)}.")
    return [bold for bold in bolds if bold.entities.get("task") == task.removeprefix("task-")]


def _check_tasks(question: Question, tasks: list[str], path: Path) -> None:
    for terms in (question.where, question.train, question.test):
        for pattern in (p for name in terms if column_name(name) == "task" for p in terms[name]):
            if not matching(pattern, tasks):
                raise InputError(f"{path} has no task {pattern!r}. {offer(pattern, tasks)}")


def _asked_tasks(question: Question, tasks: list[str], saved: bool, path: Path) -> list[str]:
    """The tasks that the question could decode; none if it does not speak of tasks."""
    if "task" not in map(column_name, [question.target or "", *question.filtered]):
        return []
    if not saved:
        _check_tasks(question, tasks, path)
    known = pd.DataFrame({f"{OWN}task": tasks})
    asked = question.could_pass(known)
    if column_name(question.target or "") == "task":
        asked &= question.labels(question.values(known, "task")) != ""
    return [task for task, chosen in zip(tasks, asked, strict=True) if chosen]


def _desc(bold: BidsFile) -> str:
    return bold.entities.get("description", "none")


def of_desc(bolds: list[BidsFile], wanted: str | None, path: Path) -> list[BidsFile]:
    if wanted is None:
        return bolds
    chosen = [bold for bold in bolds if _desc(bold) == wanted.removeprefix("desc-")]
    if not chosen:
        descs = listing(sorted(set(map(_desc, bolds))), 30)
        raise InputError(f"{path} has no runs with desc {wanted!r}. Give --desc one of: {descs}.")
    return chosen


def of_one_space(
    bolds: list[BidsFile], wanted: str | None, path: Path, notes: list[str]
) -> list[BidsFile]:
    def space_of(bold: BidsFile) -> str:
        own = bold.entities
        details = [f"{short}-{own[key]}" for key, short in _GRIDS.items() if key in own]
        return ":".join([bold.entities.get("space", "native"), *details])

    spaces = sorted({space_of(bold) for bold in bolds})
    if wanted is not None:
        parts = set(wanted.removeprefix("space-").split(":"))
        fitting = [wanted] if wanted in spaces else [s for s in spaces if parts <= {*s.split(":")}]
    else:
        plain = {space_of(bold) for bold in bolds if _desc(bold) == "preproc"}
        in_mni = [space for space in spaces if space.startswith("MNI")]
        fitting = [space for space in in_mni if space in plain] or in_mni or spaces
    if len(fitting) != 1:
        problem = (
            "several spaces, cohorts or resolutions" if fitting else f"no runs in space {wanted!r}"
        )
        raise InputError(f"{path} has {problem}. Give --space one of: {listing(spaces, 30)}.")
    if wanted is None and len(spaces) > 1:
        notes.append(f"Of the spaces {listing(spaces)}, {fitting[0]} is used. --space chooses.")
    return [bold for bold in bolds if space_of(bold) == fitting[0]]


def of_one_version(bolds: list[BidsFile], path: Path, notes: list[str]) -> list[BidsFile]:
    def acquisition(bold: BidsFile) -> tuple[str | None, ...]:
        return tuple(map(bold.entities.get, ("subject", "session", "task", "run", *ACQUISITIONS)))

    findings = Findings()
    for key, preferred in _VERSIONS.items():
        best = {bold for bold in bolds if bold.entities.get(key) == preferred}
        covered = {acquisition(bold) for bold in best}
        others = {bold for bold in bolds if bold not in best and acquisition(bold) in covered}
        names = sorted(bold.path.name for bold in others)
        findings.add("Files left out as other versions of a run", names)
        bolds = [bold for bold in bolds if bold not in others]
    versions = {(acquisition(bold), _desc(bold)) for bold in bolds}
    if len(versions) > len(set(map(acquisition, bolds))):
        descs = listing(sorted(set(map(_desc, bolds))), 30)
        raise InputError(f"{path} has several versions of its runs. Give --desc one of: {descs}.")
    findings.report(notes)
    return bolds
