import json
import subprocess
from pathlib import Path

import pytest

from edgeelm.export import c
from edgeelm.files import shipped
from tests.export.models import ill_conditioned, labelled
from tests.support import need, random_model


@pytest.fixture(autouse=True)
def model(cli):
    need("cc")
    model = labelled(["inner race", "外圈故障", "ok"])
    model.save("model.elm")
    return model


def files():
    return {
        path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".elm"
    }


@pytest.mark.parametrize(
    ("flags", "names"),
    [([], {"model.onnx", "model.h"}), (["--onnx"], {"model.onnx"}), (["--c-header"], {"model.h"})],
)
def test_it_writes_what_was_asked_and_the_check_file(cli, flags, names):
    figures = json.loads(cli("export", *flags, "--json").stdout)
    assert files().keys() == names | {"model.check.npz"}
    assert {file["path"] for file in figures["files"] if file["parity"]["passed"]} == names


def test_exporting_twice_gives_the_same_bytes(cli):
    cli("export")
    first = files()
    cli("export")
    assert files() == first


def test_an_awkward_file_name_gets_a_valid_prefix_and_a_note(cli, model):
    model.save("2nd pump-v1.2.elm")
    result = cli("export", "2nd pump-v1.2.elm", "-o", "new/folder")
    assert f"{c.c_prefix('2nd pump-v1.2')}_predict" in result.stderr
    cli("check", "new/folder/2nd pump-v1.2.h")


@pytest.mark.parametrize("flag", ["--onnx", "--c-header"])
def test_a_mismatch_exits_1_and_replaces_nothing(cli, flag):
    cli("export")
    before = files()
    ill_conditioned().save("model.elm")
    assert "Nothing was written" in cli("export", flag, status=1).stderr
    assert files() == before


def test_without_a_compiler_it_says_that_the_c_is_unchecked(cli, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    result = cli("export")
    assert "no C compiler" in result.stderr and "not checked" in result.stdout and "model.h" in files()
    assert "apt install" in cli("check", "model.h", status=1).stderr


def test_an_integer_export_prints_both_scores_and_what_stays_float(cli):
    result = cli("export", "--precision", "int")
    assert "As integers: accuracy" in result.stdout and "as floats" in result.stdout
    assert "model.onnx stays float32" in result.stderr and "Warning" not in result.stderr


@pytest.mark.parametrize("flags", [["--onnx", "--precision", "int"], ["--name", "a/b"], ["--name", ""]])
def test_options_that_make_no_sense_are_wrong_usage(cli, flags):
    cli("export", *flags, status=2)
    assert not files()


def test_a_file_left_from_an_earlier_model_is_named(cli):
    cli("export")
    random_model(seed=5).save("model.elm")
    assert "model.h is still that of an earlier model" in cli("export", "--onnx").stderr


def test_the_host_example_prints_the_models_labels(cli, model):
    cli("export", "--c-header", "--name", "pump")
    source = shipped("firmware_stubs") / "examples/classify_rows.c"
    subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-Werror", "-I.", source, "-lm", "-o", "classify"], check=True)
    rows = model.examples.x[:30]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows) + "1 2 nan 4 5\n"
    *lines, last = subprocess.check_output(["./classify"], input=text, encoding="utf-8").splitlines()
    assert [line.rsplit(" ", 1)[0] for line in lines] == model.predict(rows).tolist() and "refused" in last
    assert subprocess.run(["./classify"], input=b"1,2", capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("arguments", "way_out"),
    [
        (["export", "-o", "out/p.onnx"], "-o out --name p"),
        (["export", "--c-header", "-o", "p.h"], "-o . --name p"),
        (["export", "--name", "p.onnx"], "--name p"),
        (["firmware", "--board", "cortex-m0", "-o", "out/p.hex"], "-o out --name p"),
    ],
)
def test_a_files_name_is_not_taken_for_a_folder_or_a_name(cli, arguments, way_out):
    assert way_out in cli(*arguments, status=2).stderr and not files()
