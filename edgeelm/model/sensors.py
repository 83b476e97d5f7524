"""What the raw readings say before any network sees them: whether the sensors work, and whether the machine runs.

Raw values are compared in float32, as a device holds them, or in whole counts.
"""

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.part import FLOAT32_MAX, NOT_NEGATIVE, Floats, Ints, Part, Range, Shape, empty

# What a monitor returns in place of a decision. The header has macros of the same names and values.
UNKNOWN, SENSOR_FAULT, STOPPED = -2, -3, -4
NO_CHANNEL = -1

# A channel is quiet below this share of its least range while running. Changes of load seldom reach a factor of 5,
# and a machine that stands is 20 to 100 times quieter than one that runs.
QUIET_SHARE = 0.2
GROSS_LOUDNESS = 2  # times the largest RMS of healthy running, at which a detector alarms at once
LOUDNESS_AT_ALARM = 256  # loudness is counted in these parts of that limit
MOST_LOUDNESS = 2**16 - 1
LEAST_COUNTS = 0.25  # a quiet limit below this is that of a channel so coarse that it may well stand still
LEAST_RMS_COUNTS = 2  # below this, an RMS in counts is mostly rounding
LOUD_STEPS = 16  # below a range of this many steps, samples pile up at its ends just because they are coarse
PILE_SHARE = 0.005  # of a window, which may always sit at one end of its range

LONGEST_RUN = 2**15 - 1  # where the count of equal values stops, so that it fits int16
FEWEST_STUCK = 16  # rows with one value, before which no column is stuck
RUN_MARGIN = 4  # times its longest run of one value in healthy rows, after which a column is stuck


class Extent(NamedTuple):
    """What the monitor measures of each window. Every array is [windows, channels]."""

    range: Floats
    pile: Ints  # the most samples that sit at one end of the range
    ends: Floats  # the range of the window's first or last samples, whichever is less
    rms: Floats

    def of_window(self, index: int) -> "Extent":
        """Return the measures of one of the windows."""
        row = slice(index, index + 1)
        return Extent(self.range[row], self.pile[row], self.ends[row], self.rms[row])


class SensorCheck(NamedTuple):
    """The verdict on each row or window."""

    status: Ints  # 0, SENSOR_FAULT or STOPPED
    channel: Ints  # the faulty channel or column, or NO_CHANNEL
    loudness: Ints  # of the loudest channel, where LOUDNESS_AT_ALARM is a gross fault; 0 if that is not measured

    @classmethod
    def sound(cls, n_rows: int) -> "SensorCheck":
        """Return the verdict on rows in which nothing is looked for."""
        return cls(np.zeros(n_rows, np.int64), np.full(n_rows, NO_CHANNEL), np.zeros(n_rows, np.int64))


def measure(rows: NDArray[np.generic], n_channels: int, end: int = 0) -> Extent:
    """Measure windows of interleaved samples. `end` is the number of samples in each end, or 0 for the whole window."""
    windows = rows.astype(np.float32).reshape(len(rows), -1, n_channels)
    low, high = windows.min(axis=1, keepdims=True), windows.max(axis=1, keepdims=True)
    pile = np.maximum((windows == low).sum(axis=1), (windows == high).sum(axis=1))
    with np.errstate(over="ignore"):
        whole = (high - low)[:, 0]
        ends = np.minimum(np.ptp(windows[:, :end], axis=1), np.ptp(windows[:, -end:], axis=1)) if end else whole
    return Extent(whole.astype(np.float64), pile, ends.astype(np.float64), windows.std(axis=1, dtype=np.float64))


def pile_limit(most: Ints, window: int) -> Ints:
    """Return how many samples may sit at one end of the range, where healthy windows had at most `most` there."""
    return 2 * most + 2 + int(PILE_SHARE * window)


class WindowSensors(Part, kind="window_sensors"):
    """The limits within which each channel of a window comes from a working sensor on a running machine.

    A channel is quiet where the range of the window's first or last `end` samples is below `quiet`, so that a window
    in which the machine stops or starts counts as quiet too. An `end` of 0 means the whole window. If every channel
    is quiet but still shows noise, the machine has stopped. Any other quiet channel is a sensor fault, and so is one
    that does not move at all, unless it `rests` in every stop, as a tachometer does.

    A channel is clipped where its range is above `loud` and more than `pile` samples sit at one end of it.

    A detector also has `loudest`, the largest RMS of healthy running, or 0 where that is not known.
    """

    quiet: Annotated[Floats, Shape("channels"), NOT_NEGATIVE]
    loud: Annotated[Floats, Shape("channels"), NOT_NEGATIVE]
    pile: Annotated[Ints, Shape("channels"), Range(1, 2**31 - 1)]
    end: Annotated[int, NOT_NEGATIVE] = 0
    rests: tuple[int, ...] = ()
    loudest: Annotated[Floats, Shape("channels", optional=True), NOT_NEGATIVE] = empty(0)

    def check(self) -> None:
        self.require(set(self.rests) <= set(range(len(self))), "the channels that rest must exist")

    def __len__(self) -> int:
        return len(self.pile)

    def in_counts(self, per_unit: Floats, window: int) -> "WindowSensors":
        """Return the limits in whole counts, which may be coarser than the samples of training.

        There, `loudest` is the root of a window's summed squares at which it is a gross fault.
        """
        quiet, loud = (np.minimum(values * per_unit, 2**16) for values in (self.quiet, self.loud))
        quiet = np.where(quiet >= LEAST_COUNTS, np.ceil(quiet), 0)
        counted = replace(self, quiet=quiet, loud=np.maximum(np.floor(loud), LOUD_STEPS))
        if not self.loudest.size:
            return counted
        rms = np.clip(self.loudest * per_unit, LEAST_RMS_COUNTS, 2**15)
        return replace(counted, loudest=np.ceil(GROSS_LOUDNESS * rms * math.sqrt(window)) * (self.loudest > 0))

    def loudness(self, rms: Floats) -> Ints:
        """Return each channel's RMS in parts of the gross limit."""
        if not self.loudest.size:
            return np.zeros(rms.shape, np.int64)
        limits = np.where(self.loudest > 0, GROSS_LOUDNESS * self.loudest, np.inf)
        return np.minimum(np.minimum(rms, FLOAT32_MAX) / limits * LOUDNESS_AT_ALARM, MOST_LOUDNESS).astype(np.int64)

    def loudness_of_counts(self, rows: Floats) -> Ints:
        """Return the same from windows of counts, for limits from `in_counts`, exactly as the header computes it."""
        if not self.loudest.size:
            return np.zeros((len(rows), len(self)), np.int64)
        windows = rows.astype(np.int64).reshape(len(rows), -1, len(self))
        means = np.trunc(windows.mean(axis=1, keepdims=True)).astype(np.int64)
        squares = ((windows - means) ** 2).sum(axis=1)
        roots = np.sqrt(squares).astype(np.int64)  # exact, as the sums stay far below 2**52
        limits = self.loudest.astype(np.int64)
        return np.minimum(roots * LOUDNESS_AT_ALARM // np.maximum(limits, 1), MOST_LOUDNESS) * (limits > 0)

    def judge(self, extent: Extent, loudness: Ints) -> SensorCheck:
        """Return the verdict on windows, given their measures and each channel's loudness."""
        quiet = extent.ends < self.quiet
        clipped = (extent.range > self.loud) & (extent.pile > self.pile)
        dead = quiet & (extent.range == 0) & ~np.isin(np.arange(len(self)), self.rests)
        runs = np.any(~quiet & (self.quiet > 0), axis=1)
        stopped = np.any(quiet & (extent.range > 0), axis=1) & ~runs & ~dead.any(axis=1)
        faulty = np.any(quiet | clipped, axis=1) & ~stopped
        channel = np.where(dead.any(axis=1), dead.argmax(axis=1), (quiet | clipped).argmax(axis=1))
        status = STOPPED * stopped + SENSOR_FAULT * faulty
        # A sensor that dies or jumps to its rail makes one large step, which is no vibration.
        return SensorCheck(status, np.where(faulty, channel, NO_CHANNEL), (loudness * ~quiet).max(axis=1))


def run_lengths(rows: Floats, before: Floats, run_before: Ints) -> Ints:
    """Return for how many rows each value has stayed the same, bit for bit. `before` is the row ahead of these."""
    bits = np.vstack([before, rows]).astype(np.float32).view(np.uint32)
    place = np.arange(len(rows))[:, None]
    began = np.maximum.accumulate(np.where(bits[1:] != bits[:-1], place, -run_before), axis=0)
    return np.minimum(place - began + 1, LONGEST_RUN)


class RowSensors(Part, kind="row_sensors"):
    """The limits of a table's working sensors.

    A column is stuck, at a rail or elsewhere, once it has kept one value for `stuck` rows; never, if that is 0.
    """

    stuck: Annotated[Ints, Shape("columns"), Range(0, LONGEST_RUN)]

    def __len__(self) -> int:
        return len(self.stuck)

    def judge(self, runs: Ints, n_healthy: int) -> SensorCheck:
        """Return the verdict on rows, given their `run_lengths`.

        A column is not watched if its limit is over half of the `n_healthy` rows that it comes from: it is a switch.
        """
        stuck = (runs >= self.stuck) & (self.stuck > 0) & (2 * self.stuck <= n_healthy)
        faulty = stuck.any(axis=1)
        channel = np.where(faulty, stuck.argmax(axis=1), NO_CHANNEL)
        return SensorCheck(np.where(faulty, SENSOR_FAULT, 0), channel, np.zeros(len(runs), np.int64))
