"""What `train` and `info` print, and how many warnings a command gives, on simulated data."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from edgeelm.cli.terminal import Terminal, reporting, show
from edgeelm.errors import warn
from edgeelm.report.description import describe
from edgeelm.report.feature_text import FeatureLabels
from edgeelm.report.model_text import summary
from edgeelm.training.options import SignalOptions
from tests.service import fitted, noise, readings
from tests.signals import hum, recording_inputs
from tests.support import random_model

JARGON = re.compile(r"neuron|feature|decoy|weight|read-out|σ|\bC =")
TASKS = {
    "classify": "--target state",
    "regress": "--target b --drop state",
    "anomaly": "--task anomaly --drop state --window 32",
    "forecast": "--task forecast --target b --lags 4 --drop state",
}


@pytest.fixture
def table(cli):
    frame = pd.DataFrame(readings(1600, 0), columns=list("abcd"))
    frame.assign(state=np.where(frame.a + frame.d > -3, "worn", "ok")).to_csv("rows.csv", index=False)


@pytest.mark.parametrize("task", TASKS)
def test_train_needs_no_machine_learning_and_leaves_that_to_info(cli, table, task):
    done = cli("train", "rows.csv", "--effort", "fast", "--hidden", 8, *TASKS[task].split())
    headings = [line[:14].strip() for line in done.stdout.splitlines() if line[:1].strip()]
    quality = ["Faults", "False alarms"] if task == "anomaly" else ["Quality"]
    assert headings == ["Model", *quality, "Fits", "Saved", "Next"]
    assert not JARGON.search(done.stdout)
    assert "neuron" in cli("info").stdout


def test_the_next_steps_work_as_printed(cli, table):
    printed = cli("train", "rows.csv", "--effort", "fast", "--hidden", 8, "-o", "my pump.elm").stdout
    commands = re.findall(r"  edgeelm (.*)", printed)
    assert [command.split()[0] for command in commands] == ["report", "export", "train", "info"]
    for command in commands[1:]:
        cli(*shlex.split(command))


@pytest.mark.parametrize(("ram_bytes", "is_named"), [(300, True), (200, False)])
def test_ram_is_named_only_where_it_shuts_out_a_larger_model(ram_bytes, is_named):
    point = {"flash_bytes": 4000, "n_features": 1, "n_hidden": 6, "metric": "accuracy"}
    budget = {"board": "cortex-m0", "precision": "int", "compiled": True, "monitor_fits": True}
    training = {
        "validation": {"metric": "accuracy", "score": 0.6, "rows": 100, "method": "file"},
        "budget": budget | {"flash_bytes": 4000, "flash_limit": 8000, "ram_bytes": 188, "ram_limit": 256},
        "frontier": [
            point | {"ram_bytes": 188, "score": 0.6, "fits": True, "chosen": True},
            point | {"ram_bytes": ram_bytes, "score": 0.9, "fits": False, "chosen": False},
        ],
    }
    text = " ".join(text for _, text in summary(describe(replace(random_model(), training=training))))
    assert ("more than 256 bytes of RAM" in text, "--monitor off" in text) == (is_named, is_named)


def test_many_warnings_of_one_kind_are_counted_and_hide_no_other(capsys):
    with reporting():
        for number in range(50):
            warn(f"File {number} is cut short.")
        warn("A sensor is dead.")
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 4 and "dead" in lines[2] and "48 more" in lines[3]


@pytest.mark.filterwarnings("ignore:There are only")
def test_a_tone_lies_within_the_range_of_its_loudest_band():
    inputs = replace(recording_inputs(256), sample_rate=12000.0)
    model = fitted(noise(60, 1.0, 0), inputs=inputs, starts=np.arange(60) * 256, signals=SignalOptions("bands"))
    stage, label_of = model.stages[0], FeatureLabels(model)
    for hertz in (500, 1500, 4300):
        shares = stage.apply(hum(256, hertz / 12000)[None])[0, :-1]
        label = label_of(model.feature_names()[shares.argmax()])
        low, high = map(float, re.fullmatch(r"band (\S+)–(\S+) Hz", label.replace(",", "")).groups())
        assert low <= hertz <= high


def test_a_label_gives_the_terminal_no_command(capsys):
    label = "ok\x1b]0;title\x07\x9b2J\r"
    with reporting():
        warn(label)
        show({}, [label], as_json=False)
    printed = capsys.readouterr()
    assert all("ok" in text and text.replace("\n", "").isprintable() for text in printed)


def test_progress_in_a_log_cannot_be_taken_for_a_score(capsys, monkeypatch):
    monkeypatch.setattr("edgeelm.cli.terminal.QUIET_SECONDS", 0)
    Terminal().advance("Trying activations and scales", 99, 100)
    assert capsys.readouterr().err == "Trying activations and scales: 99% done\n"
