"""A detector's alarm in whole numbers: the reference for `templates/monitor_alarm.j2`.

The severity is the largest of four kinds of evidence, each divided by the level at which it raises the alarm:

- the length of the vector of averaged features, each in units of how far it may lie from healthy running;
- the root of the network's averaged score, which sees broken relations between features;
- any one feature of this step, against a limit far beyond all of training;
- the RMS of any channel of this window, against twice the largest in training.

The first two catch a slight fault that lasts. The last two catch a gross one at once, and no allowance applies to them.
The first takes each feature by itself. Following the directions in which features move together would add little,
because the network's score already sees those relations.
"""

import math
from typing import NamedTuple

import numpy as np

from edgeelm.model.monitor import ALARM, ONE, Monitor
from edgeelm.model.part import Ints
from edgeelm.model.sensors import GROSS_LOUDNESS, LOUDNESS_AT_ALARM, STOPPED, SensorCheck, WindowSensors

LEVELS = ("normal", "warning", "alarm")
NORMAL, WARNING, ALARMED = range(len(LEVELS))
NO_FEATURE = -1

WARNING_SEVERITY = 2 * ONE // 3  # the severity is in 256ths of the alarm level
# Above twice the alarm level the features' averages forget quickly, so that it clears soon after a gross fault ends.
HIGH_SEVERITY, SHORT_MEMORY = 2 * ONE, 2
MOST_EVIDENCE = ONE * ALARM - 1
MOST_SCORE = 2**30

FULL_WEIGHT = 2**15
AS_LOUD_AS_EVER = LOUDNESS_AT_ALARM // GROSS_LOUDNESS


def most_discount(monitor: Monitor) -> int:
    """Return how far below FULL_WEIGHT the averaged evidence sinks while no channel is louder than it ever was."""
    return round(FULL_WEIGHT * (1 - monitor.quiet_weight))


class Verdicts(NamedTuple):
    """What the alarm holds after each step."""

    level: Ints  # an index into LEVELS
    severity: Ints  # in 256ths of the alarm level
    feature: Ints  # the one that lies farthest from healthy running, or NO_FEATURE


class Alarm:
    """The moving averages and the level of one machine. `step` takes its rows in order of time."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.low, self.high = monitor, *monitor.healthy_range()
        self.shift_gain, self.gross_gain = monitor.gains()
        sensors = monitor.working
        self.has_windows = isinstance(sensors, WindowSensors)
        self.discounts = isinstance(sensors, WindowSensors) and monitor.is_settled and bool(sensors.loudest.any())
        self.alarm, self.clear = monitor.whole("alarm"), monitor.whole("clear")
        self.averages = np.zeros(len(self.low), dtype=np.int64)  # in 256ths of the features' own units
        self.score = self.discount = self.severity = 0
        self.level, self.feature = NORMAL, NO_FEATURE

    def step(self, features: Ints, scores: Ints, sensors: SensorCheck) -> Verdicts:
        """Take features in 256ths of a deviation, and scores in which ALARM raises the alarm."""
        gross = self._beyond(features) * self.gross_gain // ONE
        loudness = sensors.loudness * self.monitor.is_settled
        columns = scores, gross.max(axis=1), gross.argmax(axis=1), sensors.status, loudness
        rows = zip(ONE * features, *(column.tolist() for column in columns), strict=True)
        history = []
        for row, score, farthest, far_feature, status, loud in rows:
            if status == STOPPED:
                pass
            elif status and self.has_windows:
                # The features of a faulty channel mean nothing, but the loudness of the others still does.
                self.severity = max(self.severity, self._severity(loud * ALARM // LOUDNESS_AT_ALARM))
            else:
                lasting = self._lasting_evidence(row, score, loud)
                if farthest > lasting:
                    self.feature = far_feature
                self.severity = self._severity(max(lasting, farthest, loud * ALARM // LOUDNESS_AT_ALARM))
            # A sensor fault may hide the cause of an alarm, so it never lowers the level.
            self.level = max(self._level(), self.level if status else NORMAL)
            history.append((self.level, self.severity, self.feature))
        return Verdicts(*np.array(history, dtype=np.int64).reshape(-1, 3).T)

    def _lasting_evidence(self, row: Ints, score: int, loudness: int) -> int:
        """Move the averages on by one step, and return their evidence."""
        memory = min(self.monitor.memory, SHORT_MEMORY) if self.severity > HIGH_SEVERITY else self.monitor.memory
        self.averages += ((row - self.averages) / memory).astype(np.int64)  # C divides toward 0
        # A score can be vast, so its average is kept no higher than the latest one, or than twice the alarm level.
        twice_the_level = 2 * ALARM * self.alarm**2 // ONE**2
        self.score = min(self.score + int((score - self.score) / self.monitor.memory), max(score, twice_the_level))
        shifts = self._beyond((self.averages / ONE).astype(np.int64)) * self.shift_gain // ONE
        squares = int(shifts @ shifts)
        self.feature = int(shifts.argmax()) if squares else NO_FEATURE
        if self.discounts and loudness <= AS_LOUD_AS_EVER:
            self.discount += (most_discount(self.monitor) - self.discount) // self.monitor.memory
        else:
            self.discount = 0
        evidence = min(math.isqrt(max(squares, self.score * ALARM)), MOST_EVIDENCE)
        return evidence * ((FULL_WEIGHT - self.discount) // (FULL_WEIGHT // ONE)) // ONE

    def _beyond(self, features: Ints) -> Ints:
        return np.maximum(np.maximum(features - self.high, self.low - features), 0)

    def _severity(self, evidence: int) -> int:
        return min(evidence, MOST_EVIDENCE) * (ONE * ONE // ALARM) // self.alarm

    def _level(self) -> int:
        """Return the level that the severity calls for. One that is already on holds down to `clear` times itself."""
        for level, limit in ((ALARMED, ONE), (WARNING, WARNING_SEVERITY)):
            if self.severity > (limit * self.clear // ONE if self.level >= level else limit):
                return level
        return NORMAL
