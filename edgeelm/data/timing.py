"""Clocks: which columns are one, how fast they tick, and where they pause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data.cells import Texts
from edgeelm.data.dates import seconds_of
from edgeelm.data.rates import EXACT, MEASURED, SECONDS, Rate, unit_among, words_of
from edgeelm.data.table import TableBlock
from edgeelm.dataset import Mask
from edgeelm.errors import warn
from edgeelm.model import Floats
from edgeelm.wording import quoted

TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(time|timestamp|datetime|date|epoch?|millis|micros|elapsed|uptime|zeit)([\W_].*)?"
    r"|ts?([\W_]+[mnuµμ]?s\W*)?|时间.?|日期"
)
COUNT_NAME = re.compile(r"(?i).*(count|packet|seq|index|number|frame|record|cycle).*")
DATE_NAME = re.compile(r"(?i)date.?(time)?|datum|日期")
SERIAL_DAYS = (25_569, 73_051)  # 1970 to 2100, as spreadsheets number days
EPOCH = (1e9, 2.2e9)  # seconds since 1970, from 2001 to 2039
WRAPS = np.array(
    [60, 256, 1e3, 3600, 2**16, 86_400, 1e6, 2**24, 1e9, 2**32]
)  # where counters and times of day start again
LOGGING_STEPS = {60 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440)}  # seconds
PATIENCE = 10  # times the longest step: the pause that ends a clip or a run of examples, which a lost row does not
FEWEST = 20  # values that show a column with no telling name to be a clock


@dataclass(frozen=True)
class Clock:
    """How a clock ticks, as its first values show. Steps are in the column's own unit; a date's is the second."""

    column: int
    step: float  # the mean from one row to the next, without pauses. Negative if the newest row comes first
    longest: float  # the longest step that is not a pause
    rate: Rate | None  # None unless the clock's unit is known
    pace: Rate | None  # rows in one unit of the clock, whatever that is. None for a mere count of rows
    restarts: bool
    wrap: float  # where it regularly starts again, or 0

    @classmethod
    def of(cls, block: TableBlock, column: int) -> "Clock | None":
        """Return a column's clock, or None if it is none.

        A clock holds dates, or numbers that count up, or mostly do so under a clock's name.
        """
        name, dates = block.names[column], holds_dates(block, column)
        times = read_times(block, column)
        times = times[np.isfinite(times)]
        steps = np.diff(times)
        named = dates or TIME_NAME.fullmatch(name) is not None or (len(times) > FEWEST and times.min() >= EPOCH[0])
        direction = -1 if named and (steps < 0).sum() > (steps > 0).sum() else 1
        steps *= direction
        if not (steps > 0).any() or not ((named and (steps < 0).mean() <= 0.1) or _counts(steps)):
            return None
        ordinary = steps[(steps >= 0) | named]
        ordinary = ordinary[np.abs(ordinary) <= 5 * _quantile(steps[steps > 0], 0.9)]
        usual = _quantile(ordinary[ordinary > 0], 0.5)
        # Jitter, bursts and rounding make long steps common. A pause or a lost row is rare.
        common = _quantile(ordinary[ordinary > 0], 0.98)
        jitter = _quantile(np.abs(ordinary - usual), 0.9) / usual
        longest = common * (1.5 if jitter < 0.1 else 2.5)
        kept = ordinary[np.abs(ordinary) <= longest]
        ticks = np.flatnonzero(kept)  # a coarse clock is timed from its first tick to its last
        if (step := kept[ticks[0] + 1 : ticks[-1] + 1].mean() if len(ticks) > 1 else kept.mean()) <= 0:
            return None
        tolerance = EXACT if jitter < EXACT else MEASURED + 2 * common / kept.sum()
        unit = "s" if dates else unit_of_clock(name, times, step, block.time_units.get(name))
        digits = 5 if tolerance == EXACT else 3
        rate = Rate(float(f"{1 / (step * SECONDS[unit]):.{digits}g}"), tolerance) if unit else None
        pace = None if is_count(name, times) and not dates else Rate(float(1 / step), tolerance, per_tick=True)
        back = -steps[steps < -longest]
        wrap = back.mean() + step if len(back) > 1 and np.ptp(back) <= longest - step else 0
        return cls(column, direction * step, longest, rate, pace, bool(len(back)), wrap)

    def pauses(self, times: Floats, before: float, patience: float = 1) -> Mask:
        """Return which times come too long after the one before, or much earlier. `before` precedes the first."""
        steps = np.diff(times, prepend=before)
        odd = np.abs(steps) > patience * self.longest
        back = np.flatnonzero(odd & (steps < 0))
        wraps = np.r_[self.wrap, WRAPS[20 * self.longest < WRAPS]]
        odd[back] = ~(np.abs(steps[back, None] + wraps - self.step) <= self.longest - self.step).any(axis=1)
        return odd


def _quantile(values: Floats, share: float) -> float:
    """Return the lower quantile. np.quantile takes ten times as long on the few values of a small file."""
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _counts(steps: Floats) -> bool:
    """Return whether these are the steps of a count: never down, or evenly up but for restarts."""
    rises = np.flatnonzero(steps > 0)
    if len(steps) < FEWEST or len(rises) < 3 or (steps < 0).mean() > 0.125:
        return False
    even = np.abs(steps / np.median(steps[rises]) - 1) <= 0.5
    if even.mean() >= 0.85:
        return True
    waits = np.diff(rises)
    coarse = even[rises].mean() >= 0.9 and np.mean(np.abs(waits - np.median(waits)) <= 1 + 0.2 * waits) >= 0.9
    often = len(rises) >= max(0.9 * FEWEST, 0.1 * len(steps))  # samples that come in bursts share a stamp
    return not (steps < 0).any() and (coarse or often)


def best(timings: Iterable[Clock]) -> Clock | None:
    """Return the clock that says most: one in a known unit, that is no mere count, with the least rounding."""

    def doubts(timing: Clock) -> tuple[bool, bool, float]:
        return not timing.rate, not timing.pace, round(timing.longest / abs(timing.step))

    return min(timings, key=doubts, default=None)


def of_one_group(block: TableBlock, group: int | None) -> TableBlock:
    """Return the rows on which to judge a clock: those of the largest group, as machines may take turns in a log."""
    if group is None or not len(block):
        return block
    codes = block.texts(group).codes
    is_own = codes == np.bincount(codes).argmax()
    return block.take(is_own) if is_own.sum() > FEWEST else block


def read_times(block: TableBlock, column: int) -> Floats:
    """Return a column's times: numbers as they are, and dates or times of day in seconds. NaN for any other cell."""
    return seconds_of(block.texts(column)) if holds_dates(block, column) else block.values(column)


def holds_dates(block: TableBlock, column: int) -> bool:
    cells = block.columns[column]
    return isinstance(cells, Texts) and cells.are_dates


def are_serial_days(name: str, low: float, high: float) -> bool:
    return DATE_NAME.fullmatch(name) is not None and SERIAL_DAYS[0] <= low <= high < SERIAL_DAYS[1]


def is_count(name: str, times: Floats) -> bool:
    """Return whether a clock of numbers only counts rows or packets."""
    if TIME_NAME.fullmatch(name) or unit_among(words_of(name)) or (times != np.rint(times)).any():
        return False
    return COUNT_NAME.fullmatch(name) is not None or _quantile(np.abs(np.diff(times)), 0.8) <= 1


def unit_of_clock(name: str, times: Floats, step: float, stated: str | None) -> str | None:
    """Return the unit that a clock's name, its header or --time-unit states, or that a date in numbers shows."""
    if unit := unit_among(words_of(name)) or stated:
        return unit
    if are_serial_days(name, times.min(), times.max()):
        return "d"
    unix = next((unit for unit in ("s", "ms", "us", "ns") if EPOCH[0] <= times[0] * SECONDS[unit] < EPOCH[1]), None)
    if unix is None or re.search(r"(?i)unix|epoch|utc", name) or (times != np.rint(times)).any():
        return unix
    # A finer clock that counts from a start passes through the same sizes, as millis() does after 12 days. Taken for a
    # Unix time, it would put the samples an odd, long time apart.
    seconds = step * SECONDS[unix]
    is_quick = seconds <= (1 if unix == "s" else SECONDS["min"])
    is_scheduled = round(seconds) in LOGGING_STEPS
    return unix if is_quick or is_scheduled else None


def settled_rate(found: Rate | None, given: float | None, clock: str | None) -> dict[str, Any]:
    """Return the fields of `Inputs` that hold the rate, from what the files show and from --sample-rate."""
    if found and found.per_tick:
        if not given:
            progress.note(
                f"No sample rate: column {quoted(clock)} rises by {1 / found.hz:.4g} a row, but states no unit. "
                "Give its unit with --time-unit, or the rate with --sample-rate."
            )
        return {"sample_rate": given, "file_rate": found.hz}
    if found and given and not found.matches(given):
        warn(
            f"the files give {found}, but --sample-rate {given:g} is taken. Nothing is resampled, so leave that flag "
            "out if the files are right."
        )
        return {"sample_rate": given, "file_rate": found.hz}
    return {"sample_rate": given or (found and found.hz)}
