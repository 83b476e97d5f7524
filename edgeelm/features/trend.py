"""How a healthy machine's features follow its context. A detector takes that away, and judges what is left."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT, CountScale
from edgeelm.model.part import NOT_NEGATIVE, Floats, Ints, Part, Shape

# Each reading has these terms. One is how far it lies below or above a knot, or 0 if it lies on the other side.
SIDES = np.array([-1, -1, -1, 1, 1, 1])
SLOPE_BITS = 12  # after the point, in a slope from counts to an integer feature
MOST_FEATURE = 2**30


class Trend(Part, kind="trend"):
    """For each feature, a sum of bent lines: one for each of the readings at `positions` of the context."""

    positions: Annotated[Ints, Shape("readings", nonempty=True), NOT_NEGATIVE]
    knots: Annotated[Floats, Shape("readings", len(SIDES))]
    slopes: Annotated[Floats, Shape("features", "knots")]

    def check(self) -> None:
        self.require(self.slopes.shape[1] == self.knots.size, "each knot of each reading needs its slopes")

    def apply(self, features: Floats, context: Floats) -> Floats:
        return features - terms_of(context[:, self.positions], self.knots) @ self.slopes.T

    def in_counts(self, scale: CountScale, steps: Floats) -> tuple[Ints, Ints]:
        """Return the knots and the slopes for a context of this scale, and integer features with these steps."""
        gain, zero = scale.per_unit[self.positions, None], scale.zero[self.positions, None]
        knots = np.clip((self.knots - zero) * gain, LEAST_COUNT, MOST_COUNT)
        slopes = self.slopes * 2**SLOPE_BITS / steps[:, None] / np.repeat(gain, len(SIDES))
        return np.rint(knots).astype(np.int64), np.rint(np.clip(slopes, 1 - 2**31, 2**31 - 1)).astype(np.int64)

    def apply_to_counts(self, features: Ints, context: Ints, scale: CountScale, steps: Floats) -> Ints:
        knots, slopes = self.in_counts(scale, steps)
        expected = terms_of(context[:, self.positions], knots) @ slopes.T >> SLOPE_BITS
        return np.clip(features - expected, -MOST_FEATURE, MOST_FEATURE)


def terms_of(readings: NDArray[Any], knots: NDArray[Any]) -> NDArray[Any]:
    return np.maximum(SIDES * (readings[:, :, None] - knots), 0).reshape(len(readings), knots.size)
