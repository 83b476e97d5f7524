"""The read-out in integers. Its unit is the finest at which β fits int16 and no input can overflow int32."""

from dataclasses import replace

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.ir import Classify, Detect, Floats, Ints, Model
from edgeelm.ir.integer import FEATURE_BITS, INT16_MAX, INT32_MAX, IntegerDetection, IntegerHidden, IntegerModel

THRESHOLD_BITS = 20  # a detector's threshold is at most this wide, so its score saturates over 1000 times higher
ROUNDED_TOGETHER = 512  # neurons; the work grows with the cube of it
SMALLEST_UNIT = 1e-30


def quantize_readout(model: Model, input_scale: float, hidden: IntegerHidden, units: Floats, q: Ints) -> IntegerModel:
    """`units` is the value of one count of each neuron's output, and `q` holds typical rows."""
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
    """How often `values` can be doubled and still fit int16."""
    return int(np.clip(np.floor(np.log2(INT16_MAX / max(np.abs(values).max(), 1e-9))), 0, limit))


def _fill_int16(hidden: IntegerHidden, beta: Floats) -> tuple[IntegerHidden, Floats]:
    """A table gives more bits than are needed: trade its lowest for bits of β."""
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
