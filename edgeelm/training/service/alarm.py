"""Fitting a detector's monitor: the levels at which it alarms, and the rate of false alarms that it promises.

The monitor averages the features and the score. For both, the alarm level is a margin above what healthy rows reach,
and `runtime/alarm.py` applies it. Each feature counts in units of its own healthy spread, plus an allowance if it
wandered.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeelm.errors import UsageError, warn
from edgeelm.model import Floats, Inputs, Ints
from edgeelm.model.monitor import ALARM, INT16_MAX, ONE, Monitor
from edgeelm.model.record import MonitorTrial
from edgeelm.model.sensors import SensorCheck, WindowSensors
from edgeelm.runtime.alarm import ALARMED, MOST_SCORE, Alarm
from edgeelm.runtime.calibration import alarm_threshold
from edgeelm.runtime.integer import to_int16
from edgeelm.runtime.monitor_learning import QUIET_WEIGHT, gross_gains
from edgeelm.training.plan import Plan
from edgeelm.wording import duration, how_often, percent

# These margins and the reach were chosen on five kinds of machine at once: docs/benchmarks.md has the figures.
SHIFT_MARGIN, SCORE_MARGIN = 2.4, 2.0  # times the evidence that 99% of healthy steps stay below
REACH = 16  # deviations by which a feature may yet move, for each unit of variance by which it wandered
USUAL_SHARE = 0.99
CLEARANCE = 1.25  # times the worst healthy step, so that an alarm would clear even there
LEAST_SPREAD = 0.05  # deviations: the least that an averaged feature is taken to move
LEAST_SCORE_LEVEL = 0.25  # thresholds

N_QUARTERS, N_PARTS = 4, 16
SUDDEN = 3  # times the usual change from one part of the log to the next, beyond which it is a change of load
CHANCE_WANDER = 0.1  # of a feature's variance: slow noise moves the mean of a quarter this much
MOST_TRIAL_ROWS = 20_000
TO_SHOW_A_RATE = 3  # times the wait for one alarm: none in that long bounds the rate with 95% confidence


class HealthyRunning(NamedTuple):
    """A stretch of healthy running in order of time, with one row of each array for each step."""

    features: Floats  # in deviations from their means
    scores: Floats  # in thresholds, and from networks that were not fitted to the row where that matters
    rms: Floats  # of each channel of a window. A table has no columns here

    def part(self, rows: slice) -> "HealthyRunning":
        return HealthyRunning(*(values[rows] for values in self))


def wander(features: Floats) -> Floats:
    """Return the variance between the means of the four quarters of a log, for each feature that drifts.

    A sudden step is a change of load, which will come again and goes no further. So it counts only as much as the
    usual change does.
    """
    if len(features) < 2 * N_PARTS:
        return np.zeros(features.shape[1])
    means = np.array([part.mean(axis=0) for part in np.array_split(features, N_PARTS)])
    changes = np.diff(means, axis=0, prepend=means[:1])
    most = SUDDEN * np.median(np.abs(changes[1:]), axis=0)
    gradual = np.cumsum(np.clip(changes, -most, most), axis=0)
    variances = [each.reshape(N_QUARTERS, -1, features.shape[1]).mean(axis=1).var(axis=0) for each in (means, gradual)]
    return np.maximum(np.minimum(*variances) - CHANCE_WANDER, 0)


def share_of_score(wandered: Floats) -> Floats:
    """Return how much each feature's error counts in the score. The network cannot follow one that wanders on."""
    return 1 / (1 + (REACH * wandered) ** 2)


def fitted(monitor: Monitor, healthy: HealthyRunning, rate: float, overlap: float) -> Monitor:
    """Return the monitor with its gains and levels.

    At most the share `rate` of healthy steps may be in alarm, and `overlap` steps share each sample.
    """
    features, memory = healthy.features, monitor.memory
    n_independent = max(1.0, len(features) / max(memory, overlap))
    _, spread = _spread(features, memory)
    lengths = [np.linalg.norm(_averaged(features, memory) / spread, axis=1)]
    if healthy.rms.size and len(features) >= 2 * N_QUARTERS:
        # The features of windows move with every load and speed. Judging each quarter of training by the other
        # three shows how far one that was not recorded may lie.
        held_out = []
        for quarter in np.array_split(np.arange(len(features)), N_QUARTERS):
            centre, others = _spread(np.delete(features, quarter, axis=0), memory)
            held_out.append(np.linalg.norm(_averaged(features[quarter] - centre, memory) / others, axis=1))
        lengths.append(np.concatenate(held_out))
    shift_level = max(1.0, *(_level(each, SHIFT_MARGIN, rate, n_independent) for each in lengths))
    roots = np.sqrt(_averaged(healthy.scores, memory))
    score_level = _level(roots, SCORE_MARGIN, rate, n_independent) ** 2
    return replace(
        monitor,
        score_level=float(np.clip(score_level, LEAST_SCORE_LEVEL, 1e6)),
        level_gain=np.clip(ALARM / (shift_level * spread), 1, INT16_MAX),
        gross_gain=gross_gains(np.abs(features).max(axis=0)),
        quiet_weight=QUIET_WEIGHT,
    )


def trial(monitor: Monitor, healthy: HealthyRunning, rate: float, overlap: float) -> MonitorTrial:
    """Return how the last quarter of the rows fares under a monitor that is fitted to the rest."""
    cut = len(healthy.scores) - min(max(1, len(healthy.scores) // N_QUARTERS), MOST_TRIAL_ROWS)
    earlier, later = healthy.part(slice(cut)), healthy.part(slice(cut, None))
    monitor, check = fitted(monitor, earlier, rate, overlap), SensorCheck.sound(len(later.scores))
    if isinstance(monitor.working, WindowSensors):
        # A channel that was constant so far has no limit of its own yet.
        loudest = earlier.rms.max(axis=0)
        sensors = replace(monitor.working, loudest=np.where(loudest > 0, loudest, monitor.working.loudest))
        check = check._replace(loudness=sensors.loudness(later.rms).max(axis=1))
    scores: Ints = np.minimum(later.scores * ALARM / monitor.score_level, MOST_SCORE).astype(np.int64)
    alarmed = Alarm(monitor).step(to_int16(later.features, ONE), scores, check).level == ALARMED
    n_alarms = np.count_nonzero(np.diff(alarmed.astype(int), prepend=0) == 1)
    return {"rows": len(alarmed), "alarms": int(n_alarms), "alarm_rate": float(alarmed.mean())}


def _averaged(values: Floats, memory: int) -> Floats:
    """Return the moving average that the monitor keeps, which starts from 0."""
    from scipy.signal import lfilter  # importing it takes most of a second, which other tasks need not wait for

    return lfilter([1 / memory], [1, 1 / memory - 1], values, axis=0)


def _spread(features: Floats, memory: int) -> tuple[Floats, Floats]:
    """Return each feature's mean, and how far its average may lie from that: its noise, and its wander."""
    centre = features.mean(axis=0)
    noise = np.mean(_averaged(features - centre, memory) ** 2, axis=0)
    return centre, np.sqrt(noise + LEAST_SPREAD**2 + (REACH * wander(features)) ** 2)


def _level(evidence: Floats, margin: float, rate: float, n_independent: float) -> float:
    """Return the level for one kind of evidence. A rate that the rows are too few to show is extrapolated."""
    rare = alarm_threshold(evidence, np.ones(len(evidence)), rate, n_independent)
    return max(margin * float(np.quantile(evidence, USUAL_SHARE)), CLEARANCE * float(evidence.max()), rare)


def alarm_share(plan: Plan, inputs: Inputs) -> float:
    """Return the share of healthy steps at which the monitor may be raised. Each alarm lasts a step or more."""
    if plan.alarms_per_hour is None:
        return plan.false_alarm_rate
    if not inputs.rows_per_hour:
        raise UsageError(
            "A false-alarm rate in time needs to know how often the rows come, and the data has no clock or sample "
            "rate. State it with --sample-rate HZ, or give a share of rows, such as 0.01."
        )
    return min(plan.alarms_per_hour / inputs.rows_per_hour, plan.false_alarm_rate)


def warn_if_too_little(plan: Plan, inputs: Inputs, n_rows: int, n_independent: float) -> None:
    """Warn if the healthy data is too short to show the rate of false alarms that was asked for."""
    speed, unit = (inputs.rows_per_hour or 0) / 3600, f"{inputs.noun}s"
    if plan.alarms_per_hour and speed and n_rows / speed < (needed := TO_SHOW_A_RATE * 3600 / plan.alarms_per_hour):
        warn(
            f"There are only {duration(n_rows / speed)} of healthy data, so the alarm level is extrapolated. That is "
            "on the safe side, and misses slight faults. To show that false alarms come at most "
            f"{how_often(plan.alarms_per_hour)}, record {duration(needed)} of healthy running."
        )
    elif n_independent * plan.false_alarm_rate < 1:
        needed = TO_SHOW_A_RATE / plan.false_alarm_rate * n_rows / n_independent
        time = f" ({duration(needed / speed)})" if speed else ""
        warn(
            f"There are only {n_rows:,} healthy {unit}, so the alarm level is extrapolated. To show that at most "
            f"{percent(plan.false_alarm_rate)} raise a false alarm, record about {needed:,.0f} healthy {unit}{time}."
        )
