"""The monitor on emulated boards."""

import subprocess

import numpy as np
import pytest

from edgeelm.errors import EdgeElmError
from edgeelm.export.c import to_c_header
from edgeelm.firmware import build_firmware
from edgeelm.firmware.project import run_program
from edgeelm.quantize import quantize
from edgeelm.runtime.steady import SENSOR_FAULT, Steady
from tests.firmware.installed import installed
from tests.service import case

MAIN = """
#include "board.h"
#include "m.h"
static const int16_t rows[][M_N_INPUTS] BOARD_FLASH = {%s};
int main(void)
{
    static m_monitor monitor;
    static int16_t x[M_N_INPUTS];
    for (size_t row = 0; row < sizeof rows / sizeof x; row++) {
        board_read(x, rows[row], sizeof x);
        const int32_t decision = m_monitor_step_i16(&monitor, x);
        board_report("decisions", &decision, sizeof decision);
    }
    return 0;
}
"""


@pytest.mark.parametrize(
    ("board", "name"),
    [
        ("cortex-m0", "windows detector"),
        ("atmega328p", "windows detector"),
        ("atmega328p", "windows classifier"),
        ("rv32imc", "windows classifier"),
    ],
)
def test_from_counts_a_board_decides_exactly_as_python_does(board, name):
    model, rows = case(name)
    integer, rows = quantize(model), rows[np.r_[55:70, 112:140, 157:162, 186:192, 235:262]]
    table = ", ".join(f"{{{', '.join(map(str, row))}}}" for row in integer.front.scale.apply(rows))
    run = run_program(installed(board), {"m.h": to_c_header(model, "m", "int"), "main.c": MAIN % table})
    wanted = Steady(integer).step(rows)
    assert {0, 1, SENSOR_FAULT} <= set(wanted) and np.array_equal(run.array("decisions", np.int32)[:, 0], wanted)


def test_the_application_of_counts_links_the_monitor_and_no_floating_point(tmp_path):
    firmware = build_firmware(case("windows classifier")[0], installed("cortex-m0"), "int", tmp_path)
    assert firmware.calls["monitor_step_i16"].flash > firmware.calls["predict_i16"].flash
    application = tmp_path / "application.c"  # this model's gain is a guess, which the user has to confirm
    application.write_text("#define MODEL_COUNTS_CONVERTED\n" + application.read_text("utf-8"), "utf-8")
    subprocess.run(["make", "-s", "application.elf"], cwd=tmp_path, check=True)
    symbols = subprocess.check_output(["arm-none-eabi-nm", "application.elf"], cwd=tmp_path, text=True)
    assert "model_class_mean" in symbols and "__aeabi_f" not in symbols


def test_firmware_refuses_a_board_that_decides_otherwise(monkeypatch):
    assess = Steady.assess

    def contrary(monitor, rows):
        found = assess(monitor, rows)
        return found._replace(result=1 - found.result)

    monkeypatch.setattr(Steady, "assess", contrary)
    with pytest.raises(EdgeElmError, match="monitor_step decides otherwise than Python"):
        build_firmware(case("rows detector")[0], installed("cortex-m4f"))
