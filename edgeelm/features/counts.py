"""The `counts` family: short kernels of whole numbers that slide along a window. The idea is MiniRocket's.

The samples are first rounded to counts. Every response is then a whole number that float32 holds exactly, so no back
end can fall on the other side of a threshold.
"""

from dataclasses import replace
from functools import cached_property
from itertools import combinations, compress
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import UsageError
from edgeelm.features.base import SCALING_BYTES, FamilyOptions, JointFamily, SharedCost, Signal
from edgeelm.features.integer import COUNT_BITS, FeatureUnit, IntegerFamily
from edgeelm.model.inputs import CountScale
from edgeelm.model.part import NOT_NEGATIVE, POSITIVE, SAMPLE_RATE, Floats, Ints, Range, Shape, empty

TAPS = 9  # as in MiniRocket
PATTERNS = np.array(list(combinations(range(TAPS), 3)))  # every choice of the three taps that weigh 2
MOST_CHANNELS = 3  # that one kernel sums
NO_CHANNEL = -1
MAX_RESPONSE = 6 * 2**16  # six taps weigh -1 and three weigh 2, over the whole range of int16
MOST_THRESHOLDS = 7  # of one kernel: the C keeps their number in three bits

N_THRESHOLDS = 4  # that are drawn for each kernel
KERNELS_A_DRAW = 8  # that share their channels, dilation and padding
THRESHOLD_POSITIONS = 256  # of a window: enough to find a quantile of its responses
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples, less their whole parts, cover 0 to 1 evenly however few they are

SHARE_RESOLUTION = 0.02
EXTREME_RESOLUTION = 4.0  # in counts: rounding nine samples moves a response by up to 6

BLOCK_POSITIONS = 255  # at a time, so that a tally fits one byte
BLOCK_RESPONSES = 1 << 17  # at a time, which keeps them in cache
DEVICE_BLOCK = 64  # positions at a time in C; more would save little time, and each takes stack

# What the integer C costs. `benchmarks/feature_costs.py` checks the figures. Work is in instructions of a Cortex-M0.
SUM_WORK, SLID_SUM_WORK = 31, 11  # at each position: for summing nine taps, or for updating an earlier sum
COPY_WORK, ADDED_CHANNEL_WORK = 16, 6  # for each sample that is copied
RESPONSE_WORK, SHARE_WORK, EXTREME_WORK = 17, 5, 6  # at each position
FEATURE_WORK = 130  # once for each feature
RUN_BYTES, KERNEL_BYTES, THRESHOLD_BYTES, COPYING_BYTES = 5, 2, 2, 350


class KernelGroup(NamedTuple):
    """A run of consecutive kernels that read the same samples, and so share the work of gathering and summing them."""

    channels: tuple[int, ...]
    dilation: int
    padded: bool
    kernels: slice

    @property
    def divisor(self) -> int:
        """The sum of the channels is divided by this and rounded down, so that it still fits int16."""
        return 1 << len(self.channels) - 1

    @property
    def copies(self) -> bool:
        """Whether a device must copy samples before it applies the kernels, to pad them or to sum channels."""
        return self.padded or len(self.channels) > 1

    def n_positions(self, window: int, step: int) -> int:
        length = window if self.padded else window - (TAPS - 1) * self.dilation
        return (length - 1) // step + 1

    def taps(self, window: int, step: int) -> Ints:
        """Return the sample under each tap at each position, as [taps, positions]."""
        first = -(TAPS // 2) * self.dilation if self.padded else 0
        starts = first + step * np.arange(self.n_positions(window, step))
        return np.clip(starts + self.dilation * np.arange(TAPS)[:, None], 0, window - 1)

    def work(self, window: int, step: int) -> float:
        """Return the instructions that copying and summing the taps take."""
        count, block = self.n_positions(window, step), DEVICE_BLOCK // 2
        # At every sample, positions that are one dilation apart within a block have eight taps in common.
        fresh = min(self.dilation / block, 1.0) if step == 1 else 1.0
        summing = count * (fresh * SUM_WORK + (1 - fresh) * SLID_SUM_WORK)
        if not self.copies:
            return summing
        copied = count if len(self.channels) > 1 else min(count, (TAPS - 1) * self.dilation // step + block)
        each_sample = COPY_WORK + ADDED_CHANNEL_WORK * (len(self.channels) - 1)
        return summing + copied * (1 + (TAPS - 1) * fresh) * each_sample


class Counts(JointFamily, kind="counts"):
    """How often and how strongly patterns occur.

    Kernel k has nine taps, `dilations[k]` samples apart. The three in `raised[k]` weigh 2 and the rest −1, so an offset
    changes nothing. It reads `channels[k]`, summed with those in `added[k]` as `KernelGroup.divisor` describes, at
    every `step`th position where it fits. If `padded[k]` is 1, it is centred on every `step`th sample instead, and the
    first and last samples repeat beyond the window's ends.

    Its features are the shares of its responses that exceed each of the next `n_thresholds[k]` of `thresholds`, then
    its largest response if `extremes[k, 0]` is 1, and then its smallest if `extremes[k, 1]` is 1.
    """

    code_bytes = 1050
    scale: CountScale
    channels: Annotated[Ints, Shape("kernels", nonempty=True), NOT_NEGATIVE]
    dilations: Annotated[Ints, Shape("kernels"), POSITIVE]
    raised: Annotated[Ints, Shape("kernels", 3)]
    n_thresholds: Annotated[Ints, Shape("kernels"), Range(0, MOST_THRESHOLDS)]
    thresholds: Annotated[Ints, Shape("thresholds"), Range(-MAX_RESPONSE, MAX_RESPONSE)]
    step: Annotated[int, Range(1, 2**15 - 1)]
    sample_rate: Annotated[float | None, SAMPLE_RATE] = None  # only names the features
    # Older model files lack the next three, and `defaults` then gives every kernel the same plain value.
    added: Annotated[Ints, Shape("kernels", MOST_CHANNELS - 1), Range(NO_CHANNEL)] = empty(0)  # NO_CHANNEL if unused
    padded: Annotated[Ints, Shape("kernels"), Range(0, 1)] = empty(0)
    extremes: Annotated[Ints, Shape("kernels", 2), Range(0, 1)] = empty(0)

    def __post_init__(self) -> None:
        for name in ("added", "padded", "extremes"):
            if not np.size(getattr(self, name)):
                object.__setattr__(self, name, self.defaults()[name])
        super().__post_init__()

    def defaults(self) -> dict[str, Any]:
        count = np.size(self.channels)
        return super().defaults() | {
            "added": np.full((count, MOST_CHANNELS - 1), NO_CHANNEL),
            "padded": np.zeros(count),
            "extremes": np.zeros((count, 2)),
        }

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        """Draw kernels at random. With one seed, a smaller family holds some of the kernels of a larger one."""
        window = layout.inputs.window
        if window < TAPS:
            raise UsageError(f"The counts features need a window of at least {TAPS} samples, not {window}.")
        counts = layout.scale.apply(layout.windows)
        n_kernels = layout.n_kernels * counts.shape[2]
        drawn: dict[tuple[int, ...], Ints] = {}
        for number, first in enumerate(range(0, n_kernels, KERNELS_A_DRAW)):
            for kernel, thresholds in _draw(counts, layout.seed, number)[: n_kernels - first]:
                drawn.setdefault(kernel, thresholds)
        kernels = sorted(drawn)  # so that those which read the same samples are consecutive
        columns = np.array(kernels)
        dilations, padded, patterns = columns[:, MOST_CHANNELS:].T
        return cls(
            layout.scale,
            channels=columns[:, 0],
            dilations=dilations,
            raised=PATTERNS[patterns],
            n_thresholds=np.array([len(drawn[kernel]) for kernel in kernels]),
            thresholds=np.concatenate([drawn[kernel] for kernel in kernels]),
            step=-(-window // layout.n_positions) | 1,  # odd, so as not to fall in with interleaved readings
            sample_rate=layout.inputs.sample_rate,
            added=columns[:, 1:MOST_CHANNELS],
            padded=padded,
            extremes=np.ones((len(kernels), 2), dtype=np.int64),
        )

    def check(self) -> None:
        self.require(np.all(np.diff(self.raised, prepend=-1, append=TAPS) > 0), "a kernel raises three of nine taps")
        self.require(len(self.thresholds) == self.n_thresholds.sum(), "each kernel needs its thresholds")
        self.require(self.slots.any(axis=1).all(), "each kernel needs a feature")

    def fits(self, n_channels: int, n_context: int) -> bool:
        return super().fits(n_channels, n_context) and len(self.scale.zero) == n_channels

    @cached_property
    def slots(self) -> NDArray[np.bool_]:
        """Which features each kernel has: a column for each threshold, and last one for each extreme."""
        shares = np.arange(self.n_thresholds.max()) < self.n_thresholds[:, None]
        return np.hstack([shares, self.extremes == 1])

    @cached_property
    def kernel_of(self) -> Ints:
        """The kernel of each feature."""
        return np.nonzero(self.slots)[0]

    @cached_property
    def is_share(self) -> NDArray[np.bool_]:
        """For each feature, whether it is a share rather than an extreme."""
        return np.nonzero(self.slots)[1] < self.n_thresholds.max()

    @cached_property
    def limits(self) -> Ints:
        """The thresholds as [kernels, the most that any has], with 0 where a kernel has fewer."""
        limits = np.zeros((len(self.channels), self.n_thresholds.max()), dtype=np.int64)
        limits[self.slots[:, :-2]] = self.thresholds
        return limits

    @cached_property
    def run_of(self) -> Ints:
        """The run of each kernel."""
        reads = np.column_stack([self.channels, self.added, self.dilations, self.padded])
        return np.r_[0, np.diff(reads, axis=0).any(axis=1).cumsum()]

    @cached_property
    def runs(self) -> list[KernelGroup]:
        starts = np.flatnonzero(np.diff(self.run_of, prepend=-1)).tolist()
        runs = []
        for start, end in zip(starts, [*starts[1:], len(self.channels)], strict=True):
            summed = [int(self.channels[start]), *self.added[start].tolist()]
            channels = tuple(channel for channel in summed if channel != NO_CHANNEL)
            runs.append(KernelGroup(channels, int(self.dilations[start]), bool(self.padded[start]), slice(start, end)))
        return runs

    @cached_property
    def weights(self) -> Floats:
        """The weight of each tap, as [kernels, taps]."""
        return _weights(self.raised)

    def n_positions(self, window: int) -> Ints:
        """Return how many responses each kernel gives."""
        return np.array([run.n_positions(window, self.step) for run in self.runs])[self.run_of]

    def costs(self, window: int) -> list[SharedCost]:
        positions = self.n_positions(window)
        run_of = self.run_of[self.kernel_of]
        pooling = np.where(self.is_share, SHARE_WORK, EXTREME_WORK) * positions[self.kernel_of] + FEATURE_WORK
        copies = np.array([run.copies for run in self.runs])
        return [
            SharedCost.of_groups(np.arange(len(self.kernel_of)), THRESHOLD_BYTES * self.is_share, pooling),
            SharedCost.of_groups(self.kernel_of, KERNEL_BYTES, RESPONSE_WORK * positions),
            SharedCost.of_groups(run_of, RUN_BYTES + SCALING_BYTES, [run.work(window, self.step) for run in self.runs]),
            SharedCost.of_code(copies[run_of], COPYING_BYTES),
        ]

    @property
    def copies(self) -> bool:
        return any(run.copies for run in self.runs)

    @property
    def longest_run(self) -> int:
        """The most features that one run gives."""
        return int(np.bincount(self.run_of[self.kernel_of]).max())

    @property
    def device_block(self) -> int:
        """How many positions a device takes at a time. Copies need more stack for each."""
        return DEVICE_BLOCK // 2 if self.copies else DEVICE_BLOCK

    @property
    def scratch_bytes(self) -> int:
        for_each_position = 8 + 2 * TAPS if self.copies else 8
        return 4 * self.longest_run + for_each_position * self.device_block

    @property
    def sources(self) -> Ints:
        added = np.where(self.added == NO_CHANNEL, self.channels[:, None], self.added)
        return np.column_stack([self.channels, added])[self.kernel_of]

    @property
    def resolution(self) -> Floats:
        return np.where(self.is_share, SHARE_RESOLUTION, EXTREME_RESOLUTION)

    @property
    def reach(self) -> int:
        return (TAPS - 1) * int(self.dilations.max()) + 1

    def names_for(self, channels: list[str]) -> list[str]:
        names = []
        for run in self.runs:
            length = (TAPS - 1) * run.dilation
            across = f"{length / self.sample_rate:.3g} s" if self.sample_rate else f"{length} samples"
            if run.padded:
                across += " (padded)"
            summed = " + ".join(channels[channel] for channel in run.channels)
            for k in range(run.kernels.start, run.kernels.stop):
                pattern = "".join(np.where(self.weights[k] > 0, "+", "-"))
                pools = [*(f"above {limit} counts" for limit in self.limits[k]), "largest", "smallest"]
                kernel = f"{summed} pattern {pattern} across {across}"
                names += [f"{kernel} {pool}" for pool in compress(pools, self.slots[k])]
        return names

    def keeping(self, features: Ints) -> Self:
        slots = np.zeros_like(self.slots)
        slots.flat[np.flatnonzero(self.slots)[features]] = True
        used, shares = slots.any(axis=1), slots[:, :-2]
        kernels = {name: getattr(self, name)[used] for name in ("channels", "added", "dilations", "padded", "raised")}
        pools = {"n_thresholds": shares[used].sum(axis=1), "extremes": slots[used, -2:]}
        return replace(self, **kernels, **pools, thresholds=self.limits[shares])

    def apply(self, windows: Floats, signal: Signal, context: Floats) -> Floats:
        divisors = np.where(self.is_share, self.n_positions(windows.shape[1])[self.kernel_of], 1)
        return self.pooled(self.scale.apply(windows)) / divisors

    def pooled(self, counts: Ints) -> Ints:
        """Return the features of [windows, samples, channels] in counts, with each share as a number of responses."""
        lines = counts.transpose(2, 1, 0).astype(np.float32, order="C")
        pooled = np.empty((self.slots.shape[1], len(counts), len(self.channels)), dtype=np.int32)
        for run in self.runs:
            line = np.floor(lines[list(run.channels)].sum(axis=0) / run.divisor)
            taps = run.taps(counts.shape[1], self.step)
            weights, limits = self.weights[run.kernels], self.limits[run.kernels]
            at_once = max(1, BLOCK_RESPONSES // (len(weights) * min(taps.shape[1], BLOCK_POSITIONS)))
            for start in range(0, len(counts), at_once):
                windows = slice(start, start + at_once)
                pooled[:, windows, run.kernels] = _pool(line[:, windows], taps, weights, limits)
        kernels, slots = np.nonzero(self.slots)
        return pooled[slots, :, kernels].T.astype(np.int64)


def _weights(raised: Ints) -> Floats:
    return np.where((raised[:, :, None] == np.arange(TAPS)).any(axis=1), 2.0, -1.0)


def _pool(line: NDArray[np.float32], taps: Ints, weights: Floats, limits: Ints) -> NDArray[np.float32]:
    """Return the responses above each limit, the largest and the smallest, as [limits + 2, windows, kernels].

    `line` is [samples, windows]. Responses are laid out with the position first, because NumPy reduces the first axis
    of an array many times faster than a short last one.
    """
    n_windows = line.shape[1]
    tiled = np.tile(limits.T.astype(np.float32), n_windows)
    pooled = np.zeros((len(tiled) + 2, n_windows * len(weights)), dtype=np.float32)
    tallies, largest, smallest = pooled[:-2], pooled[-2], pooled[-1]
    largest[:], smallest[:] = -np.inf, np.inf
    for start in range(0, taps.shape[1], BLOCK_POSITIONS):
        samples = line.take(taps[:, start : start + BLOCK_POSITIONS], axis=0).reshape(TAPS, -1)
        responses = (samples.T @ weights.T.astype(np.float32)).reshape(-1, len(largest))
        for tally, limit in zip(tallies, tiled, strict=True):
            tally += (responses > limit).view(np.uint8).sum(axis=0, dtype=np.uint8)
        np.maximum(largest, responses.max(axis=0), out=largest)
        np.minimum(smallest, responses.min(axis=0), out=smallest)
    return pooled.reshape(len(pooled), n_windows, len(weights))


def _draw(counts: Ints, seed: int, number: int) -> list[tuple[tuple[int, ...], Ints]]:
    """Return the kernels of one draw, each as (its channels, dilation, padding and pattern) and its thresholds.

    Dilations are log-uniform, and every other draw is padded. Each threshold is a random quantile, from its own
    quarter, of the kernel's responses to a random window of `counts`.
    """
    n_windows, window, n_channels = counts.shape
    rng = np.random.default_rng([seed, 7, number])
    place = (np.random.default_rng([seed, 7]).random() + number * GOLDEN_RATIO) % 1
    dilation = int(((window - 1) // (TAPS - 1) + 1) ** place)
    n_summed = rng.integers(min(n_channels, MOST_CHANNELS)) + 1
    channels = sorted(rng.choice(n_channels, n_summed, replace=False).tolist())
    run = KernelGroup(tuple(channels), dilation, padded=number % 2 == 1, kernels=slice(None))
    patterns = rng.choice(len(PATTERNS), KERNELS_A_DRAW, replace=False)

    taps = run.taps(window, window // THRESHOLD_POSITIONS | 1)
    rows = rng.integers(n_windows, size=(KERNELS_A_DRAW, N_THRESHOLDS, 1, 1))
    samples = sum(counts[rows, taps, channel] for channel in channels) // run.divisor
    ranked = np.sort(_weights(PATTERNS[patterns])[:, None, None] @ samples)[:, :, 0]
    quantiles = (np.arange(N_THRESHOLDS) + rng.random((KERNELS_A_DRAW, N_THRESHOLDS))) / N_THRESHOLDS
    ranks = (quantiles * taps.shape[1]).astype(np.int64)
    thresholds = np.take_along_axis(ranked, ranks[:, :, None], axis=2)[:, :, 0].astype(np.int64)
    shifts = threshold_shifts(thresholds)[:, None]
    thresholds = thresholds >> shifts << shifts

    reads = (*channels, *[NO_CHANNEL] * (MOST_CHANNELS - n_summed), dilation, int(run.padded))
    return [((*reads, int(pattern)), np.unique(own)) for pattern, own in zip(patterns, thresholds, strict=True)]


def threshold_shifts(limits: Ints) -> Ints:
    """Return for each row the least shift to the right, of 0, 2 or 4 bits, after which it fits int16.

    Thresholds are drawn with those low bits clear, so that a device can keep each in two bytes.
    """
    largest = np.maximum(limits, ~limits).max(axis=1, initial=0)
    return 2 * np.searchsorted([2**15, 2**17], largest, side="right")


EXTREME_BITS = 8  # after the point, in a kernel's extreme, which can be 12 times as large as a count


class IntegerCounts(IntegerFamily[Counts], of=Counts):
    """The integer form of the counting kernels.

    A share is the number of responses above its threshold. The division by their number is left to the scaling.
    """

    @property
    def _bits(self) -> Ints:
        return np.where(self.family.is_share, COUNT_BITS, EXTREME_BITS)

    @property
    def units(self) -> list[FeatureUnit]:
        family = self.family
        divisors = np.where(family.is_share, family.n_positions(self.window)[family.kernel_of], 1)
        return [FeatureUnit(step) for step in 2.0**-self._bits / divisors]

    def apply_jointly(self, windows: Ints, log_silence: Ints, context: Ints) -> Ints:
        return self.family.pooled(windows) << self._bits
