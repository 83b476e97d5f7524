"""Each feature family in integers: the reference that its template in export/templates/i16 matches bit for bit.

Those that come from an FFT are in `integer_spectra.py`. No sum can overflow in a window of up to MAX_WINDOW samples.
"""

from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.ir.counting import Counts
from edgeelm.ir.feature_families import CONV_DEPTH, SLICE_DEPTH, Conv, Ranges, Slices, Stats
from edgeelm.ir.features import FAINT, SILENCE, Family
from edgeelm.ir.fixed_point import OCTAVE, ONE, ONE_BITS, exp2, log2, log_of, log_sum, ratio
from edgeelm.ir.joint_families import Correlations
from edgeelm.ir.part import Ints

MAX_WINDOW = 1 << 16
COUNT_BITS = 12  # after the point, in a feature that is in counts
EXTREME_BITS = 8  # the same in a kernel's extreme, which can be 12 times as large as a count

F = TypeVar("F", bound=Family)


class Reading(NamedTuple):
    """What one step of an integer feature stands for: a pure number, or counts, perhaps from the channel's level."""

    step: float
    offset: float = 0.0
    in_counts: bool = False
    from_level: bool = False


LOG = Reading(np.log(2) / OCTAVE)
HALF_LOG = Reading(LOG.step / 2)
RATIO = Reading(1 / ONE)
RISE = Reading(2.0**-COUNT_BITS, in_counts=True)
LEVEL = RISE._replace(from_level=True)


class IntegerSignal(NamedTuple):
    """`Signal` in integers, with one row for each window of one channel."""

    counts: Ints
    level: int  # in counts
    mean: Ints  # as a LEVEL
    shape: Ints  # within ±ONE, but for rounding
    log_counts: Ints  # of the size, in counts
    log_size: Ints  # of the size, in units
    log_hush: Ints

    @classmethod
    def of(cls, counts: Ints, level: int, log_silence: int) -> "IntegerSignal":
        """`log_silence` is that of SILENCE, in counts."""
        low, high = counts.min(axis=1, keepdims=True), counts.max(axis=1, keepdims=True)
        mean = (_sum(counts) << ONE_BITS) // counts.shape[1]
        peak = np.maximum((high << ONE_BITS) - mean, mean - (low << ONE_BITS))
        size = log_sum(log2(peak) - ONE_BITS * OCTAVE, log_silence)
        gain = exp2((16 + ONE_BITS) * OCTAVE - size)
        shape = counts * gain - (mean * gain >> ONE_BITS) + 2**15 >> 16
        from_level = (mean >> ONE_BITS - COUNT_BITS) - (level << COUNT_BITS)
        in_units = size - log_silence + log_of(SILENCE)
        return cls(counts, level, from_level, shape, size, in_units, 2 * (log_silence - size))

    def as_level(self, counts: Ints) -> Ints:
        return counts - self.level << COUNT_BITS


class IntegerFamily(Generic[F]):
    """Every feature is within ±2²⁹."""

    forms: ClassVar[dict[type[Family], type["IntegerFamily"]]] = {}

    def __init_subclass__(cls, of: type[Family] | None = None) -> None:
        if of:
            IntegerFamily.forms[of] = cls

    def __init__(self, family: F, window: int) -> None:
        self.family, self.window = family, window

    @property
    def is_possible(self) -> bool:
        """False for a layout that training never makes and the C does not allow for."""
        return True

    @property
    def readings(self) -> list[Reading]:
        raise NotImplementedError

    def apply(self, signal: IntegerSignal) -> Ints:
        """For a family of one channel."""
        raise NotImplementedError

    def apply_jointly(self, windows: Ints, log_silence: Ints) -> Ints:
        """For a family whose features name their channels. `windows` is [windows, samples, channels]."""
        raise NotImplementedError


class IntegerStats(IntegerFamily[Stats], of=Stats):
    @property
    def readings(self) -> list[Reading]:
        return [LEVEL, HALF_LOG, LOG, RATIO, RATIO, RATIO]

    @property
    def log_of_one(self) -> int:
        """Of a sum of products, for a mean of 1."""
        return int(log_of(float(self.window) * ONE**2))

    def apply(self, signal: IntegerSignal) -> Ints:
        shape, squares = signal.shape, signal.shape**2 >> ONE_BITS
        power = log_sum(log2(_sum(shape**2)) - self.log_of_one, signal.log_hush)
        crest = ratio(np.ones_like(power), power >> 1)
        skew = ratio(_sum(squares * shape), self.log_of_one + power + (power >> 1))
        kurtosis = ratio(_sum(squares**2), self.log_of_one + 2 * power)
        return np.hstack([signal.mean, 2 * signal.log_size + power, signal.log_size, crest, skew, kurtosis])


class IntegerRanges(IntegerFamily[Ranges], of=Ranges):
    @property
    def readings(self) -> list[Reading]:
        return [LEVEL, LEVEL, LOG, LOG]

    @property
    def log_of_one(self) -> int:
        """Of a sum of magnitudes, for a mean of 1."""
        return int(log_of(float(self.window) * ONE))

    def apply(self, signal: IntegerSignal) -> Ints:
        ends = signal.as_level(np.column_stack([signal.counts.min(axis=1), signal.counts.max(axis=1)]))
        least = log_sum(log_of(FAINT), signal.log_hush)
        sums = (_sum(np.abs(values)) for values in (signal.shape, np.diff(signal.shape)))
        deviation, step = (log_sum(log2(total) - self.log_of_one, least) for total in sums)
        return np.hstack([ends, deviation + signal.log_size, step - deviation])


class IntegerSlices(IntegerFamily[Slices], of=Slices):
    """The sums are of the counts themselves, and exact."""

    @property
    def is_possible(self) -> bool:
        return self.family.reach == self.window

    @property
    def readings(self) -> list[Reading]:
        return [*[LEVEL] * self.family.n_slices, *[HALF_LOG] * self.family.n_slices, RISE, LEVEL]

    @property
    def log_of_rise(self) -> int:
        """Makes a RISE of the samples' moment about the middle."""
        return int(log_of(max(1, self.window**2 - 1) / 6 * 2 ** (ONE_BITS - COUNT_BITS)))

    def apply(self, signal: IntegerSignal) -> Ints:
        counts, edges = signal.counts, self.family.edges
        sizes = np.diff(edges)
        sums, squares = (np.add.reduceat(values, edges[:-1], axis=1) for values in (counts, counts**2))
        means = ratio(sums - sizes * signal.level, log2(sizes) + (ONE_BITS - COUNT_BITS) * OCTAVE)
        powers = log2(sizes * squares - sums**2) - 2 * (log2(sizes) + signal.log_counts)
        deviations = log_sum(powers, log_sum(log_of(SLICE_DEPTH), signal.log_hush)) + 2 * signal.log_size
        rise = ratio(_sum(counts * (2 * np.arange(self.window) + 1 - self.window)), self.log_of_rise)
        return np.hstack([means, deviations, rise, signal.as_level(counts[:, -1:])])


class IntegerConv(IntegerFamily[Conv], of=Conv):
    MOST_GAIN = 3.5  # of a kernel, at which the square of a response still fits 32 bits

    @property
    def is_possible(self) -> bool:
        return np.abs(self.family.kernels).max() < 1.5 and np.abs(self.kernels).sum(axis=2).max() < self.MOST_GAIN * ONE

    @property
    def readings(self) -> list[Reading]:
        return [HALF_LOG] * len(self.family.names)

    @property
    def kernels(self) -> Ints:
        return np.rint(self.family.kernels * ONE).astype(np.int64)

    def apply(self, signal: IntegerSignal) -> Ints:
        powers, peaks, least = [], [], log_sum(log_of(CONV_DEPTH), signal.log_hush)
        for kernels, dilation in zip(self.kernels, self.family.dilations, strict=True):
            positions = self.window - dilation * (kernels.shape[1] - 1)
            # Whole numbers of this size are exact in float64, where the product is much faster.
            taps = sliding_window_view(signal.shape.astype(np.float64), positions, axis=1)[:, ::dilation]
            squares = ((kernels @ np.ascontiguousarray(taps)).astype(np.int64) >> ONE_BITS) ** 2
            powers.append(log2(squares.sum(axis=2)) - log2(positions))
            peaks.append(log2(squares.max(axis=2)))
        power, peak = (log_sum(np.hstack(logs) - 2 * ONE_BITS * OCTAVE, least) for logs in (powers, peaks))
        overall = power[:, :1]
        for k in range(1, power.shape[1]):
            overall = log_sum(overall, power[:, k : k + 1])
        overall = overall - log_of(power.shape[1])
        return np.hstack([power - overall, peak - power, overall + 2 * signal.log_size])


class IntegerCorrelations(IntegerFamily[Correlations], of=Correlations):
    """The covariances are of the counts themselves, and exact."""

    @property
    def readings(self) -> list[Reading]:
        return [RATIO] * len(self.family.pairs)

    def apply_jointly(self, windows: Ints, log_silence: Ints) -> Ints:
        totals, (a, b) = windows.sum(axis=1), self.family.pairs.T
        products = (windows.transpose(0, 2, 1).astype(np.float64) @ windows).astype(np.int64)
        covariances = self.window * products - totals[:, :, None] * totals[:, None]
        powers = log_sum(log2(covariances.diagonal(axis1=1, axis2=2)), 2 * (log_silence + log_of(self.window)))
        return ratio(covariances[:, a, b], powers[:, a] + powers[:, b] >> 1)


class IntegerCounts(IntegerFamily[Counts], of=Counts):
    """A share is the number of responses above its threshold. The division by their number is left to the scaling."""

    @property
    def _bits(self) -> Ints:
        return np.where(self.family.is_share, COUNT_BITS, EXTREME_BITS)

    @property
    def readings(self) -> list[Reading]:
        family = self.family
        divisors = np.where(family.is_share, family.n_positions(self.window)[family.kernel_of], 1)
        return [Reading(step) for step in 2.0**-self._bits / divisors]

    def apply_jointly(self, windows: Ints, log_silence: Ints) -> Ints:
        return self.family.pooled(windows) << self._bits


def _sum(values: Ints) -> Ints:
    return values.sum(axis=1, keepdims=True)
