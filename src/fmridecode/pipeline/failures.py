"""Why one subject failed, in words, so that the others can go on."""

import errno
import traceback
from pathlib import Path

from fmridecode.errors import InputError

OUT_OF_MEMORY = "It ran out of memory. Give fewer --jobs, a smaller --mask, or more memory."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def why_failed(error: Exception) -> str:
    """A full disk or a lost scheduler is raised again, since it would fail all other subjects."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        raise error
    if isinstance(error, ConnectionError):
        raise error
    if isinstance(error, InputError | ChildProcessError):
        return str(error)
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Unexpected {type(error).__name__} at {Path(place.filename).name}:{place.lineno}: "
        f"{str(error).rstrip('.')}. If it recurs, please report it."
    )
