import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.errors import InputError
from fmridecode.pipeline.simulate import simulate_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, events = np.random.default_rng(0), []
    for _ in range(5):
        types = rng.permutation(["a", "b"] * 5)
        timing = {"onset": 1 + 23.0 * np.arange(10), "duration": 2.0}
        events.append(pd.DataFrame(timing | {"trial_type": types}))
    folder = tmp_path_factory.mktemp("study")
    return simulate_study(folder, n_subjects=1, events=events, signal=2.5, shape=(6, 7, 6))


def test_a_curve_leads_the_report(study, tmp_path):
    result = fmridecode.within(study, tmp_path, times=[6, -2, 0, 4.5], jobs=1)
    scores = result.scores
    assert scores["time"].tolist() == [-2, 0, 4.5, 6]
    assert set(scores["method"]) == {"ensemble"}
    assert (scores["p_corrected"] <= 0.05).tolist() == [False, False, True, True]
    assert result.predictions.groupby("time").size().tolist() == [45] * 4
    assert any("whose times (-2 to 6 s)" in n and "at 1 s in run 5" in n for n in result.notes)
    assert "pairs" not in result.tables
    page = result.report.read_text()
    assert "above chance from 4.5 to 6 s" in page
    assert "corrected for their times" in page
    assert (tmp_path / "figures/times_ensemble.svg").exists()


def test_times_are_refused_for_maps_and_with_samples(study, rng):
    rows = pd.DataFrame({"condition": list("abab"), "run": [1, 1, 2, 2]})
    with pytest.raises(InputError, match="--times would have no effect"):
        fmridecode.within(fmridecode.from_arrays(rng.normal(size=(4, 5)), rows), times=[0])
    with pytest.raises(InputError, match="Leave out --samples"):
        fmridecode.check(study, times=[0], samples="betas")
