"""What is shipped keeps the budget, monitor included. The compiler is the judge."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edgeelm import EdgeElmError, EdgeElmWarning, SignalOptions, chip_budget
from edgeelm.cli.summaries import model_lines
from edgeelm.firmware import Board, build_firmware, footprint
from edgeelm.ir.monitor import Monitor
from edgeelm.ir.steady import is_monitored
from edgeelm.report.description import describe
from tests.service import QUICK, WINDOW, fitted, readings, windows
from tests.signals import recording_inputs
from tests.targets.installed import installed

BOARD = "cortex-m4f"


@pytest.fixture(autouse=True)
def _board():
    installed(BOARD)


def sized(make=windows, classifies=True, settings=QUICK, monitor=None, **limits):
    x, y = np.vstack([make(200, 0), make(200, 1, int(classifies))]), np.arange(400) // 200 if classifies else None
    facts = {"inputs": recording_inputs(WINDOW), "starts": np.arange(400) * WINDOW} if make is windows else {}
    signals = SignalOptions("stats,bands" if facts else None, monitor=monitor or {})
    budget = chip_budget(board=BOARD, precision="int", **limits)
    return fitted(x, y, settings=replace(settings, budget=budget), signals=signals, **facts)


@cache
def ample(classifies=True):
    return sized(classifies=classifies)


def stepping(model):
    return footprint(model, BOARD, "int", "monitor_step_i16")


def told(model):
    return " ".join(" ".join(model_lines(describe(model))).split())


@pytest.mark.parametrize(("classifies", "lost"), [(True, "unknown"), (False, "lasting shifts")])
def test_the_monitor_of_windows_is_counted_and_gives_up_what_does_not_fit(classifies, lost):
    whole = ample(classifies)
    assert whole.monitor.looks_for == [lost, "sensor faults"] and "with the monitor" in told(whole)
    assert whole.training["budget"]["flash_bytes"] == stepping(whole).flash
    limit = stepping(whole).flash - 150
    with pytest.warns(EdgeElmWarning, match=f"does not look for {lost}\\. "):
        model = sized(classifies=classifies, flash=limit)
    assert model.monitor.looks_for == ["sensor faults"] and f"no room to look for {lost}" in told(model)
    assert stepping(model).flash == model.training["budget"]["flash_bytes"] <= limit


def test_sensor_faults_give_way_to_an_instruction_budget():
    limit = ample().training["budget"]["instructions"] - 100
    with pytest.warns(EdgeElmWarning, match="does not look for sensor faults.*--monitor sensors=1"):
        model = sized(instructions=limit)
    assert build_firmware(model, brief=True, monitored=True).calls["monitor_step_i16"].max_count <= limit


def test_the_network_gives_way_to_what_the_user_insists_on():
    free = replace(QUICK, n_hidden="auto")
    whole = sized(settings=free)
    limit = stepping(whole).flash - 20
    model = sized(settings=free, monitor={"unknown": 1, "sensors": 1}, flash=limit)
    assert model.monitor.looks_for == whole.monitor.looks_for and stepping(model).flash <= limit


def test_a_classifier_of_windows_only_predicts_rather_than_shrink():
    model = sized(flash=(limit := footprint(ample(), BOARD, "int").flash))
    assert model.training["budget"]["flash_bytes"] == limit and not is_monitored(model) and is_monitored(ample())
    assert "past the budget" in told(model)


def test_a_detector_of_windows_shrinks_rather_than_lose_its_monitor():
    free = replace(QUICK, n_hidden="auto")
    whole = sized(classifies=False, settings=free)
    model = sized(classifies=False, settings=free, flash=(limit := footprint(whole, BOARD, "int").flash))
    assert is_monitored(model) and stepping(model).flash <= limit


def test_a_monitor_that_was_asked_for_and_cannot_fit_is_refused_with_a_budget_that_holds_the_barest():
    with pytest.raises(EdgeElmError, match=r"needs --flash \d+\.$") as refusal:
        sized(flash=footprint(ample(), BOARD, "int").flash + 20, monitor={"switch": 2})
    needed = int(str(refusal.value).split()[-1].rstrip("."))
    with pytest.warns(EdgeElmWarning, match="sensor faults or unknown"):
        assert stepping(sized(flash=needed, monitor={"switch": 2})).flash <= needed


def test_with_no_compiler_the_estimate_covers_the_monitor(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Board, "missing_tools", lambda *args, **kwargs: ["gcc"])
        model = sized()
    claimed, linked = model.training["budget"], stepping(model)
    assert linked.flash <= claimed["flash_bytes"] and linked.ram <= claimed["ram_bytes"] and not claimed["compiled"]


def test_a_table_loses_nothing_to_its_monitor_and_the_application_keeps_the_budget(tmp_path):
    roomy = sized(readings)
    predicting, monitored = (footprint(roomy, BOARD, "int", call).flash for call in ("predict", "monitor_step"))
    with warnings.catch_warnings(action="error", category=EdgeElmWarning):
        tight = sized(readings, flash=predicting)
    assert tight.monitor.looks_for == roomy.monitor.looks_for != Monitor().looks_for
    for model, fits, verdict in ((roomy, True, "which fits too"), (tight, False, "past the budget")):
        assert model.training["budget"]["flash_bytes"] == predicting
        assert f"adds {monitored - predicting:,} bytes of flash" in told(model) and verdict in told(model)
        build_firmware(model, directory=tmp_path / verdict, brief=True)
        assert ("monitor_step" in (tmp_path / verdict / "application.c").read_text()) == fits
