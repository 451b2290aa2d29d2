"""Where work runs: on threads, in other processes or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from operator import length_hint
from typing import Any, TypeVar

from joblib import effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

from fmridecode.parallel.cluster import Cluster, connected
from fmridecode.parallel.forks import can_fork, forked
from fmridecode.parallel.interpreters import Interpreters
from fmridecode.parallel.progress import with_bar
from fmridecode.parallel.threads import threaded

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_cluster = ContextVar[Cluster | None]("cluster", default=None)
_interpreters = ContextVar[Interpreters | None]("interpreters", default=None)
_nested = ContextVar("nested", default=False)


@contextmanager
def workers(jobs: int, scheduler: str | None = None) -> Iterator[None]:
    """Let `each` and `spread` use `jobs` cores (-1: all), or `spread` a Dask `scheduler`.

    BLAS stays on one thread: its rounding depends on its thread count, and results must not.
    """
    import scipy.linalg  # noqa: F401  (a BLAS can only be limited once it is loaded)

    with ExitStack() as stack:
        stack.enter_context(parallel_config(backend="threading", n_jobs=jobs))
        stack.enter_context(threadpool_limits(1))
        interpreters = stack.enter_context(closing(Interpreters()))
        stack.callback(_interpreters.reset, _interpreters.set(interpreters))
        if scheduler is not None:
            stack.callback(_cluster.reset, _cluster.set(stack.enter_context(connected(scheduler))))
        yield


def on_cluster() -> bool:
    return _cluster.get() is not None


def width() -> int:
    """How many items `spread` would work on at once."""
    cluster = _cluster.get()
    return _jobs() if cluster is None else cluster.width()


def each(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    description: str | None = None,
) -> Iterator[Outcome]:
    """Yield `work(item)` in the order of `items`, which are drawn only as they are needed.

    A description brings a bar on a terminal.
    """
    total = length_hint(items)
    description = None if _nested.get() else description
    return with_bar(threaded(partial(_alone, work), items, _jobs()), description, total)


def spread(
    work: Callable[[Any], Outcome],
    items: Sequence[Any],
    description: str | None = None,
    gather: Callable[[Any], Any] = lambda item: item,
    threads: bool = False,
) -> Iterator[Outcome]:
    """Yield `work(gather(item))` in the order of `items`, free of the interpreter lock.

    What `work` changes may be lost, and it may run twice. It and its outcomes must be picklable.
    `gather` cuts an item's share out of this machine's data, so that a cluster is sent no more.
    `threads` are for work that seldom holds the lock, and is not worth a fork's memory.
    """

    def outcome(index: int) -> Outcome:
        return work(gather(items[index]))

    jobs = min(_jobs(), len(items))
    cluster = _cluster.get()
    if cluster is not None:
        yield from with_bar(cluster.map(work, map(gather, items)), description, len(items))
    elif jobs > 1 and not threads and can_fork():
        # The bar starts afterwards: a fork must not catch its thread holding the console.
        with forked(partial(_alone, outcome), len(items), jobs) as outcomes:
            yield from with_bar(outcomes, description, len(items))
    elif jobs > 1 and not threads and (interpreters := _interpreters.get()):
        outcomes = interpreters.map(partial(_alone, work), map(gather, items), jobs)
        yield from with_bar(outcomes, description, len(items))
    else:
        yield from each(outcome, range(len(items)), description)


def _jobs() -> int:
    return 1 if _nested.get() else effective_n_jobs(None)


def _alone(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    """All workers are busy already, so parallel work inside `work` runs in turn, with no bar."""
    with ExitStack() as stack:
        stack.callback(_nested.reset, _nested.set(True))
        stack.callback(_cluster.reset, _cluster.set(None))
        return work(item)
