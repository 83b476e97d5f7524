"""The steps between a raw row and the outputs. `apply` is the float64 reference that every back end must match."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from edgeelm.model.activations import ACTIVATIONS
from edgeelm.model.part import FINITE, NOT_NEGATIVE, WITH_GAPS, Floats, Ints, Part, Range, Shape

NUMERIC = -1  # in `Encode.category`: pass the value through
NO_CATEGORY = -1.0  # the code of a text value that is empty or was not seen in training


class Stage(Part):
    """A step of a model, which maps rows of `n_in` values to rows of `n_out` and leaves its argument unchanged."""

    @property
    def n_in(self) -> int:
        raise NotImplementedError

    @property
    def n_out(self) -> int:
        return self.n_in

    def apply(self, x: Floats) -> Floats:
        raise NotImplementedError

    def names(self, input_names: list[str]) -> list[str]:
        """Return what to call each output when talking to the user."""
        return input_names

    def trusted(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Return the range of each column in which a first stage works, given the range that training vouches for."""
        return low, high


class Encode(Stage, kind="encode"):
    """The stage that fills gaps, picks inputs and turns category codes into indicators.

    A NaN in input i becomes `fill[i]`; where that is NaN too, the input may have no gaps. Output j is input
    `source[j]` itself if `category[j]` is NUMERIC, and otherwise 1 where that input equals `category[j]`, else 0.
    """

    fill: Annotated[Floats, Shape("inputs"), WITH_GAPS]
    source: Annotated[Ints, Shape("outputs")]
    category: Annotated[Ints, Shape("outputs"), Range(NUMERIC)]

    def check(self) -> None:
        self.require(np.all((self.source >= 0) & (self.source < self.n_in)), "each source must be an input")

    @property
    def n_in(self) -> int:
        return len(self.fill)

    @property
    def n_out(self) -> int:
        return len(self.source)

    def apply(self, x: Floats) -> Floats:
        picked = np.where(np.isnan(x), self.fill, x)[:, self.source]
        return np.where(self.category == NUMERIC, picked, picked == self.category)

    def names(self, input_names: list[str]) -> list[str]:
        return [input_names[i] for i in self.source]


class Standardize(Stage, kind="standardize"):
    """The stage that computes (x − mean) · scale.

    Trainers round both to float32, so that a large offset cancels exactly on the device.
    """

    mean: Annotated[Floats, Shape("inputs")]
    scale: Annotated[Floats, Shape("inputs")]

    @property
    def n_in(self) -> int:
        return len(self.mean)

    def apply(self, x: Floats) -> Floats:
        centred = x - self.mean
        centred *= self.scale
        return centred


class Compress(Stage, kind="compress"):
    """The stage that computes x / (1 + softness · |x|), which draws heavy tails in to ±1/softness.

    A softness of 0 changes nothing.
    """

    softness: Annotated[Floats, Shape("inputs"), NOT_NEGATIVE]

    @property
    def n_in(self) -> int:
        return len(self.softness)

    def apply(self, x: Floats) -> Floats:
        return x / (1 + self.softness * np.abs(x))


class Warp(Stage, kind="warp"):
    """The stage that bends some inputs piecewise linearly: the knots of each land `step` apart, about 0.

    Other inputs pass. Beyond the outer knots the slope is `step`, so that a reading far outside training still lies far
    outside.
    """

    size: int
    columns: Annotated[Ints, Shape("columns", nonempty=True)]
    knots: Annotated[Floats, Shape("columns", "knots")]
    step: Annotated[float, FINITE]

    def check(self) -> None:
        self.require(np.all(np.diff([-1, *self.columns, self.size]) > 0), "its columns must be inputs, in order")
        rising = self.n_segments >= 1 and np.all(np.diff(self.knots.astype(np.float32)) > 1e-30)
        self.require(rising, "its knots must rise")

    @property
    def n_in(self) -> int:
        return self.size

    @property
    def n_segments(self) -> int:
        return self.knots.shape[1] - 1

    def apply(self, x: Floats) -> Floats:
        warped, levels = x.copy(), np.arange(self.n_segments + 1) - self.n_segments / 2
        for column, knots in zip(self.columns, self.knots, strict=True):
            inside = np.clip(x[:, column], knots[0], knots[-1])
            warped[:, column] = (np.interp(inside, knots, levels) + (x[:, column] - inside)) * self.step
        return warped


ColumnStage = Encode | Standardize | Compress | Warp  # each output depends on one input


class Dense(Stage, kind="dense"):
    """The stage that computes x · weights + bias: W and b in the hidden layer, β and the intercept in the read-out."""

    weights: Annotated[Floats, Shape("inputs", "outputs", nonempty=True)]
    bias: Annotated[Floats, Shape("outputs")]

    @property
    def n_in(self) -> int:
        return self.weights.shape[0]

    @property
    def n_out(self) -> int:
        return self.weights.shape[1]

    def apply(self, x: Floats) -> Floats:
        y = x @ self.weights
        y += self.bias
        return y


class Activation(Stage, kind="activation"):
    """The stage that applies the activations.

    It holds runs of neurons that share an activation, in order: (("relu", 96), ("linear", 32)).
    """

    runs: tuple[tuple[str, int], ...]

    def check(self) -> None:
        known = all(name in ACTIVATIONS and count > 0 for name, count in self.runs)
        self.require(self.runs and known, f"each run needs neurons and one of {', '.join(ACTIVATIONS)}")

    @property
    def n_in(self) -> int:
        return sum(count for _, count in self.runs)

    def slices(self) -> Iterator[tuple[str, slice]]:
        start = 0
        for name, count in self.runs:
            yield name, slice(start, start + count)
            start += count

    def apply(self, x: Floats) -> Floats:
        return self.overwrite(x.copy())

    def overwrite(self, z: Floats) -> Floats:
        for name, neurons in self.slices():
            ACTIVATIONS[name].in_place(z[:, neurons])
        return z

    def describe(self) -> str:
        return " + ".join(f"{count} {name}" for name, count in self.runs)
