"""From a surveyed table to a series: finding its times, sorting it, and naming its gaps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.cache import TableCache
from edgeelm.data.cells import Texts
from edgeelm.data.dates import Clock, has_zone, parse_dates
from edgeelm.data.flags import ReadFlags
from edgeelm.data.logs import open_log
from edgeelm.data.long import by_sensor
from edgeelm.data.rates import SECONDS, Rate
from edgeelm.data.series.history import Series
from edgeelm.data.sources import Tables
from edgeelm.data.survey import Census, Profile
from edgeelm.data.table import TableBlock
from edgeelm.data.timing import PATIENCE, TIME_NAME, Timing, are_serial_days, is_count, unit_of_clock
from edgeelm.errors import EdgeElmError, warn
from edgeelm.ir import Floats
from edgeelm.wording import counted, listed, quoted

PERIOD_NAME = re.compile(r"(?i)year|month|week|day|hour|minute|seconds?|period|step")
LOOSE = 0.25  # how far the usual steps of two series may differ


def open_series(files: Sequence[Path], flags: ReadFlags) -> Tables:
    """All the files as one log, with one column a sensor."""
    tables = Tables.open(files, partial(open_log, flags=flags))
    joined = replace(tables.first, read=lambda as_text: tables.read(as_text, "Scanning", TableCache()))
    return tables if (wide := by_sensor(joined)) is joined else Tables(files[:1], wide)


def clocks_among(found: Census, candidates: Sequence[int]) -> list[int]:
    """The columns of numbers that count up evenly, whatever they are called."""
    first = next(found.blocks())
    timings = (Timing.of(first, i) for i in candidates if found.profiles[i].rising and not found.profiles[i].is_text)
    return [timing.column for timing in timings if timing and timing.longest <= 1.6 * timing.step]


def find_time(found: Census, candidates: Sequence[int], needs_one: bool = False) -> int | None:
    """The first column of dates, or else of numbers that are named like a time and seldom repeat, or that count."""
    if needs_one and len(candidates) < 2:
        return None
    profiles = found.profiles
    dates = [i for i in candidates if profiles[i].dates]
    most = max((len(profiles[i].texts) for i in dates), default=0)
    # Not the start of the export, repeated in every row. A date may repeat if the time of day follows it.
    dates = [
        i for i in dates if 2 * len(profiles[i].texts) > most or (i + 1 in dates and _is_time_of_day(profiles[i + 1]))
    ]
    numbers = [
        i
        for i in candidates
        if not profiles[i].is_text
        and profiles[i].seldom_repeats
        and (TIME_NAME.fullmatch(profiles[i].name) or PERIOD_NAME.fullmatch(profiles[i].name))
    ]
    counts = [i for i in candidates[:1] if i == 0 and profiles[i].counting and profiles[i].seldom_repeats]
    return next(iter(dates + numbers + counts + clocks_among(found, candidates[: -1 if needs_one else None])), None)


def _is_time_of_day(profile: Profile) -> bool:
    return re.match(r"\d\d?:", next(iter(profile.texts), "")) is not None


def rate_of(series: Series, name: str, time_unit: str | None) -> Rate | None:
    """Rows a second. Months and working days have no fixed length."""
    clock = series.clock
    if clock.unit or len(clock.times) < 3:
        return Rate(1e6 / clock.step, LOOSE) if clock.unit == "microsecond" and len(clock.times) > 10 else None
    if is_count(name, clock.times):
        return None
    unit = unit_of_clock(name, clock.times, clock.step, time_unit)
    return Rate(1 / (clock.step * SECONDS[unit or "s"]), LOOSE, per_tick=not unit)


def load_series(found: Census, columns: Sequence[int], time: int | None, blank_is_gap: bool = True) -> Series:
    title = found.tables.title
    size = found.n_rows * len(columns)
    limits.refuse_above(
        limits.MAX_SERIES_VALUES, size, title, "values in a series", "Use its latest part, or resample it."
    )
    values = np.concatenate([np.column_stack([block.numbers(i) for i in columns]) for block in found.blocks()])
    times, zoned = (_row_counts(found, blank_is_gap), False) if time is None else _times(found, time)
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
    series = Series(title, values[keep], Clock.of(times[keep], zoned))
    _report_gaps(series)
    return series


def _running_on(found: Census, column: int, times: Floats, values: Floats) -> Floats:
    """A device's own clock wraps round, or starts again with the device. Sorting by it would shuffle the rows."""
    back = np.flatnonzero(times[1:] < times[:-1]) + 1
    timing = Timing.of(next(found.blocks()), column) if 0 < len(back) <= len(times) // 20 else None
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


def _row_counts(found: Census, blank_is_gap: bool) -> Any:
    """Without a clock, a blank or cut line stands for a missing row."""
    steps = np.diff(np.concatenate([block.rows for block in found.blocks()]), prepend=0)
    steps[0] = 0
    return np.cumsum(1.0 + blank_is_gap * (steps > max(1, np.median(steps))))


def _times(found: Census, column: int) -> tuple[Any, bool]:
    """Each row's time, and whether the times came with a zone."""
    profile, zoned = found.profiles[column], False
    digits = profile.whole and len(f"{profile.low:.0f}") == len(f"{profile.high:.0f}") and profile.high < 22e6
    times: Any
    if profile.is_text or (digits and profile.low > 15e6):  # 20240131 is a date too
        cells = [_time_texts(found, block, column) for block in found.blocks()]
        texts = Texts.of(np.concatenate(cells))
        times = parse_dates(texts, f"{found.tables.title}, column {quoted(profile.name)}")
        zoned = has_zone(texts.distinct[0])
        if re.match(r"\d\d?:", texts.distinct[0]):  # a time of day starts again at midnight
            times += np.cumsum(np.r_[False, np.diff(times) < -np.timedelta64(12, "h")]).astype("m8[D]")
    if not (profile.is_text or (digits and profile.low > 15e6 and not np.isnat(times).any())):
        times = np.concatenate([block.numbers(column) for block in found.blocks()])
        if are_serial_days(profile.name, profile.low, profile.high):
            progress.note(f"Read {quoted(profile.name)} as a spreadsheet's dates, which count days from 1900.")
            times = np.datetime64("1899-12-30", "us") + np.rint(times * 86_400).astype("m8[s]")
    if (bad := np.isnan(times)).any():
        raise EdgeElmError(
            f"{_place(found, int(bad.argmax()), column)} is not a time. Fix the cell, or choose a column with --time."
        )
    return times, zoned


def _time_texts(found: Census, block: TableBlock, column: int) -> Any:
    """A column of dates, joined with the next one if that holds the time of day."""
    cells = [
        block.texts(i).cells()
        for i in (column, column + 1)
        if i == column or (i < len(found.profiles) and found.profiles[i].dates)
    ]
    joins = len(cells) == 2 and ":" not in cells[0][0] and re.match(r"\d\d?:", cells[1][0])
    return cells[0] + " " + cells[1] if joins else cells[0]


def _place(found: Census, row: int, column: int) -> str:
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
