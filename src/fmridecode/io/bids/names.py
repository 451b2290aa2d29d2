"""BIDS file names, and which files apply to which by inheritance."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fmridecode.errors import InputError
from fmridecode.io.files import read_json
from fmridecode.io.images.files import EXTENSIONS

_KINDS = {
    "bold": tuple(f"_bold{ending}" for ending in (*EXTENSIONS, ".func.gii", ".dtseries.nii")),
    "mesh": ("_midthickness.surf.gii",),
    "mask": tuple(f"_desc-brain_mask{extension}" for extension in EXTENSIONS),
    "sidecar": ("_bold.json",),
    "events": ("_events.tsv",),
    "confounds": ("_desc-confounds_timeseries.tsv", "_desc-confounds_regressors.tsv"),
}
# fMRIPrep's names before 1.2, and what it calls those files now.
_RENAMED = (
    (r"_bold(.*)_variant-([^_]+)_preproc\.", r"\1_desc-\2_bold."),
    (r"_bold(.*)_preproc\.", r"\1_desc-preproc_bold."),
    (r"_bold(.*)_brainmask\.", r"\1_desc-brain_mask."),
    (r"_bold(_space-[^_.]+)\.([LR])\.func\.gii$", r"_hemi-\2\1_bold.func.gii"),
    (r"_bold_confounds\.tsv$", "_desc-confounds_timeseries.tsv"),
)


@dataclass(frozen=True, eq=False)
class BidsFile:
    path: Path
    entities: dict[str, str]


class Dataset:
    """A BIDS folder, listed only where it is asked about.

    A full index would read every subject's sidecars, which is slow and
    lets one subject's broken file stop all the others.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listed: dict[tuple[Path, str], list[BidsFile]] = {}

    def description(self) -> dict[str, Any]:
        path = self.root / "dataset_description.json"
        return read_json(path) if path.exists() else {}

    def functional(self, kind: str) -> list[BidsFile]:
        return self._of_subjects("func", kind)

    def anatomical(self, kind: str) -> list[BidsFile]:
        return self._of_subjects("anat", kind)

    def hollow_folders(self) -> dict[Path, str]:
        """The subjects, sessions and func folders that hold nothing, with the reason."""
        patterns = ("sub-*", "sub-*/ses-*", "sub-*/func", "sub-*/ses-*/func")
        hollow = {}
        for pattern in patterns:
            # A last wildcard, since glob passes over a broken link that is spelt out.
            for path in sorted(self.root.glob(pattern.replace("func", "func*"))):
                if path.suffix or not path.match(pattern):
                    continue
                if path.is_symlink() and not path.exists():
                    hollow[path.relative_to(self.root)] = "a broken link"
                elif path.is_dir() and not any(path.glob("[!.]*")):
                    hollow[path.relative_to(self.root)] = "an empty folder"
        return hollow

    def _of_subjects(self, name: str, kind: str) -> list[BidsFile]:
        folders = sorted([*self.root.glob(f"sub-*/{name}"), *self.root.glob(f"sub-*/ses-*/{name}")])
        files = (file for folder in folders for file in self._files(folder, kind))
        return [file for file in files if "subject" in file.entities]

    def inherited(self, kind: str, bold: BidsFile) -> list[list[BidsFile]]:
        """The files that apply to `bold`, general first, in groups of equal standing."""
        folders = [self.root, self.root / f"sub-{bold.entities['subject']}"]
        if "session" in bold.entities:
            folders.append(folders[-1] / f"ses-{bold.entities['session']}")
        groups: dict[tuple[int, int], list[BidsFile]] = {}
        for depth, folder in enumerate([*folders, folders[-1] / "func"]):
            for file in self._files(folder, kind):
                if file.entities.items() <= bold.entities.items():
                    groups.setdefault((depth, len(file.entities)), []).append(file)
        return [groups[standing] for standing in sorted(groups)]

    def nearest(self, kind: str, bold: BidsFile) -> list[BidsFile]:
        groups = self.inherited(kind, bold)
        return groups[-1] if groups else []

    def _files(self, folder: Path, kind: str) -> list[BidsFile]:
        if (folder, kind) not in self._listed:
            try:
                paths = sorted(folder.iterdir()) if folder.is_dir() else []
            except OSError as error:
                raise InputError(f"{folder} cannot be listed: {error.strerror}.") from error
            names = {path: _current_name(path.name) for path in paths}
            self._listed[folder, kind] = [
                BidsFile(path, _entities(name, kind))
                for path, name in names.items()
                if f"_{name}".endswith(_KINDS[kind]) and not name.startswith(".")
            ]
        return self._listed[folder, kind]


@cache
def _current_name(name: str) -> str:
    for old, new in _RENAMED:
        name = re.sub(old, new, name)
    return name


def _entities(name: str, kind: str) -> dict[str, str]:
    found = {}
    known = _known_entities()
    for part in name.split("_")[:-1]:
        key, _, value = part.partition("-")
        if key in known and value:
            entity, is_index = known[key]
            found[entity] = str(int(value)) if is_index and value.isdecimal() else value
    # The desc of a mask or a confounds file says what it is, not which run it belongs to.
    if kind in ("mask", "confounds"):
        found.pop("description", None)
    return found


@cache
def _known_entities() -> dict[str, tuple[str, bool]]:
    """By its key in a file name: an entity's full name, and whether its value is a number."""
    from bidsschematools.schema import load_schema

    entities = load_schema().objects.entities
    return {own["name"]: (name, own["format"] == "index") for name, own in entities.items()}
