"""Window features. Between the split and the join, tensors are [batch, channels, ...]."""

from functools import partial, reduce, singledispatch
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgeelm.export.onnx.stages import emit, take
from edgeelm.features import (
    Bands,
    Context,
    Conv,
    Correlations,
    Counts,
    Envelope,
    Orders,
    Ranges,
    Slices,
    Spectrogram,
    Stats,
    WindowFeatures,
    orders,
)
from edgeelm.features.base import FAINT, SILENCE, Family
from edgeelm.features.conv import CONV_DEPTH
from edgeelm.features.counts import TAPS
from edgeelm.features.slices import SLICE_DEPTH
from edgeelm.features.spectra import BAND_DEPTH, FRAME_DEPTH, LEAST_MODULATION, LEAST_POWER, LEAST_SPREAD, Spectral
from edgeelm.features.trend import SIDES
from edgeelm.model import Floats, Ints
from edgeelm.model.activations import Graph
from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT

# ---- An FFT as matrix products: every runtime has those, and they round well.


def band_powers(family: Spectral, graph: Graph, lines: str, starts: Ints) -> str:
    """Return [batch, channels, segments, bands] from [batch, channels, samples]."""
    spectra, bins = _power_spectra(graph, lines, starts, family.taper, family.n_fft)
    triangles = np.pad(family.triangles, ((0, family.n_fft), (0, 0)))[bins] * len(family.starts)
    return graph.op("MatMul", spectra, graph.const(triangles))


def _power_spectra(graph: Graph, lines: str, starts: Ints, taper: Floats, n_fft: int) -> tuple[str, Ints]:
    """Return [batch, channels, segments, bins], by Cooley–Tukey with two factors, and which bins those are.

    Sample n is `inner` · a + b and bin k is c + `outer` · d, for a, c below `outer` and b, d below `inner`.
    """
    outer = 1 << (n_fft.bit_length() - 1) // 2
    inner = n_fft // outer
    a, b, d = np.arange(outer), np.arange(inner), np.arange(inner // 2 + 1)
    n, k = np.add.outer(b, inner * a), np.add.outer(a, outer * d).ravel()
    positions = starts[:, None, None] + np.minimum(n, len(taper) - 1)
    segments = graph.op("Gather", lines, graph.const(positions), axis=2)
    tapered = graph.op("Mul", segments, graph.const(np.pad(taper, (0, n_fft))[n]))

    real, imaginary = (graph.op("MatMul", tapered, graph.const(part)) for part in _turns(a, a, outer))
    cos, sin = map(graph.const, _turns(b, a, n_fft))
    twiddled = (
        graph.op("Sub", graph.op("Mul", real, cos), graph.op("Mul", imaginary, sin)),
        graph.op("Add", graph.op("Mul", real, sin), graph.op("Mul", imaginary, cos)),
    )
    pairs = graph.op("Transpose", graph.op("Concat", *twiddled, axis=3), perm=[0, 1, 2, 4, 3])
    c, s = _turns(b, d, inner)
    parts = [graph.op("MatMul", pairs, graph.const(np.vstack(rows))) for rows in ([c, -s], [s, c])]
    power = graph.op("Add", *(graph.op("Mul", part, part) for part in parts))
    return graph.op("Reshape", power, graph.const([0, 0, 0, len(k)])), k


def _turns(rows: np.ndarray, columns: np.ndarray, period: int) -> tuple[Floats, Floats]:
    angles = -2 * np.pi * np.outer(rows, columns) / period
    return np.cos(angles), np.sin(angles)


class SignalTensors(NamedTuple):
    """The raw samples, and the tensors of `features.base.Signal`."""

    window: int
    n_channels: int
    context: str  # [batch, readings], or nothing
    samples: str
    mean: str
    size: str
    log_size: str
    shape: str
    silence_floor: str

    def of_channels(self, graph: Graph, channels: list[int]) -> "SignalTensors":
        if len(channels) == self.n_channels:
            return self
        return SignalTensors(
            self.window, len(channels), self.context, *(_taken(graph, x, channels, 1) for x in self[3:])
        )


@emit.register
def _window_features(stage: WindowFeatures, graph: Graph, x: str) -> str:
    """Compute the features family by family, and then pick the outputs in their order."""
    signal, parts, count = _split(stage, graph, x), [], 0
    starts: dict[tuple[int, Family], int] = {}
    for family in stage.channel_families:
        channels, size = [use.channel for use in stage.uses if use.family is family], len(family.resolution)
        parts.append(
            _reshaped(graph, _family(family, graph, signal.of_channels(graph, channels)), len(channels) * size)
        )
        starts |= {(channel, family): count + i * size for i, channel in enumerate(channels)}
        count += len(channels) * size
    parts += [_reshaped(graph, _family(each, graph, signal), len(each.resolution)) for each in stage.joint_families]
    joint = count + np.arange(stage.n_out - len(stage.picks))
    order = np.concatenate([*(starts[use.channel, use.family] + use.features for use in stage.uses), joint])
    computed = graph.op("Concat", *parts, axis=1)
    features = computed if np.array_equal(order, np.arange(count + len(joint))) else _taken(graph, computed, order, 1)
    if not (trend := stage.trend):
        return features
    readings = _taken(graph, signal.context, np.repeat(trend.positions, len(SIDES)), 1)
    above = graph.op("Sub", readings, graph.const(trend.knots.ravel()))
    terms = graph.op("Relu", graph.op("Mul", above, graph.const(np.tile(SIDES, len(trend.positions)) * 1.0)))
    return graph.op("Sub", features, graph.op("MatMul", terms, graph.const(trend.slopes.T)))


def _split(stage: WindowFeatures, graph: Graph, x: str) -> SignalTensors:
    context = ""
    if stage.n_context:
        end = stage.n_in - stage.n_context
        x, context = take(graph, x, 0, end), take(graph, x, end, stage.n_in)
    samples = graph.op("Transpose", _reshaped(graph, x, stage.window, stage.n_channels), perm=[0, 2, 1])
    first = graph.op("Gather", samples, graph.const([0]), axis=2)
    # The mean as a float32 near it and a small remainder, so that a large offset cancels exactly.
    pivot = graph.op("Add", first, _mean(graph, graph.op("Sub", samples, first)))
    around = graph.op("Sub", samples, pivot)
    shift = _mean(graph, around)
    centred, unit = graph.op("Sub", around, shift), graph.const(stage.unit[:, None])
    mean = graph.op("Add", graph.op("Sub", pivot, graph.const(stage.level[:, None])), shift)
    # Dividing comes first: OpenVINO fuses a factor by channel into the reduction before it, and gets batches wrong.
    scaled = graph.op("Div", centred, unit)
    size = graph.op("Add", graph.op("ReduceMax", graph.op("Abs", scaled), axes=[-1]), graph.const(SILENCE))
    shape = graph.op("Div", scaled, size)
    silence_floor = _square(graph, graph.op("Div", graph.const(SILENCE), size))
    mean = graph.op("Div", mean, unit)
    return SignalTensors(
        stage.window, stage.n_channels, context, samples, mean, size, graph.op("Log", size), shape, silence_floor
    )


@singledispatch
def _family(family: Family, graph: Graph, signal: SignalTensors) -> str:
    raise NotImplementedError(f"{type(family).__name__} has no ONNX. Register it with {__name__}._family.")


@_family.register
def _stats(family: Stats, graph: Graph, signal: SignalTensors) -> str:
    squares = _square(graph, signal.shape)
    power = graph.op("Add", _mean(graph, squares), signal.silence_floor)
    rms = graph.op("Sqrt", power)
    skew = graph.op("Div", _mean(graph, graph.op("Mul", squares, signal.shape)), graph.op("Mul", power, rms))
    kurtosis = graph.op("Div", _mean(graph, _square(graph, squares)), _square(graph, power))
    log_rms = graph.op("Add", signal.log_size, graph.op("Log", rms))
    return graph.op(
        "Concat", signal.mean, log_rms, signal.log_size, graph.op("Reciprocal", rms), skew, kurtosis, axis=2
    )


@_family.register
def _ranges(family: Ranges, graph: Graph, signal: SignalTensors) -> str:
    least = graph.op("Add", signal.silence_floor, graph.const(FAINT))
    highest, below = (graph.op("ReduceMax", x, axes=[-1]) for x in (signal.shape, graph.op("Neg", signal.shape)))
    ends = _in_units(graph, signal, graph.op("Concat", graph.op("Neg", below), highest, axis=2))
    deviation, step = (
        graph.op("Log", graph.op("Add", _mean(graph, magnitudes), least))
        for magnitudes in (graph.op("Abs", signal.shape), _steps(graph, signal.shape, signal.window))
    )
    logs = graph.op("Add", deviation, signal.log_size), graph.op("Sub", step, deviation)
    return graph.op("Concat", ends, *logs, axis=2)


@_family.register
def _slices(family: Slices, graph: Graph, signal: SignalTensors) -> str:
    parts = [_between(graph, signal.shape, start, end) for start, end in pairwise(family.edges)]
    means = [_mean(graph, part) for part in parts]
    powers = [_mean(graph, _square(graph, graph.op("Sub", *pair))) for pair in zip(parts, means, strict=True)]
    least = graph.op("Add", signal.silence_floor, graph.const(SLICE_DEPTH))
    deviations = _log_root(graph, graph.op("Add", graph.op("Concat", *powers, axis=2), least))
    slope = graph.op("MatMul", signal.shape, graph.const(family.ramp(signal.window)[:, None]))
    return graph.op(
        "Concat",
        _in_units(graph, signal, graph.op("Concat", *means, axis=2)),
        graph.op("Add", deviations, signal.log_size),
        graph.op("Mul", slope, signal.size),
        _in_units(graph, signal, _between(graph, signal.shape, signal.window - 1, signal.window)),
        axis=2,
    )


@_family.register
def _bands(family: Bands, graph: Graph, signal: SignalTensors) -> str:
    power = graph.op("ReduceMean", band_powers(family, graph, signal.shape, family.starts), axes=[2], keepdims=0)
    shares, total = _log_shares(
        graph, power, family.n_bands, graph.op("Add", signal.silence_floor, graph.const(LEAST_POWER))
    )
    overall = graph.op("Add", total, graph.op("Add", signal.log_size, signal.log_size))
    return graph.op("Concat", shares, overall, axis=2)


@_family.register
def _spectrogram(family: Spectrogram, graph: Graph, signal: SignalTensors) -> str:
    n_segments, count = len(family.starts), family.n_stretches
    powers = band_powers(family, graph, signal.shape, family.starts)
    levels = graph.op("Log", graph.op("Add", powers, graph.const(FRAME_DEPTH)))
    segments = _taken(graph, graph.op("Abs", signal.shape), np.add.outer(family.starts, np.arange(family.span)), 2)
    loudness = graph.op("Add", _reshaped(graph, _mean(graph, segments), 0, 1, n_segments), graph.const(FAINT))
    shares = graph.op("Div", loudness, graph.op("Mul", _mean(graph, loudness), graph.const(float(n_segments))))
    after = graph.op("MatMul", shares, graph.const(count * np.triu(np.ones((n_segments, n_segments)))))
    before = graph.op("Sub", after, graph.op("Mul", shares, graph.const(float(count))))
    cuts = graph.const(np.arange(float(count))[:, None])
    passed = (_clipped(graph, graph.op("Sub", time, cuts), 0, 1) for time in (after, before))
    # About their mean, so that the weights' rounding is not magnified.
    centre = graph.op("MatMul", shares, levels)
    around = graph.op("Sub", levels, centre)
    means = graph.op("Add", graph.op("MatMul", graph.op("Sub", *passed), around), centre)
    variance = graph.op("Add", graph.op("MatMul", shares, _square(graph, around)), graph.const(LEAST_SPREAD))
    return graph.op("Concat", means, graph.op("Sqrt", variance), axis=2)


@_family.register
def _envelope(family: Envelope, graph: Graph, signal: SignalTensors) -> str:
    steps = _reshaped(graph, _steps(graph, signal.shape, family.block * family.span), 0, family.span, family.block)
    envelope = graph.op("ReduceMean", steps, axes=[-1], keepdims=0)
    mean = _mean(graph, envelope)
    variation = graph.op("Div", graph.op("Sub", envelope, mean), graph.op("Add", mean, graph.const(FAINT)))
    power = _reshaped(graph, band_powers(family, graph, variation, np.array([0])), 0, family.n_bands)
    return graph.op("Concat", *_log_shares(graph, power, family.n_bands, graph.const(LEAST_MODULATION)), axis=2)


@_family.register
def _conv(family: Conv, graph: Graph, signal: SignalTensors) -> str:
    lines = graph.op("Reshape", signal.shape, graph.const([-1, 1, signal.window]))
    squares = [
        _square(graph, graph.op("Conv", lines, graph.const(kernels[:, None]), dilations=[int(dilation)]))
        for kernels, dilation in zip(family.kernels, family.dilations, strict=True)
    ]

    def pooled(pool: str) -> str:
        joined = graph.op("Concat", *(graph.op(pool, each, axes=[-1]) for each in squares), axis=1)
        by_channel = graph.op("Reshape", joined, graph.const([-1, signal.n_channels, family.n_kernels]))
        return graph.op("Add", by_channel, graph.op("Add", signal.silence_floor, graph.const(CONV_DEPTH)))

    power, peak = pooled("ReduceMean"), pooled("ReduceMax")
    overall = _mean(graph, power)
    ratios = graph.op("Concat", graph.op("Div", power, overall), graph.op("Div", peak, power), axis=2)
    return graph.op(
        "Concat", _log_root(graph, ratios), graph.op("Add", _log_root(graph, overall), signal.log_size), axis=2
    )


@_family.register
def _correlations(family: Correlations, graph: Graph, signal: SignalTensors) -> str:
    rms = graph.op("Sqrt", graph.op("Add", _mean(graph, _square(graph, signal.shape)), signal.silence_floor))
    scaled = graph.op("Div", signal.shape, rms)
    return _mean(graph, graph.op("Mul", *(_taken(graph, scaled, side, 1) for side in family.pairs.T)))


@_family.register
def _counts(family: Counts, graph: Graph, signal: SignalTensors) -> str:
    """Return the features of the counting kernels.

    A response less its threshold is a whole number, so clipping it to 0 and 1 compares them.
    """
    zero, per_unit = (graph.const(values[:, None]) for values in (family.scale.zero, family.scale.per_unit))
    exact = graph.op("Mul", graph.op("Sub", signal.samples, zero), per_unit)
    counts, parts = graph.op("Round", _clipped(graph, exact, LEAST_COUNT, MOST_COUNT)), []
    for run in family.runs:
        line = reduce(partial(graph.op, "Add"), [_taken(graph, counts, [channel], 1) for channel in run.channels])
        if run.divisor > 1:
            line = graph.op("Floor", graph.op("Mul", line, graph.const(1 / run.divisor)))
        if run.padded:
            margin = TAPS // 2 * run.dilation
            line = _taken(graph, line, np.pad(np.arange(signal.window), margin, mode="edge"), 2)
        # Each feature gets its own copy of its kernel. The smallest response is the largest of the negated kernel.
        kernels, slots = np.nonzero(family.slots[run.kernels])
        weights = family.weights[run.kernels][kernels, None]
        is_share = slots < family.limits.shape[1]
        sliding = {"dilations": [run.dilation], "strides": [family.step]}
        if is_share.any():
            limits = family.limits[run.kernels][kernels[is_share], slots[is_share]]
            excess = graph.op("Conv", line, graph.const(weights[is_share]), graph.const(-1.0 * limits), **sliding)
            parts.append(_mean(graph, _clipped(graph, excess, 0, 1)))
        if not is_share.all():
            signs = np.where(slots[~is_share] == family.limits.shape[1], 1.0, -1.0)[:, None]
            responses = graph.op("Conv", line, graph.const(weights[~is_share] * signs[:, None]), **sliding)
            parts.append(graph.op("Mul", graph.op("ReduceMax", responses, axes=[-1]), graph.const(signs)))
    computed = np.lexsort((~family.is_share, family.run_of[family.kernel_of]))
    return _taken(graph, graph.op("Concat", *parts, axis=1), np.argsort(computed), 1)


@_family.register
def _context(family: Context, graph: Graph, signal: SignalTensors) -> str:
    return _taken(graph, signal.context, family.positions, 1)


@_family.register
def _orders(family: Orders, graph: Graph, signal: SignalTensors) -> str:
    speed = _reshaped(graph, graph.op("Abs", take(graph, signal.context, 0, 1)), 1, 1)
    rms = graph.op("Sqrt", _mean(graph, _square(graph, signal.shape)))
    scores, levels = [], []
    for line in family.lines:
        samples, start = signal.shape, line.skipped * line.block
        if line.is_envelope:
            samples, start = _ringing(graph, signal, family.smoothing), start - (family.smoothing - 1)
        blocks = _between(graph, samples, start, start + line.n_points * line.block)
        points = graph.op("ReduceMean", _reshaped(graph, blocks, 0, line.n_points, line.block), axes=[-1], keepdims=0)
        mean = _mean(graph, points)
        if line.is_envelope and family.levels:
            in_units = graph.op("Mul", graph.op("Concat", rms, mean, axis=2), signal.size)
            levels.append(graph.op("Log", graph.op("Add", in_units, graph.const(SILENCE))))
        if len(line.orders):
            least = graph.op("Mul", mean, graph.const(orders.LEAST_MODULATION)) if line.is_envelope else rms
            least = graph.op("Add", least, graph.const(FAINT))
            scores.append(_line_scores(family, line, graph, graph.op("Sub", points, mean), least, speed))
    computed = np.concatenate([line.orders for line in family.lines])
    in_order = _taken(graph, graph.op("Concat", *scores, axis=2), computed.argsort(), 2)
    return graph.op("Concat", in_order, *levels, axis=2)


def _ringing(graph: Graph, signal: SignalTensors, length: int) -> str:
    """Return the size of what a moving average leaves, from the first sample at which it is full."""
    kernel = np.full((1, 1, length), -1 / length)
    kernel[0, 0, length // 2 - 1] += 1
    lines = graph.op("Reshape", signal.shape, graph.const([-1, 1, signal.window]))
    rest = graph.op("Abs", graph.op("Conv", lines, graph.const(kernel)))
    return graph.op("Reshape", rest, graph.const([-1, signal.n_channels, signal.window - length + 1]))


def _line_scores(family: Orders, line: orders.Line, graph: Graph, centred: str, least: str, speed: str) -> str:
    """Return the score of each of a line's orders, as [batch, channels, orders]."""
    size = graph.op("Add", graph.op("ReduceMax", graph.op("Abs", centred), axes=[-1]), least)
    taper = line.taper * 4 / line.n_points
    spectra, bins = _power_spectra(graph, graph.op("Div", centred, size), np.array([0]), taper, line.n_fft)
    power = graph.op("Add", _taken(graph, spectra, bins.argsort()[line.bins], 3), graph.const(orders.DEPTH**2))
    peaks, heights = _heights(family, line, graph, _log_root(graph, power), speed)
    n_orders, n_harmonics = line.multiples.shape
    if line.is_envelope:
        first = _taken(graph, heights, np.repeat(np.arange(n_orders) * n_harmonics, n_harmonics), 2)
    else:
        over_rms = graph.op("Log", graph.op("Div", size, least))
        first = graph.op("Add", peaks, graph.op("Add", over_rms, graph.const(orders.BY_SHARE)))
    capped = graph.op("Sub", heights, graph.op("Relu", graph.op("Sub", heights, first)))
    slowest, fastest = graph.const(family.slowest), graph.const(line.fastest.ravel())
    used = graph.op("Mul", _exceeds(graph, speed, slowest), _exceeds(graph, fastest, speed))
    by_order = graph.const(np.repeat(np.eye(n_orders), n_harmonics, axis=0))
    total = graph.op("Relu", graph.op("MatMul", graph.op("Mul", capped, used), by_order))
    return graph.op("Div", total, _clipped(graph, graph.op("MatMul", used, by_order), 1, n_harmonics))


def _heights(family: Orders, line: orders.Line, graph: Graph, logs: str, speed: str) -> tuple[str, str]:
    """Return the peak at each harmonic and its height over its surroundings, as [batch, channels, harmonics].

    The speed sets a weight for every bin, so the graph has the same shape at any speed.
    """
    followed = _reshaped(
        graph, _clipped(graph, speed, family.slowest, max(family.slowest, line.fastest.max())), 1, 1, 1
    )
    spacing, multiples = graph.op("Mul", followed, graph.const(line.bins_an_order)), line.multiples.reshape(-1, 1)

    def in_bins(n_orders: Floats) -> str:
        return graph.op("Mul", spacing, graph.const(n_orders))

    distances = graph.op("Abs", graph.op("Sub", in_bins(multiples), graph.const(1.0 * line.bins)))
    near = graph.op("Add", in_bins(orders.SLIP * multiples), graph.const(0.5))
    penalties = graph.op("Mul", graph.op("Relu", graph.op("Sub", distances, near)), graph.const(orders.MISS_PENALTY))
    peaks = graph.op("ReduceMax", graph.op("Sub", logs, penalties), axes=[-1], keepdims=0)
    reach = in_bins(orders.SURROUNDINGS + 2 * orders.SLIP * multiples)
    weights = _clipped(graph, graph.op("Sub", reach, distances), 0, 1)
    total, weight = (
        graph.op("ReduceMean", x, axes=[-1], keepdims=0) for x in (graph.op("Mul", logs, weights), weights)
    )
    return peaks, graph.op("Sub", peaks, graph.op("Div", total, _clipped(graph, weight, 1 / len(line.bins), 1)))


def _exceeds(graph: Graph, a: str, b: str) -> str:
    """Return 1.0 where a > b and otherwise 0.0, with no operator that a small runtime lacks."""
    return _clipped(graph, graph.op("Mul", _clipped(graph, graph.op("Sub", a, b), 0, 1), graph.const(2.0**60)), 0, 1)


def cause_ranks(stage: WindowFeatures, family: Orders, graph: Graph, x: str) -> str:
    """Return [batch, 1 + orders], whose largest value is that of the cause, or the first where there is none."""
    features = _family(family, graph, _split(stage, graph, x))
    scores = graph.op("ReduceMax", _between(graph, features, 0, len(family.orders)), axes=[1], keepdims=0)
    excess = graph.op("Relu", graph.op("Sub", scores, graph.const(orders.STANDS_OUT)))
    # No score reaches 100, so an order of the envelope that stands out comes before any hum.
    priority = graph.const(np.array([100.0 * order.in_envelope for order in family.orders]))
    ranks = graph.op("Add", excess, graph.op("Mul", _exceeds(graph, excess, graph.const(0.0)), priority))
    return graph.op("MatMul", ranks, graph.const(np.eye(len(family.orders), 1 + len(family.orders), 1)))


def _log_shares(graph: Graph, power: str, n_bands: int, least: str) -> tuple[str, str]:
    total = graph.op("Add", graph.op("MatMul", power, graph.const(np.ones((n_bands, 1)))), least)
    shares = graph.op("Log", graph.op("Add", graph.op("Div", power, total), graph.const(BAND_DEPTH)))
    return shares, graph.op("Log", total)


def _in_units(graph: Graph, signal: SignalTensors, shape: str) -> str:
    return graph.op("Add", graph.op("Mul", shape, signal.size), signal.mean)


def _steps(graph: Graph, shape: str, count: int) -> str:
    """Return the magnitudes of the steps to the first `count` samples. The first is 0."""
    first = _between(graph, shape, 0, 1)
    earlier = _between(graph, graph.op("Concat", first, shape, axis=2), 0, count)
    return graph.op("Abs", graph.op("Sub", _between(graph, shape, 0, count), earlier))


def _between(graph: Graph, x: str, start: int, end: int) -> str:
    return graph.op("Slice", x, *(graph.const([value]) for value in (start, end, 2)))


def _taken(graph: Graph, x: str, positions: ArrayLike, axis: int) -> str:
    return graph.op("Gather", x, graph.const(positions), axis=axis)


def _clipped(graph: Graph, x: str, low: float, high: float) -> str:
    return graph.op("Clip", x, graph.const(float(low)), graph.const(float(high)))


def _log_root(graph: Graph, x: str) -> str:
    return graph.op("Mul", graph.op("Log", x), graph.const(0.5))


def _reshaped(graph: Graph, x: str, *sizes: int) -> str:
    """Reshape a tensor, keeping the batch axis and any other whose size is given as 0."""
    return graph.op("Reshape", x, graph.const([0, *sizes]))


def _mean(graph: Graph, x: str) -> str:
    return graph.op("ReduceMean", x, axes=[-1])


def _square(graph: Graph, x: str) -> str:
    return graph.op("Mul", x, x)
