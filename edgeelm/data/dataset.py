"""What the readers are asked, and what they hand back."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.data.flags import NO_FLAGS, ReadFlags
from edgeelm.errors import UsageError
from edgeelm.model import Floats, Inputs

TASKS = ("auto", "classify", "regress", "anomaly", "forecast")
READER = 3  # kept in a model, since the first reader found other columns in some files, and the second guessed rates
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Stream = Callable[[], Iterator[tuple[Floats, Floats]]]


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
    sep, decimal, skip_rows, encoding, time_unit : optional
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


@dataclass(frozen=True)
class Dataset:
    """The training rows in raw units: text as category codes, NaN for gaps.

    If the input is large, `x` and `y` are a seeded sample of it and `blocks()` reads every row again. The other
    fields that are not one a row always describe the whole input. `pieces` then gives the rows of `blocks()`, in
    order, as independent parts that can be pickled and run on any machine that has the files at the same paths.
    """

    inputs: Inputs
    x: Floats  # [rows, inputs.size]
    y: Floats  # [rows, k]: one column of class indices, the targets, or no column for a detector
    task: str
    targets: tuple[str, ...]
    labels: tuple[str, ...]
    groups: Indices | None
    grouped_by: str | None
    starts: Indices | None  # each window's first sample in its recording or series
    description: str
    n_rows: int
    has_gaps: Mask
    low: Floats
    high: Floats
    weight: Floats | None = None  # how many rows of the input each sampled row stands for
    blocks: Stream | None = None
    pieces: Sequence[Stream] = ()
    columns: tuple[str, ...] = ()  # every column of the table, in order
    spacing: str | None = None  # of a series with times, as in "every hour"
    normal_labels: tuple[str, ...] = ()  # the labels that a detector's training rows had
    files: Indices | None = None  # the number of each row's file; None for a series
    paths: tuple[Path, ...] = ()  # the files that were learned from, by their numbers; none for a series
    clocked: bool = False  # whether the rows of each file are known to follow each other in time
    flags: ReadFlags = NO_FLAGS

    @property
    def provenance(self) -> dict[str, Any]:
        """The entries for `Model.training`, by which `read_blocks` finds the target and reads files with no header."""
        optional = {"spacing": self.spacing, "normal_labels": list(self.normal_labels), "reading": self.flags.given}
        entries = {"targets": list(self.targets), "columns": list(self.columns), "reader": READER}
        return entries | {key: value for key, value in optional.items() if value}


@dataclass(frozen=True)
class Rows:
    """A block of rows for a trained model."""

    x: Floats
    y: Floats | None = None  # NaN where a row has no label, which only a detector or a monitor is given
    labels: tuple[str, ...] = ()  # the model's, then any new ones so far; `y` indexes them
    where: Mapping[str, Sequence[Any] | NDArray[Any]] = field(default_factory=dict)
    begins: Mask | None = None  # the rows at which a monitor starts afresh, since they start a history
    times: Floats | None = None  # in seconds, since 1970 if the date is known. NaN where nothing tells the time
    seconds: Floats | None = None  # the calendar time that each row stands for. NaN where it is not known
    machines: Indices | None = None  # the number of each row's group in a table. Each has a monitor of its own
    empty_rows: Sequence[int] = ()  # for each empty row of a table that was left out, the position that it had
    path_labels: tuple[str, ...] = ()  # if these rows are labelled by their file's path, the labels of all the files
