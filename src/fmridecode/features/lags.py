"""How late the response comes, judged by how well it repeats across runs.

All decoded trials count as one condition here, so no label takes part.
"""

from collections.abc import Sequence

import numpy as np

from fmridecode.features.pooling import RunModel

LAGS = (0.0, -1.0, 1.0, -2.0, 2.0, -3.0, 3.0, -4.0, 4.0, -5.0, 5.0)  # seconds, the least first
_CONVINCING = 3.0  # standard errors
_NEGLIGIBLE = 0.02  # of the best fit
_MOST_COLUMNS = 8192
_PROBES = 32  # volumes of a run that show how alike unrelated patterns are


def best_lag(models: Sequence[RunModel], signals: Sequence[np.ndarray]) -> float:
    """The least lag that no other beats convincingly, for cleaned runs."""
    if len(models) < 2:
        return 0.0
    signals = [np.ascontiguousarray(s[:, :: -(-s.shape[1] // _MOST_COLUMNS)]) for s in signals]
    kinds = [model.kinds(LAGS) for model in models]
    names = sorted({name for own in kinds for name in own})
    designs = [np.stack([own.get(name, 0 * own[""]) for name in names], axis=2) for own in kinds]
    fits = [_repeated([d[:, number] for d in designs], signals) for number in range(len(LAGS))]
    shared, total = np.array(fits).T
    error = np.sqrt(2) * total[0] / len(models) * _chance_cosine(*signals[:2])
    margin = max(_CONVINCING * error, _NEGLIGIBLE * shared.max())
    return LAGS[int(np.argmax(shared >= shared.max() - margin))]


def _repeated(designs: Sequence[np.ndarray], signals: Sequence[np.ndarray]) -> tuple[float, float]:
    """The variance that one fit to all runs explains through pairs of runs, and each run alone."""
    values, vectors = np.linalg.eigh(sum(design.T @ design for design in designs))
    kept = values > 1e-9 * values[-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    effects = np.array(
        [(d @ whitening).T.astype(s.dtype) @ s for d, s in zip(designs, signals, strict=True)]
    )
    alone = float(np.sum(effects**2))
    return float(np.sum(effects.sum(axis=0) ** 2)) - alone, alone * len(designs)


def _chance_cosine(first: np.ndarray, second: np.ndarray) -> float:
    """The typical cosine between volumes of two runs. Noise that voxels share raises it."""
    one, other = (signal[:: -(-len(signal) // _PROBES)] for signal in (first, second))
    sizes = np.mean(np.sum(one**2, axis=1)) * np.mean(np.sum(other**2, axis=1))
    return float(np.sqrt(np.mean((one @ other.T) ** 2) / max(sizes, 1e-30)))
