"""A softmax read-out, which separates classes with far fewer neurons than least squares does."""

from functools import partial

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.optimize import minimize

from edgeelm.arrays import BLOCK_VALUES
from edgeelm.model import Floats, Ints
from edgeelm.runtime.calibration import softmax
from edgeelm.solvers.cores import map_on_cores
from edgeelm.solvers.ridge import cholesky, solve_upper

TYPICAL_CURVATURE = 0.02  # p(1 − p) where most rows are classified with confidence, until there is a β to ask
LEAST_CURVATURE = 1e-5  # keeps a step finite where every row is already certain
RENEWALS = (15, 75)  # iterations after which the curvature is measured again
LOOSE_TOLERANCE, TIGHT_TOLERANCE = 1e-5, 1e-12  # the relative fall in loss at which the search stops
BLOCKS_A_THREAD = 4
SINGLE_FROM_VALUES = 1 << 18  # of H; from here the products take most of the time, and float32 halves it


def logistic_readout(
    h: Floats,
    one_hot: Floats,
    weight: Floats,
    C: float,
    start: tuple[Floats, Floats] | None = None,
    centre: Floats | float = 0.0,
    iterations: int = 100,
    tilt: Floats | None = None,
    tolerance: float = LOOSE_TOLERANCE,
) -> tuple[Floats, Floats]:
    """Return the (β, intercept) that minimise Σ weight · log loss + |β − centre|² / 2C, by L-BFGS from `start`.

    `tilt` is added to the gradient with respect to β and, in its last row, the intercept.
    The search runs on θ = Rβ, where RᵀR is roughly the Hessian. That whitens the strongly correlated neurons. R is
    made again as the search goes, because the curvature soon comes from the few rows that are still in doubt.
    """
    mean = np.average(h, axis=0, weights=weight)
    design = np.empty((len(h), h.shape[1] + 1))
    np.subtract(h, mean, out=design[:, :-1])
    design[:, -1] = 1.0
    real: type[np.floating] = np.float32 if design.size >= SINGLE_FROM_VALUES and tilt is None else np.float64
    size, blocks = max(256, BLOCK_VALUES // design.shape[1]), []
    for first in range(0, len(h), size):
        rows = slice(first, first + size)
        # Classes along the first axis: NumPy reduces over a few long rows much faster than over many short ones.
        labels = (one_hot[rows] * weight[rows, None]).T.astype(real, "C")
        blocks.append((design[rows].astype(real, copy=False), labels, weight[rows].astype(real)))

    lean = np.zeros((design.shape[1], one_hot.shape[1]))
    if tilt is not None:
        lean = np.vstack([tilt[:-1] - np.outer(mean, tilt[-1]), tilt[-1]])

    def objective(theta: Floats, factor: Floats) -> tuple[float, Floats]:
        beta = solve_upper(factor, theta.reshape(len(factor), -1))
        loss, gradient = np.vdot(lean, beta), lean.T.copy()
        for block_loss, block_gradient in mapped(partial(_log_loss, beta.T.astype(real)), blocks):
            loss += block_loss
            gradient += block_gradient
        excess = beta[:-1] - centre
        gradient[:, :-1] += excess.T / C
        return loss + np.vdot(excess, excess) / (2 * C), solve_upper(factor, gradient.T, transposed=True).ravel()

    beta = np.zeros((design.shape[1], one_hot.shape[1]))
    if start is not None:
        beta[: len(start[0])] = start[0]
        beta[-1] = start[1] + mean @ beta[:-1]
    with map_on_cores(len(blocks) // BLOCKS_A_THREAD) as mapped:
        for leg, length in enumerate(np.diff([0, *(at for at in RENEWALS if at < iterations), iterations])):
            factor = _whitening(design, weight, C, beta if leg or start is not None else None)
            options = {"maxiter": length, "ftol": tolerance}
            result = minimize(
                objective, (factor @ beta).ravel(), args=(factor,), jac=True, method="L-BFGS-B", options=options
            )
            beta = solve_upper(factor, result.x.reshape(beta.shape))
            if result.success:
                break
    return beta[:-1], beta[-1] - mean @ beta[:-1]


def _whitening(design: Floats, weight: Floats, C: float, beta: Floats | None) -> Floats:
    """Return the preconditioner R, from a sample of the rows and their curvature at β, averaged over the classes."""
    every = slice(None, None, max(1, len(design) // (16 * design.shape[1])))
    curvature = weight[every] * (weight.sum() / weight[every].sum())
    if beta is None:
        curvature *= TYPICAL_CURVATURE
    else:
        p = softmax(design[every] @ beta)
        curvature *= (p * (1 - p)).mean(axis=1) + LEAST_CURVATURE
    return cholesky(dsyrk(1.0, (design[every] * np.sqrt(curvature)[:, None]).T, lower=True), C)


def _log_loss(by_class: Floats, block: tuple[Floats, Floats, Floats]) -> tuple[float, Floats]:
    """Return the log loss of a block's rows, weighted labels and weights, and its gradient."""
    rows, labels, row_weight = block
    scores = by_class @ rows.T
    scores -= scores.max(axis=0)
    loss = -float(np.vdot(scores, labels))
    # Far below the maximum, exp would give subnormal numbers, on which processors crawl.
    odds = np.exp(np.maximum(scores, -40.0, out=scores), out=scores)
    norm = odds.sum(axis=0)
    odds *= row_weight / norm
    odds -= labels
    return loss + float(row_weight @ np.log(norm)), odds @ rows


def thin_easy_rows(residual: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return the rows worth fitting, given a least-squares fit's residuals, and how many rows each stands for.

    Rows that are already right by a wide margin add next to nothing to the log loss, so a sample of them will do.
    """
    chance = np.clip(np.einsum("ij,ij->i", residual, residual) / 0.03, min(1.0, 4000 / len(residual)), 1.0)
    rows = np.flatnonzero(rng.random(len(chance)) < chance)
    return rows, 1 / chance[rows]
