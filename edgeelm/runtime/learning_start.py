"""What a model's guards start from. A file that does not store them has real examples to derive them from."""

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.features.base import WindowFeatures
from edgeelm.model.heads import Classify, Detect, Forecast
from edgeelm.model.learning import FOLLOWS_RMS, HEADROOM, TAIL_ROWS, Balance, Gate, ScoreHistogram, SiteScaling
from edgeelm.model.model import Model, learning_of
from edgeelm.model.part import Floats, Ints
from edgeelm.model.sensors import FEWEST_STUCK
from edgeelm.model.stages import Stage, Standardize

LIMIT = 10.0  # deviations, within which no row is an outlier
CLASS_LIMIT = 25.0  # a new class may lie far out, and a label can pull only so hard
UNSURE_ROWS = 30  # a deviation from this many rows is given twice the limit
SELDOM = 0.02  # the chance of two training rows sharing a value, below which that value is watched
MOST_PATIENCE = 128  # rows of one value, after which learning takes it as stuck however long its memory is
DETECTOR_GAIN = 4  # how much finer than a classifier a detector resolves loudness, often the first sign of wear
SITE_ROWS, SITE_WINDOWS = 100, 32  # that set the scaling on site: they give a deviation to 7% and to 13%
NEVER = 1e25  # the threshold of a detector that is not ready
NOT_READY = -6  # what its header returns in place of a verdict
LEAST_ON_SITE = 0.05  # of a column's deviation in training


def gate_of(model: Model) -> Gate:
    learning = learning_of(model)
    if learning.gate:
        return learning.gate
    features, targets = model.example_features(), _example_targets(model)
    limit = (CLASS_LIMIT if isinstance(model.head, Classify) else LIMIT) * (1 + UNSURE_ROWS / len(features))
    middle, unit = np.median(targets, axis=0), learning.unit[: targets.shape[1]]
    varying = np.flatnonzero([_chance_of_repeat(column) < SELDOM for column in np.hstack([features, targets]).T])
    return Gate(
        max(limit, HEADROOM * float(np.abs(features).max())),
        np.maximum(limit * unit, HEADROOM * np.abs(targets - middle).max(axis=0)),
        middle.astype(np.float32),
        np.setdiff1d(varying, steady_features(model.stages[0])),
        patience_for(learning.forgetting),
    )


def steady_features(first_stage: Stage) -> Ints:
    """Return the features that may keep one value while every sensor works.

    A slow reading such as the load does so for hours, and an order scores 0 for as long as it is absent.
    """
    if not isinstance(first_stage, WindowFeatures):
        return np.zeros(0, dtype=np.int64)
    return first_stage.given[~first_stage.is_loudness[first_stage.given]]


def patience_for(forgetting: float) -> int:
    """Return how many rows a value may stand still. A stuck sensor may fill an eighth of the memory."""
    return int(np.clip(1 / 8 / max(1 - forgetting, 1e-9), FEWEST_STUCK, MOST_PATIENCE))


def balance_of(model: Model) -> Balance | None:
    """Return a classifier's balance, or None for any other model."""
    learning = learning_of(model)
    if learning.balance or not isinstance(model.head, Classify):
        return learning.balance
    classes = model.examples.y[:, 0].astype(int)
    missed = model.example_outputs().argmax(axis=1) != classes
    rows, misses = (np.bincount(classes, weight, model.n_outputs) for weight in (None, missed))
    return Balance.of(class_shares(model), misses / np.maximum(rows, 1))


def class_shares(model: Model) -> Floats:
    """Return each class's part of a classifier's memory.

    A least-squares fit gives the mean row the mean target, and the first row of the root is that mean row, scaled.
    """
    first_row = learning_of(model).root[0]
    shares = model.readout.apply(first_row[None, 1:] / first_row[0])[0]
    return np.clip(shares.round(6), 0, 1)  # a class without rows must have exactly 0


def scores_of(model: Model) -> ScoreHistogram | None:
    """Return a detector's histogram of scores, or None for any other model."""
    learning = learning_of(model)
    if learning.scores or not isinstance(model.head, Detect):
        return learning.scores
    return ScoreHistogram.empty(model.head, learning.forgetting)


def empty_site(model: Model, blank: bool = False) -> SiteScaling:
    """Return where a detector that starts afresh begins. The features of a `blank` one have no scale yet."""
    if site := learning_of(model).site:
        return SiteScaling.empty(site.needed, site.least)
    stage, scaling = model.stages[0], model.front[-1]
    if not isinstance(stage, WindowFeatures):
        return SiteScaling.empty(SITE_ROWS, np.full(model.hidden.n_in, 0.0 if blank else LEAST_ON_SITE))
    least = stage.resolution / np.where(stage.is_loudness, DETECTOR_GAIN, 1)
    is_mean = [use.family.names[i] == "mean" for use in stage.uses for i in use.features]
    if not blank:
        least = np.minimum(least * (scaling.scale if isinstance(scaling, Standardize) else 1), 1)
    least[np.flatnonzero(is_mean)] = FOLLOWS_RMS if blank else 1
    return SiteScaling.empty(SITE_WINDOWS, least)


def scores_needed_on_site(model: Model) -> int:
    """Return how many scores set a threshold: enough for five false alarms, or for one of windows, which are slow."""
    assert isinstance(model.head, Detect)
    alarms = 1 if model.inputs.source == "recording" else 5
    return int(np.clip(np.ceil(alarms / model.head.false_alarm_rate), 4 * TAIL_ROWS, 2**31))


def rows_until_ready(model: Model) -> int:
    """Return the fewest rows that a detector still needs. Frozen rows and outliers do not count."""
    learning = learning_of(model)
    site, scores = learning.site, learning.scores
    return (site.needed - site.rows if site else 0) + (max(0, scores.needed - scores.count) if scores else 0)


def require_ready(model: Model) -> None:
    if isinstance(model.head, Detect) and model.head.threshold == NEVER:
        wanted = f"{rows_until_ready(model):,} more healthy examples" if model.learning else "to learn, so not --frozen"
        raise EdgeElmError(
            f"This detector is not ready: it needs {wanted}. Teach it with edgeelm update, or on the device with "
            "NAME_learn_normal from export --c-header."
        )


def _example_targets(model: Model) -> Floats:
    head, examples = model.head, model.examples
    if isinstance(head, Forecast) and head.recursive:
        return examples.x[:, -model.readout.n_out :]
    return examples.y[:, :0] if isinstance(head, Classify | Detect) else examples.y


def _chance_of_repeat(values: Floats) -> float:
    return float(np.sum((np.unique(values, return_counts=True)[1] / len(values)) ** 2))
