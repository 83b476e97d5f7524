"""`train --fits`: new data and another seed give weights for the very same firmware. All the data is simulated."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from edgeelm import DataOptions, EdgeElmError, Learnable, Settings, SignalOptions, train
from edgeelm.data import read_training
from edgeelm.export.c import to_c_header, to_weights
from edgeelm.features import Counts
from edgeelm.model import Compress, Encode, Standardize
from edgeelm.model.stages import Warp
from edgeelm.training.same_shape.inputs import with_old_inputs
from edgeelm.training.tasks.window_search import MIDDLE_SHARE
from tests.machines import RATE, WINDOW, vibration

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")

FAST, AGAIN = Settings(effort="fast"), Settings(effort="fast", seed=5)


def readings(seed, n_rows=400):
    """A pump's table. Later ones have other levels, and lack the heavy tail and the gaps of the first."""
    rng = np.random.default_rng(seed)
    worn = rng.integers(2, size=n_rows)
    table = pd.DataFrame(
        {
            "flow": 50 + 9 * seed + 3 * worn + rng.normal(size=n_rows),
            "shock": rng.normal(2 * worn) if seed else rng.lognormal(worn, 2),
            "mode": rng.choice(["low", "high"] if seed else ["low", "idle", "high"], n_rows),
            "noise": rng.normal(size=n_rows),
            "state": np.where(worn, "worn", "ok"),
        }
    )
    if not seed:
        table.loc[::17, "noise"] = np.nan
    return table


def saved(table, folder, name):
    table.to_csv(folder / name, index=False)
    return folder / name


def knocks(seed, folder, n_windows=30):
    """Recordings of two classes that differ only in which way their knocks point, which no spectrum shows."""
    rng = np.random.default_rng(seed)
    for label, shape in [("rising", [1, 2, 3, -6]), ("falling", [-6, 3, 2, 1])]:
        size = 64 * n_windows
        signal = np.convolve(rng.random(size) < 0.06, shape, "same") * (200 + 60 * seed) + rng.normal(0, 30, size)
        (folder / label).mkdir(parents=True)
        pd.DataFrame({"x": signal.round()}).to_csv(folder / label / "a.csv", index=False)
    return folder


def assert_same_firmware(old, new, precisions=("float32", "int")):
    for precision in precisions:
        first, second = (to_c_header(model, "m", precision, loadable=True) for model in (old, new))
        assert re.sub(r"(?s)/\*.*?\*/", "", first) == re.sub(r"(?s)/\*.*?\*/", "", second)
        assert to_weights(old, precision) != to_weights(new, precision)


@pytest.fixture(scope="module")
def old_table(tmp_path_factory):
    path = saved(readings(0), tmp_path_factory.mktemp("old"), "old.csv")
    return train(path, settings=replace(FAST, n_hidden=10, activation="relu,tanh,relu"))


def test_a_table_keeps_its_encoding_and_its_neurons_and_learns_the_new_data(old_table, tmp_path):
    assert [type(stage) for stage in old_table.front] == [Encode, Standardize, Compress]
    later = readings(1).assign(extra=np.arange(400) % 7)[["extra", "noise", "mode", "shock", "flow", "state"]]
    new = train(saved(later, tmp_path, "new.csv"), settings=Settings(seed=5), fits=old_table)
    assert_same_firmware(old_table, new)
    unseen = readings(1, 900)
    assert np.mean(new.predict(unseen) == unseen["state"]) > 0.9 > np.mean(old_table.predict(unseen) == unseen["state"])


def test_dropped_inputs_a_warp_and_a_smaller_monitor_are_kept(tmp_path):
    columns = ["flow", "shock", "state"]
    old = train(saved(readings(2, 50)[columns], tmp_path, "old.csv"), settings=replace(FAST, n_hidden=6))
    inputs = replace(old.inputs, columns=(*old.inputs.columns, replace(old.inputs.columns[0], name="noise")))
    front = Encode([np.nan] * 3, [0, 1], [-1, -1]), old.front[0], Warp(2, [1], [np.linspace(-3, 3, 9)], 0.6)
    examples = replace(old.examples, x=old.examples.x[:, [0, 1, 0]])
    training = {key: value for key, value in old.training.items() if key != "ranges"}
    monitor = replace(old.monitor, working=replace(old.monitor.working, stuck=[16, 0, 0]))
    stages = (*front, *old.stages[-3:])
    old = replace(old, inputs=inputs, stages=stages, examples=examples, training=training, monitor=monitor)
    new = train(saved(readings(1), tmp_path, "new.csv"), settings=AGAIN, fits=old)
    assert_same_firmware(old, new)
    assert new.training["validation"]["score"] > 0.9


@pytest.mark.parametrize(
    ("options", "learnable"),
    [
        (DataOptions(target=("flow",)), None),
        (DataOptions(task="anomaly", drop=("state",)), None),
        (DataOptions(task="anomaly", drop=("state",)), Learnable(0.999)),
        (DataOptions(), Learnable(spare_classes=1)),
    ],
)
def test_every_task_on_a_table_fits(tmp_path, options, learnable):
    old = train(saved(readings(0), tmp_path, "old.csv"), options, FAST, learnable=learnable)
    new = train(saved(readings(1, 250), tmp_path, "new.csv"), replace(options, target=()), AGAIN, fits=old)
    assert_same_firmware(old, new, ["float32"] if learnable else ["float32", "int"])


@pytest.mark.parametrize("width", ["auto", 3, 20])
def test_a_forecaster_fits(tmp_path, width):
    def series(seed):
        level = np.sin(np.arange(400) / (3 + seed)) ** 3 + np.random.default_rng(seed).normal(0, 0.05, 400)
        return saved(pd.DataFrame({"level": level}), tmp_path, f"{seed}.csv")

    old = train(series(0), DataOptions(lags=8, horizon=2), replace(FAST, n_hidden=width))
    assert_same_firmware(old, train(series(1), settings=AGAIN, fits=old))


def test_searched_window_features_are_kept_with_their_folded_scaling(tmp_path):
    old = train(knocks(0, tmp_path / "old"), DataOptions(window=64), FAST)
    stage, scaling = old.front
    assert any(isinstance(family, Counts) for family in stage.families) and old.is_one_matrix
    assert np.all(scaling.mean[stage.is_share] == MIDDLE_SHARE)
    new = train(knocks(1, tmp_path / "new", 45), settings=AGAIN, fits=old)
    assert_same_firmware(old, new)
    assert new.training["validation"]["score"] > 0.8


def test_a_detector_of_windows_keeps_its_monitor_and_its_settings(tmp_path):
    signals = SignalOptions(false_alarm_rate=0.05, monitor={"memory": 4, "alarm": 2})
    old = train(
        knocks(0, tmp_path / "old", 80) / "rising", DataOptions(task="anomaly", window=64), FAST, signals=signals
    )
    new = train(knocks(1, tmp_path / "new", 120) / "falling", settings=AGAIN, fits=old)
    assert_same_firmware(old, new)
    assert (new.monitor.memory, new.monitor.alarm, new.head.false_alarm_rate) == (4, 2, 0.05)


def test_orders_and_the_speed_are_those_of_the_old_model(tmp_path):
    def recorded(name, rpm):
        rng = np.random.default_rng(rpm)
        for fault in ("outer", "inner"):
            (tmp_path / name / fault).mkdir(parents=True)
            samples = vibration(fault, rpm, rng, 12 * WINDOW)
            saved(pd.DataFrame({"x": samples}), tmp_path / name / fault, f"{rpm}rpm.csv")
        return tmp_path / name

    options = DataOptions(window=WINDOW, sample_rate=RATE, rpm_from=r"(\d+)rpm", orders="outer=3.585,inner=5.415")
    old = train(recorded("old", 1800), options, FAST)
    new = train(recorded("new", 1500), settings=AGAIN, fits=old)
    assert_same_firmware(old, new)
    assert new.training["validation"]["score"] > 0.9


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.drop(columns="flow"), '"flow", which the data lacks'),
        (lambda table: table.assign(state=table["state"].mask(table.index % 3 == 0, "dry")), 'no class "dry"'),
        (lambda table: table.assign(flow=table["flow"].mask(table.index % 9 == 0)), 'empty cells in "flow"'),
        (lambda table: table.assign(mode=table["noise"]), '"mode" holds numbers'),
    ],
)
def test_data_that_the_old_firmware_could_not_take_is_refused(old_table, tmp_path, change, words):
    with pytest.raises(EdgeElmError, match=words):
        train(saved(change(readings(1)), tmp_path, "new.csv"), settings=AGAIN, fits=old_table)


def test_rows_that_are_read_in_blocks_are_put_in_the_old_terms_too(old_table, tmp_path):
    later = readings(1)[["noise", "mode", "shock", "flow", "state"]]
    dataset = read_training(saved(later, tmp_path, "new.csv"))
    dataset = replace(dataset, blocks=lambda x=dataset.x, y=dataset.y: iter([(x[:99], y[:99]), (x[99:], y[99:])]))
    blocks = with_old_inputs(dataset, old_table, "float32").batches()
    np.testing.assert_allclose(np.vstack([block.x for block in blocks]), old_table.inputs.to_rows(later), rtol=1e-6)


def test_an_option_that_changes_the_shape_is_refused(old_table):
    with pytest.raises(EdgeElmError, match="Leave out --hidden"):
        train("unread.csv", settings=Settings(n_hidden=5), fits=old_table)
