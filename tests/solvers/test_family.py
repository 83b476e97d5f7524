"""The classic solvers and growth rules, each against LAPACK, scikit-learn or its own equations."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.signal import correlate
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from edgeelm import EdgeElmWarning
from edgeelm.solvers.least_squares import SOLVERS, condense, dual_leave_one_out, least_squares
from edgeelm.variants.chaos import RADII, compound_orbit, shrinking_search
from edgeelm.variants.convolution import convolution_features, random_filters
from edgeelm.variants.graph import averaged_over_graph, normalised_adjacency
from edgeelm.variants.growth import Growth
from edgeelm.variants.hinge import one_against_all, pairwise_margins, widest_margin

SEEDS = st.integers(0, 10_000)


def rows(n_rows, width, seed=0):
    rng = np.random.default_rng(seed)
    return np.tanh(rng.normal(0.5, 1, (n_rows, width))), rng.normal(3, 1, (n_rows, 2)), rng.uniform(0.2, 3, n_rows)


@pytest.mark.parametrize("solver", SOLVERS)
@given(n_rows=st.integers(2, 150), width=st.integers(1, 25), C=st.sampled_from([0.01, 1.0, 1e3]), seed=SEEDS)
def test_each_solver_is_ridge_however_the_rows_are_cut(solver, n_rows, width, C, seed):
    h, y, weight = rows(n_rows, width, seed)
    blocks = [(h[at : at + 17], y[at : at + 17], weight[at : at + 17]) for at in range(0, n_rows, 17)]
    beta, intercept = least_squares(condense(blocks), C, solver)
    ridge = Ridge(alpha=1 / C).fit(h, y, weight)
    np.testing.assert_allclose(beta, ridge.coef_.T, atol=1e-7)
    np.testing.assert_allclose(intercept, ridge.intercept_, atol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_rows", [8, 200])
def test_without_a_penalty_the_norm_is_least_even_with_repeated_and_constant_neurons(solver, n_rows):
    h, y, _ = rows(n_rows, 12)
    h = np.column_stack([h, h[:, :3], np.full(n_rows, 0.1)])
    beta, _ = least_squares(condense([(h, y, None)]), np.inf, solver)
    np.testing.assert_allclose(beta, np.linalg.lstsq(h - h.mean(axis=0), y - y.mean(axis=0), 1e-10)[0], atol=1e-8)


def ill_conditioned(width):
    left, right = (np.linalg.qr(np.random.default_rng(0).normal(size=(n, width)))[0] for n in (200, width))
    return (left * np.geomspace(1, 1e-10, width)) @ right


@pytest.mark.parametrize("solver", ["svd", "qr"])
def test_orthogonal_solvers_keep_what_the_gram_matrix_would_lose(solver):
    h, truth = ill_conditioned(12), np.arange(12.0)[:, None]
    np.testing.assert_allclose(least_squares(condense([(h, h @ truth, None)]), np.inf, solver)[0], truth, atol=1e-3)


def test_conjugate_gradients_say_when_they_have_not_converged():
    with pytest.warns(EdgeElmWarning, match="did not converge"):
        least_squares(condense([(ill_conditioned(80), rows(200, 1)[1], None)]), np.inf, "cg")


@pytest.mark.parametrize(("n_rows", "C"), [(10, 2.0), (10, np.inf), (40, 2.0)])
def test_the_dual_leave_one_out_equals_refitting(n_rows, C):
    h, y, weight = rows(n_rows, 20)
    others = [np.arange(n_rows) != i for i in range(n_rows)]
    refits = [Ridge(alpha=max(1 / C, 1e-10)).fit(h[kept], y[kept], weight[kept]).predict(h[~kept]) for kept in others]
    np.testing.assert_allclose(dual_leave_one_out(h, y, weight, C), np.vstack(refits), atol=1e-7)


@pytest.mark.parametrize(("convex", "k"), [(False, 1), (True, 1), (False, 4)], ids=["I", "CI", "EI"])
def test_growth_follows_the_papers_equations(convex, k):
    pool, y, _ = rows(30, 6 * k)
    growth, target = Growth(y[:, :1], np.ones(30), convex), y[:, 0]
    error, beta = target, []
    for candidates in np.hsplit(pool, 6):
        growth.add(candidates)
        if convex:
            towards = error - (target - candidates[:, 0])
            step = error @ towards / (towards @ towards)
            beta, error = [(1 - step) * old for old in beta], (1 - step) * error + step * (target - candidates[:, 0])
        else:
            options = [(error @ h / (h @ h), h) for h in candidates.T]
            step, h = min(options, key=lambda option: np.linalg.norm(error - option[0] * option[1]))
            error = error - step * h
        beta.append(step)
        assert growth.error == pytest.approx(np.sqrt(np.mean(error**2)))
    np.testing.assert_allclose(growth.beta(6)[:, 0], beta)


@given(convex=st.booleans(), k=st.integers(1, 4), seed=SEEDS)
def test_the_residual_never_rises_and_beta_gives_the_fit(convex, k, seed):
    pool, y, weight = rows(25, 20 * k, seed)
    pool[:, :k] = 0  # a dead neuron
    growth, picked, errors = Growth(y, weight, convex), [], []
    for candidates in np.hsplit(pool, 20):
        picked.append(candidates[:, growth.add(candidates).pick])
        errors.append(growth.error)
    assert np.diff(errors).max() <= 1e-12
    residual = y - np.column_stack(picked[:15]) @ growth.beta(15)
    assert np.sqrt(np.average(residual**2, axis=0, weights=weight).mean()) == pytest.approx(errors[14])


def liblinear(h, t, C, weight=None):
    svm = LinearSVC(C=C, loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**6, random_state=0)
    return svm.fit(h, t, weight).coef_


@given(n_rows=st.sampled_from([12, 90]), C=st.sampled_from([0.01, 1.0, 30.0]), seed=SEEDS)
def test_the_widest_margin_is_liblinears_without_a_bias(n_rows, C, seed):
    h, y, weight = rows(n_rows, 15, seed)
    noisy = h[:, 0] + 0.3 * y[:, 0]
    t = np.where(noisy > np.median(noisy), 1.0, -1.0)
    np.testing.assert_allclose(widest_margin(h, t, C * weight, 1e-7), liblinear(h, t, C, weight)[0], atol=2e-3)


def test_both_schemes_solve_the_two_class_problems_that_they_name():
    h, _, _ = rows(90, 8)
    classes = h[:, :3].argmax(axis=1)
    problem = h, np.eye(3)[classes], np.ones(90), 1.0
    np.testing.assert_allclose(one_against_all(*problem)[0].T, liblinear(h, classes, 1.0), atol=0.1)
    for beta, (first, second) in zip(pairwise_margins(*problem).T, [(0, 1), (0, 2), (1, 2)], strict=True):
        pair = np.isin(classes, (first, second))
        np.testing.assert_allclose(beta, liblinear(h[pair], classes[pair] == first, 1.0)[0], atol=0.1)


def test_the_orbit_sums_both_maps_and_keeps_covering_the_range_evenly():
    orbit = np.array(list(islice(compound_orbit(np.random.default_rng(0), 50), 3000)))
    u, v = np.random.default_rng(0).random((2, 50))
    np.testing.assert_allclose(orbit[0], (4 * u * (1 - u) + np.where(v < 0.49, v / 0.49, (1 - v) / 0.51)) % 1)
    np.testing.assert_allclose(np.histogram(orbit[-1000:], 10, (0, 1))[0], 5000, rtol=0.05)


def test_the_search_closes_in_on_the_best_point():
    seen, goal = [], np.array([0.7, -0.3, 0.1])

    def loss(point):
        seen.append(point)
        return float(np.abs(point - goal).max())

    best, curve = shrinking_search(loss, np.zeros(3), compound_orbit(np.random.default_rng(0), 3), 300, 0.2)
    assert len(seen) == len(curve) == 300 and np.diff(curve).max() <= 0
    assert curve[-1] == np.abs(best - goal).max() < 0.03
    assert np.abs(seen[-1] - best).max() <= RADII[1] + 1e-12 < np.ptp(seen[:60], axis=0).min()


def test_graph_averages_are_powers_of_the_normalised_adjacency():
    links = np.zeros((5, 5))
    links[[0, 1, 1, 2, 3], [1, 0, 2, 3, 3]] = 1  # one given both ways, a loop, and node 4 alone
    looped = np.maximum(np.maximum(links, links.T), np.eye(5))
    dense = looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))
    h = rows(5, 4)[0]
    averages = averaged_over_graph(h, normalised_adjacency(sparse.csr_array(links)), [0, 1, 3])
    for hops, averaged in zip([0, 1, 3], averages, strict=True):
        expected = np.linalg.matrix_power(dense, hops) @ h
        np.testing.assert_allclose(averaged, expected / np.linalg.norm(expected, axis=1, keepdims=True))


def test_convolution_features_are_pooled_correlations():
    images, filters = np.random.default_rng(0).random((3, 8, 10, 2)), random_filters((2, 3, 3), 4, 0)
    maps = np.array([[correlate(image.transpose(2, 0, 1), f, "valid")[0] for f in filters] for image in images])
    pooled = np.maximum(maps, 0).reshape(3, 4, 2, 3, 2, 4).mean(axis=(3, 5)).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(convolution_features(images, filters, 2), np.sqrt(pooled).reshape(3, -1), atol=1e-7)
