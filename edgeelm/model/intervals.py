"""How far the truth lay from the answers on held-out rows."""

from numbers import Real
from typing import Annotated

import numpy as np

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.model.part import FLOAT32_MAX, NOT_NEGATIVE, POSITIVE, SHARE, Floats, Part, Range, Shape, float32

COVERAGES = np.array([0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.999])
N_BINS = 32  # at most; the outer ones must be narrow, since errors change fastest at the ends of the range
ROWS_A_BIN = 100  # from which the bound of nine errors in ten is known to about a tenth
BIN_COVERAGE = 0.9  # the share of the errors whose bound sets a bin's factor
LEAST_FACTOR = 0.05  # so that a bin with no errors at all keeps some width


class Widening(Part, kind="widening"):
    """Where output k is `levels[j, k]`, its errors are `factors[j, k]` times as large as on average.

    The factor is linear between the levels, and constant beyond them.
    """

    levels: Annotated[Floats, Shape("levels", "outputs")]
    factors: Annotated[Floats, Shape("levels", "outputs"), POSITIVE]

    def check(self) -> None:
        self.require(len(self.levels) > 1 and np.all(np.diff(self.levels, axis=0) >= 0), "its levels must rise")

    @classmethod
    def of(cls, outputs: Floats, errors: Floats, n_bins: int) -> "Widening":
        """Sort the rows by each output into bins of equal size, and compare the errors of the bins."""
        order = outputs.argsort(axis=0, kind="stable")
        binned_outputs = np.array_split(np.take_along_axis(outputs, order, axis=0), n_bins)
        binned_errors = np.array_split(np.take_along_axis(np.abs(errors), order, axis=0), n_bins)
        levels = np.array([np.median(each, axis=0) for each in binned_outputs]).clip(-FLOAT32_MAX, FLOAT32_MAX)
        bounds = np.array([np.quantile(each, BIN_COVERAGE, axis=0) for each in binned_errors])
        usual = bounds.mean(axis=0)
        factors = np.divide(bounds, usual, out=np.ones_like(bounds), where=usual > 0)
        return cls(float32(levels), float32(np.maximum(factors, LEAST_FACTOR)))

    def at(self, outputs: Floats) -> Floats:
        """Return the factor of each output. The last axis of `outputs` runs over the model's outputs."""
        curves = zip(np.moveaxis(outputs, -1, 0), self.levels.T, self.factors.T, strict=True)
        return np.stack([np.interp(values, levels, factors) for values, levels, factors in curves], axis=-1)


class Intervals(Part, kind="intervals"):
    """A share `coverage[i]` of the errors of output k were at most `half_width[i, k]`. Between those it is linear.

    With a `widening`, that is the average width, and each answer's is scaled by its factor. `never_negative` lists
    the outputs whose true values were never below zero, and whose intervals therefore stop there.
    """

    coverage: Annotated[Floats, Shape("coverages"), Range(0, SHARE.high)]
    half_width: Annotated[Floats, Shape("coverages", "outputs"), NOT_NEGATIVE]
    widening: Widening | None = None
    never_negative: tuple[int, ...] = ()

    def check(self) -> None:
        rising = len(self.coverage) > 1 and self.coverage[0] == 0 and np.all(np.diff(self.coverage) > 1e-6)
        self.require(rising, "its coverages must rise from 0")
        n_outputs = self.half_width.shape[1]
        self.require(self.widening is None or self.widening.levels.shape[1] == n_outputs, "one widening an output")
        self.require(all(0 <= k < n_outputs for k in self.never_negative), "never_negative must list outputs")

    @classmethod
    def of(cls, errors: Floats, weight: Floats, outputs: Floats | None = None, overlap: int = 1) -> "Intervals":
        """Return split conformal intervals: of n errors, the ⌈(n + 1)·p⌉-th smallest bounds a share p.

        Coverages that so few errors cannot show are left out. With the `outputs` that made the errors, and enough of
        them, the width follows the output. `overlap` rows in a row count as one, as the windows of a forecast do.
        """
        n_bins, widening = min(N_BINS, len(errors) // (ROWS_A_BIN * overlap)), None
        if outputs is not None and n_bins > 1:
            widening = Widening.of(outputs, errors, n_bins)
            errors = errors / widening.at(outputs)
        shares = COVERAGES * (len(errors) + 1) / len(errors)
        shown = shares <= 1 + 1e-9
        widths = []
        for sizes in np.abs(errors).T:
            order = sizes.argsort()
            ranks = np.searchsorted(np.cumsum(weight[order]) / weight.sum(), shares[shown] - 1e-9)
            widths.append(sizes[order[ranks.clip(max=len(order) - 1)]] * (shares[shown] > 0))
        return cls(COVERAGES[shown], np.minimum(np.column_stack(widths), FLOAT32_MAX), widening)

    @property
    def least(self) -> Floats:
        """The value below which no end of each output's interval lies."""
        least = np.full(self.half_width.shape[1], -FLOAT32_MAX)
        least[list(self.never_negative)] = 0
        return least

    def around(self, outputs: Floats, coverage: float) -> tuple[Floats, Floats]:
        """Return the low and the high ends for these outputs."""
        half = self.half_widths(coverage)
        if self.widening:
            half = half * self.widening.at(outputs)
        centre = np.maximum(outputs, self.least)
        return np.maximum(centre - half, self.least), centre + half

    def half_widths(self, coverage: float) -> Floats:
        """Return each output's average half width."""
        if not (isinstance(coverage, Real) and 0 < coverage <= COVERAGES[-1]):
            raise UsageError(f"The interval must be above 0 and at most 0.999, not {coverage}. For 90%, give 0.9.")
        if coverage > self.coverage[-1]:
            above = COVERAGES[np.searchsorted(COVERAGES, coverage)]
            raise EdgeElmError(
                f"Training held out too few rows for an interval of {coverage:g}, which takes about "
                f"{1 / (1 - above):,.0f}. Ask for at most {self.coverage[-1]:g}, or train on more."
            )
        return np.array([np.interp(coverage, self.coverage, widths) for widths in self.half_width.T])
