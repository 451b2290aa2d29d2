"""Paths with ``{subject}`` and ``{run}`` in them."""

import glob
import re
from itertools import takewhile
from pathlib import Path

from fmridecode.data.spelling import natural

_PLACEHOLDER = re.compile(r"\{(subject|run)\}")


def is_pattern(path: Path) -> bool:
    return bool(_PLACEHOLDER.search(str(path))) and not path.exists()


def fixed_folder(pattern: Path) -> Path:
    """The deepest folder that holds every match."""
    return Path(*takewhile(lambda part: not _PLACEHOLDER.search(part), pattern.parent.parts))


def matches(pattern: Path) -> dict[Path, dict[str, str]]:
    """Each path that fits, with what stands for its placeholders. A plain path fits itself."""
    if not is_pattern(pattern):
        return {pattern: {}}
    pieces = _PLACEHOLDER.split(pattern.as_posix())
    texts, names = pieces[::2], pieces[1::2]
    expression = re.escape(texts[0])
    for place, name in enumerate(names):
        expression += f"(?P={name})" if name in names[:place] else f"(?P<{name}>[^/]+)"
        expression += re.escape(texts[place + 1])
    folder = fixed_folder(pattern)
    below = _PLACEHOLDER.split(pattern.relative_to(folder).as_posix())[::2]
    paths = sorted(folder.glob("*".join(map(glob.escape, below))), key=lambda p: natural(str(p)))
    # Hidden files, such as the ._ twins that macOS leaves, are nobody's data.
    shown = [p for p in paths if not p.name.startswith(".")]
    found = {path: re.fullmatch(expression, path.as_posix()) for path in shown}
    return {path: match.groupdict() for path, match in found.items() if match}
