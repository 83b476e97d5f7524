"""Limits for sensor faults and stops, well clear of all that a running machine showed in training."""

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.model import Floats
from edgeelm.model.part import FLOAT32_MAX, float32
from edgeelm.model.sensors import (
    FEWEST_STUCK,
    LONGEST_RUN,
    LOUD_STEPS,
    QUIET_SHARE,
    RUN_MARGIN,
    RowSensors,
    WindowSensors,
    measure,
    pile_limit,
    run_lengths,
)
from edgeelm.training.prepare.recordings import Stops
from edgeelm.training.prepare.splits import BY_ROWS_IN_ORDER, Split

FEWEST_STEPS = 2.5  # a channel whose range was ever fewer steps of its resolution may well stand still
NEAREST_QUIET = 0.75  # of the least range while running: the highest that loud stops raise the quiet limit


def working_sensors(dataset: Dataset, split: Split, stops: Stops | None = None) -> WindowSensors | RowSensors | None:
    """Return the limits for a model's monitor. With `stops`, they are a detector's, and hold the largest RMS too."""
    in_time = dataset.clocked or split.method == BY_ROWS_IN_ORDER
    return _of_rows(dataset, in_time) if dataset.inputs.window == 1 else _of_windows(dataset, stops)


def _of_windows(dataset: Dataset, stops: Stops | None) -> WindowSensors:
    window, n_channels = dataset.inputs.window, len(dataset.inputs.columns)
    some = dataset.counting[:: len(dataset.counting) // 64 + 1]
    step = _steps(float32(dataset.inputs.samples_of(dataset.x[some])))
    loud = float32(np.minimum(LOUD_STEPS * step, FLOAT32_MAX))
    least, most, loudest = np.full(n_channels, FLOAT32_MAX), np.ones(n_channels, dtype=np.int64), step
    for block in dataset.batches():
        extent = measure(dataset.inputs.samples_of(block.x), n_channels, stops.end if stops else 0)
        least = np.fmin(least, np.fmin.reduce(extent.ends))
        most = np.maximum(most, (extent.pile * (extent.range > loud)).max(axis=0))
        loudest = np.maximum(loudest, extent.rms.max(axis=0))
    quiet = QUIET_SHARE * least
    if stops:
        between = np.minimum(np.sqrt(stops.loudest * least), NEAREST_QUIET * least)
        quiet = np.maximum(quiet, between)
    quiet = float32(np.where(least >= FEWEST_STEPS * step, quiet, 0))
    if stops is None:
        return WindowSensors(quiet, loud, pile_limit(most, window))
    loudest = float32(np.minimum(loudest, FLOAT32_MAX))
    return WindowSensors(quiet, loud, pile_limit(most, window), stops.end, stops.rests, loudest)


def _steps(windows: Floats) -> Floats:
    """Return each channel's resolution: the least difference between two samples of a typical window."""
    gaps = np.diff(np.sort(windows, axis=1), axis=1)
    finest = np.where(gaps > 0, gaps, np.inf).min(axis=1)
    return np.array([np.median(each[each < np.inf]) if (each < np.inf).any() else 0.0 for each in finest.T])


def _of_rows(dataset: Dataset, in_time: bool) -> RowSensors | None:
    count = dataset.inputs.size
    last, run, longest, n_rows = np.zeros(count), np.zeros(count, dtype=np.int64), np.ones(count, dtype=np.int64), 0
    for block in dataset.batches():
        runs = run_lengths(block.x, last, run)
        last, run, longest, n_rows = block.x[-1], runs[-1], np.maximum(longest, runs.max(axis=0)), n_rows + len(runs)
    stuck = np.maximum(RUN_MARGIN * longest, FEWEST_STUCK)
    watched = (stuck <= min(n_rows // 2, LONGEST_RUN)) & [not column.categories for column in dataset.inputs.columns]
    some = dataset.x[:: len(dataset.x) // 256 + 1].astype(np.float64)
    watched &= ~np.isnan(dataset.x).any(axis=0)  # a gap may last
    if not in_time:
        # Shuffled rows hide how long a coarse reading stands still, so only one that seldom repeats is watched.
        watched &= (np.diff(np.sort(some, axis=0), axis=0) > 0).mean(axis=0) > 0.75
    return RowSensors(stuck * watched) if watched.any() else None
