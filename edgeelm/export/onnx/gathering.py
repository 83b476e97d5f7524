"""The tensors that skl2onnx hands to a step, as the one float32 tensor that its nodes take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx.common.data_types import StringTensorType

from edgeelm.errors import EdgeElmError
from edgeelm.export.onnx.builder import Builder
from edgeelm.ir import Column
from edgeelm.ir.stages import NO_CATEGORY
from edgeelm.wording import names_of, quoted

GAPS = ("", "nan", "None", "<NA>")  # onnxruntime calls str() on the gaps of a data frame
WAY_OUT = "Give to_onnx the data frame that was fitted, such as X[:1], so that each column is an input of its own."


def gathered(builder: Builder, operator: Any, columns: Sequence[Column], width: int) -> str:
    """[batch, width], in the order of fitting, with texts as their codes. `columns` is empty for windows."""
    fitted = getattr(operator.raw_operator, "feature_names_in_", [column.name for column in columns])
    variables = _in_order(list(operator.inputs), list(map(str, fitted)))
    widths = [_width(variable) for variable in variables]
    if None in widths and len(variables) == 1:
        widths = [width]
    if None not in widths and (given := sum(filter(None, widths))) != width:
        raise EdgeElmError(f"The estimator was fitted to {width} columns, but the graph gives it {given}. {WAY_OUT}")
    if not any(column.categories for column in columns):
        parts = [builder.op("Cast", variable.full_name, to=TensorProto.FLOAT) for variable in variables]
    elif None in widths:
        raise EdgeElmError(f"The text columns cannot be found among inputs of unknown width. {WAY_OUT}")
    else:
        places = [(variable, i) for variable, count in zip(variables, widths, strict=True) for i in range(count or 0)]
        parts = [_column(builder, *place, column) for place, column in zip(places, columns, strict=True)]
    return builder.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]


def _width(variable: Any) -> int | None:
    shape = variable.type.shape
    return shape[1] if len(shape) == 2 and isinstance(shape[1], int) and shape[1] > 0 else None


def _in_order(variables: list[Any], names: list[str]) -> list[Any]:
    """By name if every column has an input of its name. Otherwise as they come, unless a name speaks against that."""
    if any(_width(variable) != 1 for variable in variables):
        return variables
    by_name = {variable.raw_name: variable for variable in variables}
    if names and all(name in by_name for name in names):
        return [by_name[name] for name in names]
    if any(name in by_name and variables[i : i + 1] != [by_name[name]] for i, name in enumerate(names)):
        missing = [name for name in names if name not in by_name]
        raise EdgeElmError(f"The graph has no input for {names_of(missing)}. {WAY_OUT}")
    return variables


def _column(builder: Builder, variable: Any, position: int, column: Column) -> str:
    x = variable.full_name
    if _width(variable) != 1:
        x = builder.op("Gather", x, builder.const([position]), axis=1)
    if not column.categories:
        return builder.op("Cast", x, to=TensorProto.FLOAT)
    if not isinstance(variable.type, StringTensorType):
        raise EdgeElmError(
            f"Column {quoted(column.name)} was text in fit, but the graph gives it numbers. {WAY_OUT} "
            "Behind another step, encode the text first, with a OneHotEncoder."
        )
    codes = dict.fromkeys(GAPS, np.nan) | {text: float(code) for code, text in enumerate(column.categories)}
    table = {"keys_strings": list(codes), "values_floats": list(codes.values()), "default_float": float(NO_CATEGORY)}
    return builder.op("LabelEncoder", x, op_domain="ai.onnx.ml", op_version=2, **table)
