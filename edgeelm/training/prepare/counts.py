"""Fixing the sensor's gain at training, so that every later export takes the same counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.ir.counts import LEAST_COUNT, MEASURED_VALUES, MOST_COUNT, CountScale
from edgeelm.ir.inputs import count_scale
from edgeelm.ir.part import FLOAT32_MAX, Floats, float32
from edgeelm.ir.record import Precision
from edgeelm.training.problem import Piece, Problem, even_spans
from edgeelm.wording import counted, listed

FEWEST_LEVELS = 16  # distinct values; fewer could lie on a grid by chance
FEW_FAINT = 0.05  # of the windows; so many may be pauses between events
CLOSE_STEPS = 8  # a gap of so few steps is counted rightly from a rough step
OFF_GRID = 0.3  # of a step: how far a value may have been moved when it was saved with few digits


def with_counts(problem: Problem, per_unit: Sequence[float] | None, precision: Precision = "float32") -> Problem:
    """Return the problem with its sensor's gain fixed. `per_unit` is `--counts-per-unit`.

    Integer firmware sees only whole counts, so for it the windows are rounded to those before anything is fitted or
    scored. A class that is too quiet for the counts is then lost in validation, as it will be on the device.
    """
    if problem.inputs.source != "recording":
        if per_unit:
            raise UsageError("--counts-per-unit is the gain of a sensor whose windows the model takes: add --window.")
        return problem
    scale = _stated(problem, per_unit) if per_unit else problem.inputs.counts or _found(problem)
    problem = replace(problem, inputs=replace(problem.inputs, counts=scale))
    if precision != "int":
        return problem
    if scale.guessed:
        progress.note(
            "The values do not show the sensor's gain, so the example applications will not build until you state "
            "it: add --counts-per-unit."
        )
    x = np.empty(problem.x.shape, dtype=np.float32)
    n_faint = 0
    for rows in even_spans(len(x), MEASURED_VALUES // problem.inputs.size + 1):
        x[rows] = _rounded(scale, problem.x[rows])
        n_faint += _count_faint(scale, problem.x[rows])
    if n_faint == len(x):
        raise EdgeElmError(
            "Every window varies by less than one count, so the device would see no signal. Use a larger "
            "--counts-per-unit if the sensor has it, or --precision float32."
        )
    if n_faint > FEW_FAINT * len(x):
        warn(
            f"{n_faint:,} of {counted(len(x), 'window')} vary by less than one count, so the device cannot tell them "
            "apart, and the score shows that. Use a larger --counts-per-unit if the sensor has it, or --precision "
            "float32."
        )
    stream = None if problem.stream is None else partial(_rounded_piece, scale, problem.stream)
    pieces = [partial(_rounded_piece, scale, piece) for piece in problem.partitions]
    return replace(problem, x=x, stream=stream, partitions=pieces)


def _rounded(scale: CountScale, x: NDArray[Any]) -> Floats:
    """Return what the counts of these windows stand for. NaN and infinity stay, for training to refuse."""
    counts = np.clip(scale.unsaturated(x), LEAST_COUNT, MOST_COUNT)
    return np.where(np.abs(x) <= FLOAT32_MAX, scale.values(counts), x)


def _count_faint(scale: CountScale, x: NDArray[Any]) -> int:
    """Return how many windows lose their signal in the rounding: no channel of theirs varies by a count."""
    with np.errstate(all="ignore"):
        spread = x.reshape(len(x), -1, len(scale.per_unit)).std(axis=1) * scale.per_unit
    return int(np.count_nonzero((spread.max(axis=1) > 0) & (spread.max(axis=1) < 1)))


def _rounded_piece(scale: CountScale, piece: Piece) -> Iterator[tuple[Any, ...]]:
    return ((_rounded(scale, x), *rest) for x, *rest in piece())


def _found(problem: Problem) -> CountScale:
    """Return the gain that the step between each channel's values shows, or else a guess that leaves headroom."""
    inputs, n_channels = problem.inputs, len(problem.inputs.columns)
    fitted = count_scale(inputs, problem.x)
    samples = np.asarray(problem.x[:: problem.x.size // MEASURED_VALUES + 1], dtype=np.float64).reshape(-1, n_channels)
    ends = np.stack([np.fmin.reduce(problem.x, axis=0), np.fmax.reduce(problem.x, axis=0)]).reshape(-1, n_channels)
    per_unit, zero, guessed = fitted.per_unit.copy(), fitted.zero.copy(), False
    for i, values in enumerate(samples.T):
        are_counts = zero[i] == 0 and per_unit[i] == min(inputs.full_scale or 1, -LEAST_COUNT)
        if are_counts and (inputs.full_scale or not np.any(values % 1)):
            continue
        gain = gain_of_steps(values)
        if gain is None or not np.abs(ends[:, i]).max() * gain <= 1 - LEAST_COUNT:
            guessed = True
            continue
        # A step of 0.001 may be the sensor's, but more often the file was saved with three decimals.
        if np.isclose(np.log10(gain), np.rint(np.log10(gain)), rtol=0, atol=1e-6):
            guessed = True
        per_unit[i], zero[i] = gain, 0.0
    scale = CountScale(float32(per_unit), zero, guessed)
    if not guessed and scale != fitted:
        progress.note(
            f"The step between the values gives {listed(dict.fromkeys(f'{gain:.7g}' for gain in per_unit), 6)} counts "
            "for one unit. If your sensor's differ, use --counts-per-unit."
        )
    return scale


def gain_of_steps(values: Floats) -> float | None:
    """Return the gain at which all of the values are whole counts with none to spare, or None if there is none."""
    levels = np.unique(values[np.abs(values) <= FLOAT32_MAX])
    if not FEWEST_LEVELS <= len(levels) <= 2**16:
        return None
    gaps = np.diff(levels)
    step = gaps[gaps < 1.6 * gaps.min()].mean()
    # Rounding blurs single gaps, so the step is taken again over the longest run of values that lie close together.
    run = max(np.split(levels, 1 + np.flatnonzero(gaps > CLOSE_STEPS * step)), key=len)
    step = np.polyfit(np.r_[0, np.cumsum(np.rint(np.diff(run) / step))], run, 1)[0]
    # An error in the step grows with the count, so the step is refined on the values near zero first.
    reach = np.abs(levels).min() + 4 * step
    while reach < 4 * np.abs(levels).max():
        near = levels[np.abs(levels) <= reach]
        counts = np.rint(near / step)
        if counts.any():
            step = near @ counts / (counts @ counts)
        reach *= 2

    def misfit(gain: float) -> float:
        return float(np.abs(levels * gain - np.rint(levels * gain)).max())

    if np.abs(levels).max() > 2**16 * step or misfit(1 / step) > OFF_GRID:
        return None
    # Data sheets give round figures, so the shortest that does as well is taken: 16384, and not 16383.998.
    shortened = (float(f"{1 / step:.{digits}g}") for digits in range(1, 18))
    return next(gain for gain in shortened if misfit(gain) <= 1.2 * misfit(1 / step) + 0.005)


def _stated(problem: Problem, per_unit: Sequence[float]) -> CountScale:
    names = [column.name for column in problem.inputs.columns]
    if len(per_unit) not in (1, len(names)):
        raise UsageError(
            f"--counts-per-unit has {len(per_unit)} values for {counted(len(names), 'channel')} ({', '.join(names)}). "
            "Give one for all, or one for each."
        )
    scale = CountScale(float32(np.broadcast_to(per_unit, len(names))), np.zeros(len(names)))
    ends = np.stack([np.fmin.reduce(problem.x, axis=0), np.fmax.reduce(problem.x, axis=0)]).reshape(-1, len(names))
    for name, gain, values, counts in zip(names, scale.per_unit, ends.T, scale.unsaturated(ends).T, strict=True):
        # A reading at the rail may have been saved rounded up.
        if counts.min() < 1.001 * LEAST_COUNT or counts.max() > 1.001 * MOST_COUNT:
            farthest = np.nanargmax(np.abs(counts))
            raise UsageError(
                f'Channel "{name}" reaches {values[farthest]:g}, which at --counts-per-unit {gain:g} is '
                f"{counts[farthest]:,.0f} counts, beyond int16. Give the counts for one unit of the files."
            )
    return scale
