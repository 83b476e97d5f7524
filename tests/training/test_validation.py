import numpy as np
import pytest

from edgeelm import EdgeElmWarning, ELMClassifier, ELMRegressor
from edgeelm.dataset import Dataset
from edgeelm.model import Column, Inputs
from edgeelm.training.prepare.sampling import Sample
from edgeelm.training.prepare.splits import UNUSED, near_copies, split_rows


def noisy(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 8))
    return x, x[:, 0] + np.sin(x[:, 1]) + rng.normal(size=n_rows)


@pytest.mark.parametrize("jitter", [0.0, 0.01])
def test_doubled_rows_do_not_fool_the_choice_of_settings(jitter):
    (x, y), fresh = noisy(200, 0), noisy(2000, 1)
    copies = x + jitter * np.random.default_rng(2).normal(size=x.shape)
    doubled = ELMRegressor().fit(np.vstack([x, copies]), np.tile(y, 2))
    assert doubled.score(*fresh) > ELMRegressor().fit(x, y).score(*fresh) - 0.05
    assert doubled.validation_["score"] > 0.55  # the noise alone is 0.64 σ


def test_dense_rows_are_not_chained_into_one_cluster():
    assert len(np.unique(near_copies(np.random.default_rng(0).normal(size=(3000, 2))))) > 1000


def test_groups_expose_a_model_that_only_recognises_the_machine():
    rng = np.random.default_rng(0)
    machine = rng.integers(40, size=800)
    x, y = rng.normal(size=(40, 6))[machine] + 0.2 * rng.normal(size=(800, 6)), machine % 2
    assert ELMClassifier(effort="fast").fit(x, y).validation_["score"] > 0.95
    assert ELMClassifier(effort="fast").fit(x, y, groups=machine).validation_["score"] < 0.75


def test_a_class_in_one_group_only_gets_a_warning():
    x, group = noisy(60, 0)[0], np.arange(60) // 10
    with pytest.warns(EdgeElmWarning, match='"True" occurs in one group'):
        ELMClassifier(effort="fast").fit(x, group == 0, groups=group)


def test_a_slowly_drifting_log_is_split_into_stretches():
    x = np.random.default_rng(0).normal(size=(1000, 4)).cumsum(axis=0)
    assert ELMRegressor(effort="fast").fit(x, x[:, 0]).validation_["method"].startswith("stretches")
    assert ELMRegressor(effort="fast").fit(*noisy(300, 0)).validation_["method"].startswith("random rows")


def test_discrete_inputs_that_recur_are_learned():
    x = np.random.default_rng(0).integers(2, size=(400, 3))
    assert ELMClassifier().fit(x, x.sum(axis=1) % 2).score(x, x.sum(axis=1) % 2) == 1


def test_overlapping_windows_are_never_on_both_sides():
    # Class 0 has two recordings and class 1 only one.
    groups, starts = np.repeat([0, 1, 2], 50), np.tile(np.arange(50) * 16, 3)
    y = (groups == 2)[:, None].astype(float)
    inputs = Inputs((Column("a"),), "recording", 64, 16)
    problem = Dataset(inputs, np.zeros((150, 64)), y, ("state",), ("a", "b"), groups=groups, starts=starts)
    sample = Sample(np.arange(150), y, np.hstack([1 - y, y]), np.ones(150), np.ones(150, int), True)
    split = split_rows(problem, sample, y, np.random.default_rng(0))
    assert split.n_folds == 2 and (split.fold == UNUSED).sum() == 3
    for fold in range(2):
        fitted, held = split.sides(fold)
        overlap = (groups[fitted, None] == groups[held]) & (np.abs(starts[fitted, None] - starts[held]) < 64)
        assert not overlap.any() and set(y[held, 0]) == set(y[fitted, 0]) == {0, 1}


@pytest.mark.parametrize("effort", ["fast", "balanced", "best"])
def test_random_labels_score_like_chance(effort):
    rng = np.random.default_rng(0)
    fitted = ELMClassifier(32, effort=effort).fit(rng.normal(size=(200, 30)), rng.integers(2, size=200))
    assert fitted.validation_["score"] < 0.63
