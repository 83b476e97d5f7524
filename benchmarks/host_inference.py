"""One row through the float header on this machine, beside onnxruntime, emlearn and emx-onnx-cgen.

    python benchmarks/host_inference.py

Each figure is the best of interleaved rounds over the same test rows. Exits with 1 if a target is missed.
"""

import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from c_peers import EMLEARN_FLAGS, edgeelm_source, emlearn_source, emx_source, satimage
from public_data import table_head, table_row

from edgeelm import Model
from edgeelm.export import to_onnx

ROUNDS = 100
NATIVE = "-O3 -march=native"
# The call goes through a volatile pointer, so that no compiler can share work between rows.
LOOP = """
void run_all(const float *x, int n_in, float *y, int n_out, int n_rows)
{
    int (*volatile call)(const void *, void *) = run;
    for (int i = 0; i < n_rows; i++) call(x + i * n_in, y + i * n_out);
}
"""


def compiled(source: str, command: str, rows: np.ndarray, expected: np.ndarray) -> Callable[[], object]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.c").write_text(source + LOOP)
        subprocess.run([*command.split(), "-shared", "-fPIC", "run.c", "-o", "run.so", "-lm"], cwd=folder, check=True)
        library = ctypes.CDLL(str(Path(folder, "run.so")))
    x, y = rows.astype(np.float32, order="C"), np.zeros(expected.shape, np.float32)

    def run() -> None:
        library.run_all(x.ctypes, x.shape[1], y.ctypes, y.shape[1], len(x))

    run()
    np.testing.assert_allclose(y, expected, atol=1e-3 * expected.std())
    return run


def from_python(model: Model, rows: np.ndarray) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString(), options)
    feeds = [{"input": row[None].astype(np.float32)} for row in rows]
    return lambda: [session.run(None, feed) for feed in feeds]


def main() -> int:
    model, rows = satimage()
    ours, features, expected = edgeelm_source(model), model.features(rows), model.outputs(rows)
    commands = [f"gcc {NATIVE}", f"clang {NATIVE}", "gcc -O2 -mavx2 -mfma", "gcc -O2", "clang -O2"]
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        commands.remove("gcc -O2 -mavx2 -mfma")
    runs = {f"edgeelm, {command}": compiled(ours, command, rows, expected) for command in commands}
    runs["emlearn"] = compiled(emlearn_source(model), f"gcc {NATIVE} {EMLEARN_FLAGS}", features, expected)
    runs["emx-onnx-cgen"] = compiled(emx_source(model), f"gcc {NATIVE}", features, expected)
    runs["onnxruntime from Python"] = from_python(model, rows)
    best = dict.fromkeys(runs, np.inf)
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], (time.perf_counter() - start) / len(rows))
    ratio = {name: seconds / best[f"edgeelm, gcc {NATIVE}"] for name, seconds in best.items()}
    table_head("Code", "µs a row", "Relative")
    for name, seconds in best.items():
        table_row(name, f"{seconds * 1e6:.3f}", f"{ratio[name]:.1f}×")
    targets = {
        "40× faster than onnxruntime": ratio["onnxruntime from Python"] >= 40,
        "10× faster than emlearn": ratio["emlearn"] >= 10,
        "clang within 2× of GCC": ratio[f"edgeelm, clang {NATIVE}"] <= 2,
    }
    for target, met in targets.items():
        print("met:" if met else "MISSED:", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
