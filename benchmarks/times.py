"""Family-wise false positives over times, in simulated subjects with one response to all trials.

python benchmarks/times.py [DRAWS]
"""

import sys

import numpy as np
import pandas as pd
from scipy import signal

from fmridecode.data.run import Design, Recording, Run
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.engine import evaluate, pose, slices_of
from fmridecode.evaluate.methods import Budget, method_named
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import add_group_tests
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.response import responses
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures
from fmridecode.parallel import workers

SPACE = VolumeSpace.from_mask(np.ones((4, 4, 2), bool), np.eye(4))
TIMES = (-2.0, 0.0, 3.0, 6.0, 9.0)
N_RUNS, N_TRIALS, N_VOLUMES, N_SUBJECTS = 4, 16, 80, 6


def run(rng: np.random.Generator, name: str, pattern: np.ndarray) -> Run:
    """The classes last 1 and 3 s, and the response is a second late."""
    conditions = rng.permutation(np.tile(["a", "b"], N_TRIALS // 2))
    onsets = 8 + 8 * np.arange(N_TRIALS) + rng.uniform(0, 2, N_TRIALS)
    durations = np.where(conditions == "a", 1.0, 3.0)
    events = pd.DataFrame({"onset": onsets, "duration": durations, "condition": conditions})
    steady, confounds = np.ones(N_VOLUMES, bool), np.empty((N_VOLUMES, 0))
    design = Design(name, name, 2.0, 0.0, steady, confounds, events.assign(decoded=True))
    values = signal.lfilter([1], [1, -0.4], rng.normal(size=(N_VOLUMES, len(SPACE))), axis=0)
    values += np.outer(responses(onsets + 1, durations, design.frame_times).sum(axis=1), pattern)
    return Run(design, values.astype(np.float32))


def subject(rng: np.random.Generator, name: str, decoders: list[str], count: int) -> Evaluation:
    pattern = 2 * rng.normal(size=len(SPACE))
    runs = [run(rng, str(number), pattern) for number in range(N_RUNS)]
    trials, _ = find_trials([own.design for own in runs], 9, "auto", TIMES)
    features = WindowFeatures(Recording(name, runs, SPACE), trials, 9, 128.0, timed=True)
    problem, _ = pose(features, Analysis().split(features.rows, []), True, [])
    methods = [method_named(own, own, Budget(1, "short", 1, 2, 0)) for own in decoders]
    tests = SubjectTests.none(problem.partition)
    if count:
        tests = SubjectTests.plan(name, problem.partition, count, 0, 0, False)
        tests = tests.staged(problem, methods, True, rng)
    return evaluate(name, problem, methods, tests, slices_of({}, TIMES))[0]


def passed(table: pd.DataFrame) -> pd.Series:
    return table.groupby("method")["p_corrected"].min() <= 0.05


def main(n_draws: int) -> None:
    rng, own, groups, means = np.random.default_rng(0), [], [], []
    for draw in range(n_draws):
        group = subject(rng, f"{draw}", ["ensemble", "linear"], 199)
        own.append(passed(group.scores))
        for number in range(1, N_SUBJECTS):
            group.extend(subject(rng, f"{draw}-{number}", ["linear"], 0))
        add_group_tests(group, {})
        groups.append(passed(group.tables["group"]))
        means.append(group.tables["group"].set_index("time")["score"])
        if draw % 20 == 19:
            shares = pd.DataFrame(own).mean().to_dict(), pd.DataFrame(groups).mean().to_dict()
            print(draw + 1, "draws; subject, group:", *shares, flush=True)
    print("Mean score by time:", pd.DataFrame(means).mean().round(3).to_dict())


if __name__ == "__main__":
    with workers(1, None):
        main(int(sys.argv[1]) if sys.argv[1:] else 200)
