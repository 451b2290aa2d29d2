"""The `study` command: one of the ensemble paper's comparisons, on the user's own data."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from fmridecode.data.atlas import compact_atlas, cut_space
from fmridecode.errors import InputError
from fmridecode.evaluate.methods import Problem
from fmridecode.evaluate.methods.searched import Searched
from fmridecode.evaluate.replicate.studies import DESIGNS, study_tables
from fmridecode.evaluate.replicate.variants import evaluate_variants, subject_budget, variants
from fmridecode.evaluate.result import Evaluation
from fmridecode.features.windows import N_REGIONS
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.atlases.named import fetch_atlas, is_name
from fmridecode.io.atlases.region_sources import for_subject
from fmridecode.parallel import workers
from fmridecode.pipeline.cache.keys import subject_key
from fmridecode.pipeline.cache.store import open_cache
from fmridecode.pipeline.inputs import Input, open_input
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.problems import budget_of, subject_problem
from fmridecode.pipeline.result import Result, finish
from fmridecode.pipeline.subjects import each_subject
from fmridecode.settings.commands import StudySettings, resolve
from fmridecode.settings.options import PathLike, suggest
from fmridecode.settings.signatures import takes
from fmridecode.sources.source import Source


@takes(StudySettings)
def study(
    name: Literal["optimisers", "fusion", "information", "atlases"],
    input: Input,
    out: PathLike | None = None,
    **options: Any,
) -> Result:
    """Repeat one of the ensemble paper's comparisons, leaving one run out.

    Parameters
    ----------
    name : {"optimisers", "fusion", "information", "atlases"}
        What is compared.
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        ``tables["study"]`` is the paper's table, and ``tables["tests"]`` its tests.
    """
    if name not in DESIGNS:
        raise InputError(f"There is no study {name!r}. {suggest(str(name), DESIGNS)}")
    settings = resolve(StudySettings, options)
    with open_outputs(out, input, f"study {name}", settings) as outputs:
        cache = open_cache(input, settings, outputs)
        data = open_input(input, settings, outputs)
        if name == "atlases":
            work = partial(_compare_atlases, data, settings, _named_atlases(data, settings))
        else:
            work = partial(_compare_variants, data, settings, name)
        read = [atlas for atlas in settings.atlases if name == "atlases" and not atlas.isdecimal()]
        key_of = partial(subject_key, data, settings, ["study", name], read)
        with workers(settings.jobs, settings.scheduler):
            evaluation = each_subject("study", data, work, cache, key_of)
        if name != "atlases" and settings.atlases != StudySettings.atlases:
            evaluation.notes.append("--atlases was ignored: only the study of that name uses it.")
        evaluation.tables |= study_tables(name, evaluation.scores)
        return finish(evaluation, settings, outputs)


def _compare_variants(
    data: Source, settings: StudySettings, name: str, subject: str, notes: list[str]
) -> Evaluation:
    problem, _ = subject_problem(data, subject, settings, notes)
    if data.has_runs and problem.features.atlas is None:
        problem.features.atlas = compact_atlas(problem.features.space, N_REGIONS, notes)
    if name == "information" and len(problem.partition.classes) == 2:
        notes.append("With two conditions, binary and multiclass information give the same facets.")
    return evaluate_variants(
        subject, problem, variants(name, subject_budget(budget_of(settings), subject))
    )


def _named_atlases(data: Source, settings: StudySettings) -> dict[str, str]:
    """Each atlas by the name of its method. Files are numbered, as figures hold no user's text."""
    if not data.has_runs:
        raise InputError(
            "An atlas decides in which regions of a time series peak voxels are sought, and a maps "
            "table's voxels are all used as they are. Give a BIDS folder, or choose another study."
        )
    named = {}
    n_files = 0
    for atlas in dict.fromkeys(filter(None, [settings.atlas, *settings.atlases])):
        label = atlas
        if isinstance(atlas, str) and atlas.isdecimal():
            if int(atlas) == 0:
                raise InputError("Option atlases: a number of regions must be at least 1.")
        elif not is_name(atlas):
            label = f"file{(n_files := n_files + 1)}"
        elif not data.on_surface:
            fetch_atlas(atlas)  # so that a failed download is told before any scan is read
        named[f"ensemble-{label}"] = atlas
    return named


def _compare_atlases(
    data: Source, settings: StudySettings, atlases: dict[str, str], subject: str, notes: list[str]
) -> Evaluation:
    """Table 5: a single SVM on the first atlas, and an ensemble on each. Scans are read once."""
    # No atlas limits the voxels here, since each must find its own among them.
    problem, _ = subject_problem(data, subject, replace(settings, atlas=None), notes)
    budget = subject_budget(budget_of(settings), subject)
    space = problem.features.space
    problems = {}
    for method, source in atlases.items():  # all are read first, so that a bad one wastes no search
        features = copy(problem.features)
        if isinstance(source, str) and source.isdecimal():
            features.atlas = cut_space(space, int(source))
            whole = "the mask"
        else:
            features.atlas = load_atlas(for_subject(source, subject), space, notes)
            whole = source if isinstance(source, str) else "an image in memory"
        notes.append(f"{method} has {len(features.atlas.regions()):,} regions of {whole}.")
        problems[method] = Problem(features, problem.partition)
    first = next(iter(problems.values()))
    evaluation = evaluate_variants(subject, first, [Searched("svm", "svm", budget)])
    for method, own in problems.items():
        evaluation.extend(
            evaluate_variants(subject, own, [Searched(method, "ensemble-paper", budget)])
        )
    return evaluation
