import numpy as np
import pytest

from edgeelm import EdgeElmWarning, ELMForecaster, ELMRegressor
from edgeelm.harness import export_model
from edgeelm.training.prepare import sampling

X = np.random.default_rng(0).normal(size=(6000, 3))
Y = X[:, 0] ** 2 + X[:, 1]


@pytest.mark.parametrize("code", [-9999, 4294967295, 9.9e37])
@pytest.mark.parametrize("row", [5, 6, 7])  # of which the sample misses some
def test_one_wild_cell_is_named_and_does_no_harm(monkeypatch, tmp_path, code, row):
    monkeypatch.setattr(sampling, "MAX_SEARCH_VALUES", 2000 * 3)
    x = X * [0.01, 1, 1]
    x[row, 0] = code
    with pytest.warns(EdgeElmWarning, match='"x1" holds'):
        fit = ELMRegressor(64, "relu", effort="fast").fit(x, Y)
    assert fit.score(x[10:], Y[10:]) > 0.98
    assert export_model(fit, tmp_path, onnx=True).files[0].parity.passed


def test_a_wild_target_and_a_wild_series_are_named():
    y = np.where(np.arange(600) == 300, -9999, Y[:600])
    with pytest.warns(EdgeElmWarning, match='The target "y" holds -9999'):
        ELMRegressor(8, "relu", effort="fast").fit(X[:600], y)
    with pytest.warns(EdgeElmWarning, match="holds -9999"):
        ELMForecaster(4, effort="fast").fit(y)


def test_a_target_with_a_huge_offset_is_scored_by_its_true_spread():
    with pytest.warns(EdgeElmWarning, match='The target "y" is 1.* float32 blurs'):
        fit = ELMRegressor(8, "relu", effort="fast").fit(X[:600], 1e8 + Y[:600] / 10)
    assert fit.validation_["baseline"] == pytest.approx(1, abs=0.01)
