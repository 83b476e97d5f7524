"""Recursive least squares in square-root form.

A row is a = [1, h], and the estimate is θ = [intercept; β]. R is the upper triangle with RᵀR = AᵀA + penalty.

export/kernels/learn_*.h do the same in float32, on D = 1 / diag(R)².
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeelm.model import Floats

PANEL = 36  # the columns of R that are worked on together. For one row, 33 to 44 were measured to be quickest


@dataclass
class ReadoutEstimate:
    """The triangle R and the estimate θ. Learning changes both in place."""

    root: Floats
    theta: Floats

    @classmethod
    def blank(cls, width: int, n_outputs: int, C: float) -> "ReadoutEstimate":
        """Return the estimate before any row. The intercept has no penalty."""
        root = np.diag(np.r_[0.0, np.full(width, C**-0.5)])
        return cls(root, np.zeros((width + 1, n_outputs)))

    def take(self, a: Floats, weight: Floats | None = None, right: Floats | None = None) -> Floats:
        """Update R alone, by one QR step on [R; A]. Return the top of Qᵀ·[0; right].

        It goes panel by panel, so that a few rows cost O(n²) and not the O(n³) of a whole factorisation.
        """
        size = len(self.root)
        rows = a.copy() if right is None else np.hstack([a, right])
        if weight is not None:
            rows *= np.sqrt(weight)[:, None]
        top = np.hstack([self.root, np.zeros((size, rows.shape[1] - size))])
        start, panel = 0, max(PANEL, len(rows))
        while size - start > max(PANEL, 4 * len(rows)):  # past that, one factorisation of the rest is as quick
            stacked = np.vstack([top[start : start + panel, start:], rows[:, start:]])
            rotated = np.linalg.qr(stacked[:, :panel], mode="complete")[0].T @ stacked
            top[start : start + panel, start:], rows[:, start:] = np.triu(rotated[:panel]), rotated[panel:]
            start += panel
        top[start:, start:] = np.linalg.qr(np.vstack([top[start:, start:], rows[:, start:]]), mode="r")[: size - start]
        self.root = top[:, :size]
        return top[:, size:]

    def add(self, a: Floats, y: Floats, weight: Floats | None = None) -> Floats:
        """Learn from rows, and return the errors that they had before."""
        error = y - a @ self.theta
        rotated = self.take(a, weight, error)
        self.theta += solve_upper(self.root, rotated)
        return error

    def add_in_turn(self, a: Floats, y: Floats, penalty: Floats) -> Floats:
        """Learn each row and then its row of `penalty`. Return the error of each once those before it were learned."""
        a = np.hstack([a, penalty]).reshape(-1, a.shape[1])
        y = np.hstack([y, 0 * y]).reshape(-1, y.shape[1])
        # The errors now have covariance I + A (RᵀR)⁻¹ Aᵀ, whose unit triangular factor takes them apart.
        factor = _triangle(np.vstack([np.eye(len(a)), solve_upper(self.root, a.T, transposed=True)]))
        return (factor.diagonal()[:, None] * solve_upper(factor, self.add(a, y), transposed=True))[::2]

    def left_out(self, a: Floats, y: Floats) -> Floats:
        """Return the outputs for rows that were learned, had each been left out: y − (y − ŷ) / (1 − leverage)."""
        whitened = solve_upper(self.root, a.T, transposed=True)
        return y - (y - a @ self.theta) / np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 0.01)[:, None]


def solve_upper(root: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Return R⁻¹ · right, or R⁻ᵀ · right, by substitution from panel to panel. NumPy has no solver for triangles."""
    if transposed:  # in reverse order, Rᵀ is an upper triangle too
        return solve_upper(np.ascontiguousarray(root.T[::-1, ::-1]), right[::-1])[::-1]
    solution = np.array(right, dtype=np.float64)
    for stop in range(len(root), 0, -PANEL):
        start = max(0, stop - PANEL)
        known = root[start:stop, stop:] @ solution[stop:]
        solution[start:stop] = np.linalg.solve(root[start:stop, start:stop], solution[start:stop] - known)
    return solution


def with_ones(h: Floats) -> Floats:
    """Return the rows a = [1, h]."""
    a = np.ones((len(h), h.shape[1] + 1))
    a[:, 1:] = h
    return a


def positive(root: Floats) -> Floats:
    """Return the root with a positive diagonal. QR leaves the sign of each row open."""
    return root * np.sign(root.diagonal())[:, None]


def penalised(root: Floats, C: float) -> Floats:
    """Return the root of RᵀR + diag(0, 1/C, ..., 1/C)."""
    penalty = ReadoutEstimate.blank(len(root) - 1, 0, C).root
    return _triangle(np.vstack([root, penalty]))


def merged(start: Floats, parts: Sequence[ReadoutEstimate]) -> ReadoutEstimate:
    """Return what one learner would hold after the rows of all `parts`, each of which began at R = `start` and θ = 0.

        RᵀR = Σ RᵢᵀRᵢ − (count − 1) · startᵀstart,    RᵀR θ = Σ RᵢᵀRᵢ θᵢ

    It is summed in coordinates where `start` is the identity, so that the subtraction loses nothing.
    """
    relative = [solve_upper(start, part.root.T, transposed=True) for part in parts]
    gained = sum(r @ r.T - np.eye(len(start)) for r in relative)
    pull = sum(r @ (part.root @ part.theta) for r, part in zip(relative, parts, strict=True))
    values, vectors = np.linalg.eigh(gained)
    # Rows only ever add certainty, so anything negative is a device's rounding.
    total = _triangle(np.sqrt(1 + np.maximum(values, 0))[:, None] * vectors.T)
    root = np.triu(total @ start)
    return ReadoutEstimate(root, solve_upper(root, solve_upper(total, np.asarray(pull), transposed=True)))


def _triangle(matrix: Floats) -> Floats:
    return positive(np.asarray(np.linalg.qr(matrix, mode="r")))
