from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.covariance import EmpiricalCovariance
from sklearn.linear_model import Ridge

from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, EdgeElmWarning, UsageError
from edgeelm.firmware.budget import chip_budget
from edgeelm.harness import export_model
from edgeelm.model import Inputs
from edgeelm.runtime.calibration import alarm_threshold
from edgeelm.runtime.learner import Learner
from edgeelm.scoring.device import contributions
from edgeelm.training.fit import fit_model
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.tasks.detector_trials import PrincipalAxes
from tests.export.c.compiled import run
from tests.signals import hum, recording_inputs
from tests.support import need


def fit_detector(problem, settings, rate=None, learnable=None):
    return fit_model(problem, settings, "anomaly", SignalOptions(false_alarm_rate=rate), learnable)


def plant(n_rows, seed=0):
    """Flow and power follow the speed; the fourth sensor is independent."""
    rng = np.random.default_rng(seed)
    speed = rng.uniform(1, 3, n_rows)
    return np.column_stack([speed, 40 * speed, speed**3, rng.normal(5, 1, n_rows)]) * rng.normal(1, 0.01, (n_rows, 4))


def healthy(x):
    return Dataset(Inputs.numbered(x.shape[1]), x, x[:, :0], ())


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_new_healthy_rows_are_flagged_at_the_chosen_rate(rate):
    model = fit_detector(healthy(plant(4000)), Settings(), rate)
    assert model.predict(plant(20_000, 1)).mean() == pytest.approx(rate, rel=0.35)
    assert model.training["validation"]["score"] == pytest.approx(rate, rel=0.35)


def test_a_broken_relation_is_flagged_though_each_value_is_usual():
    model, x = fit_detector(healthy(plant(2000)), Settings()), plant(200, 1)
    x[:, 1] = 40 * np.where(x[:, 0] < 2, x[:, 0] + 0.8, x[:, 0] - 0.8)
    assert model.predict(x).mean() > 0.95


def twins(n_rows, others, noise, seed=0):
    rng = np.random.default_rng(seed)
    return np.c_[rng.normal(size=(n_rows, 1)) + noise * rng.normal(size=(n_rows, 2)), rng.normal(size=(n_rows, others))]


@pytest.mark.parametrize(
    ("others", "noise", "settings"),
    [(1, 0.1, {}), (5, 0.1, {}), (28, 0.1, {}), (5, 0.01, {}), (5, 0.1, {"n_hidden": 30}), (5, 0.1, {"C": 10.0})],
)
def test_a_sensor_that_leaves_its_twin_is_found_as_by_mahalanobis_distance(others, noise, settings):
    x, new, faulty = (twins(1500, others, noise, seed) for seed in range(3))
    faulty[:, 0] += 10 * noise
    model, distance = fit_detector(healthy(x), Settings(**settings)), EmpiricalCovariance().fit(x).mahalanobis
    assert model.predict(faulty).mean() > np.mean(distance(faulty) > np.quantile(distance(new), 0.99)) - 0.05
    assert model.predict(new).mean() < 0.025
    assert contributions(model, faulty).mean(axis=0).argmax() in (0, 1)


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_twins_are_watched_beside_operating_points(precision, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(8, 5))
    x, new = (
        np.c_[twins(1000, 0, 0.1, i), points[rng.integers(8, size=1000)] + rng.normal(0, 0.1, (1000, 5))]
        for i in (1, 2)
    )
    model = fit_detector(healthy(x), Settings())
    new[:500, 0] += 1
    flags, _ = run(tmp_path, model, new, precision)
    assert "whitened errors" in model.training["steps"]
    assert flags[:500].mean() > 0.8 and flags[500:].mean() < 0.03


def test_a_code_for_no_reading_is_named():
    x = plant(500)
    x[7, 3] = -9999
    with pytest.warns(EdgeElmWarning, match='"x4" holds -9999'):
        fit_detector(healthy(x), Settings())


def test_links_leave_an_error_that_is_the_mahalanobis_distance():
    z = twins(500, 3, 0.1) / 1.1
    layer = PrincipalAxes.of(z, np.ones(500)).links(0.02, 0.01, 64)
    errors = Ridge(0.02 * 500).fit(layer(z), z).predict(layer(z)) - z
    ratio = (errors**2).sum(axis=1) / EmpiricalCovariance().fit(z).mahalanobis(z)
    np.testing.assert_allclose(ratio, ratio.mean(), rtol=0.05)


@pytest.mark.parametrize("size", [5, 20])
def test_a_row_between_operating_points_is_flagged(size):
    rng = np.random.default_rng(0)
    points, first = rng.normal(size=(6, size)), rng.integers(6, size=1000)
    x, between = (
        (points[first] + points[(first + step) % 6]) / 2 + rng.normal(0, 0.1, (1000, size)) for step in (0, 1)
    )
    assert fit_detector(healthy(x), Settings()).predict(between).mean() > 0.8


def test_a_detector_that_went_on_learning_still_watches_the_twins():
    x, learnable = twins(1000, 5, 0.1), Learnable(0.999)
    model = fit_detector(healthy(x), Settings(), learnable=learnable)
    learner = Learner(model)
    later, new = (twins(4000, 5, 0.1, seed) + np.eye(7)[0] for seed in (1, 2))
    model = learner.learn(later, later[:, :0]).model()
    assert model.predict(new).mean() < 0.03 and model.predict(new + np.eye(7)[0]).mean() > 0.9


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_c_resolves_a_close_relation(precision, tmp_path):
    model, x = fit_detector(healthy(twins(1000, 5, 0.01)), Settings()), twins(400, 5, 0.01, 1)
    x[:200, 0] += 0.1
    flags, _ = run(tmp_path, model, x, precision)
    assert flags[:200].mean() > 0.95 and flags[200:].mean() < 0.04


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
    problem = Dataset(recording_inputs(64, 2), x, x[:, :0], (), starts=64 * np.arange(300))
    model = fit_detector(FeaturePlan().applied_to(problem), Settings())
    assert model.predict(x.astype(np.float32)).mean() < 0.02 and model.predict(x + np.tile([0, 0.5], 64)).all()


def test_a_steady_signal_that_only_gets_louder_is_flagged():
    x, new = np.random.default_rng(0).normal(size=(2, 400, 256))
    problem = Dataset(recording_inputs(256), x, x[:, :0], (), starts=256 * np.arange(400))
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
    sampled = replace(healthy(x[::3]), weight=np.full(300, 3.0), blocks=lambda: iter([(x, x[:, :0])]))
    model = fit_detector(sampled if streamed else healthy(x), Settings(20, C=1e-2), learnable=Learnable())
    features = model.features(x)
    h = model.neurons(features)
    assert model.n_hidden == 20 and model.training["C"] == 1e-2
    np.testing.assert_allclose(model.network(features), Ridge(1 / model.training["C"]).fit(h, features).predict(h))


@pytest.mark.parametrize("x", [plant(600)[:, :1], plant(600) * 1e-6 + [0, 1e-3, 0, 0]], ids=["one input", "tiny"])
def test_exports_agree(x, tmp_path):
    need("cc")
    assert all(file.parity.passed for file in export_model(fit_detector(healthy(x), Settings()), tmp_path).files)


def test_a_budget_is_met_with_the_detectors_own_head():
    from edgeelm.firmware import footprint

    need("arm-none-eabi-gcc")
    model = fit_detector(healthy(plant(500)), Settings(budget=chip_budget(2600, board="cortex-m4f")))
    monitored = footprint(model, "cortex-m4f", "float32", "monitor_step")
    assert 2100 < monitored.flash == model.training["budget"]["flash_bytes"] <= 2600


def test_too_little_data_is_said():
    with pytest.warns(EdgeElmWarning, match="alarm level is extrapolated"):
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
