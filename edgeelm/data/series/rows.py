"""A series for a trained forecaster."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from edgeelm import progress
from edgeelm.data.dataset import Rows
from edgeelm.data.flags import flags_of
from edgeelm.data.matching import locate
from edgeelm.data.names import Paths, match
from edgeelm.data.older import is_older, needs_bare, open_bare
from edgeelm.data.series.history import Series
from edgeelm.data.series.loading import find_time, load_series, open_series, rate_of
from edgeelm.data.sources import Tables, table_files
from edgeelm.data.survey import survey
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.ir import Model


def read_series(paths: Paths, model: Model) -> Series:
    """The columns that a forecaster was trained on, cleaned as they were in training."""
    if model.inputs.source != "series":
        raise UsageError("Only a forecaster reads a series.")
    files, flags = table_files(paths), flags_of(model)
    bare = needs_bare(files[0], model, lambda: open_series(files, flags).first)
    tables = Tables.open(files, partial(open_bare, model=model)) if bare else open_series(files, flags)
    tables.first.announce()
    found = survey(tables, ())
    columns, _ = locate(tables.first, model)
    spare = [i for i in range(len(found.profiles)) if i not in columns]
    named = match([model.inputs.time_column or ""], tables.names)[0]
    time = named if named in spare else find_time(found, spare)
    series = load_series(found, columns, time, blank_is_gap=not is_older(model))
    rate = None if time is None else rate_of(series, tables.names[time], flags.time_unit)
    spacing, clock = model.training.get("spacing"), series.clock
    if rate and model.inputs.file_rate:
        differs = not rate.matches(model.inputs.file_rate, any_unit=not spacing)
    else:  # a few days in a row do not show whether weekends are left out
        differs = bool(spacing and clock.unit and len(clock.times) > 10 and clock.spacing != spacing)
    if differs:
        raise EdgeElmError(
            f"{series.title}: rows come {clock.spacing}, but in training they came "
            f"{spacing or 'at another step'}. Resample the series."
        )
    return series


def backtest_rows(series: Series, model: Model, targets: bool, hop: int) -> Iterator[Rows]:
    """Every window with the values that followed it. `time` is that of its last lag."""
    lags, last = model.inputs.window, -np.inf
    for x, y, starts in series.windows(lags, model.n_outputs * targets, hop):
        where = {"time": series.clock.texts(series.clock.times[starts + lags - 1])}
        yield Rows(np.array(x), y if targets else None, (), where, np.diff(starts, prepend=last) != hop)
        last = starts[-1]
        progress.advance("Forecasting", int(starts[-1]), len(series.values))
    progress.advance("Forecasting", 1, 1)
