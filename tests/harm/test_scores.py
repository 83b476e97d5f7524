"""The scores that are printed are those of what will run, and say what they rest on."""

import io
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from edgeelm import load
from edgeelm.export import to_c_header
from edgeelm.model.ranges import far_outside
from edgeelm.quantize import quantize
from tests.export.c.compiled import compile_c
from tests.harm.support import QUICK, normal_rows, said, write
from tests.signals import hum

SIZED = ("--board", "cortex-m0", "--precision", "int", "--flash", "8k")


def answers(result, column="prediction"):
    return pd.read_csv(io.StringIO(result.stdout))[column].to_numpy()


def test_an_integer_regressor_gives_its_integer_answers_and_warns_where_it_saturates(cli):
    x = normal_rows(500)
    write("train.csv", x, 2.5 * x[:, 0])
    far = np.array([[1.0, 0, 0, 0], [30, 0, 0, 0]])
    write("far.csv", far, 2.5 * far[:, 0])
    assert "saturates on 1 of 2 rows" in said(
        cli("train", "train.csv", *QUICK, *SIZED, "--keep", "s0", "--test", "far.csv")
    )
    model, result = load("model.elm"), cli("predict", "model.elm", "far.csv")
    np.testing.assert_allclose(answers(result), quantize(model).predict(far), rtol=1e-6)
    assert "saturates" in result.stderr
    in_floats = cli("predict", "model.elm", "far.csv", "--precision", "float32")
    np.testing.assert_allclose(answers(in_floats), model.predict(far), rtol=1e-6)
    assert answers(in_floats)[1] > 1.5 * answers(result)[1] and '"s0" was' in said(in_floats)
    figures = json.loads(cli("evaluate", "model.elm", "far.csv", "--json").stdout)
    assert (figures["precision"], figures["saturated_rows"]) == ("int", 1)
    assert figures["rmse"] == pytest.approx(np.sqrt(np.mean((answers(result) - 2.5 * far[:, 0]) ** 2)), rel=1e-4)
    assert "arning" not in cli("predict", "model.elm", "train.csv").stderr


def test_a_trend_that_leaves_the_integer_range_is_reported(cli):
    level = np.arange(3200) + normal_rows(3200, 1)[:, 0]
    write("early.csv", level[:400])
    write("late.csv", level[-100:])
    cli("train", "early.csv", "--task", "forecast", "--lags", 4, "--horizon", 1, "--effort", "fast", *SIZED)
    result = cli("predict", "model.elm", "late.csv")
    assert answers(result)[0] < 2000 and "saturates" in result.stderr


def test_an_integer_detector_is_scored_in_integers(cli):
    write("healthy.csv", normal_rows(600))
    write("later.csv", later := 1.5 * normal_rows(300, seed=1))
    cli("train", "healthy.csv", "--task", "anomaly", "--effort", "fast")
    result, integer = cli("predict", "model.elm", "later.csv", "--precision", "int"), quantize(load("model.elm"))
    np.testing.assert_allclose(answers(result, "score"), integer.outputs(later)[:, 0], rtol=1e-6)
    assert answers(result).tolist() == integer.predict(later).tolist()


def faint_hums():
    """Two tones, too faint for a sensor of one count a unit."""
    for seed, name in enumerate(("taught.csv", "later.csv")):
        x = 0.1 * np.r_[hum(3200, 0.05, seed), hum(3200, 0.2, seed)]
        pd.DataFrame({"x": x, "label": np.repeat(["slow", "fast"], 3200)}).to_csv(name, index=False)
    return x.reshape(-1, 64)


WINDOWS = ("--window", 64, "--hop", 64, "--features", "stats,bands", *QUICK, "--precision", "int")


def test_counts_too_coarse_for_any_window_are_refused(cli):
    faint_hums()
    assert "larger --counts-per-unit" in said(cli("train", "taught.csv", *WINDOWS, "--counts-per-unit", 1, status=1))


def test_a_window_classifier_is_scored_from_the_counts_of_its_sensor(cli):
    x = faint_hums()
    trained = cli("train", "taught.csv", *WINDOWS, "--counts-per-unit", 100, "--test", "later.csv", "--json")
    model = load("model.elm")
    on_device = model.head.decide(quantize(model).outputs(x))
    accuracy = np.mean(on_device == np.repeat(["slow", "fast"], 50))
    assert accuracy > 0.95
    assert answers(cli("predict", "model.elm", "later.csv")).tolist() == on_device.tolist()
    figures = json.loads(cli("evaluate", "model.elm", "later.csv", "--steady", "--json").stdout)
    assert figures["accuracy"] == json.loads(trained.stdout)["test"]["accuracy"] == accuracy
    assert figures["steady"]["label_changes_alone"] == np.sum(on_device[1:] != on_device[:-1])


def test_a_window_detector_is_scored_from_counts(cli):
    x = faint_hums()
    write("healthy.csv", 0.1 * hum(12_800))
    cli("train", "healthy.csv", "--task", "anomaly", *WINDOWS, "--counts-per-unit", 40)
    write("later.csv", x.ravel())
    on_device = quantize(load("model.elm")).outputs(x)[:, 0]
    np.testing.assert_allclose(answers(cli("predict", "model.elm", "later.csv"), "score"), on_device, rtol=1e-6)


def test_intervals_are_checked_against_the_answers_from_counts(cli):
    level = np.repeat(np.random.default_rng(0).uniform(0.05, 0.2, 200), 64)
    write("log.csv", x := level * hum(len(level)), level)
    cli("train", "log.csv", "--target", "y", "--task", "regress", *WINDOWS, "--counts-per-unit", 16)
    found = json.loads(cli("evaluate", "model.elm", "log.csv", "--interval", 0.9, "--json").stdout)["interval"]
    model = load("model.elm")
    low, high = model.intervals.around(quantize(model).outputs(x.reshape(-1, 64)), 0.9)
    assert found["coverage"] == np.mean((low[:, 0] <= level[::64]) & (level[::64] <= high[:, 0])) > 0.8


def test_a_tiny_false_alarm_rate_keeps_its_digits(cli):
    write("healthy.csv", normal_rows(600))
    cli("train", "healthy.csv", "--task", "anomaly", "--effort", "fast", "--false-alarm-rate", 0.00001)
    assert "for 0.0010% false alarms" in said(cli("info", "model.elm"))


def test_a_detector_obeys_the_activation_that_it_is_given(cli):
    write("healthy.csv", normal_rows(600, 8))
    cli("train", "healthy.csv", "--task", "anomaly", "--hidden", 8, "--activation", "sin")
    assert load("model.elm").activation.runs == (("sin", 8),)


def test_every_fault_of_a_rare_class_is_held_out_and_counted(cli):
    x, faulty = normal_rows(10_000), np.arange(10_000) % 1000 == 0
    x[faulty, 0] += 5
    write("train.csv", x, np.where(faulty, "fault", "ok"))
    found = re.search(r'found (\d+) of 10 "fault"', said(cli("train", "train.csv", *QUICK, "--balanced")))
    assert found and int(found[1]) >= 8


def in_range(folder, model, precision, rows):
    values = ", ".join(f"{value:.9e}f" for value in np.ravel(rows))
    main = f"""
#include <stdio.h>
#include "pump.h"
static const float x[] = {{{values}}};
int main(void)
{{
    for (int i = 0; i < {len(rows)}; i++) printf("%d", pump_in_range(x + i * PUMP_N_INPUTS));
    return 0;
}}
"""
    program = compile_c(folder, {"pump.h": to_c_header(model, "pump", precision), "main.c": main})
    return [digit == "1" for digit in subprocess.run([program], capture_output=True, text=True, check=True).stdout]


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_the_header_lists_each_range_and_in_range_tests_it_as_python_does(cli, tmp_path, precision):
    x = normal_rows(3000) * [1, 100, 1, 1]
    write("train.csv", x, 2.5 * x[:, 0])
    cli("train", "train.csv", *QUICK, "--keep", "s0")
    model, rows = load("model.elm"), np.vstack([x[:1], [30, 0, 0, 0], 2 * x[:99], 8 * x[:99]])
    assert f"s1, {x[:, 1].min():.7g} to {x[:, 1].max():.7g} in training" in to_c_header(model, "pump", precision)
    found = in_range(tmp_path, model, precision, rows)
    saturated = (np.abs(quantize(model).quantize(rows)) == 32767).any(axis=1) & (precision == "int")
    assert found[:2] == [True, False] and found == (~far_outside(model, rows).any(axis=1) & ~saturated).tolist()


def test_an_offset_that_float32_blurs_is_named_by_export_and_predict_answers_as_the_device(cli):
    x = normal_rows(900, 1)
    write("offset.csv", 5e7 + 3 * x, np.where(x[:, 0] > 0.2, "high", "low"))
    cli("train", "offset.csv", *QUICK)
    assert 'few values in the range of "s0"' in said(cli("export", "--onnx"))
    model, held = load("model.elm"), (5e7 + 3 * x).astype(np.float32)
    assert answers(cli("predict", "model.elm", "offset.csv")).tolist() == model.predict(held).tolist()
    assert (model.predict(held) != model.predict(5e7 + 3 * x)).any()


def test_a_false_alarm_rate_that_validation_misses_is_warned_of(cli):
    x = normal_rows(1500)
    x[:300] *= 3
    pd.DataFrame(x).add_prefix("s").assign(pump=np.arange(1500) // 300).to_csv("healthy.csv", index=False)
    options = ("--task", "anomaly", "--effort", "fast")
    assert "where 1.00% were asked for" in said(cli("train", "healthy.csv", *options, "--group", "pump"))
    write("steady.csv", normal_rows(1500))
    assert "asked for" not in said(cli("train", "steady.csv", *options))


def test_neurons_other_than_those_named_are_pointed_out(cli):
    write("healthy.csv", normal_rows(600, 3) @ np.triu(np.ones((3, 3))))
    named = ("--hidden", 16, "--activation", "tanh")
    result = cli("train", "healthy.csv", "--task", "anomaly", *named)
    assert (load("model.elm").activation.runs == (("tanh", 16),)) != ("not quite what --hidden" in said(result))
