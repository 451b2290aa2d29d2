"""Ready-made maps as a source."""

import numpy as np
import pandas as pd

from fmridecode.data.copies import refuse_copied_maps
from fmridecode.data.question import OWN
from fmridecode.data.run import Design
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.decode.limits import check_sample_count
from fmridecode.errors import InputError
from fmridecode.features.maps import MapFeatures
from fmridecode.io.maps import TableStudy
from fmridecode.sources.source import Source


class TableSource(TableStudy, Source):
    has_runs = False

    def rows(self, subject: str, notes: list[str]) -> pd.DataFrame:
        return self._decoded(self.maps(subject), subject, notes).reset_index(drop=True)

    def features(self, subject: str, space: Space, notes: list[str]) -> MapFeatures:
        samples = self.load(subject, space, notes)
        rows = self._decoded(samples.rows, subject, notes)
        if not rows.index.equals(samples.rows.index):
            samples = samples.take(rows.index.to_numpy())
        samples = Samples(samples.values, rows.reset_index(drop=True), samples.space)
        refuse_copied_maps(samples)
        return MapFeatures(samples.rows, samples.values, samples.space)

    def group_rows(self, subject: str, notes: list[str], series: bool) -> pd.DataFrame:
        return self.maps(subject).drop(columns=["label", "side"])

    def group_maps(
        self, rows: pd.DataFrame, space: Space, notes: list[str], t_maps: bool = False
    ) -> Samples:
        return self.load(rows["subject"].iloc[0], space, notes, every_column=True)

    def designs(self, subject: str, notes: list[str]) -> list[Design]:
        return []

    def run_lengths(self, subject: str) -> list[int]:
        return self.maps(subject)["run"].value_counts().tolist()

    def _decoded(self, maps: pd.DataFrame, subject: str, notes: list[str]) -> pd.DataFrame:
        """The maps that have a label, under their index."""
        rows = maps[maps["label"] != ""]
        if rows.empty and self.question.describe():
            raise self._selection.nothing_left(subject)
        sentence = f"Left out {len(maps) - len(rows):,} maps that have no condition."
        if len(rows) < len(maps) and sentence not in notes:
            notes.append(sentence)
        self.question.check_sides(rows, subject)
        check_sample_count(len(rows))
        _refuse_repeats(rows)
        return _timed(rows.assign(condition=rows["label"]).drop(columns=["label", "use"]))


def _refuse_repeats(rows: pd.DataFrame) -> None:
    if len(repeated := rows["source"][rows["source"].duplicated()]):
        raise InputError(
            f"{repeated.iloc[0]} is listed twice, so it could be both training and test data. "
            "Keep one row per map."
        )


def _timed(rows: pd.DataFrame) -> pd.DataFrame:
    """Where every row has an onset, with it and with each run in the order of time."""
    times = rows.reindex(columns=[f"{OWN}onset", f"{OWN}duration"])
    onsets, durations = (pd.to_numeric(times[name], errors="coerce") for name in times)
    if rows.empty or not np.isfinite(onsets).all():
        return rows
    rows = rows.assign(onset=onsets.astype(float), duration=durations.fillna(0).astype(float))
    order = np.arange(len(rows))
    for places in rows.groupby("run").indices.values():
        order[places] = places[np.argsort(onsets.to_numpy()[places], kind="stable")]
    return rows.iloc[order]
