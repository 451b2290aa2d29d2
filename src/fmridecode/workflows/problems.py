"""From a source and the settings to what the engine solves for one subject."""

from fmridecode.evaluate.analysis import Analysis, Fold
from fmridecode.evaluate.engine import pose
from fmridecode.evaluate.methods import Budget, Problem
from fmridecode.io.atlases import load_atlas
from fmridecode.io.regions import for_subject
from fmridecode.sources.source import Source
from fmridecode.workflows.settings import SampleSettings, SearchSettings


def budget_of(settings: SearchSettings) -> Budget:
    effort = settings.evaluations, settings.schedule, settings.restarts, settings.inner_folds
    return Budget(*effort, settings.seed)


def subject_problem(
    source: Source, subject: str, settings: SampleSettings, notes: list[str]
) -> tuple[Problem, Fold]:
    """A subject's samples and folds, and the fold that trains on everything.

    A question that has no answer is refused before a voxel is read.
    """
    analysis, atlas = Analysis(settings.leave_out), for_subject(settings.atlas, subject)
    analysis.split(source.rows(subject, notes), [])
    space = source.space([subject], notes)
    if atlas is not None:
        space = space.subset(load_atlas(atlas, space, notes).labels != 0)
    features = source.features(subject, space, notes)
    if atlas is not None:
        features.atlas = load_atlas(atlas, features.space, [])
    # Reading may have censored more samples than the tables did.
    return pose(features, analysis.split(features.rows, notes), settings.centre_runs, notes)
