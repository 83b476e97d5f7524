"""One emitter for each kind of stage. Every module in this folder is loaded, so a new stage is one new file:

    @emit.register
    def _(stage: MyStage, graph: Graph, x: str) -> str:
        return graph.op("Abs", x)

`x` and the result name float32 tensors of [batch, stage.n_in] and [batch, stage.n_out].
"""

import pkgutil
from functools import singledispatch
from importlib import import_module

from edgeelm.errors import EdgeElmError
from edgeelm.ir import Stage
from edgeelm.ir.activations import Graph


@singledispatch
def emit(stage: Stage, graph: Graph, x: str) -> str:
    raise EdgeElmError(f"A {type(stage).__name__} stage cannot be exported to ONNX. Try the C header (--c-header).")


for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
