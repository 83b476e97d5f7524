from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge

from edgeelm import progress
from edgeelm.errors import EdgeElmError
from edgeelm.firmware.budget import chip_budget
from edgeelm.harness import export_model
from edgeelm.training.fit import fit_model
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.plan import plan_of
from edgeelm.training.tasks.forecast import Forecasting, regression_dataset
from tests.signals import hum, predator_and_prey, series_problem
from tests.support import need

FAST = Settings(effort="fast")


def fit_forecaster(problem, settings, recursive=False, learnable=None):
    return fit_model(problem, settings, "forecast", SignalOptions(recursive=recursive), learnable)


def against_linear(values, lags, horizon, recursive=False):
    """The model's RMSE on the last fifth, over that of least squares."""
    cut = int(0.8 * len(values))
    past, later = series_problem(values[:cut], lags, horizon), series_problem(values[cut - lags :], lags, horizon)
    forecasts = fit_forecaster(past, Settings(), recursive).outputs, LinearRegression().fit(past.x, past.y).predict
    ours, linear = (np.linalg.norm(forecast(later.x) - later.y) for forecast in forecasts)
    return ours / linear


@pytest.mark.parametrize("recursive", [False, True])
def test_it_beats_least_squares_on_a_nonlinear_series(recursive):
    assert against_linear(predator_and_prey(800), 4, 3, recursive) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_it_keeps_up_with_least_squares_when_a_trend_leaves_the_training_range(seed):
    walk = np.random.default_rng(seed).normal(0.1, 0.3, 700).cumsum()
    assert against_linear(walk + 3 * hum(700, 1 / 12, seed, 0.1), 24, 6) < 1.05


def test_an_extra_column_that_leads_is_used():
    cause = np.random.default_rng(0).normal(size=503)
    problem = series_problem(np.column_stack([1e4 * cause[:-3], cause[3:]]), 4, 2)
    validation = fit_forecaster(problem, FAST).training["validation"]
    assert validation["score"] < 0.02 and validation["baseline"] == pytest.approx(np.sqrt(2), rel=0.1)


def test_no_scored_value_is_a_target_in_fitting():
    backtest = Forecasting(series_problem(np.arange(300.0), 10, 7), plan_of(FAST, "forecast")).trials
    assert len(backtest.folds) == 4
    assert all(past.y.max() < held.y.min() for past, held in backtest.folds)


@pytest.mark.parametrize("recursive", [False, True])
def test_a_read_out_that_goes_on_learning_is_ridge_on_the_regression_dataset(recursive):
    problem = series_problem(predator_and_prey(400) * [100, 1], 3, 2)
    model = fit_forecaster(problem, replace(FAST, n_hidden=30, C=100), recursive, Learnable())
    rows = regression_dataset(problem, recursive)
    h = model.neurons(model.features(rows.x))
    assert model.n_hidden <= 30 and model.training["C"] <= 100
    np.testing.assert_allclose(model.readout.apply(h), Ridge(1 / model.training["C"]).fit(h, rows.y).predict(h), 1e-6)


def test_folding_the_links_changes_no_forecast(monkeypatch):
    problem = series_problem(hum(400), 30, 2)
    small = fit_forecaster(problem, FAST)
    monkeypatch.setattr("edgeelm.training.tasks.forecast.folded", lambda network, n_features: network)
    whole = fit_forecaster(problem, FAST)
    assert (small.activation.runs[0], whole.activation.runs[0]) == (("linear", 4), ("linear", 30))
    np.testing.assert_allclose(small.outputs(problem.x), whole.outputs(problem.x), atol=1e-4)


@pytest.mark.parametrize("streamed", [False, True])
def test_recursive_targets_are_the_next_sample_and_never_span_a_gap(streamed):
    times = np.r_[0:40, 100:140][:, None] * np.array([1.0, -2.0])
    parts = [series_problem(half, 3, 2) for half in np.split(times, 2)]
    x, y = np.vstack([part.x for part in parts]), np.vstack([part.y for part in parts])
    problem = replace(parts[0], x=x, y=y, starts=None)
    if streamed:
        problem = replace(problem, x=x[::5], y=y[::5], weight=np.full(15, 5.0), blocks=lambda: iter([(x, y)]))
    rows = regression_dataset(problem, True)
    assert sum(len(block.x) for block in rows.batches()) == len(x) - 2
    for block in [rows.rows(slice(None)), *rows.batches()]:
        np.testing.assert_array_equal(block.y, block.x[:, -2:] + [1, -2])


@settings(max_examples=20)
@given(st.integers(1, 60), st.integers(1, 8), st.integers(1, 5), st.booleans(), st.sampled_from(["auto", 1, 5, 40]))
def test_any_shape_gives_finite_forecasts_of_the_width_asked_for(extra, lags, horizon, recursive, n_hidden):
    problem = series_problem(predator_and_prey(lags + horizon + extra), lags, horizon)
    model = fit_forecaster(problem, replace(FAST, n_hidden=n_hidden), recursive)
    assert np.isfinite(forecasts := model.outputs(problem.x)).all() and forecasts.shape == problem.y.shape
    assert n_hidden in ("auto", model.n_hidden)


@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize("precision", ["float32", "int"])
def test_exports_agree(recursive, precision, tmp_path):
    need("cc")
    values = np.column_stack([500 + 40 * np.abs(hum(500, 1 / 14)), hum(500, seed=1)])
    model = fit_forecaster(series_problem(values, 14, 5), FAST, recursive)
    export = export_model(model, tmp_path, precision=precision)
    assert all(file.parity.passed for file in export.files)
    assert precision != "int" or export.integer_score.integer.behind(export.integer_score.float32) < 0.005


def test_a_budget_is_met_with_the_forecasters_own_head():
    from edgeelm.firmware import footprint

    need("arm-none-eabi-gcc")
    budgeted = replace(FAST, budget=chip_budget(2000, board="cortex-m4f"))
    model = fit_forecaster(series_problem(predator_and_prey(400), 6, 3), budgeted, recursive=True)
    assert footprint(model, "cortex-m4f", "float32").flash < model.training["budget"]["flash_bytes"] <= 2000
    assert model.training["validation"]["score"] < model.training["validation"]["linear"]


def test_a_named_solver_gives_a_forecaster_too():
    problem = series_problem(predator_and_prey(300), 2, 2)
    model = fit_forecaster(
        problem, Settings(40, "tanh", 1e3, effort="fast", solver="svd", always_validate=True), recursive=True
    )
    one_step = np.std(problem.y[:, 0] - problem.x[:, -2]) / model.head.sigma
    assert model.training["validation"]["baseline"] == pytest.approx(one_step, rel=0.1)
    assert model.head.recursive and np.std(model.outputs(problem.x) - problem.y) < 0.2 * model.head.sigma


def test_too_many_inputs_are_refused_at_once():
    with pytest.raises(EdgeElmError, match="up to 2,048"):
        fit_forecaster(series_problem(hum(3010), 3000, 1), FAST)


@pytest.mark.parametrize("solver", ["auto", "qr"])
def test_every_report_of_progress_names_its_activity(solver):
    listener = Mock()
    with progress.listening(listener):
        fit_forecaster(series_problem(predator_and_prey(300), 3, 2), replace(FAST, solver=solver))
    activities = {call.args[0] for call in listener.advance.call_args_list}
    assert "Backtesting the linear model" in activities
    assert "" not in activities
