"""What was asked, in words: for the answer and for the methods paragraph."""

from collections.abc import Mapping, Sequence
from typing import Any

from fmridecode.evaluate.result import Evaluation
from fmridecode.log import facts


def question(settings: Mapping[str, Any]) -> str:
    """Empty for the usual question: every condition, leaving one run out."""
    parts = []
    if target := settings.get("target"):
        parts.append(f"the target was {target}")
    if classes := settings.get("classes"):
        pooled = [f"{name} ({', '.join(values)})" for name, values in classes.items()]
        parts.append(f"the classes were {', '.join(pooled)}")
    if where := settings.get("where"):
        parts.append(f"only samples with {_filter(where)} were decoded")
    sides = [
        f"{verb} on {_filter(settings[side])}"
        for side, verb in {"train": "trained", "test": "tested"}.items()
        if settings.get(side)
    ]
    if sides:
        parts.append(f"decoders were {' and '.join(sides)}")
    if column := settings.get("leave_out"):
        parts.append(f"each value of {column} was left out of the training that predicted it")
    if covariates := settings.get("covariates"):
        parts.append(f"the linear effect of {', '.join(covariates)} was removed")
    sentence = "; ".join(parts)
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else ""


def companions(evaluation: Evaluation) -> str:
    names = sorted({name for found in facts(evaluation.notes, "companions") for name in found})
    if not names:
        return ""
    return (
        f"What is decoded includes the response to {', '.join(map(repr, names))}, which "
        f"{'starts' if len(names) == 1 else 'start'} with the decoded trials."
    )


def _filter(columns: Mapping[str, Sequence[str]]) -> str:
    return " and ".join(f"{name} = {' or '.join(values)}" for name, values in columns.items())
