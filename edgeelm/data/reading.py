"""The ways in and out: data to train on, data for a trained model, and results as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from edgeelm.data.names import Paths, expand
from edgeelm.data.options import DataOptions, flags_of
from edgeelm.data.recordings.labels import are_recordings
from edgeelm.data.recordings.rows import recording_rows
from edgeelm.data.recordings.training import read_recordings
from edgeelm.data.series import backtest_rows, read_series, read_series_training
from edgeelm.data.sources import table_files
from edgeelm.data.tables.rows import table_rows
from edgeelm.data.tables.training import read_tables
from edgeelm.dataset import Dataset, Rows
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.model import Model

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # how a cell starts that a spreadsheet would run
_HARMLESS = re.compile(r"[+-]((\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?)?")  # a sign, alone or before a number


def read_training(paths: Paths, options: DataOptions | None = None) -> Dataset:
    """Read the data that `train` would learn from. What is decided on the way goes out as notes and warnings.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or patterns.
    options : DataOptions, optional
        What the data means.

    Returns
    -------
    Dataset
        It has `x`, `y`, `labels` and a `description`. Of a large input `x` is a sample, and `blocks()` reads every
        row.

    Examples
    --------
    >>> read_training("pumps.csv").labels
    ('ok', 'worn')
    """
    options = options or DataOptions()
    found = expand(paths)
    if options.forecasts:
        dataset = read_series_training(table_files(found), options)
    elif options.window or options.clips or are_recordings(found, bool(options.target), options.flags):
        dataset = read_recordings(found, options)
    else:
        dataset = read_tables(table_files(found), options)
    description = dataset.description
    if dataset.blocks:
        description += f"\nSettings are chosen on a sample of {len(dataset.x):,}, drawn from all of the input."
    return replace(dataset, description=description, reading=options.flags.given)


def read_blocks(
    paths: Paths, model: Model, *, targets: bool, hop: int | None = None, across_labels: bool = False
) -> Iterator[Rows]:
    """Read data for a trained model, in order and a bounded block at a time.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or patterns.
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    targets : bool
        Whether to read the known answers too. Rows that have none are then skipped with a note. A detector needs
        none, and its `y` is None without labels.
    hop : int, optional
        The samples from one window's start to the next one's. By default it is that of training.
    across_labels : bool
        Gives the rows as a device would meet them, which knows no labels. Windows run on through a change of label
        and take that of their last sample, rows with no label are kept, and files whose clocks follow on are
        joined.

    Examples
    --------
    >>> model = load("pump.elm")
    >>> answers = [model.predict(rows.x) for rows in read_blocks("later.csv", model, targets=False)]
    """
    check_hop(model, hop)
    if model.inputs.source == "recording":
        rows = recording_rows(paths, model, targets, hop or model.inputs.hop, across_labels)
    elif model.inputs.source == "series":
        rows = backtest_rows(read_series(paths, model), model, targets, hop or 1)
    else:
        rows = table_rows(table_files(paths), model, targets, across_labels)
    return _naming_layout(rows) if flags_of(model).is_bare else rows


def check_hop(model: Model, hop: int | None) -> None:
    """Raise unless the model can take this --hop."""
    if hop is not None and model.inputs.source == "table":
        raise UsageError("--hop is the step between windows, and this model takes the rows of a table.")
    if hop is not None and model.inputs.clips:
        raise UsageError("--hop is the step between windows, and this model takes whole clips.")
    if hop is not None and hop < 1:
        raise UsageError(f"--hop must be at least 1, not {hop}.")


def _naming_layout(rows: Iterator[Rows]) -> Iterator[Rows]:
    """Add to an error that the model reads bare text, since a user whose model was migrated never asked for that."""
    try:
        yield from rows
    except EdgeElmError as error:
        error.args = (f"{error} This model reads plain rows and columns. For a device's log, add --layout auto.",)
        raise


def csv_text(columns: Mapping[str, Any], header: bool = True) -> str:
    """Return columns of equal length as CSV. Text that a spreadsheet would run gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    return text.getvalue()


def _cells(column: Any) -> list[Any]:
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biuf":
        return values
    safe = {value: _inert(value) for value in set(values) if isinstance(value, str)}
    return [safe.get(value, value) for value in values]


def _inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
