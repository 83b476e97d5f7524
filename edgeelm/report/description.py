"""A model's facts, as plain data and in words."""

from collections.abc import Mapping
from typing import Any

from edgeelm.ir import Classify, Detect, Forecast, Model, Regress, WindowFeatures
from edgeelm.report.features import feature_facts
from edgeelm.report.service import service_facts
from edgeelm.scoring.score import Score
from edgeelm.wording import quoted

BASELINES = {"classify": "always the commonest class", "regress": "always the mean", "forecast": "the last value"}


def describe(model: Model) -> dict[str, Any]:
    """The object that `edgeelm info --json` prints."""
    from edgeelm.export.c import constant_bytes
    from edgeelm.export.identity import model_id
    from edgeelm.report.learning import learning_facts

    inputs, head = model.inputs, model.head
    facts: dict[str, Any] = {
        "task": model.task,
        "model_id": model_id(model),
        "integer_model_id": model_id(model, "int"),
        "n_inputs": model.n_inputs,
        "n_hidden": model.n_hidden,
        "n_outputs": model.n_outputs,
        "n_parameters": model.n_parameters,
        "float32_bytes": constant_bytes(model, "float32"),
        "activation": dict(model.activation.runs),
        "stages": [stage.kind for stage in model.stages],
        "inputs": [
            {"name": column.name, "categories": list(column.categories), "gaps_allowed": bool(gaps)}
            for column, gaps in zip(inputs.columns, model.gaps_allowed, strict=False)
        ],
    }
    if inputs.source != "table":
        facts |= {"window": inputs.window, "hop": inputs.hop, "sample_rate": inputs.sample_rate}
        facts |= {"full_scale": inputs.full_scale, "units": inputs.scale_in_words or None}
    if isinstance(head, Classify):
        facts |= {"targets": [head.target], "labels": list(head.labels)}
    elif isinstance(head, Regress):
        facts |= {"targets": list(head.targets), "sigma": head.sigma.tolist()}
    elif isinstance(head, Detect):
        facts |= {"threshold": head.threshold, "false_alarm_rate": head.false_alarm_rate}
    elif isinstance(head, Forecast):
        facts |= {"targets": [inputs.columns[0].name], "horizon": head.horizon, "recursive": head.recursive}
        facts |= {"sigma": [head.sigma]}
    if isinstance(stage := model.stages[0], WindowFeatures):
        facts |= feature_facts(stage, inputs)
    return {**model.training, **facts, **service_facts(model), "learning": learning_facts(model)}


def validation_in_words(facts: Mapping[str, Any]) -> tuple[str, str]:
    """The score beside its baseline, and how it was measured."""
    validation = facts.get("validation")
    if not validation:
        return "not measured", ""
    achieved = Score(validation["metric"], validation["score"])
    verdict = f"{'class-balanced ' if validation.get('weighted') else ''}{achieved}"
    if achieved.metric == "rmse_sigma" and len(facts.get("sigma", ())) == 1:
        verdict += f" = {achieved.value * facts['sigma'][0]:.4g}"
    if validation.get("baseline") is not None and facts["task"] in BASELINES:
        rivals = {f"baseline, {BASELINES[facts['task']]}": validation["baseline"], "linear": validation.get("linear")}
        figures = [
            f"{name}: {Score(achieved.metric, value).figure}" for name, value in rivals.items() if value is not None
        ]
        verdict += f" ({'; '.join(figures)})"
    unit = "windows" if "window" in facts else "rows"
    method = f"{validation['rows']:,} held-out {unit}, split by {validation['method']}"
    if validation.get("forward"):
        method += ", each scored from those before it"
    if learned := (facts.get("learning") or {}).get("rows"):
        method += f", before it learned {learned:,} more"
    return verdict, method


def rare_classes_in_words(facts: Mapping[str, Any]) -> str:
    """Return the recall of each rare class, which the accuracy hides, the worst first."""
    validation = facts.get("validation", {})
    rare = [each for each in validation.get("rare_classes", ()) if each["rows"]]
    if not rare:
        return ""
    rare.sort(key=lambda each: each["found"] / each["rows"])
    found = ", ".join(
        f"found {each['found']:,} of {each['rows']:,} {quoted(each['label'])} ({each['found'] / each['rows']:.0%})"
        for each in rare
    )
    misses = any(each["found"] < each["rows"] for each in rare) and not validation.get("weighted")
    advice = ". To find more of them, at the cost of more false alarms, train with --balanced" if misses else ""
    return f"recall of rare classes: {found}{advice}"


def budget_in_words(budget: Mapping[str, Any]) -> str:
    flash, ram = (f"{budget[f'{kind}_bytes']:,} of {budget[f'{kind}_limit']:,} bytes" for kind in ("flash", "ram"))
    if "window_bytes" in budget:
        ram += f" ({budget['ram_bytes'] + budget['window_bytes']:,} with the caller's window)"
    by = f"by {budget['compiler']} " if "compiler" in budget else ""
    proof = f"as compiled {by}with -O2" if budget["compiled"] else "by a safe estimate"
    return f"{budget['board']}, --precision {budget['precision']}: flash {flash}, RAM {ram}, {proof}"


def size_in_words(size: int) -> str:
    return f"{size:,} bytes" if size < 10_240 else f"{size / 1024:,.1f} KB"
