"""Choose the features' range and the tables' size from the model's own examples."""

from dataclasses import replace
from itertools import product

import numpy as np

from edgeelm.ir import ACTIVATIONS, Classify, Detect, Floats, Ints, Model
from edgeelm.ir.generated import generated_examples
from edgeelm.ir.integer import INT16_MAX, IntegerModel, to_int16
from edgeelm.ir.ranges import feature_peak
from edgeelm.quantize.front import quantize_front
from edgeelm.quantize.hidden import quantize_hidden
from edgeelm.quantize.readout import quantize_readout

BIAS_BITS = (16, 32)
TABLE_SEGMENTS = (32, 64, 128, 256)
NEGLIGIBLE = 0.002  # an RMS error of the outputs, in their natural unit, that no score will show
MAX_ROWS = 1024


def quantize(model: Model) -> IntegerModel:
    """The model in integers, with the smallest biases and activation tables that cost it no accuracy."""
    integer = _network(model)
    front = quantize_front(model, integer.input_scale)
    return replace(integer, front=front) if front else integer


def _network(model: Model) -> IntegerModel:
    # The files of older releases have no summary, and their integers must go on coming from their real rows.
    features = model.example_features(generated_examples(model) if model.examples.summary else model.examples)
    input_scale = float(np.float32(INT16_MAX / _feature_range(model, features)))
    q = to_int16(features[:: len(features) // MAX_ROWS + 1], input_scale)
    needs_tables = not all(ACTIVATIONS[name].homogeneous for name, _ in model.activation.runs)
    tried = []
    for sizes in product(BIAS_BITS, TABLE_SEGMENTS if needs_tables else TABLE_SEGMENTS[:1]):
        integer = quantize_readout(model, input_scale, *quantize_hidden(model, input_scale, *sizes), q)
        if (error := _error(integer, q)) <= NEGLIGIBLE:
            return integer
        tried.append((error, integer))
    least = min(error for error, _ in tried)
    return next(integer for error, integer in tried if error <= 1.25 * least)


def _feature_range(model: Model, features: Floats) -> float:
    """Where features saturate. They share one scale, since that keeps W on its grid.

    Headroom is free while typical values keep about 11 bits; heavy tails have used those bits already. A detector
    exists for rows that lie far out, so it always gets headroom.
    """
    peak = feature_peak(model) or 1.0
    if isinstance(model.head, Detect):
        return 8 * peak
    typical = float(np.median(np.sqrt(np.mean(features**2, axis=1))))
    return float(np.clip(32 * typical, 1.1 * peak, 4 * peak))


def _error(integer: IntegerModel, q: Ints) -> float:
    """The error after the features, in units of σ, of a class's odds, or of the threshold."""
    model, head = integer.model, integer.model.head
    features = q / integer.input_scale
    wanted = model.network(features)
    unit: Floats | float
    if isinstance(head, Detect):
        wanted = (wanted - features) ** 2 @ head.weight[:, None]
        unit = np.maximum(wanted, head.threshold)
    else:
        unit = 4 * head.temperature if isinstance(head, Classify) else head.sigma  # type: ignore[attr-defined]
    return float(np.sqrt(np.mean(((integer.network(q.astype(np.float64)) - wanted) / unit) ** 2)))
