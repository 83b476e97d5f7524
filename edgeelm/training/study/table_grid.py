"""The width × C grid of a classifier or a regressor."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.errors import EdgeElmError
from edgeelm.ir.record import Validation
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.training.plan import plan_of
from edgeelm.training.prepare.splits import NEVER_SCORED, UNUSED, Split
from edgeelm.training.problem import Problem
from edgeelm.training.select import Candidate
from edgeelm.training.study.grid import Grid, Losses, cross_validate
from edgeelm.training.study.landscape import landscape
from edgeelm.training.tasks.supervised.fitter import TableFitter
from edgeelm.training.tasks.supervised.task import Supervised
from edgeelm.training.tasks.supervised.trials import TableTrials


@one_blas_thread()
def study(problem: Problem, grid: Grid, *, compare: bool = False, searches_features: bool = False) -> dict[str, Any]:
    """Cross-validate every cell. Each seed has the folds, window features and layer that `train` has with that seed."""
    runs: list[Losses] = []

    def advance(share: float) -> None:
        progress.advance("Scoring the grid", len(runs) + share, grid.n_seeds)

    for seed in reversed(grid.seeds):  # which ends on the rows and folds of the first seed
        rows, split, inputs = _prepared(problem, grid, seed, searches_features)
        runs.append(_losses(grid, rows, split, inputs, advance))
    advance(0)

    figures = landscape(grid, runs[::-1], rows.classifies, int((split.fold >= 0).sum()))
    figures |= {
        "rows": len(rows.y),
        "folds": split.n_folds,
        "method": split.method,
        "weighted": problem.class_weight is not None,
    }
    if compare:
        from edgeelm.training.study.rivals import against_rivals

        folds = TableTrials(rows, split).folds
        tables = [(_as_table(fitted, fitted, inputs), _as_table(held, fitted, inputs)) for fitted, held in folds]
        figures["comparison"] = against_rivals(_best_cell(grid, figures), tables)
    return figures


def command_validation(
    problem: Problem, grid: Grid, figures: dict[str, Any], searches_features: bool = False
) -> Validation:
    """What `train` will report for the best cell. It may use fewer folds than the grid."""
    rows, split, inputs = _prepared(problem, grid, grid.seed, searches_features)
    trials, best = TableTrials(rows, split), replace(_best_cell(grid, figures), pool=inputs.pool, n_kept=inputs.n_kept)
    return trials.summary(trials.run(best), baseline=trials.baseline())


def _best_cell(grid: Grid, figures: dict[str, Any]) -> Candidate:
    return grid.candidate(figures["best"]["n_hidden"], figures["best"]["C"])


def _prepared(problem: Problem, grid: Grid, seed: int, searches_features: bool) -> tuple[TableFitter, Split, Candidate]:
    """Return the rows, their folds, and a candidate that reads the features that every cell reads."""
    plan = plan_of(grid.settings(seed), "classify" if problem.labels else "regress")
    task = Supervised(problem, replace(plan, validates=True, searches_features=searches_features))
    if task.split is None:
        raise EdgeElmError("There is too little data to hold any out, so no cell can be scored. Add more.")
    return task.whole, task.split, task.given()


def _losses(grid: Grid, rows: TableFitter, split: Split, inputs: Candidate, advance: Callable[[float], None]) -> Losses:
    """Return the grid's losses. Each fold chooses its own window features, so then the folds share no work."""
    if inputs.pool is None:
        return cross_validate(grid, rows, split, advance)
    folds = []
    for fold in range(split.n_folds):
        fitted, held = split.sides(fold)
        side = np.full(len(rows.y), UNUSED)
        side[fitted], side[held] = NEVER_SCORED, 0
        table = _as_table(rows, rows.part(fitted), inputs)
        folds.append(cross_validate(grid, table, Split(side, 1, split.method), lambda _: None))
        advance((fold + 1) / split.n_folds)
    sums, weights, trivial = zip(*folds, strict=True)
    return Losses(np.concatenate(sums, axis=1), np.concatenate(weights, axis=1), np.concatenate(trivial))


def _as_table(rows: TableFitter, chooser: TableFitter, inputs: Candidate) -> TableFitter:
    """Return `rows` as a table of the features that the rows of `chooser` choose."""
    return TableFitter([chooser.features(inputs, rows)], rows.y, rows.weight, rows.seed, rows.classifies)
