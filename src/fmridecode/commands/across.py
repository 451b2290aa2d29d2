"""The `across` command: decode each subject from the others, after alignment."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fmridecode.commands.template import MODEL_FILE, model_settings
from fmridecode.data.group import Group
from fmridecode.errors import InputError
from fmridecode.evaluate.comparisons import AUTO, BASELINE
from fmridecode.evaluate.result import Evaluation
from fmridecode.features.trials import find_trials
from fmridecode.log import Note
from fmridecode.parallel import workers
from fmridecode.pipeline.cache.digests import fingerprint
from fmridecode.pipeline.cache.store import Cache, open_cache
from fmridecode.pipeline.group.cohort import lacks_alignment_maps
from fmridecode.pipeline.group.pairing import NO_ALIGNMENT_MAPS
from fmridecode.pipeline.group.reading import read_group
from fmridecode.pipeline.inputs import Input, open_input
from fmridecode.pipeline.outputs.folder import Outputs, open_outputs
from fmridecode.pipeline.result import Result, finish
from fmridecode.settings.commands import AcrossSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes
from fmridecode.sources.source import Source
from fmridecode.stats.place import Place, place_control

if TYPE_CHECKING:
    from fmridecode.evaluate.across.scoring import WithModel

Remember = Callable[[str, Callable[[], Any]], Any]


@takes(AcrossSettings)
def across(input: Input, out: PathLike | None = None, **options: Any) -> Result:
    """Align subjects and decode, leaving one subject out.

    Only permutations are drawn at random, so `seed` changes only p-values.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        Its `model` is the template with its decoder, which is saved as ``out/template.npz``.
    """
    settings = resolve(AcrossSettings, options)
    with open_outputs(out, input, "across", settings) as outputs:
        cache = open_cache(input, settings, outputs)
        study = open_input(input, settings, outputs)
        if settings.align_on == "maps" and lacks_alignment_maps(study):
            settings = _unaligned(settings, study.notes)
        strict = settings.protocol != "paper"
        with workers(settings.jobs, settings.scheduler):
            group, notes, failures = read_group(study, settings)
            # Not before, so that a refusal does not wait for scikit-learn and numba.
            from fmridecode.evaluate.across.scoring import evaluate_across

            remember = _remembering(cache, group, settings, study.simulated)
            place = _place(study, group, settings.seed)
            confounded = place is not None and place.confounded
            evaluation = evaluate_across(
                group,
                settings.method,
                strict,
                classifier=settings.classifier,
                permutations=0 if confounded else settings.permutations,
                seed=settings.seed,
                n_folds=settings.folds,
                remember=remember,
                saved=_saved_method(settings),
                parcellations=settings.parcellations,
            )
            if place is not None and confounded:
                _lead_with(place, evaluation)
            if not strict:
                notes.append(
                    "The protocol is 'paper': a template includes the test subject's alignment "
                    "maps, though never their decoded maps. The default leaves the subject out."
                )
            if any(name.startswith("pairwise") for name in settings.method):
                notes.append(
                    "Pairwise methods have no common space, so their group maps are in the brain "
                    f"of the first subject ({group.members[0].name})."
                )
            evaluation.notes[:0] = notes
            evaluation.failures = failures
            evaluation.simulated = study.simulated
            _save_model(group, settings, evaluation, outputs)
            if cache is not None:
                cache.tidy()
            return finish(evaluation, settings, outputs)


def _unaligned(settings: AcrossSettings, notes: list[str]) -> AcrossSettings:
    """The default methods become `anatomical` alone. Others that were named are refused."""
    if settings.method not in (AcrossSettings.method, (BASELINE,)):
        raise InputError(NO_ALIGNMENT_MAPS)
    notes.append(
        Note(
            "No subject's maps have a use or a second run, so there is nothing to align on and "
            f"only {BASELINE} was run. Each subject's baseline and scale came from all their maps, "
            "without the labels.",
            unaligned=True,
        )
    )
    return replace(settings, method=(BASELINE,))


def _place(study: Source, group: Group, seed: int) -> Place | None:
    """What the other subjects' orders tell of each one's labels. Tables give no onsets."""
    if not study.has_runs:
        return None
    trials = []
    for member in group.members:
        runs = set(member.decoded.rows["run"])
        designs = [design for design in study.designs(member.name, []) if design.name in runs]
        found = find_trials(designs, window=1)[0]
        trials.append(found[found["condition"] != ""].assign(group=member.name))
    return place_control(pd.concat(trials, ignore_index=True), seed)


def _lead_with(place: Place, evaluation: Evaluation) -> None:
    """A method may gain by reading the place better, so comparisons lose their tests as well."""
    evaluation.tables["place"] = pd.DataFrame([{"subject": None, **asdict(place)}])
    evaluation.tables["comparisons"][["p_value", "p_holm", "ci_low", "ci_high"]] = np.nan


def _remembering(
    cache: Cache | None, group: Group, settings: AcrossSettings, simulated: bool
) -> Remember:
    """Keyed by the group as it was read, since that also shows which subjects failed."""
    if cache is None:
        return lambda name, work: work()
    members = [
        (m.name, m.alignment, m.decoded.values, m.original, m.decoded.rows.to_numpy().tolist())
        for m in group.members
    ]
    shared = group.conditions, group.space.to_archive(), group.atlas.labels, group.targets
    key_of = partial(fingerprint, settings, ignoring=("method", "participant_label"))
    data = key_of(members, shared, simulated)
    return lambda name, work: cache.remember(key_of("across", data, name), name, work)


def _saved_method(settings: AcrossSettings) -> str | None:
    """Chosen by name, since picking the best score would inflate it."""
    templates = (name for name in settings.method if name.startswith("template"))
    return AUTO if AUTO in settings.method else next(templates, None)


def _save_model(
    group: Group, settings: AcrossSettings, evaluation: "WithModel", outputs: Outputs | None
) -> None:
    method, model = _saved_method(settings), evaluation.model
    if method is None or model is None:
        evaluation.notes.append(f"No template method was run, so there is no {MODEL_FILE}.")
        return
    evaluation.notes.append(
        f"The model for new people ({MODEL_FILE}) is {method} with its decoder, fitted on all "
        f"{len(group.members)} subjects."
    )
    model.settings_ = model_settings(group, method, settings, evaluation.simulated)
    if outputs is not None:
        outputs.write(MODEL_FILE, model.to_archive().to_bytes())
