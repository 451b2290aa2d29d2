"""Which part of a study to read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fmridecode.data.question import Question
from fmridecode.data.spelling import column_name, matching
from fmridecode.errors import InputError
from fmridecode.io.atlases.region_sources import for_subject
from fmridecode.io.notes import listing


class NothingLeftError(InputError):
    """The question chooses none of a subject's rows."""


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
    question : Question
    saved : bool
        Whether the question is a saved model's, which the input may lack the columns for.
    """

    participant_label: tuple[str, ...] = ()
    task: str | None = None
    space: str | None = None
    conditions: tuple[str, ...] = ()
    mask: Any = None
    confounds: tuple[str, ...] | None = None
    raw: Path | None = None
    mesh: Path | None = None
    align_task: str | None = None
    own_scans: bool = False
    unlabelled: bool = False
    ignored: tuple[str, ...] = ()
    desc: str | None = None
    question: Question = field(default_factory=Question)
    saved: bool = False

    def mask_of(self, subject: str) -> Any:
        """A file, an image in memory, or None."""
        return for_subject(self.mask, subject)

    def question_for(self, rows: pd.DataFrame, usual: str) -> Question:
        return self.question.for_new_rows(rows, usual) if self.saved else self.question

    def named_columns(self) -> list[str]:
        """Those of the question that a table must not have twice."""
        named = [self.question.target or "", *self.question.filtered]
        return [name for name in named if name == column_name(name)]

    def needs(self, usual: str) -> tuple[str, ...]:
        """The usual column of labels, unless the input may do without it."""
        return () if self.unlabelled or self.question.target else (usual,)

    def nothing_left(self, subject: str) -> NothingLeftError:
        conditions = ["--conditions", *self.conditions] if self.conditions else []
        asked = " ".join([self.question.describe(), *conditions]).strip()
        if self.saved:
            return NothingLeftError(
                f"{subject} has no row of the kind that the model knows ({asked})."
            )
        return NothingLeftError(f"{asked} leaves {subject} nothing to decode.")

    def subjects_among(self, subjects: Sequence[str], place: Path | str) -> list[str]:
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
        if unknown := [name for name in self.conditions if not matching(name, found)]:
            raise InputError(
                f"{place} has no condition {listing(map(repr, unknown))}. "
                f"Give --conditions some of: {listing(map(repr, sorted(found)), 30)}."
            )
