"""The optimisation-based ELM: a widest-margin read-out through the origin of the random feature space.

It minimises |β|²/2 + Σ C · weight · max(0, 1 − t · hβ) for targets t = ±1. With no bias, the dual loses the SVM's
equality constraint and keeps only the box 0 ≤ α ≤ C · weight.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError, warn
from edgeelm.model import Floats
from edgeelm.solvers.layer import Network
from edgeelm.solvers.logistic import logistic_readout
from edgeelm.solvers.ridge import solve_penalised
from edgeelm.training.options import require_one_of
from edgeelm.training.plan import Plan
from edgeelm.training.select import Candidate, Trial, WidthLimit, descend
from edgeelm.training.tasks.other_readouts import VariantTask
from edgeelm.training.tasks.supervised_trials import TableFitter

MAX_ROUNDS = 40
MAX_NEWTON_STEPS = 30
COUPLING_C = 1.0
HINGE_CS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
AUTO_WIDTH = 512
MAX_PAIRED_CLASSES = 50


def widest_margin(h: Floats, t: Floats, bound: Floats, tolerance: float = 1e-3) -> Floats:
    """Return β, to a relative duality gap of `tolerance`. `bound` is each row's C · weight.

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
    """Return (I + RᵀR)⁻¹ · right, through the shorter side of R."""
    if not len(rows):
        return right
    if len(rows) >= rows.shape[1]:
        return solve_penalised(rows.T @ rows, right, 1.0)
    return right - solve_penalised(rows @ rows.T, rows @ right, 1.0) @ rows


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
    """Return (β, intercept): one margin a class, and an intercept of zero."""
    n_classes = one_hot.shape[1]
    margins = [widest_margin(h, 2 * t - 1, C * weight) for t in one_hot.T[n_classes == 2 :]]
    return np.column_stack([-margins[0], margins[0]] if n_classes == 2 else margins), np.zeros(n_classes)


def pairwise_margins(h: Floats, one_hot: Floats, weight: Floats, C: float) -> Floats:
    """Return one β a pair of classes, from their rows alone. It is positive for the earlier class."""
    sides = (first - second for first, second in combinations(one_hot.T, 2))
    return np.column_stack([widest_margin(h[t != 0], t[t != 0], C * weight[t != 0]) for t in sides])


def one_against_one(h: Floats, one_hot: Floats, weight: Floats, C: float) -> tuple[Floats, Floats]:
    """Return (β, intercept).

    Votes are not linear in h, so a softmax regression on the pairs' margins takes their place. It folds into β, which
    leaves one score a class however many pairs there are.
    """
    if one_hot.shape[1] == 2:
        return one_against_all(h, one_hot, weight, C)
    pairs = pairwise_margins(h, one_hot, weight, C)
    coupling, intercept = logistic_readout(h @ pairs, one_hot, weight / weight.mean(), COUPLING_C)
    return pairs @ coupling, intercept


SCHEMES = {"ovr": ("one against all", one_against_all), "ovo": ("one against one", one_against_one)}


@dataclass(frozen=True)
class Hinge:
    """Training with the hinge loss: "ovr" sets each class against the rest, and "ovo" against each other class."""

    multi_class: str = "ovr"

    def __post_init__(self) -> None:
        require_one_of("multi_class", self.multi_class, list(SCHEMES))

    @property
    def names(self) -> tuple[str, str]:
        return "hinge", "--method hinge-ovo" if self.multi_class == "ovo" else "--method hinge"

    def task(self, dataset: Dataset, plan: Plan) -> VariantTask:
        if self.multi_class == "ovo" and len(dataset.labels) > MAX_PAIRED_CLASSES:
            raise UsageError(
                f"One against one takes up to {MAX_PAIRED_CLASSES} classes, and there are {len(dataset.labels)}. "
                "Use one against all."
            )
        return _Margins(dataset, replace(plan, effort="fast", max_width=min(plan.max_width, AUTO_WIDTH)), self)


class _Margins(VariantTask):
    def __init__(self, dataset: Dataset, plan: Plan, options: Hinge) -> None:
        super().__init__(dataset, plan)
        self.name, self.scheme = SCHEMES[options.multi_class]
        self.note_sample("The hinge read-out")

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        assert self.trials
        # The C of a hinge says nothing about the ridge fits that choose the layer.
        candidate = self.usual_winner(width_limit, self.plan if self.plan.is_fixed else replace(self.plan, C=None))
        if candidate is None:
            return []
        Cs = self.plan.Cs(C * self.whole.unit_C for C in HINGE_CS)
        self.trials.begin("Finding the widest margins", len(Cs))
        return [descend(Cs, Cs[len(Cs) // 2], lambda C: self.tried(replace(candidate, C=C)))]

    def built(self, candidate: Candidate, rows: TableFitter) -> Network:
        layer = rows.layer(candidate)
        return Network(layer, *self.scheme(layer(rows.features(candidate)), rows.y, rows.weight, candidate.C))

    def notes(self, candidate: Candidate) -> dict[str, Any]:
        return {"steps": [*candidate.steps[:-1], f"hinge read-out ({self.name})"]}
