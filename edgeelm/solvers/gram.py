"""The accumulator that holds all that least squares needs, however many rows went in."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgeelm.ir import Floats
from edgeelm.solvers.layer import Layer

BLOCK_BYTES = 512 << 10  # of H at a time: it stays in L2 cache from the product to the update
MAX_BLOCK_ROWS = 4096


def block_rows(width: int) -> int:
    """A wide layer takes more rows than the cache holds, or its time would go into reading and writing HᵀH."""
    rows = min(MAX_BLOCK_ROWS, max(2 * width, BLOCK_BYTES // (8 * width)))
    return (rows - 1) // 64 * 64 + 32  # columns that lie a power of two apart would compete for the same cache sets


class Centred(NamedTuple):
    """HᵀH and HᵀY about the means, which takes the intercept out of the problem and out of the penalty."""

    hh: Floats
    hy: Floats
    mean_h: Floats
    mean_y: Floats


@dataclass
class Gram:
    """AᵀA for A = √weight · [H, 1, Y]. Sums over separate rows add and subtract."""

    width: int
    matrix: Floats

    @classmethod
    def empty(cls, width: int, n_outputs: int) -> "Gram":
        size = width + 1 + n_outputs
        return cls(width, np.zeros((size, size)))

    @classmethod
    def of(cls, layer: Layer, features: Floats, y: Floats, weight: Floats | None = None) -> "Gram":
        return cls.empty(layer.width, y.shape[1]).add(layer, features, y, weight)

    @property
    def total_weight(self) -> float:
        return float(self.matrix[self.width, self.width])

    def add(self, layer: Layer, features: Floats, y: Floats, weight: Floats | None = None) -> "Gram":
        """Take in more rows, one block of H at a time. NumPy's products let other threads run; SciPy's do not."""
        size, width, most = len(self.matrix), self.width, block_rows(self.width)
        room = np.empty(size * min(most, len(features)))
        for start in range(0, len(features), most):
            rows = slice(start, start + most)
            a = room[: size * len(y[rows])].reshape(size, -1).T
            layer.into(a[:, :width], features[rows])
            a[:, width] = 1.0
            a[:, width + 1 :] = y[rows]
            if weight is not None:
                a *= np.sqrt(weight[rows, None])
            self.matrix += a.T @ a  # NumPy sees the transpose, and calls the symmetric rank-k update
        return self

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(self.width, self.matrix + other.matrix)

    def __sub__(self, other: "Gram") -> "Gram":
        return Gram(self.width, self.matrix - other.matrix)

    def take(self, neurons: Any) -> "Gram":
        """The accumulator that these neurons alone, in this order, would have made."""
        kept = np.concatenate([np.arange(self.width)[neurons], np.arange(self.width, len(self.matrix))])
        return Gram(len(kept) - len(self.matrix) + self.width, self.matrix[np.ix_(kept, kept)])

    def centred(self) -> Centred:
        width, total = self.width, self.total_weight
        sum_h, mean_y = self.matrix[width, :width], self.matrix[width, width + 1 :] / total
        root = sum_h / np.sqrt(total)
        hh = np.outer(root, -root)
        hh += self.matrix[:width, :width]
        return Centred(hh, self.matrix[:width, width + 1 :] - np.outer(sum_h, mean_y), sum_h / total, mean_y)
