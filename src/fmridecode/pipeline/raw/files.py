"""Preprocessed scans as the files, names and columns of fMRIPrep."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from isal import isal_zlib

from fmridecode.registration.motion import framewise_displacement
from fmridecode.registration.standard import SPACE
from fmridecode.registration.volume import Volume

MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
# Most other fields describe the scanner's slices and axes, which resampling does away with.
_STILL_TRUE = (
    *("TaskName", "TaskDescription", "Instructions", "CogAtlasID", "CogPOID"),
    *("Manufacturer", "ManufacturersModelName", "MagneticFieldStrength", "EchoTime", "FlipAngle"),
    *("NumberOfVolumesDiscardedByScanner", "NumberOfVolumesDiscardedByUser"),
    *("SliceTimingCorrected", "Units"),
)
_GZIP = 16 + isal_zlib.MAX_WBITS


def in_space(name: str, resolution: int, ending: str) -> str:
    return f"{name}_space-{SPACE}_res-{resolution}_{ending}"


def run_names(name: str, resolution: int) -> tuple[str, str, str, str]:
    """A run's image, sidecar, mask and confounds."""
    return (
        in_space(name, resolution, "desc-preproc_bold.nii.gz"),
        in_space(name, resolution, "desc-preproc_bold.json"),
        in_space(name, resolution, "desc-brain_mask.nii.gz"),
        f"{name}_desc-confounds_timeseries.tsv",
    )


def inherited(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a raw run's sidecars that hold of the preprocessed run too."""
    return {name: metadata[name] for name in _STILL_TRUE if name in metadata}


def confounds_table(parameters: np.ndarray, steady: np.ndarray) -> pd.DataFrame:
    """Motion in mm and radians with its expansions, and a column per censored volume."""
    motion = pd.DataFrame(parameters, columns=MOTION)
    linear = motion.join(motion.diff().add_suffix("_derivative1"))
    outliers = {
        f"non_steady_state_outlier{count:02}": (np.arange(len(steady)) == volume).astype(int)
        for count, volume in enumerate(np.flatnonzero(~steady))
    }
    extra = pd.DataFrame({"framewise_displacement": framewise_displacement(parameters)} | outliers)
    return pd.concat([linear, (linear**2).add_suffix("_power2"), extra], axis=1)


def volume_file(volume: Volume, code: str = "mni") -> Iterator[bytes]:
    values = volume.values.astype(np.uint8 if volume.values.dtype == bool else np.float32)
    header = _header(values.shape, values.dtype, volume.affine, code)
    return _compressed(header, iter([values.ravel(order="F")]))


def series_file(signal: np.ndarray, mask: Volume, t_r: float) -> Iterator[bytes]:
    """(n, n_voxels) as a 4D image, a volume at a time, so that no background is held."""
    header = _header((*mask.values.shape, len(signal)), signal.dtype, mask.affine, "mni")
    header["pixdim"][4] = t_r
    voxels = np.flatnonzero(mask.values.T)
    flat = np.zeros(mask.values.size, signal.dtype)

    def volumes() -> Iterator[np.ndarray]:
        for row in signal:
            flat[voxels] = row
            yield flat

    return _compressed(header, volumes())


def _header(
    shape: tuple[int, ...], dtype: np.dtype, affine: np.ndarray, code: str
) -> nib.Nifti1Header:
    header = nib.Nifti1Header() if max(shape) < 2**15 else nib.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_qform(affine, code)
    header.set_sform(affine, code)
    header.set_xyzt_units("mm", "sec")
    return header


def _compressed(header: nib.Nifti1Header, volumes: Iterator[np.ndarray]) -> Iterator[bytes]:
    start = io.BytesIO()
    compressor = isal_zlib.compressobj(1, wbits=_GZIP)
    header.write_to(start)
    yield compressor.compress(start.getvalue())
    for volume in volumes:
        yield compressor.compress(volume.data)
    yield compressor.flush()
