import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from tests.support import ROOT, need, random_model

ON_A_DEVICE = """
import sys
allowed = {*sys.stdlib_module_names, "edgeelm", *sys.argv.pop(1).split()}

class NothingElse:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in allowed and not name.startswith("_sysconfigdata"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, NothingElse())
from edgeelm.cli.main import main
main()
"""


@pytest.fixture(autouse=True)
def exported(cli):
    need("cc")
    random_model().save("model.elm")
    cli("export")


@pytest.mark.parametrize("file", ["model.onnx", "model.h"])
def test_it_needs_only_the_file_and_its_check_file(cli, file):
    Path("model.elm").unlink()
    figures = json.loads(cli("check", file, "--json").stdout)
    assert figures["passed"] and figures["label_agreement"] == 1 and 0 < figures["max_error"] < 1e-5


@pytest.mark.parametrize("command", ["check", "bench"])
@pytest.mark.parametrize(("file", "packages"), [("model.onnx", "numpy click onnxruntime"), ("model.h", "numpy click")])
def test_a_device_needs_no_other_packages(command, file, packages, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    output = subprocess.check_output([sys.executable, "-c", ON_A_DEVICE, packages, command, file, "--json"])
    assert json.loads(output)["file"] == file


def test_a_changed_weight_in_the_graph_fails(cli):
    proto = onnx.load("model.onnx")
    (beta,) = (tensor for tensor in proto.graph.initializer if tensor.dims == [12, 3])
    beta.raw_data = (onnx.numpy_helper.to_array(beta) * 1.002).tobytes()
    onnx.save(proto, "model.onnx")
    assert not json.loads(cli("check", "model.onnx", "--json", status=1).stdout)["passed"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"class 1"', '"class one"', "labels"),
        ("TEMPERATURE 0.5f", "TEMPERATURE 0.51f", "is off by"),
        ("BAD_INPUT (-1)", "BAD_INPUT 0", "infinities"),
        ("#include <stdint.h>", "#error broken", "does not compile"),
    ],
)
def test_a_changed_header_fails(cli, old, new, complaint):
    text = Path("model.h").read_text()
    assert old in text
    Path("model.h").write_text(text.replace(old, new))
    assert complaint in cli("check", "model.h", status=1).stderr


def test_a_header_saved_on_windows_passes(cli):
    Path("model.h").write_text(Path("model.h").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "agrees" in cli("check", "model.h").stdout


@pytest.mark.parametrize(
    "steps",
    [
        [["--c-header", "--precision", "int"], ["--onnx"]],
        [["--precision", "int"], ["--c-header"]],
        [["--precision", "int"], ["--arduino"]],
    ],
)
def test_one_check_file_serves_both_files_whatever_was_exported_last(cli, steps):
    for flags in steps:
        cli("export", *flags)
    cli("check", "model.onnx")
    integer = ["--c-header"] not in steps
    assert json.loads(cli("check", "model.h", "--json").stdout)["bit_exact"] is (integer or None)


def test_an_integer_header_needs_integer_answers(cli):
    cli("export", "--precision", "int", "-o", "other")
    shutil.copy("other/model.h", "model.h")
    assert "no integer answers" in cli("check", "model.h", status=1).stderr


@pytest.mark.parametrize("file", ["model.onnx", "model.h"])
def test_another_models_check_file_is_recognised(cli, file):
    random_model(seed=1).save("other.elm")
    cli("export", "other.elm", "--onnx")
    shutil.copy("other.check.npz", "model.check.npz")
    assert "different models" in cli("check", file, status=1).stderr


def test_missing_and_foreign_files_get_a_way_out(cli):
    assert ".onnx or .h" in cli("check", "model.elm", status=2).stderr
    assert "edgeelm export" in cli("check", "absent.onnx", status=1).stderr
    for name in ("junk.onnx", "junk.h"):
        Path(name).write_bytes(b"\xff\x00junk")
        assert name in cli("check", name, status=1).stderr
    Path("model.check.npz").unlink()
    assert "copy it too" in cli("check", "model.onnx", status=1).stderr
