"""Decoders fitted on all of a subject's runs: their brain maps, and the one that is saved.

No score comes from here. These fits have seen every label.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fmridecode.data.question import Question
from fmridecode.data.space import Space
from fmridecode.decode.numbers import NumberScorer
from fmridecode.decode.scorer import pattern_mixing
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.fits import Finished, fits_of
from fmridecode.evaluate.methods import FinalFit, Method, Problem
from fmridecode.evaluate.result import BrainMap
from fmridecode.features.maps import MapFeatures
from fmridecode.features.recipe import Recipe
from fmridecode.features.windows import WindowFeatures
from fmridecode.models import fingerprints

if TYPE_CHECKING:
    from fmridecode.models.decoder import Decoder


@dataclass(frozen=True)
class Origin:
    """What a saved decoder tells of its training data."""

    subject: str
    confounds: tuple[str, ...] | None
    simulated: bool
    question: Question


Final = tuple[str, list[BrainMap], bytes | None]  # a method's name, its maps and its model's file


@dataclass(frozen=True, eq=False)
class FinalFits:
    """Each method's fit on the `whole`. Given its `origin`, the first one's is saved."""

    subject: str
    methods: Sequence[Method]
    whole: Fold
    origin: Origin | None

    def jobs(self, finished: Finished) -> list[Callable[[Problem], Final]]:
        """For those fits that are not finished."""
        jobs: list[Callable[[Problem], Final]] = []
        for method in self.methods:
            fits = fits_of(finished, method.name)
            origin = self.origin if method is self.methods[0] else None
            if (method.has_maps and fits.maps is None) or (origin and fits.model is None):
                jobs.append(partial(self._fit, method, origin))
        return jobs

    def gathered(
        self, done: Sequence[Final], finished: Finished, space: Space
    ) -> tuple[list[BrainMap], bytes | None]:
        """All maps and the saved model, once the `jobs` are `done`."""
        for name, maps, model in done:
            fits = fits_of(finished, name)
            fits.maps, fits.model = maps, model
        every = [fits_of(finished, method.name) for method in self.methods]
        for fits in every:  # from another process or a file, a map has its own copy of the space
            if fits.maps:
                fits.maps = [replace(brain_map, space=space) for brain_map in fits.maps]
        maps = [brain_map for fits in every for brain_map in fits.maps or ()]
        return maps, every[0].model if self.origin else None

    def _fit(self, method: Method, origin: Origin | None, problem: Problem) -> Final:
        """The fit itself is far larger than what is kept of it."""
        fit = method.refit(problem, self.whole)
        if fit is None:
            return method.name, [], None
        model = None
        if origin is not None:
            decoder = decoder_of(
                origin.subject, problem, self.whole, fit, origin.confounds, origin.simulated
            )
            model = replace(decoder, question=origin.question).to_archive().to_bytes()
        maps = final_maps(self.subject, problem.features, fit) if method.has_maps else []
        return method.name, maps, model


def final_maps(subject: str, features: MapFeatures, fit: FinalFit) -> list[BrainMap]:
    """Weights and patterns of the linear decoder; information and facets of an ensemble."""
    model, columns = fit.classifier, fit.columns
    if fit.facets is None:
        centred = columns.values - columns.values.mean(axis=0)
        scores = centred @ model.weights.T
        if isinstance(model, NumberScorer):
            names = [""] if model.period is None else ["cosine", "sine"]
            mixing = np.linalg.pinv(scores.astype(float))
        else:
            names = model.classes_.tolist()
            mixing = pattern_mixing(scores)
        patterns = mixing.astype(np.float32) @ centred
        return [
            BrainMap(subject, kind, features.space, values, condition, fit.method)
            for kind, rows in (("weights", model.weights), ("pattern", patterns))
            for condition, values in zip(names, rows, strict=True)
        ]
    # A voxel of the paper's has a feature per volume, and shows its best one.
    best = fit.facets
    information = np.zeros(len(features.space))
    facets = np.full(len(features.space), np.inf)
    np.maximum.at(information, columns.voxels, best.information_)
    np.minimum.at(facets, columns.voxels, best.facets_ + 1.0)
    kinds = {"information": information, "facet": np.nan_to_num(facets, posinf=0).astype(int)}
    return [BrainMap(subject, k, features.space, v, method=fit.method) for k, v in kinds.items()]


def decoder_of(
    subject: str,
    problem: Problem,
    whole: Fold,
    fit: FinalFit,
    confounds: tuple[str, ...] | None,
    simulated: bool,
) -> "Decoder":
    """A final fit with all that new data need. It reads only the voxels that it uses."""
    features = problem.features
    used, voxels = np.unique(fit.columns.voxels, return_inverse=True)
    recipe = None
    if isinstance(features, WindowFeatures):
        recipe = _recipe(features, fit, confounds)
        voxels = voxels if recipe.pooled else voxels[:: recipe.window]
        runs = (features.series[index] for index in np.unique(features.run_index[whole.train]))
        prints = np.vstack(
            [fingerprints.of_run(run.values, used) * np.float32(run.step) for run in runs]
        )
    else:
        prints = fingerprints.of_maps(features.patterns)[whole.train]
    sizes = np.unique(problem.partition.cells[whole.train], return_counts=True)[1]
    from fmridecode.models.decoder import Decoder  # a refusal should not wait for scikit-learn

    return Decoder(
        subject,
        fit.method,
        fit.classifier,
        features.space.subset(used),
        voxels,
        recipe,
        fit.columns.values.mean(axis=0),
        prints,
        simulated,
        int(np.median(sizes)) if whole.centred else 0,
    )


def _recipe(features: WindowFeatures, fit: FinalFit, confounds: tuple[str, ...] | None) -> Recipe:
    designs = [model.design for model in features.models.values()]
    others = {name for d in designs for name in d.events["condition"][~d.events["decoded"]]}
    trials = [events for model in features.models.values() for events in model.trials["events"]]
    return Recipe(
        samples=features.kind,
        pooled=fit.pooled or not features.windowed,
        window=features.window,
        duration=float(features.rows["duration"].median()),
        lag=features.lag,
        blocks=max(map(len, trials)) > 1,
        ignored=tuple(sorted(others)),
        high_pass=features.high_pass,
        confounds=confounds,
        n_confounds=tuple(sorted({design.confounds.shape[1] for design in designs})),
        t_r=tuple(sorted({design.t_r for design in designs})),
    )
