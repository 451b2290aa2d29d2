"""Predicting new runs or maps with one subject's saved decoder."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fmridecode.data.run import Design
from fmridecode.decode.numbers import NumberScorer
from fmridecode.errors import InputError
from fmridecode.evaluate.result import Evaluation
from fmridecode.features.recipe import Recipe
from fmridecode.io.common import check_grid, check_space_name
from fmridecode.io.notes import listing
from fmridecode.models import fingerprints
from fmridecode.models.decoder import Decoder
from fmridecode.pipeline.applying.predictions import check_missing, predicted, predicted_numbers
from fmridecode.pipeline.subjects import each_subject
from fmridecode.settings.commands import ReadingSettings
from fmridecode.sources.bids import BidsSource
from fmridecode.sources.source import Source

_OWNER = "the decoder"
_TR_ROUNDING = 0.005  # relative


def apply_decoder(model: Decoder, study: Source, settings: ReadingSettings) -> Evaluation:
    """Predict the decoder's own subject or, if the input lacks it, every subject."""
    if study.has_runs != (model.recipe is not None):
        wanted = "runs. Give a BIDS folder" if model.recipe else "maps. Give a table of maps"
        raise InputError(f"This decoder was trained on {wanted}.")
    own = [name for name in study.subjects if _bare(name) == _bare(model.subject)]
    if own and len(study.subjects) > 1 and not settings.participant_label:
        study.subjects = own
        study.notes.append(
            f"Only {own[0]}, whose decoder this is, was predicted. "
            "--participant-label chooses others."
        )

    def predict(subject: str, notes: list[str]) -> Evaluation:
        check_space_name(study.space_name(subject), model.space, _OWNER)
        if model.recipe is not None:
            _check_designs(model.recipe, study.designs(subject, notes), notes)
        check_grid(study.first_image(subject), model.space, _OWNER)
        if subject not in own:
            _check_stranger(model, bool(settings.participant_label), notes)
        if isinstance(study, BidsSource):
            rows, X = _from_runs(model, study, subject, notes)
        else:
            rows, X = _from_maps(model, study, subject, notes)
        cells = pd.MultiIndex.from_frame(rows[["run", "side"]]).factorize()[0]
        X = model.centre(X, cells)  # first, so that no missing value enters a mean
        X = np.where(np.isfinite(X), X, model.means)
        if isinstance(model.classifier, NumberScorer):
            numbers = model.predict(X, cells)
            period = model.classifier.period
            return predicted_numbers(subject, model.method, rows, numbers, period)
        probabilities = model.predict_proba(X, cells)
        return predicted(subject, model.method, rows, model.classes_, probabilities)

    evaluation = each_subject("apply", study, predict)
    evaluation.simulated |= model.simulated
    return evaluation


def _from_maps(
    model: Decoder, study: Source, subject: str, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    samples = study.group_maps(study.group_rows(subject, notes, False), model.space, notes)
    # A map whose use is align is read whatever the question, but is left out as in training.
    left_out = (samples.rows["label"] == "") & (samples.rows["condition"] != "")
    if left_out.all():
        raise InputError(f"{subject} has no map of the kind that the decoder was trained on.")
    if left_out.any():
        samples = samples.take(np.flatnonzero(~left_out))
    check_missing(~np.isfinite(samples.values), samples.rows["source"].tolist(), notes)
    seen = fingerprints.recognised(fingerprints.of_maps(samples.values), model.fingerprints)
    rows = samples.rows.assign(condition=samples.rows["label"], trained_on=seen)
    return rows, samples.values[:, model.voxels]


def _from_runs(
    model: Decoder, study: BidsSource, subject: str, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    recipe, runs = model.recipe, study.load(subject, model.space, notes, every_column=True).runs
    assert recipe is not None
    trials, found = recipe.trials([run.design for run in runs], set(getattr(model, "classes_", ())))
    notes += found
    trials = trials[trials.groupby("run_index")["usable"].transform("any")]
    if trials.empty:
        raise InputError(
            f"No event is followed by the {recipe.window} volumes that the decoder needs. "
            "Check the onsets."
        )
    rows, features, missing = [], [], []
    for index, own in trials.groupby("run_index"):
        run = runs[index]
        values = recipe.features(run, own, model.voxels)
        # Cleaning leaves a constant voxel at zero, and NaN as it was.
        missing.append(~(run.signal.max(axis=0) > 0))
        values[:, missing[-1][model.voxels].repeat(values.shape[1] // len(model.voxels))] = np.nan
        features.append(values)
        run.signal[:, missing[-1]] = np.nan
        mark = fingerprints.of_run(run.signal, np.arange(len(model.space)))
        seen = fingerprints.recognised(mark, model.fingerprints)[0]
        rows.append(own[own["usable"]].assign(source=run.design.source, trained_on=seen))
    check_missing(np.array(missing), [own["source"].iloc[0] for own in rows], notes)
    return pd.concat(rows), np.vstack(features)


def _check_designs(recipe: Recipe, designs: Sequence[Design], notes: list[str]) -> None:
    trained = listing(f"{t_r:g}" for t_r in recipe.t_r)
    for design in designs:
        if not np.isclose(design.t_r, recipe.t_r, rtol=_TR_ROUNDING).any():
            other = (
                f"{design.source} has a repetition time of {design.t_r:g} s, but the decoder was "
                f"trained at {trained} s"
            )
            if not recipe.pooled or recipe.samples == "windows":
                raise InputError(
                    f"{other}, and its samples are windows of volumes. Give runs with that "
                    "repetition time, or train again with --samples betas."
                )
            notes.append(f"{other}. Its probabilities may be too high or too low.")
        if (count := design.confounds.shape[1]) not in recipe.n_confounds:
            notes.append(
                f"Run {design.name} has {count} confounds, but the training runs had "
                f"{listing(recipe.n_confounds)}."
            )


def _check_stranger(model: Decoder, named: bool, notes: list[str]) -> None:
    if model.space.name == "native" and not named:
        raise InputError(
            f"The decoder is in the own (native) space of {model.subject}, whose voxels are not "
            "those of anyone else. If this is the same person, name them with --participant-label."
        )
    notes.append(
        f"The decoder is that of {model.subject}, and is applied without alignment. The template "
        "of 'fmridecode across' is made for new people."
    )


def _bare(subject: str) -> str:
    return subject.removeprefix("sub-")
