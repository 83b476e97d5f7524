from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Ridge

from edgeelm.errors import EdgeElmError, EdgeElmWarning, UsageError
from edgeelm.harness import export_model
from edgeelm.ir import Inputs
from edgeelm.ir.contributions import contributions
from edgeelm.search.budget import chip_budget
from edgeelm.solvers.threshold import alarm_threshold
from edgeelm.training import Problem, Settings
from edgeelm.training.signals.detector import fit_detector
from edgeelm.training.signals.windows import FeaturePlan
from tests.export.c.compiled import run
from tests.signals import hum, recording_inputs
from tests.support import need


def plant(n_rows, seed=0):
    """Flow and power follow the speed; the fourth sensor is independent."""
    rng = np.random.default_rng(seed)
    speed = rng.uniform(1, 3, n_rows)
    return np.column_stack([speed, 40 * speed, speed**3, rng.normal(5, 1, n_rows)]) * rng.normal(1, 0.01, (n_rows, 4))


def healthy(x):
    return Problem(Inputs.numbered(x.shape[1]), x, x[:, :0], ())


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_new_healthy_rows_are_flagged_at_the_chosen_rate(rate):
    model = fit_detector(healthy(plant(4000)), Settings(), rate)
    assert model.predict(plant(20_000, 1)).mean() == pytest.approx(rate, rel=0.35)
    assert model.training["validation"]["score"] == pytest.approx(rate, rel=0.35)


def test_a_broken_relation_is_flagged_though_each_value_is_usual():
    model, x = fit_detector(healthy(plant(2000)), Settings()), plant(200, 1)
    x[:, 1] = 40 * np.where(x[:, 0] < 2, x[:, 0] + 0.8, x[:, 0] - 0.8)
    assert model.predict(x).mean() > 0.95


def test_the_sensor_that_left_its_range_gets_the_blame():
    model, x = fit_detector(healthy(plant(2000)), Settings()), plant(100, 1)
    x[:, 3] += 12
    shares = contributions(model, x)
    np.testing.assert_allclose(shares.sum(axis=1), model.outputs(x)[:, 0])
    assert (shares.argmax(axis=1) == 3).all()


@pytest.mark.parametrize("value", [0.0, 0.1, 101325.0])
def test_a_column_that_never_changed_is_watched(value):
    x = np.column_stack([plant(500), np.full(500, value)])
    model = fit_detector(healthy(x), Settings())
    assert model.predict(x).mean() < 0.03 and model.predict(x * [1, 1, 1, 1, 1.1] + [0, 0, 0, 0, 0.1]).all()


def test_a_constant_channel_raises_no_alarm_once_it_is_float32():
    x = np.stack([hum(64 * 300), np.full(64 * 300, 9.81)], axis=1).reshape(300, -1)
    problem = Problem(recording_inputs(64, 2), x, x[:, :0], (), starts=64 * np.arange(300))
    model = fit_detector(FeaturePlan().applied_to(problem), Settings())
    assert model.predict(x.astype(np.float32)).mean() < 0.02 and model.predict(x + np.tile([0, 0.5], 64)).all()


def test_a_steady_signal_that_only_gets_louder_is_flagged():
    x, new = np.random.default_rng(0).normal(size=(2, 400, 256))
    problem = Problem(recording_inputs(256), x, x[:, :0], (), starts=256 * np.arange(400))
    model = fit_detector(FeaturePlan().applied_to(problem), Settings())
    assert model.predict(new).mean() < 0.03 and model.predict(1.5 * new).mean() > 0.95


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_c_flags_faults_of_any_size(precision, tmp_path):
    model, x = fit_detector(healthy(plant(1000)), Settings()), plant(12, 1)
    x[:, 1] += np.geomspace(100, 1e12, 12) * np.resize([1, -1], 12)
    flags, scores = run(tmp_path, model, x, precision)
    assert (flags == 1).all()
    assert precision == "int" or scores == pytest.approx(model.outputs(x), rel=1e-4)


def test_states_that_recur_raise_no_alarm():
    x = np.tile([[0.0, 0], [0, 1], [1, 0]], (200, 1))
    assert fit_detector(healthy(x), Settings()).predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("streamed", [False, True])
def test_the_read_out_is_ridge_on_every_row(streamed):
    x = plant(900)
    sampled = replace(healthy(x[::3]), weight=np.full(300, 3.0), stream=lambda: iter([(x, x[:, :0])]))
    model = fit_detector(sampled if streamed else healthy(x), Settings(max_hidden=20, max_C=1e-2))
    features = model.features(x)
    h = model.neurons(features)
    assert model.n_hidden == 20 and model.training["C"] <= 1e-2
    np.testing.assert_allclose(model.network(features), Ridge(1 / model.training["C"]).fit(h, features).predict(h))


@pytest.mark.parametrize("x", [plant(600)[:, :1], plant(600) * 1e-6 + [0, 1e-3, 0, 0]], ids=["one input", "tiny"])
def test_exports_agree(x, tmp_path):
    need("cc")
    assert all(file.parity.passed for file in export_model(fit_detector(healthy(x), Settings()), tmp_path).files)


def test_a_budget_is_met_with_the_detectors_own_head():
    from edgeelm.firmware import footprint

    need("arm-none-eabi-gcc")
    model = fit_detector(healthy(plant(500)), Settings(budget=chip_budget(2000, board="cortex-m4f")))
    assert 1500 < footprint(model, "cortex-m4f", "float32").flash == model.training["budget"]["flash_bytes"] <= 2000


def test_too_little_data_is_said():
    with pytest.warns(EdgeElmWarning, match="threshold is extrapolated"):
        fit_detector(healthy(plant(40)), Settings())
    with pytest.raises(EdgeElmError, match="more healthy data"):
        fit_detector(healthy(plant(2)), Settings())


@pytest.mark.parametrize("rate", [0, 1, 5, float("nan")])
def test_a_rate_is_a_share(rate):
    with pytest.raises(UsageError, match=r"give 0\.01"):
        fit_detector(healthy(plant(50)), Settings(), rate)


@given(st.integers(3, 40), st.sampled_from([40, 200]), st.sampled_from([0.01, 0.001]))
def test_an_extrapolated_threshold_errs_towards_fewer_alarms(freedom, count, rate):
    draws = np.random.default_rng(freedom).chisquare(freedom, (60, count))
    true_rates = stats.chi2.sf([alarm_threshold(scores, np.ones(count), rate, count) for scores in draws], freedom)
    assert rate / 1e4 < np.median(true_rates) < 1.3 * rate
