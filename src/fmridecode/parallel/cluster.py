"""Work on the workers of a Dask scheduler."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from fmridecode.errors import InputError
from fmridecode.log import logger
from fmridecode.parallel.packets import Packet, run
from fmridecode.version import __version__

CONNECT_SECONDS = 10
_AHEAD = 2  # items per worker thread that are sent before the first outcome is taken


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    """A scheduler that has a worker, and this version of the package on every machine."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            "--scheduler needs Dask. In fmridecode's folder, run: pip install '.[dask]'"
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "'dask scheduler' prints, such as tcp://HOST:8786, or leave --scheduler out."
        ) from None
    with client:
        if not client.nthreads():
            logger.warning("Waiting for the first worker to join %s.", address)
            client.wait_for_workers(1)
        _check_versions(client)
        yield Cluster(client, address)


def _check_versions(client: Any) -> None:
    try:
        found = {client.run_on_scheduler(version, "fmridecode")}
        found |= set(client.run(version, "fmridecode").values())
    except PackageNotFoundError:
        found = {"none"}
    if others := found - {__version__}:
        raise InputError(
            f"The Dask scheduler and its workers need fmridecode {__version__}, and one has "
            f"{min(others)}. Start them from the same environment as this command."
        )


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._lost = ConnectionError(f"Lost the Dask scheduler at {address}.")

    def width(self) -> int:
        try:
            return max(sum(self._client.nthreads().values()), 1)
        except OSError:
            raise self._lost from None

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Outcomes in order. `work`, with all that it holds, travels to each worker once."""
        from distributed.client import ClosedClientError
        from distributed.scheduler import KilledWorker

        pending = deque[Any]()
        ahead = _AHEAD * self.width()
        try:
            # As a task, it stays with the scheduler. Scattered data would die with their worker.
            shared = self._client.submit(_kept, Packet.of(work), pure=False)
            for item in items:
                pending.append(self._client.submit(run, shared, Packet.of(item), pure=False))
                if len(pending) > ahead:
                    yield pending.popleft().result().value
                    ahead = _AHEAD * self.width()  # workers come and go
            while pending:
                yield pending.popleft().result().value
        except KilledWorker:
            raise ChildProcessError(
                "Several Dask workers died on the same task, most likely for lack of memory. "
                "Give each worker more."
            ) from None
        except (CancelledError, ClosedClientError):
            raise self._lost from None


def _kept(packet: Packet) -> Packet:
    return packet
