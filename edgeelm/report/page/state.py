"""The state of each machine at the end of a detector's dated data: its level, since when, and the cause."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from edgeelm.data.chronology import FIRST_DATE
from edgeelm.features.orders import NO_CAUSE
from edgeelm.model import Ints, Model
from edgeelm.report.evaluation_text import Entries
from edgeelm.report.feature_text import FeatureLabels
from edgeelm.report.page.charts import Axis, Chart, date_in_words
from edgeelm.report.page.timeline import severity_chart
from edgeelm.runtime.alarm import ALARMED, LEVELS, NO_FEATURE, NORMAL, WARNING
from edgeelm.runtime.steady import SENSOR_FAULT, STATUS, STOPPED
from edgeelm.scoring.events import Origin, Timeline
from edgeelm.wording import counted, duration, number

MEANINGS = {
    "alarm": "The machine differs clearly from its healthy running. Have it inspected.",
    "warning": "The machine has begun to differ from its healthy running. Watch it, and plan an inspection.",
    "sensor fault": "The machine's condition cannot be judged. Check the sensor and its wiring.",
    "stopped": "The machine stands still, with no warning or alarm on.",
    "normal": "The machine runs as it did when it was healthy.",
}  # the most urgent first
BEARING_PARTS = {"outer": "outer race", "inner": "inner race", "ball": "balls or rollers", "cage": "cage"}
LEAST_NAMED = 0.2  # the share of an alarm's windows that must name one order. Noise names one far more rarely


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
    chart = severity_chart(line, Axis.of_dates(edges[0], edges[-1]), edges)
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
