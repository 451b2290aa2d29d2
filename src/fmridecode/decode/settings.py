"""One choice of the ensemble's settings, and the space that a search explores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from fmridecode.decode.facets import MEASURES
from fmridecode.decode.fusion import FUSIONS
from fmridecode.decode.machines import balanced_weights, variance_gamma


@dataclass(frozen=True)
class EnsembleSettings:
    """The parameters of `FacetEnsemble`, which documents them."""

    n_facets: int
    threshold: float
    C: float
    gamma: float | str
    fusion: str
    owa_alpha: float
    class_weight: str | dict[Any, float] | None
    facets: str
    whitening: float
    information: str

    def check(self) -> None:
        def positive(value: Any) -> bool:
            return isinstance(value, Real) and 0 < float(value) < np.inf

        demands = {
            "n_facets": (isinstance(self.n_facets, Integral) and self.n_facets > 0, "1 or more"),
            "threshold": (positive(self.threshold) and self.threshold < 1, "between 0 and 1"),
            "C": (positive(self.C), "a positive number"),
            "gamma": (
                self.gamma in ("scale", "linear") or positive(self.gamma),
                "'scale', 'linear' or positive",
            ),
            "facets": (self.facets in ("ward", "nested"), "'ward' or 'nested'"),
            "whitening": (
                self.whitening == 0
                or (positive(self.whitening) and self.whitening < 1 and self.facets == "nested"),
                "0, or with nested facets a number below 1",
            ),
            "information": (
                self.information in (MEASURES if self.facets == "ward" else MEASURES[:1]),
                "'binary', or with Ward's facets 'multiclass' or 'continuous'",
            ),
            "fusion": (self.fusion in FUSIONS, f"one of {', '.join(FUSIONS)}"),
            "owa_alpha": (positive(self.owa_alpha), "a positive number"),
            "class_weight": (
                isinstance(self.class_weight, dict) or self.class_weight in ("balanced", None),
                "'balanced', None or a dict",
            ),
        }
        for name, (met, demand) in demands.items():
            if not met:
                raise ValueError(f"{name} must be {demand}, not {getattr(self, name)!r}.")

    def gammas(self, mean_distances: np.ndarray, spans: np.ndarray) -> np.ndarray:
        if isinstance(self.gamma, str):
            return variance_gamma(mean_distances, spans) * self._flatness
        return np.full(len(spans), self.gamma)

    def penalties(self, classes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """C for each class."""
        C = self.C / self._flatness
        if isinstance(self.class_weight, dict):
            weights = np.array([self.class_weight.get(c, 1) for c in classes], float)
            if not (np.isfinite(weights) & (weights > 0)).all():
                raise ValueError(f"class_weight must be positive, not {self.class_weight}.")
            return C * weights
        return C * (balanced_weights(starts) if self.class_weight else np.ones(len(classes)))

    @property
    def _flatness(self) -> float:
        """As gamma falls and C rises in step, an RBF machine becomes a linear one."""
        return 1e-4 if self.gamma == "linear" else 1.0


@dataclass(frozen=True)
class LogRange:
    """Numbers from `low` to `high`, evenly spread on a log scale."""

    low: float
    high: float


SearchSpace = Mapping[str, Sequence[Any] | Mapping[Any, float] | LogRange]

# Beside each value is how much better it must predict, in nats, to be as credible as the usual one.
# Few samples cannot tell settings apart, and the usual ones then prevail.
DEFAULT_SPACE: SearchSpace = {
    "facets": ("nested",),
    "fusion": ("average",),
    "n_facets": {1: 0, 2: 1, 3: 2, 4: 3},
    "whitening": {0.0: 3, 0.2: 0.5, 0.5: 0, 0.85: 0.2, 0.97: 1},
    "C": {0.1: 0, 3.0: 4},
    "gamma": {"linear": 0, "scale": 4},
}

# Algorithm 1. The threshold is on a grid so that distances can be kept for each of its values.
PAPER_SPACE: SearchSpace = {
    "threshold": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    "n_facets": range(3, 51),
    "fusion": ("owa", "average", "weighted"),
    "owa_alpha": LogRange(0.25, 4),
    "C": LogRange(0.1, 1000),
    "gamma": LogRange(1e-5, 1),
}


def space_around(given: Mapping[str, Any]) -> SearchSpace:
    """The default search, in which the `given` settings are kept and take effect."""
    kept = dict(given)
    if "owa_alpha" in kept:
        kept.setdefault("fusion", "owa")
    if "threshold" in kept or "information" in kept:
        kept.setdefault("facets", "ward")
    space = PAPER_SPACE if kept.get("facets") == "ward" else DEFAULT_SPACE
    return {name: (kept[name],) if name in kept else values for name, values in space.items()}


def settings_at(point: np.ndarray, space: SearchSpace, base: EnsembleSettings) -> EnsembleSettings:
    """The settings at a point of the unit cube, which has one axis per entry of `space`."""
    chosen = {}
    for position, (name, values) in zip(point.tolist(), space.items(), strict=True):
        if isinstance(values, LogRange):
            chosen[name] = values.low * (values.high / values.low) ** position
        else:
            chosen[name] = list(values)[min(int(position * len(values)), len(values) - 1)]
    return replace(base, **chosen)


def prior_cost(settings: EnsembleSettings, space: SearchSpace) -> float:
    return sum(v[getattr(settings, name)] for name, v in space.items() if isinstance(v, Mapping))


def usual_settings(space: SearchSpace, base: EnsembleSettings) -> EnsembleSettings:
    """What stands where nothing can be tried: the values of least cost, or else those of `base`."""
    chosen = {}
    for name, values in space.items():
        if isinstance(values, Mapping):
            chosen[name] = min(values, key=values.__getitem__)
        elif not isinstance(values, LogRange) and len(values) == 1:
            chosen[name] = values[0]
    return replace(base, **chosen)
