"""No command loses a file, an update or a good model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgeelm import load
from edgeelm.files import exclusive
from tests.harm.support import QUICK, normal_rows, said, write
from tests.support import ROOT


def table(name, seed, count=600, slope=2.0):
    x = normal_rows(count, 5, seed)
    write(name, x[:, :4], slope * x[:, 0] + 0.3 * x[:, 4])
    return x


@pytest.fixture
def logs(cli):
    Path("logs").mkdir()
    table("logs/a.csv", 0)
    cli("train", "logs", "--learnable", *QUICK)
    return Path("logs/a.csv").read_bytes()


def test_no_command_overwrites_an_input_however_it_is_named(cli, logs):
    Path("link.csv").symlink_to("logs/a.csv")
    os.link("logs/a.csv", "hard.csv")
    for data in ("logs", "logs/*.csv", "l*s", ".", "link.csv"):
        for command in (
            ["predict", "model.elm"],
            ["train"],
            ["update", "model.elm"],
            ["report", "model.elm", "--data"],
        ):
            for output in ("logs/a.csv", "logs/../link.csv", "hard.csv"):
                assert "is an input too" in said(cli(*command, data, "-o", output, status=2))
    assert Path("logs/a.csv").read_bytes() == logs
    for _ in range(2):
        cli("train", "logs", *QUICK, "-o", "logs/model.elm")


def test_paths_are_checked_before_the_work_starts(cli, logs):
    for options, status, cause in (
        (("--test", "missing.csv"), 1, "no such file"),
        (("-o", "logs"), 2, "is a folder"),
        (("-o", "logs/a.csv/model.elm"), 1, "is not a folder"),
    ):
        words = said(cli("train", "logs", *options, status=status))
        assert cause in words and "600 rows" not in words


@pytest.mark.parametrize(
    ("option", "name"), [("--c-header", "main.h"), ("--onnx", "main.onnx"), ("--arduino", "main/src/main.h")]
)
def test_export_replaces_only_what_edgeelm_wrote(cli, logs, option, name):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text("/* Calls the edgeelm model. */\n")
    assert "--force" in said(cli("export", option, "--name", "main", status=2))
    assert Path(name).read_text() == "/* Calls the edgeelm model. */\n" and not Path("main.check.npz").exists()
    cli("export", option, "--name", "main", "--force")
    cli("export", option, "--name", "main")


def test_a_bad_test_file_does_not_cost_the_trained_model(cli):
    table("good.csv", 0)
    Path("bad.csv").write_text("other,columns\n1,2\n")
    result = cli("train", "good.csv", *QUICK, "--test", "bad.csv", "-o", "kept.elm", status=1)
    assert "kept.elm is saved" in result.stderr and "bad.csv" in result.stderr and "Saved" in result.stdout
    assert load("kept.elm").task == "regress"


def test_two_updates_at_once_both_count(cli, logs):
    table("b.csv", 1, 300)
    command, environment = (
        [sys.executable, "-m", "edgeelm", "update", "model.elm"],
        os.environ | {"PYTHONPATH": str(ROOT)},
    )
    with exclusive(Path("model.elm")):  # so that both are under way before either can start
        runs = [
            subprocess.Popen([*command, name], env=environment, stderr=subprocess.PIPE, text=True)
            for name in ("logs/a.csv", "b.csv")
        ]
        assert all("Waiting" in run.stderr.readline() for run in runs)
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    assert load("model.elm").learning.rows == 900


@pytest.mark.parametrize("code", [-9999, 65535])
def test_update_names_a_wild_target_and_leaves_it_out(cli, logs, code):
    x = normal_rows(600, seed=1)
    write("new.csv", x, np.where(np.arange(600) == 299, code, 2 * x[:, 0]))
    result = cli("update", "model.elm", "new.csv", "--json")
    assert '1 example left out. In example 300, "y"' in " ".join(result.stderr.split())
    facts = json.loads(result.stdout)
    assert (facts["rows"], facts["left_out"]) == (599, 1)
    assert facts["effect"]["kept_examples_after"] < 1.05 * facts["effect"]["kept_examples_before"]


def test_update_shows_its_effect_and_keeps_a_model_that_it_would_make_much_worse(cli, logs):
    table("swapped.csv", 1, slope=-2.0)
    before = Path("model.elm").read_bytes()
    assert "--force" in said(cli("update", "model.elm", "swapped.csv", status=1))
    elsewhere = cli("update", "model.elm", "swapped.csv", "-o", "new.elm", "--json")
    assert "much worse" in elsewhere.stderr and Path("model.elm").read_bytes() == before
    effect = json.loads(elsewhere.stdout)["effect"]
    for key, model, data in (
        ("new_rows_before", "model.elm", "swapped.csv"),
        ("kept_examples_before", "model.elm", "logs"),
        ("kept_examples_after", "new.elm", "logs"),
    ):
        true = json.loads(cli("evaluate", model, data, "--json").stdout)["rmse_sigma"]
        # The examples of earlier data are generated, so their scores are only estimates of those on the logs.
        assert effect[key] == pytest.approx(true, 1e-4 if key == "new_rows_before" else 0.1)
    words = said(cli("update", "model.elm", "swapped.csv", "--force"))
    assert "before learning it" in words and "On generated examples" in words
    assert Path("model.elm").read_bytes() != before


def test_update_keeps_a_detector_that_it_would_make_dull(cli):
    write("healthy.csv", normal_rows(600))
    write("shaking.csv", 5 * normal_rows(600, seed=1))
    cli("train", "healthy.csv", "--task", "anomaly", "--learnable", "--effort", "fast")
    assert "simulated faults" in said(cli("update", "model.elm", "shaking.csv", status=1))
