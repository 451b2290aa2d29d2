"""The path of macOS and Windows, which do not fork."""

import os
import signal
import sys
import threading
import time
from types import ModuleType

import numpy as np
import psutil
import pytest
from joblib.externals.loky import process_executor
from sklearn.linear_model import RidgeClassifier

import fmridecode
from fmridecode import InputError
from fmridecode.parallel import dispatch, interpreters, spread, workers
from fmridecode.pipeline.simulate import simulate_study
from tests.parallel.comparing import assert_same

QUICK = {"evaluations": 6, "inner_folds": 2}


class Elsewhere(interpreters.Interpreters):
    """This process takes no item, and the other outlasts a command, as it is slow to start."""

    def __init__(self):
        super().__init__()
        self._idle.get()
        self.n_spreads = 0

    def map(self, work, items, jobs):
        self.n_spreads += interpreters._portable(work) is not None
        return super().map(work, items, jobs)

    def close(self):
        pass


@pytest.fixture(scope="module")
def lasting():
    yield (pool := Elsewhere())
    interpreters.Interpreters.close(pool)


@pytest.fixture
def elsewhere(lasting, monkeypatch):
    monkeypatch.setattr(dispatch, "can_fork", lambda: False)
    monkeypatch.setattr(dispatch, "Interpreters", lambda: lasting)
    lasting.n_spreads = 0
    return lasting


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("study"), n_subjects=3, n_runs=3)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("within", QUICK),
        ("within", {"participant_label": "01", "times": [0, 6, 12]}),
        ("across", {"method": ["pairwise-procrustes", "template-auto"]}),
        ("searchlight", {}),
    ],
)
def test_a_command_gives_the_result_of_one_core(elsewhere, study, command, options):
    run = getattr(fmridecode, command)
    assert_same(run(study, jobs=1, **options), run(study, jobs=2, **options))
    assert elsewhere.n_spreads


def test_people_and_studies_give_the_result_of_one_core(elsewhere, study, rng):
    rows = {"subject": range(20), "condition": np.arange(20) % 2}
    maps = fmridecode.from_arrays(rng.normal(size=(20, 30)), rows)
    assert_same(*(fmridecode.people(maps, permutations=19, jobs=jobs) for jobs in (1, 2)))
    assert_same(*(fmridecode.study("fusion", study, jobs=jobs, **QUICK) for jobs in (1, 2)))
    assert elsewhere.n_spreads


def test_a_template_is_built_and_applied_as_on_one_core(elsewhere, study, tmp_path):
    results = []
    for jobs in (1, 2):
        out = tmp_path / str(jobs)
        fmridecode.across(
            study, out, participant_label=["01", "02"], method="template-ot", jobs=jobs
        )
        fmridecode.template(study, out.with_suffix(".t"), jobs=jobs)
        options = {"participant_label": "03", "jobs": jobs}
        results.append(fmridecode.apply(out / "template.npz", study, **options))
    assert_same(*results)
    one, two = (np.load(tmp_path / f"{jobs}.t/template.npz") for jobs in (1, 2))
    with one, two:
        for name in one.files:
            np.testing.assert_array_equal(one[name], two[name])


def test_errors_arrive_as_they_were_raised(elsewhere):
    def work(item):
        if item:
            raise InputError("row 3")
        return os.getpid()

    with workers(2):
        assert os.getpid() not in list(spread(work, [0, 0]))
        with pytest.raises(InputError, match=r"^row 3$"):
            list(spread(work, [0, 1]))


def test_work_that_cannot_travel_is_done_here(elsewhere, monkeypatch):
    lock, unknown = threading.Lock(), ModuleType("only_here")
    monkeypatch.setitem(sys.modules, "only_here", unknown)
    with workers(2):
        for held in lock, unknown:
            found = spread(lambda _, held=held: os.getpid(), range(2))
            assert list(found) == [os.getpid()] * 2


class Locked(RidgeClassifier):
    def __init__(self):
        super().__init__()
        self._lock = threading.Lock()


def test_an_estimator_that_cannot_travel_is_fitted_here(elsewhere, study):
    options = {"decoder": Locked(), "participant_label": "01", "permutations": 0}
    assert_same(*(fmridecode.within(study, jobs=jobs, **options) for jobs in (1, 2)))


def test_two_spreads_at_once_keep_their_own_work(elsewhere):
    with workers(2):
        first, second = spread(lambda n: n, range(40)), spread(lambda n: -n, range(40))
        assert list(zip(first, second, strict=True)) == [(n, -n) for n in range(40)]


@pytest.mark.filterwarnings("ignore:A worker stopped")  # as an error, it would hang the pool
def test_an_interpreter_that_has_grown_keeps_its_work(elsewhere):
    def work(item):
        """Makes joblib see, at its next look, a gigabyte more than at any before."""
        process_executor._MEMORY_LEAK_CHECK_DELAY = 0
        process_executor._get_memory_usage = lambda *_, **__: 2**40 + item * 2**30
        return os.getpid()

    with workers(2):
        assert len(set(spread(work, range(4)))) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_death_is_told_and_no_process_is_left(monkeypatch):
    monkeypatch.setattr(dispatch, "can_fork", lambda: False)
    here = os.getpid()

    def work(item):
        if os.getpid() != here:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.05)

    before = set(psutil.Process().children())
    with pytest.raises(ChildProcessError, match="--jobs"), workers(2):
        list(spread(work, range(1200)))
    left = set(psutil.Process().children()) - before
    assert [child for child in left if "resource_tracker" not in " ".join(child.cmdline())] == []
