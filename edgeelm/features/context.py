"""The slow readings that come with a window, such as a temperature or the load, passed on as features."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from edgeelm.features.base import FEATURE_WORK, FamilyOptions, JointFamily, SharedCost, Signal, limits_of
from edgeelm.features.integer import COUNT_BITS, FeatureUnit, IntegerFamily
from edgeelm.model.part import NOT_NEGATIVE, POSITIVE, Floats, Ints, Shape

LEAST_CHANGE = 0.01  # of a reading's range in training, or of its size if it never changed


class Context(JointFamily, kind="context"):
    """The values at `positions` of a row's context, as they are. `least_change` is the resolution of each."""

    code_bytes = 40
    is_given = True
    names: Annotated[tuple[str, ...], Shape("readings", nonempty=True)]
    positions: Annotated[Ints, Shape("readings"), NOT_NEGATIVE]
    least_change: Annotated[Floats, Shape("readings"), POSITIVE]

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        ranges, sizes = np.ptp(layout.context, axis=0), np.abs(layout.context).max(axis=0)
        least = LEAST_CHANGE * np.where(ranges > 0, ranges, np.where(sizes > 0, sizes, 1))
        names = tuple(column.name for column in layout.inputs.context)
        return cls(names, np.arange(len(names)), np.maximum(least, 1e-30))

    @property
    def sources(self) -> Ints:
        return np.zeros((len(self.names), 0), dtype=np.int64)

    @property
    def resolution(self) -> Floats:
        return self.least_change

    def fits(self, n_channels: int, n_context: int) -> bool:
        return bool(self.positions.max() < n_context)

    def trusted(self, low: Floats, high: Floats, n_channels: int) -> tuple[Floats, Floats]:
        return limits_of(np.isin(np.arange(len(low)), n_channels + self.positions), low, high)

    def costs(self, window: int) -> list[SharedCost]:
        return [SharedCost.of_groups(np.arange(len(self.names)), 0, FEATURE_WORK / 2)]

    def names_for(self, channels: list[str]) -> list[str]:
        return list(self.names)

    def keeping(self, features: Ints) -> Self:
        names = tuple(self.names[i] for i in features)
        return replace(self, names=names, positions=self.positions[features], least_change=self.least_change[features])

    def apply(self, windows: Floats, signal: Signal, context: Floats) -> Floats:
        return context[:, self.positions]


class IntegerContext(IntegerFamily[Context], of=Context):
    """The integer form of the context, which comes in counts as the samples do."""

    @property
    def units(self) -> list[FeatureUnit]:
        assert self.context_scale
        scale = self.context_scale
        return [FeatureUnit(2.0**-COUNT_BITS / scale.per_unit[i], scale.zero[i]) for i in self.family.positions]

    def apply_jointly(self, windows: Ints, log_silence: Ints, context: Ints) -> Ints:
        return context[:, self.family.positions] << COUNT_BITS
