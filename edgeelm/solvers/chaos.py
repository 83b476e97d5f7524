"""Chaos optimisation: a search without gradients, whose points come from the orbit of a chaotic map."""

from collections.abc import Callable, Iterator

import numpy as np

from edgeelm.ir import Floats

TENT_PEAK = 0.49  # at exactly a half, every orbit falls to 0 in floating point
RADII = (0.5, 0.05)  # of the local search at its start and its end, where the whole range is ±1


def compound_orbit(rng: np.random.Generator, size: int) -> Iterator[Floats]:
    """`size` sequences in [0, 1): the sum, modulo 1, of an orbit of the logistic map and one of the tent map.

    The sum covers the range evenly. A blend of the two maps leans to one end, and drags every weight that way.
    """
    logistic, tent = rng.random((2, size))
    while True:
        logistic = 4 * logistic * (1 - logistic)
        tent = np.minimum(tent / TENT_PEAK, (1 - tent) / (1 - TENT_PEAK))
        yield (logistic + tent) % 1


def uniform_draws(rng: np.random.Generator, size: int) -> Iterator[Floats]:
    while True:
        yield rng.random(size)


SEQUENCES = {"chaos": compound_orbit, "uniform": uniform_draws}


def shrinking_search(
    loss: Callable[[Floats], float], start: Floats, points: Iterator[Floats], n_trials: int, exploration: float
) -> tuple[Floats, list[float]]:
    """The best point in [−1, 1]ⁿ, and the least loss after each trial, of which the first is `start`.

    The share `exploration` of the trials roams the whole range. The rest try a box around the best point, which
    shrinks geometrically.
    """
    n_roaming = round(exploration * (n_trials - 1))
    best, curve = start, [loss(start)]
    for radius in [*[None] * n_roaming, *np.geomspace(*RADII, n_trials - 1 - n_roaming)]:
        offset = 2 * next(points) - 1
        point = offset if radius is None else np.clip(best + radius * offset, -1, 1)
        if (value := loss(point)) < curve[-1]:
            best = point
        curve.append(min(curve[-1], value))
    return best, curve
