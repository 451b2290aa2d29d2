"""Values per sample, such as a reaction time, an age or a site, that are removed from voxels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fmridecode.data.question import find_column, own_columns, own_values
from fmridecode.data.spelling import offer
from fmridecode.errors import InputError


def has_covariates(rows: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """A mask of the rows that have a value of each."""
    complete = np.ones(len(rows), bool)
    for name in names:
        complete &= _texts(rows, name).to_numpy() != ""
    return complete


def covariate_design(rows: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """A column for each covariate that is a number, and one for each value of the others."""
    columns = []
    for name in names:
        texts = _texts(rows, name)
        numbers = pd.to_numeric(texts.str.replace("\u2212", "-"), errors="coerce").to_numpy(float)
        is_number = np.isfinite(numbers)
        if is_number.all():
            columns.append(numbers[:, None])
            continue
        odd = np.flatnonzero(~is_number if is_number.any() else texts == "")
        if not len(odd) and texts.nunique() > len(rows) / 2:
            odd = np.arange(len(rows))  # so many kinds would take up all of the data
        if len(odd):
            raise InputError(
                f"{rows['source'].iloc[odd[0]]} has the {name} {texts.iloc[odd[0]]!r}. A covariate "
                "is a number with a decimal point in every row, or one of a few names in every row."
            )
        columns.append(pd.get_dummies(texts).to_numpy(float))
    return np.hstack(columns)


def _texts(rows: pd.DataFrame, name: str) -> pd.Series:
    if find_column(name, known := list(own_columns(rows))) is None:
        raise InputError(
            f"There is no column {name!r}, which --covariates names. {offer(name, known)}"
        )
    return pd.Series(own_values(rows, name)).fillna("").astype(str)
