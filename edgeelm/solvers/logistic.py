"""A softmax read-out, which separates classes with far fewer neurons than least squares does."""

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.optimize import minimize

from edgeelm.ir import Floats
from edgeelm.solvers.ridge import cholesky, solve_upper

TYPICAL_CURVATURE = 0.02  # p(1 − p) near the optimum, where most rows are classified with confidence


def logistic_readout(
    h: Floats,
    one_hot: Floats,
    weight: Floats,
    C: float,
    start: tuple[Floats, Floats] | None = None,
    centre: Floats | float = 0.0,
    iterations: int = 100,
) -> tuple[Floats, Floats]:
    """(β, intercept) that minimise Σ weight · log loss + |β − centre|² / 2C, by L-BFGS from `start`.

    The search runs on θ = Rβ, where RᵀR is roughly the Hessian. That whitens the strongly correlated neurons.
    """
    total, mean = weight.sum(), np.average(h, axis=0, weights=weight)
    design = np.empty((len(h), h.shape[1] + 1))
    np.subtract(h, mean, out=design[:, :-1])
    design[:, -1] = 1.0
    every = slice(None, None, max(1, len(h) // (16 * design.shape[1])))
    sample = design[every] * np.sqrt(weight[every] * (TYPICAL_CURVATURE * total / weight[every].sum()))[:, None]
    factor = cholesky(dsyrk(1.0, sample.T, lower=True), C)
    weighted_labels = (one_hot * weight[:, None]).T.copy()

    def objective(theta: Floats) -> tuple[float, Floats]:
        beta = solve_upper(factor, theta.reshape(len(factor), -1))
        # Classes along the first axis: NumPy reduces over a few long rows much faster than over many short ones.
        scores = beta.T @ design.T
        scores -= scores.max(axis=0)
        loss = -np.vdot(scores, weighted_labels)
        odds = np.exp(scores, out=scores)
        norm = odds.sum(axis=0)
        odds *= weight / norm
        odds -= weighted_labels
        gradient, excess = (odds @ design).T, beta[:-1] - centre
        gradient[:-1] += excess / C
        loss += weight @ np.log(norm) + np.vdot(excess, excess) / (2 * C)
        return loss, solve_upper(factor, gradient, transposed=True).ravel()

    beta = np.zeros((len(factor), one_hot.shape[1]))
    if start is not None:
        beta[: len(start[0])] = start[0]
        beta[-1] = start[1] + mean @ beta[:-1]
    options = {"maxiter": iterations, "ftol": 1e-5 if iterations <= 100 else 1e-12}
    result = minimize(objective, (factor @ beta).ravel(), jac=True, method="L-BFGS-B", options=options)
    beta = solve_upper(factor, result.x.reshape(beta.shape))
    return beta[:-1], beta[-1] - mean @ beta[:-1]
