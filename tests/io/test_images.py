import gzip
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fmridecode.errors import InputError
from fmridecode.io.images.files import open_image


@pytest.fixture
def grid(folder):
    return open_image(folder.image("plain.nii.gz")).grid()


@pytest.mark.parametrize(
    ("kind", "name", "dtype", "endian"),
    [
        (nib.Nifti1Image, "a.nii.gz", "i2", "<"),
        (nib.Nifti1Image, "a.nii", "f8", ">"),
        (nib.Nifti1Image, "a.nii.gz", "i2", ">"),
        (nib.Nifti2Image, "a.nii.gz", "f4", "<"),
        (nib.Nifti1Pair, "a.hdr", "f4", "<"),
        (nib.Nifti1Pair, "a.img", "i2", "<"),
    ],
)
def test_formats_give_the_same_values(folder, grid, kind, name, dtype, endian):
    image = kind(folder.data, folder.affine, kind.header_class(endianness=endian))
    image.set_data_dtype(dtype)
    nib.save(image, folder.path(name))
    values = open_image(folder.path(name)).read(grid)
    assert values.dtype == np.float32 and values.flags.c_contiguous
    assert_allclose(values, folder.matrix, atol=1e-3)


def test_axis_order_and_rounding_give_the_same_columns(folder, grid):
    turned = nib.Nifti1Image(folder.data, folder.affine).as_reoriented([[2, -1], [0, 1], [1, -1]])
    affine = turned.affine.copy()
    affine[:3] += 1e-4
    image = open_image(folder.image("turned.nii.gz", np.asarray(turned.dataobj), affine))
    assert_array_equal(image.read(grid), folder.matrix)
    assert_array_equal(image.read(image.grid()), folder.matrix)


@pytest.mark.parametrize("shift", [1.0, 3.0])
def test_another_grid_is_refused(folder, grid, shift):
    affine = folder.affine.copy()
    affine[0, 3] += shift
    with pytest.raises(InputError, match=r"moved.nii.* another grid"):
        open_image(folder.image("moved.nii", affine=affine)).read(grid)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6, 0.999])
def test_truncated_file(folder, grid, name, kept):
    path = folder.image(name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=r"a\.nii.* truncated.* again"):
        open_image(path).read(grid)


def test_flipped_bit_is_noticed(folder, grid):
    path = folder.image("a.nii.gz")
    content = bytearray(path.read_bytes())
    content[-500] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        open_image(path).read(grid)


def test_unfetched_datalad_link(folder):
    folder.path("a.nii.gz").symlink_to(".git/annex/objects/absent")
    with pytest.raises(InputError, match=r"datalad get .*a\.nii\.gz"):
        open_image(folder.path("a.nii.gz"))


@pytest.mark.parametrize(
    ("shape", "message"), [((30000,) * 4, "over the limit"), ((100, 100, 100, 900), "too small")]
)
def test_false_size_is_refused_from_the_header(folder, shape, message):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    folder.path("a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    with pytest.raises(InputError, match=message):
        open_image(folder.path("a.nii.gz"))


def test_long_run_is_masked_while_read(folder):
    data = np.broadcast_to(np.arange(7000, dtype=np.int16), (16, 16, 12, 7000))
    image = open_image(folder.image("long.nii.gz", data))
    space = image.grid().subset(np.arange(10))
    tracemalloc.start()
    values = image.read(space)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(values[:, 3], np.arange(7000))
    assert peak < data.nbytes / 4
    assert image.read(space, np.array([6999, 2, 400]))[:, 0].tolist() == [6999, 2, 400]
