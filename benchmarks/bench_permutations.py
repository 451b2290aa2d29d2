"""Permutation tests beside scikit-learn's, and their false positives on simulated noise."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import LeaveOneGroupOut, permutation_test_score
from sklearn.svm import LinearSVC

import fmridecode
from benchmarks.designs import problem_of
from benchmarks.measure import real_data, row, timed
from fmridecode.data.run import Design, Recording, Run
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.engine import evaluate, pose
from fmridecode.evaluate.methods import Budget, method_named
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.cleaning import design_cutoff
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures
from fmridecode.stats.null import full_null
from fmridecode.stats.relabelling import shuffled

PEER_PERMUTATIONS = 19
DATASETS = 400
# Each run's order (None: shuffled anew), seconds between onsets, duration, runs.
DESIGNS = {
    "4 x 2 shuffled blocks": (None, 24, 12, 4),
    "8 blocks in a fixed order": ("ABCDEFGH", 24, 12, 6),
    "alternating blocks": ("AB" * 4, 24, 12, 4),
    "alternating blocks, 2 runs": ("AB" * 8, 24, 12, 2),
    "rapid trials in a fixed cycle": ("ABCD" * 10, 3, 1, 4),
    "rapid trials in fixed pairs": ("AABB" * 10, 3, 1, 4),
    "trials in fixed streaks of 5": ("AAAAABBBBB" * 3, 6, 1, 4),
    "rapid oddballs in a fixed order": ("AAABAAAAABAABAAAAAABAAAB" * 2, 2.5, 0.2, 3),
}


def _space(n_voxels):
    return VolumeSpace.from_mask(np.ones((n_voxels, 1, 1)), np.eye(4))


def _tested(problem, seed=0, decoder="linear"):
    """Without the control for the place in the run, which would forbid most of these tests."""
    partition = problem.partition
    labellings = partition.relabellings(1000, np.random.default_rng(seed))
    tests = SubjectTests(partition, labellings, 0, None, True)
    methods = [method_named(decoder, decoder, Budget())]
    return evaluate("a", problem, methods, tests)[0].scores.iloc[0]


def speed():
    for n_voxels, n_classes, repeats, n_runs in [
        (100, 2, 4, 6),
        (530, 8, 1, 12),
        (20_000, 4, 2, 8),
        (1000, 2, 62, 3),
    ]:
        rng = np.random.default_rng(n_voxels)
        y = rng.permuted(np.tile(np.arange(n_classes), (n_runs, repeats)), axis=1).ravel()
        runs = np.repeat(np.arange(n_runs), n_classes * repeats)
        X = rng.normal(size=(len(y), n_voxels)) + 0.1 * rng.normal(size=(n_classes, n_voxels))[y]
        ours, scores = timed(lambda X=X, y=y, runs=runs: _tested(problem_of(X, y, runs)), 2)
        given = {"groups": runs, "cv": LeaveOneGroupOut(), "n_permutations": PEER_PERMUTATIONS}
        peer, found = timed(
            lambda X=X, y=y, g=given: permutation_test_score(LinearSVC(), X, y, **g)
        )
        yield row(
            f"1,000 permutations, {len(y)} x {n_voxels:,}, {n_classes} classes (simulated)",
            ours,
            peer * 1001 / (PEER_PERMUTATIONS + 1),
            f"ridge, accuracy {scores['accuracy']:.2f}; LinearSVC "
            f"{found[0]:.2f}, timed on {PEER_PERMUTATIONS} permutations and scaled",
        )


def _noise(order, spacing, duration, n_runs, rng):
    """AR(1) noise of 0.6 at a TR of 2 s, through the cleaning and pooling of `within`."""
    runs, space = [], _space(60)
    for run in range(n_runs):
        labels = list(order) if order else rng.permutation(list("ABCD" * 2))
        onsets = 10.0 + spacing * np.arange(len(labels))
        events = {"onset": onsets, "duration": duration, "condition": labels, "decoded": True}
        n = int(onsets[-1] / 2) + 16
        design = Design(
            str(run), "", 2, 0, np.ones(n, bool), np.empty((n, 0)), pd.DataFrame(events)
        )
        signal = lfilter([1], [1, -0.6], rng.normal(size=(n + 20, len(space))), axis=0)[20:]
        runs.append(Run(design, signal.astype(np.float32)))
    trials, _ = find_trials([run.design for run in runs], 9)
    recording = Recording("a", runs, space)
    features = WindowFeatures(recording, trials, 9, design_cutoff([run.design for run in runs]))
    return pose(features, Analysis().split(features.rows.assign(source=""), []), True, [])[0]


def _shuffled_p(problem, observed, rng):
    """The usual test, which shuffles freely within runs."""
    labellings = shuffled(problem.partition.codes, problem.partition.runs, 199, rng)
    return full_null(observed, Linear().null(problem, labellings)).p_value


def false_positives():
    for name, design in DESIGNS.items():

        def outcome(seed, design=design):
            rng = np.random.default_rng(seed)
            features = _noise(*design, rng)
            found = _tested(features, seed)
            freely = _shuffled_p(features, found["balanced_accuracy"], rng)
            covered = found["ci_low"] <= found["chance"] <= found["ci_high"]
            return found["p_value"] < 0.05, freely < 0.05, covered

        cost, rates = timed(lambda: np.mean([outcome(seed) for seed in range(DATASETS)], axis=0))
        remarks = "p < 0.05 in {:.1%} (free shuffle: {:.1%}); interval holds chance in {:.1%}"
        yield row(
            f"{DATASETS} null datasets, {name} (simulated)", cost, None, remarks.format(*rates)
        )


def haxby():
    def run(**options):
        return fmridecode.within(real_data() / "haxby-slice", decoder="linear", jobs=1, **options)

    tested, untested = timed(run, 3)[0], timed(lambda: run(permutations=0), 3)[0]
    yield row("What the default test adds to `within` on the Haxby slice", tested - untested)


CASES = [speed, haxby, false_positives]
