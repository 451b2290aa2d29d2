"""What was dropped or assumed: a sentence for people, and its facts for the methods paragraph."""

from collections.abc import Iterable
from typing import Any, Self


class Note(str):
    """A sentence that carries, as data, the facts that it states."""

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
