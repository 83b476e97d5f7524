import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmError, load
from edgeelm.export import to_c_header
from edgeelm.export.c import avr_obstacle, c_prefix, constant_bytes
from edgeelm.export.c.text import float_literal
from edgeelm.model import Classify, Column, Inputs
from tests.export.c.compiled import STRICT, compile_c, model_for, table_model
from tests.support import need, random_model

HOSTILE = [
    "inner race",
    "外圈故障",
    'a"b*/',
    "01",
    "/* x",
    "??/",
    "end\\",
    "two\nlines",
    "%s{{ x }}",
    "elm_W",
    "\u202e1",
]
PRINT_LABELS = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    for (int k = -1; k <= M_N_CLASSES; k++) printf("%s%c", m_label(k), 0);
    return 0;
}
"""
CALL_ALL = """
#include "m.h"
int call(const float *x, float *y) { return m_predict(x, y) + m_selftest(); }
"""
PREDICT = '#include "m.h"\nint call(const float *x, float *y) { return m_predict(x, y); }\n'
M4F = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
M55 = "-mcpu=cortex-m55 -mfloat-abi=hard"
PRECISIONS = ["float32", "int"]


def assert_labels_come_back(folder, labels):
    inputs = Inputs(tuple(Column(str(label), (str(label),)) for label in labels))
    model = replace(random_model(len(labels), n_outputs=len(labels)), head=Classify(tuple(labels)), inputs=inputs)
    program = compile_c(folder, {"m.h": to_c_header(model, "m"), "main.c": PRINT_LABELS}, ["-O0"])
    printed = subprocess.run([program], capture_output=True, check=True).stdout.decode().split("\0")
    assert printed == ["", *map(str, labels), "", ""]


def sections(image, tool_prefix):
    listing = subprocess.run([f"{tool_prefix}size", "-A", image], capture_output=True, text=True, check=True).stdout
    return {name: int(size) for name, size in re.findall(r"^(\.\S+) +(\d+)", listing, re.MULTILINE)}


@pytest.mark.parametrize("labels", [HOSTILE, [3, 7, 42]])
def test_labels_and_names_stay_text(tmp_path, labels):
    assert_labels_come_back(tmp_path, labels)


@settings(max_examples=8)
@given(st.lists(st.text('*/?\\"\n\r é_elm0', max_size=150), min_size=2, max_size=12, unique=True))
def test_any_text_stays_text(tmp_path_factory, labels):
    assert_labels_come_back(tmp_path_factory.mktemp("c"), labels)


@pytest.mark.parametrize(
    ("text", "prefix"),
    [("2nd pump-v1", "model_2nd_pump_v1"), ("Pump", "Pump"), ("__a__b", "a_b"), ("Kühler", "Kuhler"), ("泵", "model")],
)
def test_any_name_gives_a_valid_prefix(text, prefix):
    assert c_prefix(text) == prefix == c_prefix(prefix)


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_constants_round_trip(value):
    literal = float_literal(value)
    assert re.fullmatch(r"-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)f", literal)
    assert np.float32(float(literal[:-1])) == value


def test_two_models_in_two_files_link_and_a_header_can_be_included_twice(tmp_path):
    includes = '#include "a.h"\n#include "b.h"\n#include "a.h"\n#include "c.h"\n'
    sources = {
        "a.h": to_c_header(table_model(), "pump"),
        "b.h": to_c_header(table_model(), "FAN", "int"),
        "c.h": to_c_header(model_for("anomaly"), "elm"),
        "one.c": includes + "int other(void) { return pump_selftest() + FAN_selftest(); }",
        "two.c": includes + "int other(void);\nint main(void) { return other() + pump_selftest() + elm_selftest(); }",
    }
    assert subprocess.run([compile_c(tmp_path, sources, ["-O0"])]).returncode == 0


def test_two_different_models_under_one_name_do_not_compile(tmp_path):
    sources = {f"{seed}.h": to_c_header(random_model(seed=seed)) for seed in (0, 1)}
    with pytest.raises(AssertionError, match="redefin"):
        compile_c(tmp_path, sources | {"main.c": '#include "0.h"\n#include "1.h"\n'}, ["-c"])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_same_model_gives_the_same_bytes(tmp_path, precision):
    table_model().save(tmp_path / "m.elm")
    to_c_header(load(tmp_path / "m.elm"), "model", precision, path=tmp_path / "m.h")
    assert (tmp_path / "m.h").read_text("utf-8") == to_c_header(table_model(), precision=precision)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_selftest_notices_a_changed_constant(tmp_path, precision):
    header, count = re.subn(
        r"(m_intercept\[.*= \{\s+)\S+,", r"\g<1>9000000,", to_c_header(table_model(), "m", precision)
    )
    main = '#include "m.h"\nint main(void) { return m_selftest(); }'
    assert count == 1 and subprocess.run([compile_c(tmp_path, {"m.h": header, "main.c": main})]).returncode == 1


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("compiler", "flags", "task"),
    [
        ("avr-gcc", "-mmcu=atmega328p -Os", "table"),
        ("avr-gcc", "-mmcu=atmega328p -O2", "recursive"),
        ("avr-g++", "-mmcu=atmega328p -Os", "anomaly"),
        ("arm-none-eabi-gcc", f"{M4F} -O3", "anomaly"),
        ("arm-none-eabi-g++", f"{M4F} -O2", "classify"),
        ("arm-none-eabi-gcc", "-mcpu=cortex-m0 -mthumb -O0", "table"),
        ("clang", f"--target=arm-none-eabi {M4F} -O2 -isystem /usr/include/newlib", "regress"),
        ("arm-none-eabi-g++", f"{M55} -Os", "classify"),
        ("clang", f"--target=arm-none-eabi {M55} -O2 -isystem /usr/include/newlib", "anomaly"),
        ("clang", "--target=arm-none-eabi -mcpu=cortex-m0 -O2 -isystem /usr/include/newlib", "regress"),
    ],
)
def test_cross_compilers_give_no_warning_and_need_no_doubles(tmp_path, compiler, flags, task, precision):
    need("arm-none-eabi-gcc")
    files = {"m.h": to_c_header(model_for(task), "m", precision), "call.c": CALL_ALL}
    assert b"__aeabi_d" not in compile_c(tmp_path, files, ["-c", *flags.split()], compiler).read_bytes()


@pytest.mark.parametrize("precision", PRECISIONS)
def test_on_avr_constants_take_no_ram_and_are_counted_exactly(tmp_path, precision):
    model = random_model(64, (("relu", 12), ("tanh", 8)), task="regress")
    files = {"m.h": to_c_header(model, "m", precision), "call.c": PREDICT}
    found = sections(compile_c(tmp_path, files, ["-c", "-Os", "-mmcu=atmega328p"], "avr-gcc"), "avr-")
    assert not any(size for name, size in found.items() if name.startswith((".data", ".bss", ".rodata")))
    # Equality also shows that the selftest's rows are left out.
    assert found[".progmem.data"] == constant_bytes(model, precision)


def test_an_array_too_large_for_avr_is_refused_with_the_sizes(tmp_path):
    need("avr-gcc")
    model = random_model(100, (("relu", 100),))
    assert "40,000 bytes" in avr_obstacle(model) and avr_obstacle(model, "int") is None
    to_c_header(model, "model", path=tmp_path / "m.h")
    command = ["avr-gcc", "-mmcu=atmega2560", *STRICT, "-fsyntax-only", "-xc", tmp_path / "m.h"]
    assert avr_obstacle(model) in subprocess.run(command, capture_output=True, text=True).stderr


def test_an_unknown_precision_is_refused():
    with pytest.raises(EdgeElmError, match="float32 or int"):
        to_c_header(random_model(), precision="int8")
