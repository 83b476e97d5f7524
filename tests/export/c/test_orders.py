"""Context and orders in C: the same answers as Python's, and a window that is reduced as its samples arrive."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgeelm import EdgeElmWarning, export_model
from edgeelm.export import to_c_header
from edgeelm.files import shipped
from edgeelm.firmware import build_firmware
from edgeelm.firmware.project import run_program
from edgeelm.harness.c_protocol import Reports
from edgeelm.harness.checking import HeaderFile
from edgeelm.harness.parity import compare
from edgeelm.harness.reference import Reference
from edgeelm.jobs.blank import blank
from edgeelm.model.sensors import STOPPED, measure
from edgeelm.quantize import in_precision, on_counts
from edgeelm.runtime.causes import causes, orders_of
from edgeelm.runtime.steady import Steady
from edgeelm.scoring.answers import Wanted, answer_columns
from edgeelm.scoring.device import DeviceModel
from tests import machines
from tests.export.c.compiled import SANITIZE, STRICT, compile_c
from tests.firmware.installed import installed
from tests.support import blocks, need

# Channels, window, hop, rate and orders. Between them they take every branch of the reduction.
LAYOUTS = {
    "whole rounds": (1, 8192, 2048, 16000, "outer=3.585,inner=5.415"),
    "both lines": (1, 2048, 2048, 8000, machines.ORDERS),
    "two channels": (2, 2048, 2500, 8000, "outer=3.585,inner=5.415"),
    "odd blocks": (1, 3200, 1200, 9000, "outer=3.585"),
    "hums alone": (2, 1024, 512, 4000, "unbalance=1"),
}
LOSS_AT = 301

DECIDING = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static float row[M_N_INPUTS + M_N_CONTEXT];
    static m_monitor monitor;
    const float *const context = &row[M_N_INPUTS];
    m_why why;
    while (fread(row, sizeof row, 1, stdin)) {
        const int decision = m_monitor_step(&monitor, row, context);
        m_monitor_why(&monitor, &why);
        if (decision != M_BAD_INPUT && why.cause != (decision == M_STOPPED ? -1 : m_cause(row, context))) return 1;
        printf("%d,%d,%s\\n", decision, m_in_range(row, context), m_cause_name(m_cause(row, context)));
    }
    return 0;
}
"""


@pytest.mark.parametrize("precision", ["float32", "int"])
@pytest.mark.parametrize("kind", machines.KINDS)
def test_every_kind_agrees_with_python(kind, precision, monkeypatch):
    need("gcc")
    monkeypatch.setenv("CFLAGS", "-O0 -std=c99 " + " ".join(STRICT))
    model = machines.model(kind)
    reference = Reference.of(model, precision, 8)
    exported = HeaderFile(Path("m.h"), to_c_header(model, "m", precision).encode())
    assert compare(reference, exported.answer(reference)).passed


@pytest.mark.parametrize("precision", ["float32", "int"])
@pytest.mark.parametrize("kind", ["classifier", "detector"])
def test_the_monitor_gives_the_cause_and_context_is_checked(kind, precision, tmp_path):
    model = machines.model(kind)
    rows = machines.rows_of(np.repeat(machines.FAULTS, 3), 4, len(model.inputs.columns))
    rows[0, -2], rows[1, -1] = 0, 1e4
    program = compile_c(tmp_path, {"m.h": to_c_header(model, "m", precision), "main.c": DECIDING}, ["-O0"])
    sent = np.vstack([rows, np.r_[rows[-1, :-1], np.nan]]).astype(np.float32)
    lines = subprocess.run([program], input=sent.tobytes(), capture_output=True, check=True).stdout.decode().split()
    assert lines.pop() == "-1,0,"
    decisions, in_range, names = zip(*(line.split(",") for line in lines), strict=True)
    assert list(names) == list(np.repeat(machines.FAULTS, 3))
    assert list(map(int, decisions)) == Steady(in_precision(model, precision)).assess(rows).result.tolist()
    assert in_range[:3] == ("0", "0", "1")


@pytest.mark.parametrize("kind", ["classifier", "detector"])
def test_a_machine_that_has_stopped_has_no_cause(kind, tmp_path):
    model = machines.model(kind)
    rows = machines.rows_of(["outer", "outer"], 4, len(model.inputs.columns))
    rows[1, : model.inputs.window_size] *= 0.02  # a neighbour's bearing, heard through the floor
    columns = answer_columns(DeviceModel(model), rows, Steady(model).assess(rows), {}, Wanted())
    assert (columns["status"][1], list(columns["cause"])) == ("stopped", ["outer", ""])
    program = compile_c(tmp_path, {"m.h": to_c_header(model, "m"), "main.c": DECIDING}, ["-O0"])
    lines = subprocess.run([program], input=rows.astype(np.float32).tobytes(), capture_output=True, check=True).stdout
    assert lines.decode().split()[1].startswith(f"{STOPPED},")


def recording(channels, window, rate):
    """Return a bearing that wears, with a stretch at each rail, one that stands still, and one that is clipped."""
    rng, parts = np.random.default_rng(0), []
    for fault in ("outer", "unbalance"):
        parts.append(np.column_stack([machines.vibration(fault, 1500, rng, window, rate) for _ in range(channels)]))
    rails = rng.choice([-32768, 32767], (window // 3, channels))
    parts += [rails, np.full((window + 99, channels), -32768), np.clip(80 * parts[0], -32768, 32767)]
    return np.vstack(parts).astype(np.int64)


@pytest.mark.parametrize("where", ["host", "cortex-m0"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_window_that_is_reduced_in_pieces_is_bit_exact(layout, where, tmp_path):
    channels, window, hop, rate, orders = LAYOUTS[layout]
    model = blank(channels, window=window, hop=hop, sample_rate=rate, rpm=1500, orders=orders, precision="int")
    samples = recording(channels, window, rate)
    starts = range(LOSS_AT, len(samples) - window + 1, hop)
    speeds = np.resize([1500, -1480, 1530, 0, 32767, -32768, 900], len(starts))
    rows = np.column_stack([[samples[start : start + window].ravel() for start in starts], speeds])
    arrays = {"samples": samples.ravel(), "speeds": speeds}
    tables = [f"static const int16_t {name}[] = {{{','.join(map(str, each))}}};\n" for name, each in arrays.items()]
    files = {
        "m.h": to_c_header(model, "m", "int"),
        "recording.h": f"#define LOSS_AT {LOSS_AT}\n" + "".join(tables),
        "main.c": Path(__file__).with_name("reduced.c").read_text(),
    }
    if where == "host":
        stubs = shipped("firmware_stubs")
        files |= {name: (stubs / "common" / name).read_text() for name in ("board.h", "report.c")}
        files |= {name: (stubs / "host" / name).read_text() for name in ("host.h", "host.c")}
        program = compile_c(tmp_path, files, SANITIZE)
        done = Reports(subprocess.run([program], capture_output=True, check=True, text=True).stdout)
    else:
        done = run_program(installed(where), files, "-O0" if layout == "odd blocks" else "")
    counted = on_counts(model)
    stage, wanted = counted.stages[0], causes(counted, rows.astype(float))
    step, offset = stage.meaning
    scaling = counted.stages[1]
    features = (stage.apply_to_counts(rows) - (scaling.mean - offset) / step) * scaling.scale * step
    # One step of an integer feature is far more than a float32 rounds away.
    assert np.abs((done.array("features", np.float32) - features) / (scaling.scale * step)).max() < 0.4
    assert done.array("cause", np.int32)[:, 0].tolist() == wanted.tolist() and wanted.max() >= 0
    extent = measure(model.inputs.samples_of(rows), channels)
    assert done.array("range", np.int32).tolist() == np.c_[extent.range[:, 0], extent.pile[:, 0]].tolist()


@pytest.mark.parametrize("level", ["-O0", "-Os"])
def test_the_assembly_finds_its_registers_at_any_level(level, tmp_path):
    files = {"main.c": ""}
    for name, (channels, window, _, rate, orders) in zip("abc", LAYOUTS.values(), strict=False):
        model = blank(channels, window=window, sample_rate=rate, rpm=1500, orders=orders, precision="int")
        files[f"{name}.h"] = to_c_header(model, name, "int")
        files["main.c"] += f'#include "{name}.h"\n'
        files["main.c"] += f"void {name}(const int16_t *w, {name}_part *x) {{ {name}_reduce_i16(w, x); }}\n"
    compile_c(tmp_path, files, ["-c", "-mthumb", "-mcpu=cortex-m0", level], "arm-none-eabi-gcc")


def test_a_reduced_window_moves_on_by_whole_parts(tmp_path):
    model = blank(1, window=2048, hop=700, sample_rate=8000, rpm=1500, orders="outer=3.585", precision="int")
    files = {"m.h": to_c_header(model, "m", "int"), "main.c": '#include "m.h"\nint hop(void) { return M_HOP; }\n'}
    assert "#define M_HOP 768\n" in files["m.h"]
    with pytest.raises(AssertionError, match="multiple of M_PART_SAMPLES"):
        compile_c(tmp_path, files, ["-c", "-DM_HOP=700"])
    with pytest.warns(EdgeElmWarning, match="--hop 768"):
        export_model(model, tmp_path, "warned")


def test_the_samples_after_the_last_round_of_the_moving_average_count_in_the_mean(monkeypatch):
    need("gcc")
    monkeypatch.setenv("CFLAGS", "-O0")
    model = blank(1, window=2503, sample_rate=8000, rpm=1450, orders="outer=3.585", precision="int")
    family = orders_of(model)
    assert family.envelope_block % family.smoothing == 0 and family.window % family.smoothing != 0
    with_gravity = model.examples.x + np.r_[np.full(family.window, 16384), 0]
    model = replace(model, examples=replace(model.examples, x=with_gravity))
    reference = Reference.of(model, "int", 4)
    assert compare(reference, HeaderFile(Path("m.h"), to_c_header(model, "m", "int").encode()).answer(reference)).passed


def test_the_example_of_the_manual_compiles(tmp_path):
    model = blank(1, window=2048, sample_rate=8000, rpm=1500, orders="outer=3.585", precision="int")
    user = '#include "pump.h"\nvoid set_alarm(int is_on);\nvoid show(const char *text);\n' + blocks("orders.md", "c")[0]
    compile_c(tmp_path, {"pump.h": to_c_header(model, "pump", "int"), "main.c": user}, ["-c"])


def test_a_blank_header_recommends_only_the_step_that_can_alarm():
    model = blank(1, window=2048, sample_rate=8000, rpm=1500, orders="outer=3.585", precision="int")
    opening = to_c_header(model, "pump", "int").split("*/")[0]
    assert "call pump_monitor_step_with" in opening
    assert "call pump_monitor_step " not in opening


@pytest.mark.parametrize("kind", ["detector", "blank"])
def test_firmware_and_its_applications_take_context(kind, tmp_path):
    board = installed("cortex-m0")
    assert build_firmware(machines.model(kind), board, "int", tmp_path, brief=True, monitored=True).directory
    subprocess.run(["make", "-s", "application.elf"], cwd=tmp_path, check=True)
