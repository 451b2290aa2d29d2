"""From a source and the settings to what the engine solves for one subject."""

from pathlib import Path

from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Analysis, Fold
from fmridecode.evaluate.engine import pose
from fmridecode.evaluate.methods import Budget, Problem
from fmridecode.io.atlases.labels import atlas_files, load_atlas
from fmridecode.io.atlases.named import is_name
from fmridecode.io.atlases.region_sources import for_subject
from fmridecode.io.atlases.regions import region_files
from fmridecode.io.images.files import open_image
from fmridecode.settings.commands import PeopleSettings, SampleSettings, SearchSettings
from fmridecode.settings.groups import Continuous, Covariates
from fmridecode.sources.source import Source


def budget_of(settings: SearchSettings | PeopleSettings) -> Budget:
    return Budget(
        settings.evaluations,
        settings.schedule,
        settings.restarts,
        settings.inner_folds,
        settings.seed,
    )


def analysis_of(settings: SampleSettings | PeopleSettings) -> Analysis:
    covariates = settings.covariates if isinstance(settings, Covariates) else ()
    if not isinstance(settings, Continuous) or not settings.numeric:
        return Analysis(settings.leave_out, covariates=covariates)
    if settings.classes:
        raise InputError("--classes pools labels, and a number has none. Choose rows with --where.")
    return Analysis(settings.leave_out, True, settings.period, covariates)


def check_subject(source: Source, subject: str, settings: SampleSettings, notes: list[str]) -> None:
    """Refuse what tables and headers can, before any voxel is read."""
    analysis_of(settings).split(source.rows(subject, notes), [])
    if settings.mask is not None:
        open_image(for_subject(settings.mask, subject))
    region_files(getattr(settings, "rois", None) or (), subject)
    atlas = for_subject(settings.atlas, subject)
    if isinstance(atlas, str) and not is_name(atlas):
        atlas_files(Path(atlas))


def subject_problem(
    source: Source, subject: str, settings: SampleSettings, notes: list[str]
) -> tuple[Problem, Fold]:
    """A subject's samples and folds, and the fold that trains on everything."""
    analysis = analysis_of(settings)
    atlas = for_subject(settings.atlas, subject)
    check_subject(source, subject, settings, notes)
    space = source.space([subject], notes)
    if atlas is not None:
        space = space.subset(load_atlas(atlas, space, notes).labels != 0)
    features = source.features(subject, space, notes)
    if atlas is not None:
        features.atlas = load_atlas(atlas, features.space, [])
    # Reading may have censored more samples than the tables did.
    return pose(features, analysis.split(features.rows, notes), settings.centre_runs, notes)
