"""How wide a candidate may be: what the user asked for, within what the budget holds."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil
from typing import Any

from edgeelm.ir import Model
from edgeelm.training.plan import Plan
from edgeelm.training.select.candidate import Candidate
from edgeelm.training.settings import MAX_HIDDEN, Costs

TOLERANCE = 0.03  # of a limit: an estimate that is out by less has cost a search too little to run it again
NEAR_LIMIT = 0.7  # of a limit: a model that takes less was not held back by it


@dataclass
class Correction:
    """The last model that was measured: its true costs, and what had been estimated for it."""

    measured: Costs = field(default_factory=dict)
    estimated: Costs = field(default_factory=dict)

    def applied_to(self, key: str, estimate: int) -> int:
        """Return a better estimate.

        Bytes are out by about the same amount for every size, since arrays are counted and only code is guessed.
        Instructions are out by about the same factor.
        """
        if key not in self.measured:
            return estimate
        if key == "instructions":
            return ceil(estimate * Fraction(self.measured[key], self.estimated[key]))
        return estimate + self.measured[key] - self.estimated[key]


@dataclass(frozen=True)
class Room:
    """`shaped` gives an untrained model of a candidate, with its real inputs and head."""

    plan: Plan
    shaped: Callable[[Candidate], Model]
    monitored: bool = False  # whether the monitor is counted
    _correction: Correction = field(default_factory=Correction)
    _estimates: dict[Candidate, tuple[Costs, Costs]] = field(default_factory=dict)

    def under(self, plan: Plan) -> "Room":
        """The same budget, for a search that fixes more."""
        return replace(self, plan=plan)

    def of_shapes(self, shaped: Callable[[Candidate], Model]) -> "Room":
        """Return the same budget and correction, for candidates that have other inputs."""
        return replace(self, shaped=shaped, _estimates={})

    def widest(self, candidate: Candidate, limit: int = MAX_HIDDEN) -> int:
        """The greatest width that fits and holds the links, or 0. A width that the user gave overrides `limit`."""
        fixed, least = self.plan.width, max(1, candidate.links)
        widths = range(max(least, fixed or 0), (fixed or min(limit, self.plan.max_width)) + 1)
        count = bisect_left(widths, True, key=lambda width: not self.fits(replace(candidate, width=width)))
        return widths[count - 1] if count else 0

    def fits(self, candidate: Candidate) -> bool:
        if self.plan.budget is None:
            return True
        _, limits = self._estimate(candidate)
        return all(cost <= limits[key] for key, cost in self.costs(candidate).items())

    def costs(self, candidate: Candidate) -> Costs:
        """Return the estimate of each limited cost. For the candidate that was last measured, it is exact."""
        estimates, _ = self._estimate(candidate)
        return {key: self._correction.applied_to(key, estimate) for key, estimate in estimates.items()}

    def correct(self, candidate: Candidate, spent: Mapping[str, Any]) -> bool:
        """Take in a candidate's measured costs, and return whether a search might now choose a different one."""
        expected, (estimates, limits) = self.costs(candidate), self._estimate(candidate)
        self._correction.estimated = estimates
        self._correction.measured = {key: spent[key] for key in estimates}
        return any(
            abs(spent[key] - expected[key]) > TOLERANCE * limit and max(spent[key], expected[key]) > NEAR_LIMIT * limit
            for key, limit in limits.items()
        )

    def _estimate(self, candidate: Candidate) -> tuple[Costs, Costs]:
        """Return the candidate's costs before any correction, and the limits on them."""
        budget, key = self.plan.budget, replace(candidate.shape, width=candidate.width)
        assert budget
        if key not in self._estimates:
            shape = replace(self.shaped(key), monitored=self.monitored)
            if self.plan.learning:
                shape = self.plan.learning.sketched(shape)
            self._estimates[key] = budget.cost(shape), budget.limits(shape)
        return self._estimates[key]
