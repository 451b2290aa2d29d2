import numpy as np
from numpy.testing import assert_allclose

from fmridecode.kernels.naive_bayes import held_out_scores


def plain_score(X, codes, trains, fold_of):
    predicted = np.full(len(codes), -1)
    for fold, train in enumerate(trains):
        classes, own = np.unique(codes[train], return_inverse=True)
        means = np.array([X[train][own == c].mean(axis=0) for c in range(len(classes))])
        scatter = np.square(X[train] - means[own]).sum(axis=0) + X[train].var(axis=0)
        distances = (np.square(X[fold_of == fold, None] - means) / scatter).sum(axis=2)
        predicted[fold_of == fold] = classes[distances.argmin(axis=1)]
    truth, predicted = codes[fold_of >= 0], predicted[fold_of >= 0]
    return np.mean([np.mean(predicted[truth == c] == c) for c in np.unique(truth)])


def test_any_folds_and_class_counts_score_as_fold_by_fold(rng):
    X = rng.normal(size=(40, 9)).astype(np.float32)
    fold_of = rng.integers(-1, 4, 40)
    trains = (rng.random((4, 40)) < 0.6) & (fold_of != np.arange(4)[:, None])
    labellings = rng.integers(0, 3, (6, 40)).astype(np.int16)
    labellings[1, trains[0]] %= 2  # a class that one fold never saw
    labellings[2, fold_of >= 0] %= 2  # and one that is never tested
    fold_of[0], trains[:, 0], labellings[:, 0] = -1, False, -1
    starts, members = np.array([0, 1, 7]), np.array([8, 0, 1, 2, 3, 4, 5], np.uint32)
    kept, highest = held_out_scores(X.T.copy(), starts, members, trains, fold_of, labellings, 4)
    expected = np.array(
        [
            [plain_score(X[:, own], codes, trains, fold_of) for own in (members[:1], members[1:])]
            for codes in labellings
        ]
    )
    assert_allclose(kept, expected[:4], atol=1e-6)
    assert_allclose(highest, expected.max(axis=1), atol=1e-6)
