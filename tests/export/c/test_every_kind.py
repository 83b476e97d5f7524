"""Pieces that are each sound can clash in one header, and only on the processors whose kernels meet them."""

import re
from collections import defaultdict
from functools import cache
from itertools import combinations

import pytest

from edgeelm.export import c, to_c_header
from edgeelm.files import shipped
from edgeelm.jobs.blank import blank
from tests.export.c.compiled import TASKS, compile_c, model_for
from tests.export.models import linear_model
from tests.learning import World, made_learnable
from tests.signals import EVERY_FAMILY, counting_model, from_wav, window_model
from tests.support import need, random_model

ARM = "arm-none-eabi-gcc -mthumb"
CLANG_FOR_ARM = "clang --target=thumbv6m-none-eabi -isystem /usr/include/newlib"
VARIANTS = {
    "portable": "gcc -DM_PORTABLE",
    "vectors": "gcc",
    "fast-math": "clang -ffast-math",
    "c++": "g++ -DM_PORTABLE",
    "cortex-m4f": f"{ARM} -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "cortex-m55": f"{ARM} -mcpu=cortex-m55 -mfloat-abi=hard",
    "cortex-m0": f"{ARM} -mcpu=cortex-m0",
    "rv32imc": "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 --specs=picolibc.specs",
    "aarch64": "aarch64-linux-gnu-gcc",
    "avr": "avr-gcc -mmcu=atmega328p",
}
DEFINITION = re.compile(
    r"^#define ((?:ELM|elm)_\w+)|"
    r"^(?:ELM_[A-Z]+|static|typedef) [^(=;]*?\b(elm_\w+) ?(?:[\[;]|\((?!.*\);$))|"  # a prototype defines nothing
    r"^\} (elm_\w+);",
    re.MULTILINE,
)
# Files that never meet: a header has one precision, and the preprocessor picks one kernel of a kind.
ALTERNATIVES = [
    (r"float_.*|heads\.j2", r"int_.*"),
    (r"linear\.j2", r"float_.*|int_network.*"),
    (r"float_(blocked|helium)\.h", r"float_(helium|vector)\.h"),
    (r"int_sums_(avr|thumb1|helium)\.h", r"int_sums_.*"),
    (r"int_sums_arm_dsp\.h", r"int_sums_portable\.h"),
    (r"window_helium\.h", r"window_signal\.j2"),
    (r"int_sums_neon\.h", r"int_sums_unrolled\.h"),
    (r"int_network_helium\.h", r"int_(network|readout)\.h"),
    (r"learning\.j2", r"learn_classes\.h"),  # the second stands in for one branch of the first
]


@cache
def headers():
    frozen = [
        *map(model_for, TASKS),
        random_model(40, (("relu", 70),), 14),
        linear_model(9, 2),
        linear_model(9, 5),
        window_model(40, 4, "counts", share=0.2),
        *(window_model(32, 1, family) for family in EVERY_FAMILY.split(",")),
        *(from_wav(window_model(100, 2, task=task)) for task in ("classify", "regress", "anomaly")),
    ]
    learnable = [World(task).model(forgetting=f) for task in ("classify", "regress", "anomaly") for f in (1, 0.99)]
    for model in (model_for("table"), model_for("forecast"), *frozen[-3:]):
        learnable.append(made_learnable(model, model.examples.x, model.examples.y, forgetting=0.99))
    kinds = [*((model, p) for model in frozen for p in ("float32", "int")), *((m, "float32") for m in learnable)]
    kinds += [(model, "int") for model in (*learnable[-3:], blank(2, window=32))]
    return [to_c_header(model, f"m{i}", precision) for i, (model, precision) in enumerate(kinds)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_kind_of_header_compiles_with_every_kernel(variant, tmp_path):
    compiler, *flags = VARIANTS[variant].split()
    files = {f"m{i}.h": text for i, text in enumerate(headers())}
    flags += [f"-DM{i}_PORTABLE" for i in range(len(files))] * ("-DM_PORTABLE" in flags)
    files["all.c"] = "".join(f'#include "{name}"\n' for name in files)
    compile_c(tmp_path, files, ["-O2", "-c", *flags], compiler)


@cache
def with_assembly():
    """Return loadable headers that between them hold all the assembly for Cortex-M0, with its longest loops."""
    orders = blank(1, window=32768, sample_rate=48000, rpm=600, orders="outer=3.585", precision="int")
    hums = blank(1, window=8192, sample_rate=16000, rpm=1500, orders="outer=3.585,unbalance=1", precision="int")
    models = {"every": counting_model(256, 2, share=0.15), "orders": orders, "hums": hums}
    return {f"{name}.h": c.to_c_header(model, name, "int", loadable=True) for name, model in models.items()}


@pytest.mark.parametrize("command", [f"{ARM} -O1", f"{ARM} -O2", f"{ARM} -Os", f"{CLANG_FOR_ARM} -O2"])
def test_the_assembly_for_cortex_m0_builds_at_each_level(command, tmp_path):
    """The test above calls nothing, so its compilers never look for registers or measure a branch. Arduino uses -Os."""
    need("arm-none-eabi-gcc")
    main = """
    #include "every.h"
    #include "hums.h"
    #include "orders.h"
    int predict(const every_model *m, const int16_t *x, int32_t *y) { return every_predict_i16(m, x, y); }
    int take_hums(hums_queue *q) { return hums_take_i16(NULL, q, q->stream.x); }
    int take(orders_queue *q) { return orders_take_i16(NULL, q, q->stream.x); }
    """
    compiler, *flags = command.split()
    compile_c(tmp_path, with_assembly() | {"main.c": main + "\n"}, ["-c", "-mcpu=cortex-m0", *flags], compiler)


def exclude(first, second):
    return any(re.fullmatch(a, first) and re.fullmatch(b, second) for a, b in ALTERNATIVES)


def test_no_two_pieces_that_can_meet_define_one_name():
    homes = defaultdict(set)
    for path in [*shipped("export").glob("kernels/*"), *shipped("export").glob("templates/**/*.j2")]:
        for found in DEFINITION.finditer(path.read_text("utf-8")):
            homes[found[found.lastindex]].add(path.name)
    assert {"ELM_LANES", "elm_predict", "elm_complex", "elm_fft"} <= homes.keys()
    pairs = [(name, *pair) for name, files in homes.items() for pair in combinations(files, 2)]
    assert [(name, a, b) for name, a, b in pairs if not (exclude(a, b) or exclude(b, a))] == []
