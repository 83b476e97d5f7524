import re
import subprocess
import sys

from tests.export.c.compiled import compile_c
from tests.firmware.installed import installed
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "bearings"


def test_simulated_recordings_become_firmware_and_a_monitor(tmp_path):
    installed("cortex-m4f")
    output = subprocess.check_output([sys.executable, EXAMPLE / "bearings.py", "-o", tmp_path], encoding="utf-8")
    assert float(re.search(r"right on ([\d.]+)% of [\d,]+ windows", output)[1]) > 99
    assert "-O2, agrees" in output and (tmp_path / "firmware" / "predict.elf").exists()
    monitor = compile_c(tmp_path, {"monitor.c": (EXAMPLE / "monitor.c").read_text()})
    samples = (tmp_path / "simulated" / "test" / "inner race" / "1710rpm.wav").read_bytes()[44:]
    lines = subprocess.check_output([monitor], input=samples).decode().splitlines()
    assert lines == ["inner race"] * 35
