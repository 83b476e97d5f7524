import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from edgeelm.model import ACTIVATIONS
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Network, random_layer
from edgeelm.solvers.ridge import cholesky, leave_one_out, ridge, ridge_path, rounding_risk

FORMULAS = {
    "relu": lambda z: np.where(z > 0, z, 0),
    "leaky_relu": lambda z: np.where(z > 0, z, z / 8),
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "sin": np.sin,
    "cos": np.cos,
    "linear": lambda z: z,
}
mixtures = st.lists(st.sampled_from(list(ACTIVATIONS)), min_size=1, max_size=3)


def problem(n_rows=120, activations=("tanh",), width=20, seed=0):
    rng = np.random.default_rng(seed)
    x, y, weight = rng.normal(size=(n_rows, 4)), rng.normal(size=(n_rows, 2)), rng.uniform(0.2, 3, n_rows)
    return random_layer(4, width, activations, 1.0, seed), x, y, weight


@given(mixtures, st.integers(2, 5000), st.integers(1, 40), st.sampled_from([0.01, 1.0, 100.0]))
def test_the_read_out_equals_scikit_learns_ridge(activations, n_rows, width, C):
    layer, x, y, weight = problem(n_rows, activations, width)
    z = x @ layer.weights + layer.bias
    h = np.column_stack([FORMULAS[name](column) for name, column in zip(layer.activations, z.T, strict=True)])
    expected = Ridge(alpha=1 / C, solver="svd").fit(h, y, weight)
    network = Network(layer, *ridge(Gram.of(layer, x, y, weight).centred(), C))
    np.testing.assert_allclose(network(x), expected.predict(h), atol=1e-7)
    lowered = x
    for stage in network.stages():
        lowered = stage.apply(lowered)
    np.testing.assert_allclose(lowered, expected.predict(h), atol=1e-7)


@given(st.integers(1, 119))
def test_accumulators_of_separate_rows_add_up(cut):
    layer, x, y, weight = problem()
    parts = [Gram.of(layer, x[rows], y[rows], weight[rows]) for rows in (slice(cut), slice(cut, None))]
    np.testing.assert_allclose((parts[0] + parts[1]).upper, Gram.of(layer, x, y, weight).upper, atol=1e-10)


def test_the_accumulator_never_holds_all_of_h():
    layer, x, y, _ = problem(100_000, ("relu",), 100)
    tracemalloc.start()
    Gram.of(layer, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 100 * 8 / 10


def test_a_wide_accumulator_is_held_once_and_has_the_same_sums():
    layer, x, y, weight = problem(100, ("relu",), 2100)
    tracemalloc.start()
    gram = Gram.of(layer, x, y, weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * gram.upper.nbytes
    np.testing.assert_allclose(
        gram.take(slice(50)).upper, Gram.of(layer.take(slice(50)), x, y, weight).upper, atol=1e-9
    )


def test_one_factorisation_serves_every_narrower_layer():
    layer, x, y, _ = problem(activations=("relu", "sin"))
    sums = Gram.of(layer, x, y).centred()
    for width, (beta, intercept) in zip((3, 20), ridge_path(sums, cholesky(sums.hh, 5.0), (3, 20)), strict=True):
        expected = Ridge(alpha=0.2).fit(random_layer(4, width, ("relu", "sin"), 1.0, 0)(x), y)
        np.testing.assert_allclose(beta, expected.coef_.T, atol=1e-9)
        np.testing.assert_allclose(intercept, expected.intercept_, atol=1e-9)


def test_leave_one_out_equals_refitting_without_the_row():
    layer, x, y, weight = problem(40)
    gram, h = Gram.of(layer, x, y, weight), layer(x)
    sums = gram.centred()
    fitted = Network(layer, *ridge(sums, 2.0))(x)
    left_out = leave_one_out(sums, cholesky(sums.hh, 2.0), gram.total_weight, h, y, fitted, weight)
    for row in range(5):
        others = np.arange(40) != row
        expected = Ridge(alpha=0.5).fit(h[others], y[others], weight[others]).predict(h[[row]])
        np.testing.assert_allclose(left_out[[row]], expected, atol=1e-9)


def test_random_weights_lie_on_the_int8_grid_and_are_exact_in_float32():
    weights = random_layer(30, 50, ("relu",), 0.37, 1).weights
    steps = weights / (np.abs(weights).max(axis=0) / 127)
    np.testing.assert_allclose(steps, steps.round(), atol=1e-9)
    assert (weights.astype(np.float32) == weights).all()


@pytest.mark.parametrize(("C", "risky"), [(1.0, False), (1e12, True)])
def test_cancelling_weights_are_recognised(C, risky):
    _, x, y, _ = problem()
    layer = random_layer(4, 60, ("sigmoid",), 0.1, 0)
    assert (rounding_risk(layer(x), *ridge(Gram.of(layer, x, y).centred(), C), 1.0) > 1) == risky


def test_one_huge_early_term_counts_as_a_rounding_risk():
    rng = np.random.default_rng(0)
    h, beta = rng.uniform(-1, 1, (200, 400)), rng.normal(0, 0.05, (400, 1))
    h[:, 0], beta[0] = 1.0, 200.0
    in_float32 = np.cumsum((h * beta.T).astype(np.float32), axis=1)[:, -1]
    assert np.abs(in_float32 - h @ beta[:, 0]).max() > 1e-4
    assert (
        rounding_risk(h, beta, np.array([-200.0]), 1.0)
        > 1
        > rounding_risk(h[:, ::-1], beta[::-1], np.array([-200.0]), 1.0)
    )
