from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm.export.c import to_c_header
from edgeelm.firmware.project import run_program
from edgeelm.model import ACTIVATIONS, Standardize
from edgeelm.quantize import quantize
from tests.export.c.compiled import EVERY_ACTIVATION, SANITIZE, TASKS, compile_c, extreme_features, model_for, run
from tests.firmware.installed import installed
from tests.support import random_model

ON_BOARD = """
#include "board.h"
#include "m.h"
static const int16_t rows[][M_N_FEATURES] BOARD_FLASH = {%s};
int main(void)
{
    int16_t q[1 + M_N_FEATURES]; /* from q + 1, so that it need not start on a word */
    int32_t y[M_N_INT_OUTPUTS];
    for (size_t n = 0; n < sizeof rows / sizeof rows[0]; n++) {
        board_read(q + 1, rows[n], sizeof rows[n]);
        m_predict_int(q + 1, y);
        board_report("y", y, sizeof y);
    }
    board_report_int("selftest", m_selftest());
    return 0;
}
"""


def assert_bit_exact(folder, model, **options):
    integer = quantize(model)
    q = np.vstack([integer.quantize(model.examples.x), extreme_features(integer)])
    results, y = run(folder, model, q, "int", "predict_int", integer.n_int_outputs, **options)
    np.testing.assert_array_equal(y, integer.predict_int(q))
    np.testing.assert_array_equal(results, integer.decide(y))


@pytest.mark.parametrize("task", TASKS)
def test_every_head_is_bit_exact_and_cannot_overflow(tmp_path, task):
    assert_bit_exact(tmp_path, model_for(task), flags=SANITIZE)


@pytest.mark.parametrize("task", TASKS)
def test_predict_wraps_the_integers(tmp_path, task):
    model = model_for(task)
    rows = model.examples.x
    _, y = run(tmp_path, model, rows, "int", compiler="clang++", flags=["-O2", "-DM_PORTABLE"])
    np.testing.assert_allclose(y, quantize(model).outputs(rows), atol=1e-3 if task == "recursive" else 1e-6, rtol=1e-6)
    np.testing.assert_allclose(y, model.outputs(rows), atol=0.02)


@settings(max_examples=6)
@given(
    n_inputs=st.integers(1, 90),
    runs=st.lists(st.tuples(st.sampled_from(sorted(ACTIVATIONS)), st.integers(1, 70)), min_size=1, max_size=3),
    n_outputs=st.integers(1, 12),
)
def test_any_shape_is_bit_exact(tmp_path_factory, n_inputs, runs, n_outputs):
    assert_bit_exact(tmp_path_factory.mktemp("c"), random_model(n_inputs, runs, n_outputs), flags=SANITIZE)


def test_a_layer_too_wide_for_exact_int8_sums_still_cannot_overflow(tmp_path):
    model = random_model(700, (("linear", 3),), 1, "regress")
    hidden = replace(model.hidden, weights=np.sign(model.hidden.weights) / 26)
    assert_bit_exact(tmp_path, replace(model, stages=(model.stages[0], hidden, *model.stages[2:])), flags=SANITIZE)


@pytest.mark.parametrize("flags", [SANITIZE, ["-Ofast"]], ids=["sanitized", "fast-math"])
def test_quantize_rounds_ties_away_from_zero_saturates_and_refuses_nan(tmp_path, flags):
    model = random_model(1)
    model = replace(model, stages=(Standardize([0], [8]), *model.stages[1:]))
    model = replace(model, examples=replace(model.examples, x=[[32767 / 32]], y=[[0]]))
    assert quantize(model).input_scale == 1
    counts = np.array([0, 0.49, 0.5, -0.5, 1.5, -2.5, 32766.5, 32768, -1e9, 2.4e39, -2.4e39, np.nan, np.inf])[:, None]
    results, q = run(tmp_path, model, counts / 8, "int", "quantize", 1, flags=flags)
    expected = [0, 0, 1, -1, 2, -3, 32767, 32767, -32767, 32767, -32767]
    assert q[:-2, 0].tolist() == quantize(model).quantize(counts[:-2] / 8)[:, 0].tolist() == expected
    assert results.tolist() == [0] * 11 + [-1, -1]


def test_integer_contributions_match_the_float_ones(tmp_path):
    model = model_for("anomaly")
    _, shares = run(tmp_path, model, model.examples.x, "int", "contributions", 7)
    np.testing.assert_allclose(shares, model.head.contributions(model, model.examples.x), atol=0.01)


def test_predict_int_needs_no_floating_point(tmp_path):
    source = '#include "m.h"\nint f(const int16_t *q, int32_t *y) { return m_predict_int(q, y); }'
    files = {"m.h": to_c_header(model_for("anomaly"), "m", "int"), "f.c": source}
    image = compile_c(tmp_path, files, ["-c", "-O2", "-mcpu=cortex-m0", "-mthumb"], "arm-none-eabi-gcc")
    assert b"__aeabi_f" not in image.read_bytes() and b"__aeabi_l" not in image.read_bytes()


@pytest.mark.parametrize(
    "board", ["cortex-m4f", "cortex-m55", "cortex-m0", "rv32imc", "atmega328p", "aarch64", "armv7"]
)
@pytest.mark.parametrize(
    ("shape", "flags"),
    [((7, EVERY_ACTIVATION, 1, "anomaly"), "-Os"), ((47, (("relu", 70), ("linear", 20)), 5), "-O2"), ((2,), "-O0")],
    ids=["small", "unrolled", "unoptimised"],
)
def test_each_processors_own_instructions_give_the_same_bits(board, shape, flags):
    installed(board)
    model = random_model(*shape)
    integer = quantize(model)
    q = np.vstack([integer.quantize(model.examples.x[:8]), extreme_features(integer)])
    rows = ",\n".join("{" + ",".join(map(str, row)) + "}" for row in q)
    done = run_program(board, {"main.c": ON_BOARD % rows, "m.h": to_c_header(model, "m", "int")}, flags)
    np.testing.assert_array_equal(done.array("y", np.int32), integer.predict_int(q))
    assert done.array("selftest", np.int32).tolist() == [[0]]


def test_biases_that_need_32_bits_are_bit_exact(tmp_path):
    model = random_model(4, (("relu", 40),), 1, "regress")
    hidden = replace(model.hidden, weights=model.hidden.weights * np.where(np.arange(40), 1, 1e-5))
    assert_bit_exact(tmp_path, replace(model, stages=(model.stages[0], hidden, *model.stages[2:])), flags=SANITIZE)
    assert "const int32_t m_b[" in (tmp_path / "m.h").read_text()
