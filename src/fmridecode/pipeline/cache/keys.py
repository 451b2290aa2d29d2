"""All that one subject's result depends on. It is the same whoever else is in the command."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmridecode.features.maps import MapFeatures
from fmridecode.io.atlases.labels import atlas_files
from fmridecode.io.atlases.named import fetch_atlas, is_name, surface_atlas_file
from fmridecode.io.atlases.region_sources import for_subject, region_sources
from fmridecode.io.atlases.regions import region_files
from fmridecode.parallel import each
from fmridecode.pipeline.cache.digests import file_digest, fingerprint
from fmridecode.pipeline.problems import check_subject
from fmridecode.settings.commands import PeopleSettings, SampleSettings, WithinSettings
from fmridecode.sources.source import Source

Stamps = dict[Path, tuple[int, int] | None]

# These choose what is fitted on the samples, and change no sample and no fit.
_CHOICES = ("decoder", "permutations", "protocol", "rois", "participant_label")


@dataclass(frozen=True)
class SubjectKey:
    """The fingerprints of the subject's `result` and `fits`, where they can be cached."""

    result: str | None
    fits: str | None
    stamps: Stamps

    def is_current(self) -> bool:
        """False if a file changed while the subject waited or was decoded."""
        return self.stamps == _stamps(list(self.stamps))


def subject_key(
    study: Source, settings: SampleSettings, about: Any, atlases: Sequence[str], subject: str
) -> SubjectKey:
    """`about` names the analysis, and `atlases` are those that it reads beside the setting's."""
    inputs, stamps = _inputs(study, settings, atlases, subject)
    result = fingerprint(settings, about, inputs, ignoring=("participant_label",))
    return SubjectKey(result, None, stamps)


def within_key(study: Source, settings: WithinSettings, subject: str) -> SubjectKey:
    inputs, stamps = _inputs(study, settings, (), subject)
    fits = fingerprint(settings, "fits", inputs, ignoring=_CHOICES)
    if not all(isinstance(decoder, str) for decoder in settings.decoders.values()):
        return SubjectKey(None, fits, stamps)  # nothing tells whether an estimator has changed
    rois = settings.rois or ()
    names = [own.given for own in region_sources(rois, subject) if isinstance(own.given, str)]
    files, regions = _atlases(study, names, subject)
    files += region_files(rois, subject)
    stamps |= _stamps(files)
    # A region may be named after its folder.
    regions += zip(map(str, files), each(file_digest, files), strict=True)
    by_default = settings.decoder is None  # then a slow decoder is left out
    result = fingerprint(settings, fits, regions, by_default, ignoring=("participant_label",))
    return SubjectKey(result, fits, stamps)


def people_key(settings: PeopleSettings, features: MapFeatures, simulated: bool) -> str:
    """Of the fits, by the people as they were read, since that also shows who failed."""
    rows = [list(features.rows), features.rows.to_numpy().tolist()]
    inputs = features.patterns, rows, features.space.to_archive(), simulated
    return fingerprint(settings, "people", inputs, ignoring=_CHOICES)


def _inputs(
    study: Source, settings: SampleSettings, atlases: Sequence[str], subject: str
) -> tuple[list[Any], Stamps]:
    # Headers come first, so that no file past a limit is read to its end.
    check_subject(study, subject, settings, [])
    files, inputs = _atlases(study, [settings.atlas, *atlases], subject)
    files += study.files(subject)
    inputs += [subject, study.simulated, study.contents(subject)]
    stamps = _stamps(files)
    inputs += zip((path.name for path in files), each(file_digest, files), strict=True)
    return inputs, stamps


def _atlases(study: Source, atlases: Sequence[Any], subject: str) -> tuple[list[Path], list[Any]]:
    """Their files, and the content of those that are fetched by name."""
    files: list[Path] = []
    contents: list[Any] = []
    for given in atlases:
        if not isinstance(atlas := for_subject(given, subject), str):
            continue  # the settings hold the digest of an image in memory
        if not is_name(atlas):
            files += atlas_files(Path(atlas))
        elif study.on_surface:
            grid = study.first_image(subject).grid(study.space_name(subject))
            files += atlas_files(surface_atlas_file(atlas, grid))
        else:
            image, whole = fetch_atlas(atlas)
            contents.append([image.affine, whole.labels, list(map(str, whole.names.items()))])
    return files, contents


def _stamps(files: list[Path]) -> Stamps:
    return {path: _stamp(path) for path in files}


def _stamp(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
