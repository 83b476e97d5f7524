"""The network in C: its weights and the kernels that use them, in float32 and in integers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.c.code import Code, readers, render
from edgeelm.export.c.constants import Macro, Parameter
from edgeelm.model import ACTIVATIONS, Classify, Detect, Ints, Model
from edgeelm.model.activations import ActivationKind
from edgeelm.quantize import TABLE_SEGMENTS
from edgeelm.runtime.integer import FEATURE_BITS, IntegerModel, Spline

# ---- `elm_activate`: which activation each neuron has, in either precision.


class NeuronRun(NamedTuple):
    name: str
    kind: ActivationKind
    start: int
    stop: int


def runs_of(model: Model) -> list[NeuronRun]:
    return [NeuronRun(name, ACTIVATIONS[name], part.start, part.stop) for name, part in model.activation.slices()]


def activate_function(runs: list[NeuronRun], c_type: str, expressions: list[str], switched_off: str) -> str:
    """Return the C that applies each neuron's activation.

    `expressions` has the C for each run, and `switched_off` is the test that a ReLU's sum gives 0.
    """
    tests = [
        [f"(j) >= {run.start}"] * (run is not runs[0]) + [f"(j) < {run.stop}"] * (run is not runs[-1]) + [switched_off]
        for run in runs
        if run.name == "relu"
    ]
    silent = " || ".join(("({})" if len(tests) > 1 else "{}").format(" && ".join(test)) for test in tests)
    return render("activate.j2", runs=runs, c_type=c_type, expressions=expressions, silent=silent or "0")


# ---- The network of a model that is one matrix, in either precision. It needs no padding and no matrix β.


def linear_code(model: Model, integer: IntegerModel | None, head_constants: Sequence[Parameter]) -> Code:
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
        Parameter(
            "elm_W", weights.T, f"W: the linear model's weights. {rows}", types[0], ("ELM_N_HIDDEN", "ELM_N_FEATURES")
        ),
        Parameter("elm_b", bias, "b: added to each row's sum.", types[1], foldable=True),
        Parameter(
            "elm_gain", beta.sum(axis=0), "What a sum is multiplied by for each output.", types[2], foldable=True
        ),
        Parameter("elm_intercept", intercept, "Added to each output.", types[3]),
    ]
    constants = [*own, *head_constants]
    text = render("linear.j2", read=readers(own), integer=integer is not None, shared=shared)
    return Code(text, constants, ["int_multiply.h"] if integer else [])


# ---- W, b, β and the kernels that use them, in float32.


HIDDEN_ROW, READOUT_ROW = "ELM_PADDED(ELM_N_HIDDEN)", "ELM_PADDED(ELM_N_READOUT)"


def float_constants(model: Model) -> list[Parameter]:
    vectors = "4 * ELM_LANES"
    constants = [
        Parameter(
            "elm_W",
            model.hidden.weights,
            "W: the hidden layer's weights. One row a feature, one column a neuron.",
            sizes=("ELM_N_FEATURES", HIDDEN_ROW),
            row_names=model.feature_names(),
            alignment=vectors,
        ),
        Parameter("elm_b", model.hidden.bias, "b: each neuron's bias.", sizes=(HIDDEN_ROW,), alignment=vectors),
        Parameter(
            "elm_beta",
            model.readout.weights,
            "beta: the read-out's weights. One row a neuron, one column an output.",
            sizes=("ELM_N_HIDDEN", READOUT_ROW),
            alignment=vectors,
        ),
        Parameter(
            "elm_intercept", model.readout.bias, "Added to each output.", sizes=(READOUT_ROW,), alignment=vectors
        ),
    ]
    return constants + _head_constants(model)


def _head_constants(model: Model) -> list[Parameter]:
    if not isinstance(model.head, Detect):
        return []
    return [Parameter("elm_weight", model.head.weight, "The weight of each feature's squared error.")]


def float_network(model: Model) -> Code:
    if model.is_one_matrix:
        return linear_code(model, None, _head_constants(model))
    runs, constants = runs_of(model), float_constants(model)
    activate = activate_function(runs, "float", [run.kind.c for run in runs], "(z) < 0.0f")
    text = render("float_network.j2", runs=runs, activate=activate)
    return Code(text, constants, ["float_lanes.h", *(run.kind.c_kernel for run in runs if run.kind.c_kernel)])


# ---- W, b, β and the activation tables of an integer model, in the order that its kernel reads them.


BLOCK = 4  # neurons whose sums are in registers together: all that a Cortex-M0 has room for
UNROLL_FROM_BYTES = 4096  # of W; below it, unrolled code would be over a tenth of the model
MAX_OUTPUTS_IN_REGISTERS = 8  # what a Cortex-M4 has left beside the pointers and a weight
RIGHT_SHIFTS = (0, 31)  # that C defines for 32 bits


class TableNames(NamedTuple):
    function: str
    knots: Parameter
    gain: Parameter
    fraction_bits: Parameter
    n_segments: Macro
    drop: Macro


def int_network(integer: IntegerModel, loadable: bool) -> Code:
    if integer.model.is_one_matrix:
        linear = linear_code(integer.model, integer, _int_head_constants(integer))
        return replace(linear, defines=_defines(integer), macros=_macros(integer))
    runs, constants, macros = runs_of(integer.model), _layers(integer), _macros(integer)
    tables, expressions = [], []
    for run, table in zip(runs, integer.hidden.tables, strict=True):
        expressions.append(run.kind.c_int)
        if table:
            table = _widened(table, max(TABLE_SEGMENTS)) if loadable else table
            repeated = [other.name for other in runs].count(run.name) > 1
            names = _table_names(run, table, f"elm_{run.name}" + f"_from_{run.start}" * repeated)
            tables.append((run, table, names))
            constants += [names.knots, names.gain, names.fraction_bits]
            macros += [names.n_segments, names.drop]
            expressions[-1] = f"{names.function}(j{f' - {run.start}' * bool(run.start)}, z)"
    large = unrolls(integer.model)
    n_readout = integer.beta.shape[1]
    text = render(
        "int_network.j2",
        tables=tables,
        activate=activate_function(runs, "int32_t", expressions, "(z) < 0"),
        large=large,
        loadable=loadable,
        pairs_at_once=partial(_pairs_at_once, len(integer.hidden.weights) // 2),
        in_registers=n_readout <= (MAX_OUTPUTS_IN_REGISTERS if large else 1),
    )
    kernels = ["int_multiply.h", "int_spline.h"] if tables else ["int_multiply.h"]
    return Code(text, constants, kernels, defines=_defines(integer), macros=macros)


def unrolls(model: Model) -> bool:
    return model.hidden.weights.size >= UNROLL_FROM_BYTES and not model.is_one_matrix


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


def _layers(integer: IntegerModel) -> list[Parameter]:
    hidden, padding = integer.hidden, -integer.model.n_hidden % BLOCK
    constants = [
        Parameter(
            "elm_W",
            _in_reading_order(np.pad(hidden.weights, ((0, 0), (0, padding)))) + 128,
            "W: the hidden layer's int8 weights, each plus 128. One row a block of four neurons, a b c d. Two features,"
            "\n0 and 1, take eight bytes: a0 b0 a1 b1 c0 d0 c1 d1. An odd last feature takes four: a b c d.",
            "uint8_t",
            ("ELM_N_BLOCKS", "4 * ELM_N_FEATURES"),
            alignment="4",
        ),
        Parameter.in_steps("elm_b", hidden.bias, "b: each neuron's bias."),
        Parameter(
            "elm_beta",
            integer.beta,
            "beta: the read-out's weights, with each neuron's scale folded in. One row a neuron, one column an output.",
            "int16_t",
            ("ELM_N_HIDDEN", "ELM_N_READOUT"),
            alignment="4",
        ),
        Parameter("elm_intercept", integer.intercept, "Added to each output.", "int32_t", ("ELM_N_READOUT",)),
    ]
    return constants + _int_head_constants(integer)


def _int_head_constants(integer: IntegerModel) -> list[Parameter]:
    constants = []
    if integer.score:
        meaning = "Takes each feature from its rebuilt value. Like beta, it includes the root of the feature's weight."
        constants.append(Parameter("elm_own", integer.score.own, meaning, "int16_t"))
    if not isinstance(integer.model.head, Classify | Detect):
        constants += [
            Parameter("elm_output_scale", integer.output_scale, "An integer output y means y * scale + offset."),
            Parameter("elm_output_offset", integer.output_offset, ""),
        ]
    return constants


def _widened(table: Spline, n_segments: int) -> Spline:
    """Return a table of this many segments that gives the very same values, so that its length is part of the shape.

    A periodic table repeats, and any other is flat beyond its ends.
    """
    if table.periodic:
        return replace(table, knots=np.resize(table.knots[: table.n_segments], n_segments + 2))
    return replace(table, knots=np.pad(table.knots, (n_segments - table.n_segments) // 2, mode="edge"))


def _table_names(run: NeuronRun, table: Spline, stem: str) -> TableNames:
    span = "over whole periods" if table.periodic else f"from -{run.kind.reach:g} to {run.kind.reach:g}, and then flat"
    meaning = "A neuron's sum times its gain is a place in that table, with this many bits after the binary point."
    prefix = stem.removeprefix("elm_").upper()
    knots = f"{run.name} {span}, as the knots of a spline."
    dropped = "the low bits of its values that the read-out has no room for"
    return TableNames(
        f"{stem}_neuron",
        Parameter(f"{stem}_knots", table.knots, knots, "int16_t"),
        Parameter(f"{stem}_gain", table.gain, meaning, "int16_t"),
        Parameter(f"{stem}_fraction_bits", table.fraction_bits, "", "uint8_t", foldable=True).within(1, 31),
        Macro(f"{prefix}_SEGMENTS", table.n_segments, f"of the table of {run.name}", "int", in_shape=True),
        Macro(f"{prefix}_DROP", table.drop, dropped, "int", bounds=RIGHT_SHIFTS),
    )


def _defines(integer: IntegerModel) -> list[tuple[str, object, str]]:
    outputs = ("N_INT_OUTPUTS", integer.n_int_outputs, "the length of elm_predict_int's y")
    if integer.model.is_one_matrix:
        return [outputs]
    return [("N_BLOCKS", -(-integer.model.n_hidden // BLOCK), "the rows of W"), outputs]


def _macros(integer: IntegerModel) -> list[Macro]:
    macros = [Macro("INPUT_SCALE", integer.input_scale, "q = feature * scale", public=True)]
    if integer.front is None:
        meaning = "so that no float routine is linked to double it"
        macros.append(Macro("TWICE_INPUT_SCALE", 2 * integer.input_scale, meaning))
    if isinstance(integer.model.head, Classify | Detect):
        macros.append(Macro("OUTPUT_SCALE", integer.output_scale[0], "score = integer score * scale", public=True))
    if score := integer.score:
        macros += [
            Macro("INT_THRESHOLD", score.threshold, "ELM_THRESHOLD for the integer score", "int", public=True),
            Macro("OWN_FACTOR", 2 ** (FEATURE_BITS - score.own_drop), "lines a feature up with elm_own", "int32_t"),
            Macro(
                "ERROR_DROP", score.error_drop, "an error's low bits, which the score omits", "int", bounds=RIGHT_SHIFTS
            ),
        ]
    return macros
