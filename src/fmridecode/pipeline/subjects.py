"""A command's subjects one by one: finished ones are reused, and a failed one stops no other."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from fmridecode.errors import InputError
from fmridecode.evaluate.fits import Finished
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

Work = Callable[..., Evaluation]
_Job = tuple[str, Finished | None]
_Outcome = tuple[Evaluation, Finished | None]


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
    Where the key covers fits, it also gets the subject's finished ones, and adds to them.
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

    def job(subject: str) -> _Job:
        if cache and subject in keys and (key := keys[subject].fits):
            return subject, cache.load_fits(key, f"{subject}'s earlier fits")
        return subject, None

    if cache is not None and key_of is not None:
        for subject in study.subjects:
            with suppress(Exception):  # the work meets the same fault, and tells it with its notes
                keys[subject] = key_of(subject)
        for subject, key in keys.items():
            if key.fits:
                cache.keep(key.fits)
            if key.result and (part := cache.load(key.result, subject)):
                keep(subject, part)
    pending = [subject for subject in study.subjects if subject not in parts]
    n_whole = count_whole(study, pending, permutations) if key_of else 0
    outcomes = _outcomes(partial(_attempt, command, work), job, pending, n_whole)
    for subject, (part, finished) in zip(pending, outcomes, strict=True):
        if cache and subject in keys and not part.failures and (key := keys[subject]).is_current():
            if key.fits and finished:
                cache.save_fits(key.fits, finished)
            if key.result:
                cache.save(key.result, part)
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
    attempt: Callable[[_Job], _Outcome],
    job: Callable[[str], _Job],
    subjects: list[str],
    n_whole: int,
) -> Iterator[_Outcome]:
    """The first `n_whole` subjects side by side, and the others in turn."""
    done = 0
    try:
        if n_whole:
            for outcome in spread(attempt, subjects[:n_whole], "Subjects", job):
                done += 1
                yield outcome
    except ChildProcessError as error:
        logger.warning("%s Going on with one subject at a time.", error)
    yield from map(attempt, map(job, subjects[done:]))


def _attempt(command: str, work: Work, job: _Job) -> _Outcome:
    subject, finished = job
    notes: list[str] = []
    try:
        part = work(subject, notes) if finished is None else work(subject, notes, finished)
    except Exception as error:
        part = Evaluation(command, failures={subject: why_failed(error)})
    part.notes = [about(subject, note) for note in dict.fromkeys(notes + part.notes)]
    return part, finished
