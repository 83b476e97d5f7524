"""What cppcheck's MISRA C:2012 addon finds in a header. `python -m tests.export.c.misra pump.h` lists it."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from edgeelm.harness.c_protocol import HeaderText

ADVISORY = (
    "1.2 2.3 2.4 2.5 2.6 2.7 4.2 5.9 8.7 8.9 8.11 8.13 10.5 11.4 11.5 12.1 12.3 12.4 13.3 13.4 15.1 15.4 15.5 17.5 "
    "17.8 18.4 18.5 19.2 20.1 20.5 20.10 21.12"
)


def findings(text):
    """(rule, line number, line) under the mandatory and required rules, for the portable code on a 32-bit target."""
    portable = f"-D{HeaderText(text).macro_prefix}_PORTABLE"
    command = ["cppcheck", "--addon=misra", "--enable=style", "--std=c99", "--platform=unix32", "--quiet", portable]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(text, encoding="utf-8")
        done = subprocess.run([*command, "--template={id} {line}", "model.c"], cwd=folder, capture_output=True)
    output, lines = (done.stdout + done.stderr).decode(), text.splitlines()
    found = re.findall(r"^misra-c2012-(\S+) (\d+)", output, re.MULTILINE)
    # Every header has a function with two returns, so silence means that the addon did not read it.
    assert any(rule == "15.5" for rule, _ in found), output
    return [(rule, int(at), lines[int(at) - 1].strip()) for rule, at in found if rule not in ADVISORY.split()]


if __name__ == "__main__":
    for finding in findings(Path(sys.argv[1]).read_text("utf-8")):
        print(*finding, sep="\t")
