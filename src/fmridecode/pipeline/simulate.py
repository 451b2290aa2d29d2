"""A simulated BIDS derivative with known condition patterns."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import scipy

from fmridecode.errors import InputError
from fmridecode.features.response import regressors
from fmridecode.io.images.nifti import open_volume
from fmridecode.pipeline.outputs.formats import image_bytes
from fmridecode.version import __version__

NAME = "Simulated fmridecode study"
REGIONS_FILE = "regions.nii.gz"
SHAPE = (12, 14, 10)
VOXEL_MM = 3.0
BASELINE = 1000.0
NOISE = 10.0
AUTOCORRELATION = 0.3
BLOCK_SECONDS = 12.0
REST_SECONDS = 12.0
BLOCKS_PER_CONDITION = 2


def simulate_study(
    folder: str | Path,
    *,
    n_subjects: int = 2,
    n_runs: int = 4,
    conditions: Sequence[str] = ("face", "house", "tool", "word"),
    signal: float = 0.6,
    own_detail: float = 0.5,
    shape: tuple[int, int, int] = SHAPE,
    mask: str | Path | None = None,
    seed: int = 0,
    events: Sequence[pd.DataFrame] | None = None,
    t_r: float = 2.0,
    n_volumes: int | None = None,
    counterbalanced: bool = False,
) -> Path:
    """Write subjects ``01``, ``02``, ... doing task ``sim``, and return the folder.

    Noise is smooth in space, AR(1) in time, and drifts. Each condition adds its own pattern to one
    region at the back of the brain. Subjects share the patterns up to a smooth displacement of
    about a voxel and some detail of their own.

    Parameters
    ----------
    folder : path
        New, empty, or an earlier simulation, which is replaced.
    signal : float
        The patterns' standard deviation during a long block, over the noise's. 0 is pure noise.
    own_detail : float
        The size of a subject's own part of a pattern, over that of the shared part.
    mask : path
        An image whose grid and non-zero voxels are the brain, such as an MNI152 template. Used in
        place of `shape`, which gives an ellipsoid of 3 mm voxels.
    events : data frames with ``onset``, ``duration`` and ``trial_type``, one per run
        Used in place of `n_runs` and `conditions`, which give two shuffled blocks per condition.
    n_volumes : int
        By default a run lasts until the response to its last event is over.
    counterbalanced : bool
        Orders come from Latin squares, so that no condition keeps its place in the run by luck.
    """
    folder = Path(folder)
    brain, affine = _brain(shape, mask)
    _start_dataset(folder)
    if events is not None:
        conditions = sorted({name for table in events for name in _timed(table)["trial_type"]})
        n_runs = len(events)
    shared, *generators = np.random.default_rng(seed).spawn(n_subjects + 1)
    # Fields are drawn in the brain's bounding box, which is half of an MNI grid.
    inside = brain[scipy.ndimage.find_objects(brain.astype(np.uint8))[0]]
    common = _smooth_field(shared, len(conditions), inside.shape)
    region = _ellipsoid(inside.shape, centre=(0, -0.4, 0), radius=0.6)

    for number, rng in enumerate(generators, start=1):
        patterns = (signal * region * _individual(common, own_detail, rng))[:, inside]
        subject = f"sub-{number:02d}"
        func = folder / subject / "func"
        func.mkdir(parents=True, exist_ok=True)
        orders = _orders(len(conditions), counterbalanced, rng)
        for run in range(n_runs):
            table = _blocks(conditions, next(orders)) if events is None else events[run]
            responses = _responses(_timed(table), conditions, t_r, n_volumes)
            series = _noise(rng, len(responses), inside)
            series += np.matmul(responses, patterns, dtype=np.float32)
            bold = _volumes(BASELINE + NOISE * series, brain)
            stem = f"{subject}_task-sim_run-{run + 1}"
            table.to_csv(func / f"{stem}_events.tsv", sep="\t", index=False, na_rep="n/a")
            _save(func / f"{stem}_desc-brain_mask.nii.gz", brain.astype(np.uint8), affine, t_r)
            _save(func / f"{stem}_desc-preproc_bold.nii.gz", bold, affine, t_r)
            sidecar = json.dumps({"RepetitionTime": t_r, "TaskName": "sim"})
            (func / f"{stem}_desc-preproc_bold.json").write_text(sidecar)
    return folder


def write_regions(folder: Path) -> None:
    """Six named regions of the default brain. The patterns are at its back, and miss its front."""
    brain, affine = _brain(SHAPE, None)
    x, y, _ = np.indices(SHAPE)
    labels = brain * (1 + 2 * (3 * y // SHAPE[1]) + 2 * x // SHAPE[0])
    _save(folder / REGIONS_FILE, labels.astype(np.uint8), affine, t_r=0)
    names = [f"{side} {part}" for part in ("back", "middle", "front") for side in ("left", "right")]
    table = pd.DataFrame({"index": range(1, len(names) + 1), "name": names})
    table.to_csv(folder / REGIONS_FILE.replace(".nii.gz", ".tsv"), sep="\t", index=False)


def _start_dataset(folder: Path) -> None:
    description = folder / "dataset_description.json"
    ours = description.is_file() and NAME.encode() in description.read_bytes()
    if not ours and folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} holds files that were not simulated. Choose another folder.")
    for earlier in folder.glob("sub-*/func/sub-*_task-sim_run-*"):
        earlier.unlink()
    for directory in [*folder.glob("sub-*/func/"), *folder.glob("sub-*/")]:
        if not any(directory.iterdir()):
            directory.rmdir()
    folder.mkdir(parents=True, exist_ok=True)
    content = {
        "Name": NAME,
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fmridecode", "Version": __version__}],
        "Simulated": True,
    }
    description.write_text(json.dumps(content, indent=2) + "\n")


def _brain(shape: tuple[int, int, int], mask: str | Path | None) -> tuple[np.ndarray, np.ndarray]:
    """The brain's voxels, and the affine of their grid."""
    if mask is None:
        corner = -VOXEL_MM * (np.array(shape) - 1) / 2
        affine = nib.affines.from_matvec(VOXEL_MM * np.eye(3), corner)
        return _ellipsoid(shape, centre=(0, 0, 0), radius=1.0), affine
    image = open_volume(Path(mask))
    return image.volume().reshape(image.shape, order="F") != 0, image.affine


def _ellipsoid(shape: tuple[int, ...], centre: tuple[float, ...], radius: float) -> np.ndarray:
    """A ball in coordinates that run from -1 to 1 across the grid."""
    axes = [(2 * np.arange(n) + 1) / n - 1 - c for n, c in zip(shape, centre, strict=True)]
    return np.linalg.norm(np.meshgrid(*axes, indexing="ij"), axis=0) <= radius


def _smooth_field(
    rng: np.random.Generator, count: int, shape: tuple[int, ...], sigma: float = 0.8
) -> np.ndarray:
    """(count, *shape) Gaussian noise of unit variance, smoothed by `sigma` voxels."""
    field = rng.standard_normal((count, *shape), dtype=np.float32)
    scipy.ndimage.gaussian_filter(field, sigma, output=field, mode="wrap", axes=(1, 2, 3))
    field /= field.std()
    return field


def _individual(common: np.ndarray, own_detail: float, rng: np.random.Generator) -> np.ndarray:
    shape = common.shape[1:]
    places = np.indices(shape) + 0.6 * _smooth_field(rng, 3, shape, sigma=2.0)
    moved = np.stack([scipy.ndimage.map_coordinates(p, places, mode="nearest") for p in common])
    return (moved + own_detail * _smooth_field(rng, len(common), shape)) / np.hypot(1, own_detail)


def _orders(count: int, counterbalanced: bool, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Run after run, the conditions' numbers. Each comes once before any comes again."""
    draw = _latin_square if counterbalanced else lambda count, rng: rng.permutation(count)[None]
    while True:
        yield from np.hstack([draw(count, rng) for _ in range(BLOCKS_PER_CONDITION)])


def _latin_square(count: int, rng: np.random.Generator) -> np.ndarray:
    numbers, rows, columns = (rng.permutation(count) for _ in range(3))
    return numbers[(rows[:, None] + columns) % count]


def _blocks(conditions: Sequence[str], numbers: np.ndarray) -> pd.DataFrame:
    order = [conditions[number] for number in numbers]
    onsets = REST_SECONDS + (BLOCK_SECONDS + REST_SECONDS) * np.arange(len(order))
    return pd.DataFrame({"onset": onsets, "duration": BLOCK_SECONDS, "trial_type": order})


def _timed(events: pd.DataFrame) -> pd.DataFrame:
    """The events that have an onset and a type. An instant evokes as much as half a second."""
    usable = events.dropna(subset=["onset", "trial_type"])
    return usable.assign(duration=usable["duration"].fillna(0).clip(lower=0.5))


def _responses(
    events: pd.DataFrame, conditions: Sequence[str], t_r: float, n_volumes: int | None
) -> np.ndarray:
    """(n_volumes, n_conditions) boxcars convolved with the double-gamma response."""
    end = (events["onset"] + events["duration"]).max()
    times = t_r * np.arange(n_volumes or int((end + 20) / t_r) + 10)
    return regressors(
        events.assign(condition=events["trial_type"]), np.array(conditions, str), times
    )


def _noise(rng: np.random.Generator, n_volumes: int, inside: np.ndarray) -> np.ndarray:
    """(n_volumes, n_voxels) float32, for the voxels `inside`."""
    field = _smooth_field(rng, n_volumes, inside.shape, sigma=0.6)
    noise = field.reshape(n_volumes, -1).compress(inside.ravel(), axis=1)
    for volume in range(1, n_volumes):
        noise[volume] *= np.sqrt(1 - AUTOCORRELATION**2)
        noise[volume] += AUTOCORRELATION * noise[volume - 1]
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_volumes), 2)
    drifts = _smooth_field(rng, 3, inside.shape, sigma=2.0)[:, inside]
    return noise + np.matmul(trends, drifts, dtype=np.float32)


def _volumes(series: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """(*brain.shape, n_volumes), in NIfTI's order so that writing needs no transposition."""
    bold = np.zeros((*brain.shape, len(series)), np.float32, order="F")
    for volume, values in enumerate(series):
        bold[..., volume][brain] = values
    return bold


def _save(path: Path, values: np.ndarray, affine: np.ndarray, t_r: float) -> None:
    image = nib.Nifti1Image(values, affine)
    image.header.set_zooms((*nib.affines.voxel_sizes(affine), t_r)[: values.ndim])
    image.header.set_xyzt_units("mm", "sec")
    path.write_bytes(image_bytes(image, path.name))
