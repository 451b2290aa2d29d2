import numpy as np
import pandas as pd
import pytest

from fmridecode.stats.place import _shuffled_blocks, place_control


def control(orders):
    rows = [(r, 10 * i, c) for r, order in enumerate(orders) for i, c in enumerate(order)]
    return place_control(pd.DataFrame(rows, columns=["run", "onset", "condition"]))


@pytest.mark.parametrize(
    "orders",
    [
        ["ABCDEF"] * 5 + ["ABCDFE"],
        ["ABABABAB"] * 4,
        ["AAAABBBB"] * 4,
        ["ABCDBADC"] * 3 + ["DCBAABCD"] + ["ABCDBADC"] * 2,
    ],
)
def test_an_order_that_repeats_is_confounded(orders):
    place = control(orders)
    assert place.confounded and place.accuracy > place.chance + 0.3


def test_a_class_that_comes_early_is_confounded(rng):
    halves = "AAAAAAAABBBB", "AAAABBBBBBBB"
    orders = [[c for half in halves for c in rng.permutation(list(half))] for _ in range(24)]
    assert control(orders).confounded


def test_random_orders_keep_their_test(rng):
    designs = [
        lambda: rng.permutation(list("ABCDEF")),
        lambda: rng.permutation(list("AB" * 12)),
        lambda: np.repeat(rng.permutation(list("ABC" * 2)), 4),
    ]
    assert not any(
        control([design() for _ in range(6)]).confounded for design in designs for _ in range(40)
    )


def test_orders_that_were_drawn_in_cycles_are_shuffled_in_cycles():
    runs, ranks = np.repeat([0, 1], 5), np.tile(np.arange(5), 2)
    cycled, free = np.array([[0, 1, 2, 1, 0, 2, 0, 1, 1, 2], [0, 0, 2, 1, 2, 2, 0, 1, 1, 2]])
    assert _shuffled_blocks(cycled, runs, ranks).tolist() == [0, 0, 0, 1, 1, 2, 2, 2, 3, 3]
    assert _shuffled_blocks(free, runs, ranks).tolist() == runs.tolist()
