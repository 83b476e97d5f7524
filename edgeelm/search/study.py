"""`edgeelm tune` as a function: how width and C trade underfitting against overfitting, on the user's data."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from edgeelm import progress
from edgeelm.data import DataOptions, read_training
from edgeelm.errors import UsageError
from edgeelm.files import PathLike
from edgeelm.jobs.train import for_training
from edgeelm.search.grid import Grid
from edgeelm.search.task_grids import command_validation, forecast_study, study
from edgeelm.training.fit import with_features
from edgeelm.training.options import SignalOptions
from edgeelm.training.plan import plan_of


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
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    options, grid = options or DataOptions(), grid or Grid()
    if options.task == "anomaly":
        raise UsageError("A detector has no known answers to score a grid by. edgeelm train --task anomaly sizes it.")
    signals = SignalOptions(features)
    dataset = read_training(paths, options)
    progress.note(dataset.description)
    dataset = with_features(for_training(dataset, balanced), plan_of(grid.settings(grid.seed), dataset.task, signals))
    if dataset.task == "forecast":
        figures = forecast_study(dataset, grid, compare=compare)
    else:
        searches = dataset.inputs.source == "recording" and features in (None, "auto")
        if searches:
            features = "auto"  # a fit with fixed settings searches only if it is told to
        figures = study(dataset, grid, compare=compare, searches_features=searches)
        figures["command_validation"] = command_validation(dataset, grid, figures, searches)
    given = {field.name: value for field in fields(options) if (value := getattr(options, field.name)) != field.default}
    given |= {"features": features} if features else {}
    cell = {
        "hidden": figures["best"]["n_hidden"],
        "C": figures["best"]["C"],
        "activation": figures["activation"],
        "weight-scale": grid.weight_scale,
        "effort": "fast",
        "seed": grid.seed,
    }
    words = ["edgeelm", "train", *map(_file_word, paths), *_flags(given), *["--balanced"] * balanced, *_flags(cell)]
    return {"task": dataset.task, **figures, "command": shlex.join(words)}


def _file_word(path: PathLike) -> str:
    name = os.fspath(path)
    return f"./{name}" if name.startswith("-") else name


def _flags(options: dict[str, Any]) -> list[str]:
    def word(value: Any) -> str:
        short = f"{value:g}" if isinstance(value, float) else None
        return short if short and float(short) == value else str(value)

    return [
        part
        for name, values in options.items()
        for value in (values if isinstance(values, tuple | list) else [values])
        for part in (f"--{name.replace('_', '-')}", word(value))[: 1 if value is True else 2]
    ]
