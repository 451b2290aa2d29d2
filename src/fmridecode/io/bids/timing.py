"""A run's clock, from its sidecars and its header."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fmridecode.errors import InputError
from fmridecode.io.files import read_json
from fmridecode.io.images.files import Image
from fmridecode.io.notes import Findings

_SHORTEST_TR, _LONGEST_TR = 0.02, 30.0
_MOST_JITTER = 0.02  # of a TR, for times that were rounded


class Timing(NamedTuple):
    t_r: float
    start_time: float
    high_pass: float | None


def sidecar_entries(sidecars: Sequence[Path]) -> dict[str, tuple[Any, Path]]:
    """Each key's last value, with its file. Of the two ways to time volumes, the last stands."""
    entries: dict[str, tuple[Any, Path]] = {}
    for path in sidecars:
        own = read_json(path)
        entries |= {key: (value, path) for key, value in own.items()}
        if own.get("VolumeTiming") is not None:
            entries.pop("RepetitionTime", None)
        elif own.keys() & {"RepetitionTime", "VolumeTiming"}:
            entries.pop("VolumeTiming", None)
    return entries


def read_timing(image: Image, sidecars: Sequence[Path], run: str, findings: Findings) -> Timing:
    """Later sidecars override earlier ones, and any of them overrides the header."""
    entries = sidecar_entries(sidecars)

    def seconds(key: str, least: float, most: float) -> float | None:
        value, path = entries.get(key, (None, None))
        if value is None:
            return None
        if type(value) not in (int, float) or not least <= value <= most:
            raise InputError(
                f"{path}: {key} is {value!r}, which is implausible. "
                f"Give a number of seconds (not milliseconds) from {least:g} to {most:g}."
            )
        return float(value)

    t_r = seconds("RepetitionTime", _SHORTEST_TR, _LONGEST_TR)
    first = 0.0
    if "VolumeTiming" in entries:
        first, t_r = _even_times(*entries["VolumeTiming"], image)
        findings.add(f"Runs timed by VolumeTiming, every {t_r:g} s from {first:g} s", [run])
    elif t_r is None:
        t_r = image.t_r
        if t_r is None or not _SHORTEST_TR <= t_r <= _LONGEST_TR:
            stated = "none" if t_r is None else f"an implausible {t_r:g} s"
            raise InputError(
                f"{image.path} has no RepetitionTime in a sidecar, and its header gives {stated}. "
                'Add a *_bold.json with the TR in seconds, as in {"RepetitionTime": 2.0}.'
            )
        findings.add(f"Runs with no RepetitionTime, given the header's TR of {t_r:g} s", [run])
    elif image.t_r is not None and not math.isclose(t_r, image.t_r, rel_tol=1e-3):
        findings.add(
            f"Runs given the sidecar's TR of {t_r:g} s, not the header's {image.t_r:g} s", [run]
        )
    start_time = seconds("StartTime", -_LONGEST_TR, _LONGEST_TR) or 0.0
    if start_time:
        findings.add(f"Runs whose volumes are timed {start_time:g} s later, by StartTime", [run])
    if high_pass := seconds("HighPassCutoff", 2 * t_r, 1e6):
        findings.add(
            f"Runs filtered before at {high_pass:g} s, to which no other cut-off applies",
            [run],
            earlier_high_pass=high_pass,
        )
    return Timing(t_r, first + start_time, high_pass)


def _even_times(times: Any, path: Path, image: Image) -> tuple[float, float]:
    """The first of the times in VolumeTiming, and their step."""
    numeric = isinstance(times, list) and all(type(time) in (int, float) for time in times)
    if not numeric or len(times) != image.n_volumes or not all(map(math.isfinite, times)):
        raise InputError(
            f"{path}: VolumeTiming must list a time in seconds for each of the {image.n_volumes} "
            f"volumes of {image.path.name}. Correct it."
        )
    even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    if not _SHORTEST_TR <= step <= _LONGEST_TR:
        raise InputError(
            f"{path}: VolumeTiming has a volume every {step:g} s, which is implausible. "
            "Give rising times in seconds (not milliseconds)."
        )
    if np.abs(even - times).max() > _MOST_JITTER * step:
        steps = np.diff(times)
        raise InputError(
            f"{path}: VolumeTiming is uneven, with steps from {steps.min():g} to {steps.max():g} "
            "s, and only evenly timed volumes can be modelled. Estimate a map per trial by other "
            "means, and give a maps table."
        )
    return float(times[0]), float(step)
