"""A graph under construction, and one ONNX emitter for each kind of stage. A new stage adds one function:

    @emit.register
    def _(stage: MyStage, x: Tensor) -> Tensor:
        return x.abs() * stage.gain

`x` and the result are float32 tensors of [batch, stage.n_in] and [batch, stage.n_out].
"""

from dataclasses import dataclass
from functools import partialmethod, singledispatch
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto

from edgeelm.errors import EdgeElmError
from edgeelm.model import ACTIVATIONS, Activation, Compress, Dense, Encode, Floats, Stage, Standardize
from edgeelm.model.stages import NUMERIC, Warp

LARGE_BIAS = 64  # times the size of the weights


class Graph:
    """The constants and nodes so far. Asking twice for the same one gives the same tensor."""

    def __init__(self) -> None:
        self.constants: dict[str, NDArray[Any]] = {}
        self.nodes: dict[str, tuple[str, tuple[str, ...], dict[str, Any]]] = {}  # by output, in running order
        self._names: dict[object, str] = {}

    def const(self, value: ArrayLike) -> "Tensor":
        """Add a constant. Real numbers become float32, and whole ones int64."""
        array = np.asarray(value)
        array = array.astype({"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        key = (array.dtype.str, array.shape, array.tobytes())
        name = self._names.setdefault(key, f"constant_{len(self.constants)}")
        self.constants[name] = array
        return Tensor(self, name)

    def op(self, op_type: str, *inputs: "Tensor | ArrayLike", **attributes: Any) -> "Tensor":
        """Add a node, with the attributes of opset 17. An input that is no tensor becomes a constant."""
        names = tuple((each if isinstance(each, Tensor) else self.const(each)).name for each in inputs)
        name = self._names.setdefault((op_type, names, repr(attributes)), f"{op_type.lower()}_{len(self.nodes)}")
        self.nodes[name] = (op_type, names, attributes)
        return Tensor(self, name)


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Its operators and methods add nodes, so that an emitter reads like NumPy.

    `x * gain` computes nothing: it adds the node Mul, with `gain` as a constant, and returns the node's output. The
    tensor must stand on the left, so 1 − x is written `x.graph.const(1.0) - x`. Any other node is added with `op`.
    """

    graph: Graph
    name: str

    def op(self, op_type: str, *others: "Tensor | ArrayLike", **attributes: Any) -> "Tensor":
        """Add a node whose first input is this tensor."""
        return self.graph.op(op_type, self, *others, **attributes)

    # Each of these is `op` with one ONNX operator filled in.
    __add__ = partialmethod(op, "Add")
    __sub__ = partialmethod(op, "Sub")
    __mul__ = partialmethod(op, "Mul")
    __truediv__ = partialmethod(op, "Div")
    __matmul__ = partialmethod(op, "MatMul")
    __neg__ = partialmethod(op, "Neg")
    abs = partialmethod(op, "Abs")
    log = partialmethod(op, "Log")
    relu = partialmethod(op, "Relu")
    sqrt = partialmethod(op, "Sqrt")
    take = partialmethod(op, "Gather")
    # Unlike NumPy's, these two reduce the last axis alone, and leave it with a length of 1 unless `keepdims` is 0.
    mean = partialmethod(op, "ReduceMean", axes=[-1])
    max = partialmethod(op, "ReduceMax", axes=[-1])

    def square(self) -> "Tensor":
        return self * self

    def clip(self, low: float, high: float) -> "Tensor":
        return self.op("Clip", float(low), float(high))

    def between(self, start: int, stop: int, axis: int) -> "Tensor":
        """Return the slice `start:stop` of one axis."""
        return self.op("Slice", [start], [stop], [axis])

    def reshape(self, *sizes: int) -> "Tensor":
        """Reshape it, keeping each axis whose size is given as 0."""
        return self.op("Reshape", sizes)


def concat(*parts: Tensor, axis: int) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis)


@singledispatch
def emit(stage: Stage, x: Tensor) -> Tensor:
    raise EdgeElmError(f"A {type(stage).__name__} stage cannot be exported to ONNX. Try the C header (--c-header).")


def fill_gaps(stage: Encode, x: Tensor) -> Tensor:
    return x if np.isnan(stage.fill).all() else x.op("IsNaN").op("Where", stage.fill, x)


@emit.register
def _encode(stage: Encode, x: Tensor) -> Tensor:
    x = fill_gaps(stage, x)
    if not np.array_equal(stage.source, np.arange(stage.n_in)):
        x = x.take(stage.source, axis=1)
    numeric = stage.category == NUMERIC
    if numeric.all():
        return x
    matches = x.op("Equal", stage.category.astype(float)).op("Cast", to=TensorProto.FLOAT)
    return x.graph.op("Where", numeric, x, matches)


@emit.register
def _standardize(stage: Standardize, x: Tensor) -> Tensor:
    # Folding this into W would lose a small signal on a large offset.
    return (x - stage.mean) * stage.scale


@emit.register
def _compress(stage: Compress, x: Tensor) -> Tensor:
    return x / (x.abs() * stage.softness + 1.0)


@emit.register
def _warp(stage: Warp, x: Tensor) -> Tensor:
    def by_input(values: Floats | float, others: float = 0.0) -> Tensor:
        row = np.full(stage.n_in, others)
        row[stage.columns] = values
        return x.graph.const(row)

    # What lies beyond the outer knots, plus the share of each segment that is passed. An input that is not warped
    # has all its knots at 0.
    total = (x - by_input(stage.knots[:, -1])).relu() - (by_input(stage.knots[:, 0]) - x).relu()
    for low, high in pairwise(stage.knots.T):
        total += ((x - by_input(low)) * by_input(1 / (high - low))).clip(0, 1)
    return (total - by_input(stage.n_segments / 2)) * by_input(stage.step, 1.0)


@emit.register
def _dense(stage: Dense, x: Tensor) -> Tensor:
    weights, bias = x.graph.const(stage.weights), x.graph.const(stage.bias)
    if np.all(np.abs(stage.bias) <= LARGE_BIAS * np.linalg.norm(stage.weights, axis=0)):
        return x.op("Gemm", weights, bias)
    # Gemm may start its sum from the bias, and round every term to that size. Runtimes fuse an Add into it, not a Sub.
    return x @ weights - (-stage.bias)


@emit.register
def _activation(stage: Activation, x: Tensor) -> Tensor:
    if len(stage.runs) == 1:
        return ACTIVATIONS[stage.runs[0][0]].onnx(x)
    return concat(*(ACTIVATIONS[name].onnx(x.between(run.start, run.stop, 1)) for name, run in stage.slices()), axis=1)
