"""A decoder in the neighbourhood of every voxel or vertex, on the folds of `within`."""

import numpy as np
import scipy

from fmridecode.data.atlas import cut_space
from fmridecode.data.neighbours import neighbours
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.evaluate.familywise import map_evaluation
from fmridecode.evaluate.methods import Problem
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.sphere_decoders import DECODERS, Patch, SphereDecoder
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.log import Note
from fmridecode.parallel import spread
from fmridecode.stats.relabelling import code_type

MAX_PAIRS = 200_000_000  # of a centre and a neighbour; finding them takes 2 GB
_PATCH_TERMS = 2**23
_PATCH_CENTRES = (64, 16_384)


def evaluate_searchlight(
    subject: str,
    problem: Problem,
    radius: float,
    permutations: int,
    seed: int,
    decoder: str = "linear",
) -> Evaluation:
    """One subject's map, tested if there are `permutations`."""
    partition, space = problem.partition, problem.features.space
    _check_size(space, radius)
    graph = neighbours(space, radius)
    sizes = np.diff(graph.indptr)
    tests = SubjectTests.plan(subject, partition, permutations, seed)
    labellings = np.vstack([partition.codes, tests.labellings]).astype(code_type(partition.codes))
    chosen = DECODERS[decoder](problem, labellings)
    width = len(partition.classes)
    chance = 1 / len(partition.classes)
    if partition.numbers is not None:
        width = partition.numbers.vectors.shape[1]
        chance = 0.0
    n_terms = len(partition.codes) * width + len(labellings)
    scores, highest = _scores(subject, space, graph, chosen, n_terms)
    metric, atlas = partition.target.metric, problem.features.atlas
    evaluation = map_evaluation(subject, space, scores, chance, scores, highest[1:], metric, atlas)
    evaluation.notes.append(
        f"A searchlight of {radius:g} mm holds {sizes.min()} to {sizes.max()} voxels or vertices "
        f"(median {np.median(sizes):.0f})."
    )
    if chosen.uses_noise:
        sentence = "The runs' residuals told each searchlight which noise its voxels share."
        evaluation.notes.append(Note(sentence, sphere_noise=True))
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
    subject: str, space: Space, graph: scipy.sparse.csr_array, decoder: SphereDecoder, n_terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """The map of the first labelling, and the highest value of every labelling's."""
    size = np.clip(min(_PATCH_TERMS // n_terms, len(space) // 8), *_PATCH_CENTRES)
    centres = list(cut_space(space, -(-len(space) // size)).regions().values())
    scores = np.empty(len(space), np.float32)
    highest = []
    found = spread(
        decoder.score,
        centres,
        f"{subject}: searchlight",
        lambda columns: Patch.of(decoder.versions, graph[columns]),
    )
    for columns, (kept, maxima) in zip(centres, found, strict=True):
        scores[columns] = kept
        highest.append(maxima)
    return scores, np.max(highest, axis=0)
