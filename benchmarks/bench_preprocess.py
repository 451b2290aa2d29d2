"""Motion estimation beside niimath, known affines, and a real run from raw to MNI."""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

import fmridecode
from benchmarks.measure import Unavailable, command, real_data, row, timed
from fmridecode.io.images.files import open_image
from fmridecode.registration import register, standard
from fmridecode.registration.motion import estimate_motion
from fmridecode.registration.volume import Volume, rigid
from fmridecode.settings.commands import PreprocessSettings

N_MOVED = 60
LEAST = PreprocessSettings().least_agreement


def _scan(pattern):
    image = open_image(next((real_data() / "studyforrest-raw").glob(f"sub-02/*/*{pattern}.nii.gz")))
    return image.array(), image.affine


def _moved(volume, transform, order):
    """What lay at x now lies at `transform` x. SciPy interpolates, and not the code under test."""
    matrix = np.linalg.inv(transform @ volume.affine) @ volume.affine
    return ndimage.affine_transform(volume.values, matrix, order=order, mode="nearest")


def _distances(found, true, points):
    return np.linalg.norm(apply_affine(found, points) - apply_affine(true, points), axis=1)


def _niimath(path):
    program = shutil.which("niimath") or shutil.which("niimath", path=Path(sys.executable).parent)
    if program is None:
        raise Unavailable("needs niimath")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    line = [program, path, "-moco", "-estimate", path.with_suffix(".1D")]
    subprocess.run(line, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _estimate(path):
    image = open_image(path)
    series = image.array()
    return estimate_motion(series, Volume(series[..., 0], image.affine))


def motion():
    real, affine = _scan("bold")
    rng, reference = np.random.default_rng(0), Volume(real[..., 0], affine)
    parameters = rng.uniform(-6, 6, (N_MOVED, 6)) * np.repeat([1, np.pi / 180], 3)
    parameters[0] = 0
    true = [rigid(own, reference.centre) for own in parameters]
    moved = np.stack([_moved(reference, transform, 3) for transform in true], axis=-1)
    head = reference.foreground()
    moved += rng.normal(0, 0.02 * reference.values[head.values].mean(), moved.shape)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bold.nii")
        for name, series in [("up to 6 mm and 6 degrees (simulated)", moved), ("real", real)]:
            nib.save(nib.Nifti1Image(series, affine), path)
            ours, found = timed(lambda: _estimate(path), repeats=3)
            peer = min(_niimath(path) for _ in range(3))
            remarks = "niimath -moco -estimate; both read the file"
            if series is moved:
                points = head.positions()
                errors = [
                    _distances(*pair, points).mean() for pair in zip(found, true, strict=True)
                ]
                remarks += f"; error {np.mean(errors):.3f} mm, worst volume {max(errors):.3f} mm"
            yield row(f"Motion of {series.shape[3]} volumes, {name}", ours, peer, remarks)


def affines():
    values, affine = _scan("T1w")
    head = Volume(values[..., 0], affine).coarsened(2)
    head = Volume(np.pad(head.values, 20), head.affine @ from_matvec(np.eye(3), [-20] * 3))
    base = register.to_template(head, LEAST).transform
    rng, points, errors, times = np.random.default_rng(0), standard.brain().positions(), [], []
    for _ in range(20):
        turn = rigid(
            np.r_[rng.uniform(-20, 20, 3), np.radians(rng.uniform(-15, 15, 3))], head.centre
        )
        stretch = np.diag(rng.uniform(0.9, 1.1, 3)) + np.triu(rng.uniform(-0.05, 0.05, (3, 3)), 1)
        true = turn @ from_matvec(stretch, head.centre - stretch @ head.centre)
        image = head.holding(_moved(head, true, 1))
        time, found = timed(lambda image=image: register.to_template(image, LEAST))
        errors.append(_distances(found.transform, true @ base, points).mean())
        times.append(time)
    remarks = (
        f"{np.sum(np.array(errors) < 1)} of 20 within 1 mm; mean {np.mean(errors):.2f} mm, "
        f"worst {max(errors):.2f} mm"
    )
    yield row("A whole-head T1 to the template, known affines", np.mean(times), remarks=remarks)


def whole():
    raw = real_data() / "studyforrest-raw"
    with tempfile.TemporaryDirectory() as folder:
        fmridecode.preprocess(raw, Path(folder, "warm"), jobs=1)
        time, _ = timed(lambda: fmridecode.preprocess(raw, Path(folder, "library"), jobs=1))
        yield row("studyforrest-raw through the library", time)
        for name, out, jobs in [("1 core", "a", 1), ("2 cores", "b", 2), ("cached", "b", 2)]:
            cost = command("preprocess", raw, Path(folder, out), "--jobs", jobs)
            yield row(f"The command, {name}", cost.wall, remarks=str(cost))


CASES = [motion, affines, whole]
