import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError, from_arrays

ROWS = pd.DataFrame({"condition": [1, 2, 3, 4] * 8, "run": np.repeat([1.0, 2, 3, 4], 8)})
QUICK = {"decoder": "linear", "permutations": 0, "jobs": 1}


def matrix(seed=0):
    patterns = np.random.default_rng(9).normal(size=(5, 60))
    noise = np.random.default_rng(seed).normal(size=(len(ROWS), 60))
    return np.float32(patterns[ROWS["condition"]] + 2 * noise)


def image(values):
    return nib.Nifti1Image(values.T.reshape((5, 4, 3, *values.shape[:-1]), order="F"), np.eye(4))


def predicted(given, **options):
    return fmridecode.within(given, **QUICK, **options).predictions["predicted"].tolist()


def test_every_form_of_input_predicts_as_the_file_does(tmp_path):
    X = matrix()
    image(X).to_filename(tmp_path / "maps.nii")
    frame = ROWS.assign(subject="s", path=tmp_path / "maps.nii", volume=range(len(X)))
    frame.to_csv(tmp_path / "maps.tsv", sep="\t", index=False)
    singles = frame.assign(path=[image(row) for row in X], volume=np.nan)
    spoilt = np.column_stack([X, np.ones(len(X)), np.r_[np.nan, X[1:, 0]]])
    expected = predicted(tmp_path / "maps.tsv")
    assert set(expected) == set("1234")
    for given in (frame, singles, *(from_arrays(x, ROWS) for x in (X, image(X), spoilt))):
        assert predicted(given) == expected
    assert np.array_equal(X, matrix())


def test_subjects_come_from_a_dict_or_a_column():
    X = {"a": matrix(1), "b": matrix(2)}
    stacked = pd.concat([ROWS.assign(subject=name) for name in X])
    forms = (
        (X, ROWS),
        (X, stacked),
        (X, dict.fromkeys(X, ROWS)),
        (np.vstack([*X.values()]), stacked),
    )
    first, *others = (predicted(from_arrays(*form)) for form in forms)
    assert len(first) == 64 and all(other == first for other in others)
    assert fmridecode.check(from_arrays(X, ROWS)).suits["within"] == ["a", "b"]


@pytest.mark.parametrize(
    ("X", "rows", "message"),
    [
        (matrix().T, ROWS, "60 samples, but there are 32 rows"),
        (np.zeros((32, 2, 2)), ROWS, "shape"),
        ("maps.nii", ROWS, "array of numbers"),
        (matrix(), ROWS["condition"], "must be a data frame"),
        ({"a": matrix()}, {"b": ROWS}, "same keys"),
        (matrix(), ROWS[["run"]], "no column condition"),
        (matrix(), ROWS[["condition"]], "has no run"),
    ],
)
def test_bad_arrays_are_refused(X, rows, message):
    with pytest.raises(InputError, match=message):
        fmridecode.within(from_arrays(X, rows), **QUICK)


def test_a_matrix_has_no_searchlight():
    with pytest.raises(InputError, match="where its columns lie"):
        fmridecode.searchlight(from_arrays(matrix(), ROWS))


def test_changed_values_are_not_taken_from_the_cache(tmp_path):
    first, second = (predicted(from_arrays(matrix(seed), ROWS), cache=tmp_path) for seed in (1, 2))
    assert first != second == predicted(from_arrays(matrix(2), ROWS))


def test_a_saved_decoder_asks_its_question_again(tmp_path):
    rows = ROWS.rename(columns={"condition": "finger"}).assign(good=([1] * 7 + [0]) * 4)
    asked = {"target": "finger", "classes": {"low": [1, 2], "high": [4]}, "where": {"good": 1}}
    fmridecode.within(from_arrays(matrix(), rows), tmp_path, **QUICK, **asked)
    assert (tmp_path / "report.html").exists()

    def applied(own):
        return fmridecode.apply(tmp_path / "sub-01/decoder.npz", from_arrays(matrix(1), own))

    labels = ["low", "low", "high"] * 2
    assert applied(rows).predictions["condition"].tolist() == labels[:-1] * 4
    assert applied(rows.drop(columns="good")).predictions["condition"].tolist() == labels * 4
    assert len(applied(rows[["run"]]).predictions) == 32


def test_a_saved_template_asks_its_question_again(tmp_path):
    rows = ROWS.assign(use=np.where(ROWS["run"] < 3, "align", "decode"))
    group = from_arrays({f"s{seed}": matrix(seed) for seed in range(3)}, rows)
    options = {"method": "template-procrustes", "permutations": 0, "jobs": 1}
    result = fmridecode.across(group, tmp_path, classes={"low": [1, 2], "high": [4]}, **options)
    applied = fmridecode.apply(tmp_path / "template.npz", from_arrays(matrix(5), rows))
    assert set(result.predictions["condition"]) == {"low", "high"}
    assert applied.predictions["condition"].tolist() == ["low", "low", "high"] * 4
