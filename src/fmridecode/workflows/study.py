"""The `study` command: one of the ensemble paper's comparisons, on the user's own data."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fmridecode.errors import InputError
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.studies import DESIGNS, study_tables
from fmridecode.evaluate.variants import VARIANTS, Variant, evaluate_variants
from fmridecode.features.windows import WindowFeatures
from fmridecode.io.named_atlases import fetch_atlas, is_name
from fmridecode.parallel import workers
from fmridecode.sources.source import Source
from fmridecode.workflows.cache import open_cache
from fmridecode.workflows.opening import open_input
from fmridecode.workflows.options import suggest
from fmridecode.workflows.outputs import open_outputs
from fmridecode.workflows.reading import regions, subject_features
from fmridecode.workflows.result import Result, finish
from fmridecode.workflows.settings import StudySettings, resolve
from fmridecode.workflows.subject_keys import subject_key
from fmridecode.workflows.subjects import each_subject
from fmridecode.workflows.within import budget_of


def study(name: str, input: str | Path, out: str | Path | None = None, **options: Any) -> Result:
    """Compare ``optimisers``, ``fusion``, ``information`` or ``atlases``, leaving one run out.

    The options are those of ``fmridecode study --help``, with underscores for hyphens.
    ``result.tables["study"]`` is the paper's table, and ``result.tables["tests"]`` its tests.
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
    features = subject_features(data, subject, settings, notes)
    if name == "information" and len(set(features.labels)) == 2:
        notes.append("With two conditions, binary and multiclass information give the same facets.")
    return evaluate_variants(subject, features, VARIANTS[name], budget_of(settings))


def _named_atlases(data: Source, settings: StudySettings) -> dict[str, str]:
    """Each atlas by the name of its method. Files are numbered, as figures hold no user's text."""
    if not data.has_runs:
        raise InputError(
            "An atlas decides in which regions of a time series peak voxels are sought, and a maps "
            "table's voxels are all used as they are. Give a BIDS folder, or choose another study."
        )
    named, n_files = {}, 0
    for atlas in dict.fromkeys(filter(None, [settings.atlas, *settings.atlases])):
        label = atlas
        if atlas.isdecimal():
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
    features = subject_features(data, subject, replace(settings, atlas=None), notes, n_regions=0)
    budget = budget_of(settings)
    assert isinstance(features, WindowFeatures)
    on_atlas = {}
    for method, source in atlases.items():  # all are read first, so that a bad one wastes no search
        chosen, count = _choosing(source, settings)
        atlas = regions(chosen, features.space, count, notes)
        notes.append(
            f"{method} has {len(atlas.regions()):,} regions of {chosen.atlas or 'the mask'}."
        )
        on_atlas[method] = features.with_atlas(atlas)
    evaluation = evaluate_variants(
        subject, next(iter(on_atlas.values())), {"svm": Variant(method="svm")}, budget
    )
    for method, own in on_atlas.items():
        evaluation.extend(evaluate_variants(subject, own, {method: Variant()}, budget))
    return evaluation


def _choosing(atlas: str, settings: StudySettings) -> tuple[StudySettings, int]:
    """The settings, and the number of compact regions, with which `regions` gives this atlas."""
    if atlas.isdecimal():
        return replace(settings, atlas=None), int(atlas)
    return replace(settings, atlas=atlas), 0
