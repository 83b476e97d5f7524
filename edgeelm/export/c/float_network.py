"""W, b, β and the kernels that use them, in float32."""

from edgeelm.export.c.activate import activate_function, runs_of
from edgeelm.export.c.code import Code, Constant, render
from edgeelm.export.c.linear import linear_code
from edgeelm.ir import Detect, Model

HIDDEN_ROW, READOUT_ROW = "ELM_PADDED(ELM_N_HIDDEN)", "ELM_PADDED(ELM_N_READOUT)"


def float_constants(model: Model) -> list[Constant]:
    vectors = "4 * ELM_LANES"
    constants = [
        Constant(
            "elm_W",
            model.hidden.weights,
            "W: the hidden layer's weights. One row a feature, one column a neuron.",
            sizes=("ELM_N_FEATURES", HIDDEN_ROW),
            row_names=model.feature_names(),
            alignment=vectors,
        ),
        Constant("elm_b", model.hidden.bias, "b: each neuron's bias.", sizes=(HIDDEN_ROW,), alignment=vectors),
        Constant(
            "elm_beta",
            model.readout.weights,
            "beta: the read-out's weights. One row a neuron, one column an output.",
            sizes=("ELM_N_HIDDEN", READOUT_ROW),
            alignment=vectors,
        ),
        Constant("elm_intercept", model.readout.bias, "Added to each output.", sizes=(READOUT_ROW,), alignment=vectors),
    ]
    return constants + _head_constants(model)


def _head_constants(model: Model) -> list[Constant]:
    if not isinstance(model.head, Detect):
        return []
    return [Constant("elm_weight", model.head.weight, "The weight of each feature's squared error.")]


def float_network(model: Model) -> Code:
    if model.is_one_matrix:
        return linear_code(model, None, _head_constants(model))
    runs, constants = runs_of(model), float_constants(model)
    activate = activate_function(runs, "float", [run.kind.c for run in runs], "(z) < 0.0f")
    text = render("float_network.j2", constants=constants, runs=runs, activate=activate)
    return Code(text, constants, ["float_lanes.h", *(run.kind.c_kernel for run in runs if run.kind.c_kernel)])
