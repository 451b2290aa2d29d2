"""The `searchlight` command: where in the brain the conditions can be told apart."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.errors import InputError
from fmridecode.evaluate.familywise import group_evaluation, map_kind
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import confounded_subjects
from fmridecode.io.atlases.labels import load_atlas
from fmridecode.io.atlases.region_sources import are_shared
from fmridecode.io.common import Coverage, check_grid, check_space_name, common_space, usual_space
from fmridecode.parallel import workers
from fmridecode.pipeline.cache.keys import subject_key
from fmridecode.pipeline.cache.store import open_cache
from fmridecode.pipeline.inputs import Input, open_input
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.problems import subject_problem
from fmridecode.pipeline.result import Result, finish
from fmridecode.pipeline.subjects import each_subject
from fmridecode.settings.commands import SearchlightSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes
from fmridecode.sources.source import Source


@takes(SearchlightSettings)
def searchlight(input: Input, out: PathLike | None = None, **options: Any) -> Result:
    """Map each subject's accuracy, leaving one run out, and test the group's map.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With the `maps`, and their summary in ``tables["searchlight"]``.
    """
    settings = resolve(SearchlightSettings, options)
    if settings.numeric and settings.decoder != "linear":
        raise InputError(
            f"{settings.decoder} predicts classes, but the target is a number. Choose linear."
        )
    with open_outputs(out, input, "searchlight", settings) as outputs:
        cache = open_cache(input, settings, outputs)
        study = open_input(input, settings, outputs)
        work = partial(_decode, study, settings)
        key_of = partial(subject_key, study, settings, "searchlight", ())
        with workers(settings.jobs, settings.scheduler):
            evaluation = each_subject("searchlight", study, work, cache, key_of)
            if len(study.subjects) > 1:
                try:
                    evaluation.extend(_group(study, evaluation, settings))
                except InputError as error:
                    evaluation.notes.append(f"There is no group map. {error}")
            return finish(evaluation, settings, outputs)


def _decode(
    study: Source, settings: SearchlightSettings, subject: str, notes: list[str]
) -> Evaluation:
    problem, _ = subject_problem(study, subject, settings, notes)
    # Not before, so that a refusal does not wait for numba.
    from fmridecode.evaluate.searchlight import evaluate_searchlight

    return evaluate_searchlight(
        subject, problem, settings.radius, settings.permutations, settings.seed, settings.decoder
    )


def _group(study: Source, found: Evaluation, settings: SearchlightSettings) -> Evaluation:
    """The mean map, on the voxels that all subjects have."""
    metric = found.tables["searchlight"]["metric"].iloc[0]
    maps = {str(m.subject): m for m in found.maps if m.kind == map_kind(metric)}
    left_out = confounded_subjects(found) | {s for s in maps if study.space_name(s) == "native"}
    maps = {subject: own for subject, own in maps.items() if subject not in left_out}
    if len(maps) < 2:
        raise InputError("It needs two testable subjects in a standard space, such as MNI.")
    notes = [
        f"The group map leaves out {subject}, in native space or with a fixed order."
        for subject in sorted(left_out)
    ]
    covered = {s: Coverage(study.first_image(s), own.space, True) for s, own in maps.items()}
    usual = usual_space(list(covered.values()))
    for coverage in covered.values():
        check_grid(coverage.image, usual, "the others")
        check_space_name(coverage.space.name, usual, "another subject")
    space = common_space(list(covered.values()), notes)
    scores = []
    for subject, coverage in covered.items():
        numbers = np.zeros(coverage.image.size, int)
        numbers[coverage.space.indices] = np.arange(len(coverage.space))
        scores.append(maps[subject].values[coverage.image.nearest(numbers, space)])
    chances = found.tables["searchlight"].set_index("subject")["chance"][list(maps)].to_numpy()
    atlas = None
    if settings.atlas is not None and are_shared([settings.atlas]):
        atlas = load_atlas(settings.atlas, space, [])
    group = group_evaluation(space, np.array(scores), chances, settings.seed, metric, atlas)
    group.tables["searchlight"]["n_subjects"] = pd.array([len(maps)], "Int64")
    group.notes += notes
    return group
