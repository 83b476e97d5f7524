"""The read-out: (HᵀH + I/C) β = HᵀY, with an intercept that is not penalised."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from edgeelm.model import Floats
from edgeelm.solvers.gram import Centred


def cholesky(hh: Floats, C: float | Floats) -> Floats:
    """Return the upper R with RᵀR = HᵀH + I/C. There may be a C for each neuron.

    Where rounding leaves that matrix indefinite, the penalty is raised to the size of the rounding.
    """
    penalty = 1 / C
    for _ in range(20):
        matrix = np.array(hh.T, order="F")
        np.fill_diagonal(matrix, hh.diagonal() + penalty)
        factor, failed = dpotrf(matrix, overwrite_a=True)
        if not failed:
            return factor
        penalty = np.maximum(10 * penalty, 1e-15 * max(np.trace(hh), 1))
    raise np.linalg.LinAlgError("HᵀH is not finite")


def solve_penalised(hh: Floats, right: Floats, C: float) -> Floats:
    """Return (HᵀH + I/C)⁻¹ · right."""
    return dpotrs(cholesky(hh, C), right)[0]


def solve_upper(factor: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Return R⁻¹ · right, or R⁻ᵀ · right. A device has no SciPy, so `runtime/` has a slower one of its own."""
    return dtrtrs(factor, right, trans=int(transposed))[0]


def ridge_path(sums: Centred, factor: Floats, widths: Sequence[int]) -> list[tuple[Floats, Floats]]:
    """Return (β, intercept) of the first w neurons, for each w. Their factor is the corner of the whole layer's."""
    half = solve_upper(factor, sums.hy, transposed=True)
    # Zeros below row w make the back-substitution use that corner alone.
    stacked = np.hstack([np.where(np.arange(len(half))[:, None] < width, half, 0.0) for width in widths])
    betas = [
        beta[:width] for beta, width in zip(np.hsplit(solve_upper(factor, stacked), len(widths)), widths, strict=True)
    ]
    return [(beta, sums.mean_y - sums.mean_h[: len(beta)] @ beta) for beta in betas]


def ridge(sums: Centred, C: float) -> tuple[Floats, Floats]:
    """Return (β, intercept)."""
    return ridge_path(sums, cholesky(sums.hh, C), [len(sums.hh)])[0]


def leave_one_out(
    sums: Centred, factor: Floats, total_weight: float, h: Floats, y: Floats, fitted: Floats, weight: Floats
) -> Floats:
    """Return the outputs for these training rows had each been left out: y − (y − ŷ) / (1 − leverage)."""
    whitened = solve_upper(factor, (h - sums.mean_h).T, transposed=True)
    leverage = weight * (np.einsum("ij,ij->j", whitened, whitened) + 1 / total_weight)
    return y - (y - fitted) / np.maximum(1 - leverage, 1e-9)[:, None]


def rounding_risk(h: Floats, beta: Floats, intercept: Floats, sigma: float) -> float:
    """Return a risk that is above 1 where β cancels too much for float32, or for a 12-bit hidden layer.

    float32 must satisfy 2⁻²⁴ · max(|H|·|β| + |intercept|) < 5e-5 σ. So must the rounding of its running sums, which
    is the larger where one huge term comes early. The integer rounding noise must stay below 0.02 σ.
    """
    magnitude, running = np.abs(h), np.cumsum(h[:4, None, :] * beta.T, axis=2)
    largest = max((magnitude @ np.abs(beta) + np.abs(intercept)).max(), 1.2 * np.linalg.norm(running, axis=2).max())
    in_float32 = 2.0**-24 * largest
    in_integers = 2.0**-12 * np.sqrt((magnitude.max(axis=0) ** 2 @ beta**2).max() / 12)
    return max(in_float32 / 5e-5, in_integers / 0.02) / sigma
