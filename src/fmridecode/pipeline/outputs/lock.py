"""One command at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from fmridecode.errors import InputError

LOCK = ".fmridecode.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder`, or refuse it. A block that writes nothing leaves no file and no folder.

    The lock is the operating system's, so it ends with its process. Forks do not inherit it.
    """
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another command is writing to {folder}. "
            "Wait for it to end, or choose another output folder."
        ) from None
    try:
        yield
    finally:
        _release(lock)
        with suppress(OSError):  # at the first that is not empty
            for path in new_folders:
                path.rmdir()


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait for whoever holds the lock file `path`, then hold it."""
    lock = FileLock(path)
    lock.acquire()
    try:
        yield
    finally:
        _release(lock)


def _release(lock: BaseFileLock) -> None:
    # Removed while it is held, or it might be the next command's. Windows removes it on release.
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
