"""Each processor's kernels, and a header that holds only one board's."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmError
from edgeelm.export import to_c_header
from edgeelm.export.board_file import board_names
from edgeelm.firmware.project import run_program
from edgeelm.quantize import quantize
from tests.export.c.compiled import extreme_features
from tests.firmware.installed import installed
from tests.signals import families_for, window_model
from tests.support import random_model

SIGNS = {"smlad": "ARM_DSP", "vmladava": "HELIUM", "vmlal_s16": "NEON", "mulsu": "AVR_MUL", "muls ": "THUMB1"}
ROWS = """
#include "board.h"
#include "m.h"
static const %(x)s rows[][%(width)d] = {%(rows)s};
int main(void)
{
    for (size_t n = 0; n < sizeof rows / sizeof rows[0]; n++) {
        %(y)s y[M_N_OUTPUTS];
        m_%(call)s(rows[n], y);
        board_report("y", y, sizeof y);
    }
    return 0;
}
"""
TRAPPING = """
#include "board.h"
#include "m.h"
int16_t q[] __attribute__((aligned(4))) = {0, 1, 2, 3, 4, 5, 6, 7, 8}, *volatile odd = q + 1;
int main(void)
{
    int32_t y[3];
    *(volatile uint32_t *)0xe000ed14 |= 8; /* CCR.UNALIGN_TRP */
    __asm__ volatile("dsb\\n isb");
    m_predict_int(odd, y);
    board_report("y", y, sizeof y);
    return 0;
}
"""
SHAPES = {
    "n_inputs": st.integers(1, 70),
    "runs": st.lists(
        st.tuples(st.sampled_from(["relu", "tanh", "linear"]), st.integers(1, 90)), min_size=1, max_size=2
    ),
    "n_outputs": st.integers(1, 30),
}


def on_board(board, model, precision, rows, flags=""):
    x, y, call = ("int16_t", "int32_t", "predict_int") if precision == "int" else ("float", "float", "predict")
    table = ",\n".join("{" + ",".join(map(str, row)) + "}" for row in rows)
    main = ROWS % {"x": x, "y": y, "call": call, "width": rows.shape[1], "rows": table}
    files = {"main.c": main, "m.h": to_c_header(model, "m", precision)}
    return run_program(installed(board), files, flags).array("y", np.int32 if precision == "int" else np.float32)


@settings(max_examples=5)
@given(**SHAPES, board=st.sampled_from(["cortex-m55", "cortex-m4f", "aarch64"]))
@example(42, [("relu", 101)], 6, "cortex-m55")
@example(44, [("relu", 101)], 19, "cortex-m55")
@example(43, [("relu", 101)], 6, "cortex-m4f")
def test_any_shape_gives_the_same_bits(n_inputs, runs, n_outputs, board):
    model = random_model(n_inputs, runs, n_outputs, "regress")
    q = extreme_features(integer := quantize(model))
    np.testing.assert_array_equal(on_board(board, model, "int", q), integer.predict_int(q))


@settings(max_examples=4)
@given(**SHAPES)
@example(5, [("relu", 48)], 24)
@example(3, [("tanh", 7), ("relu", 20)], 29)
def test_helium_gives_the_floats_for_any_shape(n_inputs, runs, n_outputs):
    model = random_model(n_inputs, runs, n_outputs, "regress")
    rows = model.examples.x[:6]
    np.testing.assert_allclose(on_board("cortex-m55", model, "float32", rows), model.outputs(rows), atol=2e-5)


@pytest.mark.parametrize(("window", "n_channels", "flags"), [(4501, 1, ""), (67, 3, "-ffast-math")])
def test_helium_gives_the_window_features(window, n_channels, flags):
    model = window_model(window, n_channels, "stats,bands,conv", offset=1000.0)
    rows = model.examples.x[[0, 7, 21, 23, 25]]
    np.testing.assert_allclose(on_board("cortex-m55", model, "float32", rows, flags), model.outputs(rows), atol=1e-4)


@pytest.mark.parametrize("name", board_names())
def test_a_boards_header_loses_the_other_kernels_and_nothing_that_the_board_compiles(name):
    board, model = installed(name), window_model(32, 2, families_for(32, 2), share=0.2)
    command = [f"{board.tool_prefix}gcc", *shlex.split(board.flags), "-O2", "-E", "-P", "-xc", "-"]
    for precision in ("float32", "int"):
        whole, cut = (to_c_header(model, "m", precision, processors=kept) for kept in (None, board.processors))
        first, second = (
            subprocess.run(command, input=t.encode(), capture_output=True, check=True) for t in (whole, cut)
        )
        assert first.stdout.split() == second.stdout.split()
    for sign, processor in SIGNS.items():
        assert sign in whole and (sign in cut) == (processor in board.processors)


def test_the_manuals_flag_serves_a_core_that_traps_unaligned_loads():
    model = random_model(8, (("relu", 9),), 3, "regress")
    files = {"main.c": TRAPPING, "m.h": to_c_header(model, "m", "int")}
    with pytest.raises(EdgeElmError, match="hard fault"):
        run_program(installed("cortex-m4f"), files)
    y = run_program("cortex-m4f", files, "-mno-unaligned-access").array("y", np.int32)
    np.testing.assert_array_equal(y, quantize(model).predict_int(np.arange(1, 9)[None]))


def test_export_takes_a_board(cli):
    random_model().save("model.elm")
    cli("export", "--c-header", "--precision", "int", "--board", "cortex-m0")
    text = Path("model.h").read_text("utf-8")
    assert "muls " in text and "smlad" not in text
    # The interface comes before any code or weight.
    interface = text[: re.search(r"^\{|^static const", text, re.MULTILINE).start()]
    assert all(f"model_{call}(" in interface for call in ("predict", "predict_int", "label", "selftest", "dequantize"))
    assert "--c-header" in cli("export", "--onnx", "--board", "cortex-m0", status=2).stderr
