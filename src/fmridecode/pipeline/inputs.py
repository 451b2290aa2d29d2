"""From a command's input and settings to a source."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.data.question import Question
from fmridecode.errors import InputError
from fmridecode.io.atlases.named import fetch_atlas, is_name
from fmridecode.io.memory import FoundMaps, HeldMaps, MatrixImage, held_table
from fmridecode.io.selection import Selection
from fmridecode.pipeline.outputs.folder import Outputs, input_path
from fmridecode.settings.commands import (
    AcrossSettings,
    ApplySettings,
    ReadingSettings,
    TemplateSettings,
)
from fmridecode.settings.options import PathLike
from fmridecode.sources.bids import BidsSource
from fmridecode.sources.first_level import first_level_maps, is_first_level
from fmridecode.sources.source import Sampling, Source
from fmridecode.sources.table import TableSource

Input = PathLike | pd.DataFrame | HeldMaps

_CLEANING = ("confounds", "high_pass")
_FOR_RUNS = ("task", "space", "desc", "raw", "samples", "window", "times", *_CLEANING)


def as_input(input: Any, settings: ReadingSettings) -> Path | HeldMaps:
    """A path keeps the form that it was given in, for messages."""
    if input_path(input) is not None:
        path = Path(input).expanduser()
        if not is_first_level(path):
            return path
        if getattr(settings, "scheduler", None):
            path = path.absolute()
        group = type(settings) in (AcrossSettings, TemplateSettings)
        return first_level_maps(path, selection_of(settings), group)
    return held_table(input) if isinstance(input, pd.DataFrame) else input


def check_options_apply(
    given: Path | HeldMaps, settings: ReadingSettings, spared: tuple[str, ...] = ()
) -> None:
    """Refuse the options that choose, clean or cut runs, where the input is a table of maps."""
    if isinstance(given, HeldMaps) and MatrixImage in map(type, given.images.values()):
        _check_needs_no_places(settings)
    if isinstance(given, FoundMaps):
        spared = (*spared, "space")
    idle = [
        f"--{field.name.replace('_', '-')}"
        for field in fields(settings)
        if field.name in _FOR_RUNS
        and field.name not in spared
        and getattr(settings, field.name) != field.default
    ]
    if idle and (isinstance(given, HeldMaps) or given.is_file()):
        name = given.name if isinstance(given, HeldMaps) else given
        raise InputError(
            f"{name} is a table of finished maps, so {' and '.join(idle)} would have no effect. "
            "Leave out what is meant for BIDS runs; in a config file, move it to the section of "
            "the command that reads those."
        )


def _check_needs_no_places(settings: ReadingSettings) -> None:
    for name in ("mask", "atlas", "mesh", "radius"):
        if getattr(settings, name, None) is not None:
            needer = "a searchlight" if name == "radius" else f"the option {name}"
            raise InputError(
                f"A matrix does not say where its columns lie, which {needer} needs. Give "
                "from_arrays a 4D image or, for within, give rois as boolean or label vectors."
            )


def selection_of(settings: ReadingSettings) -> Selection:
    question = Question.from_record(vars(settings))
    return Selection(question=question, **_given(settings, Selection))


def sampling_of(settings: ReadingSettings) -> Sampling:
    return Sampling(**_given(settings, Sampling))


def open_input(
    input: Any, settings: ReadingSettings, outputs: Outputs | None = None, **more: Any
) -> Source:
    """Raw scans are preprocessed as they are needed, and cached. `more` adds to the selection."""
    given = as_input(input, settings)
    selection = replace(selection_of(settings), **more)
    # In `apply`, the cleaning may be the model's own and not the user's choice.
    check_options_apply(given, settings, _CLEANING if type(settings) is ApplySettings else ())
    if isinstance(given, Path) and getattr(settings, "scheduler", None):
        given = given.absolute()  # its workers have their own working folders
    source: Source
    if isinstance(given, Path) and given.is_dir():
        source = BidsSource(given, selection, sampling_of(settings))
    else:
        source = TableSource(given, selection)
        if outputs is not None:
            outputs.protect(source.listed_images)
    atlas = getattr(settings, "atlas", None)
    if isinstance(atlas, str) and is_name(atlas) and not source.on_surface:
        fetch_atlas(atlas)  # so that a failed download is told before any scan is read
    if isinstance(given, Path) and not source.preprocessed:
        from fmridecode.pipeline.raw.source import RawStudy  # SimpleITK is slow to load

        folder = outputs.folder if outputs else None
        return RawStudy(given, selection, sampling_of(settings), settings, folder)
    return source


def _given(settings: ReadingSettings, cls: type) -> dict[str, Any]:
    """The settings that are fields of `cls`."""
    values = {field.name: getattr(settings, field.name, None) for field in fields(cls)}
    return {name: value for name, value in values.items() if value is not None}
