import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import fmridecode


@pytest.mark.parametrize("rois", [None, [np.repeat([1, 2], 10)]])
def test_a_matrix_gives_a_report_without_brains(rng, tmp_path, rois):
    rows = pd.DataFrame({"condition": list("ab") * 12, "run": np.arange(24) // 6})
    data = fmridecode.from_arrays(rng.normal(size=(24, 20)), rows)
    decoders = {"linear": "linear", "$mine^_$": RidgeClassifier()}
    result = fmridecode.within(data, tmp_path / "out", decoder=decoders, rois=rois, jobs=1)
    page = result.report.read_text(encoding="utf-8")
    assert "$mine^_$" in page
    assert "AUC" in page
    assert "Brain map" not in page
