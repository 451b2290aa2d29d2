"""An estimated SPM model as a table of maps."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from fmridecode.errors import InputError
from fmridecode.io.images.files import find_volume

_FIELDS: dict[str, Any] = {
    "Sess": {"U": {"name": {}, "ons": {}, "dur": {}}},
    "Vbeta": {"fname": {}},
    "xBF": {"name": {}, "order": {}, "UNITS": {}},
    "xX": {"name": {}},
    "xY": {"RT": {}},
}


def is_spm(path: Path) -> bool:
    return bool(re.search(r"spm.*\.mat$", path.name.lower())) or (path / "SPM.mat").is_file()


def spm_maps(path: Path) -> pd.DataFrame:
    """`path`, `condition` and `session` of each condition's canonical regressor.

    A condition of one event also has its `onset` and `duration`.
    """
    path = path / "SPM.mat" if path.is_dir() else path
    from fmridecode.io.matlab import read_structure  # h5py is slow to load

    try:
        (model,) = read_structure(path, "SPM", _FIELDS)
        _check_model(path, model)
        rows = _rows(path, model)
    except InputError:
        raise
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} does not hold a model as SPM writes it. Give the SPM.mat of a first level."
        ) from error
    if not rows:
        raise InputError(f"{path} has regressors but no conditions. List its betas in a table.")
    return pd.DataFrame(rows)


def _check_model(path: Path, model: dict[str, Any]) -> None:
    if not len(model.get("Sess", ())):
        raise InputError(f"{path} has no sessions, as at the second level. Give a first level.")
    if not len(model.get("Vbeta", ())):
        raise InputError(f"{path} has not been estimated. Run SPM's model estimation.")
    (basis,) = model["xBF"]
    if not basis["name"].startswith("hrf") and basis["order"][0] > 1:
        raise InputError(
            f"{path} uses the basis set {basis['name']!r}, in which no one regressor is the "
            "response. Fit the canonical HRF, or list the betas that you want in a table."
        )


def _rows(path: Path, model: dict[str, Any]) -> list[dict[str, Any]]:
    columns: dict[str, list[int]] = {}
    for column, name in enumerate(model["xX"][0]["name"]):
        columns.setdefault(name, []).append(column)
    in_scans = model["xBF"][0].get("UNITS") == "scans"
    seconds = float(model["xY"][0]["RT"][0]) if in_scans else 1.0
    rows = []
    for number, session in enumerate(model["Sess"], 1):
        for cause in session["U"]:
            condition = cause["name"][0]  # any further names are its modulators
            column = columns[f"Sn({number}) {condition}*bf(1)"].pop(0)
            # Old versions stored the whole path, of whichever system they ran on.
            beta = path.with_name(PureWindowsPath(model["Vbeta"][column]["fname"].strip()).name)
            row = {"path": find_volume(beta), "condition": condition, "session": number}
            if len(cause.get("ons", ())) == len(cause.get("dur", ())) == 1:
                row |= {"onset": cause["ons"][0] * seconds, "duration": cause["dur"][0] * seconds}
            rows.append(row)
    return rows
