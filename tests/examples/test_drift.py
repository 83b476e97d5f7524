import re
import subprocess
import sys

from tests.firmware.installed import installed
from tests.support import ROOT


def test_accuracy_falls_and_returns_on_an_emulated_board():
    installed("cortex-m0")
    script = ROOT / "examples" / "drift" / "drift.py"
    output = subprocess.run([sys.executable, script], capture_output=True, encoding="utf-8", check=True).stdout
    frozen, learning = zip(*(map(float, row) for row in re.findall(r"([\d.]+)% +([\d.]+)%", output)), strict=True)
    assert learning[0] > 97 and learning[1] < 85 and learning[3] > 97
    assert frozen[3] < 85
