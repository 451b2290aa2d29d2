"""The `apply` command: use a saved model on new data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fmridecode.align.template import Template
from fmridecode.data.question import Question
from fmridecode.errors import InputError
from fmridecode.models.decoder import OF_PEOPLE, Decoder
from fmridecode.models.decoding_template import DecodingTemplate
from fmridecode.models.loading import load
from fmridecode.parallel import workers
from fmridecode.pipeline.applying.decoder import apply_decoder
from fmridecode.pipeline.applying.people import apply_to_people
from fmridecode.pipeline.applying.template import apply_template
from fmridecode.pipeline.inputs import as_input, check_options_apply, open_input, selection_of
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.result import Result, finish
from fmridecode.settings.commands import ApplySettings, resolve

_CLEANING = ("confounds", "high_pass")


def apply(model: str | Path, input: Any, out: str | Path | None = None, **options: Any) -> Result:
    """Use the model saved in `model` on a BIDS folder or a maps table, and write to `out`.

    A decoder predicts new runs or maps. A template aligns new subjects and, if `across` saved it,
    predicts their maps too. The options are those of ``fmridecode apply --help``, with underscores
    for hyphens.
    """
    settings, loaded = resolve(ApplySettings, options), load(model)
    if not isinstance(loaded, Decoder | Template):
        raise InputError(
            f"{model} was fitted on arrays, and does not say where its voxels lie. Give the "
            "decoder.npz of 'fmridecode within', or use fmridecode.load and predict on arrays."
        )
    if settings.align_task is not None and getattr(loaded, "targets_", None) is None:
        raise InputError(f"{model} was not built on connectivity. Leave --align-task out.")
    given = as_input(input, settings)
    check_options_apply(given, settings)
    settings = _as_trained(settings, loaded)
    asked = {"question": _question_of(loaded, settings), "saved": True}
    with open_outputs(out, input, "apply", settings, model) as outputs, workers(settings.jobs):
        if isinstance(loaded, Decoder) and loaded.subject == OF_PEOPLE:
            study = open_input(given, settings, outputs, unlabelled=True, **asked)
            selection = replace(
                selection_of(settings), unlabelled=True, question=study.question, saved=True
            )
            return finish(apply_to_people(loaded, study, selection), settings, outputs)
        if isinstance(loaded, Decoder):
            ignored = loaded.recipe.ignored if loaded.recipe and not settings.conditions else ()
            study = open_input(given, settings, outputs, unlabelled=True, ignored=ignored, **asked)
            return finish(apply_decoder(loaded, study, settings), settings, outputs)
        # A run's maps are those of its conditions, so only a table can have one without a label.
        has_runs = isinstance(given, Path) and given.is_dir()
        unlabelled = isinstance(loaded, DecodingTemplate) and not has_runs
        study = open_input(given, settings, outputs, unlabelled=unlabelled, **asked)
        return finish(apply_template(loaded, study, settings), settings, outputs)


def _question_of(model: Decoder | Template, settings: ApplySettings) -> Question:
    """The model's own, but that --conditions and --task replace its choice of those."""
    if isinstance(model, Decoder):
        question = model.question
    else:
        question = Question.from_record(model.settings_.get("question", {}))
    chosen = {"condition": settings.conditions, "trial_type": settings.conditions}
    return question.without(
        [name for name, own in (chosen | {"task": settings.task}).items() if own]
    )


def _as_trained(settings: ApplySettings, model: Decoder | Template) -> ApplySettings:
    """Runs are cleaned as the model's were. Only a template allows another way."""
    if isinstance(model, Template):
        saved: dict[str, Any] = {name: model.settings_.get(name) for name in _CLEANING}
        saved["confounds"] = saved["confounds"] and tuple(saved["confounds"])
        return replace(settings, **{k: v for k, v in saved.items() if getattr(settings, k) is None})
    if model.recipe is None:
        return settings
    saved = {name: getattr(model.recipe, name) for name in _CLEANING}
    for name, value in saved.items():
        if getattr(settings, name) not in (None, value):
            raise InputError(
                "A decoder cleans new runs as it cleaned its training runs. "
                f"Leave --{name.replace('_', '-')} out."
            )
    return replace(settings, **saved)
