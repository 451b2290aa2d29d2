"""First-level FEAT folders as a table of maps, and a subject's runs on one grid."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.errors import InputError
from fmridecode.io.files import read_text
from fmridecode.io.images.files import find_volume
from fmridecode.io.images.flirt import FslImage, on_grid, read_matrix
from fmridecode.io.images.nifti import open_volume
from fmridecode.io.notes import note
from fmridecode.log import Note

_SETTING = re.compile(r'^\s*set fmri\((\S+)\)[ \t]+"?(.*?)"?[ \t]*$', re.M)
_CONTRAST_NAME = re.compile(r"^/ContrastName(\d+)[ \t]+(\S.*)$", re.M)
# FEAT's codes for an EV's shape and its convolution.
_THREE_COLUMNS = 3
_NO_CONDITION = {4: "an interaction", 9: "voxelwise", 10: "empty"}
_UNCONVOLVED = 0
_BASIS_SETS = (4, 5, 6, 7)
_OPTIMAL_BASIS = 7  # its first function is the usual response


def is_feat(path: Path) -> bool:
    return path.suffix in (".feat", ".gfeat") or (path / "design.fsf").is_file()


def feat_maps(folder: Path, notes: list[str]) -> pd.DataFrame:
    """`path` and `condition` of each original EV or, without design.fsf, of its contrast.

    An EV of one event also has its `onset` and `duration`.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    by_contrast = (folder / "design.con").exists() and not (folder / "design.fsf").exists()
    design = folder / ("design.con" if by_contrast else "design.fsf")
    if not (folder / "stats").is_dir():
        raise InputError(
            f"{folder / 'stats'} does not exist, so there are no first-level statistics. "
            "Run FEAT's Statistics stage on each run."
        )
    try:
        rows = _contrast_rows(design) if by_contrast else _ev_rows(design, notes)
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError(f"{design} is not as FEAT writes it ({error}). Run FEAT again.") from error
    if not rows:
        raise InputError(
            f"{design} has no condition with one regressor for its response. "
            "Fit a single HRF, or list the images that you want in a table."
        )
    return pd.DataFrame(rows)


def _ev_rows(design: Path, notes: list[str]) -> list[dict[str, Any]]:
    settings = dict(_SETTING.findall(read_text(design)))
    if settings.get("level", "1") != "1":
        raise InputError(f"{design} is of a higher level. Give the first-level folders.")
    rows = []
    column = 1
    for ev in range(1, int(settings["evs_orig"]) + 1):
        title = re.sub(r"\\(.)", r"\1", settings[f"evtitle{ev}"]) or f"EV{ev}"
        shape, convolution = int(settings[f"shape{ev}"]), int(settings[f"convolve{ev}"])
        n_functions = int(settings[f"basisfnum{ev}"]) if convolution in _BASIS_SETS else 1
        events = _events(design.parent, ev) if shape == _THREE_COLUMNS else np.empty((0, 3))
        if why := _why_no_condition(shape, convolution, n_functions, events):
            note(notes, f"The EV {title!r} is left out where it is {why}.")
        else:
            row = {"path": _statistic(design.parent, f"pe{column}"), "condition": title}
            if len(events) == 1:
                row |= {"onset": events[0, 0], "duration": events[0, 1]}
            rows.append(row)
        column += n_functions + int(settings[f"deriv_yn{ev}"])
    if column - 1 != int(settings["evs_real"]):
        raise ValueError(f"its EVs make {column - 1} regressors, not {settings['evs_real']}")
    return rows


def _why_no_condition(
    shape: int, convolution: int, n_functions: int, events: np.ndarray
) -> str | None:
    if shape in _NO_CONDITION:
        return _NO_CONDITION[shape]
    if convolution == _UNCONVOLVED:
        return "not convolved, like a confound"
    if n_functions > 1 and convolution != _OPTIMAL_BASIS:
        return "a basis set without a canonical response"
    if len(set(events[:, 2]) - {0}) > 1:
        return "a modulator, with events of several heights"
    return None


def _events(folder: Path, ev: int) -> np.ndarray:
    """(n_events, 3): onset, duration and height, from FEAT's own copy if it is still there."""
    path = folder / "custom_timing_files" / f"ev{ev}.txt"
    try:
        return np.array(read_text(path).split() if path.exists() else [], float).reshape(-1, 3)
    except ValueError as error:
        raise InputError(f"{path} is not three columns of numbers. Correct it.") from error


def _contrast_rows(design: Path) -> list[dict[str, Any]]:
    """The named contrasts that are one regressor alone."""
    header, matrix = read_text(design).split("/Matrix")
    weights = np.array([line.split() for line in matrix.strip().splitlines()], float)
    rows: dict[int, dict[str, Any]] = {}
    for number, name in _CONTRAST_NAME.findall(header):
        own = weights[int(number) - 1]
        if own[own != 0].tolist() == [1]:
            path = _statistic(design.parent, f"cope{number}")
            rows.setdefault(int(own.argmax()), {"path": path, "condition": name.strip().strip('"')})
    return list(rows.values())


def _statistic(folder: Path, name: str) -> Path:
    return find_volume(folder / "stats" / f"{name}.nii.gz")


def is_registered(folder: Path) -> bool:
    return _registration(folder, "standard") is not None


def on_one_grid(
    runs: dict[Path, list[Path]], standard: bool, notes: list[str]
) -> dict[Path, FslImage]:
    """The images of a subject's folders, on the first run's grid or on the `standard` image's."""
    images = {folder: list(map(open_volume, paths)) for folder, paths in runs.items()}
    first = next(iter(runs))
    matrices: dict[Path, Any]
    if standard:
        target = open_volume(find_volume(first / "reg" / "standard.nii.gz"))
        matrices = {folder: read_matrix(_matrix_file(folder, "standard")) for folder in runs}
    else:
        target = images[first][0]
        matrices = _to_first_run(list(runs))
    if not matrices and len(runs) > 1:
        if len({own[0].shape for own in images.values()}) > 1 or not all(
            own[0].shares_grid(target.grid()) for own in images.values()
        ):
            lacking = next(folder for folder in runs if not is_registered(folder))
            raise InputError(
                f"The runs lie on different grids, and {_matrix_file(lacking, 'standard')} is "
                "missing or the identity. Run FEAT's registration on every run."
            )
        note(notes, "FEAT runs on one grid that are not all registered are taken to be aligned.")
    placed = {
        path: on_grid(image, target, matrices.get(folder))
        for folder, paths in runs.items()
        for path, image in zip(paths, images[folder], strict=True)
    }
    if any(image.to_stored is not None for image in placed.values()):
        space = "standard space" if standard else "the space of each subject's first run"
        sentence = f"Maps were resampled to {space}, trilinearly, by FEAT's affine registration."
        note(notes, Note(sentence, resampled_to=space))
    return placed


def _to_first_run(folders: list[Path]) -> dict[Path, np.ndarray]:
    """Through an image to which all are registered. Empty if there is none."""
    for reference in ("standard", "highres"):
        found = {folder: _registration(folder, reference) for folder in folders}
        known = {folder: matrix for folder, matrix in found.items() if matrix is not None}
        if len(known) == len(folders):
            back = np.linalg.inv(known[folders[0]])
            return {folder: back @ matrix for folder, matrix in known.items()}
    return {}


def _registration(folder: Path, reference: str) -> np.ndarray | None:
    """None for the identity too, which labs put there when the data were aligned beforehand."""
    path = _matrix_file(folder, reference)
    if not path.exists() and not path.is_symlink():
        return None
    matrix = read_matrix(path)
    return None if np.allclose(matrix, np.eye(4)) else matrix


def _matrix_file(folder: Path, reference: str) -> Path:
    return folder / "reg" / f"example_func2{reference}.mat"
