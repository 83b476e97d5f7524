"""A model in the arithmetic that the device will run it in, and the features that drove a detector's score."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Floats, Model
from edgeelm.model.heads import Detect
from edgeelm.model.part import float32
from edgeelm.model.ranges import blurred, far_outside, training_range
from edgeelm.quantize import in_precision
from edgeelm.runtime.integer import INT16_MAX, IntegerModel
from edgeelm.runtime.learning_start import require_ready
from edgeelm.wording import counted, listed

BLOCK_ROWS = 1024
FEWEST_TO_REFUSE = 10  # rows; fewer may be a look at single faults, and cannot show another unit


def contributor_names(model: Model) -> list[str]:
    """Return the features, with the categories of a text column as one."""
    return list(dict.fromkeys(model.feature_names()))


def contributions(model: Model, data: Any) -> Floats:
    """Return the parts of a detector's scores, as [rows, contributor_names]. Each row adds up to its score."""
    if not isinstance(model.head, Detect):
        raise EdgeElmError(f"Only a detector has a score to explain; this model's task is {model.task}.")
    rows = model.checked_rows(data)
    blocks = np.array_split(rows, len(rows) // BLOCK_ROWS + 1)
    return np.vstack([by_contributor(model, model.head.contributions(model, block)) for block in blocks])


def deviations(model: Model, data: Any) -> Floats:
    """Return how far the features lie above their healthy means, as [rows, contributor_names].

    A text column is neither higher nor lower, so it gets 0.
    """
    names = model.feature_names()
    counts = Counter(names)
    is_number = np.array([counts[name] == 1 for name in names])
    return by_contributor(model, model.features(model.checked_rows(data)) * is_number)


def by_contributor(model: Model, shares: Floats) -> Floats:
    """Sum the columns of the features into one for each of `contributor_names`."""
    position = {name: i for i, name in enumerate(contributor_names(model))}
    owner = np.array([position[name] for name in model.feature_names()])
    order = np.argsort(owner, kind="stable")
    return np.add.reduceat(shares[:, order], np.searchsorted(owner[order], np.arange(len(position))), axis=1)


class DeviceModel:
    """A model that gives the answers of the exported code, and counts the rows that they cannot be trusted on."""

    def __init__(self, model: Model, precision: str = "float32") -> None:
        require_ready(model)
        of_channels, of_context = np.split(blurred(model), [len(model.inputs.columns)])
        self.precision, self._blurred = precision, np.r_[np.tile(of_channels, model.inputs.window), of_context]
        form = in_precision(model, precision)
        self.model = form if isinstance(form, Model) else model
        self.integer = form if isinstance(form, IntegerModel) else None
        self.n_rows = self.n_saturated = self.n_outside = 0
        self._outside = np.zeros(len(model.inputs.all_columns), dtype=bool)
        self._beyond_range = np.zeros(len(model.inputs.all_columns), dtype=np.int64)  # rows, for each column

    def outputs(self, data: Any) -> Floats:
        """Return what firmware answers. An integer model of windows starts from the sensor's counts."""
        rows = self._as_held(data)
        return (self.integer or self.model).outputs(rows)

    def counted_outputs(self, data: Any) -> Floats:
        """Return `outputs`, counting the doubtful rows.

        Call it once a row, and not for a detector, which expects them.
        """
        rows = self._as_held(data)
        q = self.integer.quantize(rows) if self.integer else None
        if len(rows):
            self._count(rows, q)
        if self.integer and q is not None and self.model.task != "forecast":  # which may feed its answers back
            return self.integer.outputs_of(q)
        return (self.integer or self.model).outputs(rows)

    def contributions(self, data: Any) -> Floats:
        """Return [rows, contributor_names] for a detector. Each row adds up to its score."""
        if not (self.integer and self.integer.score and len(data)):
            return contributions(self.model, self._as_held(data))
        q = self.integer.quantize(data).astype(np.int64)
        shares = self.integer.score.shares(q, self.integer.totals(q)) * self.integer.output_scale
        return by_contributor(self.model, shares)

    def warn_of_doubtful_rows(self, extrapolate: bool = False) -> None:
        """Warn of rows far outside the training data, and refuse data that lies outside it as a whole.

        That is how another unit or gain shows: most rows of a column are beyond its range, and some far beyond.
        With `extrapolate` it is only warned of, as it is for a series, which may well have a trend.
        """
        inputs = self.model.inputs
        whole = counted(self.n_rows, inputs.noun)
        displaced = self._outside & (2 * self._beyond_range > self.n_rows)
        if displaced.any() and self.n_rows >= FEWEST_TO_REFUSE and not extrapolate and inputs.source != "series":
            raise EdgeElmError(
                f"{self._beyond_range[displaced].max():,} of {whole} lie outside the training data, in which "
                f"{self._ranges_in_words(displaced)}. The answers would be guesses. Convert the data to the units and "
                "the gain of training, or add --extrapolate if it has them."
            )
        if self.n_saturated:
            warn(
                f"The integer model saturates on {self.n_saturated:,} of {whole}, so its answers there are cut "
                "short. On the device, NAME_in_range tells such rows. Train on data that covers them."
            )
        elif self.n_outside:
            warn(
                f"Far outside the training data: {self.n_outside:,} of {whole}, whose answers are guesses. "
                f"In training, {self._ranges_in_words(self._outside)}. If such values are real, train on them too."
            )

    def _ranges_in_words(self, which: NDArray[np.bool_]) -> str:
        columns, (low, high) = self.model.inputs.all_columns, training_range(self.model)
        return listed([f'"{columns[i].name}" was {low[i]:.6g} to {high[i]:.6g}' for i in np.flatnonzero(which)], 3)

    def _as_held(self, data: Any) -> Floats:
        """Return the rows as a device holds them.

        A device holds its inputs in float32, which matters where an offset dwarfs the variation.
        """
        rows = self.model.checked_rows(data)
        return np.where(self._blurred, float32(rows), rows) if self._blurred.any() else rows

    def _count(self, rows: Floats, q: NDArray[np.int16] | None) -> None:
        outside = far_outside(self.model, rows)
        self._outside |= outside.any(axis=0)
        low, high = training_range(self.model)
        lowest, highest = self.model.inputs.extremes(rows)
        self._beyond_range += ((lowest < low) | (highest > high)).sum(axis=0)
        self.n_rows, self.n_outside = self.n_rows + len(rows), self.n_outside + int(outside.any(axis=1).sum())
        if q is not None:
            self.n_saturated += int((np.abs(q) == INT16_MAX).any(axis=1).sum())
