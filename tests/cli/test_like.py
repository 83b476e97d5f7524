import hashlib
import json
import shlex
import shutil
import zipfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgeelm import Settings, load, train
from edgeelm.cli.commands.train import UNRECORDED
from edgeelm.cli.commands.train import train as command
from edgeelm.export.board_file import load_board
from edgeelm.jobs.origin import sources_of
from tests.harm.support import said
from tests.support import random_model

OPTIONS = ["--hidden=12", "--effort", "fast", "--drop", "it's $5", "--drop", "-x", "--balanced", "--seed", "7"]


@pytest.fixture
def table(cli):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 4)), columns=["a", "b", "it's $5", "-x"])
    frame.assign(state=np.where(frame.a > 0.4, "worn", "fine")).to_csv("pumps.csv", index=False)
    cli("train", Path("pumps.csv").absolute(), *OPTIONS, "-o", "first.elm")
    return frame[["a", "b"]]


def like(cli, *words):
    return json.loads(cli("train", *words, "--like", "first.elm", "--json").stdout)["like"]


def test_unchanged_data_gives_the_same_predictions(cli, table):
    assert "The data is that of first.elm. The model is identical." in cli("train", "--like", "first.elm").stdout
    assert np.array_equal(load("model.elm").outputs(table), load("first.elm").outputs(table))
    assert load("model.elm").training["options"] == load("first.elm").training["options"]


def test_the_command_that_info_shows_makes_the_same_model(cli, table):
    (line,) = (line for line in cli("info", "first.elm").stdout.splitlines() if line.startswith("Command"))
    cli(*shlex.split(line)[2:])
    assert np.array_equal(load("model.elm").outputs(table), load("first.elm").outputs(table))


def test_the_file_names_its_data_and_no_place_on_this_machine(table):
    content, training = Path("pumps.csv").read_bytes(), load("first.elm").training
    digest = hashlib.sha256(content).hexdigest()
    assert list(training["data"]["files"]) == [{"name": "pumps.csv", "bytes": len(content), "sha256": digest}]
    assert training["versions"]["numpy"] == np.__version__
    with zipfile.ZipFile("first.elm") as archive:
        assert not any(Path.cwd().name.encode() in archive.read(name) for name in archive.namelist())


def test_training_in_python_records_the_same_origin(table):
    train("pumps.csv", settings=Settings(n_hidden=8, effort="fast")).save("python.elm")
    made, typed = (load(name).training for name in ("python.elm", "first.elm"))
    assert (made["data"], made["versions"]) == (typed["data"], typed["versions"])


def test_an_option_that_is_given_replaces_the_recorded_one(cli, table):
    found = like(cli, "--hidden", "9", "--drop", "b")
    model = load("model.elm")
    assert (model.n_hidden, model.training["seed"], model.inputs.names()) == (9, 7, ["a", "it's $5", "-x"])
    assert (found["same_data"], found["same_model"]) == (True, False)


def test_moved_recordings_are_the_same_and_relabelled_ones_are_not(cli, monkeypatch):
    rng = np.random.default_rng(0)
    for name in ("hum/1", "hum/2", "hum/3", "roar/1", "roar/2"):
        Path("site", name).parent.mkdir(parents=True, exist_ok=True)
        np.save(f"site/{name}.npy", len(name) ** 3 * rng.normal(size=800))
    cli("train", "site", "--window", 64, "--features", "stats", "--hidden", 8, "--effort", "fast", "-o", "first.elm")
    shutil.move("site", "moved")
    assert "site, is not here" in cli("train", "--like", "first.elm", status=2).stderr
    assert like(cli, "moved")["same_data"]
    shutil.move("moved/hum/3.npy", "moved/roar/3.npy")
    np.save("moved/hum/1.npy", 125 * rng.normal(size=800))
    found = like(cli, "moved")
    assert not found["same_data"]
    assert [found[kind] for kind in ("changed", "added", "removed")] == [
        ["moved/hum/1.npy"],
        ["moved/roar/3.npy"],
        ["site/hum/3.npy"],
    ]
    outside = Path("moved").absolute()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("train", outside / "hum", outside / "roar", "--like", "../first.elm")
    assert list(load("model.elm").training["data"]["paths"]) == ["hum", "roar"]


def test_labels_beside_a_recording_count_as_its_data(cli):
    Path("take.wav").write_bytes(b"RIFF")
    Path("take.txt").write_text("0\t1\tknock\n")
    before = sources_of("take.wav")
    Path("take.txt").write_text("0\t1\thum\n")
    assert [file["name"] for file in before["files"]] == ["take.wav", "take.txt"]
    assert sources_of("take.wav")["sha256"] != before["sha256"]


def test_what_cannot_be_repeated_is_refused(cli, table):
    first = load("first.elm")
    random_model().save("python.elm")
    assert "records no options" in cli("train", "--like", "python.elm", status=1).stderr
    replace(first, training={**first.training, "options": {"--output": ["pumps.elm"]}}).save("odd.elm")
    assert "cannot repeat" in cli("train", "--like", "odd.elm", status=1).stderr
    assert "is an input too" in cli("train", "--like", "first.elm", "-o", "first.elm", status=2).stderr
    assert "DATA" in cli("train", status=2).stderr


@pytest.mark.parametrize("name", ["mine", "cortex-m4f"])
def test_a_board_folder_is_asked_for_again_and_never_taken_for_a_shipped_one(cli, table, name):
    folder = shutil.copytree(load_board("cortex-m0").folder, Path("boards", name).absolute())
    with chdir(shutil.copytree(".", "project", ignore=shutil.ignore_patterns("boards"))):
        cli("train", "pumps.csv", *OPTIONS, "--board", folder, "-o", "first.elm")
        assert "Pass --board again" in said(cli("train", "--like", "first.elm", status=2))
        assert like(cli, "--board", folder)["same_model"]
        cli("train", "pumps.csv", *OPTIONS, "--board", "cortex-m0", "-o", "first.elm")
        assert like(cli)["same_model"]


def test_every_option_has_a_form_that_is_recorded():
    options = [param for param in command.params if param.param_type_name == "option" and param.name not in UNRECORDED]
    assert all(option.nargs == 1 and not option.secondary_opts and not option.count for option in options)


@pytest.mark.parametrize("column", ["-x", "4"])
def test_keep_overrules_a_recorded_drop(cli, table, column):
    cli("train", "--like", "first.elm", f"--keep={column}")
    model = load("model.elm")
    assert model.inputs.names() == ["a", "b", "-x"] and model.training["options"]["--drop"] == ["it's $5"]


def test_a_gate_is_refused_on_the_training_data_under_any_name(cli, table):
    shutil.copy("pumps.csv", "test.csv")
    assert "was trained on test.csv" in said(cli("evaluate", "first.elm", "test.csv", "--require", "rows>1", status=2))
    assert "was trained on test.csv" in said(cli("evaluate", "first.elm", "test.csv"))
