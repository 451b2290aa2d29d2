"""The memory and time that a run can be expected to take, from the sizes in the headers."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fmridecode.data.space import Space, VolumeSpace
from fmridecode.features.condition_maps import condition_rows
from fmridecode.settings.commands import CheckSettings
from fmridecode.sources.survey import Survey
from fmridecode.stats.subject_folds import LARGE_GROUP, SUGGESTED_FOLDS

_BRAIN_MM3 = 2e6  # a generous mask in MNI space
_PREPROCESSED_VOXEL_MM3 = 8
_PAPER_EVALUATIONS = 31_500
# Rough seconds on one core, which is all that an order of magnitude needs.
_PER_VALUE_READ = 4e-8
_PER_VOLUME_PREPROCESSED = 0.1
_PER_EVALUATION_AND_SAMPLE = 4e-5
_PER_SAMPLE_AND_COLUMN = 2.5e-7
_PER_COLUMN_IN_A_TEMPLATE = 2.5e-6
_PER_COLUMN_ALIGNED_PAIRWISE = 5e-7
_PER_COLUMN_AND_PAIR_OF_MAPS = 1.7e-11
_PER_PAIR_OF_MAPS_DECODED = 1e-7


def expected_cost(
    surveys: Mapping[str, Survey],
    grids: Mapping[str, Space] | None,
    samples: Mapping[str, pd.DataFrame],
    group: Sequence[str],
    settings: CheckSettings,
) -> list[str]:
    """Sentences on the subjects in `surveys`. Raw runs have no `grids` that would last.

    `within` would decode the subjects in `samples`, and `across` those in `group`.
    """
    if not surveys:
        return []
    volumes = {
        subject: sum(len(d.steady) for d in s.designs) if s.rows is None else len(s.rows)
        for subject, s in surveys.items()
    }
    columns = {
        subject: _BRAIN_MM3 / _PREPROCESSED_VOXEL_MM3
        if grids is None
        else _most_columns(grids[subject], found.masked)
        for subject, found in surveys.items()
    }
    values = {subject: volumes[subject] * columns[subject] for subject in surveys}
    seconds = {}
    if grids is None:
        seconds["preprocessing"] = _PER_VOLUME_PREPROCESSED * sum(volumes.values())
    if samples:
        chain = _PAPER_EVALUATIONS if settings.schedule == "paper" else settings.evaluations
        searches = max(sum(name.startswith("ensemble") for name in settings.decoders), 0.1)
        work = sum(len(rows) * rows["run"].nunique() for rows in samples.values())
        seconds["within"] = _PER_EVALUATION_AND_SAMPLE * work * chain * settings.restarts * searches
        if "ensemble" in settings.decoders:  # each fold weighs every column
            sizes = (len(r) * r["run"].nunique() * columns[name] for name, r in samples.items())
            seconds["within"] += _PER_SAMPLE_AND_COLUMN * sum(sizes)
        seconds["within"] += _PER_VALUE_READ * sum(values[subject] for subject in samples)
    advice = []
    if group:
        size = len(group), sum(_n_decoded(surveys[name]) for name in group), columns[group[0]]
        reading = _PER_VALUE_READ * sum(values[subject] for subject in group)
        n_folds = min(settings.folds or len(group), len(group))
        seconds["across"] = reading + _across_seconds(*size, n_folds, n_templates=3, n_pairwise=2)
        if len(group) >= LARGE_GROUP:
            n_folds = settings.folds or SUGGESTED_FOLDS
            lean = reading + _across_seconds(*size, n_folds, n_templates=1, n_pairwise=0)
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


def _across_seconds(
    n_subjects: int, n_maps: int, n_columns: float, n_folds: int, n_templates: int, n_pairwise: int
) -> float:
    """A template method has a space per fold and one for the group; a pairwise one, per subject."""
    templates, brains = n_templates * (min(n_folds, n_subjects) + 1), n_pairwise * n_subjects
    aligning = templates * _PER_COLUMN_IN_A_TEMPLATE + brains * _PER_COLUMN_ALIGNED_PAIRWISE
    products = (templates + brains + 1) * n_columns * _PER_COLUMN_AND_PAIR_OF_MAPS
    decoders = (templates + brains + min(n_folds, n_subjects)) * _PER_PAIR_OF_MAPS_DECODED
    return aligning * n_subjects * n_columns + (products + decoders) * n_maps**2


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


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:.1f} GB" if n_bytes >= 1e9 else f"{-(-n_bytes // 10**6)} MB"


def _duration(seconds: float) -> str:
    """To one significant digit."""
    unit, size = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{float(f'{max(seconds / size, 1):.1g}'):g} {unit}"
