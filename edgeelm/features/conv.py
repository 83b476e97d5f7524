"""The `conv` family: the responses of a channel to random band-pass kernels."""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.features.base import LOUDNESS, ChannelFamily, FamilyOptions, Signal
from edgeelm.features.fixed_point import OCTAVE, ONE, ONE_BITS, log2, log_of, log_sum
from edgeelm.features.integer import HALF_LOG, FeatureUnit, IntegerFamily, IntegerSignal
from edgeelm.model.part import POSITIVE, Floats, Ints, Shape, float32

# Floors under the logarithms. Below them, float32's own rounding would show.
CONV_DEPTH = 1e-4  # of the squared peak
TAPS = 9
N_DILATIONS = 4


class Conv(ChannelFamily, kind="conv"):
    """A family of random kernels slid along the window. The taps of set d are `dilations[d]` samples apart.

    Each response is pooled twice: to the logarithm of its RMS over that of all responses, and of its peak over its
    RMS. Unlike a count of positive values, both change smoothly, so every back end gives the same answer. The last
    feature is the logarithm of the RMS of all responses.
    """

    code_bytes = 750
    kernels: Annotated[Floats, Shape("sets", "kernels", "taps", nonempty=True)]
    dilations: Annotated[Ints, Shape("sets"), POSITIVE]

    @classmethod
    def laid_out(cls, layout: FamilyOptions) -> Self:
        """Draw bursts of random frequency and phase, spread over the spectrum.

        White kernels would all respond nearly alike. Dilations are odd, so that the frequencies that one confuses are
        told apart by the next.
        """
        window, count = layout.inputs.window, layout.n_kernels
        taps = min(TAPS, -(-window // 2))
        n_sets = next(n for n in range(N_DILATIONS, 0, -1) if count % n == 0)
        widest = max(1, window / 80, min(7, window / 16))
        dilations = 2 * (np.geomspace(1, widest, n_sets) / 2).astype(np.int64) + 1
        per_set, tap = count // n_sets, np.arange(taps)
        offsets, phases = np.random.default_rng([layout.seed, 5]).random((2, n_sets, per_set, 1))
        frequencies = np.pi * (np.arange(per_set)[:, None] + offsets) / per_set
        kernels = np.cos(frequencies * tap + 2 * np.pi * phases) * np.sin(np.pi * (tap + 1) / (taps + 1))
        return cls(float32(kernels / np.linalg.norm(kernels, axis=2, keepdims=True)), dilations)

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
        power, peak = (np.hstack(parts) + CONV_DEPTH + signal.silence_floor for parts in (powers, peaks))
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
        """Yield [windows, kernels, positions] for each dilation."""
        for kernels, dilation in zip(self.kernels, self.dilations, strict=True):
            positions = shape.shape[1] - dilation * (kernels.shape[1] - 1)
            yield kernels @ np.ascontiguousarray(sliding_window_view(shape, positions, axis=1)[:, ::dilation])


class IntegerConv(IntegerFamily[Conv], of=Conv):
    MOST_GAIN = 3.5  # of a kernel, at which the square of a response still fits 32 bits

    @property
    def is_possible(self) -> bool:
        return np.abs(self.family.kernels).max() < 1.5 and np.abs(self.kernels).sum(axis=2).max() < self.MOST_GAIN * ONE

    @property
    def units(self) -> list[FeatureUnit]:
        return [HALF_LOG] * len(self.family.names)

    @property
    def kernels(self) -> Ints:
        return np.rint(self.family.kernels * ONE).astype(np.int64)

    def apply(self, signal: IntegerSignal) -> Ints:
        powers, peaks, least = [], [], log_sum(log_of(CONV_DEPTH), signal.log_floor)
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
