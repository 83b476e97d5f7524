import subprocess
from pathlib import Path

import pytest

from edgeelm import blank
from edgeelm.export import to_c_header
from edgeelm.export.c.learning import learning_bytes
from edgeelm.export.state import saved_bytes
from edgeelm.firmware import build_firmware, sizing
from tests.export.c.compiled import SANITIZE, compile_c
from tests.firmware.installed import installed
from tests.learning import World
from tests.support import ROOT


@pytest.mark.parametrize(("erased", "page", "has_ecc"), [(0xFF, 256, 0), (0, 8, 0), (0xFF, 32, 1)])
def test_two_slots_survive_a_power_loss_at_any_byte(tmp_path, erased, page, has_ecc):
    flash = [f"-DERASED={erased}", f"-DSLOT_PAGE={page}u", f"-DECC={has_ecc}"]
    model = World("classify", 3, (("relu", 4),), 2).model()
    sources = {
        "pump.h": to_c_header(model, "pump"),
        "two_slots.h": (ROOT / "firmware_stubs/learning/two_slots.h").read_text(),
        "main.c": Path(__file__).with_name("power_loss.c").read_text(),
    }
    done = subprocess.run([compile_c(tmp_path, sources, [*SANITIZE, *flash])], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout) > 4 * 2 * saved_bytes(model)
    with pytest.raises(AssertionError, match="Define SLOT_PAGE"):
        compile_c(tmp_path, sources, ["-E"])


def test_36_inputs_32_neurons_and_6_classes_meet_the_budget_on_cortex_m4f(tmp_path):
    model = World("classify", 36, (("relu", 32),), 6).model(forgetting=0.999)
    firmware = build_firmware(model, installed("cortex-m4f"), directory=tmp_path)
    learning = firmware.learning
    assert learning.passed and learning.state_bytes <= 4096 and learning.max_count <= 25_000
    deciding = firmware.calls["monitor_step"].ram
    assert learning.state_bytes < firmware.calls["learn"].ram < learning_bytes(model)[1] + deciding
    subprocess.run(["make", "-s", "learning_application.elf"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("board", "task", "shape"),
    [("cortex-m0", "classify", (36, (("relu", 32),), 6)), ("atmega328p", "anomaly", (3, (("relu", 6),)))],
)
def test_boards_without_an_fpu_learn_what_python_does(board, task, shape):
    learning = build_firmware(World(task, *shape).model(), installed(board)).learning
    assert learning.passed and learning.updates > 30 and learning.max_count > 0


def test_a_blank_detector_commissions_from_counts_within_its_instructions_on_cortex_m0(tmp_path):
    firmware = build_firmware(blank(1, window=512, precision="int"), installed("cortex-m0"), None, tmp_path, brief=True)
    learning = firmware.learning
    assert firmware.parity.passed and learning.passed and learning.updates >= 132
    assert learning.max_judging <= 350_000 and learning.max_count <= 750_000
    subprocess.run(["make", "-s", "application.elf"], cwd=tmp_path, check=True)


def test_a_board_that_learns_wrongly_fails(monkeypatch):
    def halved(*arguments):
        return to_c_header(*arguments).replace("weight = gain[j] * before", "weight = 0.5f * gain[j] * before")

    monkeypatch.setattr(sizing, "to_c_header", halved)
    firmware = build_firmware(World("regress").model(), installed("rv32imc"))
    assert firmware.parity.passed and not firmware.learning.passed
