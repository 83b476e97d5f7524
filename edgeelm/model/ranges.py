"""The range of each input in training, and the test that `NAME_in_range` makes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.model import Model
from edgeelm.model.part import FLOAT32_MAX, Floats, float32

FEW_STEPS = 1000  # of float32 across a column, below which its rounding shows in the answers


def training_range(model: Model) -> tuple[Floats, Floats]:
    """Return the lowest and highest value of each column, and then of the context.

    A file that records none gives those of its examples.
    """
    count = len(model.inputs.all_columns)
    recorded = model.training.get("ranges", {"low": [], "high": []})
    if len(recorded["low"]) == len(recorded["high"]) == count:
        return np.array(recorded["low"], dtype=float), np.array(recorded["high"], dtype=float)
    low, high = model.inputs.span(model.examples.x)
    return np.nan_to_num(low), np.nan_to_num(high)


def covering_examples(model: Model) -> Model:
    """Return a model that has learned, with its recorded ranges widened to the examples that it now keeps."""
    if "ranges" not in model.training:
        return model
    samples = np.vstack([*training_range(model), *model.inputs.span(model.examples.x)])
    ranges = {"low": np.fmin.reduce(samples).tolist(), "high": np.fmax.reduce(samples).tolist()}
    return replace(model, training={**model.training, "ranges": ranges})


def feature_peak(model: Model) -> float:
    """Return the largest size that a feature had in the real rows."""
    summary = model.examples.summary
    if summary is None:
        return float(np.abs(model.example_features()).max())
    since = model.example_features()[model.examples.is_real]
    return float(np.abs(since).max(initial=summary.feature_peak))


def clip_peak(model: Model) -> Floats:
    """Return, for each channel, how far from rest the quietest real clips moved."""
    examples = model.examples
    if examples.summary and len(examples.summary.clip_peak) == len(model.inputs.columns):
        return examples.summary.clip_peak
    clips = model.inputs.samples_of(examples.x)
    peaks = np.abs(clips - np.median(clips, axis=1, keepdims=True)).max(axis=1)
    # A channel that some clips hardly move must not start them all.
    return np.maximum(np.quantile(peaks, 0.05, axis=0), 0.1 * np.median(peaks, axis=0))


def trusted_range(model: Model) -> tuple[Floats, Floats]:
    """Return the training range and its own width again on either side.

    Text, and what never varied, may be anything.
    """
    low, high = training_range(model)
    margin = np.where((high > low) & [not column.categories for column in model.inputs.all_columns], high - low, np.inf)
    low, high = model.stages[0].trusted(low - margin, high + margin)
    return float32(np.maximum(low, -FLOAT32_MAX)), float32(np.minimum(high, FLOAT32_MAX))


def blurred(model: Model) -> NDArray[np.bool_]:
    """Return for each column whether float32 has so few values in its range that rounding to them changes answers."""
    return blurred_between(*training_range(model))


def blurred_between(low: Floats, high: Floats) -> NDArray[np.bool_]:
    """Return for each of these ranges whether float32 has few values in it."""
    step = np.spacing(np.minimum(np.maximum(-low, high), FLOAT32_MAX / 2).astype(np.float32))
    return (high > low) & (high - low < FEW_STEPS * step.astype(np.float64))


def far_outside(model: Model, rows: Floats) -> NDArray[np.bool_]:
    """Return whether any sample of a column is beyond its trusted range, as [rows, columns]. A gap is not."""
    low, high = trusted_range(model)
    lowest, highest = model.inputs.extremes(rows)
    return (lowest < low) | (highest > high)
