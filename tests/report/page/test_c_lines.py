"""The report's C lines are compiled as they stand, and run on samples beside Python."""

import html
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from edgeelm import Steady
from edgeelm.export import to_c_header
from edgeelm.quantize import in_precision, quantize
from edgeelm.report.page import write_report
from edgeelm.runtime.steady import STATUS, is_monitored
from tests import machines
from tests.report.page.support import sized_for_a_chip
from tests.support import need

# What the lines leave to their reader. Each decision is printed on a line of its own.
READERS_PART = r"""
#include <stdio.h>
#include <string.h>
static const READING latest[] = {CONTEXT};
void sensor_fault(void) { puts("sensor fault"); }
void show(const char *text) { puts(text); }
void set_alarm(int is_on) { printf("%d\n", is_on); }
void show_cause(const char *name) { printf("%s: ", name); }
void read_context(READING context[]) { memcpy(context, latest, sizeof latest); }
void trend(int severity) { (void)severity; }
void use(const float y[]) { printf("%.9g\n", (double)y[0]); }

int main(void)
{
    READING sample[N_CHANNELS];
    START;
    while (fread(sample, sizeof sample, 1, stdin) == 1) { FEED; }
    return 0;
}
"""


def c_lines(page):
    return html.unescape(re.search(r'<pre id="c">(.*?)</pre>', page, re.DOTALL)[1])


def run(lines, samples, folder, context=(0,)):
    need("gcc")
    macros = {
        "READING": "int16_t" if samples.dtype == np.int16 else "float",
        "N_CHANNELS": samples.shape[1],
        "CONTEXT": ",".join(map(str, context)),
        "START": "at_start()" if "at_start" in lines else "",
        "FEED": "on_sample(sample); on_idle()" if "on_sample" in lines else "on_reading(sample)",
    }
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", *(f"-D{name}={text}" for name, text in macros.items())]
    command = ["gcc", *flags, "-xc", f"-I{folder}", "-", "-o", folder / "run", "-lm"]
    subprocess.run(command, input=lines + READERS_PART, encoding="utf-8", check=True)
    done = subprocess.run([folder / "run"], input=samples.tobytes(), capture_output=True, check=True)
    return done.stdout.decode().splitlines()


def samples_and_windows(case):
    inputs = case.model.inputs
    samples = pd.read_csv(case.test)[[column.name for column in inputs.columns]].to_numpy(np.float32)
    starts = range(0, len(samples) - inputs.window + 1, inputs.hop)
    return samples, np.array([samples[start : start + inputs.window].ravel() for start in starts])


def decisions_in_words(model, results):
    labels = model.head.texts if model.task == "classify" else ["0", "1"]
    return [STATUS.get(result) or labels[result] for result in results.tolist()]


@pytest.mark.parametrize("learns", [False, True])
def test_they_give_the_answers_of_python(made, kind, learns, tmp_path):
    case = made(kind, learns)
    model, lines = case.model, c_lines(case.page)
    assert ("pump_learn" in lines) == learns
    to_c_header(model, path=tmp_path / "pump.h")
    samples, windows = samples_and_windows(case)
    printed = run(lines, samples, tmp_path)
    if model.task in ("regress", "forecast"):
        np.testing.assert_allclose(np.array(printed, float), model.outputs(windows)[:, 0], rtol=1e-3, atol=1e-3)
    else:
        results = Steady(model).step(windows) if is_monitored(model) else model.outputs(windows).argmax(axis=1)
        assert printed == decisions_in_words(model, results) and len(set(printed)) > 1


@pytest.mark.parametrize("learns", [False, True])
@pytest.mark.parametrize("name", ["windows", "detector"])
def test_those_of_an_integer_model_take_counts(made, name, learns, tmp_path):
    case = made(name, learns)
    model = sized_for_a_chip(case.model)
    write_report(model, tmp_path / "r.html", name="pump", quick=True)
    to_c_header(model, precision="int", path=tmp_path / "pump.h")
    samples, windows = samples_and_windows(case)
    lines = c_lines((tmp_path / "r.html").read_text("utf-8"))
    assert ("pump_learn" in lines) == learns
    printed = run(lines, quantize(model.frozen()).front.scale.apply(samples).astype(np.int16), tmp_path)
    assert printed == decisions_in_words(model, Steady(in_precision(model, "int")).step(windows))


@pytest.mark.filterwarnings("ignore:There are only")
@pytest.mark.parametrize("in_counts", [False, True])
def test_those_of_a_model_with_orders_take_its_context_and_name_the_cause(in_counts, tmp_path):
    model, rng = machines.model("detector"), np.random.default_rng(0)
    model, precision = (sized_for_a_chip(model), "int") if in_counts else (model, "float32")
    write_report(model, tmp_path / "r.html", name="pump", quick=True)
    to_c_header(model, precision=precision, path=tmp_path / "pump.h")
    signal = np.concatenate([machines.vibration(fault, 1800, rng, 8 * machines.WINDOW) for fault in ("", "outer")])
    windows = np.lib.stride_tricks.sliding_window_view(signal, model.inputs.window)[:: model.inputs.hop]
    samples, context = signal[:, None].astype(np.float32), np.array([1800.0, 50.0])
    results = Steady(in_precision(model, precision)).step((windows, context))
    if in_counts:
        scale = quantize(model).front.scale
        samples, context = scale.of_samples.apply(samples).astype(np.int16), scale.context.apply(context)
    printed = run(c_lines((tmp_path / "r.html").read_text("utf-8")), samples, tmp_path, context.tolist())
    assert [line[-1] for line in printed] == decisions_in_words(model, results)
    assert (printed[0], printed[-1]) == ("0", "outer: 1")


def test_the_interrupt_only_queues_and_the_readers_functions_are_declared_as_such(made):
    lines = c_lines(made("detector").page)
    interrupt = re.search(r"void on_sample\(.*?\n}", lines, re.DOTALL)[0]
    assert re.findall(r"pump_\w+(?=\()", interrupt) == ["pump_put"]
    declared = re.findall(r"void (\w+)\(", re.search(r"YOUR FUNCTIONS.*?\n\n", lines, re.DOTALL)[0])
    assert set(declared) == {"sensor_fault", "show", "set_alarm", "trend"}
