"""The monitor at work on consecutive rows: the reference for `NAME_monitor_step`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import UsageError
from edgeelm.ir.heads import Classify, Detect
from edgeelm.ir.integer import IntegerModel, to_int16
from edgeelm.ir.model import Model
from edgeelm.ir.monitor import ALARM, FAR, INT16_MAX, ONE, Monitor, checked_settings, divided
from edgeelm.ir.part import Floats, Ints
from edgeelm.ir.sensors import RowSensors, WindowSensors, run_lengths

UNKNOWN, SENSOR_FAULT, STOPPED = -2, -3, -4
STATUS = {UNKNOWN: "unknown", SENSOR_FAULT: "sensor fault", STOPPED: "stopped"}
MOST_EVIDENCE = 2 * ALARM  # that is remembered, so that the alarm clears soon after a gross fault ends
MOST_RATIO = 2**23 - 1  # times ONE, it fits int32
MOST_GAP = 32 * ONE
STRANGE_AT_ONCE = 8  # limits past its own at which one row is enough to be unknown; any eight in a row are
TRUSTED = 3  # times the usual distance, beyond which a row's class scores fall with the cube of it
LEAST_NEARNESS = ONE // 4  # so that they still decide in the end, where nothing is called unknown
LN_2 = 177  # in 256ths
BLOCK_ROWS = 512


class Factor(NamedTuple):
    """A product with a real number, in integers: (size · times) >> shift."""

    times: int
    shift: int

    @classmethod
    def near(cls, factor: float) -> "Factor":
        shift = int(np.clip(30 - np.frexp(factor)[1], 0, 63))
        return cls(min(round(factor * 2.0**shift), 2**30), shift)

    def of(self, sizes: Ints, most: int) -> Ints:
        return np.minimum(sizes * self.times >> self.shift, most)


def has_monitor(model: Model) -> bool:
    """Return whether the model's header offers a monitor, which every classifier and detector has unless it is off."""
    return isinstance(model.head, Classify | Detect) and (model.monitored or model.monitor is not None)


def is_monitored(model: Model) -> bool:
    """Return whether the example applications call the monitor, and so whether it is budgeted and may be scored.

    A classifier of rows that have no order has a monitor that is not called. So has a stored model whose budget
    did not count it.
    """
    budget = model.training.get("budget")
    return has_monitor(model) and model.monitored and (budget is None or budget.get("monitor_fits", False))


def require_monitor(model: Model) -> None:
    """Raise, with the way out, unless the model has a monitor."""
    if not isinstance(model.head, Classify | Detect):
        raise UsageError(f"--steady is for classifiers and detectors, and this model's task is {model.task}.")
    if not has_monitor(model):
        raise UsageError(
            "This model was trained with --monitor off, so it has no monitor to run or to set. "
            "Leave out --steady and --monitor, or train it again with --monitor on."
        )


def require_monitored(model: Model) -> None:
    """Raise unless the monitor is what the model's firmware decides with, so that its score means something."""
    require_monitor(model)
    if not is_monitored(model):
        cause = "its budget did not count one" if model.monitored else "its training rows had no order in time"
        raise UsageError(
            f"This model's application does not call a monitor, because {cause}. "
            "Leave out --steady and --monitor, or train it again with --monitor on."
        )


def monitor_of(model: Model) -> Monitor:
    """The monitor as it applies to the model now."""
    require_monitor(model)
    monitor = model.frozen().monitor or Monitor()
    if monitor.familiar and isinstance(model.head, Classify):
        return replace(monitor, familiar=monitor.familiar.in_order_of(model.head.texts))
    return monitor


def with_monitor(model: Model, **settings: float) -> Model:
    """The model with some of its monitor's settings overridden."""
    overrides: dict[str, Any] = checked_settings(model.task, settings)
    if not overrides:
        return model
    require_monitor(model)
    return replace(model, monitor=replace(model.monitor or Monitor(), **overrides))


def output_gain(model: Model, integer: IntegerModel | None = None) -> float:
    """What turns a detector's score into evidence, or a class's lag behind the best into 256ths of a nat."""
    head, scale = model.head, float(integer.output_scale[0]) if integer else 1.0
    if isinstance(head, Detect):
        return ALARM * scale / (head.threshold * monitor_of(model).score_level)
    assert isinstance(head, Classify)
    return ONE * scale / head.temperature


class Assessment(NamedTuple):
    """What the monitor says of each row."""

    result: Ints  # as `Steady.step` gives it
    status: Ints  # 0, UNKNOWN, SENSOR_FAULT or STOPPED
    level: Ints  # of a detector: 0 is normal, 1 a warning and 2 an alarm
    severity: Floats
    feature: Ints  # the leading one, or -1
    channel: Ints  # the faulty one, or -1


class Steady:
    """Feed `step` the rows in order of time, any number at once, and `reset` after a break.

    An integer model of windows takes the int16 path, as firmware does, unless `from_counts` is False.
    """

    def __init__(self, model: Model | IntegerModel, from_counts: bool = True) -> None:
        self.integer = model if isinstance(model, IntegerModel) else None
        self.model = model.model if isinstance(model, IntegerModel) else model
        self.monitor, self.gain = monitor_of(self.model), output_gain(self.model, self.integer)
        self.counts = self.integer.front.scale if self.integer and self.integer.front and from_counts else None
        self.reset()

    def reset(self) -> None:
        model = self.model
        self._filter = _Alarm(self.monitor) if model.task == "anomaly" else _Class(self.monitor, model.n_outputs)
        self._last, self._runs = np.zeros(model.n_inputs), np.zeros(model.n_inputs, dtype=np.int64)

    def step(self, data: Any) -> Ints:
        """For each row the steady class index, or a detector's 0 or 1; otherwise UNKNOWN or SENSOR_FAULT."""
        rows = self.model.checked_rows(data)
        rows = self.counts.apply(rows).astype(np.float64) if self.counts else rows
        decisions = np.full(len(rows), SENSOR_FAULT)
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            if len(sound := np.flatnonzero(~self._sensor_faults(block))):  # a fault leaves the evidence as it was
                decisions[start + sound] = self._filter.step(*self._seen(block[sound]))
        return decisions

    def assess(self, data: Any) -> Assessment:
        result = self.step(data)
        raised, none = (result == 1) & (self.model.task == "anomaly"), np.full(len(result), -1)
        return Assessment(result, np.minimum(result, 0), 2 * raised, raised.astype(np.float64), none, none)

    def _sensor_faults(self, rows: Floats) -> NDArray[np.bool_]:
        working = self.monitor.working if self.monitor.sensors else None
        if isinstance(working, WindowSensors):
            limits = working.in_counts(self.counts.per_unit) if self.counts else working
            return np.count_nonzero(limits.faults(rows), axis=1) > 0
        if isinstance(working, RowSensors) and not self.counts:
            runs = run_lengths(rows, self._last, self._runs)
            self._last, self._runs = rows[-1].copy(), runs[-1]
            return np.count_nonzero((runs >= working.stuck) & (working.stuck > 0), axis=1) > 0
        return np.zeros(len(rows), dtype=bool)

    def _seen(self, rows: Floats) -> tuple[Ints, Ints]:
        """The features, and a detector's score or each class's lag, all in the monitor's units."""
        model, integer, head = self.model, self.integer, self.model.head
        most = MOST_RATIO if isinstance(head, Detect) else MOST_GAP
        if integer:
            q = (integer.quantize_i16(rows) if self.counts else integer.quantize(rows)).astype(np.int64)
            y = integer.predict_int(q).astype(np.int64)
            sizes = y if isinstance(head, Detect) else y.max(axis=1, keepdims=True) - y
            features = np.sign(q) * Factor.near(ONE / integer.input_scale).of(np.abs(q), INT16_MAX)
            return features, Factor.near(self.gain).of(sizes, most)
        f = model.features(rows)
        out = model.network(f)
        lags = (out - f) ** 2 @ head.weight[:, None] if isinstance(head, Detect) else out.max(axis=1)[:, None] - out
        return to_int16(f, ONE), np.minimum(lags * self.gain, most).astype(np.int64)


class _Alarm:
    """Moving averages, and an alarm with hysteresis on the larger evidence."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.raised = monitor, False
        self.averages = np.zeros(1 + len(monitor.level_gain), dtype=np.int64)  # the score's, then the features'

    def step(self, features: Ints, scores: Ints) -> Ints:
        monitor, alarm = self.monitor, self.monitor.whole("alarm")
        shifts = features[:, : len(monitor.level_gain)] * monitor.level_gain
        history = np.hstack([scores * ONE // alarm, divided(shifts, alarm)])
        for row in history:
            moved = self.averages + ((row - self.averages) / monitor.memory).astype(np.int64)
            row[:] = self.averages = np.maximum(np.minimum(moved, MOST_EVIDENCE), -MOST_EVIDENCE)
        levels = np.minimum((history[:, 1:] ** 2 // ONE).sum(axis=1), FAR) // (ALARM // ONE)
        clear, decisions = monitor.whole("clear") * (ALARM // ONE), []
        for evidence in np.maximum(history[:, 0], levels).tolist():
            self.raised = evidence > (clear if self.raised else ALARM)
            decisions.append(self.raised)
        return np.array(decisions, dtype=np.int64)


class _Class:
    """A forward filter over the classes and then `unknown`, in negative logarithms. A change costs `switch`."""

    def __init__(self, monitor: Monitor, n_classes: int) -> None:
        self.monitor, self.costs = monitor, np.zeros(n_classes + 1, dtype=np.int64)

    def step(self, features: Ints, lags: Ints) -> Ints:
        monitor, switch, limit = self.monitor, self.monitor.whole("switch"), self.monitor.whole("unknown")
        strange = np.zeros(len(lags), dtype=np.int64)
        if familiar := monitor.familiar:
            # A window that spans a change is unlike any class, and often surely called a third one.
            distance = familiar.strangeness(features, lags.argmin(axis=1))
            trusted = TRUSTED * familiar.usual
            nearness = np.maximum(ONE * trusted // np.maximum(distance, trusted), LEAST_NEARNESS)
            lags = lags * (nearness**3 // ONE)[:, None] // ONE**2
            strange = distance * ONE // limit if limit else strange
        excess = np.minimum(strange, (1 + STRANGE_AT_ONCE) * ONE) - ONE
        weight = switch + ONE  # so that it counts even where a change is free
        against_classes = (excess > 0) * ((ONE + 7 * excess // STRANGE_AT_ONCE) * weight // (8 * ONE))
        against_unknown = np.maximum(-excess, 0) * weight // (ONE // 2)
        history = np.column_stack([lags + against_classes[:, None], against_unknown])
        for row in history:
            # −log(e^−cost + e^−switch), with a straight line for the curve between the two.
            row += np.minimum(self.costs, switch) - np.maximum(LN_2 - np.abs(self.costs - switch) // 4, 0)
            self.costs = row - row.min()
        best = history.argmin(axis=1)
        return np.where(best == lags.shape[1], UNKNOWN, best)
