"""Model -> ONNX and Model -> C. Each back end is loaded on first use, since a device may have neither's libraries."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from edgeelm.errors import UsageError
from edgeelm.files import PathLike, write_file

if TYPE_CHECKING:
    from onnx import ModelProto

    from edgeelm.model import Model

__all__ = ["to_c_header", "to_onnx"]


class Estimator(Protocol):
    def to_model(self) -> "Model": ...


def as_model(source: "Model | Estimator") -> "Model":
    from edgeelm.model import Model

    if isinstance(source, Model):
        return source
    if not hasattr(source, "to_model"):
        raise UsageError(
            f"A {type(source).__name__} cannot be exported. Pass a Model or a fitted edgeelm estimator; "
            "convert a Pipeline with skl2onnx.to_onnx."
        )
    return source.to_model()


def to_onnx(
    model: "Model | Estimator", *, path: PathLike | None = None, plain: bool = False, force: bool = False
) -> "ModelProto":
    """The model as an ONNX graph, also written to `path` if one is given.

    A `plain` one is for other runtimes than onnxruntime: it takes one row, and gives only `scores`.
    A model whose weights float32 cannot carry is refused, unless `force` is set.
    `edgeelm.harness.export_model` does this and checks the result first.
    """
    from edgeelm.export.cancellation import require_float32
    from edgeelm.export.onnx.document import build, build_plain

    model = as_model(model)
    proto = build_plain(model) if plain else build(model)
    require_float32(model, force)
    if path is not None:
        write_file(path, proto.SerializeToString())
    return proto


def to_c_header(
    model: "Model | Estimator",
    name: str | None = None,
    precision: str = "float32",
    *,
    path: PathLike | None = None,
    processors: Collection[str] | None = None,
    force: bool = False,
) -> str:
    """The model as one C header, also written to `path` if one is given.

    `name` starts every symbol. It defaults to the stem of `path`, or else to "model".
    `processors`, such as `load_board(name).processors`, are those whose kernels it holds; by default, all.
    A model whose weights float32 cannot carry is refused, unless `force` is set.
    """
    from edgeelm.export import c
    from edgeelm.export.cancellation import require_float32

    model = as_model(model)
    name = name or ("model" if path is None else c.c_prefix(Path(path).stem))
    header = c.to_c_header(model, name, precision, processors=processors)
    require_float32(model, force)
    if path is not None:
        write_file(path, header)
    return header
