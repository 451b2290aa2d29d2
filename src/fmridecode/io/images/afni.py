"""AFNI's datasets: a .HEAD file of attributes, and a .BRIK file of volumes."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.brikhead import AFNIHeader, AFNIHeaderError, AFNIImageError

from fmridecode.errors import InputError
from fmridecode.io.files import reading
from fmridecode.io.images.nifti import VolumeImage, check_affine, check_size, space_of_grid

_ENDING = re.compile(r"\.(HEAD|BRIK(\.gz|\.bz2)?)$|(?:(?<=\+orig)|(?<=\+acpc)|(?<=\+tlrc))\.?$")
_SPACES = {"ORIG": "native", "TLRC": "Talairach", "TT_N27": "Talairach"}


@dataclass(frozen=True, eq=False)
class AfniImage(VolumeImage):
    """Each volume has its own scale factor."""

    factors: np.ndarray

    def _chunks(self, indices: np.ndarray | None, dtype: type) -> Iterator[np.ndarray]:
        first = 0
        for chunk in super()._chunks(indices, np.float64):
            yield (chunk * self.factors[first : first + len(chunk), None]).astype(dtype)
            first += len(chunk)


def is_afni(path: Path) -> bool:
    """By either file's name, or by the dataset's, such as ``stats+tlrc``."""
    return bool(_ENDING.search(path.name))


def afni_files(path: Path) -> list[Path]:
    """The volumes and the header."""
    stem = _ENDING.sub("", path.name, count=1)
    bricks = [path.with_name(f"{stem}.BRIK{ending}") for ending in ("", ".gz", ".bz2")]
    return [next(filter(os.path.lexists, bricks), bricks[0]), path.with_name(f"{stem}.HEAD")]


def open_afni(path: Path) -> AfniImage:
    brick, head = afni_files(path)
    if brick.suffix == ".bz2":
        raise InputError(f"{brick} is compressed with bzip2. Unpack it with bunzip2.")
    with reading(head), head.open(encoding="latin-1") as stream:
        try:
            header: Any = AFNIHeader.from_fileobj(stream)
            x, y, z, n_volumes = map(int, header.get_data_shape())
            affine = header.get_affine()
            factors = header.get_data_scaling()
        except (AFNIHeaderError, AFNIImageError, LookupError, ValueError, TypeError) as error:
            raise InputError(
                f"{head} is damaged, or its volumes are of several types. "
                "Convert the dataset with 3dAFNItoNIFTI -float."
            ) from error
    check_size(brick, [x, y, z, n_volumes], header.get_data_dtype(), 0)
    check_affine(head, affine)
    space = str(header.info.get("TEMPLATE_SPACE"))
    stated = "MNI152" if space.startswith("MNI") else _SPACES.get(space)
    return AfniImage(
        path=brick,
        n_volumes=n_volumes,
        t_r=None,
        space_name=space_of_grid((x, y, z), affine) or stated,
        shape=(x, y, z),
        affine=affine,
        dtype=header.get_data_dtype(),
        offset=0,
        slope=1,
        intercept=0,
        factors=np.ones(n_volumes) if factors is None else factors,
    )
