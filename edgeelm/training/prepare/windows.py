"""Laying out window features for a given window length, and measuring each channel's level and unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import UsageError
from edgeelm.ir import Floats, Inputs, Spectrogram, WindowFeatures
from edgeelm.ir.feature_families import families_in
from edgeelm.ir.features import FamilyOptions
from edgeelm.ir.inputs import count_scale
from edgeelm.ir.part import FLOAT32_MAX, float32
from edgeelm.training.problem import Problem

DEFAULT_FEATURES = "stats,bands"
MAX_BANDS, MAX_KERNELS = 256, 2048
MEASURED_VALUES = 1 << 20
SPECTROGRAM_BANDS = 20
FRAMES = 24  # a spectrogram cuts a window into at least about this many


@dataclass(frozen=True)
class FeaturePlan:
    """Which features to compute: "stats,bands" or ["stats", "bands"]. The other fields are `FamilyOptions`."""

    features: str | Sequence[str] = DEFAULT_FEATURES
    n_bands: int = 32
    n_kernels: int = 32
    span: int | None = None
    n_segments: int | None = None
    n_positions: int = 512

    def __post_init__(self) -> None:
        families_in(self.features)
        for name, least, most in (("n_bands", 2, MAX_BANDS), ("n_kernels", 1, MAX_KERNELS)):
            if not (isinstance(count := getattr(self, name), Integral) and least <= int(count) <= most):
                raise UsageError(f"{name} must be from {least} to {most}, not {count!r}.")

    def stage(self, inputs: Inputs, x: NDArray[Any], seed: int = 0) -> WindowFeatures:
        """The stage for raw windows like `x`."""
        kinds, windows, span, n_bands = families_in(self.features), _some_windows(inputs, x), self.span, self.n_bands
        if Spectrogram in kinds and span is None:
            span, n_bands = _frame_span(inputs.window), min(n_bands, SPECTROGRAM_BANDS)
        scale = count_scale(inputs, x)
        sizes = n_bands, self.n_kernels, seed, windows, scale, span, self.n_segments, self.n_positions
        layout = FamilyOptions(inputs.window, inputs.sample_rate, *sizes)
        return WindowFeatures(inputs.window, *_level_and_unit(windows), tuple(kind.laid_out(layout) for kind in kinds))

    def applied_to(self, problem: Problem, seed: int = 0) -> Problem:
        return replace(problem, window_stage=self.stage(problem.inputs, problem.x, seed))


def _frame_span(window: int) -> int:
    """The length of a spectrogram's FFT."""
    return int(np.clip(1 << (window // FRAMES).bit_length() >> 1, 32, 1024))


def _some_windows(inputs: Inputs, x: NDArray[Any]) -> Floats:
    """Values that training will refuse are left out."""
    rows = np.asarray(x[:: x.size // MEASURED_VALUES + 1], dtype=np.float64)
    return float32(np.where(np.abs(rows) <= FLOAT32_MAX, rows, 0)).reshape(len(rows), inputs.window, -1)


def _level_and_unit(windows: Floats) -> tuple[Floats, Floats]:
    """Medians over windows. Constant windows say nothing of the unit."""
    level = np.median(windows.mean(axis=1), axis=0)
    spreads = (windows - windows[:, :1]).std(axis=1).T
    fallback = np.where(
        np.ptp(windows, axis=(0, 1)) > 0, windows.std(axis=(0, 1)), 1e-3 * np.where(level, abs(level), 1)
    )
    unit = [np.median(rms[rms > 0]) if rms.any() else other for rms, other in zip(spreads, fallback, strict=True)]
    return float32(level), float32(np.maximum(unit, 1e-30))
