"""Opening an image of any format."""

import os
from pathlib import Path

from nibabel import Cifti2Image
from nibabel.filebasedimages import FileBasedImage

from fmridecode.io.images.afni import afni_files, is_afni, open_afni
from fmridecode.io.images.cifti import cifti_image
from fmridecode.io.images.gifti import GIFTI_EXTENSIONS, open_gifti
from fmridecode.io.images.hemispheres import hemisphere_files
from fmridecode.io.images.image import Image
from fmridecode.io.images.nifti import EXTENSIONS, load_header, memory_image, volume_image

__all__ = [
    "EXTENSIONS",
    "Image",
    "find_volume",
    "image_files",
    "main_file",
    "on_surface",
    "open_image",
]

_CIFTI_EXTENSIONS = (".dtseries.nii", ".dscalar.nii", ".dlabel.nii")


def open_image(path: Path | FileBasedImage) -> Image:
    """Read and check a header, and nothing of the values."""
    if isinstance(path, FileBasedImage):
        return memory_image(path)
    if path.name.endswith(GIFTI_EXTENSIONS):
        return open_gifti(path)
    if is_afni(path):
        return open_afni(path)
    loaded = load_header(path)
    read = cifti_image if isinstance(loaded, Cifti2Image) else volume_image
    return read(path, loaded)


def on_surface(path: Path) -> bool:
    """By its name alone."""
    return path.name.endswith(GIFTI_EXTENSIONS + _CIFTI_EXTENSIONS)


def image_files(path: Path | FileBasedImage) -> list[Path]:
    """The file, and the header or the other hemisphere that is read with it."""
    if isinstance(path, FileBasedImage):
        return []
    if path.name.endswith((*GIFTI_EXTENSIONS, ".annot")):
        return list(hemisphere_files(path).values())
    if is_afni(path):
        return afni_files(path)
    if path.suffix in (".hdr", ".img"):
        return [path.with_suffix(".img"), path.with_suffix(".hdr")]
    return [path]


def find_volume(path: Path) -> Path:
    """`path` or, if only that is there, the same volume in another of NIfTI's forms."""
    stem = Path(path.name.removesuffix(".gz")).stem
    others = [path.with_name(stem + extension) for extension in EXTENSIONS]
    return next(filter(os.path.lexists, [path, *others]), path)


def main_file(path: Path) -> Path:
    """One name for the two files of a pair."""
    return image_files(path)[0]
