"""Inputs and options that do not go together."""

import numpy as np
import pytest

import fmridecode
from fmridecode.errors import InputError
from fmridecode.pipeline.inputs import open_input
from fmridecode.settings.commands import ApplySettings


@pytest.fixture
def table(folder):
    folder.image("a.nii")
    return folder.text("maps.tsv", "subject\tpath\tcondition\n1\ta.nii\tx\n")


@pytest.mark.parametrize("command", ["check", "within"])
@pytest.mark.parametrize(
    ("name", "value"),
    {
        **{"confounds": "csf", "task": "a", "space": "T1w", "desc": "x", "raw": "."},
        **{"high_pass": 100, "samples": "trial-betas", "window": 3},
    }.items(),
)
def test_options_for_runs_are_refused_on_maps(table, command, name, value):
    with pytest.raises(InputError, match=f"--{name.replace('_', '-')} would have no effect"):
        getattr(fmridecode, command)(table, **{name: value})


def test_a_models_own_cleaning_does_not_bar_a_table(table):
    assert open_input(table, ApplySettings(confounds=("csf",), high_pass=100)).subjects == ["1"]


def test_arrays_are_named_as_the_cause(folder):
    np.save(folder.path("a.npy"), folder.data)
    table = folder.text("maps.tsv", "subject\tpath\tcondition\n1\ta.npy\tx\n")
    assert "a.npy is not named as a NIfTI" in fmridecode.check(table).problems["1"][0]
    with pytest.raises(InputError, match="table that lists images"):
        fmridecode.check(folder.path("a.npy"))
    with pytest.raises(InputError, match="not ndarray"):
        fmridecode.check(folder.data)
