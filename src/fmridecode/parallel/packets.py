"""Work and its outcomes on their way between processes that share no memory."""

import pickle
from functools import cache, cached_property
from typing import Any, Self

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits


class Packet:
    """A pickled value, whose arrays are not copied until they arrive.

    Dask would leave them at any offset in a message. NumPy rounds differently on unaligned arrays,
    and kernels refuse them.
    """

    def __init__(self, head: bytes, buffers: list[np.ndarray]) -> None:
        self.head, self.buffers = head, buffers

    @classmethod
    def of(cls, value: Any) -> Self:
        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(value, 5, buffer_callback=buffers.append)
        return cls(head, [np.asarray(buffer.raw()) for buffer in buffers])

    @property
    def nbytes(self) -> int:
        return len(self.head) + sum(buffer.nbytes for buffer in self.buffers)

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self.head, buffers=self.buffers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.head, self.buffers)


def _arrived(head: bytes, buffers: list[np.ndarray]) -> Packet:
    return Packet(head, [buffer.copy() for buffer in buffers])


def run(work: Packet, item: Packet) -> Packet:
    """What a worker does with one item."""
    _limit_blas()
    return Packet.of(work.value(item.value))


@cache
def _limit_blas() -> None:
    """For good: a task that lifted the limit as it ended would do so under the others."""
    import scipy.linalg  # noqa: F401  (a BLAS can only be limited once it is loaded)

    threadpool_limits(1)
