"""A model's answers for the rows of files, as columns ready for CSV."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeelm.data import read_blocks, read_series
from edgeelm.data.names import Paths
from edgeelm.errors import UsageError
from edgeelm.harness.precision import chosen_precision
from edgeelm.model import Classify, Detect, Floats, Forecast, Model, Regress
from edgeelm.model.model import intervals_of
from edgeelm.runtime.alarm import ALARMED, LEVELS
from edgeelm.runtime.steady import STATUS, Assessment, is_monitored
from edgeelm.scoring.device import DeviceModel, contributor_names
from edgeelm.scoring.events import Monitors

Columns = dict[str, Any]


def predictions(
    model: Model,
    paths: Paths,
    *,
    proba: bool = False,
    explain: bool = False,
    hop: int | None = None,
    precision: str | None = None,
    steady: bool = False,
    interval: float | None = None,
    extrapolate: bool = False,
) -> Iterator[Columns]:
    """Yield one block of columns at a time, in input order. The first column is `prediction`.

    A forecaster continues its series; with `hop`, it forecasts from one window after another instead.
    `precision` is by default the one that the model was sized for. `steady` adds the monitor's columns, which a
    detector gets in any case; files that form a history are then answered in order of time. `interval` adds the `low`
    and `high` between which that share of true values should lie. Data that lies mostly outside that of training is
    refused, unless `extrapolate` is set or `steady` is there to mark it.
    """
    if proba and not isinstance(model.head, Classify):
        raise UsageError(f"--proba is for classifiers, and this model's task is {model.task}.")
    if explain and not isinstance(model.head, Detect):
        raise UsageError(f"--explain is for detectors, and this model's task is {model.task}.")
    running = DeviceModel(model, chosen_precision(model, precision))
    monitor = Monitors(running) if steady or (model.task == "anomaly" and is_monitored(model)) else None
    if interval is not None:
        intervals_of(model).half_widths(interval)  # refuses a share that the model cannot give, before any reading
    names: list[str] = []
    for columns in _blocks(running, paths, proba, explain, hop, monitor, interval):
        names = names or list(columns)  # files differ in whether they tell the time, and the header comes first
        yield {name: columns.get(name, [""] * len(columns["prediction"])) for name in names}
    running.warn_of_doubtful_rows(extrapolate or steady)


def _blocks(
    running: DeviceModel,
    paths: Paths,
    proba: bool,
    explain: bool,
    hop: int | None,
    monitor: Monitors | None,
    interval: float | None,
) -> Iterator[Columns]:
    model = running.model
    if isinstance(model.head, Forecast) and hop is None:
        series, horizon = read_series(paths, model), model.head.horizon
        forecast = running.counted_outputs(series.last_window(model.inputs.window))[0]
        ends = _ends(model, forecast, interval)
        yield {"prediction": forecast, **ends, "time": series.following(horizon), "step": np.arange(1, horizon + 1)}
        return
    for rows in read_blocks(paths, model, targets=False, hop=hop, across_labels=monitor is not None):
        decisions = _decisions(model, monitor.assess(rows)) if monitor else {}
        if isinstance(model.head, Detect):
            verdicts, parts = _verdicts(running, rows.x)
            columns = {**verdicts, **rows.where, **(parts if explain else {}), **decisions}
            if "time" in columns:
                columns["time"] = columns.pop("time")  # last, as for other models
        else:
            outputs = running.counted_outputs(rows.x)
            ends = {}
            for word, values in _ends(model, outputs, interval).items():
                ends |= _named(word, model, values)
            columns = {**_answers(model, outputs, proba), **ends, **decisions, **rows.where}
        if rows.empty_rows:
            columns = {
                name: np.insert(np.array(cells, dtype=object), rows.empty_rows, "") for name, cells in columns.items()
            }
        yield columns


def _ends(model: Model, outputs: Floats, interval: float | None) -> dict[str, Floats]:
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
    decision = np.where(found.level == ALARMED, "1", np.where(found.status < 0, "", "0"))
    levels = [LEVELS[level] for level in found.level.tolist()]
    return {"decision": decision.tolist(), "status": status, "level": levels, "severity": found.severity.round(4)}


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
