"""What the selection loop asks of a task."""

from abc import ABC, abstractmethod
from typing import Any

from edgeelm.ir import Model
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.survey import Survey
from edgeelm.training.problem import Problem
from edgeelm.training.select.candidate import Candidate
from edgeelm.training.select.room import Room
from edgeelm.training.select.trials import Trial, Trials

UNVALIDATED = "There is too little data to hold any out: the settings are defaults, and there is no score."


class Task(ABC):
    problem: Problem
    survey: Survey
    plan: Plan
    trials: Trials[Any] | None  # None if no rows can be held out, or none need be

    @property
    def monitored(self) -> bool:
        """Return whether firmware will decide through the monitor, so that a budget has to count it."""
        return self.rows_have_order if self.plan.monitored is None else self.plan.monitored

    @property
    def rows_have_order(self) -> bool:
        """Return whether the rows follow each other in time."""
        return self.problem.inputs.source == "recording" or self.problem.clocked

    @abstractmethod
    def finalists(self, room: Room) -> list[Trial]:
        """The best trial of each kind that fits, the preferred kind first."""

    @abstractmethod
    def default(self, room: Room) -> Candidate:
        """What to fit without trials."""

    @abstractmethod
    def smallest(self, room: Room) -> Candidate:
        """The last resort under a budget."""

    @abstractmethod
    def shaped(self, candidate: Candidate) -> Model:
        """A model of the candidate's shape, without the cost of training it."""

    @abstractmethod
    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        """The candidate fitted to every row, with its head and its record."""

    def with_cheaper_inputs(self, room: Room) -> "Task | None":
        """Return the task to search instead, if this one's inputs leave no room for a network and can be cheaper."""
        return None

    def narrowed(self, candidate: Candidate, steps: int) -> Candidate | None:
        """A cheaper candidate, by about 2% a step; None if there is none of its kind."""
        if self.plan.width or candidate.width == 1:
            return None
        return candidate.at_width(max(1, candidate.width - steps * (1 + candidate.width // 50)))

    def for_service(self, model: Model, trial: Trial) -> Model:
        """The chosen model with its monitor or its intervals, and the score that service should show."""
        return model

    @property
    def has_window_search(self) -> bool:
        """Return whether the search for a model of windows chooses, which tries every size that it wants."""
        return False

    def margin(self, trial: Trial) -> float | None:
        """Return the measure that breaks ties between scores, if the task has one."""
        return None

    def tried(self, candidate: Candidate) -> Trial:
        assert self.trials
        return self.trials.run(candidate)
