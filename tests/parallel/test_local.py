import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

from fmridecode import InputError
from fmridecode.parallel import dispatch, each, spread, width, workers

linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork")


@pytest.fixture(params=["forks", "no forks"])
def two_workers(request, monkeypatch):
    if request.param == "no forks":  # as on macOS and Windows
        monkeypatch.setattr(dispatch, "can_fork", lambda: False)
    with workers(2):
        yield


def meeting(folder):
    """Work that returns its process, and ends only once two workers have taken an item."""

    def work(item):
        (folder / f"{os.getpid()}-{threading.get_ident()}").touch()
        deadline = time.monotonic() + 30
        while len(list(folder.iterdir())) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return os.getpid()

    return work


def test_outcomes_keep_their_order(two_workers):
    def work(n):
        time.sleep(0.02 * (n % 3 == 0))
        return np.full(100_000, n)

    found = spread(work, range(9), gather=lambda n: n + 1)
    assert [outcome[-1] for outcome in found] == list(range(1, 10))
    assert list(spread(work, [])) == []


def test_the_first_items_error_arrives_as_it_was_raised(two_workers, tmp_path):
    meet = meeting(tmp_path)

    def work(n):
        meet(n)
        time.sleep(0.1 * (n == 0))
        raise InputError(f"row {n}")

    with pytest.raises(InputError) as raised:
        list(spread(work, range(4)))
    assert str(raised.value) == "row 0"


def test_nested_work_stays_with_its_worker(two_workers, tmp_path):
    meet = meeting(tmp_path)

    def place(_):
        return os.getpid(), threading.get_ident()

    def work(n):
        meet(n)
        return width(), {place(n), *spread(place, range(3)), *each(place, range(3))}

    assert [(count, len(places)) for count, places in spread(work, range(2))] == [(1, 1)] * 2
    assert width() == 2


@linux
def test_a_fork_shares_the_data_and_ends_with_the_work(tmp_path):
    data, meet, before = np.ones(2**24), meeting(tmp_path), psutil.Process().children()

    def work(n):
        return data.sum(), psutil.Process().memory_full_info().uss, meet(n)

    with workers(2):
        (_, private, _), *_ = found = [o for o in spread(work, range(2)) if o[2] != os.getpid()]
    assert len(found) == 1 and private < data.nbytes / 2
    assert psutil.Process().children() == before


@linux
def test_a_forks_error_and_its_death_are_told(tmp_path):
    parent = os.getpid()

    def refuse():
        raise InputError("row 3")

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    for fault, kind, words in (refuse, InputError, "row 3"), (die, ChildProcessError, "--jobs"):
        (folder := tmp_path / fault.__name__).mkdir()
        meet = meeting(folder)
        with workers(2), pytest.raises(kind, match=words):
            list(spread(lambda n, meet=meet, fault=fault: meet(n) == parent or fault(), range(2)))


def test_nothing_is_forked_beside_another_thread(monkeypatch):
    found = []
    monkeypatch.delattr(os, "fork", raising=False)

    def call():
        with workers(2):
            found.extend(spread(abs, range(2)))

    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    assert found == [0, 1]


UNGUARDED = """
import os, sys, time
from fmridecode.parallel import dispatch, spread, workers

dispatch.can_fork = lambda: sys.argv[1] == "forks"

def work(n):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

try:
    with workers(2):
        list(spread(work, range(4)))
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@linux
@pytest.mark.parametrize("ending", ["Ctrl-C", "killed"])
@pytest.mark.parametrize("kind", ["forks", "interpreters"])
def test_an_unguarded_script_leaves_no_process_behind(ending, kind):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", UNGUARDED, kind], process_group=0, **pipes
    ) as script:
        try:
            assert script.stdout.readline() != script.stdout.readline()
            if ending == "Ctrl-C":
                os.killpg(script.pid, signal.SIGINT)
            else:
                script.kill()
            # The pipes close only when the worker has gone too.
            printed, errors = script.communicate(timeout=30)
            # After a kill, joblib's tracker says that it removes the semaphores.
            tracked = (kind, ending) == ("interpreters", "killed") and b"Traceback" not in errors
            assert printed == b"" and (errors == b"" or tracked)
            assert script.returncode == (130 if ending == "Ctrl-C" else -signal.SIGKILL)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)
            raise
