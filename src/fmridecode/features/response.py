"""The canonical haemodynamic response to events."""

import numpy as np
import pandas as pd
import scipy

from fmridecode.data.run import Design

_STEP = 0.05  # the duration of an instantaneous event, in seconds
_LENGTH = 32.0
_VOLUMES_PER_TYPE = 8


# The response to a step: the integral of SPM's difference of two gamma densities.
_SECONDS = np.linspace(0, _LENGTH, 3201)
_RISE = (scipy.special.gammainc(6, _SECONDS) - scipy.special.gammainc(16, _SECONDS) / 6) * 1.2


def _rise(seconds: np.ndarray) -> np.ndarray:
    return np.interp(seconds, _SECONDS, _RISE)


def responses(onsets: np.ndarray, durations: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(n_times, n_events) responses. In closed form, so that no fine grid is convolved."""
    since = times[:, None] - onsets
    return _rise(since) - _rise(since - np.maximum(durations, _STEP))


def regressors(events: pd.DataFrame, conditions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(n_times, n_conditions) summed responses to each condition's events."""
    onsets, durations = (events[name].to_numpy(float) for name in ("onset", "duration"))
    members = events["condition"].to_numpy(str)[:, None] == conditions
    return responses(onsets, durations, times) @ members


def ignored_regressors(design: Design) -> np.ndarray:
    """The regressors of the conditions that are modelled but not classified."""
    others = design.events[~design.events["decoded"]]
    return regressors(others, np.unique(others["condition"].to_numpy(str)), design.frame_times)


def neighbour_regressors(design: Design) -> np.ndarray:
    """What the undecoded conditions evoke, with derivatives for a response that is early or late.

    A condition whose events start with decoded ones, such as a button press, is a part of those
    trials. No model could tell the two apart, so it gets no regressor.
    """
    events = design.events
    others = events[~events["decoded"] & ~events["condition"].isin(companions(design))]
    others = _rare_as_one(others, max(len(design.steady) // _VOLUMES_PER_TYPE, 1))
    names = np.unique(others["condition"].to_numpy(str))
    times = design.frame_times
    early, late = (regressors(others, names, times + shift) for shift in (0.5, -0.5))
    return np.hstack([regressors(others, names, times), early - late])


def _rare_as_one(events: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` types, since two regressors for each of many would use up the run."""
    types = events["condition"].to_numpy(str)
    names, counts = np.unique(types, return_counts=True)
    if len(names) <= most:
        return events
    # Types as rare as each other are treated alike, so that their names decide nothing.
    frequent = names[counts > np.sort(counts)[-most]]
    return events.assign(condition=np.where(np.isin(types, frequent), types, ""))


def companions(design: Design) -> list[str]:
    """The undecoded conditions whose events mostly share their onset with a decoded event."""
    events = design.events
    if events["decoded"].all():
        return []
    others = events[~events["decoded"]]
    together = others["onset"].isin(events["onset"][events["decoded"]])
    shares = together.groupby(others["condition"]).mean()
    return shares.index[shares > 0.5].tolist()
