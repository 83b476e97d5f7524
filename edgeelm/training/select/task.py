"""What the selection loop asks of a task, and how wide a budget lets its candidates be."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.model import Model
from edgeelm.training.options import MAX_HIDDEN, Costs
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.survey import Survey
from edgeelm.training.select.candidate import Candidate
from edgeelm.training.select.trials import Trial, Trials

TOLERANCE = 0.03  # of a limit: an estimate that is out by less has cost a search too little to run it again
NEAR_LIMIT = 0.7  # of a limit: a model that takes less was not held back by it
UNVALIDATED = "There is too little data to hold any out: the settings are defaults, and there is no score."


@dataclass(frozen=True)
class WidthLimit:
    """The limit that a budget sets on the width of candidates.

    `shaped` gives an untrained model of a candidate, with its real inputs and head.
    """

    plan: Plan
    shaped: Callable[[Candidate], Model]
    monitored: bool = False  # whether the monitor is counted
    _measured: dict[str, dict[int, int]] = field(default_factory=dict)  # true costs by their estimates, the latest last
    _estimates: dict[Candidate, tuple[Costs, Costs]] = field(default_factory=dict)

    def of_shapes(self, shaped: Callable[[Candidate], Model]) -> "WidthLimit":
        """Return the same budget and measurements, for candidates that have other inputs."""
        return replace(self, shaped=shaped, _estimates={})

    def widest(self, candidate: Candidate, limit: int = MAX_HIDDEN) -> int:
        """Return the greatest width that fits and holds the links, or 0.

        A width that the user gave overrides `limit`.
        """
        fixed, least = self.plan.width, max(1, candidate.links)
        widths = range(max(least, fixed or 0), (fixed or min(limit, self.plan.max_width)) + 1)
        count = bisect_left(widths, True, key=lambda width: not self.fits(replace(candidate, width=width)))
        return widths[count - 1] if count else 0

    def fits(self, candidate: Candidate) -> bool:
        return not self.exceeded(candidate)

    def exceeded(self, candidate: Candidate) -> set[str]:
        """Return the keys of the costs that are over their limits."""
        if self.plan.budget is None:
            return set()
        _, limits = self._estimate(candidate)
        return {key for key, cost in self.costs(candidate).items() if cost > limits[key]}

    def costs(self, candidate: Candidate) -> Costs:
        """Return the estimate of each limited cost. For the candidate that was last measured, it is exact."""
        estimates, _ = self._estimate(candidate)
        return {key: self._corrected(key, estimate) for key, estimate in estimates.items()}

    def correct(self, candidate: Candidate, spent: Mapping[str, Any]) -> bool:
        """Take in a candidate's measured costs, and return whether a search might now choose a different one."""
        expected, (estimates, limits) = self.costs(candidate), self._estimate(candidate)
        for key, estimate in estimates.items():
            measured = self._measured.setdefault(key, {})
            measured.pop(estimate, None)
            measured[estimate] = spent[key]
        return any(
            abs(spent[key] - expected[key]) > TOLERANCE * limit and max(spent[key], expected[key]) > NEAR_LIMIT * limit
            for key, limit in limits.items()
        )

    def _corrected(self, key: str, estimate: int) -> int:
        """Return a better estimate.

        Instructions are out by about the same factor for every size. Bytes are out by an amount that depends on which
        code a model needs, so between two measured models the error is taken to lie between theirs.
        """
        measured = self._measured.get(key)
        if not measured:
            return estimate
        if key == "instructions":
            estimated, true = list(measured.items())[-1]
            return ceil(estimate * Fraction(true, estimated))
        estimates = sorted(measured)
        return estimate + round(float(np.interp(estimate, estimates, [measured[each] - each for each in estimates])))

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


class Task(ABC):
    """One kind of training: its rows, the candidates that it tries on them, and the model that it makes of one."""

    dataset: Dataset
    survey: Survey
    plan: Plan
    trials: Trials[Any] | None  # None if no rows can be held out, or none need be
    has_window_search = False  # whether the search for a model of windows chooses, which tries every size that it wants

    @property
    def monitored(self) -> bool:
        """Return whether firmware will decide through the monitor, so that a budget has to count it."""
        return self.rows_have_order if self.plan.monitored is None else self.plan.monitored

    @property
    def rows_have_order(self) -> bool:
        """Return whether the rows follow each other in time."""
        return self.dataset.inputs.source == "recording" or self.dataset.clocked

    @abstractmethod
    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        """Return the best trial of each kind that fits, the preferred kind first."""

    @abstractmethod
    def smallest(self, width_limit: WidthLimit) -> Candidate:
        """Return the last resort under a budget."""

    @abstractmethod
    def shaped(self, candidate: Candidate) -> Model:
        """Return a model of the candidate's shape, without the cost of training it."""

    @abstractmethod
    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        """Return the candidate fitted to every row, with its head and its record."""

    def default(self, width_limit: WidthLimit) -> Candidate:
        """Return what to fit without trials."""
        return self.smallest(width_limit)

    def with_cheaper_inputs(self, width_limit: WidthLimit) -> "Task | None":
        """Return the task to search instead, if this one's inputs leave no room for a network and can be cheaper."""
        return None

    def narrowed(self, candidate: Candidate, steps: int) -> Candidate | None:
        """Return a cheaper candidate, by about 2% a step; None if there is none of its kind."""
        if self.plan.width or candidate.width == 1:
            return None
        return candidate.at_width(max(1, candidate.width - steps * (1 + candidate.width // 50)))

    def for_service(self, model: Model, trial: Trial) -> Model:
        """Return the chosen model with its monitor or its intervals, and the score that service should show."""
        return model

    def margin(self, trial: Trial) -> float | None:
        """Return the measure that breaks ties between scores, if the task has one."""
        return None

    def tried(self, candidate: Candidate) -> Trial:
        assert self.trials
        return self.trials.run(candidate)
