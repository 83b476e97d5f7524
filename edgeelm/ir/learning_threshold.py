"""A detector's threshold, learned from a stream of healthy scores: the reference for kernels/learn_threshold.h."""

import math

import numpy as np

from edgeelm.ir.heads import Detect
from edgeelm.ir.part import Floats

N_BINS = 128
BIN_BITS = 21  # a bin is this many low bits of a float32: a quarter of an octave
LOWEST = 2.0**-10  # of the trained threshold. Lower scores come from an idle machine, and are not counted.
RECENCY = 4  # the n-th score weighs n³, so that those from before the read-out had adapted soon stop counting


class ScoreHistogram:
    def __init__(self, head: Detect, forgetting: float) -> None:
        self.head, self.shares, self.count = head, np.zeros(N_BINS), 0
        self.lowest_bits = int(np.float32(max(head.threshold * LOWEST, 1e-30)).view(np.int32))
        self.needed = math.ceil(1 / head.false_alarm_rate)
        # The histogram remembers from 10 to 100 false alarms.
        self.slowest = float(np.clip(1 - forgetting, head.false_alarm_rate / 100, head.false_alarm_rate / 10))

    def add(self, scores: Floats) -> None:
        above = np.minimum(scores, 1e38).astype(np.float32).view(np.int32).astype(np.int64) - self.lowest_bits
        bins = np.minimum(above[above >= 0] >> BIN_BITS, N_BINS - 1)
        rates = np.maximum(RECENCY / (self.count + RECENCY + np.arange(len(bins))), self.slowest)
        kept = np.cumprod(np.r_[1 - rates, 1.0][::-1])[::-1]
        self.shares = self.shares * kept[0] + np.bincount(bins, rates * kept[1:], N_BINS)
        self.count += len(bins)

    @property
    def threshold(self) -> float:
        """The trained one, until enough scores have come to hold one false alarm."""
        if self.count < self.needed:
            return self.head.threshold
        from_top, wanted = np.cumsum(self.shares[::-1]), self.head.false_alarm_rate * self.shares.sum()
        passed = int(np.searchsorted(from_top, wanted))
        position = N_BINS - 1 - passed + (from_top[passed] - wanted) / self.shares[N_BINS - 1 - passed]
        return float(np.int32(self.lowest_bits + int(position * 2**BIN_BITS)).view(np.float32))
