"""Gaussian naive Bayes in many overlapping sets of columns, on any folds.

With class means m and a variance s that the classes share, sample x scores for class c::

    sum over the columns v of (x[v] - m[c, v] / 2) * m[c, v] / s[v]

Each term belongs to one column. So it is computed once, and a set of columns only adds.

Samples that are in the same training sets form a cell, such as a run. A fold's sums are those of
all cells, less those of the few that it leaves out.
"""

import numpy as np

from fmridecode.kernels.compiled import kernel


def held_out_scores(
    columns: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    trains: np.ndarray,
    fold_of: np.ndarray,
    labellings: np.ndarray,
    n_kept: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Balanced accuracies: (n_kept, n_sets) of the first labellings, and the highest of each.

    A labelling's score is the mean recall of the classes that its tested samples have.

    Parameters
    ----------
    columns : (n_columns, n_samples) float32, each centred
    starts, members : set j is the columns ``members[starts[j]:starts[j + 1]]``
    trains : (n_folds, n_samples) bool, the samples that each fold is fitted on
    fold_of : (n_samples,) the fold that tests each sample, or -1
    labellings : (n_labellings, n_samples) class codes, of any value where no fold uses a sample
    """
    trained, tested = np.flatnonzero(trains.any(axis=0)), np.flatnonzero(fold_of >= 0)
    in_fold, cells = np.unique(trains[:, trained], axis=1, return_inverse=True)
    # Unsigned indices spare the check for negative ones.
    training = trained.astype(np.uint32), cells.ravel().astype(np.uint32)
    testing = tested.astype(np.uint32), fold_of[tested].astype(np.uint32)
    left_out = np.argwhere(~in_fold).astype(np.uint32, order="C")
    shape = int(labellings[:, np.union1d(trained, tested)].max()) + 1, len(trains)
    return _scores(columns, starts, members, training, testing, left_out, shape, labellings, n_kept)


@kernel
def _scores(
    columns: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    training: tuple[np.ndarray, np.ndarray],
    testing: tuple[np.ndarray, np.ndarray],
    left_out: np.ndarray,
    shape: tuple[int, int],
    labellings: np.ndarray,
    n_kept: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`training` is samples and their cells, `testing` samples and their folds.

    `left_out` has a row for each fold and cell that it lacks. `shape` counts classes and folds.
    """
    (trained, cells), (tested, folds) = training, testing
    n, n_classes = len(tested), shape[0]
    in_cells, counts = np.empty((n_classes, cells.max() + 1)), np.empty(shape)
    terms = np.empty((len(columns), n_classes * n), np.float32)
    priors, totals = np.empty(n_classes * n, np.float32), np.empty(n_classes * n, np.float32)
    best, chosen = np.empty(n, np.float32), np.empty(n, np.int32)
    truth, worth, sizes = np.empty(n, np.int32), np.empty(n), np.empty(n_classes)
    kept = np.empty((n_kept, len(starts) - 1), np.float32)
    highest = np.zeros(len(labellings), np.float32)
    for number in range(len(labellings)):
        codes = labellings[number]
        in_cells[:], sizes[:] = 0, 0
        for i in range(len(trained)):
            in_cells[codes[trained[i]], cells[i]] += 1
        _sum_folds(in_cells, left_out, counts)
        for i in range(n):
            truth[i] = codes[tested[i]]
            sizes[truth[i]] += 1
        n_present = np.count_nonzero(sizes)
        for i in range(n):
            worth[i] = 1 / (sizes[truth[i]] * n_present)
            for c in range(n_classes):
                priors[c * n + i] = 0 if counts[c, folds[i]] else -np.inf
        _fill_terms(columns, training, testing, left_out, codes, counts, terms)
        for j in range(len(starts) - 1):
            _add_rows(priors, terms, members[starts[j] : starts[j + 1]], totals)
            best[:], chosen[:] = -np.inf, 0
            for c in range(n_classes):
                own = totals[c * n : (c + 1) * n]
                for i in range(n):
                    chosen[i] = c if own[i] > best[i] else chosen[i]
                    best[i] = max(own[i], best[i])
            score = 0.0
            for i in range(n):
                score += worth[i] * (chosen[i] == truth[i])
            highest[number] = max(highest[number], score)
            if number < n_kept:
                kept[number, j] = score
    return kept, highest


@kernel
def _add_rows(first: np.ndarray, terms: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
    """Four rows at a time, since storing the sums costs more than adding."""
    for i in range(len(totals)):
        totals[i] = first[i]
    whole = len(rows) // 4 * 4
    for j in range(0, whole, 4):
        a, b, c, d = terms[rows[j]], terms[rows[j + 1]], terms[rows[j + 2]], terms[rows[j + 3]]
        for i in range(len(totals)):
            totals[i] += (a[i] + b[i]) + (c[i] + d[i])
    for j in range(whole, len(rows)):
        a = terms[rows[j]]
        for i in range(len(totals)):
            totals[i] += a[i]


@kernel
def _sum_folds(in_cells: np.ndarray, left_out: np.ndarray, in_folds: np.ndarray) -> None:
    """From (n_rows, n_cells) sums to (n_rows, n_folds) sums over each fold's training samples."""
    for row in range(len(in_cells)):
        whole = 0.0
        for cell in range(in_cells.shape[1]):
            whole += in_cells[row, cell]
        for fold in range(in_folds.shape[1]):
            in_folds[row, fold] = whole
        for k in range(len(left_out)):
            in_folds[row, left_out[k, 0]] -= in_cells[row, left_out[k, 1]]


@kernel
def _fill_terms(
    columns: np.ndarray,
    training: tuple[np.ndarray, np.ndarray],
    testing: tuple[np.ndarray, np.ndarray],
    left_out: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Each tested sample's terms. `counts` is of the training samples, by class and fold.

    The variance within classes is pooled with the total variance, which counts as one sample, so
    that it exists even with one training sample per class.
    """
    (trained, cells), (tested, folds) = training, testing
    (n_classes, n_folds), n = counts.shape, len(tested)
    shares, sizes, dofs = np.zeros_like(counts), np.zeros(n_folds), np.ones(n_folds)
    for c in range(n_classes):
        for fold in range(n_folds):
            if counts[c, fold]:
                shares[c, fold] = 1 / counts[c, fold]
                sizes[fold] += counts[c, fold]
                dofs[fold] += counts[c, fold] - 1
    # A row for each class's sum, and a last one for the squares.
    in_cells, sums = np.empty((n_classes + 1, cells.max() + 1)), np.empty((n_classes + 1, n_folds))
    cell_squares, squares = in_cells[n_classes], sums[n_classes]
    explained, overall = np.empty(n_folds), np.empty(n_folds)
    means, precisions = np.empty(counts.shape, np.float32), np.empty(n_folds, np.float32)
    values, sample_precisions = np.empty(n, np.float32), np.empty(n, np.float32)
    classes = codes[trained].astype(np.uint32)
    for v in range(len(columns)):
        x = columns[v]
        in_cells[:], explained[:], overall[:] = 0, 0, 0
        for i in range(len(trained)):
            value = np.float64(x[trained[i]])
            in_cells[classes[i], cells[i]] += value
            cell_squares[cells[i]] += value**2
        _sum_folds(in_cells, left_out, sums)
        for c in range(n_classes):
            for fold in range(n_folds):
                means[c, fold] = sums[c, fold] * shares[c, fold]
                explained[fold] += sums[c, fold] ** 2 * shares[c, fold]
                overall[fold] += sums[c, fold]
        whole = cell_squares.sum()
        for fold in range(n_folds):
            size = max(sizes[fold], 1)
            total = (squares[fold] - overall[fold] ** 2 / size) / size
            variance = (squares[fold] - explained[fold] + total) / dofs[fold]
            precisions[fold] = 1 / variance if total > 1e-12 * whole else 0
        for i in range(n):
            values[i], sample_precisions[i] = x[tested[i]], precisions[folds[i]]
        for c in range(n_classes):
            own, mean = terms[v, c * n : (c + 1) * n], means[c]
            for i in range(n):
                m = mean[folds[i]]
                own[i] = (values[i] - np.float32(0.5) * m) * m * sample_precisions[i]
