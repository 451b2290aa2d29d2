"""Finished work on disk, each piece in a file that is named by its fingerprint."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from fmridecode.data.archive import read_archive
from fmridecode.errors import InputError
from fmridecode.evaluate.fits import Finished
from fmridecode.evaluate.result import is_circular
from fmridecode.log import logger
from fmridecode.pipeline.cache.archives import pack, unpack
from fmridecode.pipeline.outputs.folder import Outputs, check_place, input_path
from fmridecode.settings.commands import ReadingSettings
from fmridecode.settings.values import DECODERS

Value = TypeVar("Value")
_OURS = re.compile(r"[0-9a-f]{64}\.npz|\.[0-9a-f]{64}\.npz\.\w+\.partial")


class Cache:
    """A `shared` folder may serve other commands at the same time, so nothing in it is removed."""

    def __init__(self, folder: Path, shared: bool) -> None:
        self._folder, self._shared = folder, shared
        self._used: set[Path] = set()

    def load(self, key: str, name: str) -> Any:
        """None for what is missing or damaged. `name` tells the user what was reused."""
        self.keep(key)
        try:
            value = unpack(read_archive(self._path(key)))
        except (InputError, KeyError):
            return None
        logger.info("%s: reused from %s", name, self._folder)
        return value

    def save(self, key: str, value: Any) -> None:
        self.keep(key)
        pack(value).save(self._path(key))

    def load_fits(self, key: str, name: str) -> Finished:
        return self.load(key, name) or {}

    def save_fits(self, key: str, finished: Finished) -> None:
        """Of the built-in decoders alone, as nothing tells whether an estimator has changed."""
        self.save(key, {at: fits for at, fits in finished.items() if _is_built_in(at[0])})

    def keep(self, key: str) -> None:
        """Spare a piece from `tidy`, though this command may not need it."""
        self._used.add(self._path(key))

    def remember(self, key: str, name: str, work: Callable[[], Value]) -> Value:
        if (value := self.load(key, name)) is None:
            value = work()
            self.save(key, value)
        return value

    def tidy(self) -> None:
        """Remove what earlier inputs, settings and killed commands left in a folder of our own."""
        if self._shared:
            return
        for path in list(self._folder.glob("*")):
            if _OURS.fullmatch(path.name) and path not in self._used:
                path.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.npz"


def _is_built_in(method: str) -> bool:
    return method in DECODERS or is_circular(method)


def open_cache(input: Any, settings: ReadingSettings, outputs: Outputs | None) -> Cache | None:
    """None for a library call that names no folder, since that must write nothing."""
    if settings.cache is not None:
        folder = settings.cache / "results"
    elif outputs is not None:
        folder = outputs.folder / "cache"
    else:
        return None
    check_place(folder.resolve(), input_path(input))
    return Cache(folder, shared=settings.cache is not None)
