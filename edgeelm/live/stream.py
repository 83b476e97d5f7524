"""`Stream`: samples go in, and the decisions of `predict --steady` come out."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from edgeelm.data.options import flags_of
from edgeelm.data.reading import check_hop
from edgeelm.data.recordings.context import held_readings
from edgeelm.dataset import Mask
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export.identity import network_id
from edgeelm.files import PathLike, write_file
from edgeelm.harness.precision import chosen_precision
from edgeelm.live.graph import GraphModel, open_model
from edgeelm.model import Floats, Inputs, Ints, Model, Part
from edgeelm.model.file import opened, packed, unpacked
from edgeelm.model.part import FLOAT32_MAX, WITH_GAPS, Range, Shape, empty
from edgeelm.quantize import count_scale_of, learns_from_counts, on_counts
from edgeelm.runtime.commissioning import DetectorLearner
from edgeelm.runtime.learner import WildValueError
from edgeelm.runtime.learning_start import rows_until_ready
from edgeelm.runtime.steady import Evidence, Steady, has_monitor, with_monitor
from edgeelm.runtime.windows import Cutter, StretchPart, Windows, padded, parts
from edgeelm.scoring.answers import Columns, Wanted, answer_columns, blank_columns
from edgeelm.scoring.device import DeviceModel
from edgeelm.training.prepare.recordings import count_beyond, count_faint
from edgeelm.training.summary import without_rows

Decision = dict[str, Any]
STATE_MEMBER = "state.json"
# Machines whose monitors are kept, so that garbled names cannot fill the memory. Only in a table do many take turns.
MOST_MACHINES = {"table": 1000, "recording": 2}
REST_SAMPLES = 64  # over which the rest level is averaged, as in the example application in C


class StreamState(Part, kind="stream_state"):
    """What a stream needs to go on after a restart.

    `learned` is a blank detector with all that it has learned since. `evidence` has each machine's name and monitor,
    the present one last. `held` are the samples of the unfinished window, which starts at sample `start`, and `context`
    are the latest slow readings.
    """

    network_id: str
    learned: Model | None
    evidence: tuple[tuple[str, Evidence], ...]
    n_samples: Annotated[int, Range(0, 2**62 - 1)] = 0
    start: Annotated[int, Range(0, 2**62 - 1)] = 0
    held: Annotated[Floats, Shape("samples", "channels")] = empty(0, 0)
    context: Annotated[Floats, WITH_GAPS] = empty(0)


class Stream:
    """A model at work on one machine's samples: it cuts windows, predicts, and runs the monitor.

    Parameters
    ----------
    model : Model or path
        A model, a model file, or an exported ONNX file.
    learn : bool
        Lets a blank detector learn the first samples as healthy. Once it is ready, it only watches.
    hop : int, optional
        The samples from one window's start to the next one's. By default it is that of training.
    trigger : float, optional
        For a model of clips, how far a channel must leave its rest level to start one. Without it, each clip ends
        with `gap`.
    precision : "float32" or "int", optional
        The arithmetic. By default it is the one that the model was sized for. An ONNX file has only float32.
    monitor : dict, optional
        Settings of the monitor to override, as in `with_monitor`.
    proba, explain, interval : optional
        Add the keys that the flags of `predict` add.

    Examples
    --------
    >>> stream = Stream("watcher.elm")
    >>> [each["level"] for each in stream.push([[50.0, 2.0], [95.0, 2.0]])]
    ['normal', 'alarm']
    >>> stream.save("watcher.state")
    >>> Stream("watcher.elm").restore("watcher.state").level
    'alarm'
    """

    def __init__(
        self,
        model: Model | PathLike,
        *,
        learn: bool = False,
        hop: int | None = None,
        trigger: float | None = None,
        precision: str | None = None,
        monitor: Mapping[str, float] | None = None,
        proba: bool = False,
        explain: bool = False,
        interval: float | None = None,
    ) -> None:
        model = model if isinstance(model, Model) else open_model(model)
        if isinstance(model, GraphModel) and precision == "int":
            raise UsageError("An ONNX file computes in float32. For --precision int, run the .elm file.")
        if learn and not (model.is_blank and has_monitor(model)):
            raise UsageError(
                "--learn is for the .elm file of a detector that is not ready. Make one with edgeelm blank."
            )
        self._wanted, self._settings = Wanted(proba, explain, interval), dict(monitor or {})
        self._wanted.check(model)
        inputs = model.inputs
        check_hop(model, hop)
        if trigger is not None and not (inputs.clips and trigger > 0):
            raise UsageError("--trigger takes a level above 0, and is for a model that was trained with --clips.")
        self._cutter = ClipCutter(inputs.window, trigger) if inputs.clips else Cutter(inputs.window, hop or inputs.hop)
        self._precision, self._may_learn, self._began_blank = chosen_precision(model, precision), learn, model.is_blank
        self._network_id = model.graph.manifest.network_id if isinstance(model, GraphModel) else network_id(model)
        self._stretch, self._has_warned = 0, False
        self.n_samples, self.machine = 0, ""
        self.context = np.full(len(inputs.context), np.nan)  # the latest readings
        if inputs.shaft:
            self.context[0] = flags_of(model).constant_speed or np.nan
        self._has_context = not np.isnan(self.context).any()  # or it has been given, if only as NaN
        self._take(model)

    @property
    def hop(self) -> int:
        """The samples from one window's start to the next one's."""
        return self._cutter.hop

    @property
    def level(self) -> str | None:
        """A detector's present level: normal, warning or alarm. None for any other model."""
        return self._steady.level if self._steady else None

    @property
    def levels(self) -> dict[str, str | None]:
        """The `level` of each machine that has a monitor, by the name that `switch` was given."""
        return {machine: steady.level for machine, steady in self._monitors.items()}

    @property
    def _steady(self) -> Steady | None:
        return self._monitors.get(self.machine)

    def push(self, samples: Any, context: Any = None) -> list[Decision]:
        """Take the next samples, as [samples, channels], and return the decisions that they complete.

        A decision is a dictionary with the columns of `predict --steady`, and None for an empty cell. Its `start`
        counts the samples before its window. A sample with NaN or infinity is a gap, unless training filled such in.

        `context` has the model's slow readings, with the speed first: once for all these samples, or for each. A
        reading holds until the next, and NaN stands for no new one. No window is answered until each has had one.
        """
        self.require_ready()
        values = self._as_samples(samples)
        readings = self._latest_context(context, len(values))
        if not len(values):
            return []
        is_gap = unusable(self.model, values)
        stretches = self._stretch + np.cumsum(is_gap)
        decisions = []
        for part in parts([(values, np.where(is_gap, np.nan, stretches), readings)]):
            decisions += self._decide(self._cutter.add(part._replace(start=self.n_samples + part.start)))
        self._stretch, self.n_samples = int(stretches[-1]), self.n_samples + len(values)
        return decisions + self.gap() if is_gap[-1] else decisions

    def gap(self) -> list[Decision]:
        """Say that samples were lost here, so that no window spans them. The monitor keeps its evidence.

        A gap also ends a clip, whose decision it returns.
        """
        self._stretch += 1
        return self._decide(self._cutter.finish())

    def switch(self, machine: str) -> list[Decision]:
        """Take the next samples as those of this machine, whose monitor has its own evidence. It is a `gap` too."""
        decisions = self.gap()
        if steady := self._steady:
            if machine not in self._monitors:
                self._monitors[machine] = copy(steady)
                self._monitors[machine].reset()
            self._monitors[machine] = self._monitors.pop(machine)  # so the first has been silent for longest
            if len(self._monitors) > MOST_MACHINES[self.model.inputs.source]:
                del self._monitors[next(iter(self._monitors))]
        self.machine = machine
        return decisions

    def reset(self) -> None:
        """Forget the monitor's evidence, as before the samples of another machine. What was learned stays."""
        if self._steady:
            self._steady.reset()

    def require_ready(self) -> None:
        """Raise unless the model can answer, may learn, or has orders by which to name a cause."""
        if self.model.is_blank and not self._learner and not self.model.inputs.orders:
            raise EdgeElmError(
                f"This detector is not ready: it needs {rows_until_ready(self.model):,} more healthy examples. "
                "Add --learn while the machine runs well, and --state FILE to keep what it learns."
            )

    def save(self, path: PathLike, samples: bool = True) -> None:
        """Write the monitor's evidence and what was learned. A power cut leaves the old file or the new one, whole.

        The file also holds the samples of the unfinished window, so that `restore` goes on exactly. Without `samples`
        it holds no reading, and `restore` starts a new window.
        """
        learned = without_rows(self._learned) if self._began_blank else None
        evidence = tuple((name, steady.evidence(with_last_row=samples)) for name, steady in self._monitors.items())
        state = StreamState(self._network_id, learned, evidence)
        if samples:
            cutter, is_unbroken = self._cutter, self._cutter.stretch == self._stretch
            start, held = (cutter.start, cutter.held) if is_unbroken else (self.n_samples, state.held)
            state = StreamState(self._network_id, learned, evidence, self.n_samples, start, held, self.context)
        write_file(path, packed(state, STATE_MEMBER))

    def restore(self, path: PathLike) -> "Stream":
        """Go on from a file that `save` wrote for the same model, and return this stream."""
        way_out = "Name another file with --state, or delete this one to start afresh."
        with opened(path, "state file", way_out) as archive:
            state = unpacked(archive, STATE_MEMBER, StreamState)
        if state.network_id != self._network_id or (state.learned is not None) != self._began_blank:
            raise EdgeElmError(f"{path} holds the state of another model. {way_out}")
        inputs, learned = self.model.inputs, state.learned
        fits = not len(state.held) or (state.held.shape[1] == len(inputs.columns) and len(state.held) < inputs.window)
        if not fits or (learned and (learned.task, learned.n_inputs) != (self.model.task, inputs.size)):
            raise EdgeElmError(f"{path}: this state file is damaged, as it does not fit the model. {way_out}")
        self._cutter.held = self._cutter.held[:0]
        self._take(learned or self._learned)
        for machine, evidence in state.evidence:
            self.switch(machine)
            if self._steady and not self._steady.resume(evidence):
                raise EdgeElmError(f"{path}: its evidence does not fit the model's monitor. {way_out}")
        if len(state.context) and state.context.shape == self.context.shape:
            self.context, self._has_context = state.context.copy(), True
        self.n_samples, self._stretch = state.n_samples, self._stretch + 1
        if len(state.held) or state.start > state.n_samples:
            self._cutter.stretch, self._cutter.start = self._stretch, state.start
            self._cutter.held = state.held.reshape(-1, len(inputs.columns))
        return self

    def _take(self, model: Model) -> None:
        """Go on with this model: learn while it is blank, and otherwise watch with a fresh monitor."""
        self._learned, self.model = model, with_monitor(model, **self._settings)
        self._learner: DetectorLearner | None = None
        self._monitors: dict[str, Steady] = {}
        if model.is_blank:
            self._blank = on_counts(model) if learns_from_counts(model, self._precision) else model
            self._learner = DetectorLearner(self._blank) if self._may_learn else None
        else:
            self._running = DeviceModel(self.model, self._precision)
            if has_monitor(model):
                self._monitors[self.machine] = Steady(self._running.integer or self._running.model)

    def _as_samples(self, samples: Any) -> Floats:
        inputs = self.model.inputs
        n_channels, shape = len(inputs.columns), np.shape(samples)
        if len(shape) < 2 and (n_channels == 1 or shape in ((0,), (n_channels,))):
            samples = np.reshape(np.array(samples, dtype=object), (-1, n_channels))
        elif len(shape) != 2 or (shape[1] != n_channels and not hasattr(samples, "columns")):
            raise EdgeElmError(f"The model takes samples of {n_channels} values each, but these have shape {shape}.")
        return Inputs(inputs.columns).to_rows(samples)

    def _latest_context(self, context: Any, n_samples: int) -> Floats:
        """Take new readings of the context, and return the latest ones at each of the samples."""
        count, names = len(self.context), ", ".join(column.name for column in self.model.inputs.context)
        if context is None and (self._has_context or not n_samples):
            return np.broadcast_to(self.context, (n_samples, count))
        if context is None or not count or np.size(context) not in (count, count * n_samples):
            wanted = f"its context ({names}), once or for each sample" if count else "no context"
            raise EdgeElmError(f"The model takes {wanted}. Mend the second argument of push.")
        readings = np.reshape(context, (-1, count)).astype(np.float64)
        held = held_readings(self.context, np.where(np.abs(readings) <= FLOAT32_MAX, readings, np.nan).T).T
        self.context, self._has_context = held[-1].copy(), True
        return held[1:] if len(held) == n_samples + 1 else np.broadcast_to(self.context, (n_samples, count))

    def _decide(self, found: Iterable[Windows]) -> list[Decision]:
        decisions = []
        for windows in found:
            has_context = ~np.isnan(windows.extra).any(axis=1)
            x, starts = np.hstack([windows.x, windows.extra])[has_context], windows.starts[has_context]
            with np.errstate(over="ignore", invalid="ignore"):  # a garbled number may be vast
                while self.model.is_blank and len(x):  # one by one, so that it is ready at the same one in any chunks
                    decisions.append(self._answer_while_blank(x[:1], starts[:1]))
                    x, starts = x[1:], starts[1:]
                if len(x):
                    decisions += _rows_of(self._answer(x, starts))
        return decisions

    def _answer(self, x: Floats, starts: Ints) -> Columns:
        if self.model.inputs.clips:
            self.reset()  # a clip is a whole event, with no past
        assessment = self._steady.assess(x) if self._steady else None
        running = self._running
        columns = answer_columns(running, x, assessment, {"start": starts}, self._wanted)
        if not self._has_warned and (running.n_outside or running.n_saturated):
            self._has_warned = True
            running.warn_of_doubtful_rows(extrapolate=True)
        return columns

    def _answer_while_blank(self, x: Floats, starts: Ints) -> Decision:
        """Learn one window if that is allowed, and return how far learning has come."""
        columns = blank_columns(self._blank, x, {"start": starts})
        if learns_from_counts(self.model, self._precision):
            self._warn_of_other_gain(x)
        left_out = self._learn(self._learner, x) if self._learner else None
        return _rows_of(columns)[0] | {"needs": rows_until_ready(self._learned), "left_out": left_out}

    def _warn_of_other_gain(self, x: Floats) -> None:
        scale = count_scale_of(self.model)
        if not self._has_warned and (count_faint(scale, x) or count_beyond(scale, x)):
            self._has_warned = True
            warn(
                "As counts, a window varies by less than one, or reaches beyond int16. Unless the machine stands, send "
                "the sensor's counts, or make the model again with its --counts-per-unit and start afresh."
            )

    def _learn(self, learner: DetectorLearner, x: Floats) -> str | None:
        """Learn one window, and return why it was left out, if it was."""
        try:
            learner.learn(x, x[:, :0])
        except WildValueError:
            return "outlier"
        self._learned = learner.model()
        if learns_from_counts(self.model, self._precision):  # no file holds the stage that computes from counts
            self._learned = replace(self._learned, stages=(self.model.stages[0], *self._learned.stages[1:]))
        if not self._learned.is_blank:
            self._take(without_rows(self._learned))  # the very model that a restart would find
        return learner.left_out[0].cause if learner.left_out else None


def unusable(model: Model, samples: Floats) -> Mask:
    """Mark the samples that cannot go into a window. Only a table's empty cells can be filled in."""
    refused = model.refused(samples) if model.inputs.source == "table" else ~(np.abs(samples) <= FLOAT32_MAX)
    return np.count_nonzero(refused, axis=1) > 0


class ClipCutter(Cutter):
    """A cutter that takes one clip from the start of each stretch, as `predict` does.

    With a `trigger`, it starts a clip whenever a channel leaves its rest level by more than that.
    """

    def __init__(self, window: int, trigger: float | None) -> None:
        super().__init__(window, window)
        self.trigger = trigger
        self._rest: Floats | None = None
        self._extra = np.zeros((1, 0))  # what went with the latest sample of the clip

    def add(self, part: StretchPart) -> Iterator[Windows]:
        if part.stretch != self.stretch:
            yield from self.finish()
            self.stretch, self.start, self.held, self._rest = part.stretch, part.start, part.samples[:0], None
            is_collecting = self.trigger is None
        else:
            is_collecting = len(self.held) > 0
        done = 0
        while done < len(part.samples):
            if not is_collecting:
                done += self._quiet_samples(part.samples[done:])
                self.start = part.start + done
            new = part.samples[done : done + self.window - len(self.held)]
            self.held, done, is_collecting = np.concatenate([self.held, new]), done + len(new), False
            self._extra = part.extra[done - 1 : done]
            if len(self.held) == self.window:
                yield from self.finish()

    def finish(self) -> Iterator[Windows]:
        if len(self.held):
            x, self.held = padded(self.held, self.window), self.held[:0]
            yield Windows(x, self._extra, self.stretch, np.array([self.start]))

    def _quiet_samples(self, samples: Floats) -> int:
        """Return how many of the samples come before the next clip."""
        if self.trigger is None:
            return len(samples)
        for count, sample in enumerate(samples):
            rest = sample if self._rest is None else self._rest
            self._rest = rest + (sample - rest) / REST_SAMPLES
            if np.abs(sample - rest).max() > self.trigger:
                return count
        return len(samples)


def _rows_of(columns: Columns) -> list[Decision]:
    """Return a dictionary of plain Python values for each row of the columns."""
    cells = [each.tolist() if isinstance(each, np.ndarray) else each for each in columns.values()]
    rows = zip(*cells, strict=True)
    return [{name: None if cell == "" else cell for name, cell in zip(columns, row, strict=True)} for row in rows]
