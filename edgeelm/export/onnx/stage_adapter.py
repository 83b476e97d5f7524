"""Teaches skl2onnx a transformer that is one stage."""

from collections.abc import Callable
from typing import Any

from onnx import TensorProto

from edgeelm.export.onnx.adapter import copy_nodes
from edgeelm.export.onnx.builder import Builder
from edgeelm.export.onnx.emitters import emit
from edgeelm.ir import Stage


def stage_converter(stage: Stage) -> Callable[..., None]:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        builder = Builder()
        x = builder.op("Cast", operator.inputs[0].full_name, to=TensorProto.FLOAT)
        copy_nodes(builder, {emit(stage, builder, x): operator.outputs[0].full_name}, scope, container)

    return convert
