"""Samples at a given time after each trial's onset."""

from collections.abc import Sequence

import numpy as np

from fmridecode.data.run import Design


def covered(design: Design, onsets: np.ndarray, times: Sequence[float]) -> np.ndarray:
    """Whether each trial has steady volumes on both sides of each of its `times`."""
    places = _places(design, onsets[:, None] + np.asarray(times))
    steady = np.pad(design.steady, 1)
    around = np.stack([np.floor(places), np.ceil(places)]).clip(-1, len(design.steady))
    return steady[around.astype(int) + 1].all(axis=(0, 2))


def interpolation(design: Design, seconds: np.ndarray) -> np.ndarray:
    """(n_seconds, n_volumes) linear weights, so that no volume a whole TR away takes part."""
    gaps = _places(design, seconds)[:, None] - np.arange(len(design.steady))
    return np.maximum(1 - np.abs(gaps), 0) * design.steady


def _places(design: Design, seconds: np.ndarray) -> np.ndarray:
    """In volumes. Rounding keeps a time that falls on a volume from needing the next."""
    return np.round((seconds - design.start_time) / design.t_r, 6)
