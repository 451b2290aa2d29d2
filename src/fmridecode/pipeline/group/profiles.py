"""Putting connectivity profiles in the place of a subject's time series.

Alignment reads a subject's units from their alignment maps. Correlations have none, and a resting
run need not have those of the decoded maps. So both kinds leave here in common units.
"""

import numpy as np
import pandas as pd

from fmridecode.align.units import Units
from fmridecode.data.samples import Samples
from fmridecode.features.connectivity import connectivity_profiles, segments
from fmridecode.kernels.robust import tamed_gains

# No shared response is this many times the spread of the maps, which includes their noise.
_BASELINE = 10.0


def target_names(targets: np.ndarray) -> list[str]:
    """What stands for the condition of each profile."""
    return [f"connectivity with target {label}" for label in np.unique(targets[targets != 0])]


def with_profiles(
    series: Samples, decoded: Samples, targets: np.ndarray, notes: list[str]
) -> tuple[Samples, Samples]:
    """The profiles, and the decoded maps without baseline. Both have a spread of one."""
    profiles = connectivity_profiles(series.values, targets, segments(series.rows))
    finite = np.isfinite(profiles)
    known = np.ix_(finite.any(axis=1), finite.any(axis=0))
    profiles[known] = Units.of(profiles[known]).normalise(profiles[known])
    names = target_names(targets)
    subject = series.rows["subject"].iloc[0]
    rows = pd.DataFrame({"subject": subject, "run": "", "condition": names, "use": "align"})
    rows = rows.assign(source=names, occurrence=0)
    values = decoded.values.copy()
    usable = finite.any(axis=0) & np.isfinite(values).all(axis=0)
    if len(values) and usable.any():
        maps = values[:, usable]
        maps -= _baseline(maps, series.values[:, usable].mean(axis=0, dtype=float), notes)
        values[:, usable] = maps * tamed_gains(maps)
    values[:, ~usable] = np.nan
    return Samples(profiles, rows, series.space), Samples(values, decoded.rows, decoded.space)


def newcomer_profiles(samples: Samples, targets: np.ndarray, notes: list[str]) -> Samples:
    """`with_profiles` for maps of both uses: the profiles, then the decoded maps."""
    aligning = (samples.rows["use"] == "align").to_numpy()
    series, decoded = (samples.take(np.flatnonzero(own)) for own in (aligning, ~aligning))
    parts = with_profiles(series, decoded, targets, notes)
    notes.append("Aligned on each voxel's connectivity with the template's targets.")
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    return Samples(np.vstack([part.values for part in parts]), rows, samples.space)


def _baseline(maps: np.ndarray, resting: np.ndarray, notes: list[str]) -> np.ndarray:
    """Nothing for contrasts, and a mean image for raw intensities. No label takes part."""
    own = maps.mean(axis=0, dtype=float)
    if np.median(np.abs(own - resting)) < np.median(np.abs(own)) / 2:
        notes.append("The decoded maps share the time series' mean image, which was subtracted.")
        return resting
    if np.median(np.abs(own)) > _BASELINE * np.median(maps.std(axis=0, dtype=float)) > 0:
        notes.append("The decoded maps have a baseline, so their mean image was subtracted.")
        return own
    return np.zeros_like(own)
