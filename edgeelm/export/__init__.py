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
    """Return a model as an ONNX graph, without running it. `export_model` also checks the result.

    Parameters
    ----------
    model : Model or estimator
        A model, or a fitted edgeelm estimator.
    path : path, optional
        A file to write the graph to as well.
    plain : bool
        Makes a graph for other runtimes than onnxruntime. It takes one row, and gives only `scores`.
    force : bool
        Exports a model even though float32 cannot carry its weights.

    Examples
    --------
    >>> graph = to_onnx(load("pump.elm"))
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
    """Return a model as one C header, without compiling it. `export_model` also checks the result.

    Parameters
    ----------
    model : Model or estimator
        A model, or a fitted edgeelm estimator.
    name : str, optional
        What starts every symbol. By default it is the stem of `path`, or else "model".
    precision : "float32" or "int"
        The arithmetic of the network.
    path : path, optional
        A file to write the header to as well.
    processors : list of str, optional
        Those whose kernels the header holds, as a `board.toml` names them. By default it holds all.
    force : bool
        Exports a model even though float32 cannot carry its weights.

    Examples
    --------
    >>> "pump_predict_int" in to_c_header(load("pump.elm"), "pump", "int")
    True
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
