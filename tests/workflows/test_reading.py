from types import SimpleNamespace

import pytest

from fmridecode.workflows.reading import high_pass_cutoff
from fmridecode.workflows.settings import ReadingSettings


@pytest.mark.parametrize(
    ("earlier", "told"),
    [
        ((None, None), ", high-pass filtered at 90 s"),
        ((200, None), ", high-pass filtered at 90 s (only run 2)"),
        ((200, 200), ""),
    ],
)
def test_a_cutoff_is_noted_only_where_it_is_used(earlier, told):
    designs = [SimpleNamespace(name=n, high_pass=c) for n, c in zip("12", earlier, strict=True)]
    notes = []
    assert high_pass_cutoff(ReadingSettings(high_pass=90), designs, notes) == 90
    assert notes == [f"Each run was detrended{told} and scaled to unit variance."]
