"""`train --flash --ram`: the image that is linked afterwards is the judge."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from edgeelm import load
from edgeelm.export.board_file import board_names
from edgeelm.firmware import build_firmware
from edgeelm.firmware.cost import Estimate
from edgeelm.firmware.sizing import footprint, queue_footprint
from tests.firmware.installed import installed
from tests.service import WINDOW, windows
from tests.signals import counting_model

BOARDS = list(board_names())


def write_table(n_inputs, n_classes, seed=0, n_rows=400):
    """Only the first three inputs matter. No classes means regression."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_inputs))
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]
    y = pd.qcut(signal, n_classes, [f"c{i}" for i in range(n_classes)]) if n_classes else signal
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv("rows.csv", index=False)


def linked(board, precision, call="predict"):
    cost = build_firmware(load("model.elm"), board, precision, brief=True).calls[call]
    return cost.flash, cost.ram


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("compiles", [True, False], ids=["compiled", "estimated"])
def test_the_linked_image_is_within_the_budget(cli, monkeypatch, board, compiles):
    installed(board)
    rng = np.random.default_rng([BOARDS.index(board), compiles])
    write_table(rng.integers(3, 40), rng.choice([0, 2, 7]))
    precision, flash, ram = rng.choice(["int", "float32"]), rng.integers(9000, 14_000), rng.integers(1000, 1400)
    options = ["--effort", "fast", "--activation", rng.choice(["relu", "tanh", "sin,relu"]), "--board", board]
    with monkeypatch.context() as patch:
        if not compiles:
            patch.setattr("edgeelm.firmware.budget.missing_tools", lambda *args, **kwargs: ["gcc"])
        done = cli("train", "rows.csv", *options, "--precision", precision, "--flash", flash, "--ram", ram, "--json")
    claimed = json.loads(done.stdout)["budget"]
    assert claimed["compiled"] == compiles and ("safe estimates" in done.stderr) != compiles
    used_flash, used_ram = linked(board, precision)
    assert used_flash <= claimed["flash_bytes"] <= flash and used_ram <= claimed["ram_bytes"] <= ram


def test_an_impossible_budget_names_one_that_works(cli):
    installed("cortex-m0")
    write_table(4, 3)
    command = ["train", "rows.csv", "--board", "cortex-m0", "--precision", "int", "--effort", "fast"]
    message = cli(*command, "--flash", 200, "--ram", 16, status=1).stderr
    flash, ram = map(int, re.search(r"needs --flash (\d+) --ram (\d+)", message).groups())
    cli(*command, "--flash", flash, "--ram", ram)
    assert all(np.less_equal(linked("cortex-m0", "int"), (flash, ram)))
    cli(*command, "--flash", flash - 100, "--ram", ram, status=1)


def test_a_budget_counts_the_queue_and_its_window(cli):
    board = installed("cortex-m0")
    pd.DataFrame({"x": np.rint(1000 * windows(200, 0).ravel())}).to_csv("healthy.csv", index=False)
    command = ["train", "healthy.csv", "--task", "anomaly", "--window", WINDOW, "--features", "stats"]
    command += ["--board", "cortex-m0", "--precision", "int", "--effort", "fast"]
    assert "queue of samples" in cli(*command, "--ram", 4 * WINDOW, status=1).stderr
    spent = json.loads(cli(*command, "--flash", "6k", "--ram", "1k", "--json").stdout)["budget"]
    model = load("model.elm")
    deciding, queue = footprint(model, board, "int", "monitor_step_i16"), queue_footprint(model, board, "int")
    assert queue.ram > 2 * 2 * WINDOW, "the window, and as many samples that wait"
    assert (spent["flash_bytes"], spent["ram_bytes"]) == (deciding.flash + queue.flash, deciding.ram + queue.ram)


@pytest.mark.parametrize(("name", "precision"), [("atmega328p", "int"), ("cortex-m4f", "int"), ("aarch64", "float32")])
def test_the_queue_is_within_its_safe_estimate(name, precision):
    board, model = installed(name), counting_model(64, 3, "stats")
    model = replace(model, inputs=replace(model.inputs, hop=10, sample_rate=100.0))
    flash, ram = Estimate(model, board, precision, safe=True).of_queue()
    queue = queue_footprint(model, board, precision)
    assert queue.flash <= flash and ram - 20 <= queue.ram <= ram


def test_idle_inputs_are_traded_for_neurons_and_the_frontier_is_shown(cli):
    installed("cortex-m4f")
    write_table(60, 0, n_rows=1500)
    cli("train", "rows.csv", "--flash", "2k", "--board", "cortex-m4f", "--precision", "int")
    model = load("model.elm")
    assert model.n_inputs == 60 and {"x0", "x1", "x2"} <= set(model.feature_names()) and model.hidden.n_in < 15
    assert model.training["validation"]["score"] < 0.5
    sizes = [point["flash_bytes"] for point in model.training["frontier"]]
    assert sizes == sorted(sizes) and "chosen" in cli("info").stdout
    assert linked("cortex-m4f", "int")[0] <= 2048


def test_a_budget_counts_the_learning_code_and_the_state(cli):
    installed("cortex-m4f")
    write_table(3, 0)
    cli("train", "rows.csv", "--learnable", "--flash", "6k", "--ram", 1500, "--board", "cortex-m4f")
    model = load("model.elm")
    assert "least-squares read-out" in model.training["steps"] and model.learning
    flash, ram = linked("cortex-m4f", "float32", "learn")
    assert flash <= 6144 and 700 < ram <= 1500
