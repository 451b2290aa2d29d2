"""Which part of a study to read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from fmridecode.errors import InputError
from fmridecode.io.notes import listing


@dataclass(frozen=True)
class Selection:
    """The user's choices.

    Attributes
    ----------
    space : str or None
        ``NAME``, ``NAME:res-2`` or ``NAME:cohort-1``.
    desc : str or None
        The version of the runs; ``none`` for files without one. None prefers ``preproc``.
    confounds : tuple of str, or None
        Column names or globs; ``("none",)`` for none. None takes the six motion parameters where
        a confounds file has them.
    raw : path or None
        The raw dataset that holds the events.
    align_task : str or None
        A further task, whose runs are read without events.
    mesh : path or None
        The shape of the surface that the data are on.
    own_scans : bool
        Whether to ignore any derivative under the folder.
    unlabelled : bool
        Whether events and maps without a condition are kept, to be predicted.
    ignored : tuple of str
        Conditions of events that are modelled but not decoded, whatever `conditions` says.
    """

    participant_label: tuple[str, ...] = ()
    task: str | None = None
    space: str | None = None
    conditions: tuple[str, ...] = ()
    mask: Path | None = None
    confounds: tuple[str, ...] | None = None
    raw: Path | None = None
    mesh: Path | None = None
    align_task: str | None = None
    own_scans: bool = False
    unlabelled: bool = False
    ignored: tuple[str, ...] = ()
    desc: str | None = None

    def subjects_among(self, subjects: Sequence[str], place: Path) -> list[str]:
        chosen = set()
        for label in self.participant_label:
            spellings = (label, f"sub-{label}", label.removeprefix("sub-"))
            subject = next((name for name in spellings if name in subjects), None)
            if subject is None:
                raise InputError(
                    f"{place} has no subject {label!r}. "
                    f"Give --participant-label one of: {listing(subjects, 20)}."
                )
            chosen.add(subject)
        return [name for name in subjects if name in chosen or not chosen]

    def check_conditions(self, found: Collection[str], place: str) -> None:
        if unknown := [name for name in self.conditions if name not in found]:
            raise InputError(
                f"{place} has no condition {listing(map(repr, unknown))}. "
                f"Give --conditions some of: {listing(map(repr, sorted(found)), 30)}."
            )
