"""One subject of a table or a BIDS derivative as maps with a use, on columns that others share."""

import pandas as pd

from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.features.connectivity import check_length, segments
from fmridecode.pipeline.group.pairing import with_uses
from fmridecode.sources.source import Source


def plan_rows(
    study: Source, subject: str, decoding: bool, notes: list[str], series: bool = False
) -> pd.DataFrame:
    """The subject's rows with their use and occurrence, from tables and headers alone.

    With `series`, the rows to align on are volumes of time series.
    """
    rows = with_uses(study.group_rows(subject, notes, series), decoding, notes)
    if series:
        check_length(segments(rows[rows["use"] == "align"]))
    return rows


def read_maps(
    study: Source, rows: pd.DataFrame, space: Space, notes: list[str], t_maps: bool = False
) -> Samples:
    """The maps of `plan_rows`, but for blank ones. Flat and NaN columns stay."""
    samples = study.group_maps(rows, space, notes, t_maps)
    # Occurrences were counted before blank maps were dropped, so the later ones keep their place.
    kept = rows[rows["source"].isin(samples.rows["source"])]
    return Samples(samples.values, kept.reset_index(drop=True), space)
