"""The lines that the manual offers for pasting."""

import re
import subprocess
from dataclasses import replace

import pytest

from edgeelm.export import to_c_header, to_onnx
from edgeelm.export.c import to_c_library
from edgeelm.export.examples import example_for
from tests.signals import counting_model, from_wav
from tests.support import ROOT, blocks, need, random_model

FOR_CORTEX_M4F = [
    "-DCMAKE_SYSTEM_NAME=Generic",
    "-DCMAKE_C_COMPILER=arm-none-eabi-gcc",
    "-DCMAKE_C_FLAGS=-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 --specs=nosys.specs",
]


@pytest.mark.parametrize("options", [[], FOR_CORTEX_M4F], ids=["host", "cortex-m4f"])
def test_the_cmake_lines_build_the_application(tmp_path, options):
    need("cmake", "make", "arm-none-eabi-gcc" if options else "cc")
    to_c_header(random_model(), precision="int", path=tmp_path / "model" / "pump.h")
    source = example_for(replace(random_model(), monitored=False), "application.c", "pump", in_counts=False)
    (tmp_path / "application.c").write_text(source)
    (tmp_path / "CMakeLists.txt").write_text(blocks("microcontroller.md", "cmake")[0])
    for arguments in (["-B", "build", *options], ["--build", "build"]):
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True)
    assert (tmp_path / "build" / "monitor").exists()


def test_the_onnx_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    to_onnx(random_model(), path="pump.onnx")
    for example in blocks("onnx.md", "python"):
        exec(example, {})
    assert "class 2" in capsys.readouterr().out


def test_the_header_has_every_symbol_that_its_pages_name():
    headers = "".join(to_c_header(random_model(task=task), "pump", "int") for task in ("classify", "anomaly"))
    headers += to_c_header(from_wav(random_model()), "pump")
    clips = counting_model(features="stats", task="anomaly")
    headers += to_c_header(replace(clips, inputs=replace(clips.inputs, clips=True)), "pump", "int")
    headers += to_c_library(clips, "pump", "int")[0]
    examples = ROOT / "firmware_stubs" / "examples"
    headers += "".join(path.read_text("utf-8") for path in (examples / "application.c", *examples.glob("shared/*")))
    pages = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("c-header.md", "sampling.md", "c-library.md")
    )
    named = set(re.findall(r"\b(?:pump|PUMP)_\w+", pages))
    assert {name for name in named if not re.search(rf"\b{name}\b", headers)} == {"pump_learn"}
