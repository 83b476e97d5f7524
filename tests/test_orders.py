"""Naming a fault by its order, and judging a machine by its context. Every machine here is simulated."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import DataOptions, load, train
from edgeelm.errors import UsageError
from edgeelm.export import to_onnx
from edgeelm.export.c.header import shape_id
from edgeelm.jobs.blank import blank
from edgeelm.jobs.predict import predictions
from edgeelm.model.shaft import stated_orders
from edgeelm.quantize import on_counts
from edgeelm.runtime.causes import cause_names, causes, orders_of
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.prepare.trend import with_trend
from tests import machines
from tests.machines import FAULTS, ORDERS, RATE, WINDOW, rows_of, vibration, write_loaded_machine

pytestmark = pytest.mark.filterwarnings("ignore:There are only")


def named(model, rows):
    return cause_names(model.inputs, causes(model, rows))


def test_a_bearing_gives_the_orders_of_its_data_sheet():
    orders = stated_orders(None, "balls=9,ball=7.94,pitch=39.04")  # an SKF 6205
    assert {order.name: order.multiple for order in orders} == pytest.approx(
        {"outer": 3.585, "inner": 5.415, "ball": 4.7135}, abs=1e-3
    )


def test_a_ball_order_that_lies_on_a_race_is_left_out():
    assert [order.name for order in stated_orders(None, "balls=8,ball=2,pitch=10")] == ["outer", "inner"]


def test_an_order_is_looked_for_where_its_name_or_its_number_says():
    orders = stated_orders("a=2,b=2.5,outer=3,belt=0.4,c=7:envelope,d=7.5:plain", None)
    assert [order.in_envelope for order in orders] == [False, True, True, False, True, False]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"window": 512}, "Use --window 2048"),
        ({"sample_rate": 200}, "Sample at 449 Hz or more"),
        ({"orders": "a=3.5,b=3.55"}, "within 3%"),
        ({"orders": "outer"}, "as in outer=3.585"),
        ({"orders": "outer=0"}, "multiple of the shaft's speed"),
        ({"bearing": "balls=9,ball=39,pitch=8"}, "do not suit"),
        ({"sample_rate": None}, "--sample-rate"),
    ],
)
def test_what_cannot_be_resolved_is_refused_with_what_would_do(flags, words):
    with pytest.raises(UsageError, match=words):
        blank(1, **{"window": 2048, "sample_rate": 8000, "rpm": 1500, "orders": "outer=3.585"} | flags)


@pytest.mark.parametrize("form", [lambda model: model, on_counts], ids=["floats", "counts"])
def test_a_blank_detector_follows_a_speed_that_varies_twofold(form):
    assert named(form(machines.model("blank")), rows_of(FAULTS * 20, seed=1)) == list(FAULTS * 20)


def test_nothing_is_named_at_a_wrong_speed_or_in_silence():
    model, rows = machines.model("blank"), rows_of(["outer"] * 4, seed=2)
    rows[:3, -2] *= [0, 1.2, 100]
    rows[3, :WINDOW] = 7
    assert named(model, rows) == named(on_counts(model), rows) == [""] * 4


@settings(max_examples=25)
@given(st.sampled_from([8000, 12000, 25600, 48000]), st.integers(750, 3600), st.sampled_from(["", "outer", "inner"]))
def test_the_layout_follows_from_the_rate_and_the_speed(rate, rpm, fault):
    window = 8 * round(16 * 60 / rpm * rate / 8)
    model = blank(1, window=window, sample_rate=rate, rpm=rpm, orders="outer=3.585,inner=5.415")
    samples = vibration(fault, rpm, np.random.default_rng(rpm), window, rate)
    assert named(model, np.r_[1e-4 * samples + 9.81, rpm][None]) == [fault]


def test_a_gear_mesh_is_named_and_a_bearing_comes_before_a_hum():
    model, rng = blank(1, window=4096, sample_rate=RATE, rpm=1500, orders=ORDERS + ",mesh=23"), np.random.default_rng(0)
    mesh, outer = (vibration(fault, 1500, rng, 4096) for fault in ("mesh", "outer"))
    assert named(model, np.c_[[mesh, mesh + outer], [1500, 1500]]) == ["mesh", "outer"]


def test_the_search_prefers_orders_that_do_as_well():
    assert machines.model("classifier").stages[0].has_only_given


@pytest.mark.parametrize("kind", ["classifier", "broad detector"])
def test_onnx_takes_the_context_as_a_second_input_and_gives_the_cause(kind):
    model = machines.model(kind)
    rows = rows_of(FAULTS * 2, 3, len(model.inputs.columns), model.inputs.window).astype(np.float32)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(model).SerializeToString())
    feed = {"input": rows[:, :-2], "context": rows[:, -2:]}
    assert session.run(["cause"], feed)[0].tolist() == causes(model, rows.astype(float)).tolist()
    if kind != "classifier":
        assert session.run(["score"], feed)[0].ravel() == pytest.approx(model.outputs(rows).ravel(), rel=1e-3)


def test_a_blank_detector_names_the_cause_and_then_learns_from_the_command_line(cli, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "worn_1300rpm.npy", vibration("inner", 1300, rng, 2 * WINDOW))
    np.save(tmp_path / "new_1900rpm.npy", vibration("", 1900, rng, 150 * WINDOW))
    shaft = "--rpm-from", r"(\d+)rpm", "--bearing", "balls=9,ball=7.94,pitch=39.04"
    cli("blank", "--channels", 1, "--window", WINDOW, "--sample-rate", RATE, *shaft, "-o", "m.elm")
    before = list(csv.DictReader(io.StringIO(cli("predict", "m.elm", "worn_1300rpm.npy").stdout)))
    cli("update", "m.elm", "new_1900rpm.npy", "-o", "ready.elm")
    after = list(csv.DictReader(io.StringIO(cli("predict", "ready.elm", "worn_1300rpm.npy").stdout)))
    assert [row["cause"] for row in before + after] == ["inner"] * 4 and after[-1]["decision"] == "1"
    assert orders_of(load(tmp_path / "ready.elm")).slowest < 1300


def test_a_blank_detector_of_counts_warns_of_files_in_other_units(cli, tmp_path):
    np.save(tmp_path / "in_g.npy", vibration("outer", 1500, np.random.default_rng(0)) / 16384)
    blank(1, window=WINDOW, sample_rate=RATE, rpm=1500, orders=ORDERS, precision="int").save("m.elm")
    assert "--counts-per-unit" in cli("predict", "m.elm", "in_g.npy").stderr
    assert cli("predict", "m.elm", "in_g.npy", "--precision", "float32").stdout.endswith("outer\n")


LOADED = DataOptions(task="anomaly", window=256, hop=256, sample_rate=1000)


@pytest.mark.parametrize("drifts", [False, True], ids=["steps", "swing"])
def test_the_load_shows_a_fault_that_is_hidden_without_it(drifts, tmp_path):
    healthy, later, worn = paths = [tmp_path / f"{name}.csv" for name in ("healthy", "later", "worn")]
    for seed, path in enumerate(paths):
        write_loaded_machine(path, seed, path == worn, drifts, n_windows=200)

    def alarmed(model, path):
        return np.mean(np.concatenate([block["decision"] for block in predictions(model, [path])]).astype(str) == "1")

    model = train(healthy, replace(LOADED, context=["load"]))
    assert alarmed(model, worn) > 0.9 and alarmed(model, later) == 0
    assert alarmed(train(healthy, replace(LOADED, drop=["load"])), worn) == 0


def test_only_the_loudness_is_taken_to_follow_two_loads():
    dataset = machines.dataset_of([""] * 64, orders=None, n=256)
    is_heavy = np.arange(64) % 2
    dataset.x[:, :256] += 300 * np.outer(is_heavy, np.sin(np.arange(256)))
    dataset.x[:, 256:] = np.c_[np.full(64, 1500), 30 + 60 * is_heavy]
    stage = with_trend(replace(dataset, window_stage=FeaturePlan().stage(dataset.inputs, dataset.x))).window_stage
    assert stage.trend.positions.tolist() == [1]
    assert stage.trend.slopes.any(axis=1).tolist() == stage.is_loudness.tolist()


def test_context_that_the_features_do_not_follow_costs_no_trend():
    assert machines.model("detector").stages[0].trend is None and machines.model("broad detector").stages[0].trend


def test_weights_for_the_same_firmware_get_a_trend_of_their_own(cli, tmp_path):
    for seed in (0, 1):
        write_loaded_machine(tmp_path / f"{seed}.csv", seed, n_windows=100)
    train(tmp_path / "0.csv", replace(LOADED, context=["load"])).save("old.elm")
    cli("train", "1.csv", "--fits", "old.elm", "-o", "new.elm")
    old, new = load("old.elm"), load("new.elm")
    assert shape_id(old, "int") == shape_id(new, "int") and shape_id(old) == shape_id(new)
    assert not np.array_equal(old.stages[0].trend.slopes, new.stages[0].trend.slopes)
