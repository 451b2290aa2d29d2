"""From a study to a subject's samples."""

from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas, cut_space
from fmridecode.data.copies import refuse_copied_maps
from fmridecode.data.run import Design, Recording
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.decode.inputs import check_sample_count
from fmridecode.errors import InputError
from fmridecode.evaluate.folds import decodable, outer_folds
from fmridecode.features.cleaning import check_freedom, design_cutoff
from fmridecode.features.maps import MapFeatures
from fmridecode.features.trials import find_trials
from fmridecode.features.windows import WindowFeatures
from fmridecode.io.atlases import atlas_files, load_atlas
from fmridecode.io.images import open_image
from fmridecode.io.named_atlases import is_name
from fmridecode.io.study import BidsStudy, Study
from fmridecode.log import Note
from fmridecode.workflows.settings import ReadingSettings, RegionSettings, SampleSettings

N_REGIONS = 200  # between the 96 and the 965 of the paper, which does better with more


def check_subject(study: Study, subject: str, settings: SampleSettings, notes: list[str]) -> None:
    """Refuse what tables and headers can, before any voxel is read."""
    if isinstance(study, BidsStudy):
        designs = study.designs(subject, notes)
        trials = decodable_trials(designs, settings, [])
        usable = trials[trials["usable"]]
        check_sample_count(len(usable))
        outer_folds(usable["run"].to_numpy(str), usable["condition"].to_numpy(str))
        high_pass_cutoff(settings, designs, [])
    else:
        check_sample_count(int((study.rows(subject)["condition"] != "").sum()))
    if settings.mask is not None:
        open_image(settings.mask)
    if settings.atlas is not None and not is_name(settings.atlas):
        atlas_files(Path(settings.atlas))


def subject_features(
    study: Study,
    subject: str,
    settings: SampleSettings,
    notes: list[str],
    n_regions: int = N_REGIONS,
) -> MapFeatures:
    check_subject(study, subject, settings, notes)
    space = study.space([subject], notes)
    if settings.atlas is not None:
        space = space.subset(load_atlas(settings.atlas, space, notes).labels != 0)
    if isinstance(study, BidsStudy):
        features: MapFeatures = _trial_features(
            study.load(subject, space, notes), settings, n_regions, notes
        )
    else:
        features = _map_features(study.load(subject, space, notes), settings, notes)
    features.may_centre = settings.centre_runs
    return features


def decodable_trials(
    designs: list[Design], settings: SampleSettings, notes: list[str]
) -> pd.DataFrame:
    trials, found = find_trials(designs, settings.window, settings.samples)
    notes += found
    trials.loc[trials["usable"], "usable"] = decodable(trials[trials["usable"]], notes)
    return trials


def _trial_features(
    recording: Recording, settings: SampleSettings, n_regions: int, notes: list[str]
) -> WindowFeatures:
    # Reading may censor more volumes than the tables did.
    designs = [run.design for run in recording.runs]
    trials = decodable_trials(designs, settings, notes)
    atlas = regions(settings, recording.space, n_regions, [] if settings.atlas else notes)
    high_pass = high_pass_cutoff(settings, designs, notes)
    features = WindowFeatures(
        recording, trials, atlas, settings.window, high_pass, settings.samples
    )
    if features.lag:
        when = f"{abs(features.lag):g} s {'later' if features.lag > 0 else 'earlier'}"
        sentence = f"The response came {when} than the events predict, and was modelled so."
        notes.append(Note(sentence, lag=features.lag))
    return features


def high_pass_cutoff(settings: ReadingSettings, designs: list[Design], notes: list[str]) -> float:
    """The cut-off for the runs whose files have none of their own."""
    high_pass = design_cutoff(designs) if settings.high_pass is None else settings.high_pass
    for design in designs:
        check_freedom(design, high_pass)
    fresh = [design.name for design in designs if not design.high_pass]
    which = f" (only run {', '.join(fresh)})" if len(fresh) < len(designs) else ""
    filtered = f", high-pass filtered at {high_pass:g} s{which}" if high_pass and fresh else ""
    applied = {"high_pass": high_pass} if filtered else {}
    sentence = f"Each run was detrended{filtered} and scaled to unit variance."
    notes.append(Note(sentence, cleaned=True, **applied))
    return high_pass


def regions(settings: RegionSettings, space: Space, n_regions: int, notes: list[str]) -> Atlas:
    """The chosen atlas, or else `n_regions` compact regions; 0 where the caller needs none."""
    if settings.atlas is not None:
        return load_atlas(settings.atlas, space, notes)
    if not n_regions:
        return Atlas(np.ones(len(space), np.int32))
    atlas = cut_space(space, n_regions)
    count = int(atlas.labels.max())
    sentence = (
        f"No atlas was given, so the {len(space):,} voxels were cut into {count} compact regions."
    )
    notes.append(Note(sentence, regions=count))
    return atlas


def check_map_rows(rows: pd.DataFrame) -> None:
    """Refuse labelled maps that cannot be dealt into folds."""
    if len(unplaced := rows["source"][rows["run"] == ""]):
        raise InputError(
            f"{unplaced.iloc[0]} has no run, and runs are what is left out. "
            "Give every map's run in a 'run' column of the table."
        )
    if len(repeated := rows["source"][rows["source"].duplicated()]):
        raise InputError(
            f"{repeated.iloc[0]} is listed twice, so it could be both training and test data. "
            "Keep one row per map."
        )


def _map_features(samples: Samples, settings: SampleSettings, notes: list[str]) -> MapFeatures:
    labelled = (samples.rows["condition"] != "").to_numpy()
    if not labelled.all():
        notes.append(f"Left out {np.sum(~labelled):,} maps that have no condition.")
        samples = samples.take(np.flatnonzero(labelled))
    check_map_rows(samples.rows)
    refuse_copied_maps(samples)
    if not (kept := decodable(samples.rows, notes)).all():
        samples = samples.take(np.flatnonzero(kept))
    atlas = None if settings.atlas is None else load_atlas(settings.atlas, samples.space, [])
    return MapFeatures(samples.rows, samples.values, samples.space, atlas)
