"""Confounds files, as fMRIPrep writes them."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.errors import InputError
from fmridecode.io.notes import Findings, listing
from fmridecode.io.tables import numbers, read_table

_MOTION = ("trans_[xyz]", "rot_[xyz]", "[xyz]", "rot[xyz]")  # the last two before fMRIPrep 1.2
_NON_STEADY = ("non_steady_state_outlier*", "nonsteadystateoutlier*")


class StudyConfounds:
    """All of a study's confounds files, by which a misspelt glob is told from a rare column."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._known: dict[str, bool] = {}

    def have(self, pattern: str) -> bool:
        if pattern not in self._known:
            self._known[pattern] = any(_has(path, pattern) for path in self._paths)
        return self._known[pattern]


def read_confounds(
    path: Path | None,
    run: str,
    n_volumes: int | None,
    wanted: Sequence[str] | None,
    findings: Findings,
    others: StudyConfounds | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`Design.confounds` and `Design.steady`. `wanted` is `Selection.confounds`.

    Where `n_volumes` is not known, a file of any length passes. A glob may match nothing here if
    it does in `others`: a run without motion has no ``motion_outlier*``.
    """
    if wanted is not None and list(wanted) == ["none"]:
        wanted = ()
    if path is None:
        if wanted:
            raise InputError(
                f"--confounds was given, but run {run} has no *_desc-confounds_timeseries.tsv. "
                "Add the file, or leave the option out."
            )
        return np.empty((n_volumes or 0, 0)), np.ones(n_volumes or 0, bool)
    patterns = _MOTION if wanted is None else wanted
    table = read_table(path, used=(*patterns, *_NON_STEADY))
    if len(table) < 2:
        raise InputError(f"{path} has under 2 rows below its header. It needs one per volume.")
    if n_volumes not in (None, len(table)):
        raise InputError(
            f"{path} has {len(table)} rows below its header, but the run has {n_volumes} volumes. "
            "It needs one row per volume."
        )
    for pattern in wanted or ():
        if _matching(table, [pattern]):
            continue
        if not (set(pattern) & set("*?[") and others and others.have(pattern)):
            raise InputError(
                f"{path} has no column {pattern!r}. "
                f"Give --confounds some of: {listing(table.columns, 30)}."
            )
        findings.add(f"Runs with no confound that matches {pattern!r}", [run])
    names = _matching(table, patterns)
    if names:
        findings.add(f"Runs with the confounds {listing(names, 12)}", [run], confounds=names)
    elif wanted is None:
        findings.add("Runs whose confounds file has no motion parameters", [run])
    confounds = _matrix(table, names, path)
    gaps = np.isnan(confounds[0])
    if gaps.any():  # a derivative has no first value
        confounds[0, gaps] = confounds[1, gaps]
        findings.add("Runs whose first row of confounds had n/a, filled from the second", [run])
    steady = np.count_nonzero(_matrix(table, _matching(table, _NON_STEADY), path) > 0, axis=1) == 0
    if not steady.any():
        raise InputError(f"{path} marks every volume as non-steady-state. Correct it.")
    findings.add(
        "Non-steady-state volumes censored",
        (f"run {run} volume {volume}" for volume in np.flatnonzero(~steady)),
    )
    return confounds, steady


def _has(path: Path, pattern: str) -> bool:
    with suppress(InputError):  # a damaged file is its own subject's fault
        return bool(_matching(read_table(path), [pattern]))
    return False


def _matching(table: pd.DataFrame, patterns: Sequence[str]) -> list[str]:
    return sorted(name for name in table if any(fnmatchcase(name, p.lower()) for p in patterns))


def _matrix(table: pd.DataFrame, names: list[str], path: Path) -> np.ndarray:
    values = np.empty((len(table), len(names)))
    for column, name in enumerate(names):
        values[:, column] = numbers(table, name, path)
    missing = np.argwhere(np.isnan(values[1:]))
    if len(missing):
        row, column = missing[0]
        raise InputError(
            f"{path}, row {table.index[row + 1]}: {names[column]} is n/a, which only the first "
            "row may be. Fill it in."
        )
    return values
