import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from edgeelm import EdgeElmError, ELMClassifier, OnlineELMClassifier, OnlineELMRegressor, load
from tests.learning import World, batch_outputs

pytestmark = pytest.mark.filterwarnings("ignore:.*until its warm-up:edgeelm.EdgeElmWarning")

CUTS = st.lists(st.integers(1, 199), max_size=6, unique=True).map(sorted)


@parametrize_with_checks([OnlineELMClassifier(), OnlineELMRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def problem(kind, count=200):
    x, y = World("classify" if kind is OnlineELMClassifier else "regress").rows(count)
    return x, y[:, 0].astype(int) if kind is OnlineELMClassifier else y


def in_chunks(estimator, x, y, cuts, path=None, keep_examples=False):
    for rows in np.split(np.arange(len(x)), cuts):
        estimator.partial_fit(x[rows], y[rows])
        if path:
            estimator.to_model(keep_examples).save(path)
            estimator = type(estimator).from_model(load(path))
    return estimator


@given(st.sampled_from([OnlineELMClassifier, OnlineELMRegressor]), CUTS, st.sampled_from([5, 60, 1000]), st.booleans())
def test_any_chunking_equals_the_batch_solution_also_across_save_and_load(tmp_path, kind, cuts, warm_up, saves):
    x, y = problem(kind)
    estimator = kind(24, "relu,tanh", 1e4, warm_up=warm_up)
    model = in_chunks(estimator, x, y, cuts, saves and tmp_path / "m.elm").to_model()
    np.testing.assert_allclose(model.outputs(x), batch_outputs(model, x, y, x), rtol=0, atol=1e-8)
    np.testing.assert_allclose(model.outputs(x), estimator.fit(x, y).to_model().outputs(x), rtol=0, atol=1e-8)


@given(CUTS, st.sampled_from([1, 0.95]))
def test_probabilities_do_not_depend_on_the_chunking_either(tmp_path, cuts, forgetting):
    x, y = problem(OnlineELMClassifier)
    x[90:120], y[90:120] = x[89] + 1e-4 * x[90:120], y[89]
    whole, parts = (OnlineELMClassifier(16, forgetting=forgetting, warm_up=40) for _ in "12")
    parts = in_chunks(parts, x, y, cuts, tmp_path / "m.elm", keep_examples=True)
    np.testing.assert_allclose(parts.predict_proba(x), whole.fit(x, y).predict_proba(x), atol=1e-8)


def test_probabilities_stay_calibrated_across_saves_that_drop_the_rows(tmp_path):
    x, y = problem(OnlineELMClassifier, 1000)
    whole, parts = (OnlineELMClassifier(16, warm_up=40) for _ in "12")
    parts = in_chunks(parts, x, y, range(100, 1000, 100), tmp_path / "m.elm")
    assert np.abs(parts.predict_proba(x) - whole.fit(x, y).predict_proba(x)).mean() < 0.03


def test_iris_sorted_by_class_and_fed_row_by_row_equals_the_batch_fit():
    x, y = load_iris(return_X_y=True)
    online = OnlineELMClassifier(20, "tanh", 100)
    for i in range(len(x)):
        assert online.partial_fit(x[i : i + 1], y[i : i + 1]).predict(x[i : i + 1]) in y[: i + 1]
    batch = ELMClassifier(20, "tanh", 100, effort="fast").fit(x, y)
    np.testing.assert_allclose(online.decision_function(x), batch.decision_function(x), rtol=0, atol=1e-8)


@pytest.mark.parametrize("warm_up", [30, 1000])
def test_a_class_that_appears_later_is_learned_and_predicted(warm_up):
    x, y = load_iris(return_X_y=True)
    names = np.array(["ok", "worn", "bearing fault"])[y]
    estimator = OnlineELMClassifier(warm_up=warm_up).fit(x[:100], names[:100].tolist())
    estimator.partial_fit(x[100:], names[100:], classes=["unseen"])
    assert estimator.classes_.tolist() == ["bearing fault", "ok", "unseen", "worn"]
    assert estimator.score(x, names) > 0.95
    assert (estimator.to_model().predict(x) == estimator.predict(x)).all()


def test_fit_starts_afresh():
    x, y = problem(OnlineELMClassifier)
    used = OnlineELMClassifier().fit(x[:, :2], y + 5).fit(x, y)
    assert (used.decision_function(x) == OnlineELMClassifier().fit(x, y).decision_function(x)).all()


def test_weights_are_those_of_a_weighted_ridge():
    (x, y), weight = problem(OnlineELMRegressor), np.random.default_rng(0).integers(0, 4, 200)
    estimator = OnlineELMRegressor(warm_up=30).fit(x, y, weight).partial_fit(x[:2], y[:2] + 9, [0, 0])
    h = estimator.model_.neurons(estimator.model_.features(x))
    np.testing.assert_allclose(estimator.predict(x), Ridge(1 / estimator.C).fit(h, y, weight).predict(h), atol=1e-8)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e39, 1e20])
def test_a_refused_chunk_changes_nothing(value):
    x, y = problem(OnlineELMClassifier)
    estimator = OnlineELMClassifier(warm_up=50).fit(x, y)
    before, x[150, 2] = pickle.dumps(estimator), value
    with pytest.raises(ValueError, match=r"NaN|infinit|row 150"):
        estimator.partial_fit(x, y + 1)
    assert pickle.dumps(estimator) == before


def test_a_ramp_and_then_identical_rows_stay_finite_and_recover():
    x = np.r_[np.arange(20_001.0), np.full(100_000, 20_000)][:, None]
    estimator = OnlineELMRegressor(16, forgetting=0.99).fit(x, x[:, 0] / 1000)
    assert estimator.predict(x[-1:]) == pytest.approx(20, abs=0.05)
    x = np.random.default_rng(0).uniform(0, 20_000, (3000, 1))
    assert estimator.partial_fit(x, 5 - x[:, 0] / 500).score(x, 5 - x[:, 0] / 500) > 0.999


def test_forgetting_follows_a_change_that_a_full_memory_averages_away():
    x, y = problem(OnlineELMRegressor, 2000)
    scores = [OnlineELMRegressor(32, forgetting=f).fit(x, y).partial_fit(x, -y).score(x, -y) for f in (0.995, 1)]
    assert scores[0] > 0.6 and scores[1] < 0.1


def test_a_frames_names_reach_the_model_and_come_back():
    x, y = load_iris(return_X_y=True, as_frame=True)
    estimator = OnlineELMClassifier.from_model(OnlineELMClassifier().fit(x, y).to_model())
    assert estimator.partial_fit(x, y).model_.inputs.names() == list(x.columns)
    with pytest.raises(ValueError, match="feature names"):
        estimator.partial_fit(x.set_axis(list("abcd"), axis="columns"), pd.Series(y))


@pytest.mark.parametrize("setting", [{"forgetting": 0.5}, {"warm_up": 0}, {"C": "auto"}, {"C": 1e12}, {"n_hidden": 0}])
def test_settings_that_cannot_work_are_refused(setting):
    with pytest.raises(EdgeElmError):
        OnlineELMRegressor(**setting).fit(*problem(OnlineELMRegressor))
