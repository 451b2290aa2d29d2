"""Judging an alignment by alignment maps that it did not see: can each be told from the others?"""

import numpy as np
from scipy import special

N_FOLDS, LEAST_MAPS, MOST_HELD_OUT = 3, 6, 16
_SHARPNESSES = np.geomspace(0.05, 10, 12)
_BLUNT, _CLOSENESS = 5.0, 0.25


def held_out_rows(n_maps: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Per fold, a mask of the fitted rows, and weights that give centred held-out maps.

    A fold is a contiguous stretch, and a long one is averaged in pieces, as a movie's scenes are.
    """
    if n_maps < LEAST_MAPS:
        return []
    folds = []
    for rows in np.array_split(np.arange(n_maps), N_FOLDS):
        pieces = np.array_split(rows, min(len(rows), MOST_HELD_OUT))
        pooling = np.array([np.isin(np.arange(n_maps), piece) / len(piece) for piece in pieces])
        folds.append((~np.isin(np.arange(n_maps), rows), pooling - pooling.mean(axis=0)))
    return folds


def matching_loss(grams: list[np.ndarray], n_subjects: int) -> float:
    """The log-loss of naming each map by its cosines with the other subjects' mean maps.

    Each fold has a Gram matrix, whose rows are one subject's maps after another's.
    """
    cosines = [_cosines(gram, n_subjects) for gram in grams]
    spread = np.sqrt(sum(np.mean(c**2) for c in cosines) / max(len(cosines), 1)) + 1e-12
    losses = np.zeros(len(_SHARPNESSES))
    for own in cosines:
        scores = special.log_softmax(own * (_SHARPNESSES / spread)[:, None, None, None], axis=3)
        losses -= np.einsum("tsii->t", scores)
        # Where every map is named correctly anyway, closer matches still help noisier maps.
        losses -= _CLOSENESS * np.einsum("sii->", special.log_softmax(own * _BLUNT, axis=2))
    return float(losses.min()) / 2  # every pair of subjects was counted from both sides


def all_matched(grams: list[np.ndarray], n_subjects: int) -> bool:
    """Whether next to every map is named correctly."""
    hits = [_cosines(g, n_subjects).argmax(axis=2) == range(len(g) // n_subjects) for g in grams]
    return bool(hits) and np.hstack(hits).mean() > 0.97


def _cosines(gram: np.ndarray, n_subjects: int) -> np.ndarray:
    """(n_subjects, n, n) between each subject's maps and the sums over the other subjects."""
    n = len(gram) // n_subjects
    blocks = gram.astype(float, copy=False).reshape(n_subjects, n, n_subjects, n)
    with_own = np.einsum("sisj->sij", blocks)
    with_all = blocks.sum(axis=2)
    squares, shared = (np.einsum("sii->si", products) for products in (with_own, with_all))
    others = shared.sum(axis=0) - 2 * shared + squares
    return (with_all - with_own) / np.sqrt((squares[:, :, None] * others[:, None]).clip(min=1e-30))
