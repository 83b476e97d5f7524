"""The monitor's decisions on an emulated board, against its reference."""

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.harness.reference import Reference
from edgeelm.ir import Model
from edgeelm.ir.learning_start import NOT_READY
from edgeelm.ir.steady import Steady
from edgeelm.quantize import quantize
from edgeelm.targets.project import Run

ROUNDED_APART = 1 / 16  # of the decisions: rounding features in float32 can move a change by a row


def check_decisions(model: Model, precision: str, reference: Reference, call: str, run: Run) -> None:
    """Raise unless the board decides as Python does: from counts, on every row."""
    exact = call.endswith("_i16")
    if model.is_blank:
        wanted = np.full(len(reference.x), NOT_READY)
    else:
        wanted = Steady(quantize(model) if precision == "int" else model, from_counts=exact).step(reference.x)
    apart = np.count_nonzero(run.array("decisions", np.int32)[:, 0] != wanted)
    if apart > (0 if exact else ROUNDED_APART * len(wanted)):
        raise EdgeElmError(
            f"On {run.board.name}, {call} decides otherwise than Python on {apart} of {len(wanted)} rows. "
            "Check the compiler's flags; if they are the board's own, this is a bug in edgeelm."
        )
