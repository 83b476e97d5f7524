"""Makes docs/python.md from the docstrings. After changing a public one, run `python -m tests.python_page`."""

import inspect
import re
from importlib import import_module

from tests.released.surface import MODULES
from tests.support import ROOT

PAGE = ROOT / "docs" / "python.md"
OPENING = """\
<!-- Made from the docstrings by `python -m tests.python_page`. Edit those, and not this page. -->

# Python reference

Whatever a command does, Python can do:

```python
from edgeelm import DataOptions, Settings, evaluate, train

model = train("wine.csv", DataOptions(drop=("ash",)), Settings(effort="fast"))
print(evaluate(model, ["wine_test.csv"])["accuracy"])
```

For data that is already in arrays or data frames, use the *estimators*. These are classes with `fit` and `predict`, as
in scikit-learn. They scale their own inputs, and their `to_model()` gives a `Model` that you can save or export. The
`fit` of `ELMClassifier` and `ELMRegressor` also takes `sample_weight`, and `groups` to hold out whole.

Each entry below is the text that `help()` shows. The names on this page keep working in later releases. Other modules
are internal. Bad data raises `EdgeElmError`, which is a `ValueError`.
"""
TOPICS = {
    "Training": "train DataOptions Settings SignalOptions Learnable chip_budget",
    "Using a model": "load Model evaluate write_report with_reading",
    "Decisions in service": "Steady with_monitor Stream",
    "Exporting": "export_model check bench to_onnx to_c_header quantize build_firmware footprint run_program verify",
    "Learning after training": "blank update merge read_state OnlineELMClassifier OnlineELMRegressor",
    "Estimators": "ELMClassifier ELMRegressor ELMAnomalyDetector ELMForecaster WindowTransformer",
    "Reading files": "read_training read_blocks read_series",
    "Studying ELMs": "tune Grid save_heat_maps IncrementalELMClassifier IncrementalELMRegressor HingeELMClassifier"
    " EnsembleELMClassifier EnsembleELMRegressor ChaosELMClassifier ChaosELMRegressor GraphELMClassifier"
    " ConvELMClassifier RandomConvFeatures",
    "Errors": "EdgeElmError EdgeElmWarning",
}
# A class also has methods for edgeelm's own use, so those for users are named here.
METHODS = {
    "Model": "predict predict_proba predict_interval outputs feature_names frozen save",
    "Steady": "step assess reset",
    "Stream": "push gap switch reset save restore",
    "ELMAnomalyDetector": "anomaly_score contributions",
    "ELMForecaster": "predict backtest",
    "WindowTransformer": "before",
}
# Where a name has two paths, the first in MODULES is the shorter. `verify` needs a board, so MODULES lacks it.
HOMES = {name: module for module, names in reversed(MODULES.items()) for name in names} | {
    "verify": "edgeelm.jobs.verify"
}


def call(name, thing):
    """Return the call with its defaults, and without the type annotations, which the docstring gives in words."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return name
    parameters = inspect.signature(thing).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def field_list(text):
    """Return a section such as Parameters as a list, with each indented explanation joined to its name."""
    items = []
    for field in re.split(r"\n(?=\S)", text.strip()):
        head, *explanation = field.splitlines()
        names, _, kind = head.partition(" : ")
        item = f"- `{names}`" + (f" ({kind})" if kind else "")
        items.append(item + (":\n" if explanation else "") + "\n".join(f"  {line.strip()}" for line in explanation))
    return "\n".join(items)


def entry(name):
    """Return the paragraphs for one public name."""
    thing = getattr(import_module(HOMES[name]), name)
    summary, *sections = re.split(r"\n+(\w+)\n-{4,}\n", inspect.getdoc(thing))
    paragraphs = [f"### {name}", f"`{HOMES[name]}.{call(name, thing)}`", summary]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        paragraphs += [f"```pycon\n{text}\n```"] if title == "Examples" else [f"**{title}**", field_list(text)]
    if name in METHODS:
        methods = {each: getattr(thing, each) for each in METHODS[name].split()}
        lines = [
            f"- `{call(each, method)}`: {' '.join(inspect.getdoc(method).split())}" for each, method in methods.items()
        ]
        paragraphs += ["**Methods**", "\n".join(lines)]
    return paragraphs


def page():
    contents, body = ["| Topic | Names |", "|---|---|"], []
    for topic, names in TOPICS.items():
        contents.append(f"| {topic} | {', '.join(f'[`{name}`](#{name.lower()})' for name in names.split())} |")
        body.append(f"## {topic}")
        for name in names.split():
            body += entry(name)
    return "\n\n".join([OPENING.strip(), "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
