"""The model file: an npz of arrays and one JSON header. It holds no code and knows no estimator."""

import io
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from fmridecode.data.atomic import write_atomically
from fmridecode.errors import InputError

FORMAT_VERSION = 2
MAX_BYTES = 2**34  # unpacked; a whole-brain template of a long movie takes a tenth of it
_HEADER = "fmridecode.json"
_DAMAGE = (BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, MemoryError, OverflowError)


@dataclass(frozen=True, eq=False)
class Archive:
    """`kind` says what reads it; `fields` holds only what JSON can.

    Reading a part or an array that is missing or unfit raises KeyError or ValueError.
    """

    kind: str
    fields: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def holding(self, parts: dict[str, "Archive"]) -> "Archive":
        """This with other archives inside: their arrays are named ``part/array``."""
        described = {name: {"kind": p.kind, "fields": p.fields} for name, p in parts.items()}
        arrays = {f"{name}/{key}": a for name, p in parts.items() for key, a in p.arrays.items()}
        fields = self.fields | {"parts": self.fields.get("parts", {}) | described}
        return Archive(self.kind, fields, self.arrays | arrays)

    def part(self, name: str) -> "Archive":
        described = self.fields["parts"][name]
        prefix = f"{name}/"
        arrays = {k.removeprefix(prefix): a for k, a in self.arrays.items() if k.startswith(prefix)}
        return Archive(described["kind"], dict(described["fields"]), arrays)

    def array(self, name: str, kind: str, *shape: int | None) -> np.ndarray:
        """An array of a NumPy kind, such as "f", and of a shape in which None is any length."""
        array = self.arrays[name]
        sizes = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in sizes):
            raise ValueError(f"its arrays differ in size, first {name!r}")
        if array.dtype.kind != kind or not np.isfinite(array).all():
            raise ValueError(f"{name!r} holds impossible values")
        return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)

    def floats(self, name: str, *shape: int | None) -> np.ndarray:
        return self.array(name, "f", *shape)

    def indices(self, name: str, stop: int, *shape: int | None) -> np.ndarray:
        """Integers from 0 to below `stop`."""
        array = self.array(name, "i", *shape).astype(np.int64)
        if ((array < 0) | (array >= stop)).any():
            raise ValueError(f"{name!r} holds impossible values")
        return array

    def to_bytes(self) -> bytes:
        """The file's content. It holds no timestamp, so equal models give equal files."""
        header = {"version": FORMAT_VERSION, "kind": self.kind, "fields": self.fields}
        text = json.dumps(header, sort_keys=True, default=np.generic.item).encode()
        members: dict[str, Any] = {_HEADER: np.frombuffer(text, np.uint8)}
        members |= sorted(self.arrays.items())
        content = io.BytesIO()
        np.savez(content, **members)
        return content.getvalue()

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.to_bytes())


def read_archive(path: str | Path) -> Archive:
    """Raise InputError for a file that is missing, damaged, foreign, oversized or newer."""
    path = Path(path).expanduser()
    try:
        with ZipFile(path) as file:
            return _unpack(file, path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the model file {path}: {error.strerror or error}. Check the path."
        ) from error
    except _DAMAGE as error:
        raise damaged_model(path, error) from error


def damaged_model(path: str | Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a model file: {cause}. Copy it again, or build it again."
    )


def _unpack(file: ZipFile, path: Path) -> Archive:
    def array(name: str) -> np.ndarray:
        with file.open(name) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    names = file.namelist()
    if f"{_HEADER}.npy" not in names:
        raise InputError(f"{path} was not written by fmridecode. Give a model that it saved.")
    if (size := sum(member.file_size for member in file.infolist())) > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to {size:,} bytes, over the limit of {MAX_BYTES:,}. It may be damaged."
        )
    names.remove(f"{_HEADER}.npy")
    match json.loads(array(f"{_HEADER}.npy").tobytes()):
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, which is newer than the {FORMAT_VERSION} "
                "that this fmridecode reads. Upgrade fmridecode."
            )
        case {"version": int(), "kind": str(kind), "fields": dict(fields)}:
            return Archive(kind, fields, {name.removesuffix(".npy"): array(name) for name in names})
    raise damaged_model(path, "its header lacks the version, kind or fields")
