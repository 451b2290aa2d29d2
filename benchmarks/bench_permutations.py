"""Permutation tests beside scikit-learn's, and their false positives on simulated noise."""

from functools import partial
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import LeaveOneGroupOut, permutation_test_score
from sklearn.svm import LinearSVC

import fmridecode
from benchmarks.designs import cued, patterns, problem_of, unequal_durations, write_subject
from benchmarks.measure import real_data, row, timed
from fmridecode.data.run import Design, Recording, Run
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.engine import Slice, evaluate, pose
from fmridecode.evaluate.forward import Forward
from fmridecode.evaluate.methods import Budget, Problem, method_named
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.cleaning import design_cutoff
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import subject_problem
from fmridecode.settings.commands import WithinSettings, resolve
from fmridecode.stats.null import full_null, significant
from fmridecode.stats.relabelling import shuffled

PEER_PERMUTATIONS = 19
N_VOXELS, AT_ONCE = 60, 20
DATASETS, FORWARD_DATASETS, POWER_DATASETS = 400, 1000, 200
# Classes, maps of each in a run, runs, and the signal's size in 100 voxels of unit noise.
SIGNALS = [
    (2, 1, 6, 0.33),
    (2, 1, 8, 0.28),
    (2, 1, 12, 0.23),
    (4, 2, 4, 0.17),
    (2, 10, 2, 0.16),
    (8, 1, 6, 0.17),
]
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


class _Forward(Linear):
    """Ridge regression with the test that other decoders get."""

    def is_cheap(self, partition):
        return False


LINEAR = Linear()
FORWARD = {"ridge": _Forward("ridge"), "ensemble": method_named("ensemble", "ensemble", Budget())}


def _tested(problem, seed=0, method=LINEAR, n_refits=0, slices=()):
    """Without the control for the place in the run, which would forbid most of these tests."""
    partition, rng = problem.partition, np.random.default_rng(seed)
    tests = SubjectTests(partition, partition.relabellings(1000, rng), n_refits, None, True)
    tests = tests.staged(problem, [method], True, rng)
    scores = evaluate("a", problem, [method], tests, slices)[0].scores
    return scores if slices else scores.iloc[0]


def _forward_p(problem, seed, methods, n_datasets):
    """The forward tests alone, which need no score, of datasets that lie side by side."""
    forward = Forward.plan(problem, True, 1000, np.random.default_rng(seed))
    numbers, partition = range(len(forward.folds)), problem.partition
    for columns in np.split(np.arange(len(problem.features.space)), n_datasets):
        own = Problem(problem.features.select(columns), partition)
        stages = (forward.predict(method, numbers, own) for method in methods.values())
        yield [forward.null(partition, outcomes).p_value for outcomes in stages]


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


def _noise(order, spacing, duration, n_runs, rng, n_voxels=N_VOXELS):
    """AR(1) noise of 0.6 at a TR of 2 s, through the cleaning and pooling of `within`."""
    runs, space = [], _space(n_voxels)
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


def _from_files(events, evoking, common, rng):
    """Four runs in which A and B do not differ, though the responses of `evoking` are strong."""
    with TemporaryDirectory() as folder:
        evoked = patterns(rng, evoking, 5, common)
        write_subject(folder, "01", [events(rng) for _ in range(4)], evoked, rng)
        settings = resolve(WithinSettings, {"conditions": ["A", "B"]})
        return subject_problem(open_input(folder, settings), "sub-01", settings, [])[0]


# How to draw null data, and how many independent datasets of one order a draw holds.
NULLS = {
    **{
        name: (partial(_noise, *design, n_voxels=N_VOXELS * AT_ONCE), AT_ONCE)
        for name, design in DESIGNS.items()
    },
    "a cue before each trial": (partial(_from_files, cued, ["cue A", "cue B"], False), 1),
    "unequal durations": (partial(_from_files, unequal_durations, "AB", True), 1),
}


def _rates(outcome, count):
    """The cost of `count` draws, and how often each of an `outcome`'s p-values is significant."""
    return timed(lambda: significant(np.vstack([outcome(s) for s in range(count)])).mean(axis=0))


def forward_false_positives(count=FORWARD_DATASETS, methods=FORWARD):
    for name, (draw, at_once) in NULLS.items():

        def outcome(seed, draw=draw, at_once=at_once):
            problem = draw(np.random.default_rng([seed, 1]))
            return list(_forward_p(problem, seed, methods, at_once))

        cost, rates = _rates(outcome, count // at_once)
        found = ", ".join(f"{n} {rate:.1%}" for n, rate in zip(methods, rates, strict=True))
        yield row(f"{count} null datasets, {name} (simulated)", cost, None, f"p ≤ 0.05: {found}")


def _maps(n_classes, repeats, n_runs, signal, seed):
    rng = np.random.default_rng([seed, 2])
    y = rng.permuted(np.tile(np.arange(n_classes), (n_runs, repeats)), axis=1).ravel()
    X = rng.normal(size=(len(y), 100)) + signal * rng.normal(size=(n_classes, 100))[y]
    return problem_of(X, y, np.arange(len(y)) // (n_classes * repeats), centre_runs=True)


def forward_power(count=POWER_DATASETS, names=("ridge",)):
    """`ensemble` can be named too, but its refits take hours."""
    for design, name in product(SIGNALS, names):

        def outcome(seed, design=design, method=FORWARD[name]):
            problem = _maps(*design, seed)
            return [_tested(problem, seed, method, n)["p_value"] for n in (0, 199)]

        cost, rates = _rates(outcome, count)
        what = "{} classes x {} maps x {} runs".format(*design)
        remarks = "p ≤ 0.05: forward {:.1%}, 199 refits {:.1%}".format(*rates)
        yield row(f"{count} datasets, {name}, {what} (simulated)", cost, None, remarks)


def forward_regions(count=FORWARD_DATASETS):
    """The regions overlap, so that their tests are neither independent nor the same."""
    slices = [Slice({"roi": first}, np.arange(first, first + 30)) for first in range(0, 71, 10)]
    for design in [(2, 1, 12), (4, 2, 4)]:

        def outcome(seed, design=design):
            scores = _tested(_maps(*design, 0, seed), seed, FORWARD["ridge"], slices=slices)
            return scores["p_corrected"].min()

        cost, (rate,) = _rates(outcome, count)
        what = "{} classes x {} maps x {} runs".format(*design)
        remarks = f"corrected p ≤ 0.05 in any of {len(slices)} regions: {rate:.1%}"
        yield row(f"{count} null datasets, {what} (simulated)", cost, None, remarks)


def haxby():
    def run(**options):
        return fmridecode.within(real_data() / "haxby-slice", decoder="linear", jobs=1, **options)

    tested, untested = timed(run, 3)[0], timed(lambda: run(permutations=0), 3)[0]
    yield row("What the default test adds to `within` on the Haxby slice", tested - untested)


CASES = [speed, haxby, false_positives, forward_false_positives, forward_power, forward_regions]
