"""The grids of classifiers, regressors and forecasters, and the other kinds of model that they are compared with."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from edgeelm import progress
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.model.record import Validation
from edgeelm.scoring.score import score
from edgeelm.search.grid import Grid, Losses, cross_validate, landscape, row_losses, scores_of
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.training.fit import fit_model
from edgeelm.training.plan import plan_of
from edgeelm.training.prepare.splits import NEVER_SCORED, UNUSED, Split
from edgeelm.training.select import Candidate, Fitter
from edgeelm.training.tasks.forecast import Forecasting
from edgeelm.training.tasks.supervised import Supervised
from edgeelm.training.tasks.supervised_networks import TableFitter
from edgeelm.training.tasks.supervised_scores import TableTrials

# ---- An ELM beside a back-propagation network, an SVM and a forest, on the same rows and folds.


MAX_ROWS = 5000  # an SVM's time grows with the square of the rows
ROW_VISITS = 400_000  # a small table needs more than scikit-learn's 200 epochs to converge
MLP_ACTIVATIONS = {"tanh": "tanh", "sigmoid": "logistic", "linear": "identity"}

Predictor = Callable[[Floats], Floats]


def against_rivals(candidate: Candidate, folds: Sequence[tuple[Fitter, Fitter]]) -> list[dict[str, Any]]:
    """Return each model's scores, and the seconds that one fit takes.

    A fold is the rows to fit and the rows to score.
    """
    folds = [(fitted.part(np.arange(len(fitted.y))[-MAX_ROWS:]), held) for fitted, held in folds]
    rows = folds[0][0]
    n_rows = round(np.mean([len(fitted.y) for fitted, _ in folds]))
    learners: dict[str, Callable[[Fitter], Predictor]] = {
        "ELM": lambda fitted: fitted.network(candidate),
        **{name: partial(_fitted, rival) for name, rival in _rivals(candidate, rows, n_rows).items()},
    }
    results = []
    for name, learn in learners.items():
        seconds, sums = [], np.zeros((2, 2))
        for done, sides in enumerate(folds):
            progress.advance(f"Comparing: {name}", done, len(folds))
            started = time.perf_counter()
            predict = learn(sides[0])
            seconds.append(time.perf_counter() - started)
            for total, side in zip(sums, sides, strict=True):
                losses = row_losses(predict(side.views[0]).T, side.y, rows.classifies)
                total += losses @ side.weight, side.weight.sum()
        training, validation = scores_of(sums[:, 0] / sums[:, 1], rows.classifies).tolist()
        figures = {"training": training, "validation": validation, "seconds": float(np.median(seconds))}
        results.append({"model": name, **figures, "rows": n_rows, "folds": len(folds)})
    progress.advance("Comparing", 1, 1)
    return results


def _rivals(candidate: Candidate, rows: Fitter, n_rows: int) -> dict[str, Any]:
    network, forest = (
        (MLPClassifier, RandomForestClassifier) if rows.classifies else (MLPRegressor, RandomForestRegressor)
    )
    return {
        "back-propagation": network(
            hidden_layer_sizes=(candidate.width,),
            activation=MLP_ACTIVATIONS.get(candidate.activations[0], "relu"),
            max_iter=max(200, ROW_VISITS // n_rows),
            random_state=rows.seed,
        ),
        "SVM": SVC() if rows.classifies else MultiOutputRegressor(SVR()) if rows.y.shape[1] > 1 else SVR(),
        "forest": forest(random_state=rows.seed),
    }


def _fitted(rival: Any, rows: Fitter) -> Predictor:
    n_outputs = rows.y.shape[1]
    y = rows.y.argmax(axis=1) if rows.classifies else rows.y if n_outputs > 1 else rows.y[:, 0]
    if rows.classifies and len(set(y)) == 1:  # which an SVM refuses
        return lambda x: np.tile(rows.y[0], (len(x), 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = clone(rival).fit(rows.views[0], y, sample_weight=rows.weight / rows.weight.mean())
    if rows.classifies:
        return lambda x: np.eye(n_outputs)[fitted.predict(x)]
    return lambda x: fitted.predict(x).reshape(len(x), n_outputs)


# ---- The width × C grid of a classifier or a regressor.


@one_blas_thread()
def study(dataset: Dataset, grid: Grid, *, compare: bool = False, searches_features: bool = False) -> dict[str, Any]:
    """Cross-validate every cell. Each seed has the folds, window features and layer that `train` has with that seed."""
    runs: list[Losses] = []

    def advance(share: float) -> None:
        progress.advance("Scoring the grid", len(runs) + share, grid.n_seeds)

    for seed in reversed(grid.seeds):  # which ends on the rows and folds of the first seed
        rows, split, inputs = _prepared(dataset, grid, seed, searches_features)
        runs.append(_losses(grid, rows, split, inputs, advance))
    advance(0)

    figures = landscape(grid, runs[::-1], rows.classifies, int((split.fold >= 0).sum()))
    figures |= {
        "rows": len(rows.y),
        "folds": split.n_folds,
        "method": split.method,
        "weighted": dataset.class_weight is not None,
    }
    if compare:
        folds = TableTrials(rows, split).folds
        tables = [(_as_table(fitted, fitted, inputs), _as_table(held, fitted, inputs)) for fitted, held in folds]
        figures["comparison"] = against_rivals(_best_cell(grid, figures), tables)
    return figures


def command_validation(
    dataset: Dataset, grid: Grid, figures: dict[str, Any], searches_features: bool = False
) -> Validation:
    """Return what `train` will report for the best cell. It may use fewer folds than the grid."""
    rows, split, inputs = _prepared(dataset, grid, grid.seed, searches_features)
    trials, best = TableTrials(rows, split), replace(_best_cell(grid, figures), pool=inputs.pool, n_kept=inputs.n_kept)
    return trials.summary(trials.run(best), baseline=trials.baseline())


def _best_cell(grid: Grid, figures: dict[str, Any]) -> Candidate:
    return grid.candidate(figures["best"]["n_hidden"], figures["best"]["C"])


def _prepared(dataset: Dataset, grid: Grid, seed: int, searches_features: bool) -> tuple[TableFitter, Split, Candidate]:
    """Return the rows, their folds, and a candidate that reads the features that every cell reads."""
    plan = plan_of(grid.settings(seed), "classify" if dataset.labels else "regress")
    task = Supervised(dataset, replace(plan, validates=True, searches_features=searches_features))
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


# ---- The width × C grid of a forecaster.
#
# A forecaster lays out its direct links anew for each width and C, so its cells share no Gram matrix: each is the very
# fit that `train` makes, with its backtest.


@one_blas_thread()
def forecast_study(dataset: Dataset, grid: Grid, *, compare: bool = False) -> dict[str, Any]:
    """Run `study` for a forecaster. The training score is that of the finished model, on every window."""
    shape = len(grid.widths), len(grid.Cs)
    runs: list[Losses] = []
    seconds, validations = np.empty(shape), {}
    for seed in reversed(grid.seeds):  # which ends on the figures of the first seed
        squares = np.empty((2, 1, *shape))
        for done, (i, j) in enumerate(np.ndindex(shape)):
            progress.advance("Backtesting the grid", len(runs) + done / seconds.size, grid.n_seeds)
            started = time.perf_counter()
            with progress.listening(None):
                cell_settings = replace(grid.settings(seed), n_hidden=grid.widths[i], C=grid.Cs[j])
                model = fit_model(dataset, cell_settings, "forecast")
            seconds[i, j] = time.perf_counter() - started
            if "validation" not in model.training:
                raise EdgeElmError("The series is too short to hold any of it out, so no cell can be scored.")
            validations[i, j] = validation = model.training["validation"]
            fitted = score(model.head, model.outputs(dataset.x), dataset.y)
            squares[:, 0, i, j] = fitted.value**2, validation["score"] ** 2
        runs.append(Losses(squares, np.ones((2, 1)), np.array([validation["baseline"] ** 2])))
    progress.advance("Backtesting the grid", 1, 1)

    figures = landscape(grid, runs[::-1], classifies=False)
    best = figures["best"]
    cell = grid.widths.index(best["n_hidden"]), grid.Cs.index(best["C"])
    figures |= {key: validation[key] for key in ("folds", "method")}
    figures |= {"rows": len(dataset.x), "weighted": False, "command_validation": validations[cell]}
    if compare:
        candidate = grid.candidate(best["n_hidden"], best["C"])
        backtest = Forecasting(dataset, plan_of(grid.settings(grid.seed), "forecast")).trials
        assert backtest
        _, *rivals = against_rivals(candidate, backtest.folds)
        training, held_out = np.sqrt(squares[:, 0, *cell]).tolist()
        own = {"model": "ELM", "training": training, "validation": held_out, "seconds": float(seconds[cell])}
        figures["comparison"] = [rivals[0] | own | {"rows": len(dataset.x)}, *rivals]
    return figures
