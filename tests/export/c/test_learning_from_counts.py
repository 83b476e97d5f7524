"""A model of windows that learns has integer features, and then a float network, under --precision int."""

import subprocess
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm import blank, export_model, load, merge, update
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export import to_c_header
from edgeelm.harness import check
from edgeelm.model.sensors import SENSOR_FAULT, STOPPED
from edgeelm.quantize import on_counts
from edgeelm.runtime.steady import Steady
from edgeelm.training.warm_up import resume
from tests import machines
from tests.export.c.compiled import SANITIZE, compile_c
from tests.learning import Device, made_learnable
from tests.signals import counting_model, hostile_counts, hum

WINDOW = 128


def machine(n_windows, rms, offset=0, frequency=0.05, seed=0):
    """Simulated counts."""
    signal = hum(n_windows * WINDOW, frequency, seed)
    return np.clip(np.rint(offset + signal * rms / signal.std()), -32768, 32767).reshape(n_windows, WINDOW)


@cache
def blank_device(gain=1.0):
    return Device(blank(1, window=WINDOW, precision="int", counts_per_unit=[gain]), precision="int", from_counts=True)


def assert_judges_as(device, model, counts, gain=1.0):
    np.testing.assert_allclose(device.outputs(counts), on_counts(model).outputs(counts / gain), rtol=3e-3)
    (decisions, severity), wanted = device.predict(counts, "monitor"), Steady(on_counts(model)).assess(counts / gain)
    np.testing.assert_array_equal(decisions, wanted.result)
    np.testing.assert_allclose(severity[:, 0], wanted.severity, rtol=0.02, atol=0.02)
    return decisions


@pytest.mark.parametrize(
    ("rms", "offset", "gain"), [(3, 0, 1.0), (3, 30000, 1e6), (300, -2048, 16384.0), (7000, 0, 0.37)]
)
def test_a_blank_detector_commissions_at_any_loudness_as_python_and_floats_do(rms, offset, gain, tmp_path):
    device, healthy = blank_device(gain).init(), machine(200, rms, offset)
    assert not device.learn(healthy).any() and device.ready
    np.save(tmp_path / "healthy.npy", healthy.ravel() / gain)
    learned = update(device.model, tmp_path / "healthy.npy")
    later = np.vstack([machine(30, rms, offset, seed=1), machine(30, rms, offset, frequency=0.2, seed=2)])
    decisions = assert_judges_as(device, learned, later, gain)
    assert not decisions[:30].any() and decisions[40:].all()

    floats = resume(blank(1, window=WINDOW)).learn(healthy, healthy[:, :0]).model()
    np.testing.assert_allclose(device.outputs(later), floats.outputs(later), rtol=0.03)

    (tmp_path / "device.state").write_bytes(device.save())
    merge(device.model, tmp_path / "device.state").save(tmp_path / "merged.elm")
    assert_judges_as(device, load(tmp_path / "merged.elm"), later, gain)


def test_stops_dead_sensors_and_clipping_are_told_from_counts():
    device, healthy = blank_device().init(), machine(200, 1000)
    device.learn(healthy)
    model = resume(on_counts(device.model)).learn(healthy, healthy[:, :0]).model()
    odd = np.vstack([machine(1, 5), 0 * healthy[:1], np.clip(healthy[:1], -1000, 1000), machine(1, 4000)])
    assert assert_judges_as(device, model, odd).tolist() == [STOPPED, SENSOR_FAULT, SENSOR_FAULT, 1]


LEARNING_WITH_CONTEXT = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static float row[M_N_INPUTS + M_N_CONTEXT];
    static m_state state;
    m_init(&state);
    while (fread(row, sizeof row, 1, stdin)) putchar('0' + m_learn_normal(&state, row, &row[M_N_INPUTS]));
    return !m_ready(&state);
}
"""


@pytest.mark.parametrize("kind", ["blank", "detector"])
def test_a_steady_load_and_an_absent_order_are_no_stuck_sensors(kind, tmp_path):
    model, rng = machines.model(kind), np.random.default_rng(0)
    model = model if model.learning else made_learnable(model, model.examples.x, model.examples.y)
    rows = np.array([[*machines.vibration("", 1500, rng), 1500, 50] for _ in range(400)], dtype=np.float32)
    program = compile_c(tmp_path, {"m.h": to_c_header(model, "m", "int"), "main.c": LEARNING_WITH_CONTEXT})
    assert b"2" not in subprocess.run([program], input=rows.tobytes(), capture_output=True, check=True).stdout


def test_a_state_of_the_float_header_goes_on_in_the_integer_one():
    model, later = blank(1, window=WINDOW), machine(20, 5000, seed=1)
    floats, counts = Device(model), Device(model, precision="int", from_counts=True)
    floats.learn(machine(200, 5000))
    assert counts.restore(floats.save()) == 0 and counts.ready
    np.testing.assert_allclose(counts.outputs(later), floats.outputs(later), rtol=0.03)
    assert not counts.predict(later, "monitor")[0].any()


@pytest.mark.parametrize("unit", [1.0, 1e-4])
def test_a_detector_that_was_commissioned_in_floats_keeps_its_answers_in_counts(unit, tmp_path):
    device, later = Device(blank(1, window=WINDOW)), unit * machine(20, 3000, seed=1)
    device.learn(unit * machine(200, 3000))
    (tmp_path / "device.state").write_bytes(device.save())
    merged = merge(device.model, tmp_path / "device.state")
    np.testing.assert_allclose(on_counts(merged).outputs(later), device.outputs(later), rtol=0.05)


@pytest.mark.parametrize("task", ["classify", "regress", "anomaly"])
def test_a_trained_model_of_every_family_learns_what_python_does(task):
    model = counting_model(64, 2, task=task, share=0.2)
    x, y = model.examples.x, model.examples.y
    model = made_learnable(model, x, y)
    x, y = np.rint(0.9 * x), y[::-1]
    device = Device(model, precision="int", from_counts=True)
    assert not device.learn(x, y if y.size else None).any()
    learned = resume(on_counts(model)).learn(x, y).model()
    np.testing.assert_allclose(device.outputs(x), learned.outputs(x), rtol=2e-3, atol=2e-3)


def test_floats_are_rounded_to_counts_and_nan_is_refused():
    counts, healthy = blank_device(0.37).init(), machine(140, 100)
    floats = Device(counts.model, precision="int")
    counts.learn(healthy)
    floats.learn((healthy + 0.3) / 0.37)
    assert floats.learn(np.full((1, WINDOW), np.nan)).tolist() == [-1]
    assert floats.save() == counts.save()


HOSTILE = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static m_state s;
    static m_monitor m;
    static int16_t x[M_N_INPUTS];
    if (m_selftest() || m_selftest_i16(x)) return 2;
    m_init(&s);
    while (fread(x, sizeof x, 1, stdin))
        if (m_monitor_step_with_i16(&m, &s, x) == M_BAD_INPUT || m_learn_normal_i16(&s, x) == M_BAD_INPUT) return 3;
    return !m_ready(&s);
}
"""


def test_no_counts_overflow_or_are_refused(tmp_path):
    model = blank(1, window=WINDOW, precision="int")
    hostile = hostile_counts(model.inputs)
    program = compile_c(tmp_path, {"m.h": to_c_header(model, "m", "int"), "main.c": HOSTILE}, SANITIZE)
    for first in (hostile[:0], hostile):
        counts = np.vstack([first, machine(400, 5000), hostile]).astype(np.int16)
        assert subprocess.run([program], input=counts.tobytes()).returncode == 0


@given(st.integers(-3, 15), st.integers(-32768, 32767), st.integers(0, 99))
def test_the_integer_features_are_those_of_floats_at_every_level(octaves, offset, seed):
    model, counts = blank(1, window=WINDOW, precision="int"), machine(2, 2.0**octaves, offset, seed=seed)
    resolution = model.stages[0].resolution
    assert (np.abs(on_counts(model).features(counts) - model.features(counts)) < 0.1 * resolution).all()


def test_one_check_file_serves_the_learning_the_frozen_and_the_onnx_form(tmp_path):
    model = counting_model(64, 1, "stats,bands")
    model = made_learnable(model, model.examples.x, model.examples.y)
    export_model(model.frozen(), tmp_path, "m", c_header=True, precision="int")
    frozen = (tmp_path / "m.h").read_text()
    assert export_model(model, tmp_path, "m", c_header=True, precision="int").files[0].parity.precision == "int"
    export_model(model, tmp_path, "m", onnx=True)
    assert check(tmp_path / "m.h").passed and check(tmp_path / "m.onnx").passed
    (tmp_path / "m.h").write_text(frozen)
    assert check(tmp_path / "m.h").passed


@pytest.mark.parametrize(("factor", "cause"), [(1e-4, "less than one count"), (1e3, "beyond int16")])
def test_files_at_another_gain_are_refused(factor, cause, tmp_path):
    np.save(tmp_path / "healthy.npy", factor * machine(10, 300).ravel())
    with pytest.raises(EdgeElmError, match=f"{cause}.*--counts-per-unit"):
        update(blank(1, window=WINDOW, precision="int"), tmp_path / "healthy.npy")


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"precision": "int"}, "--window"),
        ({"window": 64, "counts_per_unit": [2]}, "--precision int"),
        ({"window": 64, "precision": "int", "counts_per_unit": [0]}, "positive"),
        ({"window": 64, "precision": "int", "counts_per_unit": [1, 2]}, "one for each"),
    ],
)
def test_a_blank_detector_refuses_counts_that_make_no_sense(options, way_out):
    with pytest.raises(UsageError, match=way_out):
        blank(3, **options)


MULTIPLY_ADD = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    float x[3];
    while (fread(x, sizeof x, 1, stdin)) {
        const float y = m_multiply_add(x[0], x[1], x[2]);
        fwrite(&y, sizeof y, 1, stdout);
    }
    return 0;
}
"""


def test_the_multiply_add_for_chips_without_an_fpu_is_as_exact_as_theirs_and_has_no_bias(tmp_path):
    rng = np.random.default_rng(0)
    usual = rng.normal(size=(200_000, 3)) * 2.0 ** rng.integers(-12, 12, (200_000, 3))
    cancelling = np.column_stack([-usual[:999, 1] * usual[:999, 2], usual[:999, 1:]])
    any_bits = rng.integers(0, 2**32, (100_000, 3), dtype=np.uint32).view(np.float32)
    x = np.vstack([usual.astype(np.float32), cancelling.astype(np.float32), any_bits])
    sources = {"m.h": to_c_header(blank(1), "m"), "main.c": MULTIPLY_ADD}
    program = compile_c(tmp_path, sources, [*SANITIZE, "-DM_OWN_MULTIPLY_ADD"])
    y = np.frombuffer(subprocess.run([program], input=x.tobytes(), capture_output=True).stdout, np.float32)
    with np.errstate(all="ignore"):
        finite = np.isfinite(x[:, 0] + x[:, 1] * x[:, 2])
        np.testing.assert_array_equal(np.isfinite(y), finite)
    total, a, b = x[finite].astype(np.float64).T
    exact = total + a * b
    error = (y[finite] - exact) * np.sign(exact) / (2.0**-24 * (np.abs(exact) + np.abs(a * b)) + 2.0**-149)
    assert np.abs(error).max() <= 1.1 and abs(error[: len(usual)].mean()) < 0.01
