import numpy as np
import pandas as pd
import pytest

from fmridecode.stats.place import number_place_control
from fmridecode.stats.relabelling import number_relabelling
from fmridecode.stats.trends import shared_trend

RAMP = np.linspace(-1.6, 1.6, 16)
RUNS = np.arange(6).repeat(16)


@pytest.mark.parametrize("walking", [False, True])
@pytest.mark.parametrize("width", [1, 2])
def test_runs_without_a_shared_trend_seldom_show_one(rng, walking, width):
    steps = rng.normal(size=(400, 6, 16, width))
    p_values = [shared_trend(list(own)) for own in (steps.cumsum(axis=2) if walking else steps)]
    assert 0.02 < np.mean(np.array(p_values) <= 0.05) < 0.08


def test_a_moderate_trend_is_confounded_whatever_the_order_of_the_rows(rng):
    numbers = np.tile(RAMP, 6) + rng.normal(size=96)
    rows = {"run": RUNS, "onset": np.tile(np.arange(16), 6), "condition": numbers > 0}
    order = rng.permutation(96)
    assert number_place_control(pd.DataFrame(rows).iloc[order], numbers[order, None]).confounded


def test_under_a_faint_trend_each_quarter_of_a_run_keeps_its_mean(rng):
    time = np.tile(RAMP, 6)
    numbers = 0.35 * time + rng.normal(size=96)
    drawn = numbers[number_relabelling(np.arange(96), RUNS, numbers[:, None]).draw(100, rng)]
    assert (drawn != numbers).any(axis=1).all()
    assert np.allclose(drawn.reshape(100, -1, 4).mean(axis=2), numbers.reshape(-1, 4).mean(axis=1))
