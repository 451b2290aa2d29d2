"""The checks that every classifier makes of its training data."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from fmridecode.errors import InputError

MAX_SAMPLES = 50_000
# Sixteen kernels among this many samples, and one pair's copy of them, take 2.4 GB.
MAX_KERNEL_SAMPLES = 5000


def check_sample_count(n_samples: int) -> None:
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"There are {n_samples:,} samples, and a decoder takes at most {MAX_SAMPLES:,}. "
            "Average repeated trials, or decode fewer conditions."
        )


def check_kernel_sample_count(n_samples: int, decoder: str) -> None:
    """For the decoders that hold kernels among all of their samples."""
    if n_samples > MAX_KERNEL_SAMPLES:
        raise InputError(
            f"There are {n_samples:,} samples, and {decoder} takes at most "
            f"{MAX_KERNEL_SAMPLES:,}. The decoders ensemble and linear take {MAX_SAMPLES:,}: "
            "choose those, average repeated trials, or decode fewer conditions."
        )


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
