"""Simulated machines, each with one kind of fault. A maker returns `n` rows, healthy or faulty."""

from collections.abc import Callable
from functools import partial

import numpy as np

Maker = Callable[[np.random.Generator, int, bool], np.ndarray]


def twins(rng: np.random.Generator, n: int, faulty: bool, others: int, noise: float = 0.1) -> np.ndarray:
    """Two sensors agree, and the fault moves one by 7 deviations of their difference."""
    pair = rng.normal(size=(n, 1)) + noise * rng.normal(size=(n, 2))
    return np.c_[pair + np.array([10 * noise * faulty, 0]), rng.normal(size=(n, others))]


def factors(rng: np.random.Generator, n: int, faulty: bool) -> np.ndarray:
    """Four causes drive 20 sensors, and one sensor gets an offset."""
    x = rng.normal(size=(n, 4)) @ np.random.default_rng(0).normal(size=(4, 20)) / 2 + 0.1 * rng.normal(size=(n, 20))
    x[np.arange(n), rng.integers(20, size=n)] += 0.8 * faulty
    return x


def balance(rng: np.random.Generator, n: int, faulty: bool) -> np.ndarray:
    """Five flows and their sum, with a leak."""
    flows = rng.uniform(0, 1, (n, 5))
    return np.c_[flows, flows.sum(axis=1) + 0.02 * rng.normal(size=n) - 0.14 * faulty]


def curve(rng: np.random.Generator, n: int, faulty: bool, others: int = 1) -> np.ndarray:
    """Efficiency peaks at the middle speed, and the fault lowers it."""
    speed = rng.uniform(-1, 1, n)
    return np.c_[speed, 1 - speed**2 + 0.02 * rng.normal(size=n) - 0.3 * faulty, rng.normal(size=(n, others))]


def ring(rng: np.random.Generator, n: int, faulty: bool) -> np.ndarray:
    """The sine and cosine of an encoder, which lose amplitude."""
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.sin(angle), np.cos(angle)] * (0.7 if faulty else 1) + 0.03 * rng.normal(size=(n, 2))


def modes(rng: np.random.Generator, n: int, faulty: bool, size: int = 5) -> np.ndarray:
    """Eight operating points, and a faulty row lies between two."""
    points, first = np.random.default_rng(1).normal(size=(8, size)), rng.integers(8, size=n)
    second = (first + faulty * rng.integers(1, 8, size=n)) % 8
    return (points[first] + points[second]) / 2 + 0.1 * rng.normal(size=(n, size))


def out_of_range(rng: np.random.Generator, n: int, faulty: bool) -> np.ndarray:
    x = rng.normal(size=(n, 10))
    x[:, 0] += 6 * faulty
    return x


def mixed(rng: np.random.Generator, n: int, faulty: bool, other: Maker, twin_fails: bool) -> np.ndarray:
    return np.c_[twins(rng, n, faulty and twin_fails, 0), other(rng, n, faulty and not twin_fails)]


LINEAR: dict[str, Maker] = {
    "twins, 3 columns": partial(twins, others=1),
    "twins, 7 columns": partial(twins, others=5),
    "twins, 30 columns": partial(twins, others=28),
    "twins within 1%, 7 columns": partial(twins, others=5, noise=0.01),
    "offset in one of 20 related sensors": factors,
    "leak in a sum of flows": balance,
    "one of 10 out of range": out_of_range,
}
MIXED: dict[str, Maker] = {
    "twins beside a curve": partial(mixed, other=curve, twin_fails=True),
    "twins beside a ring": partial(mixed, other=ring, twin_fails=True),
    "twins beside operating points": partial(mixed, other=modes, twin_fails=True),
    "curve beside twins": partial(mixed, other=curve, twin_fails=False),
    "ring beside twins": partial(mixed, other=ring, twin_fails=False),
    "between operating points beside twins": partial(mixed, other=modes, twin_fails=False),
}
CURVED: dict[str, Maker] = {
    "curve, 3 columns": curve,
    "curve, 7 columns": partial(curve, others=5),
    "ring": ring,
    "between operating points, 5 columns": modes,
    "between operating points, 20 columns": partial(modes, size=20),
}
