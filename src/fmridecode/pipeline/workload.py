"""Whether a worker takes a whole subject, or all workers share one subject's folds."""

from collections.abc import Sequence
from contextlib import suppress

from fmridecode.parallel import on_cluster, width
from fmridecode.sources.source import Source

# Of a subject's full grid, of which a brain fills a quarter: each worker then holds 270 MB.
_SMALL_VALUES = 2**28
_SERIAL_SHARE = 0.15  # of a subject's time: reading, the final decoder and the maps


def count_whole(study: Source, subjects: Sequence[str], permutations: int) -> int:
    """How many of the first subjects should each go to one worker.

    That leaves nothing serial, and a cluster's workers read the scans themselves. But one machine
    cannot hold several large subjects, and the last few would leave most workers idle.
    """
    n_workers = width()
    if len(subjects) < 2 or (n_workers == 1 and not on_cluster()):
        return 0
    if not study.preprocessed:  # only this process may write
        return 0
    n_runs, n_values = map(max, zip(*(_size(study, subject) for subject in subjects), strict=True))
    if n_values > _SMALL_VALUES and not on_cluster():
        return 0
    last = len(subjects) % n_workers
    in_turn = last * (_SERIAL_SHARE + 1 / min(n_workers, max(n_runs, permutations // 10, 1)))
    return len(subjects) - last if in_turn < 1 else len(subjects)


def _size(study: Source, subject: str) -> tuple[int, int]:
    """The number of runs, and of values in all images, by the headers."""
    with suppress(Exception):  # the work meets the same fault, and tells it
        lengths = study.run_lengths(subject)
        return len(lengths), sum(lengths) * study.first_image(subject).size
    return 0, 0
