"""The checks that every classifier makes of its training data."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from fmridecode.decode.limits import check_kernel_sample_count, check_sample_count
from fmridecode.errors import InputError


def training_data(
    estimator: BaseEstimator, X: Any, y: Any, groups: Any = None, kernels: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    X, y = validate_data(estimator, X, y, dtype=[np.float64, np.float32])
    check_classification_targets(y)
    check_consistent_length(y, groups)
    if kernels:
        check_kernel_sample_count(len(y), type(estimator).__name__)
    check_sample_count(len(y))
    if len(np.unique(y)) < 2:
        raise InputError("The training data hold only one class; decoding needs two or more.")
    return X, y, None if groups is None else np.asarray(groups)
