"""Finding how a healthy machine's features follow its context, such as its level with its load."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeelm.dataset import Dataset
from edgeelm.features import Context, WindowFeatures
from edgeelm.features.trend import SIDES, Trend, terms_of
from edgeelm.model import Floats, Ints
from edgeelm.model.part import float32

KNOTS = np.array([1, 2, 3, 3, 4, 5]) / 6  # across a reading's range. Every term is 0 in the middle of it
MOST_ROWS, MOST_VALUES = 4096, 1 << 24
N_STRETCHES, N_FOLDS = 16, 4
MOST_LEFT = 0.8  # of a feature's variance in held-out rows. If more is left, it is not taken to follow anything
BEND_PENALTY, SLOPE_PENALTY = 1e-5, 1e-7  # for each row, so that a line is straight where nothing was recorded


def with_trend(dataset: Dataset, keeps_shape: bool = False) -> Dataset:
    """Return healthy data whose features are relative to their context, if they follow it.

    With `keeps_shape`, the readings are those of the stage's own trend, and a stage that has none gets none.
    """
    old = dataset.window_stage
    if not (isinstance(old, WindowFeatures) and old.n_context) or (keeps_shape and not old.trend):
        return dataset
    stage, most = replace(old, trend=None), min(MOST_ROWS, max(4 * N_STRETCHES, MOST_VALUES // old.n_in))
    x = dataset.x[dataset.counting[:: len(dataset.counting) // most + 1]]
    context = dataset.inputs.context_of(x).astype(np.float64)
    if len(x) < 2 * N_STRETCHES or not np.isfinite(x).all():  # what is not finite is refused later, with its place
        return dataset
    positions = old.trend.positions if keeps_shape and old.trend else np.flatnonzero(np.ptp(context, axis=0))
    if len(positions):
        is_reading = np.array([isinstance(family, Context) for family in stage.families])[stage.family_of]
        trend = _fitted(stage.apply(x) * ~is_reading, context[:, positions], positions, stage.is_loudness)
        stage = replace(stage, trend=trend if keeps_shape or trend.slopes.any() else None)
    return replace(dataset, window_stage=stage)


def _fitted(features: Floats, readings: Floats, positions: Ints, is_loudness: NDArray[np.bool_]) -> Trend:
    """Return the trend of rows that are in order of time.

    A feature must follow it in stretches of time that are held out, and at readings that are. Two speeds give any
    band a perfect line, which is wrong at a third. Only the loudness is trusted to move smoothly in between.
    """
    low, width = readings.min(axis=0), np.ptp(readings, axis=0)
    knots = float32(low[:, None] + width[:, None] * KNOTS)
    unit = np.repeat(np.where(width > 0, width, np.inf), len(SIDES))
    terms = terms_of(readings, knots) / unit
    follows = _is_foretold(features, terms, np.arange(len(terms)) * N_STRETCHES // len(terms) % N_FOLDS)
    for shares in ((readings - low) / unit[:: len(SIDES)]).T[width > 0]:
        follows &= is_loudness | _is_foretold(features, terms, np.minimum(shares * N_FOLDS, N_FOLDS - 1).astype(int))
    return Trend(positions, knots, float32(_slopes(terms, features).T / unit * follows[:, None]))


def _is_foretold(features: Floats, terms: Floats, fold: Ints) -> NDArray[np.bool_]:
    left = features.copy()
    for held in (fold == i for i in np.unique(fold)):
        slopes = _slopes(terms[~held], features[~held])
        left[held] -= (terms[held] - terms[~held].mean(axis=0)) @ slopes + features[~held].mean(axis=0)
    return np.mean(left**2, axis=0) < MOST_LEFT * features.var(axis=0)


def _slopes(terms: Floats, features: Floats) -> Floats:
    middle = KNOTS == 0.5  # two terms, which make one bend between them
    bends = np.diag(~middle) + np.outer(middle, middle)
    penalty = np.kron(np.eye(terms.shape[1] // len(SIDES)), BEND_PENALTY * bends + SLOPE_PENALTY * np.eye(len(SIDES)))
    centred = terms - terms.mean(axis=0)
    return np.linalg.solve(centred.T @ centred + len(terms) * penalty, centred.T @ (features - features.mean(axis=0)))
