"""A model's facts as plain data, which `--json` prints and `model_text` puts into words."""

from typing import Any

import numpy as np

from edgeelm.export.c import constant_bytes
from edgeelm.export.identity import model_id
from edgeelm.features import Counts, WindowFeatures
from edgeelm.features.base import JointFamily
from edgeelm.features.spectra import Spectral
from edgeelm.model import Classify, Detect, Forecast, Inputs, Model, Regress
from edgeelm.model.monitor import settings_of
from edgeelm.report.feature_text import FeatureLabels
from edgeelm.report.learning import learning_facts
from edgeelm.runtime.causes import orders_of
from edgeelm.runtime.steady import has_monitor, is_monitored, monitor_of


def describe(model: Model) -> dict[str, Any]:
    """Return the object that `edgeelm info --json` prints."""
    inputs, head = model.inputs, model.head
    facts: dict[str, Any] = {
        "task": model.task,
        "model_id": model_id(model),
        "integer_model_id": model_id(model, "int"),
        "source": inputs.source,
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
    if inputs.context:
        facts["context"] = [column.name for column in inputs.context]
    if isinstance(first := model.stages[0], WindowFeatures) and first.trend:
        facts["features_following_context"] = int(first.trend.slopes.any(axis=1).sum())
    if orders := orders_of(model):
        if isinstance(first, WindowFeatures) and first.is_reduced:
            facts["reduction_instructions"] = orders.reduction_work * orders.n_channels // orders.window
        facts["orders"] = [
            {"name": order.name, "multiple": order.multiple, "in_envelope": order.in_envelope}
            for order in orders.orders
        ]
        facts["rpm_followed"] = [orders.slowest, orders.fastest]
        facts["rpm_trained"] = inputs.shaft.fastest if inputs.shaft else 0.0
    if isinstance(head, Classify):
        facts |= {"targets": [head.target], "labels": list(head.labels)}
    elif isinstance(head, Regress):
        facts |= {"targets": list(head.targets), "sigma": head.sigma.tolist(), "target_units": target_units(model)}
    elif isinstance(head, Detect):
        facts |= {"threshold": head.threshold, "false_alarm_rate": head.false_alarm_rate}
    elif isinstance(head, Forecast):
        facts |= {"targets": [inputs.columns[0].name], "horizon": head.horizon, "recursive": head.recursive}
        facts |= {"sigma": [head.sigma], "target_units": target_units(model)}
    if isinstance(stage := model.stages[0], WindowFeatures):
        facts |= feature_facts(stage, inputs)
    if names := model.training.get("validation", {}).get("wandering"):
        facts["wandering"] = list(map(FeatureLabels(model), names))
    return {**model.training, **facts, **service_facts(model), "learning": learning_facts(model)}


def target_units(model: Model) -> list[str]:
    """Return the unit of each target of a regressor or a forecaster. It is empty where the files stated none."""
    if not isinstance(model.head, Regress):
        return [model.inputs.columns[0].unit]
    units = model.training.get("target_units", ())
    return list(units) if len(units) == model.n_outputs else [""] * model.n_outputs


def feature_facts(stage: WindowFeatures, inputs: Inputs) -> dict[str, Any]:
    families: list[dict[str, Any]] = []
    for family, n_features in zip(stage.families, np.bincount(stage.family_of).tolist(), strict=True):
        used = [use.channel for use in stage.uses if use.family is family]
        channels = np.unique(family.sources) if isinstance(family, JointFamily) else used
        facts: dict[str, Any] = {"name": family.kind, "n_features": n_features}
        facts["channels"] = [inputs.columns[i].name for i in channels]
        if isinstance(family, Counts):
            facts["n_kernels"] = len(family.channels)
        if isinstance(family, Spectral):
            facts["fft"] = family.n_fft
        families.append(facts)
    return {"features": [each["name"] for each in families], "n_features": stage.n_out, "families": families}


def service_facts(model: Model) -> dict[str, Any]:
    facts: dict[str, Any] = {"monitor": None, "monitored": is_monitored(model), "intervals": None}
    if has_monitor(model):
        monitor = monitor_of(model)
        settings = {name: getattr(monitor, name) for name in settings_of(model.task)}
        facts["monitor"] = {
            "settings": settings,
            "looks_for": monitor.looks_for,
            "alarms_per_hour": monitor.alarms_per_hour,
            "rows_per_hour": model.inputs.rows_per_hour,
        }
    if intervals := model.intervals:
        facts["intervals"] = {"coverage": intervals.coverage.tolist(), "half_width": intervals.half_width.tolist()}
        facts["intervals"]["follows_prediction"] = intervals.widening is not None
    return facts
