"""Stops and sensor faults: finding the stops in training data, and limits well clear of a running machine."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.arrays import BLOCK_VALUES, even_spans
from edgeelm.dataset import Block, Dataset
from edgeelm.model import Floats
from edgeelm.model.part import FLOAT32_MAX, float32
from edgeelm.model.sensors import (
    FEWEST_STUCK,
    LONGEST_RUN,
    LOUD_STEPS,
    QUIET_SHARE,
    RUN_MARGIN,
    Extent,
    RowSensors,
    WindowSensors,
    measure,
    pile_limit,
    run_lengths,
)
from edgeelm.runtime.monitor_learning import STOP_RATIO, end_of
from edgeelm.training.prepare.splits import BY_ROWS_IN_ORDER, Split
from edgeelm.wording import counted

FEWEST_STEPS = 2.5  # a channel whose range was ever fewer steps of its resolution may well stand still
NEAREST_QUIET = 0.75  # of the least range while running: the highest that loud stops raise the quiet limit
# A window's ends stand for the whole only if, in nine windows of ten, they span this share of its range. Those of a
# slow swing or of a single knock do not.
LEAST_END_RANGE = 0.25
# The level of a running machine is that which this share of the windows reaches, and at least so many of them.
RUNNING_SHARE, FEWEST_RUNNING = 0.1, 20


@dataclass(frozen=True)
class Stops:
    """How stops showed in a detector's training data.

    Beside a stop, every difference between two states of a running machine looks small. A baseline that held stops
    would therefore be blind to faults.
    """

    end: int  # the samples in each end of a window, or 0 where only the whole window is measured
    loudest: Floats  # each channel's largest range of an end in any stop
    rests: tuple[int, ...]  # the channels that stood quite still in a stop while others showed noise
    n_windows: int


def without_stops(dataset: Dataset) -> tuple[Dataset, Stops | None]:
    """Return the dataset with no weight on its stops, which a note reports, and how they showed. A table has none."""
    inputs, rows = dataset.inputs, dataset.counting
    if inputs.window == 1 or not len(rows):
        return dataset, None
    end = 0 if inputs.clips else end_of(inputs.window)
    spans = even_spans(len(rows), max(1, BLOCK_VALUES // inputs.size))
    with np.errstate(all="ignore"):  # values that are not finite are refused later, with their place
        parts = [measure(inputs.samples_of(dataset.x[rows[span]]), len(inputs.columns), end) for span in spans]
    extent = Extent(*map(np.concatenate, zip(*parts, strict=True)))
    if not (np.mean(extent.ends >= LEAST_END_RANGE * extent.range, axis=0) >= 0.9).all():
        end, extent = 0, extent._replace(ends=extent.range)

    n_running = int(min(max(RUNNING_SHARE * len(rows), FEWEST_RUNNING * inputs.overlap), len(rows) // 2))
    limit = np.sort(extent.ends, axis=0)[-1 - n_running] / STOP_RATIO
    stopped = _is_stop(extent, limit)
    noisy = stopped & (extent.range > 0).any(axis=1)
    rests = tuple(np.flatnonzero((extent.range[noisy] == 0).any(axis=0)).tolist())
    weight = np.ones(len(dataset.x)) if dataset.weight is None else dataset.weight.copy()
    n_windows = round(float(weight[rows[stopped]].sum()))
    stops = Stops(end, extent.ends[stopped].max(axis=0, initial=0), rests, n_windows)

    def is_running(block: Block) -> NDArray[np.bool_]:
        return ~_is_stop(measure(inputs.samples_of(block.x), len(limit), end), limit)

    if dataset.blocks:
        dataset = replace(dataset, screens=(*dataset.screens, is_running))
    if not n_windows:
        return dataset, stops
    progress.note(
        f"The machine stopped in {counted(n_windows, inputs.noun)}, where every channel is over {STOP_RATIO} times "
        "quieter than while it runs. They are left out, and in service such a stop reads as stopped."
    )
    weight[rows[stopped]] = 0
    return replace(dataset, weight=weight), stops


def _is_stop(extent: Extent, limit: Floats) -> NDArray[np.bool_]:
    """Return which windows have ends below the limit, on every channel that moves at all."""
    moves = limit > 0
    return np.all(extent.ends[:, moves] < limit[moves], axis=1) & moves.any()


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
