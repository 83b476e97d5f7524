"""A command replaces only its own kind of file, and never a model that has learned, without --force."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgeelm import load
from tests.firmware.installed import installed

TRAIN = "train rows.csv --learnable --hidden 4 --effort fast"
WRITERS = {
    "train": f"{TRAIN} -o {{}}",
    "blank": "blank --channels 2 -o {}",
    "update": "update model.elm rows.csv -o {}",
    "predict": "predict model.elm rows.csv -o {}",
    "report": "report model.elm --quick -o {}",
}


@pytest.fixture
def run(cli):
    x = np.random.default_rng(0).normal(size=(120, 2))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": np.where(x[:, 0] > 0, "up", "down")}).to_csv(
        "rows.csv", index=False
    )
    cli(*TRAIN.split())
    return lambda line, status=0: cli(*line.split(), status=status)


def refused(run, line, path):
    before = Path(path).read_bytes()
    said = run(line, status=2).stderr
    return "--force" in said and Path(path).read_bytes() == before


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_a_file_of_the_user_is_replaced_only_by_force(run, writer):
    Path("mine").write_text("a,b\n1,2\n")
    assert refused(run, writer.format("mine"), "mine")
    run(writer.format("mine") + " --force")
    assert Path("mine").read_bytes() != b"a,b\n1,2\n"


@pytest.mark.parametrize("name", ["train", "blank", "predict", "report"])
def test_a_command_replaces_what_it_wrote_before(run, name):
    run(WRITERS[name].format("out"))
    inode = Path("out").stat().st_ino
    run(WRITERS[name].format("out"))
    assert Path("out").stat().st_ino != inode


def test_one_kind_of_result_does_not_replace_another(run):
    run(f"{TRAIN} -o other.elm")
    run("predict model.elm rows.csv -o answers.csv")
    assert refused(run, "predict model.elm rows.csv -o other.elm", "other.elm")
    assert refused(run, f"{TRAIN} -o answers.csv", "answers.csv")


def test_a_model_that_has_learned_only_goes_on_learning(run):
    run("update model.elm rows.csv -o field.elm")
    for line in (WRITERS["train"], WRITERS["blank"], WRITERS["update"], "merge model.elm rows.csv -o {}"):
        assert refused(run, line.format("field.elm"), "field.elm")
    run("update field.elm rows.csv")
    assert load("field.elm").learning.rows > 120
    run(f"{TRAIN} -o field.elm --force")
    assert load("field.elm").learning.rows == 0 and "--force" not in load("field.elm").training["options"]


def test_not_even_force_replaces_an_input(run):
    assert "is an input too" in run(f"{TRAIN} -o rows.csv --force", status=2).stderr


@pytest.mark.parametrize("image", ["tune.png", "tune.svg", "tune.pdf"])
def test_tune_knows_its_own_images(run, image):
    line = f"tune rows.csv --hidden 4 --C 1 --seeds 1 -o {image}"
    Path(image).write_bytes(b"a photograph")
    assert refused(run, line, image)
    run(f"{line} --force")
    run(line)


@pytest.mark.parametrize(("name", "line"), [("model.check.npz", "export --onnx"), ("demo/wine.csv", "demo demo")])
def test_each_of_several_files_is_guarded(run, name, line):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    assert refused(run, line, name)


def test_firmware_keeps_a_header_of_the_user(run):
    installed("cortex-m0")
    Path("app/model").mkdir(parents=True)
    Path("app/model/model.h").write_text("#define MINE 1\n")
    assert refused(run, "firmware --board cortex-m0 -o app", "app/model/model.h")


def test_predictions_saved_beside_the_data_do_not_spoil_a_rerun(run):
    Path("logs").mkdir()
    Path("rows.csv").rename("logs/rows.csv")
    for _ in range(2):
        run("train logs --hidden 4 --effort fast")
        run("predict model.elm logs -o logs/answers.csv")
    assert len(pd.read_csv("logs/answers.csv")) == 120
