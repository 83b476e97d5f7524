"""What a detector's monitor promises, on simulated machines: gross faults, stops, broken sensors and wander."""

from dataclasses import replace

import numpy as np
import pytest

from edgeelm import Steady, blank, load, merge, update
from edgeelm.model import Inputs
from edgeelm.model.sensors import SENSOR_FAULT, STOPPED
from edgeelm.runtime.alarm import ALARMED, NORMAL, WARNING
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings
from tests.learning import Device
from tests.service import NOISE_WINDOW, case, fitted, noise, noise_detector, readings, warming

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")

AUTO = Settings(effort="fast")


@pytest.fixture(scope="module")
def detector():
    return noise_detector(noise(300, 30, 0, channels=2), channels=2)


def test_wander_in_training_does_not_hide_a_gross_fault():
    running_in = noise(300, 30, 0) * np.geomspace(3, 1, 300)[:, None]
    model = noise_detector(running_in)
    assert "log RMS" in model.training["validation"]["wandering"]
    assert not Steady(model).step(noise(50, 25, 1)).any()
    assert (Steady(model).step(noise(5, 200, 2)) == 1).all()


def test_a_column_that_wandered_may_wander_on_but_not_leap():
    model, later = fitted(warming(400, 0), settings=AUTO), warming(600, 1, 400)
    assert model.training["validation"]["wandering"] == ["x4"]
    assert not Steady(model).step(later).any() and model.predict(later).mean() < 0.05
    assert Steady(model).step(later + np.array([0, 0, 0.04, 0]))[20:].all()
    leap = Steady(model).assess(later[:3] + np.array([0, 0, 0, 200]))
    assert (leap.result == 1).all() and (leap.feature == 3).all()


def test_a_change_of_load_is_no_wander_and_the_score_sees_a_reading_that_belongs_to_the_other_load():
    model = fitted(np.vstack([readings(500, 0), readings(500, 1, 2)]), settings=AUTO, clocked=True)
    assert "wandering" not in model.training["validation"]
    assert not Steady(model).step(np.vstack([readings(100, 2, 2), readings(100, 3)])).any()
    assert Steady(model).step(readings(100, 4) + np.array([0, 0, -0.1, 0]))[10:].all()


def test_a_broken_curve_raises_the_alarm_although_no_column_shifts():
    def curve(seed, is_broken=False):
        rng = np.random.default_rng(seed)
        speed = rng.uniform(-2, 2, 1000)
        return np.column_stack(
            [speed, (rng.permutation(speed) if is_broken else speed) ** 2 + rng.normal(0, 0.05, 1000)]
        )

    model = fitted(curve(0), settings=AUTO)
    assert not Steady(model).step(curve(1)).any()
    assert Steady(model).step(curve(2, is_broken=True)).mean() > 0.95


@pytest.mark.parametrize("n_stopped", [10, 900])
def test_stops_in_training_are_reported_and_hide_no_fault(n_stopped):
    samples = np.insert(noise(600, 30, 0).ravel(), 70_001, noise(n_stopped, 0.7, 1).ravel())
    model = noise_detector(samples.reshape(-1, NOISE_WINDOW))
    assert n_stopped <= model.training["stopped_rows"] <= n_stopped + 1
    assert (Steady(model).step(noise(50, 90, 2)) == 1).all()
    assert (Steady(model).step(noise(20, 0.7, 3)) == STOPPED).all()
    assert not Steady(model).step(noise(200, 30, 4)).any()


@pytest.mark.parametrize("start", range(0, NOISE_WINDOW, 37))
def test_a_stop_that_training_never_showed_raises_no_alarm_wherever_it_begins(detector, start):
    samples = noise(60, 30, 1, channels=2).reshape(-1, 2)
    samples[20 * NOISE_WINDOW + start : 30 * NOISE_WINDOW + start] /= 40
    found = Steady(detector).step(samples.reshape(60, -1))
    assert set(found) == {0, STOPPED} and (found[21:30] == STOPPED).all()


def test_a_stop_and_a_dead_channel_keep_the_alarm(detector):
    fault, stop = noise(20, 45, 1, channels=2), noise(5, 0.7, 2, channels=2)
    dead = noise(5, 30, 3, channels=2) * np.tile([1, 0], NOISE_WINDOW)
    found = Steady(detector).assess(np.vstack([fault, stop, dead, fault[:1], noise(40, 30, 4, channels=2)]))
    assert (found.level[19:31] == ALARMED).all() and (found.severity[19:30] == found.severity[19]).all()
    assert found.status[20:30].tolist() == [STOPPED] * 5 + [SENSOR_FAULT] * 5
    assert found.result[20:31].tolist() == [STOPPED] * 5 + [1] * 6 and (found.channel[25:30] == 1).all()
    assert found.level[-1] == NORMAL


def test_a_dead_channel_is_a_sensor_fault_even_in_a_stop_and_hides_no_gross_fault_of_the_other(detector):
    def second_dead(sigma):
        return Steady(detector).assess(noise(5, sigma, 1, channels=2) * np.tile([1, 0], NOISE_WINDOW))

    for sigma in (30, 0.7):
        assert (second_dead(sigma).result == SENSOR_FAULT).all() and (second_dead(sigma).channel == 1).all()
    assert (second_dead(300).result == 1).all() and (second_dead(300).status == SENSOR_FAULT).all()


def test_a_valve_that_stays_fully_open_does_not_hide_the_alarm():
    rows = readings(200, 1)
    rows[50:, 3] = 2.0
    found = Steady(case("rows detector")[0]).assess(rows)
    assert (found.status[70:] == SENSOR_FAULT).all() and (found.channel[70:] == 3).all()
    assert (found.result[70:] == 1).all()


def test_a_growing_fault_is_a_warning_first_and_its_severity_keeps_rising():
    model = case("rows detector")[0]
    found = Steady(model).assess(readings(600, 1) + np.outer(np.linspace(0, 15, 600), [0, 0, 0, 1]))
    assert found.level[0] == NORMAL and 0 < (found.level == WARNING).argmax() < (found.level == ALARMED).argmax()
    assert np.all(np.diff(found.severity.reshape(6, -1).mean(axis=1)) > 0) and found.severity[-1] > 4
    assert np.array_equal(found.result == 1, found.level == ALARMED) and (found.feature[300:] == 3).all()


def test_training_records_how_the_monitor_does_on_rows_that_it_has_not_seen():
    assert case("rows detector")[0].training["validation"]["monitor"] == {"rows": 150, "alarms": 0, "alarm_rate": 0.0}
    inputs = replace(Inputs.numbered(4), sample_rate=1.0)
    late_change = fitted(np.vstack([readings(800, 0), readings(200, 1, 2)]), inputs=inputs, clocked=True)
    trial = late_change.training["validation"]["monitor"]
    assert trial["alarms"] == 1 and trial["alarm_rate"] == pytest.approx(0.8, abs=0.1)


def taught(model, windows, folder, **options):
    np.save(folder / "healthy.npy", windows.ravel())
    return update(model, folder / "healthy.npy", **options)


def on_a_device(model, windows, folder):
    device = Device(model)
    device.learn(windows)
    (folder / "device.state").write_bytes(device.save())
    return merge(model, folder / "device.state")


@pytest.mark.parametrize("teach", [taught, on_a_device])
@pytest.mark.parametrize("n_standing", [0, 50])
def test_a_blank_detector_learns_no_stop_and_gets_the_same_guarantees(teach, n_standing, tmp_path):
    lessons = np.vstack([noise(n_standing, 0.7, 5), noise(100, 30, 0), noise(40, 0.7, 1), noise(100, 30, 2)])
    teach(blank(1, window=NOISE_WINDOW), lessons, tmp_path).save(tmp_path / "fan.elm")
    model = load(tmp_path / "fan.elm")
    assert not Steady(model).step(noise(200, 30, 3)).any()
    for sigma, wanted in ((90, 1), (0.7, STOPPED), (0, SENSOR_FAULT)):
        assert (Steady(model).step(noise(10, sigma, 4)) == wanted).all()


@pytest.mark.parametrize("teach", [taught, on_a_device])
def test_a_detector_that_has_learned_a_louder_load_accepts_both_and_still_alarms_on_a_gross_fault(teach, tmp_path):
    trained = noise_detector(noise(300, 30, 0), learnable=Learnable())
    assert Steady(trained).step(noise(20, 75, 1)).all()
    model = teach(trained, noise(400, 75, 2), tmp_path)
    assert not Steady(model).step(np.vstack([noise(50, 75, 3), noise(50, 30, 4)])).any()
    assert (Steady(model).step(noise(5, 200, 5)) == 1).all()


def test_starting_afresh_on_a_far_quieter_machine_learns_the_limits_of_the_sensors_too(tmp_path):
    trained = noise_detector(noise(300, 30, 0), learnable=Learnable())
    assert (Steady(trained).step(noise(5, 1.5, 1)) == STOPPED).all()
    model = taught(trained, noise(300, 1.5, 2), tmp_path, afresh=True)
    assert not Steady(model).step(noise(100, 1.5, 3)).any() and (Steady(model).step(noise(5, 15, 4)) == 1).all()


def test_a_blank_detector_of_rows_tells_a_stuck_sensor_from_a_switch(tmp_path):
    lessons, rows = readings(900, 0), readings(100, 1)
    lessons[:, 2], rows[:, 2] = np.arange(100, 1000) // 150 % 2, 0
    rows[40:, 0] = 0.25
    found = Steady(on_a_device(blank(4), lessons, tmp_path)).assess(rows)
    assert found.channel.tolist() == [-1] * 55 + [0] * 45
