"""Upper bounds on a model's code and stack, for when the board's compiler is not there to ask.

The figures are bytes of Thumb-2 with an FPU at -O2, and each board scales them. A test compiles random shapes for
every board and demands that the bounds hold.
"""

from edgeelm.firmware import Board
from edgeelm.ir import ACTIVATIONS, Model

NETWORK_CODE = 900
MIXTURE_CODE = 300  # for each activation after the first
CURVE_CODE = 500  # for each activation that is not piecewise linear
STAGE_CODE = {"encode": 200, "standardize": 150, "compress": 150}
WINDOW_CODE = 5000
BASE_STACK = 220


def code_bound(model: Model, board: Board) -> int:
    names = {name for name, _ in model.activation.runs}
    code = NETWORK_CODE + MIXTURE_CODE * (len(model.activation.runs) - 1)
    code += CURVE_CODE * sum(not ACTIVATIONS[name].homogeneous for name in names)
    code += sum(STAGE_CODE.get(stage.kind, WINDOW_CODE) for stage in model.front)
    return board.runtime_bytes + int(board.code_scale * code)


def stack_bound(model: Model, board: Board) -> int:
    """Every stage's output may be on the stack at once, beside the scratch arrays of window features."""
    values = sum(stage.n_out for stage in model.front) + model.hidden.n_in + 2 * model.readout.n_out
    if model.inputs.window > 1:
        values += 2 * model.n_inputs
    return int(BASE_STACK * board.code_scale) + board.library_stack + 4 * values
