"""Which decoders a subject gets: the kernel decoders do not suit every size."""

from typing import Any

from fmridecode.decode.limits import KERNEL_DECODERS, MAX_KERNEL_SAMPLES, check_kernel_sample_count
from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Partition
from fmridecode.pipeline.timing import Size, decoder_seconds
from fmridecode.settings.commands import PeopleSettings, WithinSettings

_MOST_DEFAULT_SECONDS = 300
# Voxels do not enter the choice, so that it is known from tables and is the same for any mask.
_USUAL_COLUMNS = 2000


def decoders_for(
    partition: Partition, settings: WithinSettings | PeopleSettings, notes: list[str]
) -> dict[str, Any]:
    """The decoders by name. A default one that is too costly is left out, a named one refused."""
    decoders = dict(settings.decoders)
    size = Size.of(partition, _USUAL_COLUMNS)
    if settings.protocol == "paper":
        if settings.covariates:
            raise InputError("The published protocol has no covariates. Drop --protocol paper.")
        decoders.setdefault("ensemble-paper", "ensemble-paper")
    if settings.decoder is None and "svm" in decoders:
        if size.samples > MAX_KERNEL_SAMPLES:
            del decoders["svm"]
            notes.append(
                f"The decoder svm was left out, as it takes at most {MAX_KERNEL_SAMPLES:,} samples."
            )
        elif decoder_seconds("svm", size) > _MOST_DEFAULT_SECONDS:
            del decoders["svm"]
            notes.append(
                "The decoder svm was left out, as so many samples, folds and conditions would "
                "take it many minutes. --decoder ensemble svm linear runs it."
            )
    for name, decoder in decoders.items():
        kind, holds_kernels = _traits(decoder)
        _check_kind(name, kind, settings.numeric)
        if holds_kernels:
            check_kernel_sample_count(size.samples, name)
    return decoders


def _traits(decoder: Any) -> tuple[str | None, bool]:
    """Its type in scikit-learn's words, and whether it holds kernels among all samples."""
    if isinstance(decoder, str):
        return ("classifier", True) if decoder in KERNEL_DECODERS else (None, False)
    from sklearn.base import BaseEstimator  # slow to load, and `check` seldom needs it
    from sklearn.utils import get_tags

    from fmridecode.decode.annealing import AnnealingSearch
    from fmridecode.decode.ensemble import FacetEnsemble

    if isinstance(decoder, FacetEnsemble | AnnealingSearch):
        return "classifier", True
    if isinstance(decoder, BaseEstimator):
        return get_tags(decoder).estimator_type, False
    return None, False


def _check_kind(name: str, kind: str | None, numeric: bool) -> None:
    if numeric and kind not in (None, "regressor"):
        raise InputError(
            f"{name} predicts classes, but the target is a number. Choose ensemble, linear, or a "
            "regressor such as SVR()."
        )
    if not numeric and kind not in (None, "classifier"):
        raise InputError(
            f"{name} is a {kind.replace('_', ' ')}, but classes are decoded. Give a classifier, "
            "such as LogisticRegression(), or --continuous."
        )
