"""Training data from a series."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.dataset import DataOptions, Dataset
from edgeelm.data.dates import DAY
from edgeelm.data.long import refuse_mixed
from edgeelm.data.roles import Named, drop_hint, is_row_number
from edgeelm.data.sampling import Batch, ExampleSource, gather
from edgeelm.data.series.history import lagged
from edgeelm.data.series.loading import clocks_among, find_time, load_series, open_series, rate_of
from edgeelm.data.survey import Census, survey
from edgeelm.data.windows import check_size
from edgeelm.errors import EdgeElmError
from edgeelm.ir import Column, Floats, Inputs
from edgeelm.wording import counted, names_of, quoted

DEFAULT_LAGS = 24
# A few of the cycles that data at this spacing usually has.
SEASONAL_LAGS = {("month", 1): 36, ("month", 3): 12, ("microsecond", DAY): 28, ("microsecond", DAY // 24): 48}


def read_series_training(files: Sequence[Path], options: DataOptions) -> Dataset:
    tables = open_series(files, options.flags)
    tables.first.announce()
    refuse_mixed(tables.first, options.drop)
    found = survey(tables, ())
    named = Named.of(tables.names, tables.first.path, options)
    others = named.others(tables.first)
    time = (
        named.time
        if named.time is not None
        else find_time(found, [i for i in others if i not in named.keep], not named.targets)
    )
    columns = _choose_columns(found, named, [i for i in others if i != time])
    series, names = load_series(found, columns, time), [tables.names[i] for i in columns]
    if not np.nanmax(series.values[:, 0]) > np.nanmin(series.values[:, 0]):
        raise EdgeElmError(
            f"{tables.title}: {quoted(names[0])} never changes. Choose the column to forecast with --target."
        )
    horizon = options.horizon or 1
    usual = SEASONAL_LAGS.get((series.clock.unit, int(series.clock.step)), DEFAULT_LAGS)
    lags = options.lags or max(1, min(max(usual, 2 * horizon), len(series.values) // 5))
    check_size(lags + horizon, len(columns), "--lags and --horizon of")
    time_name = None if time is None else tables.names[time]
    rate = rate_of(series, time_name, options.time_unit) if time_name else None
    described = tuple(Column(tables.names[i], unit=tables.first.unit(i)) for i in columns)
    inputs = Inputs(described, "series", lags, time_column=time_name, file_rate=rate.hz if rate else None)
    count = sum(len(starts) for _, _, starts in series.windows(lags, horizon))
    stretches, step = series.stretches(), max(lags + horizon, limits.PIECE_VALUES // inputs.size)
    parts = [slice(start, start + step + lags + horizon - 1) for start in range(0, len(stretches), step)]
    read, *pieces = (
        partial(_batches, series.values[rows], stretches[rows], lags, horizon) for rows in (slice(None), *parts)
    )

    def describe(n_rows: int) -> str:
        first, last = series.clock.texts(series.clock.times[[0, -1]])
        order = f"{series.clock.spacing} from {first} to {last}" if time_name else "in file order, with no time column"
        advice = "" if options.lags and options.horizon else " Change these with --horizon and --lags."
        return (
            f"{tables.title}: {counted(len(series.values), 'row')}, {order}; {counted(n_rows, 'window')}.\n"
            f"Task: forecast {quoted(names[0])} {counted(horizon, 'step')} ahead from the last {lags}.{advice}"
        )

    examples = ExampleSource(
        tables.title, inputs, "forecast", (names[0],), (), [count], read, pieces, columns=tables.names
    )
    return replace(gather(examples, describe), spacing=series.clock.spacing if series.clock.unit else None)


def _batches(values: Floats, stretches: Floats, lags: int, horizon: int) -> Iterator[Batch]:
    return (Batch(x, y, None, starts) for x, y, starts in lagged(values, stretches, lags, horizon))


def _choose_columns(found: Census, named: Named, others: Sequence[int]) -> list[int]:
    """The target, then every other column of measurements that is nearly complete."""
    profiles = found.profiles
    numeric = [i for i in others if not (profiles[i].is_text or profiles[i].is_empty)]
    target = named.targets[0] if named.targets else numeric[-1] if numeric else None
    if target is None or profiles[target].is_text or profiles[target].is_empty:
        raise EdgeElmError(f"{found.tables.title}: a forecast needs a column of numbers. Choose one with --target.")
    clocks = clocks_among(found, numeric)

    def is_useful(i: int) -> bool:
        nearly_full = profiles[i].n_numbers >= 0.95 * profiles[target].n_numbers
        return nearly_full and profiles[i].low < profiles[i].high and not (i in clocks or is_row_number(profiles[i], i))

    extras = [i for i in numeric if i != target and (i in named.keep or is_useful(i))]
    if unused := [profiles[i].name for i in others if i not in (target, *extras) and not profiles[i].dates]:
        progress.note(
            f"Dropped {names_of(unused)}: a forecast takes no text, IDs, counters, constants or columns with many gaps."
        )
    if extras:
        progress.note(
            f"Extra inputs: {names_of(profiles[i].name for i in extras)}. The device must supply them too; "
            f"to leave one out, {drop_hint(profiles[extras[0]])}."
        )
    return [target, *extras]
