"""Decoders fitted on all of a subject's runs: their brain maps, and the one that is saved.

No score comes from here. These fits have seen every label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fmridecode.decode.annealing import AnnealingSearch
from fmridecode.decode.linear import DualRidge
from fmridecode.decode.scorer import LinearScorer, fit_sharpness, pattern_mixing
from fmridecode.evaluate import fingerprints
from fmridecode.evaluate.decoder import Decoder
from fmridecode.evaluate.folds import inner_folds
from fmridecode.evaluate.result import BrainMap
from fmridecode.evaluate.within import Budget, fit_searched
from fmridecode.features.maps import Columns, MapFeatures
from fmridecode.features.recipe import Recipe
from fmridecode.features.windows import WindowFeatures
from fmridecode.parallel import each

_UNLEARNT = 5.0  # the least score of a class that an inner fold lacks


@dataclass(frozen=True, eq=False)
class FinalFit:
    method: str
    classifier: AnnealingSearch | LinearScorer
    columns: Columns
    centred: bool


def fit_finals(features: MapFeatures, methods: Sequence[str], budget: Budget) -> list[FinalFit]:
    """The first method, and every other that has maps to show."""
    wanted = [methods[0], *(method for method in methods[1:] if method != "svm")]
    return list(each(partial(_fit, features, budget), wanted))


def final_maps(subject: str, features: MapFeatures, fit: FinalFit) -> list[BrainMap]:
    """Weights and patterns of the linear decoder; information and facets of an ensemble."""
    model, columns = fit.classifier, fit.columns
    if isinstance(model, LinearScorer):
        centred = columns.values - columns.values.mean(axis=0)
        patterns = pattern_mixing(centred @ model.weights.T).astype(np.float32) @ centred
        return [
            BrainMap(subject, kind, features.space, values, condition, fit.method)
            for kind, rows in (("weights", model.weights), ("pattern", patterns))
            for condition, values in zip(model.classes_.tolist(), rows, strict=True)
        ]
    if fit.method == "svm":
        return []
    # A voxel of the paper's has a feature per volume, and shows its best one.
    best, information = model.best_estimator_, np.zeros(len(features.space))
    facets = np.full(len(features.space), np.inf)
    np.maximum.at(information, columns.voxels, best.information_)
    np.minimum.at(facets, columns.voxels, best.facets_ + 1.0)
    kinds = {"information": information, "facet": np.nan_to_num(facets, posinf=0).astype(int)}
    return [BrainMap(subject, k, features.space, v, method=fit.method) for k, v in kinds.items()]


def decoder_of(
    subject: str,
    features: MapFeatures,
    fit: FinalFit,
    confounds: tuple[str, ...] | None,
    simulated: bool,
) -> Decoder:
    """A final fit with all that new data need. It reads only the voxels that it uses."""
    used, voxels = np.unique(fit.columns.voxels, return_inverse=True)
    recipe = None
    if isinstance(features, WindowFeatures):
        recipe = _recipe(features, fit, confounds)
        voxels = voxels if recipe.pooled else voxels[:: recipe.window]
        prints = np.vstack([fingerprints.of_run(r.signal, used) for r in features.recording])
    else:
        prints = fingerprints.of_maps(features.patterns)
    space, means = features.space.subset(used), fit.columns.values.mean(axis=0)
    run_size = int(np.median(np.unique(features.runs, return_counts=True)[1])) if fit.centred else 0
    return Decoder(
        subject,
        fit.method,
        fit.classifier,
        space,
        voxels,
        recipe,
        means,
        prints,
        simulated,
        run_size,
    )


def _fit(features: MapFeatures, budget: Budget, method: str) -> FinalFit:
    everything, n_folds = np.arange(len(features.labels)), len(np.unique(features.runs))
    own = features.for_fold(everything)
    if method == "linear":
        columns = Columns(own.patterns, np.arange(len(features.space)))
        return FinalFit(method, _ridge(own, budget.inner_folds), columns, own.centred)
    return FinalFit(
        method, *fit_searched(features, method, budget, n_folds, everything), own.centred
    )


def _ridge(features: MapFeatures, n_folds: int) -> LinearScorer:
    classes, codes = np.unique(features.labels, return_inverse=True)
    mean = features.patterns.mean(axis=0)
    centred, everything = features.patterns - mean, np.arange(len(codes))
    gram = (centred @ centred.T).astype(float)

    def fitted(train: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ridge = DualRidge.decompose(gram[np.ix_(train, train)], features.runs[train])
        dual, intercepts = ridge.coefficients(codes[None, train], len(classes))
        return ridge.means, dual[0], intercepts[0].clip(min=-_UNLEARNT)

    held_out = []
    for train, test in inner_folds(features, everything, n_folds):
        means, dual, intercepts = fitted(train)
        held_out.append(((gram[np.ix_(test, train)] - means) @ dual + intercepts, codes[test]))
    _, dual, intercepts = fitted(everything)
    weights = dual.T.astype(np.float32) @ centred
    intercepts = intercepts - weights @ mean.astype(float)
    return LinearScorer(classes, weights, intercepts, fit_sharpness(held_out))


def _recipe(features: WindowFeatures, fit: FinalFit, confounds: tuple[str, ...] | None) -> Recipe:
    designs = [run.design for run in features.recording]
    modelled = {name for design in designs for name in design.events["condition"]}
    return Recipe(
        samples=features.kind,
        pooled=fit.method in ("ensemble", "linear") or not features.windowed,
        window=features.window,
        duration=float(features.rows["duration"].median()),
        lag=features.lag,
        blocks=bool(len(features.trials) < sum(d.events["decoded"].sum() for d in designs)),
        ignored=tuple(sorted(modelled - set(features.conditions))),
        high_pass=features.high_pass,
        confounds=confounds,
        n_confounds=tuple(sorted({design.confounds.shape[1] for design in designs})),
        t_r=tuple(sorted({design.t_r for design in designs})),
    )
