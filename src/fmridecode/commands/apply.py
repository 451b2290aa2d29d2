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
from fmridecode.pipeline.inputs import (
    Input,
    as_input,
    check_options_apply,
    open_input,
    selection_of,
)
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.result import Result, finish
from fmridecode.settings.commands import ApplySettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes

_CLEANING = ("confounds", "high_pass")


@takes(ApplySettings)
def apply(model: PathLike, input: Input, out: PathLike | None = None, **options: Any) -> Result:
    """Use a saved model on new data.

    A decoder predicts new runs or maps. A template aligns new subjects and, if `across` saved it,
    predicts their maps too.

    Parameters
    ----------
    model : path
        A ``decoder.npz`` or a ``template.npz``.
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With the `predictions`, their `scores` if the labels are known, and any aligned `maps`.
    """
    settings = resolve(ApplySettings, options)
    loaded = load(model)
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
