"""Aligning new subjects to a saved template, and decoding them if it holds a decoder."""

import numpy as np
import pandas as pd

from fmridecode.align.template import SubjectMapping, Template
from fmridecode.data.samples import Samples
from fmridecode.errors import InputError
from fmridecode.evaluate.across.guards import Maps, check_maps, check_rows
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.io.common import check_grid, check_space_name
from fmridecode.models import fingerprints
from fmridecode.models.decoding_template import DecodingTemplate
from fmridecode.pipeline.applying.predictions import check_missing, predicted
from fmridecode.pipeline.group import pairing
from fmridecode.pipeline.group.profiles import newcomer_profiles
from fmridecode.pipeline.group.subject_maps import plan_rows, read_maps
from fmridecode.pipeline.subjects import each_subject
from fmridecode.settings.commands import ReadingSettings
from fmridecode.sources.source import Source

_OWNER = "the template"


def apply_template(model: Template, study: Source, settings: ReadingSettings) -> Evaluation:
    """Each subject's maps in the template, and the template's maps in each subject's brain."""
    if model.space_ is None or model.conditions_ is None:
        raise InputError(
            "This template was fitted on arrays, and does not say where its voxels lie or what its "
            "maps show. Build it with 'fmridecode template', or use its align method on arrays."
        )
    space = model.space_
    keys = pairing.numbered(model.conditions_)
    t_maps = model.settings_.get("run_maps", "t") == "t"  # the first format does not say

    def align(subject: str, notes: list[str]) -> Evaluation:
        rows = plan_rows(study, subject, False, notes, series=model.targets_ is not None)
        check_space_name(study.space_name(subject), space, _OWNER)
        check_grid(study.first_image(subject), space, _OWNER)
        check_rows(rows)
        if model.targets_ is None:
            _check_pairing(subject, rows, keys, notes)
        samples = read_maps(study, rows, space, notes, t_maps)
        _check_leaks(subject, samples)
        prints = fingerprints.of_maps(samples.values)[samples.rows["use"] == "decode"]
        if model.targets_ is not None:
            samples = newcomer_profiles(samples, model.targets_, notes)
        own = pairing.alignment_keys(samples.rows)
        lacking = np.full(len(space), np.nan, np.float32)
        mapping = model.align([samples.values[own[k]] if k in own else lacking for k in keys])
        volumes = samples.rows[["subject", "condition", "run", "use", "source"]]
        volumes.insert(1, "volume", range(len(volumes)))
        maps = [
            BrainMap(subject, "aligned", space, mapping.transform(samples.values)),
            BrainMap(subject, "template", space, mapping.inverse_transform(model.template_)),
        ]
        evaluation = Evaluation("apply", {"volumes": volumes}, maps, mapping.notes)
        if isinstance(model, DecodingTemplate):
            evaluation.extend(_decoded(subject, model, mapping, samples, prints))
        return evaluation

    evaluation = each_subject("apply", study, align)
    evaluation.tables["conditions"] = pairing.conditions_table(model.conditions_)
    evaluation.simulated |= bool(model.settings_.get("simulated"))
    if study.has_runs:
        now = settings.record()
        evaluation.notes += [
            f"The template was built with another --{name.replace('_', '-')} "
            f"({'the default' if then is None else then})."
            for name in ("confounds", "high_pass")
            if (then := model.settings_.get(name)) != now[name]
        ]
    return evaluation


def _decoded(
    subject: str,
    model: DecodingTemplate,
    mapping: SubjectMapping,
    samples: Samples,
    prints: np.ndarray,
) -> Evaluation:
    samples = samples.take(np.flatnonzero(samples.rows["use"] == "decode"))
    if samples.rows.empty:
        return Evaluation("apply", notes=["Nothing was predicted, as no map's use is decode."])
    notes: list[str] = []
    missing = ~(np.isfinite(samples.values) & mapping.columns)[:, model.parcels_ != 0]
    check_missing(missing, samples.rows["source"].tolist(), notes)
    if shown := set(model.classes_) & set(model.conditions_ or ()):
        notes.append(
            f"Alignment saw {len(shown)} of the {len(model.classes_)} decoded conditions, which "
            "makes those easier."
        )
    seen = fingerprints.recognised(prints, model.fingerprints_)
    rows = samples.rows.assign(trained_on=seen)
    method = model.settings_["method"]
    probabilities = model.predict_proba(mapping, samples.values)
    evaluation = predicted(subject, method, rows, model.classes_, probabilities)
    evaluation.notes += notes
    return evaluation


def _check_pairing(
    subject: str, rows: pd.DataFrame, keys: list[pairing.Key], notes: list[str]
) -> None:
    own, wanted = set(pairing.alignment_keys(rows)), set(keys)
    if ("", 0) in wanted:
        pairing.check_movies({_OWNER: wanted, subject: own})
    if len(own & wanted) < pairing.LEAST_ALIGNMENT_MAPS:
        raise InputError(
            f"Its alignment maps show {pairing.described(own)}, but the template's show "
            f"{pairing.described(wanted)}. Give at least {pairing.LEAST_ALIGNMENT_MAPS} of those, "
            "named alike."
        )
    if wanted - own:
        notes.append(f"Lacks the template's {pairing.described(wanted - own)}.")
    if own - wanted:
        notes.append(
            f"Not aligned on, as the template lacks it: {pairing.described(own - wanted)}."
        )


def _check_leaks(subject: str, samples: Samples) -> None:
    """Aligned maps are there to be decoded, so they must owe nothing to the alignment maps."""
    finite = np.isfinite(samples.values).all(axis=0)
    sets = [
        Maps.of(subject, samples.values[np.ix_(rows.index, finite)], rows)
        for _, rows in samples.rows.groupby("use")
    ]
    check_maps([sets])
