"""Work shared between this process and forks of it.

A fork has its parent's data and modules without copying or importing them, so it starts in
milliseconds and needs no ``__main__`` guard. The parent works too, which a library's pool would not
let it: the kernels that it loads are then there for all later forks.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler
from multiprocessing.sharedctypes import Synchronized
from typing import Any

KILLED = "A worker process was killed, most likely for lack of memory. Use fewer --jobs."

Work = Callable[[int], Any]
Ending = tuple[Any, Exception | None]


def can_fork() -> bool:
    """Not on macOS, whose libraries forbid it, nor while another thread may hold a lock of ours."""
    others = (thread for thread in threading.enumerate() if thread != threading.current_thread())
    return (
        sys.platform == "linux"
        and not multiprocessing.current_process().daemon  # it may have no children
        and all(thread.daemon for thread in others)
    )


@contextmanager
def forked(work: Work, count: int, jobs: int) -> Iterator[Iterator[Any]]:
    """`work(0)` to `work(count - 1)` in order, from `jobs` processes that end with the block."""
    context = multiprocessing.get_context("fork")
    taken = context.Value("q", 0)
    children = list[Any]()
    pipes = []
    try:
        while len(children) < jobs - 1 and taken.value < count:
            reader, writer = context.Pipe()
            pipes.append(reader)
            child = context.Process(target=_serve, args=(work, taken, count, writer), daemon=True)
            with writer, warnings.catch_warnings():
                # Python warns of any thread, such as a notebook's. `can_fork` has looked at them.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                child.start()
            children.append(child)
        yield _in_order(work, taken, count, list(pipes))
    finally:
        for child in children:
            child.kill()
        for child in children:
            child.join()
        for pipe in pipes:
            pipe.close()


def _attempts(work: Work, taken: Synchronized, count: int) -> Iterator[tuple[int, Ending]]:
    """Whoever is free takes the next item. After an error, no one takes another."""
    while True:
        with taken.get_lock():
            index = taken.value
            taken.value += 1
        if index >= count:
            return
        try:
            yield index, (work(index), None)
        except Exception as error:
            taken.value = count
            yield index, (None, error)


def _in_order(work: Work, taken: Synchronized, count: int, pipes: list[Any]) -> Iterator[Any]:
    own = _attempts(work, taken, count)
    ended = dict[int, Ending]()
    for index in range(count):
        while index not in ended:
            if ready := wait(pipes, timeout=0):
                ended.update(_received(ready[0], pipes))
            elif attempt := next(own, None):
                ended.update([attempt])
            else:
                wait(pipes)
        outcome, error = ended.pop(index)
        if error is not None:
            raise error
        yield outcome


def _received(pipe: Any, pipes: list[Any]) -> list[tuple[int, Ending]]:
    try:
        attempt = pipe.recv()
    except (EOFError, OSError):
        raise ChildProcessError(KILLED) from None
    if attempt is None:
        pipes.remove(pipe)
    return [attempt] if attempt else []


def _serve(work: Work, taken: Synchronized, count: int, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its children
    gc.freeze()  # a collection would write to every inherited object, and so copy its page
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # The parent reads only between its own items, and no one should wait for that.
    with ThreadPoolExecutor(1) as sender:
        for index, (outcome, error) in _attempts(work, taken, count):
            if error is not None:
                error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
            sender.submit(pipe.send_bytes, ForkingPickler.dumps((index, (outcome, error)), 5))
    pipe.send(None)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
