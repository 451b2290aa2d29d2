"""The optimisers that Gong (2026, Table 7) sets against annealing, called as `anneal` is.

Of the schedule they use only its length, which is their exact number of evaluations.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.algorithm import Algorithm
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from fmridecode.decode.annealing import Optimiser

_LEAST_POPULATION = 4


def _evolve(
    kind: type[Algorithm],
    energy: Callable[[np.ndarray], float],
    unordered: np.ndarray,
    schedule: np.ndarray,
    rng: np.random.RandomState,
) -> list[int]:
    # As many generations as members: the library's 100 members would spend a small budget at once.
    budget = len(schedule)
    algorithm = kind(pop_size=max(round(budget**0.5), _LEAST_POPULATION))
    cube = Problem(n_var=len(unordered), n_obj=1, xl=0.0, xu=1.0)
    algorithm.setup(cube, termination=NoTermination(), seed=rng.randint(2**31 - 1))
    energies: list[float] = []
    while True:
        members = algorithm.ask()
        assert members is not None  # a continuous cube never runs out of new points
        found = [energy(point) for point in members.get("X")[: budget - len(energies)]]
        energies += found
        if len(energies) == budget:
            return _best_so_far(energies)
        algorithm.tell(infills=members.set("F", np.array(found)[:, None]))


def _draw(
    energy: Callable[[np.ndarray], float],
    unordered: np.ndarray,
    schedule: np.ndarray,
    rng: np.random.RandomState,
) -> list[int]:
    return _best_so_far([energy(point) for point in rng.random((len(schedule), len(unordered)))])


def _best_so_far(energies: list[float]) -> list[int]:
    lowest = np.minimum.accumulate(energies)
    return np.searchsorted(-lowest, -lowest).tolist()


OPTIMISERS: dict[str, Optimiser] = {
    "genetic": partial(_evolve, GA),
    "particle-swarm": partial(_evolve, PSO),
    "random": _draw,
}
