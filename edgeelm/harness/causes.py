"""Why an export disagrees with its model, and the way out."""

import numpy as np

from edgeelm.export.cancellation import TOLERANCE, float32_error
from edgeelm.harness.parity import MAX_OUTPUT_STEP, Parity, usual_steps
from edgeelm.harness.reference import Reference
from edgeelm.ir import Model
from edgeelm.wording import quoted

EXTREME = 30  # times the distance from the median that nine rows in ten keep within


def likely_cause(model: Model, reference: Reference, parity: Parity) -> str:
    if (steps := usual_steps(reference)).max() > MAX_OUTPUT_STEP:
        k = int(steps.argmax())
        name = model.head.targets[k] if hasattr(model.head, "targets") else model.inputs.columns[0].name
        return (
            f"{quoted(name)} lies around {np.median(reference.outputs[:, k]):.7g} and varies by only "
            f"{reference.sigma[k]:.3g}. Subtract that offset in the data, train again, and allow for it on the device."
        )
    causes = [_extreme_input(model, reference, parity.worst_row)] if parity.worst_row is not None else []
    if not float32_error(model) <= TOLERANCE / 4:  # another order of sums can make it several times more
        causes.append("The read-out has large weights that cancel in float32: train again with a smaller --C.")
    return " ".join(filter(None, causes)) or (
        "Neither the weights nor that row's inputs explain it. Check $CC and $CFLAGS, or train with another --seed."
    )


def _extreme_input(model: Model, reference: Reference, row: int) -> str:
    x = np.ma.masked_invalid(reference.x.astype(np.float64))
    middle = np.ma.median(x, axis=0)
    distance = np.abs(x - middle).filled(0)
    usual = np.quantile(distance, 0.9, axis=0)
    far = np.divide(distance[row], usual, out=np.zeros_like(usual), where=usual > 0)
    if far[i := int(far.argmax())] < EXTREME:
        return ""
    return (
        f"That example has {quoted(model.inputs.names()[i])} = {x[row, i]:.7g}, where {middle[i]:.4g} is usual. "
        "If the training data marks a missing or bad reading by such a value, empty the cell or drop the row,"
        " and train again."
    )
