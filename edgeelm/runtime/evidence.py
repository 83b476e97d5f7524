"""A monitor's evidence as plain numbers, so that it can outlive a restart."""

import numpy as np

from edgeelm.model.monitor import INT16_MAX, ONE
from edgeelm.model.part import Floats, Ints, Part
from edgeelm.model.sensors import LONGEST_RUN
from edgeelm.runtime.alarm import FULL_WEIGHT, LEVELS, MOST_SCORE, Alarm
from edgeelm.runtime.steady import Steady


class Evidence(Part, kind="evidence"):
    """All that a monitor has gathered from the rows so far.

    `averages` are a detector's averaged features, or a classifier's cost of each class. The numbers after `runs` are
    those of `Alarm`. `runs` counts for how long each value of a table's `last_row` has stood still.
    """

    averages: Ints
    last_row: Floats
    runs: Ints
    score: int = 0
    discount: int = 0
    severity: int = 0
    level: int = 0

    def check(self) -> None:
        self.require(self.averages.ndim == self.runs.ndim == 1 and self.last_row.shape == self.runs.shape, "vectors")
        self.require(np.all(np.abs(self.averages.astype(float)) <= ONE * INT16_MAX), "its averages are out of range")
        self.require(np.all((self.runs >= 0) & (self.runs <= LONGEST_RUN)), "its runs are out of range")
        self.require(0 <= self.score <= MOST_SCORE and 0 <= self.discount <= FULL_WEIGHT, "its score is out of range")
        self.require(0 <= self.severity < 2**31 and 0 <= self.level < len(LEVELS), "its level is out of range")


class LastingSteady(Steady):
    """A monitor whose evidence can be taken out, and put into another of the same model."""

    @property
    def level(self) -> str | None:
        """A detector's present level. None for a classifier."""
        return LEVELS[self._filter.level] if isinstance(self._filter, Alarm) else None

    def evidence(self, with_last_row: bool) -> Evidence:
        """Return the evidence. Without the last row, which is a real reading, a stuck column is noticed later."""
        last, runs = self._last, self._runs
        if not with_last_row:
            last, runs = np.zeros(len(last)), 0 * runs
        alarm = self._filter
        if isinstance(alarm, Alarm):
            return Evidence(alarm.averages, last, runs, alarm.score, alarm.discount, alarm.severity, alarm.level)
        return Evidence(alarm.costs, last, runs)

    def resume(self, evidence: Evidence) -> bool:
        """Go on from this evidence, and return whether it fits this monitor."""
        own, alarm = self.evidence(with_last_row=False), self._filter
        if (len(evidence.averages), len(evidence.runs)) != (len(own.averages), len(own.runs)):
            return False
        self._last, self._runs = evidence.last_row.copy(), evidence.runs.copy()
        if isinstance(alarm, Alarm):
            alarm.averages, alarm.score, alarm.discount = evidence.averages.copy(), evidence.score, evidence.discount
            alarm.severity, alarm.level = evidence.severity, evidence.level
        else:
            alarm.costs = evidence.averages.copy()
        return True
