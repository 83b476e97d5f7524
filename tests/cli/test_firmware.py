import json
from dataclasses import replace
from pathlib import Path

import pytest

from edgeelm.firmware import emulation
from tests.firmware.installed import installed
from tests.support import random_model


@pytest.fixture(autouse=True)
def model(cli):
    installed("cortex-m0")
    random_model().save("model.elm")


def test_it_reports_each_function_and_never_a_time(cli):
    text = cli("firmware", "--board", "cortex-m0", "--precision", "int").stdout
    assert "bit-exact" in text and "model_predict_int" in text and "not a time on the device" in text
    assert Path("model-cortex-m0/predict_int.elf").read_bytes().startswith(b"\x7fELF")


def test_a_second_run_keeps_the_users_application(cli):
    cli("firmware", "--board", "cortex-m0", "-o", "out")
    Path("out/application.c").write_text("/* mine */")
    result = cli("firmware", "--board", "cortex-m0", "-o", "out", "--json")
    assert Path("out/application.c").read_text() == "/* mine */" and "Kept your" in result.stderr
    figures = json.loads(result.stdout)
    assert figures["parity"]["passed"] and figures["unit"] == "instructions"
    assert {"flash", "ram", "stack", "mean_count", "max_count"} <= figures["calls"]["predict"].keys()


def test_an_application_that_nobody_edited_follows_the_model(cli):
    for name in ("one", "two"):
        result = cli("firmware", "--board", "cortex-m0", "-o", "out", "--name", name)
    assert "model/two.h" in Path("out/application.c").read_text() and "Kept your" not in result.stderr


def test_a_build_that_answers_wrongly_replaces_nothing(cli, monkeypatch):
    cli("firmware", "--board", "cortex-m0", "-o", "out")
    before, compare = {path: path.read_bytes() for path in Path("out").rglob("*.*")}, emulation.compare
    monkeypatch.setattr(emulation, "compare", lambda *both: replace(compare(*both), problems=["a label differs"]))
    result = cli("firmware", "--board", "cortex-m0", "-o", "out", "--precision", "int", status=1)
    assert "Nothing was written" in result.stdout
    assert before == {path: path.read_bytes() for path in Path("out").rglob("*.*")}


def test_another_projects_makefile_is_left_alone(cli):
    Path("Makefile").write_text("mine")
    assert "another project" in cli("firmware", "--board", "cortex-m0", "-o", ".", status=1).stderr
    assert Path("Makefile").read_text() == "mine"


def test_an_unknown_board_is_wrong_usage(cli):
    assert "cortex-m4f" in cli("firmware", "--board", "m4", status=2).stderr
    assert "cortex-m4f" in cli("firmware", status=2).stderr


def save_as_trained_for(board):
    sizes = dict.fromkeys(("flash_bytes", "flash_limit", "ram_bytes", "ram_limit"), 4096)
    budget = {"board": board, "precision": "int", "compiled": True, **sizes}
    replace(random_model(), training={"budget": budget}).save("model.elm")


def test_a_model_trained_for_a_chip_goes_to_that_chip(cli):
    save_as_trained_for("cortex-m0")
    result = cli("firmware", "--json")
    assert {"board": "cortex-m0", "precision": "int"}.items() <= json.loads(result.stdout).items()
    assert "--precision int" in result.stderr and "--board cortex-m0" in result.stderr
    assert "bit-exact" in cli("export").stdout
    assert "bit-exact" not in cli("export", "--precision", "float32").stdout + cli("export", "--onnx").stdout


def test_a_model_file_cannot_choose_a_board_folder(cli):
    save_as_trained_for(str(installed("cortex-m0").folder))
    assert "Choose a board" in cli("firmware", status=2).stderr
