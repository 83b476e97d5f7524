import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import Ridge
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from edgeelm import EdgeElmError, EdgeElmWarning, ELMClassifier, ELMRegressor, load

X, Y = load_iris(return_X_y=True)
FIXED = {"n_hidden": 60, "activation": "relu", "C": 10.0, "effort": "fast"}


@pytest.mark.parametrize(
    "estimator", [ELMClassifier(), ELMRegressor(), ELMClassifier(**FIXED), ELMRegressor(**FIXED)], ids=repr
)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_fixed_fit_is_ridge_on_the_hidden_layer():
    y, weight = np.column_stack([X[:, 0] * 1e4 + 5e5, Y]), np.linspace(0.1, 2, 150)
    fit = ELMRegressor(**FIXED).fit(X[:, 1:], y, weight)
    h = fit.model_.neurons(fit.model_.features(X[:, 1:]))
    np.testing.assert_allclose(
        fit.predict(X[:, 1:]), Ridge(alpha=0.1).fit(h, y, weight).predict(h), rtol=1e-9, atol=1e-9
    )


@pytest.mark.parametrize("settings", [{}, FIXED])
def test_the_seed_decides_the_model_and_a_second_fit_starts_afresh(settings, tmp_path):
    fits = {
        "first": ELMClassifier(**settings).fit(X, Y),
        "refitted": ELMClassifier(**settings).fit(X[:, :2], Y > 0).fit(X, Y),
        "other": ELMClassifier(**settings, random_state=1).fit(X, Y),
    }
    for name, fit in fits.items():
        fit.to_model().save(tmp_path / name)
    first, refitted, other = ((tmp_path / name).read_bytes() for name in fits)
    assert first == refitted != other


@pytest.mark.parametrize("labels", [[3, 7, 42], ["inner race", "外圈故障", 'a"b*/'], ["01", "1", "001"]])
def test_labels_come_back_as_given_from_a_saved_model(labels, tmp_path):
    y = np.array(labels)[Y]
    fit = ELMClassifier(**FIXED).fit(X, y)
    fit.to_model().save(tmp_path / "m.elm")
    assert load(tmp_path / "m.elm").predict(X).tolist() == fit.predict(X).tolist()
    assert fit.score(X, y) > 0.95


@pytest.mark.parametrize("settings", [{"effort": "fast"}, {}, FIXED])
def test_probabilities_are_calibrated(settings):
    x, y = make_classification(8000, 10, n_informative=6, n_classes=4, flip_y=0.05, random_state=0)
    p = ELMClassifier(**settings).fit(x[:1500], y[:1500]).predict_proba(x[1500:])
    excess = p.max(axis=1) - (p.argmax(axis=1) == y[1500:])
    assert np.abs(np.bincount((p.max(axis=1) * 10).astype(int), excess)).sum() / len(p) < 0.05


def test_balanced_class_weights_find_a_rare_class():
    x, y = make_classification(8000, 6, weights=[0.98], flip_y=0, class_sep=0.6, random_state=0)
    plain, balanced = (
        ELMClassifier(**FIXED, class_weight=weights).fit(x[::2], y[::2]) for weights in (None, "balanced")
    )
    assert recall_score(y[1::2], balanced.predict(x[1::2])) > recall_score(y[1::2], plain.predict(x[1::2])) + 0.3


def test_units_and_a_constant_column_change_nothing():
    rescaled = np.column_stack([X * [1e6, 1e-6, 1, 1] + [0, 0, 101325, 0], np.full(150, 0.1)])
    fit = ELMClassifier(**FIXED).fit(rescaled, Y)
    assert fit.score(rescaled.astype(np.float32), Y) > 0.95
    assert (fit.decision_function(rescaled + np.eye(5)[4]) == fit.decision_function(rescaled)).all()


def test_an_offset_that_float32_blurs_gets_a_warning():
    with pytest.warns(EdgeElmWarning, match='"x1".*float32'):
        ELMClassifier(**FIXED).fit(X + np.array([1e8, 0, 0, 0]), Y)


def test_a_c_too_large_to_export_gets_a_warning():
    with pytest.warns(EdgeElmWarning, match="Lower C"):
        ELMRegressor(100, "sigmoid", 1e12, weight_scale=0.2, effort="fast").fit(X, Y)


def test_fewer_rows_than_neurons():
    assert ELMClassifier(500).fit(X[::5], Y[::5]).score(X, Y) > 0.85


def test_a_frame_may_hold_text_and_gaps():
    frame = pd.DataFrame({"mode": np.array(["a", "b", "c"])[Y], "flow": X[:, 0], "heat": X[:, 1]})
    frame.loc[::9, "flow"] = np.nan
    fit = ELMClassifier(**FIXED).fit(frame, Y)
    assert fit.score(frame, Y) == 1
    assert fit.to_model().predict(frame[["heat", "mode", "flow"]]).tolist() == Y.tolist()
    frame.loc[7, "heat"] = np.nan
    with pytest.raises(EdgeElmError, match=r'row 7.*"heat".*no gaps in training'):
        fit.predict(frame)


@pytest.mark.parametrize(
    ("estimator", "x", "y", "message"),
    [
        (ELMClassifier(), X, 0 * Y, "one class only"),
        (ELMClassifier(), np.where(X == 5.1, np.inf, X), Y, "infinity"),
        (ELMClassifier(activation="swish"), X, Y, "Unknown activation"),
        (ELMRegressor(n_hidden=10**6), X, Y, "1 to 20,000"),
        (ELMRegressor(C=0), X, Y, "positive"),
    ],
)
def test_bad_input_gets_a_clear_error(estimator, x, y, message):
    with pytest.raises(EdgeElmError, match=message):
        estimator.fit(x, y)


@pytest.mark.parametrize("search", [GridSearchCV, lambda *args: RandomizedSearchCV(*args, n_iter=2, random_state=0)])
def test_searches_over_a_pipeline(search):
    pipeline = make_pipeline(StandardScaler(), ELMClassifier(**FIXED))
    assert search(pipeline, {"elmclassifier__n_hidden": [1, 30]}).fit(X, Y).best_params_ == {
        "elmclassifier__n_hidden": 30
    }
