import json
import re
import subprocess
from dataclasses import replace

import pytest

from edgeelm import SignalOptions
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.examples import arduino_library
from edgeelm.export.state import state_bytes
from edgeelm.harness import export_model
from edgeelm.jobs.blank import blank
from tests.export.models import labelled
from tests.service import fitted, readings
from tests.signals import from_wav, window_model
from tests.support import need, random_model

REQUIRED = {"name", "version", "author", "maintainer", "sentence", "paragraph", "category", "url", "architectures"}


@pytest.mark.parametrize(
    ("model", "precision"),
    [
        (labelled(["inner race", "外圈故障", 'a"b*/']), "int"),
        (random_model(64, (("tanh", 20),), task="anomaly"), "float32"),
        (from_wav(window_model(16, 1, "stats")), "float32"),
    ],
)
def test_the_example_compiles_for_an_uno(model, precision, tmp_path):
    assert "motor_monitor_step" in built_sketch(model, precision, tmp_path)


def test_the_example_predicts_where_the_monitor_is_off(tmp_path):
    sketch = built_sketch(fitted(readings(200, 0), signals=SignalOptions(monitor="off")), "int", tmp_path)
    assert "monitor" not in sketch and "show(result)" in sketch


@pytest.mark.parametrize(("monitored", "call"), [(True, "monitor_step_with"), (False, "predict_with")])
def test_the_example_commissions_a_blank_detector(monitored, call, tmp_path):
    model = blank(2) if monitored else replace(blank(2), monitor=None, monitored=False)
    sketch = built_sketch(model, "float32", tmp_path)
    assert "motor_learn_normal(" in sketch and f"motor_{call}(" in sketch


def test_the_example_commissions_a_blank_detector_from_counts():
    sketch = arduino_library(blank(1, window=32, precision="int"), "m", "int")["examples/Predict/Predict.ino"]
    assert "m_learn_normal_i16(" in sketch and "m_monitor_step_with_i16(" in sketch and "const float" not in sketch


def test_the_example_names_the_cause_while_it_commissions(tmp_path):
    model = blank(1, window=512, sample_rate=2000, rpm=1500, orders="outer=3.585", precision="int")
    assert "motor_cause_i16(x, context)" in built_sketch(model, "int", tmp_path)


def build_for_uno(sketch, folder):
    """Compile a sketch with the libraries in folder/libraries, and return what the builder printed."""
    need("arduino-builder", "avr-gcc")
    (folder / "build").mkdir()
    command = [
        *("arduino-builder", "-compile", "-fqbn", "arduino:avr:uno", "-warnings", "all"),
        *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder", "-tools", "/usr/bin"),
        # Debian 12's Arduino core uses this macro, which its avr-g++ does not define, so even an empty sketch needs it.
        *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
        *("-libraries", folder / "libraries", "-build-path", folder / "build"),
        sketch,
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def built_sketch(model, precision, tmp_path, example="Predict"):
    export_model(model, tmp_path / "libraries", "motor", arduino=True, precision=precision)
    sketch = tmp_path / f"libraries/motor/examples/{example}/{example}.ino"
    printed = build_for_uno(sketch, tmp_path)
    assert not re.search(r"(motor\w*\.h|\.ino):\d+:\d+: warning|WARNING.*motor", printed), printed
    stream = 2 * 4 * model.n_inputs * (model.inputs.source != "table")  # a short window, and as much in the ring
    state = state_bytes(model) if model.learning else 0
    averages = 4 * model.hidden.n_in * (model.task == "anomaly")  # in the state of a detector's monitor
    assert int(re.search(r"Global variables use (\d+) bytes", printed)[1]) < 250 + stream + averages + state
    return sketch.read_text()


def test_the_manifests_have_what_the_specifications_require(tmp_path):
    export_model(random_model(), tmp_path, "motor", arduino=True)
    properties = dict(line.split("=", 1) for line in (tmp_path / "motor/library.properties").read_text().splitlines())
    manifest = json.loads((tmp_path / "motor/library.json").read_text())
    assert properties.keys() >= REQUIRED and (tmp_path / "motor/src" / properties["includes"]).exists()
    assert all(properties.values()) and properties["url"].startswith("https://"), "or arduino-lint fails"
    assert (manifest["name"], manifest["version"]) == (properties["name"], properties["version"])


def test_an_array_over_32_kb_is_refused_with_its_size(tmp_path):
    with pytest.raises(EdgeElmError, match=r"5\d,\d+ bytes"):
        export_model(random_model(64, (("relu", 200),)), tmp_path, arduino=True)
    assert not any(tmp_path.iterdir())


def test_a_name_that_would_hide_a_system_header_is_refused(tmp_path):
    with pytest.raises(UsageError, match="--name"):
        export_model(random_model(), tmp_path, "math", arduino=True)
