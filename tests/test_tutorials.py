"""The tutorials are typed into a shell as they stand, and must print what they show.

A `console` block holds commands and their output, where a line of three dots stands for what is left out. An `sh` block
needs hardware, and is not run. A `c` block that opens with a file's name is saved under that name.
"""

import os
import re
import select
import signal
import subprocess
import sysconfig
import time
from contextlib import ExitStack, chdir

import pytest

from tests.export.test_arduino import build_for_uno
from tests.firmware.installed import installed
from tests.support import ROOT, blocks, need

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the tutorials are written for a POSIX shell")

NUMBER = r"-?\d+(?:[,.]\d+)*(?:e[-+]\d+)?"
POINTS = 5  # by which a percentage may differ. A search follows rounding, so another processor may choose another model
PATIENCE = 60  # seconds for which a live view is watched, on a busy machine
TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
PROGRESS = re.compile(r"^[A-Z].*: \d+% done\n", re.M)  # which a slow step writes, and a terminal would overwrite


def transcript(page):
    """Return each command of a page, with the text shown under it."""
    steps = re.split(r"^\$ ", "".join(blocks(page, "console")).replace("\\\n", ""), flags=re.M)[1:]
    return [(" ".join(command.split()), shown) for command, shown in (step.split("\n", 1) for step in steps)]


def is_shown(shown, printed):
    """Tell whether each passage was printed, in order: the same words, any figures, and about the same percentages."""
    printed = " ".join(TERMINAL_CODE.sub("", printed).split())
    for passage in re.split(r"^ *\.\.\.$", shown, flags=re.M):
        passage = " ".join(passage.split())
        words = [re.sub("[█·]+", "[█·]+", re.escape(part)) for part in re.split(NUMBER, passage)]
        pattern = NUMBER.join(words)
        alike = (found for found in re.finditer(pattern, printed) if percentages_agree(passage, found[0]))
        found = next(alike, None)
        if not found:
            return False
        printed = printed[found.end() :]
    return True


def percentages_agree(shown, printed):
    pairs = zip(*(re.findall(r"([\d.]+)%", text) for text in (shown, printed)), strict=True)
    return all(abs(float(one) - float(other)) <= POINTS for one, other in pairs)


class Shell:
    """The reader's terminal, in an empty folder."""

    def __init__(self, folder):
        self.folder, self.background = folder, ExitStack()
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self._options = {"shell": True, "cwd": folder, "env": os.environ | {"PATH": path, "TERM": "xterm"}}

    def follow(self, page):
        """Do all that a page says, and return what each command printed."""
        for source in blocks(page, "c"):
            if name := re.match(r"/\* (\w+\.c)\b", source):
                (self.folder / name[1]).write_text(source)
        outputs = {}
        for command, shown in transcript(page):
            outputs[command] = printed = self.type(command, shown)
            assert is_shown(shown, printed), f"$ {command}\n{printed}"
        return outputs

    def type(self, command, shown):
        if command.endswith("&"):
            return self._start(command.removesuffix("&"), subprocess.PIPE).stdout.readline().decode()
        if "Ctrl-C" in command:
            return self._watch(command, shown)
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **self._options)
        assert done.returncode == 0, done.stdout.decode()
        return PROGRESS.sub("", done.stdout.decode())

    def _start(self, command, output):
        process = subprocess.Popen(f"exec {command}", stdout=output, stderr=subprocess.STDOUT, **self._options)
        self.background.enter_context(process)
        self.background.callback(process.terminate)
        return process

    def _watch(self, command, shown):
        """Run a command on a terminal until it has shown this, and then press Ctrl-C."""
        screen, terminal = os.openpty()
        self.background.callback(os.close, screen)
        self.background.callback(os.close, terminal)
        process, printed, end = self._start(command, terminal), b"", time.monotonic() + PATIENCE
        while process.poll() is None:
            if select.select([screen], [], [], 0.2)[0]:
                printed += os.read(screen, 1 << 16)
            if end and (time.monotonic() > end or is_shown(shown, printed.decode(errors="replace"))):
                process.send_signal(signal.SIGINT)
                end = None
        assert process.returncode == 0, printed
        return printed.decode(errors="replace")


@pytest.fixture
def shell(tmp_path):
    opened = Shell(tmp_path)
    with opened.background:
        yield opened


def test_figures_may_move_but_words_and_scores_may_not():
    shown = "It is right on 99.0% of 300 rows.\n...\nSaved  pump.elm\n"
    assert is_shown(shown, "It is right on 97.5% of\n  1,300 rows. And more.\nSaved pump.elm")
    assert not is_shown(shown, "It is right on 60.0% of 300 rows.\nSaved pump.elm")
    assert not is_shown(shown, "It is right on 99.0% of 300 windows.\nSaved pump.elm")
    assert not is_shown(shown, "Saved pump.elm\nIt is right on 99.0% of 300 rows.")


def test_a_table_goes_to_onnx_and_runs(shell, capsys):
    shell.follow("tutorial-table.md")
    with chdir(shell.folder):
        exec(blocks("tutorial-table.md", "python")[0], {})
    assert capsys.readouterr().out.split() == ["ok", "normal"]


def test_healthy_vibration_becomes_an_alarm_and_the_readme_shows_the_same(shell):
    installed("cortex-m0")
    need("cc")
    outputs = shell.follow("tutorial-vibration.md")
    assert "1 of 1 caught" in outputs["edgeelm evaluate pump.elm service"]
    page = (shell.folder / "pump.html").read_text("utf-8")
    assert set(re.findall(r"6\.\d+ days", page)) == {"6.83 days"}, "the healthy week has one length throughout"

    demo = re.findall(r"^\t(edgeelm .*?)(?:; \\)?$", (ROOT / "Makefile").read_text(), re.M)
    printed = "".join(f"$ {command}\n{outputs.get(command) or shell.type(command, '')}" for command in demo)
    assert is_shown(blocks("../README.md", "text")[0], printed), printed


def test_gestures_go_from_a_serial_port_to_a_sketch(shell):
    installed("atmega328p")
    shell.follow("tutorial-gestures.md")
    shell.background.close()
    assert not any((shell.folder / "board").iterdir()), "the simulated board removes its ports when it is stopped"

    sketch = shell.folder / "libraries/gestures/examples/Predict/Predict.ino"
    filled_in = blocks("tutorial-gestures.md", "cpp")[-1]
    text, n_replaced = re.subn(r"static void readSensors.*?^}\n", filled_in, sketch.read_text(), flags=re.M | re.S)
    assert n_replaced == 1 and "PERIOD_US = 10000;" in text
    sketch.write_text(text)
    build_for_uno(sketch, shell.folder)


@pytest.mark.parametrize(("kind", "name"), [("table", "test.csv"), ("gestures", "shake")])
def test_simulating_keeps_a_file_of_the_users(cli, tmp_path, kind, name):
    (tmp_path / name).write_text("mine")
    assert "--force" in cli("simulate", kind, status=2).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
