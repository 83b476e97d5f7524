"""The deployable members of the family: growth, the hinge loss, ensembles, chaos optimisation and the solvers."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from edgeelm import (
    ChaosELMClassifier,
    ChaosELMRegressor,
    EdgeElmError,
    EdgeElmWarning,
    ELMClassifier,
    ELMRegressor,
    EnsembleELMClassifier,
    EnsembleELMRegressor,
    HingeELMClassifier,
    IncrementalELMClassifier,
    IncrementalELMRegressor,
    load,
)
from edgeelm.dataset import Dataset
from edgeelm.export import to_onnx
from edgeelm.harness import export_model
from edgeelm.model import Inputs
from edgeelm.solvers.least_squares import SOLVERS
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from edgeelm.variants.ensemble import Ensemble
from tests.support import need

X, Y = load_iris(return_X_y=True)
FRIEDMAN = make_friedman1(600, 5, noise=0.5, random_state=0)
LINE = np.linspace(-10, 10, 200)[:, None]
SINC = np.sinc(LINE[:, 0] / np.pi)
LAYER = {"n_hidden": 24, "activation": "tanh", "weight_scale": 1.0}
CLASSIFIERS = [
    IncrementalELMClassifier(**LAYER, n_candidates=4),
    HingeELMClassifier(**LAYER, C=1.0),
    HingeELMClassifier(**LAYER, C=1.0, multi_class="ovo"),
    EnsembleELMClassifier(**LAYER, C=1.0, effort="fast", n_estimators=2),
    ChaosELMClassifier(**LAYER, C=1.0, n_trials=3),
    ELMClassifier(**LAYER, C=1.0, effort="fast", solver="qr"),
]
REGRESSORS = [
    IncrementalELMRegressor(**{**LAYER, "n_hidden": 60}, rule="ci-elm"),
    EnsembleELMRegressor(**LAYER, C=1.0, effort="fast", n_estimators=2, combine="best"),
    ChaosELMRegressor(**LAYER, C=1.0, n_trials=3),
    ELMRegressor(**LAYER, C=np.inf, effort="fast"),
]
each_estimator = pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS, ids=lambda e: type(e).__name__)


def hidden(fit, x):
    return fit.model_.neurons(fit.model_.features(x))


@each_estimator
@pytest.mark.filterwarnings("ignore:With C = inf", "ignore:There are too few rows")
def test_scikit_learns_checks_pass(estimator):
    assert sum(result["status"] == "passed" for result in check_estimator(estimator, on_skip=None)) > 40


@each_estimator
def test_both_searches_tune_it_inside_a_pipeline(estimator):
    pipeline, order = make_pipeline(StandardScaler(), estimator), np.random.default_rng(0).permutation(150)
    grid = {f"{pipeline.steps[-1][0]}__n_hidden": [1, 20]}
    for search in (GridSearchCV(pipeline, grid, cv=2), RandomizedSearchCV(pipeline, grid, n_iter=2, cv=2)):
        assert list(search.fit(X[order], Y[order]).best_params_.values()) == [20]


@each_estimator
def test_it_deploys_through_onnx_and_c_with_w_on_the_int8_grid(estimator, tmp_path):
    need("cc")
    x, y = (X, Y) if is_classifier(estimator) else FRIEDMAN
    fit = clone(estimator).fit(x, y)
    fit.to_model().save(tmp_path / "m.elm")
    model = load(tmp_path / "m.elm")
    np.testing.assert_array_equal(model.predict(x), fit.predict(x))
    assert fit.score(x, y) > 0.6
    counts = model.hidden.weights * 127 / np.abs(model.hidden.weights).max(axis=0)
    np.testing.assert_allclose(counts, counts.round(), atol=1e-9)
    written = export_model(model, tmp_path).files + export_model(model, tmp_path, c_header=True, precision="int").files
    assert [file.parity.passed for file in written] == [True] * 3


@pytest.mark.parametrize(
    "estimator", [*CLASSIFIERS, ELMClassifier(2500, "relu", 0.01, effort="fast")], ids=lambda e: type(e).__name__
)
def test_probabilities_are_calibrated(estimator):
    x, y = make_classification(6000, 10, n_informative=6, n_classes=4, flip_y=0.05, random_state=0)
    p = clone(estimator).fit(x[:1200], y[:1200]).predict_proba(x[1200:])
    excess = p.max(axis=1) - (p.argmax(axis=1) == y[1200:])
    assert np.abs(np.bincount((p.max(axis=1) * 10).astype(int), excess)).sum() / len(p) < 0.06


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_rows", [15, 300])
def test_every_solver_gives_the_ridge_and_the_minimum_norm_read_out(solver, n_rows):
    x, y = (part[:n_rows] for part in FRIEDMAN)
    for C, reference in [(5.0, Ridge(alpha=0.2)), (np.inf, LinearRegression())]:
        fit = ELMRegressor(40, "tanh", C, effort="fast", solver=solver).fit(x, y)
        np.testing.assert_allclose(fit.model_.readout.weights[:, 0], reference.fit(hidden(fit, x), y).coef_, atol=1e-6)


def test_few_rows_take_the_dual_form_and_give_the_same_probabilities():
    dual, primal = (ELMClassifier(400, "relu", 1.0, effort="fast", solver=name).fit(X, Y) for name in ("auto", "svd"))
    assert dual.model_.training["solver"] == "dual"
    np.testing.assert_allclose(dual.predict_proba(X), primal.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("own", [{"solver": "qr"}, {"variant": Ensemble(1)}])
def test_a_stream_is_solved_on_every_row_and_not_on_its_sample(own):
    x, y = FRIEDMAN[0], FRIEDMAN[1][:, None]
    problem = Dataset(Inputs.numbered(5), x[:50], y[:50], ("y",), blocks=lambda: iter([(x[:9], y[:9]), (x[9:], y[9:])]))
    model = fit_model(problem, Settings(20, "tanh", 5.0, effort="fast", **own))
    h = model.neurons(model.features(x))
    np.testing.assert_allclose(model.predict(x), Ridge(alpha=0.2).fit(h, y[:, 0]).predict(h))


def test_a_short_stream_is_calibrated_as_it_is_in_memory():
    whole = Dataset(Inputs.numbered(4), X, Y[:, None] * 1.0, ("kind",), (0, 1, 2))
    streamed = replace(whole.span(slice(9)), blocks=lambda: iter([(whole.x, whole.y)]))
    first, second = (fit_model(problem, Settings(400, "relu", 1.0, effort="fast")) for problem in (whole, streamed))
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-8)


def test_a_pseudo_inverse_that_float32_cannot_carry_is_refused_at_export():
    with pytest.warns(EdgeElmWarning, match="Lower C"):
        model = ELMRegressor(100, "sigmoid", np.inf, effort="fast").fit(LINE, SINC).to_model()
    with pytest.raises(EdgeElmError, match="float32 cannot carry"):
        to_onnx(model)


def test_on_sinc_both_later_rules_end_below_the_first():
    def mean_error(rule):
        grown = IncrementalELMRegressor(80, rule=rule, n_candidates=5, weight_scale=8.0)
        fits = [clone(grown).set_params(random_state=seed).fit(LINE, SINC) for seed in range(10)]
        for fit in fits:
            assert np.diff(fit.error_curve_).max() <= 1e-12
            assert fit.error_curve_[-1] == pytest.approx(np.sqrt(1 - fit.score(LINE, SINC)))
        return np.mean([fit.error_curve_[-1] for fit in fits])

    assert mean_error("ei-elm") < mean_error("ci-elm") < mean_error("i-elm")


def test_growth_stops_at_the_first_width_that_meets_the_target():
    fit = IncrementalELMRegressor(activation="auto", target_error=0.1).fit(LINE, SINC)
    assert fit.stop_reason_ == "target" and len(fit.error_curve_) == fit.n_hidden_
    assert fit.error_curve_[-1] <= 0.1 < fit.error_curve_[-2]


def test_a_target_out_of_reach_gets_a_warning():
    with pytest.warns(EdgeElmWarning, match="above the target"):
        fit = IncrementalELMRegressor(5, target_error=0.01).fit(LINE, SINC)
    assert (fit.stop_reason_, fit.n_hidden_) == ("width", 5)


def test_at_a_plateau_growth_goes_back_to_the_best_width():
    noisy = SINC + np.random.default_rng(0).normal(0, 0.3, 200)
    fit = IncrementalELMRegressor(activation="sin", weight_scale=4.0, patience=20).fit(LINE, noisy)
    assert fit.stop_reason_ == "plateau" and fit.n_hidden_ + 20 <= len(fit.validation_curve_) < 200
    assert fit.validation_["score"] == pytest.approx(fit.validation_curve_[:-20].min())
    assert fit.error_curve_[fit.n_hidden_ - 1] == pytest.approx(np.sqrt(1 - fit.score(LINE, noisy)))


def test_the_hinge_has_no_bias_and_chooses_its_own_settings():
    fit = HingeELMClassifier().fit(X, Y)
    assert not fit.model_.readout.bias.any() and fit.validation_["score"] > 0.93


def test_an_average_is_the_mean_of_its_members_side_by_side():
    x, y = FRIEDMAN
    fit = EnsembleELMRegressor(**LAYER, C=5.0, effort="fast", n_estimators=3).fit(x, y)
    members = [Ridge(alpha=0.2).fit(h, y).predict(h) for h in np.hsplit(hidden(fit, x), 3)]
    np.testing.assert_allclose(fit.predict(x), np.mean(members, axis=0))
    assert fit.spread_ == pytest.approx(np.sqrt(np.var(members, axis=0, ddof=1).mean()) / y.std(), rel=0.15)
    assert fit.validation_["score"] < fit.member_scores_.mean()


@pytest.mark.parametrize("settings", [{**LAYER, "C": 10.0}, {"n_hidden": 24}], ids=["given", "chosen"])
def test_ten_members_halve_the_deviation_between_seeds(settings):
    def deviation(kind):
        fits = [kind(**settings, effort="fast", random_state=seed).fit(*FRIEDMAN) for seed in range(6)]
        return np.std([fit.predict(make_friedman1(200, 5, random_state=1)[0]) for fit in fits], axis=0).mean()

    assert deviation(EnsembleELMRegressor) < deviation(ELMRegressor) / 2


def test_the_best_seed_is_kept_and_is_good_on_new_rows_too():
    fit = EnsembleELMRegressor(6, "tanh", 10.0, combine="best", n_estimators=20, weight_scale=1.0).fit(*FRIEDMAN)
    assert fit.n_hidden_ == 6 and fit.validation_["score"] == fit.member_scores_.min()
    assert np.sqrt(1 - fit.score(*make_friedman1(2000, 5, noise=0.5, random_state=1))) < np.median(fit.member_scores_)


def test_the_chaos_search_improves_a_narrow_layer_on_new_rows():
    start, found = (ChaosELMRegressor(8, "tanh", 100.0, n_trials=n, weight_scale=1.0).fit(*FRIEDMAN) for n in (1, 150))
    fresh = make_friedman1(2000, 5, noise=0.5, random_state=1)
    assert len(found.loss_curve_) == 150 and found.score(*fresh) > start.score(*fresh) + 0.05


@pytest.mark.filterwarnings("error")
def test_two_groups_are_enough_to_search():
    fit = ChaosELMClassifier(**LAYER, C=1.0, n_trials=4).fit(X, Y, groups=np.arange(150) % 2)
    assert len(fit.loss_curve_) == 4 and fit.validation_["rows"] <= 75


def test_the_score_of_a_search_does_not_come_from_the_rows_that_steered_it():
    noise = np.random.default_rng(0).normal(size=(8, 60, 6))
    search = ChaosELMRegressor(6, "tanh", 100.0, n_trials=60, weight_scale=1.0)
    fits = [clone(search).fit(rows[:, 1:], rows[:, 0]) for rows in noise]
    assert np.mean([fit.loss_curve_[-1] for fit in fits]) < 0.95
    assert np.mean([fit.validation_["score"] / fit.validation_["baseline"] for fit in fits]) > 1


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ELMClassifier(solver="lu"), "solver must be one of"),
        (IncrementalELMClassifier(rule="x"), "i-elm, ci-elm, ei-elm"),
        (IncrementalELMClassifier(target_error=-1), "0 or more"),
        (IncrementalELMClassifier(n_candidates=0), "n_candidates"),
        (HingeELMClassifier(C=np.inf), "finite C"),
        (HingeELMClassifier(multi_class="vote"), "ovr, ovo"),
        (EnsembleELMClassifier(n_estimators=0), "1 to 1,000"),
        (EnsembleELMClassifier(5000), "limit of 20,000"),
        (ChaosELMClassifier(exploration=2), "0 to 1"),
    ],
)
def test_bad_settings_get_a_clear_error(estimator, message):
    with pytest.raises(EdgeElmError, match=message):
        estimator.fit(X, Y)


def test_a_damaged_record_of_growth_is_refused_when_the_file_is_read(tmp_path):
    model = clone(CLASSIFIERS[0]).fit(X, Y).to_model()
    with pytest.raises(EdgeElmError, match="growth"):
        replace(model, training={**model.training, "growth": {"stop": "never"}}).save(tmp_path / "m.elm")
        load(tmp_path / "m.elm")
