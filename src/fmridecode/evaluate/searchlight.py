"""A decoder in the neighbourhood of every voxel or vertex, on the folds of `within`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from fmridecode.data.atlas import cut_space
from fmridecode.data.neighbours import neighbours
from fmridecode.data.space import Space, VolumeSpace
from fmridecode.decode.inputs import check_sample_count
from fmridecode.errors import InputError
from fmridecode.evaluate.familywise import map_evaluation
from fmridecode.evaluate.folds import outer_folds
from fmridecode.evaluate.place import add_place_control
from fmridecode.evaluate.relabelling import design_notes, generator, relabelling
from fmridecode.evaluate.result import Evaluation
from fmridecode.features.maps import MapFeatures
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
    subject: str, features: MapFeatures, radius: float, permutations: int, seed: int
) -> Evaluation:
    """One subject's map, tested if there are `permutations`."""
    check_sample_count(len(features.labels))
    outer_folds(features.runs, features.labels)
    space, (classes, codes) = features.space, np.unique(features.labels, return_inverse=True)
    _check_size(space, radius)
    graph = neighbours(space, radius)
    sizes = np.diff(graph.indptr)
    notes = [
        f"A searchlight of {radius:g} mm holds {sizes.min()} to {sizes.max()} voxels or vertices "
        f"(median {np.median(sizes):.0f})."
    ]
    controls = Evaluation("searchlight")
    if add_place_control(controls, subject, features.rows, seed):
        permutations = 0
    labellings = codes[None]
    if permutations:
        drawn = relabelling(codes, features.runs, timed="onset" in features.rows).draw(
            permutations, generator(seed, subject)
        )
        labellings = np.vstack([labellings, drawn])
        notes += design_notes(codes, features.runs, "onset" in features.rows)
    maps, highest = _scores(subject, features, graph, labellings, 1)
    chance = 1 / len(classes)
    evaluation = map_evaluation(subject, space, maps[0], chance, maps[0], highest[1:])
    evaluation.notes += notes
    evaluation.extend(controls)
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
    subject: str,
    features: MapFeatures,
    graph: sparse.csr_array,
    labellings: np.ndarray,
    n_kept: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The maps of the first `n_kept` labellings, and the highest value of every labelling's."""
    n_terms = labellings.shape[1] * (int(labellings.max()) + 1)
    size = np.clip(min(_PATCH_TERMS // n_terms, len(features.space) // 8), *_PATCH_CENTRES)
    centres = list(cut_space(features.space, -(-len(features.space) // size)).regions().values())
    runs = pd.factorize(features.runs)[0].astype(np.uint32)
    work = partial(_patch_scores, runs, labellings.astype(np.int16), n_kept)
    maps, highest = np.empty((n_kept, len(features.space)), np.float32), []
    found = spread(
        work, centres, f"{subject}: searchlight", lambda own: _patch(features.patterns, graph[own])
    )
    for own, (kept, maxima) in zip(centres, found, strict=True):
        maps[:, own] = kept
        highest.append(maxima)
    return maps, np.max(highest, axis=0)


def _patch(patterns: np.ndarray, graph: sparse.csr_array) -> _Patch:
    reached = np.zeros(graph.shape[1], bool)
    reached[graph.indices] = True
    members = (np.cumsum(reached, dtype=np.uint32) - 1)[graph.indices]
    return _Patch(patterns.compress(reached, axis=1), graph.indptr.astype(np.int64), members)


def _patch_scores(
    runs: np.ndarray, labellings: np.ndarray, n_kept: int, patch: _Patch
) -> tuple[np.ndarray, np.ndarray]:
    # A column's offset and units drop out of every fold's model; removing them saves digits.
    columns = np.array(patch.columns.T, np.float32, order="C")
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.abs(columns).max(axis=1, keepdims=True).clip(min=1e-30)
    trains = runs != np.unique(runs)[:, None]
    return held_out_scores(columns, patch.starts, patch.members, trains, runs, labellings, n_kept)
