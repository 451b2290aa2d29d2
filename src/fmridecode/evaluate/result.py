"""What an evaluation found, as plain tables and maps."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.space import Space

_SCORE_COLUMNS = [
    *("subject", "method", "accuracy", "balanced_accuracy", "chance", "p_value"),
    *("precision", "recall", "f1", "n_samples"),
]
_PREDICTION_COLUMNS = ["subject", "method", "run", "sample", "condition", "predicted"]


@dataclass(frozen=True, eq=False)
class BrainMap:
    """One value per column of a space.

    `subject` is None for the group. `condition` and `method` are empty where they do not apply.
    The kinds of `within`, where all but the first two come from a fit on all runs:

    ``z``: a condition against baseline.
    ``selection``: the share of a method's folds that chose the voxel.
    ``information``: what an ensemble's voxel tells of the condition, in nats; 0 if not used.
    ``facet``: integers; 1 is the most informative facet, and 0 a voxel that is not used.
    ``weights``, ``pattern``: the linear decoder's, per condition. Only the pattern (Haufe et al.
    2014) shows where the signal is.

    `across` has ``t``, ``weights`` and ``pattern`` with a row of values per condition; `template`
    and `apply` have ``template`` and ``aligned`` with a row per map.
    """

    subject: str | None
    kind: str
    space: Space
    values: np.ndarray
    condition: str = ""
    method: str = ""


@dataclass(eq=False)
class Evaluation:
    """The outcome of one command.

    Attributes
    ----------
    command : str
    tables : dict of data frames, each saved as ``<name>.tsv``
        ``docs/outputs.md`` describes their columns.
    notes : list of str
        All that was dropped or assumed.
    failures : dict
        Why each subject that could not be decoded was not.
    """

    command: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    maps: list[BrainMap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False

    @property
    def scores(self) -> pd.DataFrame:
        """Without rows where nothing was scored, as when `apply` is given no new labels."""
        if "scores" not in self.tables:
            return pd.DataFrame(columns=_SCORE_COLUMNS)
        return self.tables["scores"]

    @property
    def predictions(self) -> pd.DataFrame:
        if "predictions" not in self.tables:
            return pd.DataFrame(columns=_PREDICTION_COLUMNS)
        return self.tables["predictions"]

    def extend(self, other: "Evaluation") -> None:
        """Add another subject's outcome."""
        for name, table in other.tables.items():
            earlier = [self.tables[name]] if name in self.tables else []
            self.tables[name] = pd.concat([*earlier, table], ignore_index=True)
        self.maps += other.maps
        self.notes += other.notes
        self.failures |= other.failures


def is_circular(method: str) -> bool:
    """Whether the method has seen its test labels, so that its score is inflated."""
    return method in ("ensemble-circular", "ensemble-circular-permuted")
