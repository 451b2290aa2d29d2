"""NIfTI volumes: headers, streamed voxels, and the step from one grid to another."""

import math
import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.affines import apply_affine
from nibabel.cifti2 import Cifti2HeaderError
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from fmridecode.data.space import Space, VolumeSpace
from fmridecode.errors import InputError
from fmridecode.io import limits
from fmridecode.io.files import reading
from fmridecode.io.images.image import Image, damaged

EXTENSIONS = (".nii", ".nii.gz", ".img", ".img.gz")

_CHUNK_BYTES = 2**21  # stays in cache between inflating and masking
_ROUNDING = 0.02  # of a voxel
# isal's stubs mistype its error.
_DAMAGE: tuple[Any, ...] = (EOFError, zlib.error, isal_zlib.error, igzip.BadGzipFile)
_BAD_HEADER: tuple[Any, ...] = (
    ImageFileError,
    HeaderDataError,
    Cifti2HeaderError,
    ExpatError,
    KeyError,
    ValueError,
    OverflowError,
    *_DAMAGE,
)
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}  # by NIfTI's code for the unit of time
_SPACE_CODES = {1: "native", 3: "Talairach", 4: "MNI152"}
_MNI_BOXES = {  # FSL, TemplateFlow, ICBM 2009a, SPM
    ((-90, -126, -72), (90, 90, 108)): "MNI152NLin6",
    ((-96, -132, -78), (96, 96, 114)): "MNI152NLin2009",
    ((-98, -134, -72), (98, 98, 116)): "MNI152NLin2009",
    ((-78, -112, -70), (78, 76, 85)): "MNI152",
}


@dataclass(frozen=True, eq=False)
class VolumeImage(Image):
    shape: tuple[int, int, int]
    affine: np.ndarray
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def grid_key(self) -> Hashable:
        return self.shape, self.affine.tobytes()

    def grid(self, name: str | None = None) -> VolumeSpace:
        everywhere = np.ones(self.shape, bool)
        return VolumeSpace.from_mask(everywhere, self.affine, name or self.space_name)

    def array(self) -> np.ndarray:
        """(x, y, z, n_volumes) float32, in Fortran order."""
        values = np.empty((self.n_volumes, self.size), np.float32)
        first = 0
        for chunk in self._chunks(None, np.float32):
            values[first : first + len(chunk)] = chunk
            first += len(chunk)
        return values.T.reshape((*self.shape, -1), order="F")

    def nearest(self, volume: np.ndarray, space: Space) -> np.ndarray:
        if (indices := self._indices_of(space)) is not None:
            return volume[indices]
        position = apply_affine(np.linalg.inv(self.affine), space.coordinates)
        # Ties go to the right, front and top, however the axes are stored or rounded.
        position += _ROUNDING * nib.io_orientation(self.affine)[:, 1]
        voxels = np.rint(position).astype(np.intp)
        inside = ((voxels >= 0) & (voxels < self.shape)).all(axis=1)
        indices = np.ravel_multi_index(tuple(voxels.T), self.shape, mode="clip", order="F")
        return np.where(inside, volume[indices], 0)

    def voxels_per_column(self, space: VolumeSpace) -> float:
        return float(abs(np.linalg.det(space.affine) / np.linalg.det(self.affine)))

    def _indices_of(self, space: Space) -> np.ndarray | None:
        if not isinstance(space, VolumeSpace):
            return None
        return voxel_indices(self.shape, self.affine, space)

    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        for stored in self._stored_chunks():
            yield self._scaled(stored if indices is None else stored.take(indices, axis=1), dtype)

    def _scaled(self, stored: np.ndarray, dtype: type) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            if (self.slope, self.intercept) != (1, 0):
                stored = stored * np.float64(self.slope) + self.intercept
            return stored.astype(dtype, copy=False)

    def _stored_chunks(self) -> Iterator[np.ndarray]:
        volume_bytes = self.size * self.dtype.itemsize
        step = max(1, _CHUNK_BYTES // volume_bytes)
        opener: Any = igzip.open if _compressed(self.path) else open
        with reading(self.path), opener(self.path, "rb") as stream:
            try:
                stream.seek(self.offset)
                for first in range(0, self.n_volumes, step):
                    size = min(step, self.n_volumes - first) * volume_bytes
                    data = stream.read(size)
                    if len(data) < size:
                        raise damaged(self.path, "it ends before its last volume")
                    yield np.frombuffer(data, self.dtype).reshape(-1, self.size)
                stream.read(1)  # gzip tests its checksum only at the end
            except _DAMAGE as error:
                raise damaged(self.path, error) from error


@dataclass(frozen=True, eq=False)
class MemoryImage(VolumeImage):
    """A volume that a caller holds. Its `path` only names it in messages."""

    values: Any

    def _stored_chunks(self) -> Iterator[np.ndarray]:
        volumes = np.asarray(self.values).reshape((*self.shape, -1), order="F")
        step = max(1, _CHUNK_BYTES // (self.size * volumes.itemsize))
        for first in range(0, self.n_volumes, step):
            yield volumes[..., first : first + step].T.reshape(-1, self.size).copy()


def voxel_indices(
    shape: tuple[int, int, int], affine: np.ndarray, space: VolumeSpace
) -> np.ndarray | None:
    """Where the columns lie on a grid, if its voxels are the space's in some order."""
    exact = np.linalg.inv(affine) @ space.affine
    whole = np.rint(exact)
    places = corners(space.shape)
    drift = np.abs(apply_affine(exact, places) - apply_affine(whole, places)).max()
    if drift > _ROUNDING or np.abs(whole[:3, :3]).sum() != 3:
        return None
    if shape == space.shape and np.array_equal(whole, np.eye(4)):
        return space.indices
    voxels = apply_affine(whole, space.voxels).astype(np.intp)
    if ((voxels < 0) | (voxels >= shape)).any():
        return None
    return np.ravel_multi_index(tuple(voxels.T), shape, order="F")


def open_volume(path: Path) -> VolumeImage:
    """Read and check a header, and nothing of the voxels."""
    return volume_image(path, load_header(path))


def load_header(path: Path) -> Any:
    """nibabel's image, of NIfTI or of the CIFTI that it may contain."""
    with reading(path):
        try:
            return nib.load(path)
        except _BAD_HEADER as error:
            if not path.name.lower().endswith((*EXTENSIONS, ".hdr", ".hdr.gz")):
                raise InputError(
                    f"{path} is not named as a NIfTI, GIFTI or CIFTI image, nor as AFNI's, and no "
                    "other format is read. Save it as one; an array with "
                    "nibabel.Nifti1Image(array, affine)."
                ) from error
            raise damaged(path, "it has no valid NIfTI header") from error


def volume_image(path: Path, image: Any) -> VolumeImage:
    if not isinstance(image, nib.AnalyzeImage) or path.suffix in (".bz2", ".zst"):
        raise InputError(f"{path} is not a NIfTI volume. Convert it to .nii or .nii.gz.")
    proxy: Any = image.dataobj
    path = Path(proxy.file_like)
    check_size(path, [int(n) for n in proxy.shape], proxy.dtype, proxy.offset)
    return VolumeImage(
        **_geometry(path, image),
        dtype=proxy.dtype,
        offset=int(proxy.offset),
        slope=float(proxy.slope),
        intercept=float(proxy.inter),
    )


def memory_image(image: Any, name: str = "an image in memory") -> MemoryImage:
    """A nibabel image, checked and read as its file would be."""
    path = Path(image.get_filename() or name) if len(image.file_map) == 1 else Path(name)
    if not isinstance(image, nib.AnalyzeImage):
        raise InputError(
            f"Only NIfTI volumes are read from memory, not a {type(image).__name__}. "
            "Save it as NIfTI, GIFTI or CIFTI, and give the file."
        )
    values: Any = image.dataobj
    dtype = np.dtype(np.uint8 if values.dtype == bool else values.dtype)
    _check_shape(path, [int(n) for n in values.shape], dtype, 0)
    return MemoryImage(
        **_geometry(path, image), dtype=dtype, offset=0, slope=1, intercept=0, values=values
    )


def _geometry(path: Path, image: Any) -> dict[str, Any]:
    header: Any = image.header
    x, y, z, *later = (int(n) for n in (*image.shape, 1, 1))
    affine = np.asarray(image.affine, float)  # NaN where an image in memory has none
    check_affine(path, affine)
    unit = _SECONDS.get(int(header.get("xyzt_units", 0)) & 56)
    step = float(f"{header['pixdim'][4]:.7g}")
    code = int(header.get("sform_code", 0)) or int(header.get("qform_code", 0))
    return {
        "path": path,
        "shape": (x, y, z),
        "n_volumes": math.prod(later),
        "affine": affine,
        # Without a unit, 1 is what writers leave in the field when they do not know.
        "t_r": step * unit if unit else None if step == 1 else step,
        # A template's field of view counts for more than the code, which many tools overwrite.
        "space_name": space_of_grid((x, y, z), affine) or _SPACE_CODES.get(code),
    }


def check_affine(path: Path, affine: np.ndarray) -> None:
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-12:
        raise InputError(f"{path} has no usable affine. Set the sform in its header.")


def check_size(path: Path, shape: list[int], dtype: np.dtype, offset: int) -> None:
    _check_shape(path, shape, dtype, offset)
    with reading(path):
        room = path.stat().st_size * (limits.MAX_GZIP_RATIO if _compressed(path) else 1)
    if offset + math.prod(shape) * dtype.itemsize > room:
        raise damaged(path, f"it is too small for the shape {tuple(shape)} in its header")


def _check_shape(path: Path, shape: list[int], dtype: np.dtype, offset: int) -> None:
    if dtype.kind not in "iuf":
        raise InputError(f"{path} holds {dtype} values. Save it with real numbers.")
    if min(shape, default=0) < 1 or offset < 0:
        raise damaged(path, f"its header claims the shape {tuple(shape)} from byte {offset}")
    if math.prod(shape[:3]) > limits.MAX_VOXELS or math.prod(shape[3:]) > limits.MAX_VOLUMES:
        raise InputError(
            f"{path} claims the shape {tuple(shape)}, over the limit of {limits.MAX_VOXELS:,} "
            f"voxels and {limits.MAX_VOLUMES:,} volumes. Its header may be damaged."
        )
    if (size := math.prod(shape) * dtype.itemsize) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{path} claims the shape {tuple(shape)}, which at {size >> 30:,} GB is over the limit "
            f"of {limits.MAX_FILE_BYTES >> 30} GB. Its header may be damaged; if not, split it."
        )
    if sum(n > 1 for n in shape[3:]) > 1:
        raise InputError(f"{path} has the shape {tuple(shape)}. Save it as a 3D or 4D image.")


def space_of_grid(shape: Sequence[int], affine: np.ndarray) -> str | None:
    """``MNI152`` for the field of view of one of that template's versions."""
    return "MNI152" if mni_version(shape, affine) else None


def mni_version(shape: Sequence[int], affine: np.ndarray) -> str | None:
    """As much of the template's name as its field of view tells."""
    places = apply_affine(affine, corners(shape))
    box = places.min(axis=0), places.max(axis=0)
    return next(
        (name for known, name in _MNI_BOXES.items() if np.allclose(box, known, atol=3)), None
    )


def corners(shape: Sequence[int]) -> np.ndarray:
    return np.array(list(product(*((0, n - 1) for n in shape))))


def _compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
