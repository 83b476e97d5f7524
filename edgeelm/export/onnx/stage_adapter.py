"""Teaches skl2onnx a transformer that is one stage."""

from collections.abc import Callable
from typing import Any

from edgeelm.export.onnx.adapter import copy_nodes
from edgeelm.export.onnx.builder import Builder
from edgeelm.export.onnx.emitters import emit
from edgeelm.export.onnx.gathering import gathered
from edgeelm.ir import Stage


def stage_converter(stage: Stage) -> Callable[..., None]:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        builder = Builder()
        x = gathered(builder, operator, (), stage.n_in)
        copy_nodes(builder, {emit(stage, builder, x): operator.outputs[0].full_name}, scope, container)

    return convert
