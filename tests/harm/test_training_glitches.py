"""One wild reading in the training data decides nothing."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmWarning, ELMClassifier, ELMForecaster, ELMRegressor, load
from edgeelm.dataset import Dataset
from edgeelm.model import Inputs
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from tests.harm.support import normal_rows, said, write

X, LATER = normal_rows(600), normal_rows(2000, seed=1)
SERIES = np.sin(np.arange(1200) / 5) + 0.1 * normal_rows(1200, 1)[:, 0]
FIXED = {"n_hidden": 24, "activation": "relu", "effort": "fast"}


def truth(x):
    return x[:, 0] + np.abs(x[:, 1]) - x[:, 2]


def regressor_error(table, **options):
    fit = ELMRegressor(**FIXED, **options).fit(table[:, :4], table[:, 4])
    return np.std(fit.predict(LATER) - truth(LATER)) / np.std(truth(LATER))


def classifier_error(x):
    return 1 - ELMClassifier(**FIXED).fit(x, truth(X) > 1).score(LATER, truth(LATER) > 1)


def detector_error(x):
    problem = Dataset(Inputs.numbered(4), x, x[:, :0], ())
    model = fit_model(problem, Settings(effort="fast"), "anomaly")
    return max(model.predict(LATER).mean(), *(1 - model.predict(LATER + 8 * axis).mean() for axis in np.eye(4)))


def forecaster_error(series):
    windows = np.lib.stride_tricks.sliding_window_view(SERIES[600:], 9)
    model = ELMForecaster(8, effort="fast").fit(series[:, 0]).model_
    return np.std(model.outputs(windows[:, :8])[:, 0] - windows[:, 8])


TABLE = np.column_stack([X, truth(X) + 0.1 * normal_rows(600, 1, 2)[:, 0]])
TASKS = {
    "regress": (regressor_error, TABLE),
    "regress in one pass": (lambda table: regressor_error(table, C=10.0), TABLE),
    "classify": (classifier_error, X),
    "anomaly": (detector_error, X),
    "forecast": (forecaster_error, SERIES[:600, None]),
}


@cache
def clean_error(task):
    error, data = TASKS[task]
    with warnings.catch_warnings(action="error", category=EdgeElmWarning):
        return error(data)


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=6)
@given(st.integers(0, 599), st.integers(0, 19), st.sampled_from([100, -9999, 65535, -40, 1e20]))
def test_one_wild_value_anywhere_is_named_and_leaves_the_score(task, row, column, value):
    error, data = TASKS[task]
    spoiled = data.copy()
    spoiled[row, column % data.shape[1]] = value
    with pytest.warns(EdgeElmWarning, match="holds .* left out"):
        assert error(spoiled) < clean_error(task) + 0.025


@pytest.mark.parametrize("value", [100, -9999])
def test_a_detector_stays_keen_on_a_sensor_that_glitched(cli, value):
    x = normal_rows(1000)
    x[500, 2] = value
    write("healthy.csv", x)
    assert f'"s2" holds {value}' in said(cli("train", "healthy.csv", "--task", "anomaly"))
    assert load("model.elm").predict(LATER[:500] + np.array([0, 0, 8, 0])).mean() >= 0.95


def test_a_window_detector_stays_keen_after_a_spike(cli):
    signal = normal_rows(64 * 400, 1)
    signal[5000] = -9999
    write("healthy.csv", signal)
    assert "left out" in said(cli("train", "healthy.csv", "--task", "anomaly", "--window", 64, "--effort", "fast"))
    assert load("model.elm").predict(normal_rows(200, 64, 1) + 2).mean() >= 0.95


def test_a_streamed_row_that_the_sample_lacks_is_left_out_too():
    spoiled = TABLE.copy()
    spoiled[501, 4] = -9999
    problem = Dataset(Inputs.numbered(4), TABLE[::2, :4], TABLE[::2, 4:], ("y",))
    problem = replace(problem, blocks=lambda: iter([(spoiled[:, :4], spoiled[:, 4:])]))
    with pytest.warns(EdgeElmWarning, match="left out 1 row"):
        model = fit_model(problem, Settings(**FIXED))
    assert np.std(model.predict(LATER) - truth(LATER)) < 0.4


def test_a_rare_class_that_shows_as_huge_readings_is_kept():
    x, y = X.copy(), np.arange(600) < 3
    x[:3, 0] = [200, 210, 220]
    assert ELMClassifier(**FIXED).fit(x, y).predict(np.array([[205, 0, 0, 0], [0, 0, 0, 0]])).tolist() == [True, False]


def test_a_second_state_of_the_machine_is_kept():
    x = X.copy()
    x[:5, 0] += 50
    with warnings.catch_warnings(action="error", category=EdgeElmWarning):
        assert ELMRegressor(**FIXED, C=10.0).fit(x, x[:, 0]).to_model().training["rows"] == 600
