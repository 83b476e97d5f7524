import json
import os
import subprocess
import sys
from itertools import groupby

import pytest

from tests.support import ROOT


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="this system has no pseudo-terminals")
def test_the_simulated_fan_is_captured_learned_and_followed(tmp_path):
    output = subprocess.check_output([sys.executable, ROOT / "examples/live/live.py", "-o", tmp_path], encoding="utf-8")
    decisions = [json.loads(line).get("decision") for line in output.splitlines() if line.startswith("{")]
    lasting = [label for label, run in groupby(filter(None, decisions)) if len(list(run)) > 5]
    assert lasting == ["normal", "unbalanced", "rattling"]
