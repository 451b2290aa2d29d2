"""All that one subject's result depends on. It is the same whoever else is in the command."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmridecode.io.atlases.labels import atlas_files
from fmridecode.io.atlases.named import fetch_atlas, is_name, surface_atlas_file
from fmridecode.io.atlases.region_sources import for_subject
from fmridecode.io.atlases.regions import region_files
from fmridecode.parallel import each
from fmridecode.pipeline.cache.digests import file_digest, fingerprint
from fmridecode.pipeline.problems import check_subject
from fmridecode.settings.commands import SampleSettings
from fmridecode.sources.source import Source


@dataclass(frozen=True)
class SubjectKey:
    fingerprint: str
    stamps: dict[Path, tuple[int, int] | None]

    def is_current(self) -> bool:
        """False if a file changed while the subject waited or was decoded."""
        return self.stamps == _stamps(list(self.stamps))


def subject_key(
    study: Source, settings: SampleSettings, about: Any, atlases: Sequence[str], subject: str
) -> SubjectKey:
    """`about` names the analysis, and `atlases` are those that it reads beside the setting's."""
    # Headers come first, so that no file past a limit is read to its end.
    check_subject(study, subject, settings, [])
    files, inputs = study.files(subject), [about, subject, study.simulated, study.contents(subject)]
    files += region_files(getattr(settings, "rois", None) or (), subject)
    for given in [settings.atlas, *atlases]:
        if not isinstance(atlas := for_subject(given, subject), str):
            continue  # the settings hold the digest of an image in memory
        if not is_name(atlas):
            files += atlas_files(Path(atlas))
        elif study.on_surface:
            grid = study.first_image(subject).grid(study.space_name(subject))
            files += atlas_files(surface_atlas_file(atlas, grid))
        else:
            image, whole = fetch_atlas(atlas)
            inputs.append([image.affine, whole.labels, list(map(str, whole.names.items()))])
    stamps = _stamps(files)
    inputs += zip((path.name for path in files), each(file_digest, files), strict=True)
    return SubjectKey(fingerprint(settings, *inputs, ignoring=("participant_label",)), stamps)


def _stamps(files: list[Path]) -> dict[Path, tuple[int, int] | None]:
    found = {path: path.stat() if path.exists() else None for path in files}
    return {path: own and (own.st_size, own.st_mtime_ns) for path, own in found.items()}
