"""Scores of a monitor's decisions, on timelines whose right figures can be counted by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.runtime.steady import SENSOR_FAULT, STOPPED
from edgeelm.scoring.events import UNLABELLED, Timeline, event_figures
from tests.support import random_model

DETECTOR, CLASSIFIER = random_model(task="anomaly"), random_model(n_outputs=2)


def figures(decision, truth, *, begins=(0,), status=0, seconds=60.0, model=DETECTOR, labels=("ok", "leak", "worn")):
    n_rows = len(truth)
    timeline = Timeline(
        np.array(decision),
        np.broadcast_to(status, n_rows),
        np.array(truth),
        np.array(truth),
        np.isin(range(n_rows), begins),
        seconds * np.arange(n_rows),
        np.full(n_rows, seconds),
        *np.zeros((6, n_rows)),
        labels,
    )
    return event_figures(model, timeline, lambda label: label == "ok")


def some(found, *keys):
    return [found[key] for key in keys]


def test_alarms_are_counted_as_events():
    decision, truth = [0, 1, 1, 0, 0, 0, 1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0]
    found = figures(decision, truth, begins=[0, 8])
    assert some(found, "alarms", "false_alarms", "faults", "faults_caught", "delay_seconds") == [3, 2, 2, 1, 120]
    assert some(found, "healthy_hours", "armed_hours") == pytest.approx([7 / 60, 4 / 60])  # three began in alarm
    assert found["false_alarms_per_hour_bound"] == pytest.approx(60 * 6.296 / 4, rel=1e-3)  # from a Poisson table
    assert found["f1"] == pytest.approx(2 / 10)


@pytest.mark.parametrize("first", [0, 3 * 60, 6 * 60])
def test_an_alarm_that_is_on_for_most_of_a_healthy_day_is_no_rare_one(first):
    minutes = np.arange(24 * 60)
    found = figures((minutes >= first) & (minutes < first + 18 * 60), 0 * minutes)
    assert found["false_alarms"] == 1 and min(some(found, "false_alarms_per_hour", "alarms_per_hour")) > 18 / 24


def test_an_alarm_that_is_on_before_a_fault_is_no_catch():
    truth = [0, 0, 1, 1] * 10
    assert some(figures([1] * 40, truth), "faults", "faults_caught", "delay_seconds") == [10, 0, None]
    assert figures([0, 1, 0, 1] * 10, truth)["faults_caught"] == 10  # it cleared, and the fault raised it again


def test_a_true_alarm_also_catches_a_fault_that_follows_directly():
    assert some(figures([0, 1, 1, 1], [0, 1, 2, 2]), "faults", "faults_caught") == [2, 2]
    assert some(figures([1, 1, 1, 1], [0, 1, 2, 2]), "faults", "faults_caught") == [2, 0]


@given(st.integers(0, 39))
def test_one_missing_label_changes_no_count(row):
    decision, truth = np.repeat([0, 1, 0, 1, 0], 8), np.repeat([0, 0, 0, 1, 0], 8)
    truth[row] = UNLABELLED
    assert some(figures(decision, truth), "false_alarms", "faults", "faults_caught", "delay_rows") == [1, 1, 1, 0]


def test_a_stop_is_neither_healthy_nor_faulty_running():
    status = [0, STOPPED, STOPPED, 0, STOPPED, SENSOR_FAULT]
    found = figures([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1], status=status)
    assert some(found, "healthy_rows", "alarms", "faults", "detection_rate", "stopped_rate") == [1, 1, 1, 1, 0.5]


def test_a_class_never_taught_is_right_when_unknown():
    decision, truth = [0, 0, 0, 1, -2, -2, 1, 0, 0], [0, 0, 1, 1, 2, 2, 2, 0, UNLABELLED]
    found = figures(decision, truth, begins=[0, 7], seconds=np.nan, model=CLASSIFIER)
    assert some(found, "accuracy", "label_changes", "true_changes", "delay_rows") == [0.75, 3, 2, 0.5]
    assert some(found, "unknown_rate", "untaught_unknown_rate", "hours", "delay_seconds") == [0, 2 / 3, None, None]
