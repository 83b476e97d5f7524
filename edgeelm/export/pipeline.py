"""What makes an estimator convertible by plain `skl2onnx.to_onnx`, alone or inside a Pipeline."""

from collections.abc import Callable
from typing import Any


class ConvertsToOnnx:
    """A mixin for estimators that have `to_model()`. skl2onnx looks for these three methods; only they load it."""

    def onnx_parser(self) -> Callable[..., Any]:
        from edgeelm.export.onnx import adapter

        adapter.register(type(self))
        return lambda scope, inputs: adapter.declare_outputs(scope, self, inputs)

    def onnx_shape_calculator(self) -> Callable[..., None]:
        from edgeelm.export.onnx import adapter

        return adapter.keep_shapes

    def onnx_converter(self) -> Callable[..., None]:
        from edgeelm.export.onnx import adapter

        return adapter.convert
