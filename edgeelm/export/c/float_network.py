"""W, b, β and the kernels that use them, in float32."""

from typing import NamedTuple

from edgeelm.export.c.code import Code, Constant, render
from edgeelm.ir import ACTIVATIONS, Detect, Model
from edgeelm.ir.activations import ActivationKind

HIDDEN_ROW, READOUT_ROW = "ELM_PADDED(ELM_N_HIDDEN)", "ELM_PADDED(ELM_N_READOUT)"


class Run(NamedTuple):
    name: str
    kind: ActivationKind
    start: int
    stop: int


def runs_of(model: Model) -> list[Run]:
    return [Run(name, ACTIVATIONS[name], part.start, part.stop) for name, part in model.activation.slices()]


def silent_test(runs: list[Run], negative: str) -> str:
    """A C condition: neuron j is a ReLU, and `negative` holds."""
    spans = [
        " && ".join([f"(j) >= {run.start}"] * (run is not runs[0]) + [f"(j) < {run.stop}"] * (run is not runs[-1]))
        for run in runs
        if run.name == "relu"
    ]
    return " || ".join(f"({span} && {negative})" if span else negative for span in spans) or "0"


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
    if isinstance(model.head, Detect):
        constants.append(Constant("elm_weight", model.head.weight, "The weight of each feature's squared error."))
    return constants


def float_network(model: Model) -> Code:
    runs, constants = runs_of(model), float_constants(model)
    text = render("float_network.j2", constants=constants, runs=runs, silent=silent_test(runs, "(z) < 0.0f"))
    return Code(text, constants, ["float_lanes.h", *(run.kind.c_kernel for run in runs if run.kind.c_kernel)])
