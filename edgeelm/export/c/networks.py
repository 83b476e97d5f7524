"""The network in C: its weights, in the order that its kernels read them, in float32 and in integers."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgeelm.export.c.code import Build, Code, Define
from edgeelm.export.c.constants import Macro, Parameter
from edgeelm.model import ACTIVATIONS, Classify, Detect, Ints, Model
from edgeelm.quantize import TABLE_SEGMENTS
from edgeelm.runtime.integer import FEATURE_BITS, IntegerModel, Spline

BLOCK = 4  # integer neurons whose sums are in registers together: all that a Cortex-M0 has room for
UNROLL_FROM_BYTES = 4096  # of an integer W; below it, unrolled code would be over a tenth of the model
MAX_OUTPUTS_IN_REGISTERS = 8  # what a Cortex-M4 has left beside the pointers and a weight
SHIFTS = (0, 31)  # those to the right that C defines for 32 bits


def network_code(build: Build) -> Code:
    """Return `elm_network`, and the numbers that turn its outputs into answers."""
    model, integer = build.model, build.integer
    if model.is_one_matrix:
        code = _one_matrix(model, integer)
    else:
        code = _int_network(integer, build.loadable) if integer else _float_network(model)
    if integer:
        outputs: Define = ("N_INT_OUTPUTS", integer.n_int_outputs, "the length of elm_predict_int's y")
        code = replace(code, defines=[*code.defines, outputs], macros=[*_int_macros(integer), *code.macros])
    return code


def unrolls(model: Model) -> bool:
    """Return whether the integer kernel is unrolled."""
    return model.hidden.weights.size >= UNROLL_FROM_BYTES and not model.is_one_matrix


def _one_matrix(model: Model, integer: IntegerModel | None) -> Code:
    """Return the network of a linear model, which needs no padding and no matrix β."""
    hidden = integer.hidden if integer else model.hidden
    beta, intercept = (integer.beta, integer.intercept) if integer else (model.readout.weights, model.readout.bias)
    int8, int16, int32 = ("int8_t", "int16_t", "int32_t") if integer else ("float", "float", "float")
    shared = model.n_hidden == 1
    meaning = "W: the linear model's weights. " + ("All outputs share its one row." if shared else "One row an output.")
    constants = [
        Parameter("elm_W", hidden.weights.T, meaning, int8, ("ELM_N_HIDDEN", "ELM_N_FEATURES")),
        Parameter("elm_b", hidden.bias, "b: added to each row's sum.", int32, folds=True),
        Parameter("elm_gain", beta.sum(axis=0), "What a sum is multiplied by for each output.", int16, folds=True),
        Parameter("elm_intercept", intercept, "Added to each output.", int32),
        *_head_constants(model, integer),
    ]
    return Code("linear.j2", constants, {"shared": shared}, ["int_multiply.h"] if integer else [])


def _float_network(model: Model) -> Code:
    neurons, outputs = "ELM_PADDED(ELM_N_HIDDEN)", "ELM_PADDED(ELM_N_READOUT)"
    aligned = partial(Parameter, alignment="4 * ELM_LANES")
    of_w = "W: the hidden layer's weights. One row a feature, one column a neuron."
    of_beta = "beta: the read-out's weights. One row a neuron, one column an output."
    constants = [
        aligned("elm_W", model.hidden.weights, of_w, sizes=("ELM_N_FEATURES", neurons), rows=model.feature_names()),
        aligned("elm_b", model.hidden.bias, "b: each neuron's bias.", sizes=(neurons,)),
        aligned("elm_beta", model.readout.weights, of_beta, sizes=("ELM_N_HIDDEN", outputs)),
        aligned("elm_intercept", model.readout.bias, "Added to each output.", sizes=(outputs,)),
        *_head_constants(model, None),
    ]
    kinds = [ACTIVATIONS[name] for name, _ in model.activation.runs]
    kernels = ["float_lanes.h", *(kind.c_kernel for kind in kinds if kind.c_kernel)]
    return Code("float_network.j2", constants, _activations(model, [kind.c for kind in kinds], "0.0f"), kernels)


def _activations(model: Model, expressions: list[str], zero: str) -> dict[str, Any]:
    """Return the values of activate.j2, given the C of each run's activation. `silent` tests for a ReLU that is off."""
    runs, tests = list(model.activation.slices()), []
    for name, neurons in runs:
        if name == "relu":
            lower = [f"(j) >= {neurons.start}"] if neurons.start else []
            upper = [f"(j) < {neurons.stop}"] if neurons.stop < model.n_hidden else []
            tests.append(" && ".join([*lower, *upper, f"(z) < {zero}"]))
    silent = tests[0] if len(tests) == 1 else " || ".join(f"({test})" for test in tests)
    return {"runs": runs, "expressions": expressions, "silent": silent or "0"}


def _int_network(integer: IntegerModel, loadable: bool) -> Code:
    model, hidden = integer.model, integer.hidden
    of_w = (
        "W: the hidden layer's int8 weights, each plus 128. One row a block of four neurons, a b c d. Two features,\n"
        "0 and 1, take eight bytes: a0 b0 a1 b1 c0 d0 c1 d1. An odd last feature takes four: a b c d."
    )
    of_beta = (
        "beta: the read-out's weights, with each neuron's scale folded in. One row a neuron, one column an output."
    )
    blocks = _in_reading_order(np.pad(hidden.weights, ((0, 0), (0, -model.n_hidden % BLOCK)))) + 128
    constants = [
        Parameter("elm_W", blocks, of_w, "uint8_t", ("ELM_N_BLOCKS", "4 * ELM_N_FEATURES"), alignment="4"),
        Parameter.in_steps("elm_b", hidden.bias, "b: each neuron's bias."),
        Parameter("elm_beta", integer.beta, of_beta, "int16_t", ("ELM_N_HIDDEN", "ELM_N_READOUT"), alignment="4"),
        Parameter("elm_intercept", integer.intercept, "Added to each output.", "int32_t", ("ELM_N_READOUT",)),
        *_head_constants(model, integer),
    ]
    names = [name for name, _ in hidden.runs]
    tables, expressions, macros = [], [], []
    for (name, neurons), table in zip(hidden.runs, hidden.tables, strict=True):
        if table is None:
            expressions.append(ACTIVATIONS[name].c_int)
            continue
        table = _widened(table, max(TABLE_SEGMENTS)) if loadable else table
        stem = f"{name}_from_{neurons.start}" if names.count(name) > 1 else name
        tables.append((name, neurons.start, table, stem))
        expressions.append(f"elm_{stem}_neuron({f'j - {neurons.start}' if neurons.start else 'j'}, z)")
        constants += _spline_constants(name, table, stem)
        dropped = "the low bits of its values that the read-out has no room for"
        macros += [
            Macro(f"{stem.upper()}_SEGMENTS", table.n_segments, f"of the table of {name}", "int", in_shape=True),
            Macro(f"{stem.upper()}_DROP", table.drop, dropped, "int", bounds=SHIFTS),
        ]
    values = _activations(model, expressions, "0") | {
        "tables": tables,
        "large": unrolls(model),
        "pairs_at_once": partial(_pairs_at_once, len(hidden.weights) // 2),
        "in_registers": model.readout.n_out <= (MAX_OUTPUTS_IN_REGISTERS if unrolls(model) else 1),
    }
    kernels = ["int_multiply.h", "int_spline.h"] if tables else ["int_multiply.h"]
    n_blocks = ("N_BLOCKS", len(blocks), "the rows of W")
    return Code("int_network.j2", constants, values, kernels, defines=[n_blocks], macros=macros)


def _pairs_at_once(n_pairs: int, limit: int) -> int:
    """Return the unrolling that leaves the least work outside the loop."""
    return min(range(limit, limit // 2, -1), key=lambda times: n_pairs % times) if n_pairs > limit else max(n_pairs, 1)


def _in_reading_order(weights: Ints) -> Ints:
    n_features, n_blocks = len(weights), weights.shape[1] // BLOCK
    paired = n_features - n_features % 2
    # [pair, feature of the pair, block, half of the block, neuron of the half] → block, pair, half, feature, neuron
    pairs = weights[:paired].reshape(paired // 2, 2, n_blocks, 2, 2).transpose(2, 0, 3, 1, 4)
    last = weights[paired:].reshape(n_features % 2, n_blocks, BLOCK).transpose(1, 0, 2)
    return np.hstack([pairs.reshape(n_blocks, -1), last.reshape(n_blocks, -1)])


def _widened(table: Spline, n_segments: int) -> Spline:
    """Return a table of this many segments that gives the very same values, so that its length is part of the shape.

    A periodic table repeats, and any other is flat beyond its ends.
    """
    if table.periodic:
        return replace(table, knots=np.resize(table.knots[: table.n_segments], n_segments + 2))
    return replace(table, knots=np.pad(table.knots, (n_segments - table.n_segments) // 2, mode="edge"))


def _spline_constants(name: str, table: Spline, stem: str) -> list[Parameter]:
    reach = ACTIVATIONS[name].reach
    span = "over whole periods" if table.periodic else f"from -{reach:g} to {reach:g}, and then flat"
    meaning = "A neuron's sum times its gain is a place in that table, with this many bits after the binary point."
    return [
        Parameter(f"elm_{stem}_knots", table.knots, f"{name} {span}, as the knots of a spline.", "int16_t"),
        Parameter(f"elm_{stem}_gain", table.gain, meaning, "int16_t"),
        Parameter(f"elm_{stem}_fraction_bits", table.fraction_bits, c_type="uint8_t", folds=True, bounds=(1, 31)),
    ]


def _head_constants(model: Model, integer: IntegerModel | None) -> list[Parameter]:
    if integer and integer.score:
        meaning = "Takes each feature from its rebuilt value. Like beta, it includes the root of the feature's weight."
        return [Parameter("elm_own", integer.score.own, meaning, "int16_t")]
    if isinstance(model.head, Detect):
        return [Parameter("elm_weight", model.head.weight, "The weight of each feature's squared error.")]
    if integer and not isinstance(model.head, Classify):
        scale = Parameter("elm_output_scale", integer.output_scale, "An integer output y means y * scale + offset.")
        return [scale, Parameter("elm_output_offset", integer.output_offset)]
    return []


def _int_macros(integer: IntegerModel) -> list[Macro]:
    scale = integer.input_scale
    macros = [Macro("INPUT_SCALE", scale, "q = feature * scale", public=True)]
    if integer.front is None:
        macros.append(Macro("TWICE_INPUT_SCALE", 2 * scale, "so that no float routine is linked to double it"))
    if isinstance(integer.model.head, Classify | Detect):
        macros.append(Macro("OUTPUT_SCALE", integer.output_scale[0], "score = integer score * scale", public=True))
    if score := integer.score:
        macros += [
            Macro("INT_THRESHOLD", score.threshold, "ELM_THRESHOLD for the integer score", "int", public=True),
            Macro("OWN_FACTOR", 2 ** (FEATURE_BITS - score.own_drop), "lines a feature up with elm_own", "int32_t"),
            Macro("ERROR_DROP", score.error_drop, "an error's low bits, which the score omits", "int", bounds=SHIFTS),
        ]
    return macros
