"""The accumulator that holds all that least squares needs, however many rows went in."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dger, dsyrk

from edgeelm.arrays import BLOCK_VALUES
from edgeelm.model import Floats
from edgeelm.solvers.cores import map_on_cores
from edgeelm.solvers.layer import Layer

MAX_BLOCK_ROWS = 4096
SHARED_BYTES = 1 << 26  # of the products that threads hold at once


def block_rows(width: int) -> int:
    """Return how many rows of H to take at a time, so that they stay in cache from the product to the update.

    A wide layer takes more rows than the cache holds, or its time would go into reading and writing HᵀH.
    """
    rows = min(MAX_BLOCK_ROWS, max(2 * width, BLOCK_VALUES // width))
    return (rows - 1) // 64 * 64 + 32  # columns that lie a power of two apart would compete for the same cache sets


class Centred(NamedTuple):
    """The sums HᵀH and HᵀY about the means, which takes the intercept out of the problem and out of the penalty."""

    hh: Floats
    hy: Floats
    mean_h: Floats
    mean_y: Floats


@dataclass
class Gram:
    """The accumulator AᵀA for A = √weight · [H, 1, Y]. Sums over separate rows add."""

    width: int
    upper: Floats  # zero below the diagonal

    @classmethod
    def empty(cls, width: int, n_outputs: int) -> "Gram":
        size = width + 1 + n_outputs
        return cls(width, np.zeros((size, size)))

    @classmethod
    def of(
        cls, layer: Layer, features: Floats, y: Floats, weight: Floats | None = None, roughly: bool = False
    ) -> "Gram":
        """Return the accumulator of rows in memory, on every core.

        `roughly` multiplies in float32, to rank neurons but not to solve for β.
        """
        size, most = layer.width + 1 + y.shape[1], block_rows(layer.width)
        if (n_products := SHARED_BYTES // (8 * size**2)) < 2 and not roughly:
            return cls.empty(layer.width, y.shape[1]).add(layer, features, y, weight)
        unit = weight.mean() if roughly and weight is not None else 1.0  # float32 would overflow on huge weights

        def product(start: int) -> NDArray[Any]:
            rows = slice(start, start + most)
            room = np.empty(size * len(y[rows]), np.float32 if roughly else np.float64)
            a = _block(room, layer, features[rows], y[rows], None if weight is None else weight[rows] / unit)
            return a.T @ a

        whole, starts = np.zeros((size, size)), range(0, len(y), most)
        with map_on_cores(min(len(starts), n_products)) as mapped:
            for part in mapped(product, starts):
                whole += part
        whole *= unit
        return cls(layer.width, np.triu(whole))

    @property
    def total_weight(self) -> float:
        return float(self.upper[self.width, self.width])

    def add(self, layer: Layer, features: Floats, y: Floats, weight: Floats | None = None) -> "Gram":
        """Take in more rows, one block of H at a time, in place: there may be no room for a second copy of the sums."""
        most = block_rows(self.width)
        room = np.empty(len(self.upper) * min(most, len(features)))
        for start in range(0, len(features), most):
            rows = slice(start, start + most)
            a = _block(room, layer, features[rows], y[rows], None if weight is None else weight[rows])
            self.upper = dsyrk(1.0, a, 1.0, self.upper.T, trans=True, lower=True, overwrite_c=True).T
        return self

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(self.width, self.upper + other.upper)

    def take(self, neurons: Any) -> "Gram":
        """Return the accumulator that these distinct neurons alone, in this order, would have made."""
        kept = np.concatenate([np.arange(self.width)[neurons], np.arange(self.width, len(self.upper))])
        taken = self.upper[np.ix_(kept, kept)]
        return Gram(len(kept) - len(self.upper) + self.width, np.triu(_mirrored(taken)))

    def centred(self) -> Centred:
        width, total = self.width, self.total_weight
        sum_h, mean_y = self.upper[:width, width], self.upper[width, width + 1 :] / total
        root = sum_h / np.sqrt(total)
        hh = dger(-1.0, root, root, a=_mirrored(self.upper[:width, :width]).T, overwrite_a=True).T
        return Centred(hh, self.upper[:width, width + 1 :] - np.outer(sum_h, mean_y), sum_h / total, mean_y)


def _block(room: NDArray[Any], layer: Layer, features: Floats, y: Floats, weight: Floats | None) -> NDArray[Any]:
    """Return these rows of A, written to `room` in Fortran order."""
    width = layer.width
    a = room[: (width + 1 + y.shape[1]) * len(y)].reshape(-1, len(y)).T
    layer.into(a[:, :width], features)
    a[:, width] = 1.0
    a[:, width + 1 :] = y
    if weight is not None:
        a *= np.sqrt(weight[:, None], dtype=a.dtype)
    return a


def _mirrored(half: Floats) -> Floats:
    """Return the symmetric matrix, from one that holds each pair of entries on one side only."""
    whole = np.add(half, half.T, order="C")
    np.fill_diagonal(whole, half.diagonal())
    return whole
