"""The `check` command: what an input holds, what is wrong with it, and what it will cost."""

from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Partition
from fmridecode.io.atlases.regions import for_subject, region_files
from fmridecode.io.header_grids import Grids
from fmridecode.io.images.files import Image
from fmridecode.io.images.meshes import with_meshes
from fmridecode.io.memory import FoundMaps
from fmridecode.io.selection import Selection
from fmridecode.pipeline.checking.cost import expected_cost
from fmridecode.pipeline.checking.inventory import Inventory, describe
from fmridecode.pipeline.decoders import decoders_for
from fmridecode.pipeline.group import pairing
from fmridecode.pipeline.group.cohort import (
    Cohort,
    check_conditions,
    decoded_rows,
    lacks_alignment_maps,
    plan_group,
)
from fmridecode.pipeline.inputs import (
    Input,
    as_input,
    check_options_apply,
    sampling_of,
    selection_of,
)
from fmridecode.pipeline.problems import analysis_of
from fmridecode.pipeline.raw.scans import RawScans
from fmridecode.settings.commands import CheckSettings, WithinSettings, resolve
from fmridecode.settings.signatures import takes
from fmridecode.sources.source import Source
from fmridecode.sources.survey import Survey, collecting, open_survey

Obstacles = dict[str, list[str]]  # by subject
_RAW = "The scans are raw: within and across will first preprocess them into MNI space."


@takes(CheckSettings)
def check(input: Input, **options: Any) -> Inventory:
    """Describe an input from its tables and headers, and name its faults.

    No scan is read, so faults in the values (NaN, a mask that misses the brain, a file that ends
    early) show only in a run.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.

    Returns
    -------
    Inventory
        What was found, what is wrong, and what a run will cost.
    """
    settings = resolve(CheckSettings, options)
    given = as_input(input, settings)
    selection = selection_of(settings)
    check_options_apply(given, settings)
    study = open_survey(given, selection, sampling_of(settings))
    raw = not study.preprocessed
    surveys = {subject: study.survey(subject) for subject in study.subjects}
    grids = Grids()
    samples, partitions = {}, {}
    for subject, found in surveys.items():
        samples[subject] = found.samples
        if partition := _partition(found, settings):
            samples[subject], partitions[subject] = partition.rows, partition
        _check_images(subject, found, [] if raw else found.images, settings, grids)
    obstacles = {}
    if raw and isinstance(given, Path):
        obstacles["preprocess"] = _preprocess_obstacles(given, selection, surveys)
    problems = {subject: found.problems for subject, found in surveys.items()}
    sound = {subject: found for subject, found in surveys.items() if not found.problems}
    series = settings.align_on == "connectivity"
    obstacles |= {
        "within": {name: found.unsuited for name, found in sound.items()},
        "across": _group_obstacles(study, sound, None if raw else grids, series, decoding=True),
        "template": _group_obstacles(study, sound, None if raw else grids, series, decoding=False),
    }
    if settings.numeric:
        obstacles["across"] = {name: ["It decodes classes, and not numbers."] for name in sound}
    for subject in sound:
        if all(by_subject[subject] for by_subject in obstacles.values()):
            problems[subject] = [f"No command can use it. {obstacles['within'][subject][0]}"]

    spaces = None if raw else {name: grids.of(s.images[0]) for name, s in sound.items()}
    group = [name for name, own in obstacles["across"].items() if not own]
    kind = "BIDS derivative" if study.has_runs else "maps table"
    if isinstance(given, FoundMaps):
        kind = "set of first-level results"
    counts = {name: rows["condition"].value_counts() for name, rows in samples.items()}
    if settings.numeric:
        counts = {name: pd.Series({"any value": len(rows)}) for name, rows in samples.items()}
    decodable = {name: partitions[name] for name, own in obstacles["within"].items() if not own}
    if raw:
        kind = "raw BIDS dataset"
    return Inventory(
        kind=f"simulated {kind}" if study.simulated else kind,
        subjects=describe(surveys, samples, raw),
        counts=pd.DataFrame(counts).fillna(0).astype(int).sort_index().T,
        problems={name: own for name, own in problems.items() if own},
        obstacles=obstacles,
        cost=expected_cost(sound, spaces, decodable, group, settings),
        notes=[*study.notes, _RAW] if raw else list(study.notes),
        subject_notes={subject: found.notes for subject, found in surveys.items()},
    )


def _check_images(
    subject: str, found: Survey, images: list[Image], settings: WithinSettings, grids: Grids
) -> None:
    usual = grids.usual(images) if images else None
    for image in images:
        with collecting(found.problems):
            grids.check(image, usual or image, found.masked)
    for source in filter(None, (settings.mask, settings.atlas)):
        with collecting(found.problems):
            grids.check_overlay(for_subject(source, subject), usual, found.space_name)
    with collecting(found.problems):
        region_files(settings.rois or (), subject)
    if usual is not None and settings.mesh is not None:
        with collecting(found.problems):
            with_meshes(grids.of(usual), settings.mesh, [], [])


def _preprocess_obstacles(
    path: Path, selection: Selection, surveys: dict[str, Survey]
) -> Obstacles:
    """Preprocessing needs no events, but whatever stops it stops every other command."""
    scans = RawScans(path, selection)
    obstacles: Obstacles = {subject: [] for subject in surveys}
    for subject, found in surveys.items():
        for step in scans.scans, scans.anatomy:
            with collecting(obstacles[subject]):
                step(subject, found.notes)
        found.problems += [why for why in obstacles[subject] if why not in found.problems]
    return obstacles


def _partition(found: Survey, settings: WithinSettings) -> Partition | None:
    """What `within` would decode. What stops it is added to `found.unsuited`."""
    if not found.unsuited:
        with collecting(found.unsuited):
            partition = analysis_of(settings).split(found.samples, found.notes)
            decoders_for(partition, settings, found.notes)
            return partition
    return None


def _group_obstacles(
    study: Source, surveys: dict[str, Survey], grids: Grids | None, series: bool, decoding: bool
) -> Obstacles:
    """The steps of `read_group` that need no voxels. Raw runs have no `grids` to compare."""
    cohort = Cohort(list(surveys))
    shared = []
    try:
        plans = plan_group(study, cohort, decoding, series)
        if grids is not None:
            usual = grids.usual([surveys[name].images[0] for name in cohort.notes])
            cohort.each(lambda s, _: grids.check(surveys[s].images[0], usual, surveys[s].masked))
        if not series and not (decoding and lacks_alignment_maps(study)):
            pairing.shared_keys({s: pairing.alignment_keys(plans[s]) for s in cohort.notes}, [])
        if decoding:
            check_conditions({s: decoded_rows(plans[s]) for s in cohort.notes}, [])
    except InputError as error:
        shared.append(str(error).splitlines()[0])  # further lines repeat the cohort's failures
    return {
        name: [cohort.failures[name]] if name in cohort.failures else shared for name in surveys
    }
