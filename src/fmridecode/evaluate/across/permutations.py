"""Permutation tests across subjects. The group's test refits whatever learns from labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fmridecode.evaluate.metrics import balanced_accuracies
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import add_group_tests, add_subject_tests
from fmridecode.log import Note
from fmridecode.stats.null import Null, cheap_count, full_null, sequential_null
from fmridecode.stats.relabelling import COARSE, generator, relabelling, shuffled

# From (n_labellings, n_rows) labels to the predictions that all folds then make, in that shape.
Refit = Callable[[np.ndarray], np.ndarray]


class AcrossTests:
    """Relabellings of the decoded maps in `rows`, within each subject and run.

    `permutations` is None to test each subject alone, which is free, and 0 to test nothing.
    """

    def __init__(self, rows: pd.DataFrame, permutations: int | None, seed: int) -> None:
        self.classes, self.codes = np.unique(rows["condition"].to_numpy(str), return_inverse=True)
        self.rows = {str(name): own for name, own in rows.groupby("subject").indices.items()}
        self.permutations = permutations
        self.group_nulls = dict[str, Null]()
        count = cheap_count(permutations)
        self.labellings = np.empty((count, len(rows)), np.int16)
        self.shuffled = []
        if not count:
            return
        for subject, own in self.rows.items():
            design = self.codes[own], rows["run"].iloc[own].to_numpy(str)
            scheme = relabelling(*design, named=True)
            rng = generator(seed, subject)
            if scheme.repeats(named=True) > COARSE:  # as in a table that is sorted by condition
                self.labellings[:, own] = shuffled(*design, count, rng)
                self.shuffled.append(subject)
            else:
                self.labellings[:, own] = scheme.draw(count, rng)

    def refitted(self, predicted: np.ndarray, refit: Refit) -> Null | None:
        """Test the group's mean, if asked. Subjects train each other, so all folds are refitted."""

        def score(labellings: np.ndarray) -> np.ndarray:
            return self._scores(labellings, refit(self.classes[labellings])).mean(axis=0)

        if not self.permutations:
            return None
        observed = self._scores(self.codes[None], predicted[None]).mean()
        return sequential_null(observed, score, self.labellings[: self.permutations])

    def add_to(self, evaluation: Evaluation, predicted: dict[str, np.ndarray]) -> None:
        """No fold learns from its test subjects' labels, so those change no prediction."""
        nulls = {}
        tested = len(self.labellings) > 0
        if tested:
            for method, found in predicted.items():
                scores = self._scores(np.vstack([self.codes, self.labellings]), found[None])
                for subject, own in zip(self.rows, scores, strict=True):
                    nulls[subject, method] = full_null(own[0], own[1:])
        if self.shuffled:
            evaluation.notes.append(
                Note(
                    f"In {len(self.shuffled)} of {len(self.rows)} subjects the order of the maps "
                    "allows few relabellings, so labels were shuffled freely within runs. That "
                    "takes a run's maps to be exchangeable, and a run of one condition cannot be "
                    "tested.",
                    shuffled=True,
                )
            )
        add_subject_tests(evaluation, nulls)
        add_group_tests(evaluation, self.group_nulls, tested)

    def _scores(self, labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """(n_subjects, n_labellings) balanced accuracies."""
        codes = self.classes.searchsorted(predicted)
        by_subject = self.rows.values()
        return np.array([balanced_accuracies(labellings[:, r], codes[:, r]) for r in by_subject])
