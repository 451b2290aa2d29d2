"""The `people` command: predict one label or number per person, from other people."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.commands.within import MODEL_FILE
from fmridecode.errors import InputError
from fmridecode.evaluate.engine import Slice, evaluate, pose
from fmridecode.evaluate.final import FinalFits, Origin
from fmridecode.evaluate.fits import Finished
from fmridecode.evaluate.methods import Problem, method_named
from fmridecode.evaluate.methods.covariates import with_covariates
from fmridecode.evaluate.people import EVERYONE, PeopleAnalysis
from fmridecode.evaluate.regions import score_maps
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.maps import MapFeatures
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.atlases.region_sources import are_shared
from fmridecode.io.atlases.regions import load_regions, region_files
from fmridecode.models.decoder import OF_PEOPLE
from fmridecode.parallel import workers
from fmridecode.pipeline.cache.keys import people_key
from fmridecode.pipeline.cache.store import Cache, open_cache
from fmridecode.pipeline.decoders import decoders_for
from fmridecode.pipeline.inputs import Input, open_input, selection_of
from fmridecode.pipeline.outputs.folder import Outputs, open_outputs
from fmridecode.pipeline.problems import analysis_of, budget_of
from fmridecode.pipeline.result import Result, finish
from fmridecode.settings.commands import PeopleSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes
from fmridecode.sources.people import People, without_sides
from fmridecode.sources.source import Source
from fmridecode.stats.null import cheap_count
from fmridecode.stats.relabelling import generator


@takes(PeopleSettings)
def people(input: Input, out: PathLike | None = None, **options: Any) -> Result:
    """Predict each person's `target`, a label or a number, from other people.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With `scores` for each decoder, and `predictions` for each person.
    """
    settings = resolve(PeopleSettings, options)
    if not (are_shared(settings.atlas) and are_shared(settings.rois or ())):
        raise InputError("People are compared voxel by voxel: give regions without {subject}.")
    region_files(settings.rois or (), EVERYONE)
    with open_outputs(out, input, "people", settings) as outputs:
        cache = open_cache(input, settings, outputs)
        question = without_sides(selection_of(settings)).question
        source = open_input(input, settings, outputs, question=question)
        with workers(settings.jobs, settings.scheduler):
            return finish(_decode(source, settings, outputs, cache), settings, outputs)


def _decode(
    source: Source, settings: PeopleSettings, outputs: Outputs | None, cache: Cache | None
) -> Evaluation:
    notes = list(source.notes)
    analysis = PeopleAnalysis(**vars(analysis_of(settings)), seed=settings.seed)
    everyone = People(source, selection_of(settings), notes)
    decoders = decoders_for(analysis.split(everyone.rows, []), settings, notes)
    methods = [
        method_named(name, decoder, budget_of(settings), settings.numeric)
        for name, decoder in decoders.items()
    ]
    space = everyone.space(notes)
    if settings.atlas is not None:
        space = space.subset(load_atlas(settings.atlas, space, notes).labels != 0)
    features = everyone.features(space, notes)
    space = features.space
    partition = analysis.split(features.rows, notes)
    problem, whole = pose(features, partition, False, notes)
    methods = with_covariates(methods, partition, settings.covariates)

    regions = load_regions(settings.rois, EVERYONE, space, notes) if settings.rois else {}
    count = cheap_count(settings.permutations)
    n_refits = settings.permutations or 0
    tests = SubjectTests.plan(EVERYONE, partition, count, settings.seed, n_refits, not regions)
    if partition.is_large([len(columns) for columns in regions.values()] or [len(space)]):
        tests = tests.staged(problem, methods, False, generator(settings.seed, EVERYONE))
    slices = [Slice({"roi": name}, columns) for name, columns in regions.items()]
    finished, keep = _finished(cache, settings, source, features)
    score = partial(
        evaluate, EVERYONE, problem, methods, tests, finished=finished, on_progress=keep
    )
    if regions:
        evaluation, _ = score(slices)
        evaluation.maps += score_maps(evaluation.scores, regions, space)
    else:
        if outputs is not None and settings.covariates:
            notes.append("No decoder was saved, as new people would have to come with covariates.")
        origin = Origin(OF_PEOPLE, None, source.simulated, source.question)
        saving = outputs is not None and not settings.covariates
        final_fits = FinalFits(EVERYONE, methods, whole, origin if saving else None)
        evaluation, done = score(beside=final_fits.jobs(finished))
        maps, model = final_fits.gathered(done, finished, space)
        keep()
        evaluation.maps += maps
        if outputs is not None and model is not None:
            outputs.write(MODEL_FILE, model)
    if cache is not None:
        cache.tidy()

    evaluation.tables["predictions"] = _by_person(evaluation.predictions, problem)
    evaluation.maps = [replace(own, subject=None) for own in evaluation.maps]
    evaluation.notes = list(dict.fromkeys(notes + evaluation.notes))
    return replace(
        evaluation, command="people", failures=everyone.failures, simulated=source.simulated
    )


def _finished(
    cache: Cache | None, settings: PeopleSettings, source: Source, features: MapFeatures
) -> tuple[Finished, Callable[[], None]]:
    """The fits of earlier commands, and a call that saves them with those that were added."""
    if cache is None:
        return {}, lambda: None
    key = people_key(settings, features, source.simulated)
    finished = cache.load_fits(key, "Earlier fits")
    return finished, partial(cache.save_fits, key, finished)


def _by_person(predictions: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    partition = problem.partition
    places = predictions["sample"].to_numpy()
    folds = np.zeros(len(partition.rows), int)
    for number, fold in enumerate(partition.folds, 1):
        folds[fold.test] = number
    table = predictions.rename(columns={"fold": "input_fold"}).rename(columns={"run": "fold"})
    table = table.assign(subject=partition.rows["subject"].to_numpy()[places], fold=folds[places])
    return table.drop(columns="sample").dropna(axis="columns", how="all")
