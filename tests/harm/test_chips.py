"""A stated size is never exceeded, and constants that an AVR cannot reach are never used."""

import json
import shutil

import numpy as np
import pytest

from edgeelm.export import to_c_header
from edgeelm.files import shipped
from edgeelm.firmware.project import run_program
from tests.firmware.installed import installed
from tests.harm.support import normal_rows, write
from tests.signals import counting_model
from tests.support import random_model

MAIN = """
#include "board.h"
#include "a.h"
#include "b.h"
int main(void)
{
    static float x[A_N_INPUTS], y[A_N_OUTPUTS];
    board_report_int("refused", a_predict(x, y) < 0);
    board_report_int("refused", b_predict(x, y) < 0);
    board_report_int("failed", a_selftest_in(x) != 0);
    board_report_int("failed", b_selftest_in(x) != 0);
    return 0;
}
"""


def atmega2560(folder):
    installed("atmega328p")
    board = shutil.copytree(shipped("firmware_stubs") / "boards" / "atmega328p", folder / "mega")
    settings = (board / "board.toml").read_text().replace("atmega328p", "atmega2560")
    (board / "board.toml").write_text(settings.replace("32_768", "262_144").replace("2_048", "8_192"))
    return board


@pytest.mark.parametrize(("width", "n_refused"), [(8, 0), (96, 1)])
def test_a_model_past_64_kb_on_an_atmega2560_refuses_to_answer(tmp_path, width, n_refused):
    board = atmega2560(tmp_path)
    headers = {
        f"{name}.h": to_c_header(random_model(80, (("relu", width),), 10, seed=ord(name)), name) for name in "ab"
    }
    run = run_program(board, {"main.c": MAIN, **headers})
    refused, failed = (run.array(key, np.int32)[:, 0].tolist() for key in ("refused", "failed"))
    assert sum(refused) == n_refused and failed == refused


@pytest.mark.parametrize(("filler", "refused"), [(1, False), (32_767, True)])
def test_the_int16_path_refuses_too(tmp_path, filler, refused):
    main = f"""
#include "board.h"
#include "a.h"
int main(void)
{{
    static int16_t x[A_N_INPUTS];
    static int32_t y[A_N_INT_OUTPUTS];
    extern const uint8_t filler[];
    x[0] = pgm_read_byte(filler);
    board_report_int("refused", a_predict_i16(x, y) < 0);
    return 0;
}}
/* The linker puts this section before the model's. */
__asm__(".section .progmem.gcc_filler, \\"a\\"\\nfiller: .space {2 * filler}\\n.text");
"""
    header = to_c_header(counting_model(16, 1, "stats"), "a", "int")
    run = run_program(atmega2560(tmp_path), {"main.c": main, "a.h": header})
    assert run.array("refused", np.int32)[0, 0] == refused


def test_a_learning_model_links_within_its_budget(cli):
    installed("cortex-m4f")
    x = normal_rows(400)
    write("train.csv", x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2])
    facts = json.loads(cli("train", "train.csv", "--learnable", "--flash", 3584, "--effort", "fast", "--json").stdout)
    calls = json.loads(cli("firmware", "--json").stdout)["calls"]
    assert calls["learn"]["flash"] <= facts["budget"]["flash_bytes"] <= 3584
