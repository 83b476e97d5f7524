"""The example applications, run on the host with their HARDWARE functions filled in."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edgeelm import Steady
from edgeelm.export import to_c_header
from edgeelm.export.examples import example_for
from edgeelm.firmware import build_firmware
from edgeelm.jobs.blank import blank
from edgeelm.runtime.steady import SENSOR_FAULT, STOPPED
from tests.export.c.compiled import compile_c
from tests.firmware.installed import installed
from tests.service import WINDOW, case, windows

READ_FROM_INPUT = "if (fread(values, sizeof values[0], (size_t)count, stdin) != (size_t)count) exit(0);"
HARDWARE = {
    "wait_for_reading": "on_sample();",
    "read_sensors": READ_FROM_INPUT,
    "act": 'printf("act %d\\n", decision);',
    "report_state": 'printf("state %d %d\\n", decision, (int)why->channel);',
    "report_fault": 'puts("fault");',
}
# The two slots are kept in a file, so that they outlast the program as flash outlasts a reset.
FLASH = {
    "slot_read": """
        FILE *file = fopen("flash.bin", "rb");
        if (file) { if (fread(flash, sizeof flash, 1, file) != 1) exit(1); fclose(file); }
        return flash[slot];""",
    "slot_erase": 'puts("save"); memset(flash[slot], 0xff, SLOT_BYTES); return 0;',
    "slot_write": """
        FILE *file = fopen("flash.bin", "wb");
        memcpy(flash[slot] + offset, page, SLOT_PAGE);
        fwrite(flash, sizeof flash, 1, file);
        return fclose(file);""",
}


def built(folder, model, name="application.c", precision="float32"):
    """Return a function that runs the example on some samples, and gives the lines that its HARDWARE printed."""
    source = example_for(replace(model, monitored=True), name, "m", precision == "int")
    for function, body in (HARDWARE | FLASH).items():
        definition = re.compile(rf"^(\w[^\n;]*\b{function}\(.*?\)\n{{\n).*?^}}", re.MULTILINE | re.DOTALL)
        source = definition.sub(lambda found, body=body: f"{found[1]}{body}\n}}", source)
    source = source.replace('"two_slots.h"\n', '"two_slots.h"\nstatic uint8_t flash[2][SLOT_BYTES];\n')
    preamble = "#include <stdio.h>\n#include <stdlib.h>\n#define SLOT_PAGE 32u\n"
    files = {"m.h": to_c_header(model, "m", precision), "main.c": preamble + source}
    program = compile_c(folder, files | {"two_slots.h": example_for(model, "../learning/two_slots.h", "m", False)})

    def run(samples):
        given = (np.int16(500 * samples) if precision == "int" else np.float32(samples)).tobytes()
        return subprocess.run([program], input=given, cwd=folder, capture_output=True, check=True).stdout.decode()

    return lambda samples: run(samples).splitlines()


def test_the_application_alarms_reports_a_stop_and_names_a_dead_sensor(tmp_path):
    model = case("windows detector")[0]
    stopped, dead = windows(3, 2) / 100, np.zeros((3, WINDOW))
    stream = np.vstack([windows(5, 1), stopped, dead, 20 * windows(3, 3), stopped])
    lines = built(tmp_path, model)(stream)
    assert [int(line.split()[1]) for line in lines if line.startswith("state")] == Steady(model).step(stream).tolist()
    healthy, stop, fault = ["state 0 -1", "act 0"], [f"state {STOPPED} -1"], [f"state {SENSOR_FAULT} 0", "fault"]
    assert lines[:19] == healthy * 5 + stop * 3 + fault * 3
    assert lines[-4:] == ["act 1", *stop * 3], "a stop does not end the alarm"


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_a_blank_detector_commissions_saves_at_once_and_alarms_after_a_reset_too(precision, tmp_path):
    run = built(tmp_path, blank(1, window=WINDOW, precision=precision), "../learning/learning_application.c", precision)
    faulty = 10 * windows(5, 2, state=1)
    lines = run(np.vstack([windows(1000, 0), faulty]))
    acts = [line for line in lines if line.startswith("act")]
    assert lines[0] == "save" and lines.count("save") == 1, "it calls nothing healthy before it is ready"
    assert len(acts) > 100 and set(acts[:-5]) == {"act 0"} and acts[-3:] == ["act 1"] * 3

    after_reset = [line for line in run(np.vstack([windows(5, 3), faulty])) if not line.startswith("state")]
    assert after_reset[:5] == ["act 0"] * 5 and after_reset[-3:] == ["act 1"] * 3


def test_firmware_writes_one_application_for_a_blank_detector(tmp_path):
    firmware = build_firmware(blank(3), installed("cortex-m4f"), directory=tmp_path, brief=True)
    assert [path.name for path in tmp_path.glob("*application.c")] == [firmware.application] == ["application.c"]
    assert "model_monitor_step_with(" in (tmp_path / "application.c").read_text()
    subprocess.run(["make", "-s", "application.elf"], cwd=tmp_path, check=True)
