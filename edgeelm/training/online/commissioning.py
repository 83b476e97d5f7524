"""Detectors that learn everything on site: their scaling first, and then their normal and threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeelm.errors import UsageError
from edgeelm.ir import Dense, Detect, Examples, Floats, Label, Model, Standardize
from edgeelm.ir.learning import MAX_SLACK
from edgeelm.ir.learning_gate import Gate
from edgeelm.ir.learning_site import GUARDED_AFTER, LARGEST
from edgeelm.ir.learning_start import NEVER, empty_site, gate_of, scores_needed_on_site
from edgeelm.ir.learning_threshold import ScoreHistogram
from edgeelm.ir.model import learning_of
from edgeelm.ir.monitor_learning import unlearned
from edgeelm.ir.part import float32
from edgeelm.ir.steady import has_monitor, monitor_of
from edgeelm.training.online.learner import Learner, WildValueError
from edgeelm.training.online.left_out import LeftOut

KEPT_FACTS = ("edgeelm", "seed", "steps", "columns", "targets", "reader", "reading", "budget")


def afresh(model: Model, blank: bool = False) -> Model:
    """A learnable detector with its features and neurons, and nothing of what it was trained on or has learned."""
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
    training["ranges"] = dict.fromkeys(("low", "high"), [0.0] * len(model.inputs.columns))  # none are known
    return replace(model, training=training, monitor=unlearned(monitor_of(model)) if has_monitor(model) else None)


def rescaled(model: Model, scaling: Standardize) -> Model:
    """With its features scaled once more, and a read-out of zeros."""
    *front, last = model.front
    assert isinstance(last, Standardize)
    shift = np.divide(scaling.mean, last.scale, out=np.zeros(last.n_in), where=last.scale != 0)
    both = Standardize(float32(last.mean + shift), float32(last.scale * scaling.scale))
    zeros = Dense(np.zeros_like(model.readout.weights), np.zeros(last.n_in))
    return replace(model, stages=(*front, both, model.hidden, model.activation, zeros))


class ScalingLearner:
    """Used like a `Learner`, which `learn` returns once the scaling is measured."""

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
