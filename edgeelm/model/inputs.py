"""What a model takes: named columns, for one row or a window of samples, and how a sensor's values become counts."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError, warn
from edgeelm.model.part import FLOAT32_MAX, POSITIVE, SAMPLE_RATE, Floats, Ints, Part, Range, Shape, float32
from edgeelm.model.shaft import Order, Shaft
from edgeelm.model.stages import NO_CATEGORY

LEAST_COUNT, MOST_COUNT = -(2**15), 2**15 - 1
LEAST_HEADROOM, MOST_HEADROOM = 2, 16  # times the training peak
AMPLE_COUNTS, FEW_COUNTS = 512, 32  # of RMS in a quiet window
MEASURED_VALUES = 1 << 20
CONTEXT_HEADROOM = 4  # times the largest reading of training
UNKNOWN_CONTEXT_GAIN = 10.0  # tenths, which hold a temperature, a current or a load in percent
WHOLE_RPM = (100, 16_000)  # the top speeds for which a count is one rpm: it resolves 1%, and leaves room to double


class CountScale(Part, kind="count_scale"):
    """The gain of a sensor: counts = (value − zero) · per_unit for each channel, in float32, rounded to the nearest and
    saturated.

    `guessed` says that training could not tell the sensor's own gain, so its counts may not be these.
    `context` is the scale of the values that follow the samples in a row, if there are any.
    """

    per_unit: Annotated[Floats, Shape("channels"), POSITIVE]
    zero: Annotated[Floats, Shape("channels")]
    guessed: bool = False
    context: "CountScale | None" = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CountScale) and self._values == other._values

    def __hash__(self) -> int:
        return hash(self._values)

    @property
    def _values(self) -> tuple[float, ...]:
        return (*self.per_unit, *self.zero, *(self.context._values if self.context else ()))

    @property
    def of_samples(self) -> "CountScale":
        """The scale of samples that no context follows."""
        return replace(self, context=None) if self.context else self

    def unsaturated(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        if self.context:
            window, context = np.hsplit(np.asarray(rows), [-len(self.context.zero)])
            return np.hstack([self.of_samples.unsaturated(window), self.context.unsaturated(context)])
        samples = np.asarray(rows, dtype=np.float32).reshape(-1, len(self.zero))
        with np.errstate(over="ignore"):
            counts = np.rint((samples - self.zero.astype(np.float32)) * self.per_unit.astype(np.float32))
        return counts.reshape(np.shape(rows))

    def apply(self, rows: NDArray[Any]) -> Ints:
        return np.clip(self.unsaturated(rows), LEAST_COUNT, MOST_COUNT).astype(np.int64)

    def values(self, counts: NDArray[Any]) -> Floats:
        """Return what the counts stand for."""
        if self.context:
            window, context = np.hsplit(np.asarray(counts), [-len(self.context.zero)])
            return np.hstack([self.of_samples.values(window), self.context.values(context)])
        return (np.reshape(counts, (-1, len(self.zero))) / self.per_unit + self.zero).reshape(np.shape(counts))


def fitted_scale(x: NDArray[Any], n_channels: int, full_scale: float | None) -> CountScale:
    """Return a scale that leaves counts as they are, and gives other channels a power of two with headroom."""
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


def context_scale(inputs: "Inputs", x: NDArray[Any] | None) -> CountScale | None:
    """Return the scale of the context, for the rows `x` or for readings of which nothing is known.

    Firmware computes these counts from slow readings of its own, so each gain is a power of ten.
    """
    if not inputs.context:
        return None
    per_unit, zero = np.full(len(inputs.context), UNKNOWN_CONTEXT_GAIN), np.zeros(len(inputs.context))
    if x is not None:
        readings = np.nan_to_num(np.asarray(inputs.context_of(x), dtype=np.float64), posinf=0, neginf=0)
        per_unit, zero = np.array([_reading_scale(column.min(), column.max()) for column in readings.T]).T
    if shaft := inputs.shaft:
        is_whole = WHOLE_RPM[0] <= shaft.fastest <= WHOLE_RPM[1] or not shaft.fastest
        per_unit[0], zero[0] = (1.0, 0.0) if is_whole else _reading_scale(0, shaft.fastest)
    return CountScale(float32(per_unit), float32(zero))


def _reading_scale(low: float, high: float) -> tuple[float, float]:
    zero = 0.0
    if 0 < 100 * (high - low) < abs(high + low):  # an offset would use up the counts, as in 101325 ± 5
        zero = round((low + high) / 2, -int(np.floor(np.log10(high - low))))
    peak = max(high - zero, zero - low)
    if peak < 1e-30:
        return UNKNOWN_CONTEXT_GAIN, zero
    return float(10 ** np.floor(np.log10(MOST_COUNT / (CONTEXT_HEADROOM * peak)))), zero


class Column(Part, kind="column"):
    """A number, or text if it has `categories`. Text is passed to a model as its position among them."""

    name: str
    categories: tuple[str, ...] = ()
    unit: str = ""  # as the training file stated it

    def codes(self, values: Any) -> Floats:
        """Return the codes of text values.

        None, NaN and "" are gaps; an unknown text matches no category, with a warning.
        """
        known = {category: float(code) for code, category in enumerate(self.categories)}
        texts = ["" if value is None or value != value else str(value) for value in values]
        if unknown := sorted(set(texts) - known.keys() - {""}):
            shown = ", ".join(f'"{text}"' for text in unknown[:3])
            warn(
                f'column "{self.name}": training never saw {shown}; such rows count as none of its categories. '
                "Check the spelling, or train on such rows too."
            )
        return np.array([known.get(text, NO_CATEGORY) if text else np.nan for text in texts])


class Inputs(Part, kind="inputs"):
    """The description of a model's input: `window` samples of `columns`, flattened sample by sample, oldest first.

    A table row is a window of one. A window may be followed by its `context`: one value of each of some slow readings.
    With a `shaft`, the first of those is its speed.

    In a series the window is the lags, and the first column is the one that is forecast.
    `full_scale` is what the counts of integer WAV files were divided by in training. The model takes the quotients.
    With `clips`, a window is a whole event, padded or cut to that length.
    `row_seconds` is the calendar time of a row, if the training files were snapshots with waits between.
    """

    columns: Annotated[tuple[Column, ...], Shape("columns", nonempty=True)]
    source: Literal["table", "recording", "series"] = "table"
    window: Annotated[int, POSITIVE] = 1
    hop: Annotated[int, POSITIVE] = 1
    sample_rate: Annotated[float | None, SAMPLE_RATE] = None
    time_column: str | None = None
    full_scale: Annotated[float | None, Range(1, 2.0**63)] = None
    clips: bool = False
    group_column: str | None = None
    file_rate: Annotated[float | None, SAMPLE_RATE] = None  # by the files' clock, if --sample-rate overrode it
    counts: CountScale | None = None  # what the int16 path takes; see `count_scale`
    row_seconds: Annotated[float | None, Range(POSITIVE.low, 1e30)] = None
    context: tuple[Column, ...] = ()
    shaft: Shaft | None = None

    def check(self) -> None:
        self.require(self.source == "recording" or not self.context, "only a recording has context")
        self.require(self.context or not self.shaft, "a shaft needs its speed")
        if self.counts:
            self.require(len(self.counts.zero) == len(self.columns), "it needs one gain a channel")
            n_gains = len(self.counts.context.zero) if self.counts.context else 0
            self.require(n_gains == len(self.context), "it needs one gain for each value of its context")

    @classmethod
    def numbered(cls, count: int) -> "Inputs":
        return cls(tuple(Column(f"x{i + 1}") for i in range(count)))

    @property
    def size(self) -> int:
        """The values in a row."""
        return self.window_size + len(self.context)

    @property
    def window_size(self) -> int:
        """The values in a row, without its context."""
        return self.window * len(self.columns)

    @property
    def all_columns(self) -> tuple[Column, ...]:
        """The channels and then the context, which is the order of a model's ranges."""
        return self.columns + self.context

    @property
    def orders(self) -> tuple[Order, ...]:
        """The faults that the model names."""
        return self.shaft.orders if self.shaft else ()

    def samples_of(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return the windows of some rows, as [rows, samples, channels]."""
        return rows[:, : self.window_size].reshape(len(rows), self.window, len(self.columns))

    def context_of(self, rows: NDArray[Any]) -> NDArray[Any]:
        return rows[:, self.window_size :]

    def extremes(self, rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each row's lowest and highest value of `all_columns`. Gaps do not count."""
        samples, context = self.samples_of(rows), self.context_of(rows)
        low, high = np.fmin.reduce(samples, axis=1), np.fmax.reduce(samples, axis=1)
        return np.hstack([low, context]), np.hstack([high, context])

    def span(self, rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the lowest and the highest value of `all_columns` in all of the rows."""
        low, high = self.extremes(np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows)]))
        return low[0], high[1]

    @property
    def overlap(self) -> float:
        """How many windows share each sample, and so count as one independent example."""
        return max(1.0, self.window / self.hop)

    @property
    def noun(self) -> str:
        """What messages call one example."""
        return "row" if self.source == "table" else "window"

    @property
    def rows_per_second(self) -> float | None:
        """How often the model answers in service, if that is known. Clips come when they come."""
        return self.sample_rate / self.hop if self.sample_rate and not self.clips else None

    @property
    def rows_per_hour(self) -> float | None:
        """How many answers an hour of the calendar holds, which is fewer if the machine is sampled in snapshots."""
        if self.row_seconds:
            return 3600 / self.row_seconds
        return 3600 * self.rows_per_second if self.rows_per_second else None

    @property
    def scale_in_words(self) -> str:
        """What whoever feeds the model must know of its units; empty if they are simply those of the files."""
        if self.full_scale is None:
            return ""
        return (
            "Samples are fractions of full scale, from -1 to 1, as training read its WAV files: "
            f"divide signed {int(self.full_scale).bit_length()}-bit counts by {self.full_scale:.0f}."
        )

    def names(self) -> list[str]:
        if self.window == 1:
            return [column.name for column in self.all_columns]
        samples = [f"{column.name}[{i}]" for i in range(self.window) for column in self.columns]
        return samples + [column.name for column in self.context]

    def to_rows(self, data: Any) -> Floats:
        """Return an array, nested lists or a data frame as float64 [rows, size].

        A frame's columns are matched by name. With context, a pair of the windows and their context will do too.
        """
        return self.as_given(data).astype(np.float64, copy=False)

    def as_given(self, data: Any) -> NDArray[Any]:
        """Return rows as `to_rows`, but an array of float32 or integers keeps its type, so that a memory map is not
        copied.
        """
        if self.context and isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) > 1:
            data = self._joined(np.asarray(data[0]), np.asarray(data[1]))
        if hasattr(data, "columns") and self.window == 1 and all(isinstance(name, str) for name in data.columns):
            data = self._select(data)
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object if self.has_text else None)
        if array.shape[1:] == (self.window, len(self.columns)) and not self.context:
            array = array.reshape(len(array), self.size)
        if array.ndim != 2 or array.shape[1] != self.size:
            names = ", ".join(column.name for column in self.context)
            raise EdgeElmError(
                f"The model takes rows of {self.size} values, but the data has shape {array.shape}."
                + (f" Each window needs its context ({names}): give the pair (windows, context)." if names else "")
            )
        if array.dtype.kind in "biuf":
            return array
        return np.column_stack([self._numbers(i, values) for i, values in enumerate(array.T)])

    def _joined(self, windows: NDArray[Any], context: NDArray[Any]) -> NDArray[Any]:
        """Return rows of the windows and their context, which may be the same for all."""
        count = len(self.context)
        if context.size not in (count, count * len(windows)):
            raise EdgeElmError(f"The context must be [windows, {count}], or one row for all; not {context.shape}.")
        context = np.broadcast_to(context.reshape(-1, count), (len(windows), count))
        return np.hstack([windows.reshape(len(windows), np.prod(windows.shape[1:])), context])

    @property
    def has_text(self) -> bool:
        return any(column.categories for column in self.columns)

    def _select(self, frame: Any) -> Any:
        names = self.names()
        missing = [name for name in names if name not in frame.columns]
        if missing and names != Inputs.numbered(self.size).names():
            raise EdgeElmError(f'The data has no column "{missing[0]}". The model needs: {", ".join(names)}.')
        chosen = frame if missing else frame[names]
        if self.has_text or chosen.isna().any(axis=None):
            return chosen.astype(object).to_numpy(na_value=np.nan)
        return chosen.to_numpy()  # with `na_value`, pandas 3 fails on a frame of integers, even one with no gap

    def _numbers(self, position: int, values: Any) -> Floats:
        column = self.columns[position % len(self.columns)]
        if column.categories and any(isinstance(value, str) for value in values):
            return column.codes(values)
        try:
            return values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise EdgeElmError(f'column "{column.name}" must hold numbers: {error}.') from error


def count_scale(inputs: Inputs, x: NDArray[Any]) -> CountScale:
    """Return the scale that training fixed, or else one that suits the windows `x`."""
    if inputs.counts:
        return inputs.counts
    of_samples = fitted_scale(x[:, : inputs.window_size], len(inputs.columns), inputs.full_scale)
    return replace(of_samples, context=context_scale(inputs, x))
