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
        ``scores``: subject, method, accuracy, balanced_accuracy, chance, p_value, precision,
        recall, f1 (means over classes), n_samples, ci_low, ci_high (95%, of the balanced
        accuracy), n_permutations (those drawn; 0 where p_value is NaN), test (forward, refit or
        relabel), forward_z (the forward test's statistic, if any). From `across`, also
        fold (from 1; subjects of one fold are held out together).
        ``null``, if an accuracy was tested: subject, method, balanced_accuracy (each distinct score
        under relabelling), count (of draws), early (of those that precede any early stop).
        ``forward_null``: the same for forward tests, with forward_z for balanced_accuracy.
        ``group``, with several subjects: method, n_subjects, balanced_accuracy (their mean),
        ci_low, ci_high, chance, p_value, n_permutations.
        ``group_null``, if a mean was tested: method, balanced_accuracy, count.
        ``predictions``: subject, method, run, sample, condition, predicted. From `apply`, run and
        condition may be NaN, and there follow probability (of the predicted condition), trained_on,
        source, onset (of trials) and ``probability_<condition>``; its ``scores`` cover the samples
        that are new and of a known condition, and are absent if there is none.
        ``regions`` (`within`; a method's strongest first): subject, method, label, region (its
        name, or NaN), n_voxels, n_selected (in any fold), selection, information (means),
        peak_information, facet (the best), pattern (mean of the root mean square over conditions),
        peak (the strongest voxel's place, as text). NaN where the method has no such map.
        ``pairs`` (`within`): subject, roi (if any), first, second, accuracy, distance.
        ``searchlight``: subject (missing for the group), n_searchlights, chance, median_accuracy,
        peak_accuracy, peak (its place), p_corrected, n_significant, n_permutations.
        ``peaks``, a row per significant cluster: subject, size, peak, peak_accuracy, p_corrected.
        ``search``: subject, method, run (the held-out one), evaluation, error, log_loss (both of
        the candidate), current_error (of the chain), best_error.
        ``chosen``: subject, method, run, and a column per searched setting.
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
