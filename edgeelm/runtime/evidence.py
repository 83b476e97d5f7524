"""A monitor's evidence as plain numbers, so that it can outlive a restart."""

from typing import Annotated

import numpy as np

from edgeelm.model.monitor import INT16_MAX, ONE
from edgeelm.model.part import (
    WITH_GAPS,
    Floats,
    Ints,
    Part,
    Range,
    Shape,
)
from edgeelm.model.sensors import LONGEST_RUN
from edgeelm.runtime.alarm import FULL_WEIGHT, LEVELS, MOST_SCORE, Alarm
from edgeelm.runtime.steady import Steady


class Evidence(Part, kind="evidence"):
    """All that a monitor has gathered from the rows so far.

    `averages` are a detector's averaged features, or a classifier's cost of each class. The numbers after `runs` are
    those of `Alarm`. `runs` counts for how long each value of a table's `last_row` has stood still.
    """

    averages: Annotated[Ints, Shape("averages"), Range(-ONE * INT16_MAX, ONE * INT16_MAX)]
    last_row: Annotated[Floats, Shape("inputs"), WITH_GAPS]
    runs: Annotated[Ints, Shape("inputs"), Range(0, LONGEST_RUN)]
    score: Annotated[int, Range(0, MOST_SCORE)] = 0
    discount: Annotated[int, Range(0, FULL_WEIGHT)] = 0
    severity: Annotated[int, Range(0, 2**31 - 1)] = 0
    level: Annotated[int, Range(0, len(LEVELS) - 1)] = 0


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
