"""Options whose values are more than text and numbers: filters, decoders, images and regions.

Each reader takes what a caller, the command line or a config file gave, and the folder that paths
are relative to. NumPy, nibabel and scikit-learn are imported only for objects of their own.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

from fmridecode.errors import InputError
from fmridecode.settings.options import PathLike, as_path, as_text, suggest

Filter = dict[str, tuple[str, ...]]
DecoderName = Literal["ensemble", "ensemble-paper", "svm", "linear"]
DECODERS = get_args(DecoderName)


class Estimator(Protocol):
    """One of scikit-learn's. Checkers cannot see a pipeline's `predict`, so it is not asked for."""

    def get_params(self) -> Any: ...


class Image(Protocol):
    """One of nibabel's, such as a Nifti1Image."""

    def to_file_map(self) -> Any: ...


# What a reader's `given` is annotated with becomes the type of its option in a command's signature.
_Decoder = DecoderName | Estimator


def read_filter(given: str | Iterable[str] | Mapping[str, Any], base: Path) -> Filter | None:
    """From ``["task=a,b"]``, ``{"task": "a,b"}`` or ``{"task": ["a", "b"]}``."""
    pairs = given.items() if isinstance(given, Mapping) else map(_pair, _items(given))
    found: Filter = {}
    for key, value in pairs:
        name = as_text(key)
        if isinstance(value, str):
            values = [part.strip() for part in value.split(",")]
        else:
            values = [_filter_value(item) for item in _items(value)]
        if not values or "" in values:
            raise InputError(f"{name} lacks a value. Write, for example, {name}=a or {name}=a,b.")
        found[name] = tuple(dict.fromkeys([*found.get(name, ()), *values]))
    return found or None


def _pair(given: Any) -> tuple[str, str]:
    if not isinstance(given, str) or "=" not in given.lstrip()[1:]:
        raise InputError(
            f"expected NAME=VALUE or NAME=VALUE,VALUE, with no space around the =, not {given!r}."
        )
    name, _, values = given.partition("=")
    return name.strip(), values


def _filter_value(given: Any) -> str:
    is_numpy_scalar = getattr(given, "ndim", None) == 0
    if not isinstance(given, str | Real) and not is_numpy_scalar:
        raise InputError(f"expected text or a number, not {given!r}.")
    return str(given)


def read_decoders(
    given: _Decoder | Iterable[_Decoder] | Mapping[str, _Decoder], base: Path
) -> dict[str, Any]:
    """Built-in decoders' names and users' estimators, by the name that the tables give them."""
    if isinstance(given, Mapping):
        named = {as_text(name): _decoder(decoder) for name, decoder in given.items()}
    else:
        named = {}
        for decoder in map(_decoder, _items(given)):
            named[decoder if isinstance(decoder, str) else _free_name(decoder, named)] = decoder
    if not named:
        raise InputError("give at least one value, or leave the option out.")
    for name, decoder in named.items():
        if name in DECODERS and decoder != name:
            raise InputError(
                f"{name!r} is the name of a built-in decoder. Give yours another, as in "
                f"decoder={{'my-{name}': ...}}."
            )
    return named


def _decoder(given: Any) -> Any:
    if isinstance(given, str):
        if given not in DECODERS:
            raise InputError(f"{given!r} is not a choice. {suggest(given, DECODERS)}")
        return str(given)
    if isinstance(given, type):
        raise InputError(f"{given.__name__} is a class. Give an instance: {given.__name__}().")
    if not all(hasattr(given, method) for method in ("fit", "predict", "get_params")):
        raise InputError(
            f"expected a scikit-learn estimator (with fit, predict and get_params) or one of "
            f"{', '.join(DECODERS)}, not {type(given).__name__}."
        )
    return given


def _class_name(estimator: Any) -> str:
    steps = getattr(estimator, "steps", None)
    return _class_name(steps[-1][1]) if isinstance(steps, list) else type(estimator).__name__


def _free_name(estimator: Any, taken: Mapping[str, Any]) -> str:
    name = first = _class_name(estimator)
    number = 1
    while name in taken:
        number += 1
        name = f"{first}-{number}"
    return name


def read_mask(given: PathLike | Image, base: Path) -> Any:
    return given if _is_image(given) else as_path(given, base)


def read_atlas(given: PathLike | Image, base: Path) -> Any:
    """An image, a file's full path as text, or a name."""
    if _is_image(given):
        return given
    if isinstance(given, os.PathLike) or re.search(r"[./\\*?{]", as_text(given)):
        return str(as_path(given, base))
    return as_text(given)


def read_rois(given: PathLike | Image | Iterable[Any] | Mapping[str, Any], base: Path) -> Any:
    """A tuple of what `read_atlas` gives, or a dict of it by name. Either may hold vectors."""
    if isinstance(given, Mapping):
        return {as_text(name): _roi(roi, base) for name, roi in given.items()} or None
    items = [given] if _is_vector(given) else _items(given)
    return tuple(_roi(roi, base) for roi in items) or None


def _roi(given: Any, base: Path) -> Any:
    if not _is_vector(given):
        return read_atlas(given, base)
    import numpy as np

    vector = np.array(given)
    if vector.ndim != 1:
        raise InputError(
            f"an array of shape {vector.shape} is not one value per column. Give a vector, or "
            "make an image of it with nibabel.Nifti1Image(array, affine)."
        )
    return vector


def _is_vector(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return bool(given) and all(isinstance(v, Real) or hasattr(v, "is_integer") for v in given)
    return getattr(getattr(given, "dtype", None), "kind", "O") in "biuf"


def _is_image(given: Any) -> bool:
    return hasattr(given, "to_file_map")


def _items(given: Any) -> list[Any]:
    # A forest is iterable too.
    single = isinstance(given, str | bytes | Mapping) or hasattr(given, "fit")
    return list(given) if isinstance(given, Iterable) and not single else [given]


def recorded(value: Any) -> Any:
    """A value as JSON holds it: an estimator by its repr, an image or a vector by a digest."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: recorded(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item) for item in value]
    if hasattr(value, "fit"):
        # Addresses differ from one process to the next.
        return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))
    return f"in memory ({_digest(value)})"


def _digest(value: Any) -> str:
    import numpy as np

    parts = [value]
    if _is_image(value):
        from fmridecode.io.images.files import open_image

        image: Any = open_image(value)
        parts = [image.affine, image.array(), str(image.space_name)]
    digest = hashlib.sha256()
    for array in map(np.ascontiguousarray, parts):
        digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]
