"""What is scored is what is shipped, and that keeps the budget. The compiler is the judge."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edgeelm import EdgeElmError, SignalOptions, Steady, chip_budget, load, with_monitor
from edgeelm.export import to_c_header
from edgeelm.firmware import build_firmware, footprint
from edgeelm.report.description import describe
from edgeelm.report.evaluation import evaluate
from edgeelm.report.model_text import summary
from edgeelm.runtime.steady import SENSOR_FAULT, is_monitored
from edgeelm.training.learnable import Learnable
from tests.firmware.installed import installed
from tests.service import QUICK, WINDOW, fitted, readings, windows
from tests.signals import recording_inputs

BOARD = "cortex-m4f"
FREE = replace(QUICK, n_hidden="auto")


@pytest.fixture(autouse=True)
def _board():
    installed(BOARD)


def sized(make=windows, classifies=True, settings=FREE, monitor=None, features=None, learnable=None, **limits):
    """A model of two simulated states in random order, or a detector of the first."""
    order = np.random.default_rng(0).permutation(400)
    x = np.vstack([make(200, 0), make(200, 1, int(classifies))])[order]
    facts = {"inputs": recording_inputs(WINDOW), "starts": np.arange(400) * WINDOW} if make is windows else {}
    budget = chip_budget(board=BOARD, precision="float32" if learnable else "int", **limits)
    options = {"settings": replace(settings, budget=budget), "signals": SignalOptions(features, monitor=monitor)}
    return fitted(x, order // 200 if classifies else None, learnable=learnable, **options, **facts)


@cache
def ample():
    return sized(features="stats,bands")


def application_of(model, folder):
    build_firmware(model, directory=folder, brief=True)
    return (folder / "application.c").read_text()


def written(folder, rows, label):
    lines = [",".join(map(repr, row)) + f",{label}" for row in rows.tolist()]
    (folder / "rows.csv").write_text("\n".join(["x1,x2,x3,x4,y", *lines]))
    return [folder / "rows.csv"]


def test_a_table_detector_in_1800_bytes_ships_the_monitor_that_is_scored(tmp_path):
    model = sized(readings, classifies=False, flash=1800)
    assert footprint(model, BOARD, "int", "monitor_step").flash == model.training["budget"]["flash_bytes"] <= 1800
    assert "model_monitor_step(" in application_of(model, tmp_path)
    assert Steady(model).step(readings(20, 2, state=2))[-1] == 1
    assert "with the monitor" in dict(summary(describe(model)))["Fits"]


def test_a_window_classifier_in_3k_still_finds_a_dead_sensor(tmp_path):
    model = sized(flash=3072)
    assert footprint(model, BOARD, "int", "monitor_step_i16").flash <= 3072
    assert "model_monitor_step_i16(" in application_of(model, tmp_path)
    assert Steady(model).step(np.zeros((3, WINDOW)))[-1] == SENSOR_FAULT


@pytest.mark.parametrize(("option", "key"), [("flash", "flash_bytes"), ("instructions", "instructions")])
def test_the_network_gives_way_and_the_monitor_stays_whole(option, key):
    whole = ample()
    limit = whole.training["budget"][key] - 20
    model = sized(features="stats,bands", **{option: limit})
    step = build_firmware(model, brief=True, monitored=True).calls["monitor_step_i16"]
    assert {"flash": step.flash, "instructions": step.max_count}[option] <= limit
    assert model.monitor.looks_for == whole.monitor.looks_for


def test_a_refusal_names_two_ways_out_and_both_work():
    table = {"make": readings, "classifies": False, "settings": QUICK}
    limit = sized(**table).training["budget"]["flash_bytes"] - 50
    with pytest.raises(EdgeElmError, match="--monitor off") as refusal:
        sized(**table, flash=limit)
    needed = int(re.search(r"needs --flash (\d+)", str(refusal.value))[1])
    assert footprint(sized(**table, flash=needed), BOARD, "int", "monitor_step").flash <= needed
    assert footprint(sized(**table, flash=limit, monitor="off"), BOARD, "int").flash <= limit


def test_with_the_monitor_off_none_is_charged_called_or_scored(tmp_path):
    sized(readings, classifies=False, settings=QUICK, monitor="off").save(tmp_path / "off.elm")
    model = load(tmp_path / "off.elm")
    assert model.training["budget"]["flash_bytes"] == footprint(model, BOARD, "int").flash
    assert "monitor_step" not in to_c_header(model) + application_of(model, tmp_path / "firmware")
    rows = written(tmp_path, readings(20, 2), "ok")
    for use in (Steady, lambda model: evaluate(model, rows, steady=True), lambda model: with_monitor(model, memory=2)):
        with pytest.raises(EdgeElmError, match="--monitor on"):
            use(model)


def test_a_classifier_of_rows_in_no_order_is_monitored_only_on_request(tmp_path):
    plain, asked = (sized(readings, settings=QUICK, monitor=monitor) for monitor in (None, "on"))
    rows = written(tmp_path, readings(20, 2), "a")
    assert plain.training["budget"]["flash_bytes"] == footprint(plain, BOARD, "int").flash
    assert "monitor_step" not in application_of(plain, tmp_path / "plain")
    assert "model_monitor_step(" in to_c_header(plain), "a program that calls it still compiles"
    with pytest.raises(EdgeElmError, match="--monitor on"):
        evaluate(plain, rows, steady=True)
    assert asked.training["budget"]["flash_bytes"] == footprint(asked, BOARD, "int", "monitor_step").flash
    adds = asked.training["budget"]["flash_bytes"] - plain.training["budget"]["flash_bytes"]
    assert plain.training["budget"]["monitor_adds"]["flash_bytes"] == adds
    assert evaluate(asked, rows, steady=True)["steady"]["accuracy"] > 0.9


def test_a_model_that_learns_is_charged_for_its_monitor():
    watched, alone = (sized(readings, False, QUICK, monitor, learnable=Learnable()) for monitor in (None, "off"))
    assert watched.training["budget"]["flash_bytes"] > alone.training["budget"]["flash_bytes"] + 100


def test_a_stored_model_whose_budget_left_the_monitor_out_is_not_scored_with_it(tmp_path):
    budget = ample().training["budget"] | {"monitor_fits": False, "monitor_left_out": ["unknown"]}
    replace(ample(), training={**ample().training, "budget": budget}).save(tmp_path / "stored.elm")
    assert is_monitored(ample()) and not is_monitored(load(tmp_path / "stored.elm"))


def test_with_no_compiler_the_estimate_covers_the_monitor(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("edgeelm.firmware.budget.missing_tools", lambda *args, **kwargs: ["gcc"])
        model = sized(features="stats,bands")
    claimed, linked = model.training["budget"], footprint(model, BOARD, "int", "monitor_step_i16")
    assert linked.flash <= claimed["flash_bytes"] and linked.ram <= claimed["ram_bytes"] and not claimed["compiled"]


@pytest.mark.parametrize("monitor", ["sometimes", 3])
def test_the_monitor_is_on_or_off_or_has_settings(monitor):
    with pytest.raises(EdgeElmError, match="on, off"):
        SignalOptions(monitor=monitor)
