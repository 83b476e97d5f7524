"""How a detector's monitor learns healthy running on site: the reference for `templates/monitor_learning.j2`.

Its gains and levels stay as they are. It learns the range over which each averaged feature moves, from whose edges
the evidence is then measured, and the limits of its sensors. With forgetting, both close in on the recent rows.
"""

from dataclasses import replace

import numpy as np

from edgeelm.model.inputs import Inputs
from edgeelm.model.monitor import ALARM, INT16_MAX, MANY_ROWS, ONE, HealthyRange, Monitor
from edgeelm.model.part import FLOAT32_MAX, Floats, Ints, float32
from edgeelm.model.sensors import (
    FEWEST_STUCK,
    LONGEST_RUN,
    QUIET_SHARE,
    RUN_MARGIN,
    Extent,
    RowSensors,
    WindowSensors,
    pile_limit,
)

# Thresholds at which a learned detector's averaged score raises the alarm: about what training gives on steady data.
SITE_SCORE_LEVEL = 2.0
# Wear makes a machine louder, while running in, a new load and the weather change it in other ways. So a change that
# makes no channel louder than it ever was must be twice as large.
QUIET_WEIGHT = 0.5
GROSS_PEAKS = 6  # times the farthest that a feature lay from its mean, at which it is a gross fault
USUAL_PEAK = 3  # deviations: how far the healthy features of a blank detector are taken to reach
END_SHARE, SHORTEST_END = 8, 16  # a window's ends are an eighth of it each, if that is at least so many samples
OPEN_RANGE = 128.0  # deviations: farther than the monitor sees any feature
RANGE_MEMORY = 8  # steps over which the features are averaged for their range
LOUDEST_GROWTH = 1.25  # the most that one window raises the largest healthy RMS, so that a knock does not set it
COARSE_SHARE = 8  # a channel with an eighth of its samples at one end of its range has only a few values
STOP_RATIO = 10  # a machine that is this many times quieter on every channel stands still
STARTED_AFTER = 8  # windows that are that much louder than all before, after which those count as a stop
STARTING_ROWS = 128  # windows after which a louder machine is taken for another load, and not for a start


def end_of(window: int) -> int:
    """Return how many samples make an end of a window, or 0 if it is too short to have ends."""
    return window // END_SHARE if window >= END_SHARE * SHORTEST_END else 0


def gross_gains(peaks: Floats) -> Ints:
    """Return the gains at which a feature is a gross fault, from the farthest that it lay from its mean."""
    limits = np.minimum(GROSS_PEAKS * np.maximum(peaks, 1), (INT16_MAX - ONE) / ONE)
    return np.ceil(ALARM / limits).astype(np.int64)


def site_monitor(inputs: Inputs, n_features: int) -> Monitor:
    """Return the monitor of a detector that has seen no healthy rows. Until it has, its only evidence is the score.

    It alarms where the features lie beyond their range by about a deviation each, or by three for a single one.
    """
    n_channels = len(inputs.columns)
    working: WindowSensors | RowSensors = RowSensors(np.full(inputs.size, FEWEST_STUCK))
    if inputs.window > 1:
        none, end = np.zeros(n_channels), 0 if inputs.clips else end_of(inputs.window)
        working = WindowSensors(none, none + FLOAT32_MAX, np.full(n_channels, inputs.window), end, loudest=none)
    return Monitor(
        score_level=SITE_SCORE_LEVEL,
        level_gain=np.full(n_features, ALARM / np.sqrt(n_features + 8)),
        gross_gain=gross_gains(np.full(n_features, USUAL_PEAK)),
        quiet_weight=QUIET_WEIGHT,
        working=working,
        rows=0,
    )


def unlearned(monitor: Monitor) -> Monitor:
    """Return the monitor without its healthy range and its sensors' limits, to learn them again."""
    working = monitor.working
    if isinstance(working, WindowSensors):
        none = np.zeros(len(working))
        working = replace(working, quiet=none, loud=none + FLOAT32_MAX, loudest=none)
    elif working:
        working = RowSensors(FEWEST_STUCK * (working.stuck > 0))
    return replace(monitor, working=working, healthy=None, rows=0, louder=0)


def opened(monitor: Monitor) -> Monitor:
    """Return the monitor of a trained detector that has learned rows of which nothing is known.

    Any value of a feature and any loudness may be healthy now, so it judges by its score and keeps its sensors' limits.
    """
    working, reach = monitor.working, np.full(len(monitor.level_gain), OPEN_RANGE)
    if isinstance(working, WindowSensors):
        working = replace(working, loudest=np.zeros(len(working)))
    return replace(monitor, working=working, healthy=HealthyRange(-reach, reach, 0 * reach))


def with_features(monitor: Monitor, features: Floats, forgetting: float) -> Monitor:
    """Return the monitor after these healthy rows have stretched the range of its averaged features."""
    known = monitor.known_range
    low, high, recent = known.low, known.high, known.recent
    for row in features:
        recent = recent + (row - recent) / RANGE_MEMORY
        low = np.minimum(recent, low + (1 - forgetting) * (recent - low))
        high = np.maximum(recent, high + (1 - forgetting) * (recent - high))
    return replace(monitor, healthy=HealthyRange(low, high, recent))


def with_runs(monitor: Monitor, runs: Ints) -> Monitor:
    """Return the monitor after healthy rows of a table, whose `run_lengths` these are."""
    working = monitor.working
    if isinstance(working, RowSensors):
        limits = np.minimum(np.maximum(working.stuck, RUN_MARGIN * runs.max(axis=0)), LONGEST_RUN)
        working = RowSensors(limits * (working.stuck > 0))
    return replace(monitor, working=working, rows=min(monitor.rows + len(runs), MANY_ROWS))


def is_starting(monitor: Monitor, window: Extent) -> bool:
    """Return whether one window is so loud that all the monitor has learned so far may have been a stop."""
    sensors = monitor.working
    assert isinstance(sensors, WindowSensors)
    known = sensors.loudest > 0
    louder = window.rms[0, known] > STOP_RATIO * sensors.loudest[known]
    return bool(0 < monitor.rows < STARTING_ROWS and known.any() and louder.all())


def with_window(monitor: Monitor, window: Extent, n_samples: int, forgetting: float) -> Monitor:
    """Return the monitor after one healthy window of a running machine."""
    sensors = monitor.working
    assert isinstance(sensors, WindowSensors)
    span, pile, ends, rms = (np.minimum(each[0], FLOAT32_MAX) for each in window)
    coarse = COARSE_SHARE * pile > n_samples
    quiet, loud, most = QUIET_SHARE * ends * ~coarse, span / 2, pile_limit(pile.astype(np.int64), n_samples)
    loudest = np.maximum(rms, coarse * span / 4)  # a coarse channel's RMS is mostly rounding
    if monitor.rows:
        fading = 1 - forgetting
        quiet = np.minimum(quiet, sensors.quiet + fading * (quiet - sensors.quiet))
        loud, most = np.minimum(loud, sensors.loud), np.maximum(most, sensors.pile)
        loudest = np.where(sensors.loudest > 0, np.minimum(loudest, LOUDEST_GROWTH * sensors.loudest), loudest)
        loudest = np.maximum(loudest, sensors.loudest + fading * (loudest - sensors.loudest))
    sensors = replace(sensors, quiet=float32(quiet), loud=float32(loud), pile=most, loudest=float32(loudest))
    return replace(monitor, working=sensors, rows=min(monitor.rows + 1, MANY_ROWS))


def joined(monitors: list[Monitor]) -> Monitor:
    """Return the monitor that takes the healthy running of any of these for healthy. They began as the same one."""
    first = monitors[0]
    working, parts = first.working, [each.working for each in monitors]
    if isinstance(working, WindowSensors):
        windows = [part for part in parts if isinstance(part, WindowSensors)]
        working = replace(
            working,
            quiet=np.min([each.quiet for each in windows], axis=0),
            loud=np.min([each.loud for each in windows], axis=0),
            pile=np.max([each.pile for each in windows], axis=0),
            loudest=np.max([each.loudest for each in windows], axis=0),
        )
    elif working:
        working = RowSensors(np.max([part.stuck for part in parts if isinstance(part, RowSensors)], axis=0))
    ranges = [each.known_range for each in monitors]
    low, high = np.min([each.low for each in ranges], axis=0), np.max([each.high for each in ranges], axis=0)
    healthy = HealthyRange(low, high, ranges[0].recent)
    return replace(first, working=working, healthy=healthy, rows=max(each.rows for each in monitors))
