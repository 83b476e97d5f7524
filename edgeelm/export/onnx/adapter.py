"""Teaching skl2onnx to convert edgeelm's estimators and transformers inside a pipeline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types as types
from skl2onnx.common.utils_classifier import get_label_classes

from edgeelm.errors import EdgeElmError
from edgeelm.export.cancellation import require_float32
from edgeelm.export.onnx.chain import label_table, wire
from edgeelm.export.onnx.stages import Graph, Tensor, concat, emit
from edgeelm.model import Classify, Column, Model, Stage
from edgeelm.model.stages import NO_CATEGORY
from edgeelm.wording import names_of, quoted

GAPS = ("", "nan", "None", "<NA>")  # onnxruntime calls str() on the gaps of a data frame
WAY_OUT = "Give to_onnx the data frame that was fitted, such as X[:1], so that each column is an input of its own."
OLDEST_OPSET = 13
AXES_BECAME_AN_INPUT = 18  # in the Reduce operators
TENSOR_TYPES: dict[int, Any] = {
    TensorProto.FLOAT: types.FloatTensorType,
    TensorProto.INT64: types.Int64TensorType,
    TensorProto.STRING: types.StringTensorType,
}


def register(estimator_class: type) -> None:
    """Register a class that has `to_model()`. skl2onnx accepts options only for classes that it knows."""
    alias = f"{estimator_class.__module__}.{estimator_class.__qualname__}".replace(".", "_")
    options = {"zipmap": [True, False, "columns"], "nocl": [True, False]}

    def parser(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        operator = scope.declare_local_operator(alias, model)
        operator.inputs = inputs
        for variable in declare_outputs(scope, model, inputs):
            operator.outputs.append(variable)
        return operator.outputs

    update_registered_converter(estimator_class, alias, keep_shapes, convert, parser=parser, options=options)


def declare_outputs(scope: Any, estimator: Any, inputs: Any) -> list[Any]:
    """Declare the output variables, named as skl2onnx names those of its own estimators."""
    model = estimator.to_model()
    outputs = wire(model, Tensor(Graph(), "input"), _label_table(model))
    doubles = any(isinstance(variable.type, types.DoubleTensorType) for variable in inputs)
    real = types.DoubleTensorType if doubles else types.FloatTensorType
    tensor_types = TENSOR_TYPES | {TensorProto.FLOAT: real}
    declared = {}
    for name, (_, element_type, width) in outputs.items():
        shape = [None, width] if width else [None]
        declared["variable" if name == "output" else name] = tensor_types[element_type](shape)
    if zipmap := _zipmap(scope, estimator, model):
        label = declared["label"]
        if zipmap == "columns":
            probabilities = {name: real([None]) for name in get_label_classes(scope, estimator, node_names=True)}
        else:
            mapping = types.DictionaryType(type(label)([None]), types.FloatTensorType())
            probabilities = {"output_probability": types.SequenceType(mapping)}
        declared = {"output_label": label, **probabilities}
    return [scope.declare_local_variable(name, kind) for name, kind in declared.items()]


def keep_shapes(operator: Any) -> None:
    """Leave the shapes as they are, since `declare_outputs` has set them already."""


def convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes that direct export would give the estimator."""
    if container.target_opset < OLDEST_OPSET:
        raise EdgeElmError(f"edgeelm's estimators need target_opset={OLDEST_OPSET} or later.")
    model = operator.raw_operator.to_model()
    require_float32(model)
    x = _gathered(operator, model.inputs.columns if model.inputs.window == 1 else (), model.n_inputs)
    table = _label_table(model)
    outputs = [output.tensor for output in wire(model, x, table).values()]
    if zipmap := _zipmap(scope, operator.raw_operator, model):
        outputs[1:] = _zipped(outputs[1], table[:-1].tolist(), zipmap)
    for index, variable in enumerate(operator.outputs):
        if isinstance(variable.type, types.DoubleTensorType):
            outputs[index] = outputs[index].op("Cast", to=TensorProto.DOUBLE)
    _copy_nodes(outputs, scope, operator, container)


def stage_converter(stage: Stage) -> Callable[..., None]:
    """Return the converter of a transformer that is one stage."""

    def convert_stage(scope: Any, operator: Any, container: Any) -> None:
        _copy_nodes([emit(stage, _gathered(operator, (), stage.n_in))], scope, operator, container)

    return convert_stage


def _zipmap(scope: Any, estimator: Any, model: Model) -> bool | str:
    return isinstance(model.head, Classify) and scope.get_options(estimator, {"zipmap": True})["zipmap"]


def _label_table(model: Model) -> Any:
    """Return a classifier's table of labels.

    In a Pipeline, text labels stay text and the others become integers, as skl2onnx has it.
    """
    if not isinstance(model.head, Classify):
        return None
    labels = model.head.labels
    as_text = any(isinstance(label, str) or label != int(label) for label in labels)
    return label_table([str(label if as_text else int(label)) for label in labels], as_text)


def _zipped(probabilities: Tensor, labels: list[Any], zipmap: bool | str) -> list[Tensor]:
    if zipmap == "columns":
        return [probabilities.take(i, axis=1) for i in range(len(labels))]
    attribute = "classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"
    return [probabilities.op("ZipMap", op_domain="ai.onnx.ml", **{attribute: labels})]


def _copy_nodes(outputs: list[Tensor], scope: Any, operator: Any, container: Any) -> None:
    """Move the graph of an operator's outputs into skl2onnx's, under names that are unique there."""
    graph = outputs[0].graph
    for name, (op_type, inputs, attributes) in graph.nodes.items():
        if op_type.startswith("Reduce") and "axes" in attributes and container.target_opset >= AXES_BECAME_AN_INPUT:
            graph.nodes[name] = (op_type, (*inputs, graph.const(attributes.pop("axes")).name), attributes)
    names = {name: scope.get_unique_variable_name(f"elm_{name}") for name in (*graph.constants, *graph.nodes)}
    names.update(zip((output.name for output in outputs), operator.output_full_names, strict=True))
    for name, array in graph.constants.items():
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        container.add_initializer(names[name], element_type, array.shape, array.ravel().tolist())
    for name, (op_type, inputs, attributes) in graph.nodes.items():
        node_name = scope.get_unique_operator_name(f"elm_{op_type}")
        container.add_node(op_type, [names.get(x, x) for x in inputs], [names[name]], name=node_name, **attributes)


def _gathered(operator: Any, columns: Sequence[Column], width: int) -> Tensor:
    """Start a graph, and return an operator's inputs in it as one float32 tensor of [batch, width].

    They are in the order of fitting, with texts as their codes. `columns` is empty for windows.
    """
    graph = Graph()
    fitted = getattr(operator.raw_operator, "feature_names_in_", [column.name for column in columns])
    variables = _in_order(list(operator.inputs), list(map(str, fitted)))
    widths = [_width(variable) for variable in variables]
    if None in widths and len(variables) == 1:
        widths = [width]
    if None not in widths and (given := sum(filter(None, widths))) != width:
        raise EdgeElmError(f"The estimator was fitted to {width} columns, but the graph gives it {given}. {WAY_OUT}")
    if not any(column.categories for column in columns):
        parts = [Tensor(graph, variable.full_name).op("Cast", to=TensorProto.FLOAT) for variable in variables]
    elif None in widths:
        raise EdgeElmError(f"The text columns cannot be found among inputs of unknown width. {WAY_OUT}")
    else:
        places = [(variable, i) for variable, count in zip(variables, widths, strict=True) for i in range(count or 0)]
        parts = [_column(graph, *place, column) for place, column in zip(places, columns, strict=True)]
    return concat(*parts, axis=1) if len(parts) > 1 else parts[0]


def _width(variable: Any) -> int | None:
    shape = variable.type.shape
    return shape[1] if len(shape) == 2 and isinstance(shape[1], int) and shape[1] > 0 else None


def _in_order(variables: list[Any], names: list[str]) -> list[Any]:
    """Return the graph's inputs in the order of fitting.

    They are matched by name if every column has an input of its name, and otherwise taken as they come, unless a name
    speaks against that.
    """
    if any(_width(variable) != 1 for variable in variables):
        return variables
    by_name = {variable.raw_name: variable for variable in variables}
    if names and all(name in by_name for name in names):
        return [by_name[name] for name in names]
    if any(name in by_name and variables[i : i + 1] != [by_name[name]] for i, name in enumerate(names)):
        missing = [name for name in names if name not in by_name]
        raise EdgeElmError(f"The graph has no input for {names_of(missing)}. {WAY_OUT}")
    return variables


def _column(graph: Graph, variable: Any, position: int, column: Column) -> Tensor:
    x = Tensor(graph, variable.full_name)
    if _width(variable) != 1:
        x = x.take([position], axis=1)
    if not column.categories:
        return x.op("Cast", to=TensorProto.FLOAT)
    if not isinstance(variable.type, types.StringTensorType):
        raise EdgeElmError(
            f"Column {quoted(column.name)} was text in fit, but the graph gives it numbers. {WAY_OUT} "
            "Behind another step, encode the text first, with a OneHotEncoder."
        )
    codes = dict.fromkeys(GAPS, np.nan) | {text: float(code) for code, text in enumerate(column.categories)}
    table = {"keys_strings": list(codes), "values_floats": list(codes.values()), "default_float": float(NO_CATEGORY)}
    return x.op("LabelEncoder", op_domain="ai.onnx.ml", op_version=2, **table)
