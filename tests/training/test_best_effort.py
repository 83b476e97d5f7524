"""The steps that `--effort best` adds for a table."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from edgeelm import ELMRegressor
from edgeelm.harness import export_model
from edgeelm.model import Compress, Standardize
from edgeelm.model.stages import Warp
from edgeelm.training.framing import FrontStages
from edgeelm.training.options import Settings
from edgeelm.training.plan import plan_of
from edgeelm.training.prepare.splits import Split
from edgeelm.training.prepare.survey import bell_warp
from edgeelm.training.select import Candidate, WidthLimit
from edgeelm.training.tasks.effort_search import EffortSearch
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials
from edgeelm.training.tasks.teacher import crossed_neighbours

REFINED = Candidate(("relu",), 16, 0.01, selected=True, logistic=True, decay=1e-3, jitter=0.05)


def rows_of(x, y, classifies=False):
    return TableFitter([x], np.eye(y.max() + 1)[y] if classifies else y[:, None], np.ones(len(x)), 0, classifies)


def dealt(n_rows, seed=0, n_folds=5):
    return Split(np.random.default_rng(seed).permutation(n_rows) % n_folds, n_folds, "random rows")


def search_of(rows):
    plan = plan_of(Settings(effort="best"), "regress")
    return EffortSearch(TableTrials(rows, dealt(len(rows.y))), WidthLimit(plan, None))


def test_a_warp_makes_a_skewed_feature_a_bell_and_leaves_a_category_alone():
    rng = np.random.default_rng(0)
    bell, category = rng.normal(size=4000), rng.integers(3, size=4000)
    warped = bell_warp(x := np.column_stack([category, np.exp(bell)])).apply(x)
    np.testing.assert_array_equal(warped[:, 0], category)
    np.testing.assert_allclose(np.quantile(warped[:, 1], norm.cdf([-1.5, 0, 1.5])), [-1.5, 0, 1.5], atol=0.05)
    assert bell_warp(x[:, :1]) is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0, 0.97), st.floats(0.1, 6))
def test_a_warp_keeps_order_and_keeps_far_readings_far(seed, zeros, skew):
    rng = np.random.default_rng(seed)
    values = np.exp(skew * rng.normal(size=1000)) * (rng.random(1000) > zeros)
    x = ((values - values.mean()) / values.std())[:, None]
    probes = np.unique(np.r_[x.min() - 100, np.round(x[:, 0], 6), x.max() + 100])[:, None]
    warped = bell_warp(x).apply(probes)[:, 0]
    assert (np.diff(warped) > 0).all() and warped[0] < -50 and warped[-1] > 50 and np.abs(warped[1:-1]).max() < 2.41


def test_a_warp_after_compression_gives_the_features_that_were_trained_on():
    x = np.random.default_rng(0).exponential(size=(200, 2)).round(0) ** [1, 0]
    x[:, 0] += np.linspace(0, 1, 200)
    front = FrontStages(None, Standardize([1, 0], [1, 1]), Compress([0.3, 0.5]), np.array([0.2, 0.4]))
    warp = bell_warp(front(x))
    np.testing.assert_allclose(front.followed_by(warp)(x), warp.apply(front(x)), atol=1e-12)


def test_made_up_rows_mix_two_close_rows_as_often_as_their_weight_says():
    rng = np.random.default_rng(0)
    side = np.arange(200) % 2
    sources = crossed_neighbours(rng.normal(size=(200, 6)) + 50 * side[:, None], 1.0 + 2 * side, 4000, rng)
    assert np.ptp(side[sources], axis=1).max() == 0
    assert side[sources].mean() == pytest.approx(0.75, abs=0.03)
    assert 0.9 < np.mean([len(set(row)) == 2 for row in sources]) <= 1


def test_training_loads_scikit_learn_only_for_a_teacher():
    code = "import sys, edgeelm.training.fit, edgeelm.training.same_shape; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pupil_learns_thresholds_that_a_network_alone_blurs():
    x = np.random.default_rng(0).uniform(-1.7, 1.7, (5000, 10))
    y = ((x[:, 0] > 0.3) & (x[:, 1] > -0.8) | (x[:, 2] > 1)).astype(int)
    rows, pupil = rows_of(x[:400], y[:400], True), replace(REFINED, teacher=REFINED, decay=1e-5, jitter=0.0)
    alone, taught = (np.mean(rows.network(each)(x[400:]).argmax(axis=1) != y[400:]) for each in (REFINED, pupil))
    assert taught < 0.6 * alone


def test_a_teacher_never_sees_the_rows_that_judge_it_or_its_pupil():
    rng = np.random.default_rng(0)
    y = np.r_[2, rng.integers(2, size=299)]  # one fold lacks a class
    trials = TableTrials(rows_of(rng.normal(size=(300, 4)), y, True), dealt(300, n_folds=2))
    assert np.mean(trials.whole.teacher(REFINED)(trials.whole.views[0]).argmax(axis=1) == y) > 0.95
    assert trials.of_teacher(REFINED).score.value < 0.6
    assert trials.run(replace(REFINED, teacher=REFINED, decay=1e-5)).score.value < 0.6


def test_a_finalist_that_was_lucky_once_does_not_survive_repeated_folds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    search = search_of(rows_of(x, np.abs(x[:, 0]) + 0.1 * rng.normal(size=300)))
    plain, poor, good = (search.trials.run(Candidate(("relu",), width, selected=width != 8)) for width in (8, 1, 6))
    lucky = replace(poor, losses=0 * poor.losses, loss=0.0)
    kept = [trial.candidate for trial in search.improved([plain, lucky, good], [dealt(300, 1)])]
    assert kept[:2] == [plain.candidate, good.candidate]


def test_spare_neurons_go_to_an_average_of_seeds_that_beats_its_member():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 10))
    search = search_of(rows_of(x, np.tanh(x[:, :4]).sum(axis=1) + rng.normal(size=200)))
    single = search.trials.run(Candidate(("relu",), 12, selected=True))
    winner = search.trials.winner(search.improved([single], []), 1.0)
    assert winner.loss < 0.99 * single.loss and "average of 5 seeds" in winner.candidate.steps
    assert winner.networks[0].layer.width == 60
    assert search.whole.network(winner.candidate.at_width(3)).layer.width == 3


def test_the_best_effort_warps_crowded_columns_and_every_export_follows(tmp_path):
    bell = np.random.default_rng(0).normal(size=(2000, 4))
    x = np.where(np.abs(bell) < 0.6, 0.02 * bell, bell - 0.588 * np.sign(bell))
    y = bell.sum(axis=1)
    fit = ELMRegressor(4, effort="best").fit(x[:150], y[:150])
    assert any(isinstance(stage, Warp) for stage in fit.to_model().front)
    assert fit.score(x[150:], y[150:]) > 0.97
    for precision in ("float32", "int"):
        files = export_model(fit.to_model(), tmp_path / precision, precision=precision).files
        assert files and all(file.parity.problems == [] for file in files)
