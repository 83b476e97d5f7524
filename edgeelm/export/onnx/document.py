"""The ONNX file: the graph, its public names and its metadata."""

import json
from typing import Any

from onnx import ModelProto, TensorProto, helper, numpy_helper

from edgeelm import __version__
from edgeelm.export.identity import model_id
from edgeelm.export.onnx.builder import Builder
from edgeelm.export.onnx.chain import wire
from edgeelm.ir import Classify, Model

# The newest pair that onnxruntime 1.15 loads.
IR_VERSION = 8
OPSET = 17

HEAD_METADATA = ("targets", "threshold", "horizon")


def build(model: Model) -> ModelProto:
    builder = Builder()
    outputs = wire(model, builder, "input")
    public = {output.tensor: name for name, output in outputs.items()}
    nodes = [
        helper.make_node(op_type, [public.get(x, x) for x in inputs], [public.get(name, name)], name, **attributes)
        for name, (op_type, inputs, attributes) in builder.nodes.items()
    ]
    graph = helper.make_graph(
        nodes,
        "edgeelm",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["batch", model.n_inputs])],
        [
            helper.make_tensor_value_info(name, out.element_type, ["batch", out.width] if out.width else ["batch"])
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
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in _metadata(model).items()})
    return proto


def _metadata(model: Model) -> dict[str, Any]:
    """Every value is stored as JSON."""
    inputs, head = model.inputs, model.head
    entries = {
        "model_id": model_id(model),
        "task": model.task,
        "columns": [column.name for column in inputs.columns],
        "categories": {column.name: column.categories for column in inputs.columns if column.categories},
        "window": inputs.window,
        "sample_rate": inputs.sample_rate,
        "full_scale": inputs.full_scale,
        "labels": head.texts if isinstance(head, Classify) else None,
        **{key: getattr(head, key, None) for key in HEAD_METADATA},
    }
    return {key: value for key, value in entries.items() if value is not None}
