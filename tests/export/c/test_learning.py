import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edgeelm import EdgeElmError, OnlineELMRegressor
from edgeelm.export import to_c_header
from edgeelm.runtime.learner import Learner
from tests.export.c.compiled import STRICT, compile_c, recursive_forecaster, table_model
from tests.learning import LIBRARY, Device, World, batch_outputs, made_learnable
from tests.support import float32, need

TASKS = ["classify", "regress", "anomaly", "forecast"]


def rmse(device, x, y):
    return np.sqrt(np.mean((device.outputs(x) - y) ** 2))


@pytest.mark.parametrize("forgetting", [1, 0.99])
@pytest.mark.parametrize("task", TASKS)
def test_the_device_starts_from_the_trained_model_and_learns_what_python_does(task, forgetting):
    world = World(task)
    model = world.model(forgetting=forgetting)
    device, (x, y) = Device(model, ["-O1", "-DM_PORTABLE"] if forgetting < 1 else ["-O1"]), world.rows(600, shift=1)
    x[100:200], y[100:200] = x[99], y[99]
    np.testing.assert_allclose(device.outputs(x), model.outputs(x), rtol=1e-4, atol=1e-5)
    assert not device.learn(x, y).any() and device.state["rows"] == 600
    learned = Learner(model).learn(x, y).model()
    assert np.abs(learned.outputs(x) - model.outputs(x)).max() > 0.1
    np.testing.assert_allclose(device.outputs(x), learned.outputs(x), rtol=1e-3, atol=3e-4)
    if task == "anomaly":
        assert device.state["threshold"][0] == pytest.approx(learned.head.threshold, rel=1e-3)


@pytest.mark.parametrize("build", [recursive_forecaster, table_model])
def test_recursive_forecasts_and_tables_with_text_and_gaps_learn_too(build):
    shape, rng = build(), np.random.default_rng(0)
    x = shape.examples.x
    first, second = (shape.examples.y if build is table_model else float32(rng.normal(size=(len(x), 2))) for _ in "12")
    model = made_learnable(shape, x, first if build is recursive_forecaster else np.arange(len(x))[:, None] % 3.0)
    device = Device(model, ["-O0"])
    assert not device.learn(x, second).any()
    np.testing.assert_allclose(device.outputs(x), Learner(model).learn(x, second).outputs(x), atol=1e-4)


@pytest.mark.parametrize("flags", [["-O2"], ["-Ofast"]])
def test_after_100_000_updates_it_equals_the_batch_model_also_with_a_large_offset(flags):
    world = World("regress", runs=(("relu", 16), ("tanh", 16)))
    (x, y), test = world.rows(100_100), world.rows(500)[0]
    y = float32(5 * y + 101325)
    model = made_learnable(world.shape, x[:100], y[:100], C=1e4)
    device = Device(model, flags)
    device.learn(x[100:], y[100:])
    assert np.abs(device.outputs(test) - batch_outputs(model, x, y, test)).max() < 2e-3 * y.std()


def test_a_million_updates_with_a_long_idle_stretch_cost_no_accuracy():
    world = World("regress")
    device, test = Device(world.model(2000, forgetting=0.999)), world.rows(3000)
    for _ in range(8):
        device.learn(*world.rows(100_000))
    before, (x, y) = rmse(device, *test), world.rows(1)
    jitter = 1e-3 * world.rng.normal(size=(200_000, 6)) / world.shape.stages[0].scale
    device.learn(x + jitter, y + 1e-3 * world.rng.normal(size=(200_000, 3)))
    assert device.state["rows"] == 1_000_000 and np.isfinite(device.state["u"]).all()
    assert rmse(device, *test) < 1.1 * before


@pytest.mark.parametrize("jitter", [1e-3, 0.05])
def test_idling_anywhere_with_a_noisy_target_does_little_harm_and_drift_is_still_followed(jitter):
    world = World("regress")
    device, test = Device(world.model(2000, forgetting=0.999)), world.rows(3000)
    for _ in range(5):
        device.learn(*world.rows(5000))
        before, (x, y) = rmse(device, *test), world.rows(1)
        noise = jitter * world.rng.normal(size=(20_000, 6)) / world.shape.stages[0].scale
        device.learn(x + noise, y + 0.1 * world.rng.normal(size=(20_000, 3)))
        assert rmse(device, *test) < 1.1 * before
    x, y = world.rows(6000)
    device.learn(x, -y)
    assert rmse(device, test[0], -test[1]) < 1.1 * before


def test_a_row_that_is_repeated_is_learned_until_its_class_is_right():
    world = World("classify")
    device, (x, y) = Device(world.model(2000, forgetting=0.999)), world.rows(1)
    wrong = (y + 1) % 3
    device.learn(np.tile(x, (2000, 1)), np.tile(wrong, (2000, 1)))
    assert device.predict(x)[0] == wrong


def test_a_ramp_and_then_identical_rows_stay_finite_and_recover():
    ramp = np.arange(20_001.0)[:, None]
    device = Device(OnlineELMRegressor(16, forgetting=0.99).fit(ramp[:1000], ramp[:1000] / 1000).to_model())
    x = np.vstack([ramp[1000:], np.full((100_000, 1), 20_000)])
    assert not device.learn(x, x / 1000).any()
    assert device.outputs(x[-1:]) == pytest.approx(20, abs=0.05)
    x = np.random.default_rng(0).uniform(0, 1000, (3000, 1))
    device.learn(x, 1 - x / 500)
    assert rmse(device, x, 1 - x / 500) < 0.01


def test_a_spare_slot_learns_a_new_class_and_one_that_was_never_taught_cannot_win():
    world = World("classify")
    model = world.model(spare_classes=2)
    device, (x, y), novel = Device(model), world.rows(300), world.rows(200, shift=3)[0]
    np.testing.assert_allclose(device.predict(x, "predict_proba")[1][:, :3], model.predict_proba(x), atol=1e-4)
    assert device.learn(novel[:3], [-1, 5, 99]).tolist() == [-1] * 3
    device.learn(novel[:100], np.full(100, 4))
    best, p = device.predict(novel[100:], "predict_proba")
    assert np.mean(best == 4) > 0.95 and not p[:, 3].any()
    assert np.mean(device.predict(x)[0] == y[:, 0]) > np.mean(model.outputs(x).argmax(axis=1) == y[:, 0]) - 0.05
    device.state["change"][0, 0, [0, 1, 2, 4]] = -100
    assert 3 not in device.predict(x)[0]


@pytest.mark.parametrize("forgetting", [1, 0.999])
def test_a_detector_learns_its_own_machines_normal_and_threshold_and_keeps_them(forgetting):
    world = World("anomaly", runs=(("sin", 32),))
    device = Device(world.model(1000, C=0.05, forgetting=forgetting))
    healthy = world.rows(5000, shift=np.arange(6) % 2 * 3)[0]
    faulty = healthy + np.eye(6)[0] * 3 / world.shape.stages[0].scale
    assert device.predict(healthy)[0].mean() > 0.9
    device.learn(world.rows(5000, shift=np.arange(6) % 2 * 3)[0])
    assert 0.003 < device.predict(healthy)[0].mean() < 0.025
    device.learn(world.rows(200_000, shift=np.arange(6) % 2 * 3)[0])
    assert 0.003 < device.predict(healthy)[0].mean() < 0.025
    # It is the detector that training on this machine gives. Had the penalty faded, it would rebuild faults too.
    retrained = made_learnable(world.shape, healthy, healthy[:, :0], C=50 / len(healthy))
    for rows in (healthy, faulty):
        assert device.outputs(rows).mean() == pytest.approx(retrained.outputs(rows).mean(), rel=0.1)


@pytest.fixture(scope="module", params=["classify", "regress", "anomaly"])
def fast_math(request):
    world = World(request.param)
    return world, Device(world.model(forgetting=0.99), ["-Ofast"])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_a_bad_value_is_refused_and_leaves_the_state_untouched(fast_math, value):
    world, device = fast_math
    x, y = world.rows(6)
    before = device.init().state.tobytes()
    assert (device.learn(np.where(np.eye(6), value, x), y) == -1).all()
    if world.task == "regress":
        assert (device.learn(x[:3], np.where(np.eye(3), value, y[:3])) == -1).all()
    assert device.state.tobytes() == before


@given(arrays(np.float32, (30, 6), elements=st.floats(-(2.0**24), 2.0**24, width=32) | st.floats(width=32)))
def test_no_rows_can_break_the_state(fast_math, x):
    world, device = fast_math
    device.init().learn(x, x[:, :3] if world.task == "regress" else np.zeros(30))
    assert device.restore(device.save()) == 0


def test_save_and_restore_equal_an_uninterrupted_run(fast_math):
    world, device = fast_math
    x, y = world.rows(500)
    device.init().learn(x, y)
    whole = device.save()
    device.init().learn(x[:250], y[:250])
    half = device.save()
    assert device.init().restore(half) == 0
    device.learn(x[250:], y[250:])
    assert device.save() == whole


def test_integer_learning_from_a_table_is_refused_with_the_way_out():
    model = World("classify").model()
    with pytest.raises(EdgeElmError, match=r"--precision float32.*--frozen"):
        to_c_header(model, precision="int")
    assert "_learn" not in to_c_header(model.frozen(), precision="int")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "compiler",
    [
        "clang++ -x c++ -std=c++11",
        "avr-gcc -std=c99 -Os -mmcu=atmega328p",
        "arm-none-eabi-gcc -std=c99 -O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    ],
)
def test_it_compiles_without_a_warning_or_a_double(tmp_path, task, compiler):
    need(compiler.split()[0])
    (tmp_path / "m.h").write_text(to_c_header(World(task).model(forgetting=0.99), "m"))
    (tmp_path / "m.c").write_text(LIBRARY)
    done = subprocess.run([*compiler.split(), *STRICT, "-S", "m.c"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "__aeabi_d" not in (tmp_path / "m.s").read_text()


def test_two_learning_models_share_a_program(tmp_path):
    model = World("classify").model()
    other = replace(model, learning=replace(model.learning, spare_classes=1))
    main = """
#include "a.h"
#include "b.h"
int main(void)
{
    static a_state a;
    static b_state b;
    static uint8_t saved[A_SAVED_BYTES];
    a_init(&a);
    return a_save(&a, saved, sizeof saved) || b_restore(&b, saved, sizeof saved) != B_OTHER_MODEL;
}
"""
    sources = {"a.h": to_c_header(model, "a"), "b.h": to_c_header(other, "b"), "main.c": main}
    subprocess.run([compile_c(tmp_path, sources)], check=True)
