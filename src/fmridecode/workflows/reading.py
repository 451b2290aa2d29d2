"""From a study to a subject's samples."""

from pathlib import Path

import numpy as np

from fmridecode.data.atlas import Atlas, cut_space
from fmridecode.data.space import Space
from fmridecode.decode.inputs import check_sample_count
from fmridecode.evaluate.folds import decodable, outer_folds
from fmridecode.features.maps import MapFeatures
from fmridecode.features.windows import WindowFeatures
from fmridecode.io.atlases import atlas_files, load_atlas
from fmridecode.io.images import open_image
from fmridecode.io.named_atlases import is_name
from fmridecode.log import Note
from fmridecode.sources.source import Source
from fmridecode.workflows.opening import selection_of
from fmridecode.workflows.settings import RegionSettings, SampleSettings

N_REGIONS = 200  # between the 96 and the 965 of the paper, which does better with more


def check_subject(study: Source, subject: str, settings: SampleSettings, notes: list[str]) -> None:
    """Refuse what tables and headers can, before any voxel is read."""
    study.designs(subject, notes)
    rows = study.rows(subject, [])
    check_sample_count(len(rows))
    if study.has_runs:
        rows = rows[decodable(rows, [])]
        outer_folds(rows["run"].to_numpy(str), rows["condition"].to_numpy(str))
    if settings.mask is not None:
        open_image(selection_of(settings).mask_of(subject))
    if settings.atlas is not None and not is_name(settings.atlas):
        atlas_files(Path(settings.atlas))


def subject_features(
    study: Source,
    subject: str,
    settings: SampleSettings,
    notes: list[str],
    n_regions: int = N_REGIONS,
) -> MapFeatures:
    check_subject(study, subject, settings, notes)
    space = study.space([subject], notes)
    if settings.atlas is not None:
        space = space.subset(load_atlas(settings.atlas, space, notes).labels != 0)
    features = study.features(subject, space, notes)
    kept = decodable(features.rows, notes).to_numpy()
    if isinstance(features, WindowFeatures):
        if not kept.all():
            features.trials.loc[features.trials["usable"], "usable"] = kept
            recording = study.load(subject, space, [])  # type: ignore[attr-defined]
            features = study._windows(recording, features.trials, features.high_pass, [])  # type: ignore[attr-defined]
        atlas = regions(settings, features.space, n_regions, [] if settings.atlas else notes)
        features = features.with_atlas(atlas)
    else:
        zones = None if settings.atlas is None else load_atlas(settings.atlas, features.space, [])
        rows = features.rows[kept].reset_index(drop=True)
        patterns = features.patterns if kept.all() else features.patterns[kept]
        features = MapFeatures(rows, patterns, features.space, zones)
    features.may_centre = settings.centre_runs
    return features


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
