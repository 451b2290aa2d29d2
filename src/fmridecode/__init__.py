"""Leak-free, fast fMRI decoding within and across subjects."""

from importlib import import_module
from typing import Any

from fmridecode.version import __version__ as __version__

# Names load on first use, so that the command's help does not wait for NumPy. Editors and type
# checkers read __init__.pyi instead, which docs/make_reference.py writes.
_HOMES = {
    "AnnealingSearch": "decode.annealing",
    "Blend": "align.blend",
    "FacetClassifier": "decode.classifier",
    "FacetEnsemble": "decode.ensemble",
    "InputError": "errors",
    "OptimalTransport": "align.transport",
    "Piecewise": "align.piecewise",
    "Procrustes": "align.procrustes",
    "Result": "pipeline.result",
    "Ridge": "align.ridge",
    "SharedResponse": "align.shared_response",
    "Template": "align.template",
    "across": "commands.across",
    "apply": "commands.apply",
    "check": "commands.check",
    "connectivity_profiles": "features.connectivity",
    "demo": "commands.demo",
    "from_arrays": "sources.arrays",
    "load": "models.loading",
    "people": "commands.people",
    "preprocess": "commands.preprocess",
    "searchlight": "commands.searchlight",
    "study": "commands.study",
    "template": "commands.template",
    "within": "commands.within",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
