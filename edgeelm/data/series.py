"""Time series: sorted, without repeats, and cut into lags and the values that follow them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.cache import TableCache
from edgeelm.data.cells import Texts
from edgeelm.data.dates import DAY, TimeAxis, has_zone, parse_dates
from edgeelm.data.layout.encoding import locate
from edgeelm.data.layout.logs import by_sensor, open_log, refuse_mixed
from edgeelm.data.layout.roles import NamedColumns, flag_for, is_row_number
from edgeelm.data.layout.survey import Profile, Survey, survey
from edgeelm.data.libraries import pd
from edgeelm.data.limits import check_size
from edgeelm.data.names import Paths, position_of
from edgeelm.data.options import DataOptions, ReadFlags, flags_of
from edgeelm.data.rates import SECONDS, Rate
from edgeelm.data.sampling import Batch, gather
from edgeelm.data.sources import Tables, open_table, table_files
from edgeelm.data.table import TableBlock
from edgeelm.data.timing import PATIENCE, TIME_NAME, Clock, are_serial_days, is_count, unit_of_clock
from edgeelm.dataset import Dataset, Indices, Rows
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.model import Column, Floats, Inputs, Model
from edgeelm.runtime.windows import cut
from edgeelm.wording import counted, listed, names_of, quoted

PERIOD_NAME = re.compile(r"(?i)year|month|week|day|hour|minute|seconds?|period|step")
TIME_OF_DAY = re.compile(r"\d\d?:")
LOOSE = 0.25  # how far the usual steps of two series may differ
DEFAULT_LAGS = 24  # where the clock shows no season: a day of hours, or two years of months
# A few of the cycles that data at this spacing usually has.
SEASONAL_LAGS = {("month", 1): 36, ("month", 3): 12, ("microsecond", DAY): 28, ("microsecond", DAY // 24): 48}


@dataclass(frozen=True)
class Series:
    """A table of rows in order of time. The first column of `values` is the one that is forecast."""

    title: str
    values: Floats  # [times, columns], NaN for an empty cell
    clock: TimeAxis

    @property
    def times(self) -> list[str]:
        return self.clock.texts(self.clock.times)

    def following(self, count: int) -> list[str]:
        """Return the next `count` times after the last row. Without a time column they count rows from 1."""
        return self.clock.following(count)

    def stretches(self) -> Floats:
        """Return the number of each row's unbroken stretch, or NaN if the row lacks a value."""
        empty = np.isnan(self.values).any(axis=1)
        return np.where(empty, np.nan, np.cumsum(np.r_[False, self.clock.jumps] | empty))

    def last_window(self, lags: int) -> Floats:
        """Return the input row, [1, lags × columns], from which the series is continued."""
        stretches = self.stretches()
        if (unbroken := int((stretches == stretches[-1]).sum())) < lags:
            raise EdgeElmError(
                f"{self.title}: the model needs the last {counted(lags, 'row')} with no gap, "
                f"but the series ends with {unbroken}. Give more history, or fill the gap."
            )
        return self.values[-lags:].reshape(1, -1)

    def windows(self, lags: int, horizon: int, hop: int = 1) -> Iterator[tuple[Floats, Floats, Indices]]:
        """Yield the lags, the `horizon` target values after them, and the row at which the lags start.

        None spans a gap.
        """
        found = False
        for windows in _lagged(self.values, self.stretches(), lags, horizon, hop):
            found = True
            yield windows
        if not found:
            raise EdgeElmError(
                f"{self.title}: {counted(lags, 'lag')} and a horizon of {horizon} need {lags + horizon} rows in a row, "
                f"and its {counted(len(self.values), 'row')} have no such stretch. Give more data, or train with "
                "smaller --lags and --horizon."
            )


def _lagged(
    values: Floats, stretches: Floats, lags: int, horizon: int, hop: int = 1
) -> Iterator[tuple[Floats, Floats, Indices]]:
    width = values.shape[1]
    for both, _, _, starts in cut([(values, stretches, values[:, :0])], lags + horizon, hop):
        yield both[:, : lags * width], np.array(both[:, lags * width :: width]), starts


def _open_series(files: Sequence[Path], flags: ReadFlags) -> Tables:
    """Open all the files as one log, with one column for each sensor."""
    tables = Tables.open(files, partial(open_table if flags.is_bare else open_log, flags=flags))
    joined = replace(tables.first, read=lambda as_text: tables.read(as_text, "Scanning", TableCache()))
    wide = joined if flags.is_bare else by_sensor(joined)
    wide.announce()
    return tables if wide is joined else Tables(files[:1], wide)


def _even_clocks(found: Survey, candidates: Sequence[int]) -> list[int]:
    return [clock.column for clock in found.rising_clocks(candidates) if clock.longest <= 1.6 * clock.step]


def _find_time(found: Survey, candidates: Sequence[int], needs_one: bool = False) -> int | None:
    """Return the first column of dates, or else of numbers that are named like a time or that count.

    Numbers must seldom repeat, unlike the month of a daily series. With `needs_one`, a candidate must be left over to
    be the target.
    """
    if needs_one and len(candidates) < 2:
        return None
    profiles = found.profiles
    dates = [i for i in candidates if profiles[i].dates]
    most = max((len(profiles[i].texts) for i in dates), default=0)
    # Not the start of the export, repeated in every row. A date may repeat if the time of day follows it.
    dates = [
        i for i in dates if 2 * len(profiles[i].texts) > most or (i + 1 in dates and _is_time_of_day(profiles[i + 1]))
    ]
    varying = [i for i in candidates if profiles[i].seldom_repeats]
    named = [i for i in varying if TIME_NAME.fullmatch(profiles[i].name) or PERIOD_NAME.fullmatch(profiles[i].name)]
    numbers = [i for i in named if not profiles[i].is_text]
    counts = [0] if 0 in varying and profiles[0].counting else []
    return next(iter(dates + numbers + counts + _even_clocks(found, candidates[: -1 if needs_one else None])), None)


def _is_time_of_day(profile: Profile) -> bool:
    return TIME_OF_DAY.match(next(iter(profile.texts), "")) is not None


def _rate_of(series: Series, name: str, time_unit: str | None) -> Rate | None:
    """Return the number of rows a second. Months and working days have no fixed length."""
    clock = series.clock
    if clock.unit or len(clock.times) < 3:
        return Rate(1e6 / clock.step, LOOSE) if clock.unit == "microsecond" and len(clock.times) > 10 else None
    if is_count(name, clock.times):
        return None
    unit = unit_of_clock(name, clock.times, clock.step, time_unit)
    return Rate(1 / (clock.step * SECONDS[unit or "s"]), LOOSE, per_tick=not unit)


def _load_series(found: Survey, columns: Sequence[int], time: int | None, blank_is_gap: bool = True) -> Series:
    title = found.tables.title
    size = found.n_rows * len(columns)
    limits.refuse_above(
        limits.MAX_SERIES_VALUES, size, title, "values in a series", "Use its latest part, or resample it."
    )
    values = np.concatenate([np.column_stack([block.numbers(i) for i in columns]) for block in found.blocks()])
    times, zoned = (_row_counts(found, blank_is_gap), False) if time is None else _times(found, time)
    if (bad := np.isnan(times)).any():
        place = _place(found, int(bad.argmax()), time or 0)
        raise EdgeElmError(f"{place} is not a time. Fix the cell, or choose a column with --time.")
    if cut := [f"{block.path}, row {line}" for block in found.blocks() for line in block.cut_lines]:
        progress.note(f"Skipped {counted(len(cut), 'cut line')} (first at {cut[0]}).")
    if time is not None and times.dtype.kind == "f":
        times = _running_on(found, time, times, values)
    if (times[1:] < times[:-1]).any():
        progress.note(f"Sorted the rows by {quoted(found.tables.names[time or 0])}.")
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    repeats = np.r_[False, times[1:] == times[:-1]]
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    if len(clashes := np.flatnonzero(repeats[1:] & ~same.all(axis=1))):
        first, second = (_place(found, row, time or 0) for row in order[clashes[0] : clashes[0] + 2])
        raise EdgeElmError(
            f"{second} is also the time of {first.partition(', column')[0]}, which has other values. "
            "Keep one row for each time and one series a file, or choose another column with --time."
        )
    if repeats.any():
        progress.note(f"Dropped {counted(int(repeats.sum()), 'row')} that exactly repeated another.")
    # Rows at the end that have a time but no value yet are the ones to forecast.
    keep = ~repeats & np.logical_or.accumulate(~np.isnan(values[::-1, 0]))[::-1]
    if not keep.any():
        raise EdgeElmError(f"{title}: column {quoted(found.tables.names[columns[0]])} is empty. Fill it in.")
    series = Series(title, values[keep], TimeAxis.of(times[keep], zoned))
    _report_gaps(series)
    return series


def _running_on(found: Survey, column: int, times: Floats, values: Floats) -> Floats:
    """Return times that go on rising where the clock jumps back.

    A device's own clock wraps round, or starts again with the device. Sorting by it would shuffle the rows.
    """
    back = np.flatnonzero(times[1:] < times[:-1]) + 1
    timing = Clock.of(next(found.blocks()), column) if 0 < len(back) <= len(times) // 20 else None
    if not (timing and timing.pace and timing.step > 0):
        return times
    wrapped = ~timing.pauses(times, np.nan)[back] & (times[back - 1] - times[back] > timing.longest)
    # Rows that are merely out of order, or were exported twice, do not go over the same times with other values.
    highs, lows = np.maximum.reduceat(times, back), np.minimum.accumulate(times)[back - 1]
    repeated = pd.DataFrame(np.column_stack([times, values])).duplicated().to_numpy()[back]
    from_zero = (times[back] >= 0) & (times[back] < 20 * timing.longest)
    restarted = from_zero & (highs > lows) & ~repeated & ~wrapped
    if not (wrapped | restarted).all():
        return times
    progress.note(
        f"{quoted(found.tables.names[column])} starts again {counted(len(back), 'time')}, so the rows stay in file "
        "order and their times count on."
    )
    shifts = np.zeros(len(times))
    shifts[back] = times[back - 1] - times[back] + np.median(np.diff(times)) * np.where(wrapped, 1, PATIENCE)
    return times + np.cumsum(shifts)


def _row_counts(found: Survey, blank_is_gap: bool) -> Any:
    """Return a count for each row, in place of a clock. With `blank_is_gap`, a blank or cut line is a missing row."""
    steps = np.diff(np.concatenate([block.rows for block in found.blocks()]), prepend=0)
    steps[0] = 0
    return np.cumsum(1.0 + blank_is_gap * (steps > max(1, np.median(steps))))


def _times(found: Survey, column: int) -> tuple[Any, bool]:
    """Return each row's time, and whether the times came with a zone."""
    profile = found.profiles[column]
    if profile.is_text or (profile.whole and 15e6 < profile.low <= profile.high < 22e6):  # 20240131 is a date too
        texts = Texts.of(np.concatenate([_date_texts(found, block, column) for block in found.blocks()]))
        dates = parse_dates(texts, f"{found.tables.title}, column {quoted(profile.name)}")
        if TIME_OF_DAY.match(texts.distinct[0]):  # which starts again at midnight
            dates += np.cumsum(np.r_[False, np.diff(dates) < -np.timedelta64(12, "h")]).astype("m8[D]")
        if profile.is_text or not np.isnat(dates).any():
            return dates, has_zone(texts.distinct[0])
    numbers = np.concatenate([block.numbers(column) for block in found.blocks()])
    if are_serial_days(profile.name, profile.low, profile.high):
        progress.note(f"Read {quoted(profile.name)} as a spreadsheet's dates, which count days from 1900.")
        return np.datetime64("1899-12-30", "us") + np.rint(numbers * 86_400).astype("m8[s]"), False
    return numbers, False


def _date_texts(found: Survey, block: TableBlock, column: int) -> Any:
    """Return a column of dates, joined with the next one if that holds the time of day."""
    dates = block.texts(column).cells()
    if column + 1 == len(found.profiles) or not found.profiles[column + 1].dates or ":" in dates[0]:
        return dates
    times = block.texts(column + 1).cells()
    return dates + " " + times if TIME_OF_DAY.match(times[0]) else dates


def _place(found: Survey, row: int, column: int) -> str:
    for block in found.blocks():
        if row < len(block):
            return f"{block.place(row, column)}: {quoted(block.texts(column).text(row))}"
        row -= len(block)
    return found.tables.title


def _report_gaps(series: Series) -> None:
    clock = series.clock
    if len(jumps := np.flatnonzero(clock.jumps)):
        spans = [" to ".join(clock.texts(clock.times[i : i + 2])) for i in jumps[:3]]
        warn(
            f"{series.title}: rows come {clock.spacing}, but there {'are' if len(jumps) > 1 else 'is'} "
            f"{counted(len(jumps), 'gap')}: {listed(spans)}{' and more' * (len(jumps) > 3)}. No window spans a gap. "
            "To use the times around one, fill in its rows."
        )
    if len(empty := np.flatnonzero(np.isnan(series.values).any(axis=1))):
        warn(
            f"{series.title}: empty cells leave a gap in {counted(len(empty), 'row')}, "
            f"first at {clock.texts(clock.times[empty[:1]])[0]}. No window spans a gap. "
            "To use the times around one, fill in its cells."
        )
    if len(early := np.flatnonzero(np.diff(clock.ticks) < 0.5 * clock.step)):
        warn(
            f"{series.title}: most rows come {clock.spacing}, but {len(early):,} come much sooner, first at "
            f"{clock.texts(clock.times[early[:1] + 1])[0]}. Each row counts as one step; resample to an even spacing."
        )


def read_series(paths: Paths, model: Model) -> Series:
    """Read the columns that a forecaster was trained on, sorted and cleaned as they were in training.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or patterns.
    model : Model
        A forecaster.

    Examples
    --------
    >>> model = load("flow.elm")
    >>> forecast = model.predict(read_series("flow.csv", model).last_window(model.inputs.window))
    """
    if model.inputs.source != "series":
        raise UsageError("Only a forecaster reads a series.")
    files, flags = table_files(paths), flags_of(model)
    tables = _open_series(files, flags)
    found = survey(tables, ())
    columns, _ = locate(tables.first, model)
    spare = [i for i in range(len(found.profiles)) if i not in columns]
    named = position_of(model.inputs.time_column, tables.names)
    time = named if named in spare else _find_time(found, spare)
    series = _load_series(found, columns, time, blank_is_gap=not flags.is_bare)
    rate = None if time is None else _rate_of(series, tables.names[time], flags.time_unit)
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
    """Yield every window with the values that followed it. `time` is that of its last lag."""
    lags, last = model.inputs.window, -np.inf
    for x, y, starts in series.windows(lags, model.n_outputs * targets, hop):
        where = {"time": series.clock.texts(series.clock.times[starts + lags - 1])}
        yield Rows(np.array(x), y if targets else None, (), where, np.diff(starts, prepend=last) != hop)
        last = starts[-1]
        progress.advance("Forecasting", int(starts[-1]), len(series.values))
    progress.advance("Forecasting", 1, 1)


def read_series_training(files: Sequence[Path], options: DataOptions) -> Dataset:
    tables = _open_series(files, options.flags)
    refuse_mixed(tables.first, options.drop)
    found = survey(tables, ())
    named = NamedColumns.of(tables.names, tables.first.path, options)
    time = named.time
    if time is None:
        time = _find_time(found, [i for i in named.others if i not in named.keep], needs_one=not named.targets)
    columns = _choose_columns(found, named, [i for i in named.others if i != time])
    series, names = _load_series(found, columns, time), [tables.names[i] for i in columns]
    if not np.nanmax(series.values[:, 0]) > np.nanmin(series.values[:, 0]):
        raise EdgeElmError(
            f"{tables.title}: {quoted(names[0])} never changes. Choose the column to forecast with --target."
        )
    horizon = options.horizon or 1
    usual = SEASONAL_LAGS.get((series.clock.unit, int(series.clock.step)), DEFAULT_LAGS)
    lags = options.lags or max(1, min(max(usual, 2 * horizon), len(series.values) // 5))
    check_size(lags + horizon, len(columns), "--lags and --horizon of")
    time_name = None if time is None else tables.names[time]
    rate = _rate_of(series, time_name, options.flags.time_unit) if time_name else None
    described = tuple(Column(tables.names[i], unit=tables.first.unit(i)) for i in columns)
    inputs = Inputs(described, "series", lags, time_column=time_name, file_rate=rate.hz if rate else None)
    count = sum(len(starts) for _, _, starts in series.windows(lags, horizon))
    stretches, step = series.stretches(), max(lags + horizon, limits.PIECE_VALUES // inputs.size)
    parts = [slice(start, start + step + lags + horizon - 1) for start in range(0, len(stretches), step)]
    read, *pieces = (
        partial(_batches, series.values[rows], stretches[rows], lags, horizon) for rows in (slice(None), *parts)
    )
    first, last = series.clock.texts(series.clock.times[[0, -1]])
    order = f"{series.clock.spacing} from {first} to {last}" if time_name else "in file order, with no time column"
    advice = "" if options.lags and options.horizon else " Change these with --horizon and --lags."
    return replace(
        gather(tables.title, inputs, [count], read, pieces),
        task="forecast",
        targets=(names[0],),
        columns=tables.names,
        spacing=series.clock.spacing if series.clock.unit else None,
        description=f"{tables.title}: {counted(len(series.values), 'row')}, {order}; {counted(count, 'window')}.\n"
        f"Task: forecast {quoted(names[0])} {counted(horizon, 'step')} ahead from the last {lags}.{advice}",
    )


def _batches(values: Floats, stretches: Floats, lags: int, horizon: int) -> Iterator[Batch]:
    return (Batch(x, y, None, starts) for x, y, starts in _lagged(values, stretches, lags, horizon))


def _choose_columns(found: Survey, named: NamedColumns, others: Sequence[int]) -> list[int]:
    """Return the target, then every other column of measurements that is nearly complete."""
    profiles = found.profiles
    numeric = [i for i in others if not (profiles[i].is_text or profiles[i].is_empty)]
    target = named.targets[0] if named.targets else numeric[-1] if numeric else None
    if target is None or profiles[target].is_text or profiles[target].is_empty:
        raise EdgeElmError(f"{found.tables.title}: a forecast needs a column of numbers. Choose one with --target.")
    clocks = _even_clocks(found, numeric)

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
            f"to leave one out, use {flag_for('--drop', profiles[extras[0]].name)}."
        )
    return [target, *extras]
