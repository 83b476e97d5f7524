"""A model: an input description, a straight chain of stages, and a head."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.files import PathLike, write_file
from edgeelm.model.examples import Examples
from edgeelm.model.file import MODEL_MEMBER, packed
from edgeelm.model.heads import Classify, Detect, Forecast, Head, Regress
from edgeelm.model.inputs import Inputs
from edgeelm.model.intervals import Intervals
from edgeelm.model.learning import Learning
from edgeelm.model.monitor import Monitor
from edgeelm.model.part import FLOAT32_MAX, Floats, Part
from edgeelm.model.record import misshapen
from edgeelm.model.stages import Activation, Dense, Encode, Stage

BLOCK_VALUES = 1 << 18  # values of the widest stage that are held at a time


class Model(Part, kind="model"):
    """A trained model. It never changes, and every export is checked against its answers in float64.

    `train`, `load` and an estimator's `to_model` make one.

    Parameters
    ----------
    inputs : Inputs
        The columns that it takes, and the window if it has one.
    stages : tuple of Stage
        Any number of front stages, and then the ELM: Dense (W, b), Activation, Dense (β, intercept).
    head : Head
        What the network's outputs mean.
    examples : Examples
        Rows on which its exports are checked.
    training : dict
        Plain JSON about how it was made and how it scored. No prediction depends on it.
    learning : Learning, optional
        Set if the read-out can go on learning.
    monitor, intervals : optional
        What training found out for service, if it held rows out.
    monitored : bool
        Whether firmware decides through the monitor.

    Examples
    --------
    >>> load("pump.elm").predict([[50.0, 2.0], [58.0, 4.0]]).tolist()
    ['ok', 'worn']
    """

    inputs: Inputs
    stages: tuple[Stage, ...]
    head: Head
    examples: Examples
    training: Mapping[str, Any] = field(default_factory=dict)
    learning: Learning | None = None
    monitor: Monitor | None = None
    intervals: Intervals | None = None
    monitored: bool = True

    def check(self) -> None:
        ending = [type(stage) for stage in self.stages[-3:]]
        self.require(ending == [Dense, Activation, Dense], "it must end in Dense, Activation, Dense")
        self.require(not any(isinstance(stage, Encode) for stage in self.stages[1:]), "Encode can only come first")
        widths = [self.n_inputs, *(stage.n_out for stage in self.stages)]
        expected = [*(stage.n_in for stage in self.stages), self.head.network_width(self.inputs, self.hidden.n_in)]
        self.require(widths == expected, f"its stages give {widths} values where {expected} are expected")
        self.require(self.examples.x.shape[1] == self.n_inputs, "its examples must be input rows")
        self.require(self.examples.features.shape[1] in (0, self.hidden.n_in), "its examples must fit its features")
        wrong = misshapen(self.training)
        self.require(not wrong, f"its training record has unreadable entries: {', '.join(wrong)}")
        if self.monitor:
            fits = self.monitor.fits(self.inputs, self.hidden.n_in, isinstance(self.head, Classify))
            self.require(fits and isinstance(self.head, Classify | Detect), "its monitor must fit it")
        if self.intervals:
            fits = self.intervals.half_width.shape[1] == self.n_outputs
            self.require(fits and isinstance(self.head, Regress | Forecast), "its intervals must fit its outputs")
        if self.learning:
            self._check_learning(self.learning)

    def _check_learning(self, learning: Learning) -> None:
        n_features, n_targets = self.hidden.n_in, self.readout.n_out
        sizes = (len(learning.root) - 1, len(learning.unit))
        self.require(sizes == self.readout.weights.shape, "its learning must fit its read-out")
        self.require(isinstance(self.head, Classify) or not learning.spare_classes, "it has no classes")
        self.require(not learning.site or len(learning.site.least) == n_features, "its scaling must fit its features")
        if gate := learning.gate:
            fits = len(gate.middle) <= (0 if isinstance(self.head, Classify | Detect) else n_targets)
            self.require(fits and np.all(gate.watched < n_features + len(gate.middle)), "its gate must fit its rows")
        if still := learning.standstill:
            fits = (len(still.features), len(still.targets)) == (n_features, n_targets)
            self.require(fits, "its standstill must fit its network")
        if rows := learning.warm_up:
            fits = (rows.x.shape[1], rows.y.shape[1]) == (n_features, self.examples.y.shape[1])
            self.require(fits and self.task in ("classify", "regress"), "its warm-up must hold its rows")

    @property
    def front(self) -> tuple[Stage, ...]:
        return self.stages[:-3]

    @property
    def hidden(self) -> Dense:
        return cast(Dense, self.stages[-3])

    @property
    def activation(self) -> Activation:
        return cast(Activation, self.stages[-2])

    @property
    def readout(self) -> Dense:
        return cast(Dense, self.stages[-1])

    @property
    def task(self) -> str:
        return self.head.task

    @property
    def n_inputs(self) -> int:
        return self.inputs.size

    @property
    def n_hidden(self) -> int:
        return self.hidden.n_out

    @property
    def n_outputs(self) -> int:
        return self.head.n_outputs

    @property
    def is_blank(self) -> bool:
        """Whether it is a detector that has yet to learn enough on site to judge."""
        return self.learning is not None and not self.learning.ready

    @property
    def is_one_matrix(self) -> bool:
        """Whether the network is linear and fixed, and each output reads one neuron: its own, or the only one."""
        if self.learning or any(name != "linear" for name, _ in self.activation.runs):
            return False
        beta = self.readout.weights
        return self.n_hidden == 1 or np.array_equal(beta != 0, np.eye(self.n_hidden))

    @property
    def n_parameters(self) -> int:
        return sum(layer.weights.size + layer.bias.size for layer in (self.hidden, self.readout))

    @property
    def gaps_allowed(self) -> NDArray[np.bool_]:
        """For each input, whether NaN is filled in. It is only where the training rows had gaps."""
        first = self.stages[0]
        return ~np.isnan(first.fill) if isinstance(first, Encode) else np.zeros(self.n_inputs, dtype=bool)

    def feature_names(self) -> list[str]:
        """Return the name of each value that the hidden layer sees."""
        names = self.inputs.names()
        for stage in self.front:
            names = stage.names(names)
        return names

    def features(self, rows: Floats) -> Floats:
        """Return what the hidden layer sees, for rows that are already checked."""
        for stage in self.front:
            rows = stage.apply(rows)
        return rows

    def neurons(self, features: Floats) -> Floats:
        return self.activation.overwrite(self.hidden.apply(features))

    def network(self, features: Floats) -> Floats:
        return self.readout.apply(self.neurons(features))

    @property
    def keeps_real_rows(self) -> bool:
        """Whether the examples are rows that it has learned from, so that a score on them means something."""
        # Older releases did not mark the placeholders of a detector that is commissioned on site.
        commissioned = "steps" in self.training and "rows" not in self.training
        return bool(self.examples.is_real.all()) and not commissioned

    def example_features(self, examples: Examples | None = None) -> Floats:
        """Return the features of the model's examples, or of those of a model with the same front stages."""
        examples = examples or self.examples
        return examples.features if examples.features.size else self.features(examples.x)

    def example_outputs(self, examples: Examples | None = None) -> Floats:
        """Return the outputs that belong to `example_features`."""
        examples = examples or self.examples
        if not examples.features.size:
            return self.outputs(examples.x)
        return self.head.from_features(self, examples.features)

    def refused(self, rows: Floats) -> NDArray[np.bool_]:
        """Return the values that every back end refuses: infinite in float32, or NaN where no gaps are allowed."""
        return ~(np.abs(rows) <= FLOAT32_MAX) & ~(np.isnan(rows) & self.gaps_allowed)

    def checked_rows(self, data: Any) -> Floats:
        """Return `data` as float64 rows, or an error that names the first value that cannot be used."""
        rows = self.inputs.to_rows(data)
        for block in self._blocks(len(rows)):
            self._checked_block(rows, block)
        return rows

    def outputs(self, data: Any) -> Floats:
        """Return the class scores, target values, forecasts or anomaly score of each row, in float64."""
        rows = self.inputs.as_given(data)
        outputs = np.empty((len(rows), self.n_outputs))
        for block in self._blocks(len(rows)):
            outputs[block] = self.head.run(self, self._checked_block(rows, block))
        return outputs

    def predict(self, data: Any) -> NDArray[Any]:
        """Return for each row its label, its target values, its forecast, or 1 for an anomaly and 0 otherwise."""
        return self.head.decide(self.outputs(data))

    def predict_proba(self, data: Any) -> Floats:
        """Return a classifier's probabilities, with a row for each input row and a column for each class."""
        if not isinstance(self.head, Classify):
            raise EdgeElmError(f"Only a classifier gives probabilities; this model's task is {self.task}.")
        return self.head.probabilities(self.outputs(data))

    def predict_interval(self, data: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Return the low and high ends around `predict`, between which the share `coverage` of held-out values lay."""
        low, high = intervals_of(self).around(self.outputs(data), coverage)
        return self.head.decide(low), self.head.decide(high)

    def frozen(self) -> "Model":
        """Return a model that gives the same predictions, without the means to go on learning."""
        return replace(self, learning=None)

    def save(self, path: PathLike) -> None:
        """Write the model file. It replaces any file at `path` only once it is wholly on disk."""
        write_file(path, packed(self, MODEL_MEMBER))
        if self.learning and self.learning.warm_up:
            rows = self.learning.warm_up
            warn(
                f"{path} holds all {len(rows.x):,} training rows, because the estimator needs them until its warm-up "
                f"of {rows.limit:,} is over. To hand the model on without them, save model.frozen()."
            )

    def _checked_block(self, rows: NDArray[Any], block: slice) -> Floats:
        values = rows[block].astype(np.float64, copy=False)
        if (refused := self.refused(values)).any():
            row, position = np.argwhere(refused)[0]
            value, name = values[row, position], self.inputs.names()[position]
            gap = np.isnan(value)
            cause = "NaN, and this input had no gaps in training" if gap else f"{value} is infinite in float32"
            raise EdgeElmError(f'row {block.start + row} (from 0), input "{name}": {cause}. Fix or drop the row.')
        return values

    def _blocks(self, n_rows: int) -> list[slice]:
        size = max(64, BLOCK_VALUES // max(stage.n_in for stage in self.stages))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def __repr__(self) -> str:
        return f"<Model: {self.task}, {self.n_inputs} inputs, {self.activation.describe()}, {self.n_outputs} outputs>"


def learning_of(model: Model) -> Learning:
    if model.learning is None:
        raise EdgeElmError("This model keeps nothing to learn from. Train it with: edgeelm train DATA --learnable")
    return model.learning


def intervals_of(model: Model) -> Intervals:
    if not isinstance(model.head, Regress | Forecast):
        raise UsageError(f"--interval is for regressors and forecasters, and this model's task is {model.task}.")
    if model.intervals is None:
        raise EdgeElmError("This model keeps no errors of held-out rows to give an interval from. Train it again.")
    return model.intervals
