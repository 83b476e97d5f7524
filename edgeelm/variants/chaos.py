"""Chaos optimisation: a search for the hidden layer without gradients, whose points follow a chaotic orbit."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from edgeelm import progress
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmWarning, UsageError, warn
from edgeelm.model import Floats, Ints
from edgeelm.solvers.layer import Layer, Network, layer_on_grid
from edgeelm.training.options import require_count, require_one_of
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.sampling import Sample
from edgeelm.training.prepare.splits import split_rows
from edgeelm.training.select import Candidate, Trial
from edgeelm.training.tasks.effort_search import SCAN_ROWS
from edgeelm.training.tasks.other_readouts import VariantTask
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials

TENT_PEAK = 0.49  # at exactly a half, every orbit falls to 0 in floating point
RADII = (0.5, 0.05)  # of the local search at its start and its end, where the whole range is ±1
AUTO_WIDTH = 48  # a search pays where neurons are few; a wide random layer has good ones already
MAX_TRIALS = 100_000
REACH = np.sqrt(3)  # a uniform draw from ±REACH has a deviation of 1


def compound_orbit(rng: np.random.Generator, size: int) -> Iterator[Floats]:
    """Yield `size` sequences in [0, 1): the sum, modulo 1, of an orbit of the logistic map and one of the tent map.

    The sum covers the range evenly. A blend of the two maps leans to one end, and drags every weight that way.
    """
    logistic, tent = rng.random((2, size))
    while True:
        logistic = 4 * logistic * (1 - logistic)
        tent = np.minimum(tent / TENT_PEAK, (1 - tent) / (1 - TENT_PEAK))
        yield (logistic + tent) % 1


def uniform_draws(rng: np.random.Generator, size: int) -> Iterator[Floats]:
    while True:
        yield rng.random(size)


SEQUENCES = {"chaos": compound_orbit, "uniform": uniform_draws}


def shrinking_search(
    loss: Callable[[Floats], float], start: Floats, points: Iterator[Floats], n_trials: int, exploration: float
) -> tuple[Floats, list[float]]:
    """Return the best point in [−1, 1]ⁿ, and the least loss after each trial, of which the first is `start`.

    The share `exploration` of the trials roams the whole range. The rest try a box around the best point, which
    shrinks geometrically.
    """
    n_roaming = round(exploration * (n_trials - 1))
    best, curve = start, [loss(start)]
    for radius in [*[None] * n_roaming, *np.geomspace(*RADII, n_trials - 1 - n_roaming)]:
        offset = 2 * next(points) - 1
        point = offset if radius is None else np.clip(best + radius * offset, -1, 1)
        if (value := loss(point)) < curve[-1]:
            best = point
        curve.append(min(curve[-1], value))
    return best, curve


@dataclass(frozen=True)
class Chaos:
    """Training by a chaotic search of the hidden layer. `ChaosELMClassifier` explains the fields."""

    n_trials: int = 200
    exploration: float = 0.2
    sequence: str = "chaos"

    def __post_init__(self) -> None:
        require_count("n_trials", self.n_trials, MAX_TRIALS)
        require_one_of("sequence", self.sequence, list(SEQUENCES))
        if not (isinstance(self.exploration, Real) and 0 <= self.exploration <= 1):
            raise UsageError(f"exploration must be a number from 0 to 1, not {self.exploration!r}.")

    @property
    def names(self) -> tuple[str, str]:
        return "chaos", "--method chaos"

    def task(self, dataset: Dataset, plan: Plan) -> VariantTask:
        links = dataset.inputs.size if dataset.look_ahead else 0  # a forecast usually wants one to every lag
        widest = plan.max_width if plan.budget else min(plan.max_width, links + AUTO_WIDTH)
        return _Search(dataset, replace(plan, effort="fast", max_width=widest), self)


class _Found(NamedTuple):
    start: Layer
    best: Layer
    curve: list[float]


class _Search(VariantTask):
    """The best of many trials always looks good on the rows that picked it, so the last fold is kept to score it."""

    def __init__(self, dataset: Dataset, plan: Plan, options: Chaos) -> None:
        super().__init__(dataset, plan)
        self.options, self.steering, self.trials = options, None, None
        self._found: dict[Candidate, _Found] = {}
        if self.split:
            fold, last = self.split.fold, self.split.n_folds - 1
            outer = replace(self.split, fold=np.where(fold >= 0, last - fold, fold), n_folds=1)
            self.steering = self._steering(outer.sides(0)[0])
            self.trials = TableTrials(self.whole, outer)
        if self.steering is None:
            warn("There are too few rows to steer a search, so the layer stays random. Add more.")

    def built(self, candidate: Candidate, rows: TableFitter) -> Network:
        if candidate not in self._found:
            self._found[candidate] = self._search(candidate)
        return self.solved(candidate, self._found[candidate].best, rows)

    def notes(self, candidate: Candidate) -> dict[str, Any]:
        sequence, (start, _, curve) = self.options.sequence, self._found[candidate]
        facts = {"sequence": sequence, "trials": len(curve), "loss": curve}
        if self.trials:
            facts["start_score"] = self._trial(self.trials, candidate, start).score.value
        searched = f"{'chaos' if sequence == 'chaos' else 'random'} search of W and b"
        return {"steps": [*candidate.steps[:-1], searched, candidate.steps[-1]], "search": facts}

    def _search(self, candidate: Candidate) -> _Found:
        options, steering, done = self.options, self.steering, count()
        plain, rng = self.whole.layer(candidate), np.random.default_rng([self.plan.seed, 8])
        layer_at = partial(_layer_at, plain, candidate)
        start = rng.uniform(-1, 1, (len(plain.weights) + 1) * candidate.n_neurons)
        if steering is None:
            return _Found(layer_at(start), layer_at(start), [])

        def loss(point: Floats) -> float:
            progress.advance("Searching the hidden weights", next(done), options.n_trials)
            return self._trial(steering, candidate, layer_at(point)).loss

        points = SEQUENCES[options.sequence](rng, len(start))
        best, curve = shrinking_search(loss, start, points, options.n_trials, options.exploration)
        return _Found(layer_at(start), layer_at(best), curve)

    def _trial(self, trials: TableTrials, candidate: Candidate, layer: Layer) -> Trial:
        return trials.judged(candidate, [self.solved(candidate, layer, fitted) for fitted, _ in trials.folds])

    def _steering(self, rows: Ints) -> TableTrials | None:
        """Return folds of these rows. One layer serves them all, so these rows also say which inputs to keep."""
        self.whole.ranked_by = self.whole.part(rows)
        part, rng = self.whole.part(rows), np.random.default_rng([self.plan.seed, 9])
        names = [field.name for field in fields(Sample) if field.name != "complete"]
        sample = replace(self.sample, **{name: getattr(self.sample, name)[rows] for name in names})
        # These folds only steer, so they may part a group, and what is wrong with the user's groups has been said.
        with warnings.catch_warnings(action="ignore", category=EdgeElmWarning):
            inner = split_rows(self.dataset, sample, part.views[-1], rng)
            inner = inner or split_rows(replace(self.dataset, groups=None), sample, part.views[-1], rng)
        return TableTrials(part, inner, SCAN_ROWS) if inner else None


def _layer_at(plain: Layer, candidate: Candidate, point: Floats) -> Layer:
    """Return the layer at a point of [−1, 1]ⁿ, with the spread of the `plain` random one. Direct links stay put."""
    weights, bias = plain.weights.copy(), plain.bias.copy()
    values = point.reshape(len(weights) + 1, -1)
    weights[:, candidate.links :] = REACH * candidate.scale / np.sqrt(len(weights)) * values[1:]
    bias[candidate.links :] = REACH * max(1.0, candidate.scale) * values[0]
    return layer_on_grid(weights, bias, plain.activations)
