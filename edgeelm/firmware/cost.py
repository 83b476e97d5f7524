"""What a model will cost on a board, worked out from its shape without quantising, rendering or compiling it.

The cost is that of the function that the application decides with: the monitor's step if the model is monitored, and
otherwise the prediction. Arrays are counted. Code and time are sums over the parts that the model has, with figures
fitted to compiled models. `benchmarks/costs.py` shows how far they are from the compiler and the emulator.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from edgeelm.export.board_file import Board
from edgeelm.export.c.front import stage_code
from edgeelm.export.c.learning import learning_bytes
from edgeelm.export.c.networks import BLOCK, unrolls
from edgeelm.export.c.queue import reduces_window, waiting_samples
from edgeelm.features import Counts, WindowFeatures
from edgeelm.features.base import SCALING_BYTES
from edgeelm.features.counts import MOST_CHANNELS
from edgeelm.features.orders import orders_in
from edgeelm.model import ACTIVATIONS, Compress, Detect, Forecast, Model, Stage, Standardize
from edgeelm.model.stages import ColumnStage
from edgeelm.quantize import takes_counts
from edgeelm.runtime.causes import orders_of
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


class MonitorSize(NamedTuple):
    """The int16 values in a monitor's arrays, those that one step multiplies by, and its bytes of state and stack."""

    stored: int
    read: int
    ram: int


class Estimate:
    """The likely costs of a model of this shape. With `safe`, flash and RAM are upper bounds.

    The values of the weights do not matter, and a monitored model need not have its monitor yet.
    """

    def __init__(self, shape: Model, board: Board, precision: str, *, safe: bool = False) -> None:
        self.shape, self.board, self.safe = shape, board, safe
        self.numbers = "int" if precision == "int" else "float"
        self.network = "float" if shape.learning else self.numbers  # one that learns is float even after counts
        self.in_counts = takes_counts(shape, precision)
        self.is_folded = self.in_counts and self.network == "int"  # integer from the counts on
        self.window = next((stage for stage in shape.front if isinstance(stage, WindowFeatures)), None)
        self.reduced = orders_of(shape) if reduces_window(shape, self.in_counts) else None
        self.monitor = _monitor_size(shape)
        self.detects = isinstance(shape.head, Detect)
        self.is_recursive = isinstance(shape.head, Forecast) and shape.head.recursive
        self.on_avr = board.tool_prefix.endswith("avr-")

    @property
    def flash(self) -> int:
        code = sum(CODE[part] * count for part, count in self._code_parts().items())
        if self.safe:
            code = SAFE_CODE_FACTOR * code + SAFE_CODE_EXTRA
        arrays = self._array_bytes() + INT16 * self.monitor.stored
        return round(arrays + self._library_bytes() + self.board.code_scale * code)

    @property
    def ram(self) -> int:
        return self._ram_from_counts() if self.is_folded and not self.safe else self._most_ram()

    @property
    def instructions(self) -> int:
        """The instructions of one decision, or on an 8-bit processor its cycles."""
        return round(sum(TIME[part].on(self.board) * count for part, count in self._timed_parts().items()))

    @property
    def instructions_for_work(self) -> float:
        """The instructions that the board takes for each unit of `WindowFeatures.work`."""
        return TIME[f"{self.numbers} work"].on(self.board)

    def of_features(self) -> tuple[int, int]:
        """Return the flash and the instructions that a model of windows spends on its features and its weights."""
        assert self.window
        code = self.board.code_scale * CODE[f"byte of {self.numbers} features"] * self.window.code
        part, n_weights = self._weights()
        time = self.instructions_for_work * self.window.work + TIME[part].on(self.board) * n_weights
        return round(code + self._array_bytes()), round(time)

    def of_queue(self) -> tuple[int, int]:
        """Return the flash and the RAM of the queue, with its window. Its time is no part of a decision."""
        inputs, reduced = self.shape.inputs, self.reduced
        if inputs.source == "table":
            return 0, 0
        value_bytes, n_channels = INT16 if self.in_counts else FLOAT, len(inputs.columns)
        places = 1 + waiting_samples(inputs, value_bytes, self.on_avr, reduced is not None)
        code, window_bytes = SAFE_QUEUE_CODE if self.safe else QUEUE_CODE, value_bytes * inputs.window_size
        if reduced:
            window_bytes = reduced.reduced_bytes + (INT16 * reduced.smoothing + FILTER_FIELD_BYTES) * n_channels
            code += REDUCTION_CODE
        fields = QUEUE_FIELD_BYTES_ON_AVR if self.on_avr else QUEUE_FIELD_BYTES
        return round(self.board.code_scale * code), value_bytes * places * n_channels + window_bytes + fields

    def _code_parts(self) -> Counter[str]:
        """Return how many of each row of `CODE` the model has."""
        shape = self.shape
        parts = Counter([f"one {self.network} matrix" if shape.is_one_matrix else f"{self.network} network"])
        parts["further activation"] = len(shape.activation.runs) - 1
        parts["curve"] = len(_curves(shape))
        if self.network == "int":
            parts["unrolled int network"] = unrolls(shape)
        elif self.board.fpu and not shape.is_one_matrix:
            parts["unrolled neuron"] = min(shape.n_hidden, MOST_UNROLLED_NEURONS)
            parts["unrolled output"] = min(shape.readout.n_out, MOST_UNROLLED_OUTPUTS)
        parts.update(stage.kind for stage in shape.front if stage.kind in CODE)
        if self.window:
            parts[f"byte of {'int' if self.in_counts else 'float'} features"] = round(self.window.code)
            parts["byte of features that are learned"] = round(self.window.code) if shape.learning else 0
        parts["detector"] = self.detects
        parts["recursion"] = self.is_recursive
        if shape.learning:
            parts["learning"] = 1
            parts["commissioning"] = self.detects
        if is_monitored(shape):
            parts["detector's monitor" if self.detects else "classifier's monitor"] = 1
            parts["watching windows"] = shape.inputs.window > 1
            parts["learning monitor"] = self.detects and shape.learning is not None
        return parts

    def _timed_parts(self) -> dict[str, float]:
        """Return how many of each row of `TIME` one decision takes."""
        shape = self.shape
        repeats = shape.n_outputs if self.is_recursive else 1
        weight, n_weights = self._weights()
        parts: dict[str, float] = {
            weight: repeats * n_weights,
            f"{self.network} curve": repeats * sum(_curves(shape)),
            "int neuron": repeats * shape.n_hidden * (self.network == "int"),
            "scaled feature": 0 if self.is_folded else repeats * shape.hidden.n_in,
            "monitor's weight": self.monitor.read,
        }
        if self.window:
            samples = "int" if self.in_counts else "float"
            parts[f"{samples} work"] = self.window.work
            if self.reduced:  # the queue has then done that, and found the ranges
                parts["int work"] -= self.reduced.reduction_work * self.reduced.n_channels
            else:
                parts[f"{samples} sample watched"] = shape.n_inputs * is_monitored(shape)
        return parts

    def _weights(self) -> tuple[str, int]:
        """Return the row of `TIME` for the network's weights, and how many it has."""
        if not self.shape.is_one_matrix:
            return f"{self.network} weight", self.shape.n_parameters
        return "int weight of one matrix" if self.numbers == "int" else "float weight", self.shape.hidden.weights.size

    def _array_bytes(self) -> int:
        """Return the flash of the model's constants, apart from the monitor's."""
        shape = self.shape
        front = sum(map(self._stage_bytes, shape.front))
        network = _int_network_bytes(shape) if self.network == "int" else _float_network_bytes(shape, self.board.lanes)
        return front + network + (learning_bytes(shape)[0] if shape.learning else 0)

    def _library_bytes(self) -> int:
        """Return the flash of the compiler's routines, of which those for floating point are most."""
        scales_only = all(isinstance(stage, ColumnStage) for stage in self.shape.front)
        is_lean = self.network == "int" and (scales_only or self.in_counts)
        return self.board.lean_runtime_bytes if is_lean else self.board.runtime_bytes

    def _stage_bytes(self, stage: Stage) -> int:
        """Return the flash of a front stage's constants.

        Between counts and an integer network, the stages after the window's are a few int16 values for each feature.
        """
        if isinstance(stage, WindowFeatures) and self.is_folded:
            return round(stage.tables) + SCALING_BYTES * _shares_scaled_apart(stage, self.shape.front[1:])
        if isinstance(stage, WindowFeatures):
            unscaled = stage.tables - SCALING_BYTES * np.count_nonzero(~stage.is_share)
            return round(unscaled * (1 if self.in_counts else FLOAT_TABLE_FACTOR))
        if isinstance(stage, Standardize):
            return 0 if self.is_folded else 2 * FLOAT * stage.n_out  # `WindowFeatures.tables` has those of counts
        if isinstance(stage, Compress):
            return (INT16 if self.is_folded else FLOAT) * stage.n_out
        # No other stage's constants change in size with their values, so they can be counted as they stand.
        return sum(constant.n_bytes for constant in stage_code(stage, "").constants)

    def _most_ram(self) -> int:
        """Return an upper bound. Arrays that inlining may put in one frame are all counted."""
        shape, board, window = self.shape, self.board, self.window
        n_features, n_readout = shape.hidden.n_in, shape.readout.n_out
        front = 0 if self.is_folded else FLOAT * n_features
        if window:
            front += window.scratch if self.in_counts else _float_scratch(window)
        ram = NETWORK_STACK + board.library_stack + FLOAT * n_readout + front + self.monitor.ram
        if self.network == "int":
            ram += INT16 * n_features + UNROLLED_INT_STACK * unrolls(shape)
        else:
            ram += FLOAT * (shape.n_hidden + 2 * board.lanes if board.lanes > 1 else MOST_UNROLLED_NEURONS)
        if window:
            ram += WINDOW_STACK
        if self.detects:
            ram += FLOAT * n_features
        if self.is_recursive:
            ram += FLOAT * (shape.n_inputs + n_readout)
        if shape.learning:
            ram += learning_bytes(shape)[1] + front  # learning and predicting each compute the features
        return ram

    def _ram_from_counts(self) -> int:
        """Return the likely RAM of a model that is integer from the counts on.

        Its features stay on the stack, while each family and then the decision use what is above them in turn.
        """
        assert self.window
        shape, n_features = self.shape, self.shape.hidden.n_in
        factor = 1 if self.on_avr else WIDE_STACK_FACTOR
        turns = [factor * DECISION_STACK + 2 * INT32 * shape.readout.n_out]
        for family in self.window.families:
            arrays = family.scratch_bytes + family.reduced_bytes * (not self.window.is_reduced)
            if self.on_avr and isinstance(family, Counts):
                sums = INT32 * family.longest_run
                arrays = sums + (arrays - sums) * AVR_COUNTING_BLOCK // family.device_block
            turns.append(factor * FAMILY_STACK.get(family.kind, OTHER_FAMILY_STACK) + arrays)
        state = INT32 * (n_features + 4) if self.detects else INT16 * (shape.n_outputs + 2)
        return round(self.board.library_stack + INT16 * n_features + max(turns) + state * is_monitored(shape))


def queue_time(model: Model, precision: str, hop: int) -> int:
    """Return about the most cycles that putting and taking the samples of one hop costs, on any board."""
    n_channels, window = len(model.inputs.columns), model.inputs.window
    value_time, moved = QUEUE_VALUE_TIME, max(0, window - hop) * n_channels
    reduced = orders_of(model) if reduces_window(model, takes_counts(model, precision)) else None
    if reduced:  # each value is then filtered, and only the parts move up
        value_time += reduced.reduction_work // window
        moved = reduced.reduced_bytes // INT16 * (hop < window)
    return hop * (QUEUE_SAMPLE_TIME + value_time * n_channels) + QUEUE_MOVE_TIME * moved


def _shares_scaled_apart(window: WindowFeatures, later: tuple[Stage, ...]) -> int:
    """Return how many shares keep a scaling of their own, which `WindowFeatures.tables` does not count."""
    shares, scaling = window.is_share, later[0]
    have_one_scaling = len(later) == 1 and isinstance(scaling, Standardize) and len(set(scaling.mean[shares])) == 1
    return 0 if have_one_scaling else int(shares.sum())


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
    splines = sum(INT16 * SPLINE_KNOTS + (INT16 + 1) * n_neurons for n_neurons in _curves(shape))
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


def _curves(shape: Model) -> list[int]:
    """Return the number of neurons of each activation that is a curve."""
    return [count for name, count in shape.activation.runs if not ACTIVATIONS[name].homogeneous]


def _rounded_up(count: int, multiple: int) -> int:
    return count + -count % multiple
