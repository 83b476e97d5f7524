"""A whole model as graph nodes: its stages, its head, and the refusal of rows that hold NaN or infinity.

Relu, Tanh and ArgMax would turn such a row into a confident answer. So each row also gets a *fault*, row · 0, which is
0 for a sound row and NaN for any other, and is added to the outputs at the very end.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from edgeelm.errors import EdgeElmError
from edgeelm.export.onnx.stages import emit, fill_gaps, take
from edgeelm.export.onnx.windows import cause_ranks
from edgeelm.features import WindowFeatures
from edgeelm.model import Classify, Dense, Detect, Encode, Forecast, Head, Model, Regress, Stage
from edgeelm.model.activations import Graph
from edgeelm.runtime.causes import orders_of


@dataclass(frozen=True)
class Output:
    tensor: str
    element_type: int
    width: int | None = None  # None for one value a row


def wire(model: Model, graph: Graph, x: str, label_table: NDArray[Any] | None = None) -> dict[str, Output]:
    """Add the model to the graph, and return its outputs by their public names."""
    if isinstance(model.head, Classify) and label_table is not None:
        return _classify(model.head, model, graph, x, label_table) | _cause(model, graph, x)
    return _head(model.head, model, graph, x) | _cause(model, graph, x)


def scores(model: Model, graph: Graph, x: str) -> str:
    """Return the tensor, [batch, outputs], of what `Model.outputs` gives, with no row refused."""
    head = model.head
    if isinstance(head, Detect):
        return _anomaly_score(head, model, graph, x)
    if isinstance(head, Forecast) and head.recursive:
        return _steps_ahead(head, model, graph, x)
    return _through(model.stages, graph, x)


def monitored_tensors(model: Model, graph: Graph, x: str) -> tuple[str, ...]:
    """Return the tensors that a monitor reads in a wired graph: the features, and the network's outputs.

    A classifier's are divided by its temperature. Other models than those and detectors have no monitor.
    """
    if isinstance(model.head, Classify):
        return _through(model.front, graph, x), _logits(model.head, model, graph, x)
    if isinstance(model.head, Detect):
        return _through(model.front, graph, x), _through(model.stages, graph, x)
    return ()


def label_table(texts: Sequence[str], as_text: bool = False) -> NDArray[Any]:
    """Return the value of `label` for each class, and last for a refused row: -1 or "" unless that is a class."""
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) and abs(int(text)) < 2**63 for text in texts)
    if whole and not as_text:
        numbers = [int(text) for text in texts]
        return np.array([*numbers, min(*numbers, 0) - 1], dtype=np.int64)
    return np.array([*texts, next("?" * n for n in range(len(texts) + 1) if "?" * n not in texts)])


def _through(stages: Sequence[Stage], graph: Graph, x: str) -> str:
    for stage in stages:
        x = emit(stage, graph, x)
    return x


def _logits(head: Classify, model: Model, graph: Graph, x: str) -> str:
    tempered = Dense(model.readout.weights / head.temperature, model.readout.bias / head.temperature)
    return _through([*model.stages[:-1], tempered], graph, x)


def _fault(model: Model, graph: Graph, x: str, result: str, width: int) -> str:
    """Return a tensor, [batch, 1], that is 0 for a good row, and NaN where the row is refused or is so large that
    `result` overflowed.
    """
    if isinstance(first := model.stages[0], Encode):
        x = fill_gaps(first, graph, x)
    in_row = graph.op("MatMul", x, graph.const(np.zeros((model.n_inputs, 1))))
    return graph.op("Gemm", result, graph.const(np.zeros((width, 1))), in_row)


def _cause(model: Model, graph: Graph, x: str) -> dict[str, Output]:
    """Return the output `cause`, the position of the order that stands out or -1, if the model has orders."""
    stage, family = model.stages[0], orders_of(model)
    if not (family and isinstance(stage, WindowFeatures)):
        return {}
    ranks = cause_ranks(stage, family, graph, x)
    is_refused = graph.op("IsNaN", _fault(model, graph, x, ranks, 1 + len(family.orders)))
    position = graph.op("Where", is_refused, graph.const(0), graph.op("ArgMax", ranks, axis=1, keepdims=1))
    return {"cause": Output(_flat(graph, graph.op("Sub", position, graph.const(1))), TensorProto.INT64)}


def _flat(graph: Graph, column: str) -> str:
    return graph.op("Squeeze", column, graph.const([1]))


@singledispatch
def _head(head: Head, model: Model, graph: Graph, x: str) -> dict[str, Output]:
    raise EdgeElmError(f"A {type(head).__name__} head cannot be exported to ONNX. Try the C header (--c-header).")


@_head.register
def _classify(
    head: Classify, model: Model, graph: Graph, x: str, table: NDArray[Any] | None = None
) -> dict[str, Output]:
    table = label_table(head.texts) if table is None else table
    logits = _logits(head, model, graph, x)
    fault = _fault(model, graph, x, logits, head.n_outputs)
    best = graph.op("ArgMax", logits, axis=1, keepdims=1)
    index = graph.op("Where", graph.op("IsNaN", fault), graph.const(head.n_outputs), best)
    label = graph.op("Gather", graph.const(table), _flat(graph, index))
    probabilities = graph.op("Add", graph.op("Softmax", logits, axis=1), fault)
    return {
        "label": Output(label, TensorProto.STRING if table.dtype.kind == "U" else TensorProto.INT64),
        "probabilities": Output(probabilities, TensorProto.FLOAT, head.n_outputs),
    }


@_head.register(Regress)
@_head.register(Forecast)
def _values(head: Head, model: Model, graph: Graph, x: str) -> dict[str, Output]:
    values = scores(model, graph, x)
    output = graph.op("Add", values, _fault(model, graph, x, values, model.n_outputs))
    return {"output": Output(output, TensorProto.FLOAT, model.n_outputs)}


@_head.register
def _detect(head: Detect, model: Model, graph: Graph, x: str) -> dict[str, Output]:
    score = scores(model, graph, x)
    score = _flat(graph, graph.op("Add", score, _fault(model, graph, x, score, 1)))
    above = graph.op("Cast", graph.op("Greater", score, graph.const(float(head.threshold))), to=TensorProto.INT64)
    anomaly = graph.op("Where", graph.op("IsNaN", score), graph.const(-1), above)
    return {"anomaly": Output(anomaly, TensorProto.INT64), "score": Output(score, TensorProto.FLOAT)}


def _steps_ahead(head: Forecast, model: Model, graph: Graph, window: str) -> str:
    """Return a recursive forecast.

    It is unrolled, as many small runtimes have no Loop, and the steps share their constants.
    """
    n_columns = len(model.inputs.columns)
    samples = [_through(model.stages, graph, window)]
    while len(samples) < head.horizon:
        window = graph.op("Concat", take(graph, window, n_columns, model.n_inputs), samples[-1], axis=1)
        samples.append(_through(model.stages, graph, window))
    steps = graph.op("Concat", *samples, axis=1)
    if n_columns > 1:
        steps = graph.op("Gather", steps, graph.const(np.arange(head.horizon) * n_columns), axis=1)
    return steps


def _anomaly_score(head: Detect, model: Model, graph: Graph, x: str) -> str:
    features = _through(model.front, graph, x)
    residual = graph.op("Sub", _through(model.stages[-3:], graph, features), features)
    return graph.op("MatMul", graph.op("Mul", residual, residual), graph.const(head.weight[:, None]))
