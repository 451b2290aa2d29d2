"""The `within` command: decode each subject, leaving one run out."""

from dataclasses import replace
from functools import partial
from typing import Any

from fmridecode.data.atlas import compact_atlas
from fmridecode.data.question import Question
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.engine import evaluate, slices_of
from fmridecode.evaluate.final import decoder_of, final_maps
from fmridecode.evaluate.methods import Method, Problem, method_named
from fmridecode.evaluate.methods.covariates import with_covariates
from fmridecode.evaluate.pairs import Pairs
from fmridecode.evaluate.regions import group_score_maps, region_table, score_maps
from fmridecode.evaluate.replicate.variants import evaluate_circular
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.evaluate.significance import add_group_tests, pooled_nulls
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.windows import N_REGIONS
from fmridecode.io.atlases.region_sources import are_shared
from fmridecode.io.atlases.regions import load_regions
from fmridecode.parallel import workers
from fmridecode.pipeline.cache.archives import WithFiles
from fmridecode.pipeline.cache.keys import subject_key
from fmridecode.pipeline.cache.store import open_cache
from fmridecode.pipeline.decoders import decoders_for
from fmridecode.pipeline.inputs import Input, open_input
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.problems import analysis_of, budget_of, subject_problem
from fmridecode.pipeline.result import Result, finish
from fmridecode.pipeline.subjects import each_subject
from fmridecode.report.text.overall import lead_method
from fmridecode.settings.commands import WithinSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes
from fmridecode.sources.source import Source
from fmridecode.stats.null import cheap_count
from fmridecode.stats.relabelling import generator

MODEL_FILE = "decoder.npz"


@takes(WithinSettings)
def within(input: Input, out: PathLike | None = None, **options: Any) -> Result:
    """Decode each subject, leaving one run out.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With `scores` and `predictions` and, for several subjects, ``tables["group"]``.
    """
    settings = resolve(WithinSettings, options)
    with open_outputs(out, input, "within", settings) as outputs:
        cache = open_cache(input, settings, outputs)
        source = open_input(input, settings, outputs)
        work = partial(_decode, source, settings, cache is not None)
        key_of = partial(subject_key, source, settings, "within", ())
        if not all(isinstance(decoder, str) for decoder in settings.decoders.values()):
            cache = None  # nothing tells whether an estimator's code has changed
        with workers(settings.jobs, settings.scheduler):
            permutations = settings.permutations or 0
            evaluation = each_subject("within", source, work, cache, key_of, outputs, permutations)
            nulls = pooled_nulls(evaluation, settings.seed)
            add_group_tests(evaluation, nulls, settings.permutations != 0, settings.seed)
            if settings.rois and are_shared(settings.rois):
                evaluation.maps = group_score_maps(evaluation.maps)
            return finish(evaluation, settings, outputs)


def _decode(
    source: Source, settings: WithinSettings, saving: bool, subject: str, notes: list[str]
) -> Evaluation:
    planned = analysis_of(settings).split(source.rows(subject, notes), [])
    budget, decoders = budget_of(settings), decoders_for(planned, settings, notes)
    methods = [
        method_named(name, decoder, budget, settings.numeric) for name, decoder in decoders.items()
    ]
    problem, whole = subject_problem(source, subject, settings, notes)
    features, partition = problem.features, problem.partition
    methods = with_covariates(methods, partition, settings.covariates)
    z_maps = []
    if not settings.numeric:
        named = zip(partition.classes.tolist(), features.z_maps(partition.codes), strict=True)
        z_maps = [BrainMap(subject, "z", features.space, z, condition) for condition, z in named]
    count, n_refits = cheap_count(settings.permutations), settings.permutations or 0
    regions = load_regions(settings.rois, subject, features.space, notes) if settings.rois else {}
    slices, pairs = slices_of(regions, settings.times), None
    if settings.covariates and not (settings.times or settings.numeric):
        notes.append("pairs.tsv was left out, as its distances would keep the covariates' effect.")
    elif not settings.times and (lead := lead_method(decoders)):
        pairs = Pairs.plan(lead, partition, len(regions) or 1, notes)
    tests = SubjectTests.plan(subject, partition, count, settings.seed, n_refits, not slices)
    tests = tests.staged(problem, methods, settings.centre_runs, generator(settings.seed, subject))
    if slices:
        evaluation, _ = evaluate(subject, problem, methods, tests, slices, pairs=pairs)
        evaluation.maps += z_maps
        if not settings.times:
            evaluation.maps += score_maps(evaluation.scores, regions, features.space)
        return evaluation

    if saving and settings.covariates:
        saving = False
        notes.append("No decoder was saved, as new data would have to come with the covariates.")
    origin = source.simulated, source.question
    finals = [
        partial(_final, subject, method, whole, settings, saving and not place, *origin)
        for place, method in enumerate(methods)
    ]
    evaluation, fitted = evaluate(subject, problem, methods, tests, beside=finals, pairs=pairs)
    # From another process, a map comes with its own copy of the space.
    evaluation.maps += z_maps + [
        replace(m, space=features.space) for maps, _ in fitted for m in maps
    ]
    regions_table = region_table(
        evaluation.maps,
        features.atlas
        or compact_atlas(features.space, N_REGIONS, notes if source.has_runs else []),
    )
    if len(regions_table):
        evaluation.tables["regions"] = regions_table
    if settings.protocol == "paper":
        evaluation.extend(evaluate_circular(subject, problem, budget))
    return WithFiles(**vars(evaluation), files=fitted[0][1])


def _final(
    subject: str,
    method: Method,
    whole: Fold,
    settings: WithinSettings,
    saving: bool,
    simulated: bool,
    question: Question,
    problem: Problem,
) -> tuple[list[BrainMap], dict[str, bytes]]:
    """The maps of a fit on all runs and, if `saving`, its file. The fit itself is far larger."""
    fit = method.refit(problem, whole) if saving or method.has_maps else None
    if fit is None:
        return [], {}
    files = {}
    if saving:
        decoder = decoder_of(subject, problem, whole, fit, settings.confounds, simulated)
        files[MODEL_FILE] = replace(decoder, question=question).to_archive().to_bytes()
    return final_maps(subject, problem.features, fit) if method.has_maps else [], files
