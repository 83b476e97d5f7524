"""The ONNX file in the onnxruntime that a Raspberry Pi would install, under qemu-aarch64.

pip install --no-deps --only-binary :all: --platform manylinux_2_28_aarch64 --target FOLDER onnxruntime
EDGEELM_ONNXRUNTIME_AARCH64=FOLDER pytest tests/firmware/test_onnx_on_aarch64.py
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgeelm.export import to_onnx
from edgeelm.harness.checking import answers_of_session
from edgeelm.harness.parity import compare
from edgeelm.harness.reference import Reference
from tests.export.models import HOLDING, labelled
from tests.support import need

VARIABLE = "EDGEELM_ONNXRUNTIME_AARCH64"
# onnxruntime picks its kernels from this file, and under qemu-user would otherwise read the PC's.
PI_4_CORE = """processor\t: {}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    if not os.environ.get(VARIABLE):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{VARIABLE} does not name an unpacked aarch64 wheel")
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    (library,) = Path(os.environ[VARIABLE]).resolve().rglob("libonnxruntime.so*")
    root = tmp_path_factory.mktemp("pi")
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    (root / "libonnxruntime.so.1").symlink_to(library)
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("".join(PI_4_CORE.format(core) for core in range(os.cpu_count())))
    source = Path(__file__).with_name("run_onnx.c")
    build = ["aarch64-linux-gnu-gcc", "-std=gnu99", source, library, f"-Wl,-rpath,{root}", "-o", root / "run"]
    subprocess.run(build, check=True)
    return ["qemu-aarch64", "-cpu", "cortex-a72", "-L", root, root / "run"]


@pytest.mark.parametrize(
    ("model", "outputs"),
    [
        (labelled([3, 7, 42]), {"label": np.int64, "probabilities": np.float32}),
        (HOLDING["forecast"](), {"output": np.float32}),
        (HOLDING["detect"](), {"anomaly": np.int64, "score": np.float32}),
    ],
    ids=["classifier", "forecaster", "detector"],
)
def test_the_graph_agrees_with_the_model(runner, tmp_path, model, outputs):
    to_onnx(model, path=tmp_path / "m.onnx")
    reference = Reference.of(model)
    rows = np.vstack([reference.x, np.full_like(reference.x[:1], np.inf)])
    layout = np.dtype(
        [(name, kind, len(rows) * (model.n_outputs if kind is np.float32 else 1)) for name, kind in outputs.items()]
    )
    wanted = [str(word) for name in outputs for word in (name, layout[name].itemsize)]
    command = [*runner, tmp_path / "m.onnx", *map(str, rows.shape), *wanted]
    (result,) = np.frombuffer(subprocess.check_output(command, input=rows.tobytes()), layout)
    assert compare(reference, answers_of_session({name: result[name] for name in outputs}, reference)).problems == []
