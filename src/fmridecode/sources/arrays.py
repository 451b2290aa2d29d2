"""Matrices and images in memory as an input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from nibabel.filebasedimages import FileBasedImage

from fmridecode.errors import InputError
from fmridecode.io.images.image import Image
from fmridecode.io.images.nifti import memory_image
from fmridecode.io.memory import HeldMaps, as_text, matrix_image, with_plain_names
from fmridecode.io.notes import listing

_LONE_SUBJECT = "sub-01"


def from_arrays(X: Any, rows: Any) -> HeldMaps:
    """Samples in memory, as the input of `within`, `across` and the other commands.

    Parameters
    ----------
    X : (n_samples, n_features) array or 4D image, or a dict of them by subject
        It is neither copied nor changed.
    rows : data frame, or a dict of them by subject
        A row per sample, in the same order, with ``condition`` (or the column named as `target`),
        ``run`` and any others. A ``subject`` column tells subjects apart. Where `X` is a dict, one
        frame without that column describes every subject.

    Returns
    -------
    HeldMaps
        What a command takes as its `input`.
    """
    if not isinstance(X, Mapping):
        images = {"X": _image(X, "X")}
        table = _placed(_table(rows, "rows"), images["X"], "X", "rows")
        return HeldMaps("The table of rows", table, images)
    if not X:
        raise InputError("X is an empty dict. Give a matrix or an image for each subject.")
    names = list(as_text(pd.DataFrame({"subject": pd.Series(list(X), dtype=object)}))["subject"])
    if len(set(names)) < len(names):
        raise InputError(f"X names a subject twice: {listing(map(repr, X))}.")
    images = {}
    parts = []
    for (key, values), subject, own in zip(X.items(), names, _each(rows, X, names), strict=True):
        path = f"X[{key!r}]"
        images[path] = _image(values, path)
        parts.append(_placed(own.assign(subject=subject), images[path], path, f"rows of {subject}"))
    table = pd.concat(parts, ignore_index=True).fillna("")
    return HeldMaps("The table of rows", table, images)


def _image(values: Any, name: str) -> Image:
    if isinstance(values, FileBasedImage):
        return memory_image(values, name)
    return matrix_image(values, name)


def _each(rows: Any, X: Mapping[Any, Any], names: list[str]) -> list[pd.DataFrame]:
    """The rows of each subject of `X`."""
    if _by_subject(rows):
        if rows.keys() != X.keys():
            raise InputError(
                f"X has the subjects {listing(map(repr, X))}, but rows has "
                f"{listing(map(repr, rows))}. Give both the same keys."
            )
        return [_table(rows[key], f"rows[{key!r}]") for key in X]
    table = _table(rows, "rows")
    if "subject" not in table:
        return [table] * len(names)
    if strangers := sorted(set(table["subject"]) - set(names)):
        raise InputError(
            f"rows has the subject {listing(map(repr, strangers))}, but X has only "
            f"{listing(map(repr, names))}. Name them alike."
        )
    return [table[table["subject"] == name] for name in names]


def _by_subject(rows: Any) -> bool:
    return isinstance(rows, Mapping) and all(
        isinstance(own, pd.DataFrame | Mapping) for own in rows.values()
    )


def _table(rows: Any, name: str) -> pd.DataFrame:
    """A dict of columns will do for a data frame."""
    if not isinstance(rows, pd.DataFrame | Mapping) or _by_subject(rows):
        raise InputError(
            f"{name} must be a data frame with the columns condition and run, not a "
            f"{type(rows).__name__}. Give one for each subject only where X is a dict too."
        )
    try:
        frame = pd.DataFrame(rows)
    except ValueError as error:
        raise InputError(f"{name} is no table: {error}.") from error
    return as_text(with_plain_names(frame, name))


def _placed(table: pd.DataFrame, image: Image, path: str, name: str) -> pd.DataFrame:
    """The rows as those of a maps table, each with its volume of the image."""
    if len(table) != image.n_volumes:
        raise InputError(
            f"{path} has {image.n_volumes:,} samples, but there are {len(table):,} {name}. "
            "Give one row per sample: a matrix's samples are its rows, an image's its volumes."
        )
    volumes = np.arange(len(table)).astype(str).astype(object)
    subject = table.get("subject", _LONE_SUBJECT)
    return table.assign(subject=subject, path=path, volume=volumes)
