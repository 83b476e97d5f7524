"""The `orders` family: how far each fault frequency stands out of the spectrum, at the speed of this very window.

Each channel is first reduced to at most two short lines, with one point for each block of samples. The plain line is
the mean of each block. The envelope is the size of what is left when a moving average is taken away: the ringing that
each impact sets off. Only these lines and a few sums are needed, so a device can make them as the samples arrive.

An order's score is the natural logarithm of the peak at its frequency over the level of the spectrum around it. It
does not depend on the gain, the mounting or the machine, so it is judged against one fixed number.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import UsageError
from edgeelm.features.base import (
    FAINT,
    LOUDNESS,
    SILENCE,
    FamilyOptions,
    JointFamily,
    SharedCost,
    Signal,
    WindowFeatures,
    limits_of,
)
from edgeelm.features.fixed_point import OCTAVE, ONE, exp2, log2, log_of, log_sum, short_fft_power
from edgeelm.features.integer import LOG, MAX_WINDOW, FeatureUnit, IntegerFamily
from edgeelm.model.inputs import LEAST_COUNT
from edgeelm.model.part import POSITIVE, SAMPLE_RATE, Floats, Ints, Range, Shape, float32
from edgeelm.model.shaft import Order, Shaft
from edgeelm.wording import quoted

NO_CAUSE = -1

# How an order is scored.
STANDS_OUT = 1.3  # a peak 3.7 times its surroundings. Noise alone scores 0.3, give or take 0.3
N_HARMONICS = 3  # of an order in the envelope, since impacts are short. A hum is judged by its own frequency alone
SLIP = 1 / 32  # how far a frequency may lie from where it is expected: balls slip, and a stated speed is rough
MISS_PENALTY = 4.0  # what a peak loses for each bin that it lies beyond that, so that the score has no steps
SURROUNDINGS = 2.0  # orders on either side of a peak
LEAST_SHARE = 0.1  # of the channel's power that a hum must hold, since every machine has some unbalance
BY_SHARE = STANDS_OUT - math.log(2 * LEAST_SHARE) / 2  # the score of a hum whose amplitude equals the RMS
RESOLUTION = 0.2  # of a score, which noise moves by more

# Floors under the logarithms and the divisions. Below them, rounding would show.
DEPTH = 2.0**-11  # of a line's farthest point, in its spectrum
LEAST_MODULATION = 2.0**-6  # of the envelope's mean

# How the lines are laid out.
SMOOTHING_HZ = 2000  # one over the length of the moving average. Housings ring above 1 kHz, and shafts hum below
MOST_SMOOTHING, MOST_BLOCK = 64, 1024  # samples, so that the sum of a block of the envelope fits 32 bits
POINTS_A_CYCLE = 2.5  # of the highest frequency in training
HIGHEST = 0.45  # of a line's rate: the highest frequency that is looked at, where the speed has risen since
HUM_HEADROOM = 2  # times the speed of training that the plain line follows, as it has no lower harmonic to keep
LEAST_TURNS = 4  # of the shaft in a window, and cycles of each order, to tell an order from the shaft's harmonics
LEAST_BINS_APART = 2  # between two orders, which is half the width of a peak
LEAST_POINTS, USUAL_POINTS, MOST_POINTS = 32, 1024, 16384  # of a line; the usual is taken where no speed is known
N_PARTS = 8  # in which a device keeps a reduced window. The monitor looks for stops in the first and the last

# What the integer C costs, in instructions of a Cortex-M0. `benchmarks/orders.py` measures the whole.
SUMS_WORK, ENVELOPE_WORK = 13, 17  # for each sample
POINT_WORK, BUTTERFLY_WORK, BIN_WORK = 60, 42, 150
SUMS_BYTES = 28  # of one channel in one part


class Line(NamedTuple):
    """One reduced form of a channel, and the orders that are looked for in its spectrum."""

    is_envelope: bool
    block: int  # samples a point
    skipped: int  # points at the start, in which the moving average would reach back before the window
    n_points: int  # after those
    orders: Ints  # positions among the family's
    multiples: Floats  # of the shaft's speed, as [orders, harmonics]
    rate: float  # points a second

    @property
    def n_fft(self) -> int:
        return 1 << (self.n_points - 1).bit_length()

    @property
    def bins(self) -> Ints:
        """The bins that count. The lowest hold what is left of the mean."""
        return np.arange(math.ceil(2 * self.n_fft / self.n_points), self.n_fft // 2)

    @property
    def bins_an_order(self) -> float:
        """The bins from one order to the next, at 1 rpm."""
        return self.n_fft / self.rate / 60

    @property
    def fastest(self) -> Floats:
        """The speed from which each harmonic is too high for the line, and is left out."""
        return float32(HIGHEST * self.rate * 60 / self.multiples)

    @property
    def taper(self) -> Floats:
        return np.sin(np.pi * (np.arange(self.n_points) + 0.5) / self.n_points) ** 2


class Orders(JointFamily, kind="orders"):
    """For each channel, the score of each order. With `levels`, the log RMS and the log envelope follow those.

    The speed is the first value of the context. A score is 0 where nothing stands out, and where the speed is too low
    for the window or too high for the line. The moving average has `smoothing` samples.
    """

    code_bytes = 2600
    is_given = True
    orders: Annotated[tuple[Order, ...], Shape("orders", nonempty=True)]
    n_channels: Annotated[int, POSITIVE]
    window: int
    sample_rate: Annotated[float, SAMPLE_RATE]
    smoothing: Annotated[int, Range(2, MOST_SMOOTHING)]
    envelope_block: Annotated[int, Range(1, MOST_BLOCK)]
    plain_block: Annotated[int, POSITIVE]
    levels: bool = False

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        """Choose the longest blocks that resolve the orders at the speeds of training, or refuse with what would."""
        shaft, window, rate = layout.inputs.shaft, layout.inputs.window, layout.inputs.sample_rate
        if not (shaft and shaft.orders):
            raise UsageError("The orders features need --orders or --bearing, and the speed: --rpm or --rpm-from.")
        if not rate:
            raise UsageError("Orders are frequencies, and the data has no clock or sample rate. Add --sample-rate HZ.")
        _require_resolved(shaft, window, rate)
        envelope, plain = (_block(shaft, in_envelope, window, rate) for in_envelope in (True, False))
        smoothing = min(2 ** round(math.log2(rate / SMOOTHING_HZ)), 1 << envelope.bit_length() - 1, MOST_SMOOTHING)
        n_channels = layout.windows.shape[2]
        return cls(shaft.orders, n_channels, window, rate, max(2, smoothing), envelope, plain, layout.levels)

    def check(self) -> None:
        self.require(self.smoothing.bit_count() == 1, "its smoothing must be a power of two")
        sized = all(LEAST_POINTS // 2 <= line.n_points <= MOST_POINTS for line in self.lines)
        self.require(sized, "its lines have too few or too many points")

    @cached_property
    def lines(self) -> list[Line]:
        """The envelope and then the plain line, each only if something is read from it."""
        lines = []
        for is_envelope, block in ((True, self.envelope_block), (False, self.plain_block)):
            own = np.flatnonzero([order.in_envelope == is_envelope for order in self.orders])
            if len(own) or (is_envelope and self.levels):
                skipped = -(-self.smoothing // block) if is_envelope else 0
                harmonics = np.arange(1.0, 1 + (N_HARMONICS if is_envelope else 1))
                multiples = np.outer([self.orders[i].multiple for i in own], harmonics)
                n_points, rate = self.window // block - skipped, self.sample_rate / block
                lines.append(Line(is_envelope, block, skipped, n_points, own, multiples, rate))
        return lines

    @property
    def slowest(self) -> float:
        """The speed above which a window holds enough turns. It leaves room for a speed that is stated roughly."""
        return float(float32((1 - SLIP) * _turns_needed(self.orders) * 60 * self.sample_rate / self.window))

    @property
    def fastest(self) -> float:
        """The speed below which every order is followed."""
        return float(min(line.fastest[:, 0].min() for line in self.lines if len(line.orders)))

    @property
    def width(self) -> int:
        """The features of one channel."""
        return len(self.orders) + 2 * self.levels

    @property
    def divides_evenly(self) -> bool:
        """Whether each part of the window holds whole blocks, so that a device can move on by whole parts."""
        return all(self.window % (N_PARTS * line.block) == 0 for line in self.lines)

    @property
    def n_parts(self) -> int:
        return N_PARTS if self.divides_evenly else 1

    @property
    def reduced_bytes(self) -> int:
        """The RAM of a reduced window, whose parts are aligned to eight bytes."""
        part = SUMS_BYTES + 2 * sum(self.window // self.n_parts // line.block for line in self.lines)
        return self.n_parts * self.n_channels * (part + -part % 8)

    @property
    def reduction_work(self) -> int:
        """The instructions that reduce one channel of a window."""
        return (SUMS_WORK + ENVELOPE_WORK * self.lines[0].is_envelope) * self.window

    @property
    def reach(self) -> int:
        return self.window

    @property
    def sources(self) -> Ints:
        return np.repeat(np.arange(self.n_channels), self.width)[:, None]

    @property
    def resolution(self) -> Floats:
        return np.where(self.is_loudness, LOUDNESS, RESOLUTION)

    @property
    def is_loudness(self) -> NDArray[np.bool_]:
        return np.tile(np.arange(self.width) >= len(self.orders), self.n_channels)

    @property
    def table_bytes(self) -> int:
        tapers = sum(line.n_points for line in self.lines)
        return tapers + max(line.n_fft for line in self.lines) // 2 + 12 * N_HARMONICS * len(self.orders)

    @property
    def scratch_bytes(self) -> int:
        return 2 * max(line.n_fft for line in self.lines) + 4 * self.width

    def fits(self, n_channels: int, n_context: int) -> bool:
        return n_channels == self.n_channels and n_context > 0

    def trusted(self, low: Floats, high: Floats, n_channels: int) -> tuple[Floats, Floats]:
        """Return no limits for the samples unless their levels are read, and the speeds that are followed."""
        lowest, highest = limits_of((np.arange(len(low)) < n_channels) & self.levels, low, high)
        lowest[n_channels], highest[n_channels] = self.slowest, self.fastest
        return lowest, highest

    def costs(self, window: int) -> list[SharedCost]:
        work = self.reduction_work
        for line in self.lines:
            turns = line.n_points * HIGHEST / line.multiples.max(initial=1.0)
            work += POINT_WORK * line.n_points
            work += BUTTERFLY_WORK * line.n_fft // 4 * (line.n_fft.bit_length() - 2)
            work += round(BIN_WORK * line.multiples.size * 2 * SURROUNDINGS * turns)
        return [SharedCost.of_groups(self.sources[:, 0], 0, work)]

    def names_for(self, channels: list[str]) -> list[str]:
        names = [f"order {order.name}" for order in self.orders]
        if self.levels:
            names += ["log RMS", "log envelope"]
        return [f"{channel} {name}" for channel in channels for name in names]

    def keeping(self, features: Ints) -> Self:
        self.require(len(features) == len(self.resolution), "it is kept whole, so that any order can be named")
        return self

    def causes(self, features: NDArray[Any], threshold: float = STANDS_OUT) -> Ints:
        """Return for each row of this family's features the position of the order that stands out, or NO_CAUSE.

        An order of the envelope comes before any hum, which a machine may well have had from new.
        """
        scores = features.reshape(len(features), self.n_channels, self.width)[:, :, : len(self.orders)].max(axis=1)
        causes = np.full(len(scores), NO_CAUSE)
        for line in reversed(self.lines):
            if len(line.orders):
                own = scores[:, line.orders]
                causes = np.where(own.max(axis=1) > threshold, line.orders[own.argmax(axis=1)], causes)
        return causes

    def apply(self, windows: Floats, signal: Signal, context: Floats) -> Floats:
        shapes, sizes = signal.shape.reshape(-1, self.window), signal.size.reshape(-1, 1)
        speeds = np.repeat(np.abs(context[:, 0]), self.n_channels)[:, None, None]
        rms = np.sqrt(np.mean(shapes**2, axis=1, keepdims=True))
        features = np.zeros((len(shapes), self.width))
        for line in self.lines:
            samples = np.abs(_ringing(shapes, self.smoothing)) / self.smoothing if line.is_envelope else shapes
            points = _block_sums(samples, line) / line.block
            mean = points.mean(axis=1, keepdims=True)
            least = FAINT + (LEAST_MODULATION * mean if line.is_envelope else rms)
            size = np.abs(points - mean).max(axis=1, keepdims=True) + least
            peaks, scores = self._compared(line, (points - mean) / size, speeds)
            if not line.is_envelope:
                by_share = peaks + np.log(size / least)[:, :, None] + BY_SHARE
                scores = np.minimum(scores, by_share)
            elif self.levels:
                features[:, -2:] = np.log(sizes * np.hstack([rms, mean]) + SILENCE)
            # A harmonic counts for no more than the order itself, since it may be one of another fault or of the shaft.
            used = (speeds > self.slowest) & (speeds < line.fastest)
            total = (np.minimum(scores, scores[:, :, :1]) * used).sum(axis=2)
            features[:, line.orders] = np.maximum(total, 0) / np.maximum(used.sum(axis=2), 1)
        return features.reshape(len(windows), -1)

    def _compared(self, line: Line, points: Floats, speeds: Floats) -> tuple[Floats, Floats]:
        """Return the log peak at each harmonic, and its height over its surroundings: [rows, orders, harmonics]."""
        spectra = np.fft.rfft(points * line.taper, line.n_fft)[:, line.bins] * (4 / line.n_points)
        logs = np.log(spectra.real**2 + spectra.imag**2 + DEPTH**2)[:, None, None] / 2
        spacing = (np.minimum(np.maximum(speeds, self.slowest), line.fastest) * line.bins_an_order)[..., None]
        centres = spacing * line.multiples[..., None]
        distances = np.abs(line.bins - centres)
        peaks = (logs - MISS_PENALTY * np.maximum(distances - SLIP * centres - 0.5, 0)).max(axis=3)
        weights = np.clip(SURROUNDINGS * spacing + 2 * SLIP * centres - distances, 0, 1)
        return peaks, peaks - (weights * logs).sum(axis=3) / np.maximum(weights.sum(axis=3), 1)


def orders_in(stage: WindowFeatures) -> Orders | None:
    return next((family for family in stage.families if isinstance(family, Orders)), None)


def _ringing(samples: NDArray[Any], length: int) -> NDArray[Any]:
    """Return, as each sample arrives, `length` times the middle one of the latest `length`, less the sum of those."""
    padded = np.pad(samples, ((0, 0), (length, 0)))
    totals = padded.cumsum(axis=1)
    return length * padded[:, length // 2 : -(length // 2)] - (totals[:, length:] - totals[:, :-length])


def _block_sums(samples: NDArray[Any], line: Line) -> NDArray[Any]:
    used = samples[:, line.skipped * line.block : (line.skipped + line.n_points) * line.block]
    return used.reshape(len(samples), line.n_points, line.block).sum(axis=2)


def _turns_needed(orders: tuple[Order, ...]) -> float:
    turns = LEAST_TURNS / min(1.0, *(order.multiple for order in orders))
    for in_envelope in (True, False):
        gaps = np.diff(sorted(order.multiple for order in orders if order.in_envelope == in_envelope))
        turns = max(turns, LEAST_BINS_APART / max(gaps.min(initial=np.inf), 1e-9))
    return turns


def _require_resolved(shaft: Shaft, window: int, rate: float) -> None:
    ordered = sorted(shaft.orders, key=lambda order: (order.in_envelope, order.multiple))
    for low, high in pairwise(ordered):
        if low.in_envelope == high.in_envelope and high.multiple <= (1 + SLIP) * low.multiple:
            raise UsageError(
                f"The orders {quoted(low.name)} and {quoted(high.name)} lie within {SLIP:.0%} of each other, so no "
                "window tells them apart. Give one order for both, with --orders."
            )
    # An envelope needs at least two samples for each of its points.
    hardest = max(shaft.orders, key=lambda order: order.multiple * (1 + order.in_envelope))
    samples_a_turn = POINTS_A_CYCLE * hardest.multiple * (1 + hardest.in_envelope)
    if rate < (needed := samples_a_turn * shaft.fastest / 60):
        raise UsageError(
            f"At {shaft.fastest:g} rpm the order {quoted(hardest.name)} is {hardest.multiple * shaft.fastest / 60:.4g} "
            f"Hz, which {rate:g} samples a second cannot resolve. Sample at {math.ceil(needed):,} Hz or more."
        )
    turns = _turns_needed(shaft.orders)
    needed = max(turns * (60 * rate / shaft.slowest if shaft.slowest else 2 * samples_a_turn), 2 * LEAST_POINTS)
    if window < needed:
        held = f"holds {window / rate * shaft.slowest / 60:.2g} turns at {shaft.slowest:g} rpm"
        raise UsageError(
            f"A window of {window:,} samples {held if shaft.slowest else 'is too short'}, and these orders need "
            f"{turns:.3g} turns to be told apart. Use --window {1 << math.ceil(math.log2(needed))}, or at least "
            f"{math.ceil(needed)}." + " Or sample more slowly, which integers need." * (needed > MAX_WINDOW)
        )


def _block(shaft: Shaft, in_envelope: bool, window: int, rate: float) -> int:
    """Return the samples for each point of a line. A length that divides each part of the window is preferred."""
    highest = max((order.multiple for order in shaft.orders if order.in_envelope == in_envelope), default=0.0)
    points_a_turn = POINTS_A_CYCLE * highest * (N_HARMONICS if in_envelope else HUM_HEADROOM)
    if shaft.fastest:
        n_points = points_a_turn * window / rate * shaft.fastest / 60
    else:  # the lines then follow the same speeds, from the slowest that the window allows to at least twice that
        densest = max(order.multiple * (N_HARMONICS if order.in_envelope else HUM_HEADROOM) for order in shaft.orders)
        n_points = points_a_turn * max(USUAL_POINTS / (POINTS_A_CYCLE * densest), 2 * _turns_needed(shaft.orders))
    longest = int(window / max(n_points, LEAST_POINTS) + 1e-9)
    longest = min(max(2, longest), MOST_BLOCK) if in_envelope else max(1, longest)
    if window // longest > MOST_POINTS:
        raise UsageError(
            f"A window of {window:,} samples holds far more turns than these orders need. "
            f"Use --window {1 << (MOST_POINTS * longest).bit_length() - 1} or less."
        )
    shorter = range(longest, max(longest // 2, in_envelope), -1)
    even = (block for block in shorter if window % (N_PARTS * block) == 0 and window // block <= MOST_POINTS)
    return next(even, longest)


MANTISSA_BITS = 11  # of a point of the envelope, whose other five bits are a shift to the left
SPARE_BITS = 15 - MANTISSA_BITS  # by which the largest mantissa is shifted up, to fill int16
BIN_BITS = 8  # after the point, in a position among the bins and in the logarithm of a bin's power
WEIGHT_BITS = 4  # in the weight of a bin among the surroundings
SPACING_BITS = 16  # more, in what multiplies the speed to give a position
SCORE = FeatureUnit(math.log(2) / 2 / 2**BIN_BITS)


def in_steps(score: float) -> int:
    """Return a difference of natural logarithms of amplitudes as the integer form holds it."""
    return round(score / SCORE.step)


class IntegerOrders(IntegerFamily[Orders], of=Orders):
    """The integer form of the orders. Each point of a line takes 16 bits."""

    @property
    def units(self) -> list[FeatureUnit]:
        return [LOG if is_level else SCORE for is_level in self.family.is_loudness]

    @property
    def speed_gain(self) -> float:
        assert self.context_scale
        return float(self.context_scale.per_unit[0])

    @property
    def slowest(self) -> int:
        return int(min(self.family.slowest * self.speed_gain, -LEAST_COUNT))

    def harmonics(self, line: Line) -> Ints:
        """Return for each harmonic the speed in counts from which it is left out, and what multiplies that speed to
        give its position and the reach of its surroundings. The shape is [orders, harmonics, 3].
        """
        unit = line.bins_an_order / self.speed_gain * 2 ** (BIN_BITS + SPACING_BITS)
        fastest = np.minimum(np.ceil(line.fastest * self.speed_gain), 1 - LEAST_COUNT)
        factors = np.rint([unit * line.multiples, unit * (SURROUNDINGS + 2 * SLIP * line.multiples)])
        return np.stack([fastest, *np.minimum(factors, 2**31 - 1)], axis=2).astype(np.int64)

    def taper(self, line: Line) -> Ints:
        half = np.rint((2**15 - 1) * line.taper[: -(-line.n_points // 2)]).astype(np.int64)
        return np.r_[half, half[: line.n_points // 2][::-1]]

    def shift(self, line: Line) -> int:
        """Return the bits that the sum of a block of the plain line drops, to fit int16."""
        return (line.block - 1).bit_length()

    def log_point(self, line: Line) -> int:
        """Return the logarithm of a point, for samples of one count."""
        gain = self.family.smoothing if line.is_envelope else 1 / 2 ** self.shift(line)
        return int(log_of(line.block * gain))

    def depth(self, line: Line) -> int:
        return round((DEPTH * ONE * line.n_points / line.n_fft) ** 2)

    def share_offset(self, line: Line) -> int:
        """Return what turns the logarithm of a bin's power, for a line as large as the RMS, into the score by share."""
        return in_steps(BY_SHARE - math.log(ONE * line.n_points / line.n_fft))

    def apply_jointly(self, windows: Ints, log_silence: Ints, context: Ints) -> Ints:
        family = self.family
        samples = windows.transpose(0, 2, 1).reshape(-1, self.window)
        speeds = np.repeat(np.abs(context[:, 0]), family.n_channels)[:, None, None]
        totals, squares = (values.sum(axis=1, keepdims=True) for values in (samples, samples**2))
        log_rms = (log2(self.window * squares - totals**2) >> 1) - log_of(self.window)
        features = np.zeros((len(samples), family.width), dtype=np.int64)
        for line in family.lines:
            if line.is_envelope:
                sums = _block_sums(np.abs(_ringing(samples, family.smoothing)), line)
                shifts = np.maximum(np.frexp(sums)[1].astype(np.int64) - MANTISSA_BITS, 0)
                top = shifts.max(axis=1, keepdims=True)
                points = sums >> shifts << SPARE_BITS >> top - shifts
            else:
                points = _block_sums(samples, line) >> self.shift(line)
            mean = points.sum(axis=1, keepdims=True) // line.n_points
            log_line_rms = log_sum(log_rms + self.log_point(line), -3 * OCTAVE)  # a constant window has one too
            least = mean // round(1 / LEAST_MODULATION) if line.is_envelope else exp2(log_line_rms)
            size = np.abs(points - mean).max(axis=1, keepdims=True) + least + 1
            tapered = ((points - mean) * ((1 << 29) // size) >> 15) * self.taper(line) >> 15
            peaks, scores = self._compared(line, tapered, speeds)
            if not line.is_envelope:
                over_rms = 2 * (log2(size) - log_line_rms) >> 16 - BIN_BITS
                scores = np.minimum(scores, peaks + over_rms[:, :, None] + self.share_offset(line))
            elif family.levels:
                log_envelope = log2(mean) + (top - SPARE_BITS) * OCTAVE - self.log_point(line)
                silence = np.tile(log_silence, len(windows))[:, None]
                features[:, -2:] = log_sum(np.hstack([log_rms, log_envelope]), silence) - silence + log_of(SILENCE)
            used = (speeds > self.slowest) & (speeds < self.harmonics(line)[:, :, 0])
            total = (np.minimum(scores, scores[:, :, :1]) * used).sum(axis=2)
            features[:, line.orders] = np.maximum(total, 0) // np.maximum(used.sum(axis=2), 1)
        return features.reshape(len(windows), -1)

    def _compared(self, line: Line, tapered: Ints, speeds: Ints) -> tuple[Ints, Ints]:
        power = short_fft_power(np.pad(tapered, ((0, 0), (0, line.n_fft - line.n_points))), line.bins)
        logs = log2(power + self.depth(line))[:, None, None] >> 16 - BIN_BITS
        centres, reaches = ((speeds * self.harmonics(line)[:, :, i] >> SPACING_BITS)[..., None] for i in (1, 2))
        distances = np.abs((line.bins << BIN_BITS) - centres)
        misses = np.maximum(distances - centres // round(1 / SLIP) - 2 ** (BIN_BITS - 1), 0)
        heights = logs - (misses * in_steps(MISS_PENALTY) >> BIN_BITS)
        peaks = np.where(distances < reaches, heights, 0).max(axis=3, initial=0)
        weights = np.clip(reaches - distances, 0, 1 << BIN_BITS) >> BIN_BITS - WEIGHT_BITS
        return peaks, peaks - (weights * logs).sum(axis=3) // np.maximum(weights.sum(axis=3), 1)
