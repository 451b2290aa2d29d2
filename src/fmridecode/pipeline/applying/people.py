"""Predicting new people with the decoder that `people` saved."""

from dataclasses import replace

import numpy as np

from fmridecode.decode.numbers import NumberScorer
from fmridecode.evaluate.people import EVERYONE
from fmridecode.evaluate.result import Evaluation
from fmridecode.io.selection import Selection
from fmridecode.models import fingerprints
from fmridecode.models.decoder import Decoder
from fmridecode.pipeline.applying.predictions import check_missing, predicted, predicted_numbers
from fmridecode.sources.people import People
from fmridecode.sources.source import Source


def apply_to_people(model: Decoder, study: Source, selection: Selection) -> Evaluation:
    """A prediction for each person, and one score over those who are new and have a target."""
    notes = list(study.notes)
    everyone = People(study, selection, notes)
    everyone.fit_to(model.space, "the decoder")
    values = everyone.read(model.space, notes)
    rows = everyone.rows
    check_missing(~np.isfinite(values), rows["subject"].tolist(), notes)
    rows["trained_on"] = fingerprints.recognised(fingerprints.of_maps(values), model.fingerprints)
    X = values[:, model.voxels]
    X = np.where(np.isfinite(X), X, model.means)
    if isinstance(model.classifier, NumberScorer):
        period = model.classifier.period
        found = predicted_numbers(EVERYONE, model.method, rows, model.predict(X), period)
    else:
        found = predicted(EVERYONE, model.method, rows, model.classes_, model.predict_proba(X))
    found.predictions["subject"] = rows["subject"]
    simulated = study.simulated or model.simulated
    return replace(
        found, notes=notes + found.notes, failures=everyone.failures, simulated=simulated
    )
