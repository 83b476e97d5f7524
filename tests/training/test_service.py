"""Validation that foresees drift, the monitor and intervals, on simulated data."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from edgeelm import EdgeElmError, EdgeElmWarning, SignalOptions, Steady, load, with_monitor
from edgeelm.errors import UsageError
from edgeelm.model import Inputs
from edgeelm.runtime.steady import SENSOR_FAULT, STOPPED, UNKNOWN
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from tests.service import CASES, QUICK, WINDOW, case, fitted, readings, wide_readings, windows
from tests.signals import predator_and_prey, recording_inputs, series_problem

AUTO = Settings(effort="fast")
ONCE_A_SECOND = replace(Inputs.numbered(4), sample_rate=1.0)


def raises(decisions):
    return np.count_nonzero(np.diff(decisions == 1, prepend=0) == 1)


def test_a_slight_shift_that_lasts_is_caught_and_a_gross_one_at_once():
    model, slight = case("rows detector")[0], readings(200, 1) + np.array([0, 0, 0, 3])
    assert model.predict(slight).mean() < 0.5 and Steady(model).step(slight)[20:].mean() > 0.95
    rows = readings(100, 2)
    rows[50, 0] += 20
    decisions = Steady(model).step(rows)
    assert not decisions[:50].any() and decisions[50] and not decisions[70:].any()


def test_the_alarm_does_not_chatter_at_its_level():
    model, rows = case("rows detector")[0], readings(3000, 1) + np.array([0, 0, 0, 2])
    assert 0 < raises(Steady(model).step(rows)) < 0.7 * raises(Steady(with_monitor(model, clear=1)).step(rows))


@pytest.mark.parametrize("memory", [0.0, 0.9])
def test_on_steady_data_the_promised_rate_is_kept(memory):
    rows = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(24_000, 4)), axis=0)
    model = fitted(rows[:2400], inputs=ONCE_A_SECOND, clocked=True, signals=SignalOptions(None, "6/hour"))
    assert model.monitor.alarms_per_hour == 6 and raises(Steady(model).step(rows[2400:])) <= 6 * 6
    assert Steady(model).step(rows[2400:2600] + np.array([0, 0, 8 * rows.std(), 0]))[20:].all()


def test_a_state_that_comes_late_in_the_log_does_not_blind_the_detector():
    model = fitted(np.vstack([readings(700, 0), readings(300, 1, 2)]), settings=AUTO, clocked=True)
    assert model.predict(readings(300, 2, 2)).mean() < 0.05 and model.predict(readings(300, 3, 1)).mean() > 0.5


def test_a_drifting_log_is_scored_on_later_rows_and_random_rows_are_exposed():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.linspace(0, 1, 1200), rng.normal(size=1200)])
    y = x[:, 1] + 3 * np.interp(x[:, 0], np.linspace(0, 1, 6), [0, 1, 0, -1, 1, -1])
    with pytest.warns(EdgeElmWarning, match='random rows would show .* later rows give .* "x1" wanders'):
        model = fitted(x, y, "regress", settings=replace(QUICK, n_hidden=64), clocked=True)
    validation = model.training["validation"]
    assert validation["score"] > 2 * validation["random_score"]
    assert "forward" not in fitted(x[:, :1], y, "regress").training["validation"], "sorted, with no clock"


def test_several_files_are_validated_file_by_file_unless_each_holds_a_class():
    rng, files = np.random.default_rng(0), np.arange(900) // 150
    y = rng.integers(2, size=900)
    x = np.column_stack(
        [y + 3 * rng.normal(size=6)[files] + 0.1 * rng.normal(size=900), rng.normal(size=(6, 2))[files]]
    )
    with pytest.warns(EdgeElmWarning, match="other files give"):
        validation = fitted(x, y, files=files, settings=replace(QUICK, n_hidden=64)).training["validation"]
    assert validation["method"] == "file" and validation["score"] < 0.8 < validation["random_score"]
    x, y = np.vstack([readings(200, 0), readings(200, 1, 1)]), np.arange(400) // 200
    assert fitted(x, y, files=y).training["validation"]["score"] > 0.95


def test_too_little_data_for_a_rate_says_how_much_is_needed():
    with pytest.warns(EdgeElmWarning, match=r"only 10 minutes of healthy data.*1 a day, record 3 days"):
        fitted(readings(600, 0), inputs=ONCE_A_SECOND, signals=SignalOptions(None, "1/day"))
    with pytest.warns(EdgeElmWarning, match=r"only 600 healthy rows.*about 30,000 healthy rows"):
        fitted(readings(600, 0), signals=SignalOptions(None, 1e-4))
    for rate, cause in (("1/day", "--sample-rate"), ("1/fortnight", "the units are"), ("0/day", "above 0")):
        with pytest.raises(UsageError, match=cause):
            fitted(readings(600, 0), signals=SignalOptions(None, rate))


def test_a_classifier_flickers_less_and_is_right_more_often():
    rng = np.random.default_rng(0)
    y = np.arange(3000) // 100 % 2
    x = rng.normal(size=(3000, 3)) + 1.2 * y[:, None]
    model = fitted(x[:1000], y[:1000])
    alone, steady = model.outputs(x[1000:]).argmax(axis=1), Steady(model).step(x[1000:])
    before, after = (np.count_nonzero(np.diff(each)) - np.count_nonzero(np.diff(y[1000:])) for each in (alone, steady))
    assert 0 <= after < before / 10
    assert np.mean(steady == y[1000:]) > 0.95 > np.mean(alone == y[1000:])


@pytest.mark.parametrize(("name", "make"), [("rows classifier", readings), ("windows classifier", windows)])
def test_what_was_never_taught_is_unknown(name, make):
    model = case(name)[0]
    assert np.all(Steady(model).step(make(50, 20, 2)) == UNKNOWN)
    assert np.mean(Steady(model).step(make(500, 21, 1)) == 1) > 0.98
    assert UNKNOWN not in Steady(with_monitor(model, unknown=0)).step(make(50, 20, 2))


def test_one_unusual_row_does_not_change_the_class_but_a_run_of_them_does():
    model, rows = case("rows classifier")[0], np.vstack([readings(30, 20), readings(30, 21, 1)])
    known = model.monitor.familiar
    far = replace(known, means=known.means + np.array([[0], [5000]]))  # every row of class 1 is now unusual
    decisions = Steady(replace(model, monitor=replace(model.monitor, familiar=far, unknown=0))).step(rows)
    assert Steady(model).step(rows)[30] == 1 and decisions[30] == 0 and decisions[-1] == 1


@pytest.mark.parametrize(
    ("broken", "status"),
    [(lambda x: 0 * x + 0.3, SENSOR_FAULT), (lambda x: x / 200, STOPPED), (lambda x: np.minimum(x, 0.5), SENSOR_FAULT)],
)
def test_a_stuck_quiet_or_clipped_channel_gives_no_class_unless_training_showed_it(broken, status):
    rows = broken(windows(20, 5))
    assert np.all(Steady(case("windows classifier")[0]).step(rows) == status)
    x, facts = np.vstack([windows(100, 0), broken(windows(100, 1))]), {"starts": np.arange(200) * WINDOW}
    model = fitted(x, np.arange(200) // 100, inputs=recording_inputs(WINDOW), signals=SignalOptions("stats"), **facts)
    assert np.all(Steady(model).step(rows) == 1)


def test_a_column_is_stuck_only_if_it_never_stood_still_in_training():
    rows = readings(900, 0)
    rows[:, 2] = np.arange(900) // 200 % 2
    model, later = fitted(rows, np.arange(900) % 2), rows[:100].copy()
    assert SENSOR_FAULT not in Steady(model).step(later)
    later[40:80, 0] = later[40, 0]
    assert np.flatnonzero(Steady(model).step(later) == SENSOR_FAULT).tolist() == list(range(55, 80))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(CASES), st.lists(st.integers(0, 320), max_size=5))
def test_decisions_do_not_depend_on_how_the_rows_are_fed(name, cuts):
    model, rows = case(name)
    monitor = Steady(model)
    pieces = np.concatenate([monitor.step(part) for part in np.split(rows, sorted(cuts))])
    monitor.reset()
    assert np.array_equal(pieces, monitor.step(rows))


@pytest.mark.parametrize("name", CASES)
def test_the_model_file_keeps_the_monitor(name, tmp_path):
    model, rows = case(name)
    model.save(tmp_path / "m.elm")
    assert np.array_equal(Steady(load(tmp_path / "m.elm")).step(rows), Steady(model).step(rows))


def test_settings_are_checked_and_reach_the_model():
    assert fitted(readings(200, 0), signals=SignalOptions(monitor={"memory": 4})).monitor.memory == 4
    assert (
        fitted(readings(200, 0), np.arange(200) % 2, signals=SignalOptions(monitor={"switch": 2})).monitor.switch == 2
    )
    for given_, cause in (({"switch": 1}, "It has: memory"), ({"memory": 2.5}, "whole"), ({"alarm": np.nan}, "from")):
        with pytest.raises(UsageError, match=cause):
            with_monitor(case("rows detector")[0], **given_)


def test_intervals_hold_their_share_of_each_target():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 3))
    y = x[:, :2] * [1, 50] + rng.standard_t(4, (6000, 2)) * [0.1, 30]
    model = fitted(x[:2000], y[:2000], "regress")
    for share in (0.5, 0.83, 0.95):
        low, high = model.predict_interval(x[2000:], share)
        np.testing.assert_allclose(((low <= y[2000:]) & (y[2000:] <= high)).mean(axis=0), share, atol=0.03)
    with pytest.raises(EdgeElmError, match="takes about 100"):
        fitted(x[:50], y[:50], "regress").predict_interval(x, 0.99)


@pytest.mark.parametrize("recursive", [False, True])
def test_a_forecast_has_an_interval_for_each_step(recursive):
    values = predator_and_prey(3000)
    model = fit_model(series_problem(values[:1500], 4, 5), AUTO, "forecast", SignalOptions(recursive=recursive))
    later = series_problem(values[1500:], 4, 5)
    low, high = model.predict_interval(later.x, 0.9)
    assert (high - low)[0, -1] > 1.5 * (high - low)[0, 0]
    np.testing.assert_allclose(((low <= later.y) & (later.y <= high)).mean(axis=0), 0.9, atol=0.05)


def test_among_hundreds_of_features_a_few_dozen_find_what_is_unknown():
    model = case("wide classifier")[0]
    assert model.hidden.n_in == 300 and model.monitor.familiar.means.shape == (2, 40)
    assert np.all(Steady(model).step(wide_readings(50, 20, 2)) == UNKNOWN)
    assert np.mean(Steady(model).step(wide_readings(500, 21, 1)) == 1) > 0.98


@pytest.mark.parametrize(
    "change", [lambda chosen: chosen + 300, lambda chosen: chosen[::-1], lambda chosen: chosen[1:]]
)
def test_chosen_features_that_c_could_not_read_are_refused(change):
    model = case("wide classifier")[0]
    known = model.monitor.familiar
    with pytest.raises(EdgeElmError):
        replace(model, monitor=replace(model.monitor, familiar=replace(known, chosen=change(known.chosen))))
