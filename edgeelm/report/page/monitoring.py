"""The sections on a monitor: each machine's state, the decisions over time, and the rule by which a detector alarms."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from edgeelm.data.chronology import FIRST_DATE
from edgeelm.dataset import Mask
from edgeelm.features.orders import NO_CAUSE
from edgeelm.model import Detect, Floats, Ints, Model
from edgeelm.model.monitor import ONE
from edgeelm.model.sensors import GROSS_LOUDNESS, WindowSensors
from edgeelm.report.evaluation_text import Entries
from edgeelm.report.feature_text import FeatureLabels
from edgeelm.report.page.charts import Axis, Chart, date_in_words
from edgeelm.report.page.evidence import Evidence, monitors_over_time
from edgeelm.runtime.alarm import ALARMED, LEVELS, NO_FEATURE, NORMAL, WARNING, WARNING_SEVERITY
from edgeelm.runtime.monitor_learning import GROSS_PEAKS
from edgeelm.runtime.steady import SENSOR_FAULT, STATUS, STOPPED, UNKNOWN, monitor_of
from edgeelm.scoring.events import UNLABELLED, Origin, Timeline, healthy_and_faulty
from edgeelm.wording import TIME_UNITS, counted, duration, number

MEANINGS = {
    "alarm": "The machine differs clearly from its healthy running. Have it inspected.",
    "warning": "The machine has begun to differ from its healthy running. Watch it, and plan an inspection.",
    "sensor fault": "The machine's condition cannot be judged. Check the sensor and its wiring.",
    "stopped": "The machine stands still, with no warning or alarm on.",
    "normal": "The machine runs as it did when it was healthy.",
}  # the most urgent first
BEARING_PARTS = {"outer": "outer race", "inner": "inner race", "ball": "balls or rollers", "cage": "cage"}
LEAST_NAMED = 0.2  # the share of an alarm's windows that must name one order. Noise names one far more rarely
MAX_LANES = 12
LANE_LETTERS = 12
MAX_BREAKS = 40
WARNING_LEVEL = WARNING_SEVERITY / ONE
LEAST_SEVERITY = 0.1  # where a logarithmic axis ends: nothing below it is of interest
LEAST_SCORE = 1e-4  # of the threshold, for the same reason
MOST_LINEAR = 4  # severity above which a linear axis would squeeze the warning and the alarm level together
N_BINS = 48


class MachineState(NamedTuple):
    """What the report says of one machine."""

    machine: str  # empty if the data is of one machine only
    state: str  # a key of MEANINGS
    since: str
    headline: str
    cause: str
    course: Entries  # what else happened
    chart: Chart

    @property
    def meaning(self) -> str:
        return MEANINGS[self.state]

    def as_figures(self) -> dict[str, Any]:
        """Return the entry of `report --json`."""
        return {"machine": self.machine, "state": self.state, "since": self.since, "cause": self.cause}


def machine_states(model: Model, timeline: Timeline | None) -> list[MachineState]:
    """Return each machine's state, the most urgent first. There is none unless a detector ran over dated rows."""
    if model.task != "anomaly" or timeline is None or not np.all(timeline.times >= FIRST_DATE):
        return []
    machines = _machines(timeline)
    # The monitor starts afresh with each row of a log that is out of order, and would miss any fault but a gross one.
    if any(len(rows) > 1 and timeline.begins[rows[-2:]].all() for rows in machines.values()):
        return []
    states = [_state(model, timeline.part(rows), name if len(machines) > 1 else "") for name, rows in machines.items()]
    return sorted(states, key=lambda found: list(MEANINGS).index(found.state))


def _machines(line: Timeline) -> dict[str, Ints]:
    """Return the rows of each machine, in order of time.

    One machine cannot run twice at once. So each group is a machine, unless its histories overlap in time. Then each
    folder is one or, if they overlap even there, each file.
    """
    histories = np.split(np.arange(len(line.times)), np.flatnonzero(line.begins)[1:])
    in_order = sorted(zip(line.origins, histories, strict=True), key=lambda history: line.times[history[1][0]])
    places: list[Callable[[Origin], str]] = [
        lambda origin: "",
        lambda origin: origin.file.parent.name,
        lambda origin: f"{origin.file.parent.name}/{origin.file.name}".lstrip("/"),
    ]
    for place_of in places:
        machines: dict[str, list[Ints]] = {}
        for origin, rows in in_order:
            machines.setdefault(f"{place_of(origin)} {origin.group}".strip(), []).append(rows)
        pairs = (pair for own in machines.values() for pair in pairwise(own))
        if all(line.times[earlier[-1]] <= line.times[later[0]] for earlier, later in pairs):
            break
    return {name: np.concatenate(own) for name, own in machines.items()}


def _state(model: Model, line: Timeline, machine: str) -> MachineState:
    level, status = int(line.level[-1]), int(line.status[-1])
    # A warning or an alarm outlasts a stop and a sensor fault, as it does on the device.
    if level == NORMAL and status:
        state, first = STATUS[status], _start_of_last_run(line.status)
    else:
        state, first = LEVELS[level], _start_of_last_run(line.level)
    since = date_in_words(line.times[first])
    when = f"since {since}" if first else f"from the first reading, on {since}"
    cause = _cause(model, line.part(np.arange(first, len(line.times))))
    course = _course(model, line, state, first)
    edges = np.r_[line.times, line.times[-1] + np.nan_to_num(line.seconds[-1])]
    chart = _severity_chart(line, Axis.of_dates(edges[0], edges[-1]), edges)
    iso = str(np.datetime64(int(line.times[first]), "s")).replace("T", " ")
    return MachineState(machine, state, iso, f"{state.capitalize()} {when}", cause, course, chart)


def _start_of_last_run(values: np.ndarray) -> int:
    changes = np.flatnonzero(values[1:] != values[:-1])
    return int(changes[-1]) + 1 if len(changes) else 0


def _cause(model: Model, spell: Timeline) -> str:
    """Say what lies behind the state that these rows share. Normal running and a stop have no cause."""
    if spell.level[-1] == NORMAL:
        return _faulty_sensor(model, spell)
    if not model.inputs.orders:
        return _leading_feature(model, spell)
    named = np.bincount(spell.cause[spell.cause != NO_CAUSE], minlength=1)
    if not named.any() or named.max() < LEAST_NAMED * np.count_nonzero(spell.status == 0):
        return f"{_leading_feature(model, spell)} None of the stated fault frequencies stands out."
    order = model.inputs.orders[named.argmax()]
    part = BEARING_PARTS.get(order.name.lower())
    fault = f"Signs of damage to the bearing's {part}" if part else f"Signs of the fault “{order.name}”"
    return f"{fault}. Its frequency, {order.multiple:g} times the shaft's speed, stands out in the signal."


def _leading_feature(model: Model, spell: Timeline) -> str:
    """Name the feature that the monitor most often found farthest from healthy running, as `NAME_why` gives it."""
    leads = (spell.feature != NO_FEATURE) & (spell.status == 0)
    if not leads.any():
        return "No single reading stands out: they no longer go together as they did in healthy running."
    counts = Counter(zip(spell.feature[leads].tolist(), spell.rises[leads].tolist(), strict=True))
    (feature, rises), _ = counts.most_common(1)[0]
    return FeatureLabels(model).as_change(model.feature_names()[feature], rises)


def _faulty_sensor(model: Model, line: Timeline) -> str:
    if line.status[-1] != SENSOR_FAULT:
        return ""
    channel = line.channel[-1]
    sensor = f"The sensor of “{model.inputs.columns[channel].name}”" if channel >= 0 else "A sensor"
    return f"{sensor} is stuck, silent or at the end of its range."


def _course(model: Model, line: Timeline, state: str, first: int) -> Entries:
    """Return what else happened to the machine, around the state that began at row `first`."""
    times, level, status = line.times, line.level[-1], line.status[-1]
    entries = []
    if level == ALARMED and (warned := _start_of_last_run(line.level >= WARNING)) < first:
        lead = duration(times[first] - times[warned])
        entries.append(("First warning", f"{date_in_words(times[warned])}, {lead} before the alarm."))
    if status and state != STATUS[int(status)]:
        since = date_in_words(times[_start_of_last_run(line.status)])
        what = "The machine has stood still" if status == STOPPED else "There has been a sensor fault"
        entries.append(("Also", f"{what} since {since}. {_faulty_sensor(model, line)}".strip()))
    ends = np.flatnonzero((line.level[:-1] == ALARMED) & (line.level[1:] != ALARMED)) + 1
    if len(ends):
        last = "It" if len(ends) == 1 else "The last"
        cleared = f"{counted(len(ends), 'alarm')}. {last} ended on {date_in_words(times[ends[-1]])}."
        entries.append(("Earlier", cleared))
    severity = f"Its severity was {number(line.severity[-1], 2)}, where 1 raises the alarm."
    lasted = f", {duration(times[-1] - times[first])} after the {state} began" if level and first else ""
    return [*entries, ("Last reading", f"{date_in_words(times[-1])}{lasted}. {severity}")]


def timeline(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    """Return the charts of a detector's `severity` and of either monitor's `lanes`, or None if no monitor ran."""
    if (line := evidence.timeline) is None:
        return None
    axis, edges = _time_axis(line, evidence.unit)
    if model.task == "anomaly":
        severity, lanes = _severity_chart(line, axis, edges), _alarm_lanes(line, evidence, axis, edges)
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


def _severity_chart(line: Timeline, axis: Axis, edges: Floats) -> Chart:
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
    # The levels are named in the key, since the curve may run through any place on the plot.
    chart.level(WARNING_LEVEL, "dashed warning", "warning level").level(1, "dashed alarm", "alarm level")
    return chart.trend(starts, np.where(running, line.severity, np.nan), line.begins, "ink")


def _alarm_lanes(line: Timeline, evidence: Evidence, axis: Axis, edges: Floats) -> Chart:
    _, faulty = healthy_and_faulty(line.truth, line.labels, evidence.healthy)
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


def alarm_rule(model: Model) -> dict[str, Any] | None:
    """Return the levels at which a detector's monitor alarms, or None if the device acts on single scores."""
    if not isinstance(model.head, Detect) or not monitors_over_time(model):
        return None
    monitor = monitor_of(model)
    loudest = monitor.working.loudest if isinstance(monitor.working, WindowSensors) and monitor.is_settled else ()
    channels = zip(model.inputs.columns, loudest, strict=False)
    return {
        "monitor": monitor,
        "score": model.head.threshold * monitor.score_level * monitor.alarm**2,  # its evidence is the score's root
        "peaks": GROSS_PEAKS * monitor.alarm,
        "loudness": GROSS_LOUDNESS * monitor.alarm,
        "rms": [(column, GROSS_LOUDNESS * monitor.alarm * rms) for column, rms in channels if rms],
    }


def alarm_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    """Return how the rows lie against the level that the device acts on: the monitor's, or else the threshold."""
    if (line := evidence.timeline) is not None:
        running = line.status != STOPPED
        name, level, labels, truth = "severity", 1.0, line.labels, line.truth[running]
        values, raised = np.maximum(line.severity[running], LEAST_SEVERITY), line.decision[running] == 1
    elif monitors_over_time(model):
        return {}  # the rows that a model file keeps do not follow each other, so no monitor can run on them
    else:
        name, level, labels = "score", evidence.figures["threshold"], evidence.labels
        values = np.maximum(evidence.outputs[:, 0], LEAST_SCORE * level)
        truth, raised = np.nan_to_num(evidence.y[:, 0], nan=UNLABELLED), values > level
    healthy, faulty = healthy_and_faulty(truth, labels, evidence.healthy)
    kinds = {
        ("healthy", "main"): healthy,
        ("faulty", "second"): faulty,
        ("not known", "faint") if evidence.healthy else ("", "main"): ~healthy & ~faulty,
    }
    axis = Axis.log_over(name, values, level / 2, 2 * level)
    edges = np.geomspace(axis.low, axis.high, N_BINS + 1)
    shares = {
        kind: 100 * np.histogram(values[rows], edges)[0] / rows.sum() for kind, rows in kinds.items() if rows.any()
    }
    heights = Axis.over(f"share of the {evidence.unit}", 0, *shares.values(), margin=0, unit="%")
    spread = Chart(f"How the {name} is spread", axis, heights)
    for label, style in shares:
        spread.steps(edges, shares[label, style], style, label)
    if name == "severity":
        spread.upright(WARNING_LEVEL, "dashed warning", "warning level")

    def time_of(own: Mask) -> str:
        """Return the time of these rows as the verdict counts it. Snapshots do not all stand for the same time."""
        hours = line.hours(np.flatnonzero(running)[own]) if line else None
        return duration(3600 * hours) if hours else evidence.timing.of_rows(own.sum())

    by_label = [
        {
            "label": label,
            "rows": own.sum(),
            "time": time_of(own),
            "raised": raised[own].mean(),
            "median": np.median(values[own]),
        }
        for i, label in enumerate(labels)
        if (own := truth == i).any()
    ]
    return {"name": name, "spread": spread.upright(level, "dashed alarm", "alarm level"), "labels": by_label}
