import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fmridecode.errors import InputError
from fmridecode.io.study import Selection, open_study

HEADER = "subject\tpath\tvolume\tcondition\trun\tuse\n"
CLEAN = HEADER + "01\ta.nii.gz\t3\tNA\t1\tdecode\n01\ta.nii.gz\t0\té/<b>\t2\tdecode\n"


def load(folder, text, data=None, **selection):
    folder.image("a.nii.gz", data)
    study = open_study(folder.text("maps.tsv", text), Selection(**selection))
    study, notes = pickle.loads(pickle.dumps(study)), []
    return study.load("01", study.space(["01"], notes), notes), notes


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\t1\t", "\t1.0\t"),
        CLEAN.replace("\t", ","),
        "\ufeff" + CLEAN.replace("\t", ";").replace("\n", "\r\n"),
        CLEAN.replace(HEADER, HEADER.title()).replace("decode", "Decode"),
        "My maps, May\n\n" + CLEAN.replace("\n", "\t\n\t\t\t\n"),
        CLEAN.replace("\t", " , ").replace("NA", '"NA"').replace('" ', '"').replace("3", "3.0"),
    ],
)
def test_spreadsheet_forms(folder, text):
    samples, _ = load(folder, text)
    assert_array_equal(samples.values, folder.matrix[[3, 0]])
    assert samples.rows[["subject", "run", "condition", "use", "source"]].to_numpy().tolist() == [
        ["01", "1", "NA", "decode", "a.nii.gz[3]"],
        ["01", "2", "é/<b>", "decode", "a.nii.gz[0]"],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path", "file", "no column path"),
        ("\t3\t", "\t20\t", "row 2: a.nii.gz has no volume 20"),
        ("\t3\t", "\t-1\t", "row 2: volume"),
        ("\t3\t", "\t1,5\t", "row 2: volume is '1,5'"),
        ("\t2\t", "\t01\t", "row 3: run is '01'.*spells"),
        ("1\tdecode", "1\ttrain", "row 2: use is 'train'"),
        ("a.nii.gz\t0", "b.nii.gz\t0", "row 3: .*b.nii.gz does not exist"),
        ("NA", "N\tA", "row 2 has 7 cells"),
        ("\t2\t", "\t\t", "row 3: run is empty"),
        ("NA", "NA\0", "row 2 has an invisible"),
        ("NA", '"NA', "quotation mark"),
    ],
)
def test_faults_name_their_row(folder, old, new, message):
    with pytest.raises(InputError, match=message):
        load(folder, CLEAN.replace(old, new))


def test_movie_expands_and_conditions_spare_alignment(folder):
    text = CLEAN + "01\t./x/../a.nii.gz\tn/a\tn/a\t3\talign\n"
    samples, _ = load(folder, text, conditions=("NA",), participant_label=("sub-01",))
    assert_array_equal(samples.values, folder.matrix[[3, *range(20)]])
    assert samples.rows["source"][0] == samples.rows["source"][4] == "a.nii.gz[3]"


def test_nan_and_constant_are_left_out_and_counted(folder):
    data = folder.data.copy()
    data[0, 0, 0, 2], data[1, 0, 0], data[..., 5] = np.nan, 7, np.nan
    mask = folder.image("mask.nii", np.ones((4, 5, 3), np.uint8))
    samples, notes = load(folder, HEADER + "01\ta.nii.gz\t\tx\t1\tdecode\n", data, mask=mask)
    assert_array_equal(samples.values, np.delete(folder.matrix, 5, axis=0)[:, 2:])
    assert_array_equal(samples.space.indices, np.arange(2, 60))
    assert notes == [
        "Maps dropped for being blank (all NaN, or one value throughout) (1): a.nii.gz[5].",
        "Voxels left out, of 60 in the mask: 1 with NaN values and 1 constant.",
    ]


def test_nan_background_without_a_mask(folder):
    data = folder.data.copy()
    data[:, :, 0] = np.nan
    samples, notes = load(folder, CLEAN, data)
    assert_array_equal(samples.values, folder.matrix[[3, 0], 20:])
    assert "20 that are NaN or constant" in notes[0]


def test_another_subjects_missing_file_does_no_harm(folder):
    samples, _ = load(folder, CLEAN + "02\tabsent.nii\t0\tx\t1\tdecode\n")
    assert len(samples.rows) == 2


def test_conditions_that_differ_in_case_are_pointed_out(folder):
    path = folder.text("maps.tsv", CLEAN.replace("é/<b>", "na"))
    assert "'NA' and 'na'" in open_study(path, Selection()).notes[0]
