"""From a study to a subject's samples."""

from pathlib import Path

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas, cut_space
from fmridecode.data.copies import refuse_copied_maps, refuse_copied_runs
from fmridecode.data.run import Design
from fmridecode.data.samples import Samples
from fmridecode.data.space import Space
from fmridecode.decode.inputs import check_sample_count
from fmridecode.errors import InputError
from fmridecode.evaluate.folds import outer_folds
from fmridecode.features.cleaning import DEFAULT_CUTOFF, design_cutoff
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
        trials, _ = find_trials(study.designs(subject, notes), settings.window)
        usable = trials[trials["usable"]]
        check_sample_count(len(usable))
        outer_folds(usable["run"].to_numpy(str), usable["condition"].to_numpy(str))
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
    if not isinstance(study, BidsStudy):
        samples = study.load(subject, study.space([subject], notes), notes)
        return _map_features(samples, settings, notes)
    recording = study.load(subject, study.space([subject], notes), notes)
    refuse_copied_runs(recording.runs)
    # Reading may censor more volumes than the tables did.
    trials, found = find_trials([run.design for run in recording.runs], settings.window)
    notes += found
    atlas = regions(settings, recording.space, n_regions, notes)
    high_pass = high_pass_cutoff(settings, [run.design for run in recording.runs], trials, notes)
    return WindowFeatures(recording, trials, atlas, settings.window, high_pass, settings.samples)


def high_pass_cutoff(
    settings: ReadingSettings, designs: list[Design], trials: pd.DataFrame | None, notes: list[str]
) -> float:
    """The cut-off for the runs whose files have none of their own. Rest has no `trials`."""
    usual = DEFAULT_CUTOFF if trials is None else design_cutoff(trials)
    high_pass = usual if settings.high_pass is None else settings.high_pass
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
    values, space = samples.values, samples.space
    if settings.atlas is None:
        return MapFeatures(samples.rows, values, space)
    atlas = load_atlas(settings.atlas, space, notes)
    inside = atlas.labels != 0
    return MapFeatures(samples.rows, values[:, inside], space.subset(inside), atlas.subset(inside))
