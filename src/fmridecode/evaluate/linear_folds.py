"""The `linear` decoder on every fold, for many labellings at once."""

from collections.abc import Collection
from functools import partial

import numpy as np

from fmridecode.decode.linear import DualRidge
from fmridecode.evaluate.folds import Fold
from fmridecode.features.maps import MapFeatures
from fmridecode.parallel import each

_VALUES_AT_ONCE = 2**16


def linear_predictions(
    features: MapFeatures, folds: Collection[Fold], labellings: np.ndarray
) -> np.ndarray:
    """Held-out class codes for (n_labellings, n_samples) codes, each with its own penalty.

    All that is costly depends on no label, and is done once per fold.
    """
    versions = [features.for_fold(train) for train, _ in folds]
    grams = {
        centred: _gram(own.patterns) for centred, own in {v.centred: v for v in versions}.items()
    }
    n_classes, predicted = int(labellings.max()) + 1, np.empty_like(labellings)
    step = max(_VALUES_AT_ONCE // (labellings.shape[1] * n_classes), 256 // n_classes, 1)

    def fill(work: tuple[Fold, MapFeatures]) -> None:
        (train, test), gram = work[0], grams[work[1].centred]
        ridge = DualRidge.decompose(gram[np.ix_(train, train)], features.runs[train])
        predict = partial(ridge.predict, gram[np.ix_(test, train)], n_classes=n_classes)
        for first in range(0, len(labellings), step):
            some = slice(first, first + step)
            predicted[some, test] = predict(labellings[some, train])

    list(each(fill, zip(folds, versions, strict=True)))
    return predicted


def _gram(patterns: np.ndarray) -> np.ndarray:
    # Any shift drops out when a fold centres the products; this one saves float32's digits.
    patterns = patterns - patterns[0]
    return (patterns @ patterns.T).astype(float)
