"""A command's subjects one by one: finished ones are reused, and a failed one stops no other."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from fmridecode.errors import InputError
from fmridecode.evaluate.result import Evaluation
from fmridecode.log import about, logger
from fmridecode.parallel import spread
from fmridecode.pipeline.cache.archives import WithFiles
from fmridecode.pipeline.cache.keys import SubjectKey
from fmridecode.pipeline.cache.store import Cache
from fmridecode.pipeline.failures import why_failed
from fmridecode.pipeline.outputs.folder import Outputs
from fmridecode.pipeline.workload import count_whole
from fmridecode.sources.source import Source

Work = Callable[[str, list[str]], Evaluation]


def each_subject(
    command: str,
    study: Source,
    work: Work,
    cache: Cache | None = None,
    key_of: Callable[[str], SubjectKey] | None = None,
    outputs: Outputs | None = None,
    permutations: int = 0,
) -> Evaluation:
    """Gather `work(subject, notes)`. Only this process touches the cache and the outputs.

    Work that has a key does nothing but return its result, so it may run in another process.
    """
    keys: dict[str, SubjectKey] = {}
    parts: dict[str, Evaluation] = {}
    # Named in the study's order, whichever subjects are finished.
    folders = {s: outputs.subject_folder(s) for s in study.subjects} if outputs else {}

    def keep(subject: str, part: Evaluation) -> None:
        parts[subject] = part
        while isinstance(part, WithFiles) and part.files:  # memory must not grow with the subjects
            name, content = part.files.popitem()
            if outputs is not None:
                outputs.write(folders[subject] / name, content)

    if cache is not None and key_of is not None:
        for subject in study.subjects:
            with suppress(Exception):  # the work meets the same fault, and tells it with its notes
                keys[subject] = key_of(subject)
            if subject in keys and (part := cache.load(keys[subject].fingerprint, subject)):
                keep(subject, part)
    pending = [subject for subject in study.subjects if subject not in parts]
    n_whole = count_whole(study, pending, permutations) if key_of else 0
    outcomes = _outcomes(partial(_attempt, command, work), pending, n_whole)
    for subject, part in zip(pending, outcomes, strict=True):
        if cache and subject in keys and not part.failures and keys[subject].is_current():
            cache.save(keys[subject].fingerprint, part)
        keep(subject, part)

    whole = Evaluation(command, notes=list(study.notes), simulated=study.simulated)
    for subject in study.subjects:
        whole.extend(parts.pop(subject))
    if len(whole.failures) == len(study.subjects):
        raise InputError("\n".join(f"{name}: {why}" for name, why in whole.failures.items()))
    if cache is not None:
        cache.tidy()
    return whole


def _outcomes(
    attempt: Callable[[str], Evaluation], subjects: list[str], n_whole: int
) -> Iterator[Evaluation]:
    """The first `n_whole` subjects side by side, and the others in turn."""
    done = 0
    try:
        for part in spread(attempt, subjects[:n_whole], "Subjects") if n_whole else ():
            done += 1
            yield part
    except ChildProcessError as error:
        logger.warning("%s Going on with one subject at a time.", error)
    yield from map(attempt, subjects[done:])


def _attempt(command: str, work: Work, subject: str) -> Evaluation:
    notes: list[str] = []
    try:
        part = work(subject, notes)
    except Exception as error:
        part = Evaluation(command, failures={subject: why_failed(error)})
    part.notes = [about(subject, note) for note in dict.fromkeys(notes + part.notes)]
    return part
