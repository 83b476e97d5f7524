"""The `toolchain` extra, with nothing on the PATH."""

import json

import numpy as np
import pytest

from edgeelm.errors import EdgeElmError
from edgeelm.export.board_file import board_names, load_board
from edgeelm.firmware import build_firmware, footprint
from edgeelm.firmware.project import DoesNotFitError, run_program
from edgeelm.firmware.toolchains import image_size
from edgeelm.harness.tools import run_tool
from tests.export.c.compiled import table_model
from tests.firmware.installed import installed
from tests.support import need_packages

BOARDS = [name for name in board_names() if load_board(name).unicorn_cpu]
# Narrow and wide instructions, and one that its condition skips.
FIVE_A_TURN = r"""
#include "board.h"
static int turn(const void *in, void *out)
{
    uint32_t turns = (uintptr_t)in;
    __asm__ volatile("1: cmp %0, #0\n it eq\n moveq %0, #9\n subs.w %0, %0, #1\n bne 1b" : "+l"(turns) : : "cc");
    return 0;
}
int main(void) { return board_measure("n", turn, (void *)1, 0) + board_measure("n", turn, (void *)1001, 0); }
"""


@pytest.fixture
def bare(monkeypatch):
    need_packages("ziglang", "unicorn")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)


@pytest.mark.parametrize(("name", "precision"), list(zip(BOARDS, ["int", "float32", "int", "float32"], strict=True)))
def test_a_trial_passes_within_its_footprint(bare, name, precision):
    firmware = build_firmware(table_model(), name, precision, brief=True)
    linked, call = footprint(table_model(), name, precision), firmware.calls["predict"]
    assert firmware.parity.passed and firmware.compiler.startswith("Clang") and "Unicorn" in firmware.description
    assert call.flash == linked.flash and 0 < call.stack <= linked.stack <= call.stack + 128 and call.mean_count > 100


def test_every_instruction_counts_once(bare):
    short, long = run_program("cortex-m4f", {"main.c": FIVE_A_TURN}).cost("n").counts
    assert long - short == 5000


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return 1;", EdgeElmError),
        ("return *(volatile int *)4;", EdgeElmError),
        ("static volatile char big[20000]; return big[5];", DoesNotFitError),
    ],
)
def test_a_program_that_fails_is_an_error(bare, body, error):
    with pytest.raises(error, match=r"failed on the emulated|does not fit"):
        run_program("cortex-m0", {"main.c": f"int main(void) {{ {body} }}"})


def test_a_board_that_pip_cannot_serve_names_its_packages(bare):
    with pytest.raises(EdgeElmError, match=r"avr-gcc.*To get the tools: on Debian"):
        footprint(table_model(), "atmega328p")


def test_a_budget_is_compiled_and_the_header_checked_and_timed(bare, cli):
    x = np.random.default_rng(0).normal(size=(120, 3))
    np.savetxt("rows.csv", np.column_stack([x, x[:, 0] > 0]), "%g", ",", header="a,b,c,label", comments="")
    done = cli("train", "rows.csv", "--hidden", 8, "--effort", "fast", "--flash", 4000, "--json")
    assert json.loads(done.stdout)["budget"]["compiled"]
    assert "not checked" not in cli("export", "--c-header").stdout
    assert json.loads(cli("bench", "model.h", "--json").stdout)["runtime"].startswith("zig")


@pytest.mark.parametrize("name", ["atmega328p", "rv32imc"])
def test_gcc_comes_first_and_sizes_are_those_of_its_own_tool(tmp_path, name):
    board = installed(name)
    assert build_firmware(table_model(), board, "int", tmp_path, brief=True).compiler.startswith("GCC")
    listing = run_tool([f"{board.tool_prefix}size", "predict.elf"], tmp_path, "size")
    text, data, bss = map(int, listing.splitlines()[1].split()[:3])
    size = image_size(tmp_path / "predict.elf")
    assert (size.flash, size.ram) == (text + data, data + bss)
