"""A whole model as graph nodes: its stages, its head, and the refusal of rows that hold NaN or infinity.

Relu, Tanh and ArgMax would turn such a row into a confident answer. So each row also gets a *fault*, row · 0, which is
0 for a sound row and NaN for any other, and is added to the outputs at the very end.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from edgeelm.errors import EdgeElmError
from edgeelm.export.onnx.stages import Tensor, concat, emit, fill_gaps
from edgeelm.export.onnx.windows import cause_ranks
from edgeelm.features import WindowFeatures
from edgeelm.model import Classify, Dense, Detect, Encode, Forecast, Model, Regress, Stage
from edgeelm.runtime.causes import orders_of


class Output(NamedTuple):
    tensor: Tensor
    element_type: int
    width: int | None = None  # None for one value a row


def wire(model: Model, x: Tensor, labels: NDArray[Any] | None = None) -> dict[str, Output]:
    """Add the model to the graph, and return its outputs by their public names. `labels` is a `label_table`."""
    match head := model.head:
        case Classify():
            outputs = _classify(head, model, x, label_table(head.texts) if labels is None else labels)
        case Detect():
            outputs = _detect(head, model, x)
        case Regress() | Forecast():
            values = scores(model, x)
            values += _fault(model, x, values, model.n_outputs)
            outputs = {"output": Output(values, TensorProto.FLOAT, model.n_outputs)}
        case _:
            raise EdgeElmError(
                f"A {type(head).__name__} head cannot be exported to ONNX. Try the C header (--c-header)."
            )
    stage, family = model.stages[0], orders_of(model)
    if family and isinstance(stage, WindowFeatures):
        # The cause is the position of the order that stands out, or -1.
        ranks = cause_ranks(stage, family, x)
        is_refused = _fault(model, x, ranks, 1 + len(family.orders)).op("IsNaN")
        position = is_refused.op("Where", 0, ranks.op("ArgMax", axis=1, keepdims=1))
        outputs["cause"] = Output((position - 1).op("Squeeze", [1]), TensorProto.INT64)
    return outputs


def scores(model: Model, x: Tensor) -> Tensor:
    """Return the tensor, [batch, outputs], of what `Model.outputs` gives, with no row refused."""
    head = model.head
    if isinstance(head, Detect):
        return (_through(model.stages, x) - _through(model.front, x)).square() @ head.weight[:, None]
    if isinstance(head, Forecast) and head.recursive:
        return _steps_ahead(head, model, x)
    return _through(model.stages, x)


def monitored_tensors(model: Model, x: Tensor) -> tuple[str, ...]:
    """Return the names of what a monitor reads in a wired graph: the features, and the network's outputs.

    A classifier's are divided by its temperature. Other models than those and detectors have no monitor.
    """
    if isinstance(model.head, Classify):
        return _through(model.front, x).name, _logits(model.head, model, x).name
    if isinstance(model.head, Detect):
        return _through(model.front, x).name, _through(model.stages, x).name
    return ()


def label_table(texts: Sequence[str], as_text: bool = False) -> NDArray[Any]:
    """Return the value of `label` for each class, and last for a refused row: -1 or "" unless that is a class."""
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) and abs(int(text)) < 2**63 for text in texts)
    if whole and not as_text:
        numbers = [int(text) for text in texts]
        return np.array([*numbers, min(*numbers, 0) - 1], dtype=np.int64)
    return np.array([*texts, next("?" * n for n in range(len(texts) + 1) if "?" * n not in texts)])


def _through(stages: Sequence[Stage], x: Tensor) -> Tensor:
    for stage in stages:
        x = emit(stage, x)
    return x


def _logits(head: Classify, model: Model, x: Tensor) -> Tensor:
    tempered = Dense(model.readout.weights / head.temperature, model.readout.bias / head.temperature)
    return _through([*model.stages[:-1], tempered], x)


def _fault(model: Model, x: Tensor, result: Tensor, width: int) -> Tensor:
    """Return [batch, 1]: 0 for a good row, and NaN for one that is refused or so large that `result` overflowed."""
    if isinstance(first := model.stages[0], Encode):
        x = fill_gaps(first, x)
    return result.op("Gemm", np.zeros((width, 1)), x @ np.zeros((model.n_inputs, 1)))


def _classify(head: Classify, model: Model, x: Tensor, labels: NDArray[Any]) -> dict[str, Output]:
    logits = _logits(head, model, x)
    fault = _fault(model, x, logits, head.n_outputs)
    best = logits.op("ArgMax", axis=1, keepdims=1)
    index = fault.op("IsNaN").op("Where", head.n_outputs, best)
    label = x.graph.const(labels).take(index.op("Squeeze", [1]))
    return {
        "label": Output(label, TensorProto.STRING if labels.dtype.kind == "U" else TensorProto.INT64),
        "probabilities": Output(logits.op("Softmax", axis=1) + fault, TensorProto.FLOAT, head.n_outputs),
    }


def _detect(head: Detect, model: Model, x: Tensor) -> dict[str, Output]:
    score = scores(model, x)
    score = (score + _fault(model, x, score, 1)).op("Squeeze", [1])
    above = score.op("Greater", float(head.threshold)).op("Cast", to=TensorProto.INT64)
    anomaly = score.op("IsNaN").op("Where", -1, above)
    return {"anomaly": Output(anomaly, TensorProto.INT64), "score": Output(score, TensorProto.FLOAT)}


def _steps_ahead(head: Forecast, model: Model, window: Tensor) -> Tensor:
    """Return a recursive forecast. It is unrolled, as many small runtimes have no Loop."""
    n_columns = len(model.inputs.columns)
    samples = [_through(model.stages, window)]
    while len(samples) < head.horizon:
        window = concat(window.between(n_columns, model.n_inputs, 1), samples[-1], axis=1)
        samples.append(_through(model.stages, window))
    steps = concat(*samples, axis=1)
    return steps.take(np.arange(head.horizon) * n_columns, axis=1) if n_columns > 1 else steps
