"""A saved model's predictions as tables. Only samples that it never saw are scored."""

import numpy as np
import pandas as pd

from fmridecode.errors import InputError
from fmridecode.evaluate.metrics import number_scores, score_table
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.targets import parsed_numbers
from fmridecode.io.notes import listing

_MOST_MISSING = 0.2


def predicted(
    subject: str, method: str, rows: pd.DataFrame, classes: np.ndarray, probabilities: np.ndarray
) -> Evaluation:
    """`rows` has run, condition ("" for none), source and trained_on, and for trials onset."""
    rows = rows.reset_index(drop=True)
    found = {
        "predicted": classes[probabilities.argmax(axis=1)],
        "probability": probabilities.max(axis=1),
    }
    evaluation = _described(subject, method, rows, found)
    each = {f"probability_{c}": p for c, p in zip(classes, probabilities.T, strict=True)}
    table = pd.concat([evaluation.predictions, pd.DataFrame(each)], axis=1)
    evaluation.tables["predictions"] = table
    known = rows["condition"].isin(classes)
    seen = rows["trained_on"]
    if not known.all():
        names = (repr(name) if name else "none" for name in rows["condition"][~known].unique())
        evaluation.notes.append(
            f"Predicted but did not score {np.sum(~known):,} samples whose condition the model "
            f"does not know: {listing(names)}."
        )
    if (known & ~seen).any():
        evaluation.tables["scores"] = score_table(table[known & ~seen], "probability_").assign(
            chance=1 / len(classes)
        )
    return evaluation


def predicted_numbers(
    subject: str, method: str, rows: pd.DataFrame, numbers: np.ndarray, period: float | None
) -> Evaluation:
    """As `predicted`. A sample whose target is no number is predicted, and not scored."""
    rows = rows.reset_index(drop=True)
    evaluation = _described(subject, method, rows, {"predicted": numbers})
    if period is not None:
        evaluation.predictions["period"] = period
    true = evaluation.predictions["condition"] = parsed_numbers(rows["condition"])
    scored = np.isfinite(true) & ~rows["trained_on"].to_numpy(bool)
    if scored.sum() > 1:
        row, _ = number_scores(true[scored], numbers[scored], period)
        evaluation.tables["scores"] = pd.DataFrame([{"subject": subject, "method": method, **row}])
    return evaluation


def _described(
    subject: str, method: str, rows: pd.DataFrame, found: dict[str, np.ndarray]
) -> Evaluation:
    table = pd.DataFrame(
        {
            "subject": subject,
            "method": method,
            "run": rows["run"].where(rows["run"] != ""),
            "sample": rows.index,
            "condition": rows["condition"].where(rows["condition"] != ""),
            **found,
            **rows.filter(["trained_on", "source", "onset"]),
        }
    )
    evaluation = Evaluation("apply", {"predictions": table})
    seen = rows["trained_on"]
    if seen.any():
        evaluation.notes.append(
            f"The model was trained on {seen.sum():,} of these {len(rows):,} samples "
            f"({listing(rows['source'][seen].unique(), 3)}). They are marked trained_on and are "
            "not scored, because their predictions say nothing about new data."
        )
    return evaluation


def check_missing(missing: np.ndarray, sources: list[str], notes: list[str]) -> None:
    """`missing` is (n_sources, n_voxels): where a run or map has nothing for the model."""
    counts = missing.sum(axis=1)
    n_voxels = missing.shape[1]
    if counts.max() > _MOST_MISSING * n_voxels:
        raise InputError(
            f"{sources[counts.argmax()]} has no signal in {counts.max():,} of the model's "
            f"{n_voxels:,} voxels. Check that it covers the same part of the brain, or train "
            "again with a --mask that both have."
        )
    if counts.any():
        named = (f"{n:,} in {name}" for name, n in zip(sources, counts, strict=True) if n)
        notes.append(
            f"Of the model's {n_voxels:,} voxels some have no signal, and give no evidence: "
            f"{listing(named)}."
        )
