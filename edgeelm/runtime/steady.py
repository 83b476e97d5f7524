"""The monitor at work on consecutive rows: the reference for `NAME_monitor_step`."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from edgeelm.errors import UsageError
from edgeelm.features.integer import as_sensed
from edgeelm.model.heads import Classify, Detect
from edgeelm.model.model import Model
from edgeelm.model.monitor import ALARM, INT16_MAX, ONE, Monitor, checked_settings
from edgeelm.model.part import WITH_GAPS, Floats, Ints, Part, Range, Shape
from edgeelm.model.sensors import (
    LONGEST_RUN,
    SENSOR_FAULT,
    STOPPED,
    UNKNOWN,
    RowSensors,
    SensorCheck,
    WindowSensors,
    measure,
    run_lengths,
)
from edgeelm.runtime.alarm import ALARMED, FULL_WEIGHT, LEVELS, MOST_SCORE, NO_FEATURE, Alarm
from edgeelm.runtime.integer import IntegerModel, to_int16
from edgeelm.runtime.learning_start import require_ready
from edgeelm.runtime.monitor_learning import site_monitor

STATUS = {UNKNOWN: "unknown", SENSOR_FAULT: "sensor fault", STOPPED: "stopped"}
MOST_GAP = 32 * ONE  # nats: more than the highest `switch`, and small enough for int16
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
    """Return the monitor as it applies to the model now."""
    require_monitor(model)
    monitor = model.monitor or _unfitted(model)
    if monitor.familiar and isinstance(model.head, Classify):
        return replace(monitor, familiar=monitor.familiar.in_order_of(model.head.texts))
    return monitor


def with_monitor(model: Model, **settings: float) -> Model:
    """Return the same model with some of its monitor's settings overridden.

    Parameters
    ----------
    model : Model
        A classifier or a detector.
    **settings : float
        `memory`, `alarm` and `clear` for a detector, `switch` and `unknown` for a classifier, and `sensors` for
        both. docs/monitor.md explains them.

    Examples
    --------
    >>> with_monitor(load("watcher.elm"), alarm=2).monitor.alarm
    2.0
    """
    overrides: dict[str, Any] = checked_settings(model.task, settings)
    if not overrides:
        return model
    require_monitor(model)
    return replace(model, monitor=replace(model.monitor or _unfitted(model), **overrides))


def _unfitted(model: Model) -> Monitor:
    """Return the monitor of a model for which training fitted none."""
    return site_monitor(model.inputs, model.hidden.n_in) if isinstance(model.head, Detect) else Monitor()


def output_gain(model: Model, integer: IntegerModel | None = None) -> float:
    """Return what turns a detector's score into evidence, or a class's lag behind the best into 256ths of a nat."""
    head, scale = model.head, float(integer.output_scale[0]) if integer else 1.0
    if isinstance(head, Detect):
        return ALARM * scale / (head.threshold * monitor_of(model).score_level)
    assert isinstance(head, Classify)
    return ONE * scale / head.temperature


class Assessment(NamedTuple):
    """What the monitor says of each row. `NAME_monitor_step` returns `result`, and `NAME_monitor_why` the last four."""

    result: Ints  # as `Steady.step` gives it
    status: Ints  # 0, UNKNOWN, SENSOR_FAULT or STOPPED
    level: Ints  # of a detector, as an index into `alarm.LEVELS`. A stop keeps it, and a sensor fault never lowers it
    severity: Floats  # a detector's evidence, divided by the alarm level
    feature: Ints  # the one that lies farthest from healthy running, or -1
    channel: Ints  # the faulty one, or -1


class Evidence(Part, kind="evidence"):
    """All that a monitor has gathered from the rows so far, as plain numbers that can outlive a restart.

    `averages` are a detector's averaged features, or a classifier's cost of each class. The numbers after `runs` are
    those of `Alarm`. `runs` counts for how long each value of a table's `last_row` has stood still.
    """

    averages: Annotated[Ints, Shape("averages"), Range(-ONE * INT16_MAX, ONE * INT16_MAX)]
    last_row: Annotated[Floats, Shape("inputs"), WITH_GAPS]
    runs: Annotated[Ints, Shape("inputs"), Range(0, LONGEST_RUN)]
    score: Annotated[int, Range(0, MOST_SCORE)] = 0
    discount: Annotated[int, Range(0, FULL_WEIGHT)] = 0
    severity: Annotated[int, Range(0, 2**31 - 1)] = 0
    level: Annotated[int, Range(0, len(LEVELS) - 1)] = 0


class Steady:
    """A model's monitor, which turns its answers for consecutive rows or windows into decisions to act on.

    Feed `step` or `assess` the rows in order of time, any number at once. Call `reset` before those of another machine.

    Parameters
    ----------
    model : Model or integer model
        A classifier or a detector, or what `quantize` makes of one.

    Examples
    --------
    >>> monitor = Steady(load("watcher.elm"))
    >>> monitor.step([[50.0, 2.0], [50.5, 2.1], [95.0, 2.0]]).tolist()
    [0, 0, 1]
    """

    def __init__(self, model: Model | IntegerModel) -> None:
        self.integer = model if isinstance(model, IntegerModel) else None
        self.model = model.model if isinstance(model, IntegerModel) else model
        require_ready(self.model)
        self.monitor, self.gain = monitor_of(self.model), output_gain(self.model, self.integer)
        self.counts = self.integer.front.scale if self.integer and self.integer.front else None
        self.reset()

    def reset(self) -> None:
        """Forget the evidence so far."""
        model = self.model
        self._filter = Alarm(self.monitor) if model.task == "anomaly" else _ClassFilter(self.monitor, model.n_outputs)
        self._last, self._runs = np.zeros(model.n_inputs), np.zeros(model.n_inputs, dtype=np.int64)

    def step(self, data: Any) -> Ints:
        """Return for each row the steady class index, or a detector's 0 or 1; or UNKNOWN, SENSOR_FAULT or STOPPED.

        A detector gives 1 for as long as its alarm is on and the machine runs, even during a sensor fault.
        """
        return self.assess(data).result

    def assess(self, data: Any) -> Assessment:
        """Take the rows as `step` does, and return all that the monitor says of each."""
        rows = self.model.checked_rows(data)
        if not len(rows):
            none = np.zeros(0, dtype=np.int64)
            return Assessment(none, none, none, np.zeros(0), none, none)
        blocks = [self._assessed(rows[start : start + BLOCK_ROWS]) for start in range(0, len(rows), BLOCK_ROWS)]
        return Assessment(*map(np.concatenate, zip(*blocks, strict=True)))

    @property
    def level(self) -> str | None:
        """A detector's present level. None for a classifier."""
        return LEVELS[self._filter.level] if isinstance(self._filter, Alarm) else None

    def evidence(self, with_last_row: bool) -> Evidence:
        """Return the evidence. Without the last row, which is a real reading, a stuck column is noticed later."""
        last, runs = self._last, self._runs
        if not with_last_row:
            last, runs = np.zeros(len(last)), 0 * runs
        alarm = self._filter
        if isinstance(alarm, Alarm):
            return Evidence(alarm.averages, last, runs, alarm.score, alarm.discount, alarm.severity, alarm.level)
        return Evidence(alarm.costs, last, runs)

    def resume(self, evidence: Evidence) -> bool:
        """Go on from this evidence, and return whether it fits this monitor."""
        own, alarm = self.evidence(with_last_row=False), self._filter
        if (len(evidence.averages), len(evidence.runs)) != (len(own.averages), len(own.runs)):
            return False
        self._last, self._runs = evidence.last_row.copy(), evidence.runs.copy()
        if isinstance(alarm, Alarm):
            alarm.averages, alarm.score, alarm.discount = evidence.averages.copy(), evidence.score, evidence.discount
            alarm.severity, alarm.level = evidence.severity, evidence.level
        else:
            alarm.costs = evidence.averages.copy()
        return True

    def _assessed(self, rows: Floats) -> Assessment:
        rows = self.counts.apply(rows).astype(np.float64) if self.counts else as_sensed(self.model.stages[0], rows)
        check = self._checked_sensors(rows)
        if not self.monitor.sensors:
            check = SensorCheck.sound(len(rows))._replace(loudness=check.loudness)
        if isinstance(self._filter, Alarm):
            features, scores = self._seen(rows)
            level, severity, feature = self._filter.step(features, scores[:, 0], check)
            result = np.where((level == ALARMED) & (check.status != STOPPED), 1, check.status)
            return Assessment(result, check.status, level, severity / ONE, feature, check.channel)
        result, zeros = check.status.copy(), np.zeros(len(rows), dtype=np.int64)
        if len(sound := np.flatnonzero(check.status == 0)):  # the other rows leave the evidence as it was
            result[sound] = self._filter.step(*self._seen(rows[sound]))
        return Assessment(result, np.minimum(result, 0), zeros, zeros / ONE, zeros + NO_FEATURE, check.channel)

    def _checked_sensors(self, rows: Floats) -> SensorCheck:
        working = self.monitor.working
        if isinstance(working, WindowSensors):
            windows = self.model.inputs.samples_of(rows)
            extent = measure(windows, len(working), working.end)
            if not self.counts:
                return working.judge(extent, working.loudness(extent.rms))
            limits = working.in_counts(self.counts.per_unit, self.model.inputs.window)
            return limits.judge(extent, limits.loudness_of_counts(windows))
        if isinstance(working, RowSensors) and not self.counts:
            runs = run_lengths(rows, self._last, self._runs)
            self._last, self._runs = rows[-1].copy(), runs[-1]
            return working.judge(runs, self.monitor.rows)
        return SensorCheck.sound(len(rows))

    def _seen(self, rows: Floats) -> tuple[Ints, Ints]:
        """Return the features, and a detector's score or each class's lag, all in the monitor's units."""
        model, integer, head = self.model, self.integer, self.model.head
        most = MOST_SCORE if isinstance(head, Detect) else MOST_GAP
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


class _ClassFilter:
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
