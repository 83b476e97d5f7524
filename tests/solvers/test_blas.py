import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.solvers.blas import add_lower_gram, multiply_into
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import random_layer

SIZES, ORDERS = st.integers(1, 40), st.sampled_from("CF")


def matrix(rows, columns, order="F"):
    return np.asarray(np.random.default_rng([rows, columns]).normal(size=(rows, columns)), order=order)


@given(SIZES, SIZES, SIZES, ORDERS, ORDERS, st.booleans())
def test_a_product_is_numpys(m, k, n, left_order, right_order, add):
    left, right = matrix(m, k, left_order), matrix(k, n, right_order)
    out = matrix(m, n) if add else np.full((m, n), np.nan, order="F")
    expected = left @ right + (out if add else 0)
    multiply_into(out, left, right, add)
    np.testing.assert_allclose(out, expected, atol=1e-12)


@given(SIZES, SIZES)
def test_a_gram_is_added_below_the_diagonal_only(rows, columns):
    a, total = matrix(rows, columns), matrix(columns, columns)
    expected = total + np.tril(a.T @ a)
    add_lower_gram(total, a)
    np.testing.assert_allclose(total, expected, atol=1e-12)


@pytest.mark.parametrize("left", [matrix(3, 5), matrix(6, 4)[::2], matrix(3, 4).astype(np.float32)])
def test_an_array_that_blas_would_misread_is_refused(left):
    with pytest.raises(ValueError, match="Fortran order"):
        multiply_into(matrix(3, 2), left, matrix(4, 2))


@given(st.permutations(range(12)), st.integers(1, 12), st.sampled_from([np.float64, np.float32]))
def test_neurons_taken_in_any_order_give_their_own_sums(order, count, dtype):
    layer, neurons = random_layer(5, 12, ["tanh", "relu"], 1.0, 0), order[:count]
    x, y = matrix(60, 10, "C").astype(dtype)[:, ::2], matrix(60, 2)
    h = layer(x)[:, neurons]
    h -= h.mean(axis=0)
    sums = Gram.of(layer, x, y).take(neurons).centred()
    np.testing.assert_allclose(sums.hh, h.T @ h, atol=1e-10)
    np.testing.assert_allclose(sums.hy, h.T @ y, atol=1e-10)
