"""The `slices` family: how a channel changes over the course of a window."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np

from edgeelm.features.base import FEATURE_WORK, LOUDNESS, ChannelFamily, FamilyOptions, Signal
from edgeelm.features.fixed_point import OCTAVE, ONE_BITS, log2, log_of, log_sum, ratio
from edgeelm.features.integer import COUNT_BITS, HALF_LOG, LEVEL, RISE, FeatureUnit, IntegerFamily, IntegerSignal
from edgeelm.model.part import Floats, Ints, Shape

SLICE_DEPTH = 1e-4  # of the window's peak power: a floor that keeps a silent part's logarithm finite
MAX_SLICES = 8


class Slices(ChannelFamily, kind="slices"):
    """The course of a signal in time: the mean and then the log deviation of each part between two `edges`, the rise
    of the best straight line over the whole window, and the last sample."""

    code_bytes = 430
    work_a_sample = 21
    work_a_feature = 2 * FEATURE_WORK
    edges: Annotated[Ints, Shape("edges")]

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        window = layout.inputs.window
        count = min(window, int(np.clip(window // 8, 2, MAX_SLICES)))
        return cls(np.arange(count + 1) * window // count)

    def check(self) -> None:
        rising = len(self.edges) > 1 and self.edges[0] == 0 and np.all(np.diff(self.edges) > 0)
        self.require(rising, "its edges must rise from 0")

    @property
    def n_slices(self) -> int:
        return len(self.edges) - 1

    @property
    def names(self) -> list[str]:
        parts = [f"part {i + 1}/{self.n_slices}" for i in range(self.n_slices)]
        return [*(f"{part} {what}" for what in ("mean", "log deviation") for part in parts), "slope", "last value"]

    @property
    def loudness(self) -> Sequence[int]:
        return range(self.n_slices, 2 * self.n_slices)

    @property
    def resolution(self) -> Floats:
        return np.r_[np.repeat([0.25, LOUDNESS], self.n_slices), 0.25, 0.25]

    @property
    def reach(self) -> int:
        return int(self.edges[-1])

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.n_slices

    @staticmethod
    def ramp(window: int) -> Floats:
        """Return weights that give the rise over the window."""
        return (np.arange(window) - (window - 1) / 2) * 12 / max(1, window**2 - 1)

    def apply(self, signal: Signal) -> Floats:
        shape, size = signal.shape, signal.size
        parts = np.split(shape, self.edges[1:], axis=1)[:-1]
        means, powers = (np.column_stack([pool(part, axis=1) for part in parts]) for pool in (np.mean, np.var))
        deviations = np.log(size) + np.log(powers + SLICE_DEPTH + signal.silence_floor) / 2
        slope = shape @ self.ramp(shape.shape[1])[:, None]
        return np.hstack([signal.mean + size * means, deviations, size * slope, signal.mean + size * shape[:, -1:]])


class IntegerSlices(IntegerFamily[Slices], of=Slices):
    """The integer form of the slices. The sums are of the counts themselves, and exact."""

    @property
    def is_possible(self) -> bool:
        return self.family.reach == self.window

    @property
    def units(self) -> list[FeatureUnit]:
        return [*[LEVEL] * self.family.n_slices, *[HALF_LOG] * self.family.n_slices, RISE, LEVEL]

    @property
    def log_of_rise(self) -> int:
        """The logarithm of the factor that turns the samples' moment about the middle into a RISE."""
        return int(log_of(max(1, self.window**2 - 1) / 6 * 2 ** (ONE_BITS - COUNT_BITS)))

    def apply(self, signal: IntegerSignal) -> Ints:
        counts, edges = signal.counts, self.family.edges
        sizes = np.diff(edges)
        sums, squares = (np.add.reduceat(values, edges[:-1], axis=1) for values in (counts, counts**2))
        means = ratio(sums - sizes * signal.level, log2(sizes) + (ONE_BITS - COUNT_BITS) * OCTAVE)
        powers = log2(sizes * squares - sums**2) - 2 * (log2(sizes) + signal.log_counts)
        deviations = log_sum(powers, log_sum(log_of(SLICE_DEPTH), signal.log_floor)) + 2 * signal.log_size
        rise = ratio(counts @ (2 * np.arange(self.window) + 1 - self.window)[:, None], self.log_of_rise)
        return np.hstack([means, deviations, rise, signal.as_level(counts[:, -1:])])
