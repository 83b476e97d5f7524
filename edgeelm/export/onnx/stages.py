"""One ONNX emitter for each kind of stage, and the builder that collects their nodes. A new stage adds one function:

    @emit.register
    def _(stage: MyStage, graph: Graph, x: str) -> str:
        return graph.op("Abs", x)

`x` and the result name float32 tensors of [batch, stage.n_in] and [batch, stage.n_out].
"""

from functools import singledispatch
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from edgeelm.errors import EdgeElmError
from edgeelm.model import ACTIVATIONS, Activation, Compress, Dense, Encode, Floats, Stage, Standardize
from edgeelm.model.activations import Graph
from edgeelm.model.stages import NUMERIC, Warp

# ---- Collects the nodes and constants that emitters ask for.


class Builder:
    """An `model.activations.Graph`. Asking twice for the same constant or node gives the same tensor.

    Real constants become float32 and whole ones int64. Attributes are those of opset 17.
    """

    def __init__(self) -> None:
        self.constants: dict[str, NDArray[Any]] = {}
        self.nodes: dict[str, tuple[str, tuple[str, ...], dict[str, Any]]] = {}  # by output, in running order
        self._names: dict[object, str] = {}

    def const(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        key = (array.dtype.str, array.shape, array.tobytes())
        name = self._names.setdefault(key, f"constant_{len(self.constants)}")
        self.constants[name] = array
        return name

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        key = (op_type, inputs, repr(attributes))
        name = self._names.setdefault(key, f"{op_type.lower()}_{len(self.nodes)}")
        self.nodes[name] = (op_type, inputs, attributes)
        return name

    def keep_only(self, result: str) -> None:
        """Drop whatever `result` does not depend on. Nothing can be added afterwards."""
        needed = {result}
        for name, (_, inputs, _) in reversed(self.nodes.items()):
            needed.update(inputs if name in needed else ())
        self.nodes = {name: node for name, node in self.nodes.items() if name in needed}
        self.constants = {name: array for name, array in self.constants.items() if name in needed}


@singledispatch
def emit(stage: Stage, graph: Graph, x: str) -> str:
    raise EdgeElmError(f"A {type(stage).__name__} stage cannot be exported to ONNX. Try the C header (--c-header).")


# ---- The stages that prepare a table's columns.


def fill_gaps(stage: Encode, graph: Graph, x: str) -> str:
    if np.isnan(stage.fill).all():
        return x
    return graph.op("Where", graph.op("IsNaN", x), graph.const(stage.fill), x)


@emit.register
def _encode(stage: Encode, graph: Graph, x: str) -> str:
    x = fill_gaps(stage, graph, x)
    if not np.array_equal(stage.source, np.arange(stage.n_in)):
        x = graph.op("Gather", x, graph.const(stage.source), axis=1)
    numeric = stage.category == NUMERIC
    if numeric.all():
        return x
    matches = graph.op("Equal", x, graph.const(stage.category.astype(float)))
    return graph.op("Where", graph.const(numeric), x, graph.op("Cast", matches, to=TensorProto.FLOAT))


@emit.register
def _standardize(stage: Standardize, graph: Graph, x: str) -> str:
    # Folding this into W would lose a small signal on a large offset.
    return graph.op("Mul", graph.op("Sub", x, graph.const(stage.mean)), graph.const(stage.scale))


@emit.register
def _compress(stage: Compress, graph: Graph, x: str) -> str:
    excess = graph.op("Mul", graph.op("Abs", x), graph.const(stage.softness))
    return graph.op("Div", x, graph.op("Add", excess, graph.const(1.0)))


@emit.register
def _warp(stage: Warp, graph: Graph, x: str) -> str:
    def by_input(values: Floats | float, others: float = 0.0) -> str:
        row = np.full(stage.n_in, others)
        row[stage.columns] = values
        return graph.const(row)

    # What lies beyond the outer knots, plus the share of each segment that is passed. An input that is not warped
    # has all its knots at 0.
    above = graph.op("Relu", graph.op("Sub", x, by_input(stage.knots[:, -1])))
    total = graph.op("Sub", above, graph.op("Relu", graph.op("Sub", by_input(stage.knots[:, 0]), x)))
    for low, high in pairwise(stage.knots.T):
        share = graph.op("Mul", graph.op("Sub", x, by_input(low)), by_input(1 / (high - low)))
        total = graph.op("Add", total, graph.op("Clip", share, graph.const(0.0), graph.const(1.0)))
    return graph.op("Mul", graph.op("Sub", total, by_input(stage.n_segments / 2)), by_input(stage.step, 1.0))


# ---- The layers of the ELM itself.


LARGE_BIAS = 64  # times the size of the weights


@emit.register
def _dense(stage: Dense, graph: Graph, x: str) -> str:
    weights, bias = graph.const(stage.weights), graph.const(stage.bias)
    if np.all(np.abs(stage.bias) <= LARGE_BIAS * np.linalg.norm(stage.weights, axis=0)):
        return graph.op("Gemm", x, weights, bias)
    # Gemm may start its sum from the bias, and round every term to that size. Runtimes fuse an Add into it, not a Sub.
    return graph.op("Sub", graph.op("MatMul", x, weights), graph.const(-stage.bias))


@emit.register
def _activation(stage: Activation, graph: Graph, x: str) -> str:
    if len(stage.runs) == 1:
        return ACTIVATIONS[stage.runs[0][0]].onnx(graph, x)
    runs = [ACTIVATIONS[name].onnx(graph, take(graph, x, run.start, run.stop)) for name, run in stage.slices()]
    return graph.op("Concat", *runs, axis=1)


def take(graph: Graph, x: str, start: int, stop: int) -> str:
    """Return x[:, start:stop]."""
    return graph.op("Slice", x, graph.const([start]), graph.const([stop]), graph.const([1]))
