"""Numbers and angles: the error and the time beside RidgeCV, and false positives under drift."""

import os
import tempfile
from collections import defaultdict
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import fmridecode
from benchmarks import designs
from benchmarks.measure import real_data, timed
from fmridecode.decode.numbers import as_numbers, as_vectors
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.engine import pose
from fmridecode.evaluate.methods.numbers import EnsembleNumbers, LinearNumbers
from fmridecode.evaluate.metrics import number_scores
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.centring import centred
from fmridecode.features.maps import MapFeatures
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import subject_problem
from fmridecode.settings.commands import WithinSettings, resolve
from fmridecode.stats.null import full_null, significant

HEADER = "| Case | Decoder | Result |"
N_SUBJECTS = int(os.environ.get("N_SUBJECTS", 200))
DECODERS = os.environ.get("DECODERS", "ensemble linear").split()
METHODS = {"ensemble": EnsembleNumbers(), "linear": LinearNumbers()}
N_RUNS, N_TRIALS = 6, 16
N_PERMUTATIONS = 1000  # The peer is timed on one labelling, and scaled to these.
RAMP = np.linspace(-1, 1, N_TRIALS) / np.linspace(-1, 1, N_TRIALS).std()
COURSES = {
    "ramp": lambda rng: RAMP,
    "ramp plus noise": lambda rng: RAMP + rng.normal(size=N_TRIALS),
    "faint ramp plus noise": lambda rng: 0.3 * RAMP + rng.normal(size=N_TRIALS),
    "random walk": lambda rng: rng.normal(size=N_TRIALS).cumsum(),
}


def real():
    for name, column, period in [
        ("finger-speed/maps.tsv", "presses", None),
        ("memory/one-item.tsv", "angle", 360),
    ]:
        path, found = real_data() / name, {decoder: [] for decoder in ["RidgeCV", *DECODERS]}
        for _, rows in pd.read_csv(path, sep="\t").groupby("subject"):
            maps = nib.load(path.parent / rows["path"].iloc[0]).get_fdata(dtype=np.float32)
            X = maps.reshape(-1, maps.shape[-1]).T[rows["volume"]]
            X = X[:, np.isfinite(X).all(axis=0) & X.any(axis=0)]
            numbers, runs = rows[column].to_numpy(float), rows["run"].to_numpy()
            found["RidgeCV"].append(_peer(X, numbers, runs, period))
            for decoder in DECODERS:
                found[decoder].append(_ours(X, numbers, runs, period, decoder))
        for decoder, rows in found.items():
            table = pd.DataFrame(rows)
            yield (
                f"| {name} | {decoder} | score {table['score'].mean():.3f}, error "
                f"{table['mae'].mean():.2f} ({', '.join(table['mae'].map('{:.2f}'.format))}), "
                f"{table['seconds'].sum():.1f} s with its test |"
            )


def _peer(X, numbers, runs, period):
    X, peer = centred(X, runs), RidgeCV(np.logspace(-2, 6, 9))
    vectors = as_vectors(numbers, period)
    seconds, fitted = timed(
        lambda: cross_val_predict(peer, X, vectors, groups=runs, cv=LeaveOneGroupOut())
    )
    row, _ = number_scores(numbers, as_numbers(fitted.reshape(vectors.shape), period), period)
    return row | {"seconds": seconds * (1 + N_PERMUTATIONS)}


def _ours(X, numbers, runs, period, decoder):
    given = fmridecode.from_arrays(X, pd.DataFrame({"condition": numbers, "run": runs}))
    seconds, result = timed(
        lambda: fmridecode.within(given, continuous=True, period=period, decoder=decoder, jobs=1)
    )
    return result.scores.iloc[0].to_dict() | {"seconds": seconds}


def _p_value(drawn, numbers, decoder, seed):
    """The steps of `within` that lead to a p-value, without its maps and tables."""
    rows = drawn.partition.rows.assign(condition=numbers.astype(str))
    features = MapFeatures(rows, drawn.features.patterns, drawn.features.space)
    problem, _ = pose(features, Analysis(continuous=True).split(rows, []), True, [])
    partition, method = problem.partition, METHODS[decoder]
    tests = SubjectTests.plan(str(seed), partition, 199, 0)
    if not len(tests.labellings):
        return np.nan
    tests = tests.staged(problem, [method], True, np.random.default_rng(seed))
    if forward := tests.forward_of(method):
        return forward.null(partition, method.run(problem, forward.folds, partition.codes)).p_value
    observed, *null = method.null(problem, np.vstack([partition.codes, tests.labellings]))
    return full_null(observed, np.array(null)).p_value


def _false_positives(case, draw):
    """Each subject's voxels serve every course of the number, of which they know nothing."""
    rng, found = np.random.default_rng(1), defaultdict(list)
    for subject in range(N_SUBJECTS):
        drawn = draw(rng)
        for name, course in COURSES.items():
            numbers = np.concatenate([course(rng) for _ in range(N_RUNS)])
            for decoder in DECODERS:
                found[name, decoder].append(_p_value(drawn, numbers, decoder, subject))
    for (name, decoder), p_values in found.items():
        yield (
            f"| {case}, {name} | {decoder} | p ≤ 0.05 in {significant(np.array(p_values)).sum()} "
            f"of {N_SUBJECTS}; {np.isnan(p_values).sum()} have no p-value |"
        )


def _arrays(fading, rng):
    """Voxels walk at random. A `fading` response comes with onsets, which the control needs."""
    noise = rng.normal(size=(2, N_RUNS, N_TRIALS, 40))
    values = noise[0] + 0.5 * noise[1].cumsum(axis=1)
    values -= fading * np.outer(RAMP, rng.normal(0.5, 0.5, 40))
    runs = np.arange(N_RUNS).repeat(N_TRIALS)
    onsets = {"onset": np.tile(12.0 * np.arange(N_TRIALS), N_RUNS)} if fading else {}
    X = values.reshape(len(runs), -1)
    return designs.problem_of(X, np.arange(len(runs)) % 2, runs, **onsets)


def _bids(fading, rng):
    onsets = 10 + 8.0 * np.arange(N_TRIALS)
    events = designs.timed(["item"] * N_TRIALS, onsets, 2.0).assign(place=range(N_TRIALS))
    pattern = designs.patterns(rng, ["item"], 5)["item"]
    evoked = {place: (1 - fading * RAMP[place]) * pattern for place in range(N_TRIALS)}
    settings = resolve(WithinSettings, {"target": "place", "continuous": True})
    with tempfile.TemporaryDirectory() as folder:
        designs.write_subject(folder, "01", [events] * N_RUNS, evoked, rng, column="place")
        source = open_input(folder, settings, None)
        return subject_problem(source, "sub-01", settings, [])[0]


def drifting():
    yield from _false_positives("Arrays", partial(_arrays, 0))


def adapting():
    yield from _false_positives("Arrays, adapting", partial(_arrays, 1))


def bids():
    yield from _false_positives("BIDS", partial(_bids, 0))


def bids_adapting():
    yield from _false_positives("BIDS, adapting", partial(_bids, 0.3))


CASES = [real, drifting, adapting, bids, bids_adapting]
