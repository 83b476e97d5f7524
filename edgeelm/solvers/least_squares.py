"""Five ways to minimise |Aβ − B|² + |β|²/C. With C = ∞ the answer is β = A⁺B, the original ELM's read-out.

They work on H itself. Forming HᵀH squares the condition number, which is harmless only under a penalty.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from edgeelm.errors import warn
from edgeelm.model import Floats
from edgeelm.solvers.ridge import solve_penalised

CG_TOLERANCE = 1e-12
CG_STEPS_A_NEURON = 50  # one would do in exact arithmetic
LSQR_RAN_OUT = 7  # SciPy's code for having reached the limit of iterations


class System(NamedTuple):
    """A least-squares problem in its smallest form.

    A and B have the same products as the weighted, centred H and Y, and no more rows than [1, H, Y] has columns.
    """

    a: Floats
    b: Floats
    mean_h: Floats
    mean_y: Floats
    noise: float  # singular values of A below this are rounding


def condense(blocks: Iterable[tuple[Floats, Floats, Floats | None]]) -> System:
    """Take in (H, Y, weight) block by block, keeping only the triangle R of √weight · [1, H, Y] = QR."""
    held: list[Floats] = []
    for h, y, weight in blocks:
        rows = np.hstack([np.ones((len(h), 1)), h, y])
        held.append(rows if weight is None else rows * np.sqrt(weight)[:, None])
        if sum(map(len, held)) > 2 * rows.shape[1]:
            held = [_triangle(np.vstack(held))]
    rows, width = _triangle(np.vstack(held)), h.shape[1]
    ones, values = rows[:, 0], rows[:, 1:]
    noise = np.finfo(float).eps * width * np.linalg.norm(values[:, :width])
    means = ones @ values / (ones @ ones)
    values = values - np.outer(ones, means)
    return System(values[:, :width], values[:, width:], means[:width], means[width:], float(noise))


def _triangle(rows: Floats) -> Floats:
    return linalg.qr(rows, mode="raw", check_finite=False)[1] if len(rows) > rows.shape[1] else rows


def _by_cholesky(system: System, C: float) -> Floats:
    """Return β = (AᵀA + I/C)⁻¹ AᵀB."""
    return solve_penalised(system.a.T @ system.a, system.a.T @ system.b, C)


def _by_dual(system: System, C: float) -> Floats:
    """Return β = Aᵀ (AAᵀ + I/C)⁻¹ B, whose matrix has a side of the rows rather than of the neurons."""
    return system.a.T @ solve_penalised(system.a @ system.a.T, system.b, C)


def _by_svd(system: System, C: float) -> Floats:
    """Return β = V · s/(s² + 1/C) · UᵀB."""
    u, s, vt = linalg.svd(system.a, full_matrices=False)
    gain = np.divide(s, s * s + 1 / C, out=np.zeros_like(s), where=s > system.noise)
    return vt.T @ (gain[:, None] * (u.T @ system.b))


def _by_qr(system: System, C: float) -> Floats:
    """Solve by pivoted QR of A on top of I/√C, completed to an orthogonal factorisation so that the norm is least."""
    a, b = system.a, system.b
    if np.isfinite(C):
        a, b = np.vstack([a, np.eye(a.shape[1]) / np.sqrt(C)]), np.vstack([b, np.zeros((a.shape[1], b.shape[1]))])
    return linalg.lstsq(a, b, cond=system.noise / (np.linalg.norm(a) or 1.0), lapack_driver="gelsy")[0]


def _by_conjugate_gradients(system: System, C: float) -> Floats:
    """Solve by LSQR, the stable form of conjugate gradients. It starts from β = 0, and so finds the least norm."""
    from scipy.sparse.linalg import lsqr

    limit = CG_STEPS_A_NEURON * system.a.shape[1]
    runs = [lsqr(system.a, b, C**-0.5, CG_TOLERANCE, CG_TOLERANCE, conlim=0, iter_lim=limit) for b in system.b.T]
    if any(run[1] == LSQR_RAN_OUT for run in runs):
        warn(f"Conjugate gradients did not converge in {limit:,} steps. Lower C, or use the svd solver.")
    return np.column_stack([run[0] for run in runs])


_SOLVERS: dict[str, Callable[[System, float], Floats]] = {
    "cholesky": _by_cholesky,
    "svd": _by_svd,
    "qr": _by_qr,
    "cg": _by_conjugate_gradients,
    "dual": _by_dual,
}
SOLVERS = ("auto", *_SOLVERS)


def resolved(solver: str, C: float, n_rows: int, width: int) -> str:
    """Return the solver that will run. A Cholesky factor cannot tell the rank, so without a penalty SVD stands in."""
    if not np.isfinite(C) and solver not in ("qr", "cg"):
        return "svd"
    return solver if solver != "auto" else "dual" if n_rows < width else "cholesky"


def least_squares(system: System, C: float, solver: str = "auto") -> tuple[Floats, Floats]:
    """Return (β, intercept). The intercept is not penalised."""
    beta = _SOLVERS[resolved(solver, C, *system.a.shape)](system, C)
    return beta, system.mean_y - system.mean_h @ beta


def dual_leave_one_out(h: Floats, y: Floats, weight: Floats, C: float) -> Floats:
    """Return what the read-out would give for each row had it been left out: y − GB / diag(G), with G = (AAᵀ + I/C)⁻¹.

    Unlike the form with leverages, it holds when every row is fitted exactly.
    """
    root = np.sqrt(weight)[:, None]
    a = root * (h - np.average(h, axis=0, weights=weight))
    # The free intercept takes one direction out of G. It is lifted for the inversion, then removed.
    ones, lift = root @ root.T / weight.sum(), float(np.vdot(a, a)) / len(a) or 1.0
    inverse = solve_penalised(a @ a.T + lift * ones, np.eye(len(a)), C) - ones / (lift + 1 / C)
    return y - inverse @ (root * y) / (root * inverse.diagonal()[:, None])
