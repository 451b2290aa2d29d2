"""Which decoders a subject gets: the kernel decoders do not suit every size."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from fmridecode.decode.annealing import AnnealingSearch
from fmridecode.decode.ensemble import FacetEnsemble
from fmridecode.decode.inputs import MAX_KERNEL_SAMPLES, check_kernel_sample_count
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
    decoders, size = dict(settings.decoders), Size.of(partition, _USUAL_COLUMNS)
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
        _check_kind(name, decoder, settings.numeric)
        if _holds_kernels(decoder):
            check_kernel_sample_count(size.samples, name)
    return decoders


def _check_kind(name: str, decoder: Any, numeric: bool) -> None:
    kind = get_tags(decoder).estimator_type if isinstance(decoder, BaseEstimator) else None
    if numeric and (_holds_kernels(decoder) or kind not in (None, "regressor")):
        raise InputError(
            f"{name} predicts classes, but the target is a number. Choose ensemble, linear, or a "
            "regressor such as SVR()."
        )
    if not numeric and kind not in (None, "classifier"):
        raise InputError(
            f"{name} is a {kind.replace('_', ' ')}, but classes are decoded. Give a classifier, "
            "such as LogisticRegression(), or --continuous."
        )


def _holds_kernels(decoder: Any) -> bool:
    if isinstance(decoder, str):
        return decoder in ("svm", "ensemble-paper")
    return isinstance(decoder, FacetEnsemble | AnnealingSearch)
