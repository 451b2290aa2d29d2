"""What tells whether finished work is still current: digests of the program and of its inputs."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fmridecode.io.files import reading
from fmridecode.settings.commands import Settings
from fmridecode.version import __version__

_LIBRARIES = (
    *("bidsschematools", "nibabel", "nilearn", "numba", "numpy", "pandas", "pymoo"),
    *("scikit-learn", "scipy", "SimpleITK"),
)


def fingerprint(settings: Settings, *inputs: Any, ignoring: tuple[str, ...] = ()) -> str:
    """A digest of the program, the decisive settings, and `inputs`: JSON's types and arrays."""
    record = settings.record()
    decisive = {name: record[name] for name in settings.decisive() if name not in ignoring}
    everything = [versions(), _source_digest(), decisive, inputs]
    text = json.dumps(everything, sort_keys=True, default=_array_digest)
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    """Of the content, since copies and downloads do not keep dates."""
    with reading(path), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def versions() -> dict[str, str]:
    own = {"fmridecode": __version__, "python": platform.python_version()}
    return own | _library_versions()


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@cache
def _source_digest() -> str:
    """Installs from git share a version number, though not their code."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _array_digest(array: np.ndarray) -> tuple[str, tuple[int, ...], str]:
    content = np.ascontiguousarray(array).data
    return array.dtype.str, array.shape, hashlib.sha256(content).hexdigest()
