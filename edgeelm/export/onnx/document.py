"""The ONNX file: the graph, its public names and its metadata, and the plain form that other runtimes take."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper, shape_inference

from edgeelm import __version__
from edgeelm.export.identity import model_id
from edgeelm.export.manifest import MANIFEST_KEY, manifest_text
from edgeelm.export.onnx.chain import Output, monitored_tensors, scores, wire
from edgeelm.export.onnx.stages import Builder
from edgeelm.model import Classify, Encode, Model

# ---- A graph for one row, rewritten in the operators and forms that most runtimes and vendors' tools take.
#
# `LOWERINGS` has a row for each operator that needs it. It gets the node's inputs and attributes, and adds what stands
# in for the node.


Shape = tuple[int, ...]
MOST_SLICES = 8  # a Gather of no more runs than this becomes slices


class Lowering(Builder):
    """A builder of the plain graph. `shapes` are those of the inputs of the node at hand, and then of its result."""

    shapes: list[Shape]

    def reshaped(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.const(shape))

    def value(self, x: str) -> NDArray[Any]:
        return self.constants[x]


def lowered(source: Builder, shapes: dict[str, Shape], result: str) -> tuple[Builder, str]:
    """Return the nodes and constants that `result` needs, and its new name. `shapes` has that of every tensor."""
    graph = Lowering()
    names = {"input": "input", "context": "context"} | {
        name: graph.const(array) for name, array in source.constants.items()
    }
    for name, (op_type, inputs, attributes) in source.nodes.items():
        graph.shapes, given = [shapes[each] for each in (*inputs, name)], [names[each] for each in inputs]
        lower = LOWERINGS.get(op_type)
        names[name] = lower(graph, *given, **attributes) if lower else graph.op(op_type, *given, **attributes)
    graph.keep_only(names[result])
    return graph, names[result]


def _where(graph: Lowering, condition: str, chosen: str, otherwise: str) -> str:
    if not (mask := graph.value(condition).astype(float)).any():
        return otherwise
    parts = graph.op("Mul", chosen, graph.const(mask)), graph.op("Mul", otherwise, graph.const(1 - mask))
    return graph.op("Add", *parts)


def _equal(graph: Lowering, a: str, b: str) -> str:
    """Return 1.0 where two whole numbers are equal, and otherwise 0.0."""
    return graph.op("Relu", graph.op("Sub", graph.const(1.0), graph.op("Abs", graph.op("Sub", a, b))))


def _gather(graph: Lowering, x: str, positions: str, axis: int) -> str:
    wanted = graph.value(positions).ravel()
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted) != 1) + 1)
    if len(runs) > MOST_SLICES:
        taken = graph.op("Gather", x, graph.const(wanted), axis=axis)
    else:
        slices = [graph.op("Slice", x, *(graph.const([at]) for at in (run[0], run[-1] + 1, axis))) for run in runs]
        taken = _concat(graph, *slices, axis=axis)
    return taken if graph.value(positions).ndim == 1 else graph.reshaped(taken, *graph.shapes[-1])


def _concat(graph: Lowering, *parts: str, axis: int) -> str:
    return graph.op("Concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _reduction(op_type: str) -> Callable[..., str]:
    def lower(graph: Lowering, x: str, axes: list[int], keepdims: int = 1) -> str:
        reduced = graph.op(op_type, x, axes=[axis % len(graph.shapes[0]) for axis in axes], keepdims=1)
        return reduced if keepdims else graph.reshaped(reduced, *graph.shapes[-1])

    return lower


def _add(graph: Lowering, a: str, b: str) -> str:
    """Return a + b, as a subtraction where b is a constant after a product.

    OpenCV 4 fuses a product and a constant into one layer, and can then fail to load it.
    """
    if b in graph.constants and a.startswith("matmul"):
        return graph.op("Sub", a, graph.const(-graph.value(b)))
    return graph.op("Add", a, b)


def _conv(graph: Lowering, *inputs: str, **attributes: Any) -> str:
    return graph.op("Conv", *inputs, kernel_shape=list(graph.shapes[1][2:]), **attributes)


LOWERINGS: dict[str, Callable[..., str]] = {
    "IsNaN": lambda graph, x: graph.const(0.0),  # the caller fills the gaps
    "Where": _where,
    "Equal": _equal,
    "Cast": lambda graph, x, to: x,
    "Gather": _gather,
    "Concat": _concat,
    "Reshape": lambda graph, x, shape: graph.reshaped(x, *graph.shapes[-1]),
    "ReduceMean": _reduction("ReduceMean"),
    "ReduceMax": _reduction("ReduceMax"),
    "Add": _add,
    "Neg": lambda graph, x: graph.op("Mul", x, graph.const(-1.0)),
    "Reciprocal": lambda graph, x: graph.op("Div", graph.const(1.0), x),  # TensorRT 8 has none
    "Conv": _conv,
}


# ---- The ONNX file: the graph, its public names and its metadata.


# The newest pair that onnxruntime 1.15 loads.
IR_VERSION = 8
OPSET = 17
PLAIN_IR_VERSION, PLAIN_OPSET = 7, 13  # the oldest in which our operators have the same form

HEAD_METADATA = ("targets", "threshold", "horizon")


def build(model: Model) -> ModelProto:
    builder = Builder()
    rows = _rows(model, builder)
    outputs = wire(model, builder, rows)
    for_run = {"hop": model.inputs.hop, MANIFEST_KEY: manifest_text(model, monitored_tensors(model, builder, rows))}
    return _document(model, builder, outputs, "batch", _metadata(model) | for_run)


def build_plain(model: Model) -> ModelProto:
    """Return a graph that takes one row and gives its scores, with nothing that a small runtime is likely to lack."""
    builder = Builder()
    result = scores(model, builder, _rows(model, builder))
    draft = _document(model, builder, {result: Output(result, TensorProto.FLOAT, model.n_outputs)}, 1, {})
    inferred = shape_inference.infer_shapes(draft, strict_mode=True).graph
    shapes = {name: array.shape for name, array in builder.constants.items()} | {
        tensor.name: tuple(size.dim_value for size in tensor.type.tensor_type.shape.dim)
        for tensor in (*inferred.input, *inferred.value_info, *inferred.output)
    }
    plain, result = lowered(builder, shapes, result)
    outputs = {"scores": Output(result, TensorProto.FLOAT, model.n_outputs)}
    proto = _document(model, plain, outputs, 1, _metadata(model) | _left_to_the_caller(model))
    proto.ir_version, proto.opset_import[0].version = PLAIN_IR_VERSION, PLAIN_OPSET
    return proto


def _rows(model: Model, builder: Builder) -> str:
    """Return the tensor of the model's rows: the graph's `input`, followed by its `context` if it takes one."""
    return builder.op("Concat", "input", "context", axis=1) if model.inputs.context else "input"


def _document(
    model: Model, builder: Builder, outputs: dict[str, Output], batch: str | int, metadata: dict[str, Any]
) -> ModelProto:
    public = {output.tensor: name for name, output in outputs.items()}
    nodes = [
        helper.make_node(op_type, [public.get(x, x) for x in inputs], [public.get(name, name)], name, **attributes)
        for name, (op_type, inputs, attributes) in builder.nodes.items()
    ]
    widths = {"input": model.inputs.window_size, "context": len(model.inputs.context)}
    graph = helper.make_graph(
        nodes,
        "edgeelm",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, n]) for name, n in widths.items() if n],
        [
            helper.make_tensor_value_info(name, out.element_type, [batch, out.width] if out.width else [batch])
            for name, out in outputs.items()
        ],
        [numpy_helper.from_array(array, name) for name, array in builder.constants.items()],
    )
    units = model.inputs.scale_in_words or "Takes rows in their raw units."
    proto = helper.make_model(
        graph,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="edgeelm",
        producer_version=__version__,
        doc_string=f"Extreme Learning Machine, {model.activation.describe()}. {units}",
    )
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return proto


def _left_to_the_caller(model: Model) -> dict[str, Any]:
    entries: dict[str, Any] = {"temperature": model.head.temperature} if isinstance(model.head, Classify) else {}
    if isinstance(first := model.stages[0], Encode) and model.gaps_allowed.any():
        entries["fill"] = [None if np.isnan(value) else value for value in first.fill.tolist()]
    return entries


def _metadata(model: Model) -> dict[str, Any]:
    """Return the graph's metadata. Every value is stored as JSON."""
    inputs, head = model.inputs, model.head
    entries = {
        "model_id": model_id(model),
        "task": model.task,
        "columns": [column.name for column in inputs.columns],
        "categories": {column.name: column.categories for column in inputs.columns if column.categories},
        "context": [column.name for column in inputs.context] or None,
        "orders": [order.name for order in inputs.orders] or None,
        "window": inputs.window,
        "sample_rate": inputs.sample_rate,
        "full_scale": inputs.full_scale,
        "labels": head.texts if isinstance(head, Classify) else None,
        **{key: getattr(head, key, None) for key in HEAD_METADATA},
    }
    return {key: value for key, value in entries.items() if value is not None}
