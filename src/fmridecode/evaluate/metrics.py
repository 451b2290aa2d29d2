"""Scores from predictions."""

from typing import Any

import numpy as np
import pandas as pd

from fmridecode.decode.numbers import as_vectors


def confusion(predictions: pd.DataFrame) -> pd.DataFrame:
    """Counts with the true condition in rows and the predicted one in columns."""
    names, codes = np.unique(predictions[["condition", "predicted"]], return_inverse=True)
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, tuple(codes.reshape(-1, 2).T), 1)
    return pd.DataFrame(counts, index=names, columns=names)


def class_metrics(counts: pd.DataFrame) -> pd.DataFrame:
    """Per true condition: n_samples, sensitivity (recall), specificity, precision and f1."""
    hits = pd.Series(np.diag(counts), counts.index)
    actual, called = counts.sum(axis=1), counts.sum(axis=0)
    others = actual.sum() - actual
    table = {
        "n_samples": actual,
        "sensitivity": hits / actual,
        "specificity": 1 - (called - hits) / others,
        "precision": hits / called.clip(lower=1),
        "f1": 2 * hits / (actual + called),
    }
    return pd.DataFrame(table)[actual > 0]


def balanced_accuracies(labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A score per row of (n_labellings, n_samples) codes, over the classes that the row has."""
    n_classes = int(labellings.max()) + 1
    cells = (labellings + n_classes * np.arange(len(labellings))[:, None]).ravel()
    size = len(labellings) * n_classes
    counts = np.bincount(cells, minlength=size).reshape(-1, n_classes)
    hits = np.bincount(cells, (labellings == predicted).ravel(), size).reshape(-1, n_classes)
    return (hits / np.maximum(counts, 1)).sum(axis=1) / np.count_nonzero(counts, axis=1)


def auc(codes: np.ndarray, evidence: np.ndarray) -> float:
    """The area under each class's ROC curve against the others, averaged over the classes."""
    areas = []
    for code in np.unique(codes):
        own = evidence[codes == code, code]
        others = np.sort(evidence[codes != code, code])
        below = others.searchsorted(own, "left") + others.searchsorted(own, "right")
        areas.append(below.mean() / 2 / len(others) if len(others) else np.nan)
    return float(np.mean(areas))


def class_scores(
    codes: np.ndarray, predicted: np.ndarray, evidence: np.ndarray | None = None
) -> dict[str, Any]:
    """A row of ``scores``, untested. `chance` is that of the balanced accuracy."""
    size = max(codes.max(), predicted.max()) + 1
    actual, called, hits = (
        np.bincount(own, minlength=size) for own in (codes, predicted, codes[codes == predicted])
    )
    called, hits, actual = (counts[actual > 0] for counts in (called, hits, actual))
    recall = float(np.mean(hits / actual))
    return {
        "metric": "balanced_accuracy",
        "score": recall,
        "accuracy": hits.sum() / len(codes),
        "balanced_accuracy": recall,
        "auc": np.nan if evidence is None else auc(codes, evidence),
        "chance": 1 / len(actual),
        "p_value": np.nan,
        "precision": np.mean(hits / np.maximum(called, 1)),
        "recall": recall,
        "f1": np.mean(2 * hits / (actual + called)),
        "n_samples": len(codes),
    }


def score_table(predictions: pd.DataFrame, prefix: str | None = None) -> pd.DataFrame:
    """`class_scores` for each subject and method. `prefix` starts the columns of evidence."""
    rows = []
    for (subject, method), part in predictions.groupby(["subject", "method"], sort=False):
        labels = part[["condition", "predicted"]].to_numpy(str)
        names, codes = np.unique(labels, return_inverse=True)
        truth, predicted = codes.reshape(-1, 2).T
        evidence = part[[prefix + name for name in names]].to_numpy() if prefix else None
        scores = class_scores(truth, predicted, evidence)
        rows.append({"subject": subject, "method": method, **scores})
    return pd.DataFrame(rows)


def correlations(numbers: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Pearson's r along the last axis; 0 where either side is constant."""
    x, y = (own - own.mean(axis=-1, keepdims=True) for own in (numbers, predicted))
    sizes = np.sqrt(np.sum(x**2, axis=-1) * np.sum(y**2, axis=-1))
    return np.sum(x * y, axis=-1) / np.where(sizes > 0, sizes, np.inf)


def number_scores(
    numbers: np.ndarray, predicted: np.ndarray, period: float | None
) -> tuple[dict[str, Any], np.ndarray]:
    """A row of ``scores``, untested, and each sample's influence on its `score`."""
    errors = predicted - numbers
    if period is None:
        score = float(correlations(numbers, predicted))
        x, y = ((own - own.mean()) / (own.std() or np.inf) for own in (numbers, predicted))
        influences = x * y - score * (x**2 + y**2) / 2
        chance = 0.0
        unexplained = np.mean(errors**2) / (numbers.var() or np.nan)
    else:
        errors = (errors + period / 2) % period - period / 2
        cosines = np.cos(2 * np.pi / period * errors)
        score = float(cosines.mean())
        usual, guessed = (as_vectors(own, period).mean(axis=0) for own in (numbers, predicted))
        # Where some angles are commoner than others, guessing those scores above zero.
        influences, chance = cosines - score, round(float(usual @ guessed), 9) + 0.0
        unexplained = (1 - score) / (1 - np.linalg.norm(usual) or np.nan)
    row = {
        "metric": "r" if period is None else "cosine",
        "score": score,
        "r2": 1 - unexplained,
        "mae": np.abs(errors).mean(),
        "chance": chance,
        "p_value": np.nan,
        "n_samples": len(numbers),
    }
    return row, influences
