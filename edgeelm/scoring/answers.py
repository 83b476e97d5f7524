"""The columns that `predict` writes, which are also the keys of the decisions of `run`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from edgeelm.errors import UsageError, warn
from edgeelm.model import Classify, Detect, Floats, Model, Regress
from edgeelm.model.model import intervals_of
from edgeelm.runtime.alarm import ALARMED, LEVELS
from edgeelm.runtime.causes import cause_names, causes, orders_of
from edgeelm.runtime.integer import IntegerModel
from edgeelm.runtime.steady import STATUS, STOPPED, Assessment
from edgeelm.scoring.device import DeviceModel, contributor_names

Columns = dict[str, Any]
LEARNING = "learning"  # the status of a detector that is not ready


class Wanted(NamedTuple):
    """The columns that are given only on request, under the names of their flags."""

    proba: bool = False
    explain: bool = False
    interval: float | None = None

    def check(self, model: Model) -> None:
        """Raise, before any reading, if the model cannot give them."""
        if self.proba and not isinstance(model.head, Classify):
            raise UsageError(f"--proba is for classifiers, and this model's task is {model.task}.")
        if self.explain and not isinstance(model.head, Detect):
            raise UsageError(f"--explain is for detectors, and this model's task is {model.task}.")
        if self.interval is not None:
            intervals_of(model).half_widths(self.interval)


def answer_columns(
    running: DeviceModel, x: Floats, found: Assessment | None, where: Mapping[str, Any], wanted: Wanted
) -> Columns:
    """Return the columns for some rows, `prediction` first.

    `found` is what the monitor said of the rows, if it ran. `where` holds the columns that tell their place.
    """
    model = running.model
    decisions = (_decisions(model, found) if found else {}) | _causes(running.integer or model, x)
    if found and "cause" in decisions:  # a shaft that stands has no orders, whatever speed it was said to have
        decisions["cause"] = np.where(found.status == STOPPED, "", decisions["cause"]).tolist()
    if isinstance(model.head, Detect):
        _warn_of_other_speeds(model, x[found.status != STOPPED] if found else x)
        verdicts, parts = _verdicts(running, x)
        columns = {**verdicts, **where, **(parts if wanted.explain else {}), **decisions}
        if "time" in columns:
            columns["time"] = columns.pop("time")  # last, as for other models
        return columns
    outputs = running.counted_outputs(x)
    ends: Columns = {}
    for word, values in interval_ends(model, outputs, wanted.interval).items():
        ends |= _named(word, model, values)
    return {**_answers(model, outputs, wanted.proba), **ends, **decisions, **where}


def blank_columns(form: Model | IntegerModel, x: Floats, where: Mapping[str, Any]) -> Columns:
    """Return the columns of a detector that is not ready to alarm. With orders, it names the cause all the same."""
    _warn_of_other_speeds(form.model if isinstance(form, IntegerModel) else form, x)
    empty = [""] * len(x)
    return {"prediction": empty, **where, "decision": empty, "status": [LEARNING] * len(x), **_causes(form, x)}


def _causes(form: Model | IntegerModel, x: Floats) -> Columns:
    """Return the column `cause`, or nothing if the model has no orders."""
    model = form.model if isinstance(form, IntegerModel) else form
    if not model.inputs.orders:
        return {}
    return {"cause": cause_names(model.inputs, causes(form, model.checked_rows(x)))}


def _warn_of_other_speeds(model: Model, x: Floats) -> None:
    """Warn where a detector's empty cause says nothing. Other models warn of all that lies outside their training."""
    if (orders := orders_of(model)) is None:
        return
    speeds = np.abs(model.inputs.context_of(x)[:, 0])
    if np.any((speeds <= orders.slowest) | (speeds >= orders.fastest)):
        warn(
            f"Some windows have a speed outside {orders.slowest:,.0f} to {orders.fastest:,.0f} rpm, where a fault may "
            "go unnamed. Unless the machine was starting or stopping, check that the speed is read, and is in rpm. "
            "For lower speeds, make the model again with a longer --window."
        )


def interval_ends(model: Model, outputs: Floats, interval: float | None) -> dict[str, Floats]:
    """Return the low and the high ends of the outputs' intervals, or nothing if none was asked for."""
    if interval is None:
        return {}
    low, high = intervals_of(model).around(outputs, interval)
    return {"low": low, "high": high}


def _decisions(model: Model, found: Assessment) -> Columns:
    """Return the monitor's columns. A row that cannot be judged has no decision, unless an alarm is still on."""
    status = [STATUS.get(code, "ok") for code in found.status.tolist()]
    if isinstance(model.head, Classify):
        texts = model.head.texts
        return {"decision": [texts[code] if code >= 0 else "" for code in found.result.tolist()], "status": status}
    codes = zip(found.level.tolist(), found.status.tolist(), strict=True)
    decision = [1 if level == ALARMED else "" if code < 0 else 0 for level, code in codes]
    levels = [LEVELS[level] for level in found.level.tolist()]
    return {"decision": decision, "status": status, "level": levels, "severity": found.severity.round(4)}


def _answers(model: Model, outputs: Floats, proba: bool) -> Columns:
    head = model.head
    if isinstance(head, Classify):
        texts = head.texts
        chances = zip(texts, head.probabilities(outputs).T, strict=True) if proba else ()
        return {"prediction": [texts[i] for i in outputs.argmax(axis=1)], **{f"p({label})": p for label, p in chances}}
    return _named("prediction", model, outputs)


def _named(word: str, model: Model, outputs: Floats) -> Columns:
    """Return a column for each target or step. The first is `word` itself."""
    head = model.head
    later = head.targets[1:] if isinstance(head, Regress) else [f"+{step}" for step in range(2, model.n_outputs + 1)]
    return dict(zip([word, *(f"{word}({name})" for name in later)], outputs.T, strict=True))


def _verdicts(running: DeviceModel, x: Floats) -> tuple[Columns, Columns]:
    """Return a detector's decisions, and each feature's part of its scores."""
    model = running.model
    names, parts = contributor_names(model), running.contributions(x)
    scores = parts.sum(axis=1)
    verdicts = {
        "prediction": model.head.decide(scores[:, None]),
        "score": scores,
        "top_feature": [names[i] for i in parts.argmax(axis=1)],
        "top_share": (parts.max(axis=1) / np.maximum(scores, 1e-300)).round(3),
    }
    return verdicts, {f"score({name})": part for name, part in zip(names, parts.T, strict=True)}
