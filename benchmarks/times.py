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
N_RUNS, N_TRIALS, N_VOLUMES, N_SUBJECTS = 4, 16, 80, 8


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


def subject(rng: np.random.Generator, name: str) -> Evaluation:
    pattern = 2 * rng.normal(size=len(SPACE))
    runs = [run(rng, str(number), pattern) for number in range(N_RUNS)]
    trials, _ = find_trials([own.design for own in runs], 9, "auto", TIMES)
    features = WindowFeatures(Recording(name, runs, SPACE), trials, 9, 128.0, timed=True)
    problem, _ = pose(features, Analysis().split(features.rows, []), True, [])
    methods = [
        method_named(own, own, Budget(1, "short", 1, 2, 0)) for own in ("ensemble", "linear")
    ]
    tests = SubjectTests.plan(name, problem.partition, 199, 0, 0, False)
    tests = tests.staged(problem, methods, True, rng)
    return evaluate(name, problem, methods, tests, slices_of({}, TIMES))[0]


def passed(table: pd.DataFrame) -> pd.Series:
    return table.groupby("method")["p_corrected"].min() <= 0.05


def main(n_draws: int) -> None:
    """Each draw is a new subject. Groups are drawn from those, and so share some subjects."""
    rng, subjects, groups = np.random.default_rng(0), [], []
    for number in range(n_draws):
        subjects.append(subject(rng, str(number)).scores)
        if number % 50 == 49:
            print(
                number + 1,
                "subjects:",
                pd.DataFrame(map(passed, subjects)).mean().to_dict(),
                flush=True,
            )
    for _ in range(n_draws):
        scores = pd.concat([subjects[i] for i in rng.choice(n_draws, N_SUBJECTS, replace=False)])
        group = Evaluation("within", {"scores": scores.reset_index(drop=True)})
        add_group_tests(group, {})
        groups.append(passed(group.tables["group"]))
    print("Groups:", pd.DataFrame(groups).mean().to_dict())
    print(pd.concat(subjects).groupby(["method", "time"])["score"].mean().unstack().round(3))


if __name__ == "__main__":
    with workers(1, None):
        main(int(sys.argv[1]) if sys.argv[1:] else 200)
