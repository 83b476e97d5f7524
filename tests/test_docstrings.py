"""Every name that the manual shows has a docstring that explains its parameters, with an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import edgeelm
from tests.firmware.installed import installed
from tests.learning import Device
from tests.released.surface import MODULES

NAMES = {name: getattr(import_module(module), name) for module, names in MODULES.items() for name in names}
NEED_A_BOARD = ("build_firmware", "footprint", "run_program")

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")


def pumps(seed):
    rng = np.random.default_rng(seed)
    worn = rng.integers(2, size=300)
    readings = {
        "temperature": 50 + 8 * worn + rng.normal(size=300),
        "vibration": 2 + 2 * worn + rng.normal(0, 0.4, 300),
    }
    return pd.DataFrame(readings).assign(state=np.array(["ok", "worn"])[worn])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The simulated files and the models that the examples name."""
    folder, fast = tmp_path_factory.mktemp("examples"), edgeelm.Settings(8, "relu", effort="fast")
    table, series = folder / "pumps.csv", folder / "flow.csv"
    pumps(0).to_csv(table, index=False)
    pumps(1).to_csv(folder / "later.csv", index=False)
    pd.DataFrame({"flow": np.sin(np.arange(200) / 3)}).to_csv(series, index=False)
    models = {
        "pump": edgeelm.train(table, settings=fast),
        "learner": edgeelm.train(table, settings=fast, learnable=edgeelm.Learnable()),
        "watcher": edgeelm.train(table, edgeelm.DataOptions(task="anomaly"), fast),
        "flow": edgeelm.train(series, edgeelm.DataOptions(lags=8, horizon=2), fast),
    }
    for name, model in models.items():
        model.save(folder / f"{name}.elm")
    edgeelm.export_model(models["pump"], folder, "pump", onnx=True)
    device = Device(models["learner"])
    device.learn([[50.0, 2.0], [58.0, 4.0]], [0, 1])
    (folder / "north.state").write_bytes(device.save())
    return folder


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if name in NEED_A_BOARD else []) for name in NAMES]
)
def test_its_example_runs(name, folder, monkeypatch):
    if name in NEED_A_BOARD:
        installed("cortex-m0")
    monkeypatch.chdir(folder)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(NAMES[name]), dict(NAMES), name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("EdgeElm")])
def test_it_explains_every_parameter(name):
    text = inspect.getdoc(NAMES[name])
    for other in re.findall(r"(?:those of|parameters of|whose hidden layer is) `(\w+)`", text):
        text += inspect.getdoc(NAMES[other])
    assert [each for each in inspect.signature(NAMES[name]).parameters if not re.search(rf"\b{each}\b", text)] == []
