"""Finding, by name, the file of the other hemisphere."""

import os
import re
from pathlib import Path

from fmridecode.data.surface import LEFT, RIGHT, UNSIDED

# The surest first: a bare "left" or "lh" may also name a hand.
_MARKS = [
    (re.compile(pattern), left, right)
    for pattern, left, right in (
        (r".*hemi-(L|R)(?![a-zA-Z0-9])", "L", "R"),
        (r"(?:.*\.)?(lh|rh)\.", "lh", "rh"),
        (r"(?:.*\.)?(L|R)\.", "L", "R"),
        (r"(?:.*[_-])?(lh|rh)[._-]", "lh", "rh"),
        (r".*[_-](L|R)[._]", "L", "R"),
        (r"(?:.*[._-])?(left|right)[._]", "left", "right"),
    )
]


def hemisphere_files(path: Path) -> dict[str, Path]:
    """`path` and, if it is there, its twin: by structure, the left one first."""
    for pattern, left, right in _MARKS:
        if found := pattern.match(path.name):
            before, after = path.name[: found.start(1)], path.name[found.end(1) :]
            marks = {LEFT: left, RIGHT: right}
            files = {side: path.with_name(before + mark + after) for side, mark in marks.items()}
            return {s: file for s, file in files.items() if file == path or os.path.lexists(file)}
    return {UNSIDED: path}
