"""Independent pieces of work, on as many workers as the caller allows, with a progress bar.

`each` runs on threads, which may share and change memory. `spread` is for work that only returns
a value, and so can run in other processes or on a cluster. Both raise the error of the first
item that has one, as a loop would.
"""

from fmridecode.parallel.dispatch import each, on_cluster, spread, width, workers

__all__ = ["each", "on_cluster", "spread", "width", "workers"]
