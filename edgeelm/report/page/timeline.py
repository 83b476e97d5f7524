"""The charts of a monitor's decisions in the order of the data, beside the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeelm.data.chronology import FIRST_DATE
from edgeelm.model import Floats, Model
from edgeelm.model.monitor import ONE
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence
from edgeelm.runtime.alarm import ALARMED, WARNING, WARNING_SEVERITY
from edgeelm.runtime.steady import SENSOR_FAULT, STATUS, STOPPED, UNKNOWN
from edgeelm.scoring.events import UNLABELLED, Timeline
from edgeelm.wording import TIME_UNITS

MAX_LANES = 12
LANE_LETTERS = 12
MAX_BREAKS = 40
WARNING_LEVEL = WARNING_SEVERITY / ONE
LEAST_SEVERITY = 0.1  # where a logarithmic axis ends: nothing below it is of interest
MOST_LINEAR = 4  # severity above which a linear axis would squeeze the warning and the alarm level together


def timeline(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    """Return the charts of a detector's `severity` and of either monitor's `lanes`, or None if no monitor ran."""
    if (line := evidence.timeline) is None:
        return None
    axis, edges = _time_axis(line, evidence.unit)
    if model.task == "anomaly":
        severity, lanes = severity_chart(line, axis, edges), _alarm_lanes(line, evidence, axis, edges)
    else:
        severity, lanes = None, _class_lanes(line, axis, edges)
    breaks = np.flatnonzero(line.begins)[1:]
    for i, row in enumerate(breaks if len(breaks) <= MAX_BREAKS else ()):
        lanes.upright(edges[row], "faint thin", "the monitor starts afresh" * (i == 0))
    return {"severity": severity, "lanes": lanes}


def _time_axis(line: Timeline, noun: str) -> tuple[Axis, Floats]:
    """Return the axis, and the places on it at which each row starts and the last one ends."""
    if not line.hours():
        return Axis.over(noun, 0, len(line.decision), margin=0), np.arange(len(line.decision) + 1.0)
    if line.times[0] >= FIRST_DATE and (np.diff(line.times) >= 0).all() and not line.begins[1:].any():
        edges = np.r_[line.times, line.times[-1] + line.seconds[-1]]
        return Axis.of_dates(edges[0], edges[-1]), edges
    edges = np.r_[0, np.cumsum(line.seconds)]
    unit = next((unit for unit in ("day", "hour", "minute") if edges[-1] >= 3 * TIME_UNITS[unit]), "second")
    return Axis.over(f"{unit}s of data", 0, edges[-1] / TIME_UNITS[unit], margin=0), edges / TIME_UNITS[unit]


def severity_chart(line: Timeline, axis: Axis, edges: Floats) -> Chart:
    """Return the trend of a detector's severity, over the levels at which the device warns and alarms."""
    title, most = "times the alarm level", line.severity.max()
    if most > MOST_LINEAR:
        heights = Axis.log_over(title, np.maximum(line.severity, LEAST_SEVERITY), WARNING_LEVEL / 2)
    else:
        heights = Axis.over(title, 0, 1.25, most)
    chart, starts = Chart("Severity: how far it is from healthy running", axis, heights), edges[:-1]
    # A row lasts until the next, unless that starts another history.
    stops = np.where(np.r_[line.begins[1:], False], starts, edges[1:])
    running = line.status != STOPPED
    chart.shade(starts, stops, running & (line.level == WARNING), "warning", "warning on")
    chart.shade(starts, stops, running & (line.level == ALARMED), "alarm", "alarm on")
    chart.shade(starts, stops, line.status == SENSOR_FAULT, "third", "sensor fault")
    chart.shade(starts, stops, ~running, "faint", "stopped")
    chart.named_level(WARNING_LEVEL, "warning", "warning level").named_level(1, "alarm", "alarm level")
    return chart.trend(starts, np.where(running, line.severity, np.nan), line.begins, "ink")


def _alarm_lanes(line: Timeline, evidence: Evidence, axis: Axis, edges: Floats) -> Chart:
    healthy = [i for i, label in enumerate(line.labels) if label in evidence.healthy]
    faulty = ~np.isin(line.truth, [*healthy, UNLABELLED]) & bool(healthy)
    lanes = {
        "true fault": (faulty, "ink"),
        "warning": (line.level == WARNING, "warning"),
        "alarm": (line.decision == 1, "alarm"),
        "sensor fault": (line.status == SENSOR_FAULT, "third"),
        "stopped": (line.status == STOPPED, "faint"),
    }
    lanes = {name: lane for name, lane in lanes.items() if lane[0].any() or name == "alarm"}
    chart = Chart("What the monitor decides", axis, _lane_axis(dict(enumerate(lanes))))
    for place, (rows, style) in enumerate(lanes.values()):
        chart.spans(edges, np.where(rows, -place, np.nan), style)
    return chart


def _class_lanes(line: Timeline, axis: Axis, edges: Floats) -> Chart:
    """Return the chart of classes over time. The decision is a thin line on the broad one of the truth."""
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
