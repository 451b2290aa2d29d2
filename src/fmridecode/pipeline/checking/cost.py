"""The memory and time that a run can be expected to take, from the sizes in the headers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Partition
from fmridecode.features.condition_maps import condition_rows
from fmridecode.features.trials import MAX_PAUSE
from fmridecode.io.atlases.region_sources import for_subject
from fmridecode.io.images.image import Image
from fmridecode.io.images.nifti import MemoryImage, VolumeImage
from fmridecode.io.masks import within_masks
from fmridecode.pipeline.checking.within_time import decoding_seconds, region_sizes
from fmridecode.settings.commands import CheckSettings
from fmridecode.sources.survey import Survey
from fmridecode.stats.subject_folds import LARGE_GROUP, SUGGESTED_FOLDS

_BRAIN_MM3 = 2e6  # a generous mask in MNI space
_PREPROCESSED_VOXEL_MM3 = 8
_GZIP_SHARE = 0.8  # of the bytes of noisy values
# Rough seconds on one core.
_START_AND_REPORT = 4.0
_PER_SUBJECT = 0.3
_PER_VALUE_STORED = 6e-9  # inflating and hashing the whole grid
_PER_VALUE_KEPT = 1.5e-8
_PER_VOLUME_PREPROCESSED = 0.1
_PER_COLUMN_IN_A_TEMPLATE = 2.5e-6
_PER_COLUMN_ALIGNED_PAIRWISE = 5e-7
_PER_COLUMN_OF_THE_CHOICE = 5e-5  # all candidates, in three inner folds
_CHOICE_SUBJECTS, _CHOICE_MAPS, _CHOICE_GRAMS = 18, 600, 60
_PER_COLUMN_AND_PAIR_OF_MAPS = 1.7e-11
_PER_PAIR_OF_MAPS_DECODED = 1e-7


def expected_cost(
    surveys: Mapping[str, Survey],
    grids: Mapping[str, Space] | None,
    partitions: Mapping[str, Partition],
    group: Sequence[str],
    settings: CheckSettings,
) -> list[str]:
    """Sentences on the subjects in `surveys`. Raw runs have no `grids` that would last.

    `within` would decode the subjects in `partitions`, and `across` those in `group`.
    """
    if not surveys:
        return []
    volumes = {
        subject: sum(len(d.steady) for d in s.designs) if s.rows is None else len(s.rows)
        for subject, s in surveys.items()
    }
    columns = dict.fromkeys(surveys, _BRAIN_MM3 / _PREPROCESSED_VOXEL_MM3)
    stored = columns
    first = next(iter(partitions or surveys))
    if grids is not None:
        stored = {subject: len(grids[subject]) for subject in surveys}
        columns = {name: _most_columns(grids[name], own.masked) for name, own in surveys.items()}
        if settings.mask is not None:  # the first subject's stands for all
            with suppress(InputError):  # a run tells what is wrong with its values
                masked = within_masks(grids[first], [for_subject(settings.mask, first)], [])
                columns = dict.fromkeys(surveys, len(masked))
    values = {subject: volumes[subject] * columns[subject] for subject in surveys}
    for name, found in surveys.items():
        if found.rows is not None:
            columns[name] = min(columns[name], _filled_columns(found.images))
    reads = {
        name: volumes[name] * (_PER_VALUE_STORED * stored[name] + _PER_VALUE_KEPT * columns[name])
        for name in surveys
    }
    seconds = {}
    if grids is None:
        seconds["preprocessing"] = _PER_VOLUME_PREPROCESSED * sum(volumes.values())
    if partitions:
        regions = region_sizes(settings, first, grids[first] if grids else None)
        seconds["within"] = _START_AND_REPORT
        for name, partition in partitions.items():
            window = _window(surveys[name], settings)
            decoding = decoding_seconds(name, partition, columns[name], regions, window, settings)
            seconds["within"] += _PER_SUBJECT + reads[name] + decoding
    advice = []
    if group:
        size = len(group), sum(_n_decoded(surveys[name]) for name in group), columns[group[0]]
        shared = _START_AND_REPORT + sum(reads[name] for name in group) + _choice_seconds(*size)
        n_folds = min(settings.folds or len(group), len(group))
        passes = settings.parcellations  # each costs about as much as running the methods again
        seconds["across"] = shared + _across_seconds(*size, n_folds, 3 * passes, 2 * passes)
        if len(group) >= LARGE_GROUP:
            n_folds = settings.folds or SUGGESTED_FOLDS
            lean = shared + _across_seconds(*size, n_folds, passes, n_pairwise=0)
            advice.append(
                f"The group is large: across --folds {n_folds} --method anatomical template-auto "
                f"would take about {_duration(lean)}."
            )
    return [
        f"Memory: the largest subject's data take up to {_size(round(4 * max(values.values())))}; "
        "a small mask cuts that in proportion.",
        *(
            f"Time of {n}, a rough estimate: {_duration(s)} on one core."
            for n, s in seconds.items()
        ),
        *advice,
    ]


def _window(found: Survey, settings: CheckSettings) -> int:
    """About how many features a peak gives: blocks are cut as windows, and maps have no peaks."""
    if found.rows is not None:
        return 0
    return settings.window if found.samples["duration"].median() > 2 * MAX_PAUSE else 1


def _across_seconds(
    n_subjects: int, n_maps: int, n_columns: float, n_folds: int, n_templates: int, n_pairwise: int
) -> float:
    """A template method has a space per fold and one for the group; a pairwise one, per subject."""
    templates, brains = n_templates * (min(n_folds, n_subjects) + 1), n_pairwise * n_subjects
    aligning = templates * _PER_COLUMN_IN_A_TEMPLATE + brains * _PER_COLUMN_ALIGNED_PAIRWISE
    products = (templates + brains + 1) * n_columns * _PER_COLUMN_AND_PAIR_OF_MAPS
    decoders = (templates + brains + min(n_folds, n_subjects)) * _PER_PAIR_OF_MAPS_DECODED
    return aligning * n_subjects * n_columns + (products + decoders) * n_maps**2


def _choice_seconds(n_subjects: int, n_maps: int, n_columns: float) -> float:
    """`template-auto` tries its candidates once for all folds, on a sample of a large group."""
    aligning = _PER_COLUMN_OF_THE_CHOICE * min(n_subjects, _CHOICE_SUBJECTS)
    products = _CHOICE_GRAMS * _PER_COLUMN_AND_PAIR_OF_MAPS * min(n_maps, _CHOICE_MAPS) ** 2
    return (aligning + products) * n_columns


def _n_decoded(found: Survey) -> int:
    """About how many of a subject's maps `across` would decode."""
    if found.rows is None:
        return len(condition_rows("", found.designs[1:]))
    return int(np.sum((found.rows["use"] != "align") & (found.rows["condition"] != "")))


def _most_columns(grid: Space, masked: bool) -> float:
    """A mask's extent is not in its header, so it is taken to be a whole brain."""
    if masked and isinstance(grid, VolumeSpace):
        return min(len(grid), _BRAIN_MM3 / abs(np.linalg.det(grid.affine)))
    return len(grid)


def _filled_columns(images: Sequence[Image]) -> float:
    """About how many voxels of these maps hold values, since gzip leaves little of the others."""
    image = images[0]
    if not isinstance(image, VolumeImage) or isinstance(image, MemoryImage):
        return np.inf
    return image.path.stat().st_size / (_GZIP_SHARE * image.n_volumes * image.dtype.itemsize)


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:.1f} GB" if n_bytes >= 1e9 else f"{-(-n_bytes // 10**6)} MB"


def _duration(seconds: float) -> str:
    """To one significant digit."""
    unit, size = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{float(f'{max(seconds / size, 1):.1g}'):g} {unit}"
