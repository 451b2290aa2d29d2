import numpy as np
import pytest

from fmridecode.decode.annealing import anneal, temperatures
from fmridecode.decode.optimisers import OPTIMISERS

ALL = {"annealing": anneal, **OPTIMISERS}


def search(name, budget, seed=0):
    points, energies = [], []

    def energy(point):
        points.append(point.copy())
        energies.append(100 * float(np.sum((point - 0.3) ** 2)))
        return energies[-1]

    schedule, rng = temperatures("short", budget), np.random.RandomState(seed)
    standing = ALL[name](energy, np.zeros(6, bool), schedule, rng)
    return np.array(points), np.array(energies), standing


@pytest.mark.parametrize("budget", [1, 4, 37])
@pytest.mark.parametrize("name", ALL)
def test_the_budget_is_exact_and_the_seed_decides(name, budget):
    points, _, standing = search(name, budget)
    assert len(points) == len(standing) == budget
    assert 0 <= points.min() <= points.max() <= 1
    np.testing.assert_array_equal(points, search(name, budget)[0])
    assert not np.array_equal(points, search(name, budget, seed=1)[0])


@pytest.mark.parametrize("name", ["genetic", "particle-swarm"])
def test_rivals_learn_from_what_they_tried(name):
    def reached(name):
        return np.median([search(name, 200, seed)[1].min() for seed in range(5)])

    assert reached(name) < reached("random") / 3


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_rival_stands_at_its_best_so_far(name):
    _, energies, standing = search(name, 30)
    np.testing.assert_array_equal(energies[standing], np.minimum.accumulate(energies))
