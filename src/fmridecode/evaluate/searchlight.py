"""A decoder in the neighbourhood of every voxel or vertex, on the folds of `within`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from fmridecode.data.atlas import cut_space
from fmridecode.data.neighbours import neighbours
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.evaluate.familywise import map_evaluation
from fmridecode.evaluate.methods import Problem
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.kernels.naive_bayes import held_out_scores
from fmridecode.parallel import spread

MAX_PAIRS = 200_000_000  # of a centre and a neighbour; finding them takes 2 GB
_PATCH_TERMS, _PATCH_CENTRES = 2**23, (64, 16_384)


@dataclass(frozen=True, eq=False)
class _Patch:
    """Some centres' neighbourhoods, and only the columns that they reach."""

    columns: np.ndarray
    starts: np.ndarray
    members: np.ndarray


def evaluate_searchlight(
    subject: str, problem: Problem, radius: float, permutations: int, seed: int
) -> Evaluation:
    """One subject's map, tested if there are `permutations`."""
    partition, space = problem.partition, problem.features.space
    _check_size(space, radius)
    graph = neighbours(space, radius)
    sizes = np.diff(graph.indptr)
    tests = SubjectTests.plan(subject, partition, permutations, seed)
    labellings = np.vstack([partition.codes, tests.labellings]).astype(np.int16)
    accuracy, highest = _scores(subject, problem, graph, labellings)
    evaluation = map_evaluation(
        subject, space, accuracy, 1 / len(partition.classes), accuracy, highest[1:]
    )
    evaluation.notes.append(
        f"A searchlight of {radius:g} mm holds {sizes.min()} to {sizes.max()} voxels or vertices "
        f"(median {np.median(sizes):.0f})."
    )
    evaluation.extend(tests.described(subject, len(labellings) > 1))
    return evaluation


def _check_size(space: Space, radius: float) -> None:
    if isinstance(space, VolumeSpace):
        ball = min(4 / 3 * np.pi * radius**3 / abs(np.linalg.det(space.affine)), len(space))
        if ball * len(space) > MAX_PAIRS:
            raise InputError(
                f"{len(space):,} searchlights of about {ball:,.0f} voxels each exceed the limit of "
                f"{MAX_PAIRS:,} in all. Give a smaller --radius or --mask."
            )


def _scores(
    subject: str, problem: Problem, graph: sparse.csr_array, labellings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The map of the first labelling, and the highest value of every labelling's."""
    space, folds = problem.features.space, problem.partition.folds
    patterns = problem.version(all(fold.centred for fold in folds)).patterns
    n_terms = labellings.shape[1] * (int(labellings.max()) + 1)
    size = np.clip(min(_PATCH_TERMS // n_terms, len(space) // 8), *_PATCH_CENTRES)
    centres = list(cut_space(space, -(-len(space) // size)).regions().values())
    trains, fold_of = np.zeros((len(folds), len(patterns)), bool), np.full(len(patterns), -1)
    for number, fold in enumerate(folds):
        trains[number, fold.train], fold_of[fold.test] = True, number
    work = partial(_patch_scores, trains, fold_of, labellings)
    accuracy, highest = np.empty(len(space), np.float32), []
    found = spread(
        work, centres, f"{subject}: searchlight", lambda own: _patch(patterns, graph[own])
    )
    for own, (kept, maxima) in zip(centres, found, strict=True):
        accuracy[own] = kept[0]
        highest.append(maxima)
    return accuracy, np.max(highest, axis=0)


def _patch(patterns: np.ndarray, graph: sparse.csr_array) -> _Patch:
    reached = np.zeros(graph.shape[1], bool)
    reached[graph.indices] = True
    members = (np.cumsum(reached, dtype=np.uint32) - 1)[graph.indices]
    return _Patch(patterns.compress(reached, axis=1), graph.indptr.astype(np.int64), members)


def _patch_scores(
    trains: np.ndarray, fold_of: np.ndarray, labellings: np.ndarray, patch: _Patch
) -> tuple[np.ndarray, np.ndarray]:
    # A column's offset and units drop out of every fold's model; removing them saves digits.
    columns = np.array(patch.columns.T, np.float32, order="C")
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.abs(columns).max(axis=1, keepdims=True).clip(min=1e-30)
    return held_out_scores(columns, patch.starts, patch.members, trains, fold_of, labellings, 1)
