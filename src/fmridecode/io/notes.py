"""Sentences that tell what was dropped or assumed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from fmridecode.log import Note, about


def listing(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def note(notes: list[str], sentence: str) -> None:
    """Add a sentence once, however often its file is read."""
    if sentence not in notes:
        notes.append(sentence)


def by_sentence(sentences: Mapping[str, list[str]]) -> list[str]:
    """Each sentence once, after the subjects that it is about, unless those are all."""
    subjects = defaultdict(list)
    for subject, own in sentences.items():
        for sentence in dict.fromkeys(own):
            subjects[sentence].append(subject)
    return [
        sentence if len(names) == len(sentences) > 1 else about(listing(names, 20), sentence)
        for sentence, names in subjects.items()
    ]


class Findings:
    """Gathers cases over many files, to give one sentence per kind."""

    def __init__(self) -> None:
        self._cases: defaultdict[str, list[str]] = defaultdict(list)
        self._facts: dict[str, dict[str, Any]] = {}

    def add(self, kind: str, cases: Iterable[str], **facts: Any) -> None:
        self._cases[kind].extend(cases)
        self._facts[kind] = facts

    def count(self, kind: str) -> int:
        return len(self._cases.get(kind, ()))

    def add_lookalikes(self, conditions: Iterable[str]) -> None:
        spellings = defaultdict(list)
        for name in sorted(set(conditions)):
            spellings[name.casefold()].append(repr(name))
        self.add(
            "Conditions kept apart although they differ only in letter case",
            (" and ".join(names) for names in spellings.values() if len(names) > 1),
        )

    def report(self, notes: list[str]) -> None:
        for kind, cases in self._cases.items():
            if cases:
                note(notes, Note(f"{kind} ({len(cases)}): {listing(cases)}.", **self._facts[kind]))
