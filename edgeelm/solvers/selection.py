"""Choosing a few good neurons from a large pool. No gradient touches W."""

from collections.abc import Sequence

import numpy as np

from edgeelm.model import ACTIVATIONS, Floats, Ints
from edgeelm.solvers.gram import Centred, Gram
from edgeelm.solvers.layer import Layer, direct_links, layer_on_grid
from edgeelm.solvers.ridge import ridge


def greedy_order(sums: Centred, C: float, count: int) -> Ints:
    """Order neurons by orthogonal least squares: each pick most lowers the ridge objective, given those before it.

    It is a Cholesky factorisation that pivots on |hᵀ·residual|² / |h|², with h made orthogonal to the earlier picks.
    """
    norms, residual = sums.hh.diagonal() + 1 / C, sums.hy.copy()
    factor = np.zeros((count, len(norms)))
    order = np.empty(count, dtype=np.int64)
    free = np.ones(len(norms), dtype=bool)
    for step in range(count):
        gain = np.where(free, np.einsum("ij,ij->i", residual, residual) / norms, -1.0)
        order[step] = pick = gain.argmax()
        free[pick] = False
        root = np.sqrt(norms[pick])
        factor[step] = (sums.hh[pick] - factor[:step, pick] @ factor[:step]) / root
        residual -= np.outer(factor[step], residual[pick] / root)
        norms = np.maximum(norms - factor[step] ** 2, 1 / C)
    return order


def candidate_pool(
    features: Floats, y: Floats, weight: Floats, size: int, activations: Sequence[str], rng: np.random.Generator
) -> Layer:
    """Draw neurons in four kinds of direction, each with its bend at a training row.

    The directions are random; from one row to another; along one to three features; and mixtures of the linear
    model's coefficients, which find the signal among many irrelevant features.
    """
    n_rows, n_features = features.shape
    share = -(-size // 8)
    linear = _linear_coefficients(features, y, weight, 20 / weight.sum())
    relevance = np.linalg.norm(linear, axis=1) + 1e-12

    first, second = _informative_pairs(features, y, 3 * share, rng)
    sparse = np.zeros((2 * share, n_features))
    odds = relevance / relevance.sum() + 1 / n_features
    for reach in (1.0, 0.75, 0.4):
        count = int(reach * len(sparse))
        sparse[np.arange(count), rng.choice(n_features, count, p=odds / odds.sum())] = rng.standard_normal(count)
    mixed = rng.standard_normal((share, y.shape[1])) @ linear.T
    mixed *= 1 + rng.uniform(0, 0.7, (share, 1)) ** 2 * rng.standard_normal(mixed.shape)
    directions = np.vstack(
        [features[second] - features[first], sparse, mixed, rng.standard_normal((2 * share, n_features))]
    )

    bends = features[rng.integers(n_rows, size=len(directions))]
    bends[: len(first)] = (features[first] + features[second]) / 2
    spread = (features[rng.integers(n_rows, size=256)] @ directions.T).std(axis=0)
    names = np.resize(np.array(activations), len(directions))
    scale_free = np.array([ACTIVATIONS[name].homogeneous for name in names])
    steepness = np.where(scale_free, 1.0, np.exp(rng.uniform(np.log(0.4), np.log(4.0), len(directions))))
    directions *= np.divide(steepness, spread, out=np.zeros_like(spread), where=spread > 1e-6)[:, None]
    bias = -np.einsum("ij,ij->i", directions, bends)
    del bends, sparse, mixed
    return layer_on_grid(directions.T, bias, names)


def _linear_coefficients(features: Floats, y: Floats, weight: Floats, C: float) -> Floats:
    """Solve ridge, through the smaller of its two square matrices."""
    if features.shape[1] <= len(features):
        return ridge(Gram.of(direct_links(features.shape[1]), features, y, weight).centred(), C)[0]
    x, targets = (
        (each - np.average(each, axis=0, weights=weight)) * np.sqrt(weight)[:, None] for each in (features, y)
    )
    return x.T @ np.linalg.solve(x @ x.T + np.eye(len(x)) / C, targets)


def _informative_pairs(features: Floats, y: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return pairs of rows between which the target changes fast. Each is the steepest of eight random ones."""
    first, partners = rng.integers(len(y), size=count), rng.integers(len(y), size=(count, 8))
    rise = np.linalg.norm(y[partners] - y[first, None], axis=2)
    run = np.column_stack([np.linalg.norm(features[each] - features[first], axis=1) for each in partners.T])
    return first, partners[np.arange(count), (rise / (run + 1e-3)).argmax(axis=1)]
