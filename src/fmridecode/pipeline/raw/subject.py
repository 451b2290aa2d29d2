"""One subject's scans of one task, from the raw dataset into the derivative."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fmridecode.errors import InputError
from fmridecode.features.cleaning import nuisance_regressors
from fmridecode.io.images.files import image_files
from fmridecode.io.images.nifti import VolumeImage
from fmridecode.pipeline.cache.digests import file_digest, preprocessing_fingerprint
from fmridecode.pipeline.outputs.formats import table_bytes
from fmridecode.pipeline.outputs.lock import in_turn
from fmridecode.pipeline.raw.derivative import Derivative, Record, json_bytes
from fmridecode.pipeline.raw.files import (
    confounds_table,
    in_space,
    inherited,
    run_names,
    series_file,
    volume_file,
)
from fmridecode.pipeline.raw.scans import RawScans, Scan, check_size
from fmridecode.registration import register, standard
from fmridecode.registration.motion import estimate_motion, typical_volume
from fmridecode.registration.register import Registration
from fmridecode.registration.series import in_standard_space, remove_drift, steady_volumes
from fmridecode.registration.volume import Volume, rigid_parameters
from fmridecode.report.figures import overlays
from fmridecode.settings.commands import PreprocessSettings

LARGE_MOVEMENT = 0.5  # mm of framewise displacement
_BRAIN_MARGIN = 2.0  # mm, since no affine puts all of a cortex inside the template's
_TEMPLATE = "the template"


def preprocess_subject(
    raw: RawScans,
    subject: str,
    derivative: Derivative,
    settings: PreprocessSettings,
    notes: list[str],
) -> list[Scan]:
    """Bring the subject's files up to date. No run is written until all are registered."""
    scans = raw.scans(subject, notes)
    t1 = raw.anatomy(subject, notes) if settings.t1 else None
    if t1 is None:
        notes.append("No T1 was used: BOLD was registered to the template directly.")
    cutoff = raw.cutoff(subject, notes) if settings.high_pass is None else settings.high_pass
    for scan in scans:
        check_size(scan.image, standard.n_voxels(settings.resolution))
        if 0 < cutoff < 2 * scan.design.t_r:
            raise InputError(
                f"A high-pass at {cutoff:g} s leaves nothing of {scan.design.source}, whose TR is "
                f"{scan.design.t_r:g} s. Give a longer --high-pass."
            )
    # The tasks of a job array share a cache, and would remove each other's unfinished files.
    with in_turn(derivative.folder / f".{subject}.lock"):
        _check_route(subject, derivative, settings)
        if t1 is None:
            derivative.remove(f"{subject}/{subject}")
        work = _Subject(subject, scans[0], t1, derivative, settings)
        prints = {scan: work.fingerprint(scan, cutoff) for scan in scans}
        records = {scan: derivative.finished(scan.name, prints[scan]) for scan in scans}
        if n_reused := sum(record is not None for record in records.values()):
            notes.append(
                f"Reused {n_reused} of {len(scans)} runs, which were preprocessed earlier."
            )
        notes += work.anatomy["notes"] if t1 else []
        placed = {scan: work.place(scan) for scan in scans if records[scan] is None}
        for scan in scans:
            record = records[scan] or work.write_run(scan, placed[scan], cutoff, prints[scan])
            notes += record["notes"]
    return scans


def _check_route(subject: str, derivative: Derivative, settings: PreprocessSettings) -> None:
    runs = [record for record in derivative.records(subject) if "t1" in record]
    if not settings.overwrite and any(record["t1"] != settings.t1 for record in runs):
        raise InputError(
            f"It was preprocessed {'with' if settings.t1 else 'without'} --no-t1 before. "
            "Leave it out, or redo it with --overwrite."
        )


@dataclass(frozen=True, eq=False)
class _Placed:
    """A run's reference volume, and the transform from the template to it."""

    reference: Volume
    transform: np.ndarray
    target: str
    agreement: float


@dataclass(eq=False)
class _Subject:
    """Only the first run is registered to the anatomy. The others are registered to that run,
    so that they share its error and a voxel is the same tissue in every fold.
    """

    name: str
    first: Scan
    t1: VolumeImage | None
    derivative: Derivative
    settings: PreprocessSettings

    def fingerprint(self, scan: Scan, cutoff: float) -> str:
        images = [self._t1_digest, self._first_digest, _digest(scan.image)]
        design = scan.design
        timing = design.t_r, design.start_time, design.high_pass, cutoff
        metadata = json.dumps(scan.metadata, sort_keys=True)
        return preprocessing_fingerprint(self.settings, images, metadata, timing)

    @cached_property
    def anatomy(self) -> Record:
        """The record of the T1's registration, which tasks share."""
        assert self.t1 is not None
        path, resolution = self.t1.path, self.settings.resolution
        name = f"{self.name}/{path.as_posix().rpartition(f'/{self.name}/')[2]}"
        name = name.rpartition("_T1w")[0]
        key = preprocessing_fingerprint(self.settings, self._t1_digest)
        if record := self.derivative.finished(f"{self.name}/{self.name}", key):
            return record
        head, notes = self._head
        grid = standard.template(resolution)
        found = self._registered(path, _TEMPLATE, register.to_template, head)
        moved = grid.holding(head.on(grid, found.transform))
        own_grid = Volume(np.empty(self.t1.shape, bool), self.t1.affine)
        files = {
            f"{name}_desc-brain_mask.nii.gz": volume_file(
                register.brain_of(own_grid, found.transform), "scanner"
            ),
            in_space(name, resolution, "desc-preproc_T1w.nii.gz"): volume_file(moved),
            in_space(name, resolution, "desc-preproc_T1w.json"): [
                json_bytes(self._grid | {"SkullStripped": False})
            ],
            **self._figures(name, "T1w", self._overlay(head, found.transform)),
        }
        record = self._record(path, key, _TEMPLATE, found.agreement, notes)
        record["from_template"] = found.transform.tolist()
        return self.derivative.save(f"{self.name}/{self.name}", record, files)

    def place(self, scan: Scan) -> _Placed:
        anchor = self._anchor
        if scan is self.first:
            return anchor
        reference = _reference(scan)
        target = self.first.design.source
        found = self._registered(
            scan.image.path, target, register.to_own, reference, anchor.reference, anchor.transform
        )
        return _Placed(reference, found.transform @ anchor.transform, target, found.agreement)

    def write_run(self, scan: Scan, placed: _Placed, cutoff: float, fingerprint: str) -> Record:
        settings, design, reference = self.settings, scan.design, placed.reference
        series, notes = _read(scan.image)
        steady = steady_volumes(series)
        motion = estimate_motion(series, reference)
        confounds = confounds_table(rigid_parameters(motion, reference.centre), steady)
        if not settings.motion_correction:
            motion[:] = np.eye(4)
        brain = standard.brain(settings.resolution, _BRAIN_MARGIN)
        seen = reference.covers(brain, placed.transform)
        mask = brain.holding(seen & brain.values if settings.brain_extraction else seen)
        signal = in_standard_space(
            series, reference.affine, motion @ placed.transform, mask, settings.smoothing
        )
        del series
        if cutoff and not design.high_pass:
            remove_drift(
                signal, nuisance_regressors(replace(design, steady=steady), cutoff), steady
            )

        moved = confounds["framewise_displacement"].to_numpy()[1:]
        if n_large := int(np.sum(moved > LARGE_MOVEMENT)):
            notes.append(
                f"In {design.source}, {n_large} of {len(steady)} volumes moved over "
                f"{LARGE_MOVEMENT} mm, at most {moved.max():.1f} mm. They were kept."
            )
        cutoff = design.high_pass or cutoff
        record = self._record(scan.image.path, fingerprint, placed.target, placed.agreement, notes)
        record["t1"] = settings.t1
        record["quality"] |= {
            "coverage": float(seen[brain.values].mean()),
            "volumes": len(steady),
            "censored": int(np.sum(~steady)),
            "mean_fd": float(moved.mean()),
            "max_fd": float(moved.max()),
            "high_pass": cutoff,
        }
        metadata = inherited(scan.metadata) | self._grid
        metadata |= {
            "RepetitionTime": design.t_r,
            "StartTime": design.start_time,
            "SkullStripped": settings.brain_extraction,
            "MotionCorrected": settings.motion_correction,
            "SmoothingFWHM": settings.smoothing,
        }
        metadata |= {"HighPassCutoff": cutoff} if cutoff else {}
        bold, sidecar, mask_name, table = run_names(scan.name, settings.resolution)
        files = {
            **self._figures(scan.name, "bold", self._overlay(reference, placed.transform)),
            **self._figures(scan.name, "motion", overlays.motion(moved, LARGE_MOVEMENT)),
            in_space(scan.name, settings.resolution, "boldref.nii.gz"): volume_file(
                brain.holding(reference.on(brain, placed.transform))
            ),
            table: [table_bytes(confounds)],
            mask_name: volume_file(mask),
            mask_name.replace(".nii.gz", ".json"): [json_bytes(self._grid | {"Type": "Brain"})],
            sidecar: [json_bytes(metadata)],
            bold: series_file(signal, mask, design.t_r),  # last: readers find a run by this file
        }
        return self.derivative.save(scan.name, record, files)

    @property
    def _grid(self) -> dict[str, Any]:
        """What BIDS requires in the sidecar of any file with ``res-`` in its name."""
        return {"Resolution": f"{self.settings.resolution} mm"}

    @cached_property
    def _anchor(self) -> _Placed:
        reference = _reference(self.first)
        path = self.first.image.path
        if self.t1 is None:
            found = self._registered(path, _TEMPLATE, register.to_template, reference)
            return _Placed(reference, found.transform, _TEMPLATE, found.agreement)
        to_t1 = np.array(self.anatomy["from_template"])
        target = self.t1.path.name
        found = self._registered(path, target, register.to_own, reference, self._head[0], to_t1)
        return _Placed(reference, found.transform @ to_t1, target, found.agreement)

    @cached_property
    def _head(self) -> tuple[Volume, list[str]]:
        assert self.t1 is not None
        values, notes = _read(self.t1)
        return Volume(values[..., 0], self.t1.affine).coarsened(2), notes

    @cached_property
    def _t1_digest(self) -> str | None:
        return _digest(self.t1) if self.t1 else None

    @cached_property
    def _first_digest(self) -> str:
        return _digest(self.first.image)

    def _registered(
        self, path: Path, target: str, fit: Callable[..., Registration], *images: Any
    ) -> Registration:
        try:
            return fit(*images, least=self.settings.least_agreement)
        except InputError as error:
            remedy = " 'preprocess --no-t1' does without the T1." if self.t1 else ""
            raise InputError(
                f"The registration of {path} to {target} failed: {error}. Check that the images "
                f"show a head, and that their headers give the right orientation.{remedy}"
            ) from None

    def _record(
        self, source: Path, fingerprint: str, target: str, agreement: float, notes: list[str]
    ) -> Record:
        quality = {"subject": self.name, "scan": source.name, "target": target}
        quality_row = quality | {"agreement": agreement}
        return {"fingerprint": fingerprint, "quality": quality_row, "notes": notes}

    def _figures(self, name: str, suffix: str, files: dict[str, bytes]) -> dict[str, list[bytes]]:
        stem = f"{self.name}/figures/{Path(name).name}_{suffix}"
        return {stem + ending: [content] for ending, content in files.items()}

    def _overlay(self, volume: Volume, from_template: np.ndarray) -> dict[str, bytes]:
        template = standard.template()
        moved = volume.on(template, from_template)
        return overlays.registration(
            moved, template.values, standard.brain().values, template.affine
        )


def _read(image: VolumeImage) -> tuple[np.ndarray, list[str]]:
    """(x, y, z, n), finite: interpolation would spread a NaN."""
    values = image.array()
    n_missing = 0
    for volume in values.T:
        missing = ~np.isfinite(volume)
        n_missing += int(np.count_nonzero(missing))
        volume[missing] = 0
    note = f"{n_missing:,} values of {image.path.name} are not finite, and count as background."
    return values, [note] if n_missing else []


def _reference(scan: Scan) -> Volume:
    series, _ = _read(scan.image)
    return Volume(series[..., typical_volume(series)].copy(order="F"), scan.image.affine)


def _digest(image: VolumeImage) -> str:
    return "".join(map(file_digest, image_files(image.path)))
