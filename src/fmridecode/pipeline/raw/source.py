"""A raw dataset as a study: a subject is preprocessed when its voxels are first needed."""

import hashlib
from dataclasses import replace
from pathlib import Path

from fmridecode.data.run import Design, Recording
from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.io.bids.layout import RunFiles
from fmridecode.io.images.files import image_files
from fmridecode.io.selection import Selection
from fmridecode.log import Note
from fmridecode.pipeline.raw.derivative import Derivative
from fmridecode.pipeline.raw.files import run_names
from fmridecode.pipeline.raw.quality import write_page
from fmridecode.pipeline.raw.scans import RawScans
from fmridecode.pipeline.raw.subject import preprocess_subject
from fmridecode.registration.standard import SPACE
from fmridecode.settings.commands import PreprocessSettings, ReadingSettings
from fmridecode.sources.bids import BidsSource
from fmridecode.sources.source import Sampling


class RawStudy(BidsSource):
    """What events and headers can refuse is refused before any preprocessing.

    The cached runs are not filtered. Decoding does that once, together with its confounds, so the
    cache serves every cut-off and choice of conditions.
    """

    def __init__(
        self,
        root: Path,
        selection: Selection,
        sampling: Sampling,
        settings: ReadingSettings,
        out: Path | None,
    ) -> None:
        self._settings = PreprocessSettings(high_pass=0.0, overwrite=settings.overwrite)
        if selection.space not in (None, SPACE, f"{SPACE}:res-{self._settings.resolution}"):
            raise InputError(
                f"{root} holds raw scans, which are preprocessed into {SPACE} at 2 mm. "
                "Leave --space out."
            )
        super().__init__(root, replace(selection, space=None), sampling)
        self._layout = replace(self._layout, space_name=SPACE)
        self._raw = RawScans(root, selection)
        self._derivative = Derivative(_cache(root, settings.cache, out), root, self._settings)
        self._done: dict[str, tuple[list[RunFiles], list[str]]] = {}
        steps = (
            f"{SPACE} at {self._settings.resolution} mm, {self._settings.smoothing:g} mm smoothing"
        )
        sentence = (
            f"The raw scans were preprocessed into {self._derivative.folder}, with the defaults of "
            f"'fmridecode preprocess' ({steps}). Look at each subject's page there."
        )
        self.notes.append(Note(sentence, raw=steps))
        self._derivative.claim(self.simulated)

    def files(self, subject: str) -> list[Path]:
        t1 = self._raw.anatomy(subject, [])
        raw = super().files(subject) + self._raw.files(subject)
        return list(dict.fromkeys(raw + (image_files(t1.path) if t1 else [])))

    def designs(self, subject: str, notes: list[str]) -> list[Design]:
        """From the raw files, under the names that `load` will give them."""
        designs = []
        for design in self._raw.designs(subject, notes):
            bold, *_ = run_names(design.source.rpartition("_bold")[0], self._settings.resolution)
            designs.append(replace(design, source=bold))
        return designs

    def load(
        self, subject: str, space: Space, notes: list[str], every_column: bool = False
    ) -> Recording:
        self._runs(subject)
        notes += self._done[subject][1]
        return super().load(subject, space, notes, every_column)

    def _runs(self, subject: str) -> list[RunFiles]:
        if subject not in self._done:
            notes: list[str] = []
            derivative = self._derivative
            runs = []
            for scan in preprocess_subject(self._raw, subject, derivative, self._settings, notes):
                names = run_names(scan.name, self._settings.resolution)
                bold, sidecar, mask, table = (derivative.folder / name for name in names)
                runs.append(
                    replace(
                        scan.files, bold=bold, sidecars=[sidecar], masks=[mask], confounds=[table]
                    )
                )
            write_page(derivative, subject, self._settings, self.simulated, notes)
            self._done[subject] = runs, notes
        return self._done[subject][0]


def _cache(root: Path, cache: Path | None, out: Path | None) -> Path:
    if cache is None and out is not None:
        return out / "preprocessed"
    root = root.resolve()
    name = f"{root.name}-{hashlib.sha256(bytes(root)).hexdigest()[:8]}"
    return (cache or Path.home() / ".cache" / "fmridecode") / name
