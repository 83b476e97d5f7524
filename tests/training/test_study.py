import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.model import Inputs
from edgeelm.search.grid import Grid, Losses, cross_validate, landscape, region_in_words, row_losses
from edgeelm.search.study import study
from edgeelm.solvers.layer import random_layer
from edgeelm.training.prepare.splits import EVERY_FOLD, UNUSED, Split
from edgeelm.training.select.candidate import Fitter


def regression(x, y, **more):
    return Dataset(Inputs.numbered(x.shape[1]), x, y, tuple(f"y{i}" for i in range(y.shape[1])), **more)


@given(st.integers(0, 1000), st.booleans(), st.integers(2, 4), st.sampled_from(["relu", "tanh,sin"]))
def test_every_cell_equals_a_ridge_fitted_from_scratch(seed, classifies, n_outputs, activation):
    rng = np.random.default_rng(seed)
    x, weight = rng.normal(size=(70, 3)), rng.uniform(0.2, 3, 70)
    y = np.eye(n_outputs)[rng.integers(n_outputs, size=70)] if classifies else rng.normal(size=(70, n_outputs))
    split = Split(rng.permutation(np.resize([0, 1, 2, 0, 1, 2, UNUSED, EVERY_FOLD], 70)), 3, "")
    grid = Grid([3, 90, 17], [0.01, 100], activation, 2.0)
    losses = cross_validate(grid, Fitter([x], y, weight, seed, classifies), split, lambda _: None)
    for fold, i, j in np.ndindex(3, 3, 2):
        h = random_layer(3, grid.widths[i], activation.split(","), 2.0, seed)(x)
        fitted, held = split.sides(fold)
        outputs = Ridge(1 / grid.Cs[j]).fit(h[fitted], y[fitted], weight[fitted]).predict(h)
        errors = outputs.argmax(axis=1) != y.argmax(axis=1) if classifies else ((outputs - y) ** 2).mean(axis=1)
        expected = [errors[side] @ weight[side] for side in (fitted, held)]
        np.testing.assert_allclose(losses.sums[:, fold, i, j], expected, rtol=1e-6)


def test_a_tie_goes_to_the_first_class_and_not_to_the_right_one():
    y = np.eye(300)[[0, 1, 299]]
    assert row_losses(np.zeros((300, 3)), y, True).tolist() == [0, 1, 1]


def test_it_finds_the_underfit_and_overfit_corners_of_a_noisy_problem():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 5))
    found = study(regression(x, np.sin(x[:, :1]) + x[:, 1:2] + rng.normal(0, 0.5, (200, 1))), Grid([2, 40, 200]))
    assert found["fit"][0] == ["underfit"] * 9
    assert (found["fit"][-1][0], found["fit"][-1][-1]) == ("underfit", "overfit")
    assert found["best"]["validation"] == np.min(found["validation"]) < 0.6
    assert found["baseline"] == pytest.approx(1, abs=0.03)
    assert np.all(np.diff(found["training"], axis=1) < 0)


@pytest.mark.parametrize("related", ["near-copies", "groups"])
def test_a_model_that_can_only_remember_rows_gets_no_credit(related):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(100, 8)).repeat(4, axis=0), rng.normal(size=(100, 1)).repeat(4, axis=0)
    order = rng.permutation(400)
    x += rng.normal(0, 0.005 if related == "near-copies" else 0.1, x.shape)
    groups = {"groups": order // 4} if related == "groups" else {}
    found = study(regression(x[order], y[order], **groups), Grid([200], n_seeds=1))
    assert found["training"][0][-1] < 0.2
    assert found["best"]["validation"] > 0.9


def test_the_rivals_are_scored_on_the_folds_of_the_grid():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(45, 2))
    found = study(regression(x, x @ [[1, 2], [-1, 1]]), Grid([8], [100], n_seeds=1), compare=True)
    elm, *rivals = found["comparison"]
    assert elm["validation"] == pytest.approx(found["best"]["validation"])
    assert [rival["model"] for rival in rivals] == ["back-propagation", "SVM", "forest"]
    assert all(rival["training"] < rival["validation"] < 0.6 and rival["seconds"] > 0 for rival in rivals)


def test_regions_are_named_by_their_edges():
    kinds = {"u": "underfit", "o": "overfit", ".": "good"}
    fit = [[kinds[letter] for letter in row] for row in ("uuuu", "uuuu", "uu.o", "uoo.", "u.oo")]
    found = {"widths": [1, 2, 3, 4, 5], "Cs": [0.1, 1, 10, 100], "fit": fit}
    assert (
        region_in_words(found, "underfit") == "1 to 2 neurons at every C; 3 neurons at C ≤ 1; 4 to 5 neurons at C = 0.1"
    )
    assert region_in_words(found, "overfit") == "3 neurons at C = 100; 4 neurons at C = 1 to 10; 5 neurons at C ≥ 10"


@pytest.mark.parametrize(
    "wrong",
    [{"widths": []}, {"widths": [0]}, {"widths": [10**6]}, {"Cs": [np.nan]}, {"Cs": [np.inf]}, {"n_seeds": 0}],
)
def test_a_grid_that_cannot_be_run_is_refused(wrong):
    with pytest.raises(UsageError):
        Grid(**wrong)


def test_too_few_rows_are_refused():
    with pytest.raises(EdgeElmError, match="too little data"):
        study(regression(np.eye(3), np.eye(3)[:, :1]), Grid())


@pytest.mark.parametrize(("mistakes", "fit"), [(1, "good"), (4, "overfit")])
def test_one_mistaken_row_beside_a_faultless_best_is_not_overfitting(mistakes, fit):
    sums = np.zeros((2, 5, 1, 2))
    sums[1, :mistakes, 0, 1] = 1
    run = Losses(sums, np.array([[36.0] * 5, [9.0] * 5]), np.full(5, 6.0))
    assert landscape(Grid([20], [1, 100], n_seeds=1), [run], True, 45)["fit"] == [["good", fit]]
