"""The stage that turns a raw window into features.

Each channel is first split into its mean, its size and its shape: the samples about the mean, scaled to ±1. Features
are computed from those, so float32 is as exact for ADC counts around 2048 as for 1e-9 metres, and nothing overflows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeelm.features.trend import Trend
from edgeelm.model.inputs import CountScale, Inputs
from edgeelm.model.part import NOT_NEGATIVE, POSITIVE, Floats, Ints, Part, Range, Shape
from edgeelm.model.stages import Stage

SILENCE = 1e-5  # in units; added to the size, so that a constant window has finite logarithms
FAINT = 2.0**-13  # of the size; added to a mean magnitude that could be 0
LOUDNESS = 0.2  # the resolution of a log amplitude: a change of load or mounting moves it this much
BLOCK_VALUES = 1 << 16  # samples at a time, which keeps the temporaries in cache

# What the integer path costs, here and in each family. `benchmarks/feature_costs.py` checks the figures.
TERM_WORK = 55  # of a trend, for each feature
FEATURE_WORK = 170  # instructions of a Cortex-M0 for a logarithm or a division, and for scaling the result
SPLIT_WORK, LONG_SPLIT_WORK = 12, 7  # the same for each sample that is split into a mean, a size and a shape
LONG_WINDOW = 256  # samples, from which the split is worth unrolling
SCALING_BYTES = 4  # the factor and the offset of one feature
PATH_BYTES, SPLIT_BYTES, FFT_BYTES = 200, 600, 710  # the code that all features, channel families and spectra share


class Signal(NamedTuple):
    """One row for each channel of each window."""

    mean: Floats  # in units, from the channel's level
    size: Floats  # in units: the farthest sample from the mean, plus SILENCE
    shape: Floats  # the samples about the mean, divided by the size

    @property
    def silence_floor(self) -> Floats:
        """The power of SILENCE beside that of the shape: 1 for a constant window, and otherwise almost 0."""
        return (SILENCE / self.size) ** 2


class FamilyOptions(NamedTuple):
    """What a family is told in order to lay itself out. Short windows get fewer bands than `n_bands`."""

    inputs: Inputs
    n_bands: int
    n_kernels: int  # for each channel
    seed: int
    windows: Floats  # some from training: [windows, samples, channels]
    scale: CountScale
    span: int | None  # of an FFT's segment, if not the usual
    n_segments: int | None  # if not enough to overlap by half
    n_positions: int  # the most at which a counting kernel is applied
    context: Floats  # of the training windows: [windows, readings]
    levels: bool  # whether the orders are joined by each channel's level


class SharedCost(NamedTuple):
    """The flash and time that a group of features pays once, for as long as any of them is kept.

    The figures are for the integer path from counts. They guide a search; a budget is confirmed by compiling.
    """

    group: Ints  # of each feature
    flash: Floats  # of each group, in bytes
    work: Floats  # of each group, in instructions of a Cortex-M0

    @classmethod
    def of_groups(cls, group: Ints, flash: ArrayLike, work: ArrayLike) -> "SharedCost":
        """Return a cost whose `flash` and `work` may each be one number for all the groups."""
        count = group.max(initial=-1) + 1
        return cls(group, np.full(count, flash, dtype=np.float64), np.full(count, work, dtype=np.float64))

    @classmethod
    def of_code(cls, needs_it: NDArray[np.bool_], flash: float) -> "SharedCost":
        """Return the cost of code that only the marked features need."""
        return cls(needs_it.astype(np.int64), np.array([0.0, flash]), np.zeros(2))

    def among(self, payers: NDArray[np.bool_]) -> "SharedCost":
        """Widen a cost of the features that `payers` marks. The others form one more group, which costs nothing."""
        group = np.full(len(payers), len(self.flash))
        group[payers] = self.group
        return SharedCost(group, np.append(self.flash, 0), np.append(self.work, 0))

    def of(self, features: Ints) -> tuple[float, float]:
        """Return the flash and the work that these features pay."""
        paid = np.bincount(self.group[features], minlength=len(self.flash)) > 0
        return float(self.flash[paid].sum()), float(self.work[paid].sum())


class Family(Part):
    """A set of features. `resolution` is the least change in each that means anything.

    Its `kind` is also its name in `--features`, in the C functions and in their templates.
    """

    code_bytes: ClassVar[int]  # of its integer C, on a Cortex-M
    is_given: ClassVar[bool] = False  # whether the user's own flags add it to every model, so that no search drops it

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        return cls()

    @property
    def resolution(self) -> Floats:
        raise NotImplementedError

    @property
    def reach(self) -> int:
        """The shortest window that it can be applied to."""
        return 1

    @property
    def spectrum(self) -> tuple[int, ...] | None:
        """The layout of its FFT and bands, if it has any. A device holds one."""
        return None

    @property
    def spectrum_bytes(self) -> int:
        """The flash that the tables of its FFT and bands take."""
        return 0

    @property
    def table_bytes(self) -> int:
        """The flash of the other tables that all its features share."""
        return 0

    @property
    def scratch_bytes(self) -> int:
        """The stack that the local arrays of its integer C take."""
        return 0

    @property
    def reduced_bytes(self) -> int:
        """The RAM of what it reduces a window of counts to, if it reads no more than that."""
        return 0

    @property
    def divides_evenly(self) -> bool:
        """Whether a reduced window can move on without the samples."""
        return False


class ChannelFamily(Family):
    """The same features of each channel."""

    work_a_sample: ClassVar[float]
    work_a_feature: ClassVar[float] = FEATURE_WORK

    def work(self, window: int) -> float:
        """Return the instructions of a Cortex-M0 that it takes for one channel."""
        return self.work_a_sample * window + self.work_a_feature * len(self.resolution)

    @property
    def names(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def loudness(self) -> Sequence[int]:
        """The positions of the features that a change of gain moves. Unless a family says so, it is the last."""
        return (-1,)

    def apply(self, signal: Signal) -> Floats:
        raise NotImplementedError


def limits_of(is_read: NDArray[np.bool_], low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return these ranges for the columns that are read, and no limits for the others."""
    return np.where(is_read, low, -np.inf), np.where(is_read, high, np.inf)


class JointFamily(Family):
    """A family of features that each name their own channels."""

    @property
    def sources(self) -> Ints:
        """The channels that each feature reads: [features, up to 3]."""
        raise NotImplementedError

    @property
    def is_share(self) -> NDArray[np.bool_]:
        """For each feature, whether it lies between 0 and 1, so that it can do without a scaling of its own."""
        return np.zeros(len(self.resolution), dtype=bool)

    @property
    def is_loudness(self) -> NDArray[np.bool_]:
        """For each feature, whether it is the logarithm of a level."""
        return np.zeros(len(self.resolution), dtype=bool)

    def trusted(self, low: Floats, high: Floats, n_channels: int) -> tuple[Floats, Floats]:
        """Return the range of each channel and reading in which it works, given the range that training vouches for."""
        return limits_of(np.arange(len(low)) < n_channels, low, high)

    def costs(self, window: int) -> list[SharedCost]:
        """Return what its features cost, apart from its code and their own scaling, at each level of sharing."""
        raise NotImplementedError

    def fits(self, n_channels: int, n_context: int) -> bool:
        return bool(self.sources.min() >= 0 and self.sources.max() < n_channels)

    def names_for(self, channels: list[str]) -> list[str]:
        raise NotImplementedError

    def keeping(self, features: Ints) -> Self:
        raise NotImplementedError

    def apply(self, windows: Floats, signal: Signal, context: Floats) -> Floats:
        """Return the features of some windows.

        `windows` is raw, [windows, samples, channels]. The signal's arrays are [windows, channels, ...] here.
        """
        raise NotImplementedError


class FamilyUse(NamedTuple):
    """A channel family that is computed for a channel, and which of its features are outputs."""

    channel: int
    family: ChannelFamily
    features: Ints


class WindowFeatures(Stage, kind="window_features"):
    """The stage that turns a window into features.

    For each channel in turn come the features of each channel family, and then those of each joint family.

    `level` and `unit` are each channel's typical mean and RMS in training, rounded to float32. If `kept` is not empty,
    only those of the channel families' features are outputs, and a family is not computed for a channel that has none.
    Each window is followed by `n_context` slow readings. With a `trend`, the outputs are as they would be if those lay
    in the middle of their ranges.
    """

    window: Annotated[int, POSITIVE]
    level: Annotated[Floats, Shape("channels", nonempty=True)]
    unit: Annotated[Floats, Shape("channels"), Range(1e-37 / SILENCE)]
    families: Annotated[tuple[Family, ...], Shape("families", nonempty=True)]
    kept: tuple[int, ...] = ()
    n_context: Annotated[int, NOT_NEGATIVE] = 0
    trend: Trend | None = None

    def check(self) -> None:
        self.require(len(self.families) == len({f.kind for f in self.families}), "its families must differ")
        self.require(all(family.reach <= self.window for family in self.families), "its window is too short")
        self.require(len({f.spectrum for f in self.families} - {None}) < 2, "its families must share one spectrum")
        fitting = all(family.fits(self.n_channels, self.n_context) for family in self.joint_families)
        self.require(fitting, "a feature reads a missing channel")
        bounded = [-1, *self.kept, self.n_channels * int(self.offsets[-1])]
        self.require(bounded == sorted(set(bounded)), "the kept features must be its own, in order")
        self.require({use.family for use in self.uses} == set(self.channel_families), "a family has no kept feature")
        if trend := self.trend:
            self.require(len(trend.slopes) == self.n_out and trend.positions.max() < self.n_context, "a wrong trend")

    @property
    def channel_families(self) -> list[ChannelFamily]:
        return [family for family in self.families if isinstance(family, ChannelFamily)]

    @property
    def joint_families(self) -> list[JointFamily]:
        return [family for family in self.families if isinstance(family, JointFamily)]

    @cached_property
    def offsets(self) -> Ints:
        """Where each channel family starts among all the features of one channel, and last how many those are."""
        return np.cumsum([0, *(len(family.resolution) for family in self.channel_families)])

    @cached_property
    def picks(self) -> Ints:
        """The first outputs, as positions among every channel family's features of every channel."""
        return np.array(self.kept, dtype=np.int64) if self.kept else np.arange(self.n_channels * self.offsets[-1])

    @cached_property
    def uses(self) -> list[FamilyUse]:
        """The families that each channel uses, in the order of the outputs."""
        uses = []
        for channel in range(self.n_channels):
            for family, start in zip(self.channel_families, channel * self.offsets[-1] + self.offsets, strict=False):
                first, end = np.searchsorted(self.picks, [start, start + len(family.resolution)])
                uses += [FamilyUse(channel, family, self.picks[first:end] - start)] if end > first else []
        return uses

    @property
    def n_channels(self) -> int:
        return len(self.level)

    @property
    def n_in(self) -> int:
        return self.window * self.n_channels + self.n_context

    @property
    def n_out(self) -> int:
        return len(self.resolution)

    @cached_property
    def resolution(self) -> Floats:
        """The least change of each feature that means anything.

        Scaling never magnifies a feature past this, or rounding and drift would pass for information.
        """
        own = [use.family.resolution[use.features] for use in self.uses]
        return np.concatenate([*own, *(family.resolution for family in self.joint_families)])

    @property
    def is_loudness(self) -> NDArray[np.bool_]:
        marks = [np.isin(features, np.mod(f.loudness, len(f.resolution))) for _, f, features in self.uses]
        return np.concatenate([*marks, *(family.is_loudness for family in self.joint_families)])

    @cached_property
    def given(self) -> Ints:
        """The outputs that the user's own flags asked for: the orders and the context."""
        return np.flatnonzero(np.array([family.is_given for family in self.families])[self.family_of])

    @property
    def has_only_given(self) -> bool:
        return all(family.is_given for family in self.families)

    @property
    def is_share(self) -> NDArray[np.bool_]:
        return np.concatenate([np.zeros(len(self.picks), dtype=bool), *(each.is_share for each in self.joint_families)])

    @cached_property
    def family_of(self) -> Ints:
        """For each output, the position of its family in `families`."""
        sizes: list[tuple[Family, int]] = [(use.family, len(use.features)) for use in self.uses]
        sizes += [(family, len(family.resolution)) for family in self.joint_families]
        return np.concatenate([np.full(size, self.families.index(family)) for family, size in sizes])

    @cached_property
    def costs(self) -> list[SharedCost]:
        """What the outputs cost, at each level of sharing. The weights that read them are not included.

        Shares are taken to have one scaling between them. Where they have not, each takes SCALING_BYTES more.
        """
        spectra = [family for family in self.families if family.spectrum]
        is_spectral = np.array([family in spectra for family in self.families])[self.family_of]
        fft_bytes = FFT_BYTES + spectra[0].spectrum_bytes if spectra else 0
        own_bytes = [family.code_bytes + family.table_bytes for family in self.families]
        splits = np.arange(self.n_out) < len(self.picks)
        costs = [
            SharedCost.of_groups(np.arange(self.n_out), SCALING_BYTES * ~self.is_share, 0),
            SharedCost.of_groups(np.zeros(self.n_out, dtype=np.int64), PATH_BYTES, 0),
            SharedCost.of_groups(self.family_of, own_bytes, 0),
            SharedCost.of_code(is_spectral, fft_bytes),
            SharedCost.of_code(splits, SPLIT_BYTES),
        ]
        if self.uses:
            use_of = np.repeat(np.arange(len(self.uses)), [len(use.features) for use in self.uses])
            channel_of = np.array([use.channel for use in self.uses])[use_of]
            computing = SharedCost.of_groups(use_of, 0, [use.family.work(self.window) for use in self.uses])
            each_sample = LONG_SPLIT_WORK if self.window >= LONG_WINDOW else SPLIT_WORK
            splitting = SharedCost.of_groups(channel_of, 0, each_sample * self.window)
            costs += [computing.among(splits), splitting.among(splits)]
        for family in self.joint_families:
            own = self.family_of == self.families.index(family)
            costs += [cost.among(own) for cost in family.costs(self.window)]
        if self.trend:
            n_terms = self.trend.knots.size
            costs.append(SharedCost.of_groups(np.arange(self.n_out), 4 * n_terms, TERM_WORK * n_terms))
        return costs

    @property
    def flash(self) -> float:
        """The bytes of code and tables that compute and scale the features."""
        return sum(cost.of(np.arange(self.n_out))[0] for cost in self.costs)

    @property
    def code(self) -> float:
        """The part of `flash` that is code, which differs from one processor to another."""
        shared = PATH_BYTES + SPLIT_BYTES * bool(self.uses) + FFT_BYTES * any(f.spectrum for f in self.families)
        return shared + sum(family.code_bytes for family in self.families)

    @property
    def tables(self) -> float:
        """The part of `flash` that is constants."""
        return self.flash - self.code

    @property
    def scratch(self) -> int:
        """The bytes of stack that local arrays take while the features are computed."""
        return max(family.scratch_bytes + family.reduced_bytes * (not self.is_reduced) for family in self.families)

    @property
    def is_reduced(self) -> bool:
        """Whether a device that has counts keeps only what a family reduces them to, and never the window."""
        return self.has_only_given and any(family.reduced_bytes and family.divides_evenly for family in self.families)

    @property
    def count_bytes(self) -> int:
        """The RAM in which a device holds a row of counts."""
        if self.is_reduced:
            return 2 * self.n_context + sum(family.reduced_bytes for family in self.families)
        return 2 * self.n_in

    @property
    def work(self) -> float:
        """The instructions of a Cortex-M0 that compute and scale the features."""
        return sum(cost.of(np.arange(self.n_out))[1] for cost in self.costs)

    def keeping(self, outputs: Ints) -> "WindowFeatures":
        """Return the stage with these outputs only, which must be in order."""
        ends = np.cumsum([len(self.picks), *(len(family.resolution) for family in self.joint_families)])
        own, *others = np.split(outputs, np.searchsorted(outputs, ends[:-1]))
        owners = np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))
        owners = np.tile(owners, self.n_channels)
        needed = np.unique(owners[self.picks[own]])
        remaining = np.flatnonzero(np.isin(owners, needed))
        kept = np.searchsorted(remaining, self.picks[own]).tolist() if len(own) < len(remaining) else []
        parts = zip(self.joint_families, others, ends, strict=False)
        joint = [family.keeping(features - start) for family, features, start in parts if len(features)]
        trend = self.trend and replace(self.trend, slopes=self.trend.slopes[outputs])
        families = (*(self.channel_families[i] for i in needed), *joint)
        return replace(self, families=families, kept=tuple(kept), trend=trend)

    def apply(self, x: Floats) -> Floats:
        features, count = np.empty((len(x), self.n_out)), max(1, BLOCK_VALUES // self.n_in)
        for start in range(0, len(x), count):
            features[start : start + count] = self._of_block(x[start : start + count])
        return self.trend.apply(features, x[:, -self.n_context :]) if self.trend else features

    def names(self, input_names: list[str]) -> list[str]:
        channels = [name.removesuffix("[0]") for name in input_names[: self.n_channels]]
        channels = channels if self.n_channels > 1 else [""]
        named = {family: family.names for family in self.channel_families}
        own = [f"{channels[use.channel]} {named[use.family][i]}" for use in self.uses for i in use.features]
        names = own + [name for family in self.joint_families for name in family.names_for(channels)]
        return names if self.n_channels > 1 else [name.lstrip() for name in names]

    def trusted(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Return the range in which every family works."""
        ranges = [family.trusted(low, high, self.n_channels) for family in self.joint_families]
        if self.channel_families:
            ranges.append(limits_of(np.arange(len(low)) < self.n_channels, low, high))
        lows, highs = zip(*ranges, strict=True)
        return np.max(lows, axis=0), np.min(highs, axis=0)

    def _of_block(self, block: Floats) -> Floats:
        x, context = np.hsplit(np.reshape(block, (len(block), -1)), [self.window * self.n_channels])
        signal, rows = self._split(x), np.arange(len(x) * self.n_channels).reshape(len(x), -1)
        every = np.empty((rows.size, self.offsets[-1]))
        for family, start, end in zip(self.channel_families, self.offsets, self.offsets[1:], strict=False):
            channels = [use.channel for use in self.uses if use.family is family]
            used = rows[:, channels].ravel() if len(channels) < self.n_channels else slice(None)
            every[used, start:end] = family.apply(Signal(*(part[used] for part in signal)))
        windows = np.reshape(x, (len(x), self.window, -1))
        by_channel = Signal(*(part.reshape(len(x), self.n_channels, -1) for part in signal))
        joint = [family.apply(windows, by_channel, context) for family in self.joint_families]
        return np.hstack([every.reshape(len(x), -1)[:, self.picks], *joint])

    def _split(self, x: Floats) -> Signal:
        windows = np.asarray(x, dtype=np.float64).reshape(len(x), self.window, -1)
        samples = windows.transpose(0, 2, 1).reshape(-1, self.window)
        level, unit = (np.tile(values, len(x))[:, None] for values in (self.level, self.unit))
        shape = samples - samples[:, :1]  # exactly 0 for a constant window
        shift = shape.mean(axis=1, keepdims=True)
        shape -= shift
        size = np.abs(shape).max(axis=1, keepdims=True) / unit + SILENCE
        shape /= size * unit
        return Signal((samples[:, :1] - level + shift) / unit, size, shape)
