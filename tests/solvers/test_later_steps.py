import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from edgeelm.model import ACTIVATIONS
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Network, random_layer
from edgeelm.solvers.logistic import logistic_readout, thin_easy_rows
from edgeelm.solvers.refinement import refine
from edgeelm.solvers.ridge import ridge
from edgeelm.solvers.selection import candidate_pool, greedy_order

X, CLASSES = scale(load_wine().data), load_wine().target
ONE_HOT, ONES = np.eye(3)[CLASSES], np.ones(len(X))


def test_each_greedy_pick_is_the_best_by_brute_force():
    pool = candidate_pool(X, ONE_HOT, ONES, 32, ("relu", "tanh"), np.random.default_rng(0))
    h = pool(X)

    def objective(neurons):
        fit = Ridge(alpha=0.5).fit(h[:, neurons], ONE_HOT)
        return ((fit.predict(h[:, neurons]) - ONE_HOT) ** 2).sum() + 0.5 * (fit.coef_**2).sum()

    picks = []
    for _ in range(5):
        picks.append(min(set(range(pool.width)) - set(picks), key=lambda neuron: objective([*picks, neuron])))
    assert greedy_order(Gram.of(pool, X, ONE_HOT).centred(), 2.0, 5).tolist() == picks


def many_rows():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(12_000, 13)), rng.integers(len(X), size=12_000)
    return x + X[rows], ONE_HOT[rows], rng.uniform(0.5, 2, len(x))


@pytest.mark.parametrize("unit", [1.0, 1e40])
def test_rough_sums_rank_the_first_neurons_as_exact_ones_do(unit):
    x, y, weight = many_rows()
    pool = candidate_pool(x, y, weight, 200, ("relu", "tanh"), np.random.default_rng(0))
    exact, rough = (Gram.of(pool, x, y, unit * weight, roughly) for roughly in (False, True))
    assert np.abs(rough.upper - exact.upper).max() < 1e-5 * exact.upper.max()
    assert np.array_equal(*(greedy_order(gram.centred(), 1 / unit, 16) for gram in (exact, rough)))


def test_the_number_of_cores_changes_no_bit():
    x, y, weight = many_rows()
    layer, results = random_layer(13, 128, ("relu",), 1.0, 0), []
    h = layer(x)
    for n_threads in (1, 3):
        with threadpool_limits(n_threads), one_blas_thread():
            sums = [Gram.of(layer, x, y, weight, roughly).upper for roughly in (False, True)]
            results.append((*sums, *logistic_readout(h, y, weight, 1.0)))
    assert all(map(np.array_equal, *results))


def test_the_logistic_read_out_equals_scikit_learns():
    h, weight = random_layer(13, 10, ("relu",), 1.0, 0)(X), np.linspace(0.5, 2, len(X))
    beta, intercept = logistic_readout(h, ONE_HOT, weight, 0.7, iterations=500, tolerance=1e-12)
    expected = LogisticRegression(C=0.7, tol=1e-10, max_iter=5000).fit(h, CLASSES, weight)
    np.testing.assert_allclose(softmax(h @ beta + intercept), expected.predict_proba(h), atol=1e-4)


def test_thinning_keeps_hard_rows_and_the_total_weight():
    residual = np.zeros((40_000, 2))
    residual[:500] = 0.5
    rows, inflation = thin_easy_rows(residual, np.random.default_rng(0))
    assert set(range(500)) <= set(rows) and len(rows) < 5000
    assert inflation.sum() == pytest.approx(40_000, rel=0.05)


def test_the_temperature_that_made_the_labels_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 4))
    labels = (scores / 0.4 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_temperature(scores, np.eye(4)[labels], np.ones(20_000)) == pytest.approx(0.4, rel=0.03)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_slope_is_the_activations_derivative(name):
    layer, z = random_layer(1, 1, (name,), 1.0, 0), np.linspace(-3, 3, 20)[:, None]
    numeric = (layer.activate(z + 1e-6) - layer.activate(z - 1e-6)) / 2e-6
    np.testing.assert_allclose(ACTIVATIONS[name].slope(z, layer.activate(z.copy())) + 0 * z, numeric, atol=1e-6)


def test_refinement_finds_neurons_that_random_ones_miss():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 8))
    y = np.abs(x[:, :1] + x[:, 1:2]) - np.maximum(x[:, 2:3], 0)
    layer = random_layer(8, 8, ("relu",), 1.0, 0)
    start = Network(layer, *ridge(Gram.of(layer, x, y).centred(), 1.0))
    moved = refine(start, x, y, np.ones(1000), logistic=False, decay=1e-6, jitter=0.0, steps=1500, rng=rng)
    assert np.std(moved(x) - y) < 0.05 < 0.5 < np.std(start(x) - y)
