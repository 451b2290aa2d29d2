"""A run's clock, from its sidecars and its header."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fmridecode.errors import InputError
from fmridecode.io.files import read_json
from fmridecode.io.images import Image
from fmridecode.io.notes import Findings

_SHORTEST_TR, _LONGEST_TR = 0.02, 30.0


class Timing(NamedTuple):
    t_r: float
    start_time: float
    high_pass: float | None


def read_timing(image: Image, sidecars: Sequence[Path], run: str, findings: Findings) -> Timing:
    """Later sidecars override earlier ones, and any of them overrides the header."""
    entries = {key: (value, path) for path in sidecars for key, value in read_json(path).items()}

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
    if t_r is None:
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
    if high_pass := seconds("HighPassCutoff", 2 * t_r, 1e6):
        findings.add(
            f"Runs filtered before at {high_pass:g} s, to which no other cut-off applies",
            [run],
            earlier_high_pass=high_pass,
        )
    return Timing(t_r, start_time, high_pass)
