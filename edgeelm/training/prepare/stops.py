"""Finding the windows of a detector's training data in which the machine stood still, and leaving them out.

Beside a stop, every difference between two states of a running machine looks small. A baseline that held stops
would therefore be blind to faults.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.ir import Floats
from edgeelm.ir.monitor_learning import STOP_RATIO, end_of
from edgeelm.ir.sensors import Extent, measure
from edgeelm.training.problem import BLOCK_VALUES, Block, Problem, even_spans
from edgeelm.wording import counted

# A window's ends stand for the whole only if, in nine windows of ten, they span this share of its range. Those of a
# slow swing or of a single knock do not.
LEAST_END_RANGE = 0.25
# The level of a running machine is that which this share of the windows reaches, and at least so many of them.
RUNNING_SHARE, FEWEST_RUNNING = 0.1, 20


@dataclass(frozen=True)
class Stops:
    """How stops showed in training. Each array has a value for each channel."""

    end: int  # the samples in each end of a window, or 0 where only the whole window is measured
    limit: Floats  # a window is a stop if its ends are below this on every channel that moves at all
    loudest: Floats  # the largest range of an end in any stop
    rests: tuple[int, ...]  # the channels that stood quite still in a stop while others showed noise
    n_windows: int

    def __call__(self, block: Block) -> NDArray[np.bool_]:
        """Return which windows of a block are those of a running machine."""
        return ~_is_stop(measure(block.x, len(self.limit), self.end), self.limit)


def without_stops(problem: Problem) -> tuple[Problem, Stops | None]:
    """Return the problem with no weight on its stops, which a note reports, and how they showed. A table has none."""
    inputs, rows = problem.inputs, problem.counting
    if inputs.window == 1 or not len(rows):
        return problem, None
    end = 0 if inputs.clips else end_of(inputs.window)
    spans = even_spans(len(rows), max(1, BLOCK_VALUES // inputs.size))
    with np.errstate(all="ignore"):  # values that are not finite are refused later, with their place
        parts = [measure(problem.x[rows[span]], len(inputs.columns), end) for span in spans]
    extent = Extent(*map(np.concatenate, zip(*parts, strict=True)))
    if not (np.mean(extent.ends >= LEAST_END_RANGE * extent.range, axis=0) >= 0.9).all():
        end, extent = 0, extent._replace(ends=extent.range)

    n_running = int(min(max(RUNNING_SHARE * len(rows), FEWEST_RUNNING * inputs.overlap), len(rows) // 2))
    limit = np.sort(extent.ends, axis=0)[-1 - n_running] / STOP_RATIO
    stopped = _is_stop(extent, limit)
    noisy = stopped & (extent.range > 0).any(axis=1)
    rests = tuple(np.flatnonzero((extent.range[noisy] == 0).any(axis=0)).tolist())
    weight = np.ones(len(problem.x)) if problem.weight is None else problem.weight.copy()
    n_windows = round(float(weight[rows[stopped]].sum()))
    stops = Stops(end, limit, extent.ends[stopped].max(axis=0, initial=0), rests, n_windows)
    if problem.stream:
        problem = replace(problem, screens=(*problem.screens, stops))
    if not n_windows:
        return problem, stops
    progress.note(
        f"The machine stopped in {counted(n_windows, inputs.noun)}, where every channel is over {STOP_RATIO} times "
        "quieter than while it runs. They are left out, and in service such a stop reads as stopped."
    )
    weight[rows[stopped]] = 0
    return replace(problem, weight=weight), stops


def _is_stop(extent: Extent, limit: Floats) -> NDArray[np.bool_]:
    moves = limit > 0
    return np.all(extent.ends[:, moves] < limit[moves], axis=1) & moves.any()
