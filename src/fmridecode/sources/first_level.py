"""A study's SPM models or FEAT folders as one table of maps."""

import re
from pathlib import Path

import pandas as pd

from fmridecode.errors import InputError
from fmridecode.io import patterns
from fmridecode.io.images.image import Image
from fmridecode.io.memory import FoundMaps, as_text
from fmridecode.io.notes import listing
from fmridecode.io.selection import Selection
from fmridecode.sources.feat import feat_maps, is_feat, is_registered, on_one_grid
from fmridecode.sources.spm import is_spm, spm_maps

STANDARD = "standard"
_TRIAL_NUMBER = r"(?<=[^\d\s_.-])[\s_.-]*\d+$"
_RERUN = re.compile(r"\++(?=\.feat$)")


def is_first_level(path: Path) -> bool:
    if (path / "dataset_description.json").is_file():
        return False
    return patterns.is_pattern(path) or is_spm(path) or is_feat(path)


def first_level_maps(pattern: Path, selection: Selection, group: bool = False) -> FoundMaps:
    """A `group` needs one space, so its FEAT runs go to the standard one if they are registered."""
    notes: list[str] = []
    models = _models(pattern, notes)
    subjects = selection.subjects_among(list(models), pattern)
    folder = patterns.fixed_folder(pattern)
    feat = any(is_feat(path) for own in models.values() for path in own)
    if selection.space not in ((None, STANDARD) if feat else (None,)):
        raise InputError(
            f"--space {selection.space} does not apply to {pattern}. Leave it out or, for FEAT "
            f"folders, give --space {STANDARD}."
        )
    tables = []
    faults = {}
    images: dict[str, Image] = {}
    for subject in subjects:
        try:
            runs = {path: _maps(path, run, feat, notes) for path, run in models[subject].items()}
            if feat:
                _refuse_reruns(list(runs))
                standard = selection.space == STANDARD or (group and any(map(is_registered, runs)))
                paths = {path: list(rows["path"]) for path, rows in runs.items()}
                for path, image in on_one_grid(paths, standard, notes).items():
                    images[path.relative_to(folder).as_posix()] = image
            tables += [rows.assign(subject=subject) for rows in runs.values()]
        except InputError as error:
            faults[subject] = str(error)
    if not tables:
        raise InputError("\n".join(faults.values()))
    table = pd.concat(tables, ignore_index=True)
    table["path"] = [path.relative_to(folder).as_posix() for path in table["path"]]
    table = as_text(table)
    table["stem"] = table["condition"].str.replace(_TRIAL_NUMBER, "", regex=True)
    pooled = selection.question.target or selection.question.classes
    if not pooled and 1 < table["stem"].nunique() <= table["condition"].nunique() / 2:
        notes.append("Numbered conditions are decoded one by one. --target stem pools them.")
    return FoundMaps(str(pattern), table, images, folder.absolute(), subjects, faults, notes)


def _models(pattern: Path, notes: list[str]) -> dict[str, dict[Path, str | None]]:
    """Each subject's files or folders, with what stands for ``{run}``."""
    models: dict[str, dict[Path, str | None]] = {}
    for path, names in patterns.matches(pattern).items():
        if is_spm(path) or is_feat(path):
            subject = names.get("subject") or _lone_subject(pattern)
            models.setdefault(subject, {})[path] = names.get("run")
    if not models:
        raise InputError(
            f"{pattern} matches no SPM.mat and no FEAT folder. Check the path: {{subject}} and "
            "{run} each stand for all or part of one name."
        )
    for own_folder in [parent for parent in pattern.parents if "{subject}" in parent.name][-1:]:
        found = patterns.matches(own_folder).items()
        others = [p.name for p, names in found if p.is_dir() and names["subject"] not in models]
        if others:
            notes.append(f"Folders left out for lack of {pattern.name}: {listing(others)}.")
    return models


def _lone_subject(pattern: Path) -> str:
    named = re.findall(r"(?<![A-Za-z0-9])sub-[A-Za-z0-9]+", str(pattern.absolute()))
    return named[-1] if named else "sub-01"


def _maps(path: Path, run: str | None, feat: bool, notes: list[str]) -> pd.DataFrame:
    if feat:
        return feat_maps(path, notes).assign(run=run or "1")
    rows = spm_maps(path)
    sessions = rows.pop("session").astype(str)
    if run is None:
        return rows.assign(run=sessions)
    return rows.assign(run=run if sessions.nunique() == 1 else f"{run}_" + sessions)


def _refuse_reruns(folders: list[Path]) -> None:
    """FEAT adds a + to the name of a folder that exists."""
    seen: dict[str, Path] = {}
    for folder in folders:
        earlier = seen.setdefault(_RERUN.sub("", str(folder)), folder)
        if earlier != folder:
            raise InputError(
                f"{earlier} and {folder} are two analyses of one run, so it would be both "
                "training and test data. Move one away."
            )
