import re
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.align.parcels import MAX_PARCEL
from fmridecode.data.archive import MAX_BYTES
from fmridecode.decode.limits import MAX_DECODED_MAPS, MAX_KERNEL_SAMPLES, MAX_SAMPLES
from fmridecode.evaluate.searchlight import MAX_PAIRS
from fmridecode.io import limits
from fmridecode.io.images.nifti import VolumeImage
from fmridecode.io.tables import read_table

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from fmridecode.cli import main
main(sys.argv[1:])
"""


def hollow_image(path, shape):
    """As long as its header claims, though it takes no room on the disk."""
    header = nib.Nifti2Header()
    header.set_data_shape(shape)
    header.set_sform(np.eye(4), "aligned")
    with path.open("wb") as stream:
        header.write_to(stream)
        stream.truncate(544 + 4 * int(np.prod(shape)))


def table_of(path, n_rows):
    rows = {"subject": "s", "path": path.name, "condition": list("ab") * (n_rows // 2)}
    table = pd.DataFrame(rows).assign(run=np.arange(n_rows) // 2)
    table.to_csv(path.with_name("maps.tsv"), sep="\t", index=False)
    return path.with_name("maps.tsv")


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a cap on memory")
def test_a_terabyte_is_refused_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # each BLAS thread reserves addresses
    hollow_image(tmp_path / "huge.nii", (512, 512, 512, 2048))
    line = ["within", table_of(tmp_path / "huge.nii", 2), tmp_path / "out"]
    ended = subprocess.run([sys.executable, "-c", CAPPED, *line], capture_output=True, timeout=120)
    (tmp_path / "huge.nii").unlink()
    assert ended.returncode == 1 and not (tmp_path / "out").exists()
    assert re.fullmatch(rb"Error: .*huge.nii claims .* 1,024 GB is over .*\n", ended.stderr)


@pytest.mark.parametrize(("n_rows", "told"), [(2, "400,000 samples"), (6, "1,200,000 maps")])
def test_too_many_maps_are_refused_from_headers(tmp_path, monkeypatch, n_rows, told):
    hollow_image(tmp_path / "long.nii", (2, 2, 2, 200_000))
    monkeypatch.delattr(VolumeImage, "_stored_chunks")
    with pytest.raises(InputError, match=told):
        fmridecode.within(table_of(tmp_path / "long.nii", n_rows))


def test_too_many_rows(tmp_path):
    (tmp_path / "long.tsv").write_text("a\n" + "1\n" * (limits.MAX_ROWS + 1))
    with pytest.raises(InputError, match=r"long\.tsv has 1,000,001 rows"):
        read_table(tmp_path / "long.tsv")


def test_the_manual_states_the_limits_in_force():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = [int(n.replace(",", "")) for n in re.findall(r"^\|[^|]+\| ([\d,]+) \|", page, re.M)]
    assert stated == [
        *(limits.MAX_VOXELS, limits.MAX_VERTICES, limits.MAX_VOLUMES, limits.MAX_FILE_BYTES >> 30),
        *(limits.MAX_VALUES * 4 >> 30, limits.MAX_ROWS, limits.MAX_TEXT_BYTES >> 20),
        *(MAX_SAMPLES, MAX_KERNEL_SAMPLES),
        *(MAX_DECODED_MAPS, MAX_PARCEL, MAX_PAIRS, MAX_BYTES >> 30),
    ]
