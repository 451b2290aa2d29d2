"""The default decoder beside `linear` and nilearn's Decoder, on simulated subjects."""

import itertools

import nibabel as nib
import numpy as np
from scipy import ndimage

from benchmarks.designs import linear_predictions
from fmridecode import FacetClassifier

SHAPE, N_TEST, N_DATASETS = (10, 10, 8), 400, 24
HEADER = "| Scenario | `ensemble` | `linear` | nilearn | Lead over the better (standard error) |"
# Samples of each class in a run, and runs.
DESIGNS = [((4, 4), 3), ((6, 2), 6), ((2,) * 4, 4), ((1,) * 8, 3), ((1,) * 8, 12)]


def _subject(rng, counts, n_runs, share, correlated):
    """Training runs (all but one), and many held-out samples of each class."""
    n_voxels, n_classes = int(np.prod(SHAPE)), len(counts)
    y = np.tile(np.repeat(np.arange(n_classes), counts), n_runs - 1)
    labels = np.concatenate([y, np.arange(N_TEST) % n_classes])
    noise = rng.standard_normal((len(labels), *SHAPE))
    if correlated:
        smooth = ndimage.gaussian_filter(rng.standard_normal(noise.shape), 1.3, axes=(1, 2, 3))
        sources = np.tensordot(rng.normal(size=(len(labels), 4)), rng.normal(size=(4, *SHAPE)), 1)
        noise = 0.8 * noise + 0.5 * smooth / smooth.std() + 0.25 * sources
    patterns = np.zeros((n_classes, n_voxels))
    active = rng.choice(n_voxels, round(share * n_voxels), replace=False)
    # Strong enough that a linear decoder lands between chance and the ceiling.
    size = (n_voxels * n_classes / len(y)) ** 0.25 * (0.75 + 0.12 * n_classes)
    patterns[:, active] = rng.normal(size=(n_classes, len(active))) * size / len(active) ** 0.5
    X = (patterns[labels] + noise.reshape(len(labels), -1)).astype(np.float32)
    runs = np.repeat(np.arange(n_runs - 1), sum(counts))
    return X[: len(y)], y, runs, X[len(y) :], labels[len(y) :]


def _ensemble(X, y, runs, new):
    return FacetClassifier().fit(X, y, runs).predict(new)


def _linear(X, y, runs, new):
    return linear_predictions(X, y, runs, new)


def _nilearn(X, y, runs, new):
    from nilearn.decoding import Decoder

    train, test = (nib.Nifti1Image(a.T.reshape(*SHAPE, -1), np.eye(4)) for a in (X, new))
    mask = nib.Nifti1Image(np.ones(SHAPE, np.uint8), np.eye(4))
    return Decoder(mask=mask, cv=None).fit(train, y, groups=runs).predict(test).astype(int)


def simulated():
    rng, means = np.random.default_rng(5), []
    for (counts, n_runs), share, correlated in itertools.product(DESIGNS, (0.03, 1), (0, 1)):
        scores = []
        for _ in range(N_DATASETS):
            *data, truth = _subject(rng, counts, n_runs, share, correlated)
            scores.append([np.mean(f(*data) == truth) for f in (_ensemble, _linear, _nilearn)])
        means.append(np.mean(scores, axis=0))
        lead = np.array(scores)[:, 0] - np.array(scores)[:, 1 + means[-1][1:].argmax()]
        name = (
            f"{len(counts)}{' unequal' * (len(set(counts)) > 1)} classes, {n_runs} runs, "
            f"{'sparse' if share < 1 else 'distributed'}{', correlated noise' * correlated}"
        )
        error = lead.std(ddof=1) / N_DATASETS**0.5
        yield f"| {name} | {_cells(means[-1])} | {lead.mean():+.3f} ({error:.3f}) |"
    yield f"| Mean | {_cells(np.mean(means, axis=0))} | |"


def _cells(values):
    return " | ".join(f"{value:.3f}" for value in values)


CASES = [simulated]
