"""The instruments themselves: each board's counter, stack gauge and failures, on programs with known answers."""

import shutil
import sys

import numpy as np
import pytest

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.board_file import board_names, load_board
from edgeelm.files import shipped
from edgeelm.firmware.emulation import check_counter
from edgeelm.firmware.project import DoesNotFitError, run_program
from tests.firmware.installed import installed

COUNTER = {"main.c": (shipped("firmware_stubs") / "common/counter.c").read_text()}
COUNTING = [name for name in board_names() if load_board(name).unit]
FRAMES = """
#include "board.h"
#include "other.h"
#define FRAME(name, size) static int name(const void *in, void *out) \\
    { volatile char bytes[size]; for (int i = 0; i < size; i++) bytes[i] = 1; return bytes[0]; }
FRAME(small, 208)
FRAME(large, 720)
int main(void)
{
    board_measure("large", large, 0, 0);
    board_measure("small", small, 0, 0);
    board_report_int("answer", answer());
    return 0;
}
"""


@pytest.mark.parametrize("name", COUNTING)
def test_the_counter_is_exact_over_many_millions(name):
    board = installed(name)
    short, long = run_program(board, COUNTER, "-DEXTRA_TURNS=5000001").cost("spin").counts
    assert long - short == 5_000_001 * board.loop_cost and 0 < short < 40


@pytest.mark.parametrize("name", board_names())
def test_the_stack_gauge_finds_a_frame_of_known_size(name):
    extra = {"other.h": "int answer(void);", "other.c": "int value = -42; int answer(void) { return value; }"}
    run = run_program(installed(name), {"main.c": FRAMES, **extra})
    assert 208 <= run.cost("small").stack <= 208 + 16
    assert 720 <= run.cost("large").stack <= 720 + 16
    assert run.array("answer", np.int32).tolist() == [[-42]]


@pytest.mark.parametrize("name", board_names())
@pytest.mark.parametrize("body", ["return 1;", "((void (*volatile)(void))0)(); return 0;"])
def test_a_program_that_fails_or_crashes_is_an_error(name, body):
    with pytest.raises(EdgeElmError, match=f"failed on the emulated {name} .*status"):
        run_program(installed(name), {"main.c": f"int main(void) {{ {body} }}"}, time_limit=20)


def test_a_program_that_hangs_is_stopped():
    with pytest.raises(EdgeElmError, match="still running"):
        run_program(installed("cortex-m0"), {"main.c": "int main(void) { for (;;); }"}, time_limit=0.3)


@pytest.mark.parametrize("name", ["cortex-m0", "atmega328p"])
def test_a_program_too_large_to_link_does_not_fit(name):
    with pytest.raises(DoesNotFitError, match=name):
        run_program(installed(name), {"main.c": "volatile char big[20000]; int main(void) { return big[5]; }"})


def test_a_board_is_a_folder_and_a_wrong_counter_is_caught(tmp_path):
    mine = shutil.copytree(installed("cortex-m0").folder, tmp_path / "mine")
    check_counter(run_program(mine, COUNTER))
    settings = mine / "board.toml"
    settings.write_text(settings.read_text().replace("4.096", "4.1"))
    with pytest.raises(EdgeElmError, match=r"The counter of mine gives 199,80. instructions for a loop of 200,000"):
        check_counter(run_program(mine, COUNTER))
    settings.write_text("flsh = 3")
    with pytest.raises(EdgeElmError, match=r"board\.toml.*flsh"):
        load_board(mine)


def test_an_unknown_board_gets_the_list():
    with pytest.raises(UsageError, match="atmega328p, cortex-m0, cortex-m33, cortex-m4f"):
        load_board("stm32")


def test_a_missing_tool_gets_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(
        EdgeElmError,
        match=r"arm-none-eabi-gcc.*pip install .*toolchain.*apt install .*gcc-arm-none-eabi.*qemu-system-arm",
    ):
        run_program("cortex-m0", COUNTER)
