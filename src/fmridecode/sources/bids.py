"""A BIDS dataset's time series as a source."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.copies import refuse_copied_runs
from fmridecode.data.question import OWN
from fmridecode.data.run import Design
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.data.spelling import first_run
from fmridecode.errors import InputError
from fmridecode.features.cleaning import check_freedom, clean, design_cutoff, nuisance_regressors
from fmridecode.features.condition_maps import condition_maps, condition_rows, first_format_cutoff
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures
from fmridecode.io.bids.study import BidsStudy
from fmridecode.io.notes import note
from fmridecode.io.selection import Selection
from fmridecode.log import Note
from fmridecode.sources.source import Sampling, Source

_COLUMNS = ["subject", "run", "condition", "source", "side", "onset", "duration"]


class BidsSource(BidsStudy, Source):
    has_runs = True

    def __init__(self, path: Path, selection: Selection, sampling: Sampling) -> None:
        super().__init__(path, selection)
        self.question, self._sampling = selection.question, sampling
        self._rows: dict[str, tuple[pd.DataFrame, list[str]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_rows": {}}

    def rows(self, subject: str, notes: list[str]) -> pd.DataFrame:
        designs = self.designs(subject, notes)
        if subject not in self._rows:
            found: list[str] = []
            self._rows[subject] = self.rows_of(subject, designs, found), found
        rows, found = self._rows[subject]
        notes += [sentence for sentence in found if sentence not in notes]
        return rows

    def rows_of(self, subject: str, designs: list[Design], notes: list[str]) -> pd.DataFrame:
        """`rows` for some of the subject's runs."""
        trials = self._trials(subject, designs, notes)
        high_pass_cutoff(self._sampling.high_pass, designs, [])
        columns = _COLUMNS + [name for name in trials if name.startswith(OWN)]
        return trials.loc[trials["usable"], columns].reset_index(drop=True)

    def features(self, subject: str, space: Space, notes: list[str]) -> WindowFeatures:
        recording = self.load(subject, space, notes)
        refuse_copied_runs(recording.runs)
        sampling = self._sampling
        # Reading may censor more volumes than the tables did.
        designs = [run.design for run in recording.runs]
        trials = self._trials(subject, designs, notes)
        high_pass = high_pass_cutoff(sampling.high_pass, designs, notes)
        features = WindowFeatures(
            recording, trials, sampling.window, high_pass, sampling.samples, bool(sampling.times)
        )
        if features.lag:
            when = f"{abs(features.lag):g} s {'later' if features.lag > 0 else 'earlier'}"
            sentence = f"The response came {when} than the events predict, and was modelled so."
            notes.append(Note(sentence, lag=features.lag))
        return features

    def group_rows(self, subject: str, notes: list[str], series: bool) -> pd.DataFrame:
        if self.space_name(subject) == "native":
            raise InputError(
                "The runs are in the subject's own (native) space, where voxels do not correspond "
                "between subjects. Give runs in a standard space such as MNI, chosen with --space."
            )
        designs = self.designs(subject, notes)
        if not series:
            return condition_rows(subject, designs)
        names = [design.name for design in designs if design.resting]
        names = names or [first_run(design.name for design in designs)]
        notes.append(f"Aligned on the time series of run {', '.join(names)}.")
        volumes = [_volume_rows(subject, design) for design in designs if design.name in names]
        maps = condition_rows(subject, [design for design in designs if design.name not in names])
        return pd.concat([*volumes, maps.assign(use="decode")], ignore_index=True).astype(str)

    def group_maps(
        self, rows: pd.DataFrame, space: Space, notes: list[str], t_maps: bool = False
    ) -> Samples:
        recording = self.load(rows["subject"].iloc[0], space, notes, every_column=True)
        series = set(rows["run"][(rows["use"] == "align") & (rows["condition"] == "")])
        designs = [run.design for run in recording.runs]
        chosen = self._sampling.high_pass
        if t_maps and chosen is None:
            chosen = first_format_cutoff(designs)
        high_pass = high_pass_cutoff(chosen, designs, notes)
        refuse_copied_runs(recording.runs)
        parts = []
        for run in (run for run in recording.runs if run.design.name in series):
            steady = run.design.steady
            clean(run.signal, nuisance_regressors(run.design, high_pass), steady)
            volumes = _volume_rows(recording.subject, run.design)
            parts.append(Samples(run.signal[steady], volumes, space))
        if others := [run for run in recording.runs if run.design.name not in series]:
            parts.append(condition_maps(replace(recording, runs=others), high_pass, t_maps))
            which, kind = "other run" if series else "run", "t" if t_maps else "beta"
            notes.append(Note(f"Each {which} gave one {kind} map per condition.", run_maps=kind))
        rows = pd.concat([part.rows for part in parts], ignore_index=True)
        return Samples(np.vstack([part.values for part in parts]), rows, space)

    def run_lengths(self, subject: str) -> list[int]:
        return [len(design.steady) for design in self.designs(subject, [])]

    def contents(self, subject: str) -> list[Any]:
        return [self._participants.of(subject)]

    def _trials(self, subject: str, designs: list[Design], notes: list[str]) -> pd.DataFrame:
        sampling = self._sampling
        trials, found = find_trials(designs, sampling.window, sampling.samples, sampling.times)
        for sentence in found:
            note(notes, sentence)
        return trials.assign(subject=subject)


def high_pass_cutoff(chosen: float | None, designs: list[Design], notes: list[str]) -> float:
    """The cut-off for the runs whose files have none of their own."""
    high_pass = design_cutoff(designs) if chosen is None else chosen
    for design in designs:
        check_freedom(design, high_pass)
    fresh = [design.name for design in designs if not design.high_pass]
    which = f" (only run {', '.join(fresh)})" if len(fresh) < len(designs) else ""
    filtered = f", high-pass filtered at {high_pass:g} s{which}" if high_pass and fresh else ""
    applied = {"high_pass": high_pass} if filtered else {}
    sentence = f"Each run was detrended{filtered} and scaled to unit variance."
    notes.append(Note(sentence, cleaned=True, **applied))
    return high_pass


def _volume_rows(subject: str, design: Design) -> pd.DataFrame:
    sources = [f"{design.source}[{volume}]" for volume in np.flatnonzero(design.steady)]
    shared = {"subject": subject, "run": design.name, "condition": "", "use": "align"}
    return pd.DataFrame({**shared, "source": sources})
