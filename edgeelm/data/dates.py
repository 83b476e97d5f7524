"""Dates and times of day as they are written, and the calendar steps between them."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data.cells import Texts
from edgeelm.data.libraries import is_installed, pd
from edgeelm.dataset import Mask
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.wording import quoted

DAY = 86_400_000_000  # microseconds, the unit of dates here
_UNORDERED = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)\b,?(.*)")
_STANDARD = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?(Z|[+-][\d:]+)?")
_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$")
_UTC_OFFSET = re.compile(r" ?\(?(?:UTC|GMT) ?([+-])(\d\d?):?(\d\d)?\)?(?: \(.*\))?$")
_ODD_TIME = re.compile(r"(?:^(?=\d\d?:)|(?<=\d)([T _]))(\d\d?)[:.-](\d\d)[:.-](\d\d)(?:[:.,](\d+))?")  # T12.34.56,7
# What the date parser would refuse or misread, with what takes its place. They apply in this order.
_RESPELLINGS: dict[re.Pattern[str], Any] = {
    # The date parser takes UTC+2 as POSIX does, for two hours behind. Every logger means two hours ahead.
    _UTC_OFFSET: lambda offset: f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}",
    re.compile(r"^(\d{8})[_ ](?=\d{6})"): r"\1T",  # 20250304_123456
    re.compile(r" [A-Z]{2,4}T$"): "",  # the name of a zone is ambiguous, so the time stays local
    re.compile(r"^(?=\d\d:\d\d\.\d+$)"): "00:",  # minutes and seconds
    re.compile(r"^0 days "): "",  # as pandas writes an elapsed time
}
_UNITS = {"day": DAY, "hour": DAY // 24, "minute": 60_000_000, "second": 1_000_000, "millisecond": 1_000}


@dataclass(frozen=True)
class TimeAxis:
    """An axis of sorted, distinct times: plain numbers, or datetime64[us]."""

    times: Any
    ticks: Floats  # the times in `unit`, in which a regular series is evenly spaced
    unit: str  # "", "microsecond", "working day" or "month"
    step: float
    zoned: bool = False

    @classmethod
    def of(cls, times: Any, zoned: bool = False) -> "TimeAxis":
        unit, ticks = _ticks(times)
        steps = np.sort(np.diff(ticks))
        return cls(times, ticks, unit, float(steps[(len(steps) - 1) // 2]) if len(steps) else 1.0, zoned)

    @property
    def jumps(self) -> Mask:
        """For each time but the first, whether at least one step is missing before it."""
        return np.diff(self.ticks) > 1.5 * self.step

    @property
    def spacing(self) -> str:
        unit, count = self.unit, self.step
        if unit == "microsecond":
            unit, size = next(((name, size) for name, size in _UNITS.items() if count % size == 0), ("second", 1e6))
            count /= size
        return f"every {unit}" if unit and count == 1 else f"every {count:g} {unit}{'s' * bool(unit)}".strip()

    def texts(self, times: Any) -> list[str]:
        """Return times as text: numbers as they are, and dates as in ISO 8601, no finer than the series needs."""
        if not self.unit:
            return [f"{time:.15g}" for time in times]
        some = np.concatenate([self.times[:100], times])
        units: Any = ("M", "D", "s", "ms", "us")[0 if self.unit == "month" else 1 + self.zoned :]
        unit = next(unit for unit in units if (some.astype(f"M8[{unit}]") == some).all())
        return [text.replace("T", " ") + "Z" * self.zoned for text in np.datetime_as_string(times, unit).tolist()]

    def following(self, count: int) -> list[str]:
        ahead, last = self.step * np.arange(1, count + 1), self.times[-1]
        if not self.unit:
            return self.texts(last + ahead)
        if self.unit == "microsecond":
            return self.texts(last + ahead.astype("m8[us]"))
        ends = self.unit == "month" and pd.DatetimeIndex(self.times).is_month_end.all()
        offset = pd.offsets.BusinessDay() if self.unit != "month" else pd.offsets.MonthEnd() if ends else None
        stamps = [pd.Timestamp(last) + (offset * int(n) if offset else pd.DateOffset(months=int(n))) for n in ahead]
        return self.texts(np.array(stamps, dtype="M8[us]"))


def _ticks(times: Any) -> tuple[str, Floats]:
    if times.dtype.kind != "M":
        return "", times
    micros = (times - times[0]).astype(np.float64)
    steps, days = np.diff(micros), times.astype("M8[D]")
    if len(steps) and steps.min() >= 27 * DAY and steps.min() != steps.max():
        months = times.astype("M8[M]").astype(np.float64)
        if np.diff(months).min() > 0:
            return "month", months
    if len(steps) and steps.min() >= 28 * DAY and (pd.DatetimeIndex(times).day == 1).all():
        return "month", times.astype("M8[M]").astype(np.float64)
    if len(steps) > 9 and steps.min() == DAY and np.is_busday(days).all():
        return "working day", np.busday_count(days[0], days).astype(np.float64)
    return "microsecond", micros


def has_zone(text: str) -> bool:
    return bool(_ZONE.search(text) or _UTC_OFFSET.search(text))


def seconds_of(texts: Texts) -> Floats:
    """Return seconds since 1970, or NaN where a cell is no date.

    If the order of day and month is unclear, the one that gives the shorter span is taken.
    """

    def doubts(dates: Any) -> tuple[int, float]:
        known = dates[~np.isnat(dates)].astype(np.float64)
        return -len(known), np.ptp(known) if len(known) else 0

    dates = min(_readings(texts)[0].values(), key=doubts)
    return texts.spread(np.where(np.isnat(dates), np.nan, dates.astype(np.float64) / 1e6))


def _readings(texts: Texts) -> tuple[dict[str, Any], list[re.Match[str]]]:
    """Return the distinct cells as dates, in each order of day and month, and the cells in which that order matters."""
    if all(map(_STANDARD.fullmatch, filter(None, texts.distinct[:50]))):
        return {"year first": _parse(texts.distinct)}, []
    cells = [re.sub("[年月]", "-", text).replace("日", "").rstrip("-") for text in texts.distinct]
    for pattern, replacement in _RESPELLINGS.items():
        cells = [pattern.sub(replacement, cell) for cell in cells]
    cells = [_ODD_TIME.sub(_usual_time, cell) for cell in cells]
    parts = [_UNORDERED.fullmatch(cell) for cell in cells]
    if not any(parts):
        return {"year first": _parse(cells)}, []
    readings = {
        order: _parse([_iso(part, month, day) if part else cell for part, cell in zip(parts, cells, strict=True)])
        for order, (month, day) in {"day first": (3, 1), "month first": (1, 3)}.items()
    }
    return readings, list(filter(None, parts))


def _usual_time(time: re.Match[str]) -> str:
    return f"{' ' * bool(time[1])}{time[2]}:{time[3]}:{time[4]}" + (f".{time[5]}" if time[5] else "")


def parse_dates(texts: Texts, place: str) -> Any:
    """Return a datetime64[us] for each row, or NaT where it holds no date. Times with a zone become UTC."""
    readings, parts = _readings(texts)
    if not parts:
        return texts.spread(readings["year first"])
    failures = {order: int(np.isnat(dates).sum()) for order, dates in readings.items()}
    example = parts[0]
    alike = np.array_equal(readings["day first"], readings["month first"], equal_nan=True)
    if len(set(failures.values())) > 1 or alike or example[2] == ".":  # dates with dots put the day first
        return texts.spread(readings[min(failures, key=failures.__getitem__)])
    even = [order for order, dates in readings.items() if _is_even(dates)]
    if len(even) != 1:
        shown = next(part for part in parts if int(part[1]) != int(part[3]))[0]
        raise EdgeElmError(
            f"{place}: {quoted(shown)} is ambiguous, and no other date shows whether the day or the month comes first. "
            "Write the dates as YYYY-MM-DD."
        )
    progress.note(f"{place}: dates such as {quoted(example[0])} are ambiguous. Read {even[0]}, they are evenly spaced.")
    return texts.spread(readings[even[0]])


def _iso(part: re.Match[str], month: int, day: int) -> str:
    year = int(part[4])
    year += 0 if len(part[4]) == 4 else 2000 if year < 69 else 1900
    return f"{year:04}-{part[month]:0>2}-{part[day]:0>2}{part[5]}" if int(part[month]) <= 12 else ""


def _parse(cells: list[str]) -> Any:
    if all(re.match(r"\d\d?:|$", cell) for cell in cells[:20]):
        cells = [f"1970-01-01 {cell}" if cell else "" for cell in cells]
    with suppress(ValueError):
        return _plain_dates(cells)
    if not is_installed("pandas"):
        return np.array([_plain_date_or_none(cell) for cell in cells], dtype="M8[us]")
    texts = np.array(cells, dtype=object)
    dates = np.full(len(cells), "NaT", dtype="M8[us]")
    for layout in ("ISO8601", "mixed"):
        left = np.isnat(dates)
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(texts[left], format=layout, utc=True, errors="coerce")
        dates[left] = parsed.tz_localize(None).to_numpy("M8[us]")
    return dates


def _plain_dates(cells: list[str]) -> Any:
    """Parse dates such as 2025-03-04 12:34:56 with NumPy, or raise a ValueError."""
    if any(cell and cell[4:5] != "-" for cell in cells):  # NumPy would take 20250304 for a year
        raise ValueError("not all dates start with the year")
    with warnings.catch_warnings(action="ignore"):  # of turning a time with a zone into UTC
        return np.array(cells, dtype="M8[us]")


def _plain_date_or_none(cell: str) -> Any:
    try:
        return _plain_dates([cell])[0]
    except ValueError:
        return None


def _is_even(dates: Any) -> bool:
    dates = np.unique(dates[~np.isnat(dates)])
    return len(dates) > 2 and not TimeAxis.of(dates).jumps.any()
