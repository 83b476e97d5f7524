import subprocess
import sys

from tests.export.c.compiled import compile_c
from tests.firmware.installed import installed
from tests.support import ROOT


def run(name, folder):
    """What the example prints, and its C program."""
    example = ROOT / "examples" / name
    output = subprocess.check_output([sys.executable, example / f"{name}.py", "-o", folder], encoding="utf-8")
    return output, compile_c(folder, {"main.c": (example / "main.c").read_text()})


def test_the_wearable_follows_a_new_person_from_counts(tmp_path):
    installed("cortex-m0")
    output, program = run("wearable", tmp_path)
    assert "cortex-m0 with --precision int" in output and "bit-exact" in output
    day = ["idle", "walking", "running", "idle"]
    lines = (line for label in day for line in (tmp_path / f"simulated/test/{label}/user7.csv").read_text().split()[1:])
    shown = subprocess.check_output([program], input="\n".join(lines), text=True).splitlines()
    assert [label for label in shown if label != "unknown"] == day


def test_the_pump_learns_on_site_and_alarms_only_on_a_fault(tmp_path):
    output, program = run("pump", tmp_path)
    assert "2 of 2 caught" in output

    def shown(*names):
        samples = "".join((tmp_path / f"simulated/{name}.csv").read_text() for name in names)
        return subprocess.check_output([program], input=samples, text=True).split()

    healthy = "healthy/day1", "service/healthy/day9"
    assert shown(*healthy) == ["watching"]
    assert shown(*healthy, "service/cavitation/day55", healthy[1]) == ["watching", "alarm", "clear"]
