"""What an update did to a model: its score on the new rows beforehand, and on its examples of earlier data."""

from dataclasses import dataclass

import numpy as np

from edgeelm.ir import Classify, Detect, Floats, Forecast, Model
from edgeelm.ir.learning_start import rows_until_ready
from edgeelm.ir.model import learning_of
from edgeelm.scoring.score import Score, score
from edgeelm.wording import percent

WORSE = 1.5  # times the error, from which a model is much worse
NOTABLE = {"accuracy": 0.1, "rmse_sigma": 0.05}  # and by at least this
DULLED = 4  # the rise of a threshold that drift alone seldom explains
TEST_FAULT = 8.0  # deviations by which one feature of a detector's example is moved


class RunningScore:
    """A model's score on rows as they pass."""

    def __init__(self, model: Model) -> None:
        self.model, self._sum, self._rows = model, 0.0, 0
        self._latest: Score | None = None

    def add(self, x: Floats, y: Floats) -> None:
        model, head = self.model, self.model.head
        with np.errstate(all="ignore"):
            if isinstance(head, Forecast) and head.recursive:  # which is taught one step
                self._latest = score(head, model.network(model.features(x))[:, :1], y[:, :1])
            else:
                self._latest = score(head, model.outputs(x), y)
        self._sum, self._rows = self._sum + len(x) * self._latest.value**self._power, self._rows + len(x)

    @property
    def total(self) -> Score | None:
        return self._latest and Score(self._latest.metric, (self._sum / self._rows) ** (1 / self._power))

    @property
    def _power(self) -> int:
        return 1 if isinstance(self.model.head, Classify | Detect) else 2


@dataclass(frozen=True)
class Effect:
    """`harm` says how the model became much worse, if it did."""

    on_new_rows: Score | None
    kept_before: Score
    kept_after: Score
    harm: str
    generated: bool  # whether the examples are, so that only the change in their score means anything

    @classmethod
    def of(cls, before: Model, after: Model, on_new_rows: Score | None) -> "Effect | None":
        """None for a detector that had nothing to judge with."""
        if not learning_of(before).ready:
            return None
        examples, y = before.examples, before.examples.y
        head = after.head if isinstance(after.head, Detect) else before.head
        was, now = score(before.head, before.example_outputs(), y), score(head, after.example_outputs(examples), y)
        if isinstance(head, Detect):  # a new normal rightly alarms on the old one; the harm is to grow dull
            return cls(on_new_rows, was, now, _dullness(before, after), not before.keeps_real_rows)
        error, loss = 1 - was.value if was.metric == "accuracy" else was.value, now.behind(was)
        worse = loss > max((WORSE - 1) * error, NOTABLE[was.metric])
        harm = f"on {examples_in_words(not before.keeps_real_rows)}, {was} became {now.figure}" if worse else ""
        return cls(on_new_rows, was, now, harm, not before.keeps_real_rows)


def examples_in_words(generated: bool) -> str:
    return "generated examples like its earlier data" if generated else "the kept examples"


def harm(stored: Model, after: Model, effect: Effect | None) -> str:
    """How `after` is much worse than the model that it replaces, which may have been started afresh; or empty."""
    if learning_of(stored).ready and not learning_of(after).ready:
        return f"it detects nothing, and needs {rows_until_ready(after):,} more healthy examples to be ready again"
    return effect.harm if effect else ""


def _dullness(before: Model, after: Model) -> str:
    assert isinstance(before.head, Detect) and isinstance(after.head, Detect)
    was, now = _caught(before), _caught(after)
    if was > 0.5 and now < was / 2:
        return f"it finds {percent(now)} of simulated faults of {TEST_FAULT:g} deviations, and found {percent(was)}"
    rise = after.head.threshold / before.head.threshold
    if rise > DULLED:
        return f"its threshold is {rise:.3g} times as high, so it will miss more. The rows may have held faults"
    return ""


def _caught(model: Model) -> float:
    assert isinstance(model.head, Detect)
    features = model.example_features().copy()
    features[np.arange(len(features)), np.arange(len(features)) % features.shape[1]] += TEST_FAULT
    return float(np.mean((model.network(features) - features) ** 2 @ model.head.weight > model.head.threshold))
