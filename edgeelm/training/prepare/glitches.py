"""Leaving out the few rows that hold a wild reading, so that no scale, threshold or range rests on one.

A reading is wild if a gap parts it from the rest of its column, and it is rare. A heavy tail has no such gap, and a
second state of the machine has more rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import warn
from edgeelm.ir import Floats, Ints, Stage
from edgeelm.training.prepare.scaling import feature_names
from edgeelm.training.prepare.survey import Survey, first_stage, survey
from edgeelm.training.prepare.tails import MAX_CODES, MIN_ROWS, WILD
from edgeelm.training.problem import Block, Problem, even_spans
from edgeelm.wording import counted, listed

GAP = 4.0  # times as far from the median as any tame value
LONE = 3  # readings of one column that can be wild whatever their values
RARE = 0.01  # of the rows: the most that are left out, and that a code such as -9999 may take up
CLASS_SHARE = 0.25  # if more of one class is wild, that is how the class shows
SUSPECT = 6.0  # deviations; no column that stays nearer is looked at
MAX_VALUES = 1 << 22
CHUNK_VALUES = 1 << 18


@dataclass(frozen=True)
class Screen:
    """Finds the wild readings in some columns of the first stage's outputs and the targets, side by side."""

    first: Stage | None
    columns: Ints
    median: Floats
    reach: Floats

    def values(self, x: NDArray[np.generic], y: Floats) -> Floats:
        rows = np.asarray(x, dtype=np.float64)
        with np.errstate(all="ignore"):
            return np.hstack([self.first.apply(rows) if self.first else rows, y])[:, self.columns]

    def wild(self, values: Floats) -> NDArray[np.bool_]:
        return np.abs(values - self.median) > self.reach

    def __call__(self, block: Block) -> NDArray[np.bool_]:
        return np.count_nonzero(self.wild(self.values(block.x, block.y)), axis=1) == 0

    def only(self, which: Ints) -> "Screen":
        return Screen(self.first, self.columns[which], self.median[which], self.reach[which])


def screened(problem: Problem, found: Survey, *, input_codes: bool = True) -> tuple[Problem, Survey]:
    """The problem without its wild rows, which a warning names, and its survey.

    Without `input_codes`, a wild value that recurs in an input is left in, for a model that can learn what it means.
    """
    n_features, both = len(found.features.mean), (found.features, found.targets)
    mean, low, high, deviation = (
        np.concatenate([getattr(each, name) for each in both]) for name in ("mean", "low", "high", "deviation")
    )
    farthest = np.where(high - mean > mean - low, high, low)
    suspect = np.abs(farthest - mean) > min(SUSPECT, 0.4 * found.n_rows**0.5) * deviation
    suspect[n_features:] &= not problem.labels
    if found.n_rows < MIN_ROWS or not (columns := np.flatnonzero(suspect & (deviation > 0))).size:
        return problem, found
    screen = Screen(first_stage(problem), columns, *np.zeros((2, len(columns))))
    counting = problem.counting
    sample = _values(problem, screen, counting[:: len(counting) * problem.inputs.size // MAX_VALUES + 1])
    lone = LONE * (_overlap(problem) if problem.window_stage else 1)
    codes, watchful = (columns >= n_features) | input_codes, not problem.y.shape[1]
    median, reach = np.array([_bounds(*each, lone, watchful) for each in zip(sample.T, codes, strict=True)]).T
    excess = np.abs(farthest[columns] - median) / reach
    worst_first = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 1)]
    screen = replace(screen, median=median, reach=reach).only(worst_first)
    if not screen.columns.size:
        return problem, found
    kept, left_out = _affordable(problem, screen.wild(_values(problem, screen, counting)), counting)
    if not (screen := screen.only(kept)).columns.size:
        return problem, found
    weight = np.ones(len(problem.x)) if problem.weight is None else problem.weight.copy()
    weight[counting[left_out]] = 0
    problem = replace(problem, weight=weight, screens=(*problem.screens, screen))
    tame = survey(problem)
    _warn(problem, screen.columns, farthest, n_features, found.n_rows - tame.n_rows)
    return problem, tame


def _values(problem: Problem, screen: Screen, rows: Ints) -> Floats:
    spans = even_spans(len(rows), max(16, CHUNK_VALUES // problem.inputs.size))
    return np.vstack([screen.values(problem.x[rows[span]], problem.y[rows[span]]) for span in spans])


def _overlap(problem: Problem) -> int:
    """How many rows can hold one reading."""
    inputs = problem.inputs
    return inputs.window + problem.y.shape[1] if inputs.source == "series" else -(-inputs.window // inputs.hop)


def _bounds(values: Floats, codes: bool, lone: int, watchful: bool) -> tuple[float, float]:
    """A column's median, and how far from that a value is wild. Only the `watchful` judge one that hardly varies."""
    values = values[~np.isnan(values)]
    if len(values) < MIN_ROWS:
        return 0.0, np.inf
    median, lone = float(np.median(values)), min(lone, len(values) // 10)
    most = max(lone, int(RARE * len(values)))
    distance = np.sort(np.abs(values - median))[::-1][: most + 1]
    if not distance[most]:
        if not watchful:
            return median, np.inf
        distance = np.maximum(distance, max(abs(median), 1.0))  # a flag that is seldom set is no glitch
    count = np.arange(1, most + 1)
    few_values = np.cumsum(np.r_[True, np.diff(distance[:-1]) != 0]) <= MAX_CODES
    is_code = codes & few_values & (distance[:-1] > WILD * distance[most])
    parted = (distance[:-1] > GAP * distance[1:]) & ((count <= lone) | is_code)
    return median, GAP * float(distance[count[parted].max(initial=0)])


def _affordable(problem: Problem, wild: NDArray[np.bool_], rows: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """The columns whose wild rows can be spared, the first having the first claim, and those rows."""
    classes = problem.y[rows, 0].astype(int) if problem.labels else np.zeros(len(rows), dtype=int)
    spare = np.bincount(classes) * (CLASS_SHARE if problem.labels else 0.5)
    most = _overlap(problem) * max(LONE, 2 * RARE * len(rows))
    kept, left_out = [], np.zeros(len(rows), dtype=bool)
    for i, column in enumerate(wild.T):
        more = left_out | column
        if more.sum() <= most and (np.bincount(classes[more], minlength=len(spare)) <= spare).all():
            kept.append(i)
            left_out = more
    return np.array(kept, dtype=int), left_out


def _warn(problem: Problem, columns: Ints, farthest: Floats, n_features: int, n_rows: int) -> None:
    inputs = problem.inputs
    if inputs.source == "series":
        channels = [f'Column "{column.name}"' for column in inputs.columns]
        names = channels * inputs.window + channels[:1] * problem.y.shape[1]
        columns = columns[columns < n_features] if (columns < n_features).any() else columns
    else:
        kind = "Feature" if problem.window_stage else "Input"
        names = [f'{kind} "{name}"' for name in feature_names(problem, first_stage(problem))]
        names += [f'The target "{name}"' for name in problem.targets]
    cells = listed(dict.fromkeys(f"{names[i]} holds {farthest[i]:.10g}" for i in columns), 3)
    rows = counted(n_rows, inputs.noun)
    warn(f"{cells}, far from the rest, so training left out {rows}. Check the data for glitches.")
