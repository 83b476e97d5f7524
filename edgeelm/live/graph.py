"""An exported ONNX file as a model: its metadata says what the outputs mean, and onnxruntime computes them."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.export.manifest import MANIFEST_KEY, MANIFEST_MEMBER, Manifest
from edgeelm.files import PathLike
from edgeelm.model import Classify, Floats, Model
from edgeelm.model.file import opened, unpacked
from edgeelm.model.part import FLOAT32_MAX
from edgeelm.runtime.loading import load

EXPORT_AGAIN = "Export it again with: edgeelm export --onnx"
# The numbers of ModelProto.graph, GraphProto.output and ValueInfoProto.name in onnx.proto.
GRAPH_FIELD, OUTPUT_FIELD, NAME_FIELD = 7, 12, 1


def open_model(path: PathLike) -> Model:
    """Open a model file, or an exported ONNX file."""
    if Path(path).suffix.lower() != ".onnx":
        return load(path)
    graph = Graph(Path(path))
    shape = graph.manifest.model
    return GraphModel(**{name: getattr(shape, name) for name in Model.field_types()}, graph=graph)


class Graph:
    """An onnxruntime session that also gives the tensors which the monitor reads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            content = path.read_bytes()
        except OSError as error:
            raise EdgeElmError(f"{path}: cannot read it: {error.strerror}. {EXPORT_AGAIN}") from error
        self._session = self._opened(content)
        self.manifest = self._manifest()
        if inner := self.manifest.tensors:
            self._session = self._opened(content + _more_outputs(inner))
        self.latest: tuple[Floats, ...] = ()  # the features of the last rows, and the network's outputs for them

    def run(self, rows: Floats, widths: dict[str, int]) -> list[Floats]:
        """Return these tensors for some rows. Each must have the width that the metadata implies."""
        with self._runtime_errors():
            windows, context = np.hsplit(rows, [self.manifest.model.inputs.window_size])
            feed = {"input": windows, "context": context} if context.shape[1] else {"input": windows}
            found = self._session.run(list(widths), {name: each.astype(np.float32) for name, each in feed.items()})
            shapes = [(len(rows), width) for width in widths.values()]
            if [each.shape for each in found] != shapes:
                raise ValueError("its graph does not fit its metadata")
            return [each.astype(np.float64) for each in found]

    def _opened(self, content: bytes) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would spin between windows
        options.enable_mem_pattern = False  # it would keep a plan for every size of batch
        options.log_severity_level = 4  # errors arrive as exceptions
        with self._runtime_errors():
            return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def _manifest(self) -> Manifest:
        with self._runtime_errors():
            text = self._session.get_modelmeta().custom_metadata_map.get(MANIFEST_KEY)
            content = text and base64.b64decode(json.loads(text), validate=True)
        if not content:
            raise EdgeElmError(
                f"{self.path}: its metadata does not describe windows and a monitor. It was exported with --plain, by "
                f"an earlier release, or by another tool. {EXPORT_AGAIN}"
            )
        with opened(self.path, "ONNX export", EXPORT_AGAIN, content) as archive:
            return unpacked(archive, MANIFEST_MEMBER, Manifest)

    @contextmanager
    def _runtime_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors share no base class of their own
            cause = " ".join(str(error).split())[:200]
            raise EdgeElmError(f"{self.path}: it is damaged, or no ONNX export ({cause}). {EXPORT_AGAIN}") from error


def _more_outputs(tensors: tuple[str, ...]) -> bytes:
    """Return bytes that, at the end of an ONNX file, make these inner tensors outputs too.

    Protobuf merges messages that follow each other. So the file on disk keeps the outputs that users' programs expect.
    """
    outputs = b"".join(_field(OUTPUT_FIELD, _field(NAME_FIELD, name.encode())) for name in tensors)
    return _field(GRAPH_FIELD, outputs)


def _field(number: int, content: bytes) -> bytes:
    """Encode a protobuf field of fewer than 128 bytes, whose length takes one byte."""
    return bytes([number << 3 | 2, len(content)]) + content


class GraphModel(Model):
    """A model that holds no network, and leaves its features and its network to an ONNX graph."""

    graph: Any = None

    def features(self, rows: Floats) -> Floats:
        """Return the features. One run of the graph gives them and the network's outputs, which `network` hands on."""
        widths = dict(zip(self.graph.manifest.tensors, (self.hidden.n_in, self.readout.n_out), strict=True))
        # A wild sample overflows float32. In float64 it would give a vast value, and so raise the alarm.
        features, outputs = (
            np.nan_to_num(each, nan=FLOAT32_MAX, posinf=FLOAT32_MAX, neginf=-FLOAT32_MAX)
            for each in self.graph.run(rows, widths)
        )
        temperature = self.head.temperature if isinstance(self.head, Classify) else 1  # the graph divides by it
        self.graph.latest = features, outputs * temperature
        return features

    def network(self, features: Floats) -> Floats:
        latest, outputs = self.graph.latest
        assert features is latest, "a graph cannot start from features"
        return outputs

    def outputs(self, data: Any) -> Floats:
        if self.graph.manifest.tensors:
            return super().outputs(data)
        return self.graph.run(self.checked_rows(data), {"output": self.n_outputs})[0]
