"""How a recording's values become the int16 counts that `NAME_predict_i16` takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.ir.part import FLOAT32_MAX, Floats, Ints, Part, float32

LEAST_COUNT, MOST_COUNT = -(2**15), 2**15 - 1
LEAST_HEADROOM, MOST_HEADROOM = 2, 16  # times the training peak
AMPLE_COUNTS, FEW_COUNTS = 512, 32  # of RMS in a quiet window
MEASURED_VALUES = 1 << 20


class CountScale(Part, kind="count_scale"):
    """counts = (value − zero) · per_unit for each channel, in float32, rounded to the nearest and saturated.

    `guessed` says that training could not tell the sensor's own gain, so its counts may not be these.
    """

    per_unit: Floats
    zero: Floats
    guessed: bool = False

    def check(self) -> None:
        self.require(self.per_unit.ndim == 1 and self.per_unit.shape == self.zero.shape, "one gain and zero a channel")
        self.require(np.all(self.per_unit > 0), "each gain must be positive")
        self.require_finite(self.per_unit, self.zero)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CountScale) and self._values == other._values

    def __hash__(self) -> int:
        return hash(self._values)

    @property
    def _values(self) -> tuple[float, ...]:
        return (*self.per_unit, *self.zero)

    def unsaturated(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        samples = np.asarray(rows, dtype=np.float32).reshape(-1, len(self.zero))
        with np.errstate(over="ignore"):
            counts = np.rint((samples - self.zero.astype(np.float32)) * self.per_unit.astype(np.float32))
        return counts.reshape(np.shape(rows))

    def apply(self, rows: NDArray[Any]) -> Ints:
        return np.clip(self.unsaturated(rows), LEAST_COUNT, MOST_COUNT).astype(np.int64)

    def values(self, counts: NDArray[Any]) -> Floats:
        """What the counts stand for."""
        return (np.reshape(counts, (-1, len(self.zero))) / self.per_unit + self.zero).reshape(np.shape(counts))


def fitted_scale(x: NDArray[Any], n_channels: int, full_scale: float | None) -> CountScale:
    """Samples that are counts already stay as they are. Other channels get a power of two that leaves headroom."""
    rows = np.asarray(x[:: x.size // MEASURED_VALUES + 1], dtype=np.float64)
    windows = np.where(np.abs(rows) <= FLOAT32_MAX, rows, 0).reshape(len(rows), -1, n_channels)
    ends = np.stack([np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)]).astype(np.float64).reshape(-1, n_channels)
    ends = np.where(np.abs(ends) <= FLOAT32_MAX, ends, windows[0, 0])
    given = min(full_scale or 1, -LEAST_COUNT)  # a deeper WAV keeps its top 16 bits
    scales = [_channel_scale(windows[:, :, i], ends[:, i].min(), ends[:, i].max(), given) for i in range(n_channels)]
    return CountScale(*float32(scales).T)


def _channel_scale(windows: Floats, low: float, high: float, given: float) -> tuple[float, float]:
    if low * given >= LEAST_COUNT and high * given <= MOST_COUNT and not np.any(windows * given % 1):
        return given, 0.0
    spreads = (windows - windows[:, :1]).std(axis=1)
    quiet = float(np.quantile(spreads[spreads > 0], 0.1)) if spreads.any() else high - low
    plain = _gain(max(high, -low), quiet)
    if not quiet or plain * quiet >= FEW_COUNTS or low * high <= 0 or 4 * (high - low) > abs(high + low):
        return plain, 0.0
    # An offset would use up the counts, as in 101325 ± 5.
    middle = round((low + high) / 2, -int(np.floor(np.log10((high - low) / 8))))
    return _gain(max(high - middle, middle - low), quiet), middle


def _gain(peak: float, quiet: float) -> float:
    filling = MOST_COUNT / max(peak, 1e-30)
    wanted = np.clip(AMPLE_COUNTS / quiet if quiet else np.inf, filling / MOST_HEADROOM, filling / LEAST_HEADROOM)
    return float(2 ** np.floor(np.log2(wanted)))
