"""The ONNX file: the graph, its public names and its metadata, and the plain form that other runtimes take."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper, shape_inference

from edgeelm import __version__
from edgeelm.export.identity import model_id
from edgeelm.export.manifest import MANIFEST_KEY, manifest_text
from edgeelm.export.onnx.chain import Output, monitored_tensors, scores, wire
from edgeelm.export.onnx.stages import Graph, Tensor, concat
from edgeelm.model import Classify, Encode, Ints, Model

# The newest pair that onnxruntime 1.15 loads.
IR_VERSION = 8
OPSET = 17
PLAIN_IR_VERSION, PLAIN_OPSET = 7, 13  # the oldest in which our operators have the same form
MOST_SLICES = 8  # in a plain graph, a Gather of no more runs than this becomes slices

Shape = tuple[int, ...]


def build(model: Model) -> ModelProto:
    """Return the graph that onnxruntime runs, which takes a batch of rows and gives their answers."""
    rows = _rows(model)
    outputs = wire(model, rows)
    for_run = {"hop": model.inputs.hop, MANIFEST_KEY: manifest_text(model, monitored_tensors(model, rows))}
    return _document(model, rows.graph, outputs, "batch", _metadata(model) | for_run)


def build_plain(model: Model) -> ModelProto:
    """Return a graph that takes one row and gives its scores, with nothing that a small runtime is likely to lack."""
    result = scores(model, _rows(model))
    source = result.graph
    draft = _document(model, source, {result.name: Output(result, TensorProto.FLOAT, model.n_outputs)}, 1, {})
    inferred = shape_inference.infer_shapes(draft, strict_mode=True).graph
    shapes = {name: array.shape for name, array in source.constants.items()}
    for tensor in (*inferred.input, *inferred.value_info, *inferred.output):
        shapes[tensor.name] = tuple(size.dim_value for size in tensor.type.tensor_type.shape.dim)

    plain = Graph()
    tensors = {name: Tensor(plain, name) for name in ("input", "context")}
    tensors |= {name: plain.const(array) for name, array in source.constants.items()}
    for name, (op_type, inputs, attributes) in source.nodes.items():
        given = [tensors[each] for each in inputs]
        tensors[name] = _lowered(op_type, given, attributes, shapes[inputs[0]], shapes[name])
    result = tensors[result.name]
    _keep_only(result)
    outputs = {"scores": Output(result, TensorProto.FLOAT, model.n_outputs)}
    proto = _document(model, plain, outputs, 1, _metadata(model) | _left_to_the_caller(model))
    proto.ir_version, proto.opset_import[0].version = PLAIN_IR_VERSION, PLAIN_OPSET
    return proto


def _lowered(op_type: str, inputs: list[Tensor], attributes: dict[str, Any], given: Shape, result: Shape) -> Tensor:
    """Return what stands in for a node, in the operators and forms that most runtimes and vendors' tools take.

    `given` is the shape of its first input, and `result` that of its output.
    """
    graph, constants = inputs[0].graph, inputs[0].graph.constants
    match op_type, inputs:
        case "IsNaN", _:
            return graph.const(0.0)  # the caller fills the gaps
        case "Where", [condition, chosen, otherwise]:
            mask = constants[condition.name].astype(float)
            return chosen * mask + otherwise * (1 - mask) if mask.any() else otherwise
        case "Equal", [a, b]:  # of whole numbers, as 1.0 or 0.0
            return (graph.const(1.0) - (a - b).abs()).relu()
        case "Cast" | "Concat", [x]:
            return x
        case "Gather", [x, positions]:
            taken = _gathered(x, constants[positions.name].ravel(), attributes["axis"])
            return taken if constants[positions.name].ndim == 1 else taken.reshape(*result)
        case "Reshape", [x, _]:
            return x.reshape(*result)
        case "ReduceMean" | "ReduceMax", [x]:
            reduced = x.op(op_type, axes=[axis % len(given) for axis in attributes["axes"]], keepdims=1)
            return reduced if attributes.get("keepdims", 1) else reduced.reshape(*result)
        case "Add", [a, b] if b.name in constants and a.name.startswith("matmul"):
            # OpenCV 4 fuses a product and an added constant into one layer, and can then fail to load it.
            return a - (-constants[b.name])
        case "Neg", [x]:
            return x * -1.0
        case "Reciprocal", [x]:  # TensorRT 8 has none
            return graph.const(1.0) / x
        case "Conv", [_, kernels, *_]:
            attributes = {"kernel_shape": list(constants[kernels.name].shape[2:]), **attributes}
    return graph.op(op_type, *inputs, **attributes)


def _gathered(x: Tensor, positions: Ints, axis: int) -> Tensor:
    runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
    if len(runs) > MOST_SLICES:
        return x.take(positions, axis=axis)
    slices = [x.between(run[0], run[-1] + 1, axis) for run in runs]
    return concat(*slices, axis=axis) if len(slices) > 1 else slices[0]


def _keep_only(result: Tensor) -> None:
    """Drop from its graph whatever `result` does not depend on. Nothing can be added afterwards."""
    graph, needed = result.graph, {result.name}
    for name, (_, inputs, _) in reversed(graph.nodes.items()):
        needed.update(inputs if name in needed else ())
    graph.nodes = {name: node for name, node in graph.nodes.items() if name in needed}
    graph.constants = {name: array for name, array in graph.constants.items() if name in needed}


def _rows(model: Model) -> Tensor:
    """Start a graph, and return the model's rows in it: its `input`, followed by its `context` if it takes one."""
    rows = Tensor(Graph(), "input")
    return concat(rows, Tensor(rows.graph, "context"), axis=1) if model.inputs.context else rows


def _document(
    model: Model, source: Graph, outputs: dict[str, Output], batch: str | int, metadata: dict[str, Any]
) -> ModelProto:
    public = {output.tensor.name: name for name, output in outputs.items()}
    nodes = [
        helper.make_node(op_type, [public.get(x, x) for x in inputs], [public.get(name, name)], name, **attributes)
        for name, (op_type, inputs, attributes) in source.nodes.items()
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
        [numpy_helper.from_array(array, name) for name, array in source.constants.items()],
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
        **{key: getattr(head, key, None) for key in ("targets", "threshold", "horizon")},
    }
    return {key: value for key, value in entries.items() if value is not None}
