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

PACKAGE = Path(__file__).parents[2]
_LIBRARIES = (
    *("bidsschematools", "nibabel", "nilearn", "numba", "numpy", "pandas", "pymoo"),
    *("scikit-learn", "scipy", "SimpleITK"),
)
# The code that decides what is in a preprocessed run.
PREPROCESSING = (
    *("registration/*.py", "pipeline/raw/files.py", "pipeline/raw/subject.py"),
    *("kernels/compiled.py", "kernels/realign.py", "kernels/resample.py", "kernels/smooth.py"),
    *("features/cleaning.py", "kernels/glm.py", "io/images/image.py", "io/images/nifti.py"),
)
_NOT_IN_PREPROCESSING = ("bidsschematools", "pymoo", "scikit-learn")


def fingerprint(settings: Settings, *inputs: Any, ignoring: tuple[str, ...] = ()) -> str:
    """A digest of the program, the decisive settings, and `inputs`: JSON's types and arrays."""
    return _digest([versions(), _source_digest("**/*.py")], settings, inputs, ignoring)


def preprocessing_fingerprint(settings: Settings, *inputs: Any) -> str:
    """Of only a part of the program, so that an upgrade of the rest spares hours of work."""
    libraries = {k: v for k, v in _library_versions().items() if k not in _NOT_IN_PREPROCESSING}
    return _digest([libraries, _source_digest(*PREPROCESSING)], settings, inputs, ())


def _digest(program: Any, settings: Settings, inputs: Any, ignoring: tuple[str, ...]) -> str:
    record = settings.record()
    decisive = {name: record[name] for name in settings.decisive() if name not in ignoring}
    # Only the options are sorted. The order within one, as of named regions, shows in the result.
    text = json.dumps([program, sorted(decisive.items()), inputs], default=_array_digest)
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
def _source_digest(*patterns: str) -> str:
    """Installs from git share a version number, though not their code."""
    sources = [path for pattern in patterns for path in sorted(PACKAGE.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _array_digest(array: np.ndarray) -> tuple[str, tuple[int, ...], str]:
    content = np.ascontiguousarray(array).data
    return array.dtype.str, array.shape, hashlib.sha256(content).hexdigest()
