"""The output folder: whether it may be used, and writing to it without losing anything.

``settings.json`` lists the files that were written. Only those are ever replaced or removed.
While a command runs, and after it is killed, the list goes on in a journal, a line per file.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.data.atomic import remove_partials, write_atomically
from fmridecode.errors import InputError
from fmridecode.evaluate.result import BrainMap
from fmridecode.io.patterns import matches
from fmridecode.parallel import each
from fmridecode.pipeline.cache.digests import versions
from fmridecode.pipeline.outputs.formats import FileLabels, image_bytes
from fmridecode.pipeline.outputs.lock import locked
from fmridecode.settings.commands import Settings
from fmridecode.settings.options import PathLike

RECORD = "settings.json"
_AT_ONCE = 64
JOURNAL = ".fmridecode.journal"
REPORT = "report.html"
_USUAL_FILES = (REPORT, "scores.tsv", "predictions.tsv", "search.tsv", "chosen.tsv")


class Outputs:
    """A folder that is checked at once and left untouched until the first write.

    So a command that fails on its input keeps the results of the one before it.
    """

    def __init__(
        self,
        out: PathLike,
        input: Any,
        command: str,
        settings: Settings,
        model: PathLike | None = None,
    ) -> None:
        self.folder = full_path(out, "output folder")
        source = input_path(input)
        self._record = record_of(command, source, settings)
        self._written: dict[str, None] = {}  # a set that keeps its order
        given = list(_paths_in([source, self._record["settings"]]))
        if model is not None:
            given.append(Path(model).expanduser().resolve())
            self._record["model"] = str(given[-1])
        self._labels = FileLabels()
        check_place(self.folder, source)
        if (self.folder / "dataset_description.json").exists():
            raise InputError(
                f"{self.folder} holds a BIDS dataset. Choose a new folder for the output."
            )
        self._stale = self._earlier_files(settings)
        self.protect(given)
        for name in _USUAL_FILES:
            self._check_replaceable(name)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse the folder if one of the earlier results in it is now an input."""
        earlier = {os.path.realpath(self.folder / name) for name in self._stale}
        if replaced := earlier.intersection(map(os.path.realpath, inputs)):
            raise InputError(
                f"{min(replaced)} is an input, and would be replaced with the earlier results. "
                "Choose another output folder."
            )

    def subject_folder(self, subject: str) -> Path:
        """A subject's folder, relative to the output folder, as `write` takes it."""
        return Path(self._labels.label("sub", subject))

    def write(self, relative_path: str | Path, data: bytes) -> Path:
        """Write a file whole or not at all, and return its full path."""
        name = Path(relative_path).as_posix()
        if not self._holds(name):
            raise InputError(f"{self.folder / name} leads outside the output folder {self.folder}.")
        self._check_replaceable(name)
        if not self._written:
            self._remove_stale()
            self._save_record()
        if name not in self._written:
            # Listed first, so that an interrupted command leaves no file unaccounted for.
            self._add_to_journal(name)
            self._written[name] = None
        write_atomically(self.folder / name, data)
        return self.folder / name

    def write_maps(self, maps: Sequence[BrainMap]) -> None:
        """Write, for example, ``sub-01/maps/condition-face_z.nii.gz``."""
        # In finished batches, so that a full disk leaves no thread at work.
        for start in range(0, len(maps), _AT_ONCE):
            batch = maps[start : start + _AT_ONCE]
            for brain_map, files in zip(batch, list(each(_map_files, batch)), strict=True):
                stem = self._map_stem(brain_map)
                for ending, data in files.items():
                    self.write(f"{stem}{ending}", data)

    def _map_stem(self, brain_map: BrainMap) -> Path:
        owner = Path() if brain_map.subject is None else self.subject_folder(brain_map.subject)
        entities = {"method": brain_map.method, "condition": brain_map.condition}
        parts = [self._labels.label(entity, text) for entity, text in entities.items() if text]
        return owner / "maps" / "_".join([*parts, brain_map.kind])

    def close(self) -> None:
        """Move the journal's list into the record."""
        if self._written:
            self._save_record()

    def _save_record(self) -> None:
        record = json.dumps(self._record | {"files": list(self._written)}, indent=2) + "\n"
        write_atomically(self.folder / RECORD, record.encode())
        (self.folder / JOURNAL).unlink(missing_ok=True)

    def _add_to_journal(self, name: str) -> None:
        path = self.folder / JOURNAL
        try:
            with path.open("ab") as journal:
                journal.write(f"{json.dumps(name)}\n".encode())
        except OSError as error:
            # A full disk's error names no file.
            raise OSError(error.errno, error.strerror, str(path)) from error

    def _journalled(self) -> list[str]:
        path = self.folder / JOURNAL
        if not path.exists():
            return []
        # A line that was cut short names a file that was never begun.
        *whole_lines, _ = path.read_bytes().split(b"\n")
        return [json.loads(line) for line in whole_lines]

    def _earlier_files(self, settings: Settings) -> set[str]:
        path = self.folder / RECORD
        if not path.exists():
            return set()
        with _earlier(path) as earlier:
            files = {name for name in earlier["files"] + self._journalled() if self._holds(name)}
        check_overwrite(self.folder, self._record, settings)
        return files

    def _check_replaceable(self, name: str) -> None:
        path = self.folder / name
        if not os.path.lexists(path) or name in self._written:
            return
        # Where the disk ignores case, an earlier file may answer to another spelling.
        earlier = (self.folder / old for old in self._stale if old.lower() == name.lower())
        if not any(old.exists() and old.samefile(path) for old in earlier):
            raise InputError(
                f"{path} is in the way, and {RECORD} does not list it as an earlier result. "
                "Move it, or choose another output folder."
            )

    def _holds(self, name: str) -> bool:
        path = self.folder / name
        return path.name != ".." and path.parent.resolve().is_relative_to(self.folder)

    def _remove_stale(self) -> None:
        remove_partials(self.folder / RECORD)
        # The report marks a folder as finished, so it goes first.
        for name in sorted(self._stale, key=lambda name: name != REPORT):
            path = self.folder / name
            path.unlink(missing_ok=True)
            remove_partials(path)
            for parent in path.parents:
                if parent == self.folder or not parent.is_dir() or any(parent.iterdir()):
                    break
                parent.rmdir()
        self._stale = set()


def _map_files(brain_map: BrainMap) -> dict[str, bytes]:
    images = brain_map.space.to_images(brain_map.values)
    return {ending: image_bytes(image, ending) for ending, image in images.items()}


@contextmanager
def open_outputs(
    out: PathLike | None,
    input: Any,
    command: str,
    settings: Settings,
    model: PathLike | None = None,
) -> Iterator[Outputs | None]:
    """A command's folder, if it has one, which no other command can use until the block ends."""
    source = input_path(input)
    if out is None:
        yield None
        return
    folder = full_path(out, "output folder")
    check_place(folder, source)
    with locked(folder), closing(Outputs(folder, input, command, settings, model)) as outputs:
        yield outputs


def input_path(input: Any) -> Path | None:
    """None for a data frame, or for what `from_arrays` returns."""
    if isinstance(input, str | os.PathLike):
        return full_path(Path(input), "input")
    if isinstance(input, pd.DataFrame) or hasattr(input, "subjects"):
        return None
    raise InputError(
        f"The input must be a path or a data frame of maps, not {type(input).__name__}. "
        "For arrays and images in memory, give fmridecode.from_arrays(X, rows)."
    )


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, str | Path):
        yield Path(value)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)


def full_path(given: PathLike, role: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"The {role} must be a path, not {type(given).__name__}.")
    return Path(given).expanduser().resolve()


def record_of(command: str, source: Path | None, settings: Settings) -> dict[str, Any]:
    return {
        "command": command,
        "input": "in memory" if source is None else str(source),
        "settings": settings.record(),
        "versions": versions(),
    }


def check_place(folder: Path, source: Path | None) -> None:
    """Refuse a folder that lies in the input, or cannot be written."""
    inputs = matches(source) if source else []
    for match in inputs:
        part = match.resolve()
        if folder.is_relative_to(part) and part / "derivatives" not in folder.parents:
            example = part / "derivatives" if part.is_dir() else part.parent
            raise InputError(
                f"The output folder {folder} is the input or lies inside it. "
                f"Choose another, such as {example / 'fmridecode'}."
            )
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another output folder."
        ) from None


def check_overwrite(folder: Path, record: dict[str, Any], settings: Settings) -> bool:
    """Whether `folder` holds a different analysis, which only `overwrite` lets pass."""
    with _earlier(folder / RECORD) as earlier:
        then, now = (
            {"command": each["command"], "input": each["input"], "model": each.get("model")}
            | {name: each["settings"].get(name) for name in settings.decisive()}
            for each in (earlier, record)
        )
    changes = [f"{k} was {_shown(then[k])}, now {_shown(now[k])}" for k in now if then[k] != now[k]]
    if changes and not settings.overwrite:
        raise InputError(
            f"{folder} holds a different analysis ({'; '.join(changes)}). "
            "Choose another output folder, or replace it with --overwrite."
        )
    return bool(changes)


def _shown(value: Any) -> str:
    return "unset" if value is None else repr(value)


@contextmanager
def _earlier(path: Path) -> Iterator[Any]:
    try:
        yield json.loads(path.read_bytes())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{path} is damaged or was not written by fmridecode. "
            "Move it, or choose another output folder."
        ) from None
