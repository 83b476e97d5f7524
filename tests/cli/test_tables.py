import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_iris

from tests.support import ROOT, random_model, shared_data

QUICK = ["--effort", "fast", "--hidden", "16", "--activation", "relu"]


@pytest.fixture
def pumps(cli):
    x, y = load_iris(return_X_y=True)
    table = pd.DataFrame(x, columns=["flow", "head", "power", "heat"]).assign(
        state=np.array(["01", "外圈故障", 'a"b*/'])[y]
    )
    table.to_csv("pumps.csv", index=False)
    return table


def as_table(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"prediction": str})


def test_the_four_commands_work_as_typed(cli, pumps):
    trained = cli("train", "pumps.csv")
    assert "150 rows" in trained.stderr and "commonest class" in trained.stdout and "bytes" in trained.stdout
    cli("export", "--onnx", "--c-header")
    cli("check", "model.onnx")
    assert "99 in 100" in cli("bench", "model.onnx").stdout
    assert "flow, head, power, heat" in cli("info").stdout


def test_evaluate_agrees_with_scikit_learn_on_what_predict_wrote(cli, pumps):
    cli("train", "pumps.csv", "--hidden", "2", "--effort", "fast")
    pumps[["heat", "flow", "power", "head"]].to_csv("new.csv", index=False)
    answers = as_table(cli("predict", "model.elm", "new.csv", "--proba"))
    figures = json.loads(cli("evaluate", "model.elm", "pumps.csv", "--json").stdout)
    labels = figures["labels"]
    assert list(answers) == ["prediction", *(f"p({label})" for label in labels)]
    np.testing.assert_allclose(answers.iloc[:, 1:].sum(axis=1), 1, atol=1e-5)
    assert figures["confusion"] == metrics.confusion_matrix(pumps.state, answers.prediction, labels=labels).tolist()
    assert figures["accuracy"] == metrics.accuracy_score(pumps.state, answers.prediction) < 1
    recall = metrics.recall_score(pumps.state, answers.prediction, labels=labels, average=None)
    assert list(figures["recall"].values()) == recall.tolist()


def test_several_targets_are_predicted_and_scored_each(cli, pumps):
    report = json.loads(
        cli("train", "pumps.csv", "--target", "power", "--target", "4", "--test", "pumps.csv", "--json", *QUICK).stdout
    )
    answers = as_table(cli("predict", "model.elm", "pumps.csv")).astype(float)
    for target, column in zip(("power", "heat"), answers, strict=True):
        figures, pair = report["test"]["targets"][target], (pumps[target], answers[column])
        expected = [metrics.root_mean_squared_error(*pair), metrics.mean_absolute_error(*pair), metrics.r2_score(*pair)]
        assert [figures["rmse"], figures["mae"], figures["r2"]] == pytest.approx(expected, rel=1e-5)


def test_the_test_file_has_no_say_in_the_model(cli, pumps):
    pumps.assign(flow=pumps.flow * 9).to_csv("other.csv", index=False)
    cli("train", "pumps.csv", "-o", "a.elm", *QUICK)
    cli("train", "pumps.csv", "-o", "b.elm", "--test", "other.csv", *QUICK)
    assert Path("a.elm").read_bytes() == Path("b.elm").read_bytes()


def test_lopsided_classes_show_the_recall_of_the_rare_one(cli):
    rare = np.arange(3003) < 3
    pd.DataFrame({"x": np.random.default_rng(0).normal(size=3003) + 5 * rare, "y": np.where(rare, "bad", "ok")}).to_csv(
        "d.csv", index=False
    )
    assert 'of 3 "bad"' in cli("train", "d.csv", *QUICK).stdout


def test_a_model_that_learned_nothing_says_so(cli):
    pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc")).to_csv("d.csv", index=False)
    assert "no better than the trivial baseline" in cli("train", "d.csv", *QUICK).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train one.csv", 1, "one class"),
        ("train empty.csv", 1, "no rows"),
        ("train absent.csv", 1, "absent.csv"),
        ("train pumps.csv --test absent.csv --effort fast", 1, "absent.csv"),
        ("train pumps.csv --activation swish", 2, "swish"),
        ("train pumps.csv --hidden 0", 2, "neurons"),
        ("train pumps.csv --C nan", 2, "positive"),
        ("train pumps.csv --flash lots", 2, "not a size"),
        ("train pumps.csv -o pumps.csv", 2, "an input too"),
        ("predict model.elm pumps.csv", 1, "damaged"),
        ("info absent.elm", 1, "absent.elm"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(cli, pumps, arguments, status, message):
    pumps[:50].to_csv("one.csv", index=False)
    pumps[:0].to_csv("empty.csv", index=False)
    Path("model.elm").write_text("the earlier model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    force = ["--force"] if arguments.startswith("train") else []
    result = cli(*arguments.split(), *force, status=status)
    assert result.stderr.count("Error:") == 1 and message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_ctrl_c_leaves_the_earlier_model(cli, pumps, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("model.elm").write_text("the earlier model")
    monkeypatch.setattr("edgeelm.progress.advance", interrupt)
    cli("train", "pumps.csv", "--force", status=1)
    assert Path("model.elm").read_text() == "the earlier model"


@pytest.mark.parametrize(
    "name",
    ["Maternal Health Risk.csv", "airfoil.dat", "daily_demand.csv", "synchronous_machine.csv", "winequality-white.csv"],
)
def test_files_as_their_authors_saved_them_train_with_no_flags(cli, name):
    validation = json.loads(cli("train", shared_data(f"as_saved/{name}"), "--json").stdout)["validation"]
    lead = validation["score"] - validation["baseline"]
    assert lead > 0.05 if validation["metric"] == "accuracy" else lead < -0.1


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "edgeelm", "--help"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded and not loaded & {"sklearn", "pandas", "onnx", "scipy", "numpy"}


def test_the_demo_leaves_a_checked_model(cli):
    assert "$ edgeelm check wine.onnx" in cli("demo", "my demo").stdout
    assert {"wine.elm", "wine.onnx", "wine.h", "wine.check.npz"} <= {path.name for path in Path("my demo").iterdir()}


def test_a_chosen_C_is_lowered_until_the_model_exports(cli):
    cli("train", shared_data("tables/dna.train.csv"), "--effort", "fast", "--hidden", 48)
    assert "cannot carry" not in cli("export", "--onnx", "--c-header").stderr


def test_raw_samples_taken_for_a_table_get_a_hint(cli):
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.normal(size=3000), "state": np.repeat(["ok", "worn"], 1500)}).to_csv("raw.csv", index=False)
    done = cli("train", "raw.csv", "--effort", "fast", "--hidden", 8)
    assert "--window" in done.stderr and "commonest class is right on 50.0%" in " ".join(done.stdout.split())


def test_the_wrong_file_for_a_model_gets_the_right_one_named(cli):
    random_model().save("pump.elm")
    Path("pump.onnx").write_bytes(b"\x08\x08")
    assert "Name one that is there: pump.elm." in cli("info", status=1).stderr
    assert "Give the .elm file" in cli("info", "pump.onnx", status=1).stderr
