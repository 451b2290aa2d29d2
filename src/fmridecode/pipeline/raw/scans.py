"""A raw BIDS dataset as the scans to preprocess. Only tables and headers are read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.run import Design
from fmridecode.errors import InputError
from fmridecode.features.cleaning import DEFAULT_CUTOFF, design_cutoff
from fmridecode.io.bids.layout import RunFiles
from fmridecode.io.bids.study import BidsStudy
from fmridecode.io.bids.timing import read_timing, sidecar_entries
from fmridecode.io.images.files import open_image
from fmridecode.io.images.nifti import VolumeImage
from fmridecode.io.limits import MAX_VALUES
from fmridecode.io.notes import Findings
from fmridecode.io.selection import Selection

_LEAST_SLICES = 8


@dataclass(frozen=True, eq=False)
class Scan:
    """A raw run. `name` is its path in the dataset, up to ``_bold``; `design` has no events."""

    name: str
    files: RunFiles
    image: VolumeImage
    design: Design
    metadata: dict[str, Any]


class RawScans(BidsStudy):
    """One task of a dataset's own scans, whatever derivatives lie beside them."""

    def __init__(self, root: Path, selection: Selection) -> None:
        # Spaces, masks and confounds are those of the preprocessed runs.
        own = replace(selection, space=None, mask=None, confounds=None, own_scans=True)
        super().__init__(root, own)
        self.root = root

    def scans(self, subject: str, notes: list[str]) -> list[Scan]:
        findings = Findings()
        scans = [self._scan(run, findings) for run in self._runs(subject)]
        findings.report(notes)
        return scans

    def anatomy(self, subject: str, notes: list[str]) -> VolumeImage | None:
        """The subject's first T1, from any session."""
        found = sorted(
            path
            for folder in ("anat", "ses-*/anat")
            for ending in (".nii", ".nii.gz")
            for path in (self.root / subject).glob(f"{folder}/sub-*_T1w{ending}")
            if "_part-" not in path.name or "_part-mag" in path.name
        )
        if not found:
            return None
        if len(found) > 1:
            notes.append(f"Of {len(found)} T1 images, {found[0].name} is used.")
        image = _whole_volume(found[0])
        if image.n_volumes != 1:
            raise InputError(
                f"{image.path} has {image.n_volumes} volumes, but a T1 is one 3D image. "
                "Keep one, or give --no-t1."
            )
        return image

    def cutoff(self, subject: str, notes: list[str]) -> float:
        """The high-pass cut-off that spares the design; 0 where that cannot be known."""
        if not any(run.events for run in self._runs(subject)):
            return DEFAULT_CUTOFF
        try:
            return design_cutoff(self.designs(subject, []))
        except InputError as error:
            notes.append(
                "The runs are left for decoding to filter, since the cut-off follows the events "
                f"(--high-pass sets it): {error}"
            )
            return 0.0

    def _scan(self, run: RunFiles, findings: Findings) -> Scan:
        image = _whole_volume(run.bold)
        n = image.n_volumes
        if n < 2:
            raise InputError(f"{run.bold} has one volume. A run must be a 4D time series.")
        check_size(image, image.size)
        t_r, start, filtered = read_timing(image, run.sidecars, run.name, findings)
        steady = np.ones(n, bool)
        nothing = np.empty((n, 0))
        design = Design(
            run.name, run.bold.name, t_r, start, steady, nothing, pd.DataFrame(), filtered
        )
        metadata = {key: value for key, (value, _) in sidecar_entries(run.sidecars).items()}
        if "VolumeTiming" not in metadata:  # BIDS allows only one of the two
            metadata["RepetitionTime"] = t_r
        name = run.bold.relative_to(self.root).as_posix().rpartition("_bold")[0]
        return Scan(name, run, image, design, metadata)


def check_size(image: VolumeImage, n_voxels: int) -> None:
    if image.n_volumes * n_voxels > MAX_VALUES:
        raise InputError(
            f"{image.path} has {image.n_volumes:,} volumes, which at {n_voxels:,} voxels is over "
            f"the limit of {MAX_VALUES * 4 >> 30} GB. Split the run."
        )


def _whole_volume(path: Path) -> VolumeImage:
    image = open_image(path)
    if not isinstance(image, VolumeImage):
        raise InputError(f"{path} is on a surface, so it is no raw scan. Give NIfTI volumes.")
    if min(image.shape) < _LEAST_SLICES:
        raise InputError(
            f"{path} has the shape {image.shape}, and registration needs {_LEAST_SLICES} slices "
            "or more. Preprocess it by other means, and give the derivative."
        )
    return image
