"""What users can tell the readers: what the data means, and how its files are read. A model remembers the latter."""

import io
import re
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from edgeelm.data.rates import SECONDS
from edgeelm.errors import UsageError
from edgeelm.model import Model

TASKS = ("auto", "classify", "regress", "anomaly", "forecast")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadFlags:
    """The flags that overrule how a file is read, from --sep to --layout. None leaves the matter to the file."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    time_unit: str | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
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
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def changed(self, **changes: Any) -> "ReadFlags":
        """Return these flags with others. None keeps a flag, and "auto" takes it away."""
        given: dict[str, Any] = {name: new for name, new in changes.items() if new is not None}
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

    def __post_init__(self) -> None:
        _ = self.flags  # which check themselves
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


def with_reading(model: Model, **changes: str | int | None) -> Model:
    """Return the same model, for which files are read with other flags.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    **changes
        Any of `sep`, `decimal`, `skip_rows`, `encoding`, `time_unit` and `layout`, as in `DataOptions`. None keeps
        what the model remembers, and "auto" forgets it.

    Examples
    --------
    >>> model = with_reading(load("pump.elm"), sep=";", decimal=",")
    """
    return with_flags(model, flags_of(model).changed(**changes))


def with_flags(model: Model, flags: ReadFlags) -> Model:
    return model if flags == flags_of(model) else replace(model, training={**model.training, "reading": flags.given})
