"""The monitor's decisions in the order of the data, beside the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeelm.data.chronology import FIRST_DATE, time_texts
from edgeelm.ir import Floats, Model
from edgeelm.ir.steady import SENSOR_FAULT, STATUS, STOPPED, UNKNOWN
from edgeelm.report.alarms import false_alarm_rate
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence
from edgeelm.scoring.events import UNLABELLED, Timeline
from edgeelm.wording import TIME_UNITS

MAX_LANES = 12
LANE_LETTERS = 12
MAX_BREAKS = 40
FLOOR = 1e-4  # of the threshold: a logarithmic axis has to end somewhere


def timeline(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    if (line := evidence.timeline) is None:
        return None
    axis, edges = _time_axis(line, evidence.unit)
    rate = ""
    if model.task == "anomaly":
        scores, lanes = _scores(line, evidence, axis, edges), _alarm_lanes(line, evidence, axis, edges)
        rate = false_alarm_rate(evidence.steady) if evidence.steady else ""
    else:
        scores, lanes = None, _class_lanes(line, axis, edges)
    breaks = np.flatnonzero(line.begins)[1:]
    for chart in filter(None, (scores, lanes)):
        for i, row in enumerate(breaks if len(breaks) <= MAX_BREAKS else ()):
            chart.upright(edges[row], "faint thin", "the monitor starts afresh" * (i == 0 and chart is lanes))
    return {"scores": scores, "lanes": lanes, "false_alarm_rate": rate}


def _time_axis(line: Timeline, noun: str) -> tuple[Axis, Floats]:
    """Return the axis, and the places on it at which each row starts and the last one ends."""
    if not line.hours():
        return Axis.over(noun, 0, len(line.decision), margin=0), np.arange(len(line.decision) + 1.0)
    is_dated = line.times[0] >= FIRST_DATE and bool((np.diff(line.times) >= 0).all()) and not line.begins[1:].any()
    starts = line.times - line.times[0] if is_dated else np.cumsum(line.seconds) - line.seconds[0]
    edges = np.r_[starts, starts[-1] + line.seconds[-1]]
    unit = next((unit for unit in ("day", "hour", "minute") if edges[-1] >= 3 * TIME_UNITS[unit]), "second")
    title = f"{unit}s since {time_texts(np.floor(line.times[:1]))[0]}" if is_dated else f"{unit}s of data"
    return Axis.over(title, 0, edges[-1] / TIME_UNITS[unit], margin=0), edges / TIME_UNITS[unit]


def _scores(line: Timeline, evidence: Evidence, axis: Axis, edges: Floats) -> Chart:
    threshold = evidence.figures["threshold"]
    scores = np.maximum(line.scores, FLOOR * threshold)
    chart = Chart("The score of each by itself", axis, Axis.log_over("score", scores, threshold))
    return chart.dots((edges[:-1] + edges[1:]) / 2, scores, "main").level(threshold, "guide", "threshold")


def _alarm_lanes(line: Timeline, evidence: Evidence, axis: Axis, edges: Floats) -> Chart:
    healthy = [i for i, label in enumerate(line.labels) if label in evidence.healthy]
    faulty = ~np.isin(line.truth, [*healthy, UNLABELLED]) & bool(healthy)
    lanes = {
        "true fault": (faulty, "ink"),
        "flagged": (line.alone == 1, "faint"),
        "alarm": (line.decision == 1, "second"),
        "sensor fault": (line.status == SENSOR_FAULT, "third"),
        "stopped": (line.status == STOPPED, "faint"),
    }
    lanes = {name: lane for name, lane in lanes.items() if lane[0].any() or name in ("flagged", "alarm")}
    chart = Chart("What the monitor decides", axis, _lane_axis(dict(enumerate(lanes))))
    for place, (rows, style) in enumerate(lanes.values()):
        chart.spans(edges, np.where(rows, -place, np.nan), style)
    return chart


def _class_lanes(line: Timeline, axis: Axis, edges: Floats) -> Chart:
    """The decision is a thin line on the broad one of the truth."""
    names, truth, decision = dict(enumerate(line.labels)), line.truth, line.decision
    if len(names) > MAX_LANES:
        names, truth = {0: "right", 1: "wrong"}, np.zeros_like(truth)
        decision = np.where(decision < 0, decision, decision != line.truth)
    elif max(map(len, names.values())) > LANE_LETTERS:
        names = {i: _shortened(f"{i} {name}") for i, name in names.items()}
    for code, name in STATUS.items():
        if code == UNKNOWN or code in decision:
            decision, names = np.where(decision == code, len(names), decision), names | {len(names): name}
    chart = Chart("The monitor's class against the true one", axis, _lane_axis(names))
    chart.spans(edges, np.where(line.truth == UNLABELLED, np.nan, -truth), "faint", "true")
    chart.spans(edges, np.where(decision == truth, -decision, np.nan), "main slim", "decided, rightly")
    return chart.spans(edges, np.where(decision != truth, -decision, np.nan), "second slim", "decided otherwise")


def _shortened(name: str) -> str:
    return name if len(name) <= LANE_LETTERS else name[: LANE_LETTERS - 1] + "…"


def _lane_axis(names: Mapping[int, str]) -> Axis:
    return Axis("", 0.4 - len(names), 0.6, [(-place, name) for place, name in names.items()])
