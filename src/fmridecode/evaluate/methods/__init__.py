"""Decoders as the engine sees them. A new one is a file here, and a line in `method_named`."""

from typing import Any

from fmridecode.evaluate.methods.base import Budget, FinalFit, Method, Outcome, Problem

__all__ = ["Budget", "FinalFit", "Method", "Outcome", "Problem", "method_named"]


def method_named(name: str, decoder: Any, budget: Budget, numeric: bool = False) -> Method:
    """`decoder` is a built-in one's name, or an estimator."""
    # scikit-learn and numba take a second to load, for which a refusal should not wait.
    from fmridecode.evaluate.methods import ensemble, estimator, linear, numbers, searched

    if not isinstance(decoder, str):
        return estimator.Estimator(name, decoder)
    if decoder == "ensemble":
        return numbers.EnsembleNumbers(name) if numeric else ensemble.Ensemble(name)
    if decoder == "linear":
        return numbers.LinearNumbers(name) if numeric else linear.Linear(name)
    return searched.Searched(name, decoder, budget)
