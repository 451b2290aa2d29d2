"""Decode held-out subjects, after each kind of alignment (Barbarant et al. 2025, section 2)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.align.base import is_flat
from fmridecode.align.group import GroupAligner, Target
from fmridecode.align.units import Units
from fmridecode.data.archive import Archive
from fmridecode.data.group import Group
from fmridecode.decode.group import GroupDecoder, quietest_centre, submatrix
from fmridecode.decode.limits import check_map_count
from fmridecode.errors import InputError
from fmridecode.evaluate.across.choosing import Chooser
from fmridecode.evaluate.across.clusters import cluster_table
from fmridecode.evaluate.across.permutations import AcrossTests
from fmridecode.evaluate.comparisons import BASELINE, REFERENCE, paired_tests
from fmridecode.evaluate.metrics import score_table
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.models.decoding_template import DecodingTemplate, svm_sharpness
from fmridecode.parallel import each, spread
from fmridecode.stats.null import Null
from fmridecode.stats.subject_folds import deal, fold_notes

_GRAM_VALUES = 2**26  # the folds whose Gram matrices are held at one time
_GRAM_PIECES = 2
Fold = tuple[np.ndarray, np.ndarray, np.ndarray]  # a Gram matrix; masks of training and test rows
# From all rows' labels, and a fold, to the outcomes for its test rows.
FoldFit = Callable[[np.ndarray, Fold], np.ndarray]
Scored = tuple[np.ndarray, Null | None, Evaluation]  # evidence, the group's test, maps and notes


@dataclass(frozen=True, eq=False)
class _Split:
    """One decoder: the space that it works in, and masks of its training and test rows."""

    target: Target
    train: np.ndarray
    test: np.ndarray


@dataclass(eq=False)
class WithModel(Evaluation):
    model: DecodingTemplate | None = None


@dataclass(frozen=True, eq=False)
class _Whole:
    """One method on all subjects: what the group maps show, and what is saved."""

    chooser: Chooser
    choice: int
    target: Target
    gram: np.ndarray
    maps: list[BrainMap]
    model: DecodingTemplate | None


def evaluate_across(
    group: Group,
    methods: Sequence[str],
    strict: bool,
    classifier: str = "blend",
    permutations: int | None = None,
    seed: int = 0,
    n_folds: int | None = None,
    remember: Callable[[str, Callable[[], Any]], Any] = lambda name, work: work(),
    saved: str | None = None,
    parcellations: int = 1,
) -> WithModel:
    """Score `methods` on the same folds. Unless `strict`, the test subjects are in the template.

    Without `n_folds`, each subject is a fold. `saved` names the template method of the model.
    `remember(name, work)` may answer with what `work()` gave earlier, so methods share nothing
    that changes their results.
    """
    rows = pd.concat([member.decoded.rows for member in group.members], ignore_index=True)
    check_map_count(len(rows))
    owners = pd.factorize(rows["subject"])[0]
    labels = rows["condition"].to_numpy(str)
    aligner = GroupAligner.of(group, parcellations)
    evaluation = WithModel("across", notes=_unaligned(group))
    dealt = deal(len(group.members), n_folds)
    evaluation.notes += fold_notes(len(dealt), n_folds)
    unitless = group.targets is not None
    train = partial(GroupDecoder.fit, classifier=classifier, unitless=unitless)
    classes = np.unique(labels)
    evidence = {}
    fit = partial(_fold, owners, train, classes)
    tests = AcrossTests(rows, permutations, seed)

    @lru_cache(maxsize=1)
    def on_everyone(name: str) -> _Whole:
        chooser = Chooser(group, aligner, name)
        choice = chooser.choose(labels, np.ones(len(labels), bool))
        recipe = chooser.recipes[choice]
        model = None
        # Pairwise methods have no common space, so their group maps are in the first subject's.
        target = Target((0,) if name.startswith("pairwise") else tuple(range(len(dealt))))
        if name == saved and recipe is not None:
            model = DecodingTemplate(recipe.method, group.atlas.labels)
            maps = model.fit_group(aligner, recipe, name)
        else:
            maps = aligner.maps(name, recipe, target)[0]
        gram = _gram(maps)
        decoder = train(gram, labels, owners)
        if model is not None:
            sharpness = svm_sharpness(gram, labels, owners, unitless) if classifier == "svm" else 1
            model.keep_decoder(decoder, sharpness, maps, group)
            model.notes_ += chooser.notes
        group_maps = _group_maps(name, group, maps, decoder, rows)
        return _Whole(chooser, choice, target, gram, group_maps, model)

    def archived(name: str) -> Archive | None:
        model = on_everyone(name).model
        return None if model is None else model.to_archive()

    def score(name: str) -> Scored:
        whole = on_everyone(name)
        splits = _splits(name, dealt, owners, strict)
        known = {whole.choice: {whole.target: whole.gram}}
        folds = _Folds(aligner, name, whole.chooser, splits, known)
        found = folds.outcomes(fit, labels[None])[0]
        refit = partial(folds.outcomes, partial(_winners, classes, fit))
        null = tests.refitted(classes[found.argmax(axis=1)], refit)
        notes = whole.chooser.describe(whole.choice, folds.choices(labels))
        return found, null, Evaluation(name, {}, whole.maps, notes)

    for name in methods:
        if name == REFERENCE:
            continue
        evidence[name], null, described_by = remember(name, partial(score, name))
        if null is not None:
            tests.group_nulls[name] = null
        evaluation.extend(described_by)
        if name == saved:
            archive = remember(f"The model of {name}", partial(archived, name))
            evaluation.model = DecodingTemplate.from_archive(archive)
    if set(labels) <= set(group.conditions):
        evidence[REFERENCE] = _own_maps(group, aligner.units, classes)
    elif REFERENCE in methods and not evidence:
        raise InputError(f"{REFERENCE} needs an alignment map of every decoded condition.")
    elif seen := set(labels) & set(group.conditions):
        evaluation.notes.append(
            f"Alignment saw {len(seen)} of the {len(set(labels))} decoded conditions, which makes "
            f"those easier. {REFERENCE} needs all of them."
        )

    described = rows[["subject", "run"]].assign(
        sample=rows.groupby("subject").cumcount(), condition=labels
    )
    predicted = {name: classes[found.argmax(axis=1)] for name, found in evidence.items()}
    columns = [f"evidence_{name}" for name in classes]
    parts = [
        described.assign(method=name, predicted=predicted[name]).join(
            pd.DataFrame(found.astype(float).round(6), columns=columns)
        )
        for name, found in evidence.items()
    ]
    predictions = pd.concat(parts, ignore_index=True)
    predictions.insert(1, "method", predictions.pop("method"))
    scores = score_table(predictions, "evidence_").assign(chance=1 / len(set(labels)))
    fold_of = dict(zip(rows["subject"].unique(), dealt + 1, strict=True))
    scores["fold"] = scores["subject"].map(fold_of)
    evaluation.tables = {
        "scores": scores,
        "predictions": predictions,
        "comparisons": paired_tests(scores),
        "clusters": cluster_table([m for m in evaluation.maps if m.kind != "pattern"]),
        "conditions": pd.DataFrame(enumerate(classes), columns=["volume", "condition"]),
    }
    tests.add_to(evaluation, predicted)
    return evaluation


def _splits(name: str, dealt: np.ndarray, owners: np.ndarray, strict: bool) -> list[_Split]:
    """One per fold. But a pairwise method works in each test subject's own brain."""
    folds = dealt[owners]
    if name.startswith("pairwise"):
        return [_Split(Target((s,)), folds != fold, owners == s) for s, fold in enumerate(dealt)]
    shared = not strict or name == BASELINE
    splits = []
    for fold in np.unique(dealt):
        builders = np.flatnonzero((dealt != fold) | shared).tolist()
        splits.append(_Split(Target(tuple(builders)), folds != fold, folds == fold))
    return splits


@dataclass(frozen=True, eq=False)
class _Folds:
    """One method's splits. `known` has Gram matrices at hand, by the place of their recipe."""

    aligner: GroupAligner
    name: str
    chooser: Chooser
    splits: list[_Split]
    known: dict[int, dict[Target, np.ndarray]]

    def choices(self, labels: np.ndarray) -> list[int]:
        return [self.chooser.choose(labels, split.train) for split in self.splits]

    def outcomes(self, fit: FoldFit, labellings: np.ndarray) -> np.ndarray:
        """Per labelling and row, what the split that tests it finds, in the space that it chose."""
        choices = np.array(list(each(self.choices, labellings)))
        found: dict[tuple[int, _Split], np.ndarray] = {}
        for choice in np.unique(choices).tolist():
            chose = dict(zip(self.splits, (choices == choice).T, strict=True))
            splits = [split for split in self.splits if chose[split].any()]
            for grams in self._grams(choice, splits):
                ready = [split for split in splits if split.target in grams]
                work = [(labellings[chose[s]], (grams[s.target], s.train, s.test)) for s in ready]
                for split, parts in zip(ready, spread(partial(_fits, fit), work), strict=True):
                    numbers = np.flatnonzero(chose[split]).tolist()
                    for number, part in zip(numbers, parts, strict=True):
                        found[number, split] = part
        order = np.argsort(np.concatenate([np.flatnonzero(split.test) for split in self.splits]))
        by_labelling = ([found[n, split] for split in self.splits] for n in range(len(labellings)))
        return np.array([np.concatenate(parts)[order] for parts in by_labelling])

    def _grams(self, choice: int, splits: list[_Split]) -> Iterator[dict[Target, np.ndarray]]:
        """The splits' Gram matrices, as many at a time as memory allows."""
        recipe = self.chooser.recipes[choice]
        known = self.known.get(choice, {})
        yield known
        pending = [t for t in dict.fromkeys(split.target for split in splits) if t not in known]
        at_once = max(_GRAM_VALUES // self.aligner.n_rows**2, 1)
        for first in range(0, len(pending), at_once):
            targets = pending[first : first + at_once]
            yield dict(zip(targets, self.aligner.products(self.name, recipe, targets), strict=True))


def _fits(fit: FoldFit, work: tuple[np.ndarray, Fold]) -> list[np.ndarray]:
    labellings, fold = work
    return [fit(labels, fold) for labels in labellings]


def _fold(
    owners: np.ndarray,
    fit: Callable[..., GroupDecoder],
    classes: np.ndarray,
    labels: np.ndarray,
    fold: Fold,
) -> np.ndarray:
    """(n_tested, n_classes) evidence. A class that was not learnt is last."""
    gram, train, test = fold
    among = submatrix(gram, train, train)
    decoder = fit(among, labels[train], owners[train])
    scores = decoder.scores(submatrix(gram, test, train), gram.diagonal()[test]).astype(float)
    scores -= scores.mean(axis=1, keepdims=True)
    evidence = np.repeat(scores.min(axis=1, keepdims=True) - 1, len(classes), axis=1)
    evidence[:, classes.searchsorted(decoder.classes)] = scores
    return evidence


def _winners(classes: np.ndarray, fit: FoldFit, labels: np.ndarray, fold: Fold) -> np.ndarray:
    return classes[fit(labels, fold).argmax(axis=1)]


def _gram(maps: np.ndarray) -> np.ndarray:
    """In fixed pieces, so that its rounding does not depend on the number of cores."""
    pieces = np.array_split(maps, _GRAM_PIECES, axis=1)
    return reduce(np.add, each(lambda piece: piece @ piece.T, pieces))


def _own_maps(group: Group, units: list[Units], classes: np.ndarray) -> np.ndarray:
    """Each map's correlations with its subject's own alignment maps, about their centre.

    Other subjects tell only which conditions are the noisier, and so count less in that centre.
    """
    averaging = (classes[:, None] == np.array(group.conditions)).astype(np.float32)
    averaging /= averaging.sum(axis=1, keepdims=True)
    pairs = list(zip(group.members, units, strict=True))
    examples = np.array([averaging @ own.normalise(np.asarray(m.alignment)) for m, own in pairs])
    # Correlations ignore a map's level, so the centre must be the quietest without it. The levels
    # of a subject's normalised maps sum to about zero, and would pass for errors that cancel.
    examples -= examples.mean(axis=2, keepdims=True)
    subjects, codes = np.divmod(np.arange(len(pairs) * len(classes)), len(classes))
    gram = _gram(examples.reshape(len(codes), -1))
    shares = np.bincount(codes, quietest_centre(gram, codes, subjects))
    correlations = []
    for (member, own), known in zip(pairs, examples, strict=True):
        centre = shares @ known
        directions = known - known.mean(axis=0)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(min=1e-30)
        maps = own.normalise(member.decoded.values) - centre
        maps -= maps.mean(axis=1, keepdims=True)
        maps /= np.linalg.norm(maps, axis=1, keepdims=True).clip(min=1e-30)
        correlations.append(maps @ directions.T)
    return np.concatenate(correlations)


def _group_maps(
    name: str, group: Group, maps: np.ndarray, decoder: GroupDecoder, rows: pd.DataFrame
) -> list[BrainMap]:
    """Per condition, the t value of the subjects' mean maps, the decoder's weights and pattern."""
    t = np.zeros((len(decoder.classes), maps.shape[1]), np.float32)
    by_condition = sorted(rows.groupby("condition"), key=lambda item: item[0])

    def fill(place: int) -> None:
        own = by_condition[place][1]
        means = np.array([maps[i].mean(axis=0) for i in own.groupby("subject").groups.values()])
        error = means.std(axis=0) / np.sqrt(max(len(means) - 1, 1))
        np.divide(means.mean(axis=0), error, out=t[place], where=error > 0)

    list(each(fill, range(len(by_condition))))
    kinds = {"t": t, "weights": decoder.coef.T @ maps, "pattern": decoder.patterns(maps)}
    return [BrainMap(None, kind, group.space, v, method=name) for kind, v in kinds.items()]


def _unaligned(group: Group) -> list[str]:
    parcels = group.atlas.regions().values()
    maps = ((member.name, np.asarray(member.alignment)) for member in group.members)
    counts = {name: sum(is_flat(own[:, c]) for c in parcels) for name, own in maps}
    where = ", ".join(f"{count} in {name}" for name, count in counts.items() if count)
    return [f"Left parcels unaligned that are flat or have one voxel: {where}."] if where else []
