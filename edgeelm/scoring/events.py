"""How a monitor's decisions do over time: faults caught, delays, false alarms and changes of label."""

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.arrays import rows_by_value
from edgeelm.data import Rows
from edgeelm.data.chronology import FIRST_DATE, time_texts
from edgeelm.dataset import Mask
from edgeelm.features.orders import NO_CAUSE
from edgeelm.model import Floats, Ints, Model
from edgeelm.runtime.alarm import ALARMED, NORMAL
from edgeelm.runtime.causes import causes
from edgeelm.runtime.steady import SENSOR_FAULT, STOPPED, UNKNOWN, Assessment, Steady
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.score import upper_bound

UNLABELLED = -1
REMINDER = 3600  # seconds after which an alarm that stays on counts as another, as a panel would sound it again


class Origin(NamedTuple):
    """Where a history starts."""

    file: Path
    group: str  # the value of the model's group column, if it has one


class Timeline(NamedTuple):
    """What happened in each row or window, in order."""

    decision: Ints  # a detector's 0 or 1; or a classifier's class, UNKNOWN or SENSOR_FAULT
    status: Ints  # as in an `Assessment`
    alone: Ints  # the class index, or the 0 or 1, of that row by itself
    truth: Ints  # an index into `labels`, or UNLABELLED
    begins: Mask  # the first of a history
    times: Floats  # as in `Rows`
    seconds: Floats  # the calendar time that the row stands for, or NaN
    severity: Floats  # this and the next three are as in an `Assessment`
    level: Ints
    feature: Ints
    channel: Ints
    rises: Mask  # whether that feature lies above its healthy mean. This and `cause` are of warnings and alarms only
    cause: Ints  # the position of the order that stands out, or NO_CAUSE
    labels: tuple[str, ...]
    origins: tuple[Origin, ...] = ()  # one for each history

    def part(self, rows: Ints) -> "Timeline":
        """Return some of the rows, without their origins."""
        return Timeline._make([*(np.asarray(field)[rows] for field in self[:-2]), self.labels, ()])

    def hours(self, rows: Mask | Ints | slice = slice(None)) -> float | None:
        """Return the calendar time that these rows stand for, or None if any of it is unknown."""
        return None if np.isnan(self.seconds).any() else float(self.seconds[rows].sum() / 3600)

    def runs(self, values: NDArray[Any], among: Mask) -> list[Ints]:
        """Return the rows of each run of one value within one history. Rows not `among` those are passed over."""
        rows = np.flatnonzero(among)
        histories, values = np.cumsum(self.begins)[rows], values[rows]
        ends = (values[1:] != values[:-1]) | (histories[1:] != histories[:-1])
        return np.split(rows, 1 + np.flatnonzero(ends)) if len(rows) else []

    def wait(self, first: int, last: int) -> float:
        """Return the seconds from one row to a later one, with any time between them in which nothing was recorded."""
        if np.isnan(self.seconds[last]):
            return np.nan
        return float(np.fmax(self.times[last] - self.times[first], self.seconds[first + 1 : last + 1].sum()))


def assessed(steady: Steady, rows: Rows) -> Assessment:
    """Run the monitor over the next block, starting it afresh wherever a history begins."""
    firsts = np.flatnonzero(rows.begins) if rows.begins is not None else np.zeros(0, dtype=np.int64)
    parts = []
    for number, x in enumerate(np.split(rows.x, firsts)):
        if number:
            steady.reset()
        if len(x):
            parts.append(steady.assess(x))
    return Assessment(*map(np.concatenate, zip(*parts, strict=True)))


class Monitors:
    """A model's monitor for blocks that were read for service, with separate evidence for each machine."""

    def __init__(self, running: DeviceModel) -> None:
        self._fresh = Steady(running.integer or running.model)
        self._of_machine: dict[int, Steady] = {}

    def assess(self, rows: Rows) -> Assessment:
        assert rows.begins is not None
        parts, groups = [], rows_by_value(_machines(rows))
        for machine, own in groups:
            if machine not in self._of_machine:
                self._of_machine[machine] = copy(self._fresh)
                self._of_machine[machine].reset()
            parts.append(assessed(self._of_machine[machine], Rows(rows.x[own], begins=rows.begins[own])))
        order = np.concatenate([own for _, own in groups]).argsort()
        return Assessment(*(np.concatenate(field)[order] for field in zip(*parts, strict=True)))


def _machines(rows: Rows) -> Ints:
    return np.zeros(len(rows.x), dtype=np.int64) if rows.machines is None else rows.machines


def timeline_of(running: DeviceModel, blocks: Iterable[Rows]) -> Timeline:
    """Run the monitor over blocks that were read for service. The result has each machine's rows together."""
    model, labels = running.model, tuple[str, ...]()
    monitors, parts, machines, origins = Monitors(running), [], [], []
    for rows in (rows for rows in blocks if len(rows.x)):
        outputs, found, labels = running.outputs(rows.x), monitors.assess(rows), rows.labels or labels
        if model.task == "anomaly":
            decision, alone = found.level == ALARMED, model.head.decide(outputs)
        else:
            decision, alone = found.result, outputs.argmax(axis=1)
        truth = np.full(len(rows.x), UNLABELLED) if rows.y is None else np.nan_to_num(rows.y[:, 0], nan=UNLABELLED)
        codes = [each.astype(np.int32) for each in (decision, found.status, alone, truth)]
        reasons = found.severity, found.level, found.feature, found.channel, *_signs(running, rows.x, found)
        parts.append((*codes, rows.begins, rows.times, rows.seconds, *reasons))
        machines.append(_machines(rows))
        origins += _origins(model, rows)
    order = np.concatenate(machines).argsort(kind="stable")
    by_machine = tuple(origin for _, origin in sorted(origins, key=lambda entry: entry[0]))
    return Timeline._make([*(np.concatenate(field)[order] for field in zip(*parts, strict=True)), labels, by_machine])


def _signs(running: DeviceModel, x: Floats, found: Assessment) -> tuple[Mask, Ints]:
    """Return a Timeline's `rises` and `cause`. Working out the features again is slow, so normal rows are skipped."""
    rises, cause = np.zeros(len(x), dtype=bool), np.full(len(x), NO_CAUSE)
    raised = np.flatnonzero((found.level != NORMAL) & (found.status == 0))
    if len(raised):
        rows = running.model.checked_rows(x[raised])
        rises[raised] = running.model.features(rows)[np.arange(len(rows)), found.feature[raised]] > 0
        cause[raised] = causes(running.integer or running.model, rows)
    return rises, cause


def _origins(model: Model, rows: Rows) -> list[tuple[int, Origin]]:
    """Return the machine's number and the origin of each history that starts in this block."""
    assert rows.begins is not None
    column, blank = model.inputs.group_column, [""] * len(rows.x)
    files, groups = (
        rows.where.get("file", blank),
        rows.where.get(f"group({column})", rows.where.get(column or "", blank)),
    )
    machines, firsts = _machines(rows), np.flatnonzero(rows.begins).tolist()
    return [(int(machines[i]), Origin(Path(files[i]), str(groups[i]))) for i in firsts]


def healthy_and_faulty(truth: NDArray[Any], labels: Sequence[str], normal: Collection[str]) -> tuple[Mask, Mask]:
    """Return which rows are known to be healthy, and which faulty. With no label in `normal`, neither is known."""
    codes = [i for i, label in enumerate(labels) if label in normal]
    healthy = np.isin(truth, codes)
    return healthy, ~healthy & (truth != UNLABELLED) & bool(codes)


def event_figures(model: Model, timeline: Timeline, is_healthy: Callable[[str], bool]) -> dict[str, Any]:
    normal = set(filter(is_healthy, timeline.labels))
    figures = _alarms(timeline, normal) if model.task == "anomaly" else _labels(model, timeline)
    if model.task == "classify" and normal:
        figures |= _false_faults(timeline, normal)
    return {
        "rows": len(timeline.decision),
        "hours": timeline.hours(),
        "histories": int(timeline.begins.sum()),
        **figures,
        "sensor_fault_rate": float(np.mean(timeline.status == SENSOR_FAULT)),
        "stopped_rate": float(np.mean(timeline.status == STOPPED)),
    }


def _alarms(timeline: Timeline, normal: Collection[str]) -> dict[str, Any]:
    """Score a detector.

    Two rules keep an alarm that never clears from passing for a rare one. It counts again for each hour that it stays
    on. And a rate is over the time in which the monitor was armed: the machine ran, the sensors worked, and no alarm
    was on.
    """
    running, raised = timeline.status != STOPPED, timeline.decision == 1
    healthy, faulty = (running & rows for rows in healthy_and_faulty(timeline.truth, timeline.labels, normal))
    judged = healthy | faulty
    was_raised = np.roll(raised, 1) & ~timeline.begins
    armed = running & ~was_raised & (timeline.status != SENSOR_FAULT)

    alarms = [rows for rows in timeline.runs(raised, np.ones_like(raised)) if raised[rows[0]]]
    n_sounded = sum(1 + _reminders(timeline, rows[running[rows]]) for rows in alarms)
    false_counts = [_false_count(timeline, rows[judged[rows]], healthy) for rows in alarms]
    faults = [rows for rows in timeline.runs(timeline.truth, judged) if faulty[rows[0]]]
    true_alarms = _raised_by_faults(timeline, judged, faulty, raised & ~was_raised) & raised
    catches = [(int(rows[0]), int(rows[true_alarms[rows].argmax()])) for rows in faults if true_alarms[rows].any()]

    armed_hours = timeline.hours(armed & healthy)
    n_hits, n_flagged = (raised & faulty).sum(), (raised & judged).sum()
    return {
        "alarms": len(alarms),
        "first_alarm": _date(timeline.times[alarms[0][0]]) if alarms else None,
        "alarms_per_hour": _ratio(n_sounded, timeline.hours(armed)),
        "alarm_rate": _ratio((raised & running).sum(), running.sum()),
        "faults": len(faults),
        "faults_caught": len(catches),
        **_delays(timeline, catches),
        "false_alarms": int(np.count_nonzero(false_counts)) if healthy.any() else None,
        "false_alarm_reminders": sum(max(count - 1, 0) for count in false_counts),
        "healthy_rows": int(healthy.sum()),
        "healthy_hours": timeline.hours(healthy),
        "armed_rows": int((armed & healthy).sum()),
        "armed_hours": armed_hours,
        "false_alarms_per_hour": _ratio(sum(false_counts), armed_hours),
        "false_alarms_per_hour_bound": _ratio(upper_bound(sum(false_counts)), armed_hours),
        "false_alarm_rate": _ratio((raised & healthy).sum(), healthy.sum()),
        "detection_rate": _ratio(n_hits, faulty.sum()),
        "f1": _ratio(2 * n_hits, n_flagged + faulty.sum()) if faults else None,
    }


def _reminders(timeline: Timeline, rows: Ints) -> int:
    """Return how often an alarm that is on in these rows counts again: each full hour, but at most once a row."""
    return min(int(np.nansum(timeline.seconds[rows[1:]]) // REMINDER), len(rows[1:]))


def _false_count(timeline: Timeline, rows: Ints, healthy: Mask) -> int:
    """Return how many false alarms one alarm counts as. One that a fault raised counts only if it long outlasts it."""
    began_healthy = len(rows) > 0 and healthy[rows[0]]
    return int(began_healthy) + _reminders(timeline, rows[healthy[rows]])


def _raised_by_faults(timeline: Timeline, judged: Mask, faulty: Mask, raises: Mask) -> Mask:
    """Mark the faulty rows by which an alarm has been raised since the machine was last healthy.

    An alarm that was on already catches nothing. One that a fault raised also catches a fault that follows directly.
    """
    marked = np.zeros_like(faulty)
    for rows in timeline.runs(faulty, judged):
        first, stop = int(rows[0]), int(rows[-1]) + 1
        if not faulty[first]:
            continue
        if not timeline.begins[first] and timeline.truth[first - 1] == UNLABELLED:
            first -= 1  # the row whose label is missing may have been the fault's first
        marked[first:stop] = np.logical_or.accumulate(raises[first:stop])
    return marked


def _date(time: float) -> str | None:
    return time_texts(np.floor([time]))[0] if time >= FIRST_DATE else None


def _labels(model: Model, timeline: Timeline) -> dict[str, Any]:
    """Score a classifier. A row is right if the decision is its class or, for a class never taught, unknown."""
    decision, truth = timeline.decision, timeline.truth
    labelled, unknown = truth != UNLABELLED, decision == UNKNOWN
    taught, untaught = labelled & (truth < model.n_outputs), truth >= model.n_outputs
    right = labelled & (decision == np.where(taught, truth, UNKNOWN))

    def changes(values: Ints) -> int:
        return int(np.sum((values != np.roll(values, 1)) & ~timeline.begins))

    histories, spells = np.cumsum(timeline.begins), timeline.runs(truth, labelled)
    after_change = [rows for before, rows in pairwise(spells) if histories[before[0]] == histories[rows[0]]]
    followed = [(int(rows[0]), int(rows[right[rows].argmax()])) for rows in after_change if right[rows].any()]
    return {
        "accuracy": _ratio(right.sum(), labelled.sum()),
        "label_changes": changes(decision),
        "label_changes_alone": changes(timeline.alone),
        "true_changes": len(after_change),
        "changes_followed": len(followed),
        **_delays(timeline, followed),
        "unknown_rate": _ratio((unknown & taught).sum(), taught.sum()),
        "untaught_unknown_rate": _ratio((unknown & untaught).sum(), untaught.sum()),
    }


def _false_faults(timeline: Timeline, normal: Collection[str]) -> dict[str, Any]:
    """Score the false alarms of a classifier that has a healthy class. Deciding on any other class is its alarm."""
    faults = [i for i, label in enumerate(timeline.labels) if label not in normal]
    figures = _alarms(timeline._replace(decision=np.isin(timeline.decision, faults).astype(np.int64)), normal)
    return {key: value for key, value in figures.items() if key.startswith(("false_alarm", "healthy_", "armed_"))}


def _delays(timeline: Timeline, events: list[tuple[int, int]]) -> dict[str, float | None]:
    """Return the median and the longest delay, given the first row of each event and the row that answered it."""
    rows = [last - first for first, last in events]
    seconds = [timeline.wait(first, last) for first, last in events]
    timed = bool(events) and not np.isnan(seconds).any()
    return {
        "delay_rows": float(np.median(rows)) if events else None,
        "delay_seconds": float(np.median(seconds)) if timed else None,
        "longest_delay_rows": float(max(rows)) if events else None,
        "longest_delay_seconds": max(seconds) if timed else None,
    }


def _ratio(count: Any, whole: Any) -> float | None:
    return float(count / whole) if whole else None
