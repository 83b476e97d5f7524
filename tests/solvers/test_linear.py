import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from edgeelm.solvers.linear import LinearSystem, Price, ranking

SHAPES = [(60, 8), (20, 90)]  # more rows than features, and fewer


def each_costs(amounts):
    return Price(np.arange(len(amounts)), np.asarray(amounts, dtype=float))


def ranked(z, y, prices, plentiful=None):
    weight = np.ones(len(z))
    marks = np.zeros(z.shape[1], dtype=bool) if plentiful is None else plentiful
    return ranking(z, y, weight, prices, marks)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_regression_is_weighted_ridge(shape):
    rng = np.random.default_rng(0)
    z, y, weight = rng.normal(1, 1, shape), rng.normal(size=(shape[0], 2)), rng.uniform(0.5, 2, shape[0])
    weights, intercept = LinearSystem(z, y, weight, False).solve(0.1)
    assert z @ weights + intercept == pytest.approx(Ridge(10).fit(z, y, weight).predict(z))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_classifier_gives_the_log_odds_of_gaussians_with_one_shrunk_covariance(shape):
    rng = np.random.default_rng(0)
    classes = np.arange(shape[0]) % 4 % 3
    z = rng.normal(size=shape) + classes[:, None]
    means = np.array([z[classes == k].mean(axis=0) for k in range(3)])
    residuals = z - means[classes]
    covariance = (residuals.T @ residuals + 10 * np.eye(shape[1])) / len(z)
    offsets = z[:, None] - means
    densities = -(offsets @ np.linalg.inv(covariance) * offsets).sum(axis=2) / 2
    expected = densities + np.log(np.bincount(classes))

    weights, intercept = LinearSystem(z, np.eye(3)[classes], np.ones(len(z)), True).solve(0.1)
    assert z @ weights + intercept == pytest.approx(expected - expected.mean(axis=1, keepdims=True))


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(1, 40))
def test_dropping_features_gives_the_model_of_those_that_are_left(seed, count):
    rng = np.random.default_rng(seed)
    z, y, weight = rng.normal(size=(20, 40)), np.eye(2)[np.arange(20) % 2], np.ones(20)
    kept, system = rng.permutation(40) < count, LinearSystem(z, y, weight, True)
    system.keep(kept)
    assert system.solve(0.1)[0] == pytest.approx(LinearSystem(z[:, kept], y, weight, True).solve(0.1)[0])


@settings(max_examples=20)
@given(st.integers(0, 99), st.sampled_from([12, 400]))
def test_of_two_equal_features_the_cheaper_ranks_first_and_noise_after_both(seed, n_rows):
    z = np.random.default_rng(seed).normal(size=(n_rows, 30)) * np.r_[1, 1, np.full(28, 0.2)]
    z[:, 1], dear = z[:, 0], seed % 2
    order = ranked(z, z[:, :1], [each_costs(1 + (np.arange(30) == dear))])
    assert order[:2].tolist() == [1 - dear, dear] and sorted(order) == list(range(30))


def test_a_dear_feature_that_is_best_alone_outlasts_a_crowd_of_noisy_ones():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(200, 1))
    z = np.hstack([y, (y + 3 * rng.normal(size=(200, 600))) / np.sqrt(10)])
    prices, is_noisy = [each_costs(np.r_[0.9, np.full(600, 0.1)])], np.arange(601) > 0
    assert ranked(z, y, prices, is_noisy)[0] == 0
