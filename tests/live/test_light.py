"""`run` and `capture` as processes on the light install, on pipes and pseudo-terminals. `.ci/run` repeats these."""

import json
import os
import re
import signal
import subprocess
import time
from dataclasses import replace

import pytest

import edgeelm
from tests.light import COMMAND, light
from tests.live.support import (
    TASKS,
    WINDOW,
    Port,
    assert_same,
    bare,
    events,
    predicted,
    printed,
    running,
    shaking,
    trained,
    wait_for,
)
from tests.support import need

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="this system has no pseudo-terminals")


def wait_until_open(state):
    """The state is first saved once the port is open. A line that comes at once would count as cut."""
    wait_for(state.exists)
    time.sleep(0.3)


@pytest.mark.parametrize("form", ["elm", "onnx"])
@pytest.mark.parametrize("task", TASKS)
def test_a_pipe_and_a_port_give_the_answers_of_predict(tmp_path, task, form):
    case, port = trained(task), Port(tmp_path / "port")
    model, text, rows = getattr(case, form), case.later.read_bytes().decode(), predicted(case.model, case.later)
    piped = light("run", model, "-", "--json", input=text)
    assert_same(list(map(json.loads, piped.stdout.splitlines())), rows, form == "onnx")
    with running(model, port.path, "--json", "--state", tmp_path / "state", "--silence", 0) as process:
        wait_until_open(tmp_path / "state")
        port.write(text)
        assert_same([line for _ in rows for line in process.until(bool)], rows, form == "onnx")
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    port.unplug()


def test_a_pulled_port_and_a_silent_one_are_survived(tmp_path):
    port, state = Port(tmp_path / "port"), tmp_path / "state"
    with running(trained("detector").onnx, port.path, "--state", state, "--silence", 0.5) as process:
        wait_until_open(state)
        port.write(printed(shaking(WINDOW + 1, size=2000)))
        assert process.until(lambda line: line.get("event") == "silence")[-1]["status"] == "sensor fault"
        port.unplug()
        assert process.until(lambda line: line.get("event") == "port lost")[-1]["decision"] == 1
        port.plug()
        process.until(lambda line: line.get("event") == "port back")
        port.write(printed(shaking(WINDOW + 1)))
        lines = process.until(lambda line: "prediction" in line)
        assert events(lines) == ["samples back"] and (lines[-1]["status"], lines[-1]["level"]) == ("ok", "alarm")
    port.unplug()


def test_learning_goes_on_after_kills_and_ends_in_watching(tmp_path):
    blank, state = tmp_path / "blank.elm", tmp_path / "state"
    edgeelm.blank(2, window=WINDOW).save(blank)
    needs = []
    for seed, stop in enumerate([signal.SIGTERM, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]):
        with running(blank, "--learn", "--state", state) as process:
            process.stdin.write(bare(shaking(20 * WINDOW, seed=seed)).encode())
            process.stdin.flush()
            needs.append(process.until(bool)[0]["needs"])
            process.send_signal(stop)
            process.wait(60)
        edgeelm.Stream(blank).restore(state)
    assert needs[3] < needs[1] < needs[0]
    text = bare(shaking(200 * WINDOW, seed=9))
    lines = list(map(json.loads, light("run", blank, "--learn", "--state", state, input=text).stdout.splitlines()))
    assert events(lines) == ["ready"] and lines[-1]["level"] == "normal"
    loud = light("run", blank, "--state", state, input=bare(shaking(3 * WINDOW, size=2000)))
    assert json.loads(loud.stdout.splitlines()[-1])["level"] == "alarm"


def test_a_terminal_gets_a_live_view_in_which_labels_are_only_text(tmp_path):
    case, (near, far) = trained("classifier"), os.openpty()
    head = replace(case.model.head, labels=("fast\x1b[2J", "slow"))
    replace(case.model, head=head, monitor=replace(case.model.monitor, familiar=None)).save(tmp_path / "model.elm")
    (tmp_path / "slow.txt").write_text(bare(shaking(200)))
    subprocess.run([*COMMAND, "run", tmp_path / "model.elm", tmp_path / "slow.txt"], stdout=far, check=True, timeout=60)
    shown = os.read(near, 1 << 16).decode()
    os.close(near)
    os.close(far)
    assert re.search(r"slow +[█#]{25}.* \d+%", shown) and "1mslow" in shown
    assert "trained at 200 Hz" in shown and re.search(r"y +[·.█#]{30} +\d+ to \d+", shown)
    assert "\x1b[2J" not in shown


def test_capture_needs_no_more_either(tmp_path):
    port = Port(tmp_path / "port")
    command = [*COMMAND, "capture", port.path, "--label", "idle", "--seconds", "1", "-o", tmp_path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: (tmp_path / "idle/run1.txt").exists() or process.poll() is not None)
        port.write("starting\n" + printed(shaking(400)))
        output, said = process.communicate(timeout=60)
    port.unplug()
    facts = json.loads(output or pytest.fail(said))
    assert (facts["samples"], facts["sample_rate"], len(facts["channels"])) == (400, 200, 2)
    played = light("run", trained("detector").onnx, facts["file"])
    assert_same(
        list(map(json.loads, played.stdout.splitlines())), predicted(trained("detector").model, facts["file"]), True
    )


def test_systemd_accepts_the_unit(tmp_path):
    need("systemd-analyze")
    (tmp_path / "edgeelm.service").write_text(light("run", "--unit").stdout)
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / "edgeelm.service"], capture_output=True, text=True)
    assert done.returncode == 0 and "edgeelm.service" not in done.stderr, done.stderr
