"""What works with only NumPy, click, pyserial and onnxruntime. `run` and `capture` are tried so in their own tests."""

from pathlib import Path

import pytest

from tests.light import light

STORED = Path(__file__).parent.parent / "released" / "second"


@pytest.mark.parametrize("name", ["searched", "windows_detector", "blank", "forecaster", "sized"])
def test_info_says_the_same_as_on_a_full_install(cli, name):
    assert light("info", STORED / f"{name}.elm").stdout == cli("info", STORED / f"{name}.elm").stdout


def test_a_command_that_needs_more_says_what_to_install(tmp_path):
    said = light("export", STORED / "sized.elm", "--c-header", "-o", tmp_path, status=1).stderr
    assert "jinja2" in said and "pip" in said
    assert not list(tmp_path.iterdir())
