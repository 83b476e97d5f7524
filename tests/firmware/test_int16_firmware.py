"""NAME_predict_i16 on every board: its own kernels, no floating point, and the programs that use it."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edgeelm.export import to_c_header
from edgeelm.export.board_file import board_names
from edgeelm.export.examples import example_for
from edgeelm.firmware import build_firmware
from edgeelm.firmware.project import run_program
from edgeelm.harness.c_protocol import Reports, read_answers
from edgeelm.harness.parity import compare
from edgeelm.harness.reference import Reference
from edgeelm.quantize import quantize
from tests.export.c.compiled import SANITIZE, compile_c
from tests.firmware.installed import installed
from tests.signals import counting_model, hostile_counts

PROGRAM = """
#include "board.h"
#include "m.h"
static const int16_t rows[][M_N_INPUTS] BOARD_FLASH = {%s};
int main(void)
{
    static int16_t buffer[M_N_INPUTS + 1], q[M_N_FEATURES];
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
        int16_t *x = buffer + row %% 2; /* a window need not start on a word */
        board_read(x, rows[row], sizeof *rows);
        m_quantize_i16(x, q);
        board_report("q", q, sizeof q);
    }
    return 0;
}
"""
SOFT_FLOAT = re.compile(r"__aeabi_(?:[fd]|u?[il]2[fd])\w*|__\w+[sd]f[23i]?\b|__fix\w*|__float\w*|__fp_\w+")


@pytest.mark.parametrize("name", board_names())
def test_every_boards_kernels_are_bit_exact_on_hostile_windows(name):
    board, small = installed(name), name == "atmega328p"
    if small:
        models = [counting_model(30, 2, share=0.2, features="stats,ranges,slices,counts,correlations,conv")]
        models.append(counting_model(32, 1, "bands,spectrogram,envelope"))
    else:
        models = [counting_model(512, 1, share=0.5), counting_model(67, 2, share=0.5)][:: 1 if "m4f" in name else 2]
    for model in models:
        counts = np.vstack([model.examples.x[:3], hostile_counts(model.inputs)]).astype(int)
        rows = ", ".join("{" + ",".join(map(str, row)) + "}" for row in counts)
        run = run_program(board, {"m.h": to_c_header(model, "m", "int"), "main.c": PROGRAM % rows})
        np.testing.assert_array_equal(run.array("q", np.int16), quantize(model).quantize_i16(counts))


@pytest.mark.parametrize(("name", "task"), [("atmega328p", "anomaly"), ("cortex-m0", "regress")])
def test_the_application_links_no_floating_point(name, task, tmp_path):
    board = installed(name)
    model = counting_model(128, 6, "stats", task, share=0.2)  # as floats, more than an Uno's RAM
    firmware = build_firmware(model, board, "int", tmp_path)
    assert firmware.parity.passed and firmware.parity.i16_bit_exact and "selftest_i16" in firmware.calls
    assert ("predict" in firmware.calls) == (name != "atmega328p") and firmware.input_bytes > 2 * model.n_inputs
    subprocess.run(["make", "-s", "application.elf"], cwd=tmp_path, check=True)
    for image in {"application", "predict_i16", "selftest_i16", "selftest", "predict"} & {
        *firmware.calls,
        "application",
    }:
        symbols = subprocess.check_output([f"{board.tool_prefix}nm", tmp_path / f"{image}.elf"], text=True)
        assert bool(SOFT_FLOAT.search(symbols)) == (image == "predict"), image


def test_one_wrong_bit_fails_parity():
    reference = Reference.of(counting_model(16, 1, "stats"), "int")
    for flip, passes in ((0, True), (1, False)):
        answers = reference.i16_answers.copy()
        answers[3, 1] ^= flip
        reports = Reports("".join(f"i16_answers {row.tobytes().hex()}\n" for row in answers))
        assert compare(reference, read_answers(reports, reference)).passed == passes


def test_a_damaged_constant_fails_the_selftest(tmp_path):
    header = to_c_header(counting_model(64, 1, "bands"), "m", "int")
    damaged = re.sub(r"(m_taper_i16\[\d+\].*\n[^\n]*\n)", lambda found: found[1].replace(" 20,", " 2000,"), header)
    assert damaged != header
    main = '#include "m.h"\nint main(void) { static int16_t x[M_N_INPUTS]; return m_selftest() + m_selftest_i16(x); }'
    assert subprocess.run([compile_c(tmp_path, {"m.h": damaged, "main.c": main})]).returncode == 2


@pytest.mark.parametrize("precision", ["int", "float32"])
def test_a_clip_starts_when_the_signal_leaves_its_rest_level(precision, tmp_path):
    model = counting_model(16, 1, "stats")
    model = replace(model, inputs=replace(model.inputs, clips=True))
    source = example_for(replace(model, monitored=False), "application.c", "m", precision == "int")
    signal = (
        "static int n; values[0] = (reading)(n == 30 || n == 100 ? 3000 + n : 2000 + n % 3); if (n++ > 150) exit(0)"
    )
    source = source.replace("values[i] = adc;", f"{{ (void)adc; {signal}; }}")
    source = source.replace("wait_for_reading(void)\n{", "wait_for_reading(void)\n{ on_sample();")
    source = source.replace("actuator = actuator +", 'printf("%d ", (int)queue.stream.x[0]); actuator = actuator +')
    files = {"m.h": to_c_header(model, "m", precision), "main.c": "#include <stdio.h>\n#include <stdlib.h>\n" + source}
    assert subprocess.check_output([compile_c(tmp_path, files, SANITIZE)], text=True).split() == ["3030", "3100"]
