"""`edgeelm tune` as a function: how width and C trade underfitting against overfitting, on the user's data."""

import os
import shlex
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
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
from edgeelm.data import DataOptions, read_training
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.files import PathLike, path_list
from edgeelm.jobs.train import for_training
from edgeelm.model import Floats
from edgeelm.scoring.score import score
from edgeelm.search.grid import Grid, Losses, cross_validate, landscape, row_losses, scores_of
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.training.fit import fit_model, with_features
from edgeelm.training.options import SignalOptions
from edgeelm.training.plan import plan_of
from edgeelm.training.prepare.splits import NEVER_SCORED, UNUSED, Split
from edgeelm.training.select import Candidate, Fitter
from edgeelm.training.tasks.forecast import Forecasting
from edgeelm.training.tasks.supervised import Supervised
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials

MAX_ROWS = 5000  # an SVM's time grows with the square of the rows
ROW_VISITS = 400_000  # a small table needs more than scikit-learn's 200 epochs to converge
MLP_ACTIVATIONS = {"tanh": "tanh", "sigmoid": "logistic", "linear": "identity"}

Predictor = Callable[[Floats], Floats]


def tune(
    paths: PathLike | Sequence[PathLike],
    options: DataOptions | None = None,
    grid: Grid | None = None,
    *,
    balanced: bool = False,
    features: str | None = None,
    compare: bool = False,
) -> dict[str, Any]:
    """Score a grid of widths and values of C by cross-validation, to show where a model underfits and overfits.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or patterns.
    options : DataOptions, optional
        As for `train`.
    grid : Grid, optional
        The widths, the values of C and the seeds to try.
    balanced : bool
        Whether rare classes count as much as common ones.
    features : str, optional
        The families of window features, such as "stats,bands". By default they are chosen.
    compare : bool
        Also scores a back-propagation network, an SVM and a forest on the same folds.

    Returns
    -------
    dict
        The object that `edgeelm tune --json` prints. It has the score of each pair of a width and a C, the
        `train` command that makes a model with the best pair, and the score which that command will report.

    Examples
    --------
    >>> study = tune("pumps.csv", grid=Grid(widths=(8, 16), Cs=(1.0, 10.0), n_seeds=1))
    """
    paths = path_list(paths)
    options, grid = options or DataOptions(), grid or Grid()
    if options.task == "anomaly":
        raise UsageError("A detector has no known answers to score a grid by. edgeelm train --task anomaly sizes it.")
    signals = SignalOptions(features)
    dataset = read_training(paths, options)
    progress.note(dataset.description)
    dataset = with_features(for_training(dataset, balanced), plan_of(grid.settings(grid.seed), dataset.task, signals))
    if dataset.task == "forecast":
        figures = _forecast_study(dataset, grid, compare=compare)
    else:
        searches = dataset.inputs.source == "recording" and features in (None, "auto")
        if searches:
            features = "auto"  # a fit with fixed settings searches only if it is told to
        figures = study(dataset, grid, compare=compare, searches_features=searches, for_command=True)
    given = {field.name: value for field in fields(options) if (value := getattr(options, field.name)) != field.default}
    if features:
        given["features"] = features
    if balanced:
        given["balanced"] = True
    cell = {
        "hidden": figures["best"]["n_hidden"],
        "C": figures["best"]["C"],
        "activation": figures["activation"],
        "weight-scale": grid.weight_scale,
        "effort": "fast",
        "seed": grid.seed,
    }
    words = ["edgeelm", "train", *map(_file_word, paths), *_flags(given), *_flags(cell)]
    return {"task": dataset.task, **figures, "command": shlex.join(words)}


def _file_word(path: PathLike) -> str:
    name = os.fspath(path)
    return f"./{name}" if name.startswith("-") else name


def _flags(options: dict[str, Any]) -> list[str]:
    """Return the options as the words of a command. An option with several values is repeated."""
    words = []
    for name, values in options.items():
        for value in values if isinstance(values, tuple | list) else [values]:
            words.append(f"--{name.replace('_', '-')}")
            if isinstance(value, float) and float(f"{value:g}") == value:
                words.append(f"{value:g}")
            elif value is not True:
                words.append(str(value))
    return words


@one_blas_thread()
def study(
    dataset: Dataset, grid: Grid, *, compare: bool = False, searches_features: bool = False, for_command: bool = False
) -> dict[str, Any]:
    """Cross-validate every cell. Each seed has the folds, window features and layer that `train` has with that seed.

    `for_command` adds the score that `train` will report for the best cell, which takes further fits.
    """
    runs: list[Losses] = []

    def advance(share: float) -> None:
        progress.advance("Scoring the grid", len(runs) + share, grid.n_seeds)

    for seed in reversed(grid.seeds):  # which ends on the rows and folds of the first seed
        plan = plan_of(grid.settings(seed), "classify" if dataset.labels else "regress")
        task = Supervised(dataset, replace(plan, validates=True, searches_features=searches_features))
        if task.split is None:
            raise EdgeElmError("There is too little data to hold any out, so no cell can be scored. Add more.")
        rows, split, inputs = task.whole, task.split, task.given()  # `inputs` reads what every cell reads
        runs.append(_losses(grid, rows, split, inputs, advance))
    advance(0)

    figures = landscape(grid, runs[::-1], rows.classifies, int((split.fold >= 0).sum()))
    figures |= {
        "rows": len(rows.y),
        "folds": split.n_folds,
        "method": split.method,
        "weighted": dataset.class_weight is not None,
    }
    if not (compare or for_command):
        return figures
    trials, best = TableTrials(rows, split), grid.candidate(figures["best"]["n_hidden"], figures["best"]["C"])
    if compare:
        tables = [(_as_table(fitted, fitted, inputs), _as_table(held, fitted, inputs)) for fitted, held in trials.folds]
        figures["comparison"] = _against_rivals(best, tables)
    if for_command:  # `train` may use fewer folds than the grid
        trial = trials.run(replace(best, pool=inputs.pool, n_kept=inputs.n_kept))
        figures["command_validation"] = trials.summary(trial, baseline=trials.baseline())
    return figures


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


@one_blas_thread()
def _forecast_study(dataset: Dataset, grid: Grid, *, compare: bool = False) -> dict[str, Any]:
    """Run `study` for a forecaster. The training score is that of the finished model, on every window.

    A forecaster lays out its direct links anew for each width and C, so its cells share no Gram matrix: each is the
    very fit that `train` makes, with its backtest.
    """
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
        _, *rivals = _against_rivals(candidate, backtest.folds)
        training, held_out = np.sqrt(squares[:, 0, *cell]).tolist()
        own = {"model": "ELM", "training": training, "validation": held_out, "seconds": float(seconds[cell])}
        figures["comparison"] = [rivals[0] | own | {"rows": len(dataset.x)}, *rivals]
    return figures


def _against_rivals(candidate: Candidate, folds: Sequence[tuple[Fitter, Fitter]]) -> list[dict[str, Any]]:
    """Return the scores of an ELM, a back-propagation network, an SVM and a forest, and the seconds of one fit.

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
    if rows.classifies:
        network, svm, forest = MLPClassifier, SVC(), RandomForestClassifier
    else:
        network, forest = MLPRegressor, RandomForestRegressor
        svm = MultiOutputRegressor(SVR()) if rows.y.shape[1] > 1 else SVR()
    return {
        "back-propagation": network(
            hidden_layer_sizes=(candidate.width,),
            activation=MLP_ACTIVATIONS.get(candidate.activations[0], "relu"),
            max_iter=max(200, ROW_VISITS // n_rows),
            random_state=rows.seed,
        ),
        "SVM": svm,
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
