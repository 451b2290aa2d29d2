"""The time that `within` can be expected to take for one subject."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from fmridecode.data.space import Space
from fmridecode.decode.limits import KERNEL_DECODERS
from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Partition
from fmridecode.evaluate.forward import MOST_STAGES
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.io.atlases.region_sources import region_sources
from fmridecode.io.atlases.regions import load_regions
from fmridecode.pipeline.decoders import decoders_for
from fmridecode.pipeline.problems import budget_of
from fmridecode.pipeline.timing import Size, decoder_seconds, relabelling_seconds
from fmridecode.settings.commands import WithinSettings
from fmridecode.stats.null import cheap_count
from fmridecode.stats.relabelling import Relabelling

# A named atlas may need a download, so its regions are not looked at.
_NAMED_REGIONS = {"harvard-oxford": 96, "schaefer400": 400, "talairach": 965}
# A test without a forward form stops early where there is no effect, and else makes 199 refits.
_USUAL_REFITS, _SLOW_REFITS = 100, 19
_PER_REGION = 0.01
_PER_RUN = 0.05
_PER_VALUE_WRITTEN = 1.5e-6  # to a table or a map


def region_sizes(settings: WithinSettings, subject: str, grid: Space | None) -> list[float] | None:
    """Each region's number of columns, or None if there are none or they cannot be read."""
    with suppress(InputError):  # the checks of the subject tell the fault
        if settings.rois and grid is not None and not _named(settings, subject):
            return [len(own) for own in load_regions(settings.rois, subject, grid, []).values()]
    return None


def decoding_seconds(
    subject: str,
    partition: Partition,
    columns: float,
    regions: list[float] | None,
    window: int,
    settings: WithinSettings,
) -> float:
    """All that follows the reading of the subject's `columns`."""
    size = Size.of(partition, columns, window)
    decoders = decoders_for(partition, settings, [])
    if settings.rois and regions is None:
        count = sum(_NAMED_REGIONS.get(name, 1) for name in _named(settings, subject)) or 1
        regions = [columns / count] * count
    sizes = [replace(size, columns=min(own, columns)) for own in regions or [columns]]
    sizes *= len(settings.times) or 1
    seconds = sum(
        _PER_REGION + _tested_seconds(decoder, own, partition, settings)
        for decoder in decoders.values()
        for own in sizes
    )
    written = size.classes * (columns + size.samples * len(sizes) * len(decoders))
    return (
        seconds + _PER_VALUE_WRITTEN * written + _PER_RUN * len(set(partition.runs)) * bool(window)
    )


def _named(settings: WithinSettings, subject: str) -> list[str]:
    sources = region_sources(settings.rois, subject)
    return [source.given for source in sources if isinstance(source.given, str)]


def _tested_seconds(
    decoder: Any, size: Size, partition: Partition, settings: WithinSettings
) -> float:
    score = decoder_seconds(decoder, size, budget_of(settings))
    if settings.permutations == 0 or partition.crossed:
        return score
    if decoder == "linear" and Linear().is_cheap(partition):
        return score + cheap_count(settings.permutations) * relabelling_seconds(size)
    refit = relabelling_seconds(size) if decoder == "linear" else score
    if settings.permutations:
        return score + settings.permutations * refit
    if isinstance(partition.scheme, Relabelling) and not partition.one_run:
        # A stage of the forward test trains on half of the samples, on average.
        return score * (1 + min(MOST_STAGES, size.folds - 1) / size.folds / 2)
    return score + (_SLOW_REFITS if decoder in KERNEL_DECODERS else _USUAL_REFITS) * refit
