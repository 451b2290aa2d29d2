"""Decoders as the engine sees them. A new one is a file here, and a line in `method_named`."""

from typing import Any

from fmridecode.evaluate.methods.base import FinalFit, Method, Outcome, Problem
from fmridecode.evaluate.methods.ensemble import Ensemble
from fmridecode.evaluate.methods.estimator import Estimator
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.evaluate.methods.numbers import EnsembleNumbers, LinearNumbers
from fmridecode.evaluate.methods.searched import Budget, Searched

__all__ = ["Budget", "FinalFit", "Method", "Outcome", "Problem", "Searched", "method_named"]


def method_named(name: str, decoder: Any, budget: Budget, numeric: bool = False) -> Method:
    """`decoder` is a built-in one's name, or an estimator."""
    if not isinstance(decoder, str):
        return Estimator(name, decoder)
    if decoder == "ensemble":
        return EnsembleNumbers(name) if numeric else Ensemble(name)
    if decoder == "linear":
        return LinearNumbers(name) if numeric else Linear(name)
    return Searched(name, decoder, budget)
