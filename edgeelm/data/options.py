"""What users can tell the readers: what the data means, and how its files are read. A model remembers the latter."""

import io
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from edgeelm.data.rates import SECONDS
from edgeelm.errors import UsageError
from edgeelm.model import Model
from edgeelm.model.shaft import Stated, constant_speed, stated_orders

TASKS = ("auto", "classify", "regress", "anomaly", "forecast")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadFlags:
    """The flags that overrule how a file is read, from --sep to --layout, and those that say where its context is.

    None leaves the matter to the file.
    """

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    time_unit: str | None = None
    layout: str | None = None
    rpm: float | str | None = None
    rpm_from: str | None = None
    context: Sequence[str] | None = None

    def __post_init__(self) -> None:
        names = self.context if isinstance(self.context, list | tuple | None) else [self.context]
        object.__setattr__(self, "context", tuple(map(str, names)) if names else None)
        if self.rpm is not None and self.rpm_from is not None:
            raise UsageError("Give the speed with --rpm or with --rpm-from, not both.")
        _ = self.constant_speed  # which checks itself
        try:
            re.compile(self.rpm_from or "")
        except (re.error, TypeError) as error:
            raise UsageError(f"--rpm-from is not a regular expression: {error}.") from error
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--sep must be one character, tab or space, not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be a point or a comma, not {self.decimal!r}.")
        if self.skip_rows is not None and not (isinstance(self.skip_rows, int) and self.skip_rows >= 0):
            raise UsageError(f"--skip-rows must be a whole number of at least 0, not {self.skip_rows!r}.")
        if self.time_unit not in (None, *SECONDS):
            raise UsageError(f"--time-unit must be one of {', '.join(SECONDS)}, not {self.time_unit!r}.")
        if self.layout not in (None, "bare"):
            raise UsageError(f"--layout must be bare or auto, not {self.layout!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(f"--encoding must be a name such as utf-8 or cp1251, not {self.encoding!r}.") from error

    @property
    def separator(self) -> str | None:
        """The character that `sep` stands for."""
        return None if self.sep is None else SEPARATOR_NAMES.get(str(self.sep), str(self.sep))

    @property
    def is_bare(self) -> bool:
        """Whether text is taken as plain rows and columns, with no regard for what a device prints around them."""
        return self.layout == "bare"

    @property
    def has_speed(self) -> bool:
        return bool(self.rpm or self.rpm_from)

    @property
    def constant_speed(self) -> float | None:
        return constant_speed(self.rpm)

    @property
    def speed_column(self) -> str | None:
        return str(self.rpm) if self.rpm and not self.constant_speed else None

    @property
    def slow_columns(self) -> tuple[str, ...]:
        """The columns that hold the context, the speed included."""
        return (*filter(None, [self.speed_column]), *(self.context or ()))

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def changed(self, **changes: Any) -> "ReadFlags":
        """Return these flags with others. None keeps a flag, and "auto" takes it away."""
        given: dict[str, Any] = {name: new for name, new in changes.items() if new is not None}
        if given.keys() & {"rpm", "rpm_from"}:  # each takes the place of the other
            given = {"rpm": None, "rpm_from": None} | given
        return replace(self, **given | {name: None for name in given if given[name] == "auto"})


NO_FLAGS = ReadFlags()


@dataclass(frozen=True)
class DataOptions:
    """What the data means, and how its files are read. A column is given by its name, or by its position from 1.

    Parameters
    ----------
    target : tuple of str
        The columns to predict. By default it is the one named like a label, or else the last.
    drop, keep : tuple of str
        Columns to leave out, and inputs to keep although they look like a clock, an ID or a copy of the target.
    task : "auto", "classify", "regress", "anomaly" or "forecast"
        By default the target decides between the first two.
    group, group_from : str, optional
        A column, or a regular expression for the files' paths, whose groups are held out whole in validation.
    window, hop : int, optional
        The samples in a window of a recording, and from one window's start to the next one's.
    sample_rate : float, optional
        In Hz, where the files state none.
    clips : bool
        Whether each file, block between blank lines or wide line is one example.
    channels : int, optional
        The channels that each line interleaves.
    lags, horizon : int, optional
        The past values that a forecast starts from, and the steps that it gives.
    time : str, optional
        The time column, if it is not found by itself.
    normal : tuple of str
        The labels of a detector's healthy data, if they do not read as healthy.
    sep, decimal, skip_rows, encoding, time_unit, layout : optional
        How text files are read, where they do not settle it. The model remembers these.
    context : tuple of str
        The columns of slow readings beside a recording, of which each window takes the latest.
    rpm, rpm_from : optional
        The shaft's speed: a number or a column, or else a regular expression that finds it in each file's path.
    orders, bearing : str or dict, optional
        The faults to name, as multiples of that speed or from a bearing's geometry: "outer=3.585,inner=5.415", or
        "balls=9,ball=7.94,pitch=39.04".

    Examples
    --------
    >>> options = DataOptions(task="anomaly", window=1024, sample_rate=3200)
    """

    target: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    task: str = "auto"
    group: str | None = None
    window: int | None = None
    hop: int | None = None
    lags: int | None = None
    horizon: int | None = None
    time: str | None = None
    sample_rate: float | None = None
    clips: bool = False
    channels: int | None = None
    group_from: str | None = None
    keep: tuple[str, ...] = ()
    normal: tuple[str, ...] = ()  # the labels of a detector's healthy data, if they do not read as healthy
    sep: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    time_unit: str | None = None
    layout: str | None = None
    context: tuple[str, ...] = ()
    rpm: float | str | None = None
    rpm_from: str | None = None
    orders: Stated = None
    bearing: Stated = None

    def __post_init__(self) -> None:
        flags, orders = self.flags, stated_orders(self.orders, self.bearing)  # which check themselves
        for name in ("window", "hop", "lags", "horizon", "channels"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"--{name} must be at least 1, not {value}.")
        if self.sample_rate is not None and not 1e-9 < self.sample_rate < 1e15:
            raise UsageError(f"--sample-rate must be a positive number of Hz, not {self.sample_rate:g}.")
        try:
            re.compile(self.group_from or "")
        except re.error as error:
            raise UsageError(f"--group-from is not a regular expression: {error}.") from error
        several, windows = len(self.target) > 1, self.window is not None or self.clips
        contradictions = {
            f'--task must be one of {", ".join(TASKS)}, not "{self.task}".': self.task not in TASKS,
            "--hop is the step between windows, so it needs --window.": self.hop and not windows,
            "--hop does not apply to --clips, each of which is one example.": self.hop and self.clips,
            "--channels is for recordings, so it needs --window or --clips.": self.channels and not windows,
            "--window and --clips are for recordings. A forecast takes --lags.": windows and self.forecasts,
            "--sample-rate does not apply to a forecast, whose steps are its rows.": (
                self.sample_rate and self.forecasts
            ),
            "--normal names a detector's healthy data, so it needs --task anomaly.": (
                self.normal and self.task != "anomaly"
            ),
            "Orders are multiples of the shaft's speed. Give it with --rpm N, --rpm COLUMN or --rpm-from REGEX.": (
                orders and not flags.has_speed
            ),
            "--context, --rpm and --orders go with the windows of a recording, so they need --window.": (
                (flags.context or flags.has_speed) and not windows
            ),
            "Give --group or --group-from, not both.": self.group and self.group_from,
            f"--lags and --horizon are for --task forecast, not --task {self.task}.": (
                (self.lags or self.horizon) and not self.forecasts
            ),
            "--time orders a series, so it needs --task forecast. To leave a column out, use --drop.": (
                self.time and not (self.forecasts or windows)
            ),
            "--group does not apply to a forecast, which is validated on its latest stretch.": (
                (self.group or self.group_from) and self.forecasts
            ),
            "Only regression on a table takes more than one --target.": (
                several and (windows or self.forecasts or self.task == "classify")
            ),
        }
        for message, holds in contradictions.items():
            if holds:
                raise UsageError(message)

    @property
    def flags(self) -> ReadFlags:
        return NO_FLAGS.changed(**{flag.name: getattr(self, flag.name) for flag in fields(ReadFlags)})

    @property
    def forecasts(self) -> bool:
        return self.task == "forecast" or (self.task == "auto" and bool(self.lags or self.horizon))


def flags_of(model: Model) -> ReadFlags:
    """Return the flags with which files are read for this model."""
    stored = model.training.get("reading")  # free-form JSON, which no check of the model file covers
    return ReadFlags(**{name: stored.get(name) for name in asdict(NO_FLAGS)}) if isinstance(stored, dict) else NO_FLAGS


def with_reading(model: Model, **changes: str | float | None) -> Model:
    """Return the same model, for which files are read with other flags.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    **changes
        Any of `sep`, `decimal`, `skip_rows`, `encoding`, `time_unit`, `layout`, `rpm` and `rpm_from`, as in
        `DataOptions`. None keeps what the model remembers, and "auto" forgets it.

    Examples
    --------
    >>> model = with_reading(load("pump.elm"), sep=";", decimal=",")
    """
    flags = flags_of(model).changed(**changes)
    if flags.has_speed and not model.inputs.shaft:
        raise UsageError("This model takes no speed. Leave out --rpm and --rpm-from, or train it with one of them.")
    return with_flags(model, flags)


def with_flags(model: Model, flags: ReadFlags) -> Model:
    return model if flags == flags_of(model) else replace(model, training={**model.training, "reading": flags.given})
