import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from edgeelm import EdgeElmError, ELMAnomalyDetector, ELMClassifier, ELMForecaster, WindowTransformer
from edgeelm.harness import export_model
from edgeelm.runtime.steady import is_monitored
from tests.signals import hum, predator_and_prey
from tests.support import need


def two_channels(frequency, count=60, seed=0):
    return np.stack([hum(count * 128, f, seed).reshape(count, 128) for f in (0.3, frequency)], axis=2)


@pytest.mark.filterwarnings("ignore::edgeelm.errors.EdgeElmWarning")
@pytest.mark.parametrize("estimator", [WindowTransformer(), ELMAnomalyDetector(false_alarm_rate=0.1)], ids=repr)
def test_scikit_learns_checks_pass(estimator):
    assert sum(result["status"] == "passed" for result in check_estimator(estimator, on_skip=None)) > 35


def test_a_pipeline_exports_with_its_features_inside(tmp_path):
    import skl2onnx

    need("cc")
    x, y = np.vstack([two_channels(0.05), two_channels(0.1)]), np.repeat(["slow", "fast"], 60)
    pipeline = make_pipeline(WindowTransformer("stats,bands,conv"), ELMClassifier(effort="fast")).fit(x, y)
    new = np.vstack([two_channels(0.1, 5, 1), two_channels(0.05, 5, 1)]).reshape(10, -1).astype(np.float32)
    expected, model = ["fast"] * 5 + ["slow"] * 5, pipeline[0].before(pipeline[1])
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(pipeline, new).SerializeToString())
    assert list(pipeline.predict(new)) == list(model.predict(new)) == list(session.run(None, {"X": new})[0]) == expected
    assert is_monitored(model)
    kept = pipeline[0].before(pipeline[1], keep_examples=True).examples
    assert (model.outputs(kept.x).argmax(axis=1) == kept.y[:, 0]).all() and not model.keeps_real_rows
    assert all(file.parity.passed for file in export_model(model, tmp_path).files)


def test_windows_with_channels_first_are_refused():
    with pytest.raises(EdgeElmError, match=r"\[n, 128, 2\]"):
        WindowTransformer().fit(two_channels(0.1)).transform(two_channels(0.1).transpose(0, 2, 1))


def test_a_detector_of_windows_names_the_channel_that_changed():
    detector = ELMAnomalyDetector(features="stats,bands", false_alarm_rate=0.02).fit(two_channels(0.05, 200))
    faulty = two_channels(0.1, seed=1)
    assert (detector.predict(faulty) == -1).all() and (detector.predict(two_channels(0.05, seed=1)) == 1).mean() > 0.9
    assert detector.contribution_names_[detector.contributions(faulty).sum(axis=0).argmax()].startswith(
        "channel 2 band"
    )
    assert detector.validation_["method"] == "stretches of time"


def test_a_detector_takes_text_and_gaps():
    rng = np.random.default_rng(0)
    mode = rng.choice(["idle", "run"], 600)
    frame = pd.DataFrame({"mode": mode, "amps": np.where(mode == "run", 9, 1) + rng.normal(0, 0.2, 600)})
    frame["oil"] = np.where(rng.random(600) < 0.1, np.nan, rng.normal(60, 2, 600))
    detector = ELMAnomalyDetector().fit(frame)
    new = pd.DataFrame({"mode": ["run", "idle"], "amps": [9.0, 9.0], "oil": [np.nan, 60]})
    assert detector.predict(new).tolist() == [1, -1]
    assert list(detector.contribution_names_) == ["mode", "amps", "oil"]
    np.testing.assert_allclose(detector.contributions(new).sum(axis=1), detector.anomaly_score(new))


def test_a_forecaster_continues_its_series_across_gaps():
    series = hum(420, noise=0)
    known = np.where(np.arange(400) == 150, np.nan, series[:400])
    forecaster = ELMForecaster(8, 10).fit(known)
    np.testing.assert_allclose(forecaster.predict(), series[400:410], atol=1e-3)
    np.testing.assert_allclose(forecaster.predict(list(series[:407])), series[407:417], atol=1e-3)
    with pytest.raises(EdgeElmError, match="8 samples with no gap"):
        forecaster.predict(known[:153])


def test_extra_columns_are_matched_by_name():
    frame = pd.DataFrame(predator_and_prey(300), columns=["prey", "predator"])
    forecaster = ELMForecaster(3, 2, effort="fast").fit(frame)
    apart = clone(forecaster).fit(frame[["predator"]], frame["prey"])
    np.testing.assert_array_equal(forecaster.predict(frame[["predator", "prey"]]), apart.predict())
    with pytest.raises(EdgeElmError, match="prey, predator"):
        forecaster.predict(frame["prey"])


def test_a_grid_search_finds_the_lags_that_hold_the_period():
    series = np.tile(np.random.default_rng(0).normal(size=12), 40) + hum(480, 0, noise=0.05)
    search = GridSearchCV(ELMForecaster(activation="linear", effort="fast"), {"lags": [2, 12]}, cv=TimeSeriesSplit(2))
    assert search.fit(series).best_params_ == {"lags": 12}
