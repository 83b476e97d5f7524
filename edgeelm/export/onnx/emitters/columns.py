"""The stages that prepare a table's columns."""

import numpy as np
from onnx import TensorProto

from edgeelm.export.onnx.emitters import emit
from edgeelm.ir import Compress, Encode, Standardize
from edgeelm.ir.activations import Graph
from edgeelm.ir.stages import NUMERIC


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
