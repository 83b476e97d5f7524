"""What stands between a model's answer for one row and an act. `steady.py` runs it.

Its arrays are whole numbers, so that one definition serves float and integer models, and needs no floating point.
It sees each feature as an int16, in 256ths of a deviation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Annotated, NamedTuple

import numpy as np

from edgeelm.errors import UsageError
from edgeelm.model.inputs import Inputs
from edgeelm.model.part import NOT_NEGATIVE, Floats, Ints, Part, Range, Shape, empty
from edgeelm.model.sensors import RowSensors, WindowSensors

ONE = 256  # a deviation of a feature, a nat of a class's odds, or a distance at its limit
ALARM = 8192  # a detector's evidence at which it raises the alarm
UNIT_LENGTH = 16384  # of a direction
FAR = 2**30  # where a squared distance saturates
INT16_MAX = 2**15 - 1
SETTLING_ROWS = 64  # the healthy rows that a monitor learns on site before it trusts their range
MANY_ROWS = 2**16 - 1  # where its count of them stops, and what training counts as
INT16 = Range(-INT16_MAX, INT16_MAX)


def divided(values: Ints, divisor: int) -> Ints:
    """Divide as C does, rounding toward 0."""
    return np.sign(values) * (np.abs(values) // divisor)


class Setting(NamedTuple):
    tasks: tuple[str, ...]
    low: float
    high: float
    meaning: str


SETTINGS = {
    "memory": Setting(("anomaly",), 1, 256, "steps over which evidence is averaged"),
    "alarm": Setting(("anomaly",), 0.1, 100, "times the trained evidence that raises the alarm"),
    "clear": Setting(("anomaly",), 0.1, 1, "the share of that at which it clears"),
    "switch": Setting(("classify",), 0, 30, "the evidence that changes the class, as ln(odds)"),
    "unknown": Setting(("classify",), 0, 100, "times the trained distance at which x is unknown; 0: never"),
    "sensors": Setting(("classify", "anomaly"), 0, 1, "1 to look for sensor faults, or 0"),
}
WHOLE_SETTINGS = ("memory", "sensors")


def settings_of(task: str) -> dict[str, Setting]:
    return {name: setting for name, setting in SETTINGS.items() if task in setting.tasks}


def in_whole_units(name: str, value: float) -> int:
    """Return a setting as the arithmetic takes it: fractions are in 256ths."""
    return round(value if name in WHOLE_SETTINGS else ONE * value)


class NoveltyModel(Part, kind="familiar"):
    """How far features lie from a class: the Mahalanobis distance, with a covariance that is diagonal but for a few
    directions. With u = (features − mean) · gain / ONE, it is |u|² less the square of u along each direction.

    A class's rows lie within ONE · its `limit`. A limit of 0 is that of a class that training never saw. Half of
    them lie within `usual` times it; the class scores of a row that lies much farther count for little.
    It reads only the features that `chosen` lists, in rising order; or all, if that is empty.
    """

    labels: Annotated[tuple[str, ...], Shape("classes")]
    means: Annotated[Ints, Shape("classes", "features"), INT16]
    gain: Annotated[Ints, Shape("features"), INT16]
    directions: Annotated[Ints, Shape("directions", "features", nonempty=True), INT16]
    limits: Annotated[Ints, Shape("classes"), Range(0, FAR // ONE)]
    usual: Annotated[int, Range(1, ONE)] = ONE
    chosen: Annotated[Ints, Shape("features", optional=True)] = empty(0)

    def check(self) -> None:
        self.require(np.linalg.norm(self.directions, axis=1).max() <= UNIT_LENGTH, "its directions are too long")
        self.require(np.all(np.diff(self.chosen, prepend=-1) > 0), "its chosen features must rise from 0")

    def fits(self, n_features: int) -> bool:
        return bool(self.chosen[-1] < n_features) if len(self.chosen) else len(self.gain) == n_features

    def squared_distances(self, q: Ints, classes: Ints) -> Ints:
        q = q[:, self.chosen] if len(self.chosen) else q
        u = np.clip(divided((q - self.means[classes]) * self.gain, ONE), -INT16_MAX, INT16_MAX)
        total, along = (u * u).sum(axis=1), divided(u @ self.directions.T, UNIT_LENGTH)
        return np.where(total > FAR, FAR, np.maximum(total - (along * along).sum(axis=1), 0))

    def strangeness(self, q: Ints, classes: Ints) -> Ints:
        """Return each row's distance from its class, which is ONE at the class's limit."""
        limits = self.limits[classes]
        return np.where(limits > 0, self.squared_distances(q, classes) // np.maximum(limits, 1), 0)

    def in_order_of(self, labels: Sequence[str]) -> "NoveltyModel":
        """Return the same model for these labels. Learning may have added classes since training."""
        place = [self.labels.index(label) if label in self.labels else -1 for label in labels]
        means, limits = np.vstack([self.means, 0 * self.gain])[place], np.r_[self.limits, 0][place]
        return replace(self, labels=tuple(labels), means=means, limits=limits)


class HealthyRange(Part, kind="healthy_range"):
    """The `low` and `high` of each averaged feature over the rows learned since training, and its `recent` average.

    All are in deviations from the mean in training.
    """

    low: Annotated[Floats, Shape("features")]
    high: Annotated[Floats, Shape("features")]
    recent: Annotated[Floats, Shape("features")]

    def check(self) -> None:
        self.require(np.all(self.low <= self.high), "no low may be above its high")


class Monitor(Part, kind="monitor"):
    """What turns a model's answers for consecutive rows into a decision. `SETTINGS` explains the first six fields.

    A classifier may have `familiar`, and either kind of model the limits of `working` sensors. The rest is a
    detector's, and `alarm.py` shows how it is used. Its averaged score raises the alarm at `score_level` thresholds.
    A feature's deviations from healthy running, times a gain, give evidence that raises it at ALARM: `level_gain` is
    for the feature's average, and is small if it wandered in training; `gross_gain` is for a single step.
    `quiet_weight` is what averaged evidence counts for while no channel is louder than it ever was.
    """

    memory: int = 8
    alarm: float = 1.0
    clear: float = 0.8
    switch: float = 6.0
    unknown: float = 1.0
    sensors: int = 1

    familiar: NoveltyModel | None = None
    working: WindowSensors | RowSensors | None = None

    score_level: Annotated[float, Range(0.01, 1e6)] = 1.25
    level_gain: Annotated[Ints, Shape("features", optional=True), Range(0, INT16_MAX)] = empty(0)
    gross_gain: Annotated[Ints, Shape("features", optional=True), Range(0, INT16_MAX)] = empty(0)
    quiet_weight: Annotated[float, Range(0.25, 1)] = 1.0
    alarms_per_hour: float | None = None  # the most false alarms that training was asked for

    healthy: HealthyRange | None = None  # of a detector that has learned since training
    rows: Annotated[int, Range(0, MANY_ROWS)] = MANY_ROWS  # the healthy rows that its range and limits rest on
    louder: Annotated[int, NOT_NEGATIVE] = 0  # the latest windows that were far louder than those, while it was new

    def check(self) -> None:
        for name, setting in SETTINGS.items():
            self.require(setting.low <= getattr(self, name) <= setting.high, f"its {name} is out of range")

    def fits(self, inputs: Inputs, n_features: int, classifies: bool) -> bool:
        """Return whether it is the monitor of a model with these inputs and features."""
        lengths = {len(self.level_gain), len(self.gross_gain), len(self.healthy.low) if self.healthy else 0}
        if classifies:
            fits_features = lengths == {0} and (self.familiar is None or self.familiar.fits(n_features))
        else:
            both_gains = len(self.level_gain) >= len(self.gross_gain)
            fits_features = lengths <= {0, n_features} and both_gains and self.familiar is None
        if isinstance(self.working, WindowSensors):
            return fits_features and len(self.working) == len(inputs.columns) and self.working.end <= inputs.window
        return fits_features and (self.working is None or len(self.working) == inputs.size)

    @property
    def is_settled(self) -> bool:
        """Whether it has seen enough healthy rows to judge by their range, and not by the score alone."""
        return self.rows >= SETTLING_ROWS

    @property
    def looks_for(self) -> list[str]:
        """The names of what it reports, besides making the model's answers steady."""
        watches = self.working is not None and self.sensors
        parts = {
            "unknown": self.familiar is not None and self.unknown,
            "lasting shifts": self.is_settled and self.level_gain.any(),
            "gross faults": self.is_settled and self.gross_gain.any(),
            "stops": watches and isinstance(self.working, WindowSensors),
            "sensor faults": watches,
        }
        return [name for name, present in parts.items() if present]

    def whole(self, name: str) -> int:
        """Return a setting as the arithmetic takes it."""
        return in_whole_units(name, getattr(self, name))

    def gains(self) -> tuple[Ints, Ints]:
        """Return a detector's `level_gain` and `gross_gain` as they apply now."""
        return self.level_gain * self.is_settled, self.gross_gain * self.is_settled

    @property
    def known_range(self) -> HealthyRange:
        """The range that it has learned. Training leaves each feature's a point, at its mean."""
        return self.healthy or HealthyRange(*np.zeros((3, len(self.level_gain))))

    def healthy_range(self) -> tuple[Ints, Ints]:
        """Return the ends of each feature's healthy range, in 256ths of a deviation."""
        known = self.known_range
        low, high = np.clip(np.round(ONE * np.array([known.low, known.high])), -INT16_MAX, INT16_MAX)
        return low.astype(np.int64), high.astype(np.int64)


def checked_settings(task: str, settings: Mapping[str, float]) -> dict[str, float]:
    """Return overrides for `dataclasses.replace`, or an error that says what may be set."""
    names = list(settings_of(task))
    for name, value in settings.items():
        if not names:
            raise UsageError(f"Only classifiers and detectors have a monitor, and the task is {task}.")
        if name not in names:
            raise UsageError(f'This monitor has no setting "{name}". It has: {", ".join(names)}.')
        _, low, high, meaning = SETTINGS[name]
        whole = name in WHOLE_SETTINGS
        if not (isinstance(value, Real) and low <= value <= high and not (whole and value % 1)):
            kind = "a whole number" if whole else "a number"
            raise UsageError(f"The monitor's {name} ({meaning}) must be {kind} from {low} to {high}, not {value}.")
    return {name: int(value) if name in WHOLE_SETTINGS else float(value) for name, value in settings.items()}
