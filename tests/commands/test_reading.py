import numpy as np
import pytest

from fmridecode import InputError
from fmridecode.data.run import Design
from fmridecode.sources.bids import high_pass_cutoff


def design(name, high_pass=None, n_confounds=0):
    confounds = np.random.default_rng(0).normal(size=(100, n_confounds))
    return Design(name, name, 2.0, 0.0, np.ones(100, bool), confounds, None, high_pass)


def test_confounds_must_leave_a_run_degrees_of_freedom():
    with pytest.raises(InputError, match=r"95 confounds .* 0 degrees of freedom"):
        high_pass_cutoff(90, [design("1", n_confounds=95)], [])


@pytest.mark.parametrize(
    ("earlier", "told"),
    [
        ((None, None), ", high-pass filtered at 90 s"),
        ((200, None), ", high-pass filtered at 90 s (only run 2)"),
        ((200, 200), ""),
    ],
)
def test_a_cutoff_is_noted_only_where_it_is_used(earlier, told):
    designs = [design(n, c) for n, c in zip("12", earlier, strict=True)]
    notes = []
    assert high_pass_cutoff(90, designs, notes) == 90
    assert notes == [f"Each run was detrended{told} and scaled to unit variance."]
