"""What the look-up pages of the manual say is run, and what they list is all there is."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import edgeelm
from edgeelm import DataOptions, EdgeElmError, Learnable, Settings, SignalOptions
from edgeelm.cli.main import main
from edgeelm.harness import export_model
from tests import python_page
from tests.support import ROOT, blocks, need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


@pytest.fixture
def in_demo(cli, tmp_path, monkeypatch):
    need("cc")
    assert "133 of 133 labels agree" in cli("demo").stdout
    monkeypatch.chdir(tmp_path / "edgeelm-demo")


def test_the_opening_example_of_the_python_reference_runs(in_demo):
    exec(blocks("python.md", "python")[0], {})


def test_the_dask_example_runs(capsys):
    exec(blocks("large-data.md", "python")[0], {})
    assert float(capsys.readouterr().out) > 0.8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            assert re.search(rf"^#+ {anchor.replace('-', '.')}$", linked.read_text("utf-8"), re.M | re.I)
    for name, arguments in re.findall(r"(?:^ *|\$ |`)edgeelm (\w+) ([^`#\n]*--[^`#\n]*)", text, re.M):
        if command := main.get_command(None, name):
            assert set(re.findall(r"--[\w-]+", arguments)) <= {flag for param in command.params for flag in param.opts}


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_is_listed_and_has_an_example(cli, name):
    assert f"| `{name} " in REFERENCE
    assert re.search(rf"Examples?:\n(.*\n)*? +edgeelm {name}\b", cli(name, "--help").stdout)


def test_the_python_reference_has_every_public_name():
    assert sorted(" ".join(python_page.TOPICS.values()).split()) == sorted(python_page.HOMES)


def test_the_python_reference_says_what_the_docstrings_say():
    assert python_page.PAGE.read_text("utf-8") == python_page.page(), "Run: python -m tests.python_page"


def test_the_contents_list_every_page():
    contents = (ROOT / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    assert [page.name for page in PAGES if page.name != "README.md" and f"](docs/{page.name})" not in contents] == []


@cache
def model_of(kind, folder):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1200, 4)), np.repeat([0, 1, 0, 1], 300)
    if kind == "Graph ELM":
        return edgeelm.GraphELMClassifier(8).fit(x, y, rng.integers(1200, size=(900, 2)))
    if kind == "Convolution ELM":
        return edgeelm.ConvELMClassifier(2, 1, 1).fit(x, y)
    table = pd.DataFrame(x * (1 + y[:, None]), columns=list("abcd")).assign(state=np.array(["ok", "worn"])[y])
    table.to_csv(folder / "rows.csv", index=False)
    series = DataOptions(target=("a",), drop=("state",), lags=3, horizon=2)
    options, others = {
        "Classifier": (DataOptions(), {}),
        "Regressor": (DataOptions(target=("a",)), {}),
        "Window model": (DataOptions(window=16), {}),
        "Detector": (DataOptions(task="anomaly", drop=("state",)), {}),
        "Forecaster": (series, {}),
        "Recursive forecaster": (series, {"signals": SignalOptions(recursive=True)}),
        "Learnable model": (DataOptions(), {"learnable": Learnable()}),
    }[kind]
    return edgeelm.train(folder / "rows.csv", options, Settings(16, "relu", effort="fast"), **others)


def support_table():
    rows = re.search(r"## What exports to what\n\n((?:\|.*\n)+)", REFERENCE)[1].splitlines()
    (_, *targets), _, *body = (row.strip("| ").split(" | ") for row in rows)
    return [(kind, *cell) for kind, *cells in body for cell in zip(targets, cells, strict=True)]


@pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")
@pytest.mark.parametrize(("kind", "target", "claim"), support_table())
def test_the_table_of_exports_is_true(kind, target, claim, tmp_path, tmp_path_factory):
    need("cc")
    back_end, precision = target.split(", ")
    options = {"onnx": back_end == "ONNX", "c_header": back_end == "C", "precision": precision}
    model = model_of(kind, tmp_path_factory.getbasetemp())
    if claim.startswith("no"):
        with pytest.raises(EdgeElmError):
            export_model(model, tmp_path, **options)
        assert not any(tmp_path.iterdir())
    if claim.startswith("yes") or "--frozen" in claim:
        (file,) = export_model(model.frozen() if "--frozen" in claim else model, tmp_path, **options).files
        assert file.parity.passed
