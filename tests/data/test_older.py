"""A model of the first reader gets, from the files that it was trained on, what that reader gave it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from edgeelm.data import read_series, with_reading
from edgeelm.errors import EdgeElmError
from edgeelm.model import Column
from edgeelm.runtime.loading import migrated
from tests.data.support import joined, model_for, read
from tests.data.test_logs import N, X, log

LONG = log("air,{a},{ms}\ndamp,{b},{ms}.5", head="entity_id,state,time\n")
SCOPE = log("{i},{a},", head="X,CH1,Start,Increment,\nSequence,Volt,-1e-02,1e-04\n")


@pytest.fixture
def older(write):
    def build(columns, layout=(), options=(), **inputs):
        """With the inputs and the layout that the first reader recorded. It recorded no layout for a recording."""
        clean = write(pd.DataFrame(np.tile(X, 2)[:, : len(columns)]).add_prefix("c").to_csv(index=False), "clean.csv")
        model = model_for(read(clean, **{"task": "anomaly", **dict(options)}))
        inputs = replace(model.inputs, columns=tuple(map(Column, columns)), **inputs)
        return migrated(replace(model, inputs=inputs, training={"targets": [], "columns": list(layout)}))

    return build


@pytest.mark.filterwarnings("ignore:.*gaps")
def test_a_long_table_stays_long(write, older):
    model = older(["state"], ["entity_id", "state", "time"], {"task": "forecast"}, time_column="time")
    assert read_series(write(LONG), model).values.ravel().tolist() == X[:, :2].ravel().tolist()
    x = joined(write(LONG), older(["state"], options={"window": 16}))[0]
    assert x.ravel().tolist() == X[:, :2].ravel().tolist()


def test_a_new_model_of_one_sensor_never_gets_two_merged(write):
    model = model_for(read(write(log("air,{a},{ms}", head="entity_id,state,time\n")), lags=4))
    with pytest.raises(EdgeElmError, match='lacks the model\'s input "state"'):
        read_series(write(LONG), model)


@pytest.mark.parametrize("window", [None, 16])
@pytest.mark.parametrize(
    ("text", "name", "columns", "width", "expected"),
    [
        (log("{day} -> {a},{b},{c}"), "a.txt", ["x2", "x3"], 3, X[:, 1:]),
        (log("9,{a},{i}"), "a.csv", ["x1", "x2", "x3"], 3, np.c_[np.full(N, 9), X[:, 0], np.arange(N)]),
        (SCOPE, "a.csv", ["x2"], 2, X[:, :1]),
        (log("{a},{b},{c}:1", head="@classLabel true 1\n@data\n"), "a.ts", ["x1", "x2"], 3, X[:, :2]),
    ],
    ids=["monitor", "counters", "scope", "ts"],
)
def test_columns_keep_their_places(write, older, window, text, name, columns, width, expected):
    model = older(columns, [] if window else [f"x{i + 1}" for i in range(width)], {"window": window})
    assert joined(write(text, name), model)[0].ravel().tolist() == expected.ravel().tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["{day} -> {a},{b},{c}", "x:{a} y:{b} z:{c}"])
def test_forms_that_it_was_not_trained_on_are_understood_with_layout_auto(write, older, form):
    model = older(["x1", "x2", "x3"], options={"window": 16})
    with pytest.raises(EdgeElmError, match="--layout auto"):
        joined(write(log(form)), model)
    model = with_reading(model, layout="auto")
    assert joined(write(log(form)), model)[0].reshape(-1, 3).tolist() == X.tolist()


def test_a_rate_that_was_misread_is_accepted_and_no_other(write, older, tmp_path):
    savemat(tmp_path / "a.mat", {"rate": 25, "gs": X[:, 0], "sr": 1000})
    assert len(joined(tmp_path / "a.mat", older(["x1"], options={"window": 16}, sample_rate=25.0))[0]) == 6
    model = older(["A"], options={"window": 16}, sample_rate=0.1)  # its milliseconds were taken for seconds
    assert len(joined(write(log("{ms}.5,{a}", head="Time,A\n(ms),(V)\n")), model)[0]) == 6
    with pytest.raises(EdgeElmError, match="Resample"):
        joined(write(log("{ms}.5,{a}", 50, "Time,A\n(ms),(V)\n")), model)


def test_breaks_do_not_cost_it_every_window(write, older):
    lines = log("{a}, {b}").splitlines(keepends=True)
    path = write("\n".join("".join(lines[i : i + 12]) for i in range(0, N, 12)))
    assert joined(path, older(["x1", "x2"], options={"window": 16}))[0].reshape(-1, 2).tolist() == X[:, :2].tolist()
    assert len(joined(path, older(["x1", "x2"], options={"window": 8}))[0]) == 8  # where it can, it stops at them
    forecaster = older(["x1", "x2"], ["x1", "x2"], {"task": "forecast"})
    assert read_series(path, forecaster).last_window(16).ravel().tolist() == X[-16:, :2].ravel().tolist()


def test_a_log_that_runs_backwards(write, older):
    path = write("".join(log("{at},{a}").splitlines(keepends=True)[::-1]))
    assert joined(path, older(["x2"], options={"window": 16}))[0].ravel().tolist() == X[::-1, 0].tolist()


@pytest.mark.filterwarnings("ignore:.*runs or people")
def test_runs_that_were_taken_for_classes_still_are(write, tmp_path):
    runs = [write(log("{a}"), f"{label}/run{run}/a.csv") for label in ("fast", "slow") for run in (1, 2)]
    model = model_for(read(runs[:2], window=N))
    assert joined(runs, model, True)[1].ravel().tolist() == [0, 1, 0, 1]
