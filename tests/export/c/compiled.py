"""Compile a header with a small driver, and run rows through it."""

import subprocess
from dataclasses import replace

import numpy as np

from edgeelm.export.c import to_c_header
from edgeelm.model import ACTIVATIONS, Column, Compress, Encode, Examples, Forecast, Inputs, Model, Standardize
from tests.support import float32, need, random_model

EVERY_ACTIVATION = tuple((name, 3) for name in ACTIVATIONS)
TASKS = ["classify", "regress", "anomaly", "forecast", "recursive", "table"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Wvla", "-Werror"]
SANITIZE = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static %(x_type)s x[%(n_in)d];
    static %(y_type)s y[%(n_out)d];
    static float spare[M_N_INPUTS];
    if (m_selftest() || m_selftest_in(spare)) return 3;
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
    driver = DRIVER % {"x_type": x_type, "y_type": y_type, "n_in": rows.shape[1], "n_out": n_out, "function": function}
    program = compile_c(folder, {"m.h": to_c_header(model, "m", precision), "main.c": driver}, **options)
    done = subprocess.run([*emulator, program], input=rows.astype(TYPES[x_type]).tobytes(), capture_output=True)
    assert done.returncode == 0, (done.returncode, done.stderr.decode())
    table = np.frombuffer(done.stdout, TYPES[y_type]).reshape(len(rows), 1 + n_out)
    return table[:, 0].astype(int), table[:, 1:]


def with_front(model, inputs, front, rows):
    examples = replace(model.examples, x=rows, y=np.zeros((len(rows), model.examples.y.shape[1])))
    return replace(model, inputs=inputs, stages=(*front, *model.stages[-3:]), examples=examples)


def table_model(runs=(("relu", 9), ("tanh", 4))):
    """A number with gaps, a text column with gaps, an unused input and a plain number, through every front stage."""
    rng = np.random.default_rng(1)
    rows = float32(np.column_stack([rng.normal(5, 2, 99), rng.integers(-1, 3, 99), *rng.standard_cauchy((2, 99))]))
    rows[::7, 0] = rows[::5, 1] = np.nan
    inputs = Inputs((Column("flow"), Column("state", ("off", "idle", "on")), Column("unused"), Column("shock")))
    front = (
        Encode([5.25, -1, np.nan, np.nan], [0, 1, 1, 1, 3], [-1, 0, 1, 2, -1]),
        Standardize([5, 0.25, 0.25, 0.25, 0], [0.5, 2, 2, 2, 1]),
        Compress([0, 0, 0, 0, 0.25]),
    )
    return with_front(random_model(5, runs), inputs, front, rows)


def recursive_forecaster():
    """Three lags of two columns, four steps ahead."""
    model = random_model(6, (("tanh", 7), ("linear", 2)), 2, "regress")
    inputs = Inputs((Column("level"), Column("rain")), "series", 3)
    stages = (Standardize(np.zeros(6), np.ones(6)), *model.stages[1:])
    rows = float32(np.random.default_rng(2).normal(size=(50, 6)))
    return Model(inputs, stages, Forecast(4, 1.0, recursive=True), Examples(rows, rows[:, :4]))


def model_for(task):
    if task == "recursive":
        return recursive_forecaster()
    return table_model() if task == "table" else random_model(7, EVERY_ACTIVATION, 3, task)


def extreme_features(integer):
    """Random int16 rows, and those that drive each neuron furthest in either direction."""
    signs = integer.hidden.weights.T[:24] > 0
    noise = np.random.default_rng(0).integers(-32768, 32768, (8, signs.shape[1]))
    return np.vstack([np.where(signs, 32767, -32768), np.where(signs, -32768, 32767), noise, noise >> 4, 0 * noise[:1]])
