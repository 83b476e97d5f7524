"""`export --c-library`: one copy of the weights for every file and language, and scratch that the caller lends."""

import re
import subprocess

import numpy as np
import pytest

from edgeelm.export.c import to_c_library
from edgeelm.export.c.header import Header
from edgeelm.firmware.project import run_program
from edgeelm.quantize import quantize
from tests.export.c.compiled import SANITIZE, STRICT, compile_c
from tests.export.c.kinds import CASES, model_of
from tests.service import case
from tests.signals import counting_model
from tests.support import blocks, need, random_model

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")

CALLER = """
#include "pump.h"
%s int %s(void)
{
    const float x[PUMP_N_INPUTS] = {1.0f, 2.0f, 3.0f, 4.0f, 5.0f};
    float y[PUMP_N_OUTPUTS];
    return pump_selftest() == 0 ? pump_predict(x, y) : -1;
}
"""
MAIN = """
#include <stdio.h>
int first(void), second(void), from_cpp(void);
int main(void) { return printf("%d %d %d", first(), second(), from_cpp()) < 0; }
"""
LENT = """
#include "board.h"
#include "pump.h"
pump_scratch *pump_lend_scratch(void) { static pump_scratch scratch; return &scratch; }
static int call(const void *x, void *y) { return pump_predict_i16(x, y); }
int main(void)
{
    static int16_t x[PUMP_N_INPUTS];
    int32_t y[PUMP_N_INT_OUTPUTS];
    board_report_int("failed", pump_selftest_i16(x));
    board_measure("predict", call, x, y);
    return 0;
}
"""


def library(model, precision="float32", **options):
    return dict(zip(["pump.h", "pump.c"], to_c_library(model, "pump", precision, **options), strict=True))


def build(folder, files, *commands):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for command in commands:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_c_files_and_cpp_share_one_copy_of_the_weights(tmp_path):
    need("gcc", "g++")
    model = random_model(5, (("relu", 40),))
    files = {f"{name}.c": CALLER % ("", name) for name in ("first", "second")}
    files |= library(model, "int") | {"main.c": MAIN, "third.cpp": CALLER % ('extern "C"', "from_cpp")}
    printed = build(
        tmp_path,
        files,
        ["gcc", "-std=c99", *STRICT, "-O1", "-c", "pump.c", "first.c", "second.c", "main.c"],
        ["g++", "-std=c++11", *STRICT, "third.cpp", "pump.o", "first.o", "second.o", "main.o", "-o", "out"],
        ["./out"],
    )
    integer = quantize(model)
    assert printed.split() == [str(integer.outputs([[1, 2, 3, 4, 5]]).argmax())] * 3
    weights = next(each for each in Header(model, "int").constants if each.name == "elm_W")
    assert (tmp_path / "out").read_bytes().count(weights.values.astype(np.uint8).tobytes()) == 1


def test_the_rust_in_the_manual_links_and_gives_the_models_answer(tmp_path):
    need("gcc", "rustc")
    model = random_model(2)
    printed = build(
        tmp_path,
        library(model) | {"main.rs": blocks("c-library.md", "rust")[0]},
        ["gcc", "-O2", "-c", "pump.c"],
        ["ar", "rcs", "libpump.a", "pump.o"],
        ["rustc", "--edition=2021", "main.rs", "-L.", "-lstatic=pump"],
        ["./main"],
    )
    assert printed.strip() == model.predict([[50.0, 2.0]])[0]


@pytest.mark.parametrize(("kind", "precision"), CASES)
def test_every_kind_has_a_short_header_and_compiles_with_lent_scratch(tmp_path, kind, precision):
    need("gcc")
    for loadable in (False, True):
        files = library(model_of(kind), precision, loadable=loadable)
        assert files["pump.h"].count("\n") < 300
        assert not re.search("^static", files["pump.h"], re.MULTILINE)
        build(tmp_path, files, ["gcc", "-std=c99", *STRICT, "-DPUMP_LENT_SCRATCH", "-fsyntax-only", "pump.c"])


def test_a_setting_that_one_file_defines_for_itself_is_refused(tmp_path):
    need("gcc")
    files = library(case("windows detector")[0]) | {"own.c": '#define PUMP_QUEUE_SAMPLES 5\n#include "pump.h"\n'}
    with pytest.raises(AssertionError, match="whole project"):
        build(tmp_path, files, ["gcc", "-fsyntax-only", "own.c"])
    build(tmp_path, {}, ["gcc", "-fsyntax-only", "-DPUMP_MONITOR_ALARM=300", "-DPUMP_SHARED_SETTINGS", "pump.c"])


def test_the_files_of_two_exports_are_not_mixed(tmp_path):
    need("gcc")
    files = library(random_model(seed=1)) | {"pump.h": library(random_model(seed=2))["pump.h"]}
    with pytest.raises(AssertionError, match="another export"):
        build(tmp_path, files, ["gcc", "-fsyntax-only", "pump.c"])


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_lent_scratch_gives_the_same_answers_within_its_bounds(tmp_path, precision):
    main = """
    #include "pump.h"
    static int calls;
    pump_scratch *pump_lend_scratch(void) { static pump_scratch scratch; calls++; return &scratch; }
    int main(void) { static float x[PUMP_N_INPUTS]; return pump_selftest() || pump_selftest_in(x) || !calls; }
    """
    files = library(model_of("every family"), precision) | {"main.c": main}
    subprocess.run([compile_c(tmp_path, files, [*SANITIZE, "-O0", "-DPUMP_LENT_SCRATCH"])], check=True)


@pytest.mark.parametrize("kind", ["orders", "orders among others"])
def test_a_window_that_is_reduced_for_its_orders_lies_in_lent_scratch_too(tmp_path, kind):
    main = """
    #include "pump.h"
    static pump_scratch scratch;
    pump_scratch *pump_lend_scratch(void) { return &scratch; }
    int main(void) { return pump_selftest() || scratch.of_elm_part[0].squares == 0; }
    """
    files = library(model_of(kind), "int") | {"main.c": main}
    subprocess.run([compile_c(tmp_path, files, [*SANITIZE, "-O0", "-DPUMP_LENT_SCRATCH"])], check=True)


def test_with_lent_scratch_a_long_window_fits_the_stack_of_a_pico():
    need("arm-none-eabi-gcc", "qemu-system-arm")
    files = library(counting_model(2048, 1, "stats,bands,envelope"), "int") | {"main.c": LENT}
    runs = [run_program("cortex-m0", files, flags) for flags in ("", "-DPUMP_LENT_SCRATCH")]
    assert not any(run.array("failed", np.int32).any() for run in runs)
    on_the_stack, lent = (run.cost("predict").stack for run in runs)
    assert on_the_stack > 4096 and lent < 1024
