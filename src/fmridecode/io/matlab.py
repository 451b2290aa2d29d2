"""Structures in MATLAB's files, of version 5 or 7.3, in one form.

A structure array is a list of dicts, a cell array a list, text a string, and numbers a flat array.
"""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io.matlab import MatReadError, loadmat

from fmridecode.io.files import reading
from fmridecode.io.images.image import damaged

Fields = dict[str, "Fields"]
_DAMAGE = (MatReadError, OSError, ValueError, TypeError, LookupError, RuntimeError, zlib.error)


def read_structure(path: Path, variable: str, fields: Fields) -> list[dict[str, Any]]:
    """Only the `fields` that are asked for and exist. Empty if there is no such variable."""
    with reading(path), path.open("rb") as stream:
        try:
            if h5py.is_hdf5(path):
                with h5py.File(stream) as file:
                    return _from_hdf5(file[variable], fields) if variable in file else []
            found = loadmat(stream, variable_names=[variable])
            return _from_version_5(found[variable], fields) if variable in found else []
        except _DAMAGE as error:
            raise damaged(path, "it is not a valid MATLAB file") from error


def _from_version_5(value: np.ndarray, fields: Fields) -> Any:
    items = value.ravel(order="F")
    if value.dtype.names:
        names = [name for name in fields if name in value.dtype.names]
        return [{n: _from_version_5(item[n], fields[n]) for n in names} for item in items]
    if value.dtype.hasobject:
        return [_from_version_5(item, fields) for item in items if item is not None]
    return "".join(items) if value.dtype.kind == "U" else items


def _from_hdf5(node: Any, fields: Fields) -> Any:
    if isinstance(node, h5py.Group):
        members = {name: node[name] for name in fields if name in node}
        columns = [_field_values(member, fields[name]) for name, member in members.items()]
        return [dict(zip(members, values, strict=True)) for values in zip(*columns, strict=True)]
    is_text = node.attrs.get("MATLAB_class") in (b"char", "char")
    if node.attrs.get("MATLAB_empty"):  # the data are then its dimensions
        return "" if is_text else []
    items = np.ravel(node[()])
    if h5py.check_ref_dtype(node.dtype):
        return [_from_hdf5(node.file[reference], fields) for reference in items]
    return items.astype("<u2").tobytes().decode("utf-16-le") if is_text else items


def _field_values(member: Any, fields: Fields) -> list[Any]:
    """Of several structures, a field is a list of references that has no class of its own."""
    value = _from_hdf5(member, fields)
    several = isinstance(member, h5py.Dataset) and "MATLAB_class" not in member.attrs
    return value if several else [value]
