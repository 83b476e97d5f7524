"""What was written against a release keeps working, and what it stored still opens. `record.py` made the fixtures."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgeelm import load, merge
from edgeelm.harness import check
from tests.firmware.installed import installed
from tests.learning import Device
from tests.released import surface
from tests.support import need

FOLDERS = [Path(__file__).parent / name for name in ("first", "second")]
SURFACES = {folder: json.loads((folder / "surface.json").read_text("utf-8")) for folder in FOLDERS}
RELEASED = SURFACES[FOLDERS[-1]]

UNSET_SETTINGS = ("least_squares", "roomy", "max_hidden", "max_C")
every_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")


@pytest.fixture
def with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    surface.write_data(tmp_path)


def is_promised(name):
    """The releases recorded more than their manuals showed."""
    module, _, attribute = name.rpartition(".")
    return attribute in surface.MODULES[module] if module in surface.MODULES else is_promised(module)


def test_every_documented_python_name_takes_its_arguments_and_needs_no_new_one():
    now = surface.python_names()
    promised = {name: before for name, before in RELEASED["python"].items() if is_promised(name)}
    assert {"edgeelm.train", "edgeelm.harness.export_model", "edgeelm.Model.predict"} <= promised.keys()
    assert promised.keys() - now.keys() == set()
    for name, before in promised.items():
        current = now[name]
        if name == "edgeelm.Settings":  # CHANGELOG.md tells of four fields that went, which moves those after them
            before = [[field, None, default] for field, _, default in before if field not in UNSET_SETTINGS]
            current = [[field, None, default] for field, _, default in current]
        if name == "edgeelm.Steady":  # no manual showed `from_counts`, and an integer header now has no other way
            before = before[:1]
        assert [argument for argument in before if argument not in current] == [], name
        assert [argument for argument in current if argument not in before and argument[2] == "required"] == [], name


def test_every_flag_and_choice_is_there():
    assert set(RELEASED["flags"]) - set(surface.flags()) == set()


@pytest.mark.parametrize("kind", RELEASED["kinds"])
def test_commands_print_every_key_and_column(kind, with_data):
    need("cc")
    installed("cortex-m4f")
    assert set(RELEASED["kinds"][kind]["keys"]) - set(surface.printed_keys(kind)) == set()


@every_release
@pytest.mark.parametrize("kind", RELEASED["kinds"])
def test_a_stored_model_gives_its_answers_and_its_exports_keep_their_names(folder, kind, with_data):
    before, model = SURFACES[folder]["kinds"][kind], load(folder / f"{kind}.elm")
    model.save("again.elm")
    answers = surface.answers(kind, "again.elm")
    if model.task == "classify":
        assert answers == before["answers"]
    else:
        np.testing.assert_allclose(np.array(answers, float), np.array(before["answers"], float), atol=1e-6)
    assert set(before["c"]) - set(surface.c_symbols(model)) == set()
    assert set(before["onnx"]) - set(surface.onnx_names(model)) == set()


@every_release
def test_a_stored_integer_header_is_checked_by_its_stored_check_file(folder):
    need("cc")
    assert check(folder / "sized.h").passed


@every_release
def test_a_stored_device_state_is_restored_and_merged(folder):
    model, state = load(folder / "regressor.elm"), folder / "regressor.state"
    device, x = Device(model), model.examples.x[1:6]
    assert device.restore(state.read_bytes()) == 0
    for outputs in (device.outputs(x), merge(model, state).outputs(x)):
        np.testing.assert_allclose(outputs.ravel(), SURFACES[folder]["device"], atol=1e-4)


@every_release
def test_a_stored_model_of_windows_loads_with_nothing_else_imported(folder):
    program = f"import edgeelm; print(edgeelm.load({str(folder / 'windows.elm')!r}).inputs.source)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "recording\n"
