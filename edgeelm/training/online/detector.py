"""A detector that learns together with its monitor: the reference for `elm_learn_watched`.

The monitor sees each row first. It keeps stops and faulty sensors from being learned, and learns its own limits.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from edgeelm.ir import Floats, Label, Model
from edgeelm.ir.model import learning_of
from edgeelm.ir.monitor_learning import STARTED_AFTER, is_starting, with_features, with_runs, with_window
from edgeelm.ir.sensors import STOPPED, Extent, WindowSensors, measure, run_lengths
from edgeelm.ir.steady import monitor_of
from edgeelm.training.online.commissioning import ScalingLearner, afresh
from edgeelm.training.online.learner import Learner, WildValueError
from edgeelm.training.online.left_out import LeftOut


class DetectorLearner:
    """Used like a `Learner`, for a detector that has a monitor."""

    def __init__(self, model: Model) -> None:
        self.learner: ScalingLearner | Learner = ScalingLearner(model) if learning_of(model).site else Learner(model)
        self.monitor, self.inputs, self.forgetting = monitor_of(model), model.inputs, learning_of(model).forgetting
        self.left_out: list[LeftOut] = []  # of the latest call
        self._last, self._runs = np.zeros(model.n_inputs), np.zeros(model.n_inputs, dtype=np.int64)

    def learn(
        self, x: Floats, y: Floats, weight: Floats | None = None, labels: Sequence[Label] = ()
    ) -> "DetectorLearner":
        """Learn healthy rows, in order of time."""
        self.left_out = []
        if isinstance(self.monitor.working, WindowSensors):
            self._learn_windows(x, self.monitor.working)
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
        extents = measure(x, len(sensors), sensors.end)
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
