"""Time series with their events."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fmridecode.data.space import Space


@dataclass(frozen=True, eq=False)
class Design:
    """All that is known of a run without reading its voxels.

    Attributes
    ----------
    name : str
        The fold: ``"1"``, or ``"ses-a_run-1"`` where there are sessions.
    source : str
        The file's name, for messages.
    t_r, start_time : float
        Volume i was acquired at ``start_time + i * t_r`` seconds.
    steady : (n_volumes,) bool
        False for non-steady-state volumes.
    confounds : (n_volumes, n_confounds) float
    events : data frame sorted by onset
        ``onset`` and ``duration`` in seconds; ``condition``, the event's type; and ``decoded``,
        which is False for types that are modelled but give no trials. Events from a file also
        have the user's own columns, the target's ``value``, its class ``label``, a ``side``, and
        ``kept``, which is False where the question leaves the event out.
    high_pass : float or None
        The cut-off in seconds of a filter that the file has already been through.
    """

    name: str
    source: str
    t_r: float
    start_time: float
    steady: np.ndarray
    confounds: np.ndarray
    events: pd.DataFrame
    high_pass: float | None = None

    @property
    def resting(self) -> bool:
        """Whether the run is there only for its time series."""
        return self.events.empty

    @property
    def answered_events(self) -> pd.DataFrame:
        """The events, of which those that no question was put to are labelled by their type."""
        if "label" in self.events:
            return self.events
        types = self.events["condition"]
        return self.events.assign(value=types, label=types, side="", kept=self.events["decoded"])

    @property
    def frame_times(self) -> np.ndarray:
        return self.start_time + self.t_r * np.arange(len(self.steady))

    def delayed(self, lag: float) -> "Design":
        """The design for a response that comes `lag` seconds late."""
        return replace(self, start_time=self.start_time - lag)


@dataclass(frozen=True, eq=False)
class Run:
    """A design and its (n_volumes, n_columns) float32 signal."""

    design: Design
    signal: np.ndarray


@dataclass(frozen=True, eq=False)
class Recording:
    """One subject's runs, on the same columns."""

    subject: str
    runs: list[Run]
    space: Space
