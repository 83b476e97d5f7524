"""A Dask frame's column names count as a pandas frame's do."""

import numpy as np
import pandas as pd
import pytest

import edgeelm

dd = pytest.importorskip("dask.dataframe")
da = pytest.importorskip("dask.array")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 16)), columns=list("abcdefghijklmnop"))
Y = (X["a"] > 0).astype(int).to_numpy()
METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "contributions", "transform")


@pytest.mark.parametrize(
    "name",
    ["ELMAnomalyDetector", "ConvELMClassifier", "GraphELMClassifier", "RandomConvFeatures", "WindowTransformer"],
)
def test_columns_in_another_order_are_refused(name):
    edges = [np.c_[np.arange(199), np.arange(1, 200)]] if "Graph" in name else []
    estimator = getattr(edgeelm, name)().fit(dd.from_pandas(X, 2), Y, *edges)
    for method in (getattr(estimator, each) for each in METHODS if hasattr(estimator, each)):
        np.testing.assert_allclose(np.asarray(method(dd.from_pandas(X, 2), *edges)), method(X, *edges), atol=1e-12)
        with pytest.raises(ValueError, match="feature names should match"):
            np.asarray(method(dd.from_pandas(X[X.columns[::-1]], 2), *edges))


def test_windows_may_be_split_along_any_axis():
    windows = np.random.default_rng(0).normal(size=(200, 32, 2))
    detector = edgeelm.ELMAnomalyDetector(features="stats").fit(split := da.from_array(windows, (100, 16, 1)))
    np.testing.assert_allclose(detector.anomaly_score(split).compute(), detector.anomaly_score(windows))
