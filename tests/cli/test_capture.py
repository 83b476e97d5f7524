"""`edgeelm capture` against a simulated device on a pseudo-terminal."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import serial

from edgeelm.jobs import capture
from tests.data.support import names, read
from tests.firmware.installed import installed
from tests.support import need

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="this system has no pseudo-terminals")
RNG = np.random.default_rng(0)


def printed(x, y, step=10_000):
    times = np.cumsum(np.broadcast_to(step, len(x)))
    return "".join(f"micros:{t} x:{a:.0f} y:{b:.0f}\r\n" for t, a, b in zip(times, x, y, strict=True))


def shaking(hz, n=800):
    phase = 2 * np.pi * hz * np.arange(n) / 100
    return 300 * np.sin(phase) + RNG.normal(0, 30, n), 512 + RNG.normal(0, 30, n)


@pytest.fixture
def device(monkeypatch):
    """Prints once the port is open, in pieces that end inside lines. When all is read, it does what `then` says."""

    @contextmanager
    def plugged(text, then="unplug"):
        near, far = os.openpty()
        data, drained, real_read = (
            (text.encode() if isinstance(text, str) else text),
            threading.Event(),
            serial.Serial.read,
        )
        opened, seen = threading.Event(), []

        def watched_read(self, size):
            opened.set()
            if sum(seen) == len(data):
                drained.set()
            seen.append(len(got := real_read(self, size)))
            return got

        def run():
            opened.wait(60)
            for start in range(0, len(data), 999):
                os.write(near, data[start : start + 999])
                time.sleep(0.001)
            drained.wait(60)
            if then == "unplug":
                os.close(near)
            elif then == "interrupt":
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        with monkeypatch.context() as patch:
            patch.setattr(serial.Serial, "read", watched_read)
            (thread := threading.Thread(target=run, daemon=True)).start()
            yield os.ttyname(far)
        thread.join()
        for end in (far, near)[: 1 if then == "unplug" else 2]:
            os.close(end)

    return plugged


def test_capture_train_export_and_firmware(cli, device):
    installed("cortex-m0")
    for label, hz in [("slow", 2), ("fast", 17)] * 2:
        with device("12 y:7\r\n" + printed(*shaking(hz)) + "micros:99") as port:
            result = cli("capture", port, "--label", label)
        assert "800 samples at 100 Hz" in result.stdout and "connection was lost" in result.stderr
        assert result.stderr.count("Warning") == 1
    assert sorted(file.name for file in Path("recordings/fast").iterdir()) == ["run1.txt", "run2.txt"]
    trained = cli("train", "recordings", "--window", 32, "--features", "stats,bands", "--effort", "fast", "--json")
    assert "2 channels (x, y) at 100 Hz" in trained.stderr
    assert json.loads(cli("evaluate", "model.elm", "recordings", "--json").stdout)["accuracy"] > 0.95
    cli("export", "--c-header")
    assert "model_predict" in cli("firmware", "--board", "cortex-m0").stdout


@pytest.mark.parametrize("then", ["interrupt", "stay"])
def test_what_came_is_kept_however_it_ends(cli, device, then):
    x, y = shaking(3, 100)
    with device(printed(x, y), then) as port:
        facts = json.loads(
            cli("capture", port, "--label", "a b", "--seconds", 60 if then == "interrupt" else 1, "--json").stdout
        )
    assert read(facts["file"], window=99, task="anomaly").x.reshape(-1, 2).tolist() == np.c_[x, y][1:].round().tolist()
    assert facts["channels"][1]["mean"] == pytest.approx(y[1:].round().mean())


def test_clipping_a_dead_channel_and_an_uneven_rate_are_warned_of(cli, device):
    x, _ = shaking(3)
    with device(printed(np.minimum(x, 255), 0 * x, RNG.integers(6000, 14000, len(x)))) as port:
        said = cli("capture", port, "--label", "a").stderr
    assert '"x" clips' in said and "are at 255" in said and '"y" is dead' in said and "the rate is uneven" in said


def test_a_header_is_kept_and_a_garbled_line_is_a_break(cli, device):
    lines = [f"{a:.0f},{b:.0f}\n".encode() for a, b in zip(*shaking(3, 400), strict=True)]
    with device(b"ax,ay\n" + b"".join(lines[:200]) + b"\xf0\x01,3\n" + b"".join(lines[200:])) as port:
        assert "1 blank or skipped line" in cli("capture", port, "--label", "a").stderr
    assert names(read("recordings", window=8, task="anomaly")) == ["ax", "ay"]


def test_mistakes_leave_nothing_for_train_to_trip_over(cli, device, monkeypatch):
    monkeypatch.setattr(capture, "SILENCE", 0.3)
    with device(b"\xfe\x80\n\x00\xf8\n", "stay") as port:
        assert "Check that --baud 115200" in cli("capture", port, "--label", "a", status=1).stderr
    assert not list(Path("recordings").glob("*/*"))
    assert "cannot open it" in cli("capture", "no-such-port", "--label", "a", status=1).stderr
    assert "name of a folder" in cli("capture", "no-such-port", "--label", "../a", status=2).stderr


@pytest.mark.parametrize("message", ["hello", "MPU6050 not found", "Error: -5", "E (312) i2c: read failed, code 2"])
def test_a_board_that_prints_only_a_message_leaves_no_file(cli, device, message):
    with device(f"{message}\r\n" * 9) as port:
        assert message in cli("capture", port, "--label", "a", status=1).stderr
    assert not list(Path("recordings").glob("*"))


def test_the_time_runs_from_the_first_sample_and_not_from_a_banner(cli, monkeypatch):
    banner = ["ets Jul 29 2019 12:21:46", "rst:0x1 (POWERON_RESET),boot:0x13", "Range: 4 g", "ax,ay"]
    lines = [*banner, *(f"{a:.0f},{b:.0f}" for a, b in zip(*shaking(3, 400), strict=True))]
    times = [0.1, 0.2, 0.3, 0.4, *(3 + np.arange(400) / 100)]  # it calibrates for longer than is to be recorded
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def arriving(_device):
        for clock.now, line in zip(times, lines, strict=True):
            yield [line]

    monkeypatch.setattr(capture, "time", clock)
    monkeypatch.setattr(capture, "_lines", arriving)
    monkeypatch.setattr(capture, "open_port", lambda *_: nullcontext())
    result = cli("capture", "port", "--label", "a", "--seconds", 2, "--json")
    facts = json.loads(result.stdout)
    assert facts["samples"] == 201 and [channel["name"] for channel in facts["channels"]] == ["ax", "ay"]
    assert "Range: 4 g" in result.stderr and "Warning" not in result.stderr


BOARD = """
#include <iostream>
struct { void begin(long) {} template <class T> void print(T v) { std::cout << v; }
         void println() { std::cout << "\\r\\n"; } } Serial;
enum { A0 };  // an ESP8266 has no other
unsigned long now = 0;
unsigned long micros() { return now += 4; }
int analogRead(int pin) { return (now * now / 7 + 99 * pin) % 1021; }
#include "Capture.ino"
int main() { setup(); while (now < 2000000) loop(); }
"""


def test_the_sketch_prints_what_is_read(cli):
    need("c++")
    Path("Capture.ino").write_text(cli("capture", "--sketch").stdout)
    subprocess.run(["c++", "-Wall", "-Werror", "-x", "c++", "-", "-o", "board"], input=BOARD, text=True, check=True)
    Path("log.txt").write_bytes(subprocess.run(["./board"], capture_output=True, check=True).stdout)
    data = read("log.txt", window=16, task="anomaly")
    assert (names(data), data.inputs.sample_rate) == (["x"], pytest.approx(100, rel=1e-3))
