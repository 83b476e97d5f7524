"""Folding the shares' scaling into a linear model keeps its answers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.model import Standardize
from edgeelm.training.tasks.window_search import Folding
from tests.signals import counting_model


@given(st.integers(2, 6), st.integers(0, 99))
def test_a_folded_model_gives_the_outputs_of_the_fitted_one(n_classes, seed):
    model, rng = counting_model(60, 2, "stats,counts"), np.random.default_rng(seed)
    stage, own = model.front
    unscaled = stage.apply(model.examples.x)
    own = Standardize(own.mean, np.where(np.ptp(unscaled, axis=0) > 0, own.scale, 0))
    kept = np.sort(rng.permutation(stage.n_out)[:100])
    weights, intercept = rng.normal(size=(100, n_classes)) * (own.scale[kept, None] > 0), rng.normal(size=n_classes)
    weights -= weights.mean(axis=1, keepdims=True)
    standardised, folding = own.apply(unscaled)[:, kept], Folding.of(stage, own).keeping(kept)

    folded = folding.standardize.apply(unscaled[:, kept])
    np.testing.assert_allclose(folding.features(standardised), folded, atol=1e-4)
    assert len(set(folding.standardize.scale[stage.is_share[kept]])) == 1
    fitted = standardised @ weights + intercept
    assert np.abs(folding.network(weights, intercept)(folded) - fitted).mean() < 0.05 * fitted.std()
