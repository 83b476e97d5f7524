"""Glitches, frozen sensors and months of one class, in C and in Python."""

import warnings
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmWarning, OnlineELMRegressor, Settings, SignalOptions
from edgeelm.dataset import Dataset
from edgeelm.model import Column, Inputs
from edgeelm.runtime.learner import Learner
from edgeelm.training.fit import fit_model
from edgeelm.training.learnable import Learnable
from tests.learning import Device
from tests.support import float32

OUTLIER, STUCK = 1, 2
TASKS = ["classify", "regress", "anomaly", "forecast"]


def rows(task, count, seed, only=None):
    """Simulated. The classes overlap, so that one of them can crowd the others out."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 4))
    if task == "forecast":
        series = np.sin(np.arange(count + 4) / 3) + 0.1 * rng.normal(size=count + 4)
        x, y = np.hsplit(np.lib.stride_tricks.sliding_window_view(series, 5), [4])
    elif task == "classify":
        y = rng.integers(3, size=(count, 1)) if only is None else np.full((count, 1), only)
        x[:, :3] += 1.7 * (y == np.arange(3))
    else:
        y = (2 * x[:, :1] + np.abs(x[:, 1:2]) + 0.3 * rng.normal(size=(count, 1)))[:, : int(task == "regress")]
    return float32(x), float32(y)


@cache
def trained(task, forgetting=1.0):
    inputs = Inputs((Column("level"),), "series", 4) if task == "forecast" else Inputs.numbered(4)
    problem = Dataset(inputs, *rows(task, 600, 0), ("y",), ("a", "b", "c") if task == "classify" else ())
    options = Settings(effort="fast") if task == "anomaly" else Settings(24, "relu", effort="fast")
    model = fit_model(problem, options, task, SignalOptions(), Learnable(forgetting))
    return model, Device(model, ["-O1"])


def error(task, device):
    """For a detector, the worse of its false alarms and its misses of faults of 8 deviations in one input."""
    x, y = rows(task, 3000, 99)
    if task == "anomaly":
        missed = [np.mean(device.predict(x + 8 * axis)[0] == 0) for axis in np.eye(4)]
        return max(np.mean(device.predict(x)[0]), *missed)
    if task == "classify":
        return max(np.mean(device.predict(x)[0][y[:, 0] == k] != k) for k in range(3))
    return np.sqrt(np.mean((device.outputs(x) - y) ** 2))


def both_learn(task, forgetting, x, y):
    """The device after these rows, and its verdicts, which Python must share."""
    model, device = trained(task, forgetting)
    verdicts, learner = device.init().learn(x, y), Learner(model).learn(x, y)
    assert (learner.gate.outliers, learner.gate.stuck) == (np.sum(verdicts == OUTLIER), np.sum(verdicts == STUCK))
    assert (learner.rows, np.count_nonzero(verdicts)) == (device.state["rows"], device.state["left_out"])
    np.testing.assert_allclose(device.outputs(x[:50]), learner.outputs(x[:50]), rtol=2e-3, atol=2e-3)
    return device, verdicts


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=5)
@given(st.integers(0, 599), st.integers(0, 19), st.sampled_from([100, -9999, 65535, -60]))
def test_one_wild_value_anywhere_is_left_out_and_leaves_the_score(task, forgetting, row, column, value):
    x, y = rows(task, 600, 1)
    device = trained(task, forgetting)[1].init()
    assert not device.learn(x, y).any()
    clean, table = error(task, device), np.hstack([x, y])
    table[row, column % (4 if task == "classify" else table.shape[1])] = value
    device, verdicts = both_learn(task, forgetting, table[:, :4], table[:, 4:])
    assert np.flatnonzero(verdicts).tolist() == [row] and verdicts[row] == OUTLIER
    assert error(task, device) < clean + 0.01


@pytest.mark.parametrize("column", [0, 4])
def test_a_code_that_comes_for_hours_is_never_learned(column):
    table = np.hstack(rows("regress", 3000, 1))
    table[100:, column] = -9999
    device, verdicts = both_learn("regress", 0.999, table[:, :4], table[:, 4:])
    assert verdicts[100:].all() and error("regress", device) < 0.5


def test_a_lasting_change_of_any_size_is_learned():
    x, y = rows("regress", 6000, 1)
    model, device = trained("regress", 0.999)
    verdicts = device.init().learn(x, y + 1000)
    assert verdicts[0] == OUTLIER and not verdicts[40:].any()
    device.learn(*(part + shift for part, shift in zip(rows("regress", 12_000, 2), (0, 1000), strict=True)))
    assert np.sqrt(np.mean((device.outputs(x) - y - 1000) ** 2)) < 0.6
    assert Learner(model).learn(x, y + 1000).gate.outliers == np.count_nonzero(verdicts)


@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_a_frozen_machine_teaches_a_detector_nothing(forgetting, jitter):
    x, y = rows("anomaly", 5600, 1)
    x[600:] = float32(x[7] + jitter * x[600:])
    device, _ = both_learn("anomaly", forgetting, x, y)
    assert device.state["threshold"] > 0.7 * trained("anomaly", forgetting)[0].head.threshold
    assert error("anomaly", device) < 0.04


def test_a_detector_still_learns_a_very_steady_new_normal():
    x, y = rows("anomaly", 2000, 1)
    x = float32(3 + 0.01 * x)
    assert trained("anomaly", 0.999)[1].init().predict(x)[0].all()
    assert not both_learn("anomaly", 0.999, x, y)[0].predict(x)[0].any()


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_one_stuck_input_teaches_nothing(forgetting):
    x, y = rows("regress", 20_000, 1)
    x[:, 0] = 0.5
    before = error("regress", trained("regress", forgetting)[1].init())
    device, verdicts = both_learn("regress", forgetting, x, y)
    assert (verdicts[140:] == STUCK).all() and error("regress", device) < before + 0.3
    assert not device.learn(*rows("regress", 100, 2)).any()


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_months_of_one_class_leave_the_others_and_its_drift_is_followed(forgetting):
    before = error("classify", trained("classify", forgetting)[1].init())
    device, _ = both_learn("classify", forgetting, *rows("classify", 3000, 1, only=0))
    device.learn(*rows("classify", 100_000, 2, only=0))
    assert error("classify", device) < before + 0.12
    x, y = rows("classify", 5000, 3, only=0)
    x += [-3, 2, 0, 6]
    assert np.mean(device.predict(x)[0] == 0) < 0.2
    device.learn(x, y)
    assert np.mean(device.predict(x)[0] == 0) > 0.65


@pytest.mark.parametrize("task", TASKS[:3])
def test_a_simulated_year_of_service(task):
    """A row a minute. Each day has glitches, an idle night and a power loss; some have a stuck or missing sensor."""
    rng, device = np.random.default_rng(0), trained(task, 0.999)[1].init()
    before, worst, saved = error(task, device), 0.0, device.save()
    for day in range(365):
        x, y = rows(task, 1440, 1000 + day, only=0)
        x[900:], y[900:] = x[899] + 1e-3 * x[900:], y[899]
        x[rng.integers(1440, size=3), rng.integers(4, size=3)] = rng.choice([-9999, 65535, np.nan], 3)
        if day % 30 == 7:
            x[:900, day % 4] = -9999 if day % 60 == 7 else x[0, day % 4]
        device.learn(x[:1200], y[:1200])
        saved = device.save()
        device.learn(x[1200:1300], y[1200:1300])
        assert device.init().restore(saved) == 0
        device.learn(x[1300:], y[1300:])
        worst = max(worst, error(task, device)) if day % 30 == 9 else worst
    assert max(worst, error(task, device)) < before + (0.04 if task == "anomaly" else 0.15)
    assert device.state["left_out"] > 700


@pytest.mark.parametrize("row", [30, 700])
def test_an_online_estimator_names_a_wild_target_in_its_warm_up_or_after(row):
    x, y = rows("regress", 1000, 1)
    with warnings.catch_warnings(action="error", category=EdgeElmWarning):
        clean = OnlineELMRegressor(24, warm_up=500).fit(x, y[:, 0]).score(x, y)
    with pytest.warns(EdgeElmWarning, match='"y"'):
        fit = OnlineELMRegressor(24, warm_up=500).fit(x, np.where(np.arange(1000) == row, -9999, y[:, 0]))
    assert fit.score(x, y) > clean - 0.01
