"""The `within` command: decode each subject, leaving one run out."""

from functools import partial
from pathlib import Path
from typing import Any

from fmridecode.evaluate.permute_within import permute_within
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import add_group_tests, pooled_nulls
from fmridecode.evaluate.within import Budget, evaluate_within
from fmridecode.parallel import workers
from fmridecode.sources.source import Source
from fmridecode.workflows.cache import open_cache
from fmridecode.workflows.finals import finals, with_finals
from fmridecode.workflows.opening import open_input
from fmridecode.workflows.outputs import open_outputs
from fmridecode.workflows.reading import subject_features
from fmridecode.workflows.result import Result, finish
from fmridecode.workflows.settings import SearchSettings, WithinSettings, resolve
from fmridecode.workflows.subject_keys import subject_key
from fmridecode.workflows.subjects import each_subject


def budget_of(settings: SearchSettings) -> Budget:
    effort = settings.evaluations, settings.schedule, settings.restarts, settings.inner_folds
    return Budget(*effort, settings.seed)


def within(input: str | Path, out: str | Path | None = None, **options: Any) -> Result:
    """Decode each subject of a BIDS folder or a maps table, and write the results to `out`.

    The options are those of ``fmridecode within --help``, with underscores for hyphens.
    """
    settings = resolve(WithinSettings, options)
    with open_outputs(out, input, "within", settings) as outputs:
        cache = open_cache(input, settings, outputs)
        study = open_input(input, settings, outputs)
        work = partial(_decode, study, settings, cache is not None)
        key_of = partial(subject_key, study, settings, "within", ())
        with workers(settings.jobs, settings.scheduler):
            permutations = settings.permutations or 0
            evaluation = each_subject("within", study, work, cache, key_of, outputs, permutations)
            nulls = pooled_nulls(evaluation, settings.seed)
            add_group_tests(evaluation, nulls, settings.permutations != 0, settings.seed)
            return finish(evaluation, settings, outputs)


def _decode(
    study: Source, settings: WithinSettings, saving: bool, subject: str, notes: list[str]
) -> Evaluation:
    budget, circular = budget_of(settings), settings.protocol == "paper"
    methods = list(dict.fromkeys((*settings.decoders, *("ensemble-paper",) * circular)))
    features = subject_features(study, subject, settings, notes)
    final = partial(finals, subject, methods, budget, settings, saving, study.simulated)
    evaluation, (fitted,) = evaluate_within(subject, features, methods, circular, budget, [final])
    permute_within(evaluation, features, budget, settings.permutations)
    return with_finals(evaluation, features, methods, *fitted)
