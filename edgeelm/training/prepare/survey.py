"""The first pass over the rows, and the scaling of the inputs and targets that follows from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from edgeelm.arrays import Moments, total
from edgeelm.dataset import Block, Dataset
from edgeelm.errors import EdgeElmError, warn
from edgeelm.features.base import WindowFeatures
from edgeelm.model import Encode, Floats, Inputs, Stage, Standardize
from edgeelm.model.part import FLOAT32_MAX, float32
from edgeelm.model.record import InputRanges
from edgeelm.model.stages import NO_CATEGORY, NUMERIC, Warp
from edgeelm.training.framing import FrontStages, Targets
from edgeelm.training.passes import over_every_row

COSTLY_OFFSET = 1e5  # mean/σ at which float32 rounds an input by about 0.5% of σ
N_SEGMENTS = 8  # of a warp
STEP = 0.6  # deviations of the bell curve from one knot to the next
LEAST_GAP = 0.002  # between knots, in deviations; a steeper segment would magnify the rounding of float32


@dataclass(frozen=True)
class Survey:
    """The means, deviations, gaps and extremes of some rows. Those of separate rows add."""

    n_rows: int
    features: Moments  # of the first stage's outputs
    targets: Moments
    input_gaps: Any  # for each input of a table with text columns, whether it has empty cells
    low: Floats  # of each input column; NaN if it has no value
    high: Floats

    @classmethod
    def of(cls, block: Block, inputs: Inputs, first: Stage | None) -> "Survey":
        if first is not None:
            _refuse_infinite(block.x, inputs, gaps_allowed=isinstance(first, Encode))
        with np.errstate(all="ignore"):
            features = Moments.of(first.apply(block.x) if first else block.x, block.weight)
        if (np.fmax(-features.low, features.high) > FLOAT32_MAX).any():
            _refuse_infinite(block.x, inputs, gaps_allowed=True)
        if not (np.abs(block.y) <= FLOAT32_MAX).all():
            raise EdgeElmError("A target is NaN, or infinite in float32. Fix or drop its row.")
        gaps = np.isnan(block.x).any(axis=0) if isinstance(first, Encode) else np.zeros(inputs.size, dtype=bool)
        low, high = inputs.span(block.x if first else np.array([features.low, features.high]))
        return cls(len(block.x), features, Moments.of(block.y, block.weight), gaps, low, high)

    def __add__(self, other: "Survey") -> "Survey":
        features, targets = self.features + other.features, self.targets + other.targets
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Survey(self.n_rows + other.n_rows, features, targets, self.input_gaps | other.input_gaps, low, high)

    @property
    def ranges(self) -> InputRanges:
        return {"low": np.nan_to_num(self.low).tolist(), "high": np.nan_to_num(self.high).tolist()}


def first_stage(dataset: Dataset) -> Stage | None:
    return dataset.window_stage or (plain_encoding(dataset.inputs) if dataset.inputs.has_text else None)


def survey(dataset: Dataset) -> Survey:
    """Measure every row, and refuse values that float32 cannot hold."""
    inputs, first = dataset.inputs, first_stage(dataset)

    def work(blocks: Iterable[Block]) -> Survey | None:
        return total(Survey.of(block, inputs, first) for block in blocks)

    # Reading a value from memory takes as long as some tens of BLAS operations.
    return over_every_row(dataset, "Measuring the inputs", work, (2000 if dataset.window_stage else 100) * inputs.size)


def plain_encoding(inputs: Inputs) -> Encode:
    """Return the encoding with every number as it is and one indicator a category, with no gaps filled."""
    pairs = [
        (position, category)
        for position, column in enumerate(inputs.columns * inputs.window)
        for category in range(len(column.categories)) or [NUMERIC]
    ]
    source, category = np.array(pairs).T
    return Encode(np.full(inputs.size, np.nan), source, category)


def _refuse_infinite(x: Floats, inputs: Inputs, gaps_allowed: bool) -> None:
    bad = (np.abs(x) > FLOAT32_MAX) if gaps_allowed else ~(np.abs(x) <= FLOAT32_MAX)
    if bad.any():
        row, position = np.argwhere(bad)[0]
        name, value = inputs.names()[position], x[row, position]
        raise EdgeElmError(f'Input "{name}" holds {value}, which is NaN or infinity in float32. Fix or drop that row.')


def feature_names(dataset: Dataset, first: Stage | None) -> list[str]:
    return first.names(dataset.inputs.names()) if first else dataset.inputs.names()


def standard_front(dataset: Dataset, survey: Survey) -> FrontStages:
    """Fill gaps with the mean, and scale to unit deviation. A constant feature gets scale 0, so it can do no harm."""
    moments, first = survey.features, dataset.window_stage
    mean, spread = float32(moments.mean), moments.deviation
    if first is None and (dataset.inputs.has_text or moments.gaps.any()):
        encode = plain_encoding(dataset.inputs)
        numeric = encode.category == NUMERIC
        fill = np.where(survey.input_gaps, NO_CATEGORY, np.nan)
        fill[encode.source[numeric]] = np.where(moments.gaps > 0, mean, np.nan)[numeric]
        first = replace(encode, fill=fill)
        # At unit deviation a rare category would be a huge value.
        spread = np.where(numeric, spread, 0.5)
    if isinstance(first, WindowFeatures):
        spread = np.maximum(spread, first.resolution)  # rounding and sensor drift must not pass for information
    scale = float32(np.divide(1, spread, out=np.zeros_like(spread), where=moments.varies))
    if dataset.window_stage is None:
        _warn_if_blurred("Input", feature_names(dataset, first), moments, spread)
    return FrontStages(first, Standardize(mean, scale))


def _warn_if_blurred(kind: str, names: Sequence[str], moments: Moments, spread: Floats) -> None:
    blurred = (np.abs(moments.mean) > COSTLY_OFFSET * spread) & _moves(moments)
    for i in np.flatnonzero(blurred)[:3]:
        warn(
            f'{kind} "{names[i]}" is {moments.mean[i]:.9g} ± {spread[i]:.2g}: float32 blurs its variation. '
            "Subtract the offset, in the data and on the device."
        )


def _moves(moments: Moments) -> np.ndarray:
    """Return whether a column varies in float64."""
    return (moments.high - moments.low > 1e-12 * np.abs(moments.mean)) & (moments.deviation > 1e-35)


def standard_targets(dataset: Dataset, survey: Survey) -> Targets:
    without_rows = dataset.span(slice(0))
    if dataset.labels:
        return Targets(without_rows, np.zeros(dataset.n_outputs), np.ones(dataset.n_outputs))
    moments = survey.targets
    _warn_if_blurred("The target", dataset.targets, moments, moments.deviation)
    sigma = np.where(_moves(moments), moments.deviation, np.maximum(np.abs(moments.mean), 1))
    return Targets(without_rows, moments.mean, sigma)


def bell_warp(features: Floats) -> Warp | None:
    """Return a warp that bends features towards a bell curve, so that neurons resolve them where rows are dense.

    Its knots lie at quantiles. It takes the features with more values than knots, and is None if there are none.
    """
    shares = ndtr(STEP * (np.arange(N_SEGMENTS + 1) - N_SEGMENTS / 2))
    shares[[0, -1]] = 0.0, 1.0
    knots = {}
    for column, feature in enumerate(features.T):
        values, counts = np.unique(feature, return_counts=True)
        if len(values) > N_SEGMENTS + 1:
            # Equal values share their middle rank, so that no two knots fall on them.
            ranks = np.cumsum(counts) - counts / 2
            at = np.interp(shares, (ranks - ranks[0]) / (ranks[-1] - ranks[0]), values)
            room = LEAST_GAP * np.arange(len(at))
            knots[column] = np.maximum.accumulate(at - room) + room
    return Warp(features.shape[1], np.array(list(knots)), np.array(list(knots.values())), STEP) if knots else None
