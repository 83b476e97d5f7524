"""Which column holds a detector's labels, and which spellings are classes."""

import warnings
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeelm.errors import EdgeElmWarning
from tests.data.support import joined, model_for, names, read, typed_labels


def csv(**columns):
    rows = [[i * 7 % 30 + 0.5, *(cells[i % len(cells)] for cells in columns.values())] for i in range(30)]
    return "".join(",".join(map(str, row)) + "\n" for row in [["a", *columns], *rows])


@pytest.mark.parametrize(
    ("columns", "inputs"),
    [
        ({"mode": ["x", "y"]}, ["a", "mode"]),
        ({"state": ["idle", "run"]}, ["a", "state"]),
        ({"state": [1, 2, 3]}, ["a", "state"]),
        ({"result": ["fine"]}, ["a"]),
        ({"label": ["ok"], "mode": ["x", "y"]}, ["a", "mode"]),
        ({"fault": [0], "b": [0.5, 1.5]}, ["a", "b"]),
        ({"speed_target": [0, 1500], "b": [0.5, 1.5]}, ["a", "speed_target", "b"]),
    ],
)
def test_a_mode_of_operation_is_an_input_of_a_detector(write, columns, inputs):
    assert names(read(write(csv(**columns)), task="anomaly")) == inputs


def test_an_input_that_may_be_labels_gets_a_warning(write):
    with pytest.warns(EdgeElmWarning, match='"result" is an input.*--target'):
        read(write(csv(result=["ok", "worn"])), task="anomaly")


@pytest.mark.parametrize(
    ("healthy", "test"),
    [
        ({"mode": ["x", "y"]}, {"mode": ["x", "y"], "label": ["ok", "bad"]}),
        ({"site": ["east"]}, {"site": ["east"], "label": ["ok", "bad"]}),
        ({"status": ["on"]}, {"label": ["ok", "bad"], "status": ["on"]}),
        ({"result": ["ok"]}, {"result": ["ok", "bad"], "status": ["on"]}),
        ({}, {"label": ["ok", "bad"], "shift": ["day", "night"]}),
    ],
)
def test_a_detector_is_judged_by_the_real_labels(write, healthy, test):
    model = model_for(read(write(csv(**healthy), "healthy.csv"), task="anomaly"))
    assert joined(write(csv(**test)), model, True)[2] == ("ok", "bad")


@pytest.mark.parametrize("task", ["auto", "classify"])
@pytest.mark.parametrize(
    ("typed", "counts"),
    [
        (["1", "1.0", "01"], {"1": 20, "01": 10}),
        (["None", "1", "2"], {"None": 10, "1": 10, "2": 10}),
        (["NA", "1", "2"], {"1": 10, "2": 10}),
        (["-", "0", "+"], {"-": 10, "0": 10, "+": 10}),
        (["1", "1.0", "1.0.0"], {"1": 20, "1.0.0": 10}),
    ],
)
def test_classes_are_the_same_in_training_and_afterwards(write, task, typed, counts):
    data = read(path := write(csv(y=typed)), task=task)
    _, y, labels, _ = joined(path, model_for(data), True)
    assert Counter(typed_labels(data)) == Counter(labels[int(i)] for i in y[:, 0]) == counts


SPELLINGS = ["1", "1.0", "1.00", "01", "01.0", "+1", "1e0", "true", "5%", "None", "nil", "NA", "-", "+", "", "x", "X"]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(SPELLINGS), max_size=6))
def test_any_mixture_of_spellings_can_be_read(write, typed):
    with warnings.catch_warnings(action="ignore", category=EdgeElmWarning):
        data = read(write(csv(y=["7", "8", *typed])), task="classify")
    assert set(typed_labels(data)) == set(data.labels) <= {"7", "8", *typed}
