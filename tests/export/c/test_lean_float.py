import subprocess

import numpy as np
import pytest

from edgeelm.export.c import constant_bytes, to_c_header
from edgeelm.firmware import footprint
from edgeelm.quantize import quantize
from tests.export.c.compiled import SANITIZE, compile_c, model_for, run, table_model
from tests.support import need

LEAN = [*SANITIZE, "-DM_LEAN_FLOAT"]
OPERATE = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    float x[2];
    while (fread(x, sizeof x, 1, stdin)) {
        const float y[] = {m_plus(x[0], x[1]), m_minus(x[0], x[1]), m_times(x[0], x[1]), m_over(x[0], x[1]),
                           m_to_float((int32_t)m_bits(x[0])), m_size(x[0]) < 8e6f ? (float)m_to_int(x[0]) : 0.0f};
        fwrite(y, sizeof y, 1, stdout);
    }
    return 0;
}
"""


def test_the_stand_ins_round_as_the_processor_does(tmp_path):
    rng = np.random.default_rng(0)
    size = (100_000, 2)
    anywhere = rng.choice([-1, 1], size) * 2 ** rng.uniform(-125, 127.9, size)
    ties = (2 * rng.integers(-(2**13), 2**13, size) + 1) * 2.0 ** rng.integers(-14, 14, size)
    cancelling = 101325 + rng.normal(size=size)
    x = np.vstack([anywhere, ties, cancelling, rng.normal(size=size), [[0, 3], [-0.0, 1]]]).astype(np.float32)
    program = compile_c(tmp_path, {"m.h": to_c_header(table_model(), "m", "int"), "main.c": OPERATE}, LEAN)
    y = np.frombuffer(subprocess.run([program], input=x.tobytes(), capture_output=True, check=True).stdout, np.float32)
    a, b = x.T
    with np.errstate(over="ignore"):
        whole = [a.view(np.int32).astype(np.float32), np.trunc(a) * (np.abs(a) < 8e6)]
        expected = np.nan_to_num(np.column_stack([a + b, a - b, a * b, a / b, *whole]))
    expected[np.abs(expected) < np.finfo(np.float32).tiny] = 0
    np.testing.assert_array_equal(y.reshape(-1, 6), expected)


@pytest.mark.parametrize("task", ["table", "recursive"])
def test_predict_gives_the_same_bits_with_them(tmp_path, task):
    model = model_for(task)
    rows = model.examples.x
    np.testing.assert_array_equal(
        run(tmp_path, model, rows, "int", flags=LEAN)[1], run(tmp_path, model, rows, "int")[1]
    )
    _, q = run(tmp_path, model, rows, "int", "quantize", model.hidden.n_in, flags=LEAN)
    np.testing.assert_array_equal(q, quantize(model).quantize(rows))


def test_all_the_code_for_a_cortex_m0_is_under_2_kb():
    need("arm-none-eabi-gcc")
    assert footprint(table_model(), "cortex-m0", "int").flash - constant_bytes(table_model(), "int") < 2048
