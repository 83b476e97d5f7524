"""A learnable model at work: rows go in, and a Model comes out whenever one is wanted.

`recursive.py` holds the estimate, and this module decides which rows it takes and how fast it forgets them.

Plain forgetting scales R by √λ before each row, and an idle machine then does harm in two ways.

1. Only the direction of its one row is renewed. Certainty in every other decays to nothing, and sensor noise
   rewrites the model. So row j of R shrinks only until R[j, j]² reaches floor[j] / slack, where `floor` is what a
   full memory of the training rows gave. Varied rows keep R near or above that, and are forgotten as usual.
   `slack` follows the median of (squared error / `noise`) and is at least 1: a model that is plainly wrong may let
   go of more.
2. The one row fills the memory, and the model bends to fit it exactly at the cost of all others. So while the
   features stand still, a row is learned only if the mean of the recent targets is missed by more than `tolerated`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.arrays import BLOCK_VALUES, even_spans, row_hashes
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Classify, Dense, Detect, Examples, Floats, Forecast, Head, Ints, Label, Model, Regress
from edgeelm.model.examples import MAX_EXAMPLE_VALUES, MAX_EXAMPLES
from edgeelm.model.learning import LEEWAY, MAX_SLACK, NEAR_ALARM, SETTLED, SMOOTHING, STILL, WILD, Standstill
from edgeelm.model.model import learning_of
from edgeelm.model.part import float32
from edgeelm.model.ranges import covering_examples
from edgeelm.runtime.calibration import fit_temperature
from edgeelm.runtime.learning_start import balance_of, gate_of, scores_of
from edgeelm.runtime.recursive import ReadoutEstimate, positive, with_ones
from edgeelm.wording import counted, quoted

Flags = NDArray[np.bool_]

CALIBRATION_ROWS = 256  # ample for one number, the temperature
ROWS_A_STEP = 32  # that wait to be learned together, since a QR step for one row takes nearly as long
SCORED_ROWS = 32  # a detector scores this many at a time, at a cost that grows with the square
N_FARTHEST = 32  # rows that are always kept, because they show where rounding does most harm

REASONS = {
    "outlier": "lies far beyond all earlier rows. If such rows go on, they are learned, so check that they are right",
    "stuck": "has stopped changing, as it never did in training. Check the sensor",
}


class LeftOut(NamedTuple):
    """Some left-out rows with one cause. `name` is the value to blame in the `first`, which counts from 0."""

    cause: Literal["outlier", "stuck", "stopped"]
    first: int
    n_rows: int
    name: str

    def after(self, n_earlier: int) -> "LeftOut":
        return self._replace(first=n_earlier + self.first)


def warn_of_left_out(found: Iterable[LeftOut], place: str = "") -> None:
    """Give one warning for each cause, which names its first row."""
    every = list(found)
    if n_stopped := sum(each.n_rows for each in every if each.cause == "stopped"):
        progress.note(
            f"{place}{counted(n_stopped, 'window')} left out, as the machine had stopped. If it really runs so much "
            "more quietly now, use --afresh."
        )
    for cause, reason in REASONS.items():
        if parts := [each for each in every if each.cause == cause]:
            rows, first = counted(sum(each.n_rows for each in parts), "example"), parts[0]
            warn(f"{place}{rows} left out. In example {first.first + 1:,}, {quoted(first.name)} {reason}.")


class ExampleKeeper:
    """Keeps a learning model's examples current, so that export checks it on rows like those that it now meets.

    It keeps the farthest rows, then the `latest` or else those of highest hash: a sample that no chunking can change.
    """

    def __init__(self, model: Model, latest: bool) -> None:
        self.start, self.latest = model.examples, latest
        self.count = max(32, min(MAX_EXAMPLES, MAX_EXAMPLE_VALUES // model.n_inputs))
        # Each block holds rows, their targets, their features, and whether they are generated.
        self.blocks = [(self.start.x, self.start.y, model.example_features(), ~self.start.is_real)]
        self.waiting = 0

    def add(self, x: Floats, y: Floats, features: Floats) -> None:
        # A recursive forecast learns from one step, while its examples hold the whole horizon.
        if y.shape[1] == self.start.y.shape[1]:
            self.blocks.append((float32(x), y.copy(), features.copy(), np.zeros(len(x), dtype=bool)))
            self.waiting += len(x)
        if self.waiting > self.count:
            self._thin()

    def renumber(self, moved: Ints) -> None:
        """Renumber the classes. Class i becomes class moved[i]."""
        self.blocks = [(x, moved[y.astype(int)].astype(np.float64), f, marks) for x, y, f, marks in self.blocks]

    def kept(self) -> Examples:
        self._thin()
        x, y, features, generated = self.blocks[0]
        summary = self.start.summary
        if summary:  # the read-out that was scored has changed
            summary = replace(summary, integer_scores=np.zeros(0))
        stored = features if self.start.features.size else self.start.features
        return Examples(x, y, generated.astype(np.int64), stored, summary)

    def _thin(self) -> None:
        x, y, features, generated = (np.concatenate(parts) for parts in zip(*self.blocks, strict=True))
        order = np.unique(row_hashes(x), return_index=True)[1]
        if self.latest:
            order = np.sort(order)
        wanted = np.arange(len(order)) >= len(order) - self.count
        wanted[np.argsort(-np.square(features[order]).sum(axis=1), kind="stable")[:N_FARTHEST]] = True
        rows = order[wanted]
        self.blocks, self.waiting = [(x[rows], y[rows], features[rows], generated[rows])], 0


def span_size(model: Model) -> int:
    """Return a number of rows that any stage can hold."""
    return max(256, BLOCK_VALUES // max(model.n_inputs, model.n_hidden))


class WildValueError(EdgeElmError):
    def __init__(self, row: int, name: str) -> None:
        super().__init__(row, name)
        self.row = row
        self.cause = (
            f'"{name}" is more than {WILD:,.0f} deviations from the training rows and would swamp all else, so '
            "nothing was learned. Fix or drop the row."
        )

    def __str__(self) -> str:
        return f"row {self.row} (from 0): {self.cause}"


@dataclass
class Stillness:
    """Where the features last moved to, and for how many rows they have stayed near it, up to SETTLED."""

    features: Floats | None = None
    repeats: int = 0

    def follow(self, features: Floats) -> bool:
        """Follow one row's features, and return False only if they are the very same as before."""
        moved = np.inf if self.features is None else _squares(features - self.features)
        if moved >= (STILL * LEEWAY if self.settled else STILL) ** 2 * len(features):
            self.features, self.repeats = features, 0
        else:
            self.repeats = min(self.repeats + 1, SETTLED)
        return moved > 0

    @property
    def settled(self) -> bool:
        return self.repeats >= SETTLED


class Learner:
    """A model that learns row by row.

    The estimate is in the model's `unit`s and about its intercept, so that a large offset costs no precision.

    With `every_row`, a classifier that forgets nothing does not cap a class's share, and so stays the batch fit.
    """

    def __init__(self, model: Model, every_row: bool = False) -> None:
        self.start, self.head = model, model.head
        self.learning = learning = learning_of(model)  # as it was at the start
        self.centre, self.unit, self.rows = model.readout.bias, learning.unit, learning.rows
        theta = np.vstack([np.zeros_like(self.unit), model.readout.weights / self.unit])
        self._estimate = ReadoutEstimate(learning.root.copy(), theta)
        self._waiting: list[tuple[Floats, Floats, Floats]] = []  # accepted rows, with their targets and weights
        self.slack, self.turn, still = learning.slack, learning.turn, learning.standstill
        self.stillness = Stillness(still.features, still.repeats) if still else Stillness()
        self.recent_targets = (still.targets - self.centre) / self.unit if still else np.zeros_like(self.unit)
        self.examples = ExampleKeeper(model, latest=learning.forgets)
        self.gate, self.scores = gate_of(model), scores_of(model)
        self.balance = None if every_row and not learning.forgets else balance_of(model)
        self.n_surplus = 0  # rows that were passed over, because their class had its share
        self.left_out: list[LeftOut] = []  # of the latest call
        self.accepted = np.zeros((0, model.hidden.n_in))  # the features of that call's other rows
        self._model: Model | None = None

    @property
    def estimate(self) -> ReadoutEstimate:
        """The estimate after every row so far. Reading it takes in the rows that wait."""
        self._take_waiting()
        return self._estimate

    def _take_waiting(self) -> None:
        if self._waiting:
            self._estimate.add(*map(np.concatenate, zip(*self._waiting, strict=True)))
            self._waiting = []

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.head.labels if isinstance(self.head, Classify) else ()

    def learn(self, x: Floats, y: Floats, weight: Floats | None = None, labels: Sequence[Label] = ()) -> "Learner":
        """Learn from checked rows, or raise and change nothing. Returns the learner to go on with.

        `y` holds the read-out's targets, nothing for a detector, or a column of positions in `labels`. Those are
        the known labels and any new ones, in the order that the model is to have.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            features = self.start.features(x)
            _refuse_wild(features, self.start.feature_names)
            if not self.labels and not self.scores:
                _refuse_wild((y - self.centre) / self.unit, lambda: _target_names(self.start))
        if labels and tuple(labels) != self.labels:
            self.relabel(labels)
        self._model = None
        targets = y[:, : len(self.gate.middle)]
        sizes = self.gate.sizes(features, targets)
        self.gate, stuck = self.gate.watching(np.hstack([features, targets]))
        self.gate, outlier = self.gate.admitting(sizes.max(axis=1), stuck)
        taken = ~outlier
        for span in even_spans(len(x), SCORED_ROWS if self.scores else span_size(self.start)):
            if len(rows := span.start + np.flatnonzero(taken[span])):
                taken[rows] = self._add(features[rows], y[rows], None if weight is None else weight[rows], stuck[rows])
        self.left_out, self.accepted = [], features[taken]
        if not taken.all():
            self._note_left_out(features, targets, outlier, ~taken & ~outlier)
            x, y, features = x[taken], y[taken], features[taken]
        self.examples.add(x, y, features)
        self.rows += len(x)
        return self

    def relabel(self, labels: Sequence[Label]) -> None:
        """Change the classes to these labels.

        A new class starts with a score of 0, which is exact: that was its target in every row so far.
        """
        assert isinstance(self.head, Classify)
        position = {label: i for i, label in enumerate(labels)}
        moved = np.array([position[label] for label in self.labels])
        self.head = replace(self.head, labels=tuple(labels))
        placed = np.eye(len(labels))[moved]
        self.estimate.theta = self.estimate.theta @ placed
        self.centre, self.unit, self._model = self.centre @ placed, np.ones(len(labels)), None
        self.recent_targets = self.recent_targets @ placed
        self.balance = self.balance and self.balance.placed(moved, len(labels))
        self.examples.renumber(moved)

    def features(self, rows: Floats) -> Floats:
        return self.start.features(rows)

    def network(self, features: Floats) -> Floats:
        theta = self.estimate.theta
        return (self.start.neurons(features) @ theta[1:] + theta[0]) * self.unit + self.centre

    def outputs(self, x: Floats) -> Floats:
        """Return `model().outputs(x)` for checked rows, without the cost of building the model."""
        return np.vstack([self.head.run(self, x[rows]) for rows in even_spans(len(x), span_size(self.start))])

    def model(self) -> Model:
        self._model = self._model or self._built()
        return self._model

    def adopt(self, estimate: ReadoutEstimate, rows: int) -> None:
        """Take over what was learned elsewhere, in this learner's units."""
        self._estimate, self._waiting = ReadoutEstimate(estimate.root.copy(), estimate.theta), []
        self.rows, self.stillness, self._model = self.rows + rows, Stillness(), None

    def _built(self) -> Model:
        theta, still = self.estimate.theta * self.unit, self.stillness
        recent = self.recent_targets * self.unit + self.centre
        learning = replace(
            self.learning,
            root=positive(self.estimate.root),
            unit=self.unit,
            slack=self.slack,
            rows=self.rows,
            turn=self.turn,
            standstill=None if still.features is None else Standstill(still.features, recent, still.repeats),
            gate=self.gate,
            balance=self.balance,
            scores=self.scores,
            warm_up=None,
        )
        stages = (*self.start.stages[:-1], Dense(theta[1:], theta[0] + self.centre))
        examples = self.examples.kept()
        model = replace(self.start, stages=stages, head=self._head(examples), examples=examples, learning=learning)
        return covering_examples(model)

    def _head(self, examples: Examples) -> Head:
        if self.scores and isinstance(self.head, Detect):
            return replace(self.head, threshold=self.scores.threshold(self.head))
        # A temperature from validation is better founded than one from the examples.
        if not isinstance(self.head, Classify) or "validation" in self.start.training:
            return self.head
        real = np.flatnonzero(examples.is_real)[-CALIBRATION_ROWS:]
        if not len(real):
            return self.head
        x, y = examples.x[real], examples.y[real]
        features = self.features(x)
        targets = self._targets(features, y)
        left_out = self.estimate.left_out(with_ones(self.start.neurons(features)), targets) + self.centre
        temperature = fit_temperature(left_out, targets + self.centre, np.ones(len(x)))
        # Rows from before the model was saved are gone, but the temperature that they gave still counts for them.
        share = len(real) / min(len(examples.x), CALIBRATION_ROWS)
        return replace(self.head, temperature=temperature**share * self.head.temperature ** (1 - share))

    def _targets(self, features: Floats, y: Floats) -> Floats:
        if self.labels:
            return (y == np.arange(len(self.unit))) - self.centre
        return ((features if self.scores else y) - self.centre) / self.unit

    def _add(self, features: Floats, y: Floats, weight: Floats | None, stuck: Flags) -> Flags:
        """Learn some rows, and return which of them were not refused as those of a stuck sensor."""
        a, targets = with_ones(self.start.neurons(features)), self._targets(features, y)
        if self.scores and not self.learning.forgets and not stuck.any() and self._keeps_moving(features):
            self._count_scores(self.estimate.add_in_turn(a, targets, self._penalty_rows(len(a))))
            return ~stuck
        if not self.scores and not self.learning.forgets:
            rows = ~stuck if stuck.any() else slice(None)
            if not stuck.all():
                self._add_for_good(a[rows], targets[rows], None if weight is None else weight[rows])
            return ~stuck
        taken = np.ones(len(a), dtype=bool)
        for i in range(len(a)):
            taken[i] = not stuck[i] or self.stillness.settled  # an idle machine has its own rules
            if taken[i] and self._wants(features[i], a[i] @ self.estimate.theta, targets[i], stuck[i]):
                row = slice(i, i + 1)
                self.estimate.add(a[row], targets[row], None if weight is None else weight[row])
                if self.learning.penalty:
                    self.estimate.add(self._penalty_rows(1), 0 * targets[row])
        return taken

    def _add_for_good(self, a: Floats, targets: Floats, weight: Floats | None) -> None:
        """Learn without forgetting: all rows at once, unless a class reaches its cap among them."""
        if self.balance:
            classes = (targets + self.centre).argmax(axis=1)
            balance = self.balance.with_room_for(classes, self._memory)
            if balance is None:
                for i in range(len(a)):
                    if self._class_is_wanted(targets[i], a[i] @ self.estimate.theta):
                        self.estimate.add(a[i : i + 1], targets[i : i + 1], None if weight is None else weight[[i]])
                return
            self.balance = balance
        self._waiting.append((a, targets, np.ones(len(a)) if weight is None else weight.copy()))
        if len(a) >= ROWS_A_STEP or len(self._waiting) >= ROWS_A_STEP:
            self._take_waiting()

    @property
    def _memory(self) -> float:
        """The number of rows that the estimate rests on."""
        return float(self.estimate.root[0, 0]) ** 2

    def _class_is_wanted(self, targets: Floats, outputs: Floats) -> bool:
        """Return whether the balance lets a classifier learn one row.

        If it is within its share, the memory is aged too.
        """
        assert self.balance
        own, forgets = int((targets + self.centre).argmax()), self.learning.forgets
        is_full = self.balance.shares[own] > self.balance.most[own]
        # An idle machine's one point says nothing about its class.
        counts_as_trial = not self.stillness.repeats if forgets else is_full
        if counts_as_trial:
            self.balance = self.balance.scoring(own, bool(own != (outputs + self.centre).argmax()))
        if is_full and self.balance.misses[own] <= self.balance.tolerable[own]:
            self.n_surplus += 1
            return False
        if not forgets:
            self.balance = self.balance.remembering(own, 1 / (self._memory + 1))
        elif not is_full:
            self.balance = self.balance.remembering(own, 1 - self.learning.forgetting)
            self._age(targets - outputs)
        return True

    def _age(self, error: Floats) -> None:
        """Forget one row's worth, and let the slack follow that row's error."""
        root, floor, factor = self.estimate.root, self.learning.floor, self.learning.forgetting
        root *= np.sqrt(np.maximum(factor, floor / (self.slack * root.diagonal() ** 2)))[:, None]
        is_wrong = _squares(error) > self.slack * self.learning.noise
        self.slack = min(MAX_SLACK, self.slack / factor) if is_wrong else max(1.0, self.slack * factor)

    def _penalty_rows(self, count: int) -> Floats:
        """Return the rows that keep the penalty in step with so many real ones. Each pulls the next neuron's β to 0."""
        width = self.start.n_hidden
        a = np.zeros((count, width + 1))
        a[np.arange(count), 1 + (self.turn + np.arange(count)) % width] = np.sqrt(self.learning.penalty * width)
        self.turn = (self.turn + count) % width
        return a

    def _keeps_moving(self, features: Floats) -> bool:
        """Follow the rows unless they come to a standstill, and return whether they were followed."""
        trial = replace(self.stillness)
        for row in features:
            trial.follow(row)
            if trial.settled:
                return False
        self.stillness = trial
        return True

    def _wants(self, features: Floats, outputs: Floats, targets: Floats, stuck: bool) -> bool:
        """Return whether to learn one row. If so, what came before it is aged."""
        moved, error = self.stillness.follow(features), targets - outputs
        if self.scores and isinstance(self.head, Detect):
            if self.stillness.settled and (stuck or not moved):
                return False
            if not (self.stillness.settled and self.scores.count >= self.scores.needed):
                self._count_scores(error[None])
            elif error**2 @ self.head.weight <= NEAR_ALARM * self.scores.threshold(self.head):
                return False
        elif self.stillness.repeats:
            self.recent_targets = self.recent_targets + SMOOTHING * (targets - self.recent_targets)
            if _squares(self.recent_targets - outputs) <= self.learning.tolerated(bool(self.labels)):
                return False
        else:
            self.recent_targets = targets
        if self.balance:
            return self._class_is_wanted(targets, outputs)
        if self.learning.forgets:
            self._age(error)
        return True

    def _count_scores(self, errors: Floats) -> None:
        assert self.scores and isinstance(self.head, Detect)
        self.scores = self.scores.adding(errors**2 @ self.head.weight)

    def _note_left_out(self, features: Floats, targets: Floats, outlier: Flags, stuck: Flags) -> None:
        names = [*self.start.feature_names(), *_target_names(self.start)]
        self.gate = replace(self.gate, stuck=self.gate.stuck + int(stuck.sum()))
        if outlier.any():
            row = slice(first := int(outlier.argmax()), first + 1)
            name = names[self.gate.sizes(features[row], targets[row]).argmax()]
            self.left_out.append(LeftOut("outlier", first, int(outlier.sum()), name))
        if stuck.any():
            first, values = int(stuck.argmax()), np.hstack([features, targets])[:, self.gate.watched]
            run = values[max(0, first - self.gate.patience) : first + 2]
            name = names[self.gate.watched[np.ptp(run, axis=0).argmin() if len(run) > 1 else self.gate.turn]]
            self.left_out.append(LeftOut("stuck", first, int(stuck.sum()), name))


def _target_names(model: Model) -> Sequence[str]:
    head, columns = model.head, [column.name for column in model.inputs.columns]
    if isinstance(head, Forecast):
        return columns if head.recursive else columns[:1] * head.horizon
    return head.targets if isinstance(head, Regress) else ()


def extended(labels: Sequence[Label], texts: Sequence[str]) -> tuple[Label, ...]:
    """Return `labels` and then new ones, which become whole numbers if the others are and their spelling survives."""
    whole = all(type(label) is int for label in labels)
    return (*labels, *(int(text) if whole and re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text for text in texts))


def _refuse_wild(values: Floats, names: Callable[[], Sequence[str]]) -> None:
    if not np.abs(values).max(initial=0) <= WILD:
        row, column = np.argwhere(~(np.abs(values) <= WILD))[0]
        raise WildValueError(int(row), names()[column])


def _squares(values: Floats) -> float:
    return float(values @ values)
