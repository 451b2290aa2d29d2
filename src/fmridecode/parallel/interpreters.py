"""Work shared between this process and fresh interpreters, where it cannot fork.

Threads would gain little, as short NumPy calls wait for the interpreter lock. Another interpreter
has its own lock, but takes over a second to import what it needs. So this process begins alone, and
each of the others joins in when it is ready. Nothing waits for a start, and short work has none.
"""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

from fmridecode.parallel.forks import KILLED
from fmridecode.parallel.packets import Packet, run
from fmridecode.parallel.threads import threaded

PATIENCE = 0.2  # seconds of work before interpreters are started
# Each interpreter gets a copy of what the work holds. Arrays this large free the lock anyway.
_MOST_BYTES = 2**28


class Interpreters:
    """joblib's processes, which need no ``__main__`` guard and last until `close`."""

    def __init__(self) -> None:
        self._patience = PATIENCE
        self._started: list[ProcessPoolExecutor] = []
        self._idle = SimpleQueue[ProcessPoolExecutor | None]()
        self._idle.put(None)  # this process
        self._lifeline: tuple[Any, ...] = ()
        self._last_map: dict[ProcessPoolExecutor, object] = {}  # whose work each one holds

    def map(self, work: Callable[[Any], Any], items: Iterable[Any], jobs: int) -> Iterator[Any]:
        """Outcomes in order. Each of `jobs` threads takes its item to the next idle process."""
        packet = _portable(work)
        if packet is None or multiprocessing.current_process().daemon:  # it may have no children
            yield from threaded(work, items, jobs)
            return
        this_map = object()
        able: dict[ProcessPoolExecutor, bool] = {}

        def outcome(item: Any) -> Any:
            with self._borrowed() as process:
                if process is not None and self._last_map.get(process) is not this_map:
                    self._last_map[process] = this_map
                    able[process] = process.submit(_hold, packet).result()
                if process is not None and able[process]:
                    return process.submit(_run_held, Packet.of(item)).result().value
                return work(item)

        with self._starting_soon(jobs - 1):
            yield from threaded(outcome, items, jobs)

    def close(self) -> None:
        for process in self._started:
            process.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()

    @contextmanager
    def _borrowed(self) -> Iterator[ProcessPoolExecutor | None]:
        process = self._idle.get()
        alive = True
        try:
            yield process
        except BrokenProcessPool:
            alive = False
            raise ChildProcessError(KILLED) from None
        finally:
            if alive:
                self._idle.put(process)

    @contextmanager
    def _starting_soon(self, count: int) -> Iterator[None]:
        timer = threading.Timer(max(self._patience, 0), self._start, [count])
        began = time.monotonic()
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._patience -= time.monotonic() - began

    def _start(self, count: int) -> None:
        """Each process is a pool of its own, so that it can be sent the work just once."""
        modules = [name for name in list(sys.modules) if name.startswith("fmridecode.")]
        while len(self._started) < count:
            self._lifeline = self._lifeline or multiprocessing.Pipe(duplex=False)
            process = ProcessPoolExecutor(1, initializer=_prepare, initargs=self._lifeline[:1])
            self._started.append(process)

            def ready(imported: Any, process: ProcessPoolExecutor = process) -> None:
                if not imported.cancelled() and imported.exception() is None:
                    self._idle.put(process)

            process.submit(_import, modules).add_done_callback(ready)


def _portable(work: Callable[[Any], Any]) -> Packet | None:
    try:
        packet = Packet.of(work)
    except Exception:  # a user's estimator may hold a lock or an open file
        return None
    return packet if packet.nbytes <= _MOST_BYTES else None


_held: list[Packet] = []  # in an interpreter, the work that its items are for


def _prepare(lifeline: Any) -> None:
    # joblib would take growth by 300 MB for a leak, and replace the process that holds the work.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    _follow(lifeline)


def _follow(lifeline: Any) -> None:
    """End with the parent, also where it is killed. The parent alone hears Ctrl-C."""

    def wait() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _import(modules: list[str]) -> None:
    for name in modules:
        import_module(name)


def _hold(work: Packet) -> bool:
    """Whether this interpreter can do the work. It may not find a user's module."""
    _held[:] = [work]
    try:
        return callable(work.value)
    except Exception:
        return False


def _run_held(item: Packet) -> Packet:
    return run(_held[0], item)
