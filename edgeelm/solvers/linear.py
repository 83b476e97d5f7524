"""A linear model of many features, and the ranking of those features by what they are worth to it.

A regression is ridge. A classifier is the linear discriminant with the same penalty, which shrinks the covariance
within its classes towards the identity. Both solve (RᵀR + I/C) W = B:

- For a regression, R is the centred features and B is RᵀY.
- For a classifier, R is each row less the mean of its class, and B holds those means.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.model import Floats, Ints
from edgeelm.solvers.ridge import solve_penalised

# These three were chosen on 16 public sets of recordings.
ROWS_A_FEATURE = 0.25  # a feature adds as much to the penalty as this many rows
RANKING_SHRINKAGE = 0.3
SURVIVING = 0.75  # of the features, in each round of elimination


class Price(NamedTuple):
    """A price that a group of features pays once, for as long as any of them is kept."""

    group: Ints  # of each feature
    amount: Floats  # of each group

    def of(self, features: Ints) -> float:
        """Return what these features pay together."""
        is_paid = np.bincount(self.group[features], minlength=len(self.amount)) > 0
        return float(self.amount[is_paid].sum())


class LinearSystem:
    """The equations of a linear model on some rows, which can be solved for many values of C.

    With fewer rows than features, they are solved through the smaller matrix RRᵀ, by Woodbury's identity.
    """

    def __init__(self, z: NDArray[np.floating], y: Floats, weight: Floats, classifies: bool) -> None:
        self.classifies, self.total_weight = classifies, weight.sum()
        self.mean_y = weight @ y / self.total_weight
        self.mean = (weight / self.total_weight).astype(z.dtype) @ z
        self.residuals = z - self.mean
        weighted_y = weight[:, None] * y
        self.right: Floats = (self.residuals.T @ weighted_y.astype(z.dtype)).astype(np.float64)
        if classifies:
            class_weight = weighted_y.sum(axis=0)
            self.right /= np.where(class_weight > 0, class_weight, 1)
            self.residuals -= self.right.T.astype(z.dtype)[y.argmax(axis=1)]
        self.residuals *= np.sqrt(weight)[:, None].astype(z.dtype)
        self.gram = self._gram()

    @property
    def is_wide(self) -> bool:
        return self.residuals.shape[1] > len(self.residuals)

    def weights(self, C: float) -> Floats:
        """Return W, as [features, outputs]."""
        if not self.is_wide:
            return solve_penalised(self.gram, self.right, C)
        by_row = solve_penalised(self.gram, self.residuals @ self.right.astype(self.residuals.dtype), C)
        return C * (self.right - self.residuals.T @ by_row.astype(self.residuals.dtype))

    def solve(self, C: float) -> tuple[Floats, Floats]:
        """Return the weights and the intercept. A classifier's outputs are log odds."""
        weights = self.weights(C)
        if not self.classifies:
            return weights, self.mean_y - self.mean @ weights
        weights *= self.total_weight  # RᵀR is a sum over the rows, and a covariance is their mean
        prior = np.log(np.maximum(self.mean_y, 1e-9))
        intercept = prior - (weights * self.right).sum(axis=0) / 2 - self.mean @ weights
        # Adding one number to every class changes no answer, and the smallest weights lose least when rounded.
        return weights - weights.mean(axis=1, keepdims=True), intercept - intercept.mean()

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop the other features from the equations."""
        was_wide, dropped = self.is_wide, self.residuals[:, ~kept]
        self.residuals, self.right, self.mean = self.residuals[:, kept], self.right[kept], self.mean[kept]
        if self.is_wide:
            self.gram -= dropped @ dropped.T
        elif was_wide:
            self.gram = self._gram()
        else:
            self.gram = self.gram[np.ix_(kept, kept)]

    def _gram(self) -> Floats:
        rows = self.residuals.T if self.is_wide else self.residuals
        return (rows.T @ rows).astype(np.float64)


def shrinking_C(shrinkage: float, weight: Floats, n_features: int) -> float:
    """Return the C that adds `shrinkage` to the variance of each standardised feature, and more if they are many."""
    return float(1 / (shrinkage * weight.mean() * (len(weight) + ROWS_A_FEATURE * n_features)))


def ranking(
    z: NDArray[np.floating], y: Floats, weight: Floats, prices: Sequence[Price], plentiful: NDArray[np.bool_]
) -> Ints:
    """Return every column of z, the most worth for its price first. Prices are shares of what may be spent.

    Each round solves ridge and drops the features that cost most for their worth, which is their squared weights. A
    feature bears each shared price in proportion to its worth, so a poor group goes as a whole. Once those that are
    left cost no more than 1, there is nothing to save, and worth alone counts. Ridge serves for classes too, because a
    discriminant gives its largest weights to the classes that are easiest to tell apart.

    While the features that `plentiful` marks cost more than 1 by themselves, only they are dropped. Among thousands of
    them, a few others would seem to be worth little, however well they do once there is room for no more than a few.
    """

    def are_too_dear(features: Ints) -> bool:
        return sum(price.of(features) for price in prices) > 1

    system = LinearSystem(z, y, weight, classifies=False)
    alive, dropped = np.arange(z.shape[1]), []
    while len(alive) > 1:
        weights = system.weights(shrinking_C(RANKING_SHRINKAGE, weight, len(alive)))
        worth = (weights**2).sum(axis=1) + 1e-100
        dearness = 1 / worth
        if are_too_dear(alive):
            shares = [amount[group[alive]] / np.bincount(group[alive], worth)[group[alive]] for group, amount in prices]
            dearness = np.sum(shares, axis=0)
        ranked = np.argsort(dearness, kind="stable")
        crowd = alive[plentiful[alive]]
        if len(crowd) > 1 and are_too_dear(crowd):
            ranked = ranked[plentiful[alive[ranked]]]
        poorest = ranked[int(SURVIVING * len(ranked)) :]
        dropped.append(alive[poorest])
        kept = ~np.isin(np.arange(len(alive)), poorest)
        system.keep(kept)
        alive = alive[kept]
    return np.concatenate([alive, *dropped[::-1]])
