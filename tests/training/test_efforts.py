import numpy as np
import pytest
from sklearn.datasets import load_digits

from edgeelm import ELMClassifier, ELMRegressor
from edgeelm.model import Compress
from edgeelm.training.prepare.splits import Split
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials


def test_each_effort_gets_more_from_the_same_few_neurons():
    x, y = load_digits(return_X_y=True)
    fits = [ELMClassifier(8, effort=effort).fit(x[::3], y[::3]) for effort in ("fast", "balanced", "best")]
    fast, balanced, best = (fit.score(x[1::3], y[1::3]) for fit in fits)
    assert fast + 0.1 < balanced < best
    steps = [fit.to_model().training["steps"] for fit in fits]
    assert "random layer" in steps[0] and "selected neurons" in steps[1] and "refined W and β" in steps[2]
    for fit in fits:
        weights = fit.to_model().hidden.weights
        grid = weights / (np.abs(weights).max(axis=0) / 127)
        np.testing.assert_allclose(grid, grid.round(), atol=1e-6)


def test_rare_classes_that_cannot_sway_the_search_are_counted_on_every_fold_but_not_searched_on():
    def folds_searched(y):
        rows = TableFitter([np.zeros((len(y), 1))], np.eye(y.max() + 1)[y], np.ones(len(y)), 0, True)
        trials = TableTrials(rows, Split(np.arange(len(y)) % 5, 5, "random rows"))
        assert len(trials.folds) == 5
        return len(trials.for_search().folds)

    assert folds_searched(np.repeat([0, 1, 2], [10_000, 5000, 10])) == 1
    assert folds_searched(np.repeat([0, 1], [15_000, 10])) == 5


def test_an_easy_problem_gets_few_neurons_and_a_hard_one_more():
    x = np.random.default_rng(0).normal(size=(1000, 3))
    easy = ELMClassifier().fit(x + 6 * np.sign(x[:, :1]), x[:, 0] > 0)
    assert easy.n_hidden_ <= 8 < 32 <= ELMRegressor().fit(x, np.sin(2 * x).prod(axis=1)).n_hidden_


@pytest.mark.filterwarnings("ignore:Input .* far from the rest")
def test_heavy_tails_are_compressed_where_that_helps():
    x = np.random.default_rng(0).standard_cauchy((3000, 3))
    y = np.tanh(x).sum(axis=1)
    fit = ELMRegressor(effort="fast").fit(x[:1500], y[:1500])
    assert any(isinstance(stage, Compress) for stage in fit.to_model().front)
    assert fit.score(x[1500:], y[1500:]) > 0.98


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_a_linear_target_is_not_lost_to_random_neurons(effort):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 20))
    y = x @ rng.normal(size=20)
    assert ELMRegressor(effort=effort).fit(x[:100], y[:100]).score(x[100:], y[100:]) > 0.995
