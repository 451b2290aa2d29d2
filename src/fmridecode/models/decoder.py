"""One subject's finished decoder: what to read, how to make samples of it, and the classifier."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from fmridecode.align.base import as_maps
from fmridecode.data.archive import Archive
from fmridecode.data.question import Question
from fmridecode.data.space import Space
from fmridecode.data.space_archive import space_from_archive
from fmridecode.decode.annealing import AnnealingSearch
from fmridecode.decode.numbers import NumberScorer
from fmridecode.decode.scorer import LinearScorer
from fmridecode.decode.stored import read_search, search_archive
from fmridecode.errors import InputError
from fmridecode.features.centring import LEAST_OF_A_RUN, centred
from fmridecode.features.recipe import SAMPLES, Recipe
from fmridecode.models import fingerprints

OF_PEOPLE = ""  # the subject of a decoder that `people` fitted
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Decoder:
    """What `within` saves as ``decoder.npz``, fitted on all of a subject's runs.

    Attributes
    ----------
    space : Space
        The voxels that are read.
    voxels : integers
        The column of `space` behind each feature, or behind each window of features.
    recipe : Recipe or None
        How runs become samples; None where the decoder takes ready-made maps.
    means : (n_features,) array
        Of the training samples; they stand in for missing values.
    fingerprints : array
        A row per training run or map.
    run_size : int
        The samples of a usual training run where runs are centred, and otherwise 0.
    question : Question
        How the training rows were chosen and labelled.
    """

    subject: str
    method: str
    classifier: AnnealingSearch | LinearScorer | NumberScorer
    space: Space
    voxels: np.ndarray
    recipe: Recipe | None
    means: np.ndarray
    fingerprints: np.ndarray
    simulated: bool
    run_size: int = 0
    question: Question = field(default_factory=Question)

    @property
    def classes_(self) -> np.ndarray:
        if isinstance(self.classifier, NumberScorer):
            raise AttributeError("This decoder predicts numbers, and has no classes.")
        return self.classifier.classes_

    def centre(self, X: np.ndarray, runs: Any = None) -> np.ndarray:
        """The samples less their run's mean, if the decoder was trained so."""
        if not self.run_size:
            return X
        runs = np.zeros(len(X)) if runs is None else np.asarray(runs)
        least = max(np.ceil(LEAST_OF_A_RUN * self.run_size), 2)
        if (count := np.unique(runs, return_counts=True)[1].min()) < least:
            raise InputError(
                f"This decoder subtracts each run's mean, so it needs whole runs of about "
                f"{self.run_size} samples, and one has {count}. Give whole runs, or train again "
                "with --no-centre-runs to predict single maps."
            )
        return centred(X, runs)

    def predict_proba(self, X: Any, runs: Any = None) -> np.ndarray:
        """Each class's probability.

        Parameters
        ----------
        X : (n_samples, n_features) array
            For maps, their values at `space`.
        runs : (n_samples,) labels, optional
            For a decoder that centres each run. Without them, all samples are one run.

        Returns
        -------
        (n_samples, n_classes) array
            In the order of `classes_`.
        """
        if isinstance(self.classifier, NumberScorer):
            raise InputError("This decoder predicts numbers, which have no probabilities.")
        X = self._prepared(X, runs)
        parts = (X[first : first + _ROWS_AT_ONCE] for first in range(0, len(X), _ROWS_AT_ONCE))
        return np.vstack([self.classifier.predict_proba(part) for part in parts])

    def predict(self, X: Any, runs: Any = None) -> np.ndarray:
        """The most probable class, or the number.

        Parameters
        ----------
        X : (n_samples, n_features) array
            For maps, their values at `space`.
        runs : (n_samples,) labels, optional
            For a decoder that centres each run. Without them, all samples are one run.

        Returns
        -------
        (n_samples,) labels or numbers
        """
        if isinstance(self.classifier, NumberScorer):
            return self.classifier.predict(self._prepared(X, runs))
        return self.classes_[self.predict_proba(X, runs).argmax(axis=1)]

    def _prepared(self, X: Any, runs: Any) -> np.ndarray:
        X = self.centre(as_maps(X, len(self.means)), runs)
        if not np.isfinite(X).all():
            raise InputError("The samples hold NaN. Put the decoder's means in its place.")
        return X

    def save(self, path: str | Path) -> None:
        """Write one portable file, which `fmridecode.load` reads."""
        self.to_archive().save(path)

    def to_archive(self) -> Archive:
        fields, arrays = self.space.to_archive()
        fields |= {"subject": self.subject, "method": self.method, "simulated": self.simulated}
        fields |= {"run_size": self.run_size, "question": self.question.record()}
        fields["recipe"] = self.recipe and {name: getattr(self.recipe, name) for name in _RECIPE}
        arrays |= {"voxels": self.voxels, "means": self.means, "fingerprints": self.fingerprints}
        if isinstance(self.classifier, LinearScorer | NumberScorer):
            classifier = self.classifier.to_archive()
        else:
            classifier = search_archive(self.classifier, compact=True)
        return Archive("decoder", fields, arrays).holding({"classifier": classifier})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        fields = archive.fields
        part = archive.part("classifier")
        readers: dict[str, Any] = {
            "linear": LinearScorer.from_archive,
            "numbers": NumberScorer.from_archive,
        }
        classifier = readers.get(part.kind, read_search)(part)
        space = space_from_archive(fields, archive.arrays)
        recipe = fields["recipe"] and _read_recipe(fields["recipe"])
        width = recipe.window if recipe and not recipe.pooled else 1
        voxels = archive.indices("voxels", len(space), None)
        if len(voxels) * width != classifier.n_features_in_:
            raise ValueError("its voxels do not fit its classifier")
        return cls(
            str(fields["subject"]),
            str(fields["method"]),
            classifier,
            space,
            voxels,
            recipe,
            archive.floats("means", classifier.n_features_in_),
            archive.floats("fingerprints", None, fingerprints.LENGTH),
            bool(fields["simulated"]),
            int(fields.get("run_size", 0)),
            Question.from_record(fields.get("question", {})),
        )


# The file's name for each field of a recipe, and its type.
_RECIPE: dict[str, Any] = {
    "samples": str,
    "pooled": bool,
    "window": int,
    "duration": float,
    "lag": float,
    "blocks": bool,
    "ignored": tuple,
    "high_pass": float,
    "confounds": lambda names: names and tuple(names),
    "n_confounds": tuple,
    "t_r": tuple,
    "true_durations": bool,
}


def _read_recipe(fields: dict[str, Any]) -> Recipe:
    fields = {"true_durations": False} | fields  # format version 1
    recipe = Recipe(**{name: kind(fields[name]) for name, kind in _RECIPE.items()})
    if recipe.samples not in SAMPLES or recipe.window < 1 or not recipe.t_r:
        raise ValueError("its samples are of no known kind")
    return recipe
