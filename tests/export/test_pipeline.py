"""skl2onnx converts any of our estimators through its `to_model`, with no call to register it."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from edgeelm import ELMClassifier, ELMRegressor, WindowTransformer
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import ModelEstimator
from edgeelm.export import to_c_header, to_onnx
from edgeelm.harness import export_model
from tests.export.models import labelled
from tests.support import random_model

X = np.random.default_rng(0).normal(0, 10, (60, 8)).astype(np.float32)


def pipeline_around(model):
    """With a class that skl2onnx has never seen."""

    class Fixed(ClassifierMixin if model.task == "classify" else RegressorMixin, ModelEstimator):
        def fit(self, X, y):
            self._model, self.classes_ = model, np.array(getattr(model.head, "labels", ()))
            return self

        def to_model(self):
            return model

    pipeline = make_pipeline(PCA(5), Fixed()).fit(X, None)
    return pipeline, pipeline[0].transform(X)


def convert_and_run(pipeline, rows=X, **arguments):
    proto = skl2onnx.to_onnx(pipeline, rows[:1], **arguments)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, {"X": rows}), strict=True))


@pytest.mark.parametrize("labels", [[3, 7, 42], ["3", "7", "42"], ["inner race", "外圈", "ok"], [0.0, 1.0, 2.0]])
def test_a_classifier_gives_dictionaries_by_default_the_first_time_and_later(labels):
    model = labelled(labels)
    pipeline, features = pipeline_around(model)
    for _ in range(2):
        got = convert_and_run(pipeline)
        assert got["output_label"].tolist() == model.predict(features).tolist()
        probabilities = [[row[label] for label in labels] for row in got["output_probability"]]
        np.testing.assert_allclose(probabilities, model.predict_proba(features), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("key", [None, id, type])
def test_zipmap_can_be_turned_off_in_each_way(key, dtype):
    model = labelled([3, 7, 42])
    pipeline, features = pipeline_around(model)
    options = {key(pipeline[-1]): {"zipmap": False}} if key else {"zipmap": False}
    got = convert_and_run(pipeline, X.astype(dtype), options=options)
    assert got["label"].tolist() == model.predict(features).tolist()
    assert got["probabilities"].dtype == dtype
    np.testing.assert_allclose(got["probabilities"], model.predict_proba(features), atol=1e-4)


@pytest.mark.parametrize("export", [to_onnx, to_c_header, export_model])
def test_direct_export_sends_a_pipeline_to_skl2onnx(export):
    with pytest.raises(UsageError, match=r"A Pipeline cannot be exported.*skl2onnx"):
        export(pipeline_around(random_model())[0])


def test_zipmap_columns_gives_one_output_a_class():
    model = labelled([3, 7, 42])
    pipeline, features = pipeline_around(model)
    got = convert_and_run(pipeline, options={"zipmap": "columns"})
    np.testing.assert_allclose(
        np.stack([got["i3"], got["i7"], got["i42"]], 1), model.predict_proba(features), atol=1e-4
    )


@pytest.mark.parametrize("target_opset", [13, 17, None])
def test_a_regressor_converts_at_any_opset(target_opset):
    model = random_model(runs=(("relu", 5), ("sin", 4)), task="regress")
    pipeline, features = pipeline_around(model)
    got = convert_and_run(pipeline, target_opset=target_opset)
    np.testing.assert_allclose(got["variable"], model.predict(features), atol=2e-4)


def log(n=200):
    """Columns of the types that read_csv gives, and one that counts for each."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "speed": rng.integers(900, 1500, n),
            "flow rate": rng.normal(size=n),
            "pump": rng.choice(["100", "101", "105"], n),
            "temp": rng.normal(50, 5, n).astype(np.float32),
            "mode": rng.choice(["AUTO", "HAND", "外"], n),
        }
    )
    wear = frame.speed / 200 + frame["flow rate"] + 2 * (frame.pump == "101") + frame.temp / 5 - (frame["mode"] == "外")
    frame.loc[::9, "mode"] = None
    return frame, wear


def run_frame(pipeline, frame, **options):
    proto = skl2onnx.to_onnx(pipeline, frame[:1], **options)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    feed = {tensor.name: frame[[name]].to_numpy() for tensor, name in zip(session.get_inputs(), frame, strict=True)}
    return session.run(None, feed)


@pytest.mark.filterwarnings("ignore:.*never saw")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dropped", [[], ["pump", "mode"], ["speed", "flow rate", "temp"]], ids=str)
def test_a_frames_columns_are_found_by_name_and_its_texts_encoded(dropped, order):
    frame, wear = log()
    frame = frame.drop(columns=dropped)
    classifier = make_pipeline(ELMClassifier(n_hidden=16, random_state=0)).fit(frame, wear > wear.median())
    regressor = make_pipeline(ELMRegressor(n_hidden=16, random_state=0)).fit(frame, wear)
    frame = frame.replace({"105": "7", "HAND": "SERVICE"})
    given = frame[frame.columns[::order]][1:]
    _, probabilities = run_frame(classifier, given, options={"zipmap": False})
    np.testing.assert_allclose(probabilities, classifier.predict_proba(frame[1:]), atol=1e-4)
    np.testing.assert_allclose(run_frame(regressor, given)[0].ravel(), regressor.predict(frame[1:]), atol=1e-3)


def test_texts_may_come_as_one_tensor():
    frame, wear = log()
    frame = frame[["pump", "mode"]].fillna("AUTO")
    pipeline = make_pipeline(ELMRegressor(n_hidden=8, random_state=0)).fit(frame, wear)
    got = convert_and_run(pipeline, frame.to_numpy(dtype=str))
    np.testing.assert_allclose(got["variable"].ravel(), pipeline.predict(frame), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: np.zeros(frame.shape, np.float32), '"pump" was text'),
        (lambda frame: frame.astype({"pump": int}), '"pump" was text'),
        (lambda frame: frame.drop(columns="speed"), 'no input for "speed"'),
        (lambda frame: np.zeros((1, 3), np.float32), "5 columns"),
    ],
)
def test_inputs_that_cannot_be_right_are_refused(change, message):
    frame, wear = log()
    with pytest.raises(EdgeElmError, match=message):
        skl2onnx.to_onnx(make_pipeline(ELMRegressor(n_hidden=8)).fit(frame, wear), change(frame[1:2]))


def test_a_window_may_come_as_one_input_a_sample():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    pipeline = make_pipeline(WindowTransformer("stats"), ELMRegressor(n_hidden=8)).fit(frame, X.std(axis=1))
    np.testing.assert_allclose(run_frame(pipeline, frame)[0].ravel(), pipeline.predict(frame), atol=1e-3)
