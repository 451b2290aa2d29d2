"""Results as an archive of arrays and JSON, and back. Unlike a pickle, reading one runs no code."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.archive import Archive
from fmridecode.data.space import Space
from fmridecode.data.space_archive import space_from_archive
from fmridecode.evaluate.fits import Fits
from fmridecode.evaluate.methods import Outcome
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.log import Note
from fmridecode.stats.null import Null

_SMALL = 2**14  # values


@dataclass(eq=False)
class WithFiles(Evaluation):
    """One subject's evaluation, with the content of files for that subject's folder."""

    files: dict[str, bytes] = field(default_factory=dict)


_RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Archive, BrainMap, Evaluation, Fits, Null, Outcome, WithFiles)
}


def pack(value: Any) -> Archive:
    """Anything made of JSON's types, bytes, arrays, tables, spaces and the records above."""
    arrays: dict[str, np.ndarray] = {}
    spaces: dict[Space, int] = {}  # a subject's maps share one

    # A member of an archive costs as much as a hundred small arrays, and regions have thousands.
    pools = defaultdict[str, list[np.ndarray]](list)
    filled = Counter[str]()

    def pooled(array: np.ndarray) -> list[Any]:
        name = f"{array.dtype.kind}{array.itemsize}"
        order: Any = "F" if array.flags.fnc else "C"  # sums round by the order in memory
        pools[name].append(array.ravel(order))
        filled[name] += array.size
        return [name, filled[name] - array.size, array.shape, order]

    def stored(array: np.ndarray) -> str:
        name = str(len(arrays))
        arrays[name] = array
        return name

    def packed(value: Any) -> Any:
        match value:
            case Note():
                return ["note", str(value), packed(value.facts)]
            case str():
                return value
            case np.generic():
                return ["scalar", value.dtype.name, value.item()]
            case None | int() | float():
                return value
            case bytes():
                return ["bytes", stored(np.frombuffer(value, np.uint8))]
            case np.ndarray() if value.dtype.kind in "biuf" and value.size < _SMALL:
                return ["pooled", *pooled(value)]
            case np.ndarray() if not value.dtype.hasobject:
                return ["array", stored(value)]
            case list() | tuple():
                return ["tuple" if isinstance(value, tuple) else "list", *map(packed, value)]
            case dict():
                return ["dict", *([packed(key), packed(item)] for key, item in value.items())]
            case pd.DataFrame():
                return ["table", packed(dict(value.items()))]
            case pd.Series():
                plain = isinstance(value.dtype, np.dtype) and not value.dtype.hasobject
                cells = value.to_numpy() if plain else value.tolist()
                return ["column", str(value.dtype), packed(cells)]
            case Space():
                return ["space", spaces.setdefault(value, len(spaces))]
            case _ if value is pd.NA:
                return ["missing"]
            case _ if type(value).__name__ in _RECORDS:
                parts = [getattr(value, part.name) for part in fields(value)]
                return ["record", type(value).__name__, packed(parts)]
        raise TypeError(f"{type(value).__name__} cannot be packed")

    content = {"value": packed(value), "spaces": [packed(s.to_archive()) for s in spaces]}
    arrays |= {name: np.concatenate(pool) for name, pool in pools.items()}
    return Archive("result", content, arrays)


def unpack(archive: Archive) -> Any:
    """The inverse of `pack`, but tables get a fresh index."""

    def unpacked(value: Any) -> Any:
        match value:
            case ["note", sentence, facts]:
                return Note(sentence, **unpacked(facts))
            case ["scalar", dtype, number]:
                return np.dtype(dtype).type(number)
            case ["bytes", name]:
                return archive.arrays[name].tobytes()
            case ["array", name]:
                return archive.arrays[name]
            case ["pooled", name, start, shape, order]:
                values = archive.arrays[name][start : start + math.prod(shape)]
                return values.reshape(shape, order=order).copy("K")
            case ["list", *items]:
                return list(map(unpacked, items))
            case ["tuple", *items]:
                return tuple(map(unpacked, items))
            case ["dict", *pairs]:
                return {unpacked(key): unpacked(item) for key, item in pairs}
            case ["table", columns]:
                return pd.DataFrame(unpacked(columns))
            case ["column", dtype, cells]:
                return pd.Series(unpacked(cells), dtype=dtype)
            case ["space", number]:
                return spaces[number]
            case ["missing"]:
                return pd.NA
            case ["record", kind, parts]:
                return _RECORDS[kind](*unpacked(parts))
        return value

    spaces = [space_from_archive(*unpacked(space)) for space in archive.fields["spaces"]]
    return unpacked(archive.fields["value"])
