"""The rows that a report judges a model on, whether training saw them, and the time that they stand for."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.data import Rows, read_blocks, read_series
from edgeelm.errors import EdgeElmWarning, UsageError
from edgeelm.files import PathLike
from edgeelm.harness.precision import chosen_precision
from edgeelm.jobs.origin import sources_of
from edgeelm.model import Classify, Floats, Inputs, Ints, Model
from edgeelm.model.record import DataSources
from edgeelm.report.evaluation import plain_figures, steady_figures
from edgeelm.runtime.steady import is_monitored
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.events import Timeline
from edgeelm.scoring.figures import healthy_test
from edgeelm.scoring.seen import identities, training_identities
from edgeelm.wording import duration, names_of, samples_in_time, steps_in_time

# ---- Rows, windows and steps in units of time.


@dataclass(frozen=True)
class TimeScale:
    """The way from rows and samples to time.

    `inputs` has the hop that the rows were cut with. `spacing` is a series' own, as in "every 15 minutes".
    """

    inputs: Inputs
    spacing: str | None = None

    @property
    def per_second(self) -> float | None:
        return self.inputs.rows_per_second

    @property
    def overlap(self) -> float:
        inputs = self.inputs
        return max(0.0, 1 - inputs.hop / inputs.window) if inputs.source == "recording" and not inputs.clips else 0.0

    def independent(self, rows: int) -> int:
        """Return how many of so many windows share no sample."""
        return max(1, int(rows * (1 - self.overlap)))

    def of_samples(self, count: float) -> str:
        """Return the duration of so many samples in words, or nothing if the rate is unknown."""
        return samples_in_time(count, self.inputs.sample_rate)

    def of_rows(self, count: float) -> str:
        """Return the calendar time of so many rows or windows, or nothing if it is unknown."""
        if self.inputs.row_seconds and count:
            return duration(count * self.inputs.row_seconds)
        return self.of_samples(count * (self.inputs.window if self.inputs.clips else self.inputs.hop))

    def of_steps(self, count: int) -> str:
        return steps_in_time(count, self.spacing)


# ---- The rows that a report judges a model on, and whether training has seen them.


MAX_ROWS = 20_000
MAX_VALUES = 1 << 22
COVERAGE = 0.9
FEW = 0.05  # of windows, which do not recur by chance
MANY = 1 / 3  # of a table's rows, some of which recur in any honest test


@dataclass(frozen=True)
class Evidence:
    """What a report is drawn from.

    `figures` are those of `evaluate`, over every row. The arrays are a bounded sample, in the order of the data.
    """

    files: list[str]  # none for the examples in the model file
    figures: dict[str, Any]
    seen: float  # the share of the rows that training saw, estimated from the examples among them
    held_out: bool
    x: Floats
    y: Floats  # NaN where a detector's row has no label
    outputs: Floats
    labels: tuple[str, ...]
    where: dict[str, NDArray[Any]]
    healthy: tuple[str, ...]  # of `labels`
    timing: TimeScale
    sources: DataSources | None
    interval: dict[str, Any] | None  # as `evaluate --interval` gives it
    # What the monitor decides, where the rows follow each other in time. It includes windows that span two labels.
    steady: dict[str, Any] | None
    timeline: Timeline | None
    generated: bool  # the rows are made up, so they may show what the model does but never how well
    extremes: Floats  # the lowest and the highest value of each column in all the rows, as [2, columns]
    series_times: list[str]  # of every row of a series that is forecast

    @property
    def unit(self) -> str:
        return f"{self.timing.inputs.noun}s"

    @property
    def series_rows(self) -> Ints:
        """The row of the series at which each forecast was made."""
        row_of = {time: row for row, time in enumerate(self.series_times)}
        return np.array([row_of[time] for time in self.where["time"]])


def gather(model: Model, paths: Sequence[PathLike], hop: int | None = None, normal: Sequence[str] = ()) -> Evidence:
    """Run the model over the data, and return the evidence.

    With no paths, the rows are the examples in the model file.
    """
    if (hop or normal) and not paths:
        raise UsageError("--hop and --normal say how to read the data, so they need --data.")
    if normal and model.task not in ("anomaly", "classify"):
        raise UsageError(f"--normal is for detectors and classifiers, and this model's task is {model.task}.")
    if paths:
        blocks: Iterable[Rows] = read_blocks(paths, model, targets=True, hop=hop)
    else:
        labels = tuple(model.head.texts) if isinstance(model.head, Classify) else ()
        blocks = [Rows(model.examples.x, model.examples.y if model.examples.y.size else None, labels)]
    with progress.without_notes():
        keeper, running = _RowSampler(model), DeviceModel(model, chosen_precision(model, None))
    coverage = COVERAGE if model.intervals and model.intervals.coverage[-1] >= COVERAGE else None
    with warnings.catch_warnings(action=None if paths else "ignore", category=EdgeElmWarning):
        figures = plain_figures(running, keeper.watching(blocks), normal, coverage)
    interval = figures.pop("interval", None)
    healthy = tuple(filter(healthy_test(model, normal), keeper.labels))
    if normal and not healthy:
        raise UsageError(f"--normal {names_of(normal)}: there is no such class, only {names_of(keeper.labels)}.")
    kept = keeper.kept()
    x, y = kept.pop("x"), kept.pop("y")
    del kept["priority"]
    files = [Path(path).name or str(path) for path in paths]
    if model.inputs.source == "recording" and hop not in (None, model.inputs.hop):
        with progress.listening(None):  # only windows that are cut as in training can be recognised
            for rows in read_blocks(paths, model, targets=False):
                keeper.met |= np.isin(keeper.examples, identities(rows.x))
    held_out = bool(paths) and max(keeper.seen, keeper.share_met) < (MANY if model.inputs.source == "table" else FEW)
    steady, timeline = (
        steady_figures(running, paths, hop, normal) if paths and monitors_over_time(model) else (None, None)
    )
    inputs = replace(model.inputs, hop=hop or model.inputs.hop)
    if steady:  # the test data may be snapshots where training was not, or the reverse
        inputs = replace(inputs, row_seconds=3600 * steady["hours"] / steady["rows"] if steady["hours"] else None)
    timing = TimeScale(inputs, model.training.get("spacing"))
    with progress.without_notes():
        series_times = read_series(paths, model).times if paths and model.inputs.source == "series" else []
    return Evidence(
        files,
        figures,
        keeper.seen,
        bool(held_out),
        x,
        y,
        running.outputs(x),
        keeper.labels,
        kept,
        healthy,
        timing,
        sources_of(paths) if paths else None,
        interval,
        steady,
        timeline,
        not paths and not model.keeps_real_rows,
        keeper.extremes,
        series_times,
    )


def monitors_over_time(model: Model) -> bool:
    """Return whether firmware runs the monitor over rows that follow each other in time, as clips do not."""
    return is_monitored(model) and not model.inputs.clips


class _RowSampler:
    """A sampler that keeps a random sample of the rows that pass, or of a series its latest, and counts the training
    examples.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.limit = model, max(200, min(MAX_ROWS, MAX_VALUES // (model.n_inputs + model.n_outputs)))
        self.examples = np.unique(training_identities(model))
        self.met = np.zeros(len(self.examples), dtype=bool)
        self.parts: list[dict[str, NDArray[Any]]] = []
        self.labels: tuple[str, ...] = ()
        self.n_rows = self.n_kept = self.n_examples = 0
        self.extremes = np.full((2, len(model.inputs.all_columns)), np.nan)

    def watching(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        rng = np.random.default_rng(0)
        for rows in blocks:
            if not (count := len(rows.x)):
                continue
            in_time = self.model.inputs.source == "series"
            priority = self.n_rows + np.arange(count) if in_time else rng.random(count)
            y = np.full((count, 1), np.nan) if rows.y is None else rows.y
            where = {name: np.asarray(values) for name, values in rows.where.items()}
            self.parts.append({"x": rows.x, "y": y, "priority": priority, **where})
            self.labels, self.n_rows, self.n_kept = tuple(rows.labels), self.n_rows + count, self.n_kept + count
            samples = np.vstack([self.extremes, *self.model.inputs.span(rows.x)])
            self.extremes = np.array([np.fmin.reduce(samples), np.fmax.reduce(samples)])
            passing = identities(rows.x)
            self.n_examples += int(np.isin(passing, self.examples).sum())
            self.met |= np.isin(self.examples, passing)
            if self.n_kept > 2 * self.limit:
                self.parts, self.n_kept = [self.kept()], self.limit
            yield rows

    def kept(self) -> dict[str, NDArray[Any]]:
        joined = {name: np.concatenate([part[name] for part in self.parts]) for name in self.parts[0]}
        chosen = np.sort(joined["priority"].argsort()[-self.limit :])
        return {name: values[chosen] for name, values in joined.items()}

    @property
    def share_met(self) -> float:
        """The share of the training rows that the model knows which has passed."""
        return float(self.met.sum() / max(1, len(self.met)))

    @property
    def seen(self) -> float:
        stands_for = max(1.0, self.model.training.get("rows", 0) / max(1, len(self.examples)))
        return min(1.0, self.n_examples * stands_for / self.n_rows)
