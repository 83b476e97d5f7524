"""What a program can rely on, read off whichever edgeelm is imported: names, flags, JSON keys, C and ONNX names."""

import dataclasses
import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner

import edgeelm
from edgeelm.cli.main import main
from edgeelm.export import to_c_header, to_onnx

# The names that the manual shows. All others may change.
MODULES = {
    "edgeelm": edgeelm.__all__,
    "edgeelm.data": ["DataOptions", "read_training", "read_blocks", "read_series"],
    "edgeelm.export": ["to_onnx", "to_c_header"],
    "edgeelm.export.state": ["read_state"],
    "edgeelm.firmware": ["build_firmware", "footprint", "run_program"],
    "edgeelm.harness": ["export_model", "check", "bench"],
    "edgeelm.quantize": ["quantize"],
    "edgeelm.report.evaluation": ["evaluate"],
    "edgeelm.report.heat_maps": ["save_heat_maps"],
    "edgeelm.report.page": ["write_report"],
    "edgeelm.search.grid": ["Grid"],
    "edgeelm.search.study": ["tune"],
}
MODEL_METHODS = {"predict", "predict_proba", "outputs", "save", "frozen"}
SMALL = "--hidden 6 --effort fast"
TRAININGS = {
    "classifier": f"rows.csv {SMALL}",
    "regressor": f"rows.csv --target flow --drop state {SMALL} --forgetting 0.99",
    "sized": "rows.csv --effort fast --flash 2k --precision int",
    "detector": f"rows.csv --task anomaly --drop state {SMALL} --learnable",
    "windows": f"log.csv --window 16 --features stats,bands,conv {SMALL}",
    "watcher": f"log.csv --window 16 --task anomaly --drop state {SMALL}",
    "forecaster": f"series.csv --lags 4 --horizon 2 {SMALL}",
    "recursive": f"series.csv --lags 4 --horizon 2 --recursive {SMALL}",
    "grown": f"rows.csv --method ei-elm {SMALL}",
    "averaged": f"rows.csv --ensemble 2 --solver qr {SMALL}",
    "chaotic": f"rows.csv --method chaos {SMALL} --activation tanh --C 1",
    "spare": f"rows.csv --spare-classes 1 {SMALL}",
}
# Under these keys, the keys are the user's labels and names.
USERS_KEYS = {"recall", "labels", "targets", "activation", "top_features"}


def write_data(folder):
    """Simulated: a table with text and a gap, a two-channel log, and an hourly series."""
    rng = np.random.default_rng(0)
    worn = rng.integers(2, size=120)
    speed, load = rng.normal(size=(2, 120)).round(3)
    states = np.array(["ok", "worn"])
    table = {"speed": speed + 2 * worn, "load": np.r_[np.nan, load[1:]], "mode": rng.choice(["auto", "hand"], 120)}
    table |= {"flow": (np.sin(speed) + load / 2).round(3), "state": states[worn]}
    pd.DataFrame(table).to_csv(folder / "rows.csv", index=False)
    worn = np.arange(960) // 240 % 2
    hum = np.sin(np.arange(960) * (0.4 + worn))[:, None] * [1, 2] + rng.normal(0, 0.2, (960, 2))
    pd.DataFrame(hum.round(3), columns=["x", "y"]).assign(state=states[worn]).to_csv(folder / "log.csv", index=False)
    level = (np.sin(np.arange(120) / 2) + rng.normal(0, 0.1, 120)).round(3)
    series = {"time": pd.date_range("2024-01-01", periods=120, freq="h"), "level": level}
    pd.DataFrame(series).to_csv(folder / "series.csv", index=False)


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def arguments(function):
    """Each parameter as its name, its position if it has one, and its default."""
    found = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = position if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else None
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        found.append([parameter.name, place, default])
    return found


def python_names():
    found = {}
    for module, names in MODULES.items():
        for name in names:
            thing = getattr(import_module(module), name)
            is_error = isinstance(thing, type) and issubclass(thing, Exception)
            found[f"{module}.{name}"] = [] if is_error else arguments(thing)
            is_options = dataclasses.is_dataclass(thing) and not hasattr(thing, "fit") and thing is not edgeelm.Model
            if isinstance(thing, type) and not is_options:
                for method, function in inspect.getmembers(thing, inspect.isroutine):
                    own = getattr(function, "__module__", "") or ""
                    is_public = method in MODEL_METHODS if thing is edgeelm.Model else not method.startswith("_")
                    if is_public and own.startswith("edgeelm"):
                        found[f"{module}.{name}.{method}"] = arguments(function)
    return found


def flags():
    found = set()
    for name in main.list_commands(None):
        for option in main.get_command(None, name).params:
            choices = option.type.choices if isinstance(option.type, click.Choice) else ()
            for flag in option.opts if isinstance(option, click.Option) else ():
                found |= {f"{name} {flag}", *(f"{name} {flag} {choice}" for choice in choices)}
    return sorted(found)


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict):
        return {path}
    users = path.rpartition(".")[2] in USERS_KEYS
    return {path} | {
        found for key, item in value.items() for found in key_paths(item, f"{path}.{'*' if users else key}")
    }


def printed_keys(kind):
    """Of each command that applies, run in the folder of `write_data`. It leaves KIND.elm there."""
    data = TRAININGS[kind].split()[0]
    commands = [
        f"train {TRAININGS[kind]} -o {kind}.elm --test {data}",
        f"info {kind}.elm",
        f"evaluate {kind}.elm {data}",
    ]
    if kind in ("classifier", "sized"):
        commands += [f"export {kind}.elm", f"check {kind}.h", f"bench {kind}.onnx", f"report {kind}.elm --quick"]
    if kind in ("sized", "regressor"):
        commands += [f"firmware {kind}.elm --board cortex-m4f"]
    if kind in ("regressor", "detector"):
        commands += [f"update {kind}.elm {data} -o newer.elm"]
    if kind == "classifier":
        commands += [f"tune {data} --hidden 4,8 --C 1,10 --seeds 1"]
    found = set()
    for command in commands:
        found |= key_paths(json.loads(run(f"{command} --json")), command.split()[0])
    extra = {"classifier": "--proba", "detector": "--explain"}.get(kind, "")
    columns = run(f"predict {kind}.elm {data} {extra}").splitlines()[0].split(",")
    return sorted(found | {f"predict {position} {column}" for position, column in enumerate(columns)})


def c_symbols(model, manual=None):
    """Prototypes, macros and types, in both precisions. With `manual`, only those whose name it holds."""
    found = set()
    for precision in ("float32", "int"):
        header = to_c_header(model.frozen() if precision == "int" else model, "pump", precision)
        for result, name, parameters in re.findall(
            r"^(?:\w+ )*?((?:const )?\w+ \*?)(pump_\w+)\(([^)]*)\)", header, re.M
        ):
            types = [re.sub(r"\w+\[\w*\]$", "*", re.sub(r"\w+$", "", each.strip())) for each in parameters.split(",")]
            found.add((name, f"{precision}: {result}{name}({', '.join(map(str.strip, types))})"))
        for name in re.findall(r"^(?:# *define|\}) (pump_\w+)", header, re.M | re.I):
            found.add((name, f"{precision}: {name}"))
    return sorted(symbol for name, symbol in found if manual is None or re.search(rf"\b{name}\b", manual))


def onnx_names(model):
    graph = to_onnx(model)
    tensors = [*graph.graph.input, *graph.graph.output]
    names = [f"{position} {tensor.name} {tensor.type.tensor_type.elem_type}" for position, tensor in enumerate(tensors)]
    return names + sorted(f"metadata {entry.key}" for entry in graph.metadata_props)


def answers(kind, model_file):
    """The first column that `predict` writes for the training file."""
    return [line.split(",")[0] for line in run(f"predict {model_file} {TRAININGS[kind].split()[0]}").splitlines()[1:21]]


def manual_of(checkout):
    """With every spelling of the model's name as `pump`."""
    text = " ".join(page.read_text("utf-8") for page in Path(checkout, "docs").glob("*.md"))
    words = re.findall(r"\b(?:NAME|pump|PUMP|model|MODEL|bearing|BEARING|fan|FAN)_(\w+)", text)
    return " ".join(f"pump_{word} PUMP_{word}" for word in words)
