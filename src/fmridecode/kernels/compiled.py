"""How kernels are compiled: once, to disk, and free of the interpreter lock."""

from collections.abc import Callable
from multiprocessing import parent_process
from typing import Any

from numba import njit
from numba.core import event

from fmridecode.log import logger

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` at its first call."""
    try:
        return njit(cache=True, **_OPTIONS)(function)  # type: ignore[call-overload]
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return njit(**_OPTIONS)(function)  # type: ignore[call-overload]


class _Announcer(event.Listener):
    announced = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("fmridecode.")
        if ours and not self.announced and parent_process() is None:  # workers would repeat it
            self.announced = True
            logger.info("Compiling numerical kernels; later runs reuse them.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
