"""What a model will cost on a board, worked out from its shape without quantising, rendering or compiling it.

The cost is that of the function that the application decides with: the monitor's step if the model is monitored, and
otherwise the prediction. Arrays are counted. Code and time are sums over the parts that the model has, with figures
fitted to compiled models. `benchmarks/costs.py` shows how far they are from the compiler and the emulator.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from edgeelm.export.c.constants import Constant
from edgeelm.export.c.learning import learning_bytes
from edgeelm.export.c.networks import BLOCK, unrolls
from edgeelm.export.c.queue import waiting_samples
from edgeelm.features import Counts, Orders, WindowFeatures
from edgeelm.features.base import SCALING_BYTES
from edgeelm.features.counts import MOST_CHANNELS
from edgeelm.features.orders import orders_in
from edgeelm.firmware.boards import Board
from edgeelm.model import ACTIVATIONS, Compress, Detect, Encode, Forecast, Ints, Model, Stage, Standardize
from edgeelm.model.stages import NUMERIC, ColumnStage, Warp
from edgeelm.quantize import takes_counts
from edgeelm.runtime.steady import is_monitored
from edgeelm.training.service import novelty

FLOAT, INT32, INT16 = 4, 4, 2  # bytes

# Bytes of Thumb-2 code for each part, at -O2 with an FPU. A board scales them by its `code_scale`.
CODE = {
    "one float matrix": 130,
    "one int matrix": 220,
    "float network": 50,
    "int network": 340,
    "unrolled int network": 1000,
    "unrolled neuron": 32,
    "unrolled output": 12,
    "further activation": 80,
    "curve": 130,
    "encode": 50,
    "compress": 100,
    "warp": 180,
    "byte of int features": 0.85,
    "byte of float features": 1.1,
    "byte of features that are learned": 0.5,  # the compiler inlines some of them twice
    "detector": 60,
    "recursion": 300,
    "learning": 2450,
    "commissioning": 2000,
    "classifier's monitor": 720,
    "detector's monitor": 730,
    "watching windows": 550,
    "learning monitor": 650,
}
MOST_UNROLLED_NEURONS, MOST_UNROLLED_OUTPUTS = 16, 12  # in the float kernel
FLOAT_TABLE_FACTOR = 2  # the tables of window features hold floats where those for counts hold int16
SENSOR_VALUES = 8  # int16 values of flash for each channel of a window: the limits of a working sensor
SPLINE_KNOTS = 64  # in the table of an activation that is a curve, in integers

# With no compiler to confirm a size, code is taken to be this much larger: times, and then bytes of Thumb-2 more.
SAFE_CODE_FACTOR, SAFE_CODE_EXTRA = 1.4, 300

# Bytes of stack beside the arrays: saved registers and scalars. These are upper bounds.
NETWORK_STACK, UNROLLED_INT_STACK, WINDOW_STACK, MONITOR_STACK = 256, 64, 360, 160

# The same as it really is on an ATmega, where a window can leave so little RAM that those bounds would allow nothing.
# Each is the deepest path through one family of integer features, or through the network and the monitor.
FAMILY_STACK = {
    "correlations": 100,
    "ranges": 124,
    "counts": 146,
    "stats": 158,
    "slices": 178,
    "conv": 186,
    "envelope": 218,
    "bands": 236,
    "spectrogram": 260,
}
OTHER_FAMILY_STACK, DECISION_STACK = 200, 76
WIDE_STACK_FACTOR = 1.2  # for a processor of 32 bits
AVR_COUNTING_BLOCK = 8  # the positions that templates/counts.j2 takes at a time there

# Bytes of Thumb-2 code for both ends of the queue: as is usual, and at most, which is on aarch64.
QUEUE_CODE, SAFE_QUEUE_CODE = 300, 600
QUEUE_FIELD_BYTES, QUEUE_FIELD_BYTES_ON_AVR = 24, 12  # its indices and counts, and their padding
REDUCTION_CODE, FILTER_FIELD_BYTES = 900, 24  # more, where the queue reduces its samples for the orders
# The cycles of the queue on an ATmega, which is the slowest: for a sample, for each of its values, and for each value
# that moves up when windows overlap.
QUEUE_SAMPLE_TIME, QUEUE_VALUE_TIME, QUEUE_MOVE_TIME = 150, 50, 13


class PartTime(NamedTuple):
    """The instructions that a part takes, or on an 8-bit processor its cycles."""

    with_fpu: float
    without_fpu: float
    eight_bit: float

    def on(self, board: Board) -> float:
        if board.fpu:
            return self.with_fpu
        return self.eight_bit if board.unit == "cycles" else self.without_fpu


TIME = {
    "int weight": PartTime(2.2, 6.5, 14),
    "float weight": PartTime(4.6, 190, 280),
    "int weight of one matrix": PartTime(4, 6, 30),
    "int neuron": PartTime(8, 45, 50),
    "int curve": PartTime(57, 100, 200),
    "float curve": PartTime(50, 1700, 3000),
    "scaled feature": PartTime(40, 390, 600),
    "int work": PartTime(0.75, 1.1, 5),  # for each unit of `WindowFeatures.work`
    "float work": PartTime(0.6, 8, 50),
    "monitor's weight": PartTime(9, 12, 80),
    "int sample watched": PartTime(5, 16, 40),
    "float sample watched": PartTime(5.5, 160, 200),
}


class CostEstimate(NamedTuple):
    """The estimated bytes of flash and of RAM, and the instructions or cycles of one decision."""

    flash: int
    ram: int
    instructions: int


class MonitorSize(NamedTuple):
    """The int16 values in a monitor's arrays, those that one step multiplies by, and its bytes of state and stack."""

    stored: int
    read: int
    ram: int


def cost(shape: Model, board: Board, precision: str, *, safe: bool = False) -> CostEstimate:
    """Return the likely cost of a model of this shape. With `safe`, flash and RAM are upper bounds.

    The values of the weights do not matter, and a monitored model need not have its monitor yet.
    """
    code = sum(CODE[part] * count for part, count in code_parts(shape, board, precision).items())
    if safe:
        code = SAFE_CODE_FACTOR * code + SAFE_CODE_EXTRA
    flash = array_bytes(shape, board, precision) + library_bytes(shape, board, precision) + board.code_scale * code
    time = sum(TIME[part].on(board) * count for part, count in timed_parts(shape, precision).items())
    is_known_closely = takes_counts(shape, precision) and not shape.learning and not safe
    ram = _ram_from_counts(shape, board) if is_known_closely else _ram_bytes(shape, board, precision)
    return CostEstimate(round(flash), ram, round(time))


def cost_of_features(shape: Model, board: Board, precision: str) -> CostEstimate:
    """Return the part of `cost` that a model of windows spends on its features and on the network's weights."""
    window, numbers = _window_stage(shape), _numbers(precision)
    assert window
    code = board.code_scale * CODE[f"byte of {numbers} features"] * window.code
    arrays = array_bytes(shape, board, precision) - INT16 * _monitor_size(shape).stored
    weights = sum(TIME[part].on(board) * count for part, count in _timed_weights(shape, precision).items())
    time = instructions_for_work(board, precision) * window.work + weights
    return CostEstimate(round(code + arrays), window.scratch, round(time))


def cost_of_queue(shape: Model, board: Board, precision: str, *, safe: bool = False) -> CostEstimate:
    """Return the flash and RAM of the queue, with its window. Its time is no part of a decision."""
    inputs = shape.inputs
    if inputs.source == "table":
        return CostEstimate(0, 0, 0)
    value_bytes = INT16 if takes_counts(shape, precision) else FLOAT
    on_avr = _is_avr(board)
    reduced, window_bytes = _reduced_orders(shape, precision), value_bytes * inputs.window_size
    places = 1 + waiting_samples(inputs, value_bytes, on_avr, reduced is not None)
    code = SAFE_QUEUE_CODE if safe else QUEUE_CODE
    if reduced:
        window_bytes = reduced.reduced_bytes + (INT16 * reduced.smoothing + FILTER_FIELD_BYTES) * len(inputs.columns)
        code += REDUCTION_CODE
    ram = value_bytes * places * len(inputs.columns) + window_bytes
    ram += QUEUE_FIELD_BYTES_ON_AVR if on_avr else QUEUE_FIELD_BYTES
    return CostEstimate(round(board.code_scale * code), ram, 0)


def queue_time(model: Model, precision: str, hop: int) -> int:
    """Return about the most cycles that putting and taking the samples of one hop costs, on any board."""
    n_channels, window = len(model.inputs.columns), model.inputs.window
    value_time, moved = QUEUE_VALUE_TIME, max(0, window - hop) * n_channels
    if reduced := _reduced_orders(model, precision):  # each value is then filtered, and only the parts move up
        value_time += reduced.reduction_work // window
        moved = reduced.reduced_bytes // INT16 * (hop < window)
    return hop * (QUEUE_SAMPLE_TIME + value_time * n_channels) + QUEUE_MOVE_TIME * moved


def instructions_for_work(board: Board, precision: str) -> float:
    """Return the instructions that the board takes for each unit of `WindowFeatures.work`."""
    return TIME[f"{_numbers(precision)} work"].on(board)


def code_parts(shape: Model, board: Board, precision: str) -> Counter[str]:
    """Return how many of each row of `CODE` the model has."""
    activations = [name for name, _ in shape.activation.runs]
    numbers = _network_numbers(shape, precision)
    parts = Counter([f"one {numbers} matrix" if shape.is_one_matrix else f"{numbers} network"])
    parts["further activation"] = len(activations) - 1
    parts["curve"] = sum(not ACTIVATIONS[name].homogeneous for name in activations)
    if numbers == "int":
        parts["unrolled int network"] = unrolls(shape)
    elif board.fpu and not shape.is_one_matrix:
        parts["unrolled neuron"] = min(shape.n_hidden, MOST_UNROLLED_NEURONS)
        parts["unrolled output"] = min(shape.readout.n_out, MOST_UNROLLED_OUTPUTS)
    parts.update(stage.kind for stage in shape.front if stage.kind in CODE)
    if window := _window_stage(shape):
        parts[f"byte of {'int' if takes_counts(shape, precision) else 'float'} features"] = round(window.code)
        parts["byte of features that are learned"] = round(window.code) if shape.learning else 0
    detects = isinstance(shape.head, Detect)
    parts["detector"] = detects
    parts["recursion"] = _is_recursive(shape)
    if shape.learning:
        parts["learning"] = 1
        parts["commissioning"] = detects
    if is_monitored(shape):
        parts["detector's monitor" if detects else "classifier's monitor"] = 1
        parts["watching windows"] = shape.inputs.window > 1
        parts["learning monitor"] = detects and shape.learning is not None
    return parts


def timed_parts(shape: Model, precision: str) -> dict[str, float]:
    """Return how many of each row of `TIME` one decision takes."""
    numbers, in_counts = _network_numbers(shape, precision), takes_counts(shape, precision)
    repeats = shape.n_outputs if _is_recursive(shape) else 1
    parts: dict[str, float] = {
        **_timed_weights(shape, precision, repeats),
        f"{numbers} curve": repeats * _curved_neurons(shape),
        "int neuron": repeats * shape.n_hidden * (numbers == "int"),
        "scaled feature": 0 if in_counts and numbers == "int" else repeats * shape.hidden.n_in,
        "monitor's weight": _monitor_size(shape).read,
    }
    if window := _window_stage(shape):
        samples = "int" if in_counts else "float"
        parts[f"{samples} work"] = window.work
        if reduced := _reduced_orders(shape, precision):  # the queue has then done that, and found the ranges
            parts["int work"] -= reduced.reduction_work * reduced.n_channels
        else:
            parts[f"{samples} sample watched"] = shape.n_inputs * is_monitored(shape)
    return parts


def _timed_weights(shape: Model, precision: str, repeats: int = 1) -> dict[str, float]:
    if not shape.is_one_matrix:
        return {f"{_network_numbers(shape, precision)} weight": repeats * shape.n_parameters}
    return {"int weight of one matrix" if precision == "int" else "float weight": repeats * shape.hidden.weights.size}


def array_bytes(shape: Model, board: Board, precision: str) -> int:
    """Return the flash that the model's constants take."""
    in_counts, is_integer = takes_counts(shape, precision), _network_numbers(shape, precision) == "int"
    front = sum(_stage_bytes(stage, in_counts, is_integer) for stage in shape.front)
    if in_counts and is_integer:
        front += SCALING_BYTES * _shares_scaled_apart(shape)
    network = _int_network_bytes(shape) if is_integer else _float_network_bytes(shape, board.lanes)
    learning = learning_bytes(shape)[0] if shape.learning else 0
    return front + network + learning + INT16 * _monitor_size(shape).stored


def library_bytes(shape: Model, board: Board, precision: str) -> int:
    """Return the flash of the compiler's routines, of which those for floating point are most."""
    if shape.learning:
        return board.runtime_bytes
    scales_only = precision == "int" and all(isinstance(stage, ColumnStage) for stage in shape.front)
    return board.lean_runtime_bytes if scales_only or takes_counts(shape, precision) else board.runtime_bytes


def _stage_bytes(stage: Stage, in_counts: bool, is_integer: bool) -> int:
    """Return the flash of a front stage's constants.

    Between counts and an integer network, the stages after the window's are a few int16 values for each feature.
    """
    is_folded = in_counts and is_integer
    if isinstance(stage, WindowFeatures):
        unscaled = stage.tables - SCALING_BYTES * np.count_nonzero(~stage.is_share)
        return round(stage.tables if is_folded else unscaled * (1 if in_counts else FLOAT_TABLE_FACTOR))
    if isinstance(stage, Standardize):
        return 0 if is_folded else 2 * FLOAT * stage.n_out  # `WindowFeatures.tables` has those of counts
    if isinstance(stage, Compress):
        return (INT16 if is_folded else FLOAT) * stage.n_out
    if isinstance(stage, Warp):
        return FLOAT * stage.knots.size + _index_bytes(stage.columns)
    assert isinstance(stage, Encode)
    n_bytes = 0 if np.isnan(stage.fill).all() else (1 + FLOAT) * stage.n_in
    if not np.array_equal(stage.source, np.arange(stage.n_out)):
        n_bytes += _index_bytes(stage.source)
    if np.any(stage.category != NUMERIC):
        n_bytes += _index_bytes(stage.category + 1)
    return n_bytes


def _shares_scaled_apart(shape: Model) -> int:
    """Return how many shares keep a scaling of their own, which `WindowFeatures.tables` does not count."""
    window, scaling = _window_stage(shape), shape.front[1]
    if window is None:
        return 0
    shares = window.is_share
    is_folded = len(shape.front) == 2 and isinstance(scaling, Standardize) and len(set(scaling.mean[shares])) == 1
    return 0 if is_folded else int(shares.sum())


def _index_bytes(indices: Ints) -> int:
    return Constant.whole("", indices, "").n_bytes


def _float_network_bytes(shape: Model, lanes: int) -> int:
    """Return the flash of a float network's constants. Each row of W and β is padded to whole vectors."""
    if shape.is_one_matrix:
        return FLOAT * (shape.hidden.weights.size + shape.n_hidden + 2 * shape.readout.n_out)
    layers = (shape.hidden, shape.readout)
    values = sum((layer.n_in + 1) * _rounded_up(layer.n_out, lanes) for layer in layers)
    return FLOAT * (values + shape.hidden.n_in * isinstance(shape.head, Detect))


def _int_network_bytes(shape: Model) -> int:
    n_features, n_hidden, n_readout = shape.hidden.n_in, shape.n_hidden, shape.readout.n_out
    if shape.is_one_matrix:
        return n_features * n_hidden + INT32 * n_hidden + (INT16 + INT32) * n_readout
    hidden = n_features * _rounded_up(n_hidden, BLOCK) + INT16 * n_hidden
    readout = INT16 * n_hidden * n_readout + INT32 * n_readout
    n_curves = sum(not ACTIVATIONS[name].homogeneous for name, _ in shape.activation.runs)
    splines = INT16 * SPLINE_KNOTS * n_curves + (INT16 + 1) * _curved_neurons(shape)
    if isinstance(shape.head, Detect):
        head = INT16 * n_features
    else:
        head = 0 if shape.task == "classify" else 2 * FLOAT * n_readout
    return hidden + readout + splines + head


def _monitor_size(shape: Model) -> MonitorSize:
    """Return the most that training can give a model of this shape."""
    if not is_monitored(shape):
        return MonitorSize(0, 0, 0)
    n_features, n_outputs = shape.hidden.n_in, shape.n_outputs
    if isinstance(shape.head, Detect):
        stored = 2 * n_features  # a centre and a gain
        read, averaged = n_features, 2 * n_features  # an average is an int32
    else:
        averaged = 0
        n_read = min(n_features, novelty.most_features(n_outputs))
        read = n_read * (2 + min(novelty.N_DIRECTIONS, n_read))  # a mean, a gain and the directions
        stored = read + n_read * n_outputs + 2 * n_outputs  # every class's means and limit
    ram = MONITOR_STACK + (FLOAT + 2 * INT16) * n_outputs + INT16 * (n_features + averaged)
    if shape.inputs.window > 1:
        return MonitorSize(stored + SENSOR_VALUES * len(shape.inputs.columns), read, ram)
    # For each input of a table, the monitor keeps the last value and how long it has stood still.
    return MonitorSize(stored + 2 * shape.n_inputs, read + shape.n_inputs, ram + (FLOAT + INT16) * shape.n_inputs)


def _ram_bytes(shape: Model, board: Board, precision: str) -> int:
    """Return an upper bound. Arrays that inlining may put in one frame are all counted."""
    n_features, n_readout, window = shape.hidden.n_in, shape.readout.n_out, _window_stage(shape)
    if window and takes_counts(shape, precision):
        front = window.scratch + (FLOAT * n_features if shape.learning else 0)
    else:
        front = FLOAT * n_features + (_float_scratch(window) if window else 0)
    ram = NETWORK_STACK + board.library_stack + FLOAT * n_readout + front + _monitor_size(shape).ram
    if _network_numbers(shape, precision) == "int":
        ram += INT16 * n_features + UNROLLED_INT_STACK * unrolls(shape)
    else:
        ram += FLOAT * (shape.n_hidden + 2 * board.lanes if board.lanes > 1 else MOST_UNROLLED_NEURONS)
    if window:
        ram += WINDOW_STACK
    if isinstance(shape.head, Detect):
        ram += FLOAT * n_features
    if _is_recursive(shape):
        ram += FLOAT * (shape.n_inputs + n_readout)
    if shape.learning:
        ram += learning_bytes(shape)[1] + front  # learning and predicting each compute the features
    return ram


def _ram_from_counts(shape: Model, board: Board) -> int:
    """Return the likely RAM of a model that is integer from the counts on.

    Its features stay on the stack, while each family and then the decision use what is above them in turn.
    """
    window, n_features, on_avr = _window_stage(shape), shape.hidden.n_in, _is_avr(board)
    assert window
    factor = 1 if on_avr else WIDE_STACK_FACTOR
    turns = [factor * DECISION_STACK + 2 * INT32 * shape.readout.n_out]
    for family in window.families:
        arrays = family.scratch_bytes + family.reduced_bytes * (not window.is_reduced)
        if on_avr and isinstance(family, Counts):
            sums = INT32 * family.longest_run
            arrays = sums + (arrays - sums) * AVR_COUNTING_BLOCK // family.device_block
        turns.append(factor * FAMILY_STACK.get(family.option, OTHER_FAMILY_STACK) + arrays)
    state = INT32 * (n_features + 4) if isinstance(shape.head, Detect) else INT16 * (shape.n_outputs + 2)
    return round(board.library_stack + INT16 * n_features + max(turns) + state * is_monitored(shape))


def _is_avr(board: Board) -> bool:
    return board.tool_prefix.endswith("avr-")


def _float_scratch(window: WindowFeatures) -> int:
    """Return the stack that computing features from floats takes.

    From floats, counting kernels read their channels' samples as counts, and dropped features are computed first.
    The spectrum of the orders is twice as wide.
    """
    has_counts = any(isinstance(family, Counts) for family in window.families)
    converted = INT16 * window.window * min(window.n_channels, MOST_CHANNELS) * has_counts
    dropped = FLOAT * int(np.diff(window.offsets).max()) if window.kept else 0
    wider = orders.scratch_bytes if (orders := orders_in(window)) else 0
    return window.scratch + converted + dropped + wider


def _window_stage(shape: Model) -> WindowFeatures | None:
    return next((stage for stage in shape.front if isinstance(stage, WindowFeatures)), None)


def _reduced_orders(shape: Model, precision: str) -> Orders | None:
    window = _window_stage(shape)
    return orders_in(window) if window and window.is_reduced and takes_counts(shape, precision) else None


def _curved_neurons(shape: Model) -> int:
    return sum(count for name, count in shape.activation.runs if not ACTIVATIONS[name].homogeneous)


def _numbers(precision: str) -> str:
    return "int" if precision == "int" else "float"


def _network_numbers(shape: Model, precision: str) -> str:
    """Return the arithmetic of the network. One that learns is float even where its features are not."""
    return "float" if shape.learning else _numbers(precision)


def _is_recursive(shape: Model) -> bool:
    return isinstance(shape.head, Forecast) and shape.head.recursive


def _rounded_up(count: int, multiple: int) -> int:
    return count + -count % multiple
