"""The header's monitor and intervals against their Python reference."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import blank
from edgeelm.export.c import to_c_header
from edgeelm.quantize import quantize
from edgeelm.runtime.steady import SENSOR_FAULT, STOPPED, UNKNOWN, Steady, with_monitor
from tests.export.c.compiled import SANITIZE, compile_c
from tests.service import CASES, NOISE_WINDOW, case, learned, noise, noise_detector

DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static float x[M_N_INPUTS];
    m_monitor monitor;
    m_monitor_init(&monitor);
    %s
    while (fread(x, sizeof x, 1, stdin)) printf("%%d\\n", %s);
    return 0;
}
"""


def stepped(folder, model, rows, precision="float32", defines=(), start="", call="m_monitor_step(&monitor, x)"):
    sources = {"m.h": to_c_header(model, "m", precision), "main.c": DRIVER % (start, call)}
    program = compile_c(folder, sources, [*SANITIZE, *(f"-DM_MONITOR_{each}" for each in defines)])
    done = subprocess.run([program], input=rows.astype(np.float32).tobytes(), capture_output=True, check=True)
    return np.array(done.stdout.split(), dtype=int)


@pytest.mark.parametrize("precision", ["float32", "int"])
@pytest.mark.parametrize("name", CASES)
def test_c_decides_as_python_does(tmp_path, name, precision):
    model, rows = case(name)
    wanted = Steady(quantize(model) if precision == "int" else model).step(rows)
    assert {0, 1, SENSOR_FAULT, *[UNKNOWN] * (model.task == "classify")} <= set(wanted)
    assert np.array_equal(stepped(tmp_path, model, rows, precision), wanted)


@pytest.mark.parametrize(
    ("name", "settings", "defines"),
    [
        ("rows detector", {"memory": 3, "alarm": 2.5, "clear": 0.25}, ["MEMORY=3", "ALARM=640", "CLEAR=64"]),
        ("rows classifier", {"switch": 30, "unknown": 0.125, "sensors": 0}, ["SWITCH=7680", "UNKNOWN=32", "SENSORS=0"]),
        ("rows classifier", {"switch": 0, "unknown": 0}, ["SWITCH=0", "UNKNOWN=0"]),
    ],
)
def test_a_macro_overrides_a_setting_as_python_does(tmp_path, name, settings, defines):
    model, rows = case(name)
    wanted = Steady(quantize(with_monitor(model, **settings))).step(rows)
    assert not np.array_equal(wanted, Steady(quantize(model)).step(rows))
    assert np.array_equal(stepped(tmp_path, model, rows, "int", defines), wanted)


@pytest.mark.parametrize("precision", ["float32", "int"])
@pytest.mark.parametrize("name", ["rows detector", "windows detector", "windows classifier"])
def test_c_decides_as_python_does_with_a_monitor_that_training_did_not_fit(tmp_path, name, precision):
    whole, rows = case(name)
    model = replace(whole, monitor=None)
    wanted = Steady(quantize(model) if precision == "int" else model).step(rows)
    assert set(wanted) == {0, 1} and np.array_equal(stepped(tmp_path, model, rows, precision), wanted)


EXPLAINING_DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static %s x[M_N_INPUTS];
    static m_monitor monitor;
    while (fread(x, sizeof x, 1, stdin)) {
        m_why why;
        const int result = %s(&monitor, x);
        m_monitor_why(&monitor, &why);
        printf("%%d %%d %%d %%d %%d\\n", result, why.level, why.severity, why.feature, why.channel);
    }
    return 0;
}
"""


def explained(folder, model, rows, from_counts):
    """The result and the members of m_why for each row, from C and from Python."""
    integer = quantize(model)
    step = ("int16_t", "m_monitor_step_i16") if from_counts else ("float", "m_monitor_step")
    sources = {"m.h": to_c_header(model, "m", "int" if from_counts else "float32"), "main.c": EXPLAINING_DRIVER % step}
    x = integer.front.scale.apply(rows).astype(np.int16) if from_counts else rows.astype(np.float32)
    done = subprocess.run([compile_c(folder, sources, SANITIZE)], input=x.tobytes(), capture_output=True, check=True)
    found = Steady(integer if from_counts else model).assess(rows)
    wanted = np.column_stack([found.result, found.level, 256 * found.severity, found.feature, found.channel])
    return np.array(done.stdout.split(), dtype=int).reshape(-1, 5), wanted


@pytest.mark.parametrize("from_counts", [True, False])
def test_c_says_why_as_python_does(tmp_path, from_counts):
    model = noise_detector(noise(200, 30, 0, channels=2).round(), channels=2)
    sigmas = [30] * 20 + [*np.linspace(30, 70, 40)] + [0.7] * 3 + [70, 3000, 1e5] + [30] * 30
    rows = (noise(len(sigmas), 1, 1, channels=2) * np.array(sigmas)[:, None]).round()
    rows[[10, 45, 70], 1::2] = 5
    found, wanted = explained(tmp_path, model, rows, from_counts)
    assert set(wanted[:, 0]) == {0, 1, SENSOR_FAULT, STOPPED} and set(wanted[:, 1]) == {0, 1, 2}
    np.testing.assert_allclose(found[:, 2], wanted[:, 2], atol=0 if from_counts else 1, rtol=0 if from_counts else 1e-3)
    np.testing.assert_array_equal(np.delete(found, 2, axis=1), np.delete(wanted, 2, axis=1))


@pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")
@settings(max_examples=8)
@given(
    seed=st.integers(0, 999),
    channels=st.integers(1, 2),
    loads=st.lists(st.floats(0.3, 4), min_size=1, max_size=3),
    drift=st.sampled_from([1, 0.2, 5]),
    n_stopped=st.sampled_from([0, 6, 80]),
    n_glitches=st.sampled_from([0, 1, 8]),
    from_counts=st.booleans(),
)
def test_a_signal_ten_times_louder_than_all_healthy_data_alarms_within_two_windows(
    tmp_path_factory, seed, channels, loads, drift, n_stopped, n_glitches, from_counts
):
    rng = np.random.default_rng(seed)
    sigmas = np.repeat(loads, 180 // len(loads)) * np.geomspace(10, 10 * drift, 180)
    sigmas = np.insert(sigmas, rng.integers(180), np.full(n_stopped, 0.4))
    healthy = (noise(len(sigmas), 1, seed, channels) * sigmas[:, None]).round()
    healthy.flat[rng.integers(healthy.size, size=n_glitches)] = 40 * sigmas.max()
    loudest = healthy.reshape(-1, NOISE_WINDOW, channels).std(axis=1).max()
    rows = np.vstack([healthy[-30:], noise(2, 10 * loudest, seed + 1, channels).round()])
    for answers in explained(tmp_path_factory.mktemp("c"), noise_detector(healthy, channels), rows, from_counts):
        assert answers[-1, 0] == 1


def test_no_function_of_a_blank_header_calls_a_machine_healthy_before_it_is_ready(tmp_path):
    start = "static m_state state; static float y[M_N_FEATURES]; m_init(&state);"
    calls = [
        "m_predict(x, y)",
        "m_contributions(x, y)",
        "m_monitor_step(&monitor, x)",
        "m_predict_with(&state, x, y)",
        "m_contributions_with(&state, x, y)",
        "m_monitor_step_with(&monitor, &state, x)",
    ]
    call = " + ".join(f"({each} == M_NOT_READY)" for each in calls)
    found = stepped(tmp_path, blank(1, window=NOISE_WINDOW), noise(2, 300, 0), start=start, call=call)
    assert found.tolist() == [len(calls)] * 2


def test_a_blank_header_monitors_as_python_does_once_it_is_ready(tmp_path):
    lessons = np.vstack([noise(100, 30, 0), noise(10, 0.7, 1), noise(100, 30, 2)])
    start = f"static m_state state; m_init(&state); for (int i = 0; i < {len(lessons)}; i++) "
    start += "if (fread(x, sizeof x, 1, stdin)) m_learn_normal(&state, x);"
    rows = np.vstack([lessons, noise(20, 30, 3), noise(2, 0, 4), noise(2, 0.7, 5), noise(2, 90, 6)])
    call = "m_monitor_step_with(&monitor, &state, x)"
    found = stepped(tmp_path, blank(1, window=NOISE_WINDOW), rows, start=start, call=call)
    assert found.tolist() == [0] * 20 + [SENSOR_FAULT] * 2 + [STOPPED] * 2 + [1] * 2


def test_a_bad_row_leaves_the_evidence_as_it_was(tmp_path):
    model, rows = case("rows detector")
    found = stepped(tmp_path, model, np.insert(rows, np.arange(0, len(rows), 7), np.nan, axis=0))
    assert np.array_equal(found[found != -1], Steady(model).step(rows))


@pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")
@pytest.mark.parametrize("task", ["classify", "anomaly"])
def test_the_step_with_a_state_decides_as_the_model_that_learned_the_same(tmp_path, task):
    model, updated, lessons, rows = learned(task, tmp_path)
    teach = "m_learn_class(&state, x, 2)" if task == "classify" else "m_learn_normal(&state, x)"
    start = f"static m_state state; m_init(&state); for (int i = 0; i < {len(lessons)}; i++) "
    start += f"if (fread(x, sizeof x, 1, stdin)) {teach};"
    call = "m_monitor_step_with(&monitor, &state, x)"
    found, wanted = (
        stepped(tmp_path, model, np.vstack([lessons, rows]), start=start, call=call),
        Steady(updated).step(rows),
    )
    assert np.mean(found == wanted) > 0.99 > np.mean(wanted == Steady(model).step(rows))


def test_c_gives_the_intervals_of_python(tmp_path):
    from edgeelm.model.intervals import Intervals
    from tests.support import random_model

    errors = np.random.default_rng(0).normal(size=(150, 3)) * [1, 2, 30]
    model = replace(random_model(4, (("relu", 5),), 3, "regress"), intervals=Intervals.of(errors, np.ones(150)))
    main = """
    #include <stdio.h>
    #include "m.h"
    int main(void)
    {
        const float y[3] = {1.0f, -2.0f, 300.0f}, asked[5] = {0.1f, 0.83f, 0.99f, 0.995f, 0.0f};
        float low[3], high[3];
        for (int i = 0; i < 5; i++)
            if (m_interval(y, asked[i], low, high) == 0)
                for (int k = 0; k < 3; k++) printf("%f %f\\n", (double)low[k], (double)high[k]);
        return 0;
    }
    """
    program = compile_c(tmp_path, {"m.h": to_c_header(model, "m"), "main.c": main}, SANITIZE)
    found = np.array(subprocess.check_output([program]).split(), dtype=float).reshape(-1, 2)
    wanted = [np.column_stack(model.intervals.around(np.array([1, -2, 300]), p)) for p in (0.1, 0.83, 0.99)]
    np.testing.assert_allclose(found, np.vstack(wanted), atol=1e-3)
