"""One subject of a table or a BIDS derivative as maps with a use, on columns that others share."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fmridecode.data.copies import refuse_copied_runs
from fmridecode.data.run import Design, Recording
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.features.cleaning import clean, nuisance_regressors
from fmridecode.features.condition_maps import condition_maps, condition_rows
from fmridecode.features.connectivity import check_length
from fmridecode.io.study import BidsStudy, Study
from fmridecode.log import Note
from fmridecode.workflows.pairing import first_run, with_uses
from fmridecode.workflows.profiles import segments
from fmridecode.workflows.reading import high_pass_cutoff
from fmridecode.workflows.settings import ReadingSettings


def plan_rows(
    study: Study, subject: str, decoding: bool, notes: list[str], series: bool = False
) -> pd.DataFrame:
    """The subject's rows with their use and occurrence, from tables and headers alone.

    With `series`, the rows to align on are volumes of time series.
    """
    if not isinstance(study, BidsStudy):
        rows = study.rows(subject)
    elif study.space_name(subject) == "native":
        raise InputError(
            "The runs are in the subject's own (native) space, where voxels do not correspond "
            "between subjects. Give runs in a standard space such as MNI, chosen with --space."
        )
    elif series:
        rows = _series_and_maps(subject, study.designs(subject, notes), notes)
    else:
        rows = condition_rows(subject, study.designs(subject, notes))
    rows = with_uses(rows, decoding, notes)
    if series:
        check_length(segments(rows[rows["use"] == "align"]))
    return rows


def read_maps(
    study: Study,
    rows: pd.DataFrame,
    space: Space,
    settings: ReadingSettings,
    notes: list[str],
    t_maps: bool = False,
) -> Samples:
    """The maps of `plan_rows`, but for blank ones. Flat and NaN columns stay."""
    subject = rows["subject"].iloc[0]
    if isinstance(study, BidsStudy):
        recording = study.load(subject, space, notes, every_column=True)
        volumes = (rows["use"] == "align") & (rows["condition"] == "")
        samples = _from_runs(recording, set(rows["run"][volumes]), settings, notes, t_maps)
    else:
        samples = study.load(subject, space, notes, every_column=True)
    # Occurrences were counted before blank maps were dropped, so the later ones keep their place.
    kept = rows[rows["source"].isin(samples.rows["source"])]
    return Samples(samples.values, kept.reset_index(drop=True), space)


def _series_and_maps(subject: str, designs: list[Design], notes: list[str]) -> pd.DataFrame:
    """The volumes of the resting runs, or else of the first run; then the other runs' maps."""
    names = [design.name for design in designs if design.resting]
    names = names or [first_run(design.name for design in designs)]
    notes.append(f"Aligned on the time series of run {', '.join(names)}.")
    volumes = [_volume_rows(subject, design) for design in designs if design.name in names]
    maps = condition_rows(subject, [design for design in designs if design.name not in names])
    return pd.concat([*volumes, maps.assign(use="decode")], ignore_index=True).astype(str)


def _volume_rows(subject: str, design: Design) -> pd.DataFrame:
    sources = [f"{design.source}[{volume}]" for volume in np.flatnonzero(design.steady)]
    shared = {"subject": subject, "run": design.name, "condition": "", "use": "align"}
    return pd.DataFrame({**shared, "source": sources})


def _from_runs(
    recording: Recording,
    series: set[str],
    settings: ReadingSettings,
    notes: list[str],
    t_maps: bool = False,
) -> Samples:
    """The clean volumes of the runs named in `series`, then the other runs' maps."""
    designs = [run.design for run in recording.runs]
    high_pass = high_pass_cutoff(settings, designs, notes)
    refuse_copied_runs(recording.runs)
    parts = []
    for run in (run for run in recording.runs if run.design.name in series):
        steady = run.design.steady
        clean(run.signal, nuisance_regressors(run.design, high_pass), steady)
        rows = _volume_rows(recording.subject, run.design)
        parts.append(Samples(run.signal[steady], rows, recording.space))
    if others := [run for run in recording.runs if run.design.name not in series]:
        parts.append(condition_maps(replace(recording, runs=others), high_pass, t_maps))
        which, kind = "other run" if series else "run", "t" if t_maps else "beta"
        notes.append(Note(f"Each {which} gave one {kind} map per condition.", run_maps=kind))
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    return Samples(np.vstack([part.values for part in parts]), rows, recording.space)
