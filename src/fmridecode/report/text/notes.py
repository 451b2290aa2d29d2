"""All that was dropped or assumed, with what holds for many subjects said once."""

from collections import defaultdict

from fmridecode.evaluate.result import Evaluation


def gathered_notes(evaluation: Evaluation) -> list[str]:
    """Notes of the form "subject: sentence" are merged by sentence. Every subject stays named."""
    subjects = set(evaluation.failures)
    for name in evaluation.tables.keys() & {"scores", "searchlight", "volumes"}:
        subjects |= set(evaluation.tables[name]["subject"].dropna())
    owners: defaultdict[str, list[str]] = defaultdict(list)
    for note in evaluation.notes:
        subject, _, sentence = note.partition(": ")
        if subject in subjects:
            owners[sentence].append(subject)
        else:
            owners.setdefault(note, [])
    return [_opening(names, subjects) + sentence for sentence, names in owners.items()]


def _opening(names: list[str], subjects: set[str]) -> str:
    if not names:
        return ""
    others = sorted(subjects.difference(names))
    if len(names) > max(len(others), 1) + bool(others):
        return f"All subjects but {', '.join(others)}: " if others else "All subjects: "
    return f"{', '.join(names)}: "
