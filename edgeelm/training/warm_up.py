"""Learning from the very first row, when nothing is known about the inputs' scale.

The first rows are kept, and the model is fitted to all of them afresh whenever it is asked for. Once there are
`limit`, their mean and deviation become the scaling for good. So the result depends on the order of the rows and
not on how they were cut into chunks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from edgeelm import __version__, progress
from edgeelm.arrays import Moments
from edgeelm.dataset import Block, Dataset
from edgeelm.model import Activation, Classify, Dense, Floats, Inputs, Label, Model, Regress, Standardize
from edgeelm.model.learning import WarmUp
from edgeelm.model.model import learning_of
from edgeelm.model.part import float32
from edgeelm.runtime.commissioning import DetectorLearner, ScalingLearner
from edgeelm.runtime.learner import Learner, LeftOut, WildValueError
from edgeelm.runtime.recursive import ReadoutEstimate, with_ones
from edgeelm.runtime.steady import has_monitor
from edgeelm.solvers.layer import Network, random_layer
from edgeelm.training.learnable import Learnable
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.sampling import as_examples
from edgeelm.training.prepare.survey import survey
from edgeelm.training.prepare.wild_values import screened


@dataclass(frozen=True)
class WarmingLearner:
    """A learner that keeps its rows during the warm-up. `learn` returns a `Learner` once that is over."""

    inputs: Inputs
    hidden: Dense
    activation: Activation
    targets: tuple[str, ...]
    C: float
    learnable: Learnable
    limit: int
    kept: Block | None = None
    labels: tuple[Label, ...] = ()
    left_out: ClassVar[Sequence[LeftOut]] = ()  # the fit itself warns of wild rows

    @classmethod
    def blank(cls, inputs: Inputs, targets: tuple[str, ...], plan: Plan, limit: int) -> "WarmingLearner":
        """Return a learner with no rows, and the hidden layer that a `fast` batch fit draws for the same settings."""
        assert plan.activations and plan.width and plan.scale and plan.C and plan.learning
        layer = random_layer(inputs.size, plan.width, plan.activations, plan.scale, plan.seed)
        hidden, activation, _ = Network(layer, np.zeros((plan.width, 1)), np.zeros(1)).stages()
        return cls(inputs, hidden, activation, targets, plan.C, plan.learning, limit)

    def learn(
        self, x: Floats, y: Floats, weight: Floats | None = None, labels: Sequence[Label] = ()
    ) -> "WarmingLearner | Learner":
        room = self.limit - (len(self.kept.x) if self.kept else 0)
        first = Block(x[:room], y[:room], np.ones(len(x[:room])) if weight is None else weight[:room])
        parts = [self._renumbered(self.kept, labels), first] if self.kept else [first]
        warming = replace(self, kept=Block(*map(np.concatenate, zip(*parts, strict=True))), labels=tuple(labels))
        if len(x) < room:
            return warming
        try:
            learner = warming._fitted.learn(x[room:], y[room:], None if weight is None else weight[room:], labels)
        except WildValueError as error:
            raise WildValueError(room + error.row, error.args[1]) from None
        learner.left_out = [each.after(room) for each in learner.left_out]
        return learner

    def outputs(self, x: Floats) -> Floats:
        return self._fitted.outputs(x)

    def model(self) -> Model:
        return self._model

    @cached_property
    def _model(self) -> Model:
        assert self.kept and self.kept.weight is not None
        model, warm_up = self._fitted.model(), WarmUp(self.kept.x, self.kept.y, self.kept.weight, self.limit)
        return replace(model, learning=replace(learning_of(model), warm_up=warm_up))

    @cached_property
    def _fitted(self) -> Learner:
        """A learner that starts from the batch fit to the kept rows, less any wild ones."""
        assert self.kept
        dataset = Dataset(self.inputs, self.kept.x, self.kept.y, self.targets, self.labels, self.kept.weight)
        with progress.listening(None):
            rows, labels = screened(dataset, survey(dataset))[0].rows(slice(None)), self.labels
        inputs = Moments.of(rows.x, rows.weight)
        standardize = Standardize(float32(inputs.mean), float32(1 / _spread(inputs)))
        a = with_ones(self.activation.overwrite(self.hidden.apply(standardize.apply(rows.x))))
        y = (rows.y == np.arange(len(labels))).astype(np.float64) if labels else rows.y
        moments = Moments.of(y, rows.weight)
        estimate, sums = (ReadoutEstimate.blank(self.hidden.n_out, y.shape[1], C) for C in (self.C, np.inf))
        estimate.add(a, y - moments.mean, rows.weight)
        sums.take(a, rows.weight)
        stages = standardize, self.hidden, self.activation, Dense(estimate.theta[1:], estimate.theta[0] + moments.mean)
        head = Classify(labels, 1.0, self.targets[0]) if labels else Regress(self.targets, _spread(moments))
        steps = ["random layer", "least-squares read-out"]
        training = {"edgeelm": __version__, "rows": len(a), "steps": steps, "C": self.C}
        model = Model(self.inputs, stages, head, as_examples(rows), training)
        return Learner(self.learnable.with_root(model, sums.root, self.C), every_row=True)

    def _renumbered(self, rows: Block, labels: Sequence[Label]) -> Block:
        if tuple(labels) == self.labels:
            return rows
        return rows._replace(y=np.array([float(labels.index(label)) for label in self.labels])[rows.y.astype(int)])


def resume(model: Model, every_row: bool = False) -> WarmingLearner | ScalingLearner | DetectorLearner | Learner:
    """Return a learner that goes on exactly where the one that made `model` stopped. `Learner` explains `every_row`."""
    learning, head = learning_of(model), model.head
    rows = learning.warm_up
    if model.task == "anomaly" and has_monitor(model):
        return DetectorLearner(model)
    if rows is None:
        return ScalingLearner(model) if learning.site else Learner(model, every_row)
    model.require(isinstance(head, Classify | Regress) and model.training.get("C"), "its warm-up is incomplete")
    assert isinstance(head, Classify | Regress)
    targets, labels = ((head.target,), head.labels) if isinstance(head, Classify) else (head.targets, ())
    learnable, kept = Learnable(learning.forgetting, learning.spare_classes), Block(rows.x, rows.y, rows.weight)
    C = model.training["C"]
    return WarmingLearner(model.inputs, model.hidden, model.activation, targets, C, learnable, rows.limit, kept, labels)


def _spread(moments: Moments) -> Floats:
    """Return the unit of each column. One that was constant so far may yet move, and only its size hints how much."""
    return np.where(moments.varies, moments.deviation, np.maximum(np.abs(moments.mean), 1))
