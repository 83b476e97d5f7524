"""skl2onnx converts any estimator that has `to_model` and the mixin, with no call to register it."""

import numpy as np
import onnx
import onnxruntime
import pytest
import skl2onnx
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from edgeelm.errors import UsageError
from edgeelm.export import to_c_header, to_onnx
from edgeelm.export.pipeline import ConvertsToOnnx
from edgeelm.harness import export_model
from tests.export.models import labelled
from tests.support import random_model

X = np.random.default_rng(0).normal(0, 10, (60, 8)).astype(np.float32)


def pipeline_around(model):
    """With a class that skl2onnx has never seen."""

    class Fixed(ConvertsToOnnx, ClassifierMixin if model.task == "classify" else RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.array(getattr(model.head, "labels", ()))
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
