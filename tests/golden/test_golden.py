"""Files of every format version must open, and predict the same, in every later release.

Each ``KIND.npz`` was fitted on simulated data, and ``KIND.case.npz`` holds new inputs with the
``expected`` output of that day. Never replace these files: a new format adds a folder.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fmridecode import load
from fmridecode.data.archive import FORMAT_VERSION, read_archive
from fmridecode.data.run import Design, Run
from fmridecode.models.loading import KINDS

HERE = Path(__file__).parent
FILES = sorted(path for path in HERE.glob("v*/*.npz") if ".case" not in path.name)


def output(model, case):
    if "signal" in case:
        events = pd.DataFrame({"onset": case["onsets"], "duration": 12.0, "condition": ""})
        n, t_r = len(case["signal"]), float(case["t_r"])
        steady, confounds = np.ones(n, bool), np.empty((n, 0))
        design = Design("1", "run", t_r, 0.0, steady, confounds, events.assign(decoded=True))
        trials, _ = model.recipe.trials([design], ())
        run = Run(design, case["signal"].copy())
        return model.predict_proba(model.recipe.features(run, trials, model.voxels))
    if "runs" in case:
        predict = model.predict if "angles" in case else model.predict_proba
        return predict(case["X"], case["runs"])
    if "alignment" not in case:
        return model.predict_proba(case["X"])
    mapping = model.align(case["alignment"])
    if hasattr(model, "predict_proba"):
        return model.predict_proba(mapping, case["X"])
    return mapping.transform(case["X"])


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_file_gives_its_old_output(path):
    with np.load(path.with_suffix(".case.npz")) as case:
        np.testing.assert_allclose(output(load(path), case), case["expected"], atol=2e-3)


def test_every_kind_has_a_file_in_todays_format():
    current = (path for path in FILES if path.parent.name == f"v{FORMAT_VERSION}")
    assert {read_archive(path).kind for path in current} == set(KINDS)
