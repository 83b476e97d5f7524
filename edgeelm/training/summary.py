"""Taking the user's rows out of a finished model: whatever needs them is measured, and generated rows replace them."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Model
from edgeelm.model.examples import Summary
from edgeelm.model.generated import generated_examples
from edgeelm.model.inputs import count_scale
from edgeelm.model.learning import Learning
from edgeelm.model.model import learning_of
from edgeelm.model.ranges import clip_peak, feature_peak, training_range
from edgeelm.quantize import quantize
from edgeelm.runtime.learning_start import balance_of, gate_of
from edgeelm.scoring.forecasts import seasonal_period
from edgeelm.scoring.score import score
from edgeelm.scoring.seen import training_identities

MAX_IDENTITIES = 2000  # those of training's examples, and as many of later updates
MAX_SCORED_WIDTH = 1024  # neurons. A wider model is not for a microcontroller, and takes seconds to quantise.

_done: WeakKeyDictionary[Model, Model] = WeakKeyDictionary()  # an estimator is asked for its model again and again


def for_saving(model: Model, keep_examples: bool = False) -> Model:
    """Return the model as it is handed to the user. Whether it keeps its rows makes no difference to its exports."""
    if not keep_examples:
        return without_rows(model)
    if not model.examples.is_real.any():
        return model
    summarized = _with_generated_examples(model)
    return replace(summarized, examples=replace(model.examples, summary=summarized.examples.summary))


def without_rows(model: Model) -> Model:
    """Return a model that gives the same answers and holds no real row, apart from those of an unfinished warm-up."""
    if model not in _done:
        result = _with_generated_examples(model) if model.examples.is_real.any() else model
        if result.learning and (result.learning.standstill or result.learning.site):
            result = replace(result, learning=_without_latest_row(result.learning))
        if result is model:
            return model
        _done[model] = result
    return _done[model]


def _with_generated_examples(model: Model) -> Model:
    real = model.examples
    summary = Summary(
        feature_peak=feature_peak(model),
        identities=training_identities(model)[-MAX_IDENTITIES:],
        clip_peak=clip_peak(model) if model.inputs.clips else np.zeros(0),
        period=seasonal_period(model) if model.task == "forecast" else 1,
        integer_scores=np.zeros(0),
        n_rows=len(real.x),
    )
    low, high = training_range(model)
    training = {**model.training, "ranges": {"low": low.tolist(), "high": high.tolist()}}
    inputs, learning = model.inputs, model.learning
    if inputs.source == "recording":
        inputs = replace(inputs, counts=count_scale(inputs, real.x))
    if learning:
        learning = replace(learning_of(model), gate=gate_of(model), balance=balance_of(model))
    examples = replace(generated_examples(model), summary=summary)
    result = replace(model, inputs=inputs, examples=examples, training=training, learning=learning)
    if not real.is_real.all():
        return result
    summary = replace(summary, integer_scores=_integer_scores(result, real.x, real.y))
    return replace(result, examples=replace(examples, summary=summary))


def _integer_scores(model: Model, x: Floats, y: Floats) -> Floats:
    """Score the float model and the very integer model that will be exported. Empty if there is no such one."""
    if model.n_hidden > MAX_SCORED_WIDTH or model.is_blank:
        return np.zeros(0)
    try:
        with np.errstate(all="ignore"):
            both = model.outputs(x), quantize(model.frozen()).outputs(x)
            scores = np.array([score(model.head, outputs, y).value for outputs in both])
    except EdgeElmError:  # export will say why
        return np.zeros(0)
    return scores if np.all(scores < 1e30) else np.zeros(0)


def _without_latest_row(learning: Learning) -> Learning:
    """Return the learning without the last row that it saw.

    Learning remembers its latest row to notice a standstill. Without it, noticing one takes a few rows more.
    """
    site = learning.site
    return replace(learning, standstill=None, site=site and replace(site, previous=site.mean))
