"""From a command's input and settings to a study."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from fmridecode.errors import InputError
from fmridecode.io.named_atlases import fetch_atlas, is_name
from fmridecode.io.study import BidsStudy, Selection, Study, open_study
from fmridecode.workflows.outputs import Outputs
from fmridecode.workflows.settings import ApplySettings, ReadingSettings

_CLEANING = ("confounds", "high_pass")
_FOR_RUNS = ("task", "space", "desc", "raw", "samples", "window", *_CLEANING)


def check_options_apply(
    path: Path, settings: ReadingSettings, spared: tuple[str, ...] = ()
) -> None:
    """Refuse the options that choose, clean or cut runs, where the input is a table of maps."""
    idle = [
        f"--{field.name.replace('_', '-')}"
        for field in fields(settings)
        if field.name in _FOR_RUNS
        and field.name not in spared
        and getattr(settings, field.name) != field.default
    ]
    if idle and path.is_file():
        raise InputError(
            f"{path} is a table of finished maps, so {' and '.join(idle)} would have no effect. "
            "Leave out what is meant for BIDS runs; in a config file, move it to the section of "
            "the command that reads those."
        )


def selection_of(settings: ReadingSettings) -> Selection:
    given = {field.name: getattr(settings, field.name, None) for field in fields(Selection)}
    return Selection(**{name: value for name, value in given.items() if value is not None})


def open_input(
    input: str | Path, settings: ReadingSettings, outputs: Outputs | None = None, **more: Any
) -> Study:
    """Raw scans are preprocessed as they are needed, and cached. `more` adds to the selection."""
    path, selection = Path(input).expanduser(), replace(selection_of(settings), **more)
    # In `apply`, the cleaning may be the model's own and not the user's choice.
    check_options_apply(path, settings, _CLEANING if type(settings) is ApplySettings else ())
    if getattr(settings, "scheduler", None):
        path = path.absolute()  # its workers have their own working folders
    study = open_study(path, selection)
    if (atlas := getattr(settings, "atlas", None)) and is_name(atlas) and not study.on_surface:
        fetch_atlas(atlas)  # so that a failed download is told before any scan is read
    if isinstance(study, BidsStudy) and not study.preprocessed:
        from fmridecode.workflows.raw_study import RawStudy  # SimpleITK is slow to load

        return RawStudy(path, selection, settings, outputs.folder if outputs else None)
    if outputs is not None and not isinstance(study, BidsStudy):
        outputs.protect(study.listed_images)
    return study
