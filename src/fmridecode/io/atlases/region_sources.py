"""What `--rois` stands for in one subject: files, names and arrays, each with a title."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from fmridecode.errors import InputError
from fmridecode.io.atlases.named import is_name

SUBJECT = "{subject}"
_EXTENSION = re.compile(
    r"(\.(func|shape|label|dlabel|dscalar|dtseries))?\.(nii|gii|img|hdr|annot)(\.gz)?$",
    re.IGNORECASE,
)
_WILDCARD = re.compile(r"(\*|\?|\[[^\]]+\])")
_SUBJECT_ENTITY = re.compile(r"[_.-]*(?:(?<![a-zA-Z])sub-)?\{subject\}")


@dataclass(frozen=True, eq=False)
class RegionSource:
    """`given` is a path, an atlas's name, an image or a vector.

    The `title` is distinct among the sources and the same in every subject. It is `named` if the
    user chose it.
    """

    given: Any
    title: str
    named: bool


def for_subject(path: Any, subject: str) -> Any:
    """A path, or text, with the subject's name for ``{subject}``. Anything else is as it was."""
    if isinstance(path, PurePath):
        return Path(str(path).replace(SUBJECT, subject))
    return path.replace(SUBJECT, subject) if isinstance(path, str) else path


def are_shared(rois: Any) -> bool:
    """Whether every subject has the same regions."""
    paths = (given for _, given in _items(rois) if isinstance(given, str | os.PathLike))
    return not any(SUBJECT in os.fspath(path) for path in paths)


def region_sources(rois: Any, subject: str) -> list[RegionSource]:
    found: dict[Any, tuple[Any, list[str], bool]] = {}
    for number, (name, given) in enumerate(_items(rois)):
        if not isinstance(given, str | os.PathLike):
            file = getattr(given, "get_filename", lambda: None)()
            parts = [name] if name else _title_parts(file or "region")
            found[number] = given, parts, bool(name)
        elif isinstance(given, str) and is_name(given):
            found[name, given] = given, [name or given], bool(name)
        else:
            pattern = os.fspath(given)
            for path, neutral in _matches(pattern, subject):
                parts = _title_parts(neutral)
                if name:
                    is_glob = path != Path(for_subject(pattern, subject))
                    parts = [f"{name}:{parts[-1]}" if is_glob else name]
                found[name, path] = path, parts, bool(name)
    titles = _distinct([parts for _, parts, _ in found.values()])
    return [
        RegionSource(given, title, named)
        for (given, _, named), title in zip(found.values(), titles, strict=True)
    ]


def _items(rois: Any) -> list[tuple[str | None, Any]]:
    if isinstance(rois, Mapping):
        return list(rois.items())
    return [(None, given) for given in (rois if isinstance(rois, list | tuple) else [rois])]


def _matches(pattern: str, subject: str) -> Iterator[tuple[Path, str]]:
    """Each file, and its path with ``{subject}`` back in the place of the name."""
    literal = Path(for_subject(pattern, subject))
    # The folders that exist are taken as they are, since their names may hold brackets.
    root = next((folder for folder in Path(pattern).parents if folder.is_dir()), Path())
    rest = str(Path(pattern).relative_to(root))
    if os.path.lexists(literal) or not _WILDCARD.search(rest):
        yield literal, pattern
        return
    names = glob.glob(rest.replace(SUBJECT, glob.escape(subject)), root_dir=root, recursive=True)  # noqa: PTH207
    images = [
        name for name in names if _EXTENSION.search(name) and ".hdr" not in Path(name).suffixes
    ]
    if not images:
        raise InputError(f"No image matches {literal}, which --rois names. Check the path.")
    pieces = (f"({_as_regex(piece)})" for piece in rest.split(SUBJECT))
    around_subject = re.compile(re.escape(subject).join(pieces))
    for name in sorted(images):
        match = around_subject.fullmatch(name)
        yield root / name, str(root / (SUBJECT.join(match.groups()) if match else name))


def _as_regex(pattern: str) -> str:
    pieces = _WILDCARD.split(pattern.replace(f"**{os.sep}", "*"))
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [".*" if wildcard == "*" else "." for wildcard in pieces[1::2]]
    return "".join(pieces)


def _title_parts(neutral: str) -> list[str]:
    """The folders and the file's name, without extensions and without the subject."""
    path = Path(_EXTENSION.sub("", neutral))
    parts = [
        _SUBJECT_ENTITY.sub("", part).strip("_.-") if SUBJECT in part else part
        for part in path.parts
        if part != path.anchor
    ]
    return [part for part in parts if part] or ["region"]


def _distinct(paths: list[list[str]]) -> list[str]:
    """The last part of each, after as many folders as tell it apart; failing that, numbered."""
    titles = []
    endings = Counter(tuple(parts[n:]) for parts in paths for n in range(len(parts)))
    seen: Counter[str] = Counter()
    for parts in paths:
        candidates = (tuple(parts[n:]) for n in reversed(range(len(parts))))
        if ending := next((own for own in candidates if endings[own] == 1), None):
            titles.append("/".join(ending))
        elif len(parts) == 1 and paths.count(parts) == 1:
            titles.append(parts[0])
        else:
            seen[parts[-1]] += 1
            titles.append(f"{parts[-1]}-{seen[parts[-1]]}")
    return titles
