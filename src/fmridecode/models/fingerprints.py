"""A few values of each training run or map, by which a model knows them under any name."""

import numpy as np
import scipy

LENGTH = 64
_SAME = 0.01  # of the usual distance of training fingerprints from their mean


def of_maps(maps: np.ndarray) -> np.ndarray:
    """(n_maps, LENGTH) values at evenly spaced columns."""
    return maps[:, _spaced(maps.shape[1])].astype(np.float32)


def of_run(signal: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(1, LENGTH) values along the diagonal of a cleaned run, which no label has touched."""
    return signal[None, _spaced(len(signal)), columns[_spaced(len(columns))]]


def recognised(new: np.ndarray, training: np.ndarray) -> np.ndarray:
    """(n_new,) True where a fingerprint is one of `training`, up to rounding and missing values."""
    usual = np.median(np.linalg.norm(training - training.mean(axis=0), axis=1))
    finite = np.isfinite(new)
    nearest = [
        scipy.spatial.distance.cdist(row[None, kept], training[:, kept]).min()
        if kept.any()
        else np.inf
        for row, kept in zip(new, finite, strict=True)
    ]
    return np.array(nearest) <= _SAME * usual


def _spaced(size: int) -> np.ndarray:
    return np.linspace(0, size - 1, LENGTH).astype(int)
