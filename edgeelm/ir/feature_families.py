"""The families of features of one channel in time, and the table of all that `--features` names.

Logarithms are natural.
"""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.errors import UsageError
from edgeelm.ir.counting import Counts
from edgeelm.ir.features import FAINT, FEATURE_WORK, LOUDNESS, ChannelFamily, Family, FamilyOptions, Signal
from edgeelm.ir.joint_families import Correlations
from edgeelm.ir.part import Floats, Ints, float32
from edgeelm.ir.spectral_families import Bands, Envelope, Spectrogram

# Floors under the logarithms. Below them, float32's own rounding would show.
CONV_DEPTH = 1e-4  # of the squared peak
SLICE_DEPTH = 1e-4
MAX_SLICES = 8
TAPS = 9
N_DILATIONS = 4


class Stats(ChannelFamily, kind="stats"):
    """RMS and peak are measured about the mean. The kurtosis of Gaussian noise is 3."""

    option: ClassVar[str] = "stats"
    code_bytes: ClassVar[int] = 310
    work_a_sample: ClassVar[float] = 24

    @property
    def loudness(self) -> Sequence[int]:
        return 1, 2

    @property
    def names(self) -> list[str]:
        return ["mean", "log RMS", "log peak", "crest factor", "skew", "kurtosis"]

    @property
    def resolution(self) -> Floats:
        return np.array([1.0, LOUDNESS, LOUDNESS, 0.1, 0.1, 0.1])

    def apply(self, signal: Signal) -> Floats:
        squares = signal.shape**2
        power = squares.mean(axis=1, keepdims=True) + signal.hush
        third, fourth = ((squares * other).mean(axis=1, keepdims=True) for other in (signal.shape, squares))
        log_peak = np.log(signal.size)
        log_rms = log_peak + np.log(power) / 2
        return np.hstack([signal.mean, log_rms, log_peak, power**-0.5, third / power**1.5, fourth / power**2])


class Ranges(ChannelFamily, kind="ranges"):
    """The extremes, the mean distance from the mean, and the mean step between samples beside that distance.

    The last grows with the rate of zero crossings, but smoothly, so every back end gives the same answer.
    """

    option: ClassVar[str] = "ranges"
    code_bytes: ClassVar[int] = 180
    work_a_sample: ClassVar[float] = 18

    @property
    def names(self) -> list[str]:
        return ["minimum", "maximum", "log mean deviation", "roughness"]

    @property
    def loudness(self) -> Sequence[int]:
        return 0, 1, 2

    @property
    def resolution(self) -> Floats:
        return np.array([1.0, 1.0, LOUDNESS, 0.1])

    def apply(self, signal: Signal) -> Floats:
        shape, least = signal.shape, FAINT + signal.hush
        ends = signal.mean + signal.size * np.column_stack([shape.min(axis=1), shape.max(axis=1)])
        deviation = np.abs(shape).mean(axis=1, keepdims=True) + least
        step = np.abs(np.diff(shape)).sum(axis=1, keepdims=True) / shape.shape[1] + least
        return np.hstack([ends, np.log(deviation * signal.size), np.log(step / deviation)])


class Slices(ChannelFamily, kind="slices"):
    """The course of a signal in time: the mean and then the log deviation of each part between two `edges`, the rise
    of the best straight line over the whole window, and the last sample."""

    option: ClassVar[str] = "slices"
    code_bytes: ClassVar[int] = 430
    work_a_sample: ClassVar[float] = 21
    work_a_feature: ClassVar[float] = 2 * FEATURE_WORK
    edges: Ints

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        count = min(layout.window, int(np.clip(layout.window // 8, 2, MAX_SLICES)))
        return cls(np.arange(count + 1) * layout.window // count)

    def check(self) -> None:
        rising = self.edges.ndim == 1 and self.edges.size > 1 and np.all(np.diff(self.edges) > 0)
        self.require(rising and self.edges[0] == 0, "its edges must rise from 0")

    @property
    def n_slices(self) -> int:
        return len(self.edges) - 1

    @property
    def names(self) -> list[str]:
        parts = [f"part {i + 1}/{self.n_slices}" for i in range(self.n_slices)]
        return [*(f"{part} {what}" for what in ("mean", "log deviation") for part in parts), "slope", "last value"]

    @property
    def loudness(self) -> Sequence[int]:
        return range(self.n_slices, 2 * self.n_slices)

    @property
    def resolution(self) -> Floats:
        return np.r_[np.repeat([0.25, LOUDNESS], self.n_slices), 0.25, 0.25]

    @property
    def reach(self) -> int:
        return int(self.edges[-1])

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.n_slices

    @staticmethod
    def ramp(window: int) -> Floats:
        """Weights that give the rise over the window."""
        return (np.arange(window) - (window - 1) / 2) * 12 / max(1, window**2 - 1)

    def apply(self, signal: Signal) -> Floats:
        shape, size = signal.shape, signal.size
        parts = np.split(shape, self.edges[1:], axis=1)[:-1]
        means, powers = (np.column_stack([pool(part, axis=1) for part in parts]) for pool in (np.mean, np.var))
        deviations = np.log(size) + np.log(powers + SLICE_DEPTH + signal.hush) / 2
        slope = shape @ self.ramp(shape.shape[1])[:, None]
        return np.hstack([signal.mean + size * means, deviations, size * slope, signal.mean + size * shape[:, -1:]])


class Conv(ChannelFamily, kind="conv"):
    """Random kernels slid along the window. `kernels[d]`, [kernels, taps], has its taps `dilations[d]` samples apart.

    Each response is pooled twice: to the logarithm of its RMS over that of all responses, and of its peak over its
    RMS. Unlike a count of positive values, both change smoothly, so every back end gives the same answer. The last
    feature is the logarithm of the RMS of all responses.
    """

    option: ClassVar[str] = "conv"
    code_bytes: ClassVar[int] = 750
    kernels: Floats
    dilations: Ints

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        """Bursts of random frequency and phase, spread over the spectrum. White kernels would all respond nearly alike.

        Dilations are odd, so that the frequencies that one confuses are told apart by the next.
        """
        window, count = layout.window, layout.n_kernels
        taps = min(TAPS, -(-window // 2))
        n_sets = next(n for n in range(N_DILATIONS, 0, -1) if count % n == 0)
        widest = max(1, window / 80, min(7, window / 16))
        dilations = 2 * (np.geomspace(1, widest, n_sets) / 2).astype(np.int64) + 1
        per_set, tap = count // n_sets, np.arange(taps)
        offsets, phases = np.random.default_rng([layout.seed, 5]).random((2, n_sets, per_set, 1))
        frequencies = np.pi * (np.arange(per_set)[:, None] + offsets) / per_set
        kernels = np.cos(frequencies * tap + 2 * np.pi * phases) * np.sin(np.pi * (tap + 1) / (taps + 1))
        return cls(float32(kernels / np.linalg.norm(kernels, axis=2, keepdims=True)), dilations)

    def check(self) -> None:
        self.require(self.kernels.ndim == 3 and self.kernels.size, "kernels are [dilations, kernels, taps]")
        self.require(self.dilations.shape == self.kernels.shape[:1] and self.dilations.min() > 0, "one dilation a set")
        self.require_finite(self.kernels)

    @property
    def n_kernels(self) -> int:
        return self.kernels.shape[0] * self.kernels.shape[1]

    @property
    def names(self) -> list[str]:
        return [*(f"kernel {i + 1} {pool}" for pool in ("RMS", "crest") for i in range(self.n_kernels)), "all kernels"]

    @property
    def resolution(self) -> Floats:
        return np.r_[np.repeat([0.1, 0.25], self.n_kernels), LOUDNESS]

    @property
    def reach(self) -> int:
        return int(self.dilations.max()) * (self.kernels.shape[2] - 1) + 1

    def apply(self, signal: Signal) -> Floats:
        powers, peaks = [], []
        for responses in self._responses(signal.shape):
            powers.append(np.einsum("wkn,wkn->wk", responses, responses) / responses.shape[2])
            peaks.append(np.maximum(responses.max(axis=2), -responses.min(axis=2)) ** 2)
        power, peak = (np.hstack(parts) + CONV_DEPTH + signal.hush for parts in (powers, peaks))
        overall = power.mean(axis=1, keepdims=True)
        return np.log(np.hstack([power / overall, peak / power, overall * signal.size**2])) / 2

    def work(self, window: int) -> float:
        return (6 * self.kernels.size + 15 * self.n_kernels) * window

    @property
    def table_bytes(self) -> int:
        return 2 * self.kernels.size

    @property
    def scratch_bytes(self) -> int:
        return 8 * self.n_kernels + 12 * self.kernels.shape[1] + 2 * self.kernels.shape[2]

    def _responses(self, shape: Floats) -> Iterator[Floats]:
        """[windows, kernels, positions] for each dilation."""
        for kernels, dilation in zip(self.kernels, self.dilations, strict=True):
            positions = shape.shape[1] - dilation * (kernels.shape[1] - 1)
            yield kernels @ np.ascontiguousarray(sliding_window_view(shape, positions, axis=1)[:, ::dilation])


FAMILIES: dict[str, type[Family]] = {
    family.option: family
    for family in (Stats, Ranges, Slices, Bands, Spectrogram, Envelope, Conv, Correlations, Counts)
}


def families_in(features: str | Sequence[str]) -> list[type[Family]]:
    """Those that "stats,bands" or ["stats", "bands"] names."""
    typed = features.split(",") if isinstance(features, str) else features
    names = {str(name).strip().lower() for name in typed} if isinstance(typed, Sequence) else set()
    if not names or not FAMILIES.keys() >= names:
        raise UsageError(f"Unknown features {features!r}. Choose any of {', '.join(FAMILIES)}.")
    return [family for name, family in FAMILIES.items() if name in names]
