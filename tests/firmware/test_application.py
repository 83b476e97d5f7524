"""What a window model's generated application and self-tests ask of the stack."""

import subprocess
from dataclasses import replace

import pytest

from edgeelm.errors import EdgeElmWarning
from edgeelm.export import to_c_header
from edgeelm.export.examples import example_for
from edgeelm.firmware import build_firmware
from tests.export.c.compiled import compile_c, recursive_forecaster
from tests.firmware.installed import installed
from tests.learning import made_learnable
from tests.signals import from_wav, window_model
from tests.support import random_model

A_LITTLE = 128


@pytest.mark.parametrize(("name", "precision"), [("cortex-m4f", "float32"), ("cortex-m0", "int")])
def test_no_window_is_put_on_the_stack(name, precision, tmp_path):
    model = from_wav(window_model(256, 3, "stats,bands"))
    firmware = build_firmware(model, installed(name), precision, tmp_path)
    calls, most = firmware.calls, firmware.calls["predict"].stack + A_LITTLE
    assert firmware.parity.passed and calls["selftest"].ram <= most and calls["selftest_in"].ram <= most
    assert calls["selftest_in"].flash < calls["predict"].flash + model.n_inputs * 2, "it stores no window"
    subprocess.run(["make", "-s", "application.elf"], cwd=tmp_path, check=True)
    frames = dict(line.split(":")[-1].split()[:2] for line in (tmp_path / "application.su").read_text().splitlines())
    assert max(map(int, frames.values())) < min(most, 2 * model.n_inputs) and most < 4 * model.n_inputs


def test_a_selftest_that_an_avr_cannot_run_is_left_out_and_the_folder_still_builds(tmp_path, monkeypatch):
    monkeypatch.setattr("edgeelm.firmware.emulation.HARNESS_RAM", 1900)
    with pytest.warns(EdgeElmWarning, match=r"model_selftest(_in)? was not run.*of RAM"):
        model = replace(window_model(64, 1, "stats"), monitored=False)
        firmware = build_firmware(model, installed("atmega328p"), directory=tmp_path)
    assert firmware.parity.passed and "selftest" not in firmware.calls
    subprocess.run(["make", "-s"], cwd=tmp_path, check=True)


def test_on_avr_the_window_on_the_stack_is_reported():
    calls = build_firmware(window_model(200, 1, "stats"), installed("atmega328p")).calls
    assert calls["selftest_in"].stack <= calls["predict"].stack + A_LITTLE < 800 < calls["selftest"].stack


def test_the_application_divides_counts_and_predicts_once_a_hop(tmp_path):
    model = from_wav(window_model(16, 2, "stats", hop=4))
    source = example_for(model, "application.c", "m", in_counts=False)
    for old, new in {
        "reading adc;": "reading adc = 8192;",
        "wait_for_reading(void)\n{": "wait_for_reading(void)\n{ static int n; if (n++ == 24) exit(0); on_sample();",
        "actuator = actuator +": 'printf("%g ", (double)queue.stream.x[31]); actuator = actuator +',
    }.items():
        source = source.replace(old, new)
    files = {"m.h": to_c_header(model, "m"), "main.c": "#include <stdio.h>\n#include <stdlib.h>\n" + source}
    assert subprocess.check_output([compile_c(tmp_path, files)], text=True).split() == ["0.25"] * 3


@pytest.mark.parametrize("model", [random_model(), recursive_forecaster(), from_wav(window_model(16, 2, "stats"))])
def test_each_application_holds_only_its_own_kind_of_input(model, tmp_path):
    learner = made_learnable(model, model.examples.x, model.examples.y) if model.task == "classify" else model
    names = ["application.c", *["../learning/learning_application.c"] * (learner is not model)]
    slots = example_for(learner, "../learning/two_slots.h", "m", in_counts=False)
    files = {"m.h": to_c_header(learner, "m"), "two_slots.h": slots}
    for source in (example_for(learner, name, "m", in_counts=False) for name in names):
        assert ("m_take(" in source) == (model.inputs.source != "table") and "#ifdef" not in source
        assert ("/ M_FULL_SCALE" in source) == bool(model.inputs.full_scale)
        compile_c(tmp_path, files | {"main.c": source}, ["-c", "-DSLOT_PAGE=256u"])


@pytest.mark.parametrize("task", ["classify", "anomaly"])
def test_the_application_explains_only_its_own_kind_of_decision(task):
    source = example_for(random_model(task=task), "application.c", "m", in_counts=False)
    assert ("index of the class" in source) == (task == "classify")
    assert ("1 while the alarm is raised" in source) == (task == "anomaly")
