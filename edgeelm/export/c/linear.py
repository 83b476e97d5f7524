"""The network of a model that is one matrix, in either precision. It needs no padding and no matrix β."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from edgeelm.export.c.code import Code, Constant, render
from edgeelm.ir import Model
from edgeelm.ir.integer import IntegerModel


def linear_code(model: Model, integer: IntegerModel | None, head_constants: Sequence[Constant]) -> Code:
    """Return `elm_network` for a model whose `is_one_matrix` holds."""
    arrays: tuple[NDArray[Any], ...]
    if integer:
        arrays = integer.hidden.weights, integer.hidden.bias, integer.beta, integer.intercept
        types = "int8_t", "int32_t", "int16_t", "int32_t"
    else:
        arrays = model.hidden.weights, model.hidden.bias, model.readout.weights, model.readout.bias
        types = "float", "float", "float", "float"
    weights, bias, beta, intercept = arrays
    shared = model.n_hidden == 1
    rows = "All outputs share its one row." if shared else "One row an output."
    own = [
        Constant(
            "elm_W", weights.T, f"W: the linear model's weights. {rows}", types[0], ("ELM_N_HIDDEN", "ELM_N_FEATURES")
        ),
        Constant("elm_b", bias, "b: added to each row's sum.", types[1], foldable=True),
        Constant("elm_gain", beta.sum(axis=0), "What a sum is multiplied by for each output.", types[2], foldable=True),
        Constant("elm_intercept", intercept, "Added to each output.", types[3]),
    ]
    constants = [*own, *head_constants]
    text = render(
        "linear.j2",
        constants=constants,
        read={constant.name.removeprefix("elm_"): constant.read for constant in own},
        integer=integer is not None,
        shared=shared,
    )
    return Code(text, constants, ["int_multiply.h"] if integer else [])
