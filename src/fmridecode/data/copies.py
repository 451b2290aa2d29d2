"""Finding data that are there twice, and would be both training and test data.

Honest repeats share their signal, and copies their noise as well. So a pair is a copy when it is
far more alike than other repeats are, and than chance allows among so many pairs.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import scipy

from fmridecode.data.run import Run
from fmridecode.data.samples import Samples
from fmridecode.data.spill import Matrix
from fmridecode.errors import InputError
from fmridecode.parallel import each

_CHANCE = 1e-6  # of calling any pair of unrelated maps a copy
_ROUNDING = 3e-4  # of the usual difference between maps; enough for a file of 16-bit integers
_NEARER = 0.4  # a changed copy lies within this share of the distance to the next map
_NEARER_ALONE = 0.1  # and within this share of other pairs' distance, where there is no next
_SHARED_NOISE = 0.15  # the least correlation between the noise of a run and of its copy
_FEW_COLUMNS = 4  # on so few voxels, unrelated maps are proportional by chance
_SKETCH = 96  # random projections that stand for a map
_RUN_COLUMNS = 256  # voxels that stand for a run
_ROWS_AT_ONCE = 128
_COLUMNS_AT_ONCE = 4096
_BUCKET, _ROUNDS = 512, 12

Pair = tuple[int, int]


def refuse_copied_runs(runs: Sequence[Run]) -> None:
    """Refuse a run that repeats another, even rescaled, cropped, smoothed or denoised."""
    if pair := copied_run(runs):
        later, earlier = (runs[index].design.source for index in pair)
        raise InputError(
            f"{later} is a copy of {earlier}, or another version of the same scan: they share "
            "their noise, so it would be both training and test data. Keep one version of each run."
        )


def refuse_copied_maps(samples: Samples) -> None:
    """Refuse a map that repeats one of another run, even rescaled or slightly changed."""
    rows = samples.rows
    weights = column_weights([np.ptp(samples.values, axis=0)])
    if pair := copied_map([samples.values], weights, rows["run"], rows["condition"]):
        copy, original = (f"{rows['source'].iloc[i]} in run {rows['run'].iloc[i]}" for i in pair)
        raise InputError(
            f"{copy} is a copy of {original}, up to scale, baseline and small changes, so it "
            "would be both training and test data. Keep one."
        )


def copied_run(runs: Sequence[Run]) -> Pair | None:
    """The positions of a run and of an earlier one with the same noise, at any shift in time."""
    if len(runs) < 2:
        return None
    columns = _sampled_columns(runs)
    changes = [_changes(run, columns) for run in runs]
    shortest = min(map(len, changes))
    if not shortest or not len(columns):
        return None
    # With fewer voxels than conditions no noise can be set apart, but a plain copy still shows.
    starts = _unit(np.array([own[:shortest].ravel() for own in changes]))
    nearest, distances = _neighbours(starts, np.arange(len(runs)))
    if starts.shape[1] > _FEW_COLUMNS and distances[:, 0].min() < _ROUNDING / 10:
        return _closest(nearest, distances[:, 0])

    counts = [run.design.events["condition"].nunique() for run in runs]
    noises, freedom = zip(*map(_noise, changes, counts), strict=True)
    later, earlier = np.tril_indices(len(runs), -1)
    shared = _best_correlations(noises)[later, earlier]
    by_chance = 8 / np.sqrt(np.minimum.outer(freedom, freedom)[later, earlier].clip(min=1))
    best = int(np.argmax(shared - by_chance))
    usual = np.median(np.delete(shared, best)) if len(shared) > 1 else 0.0
    if shared[best] > max(_SHARED_NOISE, by_chance[best], min(usual / _NEARER, 0.7)):
        return int(later[best]), int(earlier[best])
    return None


def copied_map(
    parts: Sequence[Matrix], weights: np.ndarray, sets: Sequence[object], names: Sequence[str]
) -> Pair | None:
    """A row of the stacked finite `parts`, and an earlier one of another set that it copies.

    `sets` has each row's run or subject, and `names` its condition, or "" if it has none.
    """
    rows = pd.DataFrame({"set": pd.factorize(pd.Series(sets))[0], "name": list(names)})
    owners = rows["set"].to_numpy()
    if rows["set"].nunique() < 2:
        return None
    if len(weights) <= _FEW_COLUMNS:
        return _equal_rows(np.vstack([np.asarray(part) for part in parts]), owners)
    sketches = _sketches(parts, weights)
    varying = sketches.any(axis=1, keepdims=True)
    centred = (sketches - pd.DataFrame(sketches).groupby(owners).transform("mean").values) * varying
    differences = pd.Series(np.linalg.norm(centred, axis=1)).groupby(owners).transform("median")
    dimensions = min(len(weights) - 2, _SKETCH - 1)

    # The centred maps show a set to which a baseline image was added.
    for points in (sketches, centred):
        sizes = np.linalg.norm(points, axis=1)
        nearest, distances = _neighbours(_unit(points), owners)
        first = distances[:, 0]
        second = np.minimum(distances[:, 1], distances[nearest, 1])
        spread = (differences.to_numpy() / sizes.clip(min=1e-300)).clip(max=1)
        rounding = np.minimum(_ROUNDING * spread, _unlikely(len(rows), dimensions))
        # Where a third map is as near, these are repeats with hardly any noise.
        copied = (first < 1e-12) | (first < rounding) & (
            first < np.fmax(second / 3, rounding / 100)
        )
        if points is sketches:
            copied |= _stand_out(rows, sizes, nearest, distances, dimensions)
        if copied.any():
            return _closest(nearest, np.where(copied, first, np.inf))
    return None


def column_weights(spreads: Iterable[np.ndarray]) -> np.ndarray:
    """Weights that tame outlier voxels, which would make any two maps look alike."""
    excesses = (spread.astype(float) / typical(spread) for spread in spreads)
    return 1 / reduce(np.maximum, excesses, np.ones(1))


def typical(sizes: np.ndarray) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else np.inf


def column_chunks(n_columns: int) -> Iterator[slice]:
    return (slice(i, i + _COLUMNS_AT_ONCE) for i in range(0, n_columns, _COLUMNS_AT_ONCE))


def _stand_out(
    rows: pd.DataFrame,
    sizes: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
    dimensions: float,
) -> np.ndarray:
    """A mask of the maps that are far nearer to their neighbour than repeats are to each other."""
    first, second, third = distances.T
    known = np.isfinite(third) & (second > 0)
    if known.any():
        # Maps that vary along few directions, such as an angle's, come close by chance. The
        # ratio of successive neighbours' distances tells how many directions there are.
        growth = np.median(np.log(third[known] / second[known]))
        dimensions = min(dimensions, np.log(2) / max(growth, 1e-9))
    unlikely = _unlikely(len(rows), dimensions)

    everywhere = rows.groupby("name")["set"].transform("size")
    repeats = everywhere - rows.groupby(["name", "set"])["set"].transform("size")
    repeats = repeats.where(rows["name"] != "", 0).to_numpy()
    has_next = np.maximum(repeats, repeats[nearest]) > 1
    next_one = np.minimum(second, second[nearest])
    near = has_next & np.isfinite(next_one) & (first < min(_NEARER, unlikely) * next_one)

    paired = (repeats > 0) & np.isfinite(first)
    if paired.any():
        # A strong response is at a small angle to its repeat, but no nearer than a weak one.
        scaled = sizes / pd.Series(sizes).groupby(rows["set"]).transform(typical).to_numpy()
        gaps = np.where(paired, first, 0) * np.maximum(scaled, scaled[nearest])
        limit = min(_NEARER_ALONE, unlikely)
        small_angle = first < limit * np.median(first[paired])
        near |= paired & ~has_next & small_angle & (gaps < limit * np.median(gaps[paired]))
    return near


def _unlikely(n_maps: int, dimensions: float) -> float:
    """The share of the usual distance within which no two of so many maps come by chance."""
    return float((_CHANCE / n_maps**2) ** (1 / dimensions))


def _closest(nearest: np.ndarray, distances: np.ndarray) -> Pair:
    row = int(distances.argmin())
    return max(row, int(nearest[row])), min(row, int(nearest[row]))


def _equal_rows(values: np.ndarray, owners: np.ndarray) -> Pair | None:
    _, firsts, kinds = np.unique(values, axis=0, return_index=True, return_inverse=True)
    originals = firsts[kinds.ravel()]
    copied = (owners != owners[originals]) & (np.ptp(values, axis=1) > 0)
    return _closest(originals, ~copied) if copied.any() else None


def _sketches(parts: Sequence[Matrix], weights: np.ndarray) -> np.ndarray:
    """Short random projections, which keep angles and ignore offsets. Zero for a flat map."""
    projection = np.random.default_rng(0).normal(size=(len(weights), min(len(weights), _SKETCH)))
    if len(weights) <= _COLUMNS_AT_ONCE:  # longer columns are as good as orthogonal
        projection = np.linalg.qr(projection)[0]
    projection *= weights[:, None]
    projection -= np.outer(weights**2, projection.sum(axis=0) / np.sum(weights**2))

    def sketch(part: Matrix) -> np.ndarray:
        values = np.asarray(part)
        blocks = np.array_split(values, len(values) // _BUCKET + 1)
        chunks = list(column_chunks(len(weights)))
        products = [reduce(np.add, (b[:, c] @ projection[c] for c in chunks)) for b in blocks]
        return np.vstack(products) * (np.ptp(values, axis=1) > 0)[:, None]

    return np.vstack(list(each(sketch, parts)))


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-300)


def _neighbours(points: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit vector's nearest of another owner, and its distances to the nearest three.

    The sign of a vector does not count. Where there is no such neighbour, the distance is infinite.
    """
    nearest = np.arange(len(points))
    distances = np.full((len(points), 3), np.inf)
    present = np.flatnonzero(points.any(axis=1))
    pieces = (
        (candidates[first : first + _ROWS_AT_ONCE], candidates)
        for candidates in _buckets(points, present)
        for first in range(0, len(candidates), _ROWS_AT_ONCE)
    )
    for bucket, candidates in pieces:
        own, others = points[bucket], points[candidates]
        likeness = np.abs(own @ others.T)
        likeness[owners[bucket, None] == owners[candidates]] = -1
        best = likeness.argmax(axis=1)
        # Formed, since the root of one less a cosine would have only half of the digits.
        signs = np.where(np.einsum("ij,ij->i", own, others[best]) < 0, -1, 1)
        gaps = np.linalg.norm(own - signs[:, None] * others[best], axis=1)
        top = np.empty((len(bucket), 3))
        for rank in range(3):
            places = np.arange(len(bucket)), likeness.argmax(axis=1)
            top[:, rank] = likeness[places]
            likeness[places] = -1
        found = np.where(top < 0, np.inf, np.sqrt(2 * (1 - top).clip(min=0)))
        found[:, 0] = np.where(top[:, 0] < 0, np.inf, gaps)
        closer = found[:, 0] < distances[bucket, 0]
        # A neighbour that an earlier bucket found, and that this one lacks, is the second now.
        displaced = np.maximum(found[:, 0], distances[bucket, 0])
        displaced[nearest[bucket] == candidates[best]] = np.inf
        found[:, 1] = np.minimum(found[:, 1], displaced)
        nearest[bucket[closer]] = candidates[best[closer]]
        distances[bucket] = np.minimum(distances[bucket], found)
    return nearest, distances


def _buckets(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of rows, such that two that nearly coincide meet in some set. Linear in their number."""
    if len(rows) <= _BUCKET * _ROUNDS // 2:
        if len(rows):
            yield rows
        return
    rng = np.random.default_rng(0)
    for _ in range(_ROUNDS):
        heights = np.abs(points @ rng.normal(size=(points.shape[1], 16)))[rows]
        order = np.lexsort((heights > np.median(heights, axis=0)).T)
        yield from np.array_split(rows[order], len(rows) // _BUCKET)


def _sampled_columns(runs: Sequence[Run]) -> np.ndarray:
    """Evenly spread voxels that are finite and vary in every run."""
    n_columns = runs[0].signal.shape[1]
    columns = np.arange(0, n_columns, max(n_columns // (8 * _RUN_COLUMNS), 1))
    for run in runs:
        spread = np.ptp(run.signal[np.ix_(run.design.steady, columns)], axis=0)
        columns = columns[np.isfinite(spread) & (spread > 0)]
    return columns[np.linspace(0, len(columns) - 1, min(len(columns), _RUN_COLUMNS)).astype(int)]


def _changes(run: Run, columns: np.ndarray) -> np.ndarray:
    """Steps between volumes, in each voxel's own scale. They hold little drift or response."""
    steady = run.design.steady
    steps = np.diff(run.signal[:, columns].astype(float), axis=0)
    steps[~(steady[1:] & steady[:-1])] = 0
    return _unit(steps.T).T


def _noise(changes: np.ndarray, n_conditions: int) -> tuple[np.ndarray, int]:
    """Whitened changes with a mean square of one per volume, and their degrees of freedom.

    The strongest components go, as many as the task could evoke. All others count alike, so no
    response, however strong, outweighs the noise.
    """
    left, singular, right = np.linalg.svd(changes, full_matrices=False)
    rank = int(np.sum(singular > 1e-5 * singular[0]))
    evoked = n_conditions + 1 + min(2 * n_conditions, rank // 8)
    if evoked >= rank:
        return np.zeros_like(changes), 0
    noise = left[:, evoked:rank] @ right[evoked:rank] * np.sqrt(len(changes) / (rank - evoked))
    return noise, (rank - evoked) * max(changes.shape)


def _best_correlations(noises: Sequence[np.ndarray]) -> np.ndarray:
    """(n_runs, n_runs) correlations at the best shift, over the length of the shorter run."""
    lengths = np.array([len(noise) for noise in noises])
    size = scipy.fft.next_fast_len(2 * int(lengths.max()), real=True)
    spectra = np.stack(
        [scipy.fft.rfft(noise.astype(np.float32), size, axis=0) for noise in noises], 1
    )
    best = np.zeros((len(noises), len(noises)))
    for run in range(1, len(noises)):
        cross = spectra[:, :run] @ spectra[:, run, :, None].conj()
        best[run, :run] = np.abs(scipy.fft.irfft(cross[..., 0], size, axis=0)).max(axis=0)
    return best / np.minimum.outer(lengths, lengths)
