"""The `ranges` family: the extremes of a channel, its mean deviation and its roughness."""

import numpy as np

from edgeelm.features.base import FAINT, LOUDNESS, ChannelFamily, Signal
from edgeelm.features.fixed_point import ONE, log2, log_of, log_sum
from edgeelm.features.integer import LEVEL, LOG, IntegerFamily, IntegerSignal, row_sums
from edgeelm.model.part import Floats, Ints


class Ranges(ChannelFamily, kind="ranges"):
    """The extremes, the mean distance from the mean, and the mean step between samples beside that distance.

    The last grows with the rate of zero crossings, but smoothly, so every back end gives the same answer.
    """

    code_bytes = 180
    work_a_sample = 18
    names = ("minimum", "maximum", "log mean deviation", "roughness")
    loudness = (0, 1, 2)
    resolution = np.array([1.0, 1.0, LOUDNESS, 0.1])

    def apply(self, signal: Signal) -> Floats:
        shape, least = signal.shape, FAINT + signal.silence_floor
        ends = signal.mean + signal.size * np.column_stack([shape.min(axis=1), shape.max(axis=1)])
        deviation = np.abs(shape).mean(axis=1, keepdims=True) + least
        step = np.abs(np.diff(shape)).sum(axis=1, keepdims=True) / shape.shape[1] + least
        return np.hstack([ends, np.log(deviation * signal.size), np.log(step / deviation)])


class IntegerRanges(IntegerFamily[Ranges], of=Ranges):
    units = (LEVEL, LEVEL, LOG, LOG)

    @property
    def log_of_one(self) -> int:
        """The logarithm of a sum of magnitudes, for a mean of 1."""
        return int(log_of(float(self.window) * ONE))

    def apply(self, signal: IntegerSignal) -> Ints:
        ends = signal.as_level(np.column_stack([signal.counts.min(axis=1), signal.counts.max(axis=1)]))
        least = log_sum(log_of(FAINT), signal.log_floor)
        sums = (row_sums(np.abs(values)) for values in (signal.shape, np.diff(signal.shape)))
        deviation, step = (log_sum(log2(total) - self.log_of_one, least) for total in sums)
        return np.hstack([ends, deviation + signal.log_size, step - deviation])
