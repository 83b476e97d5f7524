"""The layers of the ELM itself."""

import numpy as np

from edgeelm.export.onnx.emitters import emit
from edgeelm.ir import ACTIVATIONS, Activation, Dense
from edgeelm.ir.activations import Graph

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
    """x[:, start:stop]"""
    return graph.op("Slice", x, graph.const([start]), graph.const([stop]), graph.const([1]))
