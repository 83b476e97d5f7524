"""Time series: sorted, without repeats, and cut into lags and the values that follow them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.cells import Texts
from edgeelm.data.clock import DAY, Clock, has_zone, parse_dates
from edgeelm.data.dataset import DataOptions, Dataset, Indices, Rows
from edgeelm.data.matching import locate
from edgeelm.data.names import Paths, match
from edgeelm.data.roles import TIME_NAME, Named, drop_hint, is_row_number
from edgeelm.data.sampling import Batch, Examples, gather
from edgeelm.data.sources import Tables, table_files
from edgeelm.data.survey import Profile, Survey, survey
from edgeelm.data.windows import check_size, cut
from edgeelm.data.wording import counted, listed, names_of, quoted
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.ir import Column, Floats, Inputs, Model

PERIOD_NAME = re.compile(r"(?i)year|month|week|day|hour|minute|seconds?|period|step")
DEFAULT_LAGS = 24
# A few of the cycles that data at this spacing usually has.
SEASONAL_LAGS = {("month", 1): 36, ("month", 3): 12, ("microsecond", DAY): 28, ("microsecond", DAY // 24): 48}


@dataclass(frozen=True)
class Series:
    """Rows in order of time. The first column of `values` is the one that is forecast."""

    title: str
    values: Floats  # [times, columns], NaN for an empty cell
    clock: Clock

    @property
    def times(self) -> list[str]:
        return self.clock.texts(self.clock.times)

    def following(self, count: int) -> list[str]:
        """The next `count` times after the last row. Without a time column they count rows from 1."""
        return self.clock.following(count)

    def stretches(self) -> Floats:
        """For each row, the number of its unbroken stretch, or NaN if it lacks a value."""
        empty = np.isnan(self.values).any(axis=1)
        return np.where(empty, np.nan, np.cumsum(np.r_[False, self.clock.jumps] | empty))

    def last_window(self, lags: int) -> Floats:
        """The input row, [1, lags × columns], from which the series is continued."""
        stretches = self.stretches()
        if (unbroken := int((stretches == stretches[-1]).sum())) < lags:
            raise EdgeElmError(
                f"{self.title}: the model needs the last {counted(lags, 'row')} with no gap, "
                f"but the series ends with {unbroken}. Give more history, or fill the gap."
            )
        return self.values[-lags:].reshape(1, -1)

    def windows(self, lags: int, horizon: int, hop: int = 1) -> Iterator[tuple[Floats, Floats, Indices]]:
        """Lags, the `horizon` target values after them, and the row at which the lags start. None spans a gap."""
        width, found = self.values.shape[1], False
        pieces = [(self.values, self.stretches()[:, None], self.values[:, :0])]
        for both, _, _, starts in cut(pieces, lags + horizon, hop):
            found = True
            yield both[:, : lags * width], np.array(both[:, lags * width :: width]), starts
        if not found:
            raise EdgeElmError(
                f"{self.title}: {counted(lags, 'lag')} and a horizon of {horizon} need {lags + horizon} rows in a row, "
                f"and its {counted(len(self.values), 'row')} have no such stretch. Give more data, or train with "
                "smaller --lags and --horizon."
            )


def read_series(paths: Paths, model: Model) -> Series:
    """The columns that a forecaster was trained on, cleaned as they were in training."""
    if model.inputs.source != "series":
        raise UsageError("Only a forecaster reads a series.")
    found = survey(Tables.open(table_files(paths)), ())
    columns, _ = locate(found.tables.first, model)
    spare = [i for i in range(len(found.profiles)) if i not in columns]
    named = match([model.inputs.time_column or ""], found.tables.names)[0]
    series = _load(found, columns, named if named in spare else _find_time(found.profiles, spare))
    trained, clock = model.training.get("spacing"), series.clock
    # A few days in a row do not show whether weekends are left out.
    if trained and clock.unit and len(clock.times) > 10 and clock.spacing != trained:
        warn(f"{series.title}: rows come {clock.spacing}, but in training they came {trained}. Resample the series.")
    return series


def backtest_rows(series: Series, model: Model, targets: bool, hop: int) -> Iterator[Rows]:
    """Every window with the values that followed it. `time` is that of its last lag."""
    lags = model.inputs.window
    for x, y, starts in series.windows(lags, model.n_outputs * targets, hop):
        where = {"time": series.clock.texts(series.clock.times[starts + lags - 1])}
        yield Rows(np.array(x), y if targets else None, (), where)


def read_series_training(files: Sequence[Path], options: DataOptions) -> Dataset:
    tables = Tables.open(files)
    named, found = Named.of(tables.first, options), survey(tables, ())
    others = named.others(tables.first)
    time = named.time if named.time is not None else _find_time(found.profiles, others, not named.targets)
    columns = _choose_columns(found, named.targets, [i for i in others if i != time])
    series, names = _load(found, columns, time), [tables.names[i] for i in columns]
    if not np.nanmax(series.values[:, 0]) > np.nanmin(series.values[:, 0]):
        raise EdgeElmError(
            f"{tables.title}: {quoted(names[0])} never changes. Choose the column to forecast with --target."
        )
    horizon = options.horizon or 1
    usual = SEASONAL_LAGS.get((series.clock.unit, int(series.clock.step)), DEFAULT_LAGS)
    lags = options.lags or max(1, min(max(usual, 2 * horizon), len(series.values) // 5))
    check_size(lags + horizon, len(columns), "--lags and --horizon of")
    time_name = None if time is None else tables.names[time]
    inputs = Inputs(tuple(map(Column, names)), "series", lags, time_column=time_name)
    count = sum(len(starts) for _, _, starts in series.windows(lags, horizon))

    def read() -> Iterator[Batch]:
        return (Batch(x, y, None, starts) for x, y, starts in series.windows(lags, horizon))

    def describe(n_rows: int) -> str:
        first, last = series.clock.texts(series.clock.times[[0, -1]])
        order = f"{series.clock.spacing} from {first} to {last}" if time_name else "in file order, with no time column"
        advice = "" if options.lags and options.horizon else " Change these with --horizon and --lags."
        return (
            f"{tables.title}: {counted(len(series.values), 'row')}, {order}; {counted(n_rows, 'window')}.\n"
            f"Task: forecast {quoted(names[0])} {counted(horizon, 'step')} ahead from the last {lags}.{advice}"
        )

    examples = Examples(tables.title, inputs, "forecast", (names[0],), (), [count], read, columns=tables.names)
    return replace(gather(examples, describe), spacing=series.clock.spacing if series.clock.unit else None)


def _find_time(profiles: Sequence[Profile], candidates: Sequence[int], needs_one: bool = False) -> int | None:
    """The first column of dates, or else of numbers that are named like a time and seldom repeat."""
    if needs_one and len(candidates) < 2:
        return None
    dates = [i for i in candidates if profiles[i].dates]
    numbers = [
        i
        for i in candidates
        if not profiles[i].is_text
        and profiles[i].seldom_repeats
        and (
            TIME_NAME.fullmatch(profiles[i].name)
            or PERIOD_NAME.fullmatch(profiles[i].name)
            or (i == 0 and profiles[i].counting)
        )
    ]
    return next(iter(dates + numbers), None)


def _choose_columns(found: Survey, named: Sequence[int], others: Sequence[int]) -> list[int]:
    """The target, then every other column of measurements that is nearly complete."""
    profiles = found.profiles
    numeric = [i for i in others if not (profiles[i].is_text or profiles[i].is_empty)]
    target = named[0] if named else numeric[-1] if numeric else None
    if target is None or profiles[target].is_text or profiles[target].is_empty:
        raise EdgeElmError(f"{found.tables.title}: a forecast needs a column of numbers. Choose one with --target.")
    extras = [
        i
        for i in numeric
        if i != target
        and profiles[i].n_numbers >= 0.95 * profiles[target].n_numbers
        and not is_row_number(profiles[i], i)
    ]
    if unused := [profiles[i].name for i in others if i not in (target, *extras) and not profiles[i].dates]:
        progress.note(f"Dropped {names_of(unused)}: a forecast takes no text, IDs or columns with many gaps.")
    if extras:
        progress.note(
            f"Extra inputs: {names_of(profiles[i].name for i in extras)}. The device must supply them too; "
            f"to leave one out, {drop_hint(profiles[extras[0]])}."
        )
    return [target, *extras]


def _load(found: Survey, columns: Sequence[int], time: int | None) -> Series:
    title = found.tables.title
    size = found.n_rows * len(columns)
    limits.refuse_above(
        limits.MAX_SERIES_VALUES, size, title, "values in a series", "Use its latest part, or resample it."
    )
    values = np.concatenate([np.column_stack([block.numbers(i) for i in columns]) for block in found.blocks()])
    times, zoned = (np.arange(1.0, len(values) + 1), False) if time is None else _times(found, time)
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
    series = Series(title, values[keep], Clock.of(times[keep], zoned))
    _report_gaps(series)
    return series


def _times(found: Survey, column: int) -> tuple[Any, bool]:
    """Each row's time, and whether the times came with a zone."""
    profile, zoned = found.profiles[column], False
    digits = profile.whole and len(f"{profile.low:.0f}") == len(f"{profile.high:.0f}") and profile.high < 22e6
    times: Any
    if profile.is_text or (digits and profile.low > 15e6):  # 20240131 is a date too
        cells = [_time_texts(found, block, column) for block in found.blocks()]
        texts = Texts.of(np.concatenate(cells))
        times = parse_dates(texts, f"{found.tables.title}, column {quoted(profile.name)}")
        zoned = has_zone(texts.distinct[0])
    if not (profile.is_text or (digits and profile.low > 15e6 and not np.isnat(times).any())):
        times = np.concatenate([block.numbers(column) for block in found.blocks()])
    if (bad := np.isnan(times)).any():
        raise EdgeElmError(
            f"{_place(found, int(bad.argmax()), column)} is not a time. Fix the cell, or choose a column with --time."
        )
    return times, zoned


def _time_texts(found: Survey, block: Any, column: int) -> Any:
    """A column of dates, joined with the next one if that holds the time of day."""
    parts = [
        block.texts(i)
        for i in (column, column + 1)
        if i == column or (i < len(found.profiles) and found.profiles[i].dates)
    ]
    cells = [texts.spread(np.array(texts.distinct, dtype=object)) for texts in parts]
    joins = len(parts) == 2 and ":" not in cells[0][0] and re.match(r"\d\d?:", cells[1][0])
    return cells[0] + " " + cells[1] if joins else cells[0]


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
            f"{counted(len(jumps), 'gap')}: {listed(spans)}{' and more' * (len(jumps) > 3)}. No window spans a gap."
        )
    if len(empty := np.flatnonzero(np.isnan(series.values).any(axis=1))):
        warn(
            f"{series.title}: empty cells leave a gap in {counted(len(empty), 'row')}, "
            f"first at {clock.texts(clock.times[empty[:1]])[0]}. No window spans a gap."
        )
    if len(early := np.flatnonzero(np.diff(clock.ticks) < 0.5 * clock.step)):
        warn(
            f"{series.title}: most rows come {clock.spacing}, but {len(early):,} come much sooner, first at "
            f"{clock.texts(clock.times[early[:1] + 1])[0]}. Each row counts as one step; resample to an even spacing."
        )
