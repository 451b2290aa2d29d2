"""What the user is told: progress through `logging`, and notes on what was dropped or assumed."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

logger = logging.getLogger("fmridecode")


def is_quiet() -> bool:
    """By the logger's own level. The one that it inherits would hide every script's bars."""
    return logger.level > logging.INFO or logger.disabled


@contextmanager
def quietly(quiet: bool) -> Iterator[None]:
    """If `quiet`, only warnings are logged in the block."""
    with ExitStack() as stack:
        if quiet:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(max(logger.level, logging.WARNING))
        yield


@contextmanager
def on_console() -> Iterator[None]:
    """Print all that is logged in the block, as the command does."""
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler := _Console())
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        yield


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces the stream while it lasts, to keep lines above itself.
        print(record.getMessage(), file=sys.stderr)


class Note(str):
    """A sentence that carries, as data, the facts that the methods paragraph needs."""

    facts: dict[str, Any]

    def __new__(cls, sentence: str, **facts: Any) -> Self:
        note = super().__new__(cls, sentence)
        note.facts = facts
        return note


def about(subjects: str, sentence: str) -> Note:
    """The sentence after the names of those whom it concerns."""
    return Note(f"{subjects}: {sentence}", **getattr(sentence, "facts", {}))


def facts(notes: Iterable[str], name: str) -> list[Any]:
    """The distinct values that the notes give for one fact."""
    values = []
    for note in notes:
        if isinstance(note, Note) and name in note.facts and note.facts[name] not in values:
            values.append(note.facts[name])
    return values
