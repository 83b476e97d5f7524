"""Tasks that take their layer from the usual search and fit the read-out in another way, such as by `--solver`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.arrays import even_spans
from edgeelm.dataset import Block, Dataset
from edgeelm.model import Model
from edgeelm.runtime.calibration import fit_temperature
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.least_squares import condense, dual_leave_one_out, least_squares, resolved
from edgeelm.solvers.ridge import ridge
from edgeelm.training import passes
from edgeelm.training.plan import Plan
from edgeelm.training.select import Candidate, Trial, WidthLimit
from edgeelm.training.tasks.supervised import Supervised
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials

BLOCK_ROWS = 2048
DUAL_PAYS = 2  # neurons a row; the dual form's calibration eats what it saves on a narrower layer


class VariantTask(Supervised):
    """The task of training a variant of the ELM.

    The usual search chooses the inputs and the layer's shape, and `built` does the rest. That search has trials of its
    own, so that every score that is reported is the method's.
    """

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        candidate = self.usual_winner(width_limit, self.plan)
        return [self.tried(candidate)] if candidate else []

    def usual_winner(self, width_limit: WidthLimit, plan: Plan) -> Candidate | None:
        if plan.is_fixed or self.split is None:
            return self.given()
        own_trials = TableTrials(self.whole, self.split)
        finalists = self.searched(own_trials, replace(width_limit, plan=plan))
        return own_trials.winner(finalists, plan.size_tolerance).candidate if finalists else None

    def tried(self, candidate: Candidate) -> Trial:
        assert self.trials
        return self.trials.run(candidate, partial(self.built, candidate))

    def notes(self, candidate: Candidate) -> dict[str, Any]:
        """Return the method's own entries of the record."""
        raise NotImplementedError

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        network, extremes = self.built(candidate, self.whole), [self.extremes(candidate)]
        temperature = trial.temperature if trial else 1.0
        front, notes = self.front_of(candidate), self.notes(candidate)
        return self.lower(candidate, front, network, extremes, trial, temperature, **notes)

    def solver(self, candidate: Candidate, rows: TableFitter) -> str:
        n_rows = self.survey.n_rows if self._stands_for_more(rows) else len(rows.y)
        return resolved(self.plan.solver, candidate.C, n_rows, candidate.width)

    def solved(self, candidate: Candidate, layer: Layer, rows: TableFitter) -> Network:
        """Return the least-squares read-out by the user's solver."""
        if (solver := self.solver(candidate, rows)) != "cholesky":
            return Network(layer, *least_squares(condense(self._pieces(candidate, layer, rows)), candidate.C, solver))
        if self._stands_for_more(rows):
            gram = passes.accumulate(self.dataset, self.front_of(candidate), self.targets, layer).gram
        else:
            gram = Gram.of(layer, rows.features(candidate), rows.y, rows.weight)
        return Network(layer, *ridge(gram.centred(), candidate.C))

    def note_sample(self, trainer: str) -> None:
        if not self.sample.complete:
            progress.note(f"{trainer} holds its rows in memory, so it learns from a sample of {len(self.sample):,}.")

    def _stands_for_more(self, rows: TableFitter) -> bool:
        return rows is self.whole and not self.sample.complete

    def _pieces(self, candidate: Candidate, layer: Layer, rows: TableFitter) -> Iterator[Block]:
        """Yield the neurons' values with their targets and weights, a bounded number of rows at a time."""
        blocks: Iterable[Block] = [Block(rows.features(candidate), rows.y, rows.weight)]
        if self._stands_for_more(rows):
            front = self.front_of(candidate)
            blocks = (Block(front(x), self.targets(y), weight) for x, y, weight in self.dataset.batches())
        for features, y, weight in blocks:
            for span in even_spans(len(y), BLOCK_ROWS):
                yield Block(layer(features[span]), y[span], None if weight is None else weight[span])


def needs_other_solver(dataset: Dataset, plan: Plan) -> bool:
    """Return whether the user named one, there is no penalty, or the dual form may be faster."""
    return plan.names_solver or (plan.is_fixed and not plan.validates and _few(len(dataset.x), plan))


def _few(n_rows: int, plan: Plan) -> bool:
    return DUAL_PAYS * n_rows <= (plan.width or 0)


class OtherSolverTask(VariantTask):
    """The task of fitting a least-squares read-out by a solver other than the Cholesky factorisation of HᵀH."""

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        super().__init__(dataset, replace(plan, least_squares=True))
        if not self.validates and dataset.blocks and len(dataset.x) < self.survey.n_rows <= (plan.width or 0) + 1:
            super().__init__(_in_memory(dataset), self.plan)

    def built(self, candidate: Candidate, rows: TableFitter) -> Network:
        layer = rows.network(candidate).layer if candidate.selected else rows.layer(candidate)
        return self.solved(candidate, layer, rows)

    def notes(self, candidate: Candidate) -> dict[str, Any]:
        return {"solver": self.solver(candidate, self.whole)}

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        if not (self.plan.names_solver or _few(self.survey.n_rows, self.plan)):
            return Supervised.finish(self, candidate, trial)  # the arrays held only a sample of a stream
        model = super().finish(candidate, trial)
        if trial or not self.dataset.labels:
            return model
        rows = self.whole
        # Leave-one-out scores give the temperature, through whichever of HHᵀ and HᵀH is smaller.
        if len(rows.y) > candidate.width + 1 or not self.sample.complete:
            return replace(model, head=Supervised.finish(self, candidate, None).head)
        left_out = dual_leave_one_out(rows.layer(candidate)(rows.views[0]), rows.y, rows.weight, candidate.C)
        return replace(model, head=self.targets.head(fit_temperature(left_out, rows.y, rows.weight)))


def _in_memory(dataset: Dataset) -> Dataset:
    """Return the dataset with all its rows in memory. The dual form's calibration needs every row at once."""
    blocks = list(dataset.batches())
    x, y = np.vstack([block.x for block in blocks]), np.vstack([block.y for block in blocks])
    weight = np.concatenate([np.ones(len(block.x)) if block.weight is None else block.weight for block in blocks])
    return replace(dataset.span(slice(0)), x=x, y=y, weight=weight, class_weight=None)
