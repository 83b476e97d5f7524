"""The rows that a report judges a model on, whether training saw them, and the time that they stand for."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.data import Rows, read_blocks, read_series
from edgeelm.errors import EdgeElmWarning, UsageError
from edgeelm.files import PathLike, path_list
from edgeelm.harness.precision import chosen_precision
from edgeelm.jobs.origin import sources_of
from edgeelm.model import Classify, Inputs, Ints, Model
from edgeelm.report.evaluation import steady_figures
from edgeelm.runtime.steady import is_monitored
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.events import Timeline
from edgeelm.scoring.figures import healthy_test, plain_figures
from edgeelm.scoring.seen import identities, training_identities
from edgeelm.wording import duration, names_of, samples_in_time, steps_in_time

MAX_ROWS = 20_000
MAX_VALUES = 1 << 22
COVERAGE = 0.9
FEW = 0.05  # of windows, which do not recur by chance
MANY = 1 / 3  # of a table's rows, some of which recur in any honest test


@dataclass(frozen=True)
class TimeScale:
    """The way from rows and samples to time.

    `inputs` has the hop that the rows were cut with. `spacing` is a series' own, as in "every 15 minutes".
    """

    inputs: Inputs
    spacing: str | None = None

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


class Evidence:
    """What a model makes of the data or, with no paths, of the examples in its file.

    Attributes
    ----------
    figures, interval
        Those of `evaluate`, over every row.
    x, y, outputs, where
        A bounded sample of the rows, in the order of the data. `y` is NaN where a detector's row has no label.
    labels, healthy
        The data's labels, and those of them that mean healthy.
    extremes
        The lowest and the highest value of each column in all the rows, as [2, columns].
    generated
        Whether the rows are made up, so that they may show what the model does, but never how well.
    seen, held_out
        The share of the rows that training saw, and whether they are new enough to count as a test.
    steady, timeline
        What the monitor decides, if the rows follow each other in time. That includes windows that span two labels.
    series_times
        The time of every row of a series that is forecast.
    """

    def __init__(
        self, model: Model, data: PathLike | Sequence[PathLike], hop: int | None = None, normal: Sequence[str] = ()
    ) -> None:
        paths = path_list(data)
        if (hop or normal) and not paths:
            raise UsageError("--hop and --normal say how to read the data, so they need --data.")
        if normal and model.task not in ("anomaly", "classify"):
            raise UsageError(f"--normal is for detectors and classifiers, and this model's task is {model.task}.")
        self.files, self.unit = paths, f"{model.inputs.noun}s"
        self.generated = not paths and not model.keeps_real_rows

        blocks = read_blocks(paths, model, targets=True, hop=hop) if paths else [_examples(model)]
        with progress.without_notes():
            sampler, running = _RowSampler(model), DeviceModel(model, chosen_precision(model, None))
        coverage = COVERAGE if model.intervals and model.intervals.coverage[-1] >= COVERAGE else None
        with warnings.catch_warnings(action=None if paths else "ignore", category=EdgeElmWarning):
            self.figures = plain_figures(running, sampler.watching(blocks), normal, coverage)
        self.interval = self.figures.pop("interval", None)
        self.labels, self.extremes = sampler.labels, sampler.extremes
        self.healthy = tuple(filter(healthy_test(model, normal), self.labels))
        if normal and not self.healthy:
            raise UsageError(f"--normal {names_of(normal)}: there is no such class, only {names_of(self.labels)}.")
        self.where = sampler.kept()
        self.x, self.y = self.where.pop("x"), self.where.pop("y")
        del self.where["priority"]
        self.outputs = running.outputs(self.x)
        self.sources = sources_of(paths) if paths else None

        if model.inputs.source == "recording" and hop not in (None, model.inputs.hop):
            with progress.listening(None):  # only windows that are cut as in training can be recognised
                for rows in read_blocks(paths, model, targets=False):
                    sampler.met |= np.isin(sampler.examples, identities(rows.x))
        self.seen = sampler.seen
        too_many = MANY if model.inputs.source == "table" else FEW
        self.held_out = bool(paths) and max(self.seen, sampler.share_met) < too_many

        self.steady: dict[str, Any] | None = None
        self.timeline: Timeline | None = None
        inputs = replace(model.inputs, hop=hop or model.inputs.hop)
        if paths and monitors_over_time(model):
            self.steady, self.timeline = steady_figures(running, paths, hop, normal)
            hours = self.steady["hours"]  # the test data may be snapshots where training was not, or the reverse
            inputs = replace(inputs, row_seconds=3600 * hours / self.steady["rows"] if hours else None)
        self.timing = TimeScale(inputs, model.training.get("spacing"))
        with progress.without_notes():
            self.series_times = read_series(paths, model).times if paths and inputs.source == "series" else []

    @property
    def series_rows(self) -> Ints:
        """The row of the series at which each forecast was made."""
        row_of = {time: row for row, time in enumerate(self.series_times)}
        return np.array([row_of[time] for time in self.where["time"]])


def _examples(model: Model) -> Rows:
    labels = tuple(model.head.texts) if isinstance(model.head, Classify) else ()
    return Rows(model.examples.x, model.examples.y if model.examples.y.size else None, labels)


def monitors_over_time(model: Model) -> bool:
    """Return whether firmware runs the monitor over rows that follow each other in time, as clips do not."""
    return is_monitored(model) and not model.inputs.clips


class _RowSampler:
    """A random sample of the rows that pass, or of a series its latest, and a count of the training examples."""

    def __init__(self, model: Model) -> None:
        self.model, self.limit = model, max(200, min(MAX_ROWS, MAX_VALUES // (model.n_inputs + model.n_outputs)))
        self.examples = np.unique(training_identities(model))
        self.met = np.zeros(len(self.examples), dtype=bool)
        self.parts: list[dict[str, NDArray[Any]]] = []
        self.labels: tuple[str, ...] = ()
        self.n_rows = self.n_kept = self.n_examples = 0
        self.extremes = np.full((2, len(model.inputs.all_columns)), np.nan)  # each column's lowest and highest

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
        """The share of the rows that training saw, estimated from the examples among them."""
        stands_for = max(1.0, self.model.training.get("rows", 0) / max(1, len(self.examples)))
        return min(1.0, self.n_examples * stands_for / self.n_rows)
