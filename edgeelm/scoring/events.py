"""How a monitor's decisions do over time: faults caught, delays, false alarms and changes of label."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.data import Rows, read_blocks
from edgeelm.data.names import Paths
from edgeelm.ir import Floats, Ints, Model
from edgeelm.ir.steady import SENSOR_FAULT, UNKNOWN, Steady
from edgeelm.scoring.running import Running

UNLABELLED = -1
CONFIDENCE = 0.95

Mask = NDArray[np.bool_]


class Timeline(NamedTuple):
    """One entry a row or window, in order."""

    decision: Ints  # as `Steady.step` gives it
    alone: Ints  # the class index, or the 0 or 1, of that row by itself
    truth: Ints  # an index into `labels`, or UNLABELLED
    begins: Mask  # the first of a file, or after a break
    labels: tuple[str, ...]
    scores: Floats = np.zeros(0)  # a detector's

    def before(self, values: NDArray[Any], start: int) -> NDArray[Any]:
        """Each row's predecessor, or `start` where it has none."""
        return np.where(self.begins, start, np.roll(values, 1))

    def spells(self) -> Ints:
        """[spells, 2]: where each run of one true label starts and stops."""
        starts = np.flatnonzero(self.begins | (self.truth != np.roll(self.truth, 1)))
        return np.column_stack([starts, np.r_[starts[1:], len(self.truth)]])


def blocks_in_service(paths: Paths, model: Model, *, targets: bool, hop: int | None) -> Iterator[Rows]:
    """As a device meets them: it knows no labels, so its windows run on through a change. A clip is a whole event."""
    return read_blocks(paths, model, targets=targets, hop=hop, in_service=True)


def decided(steady: Steady, rows: Rows) -> Ints:
    """The decisions for the next block, starting afresh wherever a row does not follow the one before."""
    firsts = np.flatnonzero(rows.begins) if rows.begins is not None else np.zeros(0, dtype=np.int64)
    parts = []
    for number, x in enumerate(np.split(rows.x, firsts)):
        if number:
            steady.reset()
        parts.append(steady.step(x))
    return np.concatenate(parts)


def timeline_of(running: Running, blocks: Iterable[Rows]) -> Timeline:
    model, labels = running.model, tuple[str, ...]()
    steady, parts, scores = Steady(running.integer or model), [], [np.zeros(0)]
    for rows in (rows for rows in blocks if len(rows.x)):
        outputs, labels = running.outputs(rows.x), rows.labels or labels
        alone = model.head.decide(outputs) if model.task == "anomaly" else outputs.argmax(axis=1)
        truth = np.full(len(rows.x), UNLABELLED) if rows.y is None else np.nan_to_num(rows.y[:, 0], nan=UNLABELLED)
        begins = np.zeros(len(truth)) if rows.begins is None else rows.begins
        parts.append(np.array([decided(steady, rows), alone, truth, begins]).astype(np.int32))
        if model.task == "anomaly":
            scores.append(outputs[:, 0])
    decision, alone, truth, begins = np.hstack(parts).astype(np.int64)
    return Timeline(decision, alone, truth, np.r_[True, begins[1:] > 0], labels, np.concatenate(scores))


def event_figures(
    model: Model, timeline: Timeline, seconds: float | None, is_healthy: Callable[[str], bool]
) -> dict[str, Any]:
    """`seconds` is the time from one row or window to the next, if it is known."""
    decision = timeline.decision
    figures = _alarms(timeline, seconds, is_healthy) if model.task == "anomaly" else _labels(model, timeline, seconds)
    return {
        "rows": len(decision),
        "hours": _times(len(decision) / 3600, seconds),
        **figures,
        "sensor_fault_rate": float(np.mean(decision == SENSOR_FAULT)),
    }


def upper_bound(count: int) -> float:
    """The mean of a Poisson count that would show this few only one time in twenty."""
    from scipy.special import gammaincinv

    return float(gammaincinv(count + 1, CONFIDENCE))


def _alarms(timeline: Timeline, seconds: float | None, is_healthy: Callable[[str], bool]) -> dict[str, Any]:
    """Without a label that means healthy, nothing is known to be a fault or a false alarm.

    A rate is over the time in which the monitor was armed: able to raise an alarm, as none was on and the sensors
    worked. Otherwise an alarm that never clears would pass for a rare one.
    """
    healthy_labels = [i for i, label in enumerate(timeline.labels) if is_healthy(label)]
    healthy, raised = np.isin(timeline.truth, healthy_labels), timeline.decision == 1
    faulty = ~healthy & (timeline.truth != UNLABELLED) & bool(healthy_labels)
    armed = ~timeline.before(raised, False).astype(bool) & (timeline.decision != SENSOR_FAULT)
    raises, armed_rows = raised & armed, int((armed & healthy).sum())
    faults = [(start, stop) for start, stop in timeline.spells() if faulty[start]]
    delays = [int(raised[start:stop].argmax()) for start, stop in faults if raised[start:stop].any()]
    false, hours = int((raises & healthy).sum()), _times(armed_rows / 3600, seconds)
    hits, flagged = (raised & faulty).sum(), (raised & (faulty | healthy)).sum()
    return {
        "alarms": int(raises.sum()),
        "alarms_per_hour": _ratio(raises.sum(), _times(int(armed.sum()) / 3600, seconds)),
        "alarm_rate": float(raised.mean()),
        "faults": len(faults),
        "faults_caught": len(delays),
        **_delays(delays, seconds),
        "false_alarms": false if healthy.any() else None,
        "healthy_rows": int(healthy.sum()),
        "healthy_hours": _times(int(healthy.sum()) / 3600, seconds),
        "armed_rows": armed_rows,
        "armed_hours": hours,
        "false_alarms_per_hour": _ratio(false, hours),
        "false_alarms_per_hour_bound": _ratio(upper_bound(false), hours),
        "false_alarm_rate": _ratio((raised & healthy).sum(), healthy.sum()),
        "detection_rate": _ratio(hits, faulty.sum()),
        "f1": _ratio(2 * hits, flagged + faulty.sum()) if faults else None,
    }


def _labels(model: Model, timeline: Timeline, seconds: float | None) -> dict[str, Any]:
    """A row is right if the decision is its class or, for a class that training never saw, unknown."""
    decision, truth = timeline.decision, timeline.truth
    taught, unknown = truth < model.n_outputs, decision == UNKNOWN
    right, spells = decision == np.where(taught, truth, UNKNOWN), timeline.spells()

    def changes(values: Ints) -> int:
        return int(np.sum((values != np.roll(values, 1)) & ~timeline.begins))

    delays = [int(right[a:b].argmax()) for a, b in spells if not timeline.begins[a] and right[a:b].any()]
    return {
        "accuracy": float(right.mean()),
        "label_changes": changes(decision),
        "label_changes_alone": changes(timeline.alone),
        "true_changes": changes(truth),
        "changes_followed": len(delays),
        **_delays(delays, seconds),
        "unknown_rate": _ratio((unknown & taught).sum(), taught.sum()),
        "untaught_unknown_rate": _ratio((unknown & ~taught).sum(), (~taught).sum()),
    }


def _delays(delays: list[int], seconds: float | None) -> dict[str, float | None]:
    """The median and the longest, after the first row or window that shows the event."""
    median, longest = (float(np.median(delays)), float(max(delays))) if delays else (None, None)
    return {
        "delay_rows": median,
        "delay_seconds": _times(median, seconds),
        "longest_delay_rows": longest,
        "longest_delay_seconds": _times(longest, seconds),
    }


def _times(value: float | None, factor: float | None) -> float | None:
    return None if value is None or factor is None else value * factor


def _ratio(count: Any, whole: Any) -> float | None:
    return float(count / whole) if whole else None
