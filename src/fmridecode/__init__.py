"""Leak-free, fast fMRI decoding within and across subjects."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command's help does not wait for NumPy.
_HOMES = {
    "AnnealingSearch": "decode.annealing",
    "Blend": "align.blend",
    "FacetEnsemble": "decode.ensemble",
    "InputError": "errors",
    "OptimalTransport": "align.transport",
    "Piecewise": "align.piecewise",
    "Procrustes": "align.procrustes",
    "Result": "workflows.result",
    "Ridge": "align.ridge",
    "SharedResponse": "align.shared_response",
    "Template": "align.template",
    "across": "workflows.across",
    "apply": "workflows.apply",
    "check": "workflows.check",
    "connectivity_profiles": "features.connectivity",
    "demo": "workflows.demo",
    "from_arrays": "sources.arrays",
    "load": "workflows.models",
    "preprocess": "workflows.preprocess",
    "searchlight": "workflows.searchlight",
    "study": "workflows.study",
    "template": "workflows.template",
    "within": "workflows.within",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the subpackage `preprocess` would bind it here, and hide the function.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
