"""Training a model that can go on learning."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from edgeelm.arrays import even_spans
from edgeelm.dataset import Block
from edgeelm.errors import UsageError
from edgeelm.model import Classify, Detect, Floats, Forecast, Model, Regress
from edgeelm.model.learning import MAX_SPARE_CLASSES, MIN_FORGETTING, Learning
from edgeelm.runtime.learner import span_size
from edgeelm.runtime.learning_start import gate_of
from edgeelm.runtime.recursive import ReadoutEstimate, penalised, with_ones

LEAST_NOISE = 1e-3  # of a target's variance: a model that fits better must not take sensor noise for drift


@dataclass(frozen=True)
class Learnable:
    """Makes `train` keep what a model needs in order to go on learning, with `update` or on the device.

    Parameters
    ----------
    forgetting : float
        Each new row multiplies the weight of older ones by this. 0.999 remembers about 1,000 rows, and 1 forgets
        nothing.
    spare_classes : int
        Slots for classes that the device is taught later.

    Examples
    --------
    >>> model = train("pumps.csv", settings=Settings(effort="fast"), learnable=Learnable(forgetting=0.999))
    """

    forgetting: float = 1.0
    spare_classes: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.forgetting, Real) and MIN_FORGETTING <= float(self.forgetting) <= 1):
            raise UsageError(
                f"The forgetting factor must be from {MIN_FORGETTING} to 1, not {self.forgetting!r}. "
                "0.999 remembers about 1,000 rows, and 1 forgets nothing."
            )
        if not (isinstance(self.spare_classes, Integral) and 0 <= int(self.spare_classes) <= MAX_SPARE_CLASSES):
            raise UsageError(f"There can be 0 to {MAX_SPARE_CLASSES} spare classes, not {self.spare_classes!r}.")

    @classmethod
    def chosen(cls, learnable: bool, forgetting: float | None, spare_classes: int | None) -> "Learnable | None":
        """Return the choice from the command line's three options. Either of the last two implies the first."""
        if not learnable and forgetting is None and spare_classes is None:
            return None
        return cls(1.0 if forgetting is None else forgetting, spare_classes or 0)

    def applied_to(self, model: Model, blocks: Iterable[Block]) -> Model:
        """Return `model`, whose read-out is the least-squares fit to `blocks`, with what it needs to go on."""
        sums = ReadoutEstimate.blank(model.n_hidden, 1, np.inf)
        for block in blocks:
            for rows in even_spans(len(block.x), span_size(model)):
                a = with_ones(model.neurons(model.features(block.x[rows])))
                sums.take(a, None if block.weight is None else block.weight[rows])
        return self.with_root(model, sums.root, model.training["C"])

    def sketched(self, model: Model) -> Model:
        """Return `model` with a learning of the right shape and no meaning, to find out what it takes on a chip."""
        size, unit = model.n_hidden + 1, np.ones(model.readout.n_out)
        root = np.eye(size) + np.triu(np.full((size, size), 0.5 / size))
        floor = np.linspace(0.5, 1, size)
        learning = self._learning(root, unit, floor, 1.0, penalty=0.01 if isinstance(model.head, Detect) else 0.0)
        model = replace(model, learning=learning)
        gate = gate_of(model)
        middle = np.linspace(1, 2, len(gate.middle))
        gate = replace(gate, middle=middle, target_limit=middle, watched=np.arange(model.hidden.n_in + len(middle)))
        return replace(model, learning=replace(learning, gate=gate))

    def with_root(self, model: Model, root: Floats, C: float) -> Model:
        """Return the model with a learning that starts from `root`.

        `root` is that of the training rows alone. With forgetting, they count as one memory's worth at most.
        """
        n_rows = float(root[0, 0]) ** 2
        memories = max(1.0, n_rows * (1 - self.forgetting))
        # Only its penalty stops a detector from rebuilding anomalies too, so that must keep its share.
        penalty = 1 / (C * n_rows) if isinstance(model.head, Detect) else 0.0
        root = penalised(root / np.sqrt(memories), C * memories if penalty else C)
        unit = _units(model)
        return replace(model, learning=self._learning(root, unit, root.diagonal() ** 2, _noise(model, unit), penalty))

    def _learning(self, root: Floats, unit: Floats, floor: Floats, noise: float, penalty: float) -> Learning:
        forgetting, spare_classes = float(self.forgetting), int(self.spare_classes)
        return Learning(root, unit, floor, noise, forgetting, spare_classes=spare_classes, penalty=penalty)


def _units(model: Model) -> Floats:
    """Return the deviation of each of the read-out's targets."""
    head, ones = model.head, np.ones(model.readout.n_out)
    if isinstance(head, Forecast) and head.recursive:
        latest = model.examples.x[:, -len(ones) :]
        return np.r_[head.sigma, np.where(np.ptp(latest, axis=0) > 0, latest.std(axis=0), 1.0)[1:]]
    return ones * head.sigma if isinstance(head, Regress | Forecast) else ones


def _noise(model: Model, unit: Floats) -> float:
    """Return the mean over the examples of Σ (error / unit)². A recursive forecast is judged by its first column."""
    head, (x, y) = model.head, (model.examples.x, model.examples.y)
    features = model.features(x)
    outputs = model.network(features) / unit
    if isinstance(head, Classify):
        error = outputs - (y == np.arange(len(unit)))
    elif isinstance(head, Detect):
        error = outputs - features
    else:
        kept = slice(1 if isinstance(head, Forecast) and head.recursive else None)
        error = outputs[:, kept] - y[:, kept] / unit[kept]
    return len(unit) * max(float(np.mean(error**2)), LEAST_NOISE)
