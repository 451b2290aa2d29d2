"""The variants of Algorithm 1 that its paper compares, each nested and on the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from zlib import crc32

from fmridecode.decode.annealing import AnnealingSearch, Optimiser, anneal
from fmridecode.decode.facets import MEASURES
from fmridecode.decode.fusion import FUSIONS
from fmridecode.decode.inputs import check_sample_count
from fmridecode.decode.rivals import RIVALS
from fmridecode.decode.settings import PAPER_SPACE
from fmridecode.evaluate.folds import Fold, inner_folds, outer_folds
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.within import Budget, Outcome, gathered, search_for, split_of
from fmridecode.features.maps import MapFeatures
from fmridecode.parallel import spread


@dataclass(frozen=True)
class Variant:
    """A method with some settings `fixed`. `idle` are those that then have no effect."""

    fixed: dict[str, str] = field(default_factory=dict)
    idle: tuple[str, ...] = ()
    optimiser: Optimiser = anneal
    method: str = "ensemble-paper"

    def search(self, budget: Budget, fold: int) -> AnnealingSearch:
        search = search_for(self.method, budget, fold)
        search.estimator.set_params(**self.fixed)
        space = (search.space or PAPER_SPACE).items()
        return search.set_params(
            space={name: axis for name, axis in space if name not in (*self.fixed, *self.idle)}
        )


Variants = Mapping[str, Variant]

# The paper's own choice comes first.
VARIANTS: dict[str, Variants] = {
    "optimisers": {"annealing": Variant()}
    | {name: Variant(optimiser=rival) for name, rival in RIVALS.items()},
    "fusion": {
        name: Variant({"fusion": name}, () if name == "owa" else ("owa_alpha",)) for name in FUSIONS
    },
    "information": {
        name: Variant({"information": name}, ("threshold",) if name == "continuous" else ())
        for name in MEASURES
    },
}


def evaluate_variants(
    subject: str, features: MapFeatures, variants: Variants, budget: Budget
) -> Evaluation:
    """Leave one run out, giving each variant its own search on the same inner folds.

    The scores gain `search_error`: the lowest error that a search found, as a mean over folds.
    """
    check_sample_count(len(features.labels))
    folds = outer_folds(features.runs, features.labels)
    work = partial(_fold, features, list(variants.values()), subject_budget(budget, subject))
    by_fold = spread(work, list(enumerate(folds.values())), f"{subject}: folds")
    evaluation = Evaluation("study")
    for name, outcomes in zip(variants, zip(*by_fold, strict=True), strict=True):
        part = gathered(subject, name, features, folds, outcomes)
        part.scores["search_error"] = float("nan")
        if "search" in part.tables:
            lowest = part.tables["search"].groupby("run")["error"].min()
            part.scores["search_error"] = lowest.mean() / 100
        evaluation.extend(part)
    return evaluation


def subject_budget(budget: Budget, subject: str) -> Budget:
    """With one seed for all, a search's luck would recur in each subject and pass for an effect."""
    return replace(budget, seed=crc32(subject.encode(), budget.seed))


def _fold(
    features: MapFeatures, variants: Sequence[Variant], budget: Budget, numbered: tuple[int, Fold]
) -> list[Outcome]:
    number, (train, test) = numbered
    features = features.for_fold(train)
    labels, values = features.labels, features.paper_columns(train).values
    folds = inner_folds(features, train, budget.inner_folds)
    splits = [split_of(features.paper_columns(fold[0]), labels, fold) for fold in folds]
    outcomes = []
    for variant in variants:
        search = variant.search(budget, number)
        search.fit_splits(values[train], labels[train], splits, optimiser=variant.optimiser)
        outcomes.append(Outcome(search.predict(values[test]), search.trace_, search.best_params_))
    return outcomes
