import errno
import io
import json
from contextlib import closing
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from fmridecode.data.space import VolumeSpace
from fmridecode.errors import InputError
from fmridecode.evaluate.result import BrainMap
from fmridecode.pipeline.outputs.folder import Outputs
from fmridecode.pipeline.outputs.formats import table_bytes
from fmridecode.settings.commands import WithinSettings

SPACE = VolumeSpace.from_mask(np.ones((2, 2, 2)), np.eye(4))


@pytest.fixture
def outputs(tmp_path):
    (tmp_path / "bids").mkdir()

    def make(out="out", input="bids", command="within", **options):
        return Outputs(tmp_path / out, tmp_path / input, command, WithinSettings(**options))

    return make


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize("out", ["bids", "bids/sub-01", "bids/derivatives", "x/../bids"])
def test_the_input_is_no_place_for_output(outputs, out):
    with pytest.raises(InputError, match="is the input or lies inside"):
        outputs(out)


def test_other_unusable_places(outputs, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "bids")
    (tmp_path / "dataset_description.json").touch()
    for out, why in [("link", "input"), (".", "BIDS"), ("dataset_description.json/x", "Cannot")]:
        with pytest.raises(InputError, match=why):
            outputs(out)


def test_a_derivatives_folder_is_fine_and_made_on_the_first_write(outputs):
    folder = outputs("bids/derivatives/decoded", seed=4)
    assert not folder.folder.exists()
    assert folder.write("a/b.txt", b"x").read_bytes() == b"x"
    record = json.loads((folder.folder / "settings.json").read_text())
    assert (record["settings"]["seed"], record["versions"]["numpy"]) == (4, np.__version__)


@pytest.mark.parametrize("change", [{"seed": 1}, {"input": "other"}, {"command": "across"}])
def test_only_a_different_analysis_is_refused(outputs, change):
    outputs().write("scores.tsv", b"first")
    assert outputs(jobs=1).write("scores.tsv", b"again").read_bytes() == b"again"
    with pytest.raises(InputError, match=f"{next(iter(change))} was .*--overwrite"):
        outputs(**change)


def test_overwriting_removes_our_files_only_and_not_before_there_are_new_ones(outputs, tmp_path):
    old = outputs().write("sub-1/maps/old.nii.gz", b"old")
    (tmp_path / "out" / "mine.txt").touch()
    folder = outputs(seed=1, overwrite=True)
    assert old.exists()
    folder.write("scores.tsv", b"new")
    folder.close()
    assert {p.name for p in folder.folder.iterdir()} == {"mine.txt", "scores.tsv", "settings.json"}


@pytest.mark.parametrize("name", ["settings.json", "scores.tsv", "report.html"])
def test_a_file_of_the_user_is_refused_at_once(outputs, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        outputs(".", overwrite=True)


def test_inputs_and_files_of_the_user_are_never_replaced(outputs, tmp_path):
    earlier = outputs().write("selection.nii.gz", b"old")
    with pytest.raises(InputError, match="is an input"):
        outputs(mask=earlier, overwrite=True)
    (tmp_path / "out" / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        outputs().write("mine.txt", b"ours")
    assert (tmp_path / "out" / "mine.txt").read_text() == "mine"


def test_an_edited_record_cannot_remove_files_outside(outputs, tmp_path):
    with closing(outputs()) as first:
        first.write("scores.tsv", b"")
    record = tmp_path / "out" / "settings.json"
    record.write_text(record.read_text().replace('"scores.tsv"', '"scores.tsv", "../mine.txt"'))
    (tmp_path / "mine.txt").touch()
    outputs().write("scores.tsv", b"")
    assert (tmp_path / "mine.txt").exists()


def test_a_full_disk_leaves_no_partial_file(outputs, monkeypatch):
    folder = outputs()
    path = folder.write("scores.tsv", b"whole")

    def fill(self, mode):
        self.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"scores\.tsv"):
        patch.setattr(Path, "open", fill)
        folder.write("scores.tsv", b"other")
    folder.close()
    assert (path.read_bytes(), files(folder.folder)) == (b"whole", ["scores.tsv", "settings.json"])


def test_every_label_gets_its_own_map(outputs):
    labels = ["face", "Face", "a/b", "a b", "a-b", "../up", "é", "e", "顔", "手", "x" * 300]
    folder = outputs()
    for value, label in enumerate(labels):
        folder.write_maps([BrainMap("01", "z", SPACE, np.full(8, float(value)), condition=label)])
    folder.write_maps([BrainMap(None, "selection", SPACE, np.ones(8), method="ensemble")])
    maps = list((folder.folder / "sub-01" / "maps").iterdir())
    assert len({path.name.lower() for path in maps}) == len(labels)
    assert sorted(nib.load(path).get_fdata().mean() for path in maps) == list(range(len(labels)))
    assert "sub-01/maps/condition-face_z.nii.gz" in files(folder.folder)
    timestamp = (folder.folder / "maps/method-ensemble_selection.nii.gz").read_bytes()[4:8]
    assert timestamp == bytes(4)


def test_subjects_keep_their_own_folders(outputs):
    folder = outputs()
    names = [str(folder.subject_folder(s)) for s in ["sub-A", "a", "A", "sub-A"]]
    assert names[0] == names[3] == "sub-A"
    assert len({name.lower() for name in names}) == 3


def test_tables_guard_formulas_and_nothing_else():
    kept = ["NA", "-1", "+2.5e3", "007", "a\tb", 'say "é"']
    formulas = ["=1+1", "-1+A1", "@x", " +x", "\t=x"]
    table = pd.DataFrame({"=label": kept + formulas, "p": [np.nan] + [-0.5] * 10})
    read = pd.read_csv(io.BytesIO(table_bytes(table)), sep="\t", dtype=str, keep_default_na=False)
    assert read["'=label"].tolist() == kept + [f"'{text}" for text in formulas]
    assert read["p"].tolist() == ["n/a"] + ["-0.5"] * 10
    assert table["=label"].tolist() == kept + formulas
