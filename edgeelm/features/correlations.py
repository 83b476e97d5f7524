"""The `correlations` family, whose features each read two channels."""

from dataclasses import replace
from itertools import combinations
from typing import Annotated, Self

import numpy as np

from edgeelm.errors import UsageError
from edgeelm.features.base import FEATURE_WORK, FamilyOptions, JointFamily, SharedCost, Signal
from edgeelm.features.fixed_point import log2, log_of, log_sum, ratio
from edgeelm.features.integer import RATIO, FeatureUnit, IntegerFamily
from edgeelm.model.part import Floats, Ints, Shape

FARTHEST_PAIR = 8  # channels apart; beyond it the pairs would grow with the square of the channels
PAIR_WORK = 28  # instructions for each sample, with a share of those for the channels' own variances


class Correlations(JointFamily, kind="correlations"):
    """Pearson's correlation between the two channels of each pair, and 0 if either is constant."""

    code_bytes = 570
    pairs: Annotated[Ints, Shape("pairs", 2, nonempty=True)]

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        if (n_channels := layout.windows.shape[2]) < 2:
            raise UsageError("The correlations features need two channels, and these windows have one.")
        return cls(np.array([(a, b) for a, b in combinations(range(n_channels), 2) if b - a <= FARTHEST_PAIR]))

    @property
    def sources(self) -> Ints:
        return self.pairs

    @property
    def resolution(self) -> Floats:
        return np.full(len(self.pairs), 0.1)

    @property
    def scratch_bytes(self) -> int:
        return 4 * len(np.unique(self.pairs))

    def costs(self, window: int) -> list[SharedCost]:
        return [SharedCost.of_groups(np.arange(len(self.pairs)), 2, PAIR_WORK * window + 3 * FEATURE_WORK)]

    def names_for(self, channels: list[str]) -> list[str]:
        return [f"{channels[a]} correlation with {channels[b]}" for a, b in self.pairs]

    def keeping(self, features: Ints) -> Self:
        return replace(self, pairs=self.pairs[features])

    def apply(self, windows: Floats, signal: Signal, context: Floats) -> Floats:
        shapes = signal.shape
        scaled = shapes / np.sqrt((shapes**2).mean(axis=2, keepdims=True) + signal.silence_floor)
        return (scaled @ scaled.transpose(0, 2, 1))[:, self.pairs[:, 0], self.pairs[:, 1]] / shapes.shape[2]


class IntegerCorrelations(IntegerFamily[Correlations], of=Correlations):
    """The integer form of the correlations. The covariances are of the counts themselves, and exact."""

    @property
    def units(self) -> list[FeatureUnit]:
        return [RATIO] * len(self.family.pairs)

    def apply_jointly(self, windows: Ints, log_silence: Ints, context: Ints) -> Ints:
        totals, (a, b) = windows.sum(axis=1), self.family.pairs.T
        products = (windows.transpose(0, 2, 1).astype(np.float64) @ windows).astype(np.int64)
        covariances = self.window * products - totals[:, :, None] * totals[:, None]
        powers = log_sum(log2(covariances.diagonal(axis1=1, axis2=2)), 2 * (log_silence + log_of(self.window)))
        return ratio(covariances[:, a, b], powers[:, a] + powers[:, b] >> 1)
