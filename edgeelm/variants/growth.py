"""Growing a network one neuron at a time, with no matrix to invert: I-ELM, CI-ELM and EI-ELM.

With f the fit so far, e = y − f its residual and h a new neuron, each output's weight is

    I-ELM    β = ⟨e, h⟩ / ⟨h, h⟩                  f ← f + βh
    CI-ELM   β = ⟨e, h − f⟩ / ⟨h − f, h − f⟩      f ← (1 − β) f + βh

EI-ELM is I-ELM with the best of several candidates for h. Growth stops once the network is good enough, wide enough, or
no longer improves on held-out rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from edgeelm import progress
from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError, warn
from edgeelm.model import Floats
from edgeelm.solvers.layer import Layer, Network, joined, random_layer
from edgeelm.training.options import MAX_HIDDEN, require_count, require_one_of
from edgeelm.training.plan import Plan
from edgeelm.training.select import Candidate, Trial, WidthLimit, descend, leader
from edgeelm.training.tasks.effort_search import AUTO_ACTIVATIONS, SCALES, SCAN_ROWS
from edgeelm.training.tasks.other_readouts import VariantTask
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials

RULES = ("i-elm", "ci-elm", "ei-elm")
MAX_CANDIDATES = 1000
PATIENCE = 50
PLATEAU = 0.002  # the share of the held-out error that the last `patience` neurons must have removed
SCAN_WIDTH = 100  # activations and scales are compared after growing this far
BATCH_NEURONS = 64  # candidates drawn and computed at a time
TARGET_SCALE = 0.1  # a convex step blends the fit with a neuron, which works only if the targets are the smaller
SILENT = 1e-4  # a neuron with a smaller mean square would need a weight that the exports cannot carry


class Step(NamedTuple):
    """One step of growth. Each output's new fit is `keep` times its old one, plus `beta` times candidate `pick`."""

    pick: int
    keep: Floats
    beta: Floats

    def applied(self, fitted: Floats, candidates: Floats) -> Floats:
        return fitted * self.keep + np.outer(candidates[:, self.pick], self.beta)


class Growth:
    """The fit to some rows after each step. `convex` chooses the rule of CI-ELM."""

    def __init__(self, y: Floats, weight: Floats, convex: bool) -> None:
        self.y, self.weight, self.convex = y, weight / weight.sum(), convex
        self.fitted = np.zeros_like(y)
        self.steps: list[Step] = []

    @property
    def error(self) -> float:
        """The root-mean-square residual."""
        return float(np.sqrt((self.weight @ (self.y - self.fitted) ** 2).mean()))

    def add(self, h: Floats) -> Step:
        """Take the candidate, a column of `h`, that lowers the residual most."""
        residual = (self.y - self.fitted) * self.weight[:, None]
        along, norms = h.T @ residual, (self.weight @ (h * h))[:, None]
        if self.convex:
            weighted = self.fitted * self.weight[:, None]
            along -= np.einsum("ij,ij->j", residual, self.fitted)
            norms = norms - 2 * h.T @ weighted + np.einsum("ij,ij->j", weighted, self.fitted)
        betas = np.divide(along, norms, out=np.zeros_like(along), where=norms > SILENT)
        pick = int(np.einsum("ij,ij->i", betas, along).argmax())
        self.steps.append(step := Step(pick, 1 - betas[pick] * self.convex, betas[pick]))
        self.fitted = step.applied(self.fitted, h)
        return step

    def beta(self, width: int) -> Floats:
        """Return the read-out as it stood after `width` steps."""
        _, keep, beta = map(np.array, zip(*self.steps[:width], strict=True))
        beta[:-1] *= np.cumprod(keep[:0:-1], axis=0)[::-1]
        return beta


@dataclass(frozen=True)
class Incremental:
    """Training by growth, one neuron at a time. `IncrementalELMClassifier` explains the fields."""

    rule: str = "ei-elm"
    n_candidates: int = 10
    target_error: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        require_one_of("rule", self.rule, RULES)
        require_count("n_candidates", self.n_candidates, MAX_CANDIDATES)
        if self.patience is not None:
            require_count("patience", self.patience, MAX_HIDDEN)
        if self.target_error is not None and not (isinstance(self.target_error, Real) and self.target_error >= 0):
            raise UsageError(f"The target error must be a number of 0 or more, not {self.target_error!r}.")

    @property
    def names(self) -> tuple[str, str]:
        return "growth", f"--method {self.rule}"

    def task(self, dataset: Dataset, plan: Plan) -> VariantTask:
        return _Growing(dataset, replace(plan, effort="fast"), self)


class _Growing(VariantTask):
    def __init__(self, dataset: Dataset, plan: Plan, options: Incremental) -> None:
        super().__init__(dataset, plan)
        self.options = options
        self._growers: dict[tuple[Candidate, TableFitter], _Grower] = {}
        self._stops: dict[Candidate, str] = {}
        self.note_sample("Growth")

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        # A small ridge fit only has to tell which inputs to keep, and whether heavy tails should be drawn in.
        plan = replace(self.plan, activations=self.plan.activations or ("relu",))
        usual = self.usual_winner(width_limit, plan if plan.budget else replace(plan, width=32))
        if usual is None:
            return []
        inputs = Candidate((), 0, compressed=usual.compressed, n_kept=usual.n_kept, pool=usual.pool)
        return [self.tried(self._grown(self._neurons(inputs, width_limit), width_limit))]

    def default(self, width_limit: WidthLimit) -> Candidate:
        return self._grown(super().default(width_limit), width_limit)

    def built(self, candidate: Candidate, rows: TableFitter) -> Network:
        return self._grower(candidate, rows).network(candidate.width)

    def notes(self, candidate: Candidate) -> dict[str, Any]:
        errors, target = self._grower(candidate, self.whole).errors, self.options.target_error
        stop = self._stops.get(candidate, "width")
        if target is not None and stop != "target":
            warn(
                f"The training error is {errors[candidate.width - 1]:.3g} at {candidate.width:,} neurons, above the "
                f"target of {target:g}. Allow more neurons, or raise the target."
            )
        growth = {"rule": self.options.rule, "stop": stop, "training_error": list(errors)}
        growth["validation_error"] = [self._held_out_error(candidate, i + 1) for i in range(len(errors)) if self.trials]
        return {"steps": [*candidate.input_steps, f"grown by {self.options.rule.upper()}"], "C": None, "growth": growth}

    def _grown(self, candidate: Candidate, width_limit: WidthLimit) -> Candidate:
        """Return the candidate at the width where growth stops."""
        target, limit = self.options.target_error, width_limit.widest(candidate)
        patience = self.options.patience or (PATIENCE if self.plan.width is None and target is None else limit)
        final, stop = self._grower(candidate, self.whole), "width"
        held_out: list[float] = []
        for width in range(1, limit + 1):
            final.grow_to(width)
            if self.trials:
                held_out.append(self._held_out_error(candidate, width))
            progress.advance("Adding neurons", width, limit)
            if target is not None and final.errors[width - 1] <= target:
                stop = "target"
                break
            if len(held_out) > patience and min(held_out[-patience:]) > (1 - PLATEAU) * min(held_out[:-patience]):
                stop, width = "plateau", 1 + int(np.argmin(held_out[:-patience]))
                break
        grown = replace(candidate, width=width)
        self._stops[grown] = stop
        return grown

    def _neurons(self, inputs: Candidate, width_limit: WidthLimit) -> Candidate:
        """Return the activation and scale that grow best. Those that suit a joint solve are usually too gentle."""
        assert self.split
        names = [self.plan.activations] if self.plan.activations else [(name,) for name in AUTO_ACTIVATIONS]
        kinds = [replace(inputs, activations=each) for each in names]
        kinds = [replace(kind, width=min(width, SCAN_WIDTH)) for kind in kinds if (width := width_limit.widest(kind))]
        scales = self.plan.scales(SCALES)
        if len(kinds) == len(scales) == 1:
            return replace(kinds[0], scale=scales[0])
        quick = TableTrials(self.whole, self.split, SCAN_ROWS)
        quick.begin("Trying activations and scales", 4 * len(kinds))

        def run(kind: Candidate, scale: float) -> Trial:
            candidate = replace(kind, scale=scale)
            return quick.run(candidate, lambda rows: _Grower(self.options, candidate, rows).network(kind.width))

        return leader([descend(scales, scales[len(scales) // 2], partial(run, kind)) for kind in kinds]).candidate

    def _grower(self, candidate: Candidate, rows: TableFitter) -> "_Grower":
        key = replace(candidate, width=0), rows
        if key not in self._growers:
            held = dict(self.trials.folds).get(rows) if self.trials else None
            self._growers[key] = _Grower(self.options, candidate, rows, held)
        return self._growers[key]

    def _held_out_error(self, candidate: Candidate, width: int) -> float:
        assert self.trials
        squares = sum(self._grower(candidate, rows).grow_to(width).held_out[width - 1] for rows, _ in self.trials.folds)
        return float(np.sqrt(squares / sum(held.weight.sum() for _, held in self.trials.folds)))


class _Grower:
    """One network on the way up. All draw the same candidates.

    For each width so far, it has the training error and the weighted sum of squares on the rows that it holds out.
    """

    def __init__(
        self, options: Incremental, candidate: Candidate, rows: TableFitter, held: TableFitter | None = None
    ) -> None:
        self.mean_y, self.held = np.average(rows.y, axis=0, weights=rows.weight), held
        self.growth = Growth(TARGET_SCALE * (rows.y - self.mean_y), rows.weight, options.rule == "ci-elm")
        self.errors: list[float] = []
        self.held_out: list[float] = []
        self._held_fit = np.zeros_like(held.y) if held else np.zeros(0)
        self._picked: list[Layer] = []
        self._offers = self._offered(candidate, options.n_candidates if options.rule == "ei-elm" else 1, rows)

    def grow_to(self, width: int) -> "_Grower":
        while len(self._picked) < width:
            batch, first, h, held_h = next(self._offers)
            step = self.growth.add(h)
            self._picked.append(batch.take([first + step.pick]))
            self.errors.append(self.growth.error / TARGET_SCALE)
            if self.held and held_h is not None:
                self._held_fit = step.applied(self._held_fit, held_h)
                squares = (self.held.y - self.mean_y - self._held_fit / TARGET_SCALE) ** 2
                self.held_out.append((self.held.weight @ squares).mean())
        return self

    def network(self, width: int) -> Network:
        self.grow_to(width)
        return Network(joined(self._picked[:width]), self.growth.beta(width) / TARGET_SCALE, self.mean_y)

    def _offered(
        self, candidate: Candidate, k: int, rows: TableFitter
    ) -> Iterator[tuple[Layer, int, Floats, Floats | None]]:
        features, held = rows.features(candidate), rows.features(candidate, self.held) if self.held else None
        # A whole number of turns of the activations, so that each comes up as often as the others.
        size = k * len(candidate.activations) * -(-BATCH_NEURONS // (k * len(candidate.activations)))
        for number in count():
            seed = int(np.random.SeedSequence([rows.seed, 6, number]).generate_state(1)[0])
            batch = random_layer(features.shape[1], size, candidate.activations, candidate.scale, seed)
            h, held_h = np.asfortranarray(batch(features)), None if held is None else batch(held)
            for first in range(0, size, k):
                columns = slice(first, first + k)
                yield batch, first, h[:, columns], None if held_h is None else held_h[:, columns]
