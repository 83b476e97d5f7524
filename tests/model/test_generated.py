"""Generated examples exercise what the real ones do, and copy none of them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from edgeelm.model import Column, Examples, Inputs
from edgeelm.model.generated import generated_examples
from tests.support import float32, random_model


def generated(x, inputs=None):
    model = random_model(x.shape[1], task="anomaly")
    return generated_examples(replace(model, inputs=inputs or model.inputs, examples=Examples(x, x[:, :0]))).x


DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(size=shape),
    "switches": lambda rng, shape: rng.integers(2, size=shape),
    "counts": lambda rng, shape: rng.poisson(1, size=shape),
    "one line": lambda rng, shape: rng.normal(size=(shape[0], 1)) * np.arange(1, shape[1] + 1),
}


@given(st.sampled_from(list(DRAWS)), st.sampled_from([3, 5, 20, 300]), st.integers(3, 30), st.integers(0, 99))
def test_no_row_is_much_nearer_to_a_real_one_than_those_are_to_each_other(kind, n_rows, n_columns, seed):
    x = np.unique(float32(DRAWS[kind](np.random.default_rng(seed), (n_rows, n_columns))), axis=0)
    rows, spread = generated(x), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    between = cdist(x / spread, x / spread) + np.diag(np.full(len(x), np.inf))
    assert cdist(rows / spread, x / spread).min() > 0.45 * np.median(between.min(axis=0))


def test_the_rows_cover_each_range_and_keep_the_correlations():
    rng = np.random.default_rng(0)
    x = float32(rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6)))
    rows = generated(x)
    assert (np.ptp(rows, axis=0) > 0.9 * np.ptp(x, axis=0)).all()
    assert (rows >= x.min(axis=0)).all() and (rows <= x.max(axis=0)).all()
    np.testing.assert_allclose(np.corrcoef(rows.T), np.corrcoef(x.T), atol=0.2)


def test_a_table_of_text_alone_gets_every_category_and_no_real_row():
    x = np.array(np.meshgrid(*[np.arange(3.0)] * 4)).reshape(4, -1).T  # every combination is real
    rows = generated(x, Inputs(tuple(Column(name, ("a", "b", "c")) for name in "pqrs")))
    assert cdist(rows, x).min() > 0
    assert all(set(column) == {-1, 0, 1, 2} for column in rows.T)


@pytest.mark.parametrize("n_rows", [1, 2])
def test_a_row_or_two_still_give_examples(n_rows):
    assert np.isfinite(generated(float32(np.random.default_rng(0).normal(size=(n_rows, 4))))).all()
