import subprocess
from dataclasses import replace

import pytest

from edgeelm.export import to_c_header
from edgeelm.export.board_file import board_names
from edgeelm.firmware import build_firmware, footprint, sizing
from edgeelm.firmware.project import DoesNotFitError, run_program
from tests.export.models import HOLDING, with_text_and_gaps
from tests.firmware.installed import installed
from tests.support import random_model

MIXED = random_model(9, (("relu", 10), ("tanh", 5), ("sin", 3)), 3)
USER_PROGRAM = """
#include "m.h"
float x[M_N_INPUTS], y[M_N_OUTPUTS], *volatile in = x, *volatile out = y;
__attribute__((noinline)) int task(void) { return CALL; }
int main(void) { return task() < -1; }
"""


@pytest.mark.parametrize("name", board_names())
@pytest.mark.parametrize("precision", ["float32", "int"])
def test_every_board_gives_the_models_answers_within_the_compiled_footprint(name, precision):
    board = installed(name)
    firmware = build_firmware(MIXED, board, precision)
    assert firmware.parity.problems == [] and firmware.parity.rows == 64
    assert firmware.parity.bit_exact is (True if precision == "int" else None)
    measured, compiled = firmware.calls["predict"], footprint(MIXED, board, precision)
    assert measured.flash == compiled.flash < measured.image_flash
    assert measured.ram == measured.stack, "constants must stay in flash"
    assert measured.ram <= compiled.ram <= measured.ram + 100
    if board.unit:
        assert MIXED.n_parameters < measured.mean_count <= measured.max_count


@pytest.mark.parametrize("name", ["cortex-m4f", "cortex-m0", "rv32imc", "atmega328p"])
def test_reported_flash_is_what_a_users_image_grows_by(name):
    board, files = installed(name), {"main.c": USER_PROGRAM, "m.h": to_c_header(MIXED, "m")}
    without, with_model = (run_program(board, files, f"'-DCALL={call}'").size for call in ("0", "m_predict(in,out)"))
    assert with_model.flash - without.flash == pytest.approx(footprint(MIXED, board).flash, abs=120)


@pytest.mark.parametrize("kind", ["encode", "detect", "forecast"])
def test_other_stages_and_heads_run_on_the_smallest_board(kind):
    assert build_firmware(HOLDING[kind](), installed("atmega328p"), "int").parity.problems == []


def test_long_rows_are_fed_in_the_number_that_fits():
    model = random_model(1024, (("relu", 40),), 2, "regress")
    firmware = build_firmware(model, installed("cortex-m0"))
    assert firmware.parity.passed and 10 < firmware.parity.rows < 30
    assert firmware.calls["predict"].stack > 1024 * 4


def test_a_brief_trial_still_proves_parity():
    firmware = build_firmware(MIXED, installed("cortex-m4f"), "int", brief=True)
    assert firmware.parity.bit_exact and firmware.parity.rows == 12 and "predict_proba" not in firmware.calls


def test_weights_take_no_ram_on_avr():
    firmware = build_firmware(random_model(64, (("relu", 20),), 2), installed("atmega328p"))
    assert firmware.parity.passed and firmware.calls["predict"].image_ram < 64 * 20


def test_a_wrong_kernel_is_caught_on_the_board(monkeypatch):
    other = replace(MIXED, stages=(*MIXED.stages[:-1], replace(MIXED.readout, bias=MIXED.readout.bias + 1e-5)))
    monkeypatch.setattr(sizing, "to_c_header", lambda _, *arguments: to_c_header(other, *arguments))
    parity = build_firmware(MIXED, installed("cortex-m0"), "int").parity
    assert parity.bit_exact is False and not parity.passed


@pytest.mark.parametrize(
    ("model", "precision", "message"),
    [
        (random_model(64, (("relu", 200),)), "float32", r"constants alone take 5\d,\d+ .*32,768.*--precision int"),
        (random_model(56, (("relu", 128),)), "float32", r"monitor_step takes 3\d,\d+ bytes of flash.*--hidden \d+"),
        (random_model(400, (("relu", 4),)), "int", r"of RAM.*2,048.*fewer inputs"),
    ],
)
def test_a_model_that_does_not_fit_gets_the_sizes_and_what_to_try(model, precision, message, tmp_path):
    with pytest.raises(DoesNotFitError, match=message):
        build_firmware(model, installed("atmega328p"), precision, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_footprint_may_exceed_the_board():
    assert footprint(random_model(300, (("relu", 256),)), installed("cortex-m0")).flash > 300 * 256 * 4


@pytest.mark.parametrize("name", ["cortex-m4f", "rv32imc", "atmega328p", "armv7"])
def test_the_folder_builds_with_plain_make_and_without_warnings(name, tmp_path):
    folder = tmp_path / "my firmware"
    build_firmware(with_text_and_gaps("regress"), installed(name), directory=folder, name="board")
    done = subprocess.run(["make"], cwd=folder, capture_output=True, text=True, check=True)
    assert "warning" not in done.stderr.replace("warning: jobserver", "") and (folder / "application.elf").exists()
    assert subprocess.check_output(["make", "-s", "run"], cwd=folder, text=True).count("decision 00000000") == 64
