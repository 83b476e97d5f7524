"""A model in integers: the reference that `NAME_predict_int` matches bit for bit on every processor.

Features are int16, W is int8 and β is int16. The hidden sums are exact in int32. After that there is one rounding
rule: a product of an int32 and an int16 drops its low 16 bits, and like every shift it rounds toward −∞. Only the
features and a detector's score saturate; `check` proves that nothing else can overflow for any int16 input.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError
from edgeelm.features.fixed_point import multiply
from edgeelm.features.integer import IntegerFront
from edgeelm.model.activations import ACTIVATIONS
from edgeelm.model.heads import Classify, Detect, Forecast
from edgeelm.model.model import Model
from edgeelm.model.part import FINITE, FLOAT32_MAX, Floats, Ints, Part, Range
from edgeelm.model.stages import Compress, Stage, Standardize

INT8_MAX, INT16_MAX, INT32_MAX = 2**7 - 1, 2**15 - 1, 2**31 - 1
TABLE_BITS = 14  # an interpolated value has this many bits more than a knot
FEATURE_BITS = 15  # a detector shifts a feature up by this much before it multiplies


class Spline(Part):
    """An activation as a quadratic B-spline: segment i depends on knots i, i + 1 and i + 2.

    Neuron j's position is multiply(z, gain[j]), with `fraction_bits[j]` bits below the segment's number. Segment 0
    starts at z = 0 if the table is periodic; otherwise z = 0 is the middle, and the outer segments go on for ever.
    """

    knots: Ints
    periodic: bool
    gain: Ints
    fraction_bits: Ints
    drop: int = 0  # low bits that the read-out has no room for

    def check(self) -> None:
        steepest = np.abs(np.diff(self.knots)).max() + np.abs(np.diff(self.knots, 2)).max()
        self.require(max(np.abs(self.knots).max(), steepest, self.gain.max()) <= INT16_MAX, "it must fit int16")
        self.require(np.all((self.fraction_bits >= 1) & (self.fraction_bits <= 31)), "shifts are from 1 to 31")

    @property
    def n_segments(self) -> int:
        return len(self.knots) - 2

    @property
    def bound(self) -> int:
        """The largest size of an output. A spline stays between its knots; the rest is for rounding."""
        return ((int(np.abs(self.knots).max()) << TABLE_BITS) >> self.drop) + 3

    def apply(self, z: Ints) -> Ints:
        position, count = multiply(z, self.gain), self.n_segments
        segment = position >> self.fraction_bits
        segment = segment % count if self.periodic else np.clip(segment + count // 2, 0, count - 1)
        t = (position << 15 >> self.fraction_bits) & INT16_MAX
        a, b, c = (self.knots[segment + k] for k in range(3))
        slope = (b - a << TABLE_BITS + 1) + multiply(a - 2 * b + c << TABLE_BITS + 1, t)
        return (a + b << TABLE_BITS - 1) + multiply(slope, t) >> self.drop


class IntegerHidden(Part):
    """The hidden layer in integers: h = activation(q · weights + bias).

    `tables` has an entry for each run: None if the activation is exact.
    """

    weights: Ints
    bias: Ints
    runs: tuple[tuple[str, slice], ...]
    tables: tuple[Spline | None, ...]

    def check(self) -> None:
        self.require(np.abs(self.weights).max() <= INT8_MAX, "W must fit int8")
        self.require(sum_bounds(self.weights, self.bias).max() <= INT32_MAX, "its sums must fit int32")

    @property
    def bounds(self) -> Ints:
        """For each neuron, the farthest from 0 that any input can take its output."""
        bounds = sum_bounds(self.weights, self.bias)
        for (_, neurons), table in zip(self.runs, self.tables, strict=True):
            if table:
                bounds[neurons] = table.bound
        return bounds

    def apply(self, q: Ints) -> Ints:
        # Whole numbers of this size are exact in float64, where the product is much faster.
        z = q.astype(np.float64) @ self.weights.astype(np.float64) + self.bias
        for (name, neurons), table in zip(self.runs, self.tables, strict=True):
            if table:
                z[:, neurons] = table.apply(z[:, neurons].astype(np.int64))
            else:
                ACTIVATIONS[name].in_place(z[:, neurons])
        return np.floor(z).astype(np.int64)


def sum_bounds(weights: Any, bias: Any) -> Any:
    return 2**15 * np.abs(weights).sum(axis=0) + np.abs(bias)


def excess_bits(values: Any, bits: int) -> int:
    """Return the shift that makes whole numbers fit a signed type of this many bits."""
    return max(int(np.abs(values).max()).bit_length() + 1 - bits, 0)


class IntegerDetection(Part):
    """A detector's score. Its read-out is already weighted; adding the feature's own term leaves the error."""

    own: Ints
    own_drop: int
    error_drop: int
    threshold: int

    def own_terms(self, q: Ints) -> Ints:
        return multiply(q << FEATURE_BITS >> self.own_drop, self.own)

    def shares(self, q: Ints, totals: Ints) -> Ints:
        return np.clip(totals + self.own_terms(q) >> self.error_drop, -INT16_MAX, INT16_MAX) ** 2


class IntegerModel(Part):
    """The form of `model` in integers. An integer output y means y · output_scale + output_offset.

    A model of windows has `front`, which computes its features from the sensor's counts, and floats are turned into
    counts first. For any other model the front stages stay float.
    """

    model: Model
    input_scale: Annotated[float, Range(0, FLOAT32_MAX / 2)]  # `to_int16` doubles it
    hidden: IntegerHidden
    beta: Ints
    intercept: Ints
    output_scale: Annotated[Floats, FINITE]
    output_offset: Annotated[Floats, FINITE]
    score: IntegerDetection | None = None
    front: IntegerFront | None = None

    def check(self) -> None:
        bounds = (multiply(self.hidden.bounds[:, None], np.abs(self.beta)) + 1).sum(axis=0) + np.abs(self.intercept)
        if self.score:
            self.require(np.abs(self.score.own).max() <= INT16_MAX, "its weights must fit int16")
            bounds += np.abs(self.score.own_terms(np.full_like(self.score.own, 2**15))) + 1
        self.require(np.abs(self.beta).max() <= INT16_MAX, "β must fit int16")
        self.require(bounds.max() <= INT32_MAX, "its outputs must fit int32")

    @property
    def n_int_outputs(self) -> int:
        return len(self.output_scale)

    def quantize(self, data: Any) -> NDArray[np.int16]:
        """Return raw rows as int16 features, as `NAME_quantize` does."""
        rows = self.model.checked_rows(data)
        return np.concatenate([self._quantize(block) for block in _blocks(rows)]).astype(np.int16)

    def predict_int(self, q: Any) -> NDArray[np.int32]:
        """Return what `NAME_predict_int` writes to y. For a recursive forecast that is one step of every column."""
        return np.concatenate([self._predict(block) for block in _blocks(np.asarray(q, np.int64))]).astype(np.int32)

    def quantize_i16(self, counts: Any) -> NDArray[np.int16]:
        """Return windows of counts as int16 features, as `NAME_quantize_i16` does."""
        if self.front is None:
            raise EdgeElmError("This model has no int16 path: it is for windows of up to 65,536 samples.")
        rows = self.model.inputs.as_given(counts)
        if not np.array_equal(rows, np.clip(np.rint(rows), -INT16_MAX - 1, INT16_MAX)):
            raise EdgeElmError("Counts are whole numbers that fit int16. front.scale.apply(rows) makes them.")
        return self.front.apply(rows).astype(np.int16)

    def predict_i16(self, counts: Any) -> NDArray[np.int32]:
        """Return what `NAME_predict_i16` writes to y."""
        return self.predict_int(self.quantize_i16(counts))

    def outputs_of(self, q: NDArray[np.int16]) -> Floats:
        """Return the outputs in the user's units, for features from `quantize`."""
        return self.in_units(self.predict_int(q))

    def in_units(self, y: NDArray[Any]) -> Floats:
        return y * self.output_scale + self.output_offset

    def decide(self, y: NDArray[np.int32]) -> Ints:
        """Return what `NAME_predict_int` returns."""
        if isinstance(self.model.head, Classify):
            return y.argmax(axis=1)
        return (y[:, 0] > self.score.threshold if self.score else np.zeros(len(y))).astype(np.int64)

    def outputs(self, data: Any) -> Floats:
        """Return what `NAME_predict` writes to y."""
        head, rows = self.model.head, self.model.checked_rows(data)
        run = head.run if isinstance(head, Forecast) else lambda chain, block: chain.network(chain.features(block))
        return np.concatenate([run(self, block) for block in _blocks(rows)])

    def predict(self, data: Any) -> NDArray[Any]:
        """Return labels, target values, forecasts, or 1 for an anomaly, as `Model.predict` gives them."""
        if isinstance(self.model.head, Detect):
            return self.decide(self.predict_int(self.quantize(data)))
        return self.model.head.decide(self.outputs(data))

    def features(self, rows: Floats) -> Floats:
        return self._quantize(rows).astype(np.float64)

    def network(self, features: Floats) -> Floats:
        return self.in_units(self._predict(features.astype(np.int64)))

    def totals(self, q: Ints) -> Ints:
        h = self.hidden.apply(q)
        return np.column_stack([multiply(h, column).sum(axis=1) for column in self.beta.T]) + self.intercept

    def _predict(self, q: Ints) -> Ints:
        totals = self.totals(q)
        if self.score:
            return np.minimum(self.score.shares(q, totals).sum(axis=1, keepdims=True), INT32_MAX)
        return totals

    def _quantize(self, rows: Floats) -> Ints:
        if self.front and len(rows):
            return self.front.apply(self.front.scale.apply(rows))
        with np.errstate(over="ignore", invalid="ignore"):
            values = rows.astype(np.float32)
            for stage in self.model.front:
                values = _in_float32(stage, values)
        if np.isnan(values).any():
            raise EdgeElmError("A row holds a value so large that its features overflow float32. Fix or drop the row.")
        return to_int16(values, self.input_scale)


def to_int16(features: NDArray[Any], scale: float) -> Ints:
    """Return features · scale in float32, rounded to the nearest with ties away from 0, and saturated at ±32767."""
    with np.errstate(over="ignore"):
        doubled = features.astype(np.float32) * np.float32(2 * scale)
    halves = np.clip(doubled, -2 * INT16_MAX, 2 * INT16_MAX).astype(np.int64)
    return halves + (halves > 0) >> 1


def _in_float32(stage: Stage, x: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply a front stage, rounded where the C rounds, so that features seldom fall on the other side of a step."""
    if isinstance(stage, Standardize):
        return (x - stage.mean.astype(np.float32)) * stage.scale.astype(np.float32)
    if isinstance(stage, Compress):
        return x / (np.float32(1) + stage.softness.astype(np.float32) * np.abs(x))
    return stage.apply(x.astype(np.float64)).astype(np.float32)


def _blocks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return np.array_split(rows, len(rows) // 512 + 1)
