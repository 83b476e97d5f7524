"""One ReLU model as C from edgeelm, emlearn and emx-onnx-cgen. Each source defines `int run(const void *, void *)`.

The peers are given features that are already scaled, so they do a little less work than edgeelm.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import emlearn
import numpy as np
import onnx
from emlearn.net import c_generate_net_loadable
from onnx import helper, numpy_helper
from public_data import rows_of, trained

from edgeelm import Model
from edgeelm.export import to_c_header

EMLEARN_FLAGS = f"-I{emlearn.includedir}"


def satimage() -> tuple[Model, np.ndarray]:
    """The model that the speed targets are set on, and its test rows."""
    model = trained("satimage", "--hidden", 128, "--activation", "relu")
    return model, rows_of("satimage", model)[0]


def edgeelm_source(model: Model, precision: str = "float32") -> str:
    call = "predict_int" if precision == "int" else "predict"
    return to_c_header(model, "m", precision) + f"int run(const void *x, void *y) {{ return m_{call}(x, y); }}\n"


def emlearn_source(model: Model) -> str:
    layers = (model.hidden, model.readout)
    weights, biases = [layer.weights for layer in layers], [layer.bias for layer in layers]
    call = f"net_regress(x, {model.hidden.n_in}, y, {model.n_outputs})"
    network = c_generate_net_loadable(["relu", "identity"], weights, biases, "net")
    return f"{network}\nint run(const void *x, void *y) {{ return {call}; }}\n"


def emx_source(model: Model) -> str:
    arrays = {"W": model.hidden.weights, "b": model.hidden.bias, "B": model.readout.weights, "c": model.readout.bias}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "W", "b"], ["z"]),
            helper.make_node("Relu", ["z"], ["h"]),
            helper.make_node("Gemm", ["h", "B", "c"], ["y"]),
        ],
        "peer",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, model.hidden.n_in])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, model.n_outputs])],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in arrays.items()],
    )
    with tempfile.TemporaryDirectory() as folder:
        proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(proto, Path(folder, "peer.onnx"))
        command = [
            str(Path(sys.executable).with_name("emx-onnx-cgen")),
            "compile",
            "peer.onnx",
            "peer.c",
            "--model-name=model",
        ]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, "peer.c").read_text() + "int run(const void *x, void *y) { model(x, y); return 0; }\n"
