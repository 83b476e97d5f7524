"""Models that a release stored with their monitors. `record_service.py` made the fixtures."""

from pathlib import Path

import numpy as np
import pytest

from edgeelm import Steady, load, merge
from edgeelm.model.sensors import SENSOR_FAULT
from edgeelm.quantize import quantize
from tests.learning import Device

FOLDER = Path(__file__).parent / "second"
STORED = np.load(FOLDER / "service.npz")
CLASSIFIERS = ["rows_classifier", "windows_classifier", "every_family", "searched"]
DETECTORS = ["rows_detector", "windows_detector", "drifting_detector", "learned_detector"]


@pytest.mark.parametrize("name", CLASSIFIERS + DETECTORS)
def test_a_stored_model_gives_the_outputs_that_it_gave(name):
    outputs = load(FOLDER / f"{name}.elm").outputs(STORED[f"{name}.rows"])
    np.testing.assert_allclose(outputs, STORED[f"{name}.outputs"], rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_stored_classifier_makes_the_decisions_that_it_made(name):
    model, rows = load(FOLDER / f"{name}.elm"), STORED[f"{name}.rows"]
    np.testing.assert_array_equal(Steady(model).step(rows), STORED[f"{name}.decisions"])
    np.testing.assert_array_equal(Steady(quantize(model)).step(rows), STORED[f"{name}.integer_decisions"])


@pytest.mark.parametrize("name", DETECTORS)
def test_a_stored_detector_keeps_its_settings_and_alarms_about_where_it_did(name, tmp_path):
    model, rows, before = load(FOLDER / f"{name}.elm"), STORED[f"{name}.rows"], STORED[f"{name}.decisions"]
    model.save(tmp_path / "again.elm")
    now = Steady(load(tmp_path / "again.elm")).assess(rows)
    np.testing.assert_array_equal(now.severity, Steady(model).assess(rows).severity)
    np.testing.assert_array_equal(now.status == SENSOR_FAULT, before == SENSOR_FAULT)
    judged = before >= 0
    assert (before == 1).any() and np.mean((now.result == before)[judged]) > 0.9


@pytest.mark.parametrize("file", ["second/windows_detector", "second/watcher", "first/watcher"])
def test_a_stored_detector_of_windows_alarms_at_once_on_a_gross_fault(file):
    model = load(FOLDER.parent / f"{file}.elm")
    assert Steady(model).step(model.examples.x[:20]).tolist() == [0] * 20
    assert Steady(model).step(10 * model.examples.x[:1]).tolist() == [1]


def test_the_state_of_a_commissioned_device_is_restored_and_merged():
    blank, rows = load(FOLDER / "blank.elm"), STORED["blank.rows"]
    device = Device(blank)
    assert device.restore((FOLDER / "blank.state").read_bytes()) == 0
    assert device.ready
    for detector in (device, merge(blank, FOLDER / "blank.state"), load(FOLDER / "commissioned.elm")):
        np.testing.assert_allclose(detector.outputs(rows), STORED["blank.outputs"], rtol=2e-3)
