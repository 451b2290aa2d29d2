"""From a BIDS folder and the user's choices to each run's files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from fmridecode.errors import InputError
from fmridecode.io.bids.choices import (
    ACQUISITIONS,
    of_desc,
    of_one_space,
    of_one_version,
    of_tasks,
    task_of,
)
from fmridecode.io.bids.names import BidsFile, Dataset
from fmridecode.io.images.files import main_file, on_surface
from fmridecode.io.notes import Findings, listing
from fmridecode.io.selection import Selection

_NATIVE = {"native", "T1w", "T2w", "anat", "func", "boldref", "individual", "orig", "scanner"}
_NATIVE |= {"run", "sbref", "fsnative"}
_RAW_FOLDERS = ("rawbids", "rawdata", "sourcedata/raw", "sourcedata/rawbids")


@dataclass(frozen=True)
class RunFiles:
    """More than one file of events or confounds is a fault, raised when the subject is read."""

    name: str
    bold: Path
    sidecars: list[Path]
    events: list[Path]
    confounds: list[Path]
    masks: list[Path]
    resting: bool = False
    entities: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    runs: dict[str, list[RunFiles]]
    space_name: str | None
    preprocessed: bool
    simulated: bool
    on_surface: bool
    meshes: dict[str, list[Path]]
    roots: list[Path]


def find_layout(path: Path, selection: Selection, notes: list[str]) -> Layout:
    dataset = Dataset(path) if selection.own_scans else _dataset_to_read(path, notes)
    bolds = [bold for bold in dataset.functional("bold") if main_file(bold.path) == bold.path]
    hollow = dataset.hollow_folders()
    _refuse_hollow(dataset.root, hollow, selection.participant_label, bolds)
    if not bolds:
        raise InputError(
            f"{path} has no sub-*/func/*_bold.nii[.gz], .func.gii or .dtseries.nii files. "
            "Give the top folder of a BIDS dataset or derivative, or a maps table."
        )
    present = {_subject(bold) for bold in bolds}
    raws = _raw_datasets(dataset, selection.raw)
    if dataset.root != path and not selection.participant_label:
        _note_unprocessed([Dataset(path), *raws], present, notes)
    subjects = selection.subjects_among(sorted(present), dataset.root)
    bolds = [bold for bold in bolds if _subject(bold) in subjects]
    rest = selection.align_task and selection.align_task.removeprefix("task-")
    bolds = of_tasks(bolds, selection, rest, path)
    several = len({task_of(bold) for bold in bolds} - {rest}) > 1
    bolds = of_desc(bolds, selection.desc, path)
    bolds = of_one_space(bolds, selection.space, path, notes)
    bolds = of_one_version(bolds, path, notes)
    event_sources = [*raws, dataset] if selection.raw else [dataset, *raws]
    runs = {}
    findings = Findings()
    findings.add(
        "Folders left out for holding nothing",
        (
            f"{folder.as_posix()} ({why})"
            for folder, why in hollow.items()
            if folder.parts[0] in subjects or not selection.participant_label
        ),
    )
    if not selection.participant_label:
        listed = {folder.name for folder in dataset.root.glob("sub-*/") if folder.is_dir()}
        told = present | {folder.parts[0] for folder in hollow}
        findings.add("Subjects left out for having no functional run", sorted(listed - told))
    for subject in subjects:
        own = sorted((bold for bold in bolds if _subject(bold) == subject), key=_run_order)
        if own or selection.participant_label:
            files = [_files_of(b, own, dataset, raws, event_sources) for b in own]
            runs[subject] = [_with_task(run, rest, several) for run in files]
        else:
            findings.add("Subjects left out for having no run of this task and space", [subject])
    findings.add(
        "Events files left out for having no image", _unpaired_events(event_sources, bolds)
    )
    findings.report(notes)
    space = bolds[0].entities.get("space")
    simulated = any(d.description().get("Simulated") is True for d in (dataset, Dataset(path)))
    if space in (None, "func", "run", "boldref", "sbref") and _by_fmriprep(dataset):
        caveat = (
            "In this space fMRIPrep aligns each run only to itself, so a voxel may lie elsewhere "
            "in the next run."
        )
        if selection.space is None:
            raise InputError(
                f"{dataset.root} has its runs only in their own space. {caveat} Run fMRIPrep with "
                "--output-spaces T1w or a standard space or, if the runs are known to be aligned, "
                f"give --space {space or 'native'}."
            )
        notes.append(f"{caveat} Prefer --space T1w or a standard space.")
    surface = on_surface(bolds[0].path)
    meshes: dict[str, list[Path]] = {subject: [] for subject in runs}
    if surface:
        for mesh in dataset.anatomical("mesh"):
            in_space = mesh.entities.get("space", "fsnative") == space
            if in_space and main_file(mesh.path) == mesh.path:
                meshes.get(_subject(mesh), []).append(mesh.path)
    name = "native" if space in _NATIVE else space
    roots = [source.root for source in event_sources]
    return Layout(runs, name, _preprocessed(dataset), simulated, surface, meshes, roots)


def _with_task(run: RunFiles, rest: str | None, several: bool) -> RunFiles:
    """The run with its task in its name, where runs of other tasks are read too."""
    task = run.entities["task"]
    if rest and task == rest:
        return replace(run, name=f"{rest}-{run.name}", events=[], resting=True)
    if several:
        name = run.name if "run-" in run.name else f"run-{run.name}"
        return replace(run, name=f"task-{task}_{name}")
    return run


def _subject(file: BidsFile) -> str:
    return f"sub-{file.entities['subject']}"


def _refuse_hollow(
    root: Path, hollow: dict[Path, str], labels: tuple[str, ...], bolds: list[BidsFile]
) -> None:
    """Name the cause where a subject that was asked for, or every subject, holds nothing."""
    absent = {f"sub-{label.removeprefix('sub-')}" for label in labels} - set(map(_subject, bolds))
    for folder, why in hollow.items():
        if not bolds or folder.parts[0] in absent:
            raise InputError(
                f"{root / folder} is {why}. Restore its files (in a DataLad dataset: datalad get)."
            )


def _by_fmriprep(dataset: Dataset) -> bool:
    return "fmriprep" in str(dataset.description().get("GeneratedBy")).lower()


def _run_order(bold: BidsFile) -> tuple[str, str, int, str]:
    run = bold.entities.get("run", "1")
    return bold.entities.get("session", ""), task_of(bold), len(run), run


def _preprocessed(dataset: Dataset) -> bool:
    bolds = dataset.functional("bold")
    return bool(bolds) and (
        any(bold.entities.keys() & {"description", "space"} for bold in bolds)
        or dataset.description().get("DatasetType") == "derivative"
    )


def _dataset_to_read(path: Path, notes: list[str]) -> Dataset:
    given = Dataset(path)
    if _preprocessed(given):
        return given
    found = _derivatives_in(path / "derivatives", depth=2)
    if not found and not given.functional("bold"):  # as in derivatives/fmriprep-20.2.7
        found = _derivatives_in(path, depth=1)
    if len(found) > 1:
        raise InputError(
            f"{path} has several preprocessed derivatives. "
            f"Give one of them as the input: {listing(dataset.root for dataset in found)}."
        )
    if found:
        notes.append(f"The images come from {found[0].root.relative_to(path)}.")
    return found[0] if found else given


def _derivatives_in(folder: Path, depth: int) -> list[Dataset]:
    """Before 21.0, fMRIPrep put its output one level down, in a folder of its own name."""
    dataset = Dataset(folder)
    found = [dataset] if _preprocessed(dataset) else []
    if depth:
        for inner in sorted(folder.glob("*/")):
            if not inner.name.startswith(("sub-", "sourcedata", ".")):
                found += _derivatives_in(inner, 0 if _preprocessed(Dataset(inner)) else depth - 1)
    return found


def _note_unprocessed(raws: list[Dataset], present: set[str], notes: list[str]) -> None:
    scanned = {_subject(bold) for raw in raws for bold in raw.functional("bold")}
    if absent := sorted(scanned - present):
        notes.append(
            f"Subjects left out for having raw scans but no run in the derivative ({len(absent)}): "
            f"{listing(absent, len(absent))}. Preprocess them into it to include them."
        )


def _raw_datasets(dataset: Dataset, given: Path | None) -> list[Dataset]:
    if given is not None:
        if not given.is_dir():
            raise InputError(f"{given} is not a folder. Give --raw the raw BIDS dataset.")
        return [Dataset(given)]
    root = dataset.root.resolve()
    above = (*dataset.root.absolute().parents, root, *root.parents)
    folders = [folder.parent for folder in above if folder.name == "derivatives"][:1]
    beside = [study / name for study in folders for name in _RAW_FOLDERS]
    links = dataset.description().get("DatasetLinks")
    if isinstance(links, dict):
        places = (_local_path(str(link)) for link in links.values())
        folders += [root / place for place in places if place is not None]
    folders += [root / "sourcedata", *sorted(root.glob("sourcedata/*/")), *beside]
    return [Dataset(folder) for folder in dict.fromkeys(folders) if folder.is_dir()]


def _local_path(link: str) -> str | None:
    """The path in one of the DatasetLinks, unless that is a DOI or a web address."""
    if link.startswith("file:"):
        return url2pathname(link.removeprefix("file:").removeprefix("//").removeprefix("localhost"))
    scheme = urlsplit(link.partition("/")[0]).scheme
    return None if len(scheme) > 1 else unquote(link)  # one letter is a drive


def _run_name(bold: BidsFile, siblings: list[BidsFile]) -> str:
    parts = [f"ses-{bold.entities['session']}"] if "session" in bold.entities else []
    siblings = [b for b in siblings if b.entities.get("task") == bold.entities.get("task")]
    for key, short in ACQUISITIONS.items():
        if key in bold.entities and len({other.entities.get(key) for other in siblings}) > 1:
            parts.append(f"{short}-{bold.entities[key]}")
    run = bold.entities.get("run", "1")
    return "_".join([*parts, f"run-{run}"]) if parts else run


def _files_of(
    bold: BidsFile,
    siblings: list[BidsFile],
    dataset: Dataset,
    raws: list[Dataset],
    event_sources: list[Dataset],
) -> RunFiles:
    events = next(filter(None, (source.nearest("events", bold) for source in event_sources)), [])
    sidecars = (
        file
        for source in (*reversed(raws), dataset)
        for group in source.inherited("sidecar", bold)
        for file in group
    )
    masks = (
        mask
        for mask in dataset.nearest("mask", bold)
        if mask.entities.get("space") == bold.entities.get("space") and not on_surface(bold.path)
    )
    return RunFiles(
        name=_run_name(bold, siblings),
        bold=bold.path,
        sidecars=[file.path for file in sidecars],
        events=[file.path for file in events],
        confounds=[file.path for file in dataset.nearest("confounds", bold)],
        masks=[file.path for file in masks],
        entities={
            "subject": _subject(bold),
            **{
                key: bold.entities[key]
                for key in ("session", *ACQUISITIONS)
                if key in bold.entities
            },
            "task": task_of(bold),
            "run": bold.entities.get("run", "1"),
        },
    )


def _unpaired_events(sources: list[Dataset], bolds: list[BidsFile]) -> list[str]:
    """Events of the chosen subjects and task that hint at a lost run."""
    siblings: dict[tuple[str, str | None], list[BidsFile]] = {}
    for bold in bolds:
        siblings.setdefault((_subject(bold), bold.entities.get("task")), []).append(bold)
    unpaired = set()
    for events in (file for source in sources for file in source.functional("events")):
        own = siblings.get((_subject(events), events.entities.get("task")))
        if own and not any(events.entities.items() <= bold.entities.items() for bold in own):
            unpaired.add(events.path.name)
    return sorted(unpaired)
