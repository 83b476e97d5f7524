"""What a model takes: named columns, for one row or for a window of samples."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError, warn
from edgeelm.ir.counts import CountScale, fitted_scale
from edgeelm.ir.part import Floats, Part
from edgeelm.ir.stages import NO_CATEGORY


class Column(Part, kind="column"):
    """A number, or text if it has `categories`. Text is passed to a model as its position among them."""

    name: str
    categories: tuple[str, ...] = ()
    unit: str = ""  # as the training file stated it

    def codes(self, values: Any) -> Floats:
        """The codes of text values. None, NaN and "" are gaps; an unknown text matches no category, with a warning."""
        known = {category: float(code) for code, category in enumerate(self.categories)}
        texts = ["" if value is None or value != value else str(value) for value in values]
        if unknown := sorted(set(texts) - known.keys() - {""}):
            shown = ", ".join(f'"{text}"' for text in unknown[:3])
            warn(f'column "{self.name}": training never saw {shown}; such rows count as none of its categories.')
        return np.array([known.get(text, NO_CATEGORY) if text else np.nan for text in texts])


class Inputs(Part, kind="inputs"):
    """`window` samples of `columns`, flattened sample by sample, oldest first. A table row is a window of one.

    In a series the window is the lags, and the first column is the one that is forecast.
    `full_scale` is what the counts of integer WAV files were divided by in training. The model takes the quotients.
    With `clips`, a window is a whole event, padded or cut to that length.
    """

    columns: tuple[Column, ...]
    source: Literal["table", "recording", "series"] = "table"
    window: int = 1
    hop: int = 1
    sample_rate: float | None = None
    time_column: str | None = None
    full_scale: float | None = None
    clips: bool = False
    group_column: str | None = None
    file_rate: float | None = None  # what the training files' clock read, where --sample-rate overrode it
    counts: CountScale | None = None  # what the int16 path takes; see `count_scale`
    row_seconds: float | None = None  # calendar time a row, if the training files were snapshots with waits between

    def check(self) -> None:
        self.require(self.columns and self.window > 0 and self.hop > 0, "it needs a column, a window and a hop")
        self.require(self.full_scale is None or 1 <= self.full_scale <= 2.0**63, "its full scale must be a count")
        rates = (rate for rate in (self.sample_rate, self.file_rate, self.row_seconds) if rate is not None)
        self.require(all(0 < rate < 1e30 for rate in rates), "the sample rate must be positive")
        self.require(not self.counts or len(self.counts.zero) == len(self.columns), "it needs one gain a channel")

    @classmethod
    def numbered(cls, count: int) -> "Inputs":
        return cls(tuple(Column(f"x{i + 1}") for i in range(count)))

    @property
    def size(self) -> int:
        return self.window * len(self.columns)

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
            return [column.name for column in self.columns]
        return [f"{column.name}[{i}]" for i in range(self.window) for column in self.columns]

    def to_rows(self, data: Any) -> Floats:
        """An array, nested lists or a data frame as float64 [rows, size]. A frame's columns are matched by name."""
        return self.as_given(data).astype(np.float64, copy=False)

    def as_given(self, data: Any) -> NDArray[Any]:
        """As `to_rows`, but an array of float32 or integers keeps its type, so that a memory map is not copied."""
        if hasattr(data, "columns") and self.window == 1 and all(isinstance(name, str) for name in data.columns):
            data = self._select(data)
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object if self._has_text else None)
        if array.shape[1:] == (self.window, len(self.columns)):
            array = array.reshape(len(array), self.size)
        if array.ndim != 2 or array.shape[1] != self.size:
            raise EdgeElmError(f"The model takes rows of {self.size} values, but the data has shape {array.shape}.")
        if array.dtype.kind in "biuf":
            return array
        return np.column_stack([self._numbers(i, values) for i, values in enumerate(array.T)])

    @property
    def _has_text(self) -> bool:
        return any(column.categories for column in self.columns)

    def _select(self, frame: Any) -> Any:
        names = self.names()
        missing = [name for name in names if name not in frame.columns]
        if missing and names != Inputs.numbered(self.size).names():
            raise EdgeElmError(f'The data has no column "{missing[0]}". The model needs: {", ".join(names)}.')
        chosen = frame if missing else frame[names]
        return chosen.astype(object).to_numpy(na_value=np.nan) if self._has_text else chosen.to_numpy(na_value=np.nan)

    def _numbers(self, position: int, values: Any) -> Floats:
        column = self.columns[position % len(self.columns)]
        if column.categories and any(isinstance(value, str) for value in values):
            return column.codes(values)
        try:
            return values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise EdgeElmError(f'column "{column.name}" must hold numbers: {error}.') from error


def count_scale(inputs: Inputs, x: NDArray[Any]) -> CountScale:
    """The scale that training fixed, or else one that suits the windows `x`."""
    return inputs.counts or fitted_scale(x, len(inputs.columns), inputs.full_scale)
