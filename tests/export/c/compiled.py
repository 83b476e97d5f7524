"""Compile a header with a small driver, and run rows through it."""

import subprocess
from dataclasses import replace

import numpy as np

from edgeelm.export.c import to_c_header
from tests.support import need

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Wvla", "-Werror"]
SANITIZE = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static %(x_type)s x[%(n_in)d];
    static %(y_type)s y[%(n_out)d];
    if (m_selftest()) return 3;
    while (fread(x, sizeof x, 1, stdin)) {
        const %(y_type)s result = (%(y_type)s)m_%(function)s(x, y);
        fwrite(&result, sizeof result, 1, stdout);
        fwrite(y, sizeof y, 1, stdout);
    }
    return 0;
}
"""
TYPES = {"float": np.float32, "int16_t": np.int16, "int32_t": np.int32}


def compile_c(folder, sources, flags=("-O1",), compiler="gcc"):
    need(compiler)
    for name, text in sources.items():
        (folder / name).write_text(text, encoding="utf-8")
    language = ["-x", "c++", "-std=c++11"] if compiler.endswith("++") else ["-std=c99"]
    files = [name for name in sources if name.endswith(".c")]
    done = subprocess.run([compiler, *language, *STRICT, *flags, *files, "-o", "out"], cwd=folder, capture_output=True)
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    return folder / "out"


def run(folder, model, rows, precision="float32", function="predict", n_out=None, emulator=(), **options):
    """What the function returns for each row, and what it writes."""
    x_type, y_type = {"predict_int": ("int16_t", "int32_t"), "quantize": ("float", "int16_t")}.get(
        function, ("float", "float")
    )
    n_out = n_out or model.n_outputs
    driver = DRIVER % dict(x_type=x_type, y_type=y_type, n_in=rows.shape[1], n_out=n_out, function=function)
    program = compile_c(folder, {"m.h": to_c_header(model, "m", precision), "main.c": driver}, **options)
    done = subprocess.run([*emulator, program], input=rows.astype(TYPES[x_type]).tobytes(), capture_output=True)
    assert done.returncode == 0, (done.returncode, done.stderr.decode())
    table = np.frombuffer(done.stdout, TYPES[y_type]).reshape(len(rows), 1 + n_out)
    return table[:, 0].astype(int), table[:, 1:]


def with_front(model, inputs, front, rows):
    examples = replace(model.examples, x=rows, y=np.zeros((len(rows), model.examples.y.shape[1])))
    return replace(model, inputs=inputs, stages=(*front, *model.stages[-3:]), examples=examples)
