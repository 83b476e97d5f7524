"""Nothing that edgeelm writes holds the user's rows or near copies of them, and the checks work without them."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from edgeelm import EdgeElmWarning, ELMClassifier, OnlineELMRegressor, load
from edgeelm.export import to_c_header
from edgeelm.harness import check
from edgeelm.harness.reference import read_check_file
from edgeelm.quantize import quantize
from tests.firmware.installed import installed
from tests.learning import Device
from tests.support import ROOT, need

QUICK = ("--hidden", 12, "--effort", "fast")
NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?")
COPY = 0.05  # an RMS distance, in deviations of each value, within which a row counts as a near copy


def write_table(rng, targets=None, gaps=False):
    x = rng.normal(size=(300, 8)) @ rng.normal(size=(8, 8)) + 10 * rng.normal(size=8)
    x[7] += 3 * x.std(axis=0)  # an extreme row, of the kind that ranges are taken from
    frame = pd.DataFrame(x).add_prefix("s")
    if gaps:
        x[rng.random(300) < 0.1, 2] = np.nan
        codes = rng.integers(3, size=300)
        frame = pd.DataFrame(x).add_prefix("s").assign(oil=np.array(["a", "b", "c"])[codes])
        x = np.column_stack([x, codes])
    drive = x[:, 0] + x[:, 1]
    if targets:
        frame["y"] = drive if targets == "numbers" else np.where(drive > np.median(drive), "worn", "good")
    frame.to_csv("data.csv", index=False)
    return x


def write_recordings(rng, labels, n_files, length):
    signals = []
    for k, label in enumerate(labels):
        Path("data", label).mkdir(parents=True)
        for i in range(n_files):
            signals.append(np.sin((0.4 + k) * np.arange(length) + rng.uniform(0, 6)) + rng.normal(0, 0.5, length))
            np.save(f"data/{label}/{label}{i}.npy", np.rint(1000 * signals[-1]))
    return np.rint(1000 * np.concatenate(signals)).reshape(-1, 32)


def write_series(rng):
    series = np.sin(np.arange(500) / 3) + rng.normal(0, 0.3, 500)
    pd.DataFrame({"flow": series}).to_csv("data.csv", index=False)
    return np.lib.stride_tricks.sliding_window_view(series, 12)


# What writes the data and returns its rows, and the arguments of train.
CASES = {
    "classifier": (lambda rng: write_table(rng, "labels", gaps=True), ("data.csv",)),
    "regressor": (lambda rng: write_table(rng, "numbers"), ("data.csv", "--forgetting", 0.999)),
    "detector": (write_table, ("data.csv", "--task", "anomaly", "--learnable")),
    "forecaster": (write_series, ("data.csv", "--task", "forecast", "--lags", 12, "--horizon", 2)),
    "windows": (lambda rng: write_recordings(rng, ["hum", "whine"], 3, 1280), ("data", "--window", 32)),
    "clips": (lambda rng: write_recordings(rng, ["tap", "knock"], 30, 32), ("data", "--clips")),
    "watcher": (lambda rng: write_recordings(rng, ["healthy"], 3, 3200), ("data", "--window", 32, "--task", "anomaly")),
}


def prepared(case):
    write, arguments = CASES[case]
    features = ("--features", "stats,bands") if arguments[0] == "data" else ()
    return write(np.random.default_rng(0)), (*arguments, *features, *QUICK)


def numbers_in(path):
    """Yield every run of numbers that the file may hold, whatever its format."""
    content = path.read_bytes()
    members = {path.name: content}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    for name, data in members.items():
        if name.endswith(".npy"):
            yield np.load(io.BytesIO(data)).ravel().astype(float)
        elif b"\0" in data:
            for offset in range(4):
                yield np.frombuffer(data, "<f4", max(0, (len(data) - offset) // 4), offset).astype(float)
        else:
            text = data.decode("utf-8", "replace")
            yield np.array(NUMBER.findall(text), dtype=float)
            words = [int(word, 16) for word in re.findall(r"0x([0-9a-f]{8})", text)]
            yield np.array(words, dtype=np.uint32).view(np.float32).astype(float)


def files_that_hold(rows, folder):
    """Return the names of the files with a run of numbers that is one of the rows or a near copy."""
    rows, found = rows[~np.isnan(rows).any(axis=1)], set()
    spread, width = rows.std(axis=0), rows.shape[1]
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        with np.errstate(all="ignore"):
            for numbers in numbers_in(path):
                if len(numbers) < width:
                    continue
                runs = np.lib.stride_tricks.sliding_window_view(numbers, width)
                runs = runs[(np.abs(runs - rows.mean(axis=0)) < 10 * spread).all(axis=1)]
                if (cdist(runs / spread, rows / spread) < COPY * np.sqrt(width)).any():
                    found.add(path.name)
    return found


@pytest.mark.parametrize("case", CASES)
def test_no_file_holds_a_real_row_unless_asked_and_then_only_the_model_file(cli, case):
    need("cc")
    installed("cortex-m4f")
    rows, arguments = prepared(case)
    Path("out").mkdir()
    cli("train", *arguments, "-o", "out/plain.elm")
    cli("train", *arguments, "-o", "out/kept.elm", "--keep-examples")
    for name in ("plain", "kept"):
        cli("export", f"out/{name}.elm", "-o", "out", "--name", name, "--c-header", "--onnx", "--arduino")
        cli("report", f"out/{name}.elm", "-o", f"out/{name}.html", "--quick")
    cli("export", "out/plain.elm", "-o", "out", "--name", "whole", "--c-header", "--precision", "int", "--frozen")
    cli("firmware", "out/kept.elm", "--board", "cortex-m4f", "-o", "out/firmware")
    assert {"rows.c", "plain.check.npz", "plain.onnx", "kept.html"} <= {path.name for path in Path("out").rglob("*")}
    assert files_that_hold(rows, "out") == {"kept.elm"}
    assert to_c_header(load("out/kept.elm").frozen(), "m", "int") == to_c_header(
        load("out/plain.elm").frozen(), "m", "int"
    )


@pytest.mark.parametrize("case", ["regressor", "detector"])
def test_an_update_leaves_neither_the_old_rows_nor_the_new_in_the_model(cli, case):
    old, arguments = prepared(case)
    cli("train", *arguments, "--keep-examples")
    table = pd.read_csv("data.csv")
    (table + 0.3 * table.std().to_numpy() * np.random.default_rng(1).normal(size=table.shape)).to_csv(
        "new.csv", index=False
    )
    new = pd.read_csv("new.csv").to_numpy()[:, :8]
    Path("out").mkdir()
    cli("update", "model.elm", "new.csv", "-o", "out/plain.elm")
    cli("update", "model.elm", "new.csv", "-o", "out/kept.elm", "--keep-examples")
    for rows in (old, new, load("model.elm").features(new)):
        assert "plain.elm" not in files_that_hold(rows, "out")
    assert files_that_hold(new, "out") == {"kept.elm"}
    assert "On generated examples" in cli("update", "out/plain.elm", "new.csv").stdout


@pytest.mark.parametrize("n_rows", [60, 300])
def test_a_detector_that_is_being_commissioned_holds_no_row(cli, n_rows):
    rows = write_table(np.random.default_rng(0))[:n_rows]
    pd.DataFrame(rows, columns=[f"x{i + 1}" for i in range(8)]).to_csv("site.csv", index=False)
    Path("out").mkdir()
    cli("blank", "--channels", 8, "-o", "out/model.elm")
    cli("update", "out/model.elm", "site.csv")
    assert not files_that_hold(rows, "out")
    assert not files_that_hold(load("out/model.elm").features(rows), "out")


@pytest.mark.parametrize("name", ["regressor", "rows_classifier", "windows_classifier", "forecaster"])
def test_a_stored_model_keeps_its_rows_and_no_export_of_it_holds_them(cli, name):
    path = ROOT / "tests/released/second" / f"{name}.elm"
    cli("export", path, "-o", "out", "--name", "old", "--c-header", "--frozen")
    real, checked = load(path).examples, read_check_file(Path("out/old.check.npz")).x
    assert real.is_real.all()
    spread = np.nanstd(real.x, axis=0) + 1e-30
    real_rows, rows = (np.nan_to_num((x - np.nanmean(real.x, axis=0)) / spread) for x in (real.x, checked))
    between = cdist(real_rows, real_rows) + np.diag(np.full(len(real_rows), np.inf))
    assert cdist(rows, real_rows).min() > 0.4 * np.median(between.min(axis=0))


def test_an_estimator_hands_over_its_rows_only_if_asked(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 8))
    estimator = ELMClassifier(12, "relu", 1.0, effort="fast").fit(x, x[:, 0] > 0)
    estimator.model_.save(tmp_path / "attribute.elm")
    estimator.to_model().save(tmp_path / "plain.elm")
    estimator.to_model(keep_examples=True).save(tmp_path / "kept.elm")
    assert files_that_hold(x, tmp_path) == {"kept.elm"}


def test_an_online_estimator_says_that_it_holds_its_rows_until_it_has_warmed_up(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 8))
    estimator = OnlineELMRegressor(12, warm_up=200, forgetting=0.999).fit(x[:100], x[:100, 0])
    with pytest.warns(EdgeElmWarning, match="holds all 100 training rows"):
        estimator.to_model().save(tmp_path / "warming.elm")
    estimator.to_model().frozen().save(tmp_path / "frozen.elm")
    estimator.partial_fit(x[100:], x[100:, 0]).to_model().save(tmp_path / "warm.elm")
    assert files_that_hold(x, tmp_path) == {"warming.elm"}


@pytest.mark.parametrize("precision", ["float32", "int"])
@pytest.mark.parametrize("case", ["classifier", "windows", "forecaster"])
def test_the_checks_catch_a_corrupted_weight(cli, case, precision):
    need("cc")
    cli("train", *prepared(case)[1])
    cli("export", "--c-header", "--precision", precision)
    header = Path("model.h").read_text()
    assert check("model.h").passed
    # The sign of one weight of the read-out changes.
    array = re.search(r"model_beta\w*\[[^=;]*=\s*\{[^;]*", header)
    weights = list(re.finditer(r"(?<=[{ ])-?\d[\d.e+-]*", array[0].split("=", 1)[1]))
    weight = max(weights, key=lambda found: abs(float(found[0])))
    at = array.start() + array[0].index("=") + 1 + weight.start()
    flipped = header[:at] + (header[at + 1 :] if header[at] == "-" else "-" + header[at:])
    Path("model.h").write_text(flipped)
    problems = check("model.h").problems
    assert "its self-test fails" in problems and len(problems) > 1


@pytest.mark.parametrize(
    ("case", "precision", "right", "wrong"),
    [
        ("classifier", "float32", "apart == 0u ? 1.0f : 0.0f", "apart == 0u ? 0.0f : 1.0f"),  # text
        ("classifier", "float32", "(&in[i], 1) ? in[i] : ", "(&in[i], 1) ? in[i] : 1.0f + "),  # only rows with a gap
        ("windows", "float32", "fourths += square * square", "fourths += 1.01f * square * square"),
        ("clips", "int", "model_emit(out, s->log_size)", "model_emit(out, s->log_size / 2)"),
    ],
)
def test_the_checks_catch_a_wrong_kernel(cli, case, precision, right, wrong):
    need("cc")
    cli("train", *prepared(case)[1], "--spare-classes", 1)  # which keeps every input
    cli("export", "--c-header", "--frozen", "--precision", precision)
    header = Path("model.h").read_text()
    assert right in header
    Path("model.h").write_text(header.replace(right, wrong))
    assert set(check("model.h").problems) - {"its self-test fails"}


def test_the_integer_score_is_the_one_on_real_rows(cli):
    arguments = prepared("forecaster")[1]
    cli("train", *arguments, "--keep-examples")
    kept = load("model.elm")
    error = np.sqrt(np.mean((quantize(kept).outputs(kept.examples.x) - kept.examples.y) ** 2)) / kept.head.sigma
    cli("train", *arguments)
    assert f"As integers: RMSE {error:.3f} σ" in cli("export", "--c-header", "--precision", "int").stdout


def test_a_commissioned_detector_goes_to_integers_with_its_answers_and_without_a_made_up_score(cli):
    cli("blank", "--channels", 4, "-o", "blank.elm")
    x = 500 + np.random.default_rng(0).normal(size=(1500, 4)) * [0.1, 1, 10, 100]
    device = Device(load("blank.elm"), ["-O1"])
    device.learn(x)
    Path("site.state").write_bytes(device.save())
    cli("merge", "blank.elm", "site.state", "-o", "site.elm")
    result = cli("export", "site.elm", "--c-header", "--frozen", "--precision", "int")
    assert "false alarms" not in result.output and "not known" in result.stderr
    model = load("site.elm").frozen()
    np.testing.assert_allclose(quantize(model).outputs(x), model.outputs(x), atol=0.02 * model.head.threshold)
