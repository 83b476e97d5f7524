"""`edgeelm verify` against emulated boards, whose UARTs are on pseudo-terminals."""

import json
import os
import re
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from edgeelm.errors import EdgeElmError
from edgeelm.export import to_c_header
from edgeelm.export.c.header import to_c_library, to_weights
from edgeelm.export.examples import verify_header
from edgeelm.firmware import build_firmware
from edgeelm.firmware.project import Project
from edgeelm.jobs import verify as verifying
from edgeelm.jobs.blank import blank
from edgeelm.jobs.verify import BoardCost, Greeting, pace_of, verify
from tests import machines
from tests.export.c.compiled import compile_c, model_for
from tests.export.test_arduino import built_sketch
from tests.firmware.installed import installed
from tests.service import case
from tests.signals import counting_model
from tests.support import ROOT, need

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
TICKS = 4.096  # of the micro:bit's timer, for each instruction


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    monkeypatch.setattr(verifying, "MOST_ROWS", 12)


@contextmanager
def running(command, folder):
    """Start an emulator that prints the name of its pseudo-terminal, and yield that."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as emulator:
        try:
            yield re.search(r"/dev/\S+", emulator.stdout.readline())[0]
        finally:
            emulator.kill()


@contextmanager
def micro_bit(header, flags="", more=None):
    board = installed("cortex-m0")
    files = {"m.h": header, "m_verify.h": verify_header("m"), **(more or {})}
    files["main.c"] = (ROOT / "tests/firmware/verified.c").read_text()
    with Project(board, files, ["main"], flags=flags) as project:
        project.make("main.elf")
        options = "-M microbit -display none -monitor none -icount shift=8,sleep=off -serial pty -kernel main.elf"
        with running(["qemu-system-arm", *shlex.split(options)], project.folder) as port:
            yield port


def with_one_wrong(header, array):
    """Return the header with the largest number of one array made a quarter smaller."""
    start, end = re.search(rf"\b{array}\[[^=;]*= \{{(.*?)\}};", header, re.DOTALL).span(1)
    largest = max(re.finditer(r"\d[\d.]*(e-?\d+)?", header[start:end]), key=lambda found: float(found[0]))
    wrong = int(largest[0]) * 3 // 4 if largest[0].isdigit() else f"{float(largest[0]) * 0.75:e}"
    return f"{header[: start + largest.start()]}{wrong}{header[start + largest.end() :]}"


def test_a_detector_of_counts_passes_with_the_costs_that_the_emulator_counts(cli):
    model = case("windows detector")[0]
    model = replace(model, inputs=replace(model.inputs, sample_rate=1000.0))
    model.save("m.elm")
    assert cli("verify", "m.elm", "--header").stdout == verify_header("m")
    with micro_bit(to_c_header(model, "m", "int")) as port:
        found = json.loads(cli("verify", "m.elm", "--port", port, "--json").stdout)
        text = cli("verify", "m.elm", "--port", port).stdout  # a second run needs no reset
        with pytest.raises(EdgeElmError, match="holds the model"):
            verify(counting_model(), port)
    assert found["parity"]["passed"] and found["parity"]["i16_bit_exact"] and found["precision"] == "int"
    assert found["pace"]["keeps_up"] and "It keeps up" in text
    counted = build_firmware(model, "cortex-m0", "int", brief=True, monitored=True).calls
    assert list(found["calls"]) == ["predict_i16", "monitor_step_i16"]
    for name, call in found["calls"].items():
        assert call["median_cycles"] < call["max_cycles"]
        assert call["median_cycles"] / TICKS == pytest.approx(counted[name].mean_count, rel=0.1)
        assert call["stack"] == pytest.approx(counted[name].stack, abs=100), "an interrupt's frame comes on top"


@pytest.mark.parametrize(
    ("make", "precision"),
    [
        (lambda: model_for("table"), "int"),
        (lambda: case("rows classifier")[0], "float32"),
        (lambda: blank(1, window=32), "int"),
        (lambda: blank(2, window=128, sample_rate=800, rpm=2000, orders="outer=3.585"), "int"),
        (lambda: machines.model("context alone"), "float32"),
    ],
    ids=["table", "floats", "blank", "reduced", "context"],
)
def test_other_kinds_of_model_pass(make, precision, tmp_path):
    model = make()
    files = {"m.h": to_c_header(model, "m", precision), "m_verify.h": verify_header("m")}
    user = '#include "m.h"\n#include "m_verify.h"\nvoid serve(m_port *port, m_verify_input *x) { m_verify(port, x); }'
    compile_c(tmp_path, files | {"main.c": user}, ["-O2", "-c"], "g++" if precision == "int" else "gcc")
    with micro_bit(files["m.h"]) as port:
        found = verify(model, port)
    assert found.parity.passed and found.precision == precision


@pytest.mark.parametrize(
    ("name", "precision", "array", "problem"),
    [
        ("windows detector", "int", "m_W", "predict_i16 differs"),
        ("rows classifier", "float32", "m_beta", "is off by"),
    ],
)
def test_an_image_with_one_wrong_weight_fails(cli, name, precision, array, problem):
    model = case(name)[0]
    model.save("m.elm")
    with micro_bit(with_one_wrong(to_c_header(model, "m", precision), array)) as port:
        assert problem in cli("verify", "m.elm", "--port", port, status=1).stderr


def test_a_monitor_that_was_built_with_another_setting_fails():
    model = case("windows detector")[0]
    with micro_bit(to_c_header(model, "m", "int"), "-DM_MONITOR_ALARM=512") as port:
        parity = verify(model, port).parity
    assert parity.i16_bit_exact and len(parity.problems) == 1 and "monitor" in parity.problems[0]


@pytest.mark.parametrize("loadable", [False, True])
def test_a_library_passes(loadable):
    model = case("windows detector")[0]
    header, code = to_c_library(model, "m", "int", loadable=loadable)
    words = ", ".join(f"{word}u" for word in np.frombuffer(to_weights(model, "int"), "<u4"))
    weights = f"#include <stdint.h>\nconst uint32_t weights[] = {{{words}}};\n"
    with micro_bit(header, more={"m.c": code, "weights.c": weights}) as port:
        assert verify(model, port).parity.passed


def test_the_arduino_example_passes_on_an_uno(tmp_path):
    installed("atmega328p"), need("cc")
    model = counting_model(32, 2, "stats")
    built_sketch(model, "int", tmp_path, "Verify")
    subprocess.run(["cc", "-O2", ROOT / "tests/firmware/uno.c", "-lsimavr", "-o", "uno"], cwd=tmp_path, check=True)
    with running(["./uno", "build/Verify.ino.elf"], tmp_path) as port:
        found = verify(model, port)
    assert found.parity.passed and found.cycles_per_second == 16_000_000
    assert all(call.median_cycles > 10_000 and 64 < call.stack < 1000 for call in found.calls.values())


class Wire:
    """A port on which a board gives the same reply to every request."""

    port, baudrate, in_waiting = "wire", 9600, 0

    def __init__(self, reply):
        self.reply, self.waiting = reply, b""

    def write(self, _):
        self.waiting = self.reply

    def read(self, _):
        data, self.waiting = self.waiting, b""
        return data


def reply(key, *words):
    checksum = 0
    for word in words:
        checksum = (checksum + word + 1) * 16777619 % 2**32
    return f"{key} {''.join(f'{word:08x}' for word in (*words, checksum))}\n".encode()


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        (b"IMU not found\n", "IMU not found.*--baud 9600"),
        (reply("hello", 2, 0, 0, 0, 0), "another release"),
        (reply("hello", 1, 0, 0, 0, 0), "stopped answering"),
        (reply("hello", 1, 0, 0, 0, 0) + reply("predict", 0, 0, 0, 0), "lost or changed"),  # it missed the row
    ],
)
def test_a_bad_connection_is_told_from_a_wrong_answer(said, cause, monkeypatch):
    for name in ("START_SECONDS", "GREETING_SECONDS", "REPLY_SECONDS"):
        monkeypatch.setattr(verifying, name, 0.05)
    with pytest.raises(EdgeElmError, match=cause):
        verifying.Link(Wire(said)).run(np.ones((1, 3), np.int16), ["predict"])


def test_a_row_gets_the_time_that_it_takes_on_the_wire():
    wire = Wire(reply("hello", 1, 0, 0, 0, 0) + b"predict 0\n")
    with pytest.raises(EdgeElmError, match="lost or changed"):
        verifying.Link(wire).run(np.full((1, 32768), -1, np.int16), ["predict"])
    assert wire.write_timeout > 5 * 32768 * 10 / wire.baudrate


def test_the_pace_counts_the_reduction_of_each_sample_for_the_orders():
    model = blank(1, window=4096, sample_rate=8000, rpm=1500, orders="outer=3.585", precision="int")
    board, cost = Greeting(1, 1_000_000, hop=4096, queue_samples=32, learns=1), BoardCost(1000, 1000, None)
    reduced, whole = (pace_of(model, precision, board, cost).load for precision in ("int", "float32"))
    assert reduced - whole > 20 * 8000 / 1_000_000


def test_keeping_up_takes_both_time_on_average_and_room_for_the_slowest_decision():
    model = counting_model(32, 1, "stats")
    model = replace(model, inputs=replace(model.inputs, sample_rate=100.0))
    board = Greeting(1, cycles_per_second=1_000_000, hop=10, queue_samples=32, learns=0)  # 100,000 cycles a hop

    assert pace_of(model, "int", board, BoardCost(50_000, 300_000, None)).keeps_up, "an interrupt held one up"
    assert not pace_of(model, "int", board, BoardCost(50_000, 330_000, None)).keeps_up
    assert not pace_of(model, "int", board, BoardCost(99_900, 99_900, None)).keeps_up, "the queue takes time too"
    assert pace_of(model, "int", board, BoardCost(None, None, None)) is None
