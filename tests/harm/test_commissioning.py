"""Detectors that learn everything on site."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import blank, load
from edgeelm.export.state import state_bytes
from edgeelm.runtime.commissioning import afresh
from edgeelm.runtime.learning_start import NOT_READY
from edgeelm.training.warm_up import resume
from tests.firmware.installed import installed
from tests.harm.support import normal_rows, said, write
from tests.harm.test_learning_guards import trained
from tests.learning import Device
from tests.support import float32

LEVEL, SPREAD = np.array([101325, 3.3, 0, -40]), np.array([5, 0.002, 300, 1])


def machine(count, seed, fault=0):
    """Simulated: four sensors in very different units."""
    return float32(LEVEL + SPREAD * (normal_rows(count, seed=seed) + fault))


def fan(count, seed, hum=1.0, gain=500):
    """Simulated windows of 256 ADC counts."""
    rng = np.random.default_rng(seed)
    tone = hum * np.sin(0.7 * np.arange(256) + rng.uniform(0, 7, (count, 1)))
    return float32(2048 + gain * (tone + 0.3 * rng.normal(size=(count, 256))))


@cache
def blank_device(**options):
    model = blank(**options)
    return model, Device(model, ["-O1"])


def assert_keen(device):
    assert device.ready and device.predict(machine(3000, 9))[0].mean() < 0.02
    assert min(device.predict(machine(300, 9, 8 * axis))[0].mean() for axis in np.eye(4)) > 0.95


def assert_python_agrees(model, device, x, later):
    learned = resume(model).learn(x, x[:, :0]).model()
    assert learned.learning.ready and learned.learning.rows == device.state["rows"]
    assert learned.head.threshold == pytest.approx(device.state["threshold"][0], rel=0.02)
    np.testing.assert_allclose(device.outputs(later), learned.outputs(later), rtol=0.02, atol=0.01)


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_a_blank_detector_gives_no_verdict_until_it_is_ready_and_then_keen(forgetting):
    model, device = blank_device(channels=4, forgetting=forgetting)
    x = machine(620, 1)
    assert not device.init().learn(x[:550]).any() and not device.ready
    verdicts, scores = device.predict(machine(9, 2, fault=50))
    assert (verdicts == NOT_READY).all() and not scores.any()
    device.learn(x[550:])
    assert_keen(device)
    assert_python_agrees(model, device, x, machine(50, 3))
    device.learn(machine(50_000, 4))
    assert_keen(device)
    assert device.predict(machine(5000, 5))[0].mean() > 0.003


@settings(max_examples=15)
@given(st.integers(0, 20) | st.integers(0, 699), st.integers(0, 3), st.sampled_from([-9999, 4e9]))
def test_a_glitch_at_any_time_does_not_blind_it(row, column, value):
    (model, device), x = blank_device(channels=4, forgetting=1.0), machine(700, 1)
    x[row, column] = value
    taken = device.init().learn(x) >= 0
    assert_keen(device)
    assert_python_agrees(model, device, x[taken], machine(50, 3))


def test_a_frozen_sensor_never_makes_it_ready():
    device = blank_device(channels=4, forgetting=1.0)[1].init()
    device.learn(np.tile(machine(1, 0), (5000, 1)))
    device.learn(machine(150, 1))
    device.learn(np.tile(machine(1, 2), (5000, 1)))
    assert not device.ready
    device.learn(machine(600, 3))
    assert_keen(device)


@pytest.mark.parametrize("cut", [1, 60, 100, 300])
def test_a_power_loss_in_any_phase_changes_nothing(tmp_path, cut):
    (model, device), x = blank_device(channels=4, forgetting=1.0), machine(700, 1)
    device.init().learn(x)
    whole = device.save()
    device.init().learn(x[:cut])
    half = device.save()
    assert device.init().restore(half) == 0
    device.learn(x[cut:])
    assert device.save() == whole
    resume(model).learn(x[:cut], x[:cut, :0]).model().save(tmp_path / "m.elm")
    assert_python_agrees(load(tmp_path / "m.elm"), device, x[cut:], machine(50, 3))


@pytest.mark.parametrize("gain", [500, 0.01])
def test_one_image_for_windows_serves_machines_in_any_units(gain):
    model, device = blank_device(channels=1, window=256)
    x = fan(200, 1, gain=gain) - 2048 * (gain < 1)
    later, faulty = (fan(200, 2, hum, gain) - 2048 * (gain < 1) for hum in (1, 2.5))
    device.init().learn(x)
    assert state_bytes(model) <= 4096
    assert device.ready and not device.predict(later + 0.1 * gain)[0].any() and device.predict(faulty)[0].all()
    assert_python_agrees(model, device, x, later)


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_a_trained_detector_starts_afresh_on_another_machine(forgetting):
    (model, device), x = trained("anomaly", forgetting), machine(700, 1)
    assert device.init().ready and device.predict(x)[0].all()
    assert not device.start_afresh().ready
    device.learn(x)
    assert device.predict(machine(3000, 9))[0].mean() < 0.02
    assert device.predict(machine(300, 9, np.array([0, 0, 8, 0])))[0].mean() > 0.95
    assert_python_agrees(afresh(model), device, x, machine(50, 3))


def test_the_commands_from_blank_to_ready(cli):
    for name, x in {"few": machine(200, 1), "more": machine(600, 2), "faulty": machine(99, 3, fault=8)}.items():
        write(f"{name}.csv", x)
    assert "needs 600 more" in said(cli("blank", "--channels", 4, "-o", "blank.elm"))
    assert "not ready" in cli("predict", "blank.elm", "few.csv", status=1).stderr
    assert "400 more" in cli("update", "blank.elm", "few.csv", "-o", "model.elm").stdout
    assert "It is ready" in cli("update", "model.elm", "more.csv").stdout
    assert json.loads(cli("evaluate", "model.elm", "faulty.csv", "--json").stdout)["flagged"] == 99
    cli("export", "model.elm")
    ready = Path("model.elm").read_bytes()
    assert "needs 400 more" in said(cli("update", "model.elm", "few.csv", "--afresh", status=1))
    assert "much worse" in cli("update", "model.elm", "few.csv", "--afresh", "-o", "other.elm").stderr
    assert Path("model.elm").read_bytes() == ready
    assert "It is ready" in cli("update", "model.elm", "more.csv", "--afresh").stdout
    assert "not ready" in cli("update", "model.elm", "few.csv", "--afresh", "--force").stdout
    cli("blank", "--channels", 4, "--sample-rate", 100, status=2)


def test_merge_reads_a_commissioned_device_back(cli):
    model, device = blank_device(channels=4, forgetting=1.0)
    model.save("blank.elm")
    for name, count in (("early", 200), ("ready", 700)):
        device.init().learn(machine(count, 1))
        Path(name).write_bytes(device.save())
    assert "not ready" in cli("merge", "blank.elm", "early", "-o", "site.elm", status=1).stderr
    assert "cannot be pooled" in said(cli("merge", "blank.elm", "early", "ready", "-o", "site.elm", status=1))
    cli("merge", "blank.elm", "ready", "-o", "site.elm")
    later = machine(50, 3, fault=1)
    np.testing.assert_allclose(load("site.elm").outputs(later), device.outputs(later), rtol=1e-3)
    cli("export", "site.elm")


@pytest.mark.parametrize("window", [None, 256])
def test_a_blank_detector_has_a_report_once_its_device_is_merged(cli, window):
    model, device = blank_device(channels=1, window=window) if window else blank_device(channels=4, forgetting=1.0)
    model.save("blank.elm")
    assert "edgeelm merge" in cli("report", "blank.elm", "--quick", status=1).stderr
    device.init().learn(fan(1500, 1) if window else machine(700, 1))
    Path("site.state").write_bytes(device.save())
    cli("merge", "blank.elm", "site.state", "-o", "site.elm")
    later = fan(50, 2, hum=3).reshape(-1, 1) if window else machine(50, 2, fault=8)
    header = ",".join(column.name for column in model.inputs.columns)
    np.savetxt("later.csv", later, delimiter=",", header=header, comments="")
    for data in ([], ["--data", "later.csv"]):
        assert "no score on held-out data" in cli("report", "site.elm", "--quick", *data).stdout
        assert "When it alarms" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("options", [("--channels", 3), ("--channels", 2, "--window", 64)])
def test_firmware_commissions_a_blank_on_the_emulated_board(cli, options):
    installed("cortex-m4f")
    cli("blank", *options)
    learning = json.loads(cli("firmware", "model.elm", "--board", "cortex-m4f", "--json").stdout)["learning"]
    assert learning["passed"] and learning["updates"] > 130
