"""Which subjects can form a group, as far as tables and headers tell."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import pandas as pd

from fmridecode.decode.limits import check_map_count
from fmridecode.errors import InputError
from fmridecode.evaluate.across.guards import check_rows
from fmridecode.io.notes import by_sentence, listing
from fmridecode.parallel import each
from fmridecode.pipeline.failures import why_failed
from fmridecode.pipeline.group import pairing
from fmridecode.pipeline.group.subject_maps import plan_rows
from fmridecode.sources.source import Source

Outcome = TypeVar("Outcome")


class Cohort:
    """The subjects that are still in, with their notes, and why the others are not."""

    def __init__(self, subjects: list[str]) -> None:
        self.notes: dict[str, list[str]] = {subject: [] for subject in subjects}
        self.failures: dict[str, str] = {}

    def each(
        self, work: Callable[[str, list[str]], Outcome], description: str | None = None
    ) -> dict[str, Outcome]:
        """`work(subject, notes)` in parallel. A subject that fails leaves the cohort."""

        def attempt(subject: str) -> Outcome | InputError:
            try:
                return work(subject, self.notes[subject])
            except Exception as error:
                return InputError(why_failed(error))

        subjects, done = list(self.notes), {}
        for subject, outcome in zip(subjects, each(attempt, subjects, description), strict=True):
            if isinstance(outcome, InputError):
                self.failures[subject] = str(outcome)
                del self.notes[subject]
            else:
                done[subject] = outcome
        if len(done) < 2:
            everyone = self.failures.keys() | done.keys()
            reasons = {name: [why] for name, why in self.failures.items()}
            causes = by_sentence({name: reasons.get(name, []) for name in sorted(everyone)})
            count = f"Alignment needs at least 2 subjects, and {len(done)} can be used."
            raise InputError("\n".join([count, *causes]))
        return done


def plan_group(
    study: Source, cohort: Cohort, decoding: bool, series: bool
) -> dict[str, pd.DataFrame]:
    """Each subject's rows. Those to align on must pair, unless they are time `series`."""
    if decoding and not series and lacks_alignment_maps(study):
        return _plan_unaligned(study, cohort)
    plans = cohort.each(lambda subject, notes: plan_rows(study, subject, decoding, notes, series))
    rows = pd.concat(plans.values(), ignore_index=True)
    check_rows(rows if decoding else rows[rows["use"] == "align"])
    if decoding:
        check_map_count(len(decoded_rows(rows)))
    if series:
        return plans
    keys = {subject: pairing.alignment_keys(rows) for subject, rows in plans.items()}
    counts = Counter(key for own in keys.values() for key in own)
    usual = {key for key, count in counts.items() if count > len(keys) / 2}

    def check_overlap(subject: str, notes: list[str]) -> None:
        if len(usual & set(keys[subject])) < pairing.LEAST_ALIGNMENT_MAPS <= len(usual):
            raise InputError(
                f"Its alignment maps show {pairing.described(keys[subject])}, but the others' show "
                f"{pairing.described(usual)}. Name each condition alike in all subjects."
            )

    pairing.check_movies({subject: keys[subject] for subject in cohort.each(check_overlap)})
    return plans


def lacks_alignment_maps(study: Source) -> bool:
    """Whether no subject's maps have a use or a second run."""
    if study.has_runs:
        return False
    for subject in study.subjects:
        with suppress(InputError):  # the cohort meets the same fault, and tells it
            rows = study.group_rows(subject, [], False)
            if (rows["use"] != "").any() or rows["run"].nunique() > 1:
                return False
    return True


def _plan_unaligned(study: Source, cohort: Cohort) -> dict[str, pd.DataFrame]:
    def plan(subject: str, notes: list[str]) -> pd.DataFrame:
        rows = study.group_rows(subject, notes, False).assign(use="decode", occurrence=0)
        if decoded_rows(rows)["condition"].nunique() < 2:
            raise InputError(
                "It has fewer than two conditions. For one label per person, use 'people'."
            )
        return rows

    plans = cohort.each(plan)
    rows = pd.concat(plans.values(), ignore_index=True)
    check_rows(rows)
    check_map_count(len(decoded_rows(rows)))
    return plans


def decoded_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["use"] == "decode") & (rows["condition"] != "")]


def check_conditions(decoded: dict[str, pd.DataFrame], notes: list[str]) -> None:
    owned = {subject: set(rows["condition"]) for subject, rows in decoded.items()}
    counts = Counter(name for own in owned.values() for name in own)
    if len(learnable := [name for name, count in counts.items() if count > 1]) < 2:
        raise InputError(
            "Decoding needs at least 2 conditions that several subjects have, and there is "
            f"{f'only {learnable[0]!r}' if learnable else 'none'}. Give more conditions to "
            "decode, named alike in all subjects."
        )
    lacks = [
        f"{subject} lacks {listing(map(repr, sorted(set(counts) - own)))}"
        for subject, own in owned.items()
        if len(own) < len(counts)
    ]
    if lacks:
        notes.append(f"Not all subjects have every decoded condition: {listing(lacks, 20)}.")
