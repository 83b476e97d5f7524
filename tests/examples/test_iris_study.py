import re
import subprocess
import sys

from tests.support import ROOT


def test_the_iris_study_runs_and_every_model_learns_the_species(tmp_path):
    script = ROOT / "examples" / "iris_study.py"
    output = subprocess.run(
        [sys.executable, script, tmp_path], capture_output=True, encoding="utf-8", check=True
    ).stdout
    on_test_rows = dict(re.findall(r"^ +(\d+) +[\d.]+% +([\d.]+)%$", output, re.MULTILINE))
    assert list(on_test_rows) == ["10", "50", "100", "200"]
    assert min(map(float, on_test_rows.values())) > 90
    compared = re.findall(r"^(?:ELM|back-propagation), \d+ neurons +[\d.]+% +([\d.]+)%", output, re.MULTILINE)
    assert len(compared) == 2
    assert min(map(float, compared)) > 88
    assert (tmp_path / "heat-maps.png").read_bytes().startswith(b"\x89PNG")
