"""The `within` command: decode each subject, leaving one run out."""

from functools import partial
from typing import Any

from fmridecode.data.atlas import compact_atlas
from fmridecode.evaluate.engine import evaluate, slices_of
from fmridecode.evaluate.final import FinalFits, Origin
from fmridecode.evaluate.fits import Finished
from fmridecode.evaluate.methods import method_named
from fmridecode.evaluate.methods.covariates import with_covariates
from fmridecode.evaluate.pairs import Pairs
from fmridecode.evaluate.regions import group_score_maps, region_table, score_maps
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.evaluate.significance import add_group_tests, pooled_nulls
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.features.windows import N_REGIONS
from fmridecode.io.atlases.region_sources import are_shared
from fmridecode.io.atlases.regions import load_regions
from fmridecode.parallel import workers
from fmridecode.pipeline.cache.archives import WithFiles
from fmridecode.pipeline.cache.keys import within_key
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
        key_of = partial(within_key, source, settings)
        with workers(settings.jobs, settings.scheduler):
            permutations = settings.permutations or 0
            evaluation = each_subject("within", source, work, cache, key_of, outputs, permutations)
            nulls = pooled_nulls(evaluation, settings.seed)
            add_group_tests(evaluation, nulls, settings.permutations != 0, settings.seed)
            if settings.rois and are_shared(settings.rois):
                evaluation.maps = group_score_maps(evaluation.maps)
            return finish(evaluation, settings, outputs)


def _decode(
    source: Source,
    settings: WithinSettings,
    saving: bool,
    subject: str,
    notes: list[str],
    finished: Finished | None = None,
) -> Evaluation:
    finished = {} if finished is None else finished
    planned = analysis_of(settings).split(source.rows(subject, notes), [])
    budget = budget_of(settings)
    decoders = decoders_for(planned, settings, notes)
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
    count = cheap_count(settings.permutations)
    n_refits = settings.permutations or 0
    regions = load_regions(settings.rois, subject, features.space, notes) if settings.rois else {}
    slices = slices_of(regions, settings.times)
    pairs = None
    if settings.covariates and not (settings.times or settings.numeric):
        notes.append("pairs.tsv was left out, as its distances would keep the covariates' effect.")
    elif not settings.times and (lead := lead_method(decoders)):
        pairs = Pairs.plan(lead, partition, len(regions) or 1, notes)
    tests = SubjectTests.plan(subject, partition, count, settings.seed, n_refits, not slices)
    tests = tests.staged(problem, methods, settings.centre_runs, generator(settings.seed, subject))
    if slices:
        evaluation, _ = evaluate(subject, problem, methods, tests, slices, (), pairs, finished)
        evaluation.maps += z_maps
        if not settings.times:
            evaluation.maps += score_maps(evaluation.scores, regions, features.space)
        return evaluation

    if saving and settings.covariates:
        saving = False
        notes.append("No decoder was saved, as new data would have to come with the covariates.")
    origin = Origin(subject, settings.confounds, source.simulated, source.question)
    final_fits = FinalFits(subject, methods, whole, origin if saving else None)
    beside = final_fits.jobs(finished)
    evaluation, done = evaluate(subject, problem, methods, tests, (), beside, pairs, finished)
    maps, model = final_fits.gathered(done, finished, features.space)
    evaluation.maps += z_maps + maps
    regions_table = region_table(
        evaluation.maps,
        features.atlas
        or compact_atlas(features.space, N_REGIONS, notes if source.has_runs else []),
    )
    if len(regions_table):
        evaluation.tables["regions"] = regions_table
    if settings.protocol == "paper":
        from fmridecode.evaluate.replicate.variants import evaluate_circular  # slow to load

        evaluation.extend(evaluate_circular(subject, problem, budget, finished))
    return WithFiles(**vars(evaluation), files={MODEL_FILE: model} if model else {})
