"""The optimisation-based ELM: a widest-margin read-out through the origin of the random feature space.

It minimises |β|²/2 + Σ C · weight · max(0, 1 − t · hβ) for targets t = ±1. With no bias, the dual loses the SVM's
equality constraint and keeps only the box 0 ≤ α ≤ C · weight.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import cho_solve

from edgeelm.errors import warn
from edgeelm.ir import Floats
from edgeelm.solvers.logistic import logistic_readout
from edgeelm.solvers.ridge import cholesky

MAX_ROUNDS = 40
MAX_NEWTON_STEPS = 30
COUPLING_C = 1.0


def widest_margin(h: Floats, t: Floats, bound: Floats, tolerance: float = 1e-3) -> Floats:
    """β, to a relative duality gap of `tolerance`. `bound` is each row's C · weight.

    The method of multipliers: each round minimises a hinge whose corner is rounded off, less so each time.
    """
    a = h * t[:, None]
    beta, alpha, stiffness = np.zeros(a.shape[1]), np.zeros(len(a)), 0.5 * bound
    for _ in range(MAX_ROUNDS):
        beta, alpha = _newton(a, beta, alpha, stiffness, bound, tolerance)
        primal = beta @ beta / 2 + bound @ np.maximum(1 - a @ beta, 0)
        if primal - (alpha.sum() - np.sum((alpha @ a) ** 2) / 2) <= tolerance * primal:
            return beta
        stiffness = np.minimum(3 * stiffness, 1e4 * bound)
    warn("The hinge read-out did not converge. Lower C.")
    return beta


def _newton(
    a: Floats, beta: Floats, alpha: Floats, stiffness: Floats, bound: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """Solve β = Aᵀ · clip(α + stiffness · (1 − Aβ), 0, bound). Only rows inside the clip enter the Hessian."""
    pull = alpha + stiffness * (1 - a @ beta)
    for _ in range(MAX_NEWTON_STEPS):
        clipped = np.clip(pull, 0, bound)
        gradient = beta - clipped @ a
        if gradient @ gradient <= 0.1 * tolerance * (beta @ beta):
            break
        inside = (pull > 0) & (pull < bound)
        direction = -_solve(a[inside] * np.sqrt(stiffness[inside, None]), gradient)
        change = a @ direction
        length = _step_length(float(beta @ direction), float(direction @ direction), pull, change, stiffness, bound)
        beta, pull = beta + length * direction, pull - length * stiffness * change
    return beta, np.clip(pull, 0, bound)


def _solve(rows: Floats, right: Floats) -> Floats:
    """(I + RᵀR)⁻¹ · right, through the shorter side of R."""
    if not len(rows):
        return right
    if len(rows) >= rows.shape[1]:
        return cho_solve((cholesky(rows.T @ rows, 1.0), False), right, check_finite=False)
    return right - cho_solve((cholesky(rows @ rows.T, 1.0), False), rows @ right, check_finite=False) @ rows


def _step_length(start: float, rise: float, pull: Floats, change: Floats, stiffness: Floats, bound: Floats) -> float:
    """Halve the step until the objective, which is convex, no longer climbs at its end."""
    length = 1.0
    while length > 1e-9:
        slope = start + length * rise - np.clip(pull - length * stiffness * change, 0, bound) @ change
        if slope <= 1e-9 * rise:
            break
        length /= 2
    return length


def one_against_all(h: Floats, one_hot: Floats, weight: Floats, C: float) -> tuple[Floats, Floats]:
    """(β, intercept): one margin a class, and an intercept of zero."""
    n_classes = one_hot.shape[1]
    margins = [widest_margin(h, 2 * t - 1, C * weight) for t in one_hot.T[n_classes == 2 :]]
    return np.column_stack([-margins[0], margins[0]] if n_classes == 2 else margins), np.zeros(n_classes)


def pairwise_margins(h: Floats, one_hot: Floats, weight: Floats, C: float) -> Floats:
    """One β a pair of classes, from their rows alone. It is positive for the earlier class."""
    sides = (first - second for first, second in combinations(one_hot.T, 2))
    return np.column_stack([widest_margin(h[t != 0], t[t != 0], C * weight[t != 0]) for t in sides])


def one_against_one(h: Floats, one_hot: Floats, weight: Floats, C: float) -> tuple[Floats, Floats]:
    """(β, intercept). Votes are not linear in h, so a softmax regression on the pairs' margins takes their place.

    It folds into β, which leaves one score a class however many pairs there are.
    """
    if one_hot.shape[1] == 2:
        return one_against_all(h, one_hot, weight, C)
    pairs = pairwise_margins(h, one_hot, weight, C)
    coupling, intercept = logistic_readout(h @ pairs, one_hot, weight / weight.mean(), COUPLING_C)
    return pairs @ coupling, intercept
