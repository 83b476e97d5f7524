"""The `stats` family: the mean, RMS, peak, crest factor, skew and kurtosis of a channel."""

import numpy as np

from edgeelm.features.base import LOUDNESS, ChannelFamily, Signal
from edgeelm.features.fixed_point import ONE, ONE_BITS, log2, log_of, log_sum, ratio
from edgeelm.features.integer import HALF_LOG, LEVEL, LOG, RATIO, IntegerFamily, IntegerSignal, row_sums
from edgeelm.model.part import Floats, Ints


class Stats(ChannelFamily, kind="stats"):
    """Statistics of a window's level and shape.

    RMS and peak are measured about the mean. The kurtosis of Gaussian noise is 3.
    """

    code_bytes = 310
    work_a_sample = 24
    names = ("mean", "log RMS", "log peak", "crest factor", "skew", "kurtosis")
    loudness = (1, 2)
    resolution = np.array([1.0, LOUDNESS, LOUDNESS, 0.1, 0.1, 0.1])

    def apply(self, signal: Signal) -> Floats:
        squares = signal.shape**2
        power = squares.mean(axis=1, keepdims=True) + signal.silence_floor
        third, fourth = ((squares * other).mean(axis=1, keepdims=True) for other in (signal.shape, squares))
        log_peak = np.log(signal.size)
        log_rms = log_peak + np.log(power) / 2
        return np.hstack([signal.mean, log_rms, log_peak, power**-0.5, third / power**1.5, fourth / power**2])


class IntegerStats(IntegerFamily[Stats], of=Stats):
    units = (LEVEL, HALF_LOG, LOG, RATIO, RATIO, RATIO)

    @property
    def log_of_one(self) -> int:
        """The logarithm of a sum of products, for a mean of 1."""
        return int(log_of(float(self.window) * ONE**2))

    def apply(self, signal: IntegerSignal) -> Ints:
        shape, squares = signal.shape, signal.shape**2 >> ONE_BITS
        power = log_sum(log2(row_sums(shape**2)) - self.log_of_one, signal.log_floor)
        crest = ratio(np.ones_like(power), power >> 1)
        skew = ratio(row_sums(squares * shape), self.log_of_one + power + (power >> 1))
        kurtosis = ratio(row_sums(squares**2), self.log_of_one + 2 * power)
        return np.hstack([signal.mean, 2 * signal.log_size + power, signal.log_size, crest, skew, kurtosis])
