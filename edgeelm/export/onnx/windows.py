"""Window features. Between the split and the join, tensors are [batch, channels, ...]."""

import operator
from functools import reduce, singledispatch
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edgeelm import features
from edgeelm.export.onnx.stages import Tensor, concat, emit
from edgeelm.features import Orders, WindowFeatures, orders, spectra
from edgeelm.features.base import FAINT, SILENCE, Family
from edgeelm.features.conv import CONV_DEPTH
from edgeelm.features.counts import TAPS
from edgeelm.features.slices import SLICE_DEPTH
from edgeelm.features.trend import SIDES
from edgeelm.model import Floats, Ints
from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT


class SignalTensors(NamedTuple):
    """The raw samples, and the tensors of `features.base.Signal`."""

    window: int
    n_channels: int
    context: Tensor  # [batch, readings], if the model has any
    samples: Tensor
    mean: Tensor
    size: Tensor
    log_size: Tensor
    shape: Tensor
    silence_floor: Tensor

    def of_channels(self, channels: list[int]) -> "SignalTensors":
        if len(channels) == self.n_channels:
            return self
        return SignalTensors(self.window, len(channels), self.context, *(x.take(channels, axis=1) for x in self[3:]))

    def in_units(self, shape: Tensor) -> Tensor:
        return shape * self.size + self.mean

    def steps(self, count: int) -> Tensor:
        """Return the magnitudes of the steps to the first `count` samples. The first is 0."""
        earlier = concat(self.shape.between(0, 1, 2), self.shape, axis=2).between(0, count, 2)
        return (self.shape.between(0, count, 2) - earlier).abs()


@emit.register
def _window_features(stage: WindowFeatures, x: Tensor) -> Tensor:
    """Compute the features family by family, and then pick the outputs in their order."""
    signal, parts, count = _split(stage, x), [], 0
    starts: dict[tuple[int, Family], int] = {}
    for family in stage.channel_families:
        channels, size = [use.channel for use in stage.uses if use.family is family], len(family.resolution)
        parts.append(_family(family, signal.of_channels(channels)).reshape(0, len(channels) * size))
        starts |= {(channel, family): count + i * size for i, channel in enumerate(channels)}
        count += len(channels) * size
    parts += [_family(family, signal).reshape(0, len(family.resolution)) for family in stage.joint_families]
    joint = count + np.arange(stage.n_out - len(stage.picks))
    order = np.concatenate([*(starts[use.channel, use.family] + use.features for use in stage.uses), joint])
    outputs = concat(*parts, axis=1)
    if not np.array_equal(order, np.arange(count + len(joint))):
        outputs = outputs.take(order, axis=1)
    if trend := stage.trend:
        above = signal.context.take(np.repeat(trend.positions, len(SIDES)), axis=1) - trend.knots.ravel()
        outputs -= (above * (np.tile(SIDES, len(trend.positions)) * 1.0)).relu() @ trend.slopes.T
    return outputs


def _split(stage: WindowFeatures, x: Tensor) -> SignalTensors:
    context = x
    if stage.n_context:
        end = stage.n_in - stage.n_context
        x, context = x.between(0, end, 1), x.between(end, stage.n_in, 1)
    samples = x.reshape(0, stage.window, stage.n_channels).op("Transpose", perm=[0, 2, 1])
    first = samples.take([0], axis=2)
    # The mean as a float32 near it and a small remainder, so that a large offset cancels exactly.
    pivot = first + (samples - first).mean()
    around = samples - pivot
    shift = around.mean()
    centred, unit = around - shift, x.graph.const(stage.unit[:, None])
    mean = pivot - stage.level[:, None] + shift
    # Dividing comes first: OpenVINO fuses a factor by channel into the reduction before it, and gets batches wrong.
    scaled = centred / unit
    size = scaled.abs().max() + SILENCE
    shape, floor = scaled / size, (x.graph.const(SILENCE) / size).square()
    return SignalTensors(stage.window, stage.n_channels, context, samples, mean / unit, size, size.log(), shape, floor)


@singledispatch
def _family(family: Family, signal: SignalTensors) -> Tensor:
    raise NotImplementedError(f"{type(family).__name__} has no ONNX. Register it with {__name__}._family.")


@_family.register
def _stats(family: features.Stats, signal: SignalTensors) -> Tensor:
    squares = signal.shape.square()
    power = squares.mean() + signal.silence_floor
    rms = power.sqrt()
    skew = (squares * signal.shape).mean() / (power * rms)
    kurtosis = squares.square().mean() / power.square()
    return concat(
        signal.mean, signal.log_size + rms.log(), signal.log_size, rms.op("Reciprocal"), skew, kurtosis, axis=2
    )


@_family.register
def _ranges(family: features.Ranges, signal: SignalTensors) -> Tensor:
    least = signal.silence_floor + FAINT
    highest, below = (x.max() for x in (signal.shape, -signal.shape))
    ends = signal.in_units(concat(-below, highest, axis=2))
    deviation, step = ((sizes.mean() + least).log() for sizes in (signal.shape.abs(), signal.steps(signal.window)))
    return concat(ends, deviation + signal.log_size, step - deviation, axis=2)


@_family.register
def _slices(family: features.Slices, signal: SignalTensors) -> Tensor:
    parts = [signal.shape.between(start, end, 2) for start, end in pairwise(family.edges)]
    means = [part.mean() for part in parts]
    powers = [(part - mean).square().mean() for part, mean in zip(parts, means, strict=True)]
    least = signal.silence_floor + SLICE_DEPTH
    deviations = (concat(*powers, axis=2) + least).log() * 0.5
    slope = signal.shape @ family.ramp(signal.window)[:, None]
    levels = signal.in_units(concat(*means, axis=2))
    deviations += signal.log_size
    rise = slope * signal.size
    last = signal.in_units(signal.shape.between(signal.window - 1, signal.window, 2))
    return concat(levels, deviations, rise, last, axis=2)


@_family.register
def _bands(family: features.Bands, signal: SignalTensors) -> Tensor:
    power = _band_powers(family, signal.shape, family.starts).mean(axes=[2], keepdims=0)
    shares, total = _log_shares(power, family.n_bands, signal.silence_floor + spectra.LEAST_POWER)
    return concat(shares, total + (signal.log_size + signal.log_size), axis=2)


@_family.register
def _spectrogram(family: features.Spectrogram, signal: SignalTensors) -> Tensor:
    n_segments, count = len(family.starts), family.n_stretches
    levels = (_band_powers(family, signal.shape, family.starts) + spectra.FRAME_DEPTH).log()
    segments = signal.shape.abs().take(np.add.outer(family.starts, np.arange(family.span)), axis=2)
    loudness = segments.mean().reshape(0, 0, 1, n_segments) + FAINT
    shares = loudness / (loudness.mean() * float(n_segments))
    after = shares @ (count * np.triu(np.ones((n_segments, n_segments))))
    before = after - shares * float(count)
    # About their mean, so that the weights' rounding is not magnified.
    centre = shares @ levels
    around, cuts = levels - centre, np.arange(float(count))[:, None]
    means = ((after - cuts).clip(0, 1) - (before - cuts).clip(0, 1)) @ around + centre
    return concat(means, (shares @ around.square() + spectra.LEAST_SPREAD).sqrt(), axis=2)


@_family.register
def _envelope(family: features.Envelope, signal: SignalTensors) -> Tensor:
    envelope = signal.steps(family.block * family.span).reshape(0, 0, family.span, family.block).mean(keepdims=0)
    variation = (envelope - envelope.mean()) / (envelope.mean() + FAINT)
    power = _band_powers(family, variation, np.array([0])).reshape(0, 0, family.n_bands)
    return concat(*_log_shares(power, family.n_bands, power.graph.const(spectra.LEAST_MODULATION)), axis=2)


def _log_shares(power: Tensor, n_bands: int, least: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logarithm of each band's share of the power, and that of the whole."""
    total = power @ np.ones((n_bands, 1)) + least
    return (power / total + spectra.BAND_DEPTH).log(), total.log()


def _band_powers(family: spectra.Spectral, lines: Tensor, starts: Ints) -> Tensor:
    """Return [batch, channels, segments, bands] from [batch, channels, samples]."""
    powers, bins = _power_spectra(lines, starts, family.taper, family.n_fft)
    return powers @ (np.pad(family.triangles, ((0, family.n_fft), (0, 0)))[bins] * len(family.starts))


def _power_spectra(lines: Tensor, starts: Ints, taper: Floats, n_fft: int) -> tuple[Tensor, Ints]:
    """Return [batch, channels, segments, bins], by Cooley–Tukey with two factors, and which bins those are.

    The FFT is made of matrix products: every runtime has those, and they round well. Sample n is `inner` · a + b and
    bin k is c + `outer` · d, for a, c below `outer` and b, d below `inner`.
    """
    outer = 1 << (n_fft.bit_length() - 1) // 2
    inner = n_fft // outer
    a, b, d = np.arange(outer), np.arange(inner), np.arange(inner // 2 + 1)
    n, k = np.add.outer(b, inner * a), np.add.outer(a, outer * d).ravel()
    tapered = lines.take(starts[:, None, None] + np.minimum(n, len(taper) - 1), axis=2) * np.pad(taper, (0, n_fft))[n]
    real, imaginary = (tapered @ part for part in _turns(a, a, outer))
    cos, sin = _turns(b, a, n_fft)
    twiddled = concat(real * cos - imaginary * sin, real * sin + imaginary * cos, axis=3)
    pairs = twiddled.op("Transpose", perm=[0, 1, 2, 4, 3])
    cos, sin = _turns(b, d, inner)
    real, imaginary = pairs @ np.vstack([cos, -sin]), pairs @ np.vstack([sin, cos])
    return (real.square() + imaginary.square()).reshape(0, 0, 0, len(k)), k


def _turns(rows: np.ndarray, columns: np.ndarray, period: int) -> tuple[Floats, Floats]:
    angles = -2 * np.pi * np.outer(rows, columns) / period
    return np.cos(angles), np.sin(angles)


@_family.register
def _conv(family: features.Conv, signal: SignalTensors) -> Tensor:
    lines = signal.shape.reshape(-1, 1, signal.window)
    squares = [
        lines.op("Conv", kernels[:, None], dilations=[int(dilation)]).square()
        for kernels, dilation in zip(family.kernels, family.dilations, strict=True)
    ]

    def floored(pooled: list[Tensor]) -> Tensor:
        by_channel = concat(*pooled, axis=1).reshape(-1, signal.n_channels, family.n_kernels)
        return by_channel + (signal.silence_floor + CONV_DEPTH)

    power, peak = floored([each.mean() for each in squares]), floored([each.max() for each in squares])
    overall = power.mean()
    ratios = concat(power / overall, peak / power, axis=2)
    return concat(ratios.log() * 0.5, overall.log() * 0.5 + signal.log_size, axis=2)


@_family.register
def _correlations(family: features.Correlations, signal: SignalTensors) -> Tensor:
    scaled = signal.shape / (signal.shape.square().mean() + signal.silence_floor).sqrt()
    return (scaled.take(family.pairs[:, 0], axis=1) * scaled.take(family.pairs[:, 1], axis=1)).mean()


@_family.register
def _counts(family: features.Counts, signal: SignalTensors) -> Tensor:
    exact = (signal.samples - family.scale.zero[:, None]) * family.scale.per_unit[:, None]
    counts, parts = exact.clip(LEAST_COUNT, MOST_COUNT).op("Round"), []
    for run in family.runs:
        line = reduce(operator.add, [counts.take([channel], axis=1) for channel in run.channels])
        if run.divisor > 1:
            line = (line * (1 / run.divisor)).op("Floor")
        if run.padded:
            line = line.take(np.pad(np.arange(signal.window), TAPS // 2 * run.dilation, mode="edge"), axis=2)
        # Each feature gets its own copy of its kernel. The smallest response is the largest of the negated kernel.
        kernels, slots = np.nonzero(family.slots[run.kernels])
        weights = family.weights[run.kernels][kernels, None]
        is_share = slots < family.limits.shape[1]
        sliding = {"dilations": [run.dilation], "strides": [family.step]}
        if is_share.any():
            # A response less its threshold is a whole number, so clipping it to 0 and 1 compares them.
            limits = family.limits[run.kernels][kernels[is_share], slots[is_share]]
            parts.append(line.op("Conv", weights[is_share], -1.0 * limits, **sliding).clip(0, 1).mean())
        if not is_share.all():
            signs = np.where(slots[~is_share] == family.limits.shape[1], 1.0, -1.0)[:, None]
            parts.append(line.op("Conv", weights[~is_share] * signs[:, None], **sliding).max() * signs)
    computed = np.lexsort((~family.is_share, family.run_of[family.kernel_of]))
    return concat(*parts, axis=1).take(np.argsort(computed), axis=1)


@_family.register
def _context(family: features.Context, signal: SignalTensors) -> Tensor:
    return signal.context.take(family.positions, axis=1)


@_family.register
def _orders(family: Orders, signal: SignalTensors) -> Tensor:
    speed = signal.context.between(0, 1, 1).abs().reshape(0, 1, 1)
    rms = signal.shape.square().mean().sqrt()
    scores, levels = [], []
    for line in family.lines:
        samples, start = signal.shape, line.skipped * line.block
        if line.is_envelope:
            samples, start = _ringing(signal, family.smoothing), start - (family.smoothing - 1)
        blocks = samples.between(start, start + line.n_points * line.block, 2)
        points = blocks.reshape(0, 0, line.n_points, line.block).mean(keepdims=0)
        mean = points.mean()
        if line.is_envelope and family.levels:
            levels.append((concat(rms, mean, axis=2) * signal.size + SILENCE).log())
        if len(line.orders):
            least = (mean * orders.LEAST_MODULATION if line.is_envelope else rms) + FAINT
            scores.append(_line_scores(family, line, points - mean, least, speed))
    computed = np.concatenate([line.orders for line in family.lines])
    return concat(concat(*scores, axis=2).take(computed.argsort(), axis=2), *levels, axis=2)


def _ringing(signal: SignalTensors, length: int) -> Tensor:
    """Return the size of what a moving average leaves, from the first sample at which it is full."""
    kernel = np.full((1, 1, length), -1 / length)
    kernel[0, 0, length // 2 - 1] += 1
    rest = signal.shape.reshape(-1, 1, signal.window).op("Conv", kernel).abs()
    return rest.reshape(-1, signal.n_channels, signal.window - length + 1)


def _line_scores(family: Orders, line: orders.Line, centred: Tensor, least: Tensor, speed: Tensor) -> Tensor:
    """Return the score of each of a line's orders, as [batch, channels, orders]."""
    size = centred.abs().max() + least
    powers, bins = _power_spectra(centred / size, np.array([0]), line.taper * 4 / line.n_points, line.n_fft)
    logs = (powers.take(bins.argsort()[line.bins], axis=3) + orders.DEPTH**2).log() * 0.5
    peaks, heights = _heights(family, line, logs, speed)
    n_orders, n_harmonics = line.multiples.shape
    if line.is_envelope:
        first = heights.take(np.repeat(np.arange(n_orders) * n_harmonics, n_harmonics), axis=2)
    else:
        first = peaks + ((size / least).log() + orders.BY_SHARE)
    capped = heights - (heights - first).relu()
    slowest, fastest = speed.graph.const(family.slowest), speed.graph.const(line.fastest.ravel())
    used = _exceeds(speed, slowest) * _exceeds(fastest, speed)
    by_order = np.repeat(np.eye(n_orders), n_harmonics, axis=0)
    return ((capped * used) @ by_order).relu() / (used @ by_order).clip(1, n_harmonics)


def _heights(family: Orders, line: orders.Line, logs: Tensor, speed: Tensor) -> tuple[Tensor, Tensor]:
    """Return the peak at each harmonic and its height over its surroundings, as [batch, channels, harmonics].

    The speed sets a weight for every bin, so the graph has the same shape at any speed.
    """
    followed = speed.clip(family.slowest, max(family.slowest, line.fastest.max())).reshape(0, 1, 1, 1)
    spacing, multiples = followed * line.bins_an_order, line.multiples.reshape(-1, 1)
    distances = (spacing * multiples - 1.0 * line.bins).abs()
    near = spacing * (orders.SLIP * multiples) + 0.5
    peaks = (logs - (distances - near).relu() * orders.MISS_PENALTY).max(keepdims=0)
    weights = (spacing * (orders.SURROUNDINGS + 2 * orders.SLIP * multiples) - distances).clip(0, 1)
    surroundings = (logs * weights).mean(keepdims=0) / weights.mean(keepdims=0).clip(1 / len(line.bins), 1)
    return peaks, peaks - surroundings


def _exceeds(a: Tensor, b: Tensor | float) -> Tensor:
    """Return 1.0 where a > b and otherwise 0.0, with no operator that a small runtime lacks."""
    return ((a - b).clip(0, 1) * 2.0**60).clip(0, 1)


def cause_ranks(stage: WindowFeatures, family: Orders, x: Tensor) -> Tensor:
    """Return [batch, 1 + orders], whose largest value is that of the cause, or the first where there is none."""
    n_orders = len(family.orders)
    scores = _orders(family, _split(stage, x)).between(0, n_orders, 2).max(axes=[1], keepdims=0)
    excess = (scores - orders.STANDS_OUT).relu()
    # No score reaches 100, so an order of the envelope that stands out comes before any hum.
    priority = x.graph.const([100.0 * order.in_envelope for order in family.orders])
    return (excess + _exceeds(excess, 0.0) * priority) @ np.eye(n_orders, 1 + n_orders, 1)
