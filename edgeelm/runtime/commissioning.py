"""Detectors that learn on site: their scaling first, then their normal, their threshold and their monitor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from edgeelm.errors import UsageError
from edgeelm.features.integer import as_sensed
from edgeelm.model import Dense, Detect, Examples, Floats, Label, Model, Standardize
from edgeelm.model.learning import GUARDED_AFTER, LARGEST, MAX_SLACK, Gate, ScoreHistogram
from edgeelm.model.model import learning_of
from edgeelm.model.part import float32
from edgeelm.model.sensors import STOPPED, Extent, WindowSensors, measure, run_lengths
from edgeelm.runtime.learner import Learner, LeftOut, WildValueError
from edgeelm.runtime.learning_start import NEVER, empty_site, gate_of, scores_needed_on_site
from edgeelm.runtime.monitor_learning import (
    STARTED_AFTER,
    is_starting,
    unlearned,
    with_features,
    with_runs,
    with_window,
)
from edgeelm.runtime.steady import has_monitor, monitor_of

KEPT_FACTS = ("edgeelm", "seed", "steps", "columns", "targets", "reader", "reading", "budget", "precision")


def afresh(model: Model, blank: bool = False) -> Model:
    """Return a learnable detector with its features and neurons, and nothing that it was trained on or has learned."""
    learning, head = learning_of(model), model.head
    if not isinstance(head, Detect):
        raise UsageError(f"Only a detector can start afresh, and this model's task is {model.task}.")
    site, gate = empty_site(model, blank), gate_of(model)
    scores = ScoreHistogram.empty(head, learning.forgetting)
    if learning.scores and not learning.ready:
        scores = replace(scores, lowest=learning.scores.lowest)
    learning = replace(
        learning,
        root=np.diag(np.sqrt(site.needed * np.r_[1, np.full(model.n_hidden, learning.penalty)])),
        slack=MAX_SLACK,  # the floor is that of rows that it no longer has
        rows=0,
        turn=0,
        standstill=None,
        scores=replace(scores, needed=scores_needed_on_site(model)),
        gate=Gate(gate.feature_limit, gate.target_limit, gate.middle, gate.watched, gate.patience),
        site=site,
    )
    return replace(without_training(model), head=replace(head, threshold=NEVER), learning=learning)


def without_training(model: Model) -> Model:
    """Return the model without its record and its monitor's limits, which no longer hold once it starts afresh."""
    training = {key: value for key, value in model.training.items() if key in KEPT_FACTS}
    training["ranges"] = dict.fromkeys(("low", "high"), [0.0] * len(model.inputs.all_columns))  # none are known
    return replace(model, training=training, monitor=unlearned(monitor_of(model)) if has_monitor(model) else None)


def rescaled(model: Model, scaling: Standardize) -> Model:
    """Return the model with its features scaled once more, and a read-out of zeros."""
    *front, last = model.front
    assert isinstance(last, Standardize)
    shift = np.divide(scaling.mean, last.scale, out=np.zeros(last.n_in), where=last.scale != 0)
    both = Standardize(float32(last.mean + shift), float32(last.scale * scaling.scale))
    zeros = Dense(np.zeros_like(model.readout.weights), np.zeros(last.n_in))
    return replace(model, stages=(*front, both, model.hidden, model.activation, zeros))


class ScalingLearner:
    """A learner that first measures the scaling. `learn` returns a `Learner` once that is done."""

    def __init__(self, model: Model) -> None:
        self.start, self.left_out = model, list[LeftOut]()

    def learn(
        self, x: Floats, y: Floats, weight: Floats | None = None, labels: Sequence[Label] = ()
    ) -> "ScalingLearner | Learner":
        model, learning = self.start, learning_of(self.start)
        site, gate, rows, left_out = learning.site, gate_of(model), learning.rows, []
        assert site
        done = 0
        while done < len(x) and site.rows < site.needed:
            features, done = model.features(x[done : done + 1])[0], done + 1
            if not (np.abs(features) <= LARGEST).all():
                raise WildValueError(done - 1, model.feature_names()[np.abs(features).argmax()])
            distances = np.abs(features - site.mean) * site.gain if site.rows >= GUARDED_AFTER else np.zeros(1)
            gate, outlier = gate.admitting(distances.max(keepdims=True) / gate.feature_limit, np.zeros(1, dtype=bool))
            if outlier[0]:
                left_out.append(LeftOut("outlier", done - 1, 1, model.feature_names()[distances.argmax()]))
                continue
            rows += 1
            if not site.rows or (features != site.previous).any():
                site = site.adding(features)
        learning = replace(learning, site=site, gate=gate, rows=rows)
        learner: ScalingLearner | Learner = ScalingLearner(replace(model, learning=learning))
        if site.rows == site.needed:
            latest = Examples(float32(x[done - 1 : done]), y[:1, :0])
            training = {key: value for key, value in model.training.items() if key != "ranges"}
            model = replace(model, examples=latest, training=training, learning=replace(learning, site=None))
            try:
                learner = Learner(rescaled(model, Standardize(site.mean, site.gain))).learn(x[done:], y[done:])
            except WildValueError as error:
                raise WildValueError(done + error.row, error.args[1]) from None
        learner.left_out = left_out + [each.after(done) for each in learner.left_out]
        return learner

    def outputs(self, x: Floats) -> Floats:
        return np.zeros((len(x), 1))

    def model(self) -> Model:
        return self.start


class DetectorLearner:
    """A learner for a detector that has a monitor: the reference for `elm_learn_watched`.

    The monitor sees each row first. It keeps stops and faulty sensors from being learned, and learns its own limits.
    """

    def __init__(self, model: Model) -> None:
        self.learner: ScalingLearner | Learner = ScalingLearner(model) if learning_of(model).site else Learner(model)
        self.monitor, self.inputs, self.forgetting = monitor_of(model), model.inputs, learning_of(model).forgetting
        self.first_stage = model.stages[0]
        self.left_out: list[LeftOut] = []  # of the latest call
        self._last, self._runs = np.zeros(model.n_inputs), np.zeros(model.n_inputs, dtype=np.int64)

    def learn(
        self, x: Floats, y: Floats, weight: Floats | None = None, labels: Sequence[Label] = ()
    ) -> "DetectorLearner":
        """Learn healthy rows, in order of time."""
        self.left_out = []
        if isinstance(self.monitor.working, WindowSensors):
            self._learn_windows(as_sensed(self.first_stage, x), self.monitor.working)
        elif len(x):
            self._learn_rows(x, list(range(len(x))))
            runs = run_lengths(x, self._last, self._runs)
            self._last, self._runs, self.monitor = x[-1].copy(), runs[-1], with_runs(self.monitor, runs)
        self.left_out.sort(key=lambda each: each.first)
        return self

    def outputs(self, x: Floats) -> Floats:
        return self.learner.outputs(x)

    def model(self) -> Model:
        return replace(self.learner.model(), monitor=self.monitor)

    def _learn_windows(self, x: Floats, sensors: WindowSensors) -> None:
        extents = measure(self.inputs.samples_of(x), len(sensors), sensors.end)
        admitted: list[int] = []
        for row in range(len(x)):
            window = extents.of_window(row)
            if refusal := self._refusal(window):
                self.left_out.append(LeftOut(refusal[0], row, 1, self.inputs.columns[refusal[1]].name))
                continue
            if not is_starting(self.monitor, window):
                self.monitor = replace(self.monitor, louder=0)
            elif self.monitor.louder < STARTED_AFTER:
                self.monitor = replace(self.monitor, louder=self.monitor.louder + 1)
                self.left_out.append(LeftOut("outlier", row, 1, self.inputs.columns[0].name))
                continue
            else:
                self._learn_rows(x, admitted)
                admitted = []
                self._start_afresh_unless_ready()
            admitted.append(row)
            self.monitor = with_window(self.monitor, window, self.inputs.window, self.forgetting)
        self._learn_rows(x, admitted)

    def _refusal(self, window: Extent) -> tuple[Literal["stopped", "stuck"], int] | None:
        """Return why one window must not be learned and the channel to blame, or None."""
        monitor, sensors = self.monitor, self.monitor.working
        assert isinstance(sensors, WindowSensors)
        check = sensors.judge(window, 0 * window.pile)
        status = int(check.status[0]) * monitor.sensors
        if status == STOPPED:
            return "stopped", 0
        if not window.range.any() or (status and monitor.is_settled):
            return "stuck", max(0, int(check.channel[0]))
        return None

    def _start_afresh_unless_ready(self) -> None:
        """Drop what was learned so far, as it came from a machine that had not started."""
        model = self.model()
        if not learning_of(model).ready:
            fresh = afresh(model)
            self.learner, self.monitor = ScalingLearner(fresh), monitor_of(fresh)

    def _learn_rows(self, x: Floats, rows: list[int]) -> None:
        """Teach these rows of `x` to the network, and those that it accepts to the monitor's range."""
        if not rows:
            return
        try:
            self.learner = self.learner.learn(x[rows], x[rows, :0])
        except WildValueError as error:
            raise WildValueError(rows[error.row], error.args[1]) from None
        self.left_out += [each._replace(first=rows[each.first]) for each in self.learner.left_out]
        if isinstance(self.learner, Learner):
            self.monitor = with_features(self.monitor, self.learner.accepted, self.forgetting)
