"""From a float model to an integer one, with nothing but the model file. `runtime/integer.py` has the arithmetic."""

from dataclasses import replace
from itertools import product

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.features import Counts, WindowFeatures
from edgeelm.features.integer import (
    KNEE_BITS,
    MAX_WINDOW,
    MOST_DOWN,
    MOST_UP,
    CountFeatures,
    IntegerFamily,
    IntegerFront,
)
from edgeelm.model import ACTIVATIONS, Classify, Compress, Dense, Detect, Floats, Ints, Model, Standardize
from edgeelm.model.activations import ActivationKind
from edgeelm.model.generated import generated_examples
from edgeelm.model.inputs import CountScale, context_scale, count_scale
from edgeelm.model.ranges import feature_peak
from edgeelm.model.sensors import WindowSensors
from edgeelm.runtime.integer import (
    FEATURE_BITS,
    INT8_MAX,
    INT16_MAX,
    INT32_MAX,
    TABLE_BITS,
    IntegerDetection,
    IntegerHidden,
    IntegerModel,
    Spline,
    excess_bits,
    sum_bounds,
    to_int16,
)

BIAS_BITS = (16, 32)  # the smaller is taken if it costs no accuracy
TABLE_SEGMENTS = (32, 64, 128, 256)  # likewise
NEGLIGIBLE = 0.002  # an RMS error of the outputs, in their natural unit, that no score will show
MAX_ROWS = 1024  # of the examples, on which that error is measured
THRESHOLD_BITS = 20  # a detector's threshold is at most this wide, so its score saturates over 1000 times higher
ROUNDED_TOGETHER = 512  # neurons; the work grows with the cube of it
SMALLEST_UNIT = 1e-30  # well inside the range of float32
NEGLIGIBLE_SHIFT = 0.004  # of a feature's deviation: what rounding its centre to 16 bits may move it by


def has_int16_path(model: Model) -> bool:
    """Return whether the model's front is window features that have an integer form, followed by their scaling."""
    match model.front:
        case [WindowFeatures() as stage, Standardize() as scaling, *rest] if scaling.scale.min() >= 0:
            forms = {family: IntegerFamily.forms.get(type(family)) for family in stage.families}
            return (
                model.inputs.source == "recording"
                and stage.window <= MAX_WINDOW
                and all(form and form(family, stage.window).is_possible for family, form in forms.items())
                and [type(later) for later in rest] in ([], [Compress])
            )
    return False


def takes_counts(model: Model, precision: str) -> bool:
    """Return whether the model's header in this precision computes its features from counts."""
    return precision == "int" and has_int16_path(model)


def count_scale_of(model: Model) -> CountScale:
    """Return the gain of the counts that the integer header of a model of windows takes."""
    stage = model.stages[0]
    assert isinstance(stage, WindowFeatures)
    if own := [family.scale for family in stage.families if isinstance(family, Counts)]:
        context = count_scale(model.inputs, model.examples.x).context if stage.n_context else own[0].context
        return replace(own[0], context=context)
    began_blank = model.inputs.counts is None and (model.is_blank or not model.examples.is_real.any())
    sensors = model.monitor.working if model.monitor else None
    # A detector may since have met a machine whose values are too small to have been counts.
    has_met_fractions = isinstance(sensors, WindowSensors) and 0 < sensors.loudest.max(initial=0) < 1
    if began_blank and not has_met_fractions:
        # Nothing is known of its sensor, and any gain but 1 would saturate or coarsen the counts.
        ones, zeros = np.ones(stage.n_channels), np.zeros(stage.n_channels)
        return CountScale(ones, zeros, context=context_scale(model.inputs, None))
    return count_scale(model.inputs, model.examples.x)


def learns_from_counts(model: Model, precision: str) -> bool:
    """Return whether the model's header has integer features before a float network that learns.

    The network cannot be in integers too, as an update is too small for integer weights to hold.
    """
    return model.learning is not None and takes_counts(model, precision)


def on_counts(model: Model) -> Model:
    """Return a model that answers and learns as the integer header of this one does."""
    stage = model.stages[0]
    assert isinstance(stage, WindowFeatures)
    return replace(model, stages=(CountFeatures.of(stage, count_scale_of(model)), *model.stages[1:]))


def in_precision(model: Model, precision: str) -> Model | IntegerModel:
    """Return what gives the answers of the model's header in this precision."""
    if learns_from_counts(model, precision):
        return on_counts(model)
    return quantize(model) if precision == "int" else model


def quantize(model: Model) -> IntegerModel:
    """Return a model in integers, with the smallest biases and activation tables that cost it no accuracy.

    The result gives the very bits that the integer header gives on any processor.

    Parameters
    ----------
    model : Model
        A model that does not learn. Call `frozen` on one that does.

    Examples
    --------
    >>> integer = quantize(load("pump.elm"))
    >>> scores = integer.predict_int(integer.quantize([[50.0, 2.0]]))
    """
    integer = _network(model)
    return replace(integer, front=_front(model, integer.input_scale)) if has_int16_path(model) else integer


def _network(model: Model) -> IntegerModel:
    """Return the network in integers. The model's own examples choose the features' range and the tables' size."""
    # The files of older releases have no summary, and their integers must go on coming from their real rows.
    features = model.example_features(generated_examples(model) if model.examples.summary else model.examples)
    input_scale = float(np.float32(INT16_MAX / _feature_range(model, features)))
    q = to_int16(features[:: len(features) // MAX_ROWS + 1], input_scale)
    needs_tables = not all(ACTIVATIONS[name].homogeneous for name, _ in model.activation.runs)
    tried = []
    for sizes in product(BIAS_BITS, TABLE_SEGMENTS if needs_tables else TABLE_SEGMENTS[:1]):
        integer = _with_readout(model, input_scale, *_hidden(model, input_scale, *sizes), q)
        if (error := _error(integer, q)) <= NEGLIGIBLE:
            return integer
        tried.append((error, integer))
    least = min(error for error, _ in tried)
    return next(integer for error, integer in tried if error <= 1.25 * least)


def _feature_range(model: Model, features: Floats) -> float:
    """Return where features saturate. They share one scale, since that keeps W on its grid.

    Headroom is free while typical values keep about 11 bits; heavy tails have used those bits already. A detector
    exists for rows that lie far out, so it always gets headroom.
    """
    peak = feature_peak(model) or 1.0
    if isinstance(model.head, Detect):
        return 8 * peak
    typical = float(np.median(np.sqrt(np.mean(features**2, axis=1))))
    return float(np.clip(32 * typical, 1.1 * peak, 4 * peak))


def _error(integer: IntegerModel, q: Ints) -> float:
    """Return the error after the features, in units of σ, of a class's odds, or of the threshold."""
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


def _hidden(model: Model, input_scale: float, bias_bits: int, n_segments: int) -> tuple[IntegerHidden, Floats]:
    """Return the hidden layer in integers, and the real value of one count of each neuron's output."""
    weights, bias, units = _on_grid(model.hidden, input_scale, bias_bits)
    runs, tables = tuple(model.activation.slices()), []
    for name, neurons in runs:
        table = None
        if not ACTIVATIONS[name].homogeneous:
            table, units[neurons] = _table(ACTIVATIONS[name], units[neurons], n_segments)
        tables.append(table)
    return IntegerHidden(weights, bias, runs, tuple(tables)), units


def _on_grid(layer: Dense, input_scale: float, bias_bits: int) -> tuple[Ints, Ints, Floats]:
    """Return W, b and the value of one count of each sum. A neuron that could overflow gets a coarser grid."""
    step = np.maximum(np.abs(layer.weights).max(axis=0) / INT8_MAX, np.abs(layer.bias) * input_scale / 2**30)
    step[step == 0] = 1e-12
    while True:
        weights, bias = np.rint(layer.weights / step), _to_bits(layer.bias * input_scale / step, bias_bits)
        excess = sum_bounds(weights, bias) / INT32_MAX
        if excess.max() <= 1:
            return weights.astype(np.int64), bias.astype(np.int64), step / input_scale
        step = np.where(excess > 1, step * excess * 1.01, step)


def _to_bits(values: Floats, bits: int) -> Floats:
    """Round to signed numbers of this many bits, all times one power of two."""
    step = 2 ** excess_bits(np.rint(values), bits)
    limit = 2 ** (bits - 1) - 1
    return np.clip(np.rint(values / step), -limit, limit) * step


def _table(kind: ActivationKind, sum_units: Floats, n_segments: int) -> tuple[Spline, float]:
    knots = _fit_knots(kind, n_segments)
    knot_unit = np.abs(knots).max() / INT16_MAX
    segments_a_count = sum_units * n_segments / (kind.period or 2 * kind.reach)
    fraction_bits = np.minimum(np.floor(np.log2(INT16_MAX / 2**16 / segments_a_count)), 31)
    if fraction_bits.min() < 1:
        raise EdgeElmError(
            "The features span too wide a range for 16-bit integers to resolve the activation. "
            "Remove the outliers and train again, or use --precision float32."
        )
    gain = np.rint(segments_a_count * 2 ** (fraction_bits + 16))
    return Spline(np.rint(knots / knot_unit), bool(kind.period), gain, fraction_bits), knot_unit / 2**TABLE_BITS


def _fit_knots(kind: ActivationKind, n_segments: int) -> Floats:
    """Return the knots of an activation's table.

    A quadratic B-spline passes close to f when each knot is f − f''·Δ²/8 at the middle of its segment.
    """
    width = (kind.period or 2 * kind.reach) / n_segments
    values = -kind.reach + width * (np.arange(-2, n_segments + 2) + 0.5)
    kind.in_place(values)
    knots = values[1:-1] - np.diff(values, 2) / 8
    if not kind.period:
        knots[:3], knots[-3:] = knots[0], knots[-1]  # flat, since the outer segments repeat
    return knots


def _with_readout(model: Model, input_scale: float, hidden: IntegerHidden, units: Floats, q: Ints) -> IntegerModel:
    """Return the integer model. Its read-out has the finest unit at which β fits int16 and nothing overflows int32.

    `units` is the value of one count of each neuron's output, and `q` holds typical rows.
    """
    head = model.head
    weight = np.sqrt(head.weight) if isinstance(head, Detect) else np.ones(model.readout.n_out)
    # What one count of a neuron, or of a detector's own feature, adds to each output.
    worth = model.readout.weights * weight * units[:, None]
    own = -weight / input_scale / 2**FEATURE_BITS * isinstance(head, Detect)
    wanted = model.network(q / input_scale) * weight
    # Class scores and errors share a unit, since they are compared or added. Targets each have a unit and an offset.
    shared = isinstance(head, Classify | Detect)
    offset = np.zeros(len(weight)) if shared else np.median(wanted, axis=0).astype(np.float32).astype(np.float64)
    intercept = model.readout.bias * weight - offset

    reach = hidden.bounds @ np.abs(worth) + np.abs(own) * 2 ** (15 + FEATURE_BITS) + np.abs(intercept)
    largest = np.maximum(np.abs(worth).max(axis=0), np.abs(own))
    unit = np.maximum(np.maximum(largest * 2**16 / INT16_MAX, reach / INT32_MAX) * 1.001, SMALLEST_UNIT)
    while True:
        unit = np.full_like(unit, unit.max()) if shared else unit
        unit = unit.astype(np.float32).astype(np.float64)
        layer, beta = _fill_int16(hidden, worth * 2**16 / unit)
        score = _score(head, own * 2**16 / unit, unit[0]) if isinstance(head, Detect) else None
        scale = np.array([(unit[0] * 2**score.error_drop) ** 2]) if score else unit
        h = layer.apply(q)
        together = 1 if model.is_one_matrix else ROUNDED_TOGETHER  # its zeros are not stored, so they must stay
        groups = [slice(start, start + together) for start in range(0, len(beta), together)]
        beta = np.vstack([_round_together(beta[group], h[:, group]) for group in groups])
        # The median error of rounding, and the half count that makes a detector's shift round to the nearest.
        n_products = 1 if model.is_one_matrix and model.n_hidden > 1 else (h != 0).sum(axis=1).mean()
        counts = np.rint(np.median((wanted - offset) / unit - h @ beta / 2**16, axis=0) + n_products / 2)
        counts += 2**score.error_drop // 2 if score else 0
        if _reach(layer, beta, counts, score) <= INT32_MAX:
            scale = scale.astype(np.float32).astype(np.float64)
            whole = beta.astype(np.int64), counts.astype(np.int64)
            return IntegerModel(model, input_scale, layer, *whole, scale, offset[: len(scale)], score)
        unit = unit * 1.1


def _reach(hidden: IntegerHidden, beta: Floats, intercept: Floats, score: IntegerDetection | None) -> float:
    own = np.abs(score.own) * 2.0 ** (FEATURE_BITS - 1 - score.own_drop) if score else 0
    return float(np.max(hidden.bounds @ np.abs(beta) / 2**16 + len(beta) + np.abs(intercept) + own + 2))


def _spare_bits(values: Floats, limit: int) -> int:
    """Return how often `values` can be doubled and still fit int16."""
    return int(np.clip(np.floor(np.log2(INT16_MAX / max(np.abs(values).max(), 1e-9))), 0, limit))


def _fill_int16(hidden: IntegerHidden, beta: Floats) -> tuple[IntegerHidden, Floats]:
    """Trade the lowest bits of each table, which gives more than are needed, for bits of β."""
    tables = []
    for (_, neurons), table in zip(hidden.runs, hidden.tables, strict=True):
        if table:
            table = replace(table, drop=_spare_bits(beta[neurons], 24))
            beta[neurons] *= 2**table.drop
        tables.append(table)
    return replace(hidden, tables=tuple(tables)), beta


def _round_together(beta: Floats, h: Ints) -> Floats:
    """Round β one neuron at a time, and let the neurons that follow make up for the error as far as they can.

    Where large weights cancel, the neurons are nearly collinear, so they can make up for nearly all of it.
    """
    centred = h - h.mean(axis=0)
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += 1e-3 * (np.diag(gram) + np.diag(gram).mean()) + 1
    # Row j of the upper Cholesky factor of the inverse holds the regression of neuron j on the later ones.
    factor = np.linalg.cholesky(np.linalg.inv(gram)).T
    rounded = beta.copy()
    for j, row in enumerate(factor):
        nearest = np.clip(np.rint(rounded[j]), -INT16_MAX, INT16_MAX)
        rounded[j + 1 :] -= np.outer(row[j + 1 :] / row[j], rounded[j] - nearest)
        rounded[j] = nearest
    return rounded


def _score(head: Detect, own: Floats, unit: float) -> IntegerDetection:
    threshold = head.threshold / unit**2
    if threshold < 2**10:
        raise EdgeElmError(
            "This detector's threshold is too small beside its features for integers to resolve. "
            "Use --precision float32, or train it with fewer neurons."
        )
    own_drop = _spare_bits(own, FEATURE_BITS)
    error_drop = int(np.clip(np.ceil((np.log2(threshold) - THRESHOLD_BITS) / 2), 0, 30))
    counts = min(int(threshold / 4**error_drop), INT32_MAX)
    return IntegerDetection(np.rint(own * 2**own_drop), own_drop, error_drop, counts)


def _front(model: Model, input_scale: float) -> IntegerFront:
    """Return the front stages in integers, for a model that `has_int16_path`."""
    stage, standardize, last = model.front[0], model.front[1], model.front[-1]
    assert isinstance(stage, WindowFeatures) and isinstance(standardize, Standardize)
    softness = last.softness if isinstance(last, Compress) else np.zeros(stage.n_out)
    counted = CountFeatures.of(stage, count_scale_of(model))
    step, offset = counted.meaning
    factors, values = _factors(step * standardize.scale * input_scale)
    centres = np.rint(np.clip((standardize.mean - offset) / step * values - 0.5, -(2**28), 2**28))
    coarse = 2 ** max(int(np.abs(centres).max() * 1.001).bit_length() - 15, 0)
    if coarse / 2 <= NEGLIGIBLE_SHIFT * input_scale:
        centres = np.rint(centres / coarse) * coarse
    knees = np.clip(input_scale / np.where(softness, softness, 1), 2, 2**30)
    return IntegerFront(counted, factors, centres, np.where(softness, np.rint(np.log2(knees) * 2**KNEE_BITS), 0))


def _factors(wanted: Floats) -> tuple[Ints, Floats]:
    """Return the codes of the nearest factors, and their values."""
    shift = np.clip(np.frexp(wanted * 1.0005)[1] + 1, -MOST_DOWN, MOST_UP)
    multiplier = np.minimum(np.rint(np.ldexp(wanted, 12 - shift)), 2047)
    codes = (multiplier.astype(np.int64) << 5) + shift + MOST_DOWN
    return codes.astype(np.uint16).view(np.int16).astype(np.int64), np.ldexp(multiplier, shift - 12)
