"""The BIDS derivative that preprocessing writes, which is also its cache.

Each scan has a record in its subject's ``log`` folder: a fingerprint of its inputs and settings,
its files, and what the quality page tells of it. Only recorded files are ever removed.
"""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fmridecode.data.atomic import remove_partials, replacing, write_atomically
from fmridecode.errors import InputError
from fmridecode.io.files import read_json
from fmridecode.pipeline.outputs.folder import (
    RECORD,
    REPORT,
    check_overwrite,
    check_place,
    record_of,
)
from fmridecode.settings.commands import PreprocessSettings
from fmridecode.version import __version__

DESCRIPTION = "dataset_description.json"
# BIDS has no name yet for the last two, which are fMRIPrep's.
_OUTSIDE_BIDS = ("*.html", "log", "figures", RECORD, "*_timeseries.tsv", "*_boldref.nii.gz")
Record = dict[str, Any]


class Derivative:
    """A folder that is checked at once, and left untouched until `claim`."""

    def __init__(self, out: str | Path, raw: Path, settings: PreprocessSettings) -> None:
        self.folder = Path(out).expanduser().resolve()
        self._raw = raw.resolve()
        self._record = record_of("preprocess", self._raw, settings)
        check_place(self.folder, self._raw)
        self._replaces = False
        if not (self.folder / RECORD).exists():
            for path in (self.folder / DESCRIPTION, self.folder / REPORT, *self._subjects()):
                if os.path.lexists(path):
                    raise InputError(f"{path} is in the way. Choose a new folder for the output.")
        elif read_json(self.folder / RECORD).get("command") != "preprocess":
            raise InputError(f"{self.folder} holds other results. Choose a new folder.")
        elif any(self.folder.glob("sub-*/log/*.json")):
            self._replaces = check_overwrite(self.folder, self._record, settings)

    def claim(self, simulated: bool) -> None:
        """Describe the folder, after clearing it of what other settings made."""
        if self._replaces:
            for folder in self._subjects():
                for path in folder.glob("log/*.json"):
                    self._remove(path)
                (self.folder / f"{folder.name}.html").unlink(missing_ok=True)
            self._replaces = False
        description = {
            "Name": "Preprocessed by fmridecode",
            "BIDSVersion": "1.9.0",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "fmridecode", "Version": __version__}],
            "DatasetLinks": {"raw": self._raw.as_uri()},
        }
        self.write(RECORD, json_bytes(self._record))
        self.write(
            DESCRIPTION, json_bytes(description | {"Simulated": True} if simulated else description)
        )
        self.write(".bidsignore", "".join(f"{name}\n" for name in _OUTSIDE_BIDS).encode())

    def write(self, name: str, data: bytes) -> Path:
        write_atomically(self._path(name), data)
        return self.folder / name

    def finished(self, scan: str, fingerprint: str) -> Record | None:
        """The scan's record if its files are whole and current. Otherwise they are removed."""
        record = self._whole(self._log(scan))
        if record is not None and record["fingerprint"] == fingerprint:
            return record
        self.remove(scan)
        return None

    def remove(self, scan: str) -> None:
        self._remove(self._log(scan))

    def save(self, scan: str, record: Record, files: Mapping[str, Iterable[bytes]]) -> Record:
        """Write the files in their order. Until the last is whole, their sizes stay unknown."""
        write_atomically(self._log(scan), json_bytes(record | {"files": dict.fromkeys(files)}))
        for name, pieces in files.items():
            with replacing(self._path(name)) as stream:
                stream.writelines(pieces)
        record = record | {"files": {name: self._path(name).stat().st_size for name in files}}
        write_atomically(self._log(scan), json_bytes(record))
        return record

    def records(self, subject: str = "sub-*") -> list[Record]:
        """Of every finished scan, also from earlier calls."""
        paths = sorted(self.folder.glob(f"{subject}/log/*.json"))
        return [record for record in map(self._whole, paths) if record is not None]

    def _subjects(self) -> list[Path]:
        return sorted(self.folder.glob("sub-*"))

    def _log(self, scan: str) -> Path:
        return self._path(f"{Path(scan).parts[0]}/log/{Path(scan).name}.json")

    def _path(self, name: str) -> Path:
        path = self.folder / name
        if not path.parent.resolve().is_relative_to(self.folder):
            raise InputError(f"{path} leads outside the output folder {self.folder}.")
        return path

    def _whole(self, log: Path) -> Record | None:
        try:
            record = read_json(log)
            sizes = {name: self._path(name).stat().st_size for name in record["files"]}
        except (InputError, OSError, KeyError):
            return None
        return record if sizes == record["files"] else None

    def _remove(self, log: Path) -> None:
        try:
            names = list(read_json(log)["files"])
        except (InputError, KeyError):
            names = []
        for path in map(self._path, reversed(names)):
            path.unlink(missing_ok=True)
            remove_partials(path)
        log.unlink(missing_ok=True)


def json_bytes(content: Mapping[str, Any]) -> bytes:
    return (json.dumps(content, indent=2) + "\n").encode()
