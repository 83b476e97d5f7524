"""The accumulator that holds all that least squares needs, however many rows went in."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm, dsyrk

from edgeelm.ir import Floats
from edgeelm.solvers.layer import Layer

BLOCK_BYTES = 512 << 10  # of H at a time: it stays in L2 cache from the product to the update
MIN_BLOCK_ROWS = 512  # below this, wide layers spend their time reading and writing HᵀH


class Centred(NamedTuple):
    """HᵀH and HᵀY about the means, which takes the intercept out of the problem and out of the penalty."""

    hh: Floats
    hy: Floats
    mean_h: Floats
    mean_y: Floats


@dataclass
class Gram:
    """The upper triangle of AᵀA for A = √weight · [H, 1, Y]. Sums over separate rows add and subtract."""

    width: int
    upper: Floats

    @classmethod
    def empty(cls, width: int, n_outputs: int) -> "Gram":
        size = width + 1 + n_outputs
        return cls(width, np.zeros((size, size), order="F"))

    @classmethod
    def of(cls, layer: Layer, features: Floats, y: Floats, weight: Floats | None = None) -> "Gram":
        return cls.empty(layer.width, y.shape[1]).add(layer, features, y, weight)

    @property
    def total_weight(self) -> float:
        return float(self.upper[self.width, self.width])

    def add(self, layer: Layer, features: Floats, y: Floats, weight: Floats | None = None) -> "Gram":
        """Take in more rows, one block of H at a time."""
        size, width = len(self.upper), self.width
        block_rows = max(MIN_BLOCK_ROWS, BLOCK_BYTES // (8 * size))
        # The ones beside the features let the product add b. Both products use SciPy's BLAS, because NumPy
        # brings its own, and two pools of spinning threads slow each other down.
        weights = np.asfortranarray(np.vstack([layer.weights, layer.bias]))
        a = padded = np.empty((0, 0))
        for start in range(0, len(features), block_rows):
            rows = slice(start, start + block_rows)
            if len(y[rows]) != len(a):
                a, padded = np.empty((len(y[rows]), size), order="F"), np.ones((len(y[rows]), len(weights)))
            padded[:, :-1] = features[rows]
            layer.activate(dgemm(1.0, padded.T, weights, trans_a=True, c=a[:, :width], overwrite_c=True))
            a[:, width] = 1.0
            a[:, width + 1 :] = y[rows]
            if weight is not None:
                a *= np.sqrt(weight[rows, None])
            self.upper = dsyrk(1.0, a, beta=1.0, c=self.upper, trans=True, overwrite_c=True)
        return self

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(self.width, self.upper + other.upper)

    def __sub__(self, other: "Gram") -> "Gram":
        return Gram(self.width, self.upper - other.upper)

    def take(self, neurons: Any) -> "Gram":
        """The accumulator that these neurons alone, in this order, would have made."""
        kept = np.concatenate([np.arange(self.width)[neurons], np.arange(self.width, len(self.upper))])
        low, high = np.minimum.outer(kept, kept), np.maximum.outer(kept, kept)
        return Gram(len(kept) - len(self.upper) + self.width, np.asfortranarray(np.triu(self.upper[low, high])))

    def centred(self) -> Centred:
        width, total = self.width, self.total_weight
        sum_h, mean_y = self.upper[:width, width], self.upper[width, width + 1 :] / total
        corner = self.upper[:width, :width]
        hh = corner + corner.T
        np.fill_diagonal(hh, corner.diagonal())
        hh -= np.outer(sum_h, sum_h / total)
        return Centred(hh, self.upper[:width, width + 1 :] - np.outer(sum_h, mean_y), sum_h / total, mean_y)
