"""`--features auto`, on simulated windows whose answer is known."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from edgeelm import EdgeElmError, EdgeElmWarning, ELMClassifier, SignalOptions, WindowTransformer, chip_budget, load
from edgeelm.cli.tables import frontier_lines
from edgeelm.cli.terminal import labelled
from edgeelm.dataset import Dataset
from edgeelm.firmware import build_firmware
from edgeelm.harness import export_model
from edgeelm.report.description import describe
from edgeelm.report.model_text import making, summary
from edgeelm.search.grid import Grid
from edgeelm.search.study import study
from edgeelm.solvers.linear import Price
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.tasks.window_search import affordable
from edgeelm.variants.ensemble import Ensemble
from tests.firmware.installed import installed
from tests.signals import hum, recording_inputs
from tests.support import need

WINDOW = 48
FAST = {"effort": "fast"}


def for_training(windows, y, labels=("a", "b"), rate=None):
    inputs = recording_inputs(windows.shape[1], windows.shape[2], rate=rate)
    return Dataset(inputs, windows.reshape(len(y), -1), y[:, None] * 1.0, ("y",), labels, groups=np.arange(len(y)))


def sawteeth(count, seed):
    """The second channel rises slowly and falls at once, or the reverse: the same statistics and the same spectrum."""
    rng = np.random.default_rng(seed)
    y, windows = rng.integers(2, size=count), 15 * rng.normal(size=(count, WINDOW, 3))
    teeth = (np.arange(WINDOW) + rng.integers(12, size=(count, 1))) % 12
    windows[:, :, 1] += 20 * np.where(y[:, None], teeth, 11 - teeth)
    return np.rint(windows), y


def accuracy(model, windows, y):
    return np.mean(model.outputs(windows).argmax(axis=1) == y)


def test_the_search_sees_the_order_of_time_and_its_model_exports(tmp_path):
    need("cc")
    problem, later = for_training(*sawteeth(150, 0)), sawteeth(300, 1)
    assert accuracy(fit_model(problem, Settings(**FAST), signals=SignalOptions("stats,bands")), *later) < 0.7
    fit_model(problem, Settings(**FAST)).save(tmp_path / "m.elm")
    assert accuracy(model := load(tmp_path / "m.elm"), *later) > 0.97
    assert all(file.parity.passed for file in export_model(model, tmp_path).files)


def test_features_chosen_among_thousands_do_not_flatter_the_score_of_noise():
    rng = np.random.default_rng(0)
    problem = for_training(rng.normal(size=(120, WINDOW, 1)), rng.integers(2, size=120))
    assert fit_model(problem, Settings(**FAST)).training["validation"]["score"] < 0.68


def test_where_stats_and_bands_validate_perfectly_they_stay():
    windows = np.concatenate([hum(60 * 128, 0.05), hum(60 * 128, 0.1, 1)]).reshape(120, 128, 1)
    stage = fit_model(for_training(windows, np.repeat([0, 1], 60)), Settings(**FAST)).stages[0]
    assert [family.kind for family in stage.families] == ["stats", "bands"] and not stage.kept


def test_a_regressor_finds_a_trend():
    rng = np.random.default_rng(0)
    rise = rng.normal(size=400)
    windows = (rise[:, None] * np.linspace(-1, 1, WINDOW) + 0.3 * rng.normal(size=(400, WINDOW)))[:, :, None]
    model = fit_model(for_training(windows[:200], rise[:200], ()), Settings(**FAST))
    assert np.std(model.outputs(windows[200:])[:, 0] - rise[200:]) < 0.12


def test_an_instruction_budget_holds_in_the_emulator_and_is_told_in_words():
    installed("cortex-m0")
    budget = chip_budget(board="cortex-m0", precision="int", instructions=8000)
    model = fit_model(for_training(*sawteeth(150, 0), rate=480), Settings(budget=budget, **FAST))
    count, facts = model.training["budget"]["instructions"], describe(model)
    assert build_firmware(model, brief=True, monitored=True).calls["monitor_step_i16"].max_count == count <= 8000
    assert accuracy(model, *sawteeth(300, 1)) > 0.95
    text = " ".join(" ".join(labelled(summary(facts) + making(facts)) + frontier_lines(facts)).split())
    assert f"{count:,} of 8,000 instructions" in text and f"{float(f'{10 * count:.3g}'):,.0f} a second" in text
    assert f"queue of samples is about {facts['budget']['queue_bytes']:,} bytes" in text
    assert "on c1" in text and "flash bytes instructions features" in text


def test_where_the_window_nearly_fills_the_ram_many_light_features_beat_a_few_that_need_stack():
    installed("atmega328p")

    def windows(count, seed):
        """Each of six channels tells a little, by its level and its loudness, so no few features will do."""
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=count)
        level, loudness = rng.normal(size=(2, count, 1, 6)) + y[:, None, None]
        return np.rint(200 * level + 50 * 1.3**loudness * rng.normal(size=(count, 128, 6))), y

    budget = chip_budget(board="atmega328p", precision="int")
    model = fit_model(for_training(*windows(400, 0)), Settings(budget=budget, **FAST))
    spent = model.training["budget"]
    assert spent["monitor_fits"] and spent["ram_bytes"] <= spent["ram_limit"]
    assert accuracy(model, *windows(1000, 1)) > 0.9  # the best is 96%, and from three features 81%


def test_too_few_instructions_are_refused_with_the_count_that_would_do():
    installed("cortex-m0")
    budget = chip_budget(board="cortex-m0", precision="int", instructions=100)
    with pytest.raises(EdgeElmError, match=r"100 instructions .* needs --instructions \d{3,}"):
        fit_model(for_training(*sawteeth(60, 0)), Settings(budget=budget, **FAST))


@pytest.mark.parametrize(
    ("limit", "lost"), [(300_000, None), (45_000, "the spectrum in detail"), (23_000, "a new tone")]
)
def test_a_detector_gives_up_only_what_the_budget_forces_and_says_so(limit, lost, recwarn):
    installed("cortex-m0")
    healthy = for_training(np.rint(500 * hum(150 * 256)).reshape(150, 256, 1), np.zeros(150), ())
    budget = chip_budget(board="cortex-m0", precision="int", instructions=limit)
    model = fit_model(healthy, Settings(4, "linear", budget=budget), "anomaly")
    told = [str(each.message) for each in recwarn if each.category is EdgeElmWarning and "watches" in str(each.message)]
    assert model.training["budget"]["instructions"] <= limit
    if lost:
        assert lost in told[0] and lost in model.training["unwatched"]
    else:
        assert not told and model.hidden.n_in == WindowTransformer().fit(healthy.x).stage_.n_out


def test_a_pipeline_can_choose_its_features():
    (windows, y), later = sawteeth(150, 0), sawteeth(300, 1)
    pipeline = make_pipeline(WindowTransformer("auto"), ELMClassifier(effort="fast")).fit(windows, y)
    assert accuracy(pipeline[0].before(pipeline[1]), *later) == pipeline.score(*later) > 0.95
    with pytest.raises(EdgeElmError, match="give y"):
        WindowTransformer("auto").fit(windows)


def test_a_few_dozen_windows_are_not_searched_but_fill_the_budget():
    need("arm-none-eabi-gcc")
    budget = chip_budget(flash=6000, board="cortex-m4f", precision="int")
    model = fit_model(for_training(*sawteeth(24, 0)), Settings(budget=budget))
    assert len(model.training["frontier"]) == 1 and 4500 < model.training["budget"]["flash_bytes"] <= 6000
    assert accuracy(model, *sawteeth(300, 1)) > 0.95


def test_a_hidden_layer_is_taken_where_no_linear_model_will_do():
    def opposite_levels(seed):
        rng = np.random.default_rng(seed)
        signs = rng.choice([-1, 1], size=(200, 1, 2))
        return 4 * signs + rng.normal(size=(200, 8, 2)), (signs.prod(axis=2)[:, 0] > 0).astype(int)

    model = fit_model(for_training(*opposite_levels(0)), Settings(**FAST), signals=SignalOptions("stats"))
    assert accuracy(model, *opposite_levels(1)) > 0.95


def test_an_ensemble_reads_the_searched_features():
    model = fit_model(for_training(*sawteeth(100, 0)), Settings(16, "relu", variant=Ensemble(2), **FAST))
    assert accuracy(model, *sawteeth(300, 1)) > 0.95


@pytest.mark.parametrize(("windows", "least", "most"), [(sawteeth(100, 0)[0], 0.9, 1), (sawteeth(100, 1)[0], 0, 0.68)])
def test_a_grid_scores_searched_features_on_windows_that_did_not_choose_them(windows, least, most):
    problem = FeaturePlan().applied_to(for_training(windows, sawteeth(100, 0)[1]))
    found = study(problem, Grid([40], [0.01], n_seeds=1), searches_features=True)
    assert least <= found["best"]["validation"] <= most


def test_a_feature_that_costs_more_than_is_left_does_not_shut_out_those_after_it():
    prices = [Price(np.array([0, 1, 1, 2, 0]), np.array([0.5, 0.6, 0.3]))]
    assert affordable(np.arange(5), prices).tolist() == [0, 3, 4]
