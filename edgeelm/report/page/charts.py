"""The geometry of a chart. `templates/parts.html` draws it as SVG, in which the browser sets every piece of text.

Places are shares of the plot, so a chart takes any width while its text and lines keep their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import MaxNLocator

from edgeelm.model import Floats, Ints
from edgeelm.wording import TIME_UNITS, number

SIZE = 1000  # of the square that marks are drawn in
MAX_DOTS = 2000
FEW_DOTS = 300
DATE_ROOM = 0.17  # the share of an axis that one date needs on a phone
DATE_MARGIN = 0.03  # at the right end, past which half of a date would stick out of the page


def date_in_words(time: float) -> str:
    """Return seconds since 1970 as a date that is read alike in every country."""
    date = datetime.fromtimestamp(time, UTC)
    return f"{date.day} {date:%B %Y, %H:%M}"


def rounded(count: float) -> str:
    """Return a large count in three figures: 2.41 million."""
    count = float(f"{count:.3g}")
    return f"{number(count / 1e6)} million" if count >= 1e6 else number(count)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    logarithmic: bool = False

    @classmethod
    def over(cls, title: str, *values: Any, whole: bool = False, margin: float = 0.03, unit: str = "") -> "Axis":
        """Return an axis that holds all the values.

        `whole` keeps its ticks to whole numbers. Shares in % end at 100.
        """
        low, high = _extent(values)
        room = margin * (high - low) if high - low > 1e-9 * abs(high) else 0.01 * abs(high) or 1.0
        low, high = low - room, high + room
        least, most = (0, 100) if unit == "%" else (-np.inf, np.inf)
        edge = 0.04 * (high - low)  # keeps a dot at 100% whole
        low, high = max(low, least - edge), min(high, most + edge)
        n_steps = 5 if max(abs(low), abs(high)) < 1e5 else 4  # long labels need room on a phone
        places: Any = MaxNLocator(n_steps, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2).tick_values(low, high)
        step, largest = places[1] - places[0], np.abs(places).max()
        digits = max(3, int(np.log10(largest / step)) + 2)
        places = np.round(places / step) * step + 0.0
        shown = [at for at in places if max(low, least) <= at <= min(high, most + 1e-9)]
        return cls(title, low, high, [(at, number(at, digits) + unit) for at in shown])

    @classmethod
    def log_over(cls, title: str, *values: Any) -> "Axis":
        low, high = _extent(values)
        low, high = low / 1.3, high * 1.3
        powers = np.arange(np.floor(np.log10(low)), np.log10(high))
        fine = (1, 2, 5) if high < 40 * low else (1, 3) if high < 150 * low else (1,)
        places = [at for power in powers for step in fine if low <= (at := float(step * 10**power)) <= high]
        if len(places) < 2:  # the range is too narrow to hold two round powers
            return cls.over(title, low, high)
        ticks = [(at, number(at)) for at in places[:: len(places) // 6 + 1]]
        return cls(f"{title} (logarithmic scale)", low, high, ticks, True)

    @classmethod
    def of_dates(cls, first: float, last: float) -> "Axis":
        """Return an axis of seconds since 1970, with its ticks at round dates or times of day."""
        last = max(last, first + 10)
        span, ticks = last - first, list[tuple[float, str]]()
        ends = [datetime.fromtimestamp(time, UTC) for time in (first, last)]
        for date in num2date(AutoDateLocator(UTC, minticks=3, maxticks=9).tick_values(*ends), UTC):
            time = round(date.timestamp())
            earliest = ticks[-1][0] + DATE_ROOM * span if ticks else first
            if earliest <= time <= last - DATE_MARGIN * span:
                ticks.append((time, _tick_text(datetime.fromtimestamp(time, UTC), span)))
        return cls(f"{date_in_words(first)} to {date_in_words(last)}", first, last, ticks)

    def share(self, values: Any) -> Floats:
        ends = np.array([self.low, self.high])
        if self.logarithmic:
            values, ends = np.log(np.maximum(values, self.low)), np.log(ends)
        return (np.asarray(values) - ends[0]) / (ends[1] - ends[0])

    @property
    def labels(self) -> list[tuple[float, str]]:
        """Each tick's place in %, and its text."""
        return [(round(100 * float(self.share(at)), 2), text) for at, text in self.ticks]


def _tick_text(date: datetime, span: float) -> str:
    """Return as much of a date as tells apart the ticks of an axis that spans so many seconds."""
    if span > TIME_UNITS["year"]:
        return f"{date:%b %Y}"
    if (date.hour, date.minute, date.second) == (0, 0, 0):
        return f"{date.day} {date:%b}"
    return f"{date:%H:%M:%S}" if span < 5 * TIME_UNITS["minute"] else f"{date:%H:%M}"


class Mark(NamedTuple):
    style: str  # classes of the style sheet
    path: str
    label: str


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    remark: str = ""

    def line(self, x: Any, y: Any, style: str, label: str = "") -> Self:
        return self._with(f"line {style}", "M" + " ".join(self._points(x, y)), label)

    def trend(self, x: Floats, y: Floats, breaks: Any, style: str, label: str = "") -> Self:
        """Add a line that is broken before each row that `breaks` marks, and at NaN.

        Where several rows share a column of the plot, their least and greatest value are drawn, so no peak is lost.
        """
        known = ~np.isnan(y)
        pieces, x, y = np.cumsum(breaks | ~known)[known], x[known], y[known]
        if not len(y):
            return self
        columns = (SIZE * self.x.share(x)).round()
        firsts = np.flatnonzero(np.diff(columns, prepend=-1))
        lows, highs = (self._points(x[firsts], extreme.reduceat(y, firsts)) for extreme in (np.minimum, np.maximum))
        is_joined = np.r_[False, pieces[firsts[1:]] == pieces[firsts[1:] - 1]]
        steps = (
            f"{'L' if joined else 'M'}{low}" + (f"L{high}" if high != low or not joined else "")
            for joined, low, high in zip(is_joined, lows, highs, strict=True)
        )
        return self._with(f"line {style}", "".join(steps), label)

    def dots(self, x: Any, y: Any, style: str, label: str = "") -> Self:
        """Add dots to the chart. A crowd is thinned to a random choice, and those that lie farthest out."""
        x, y = np.asarray(x), np.asarray(y)
        if len(x) > MAX_DOTS:
            some = np.random.default_rng(0).choice(len(x), MAX_DOTS, replace=False)
            kept = np.unique(np.r_[some, y.argsort()[:20], y.argsort()[-20:]])
            x, y = x[kept], y[kept]
        return self._with(
            f"dots {style}{' few' * (len(x) < FEW_DOTS)}", "".join(f"M{point}h0" for point in self._points(x, y)), label
        )

    def steps(self, edges: Floats, heights: Any, style: str, label: str = "") -> Self:
        """Add a histogram."""
        outline = self._points(np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0])
        return self._with(f"area {style}", "M" + " ".join(outline), label)

    def spans(self, places: Floats, heights: Floats, style: str, label: str = "") -> Self:
        """Draw a level bar for each row, from its place to the next, and none for NaN.

        One row among millions still shows.
        """
        path = ""
        for height in np.unique(heights[~np.isnan(heights)]):
            runs = self._runs(places[:-1], places[1:], heights == height)
            path += "".join(f"M{start},{SIZE * (1 - self.y.share(height)):.0f}H{stop}" for start, stop in runs)
        return self._with(f"spans {style}", path, label)

    def shade(self, starts: Floats, stops: Floats, rows: Any, style: str, label: str = "") -> Self:
        """Colour the plot behind the rows that a mask marks, each from its start to its stop."""
        path = "".join(f"M{start},0H{stop}V{SIZE}H{start}z" for start, stop in self._runs(starts, stops, rows))
        return self._with(f"area shade {style}", path, label)

    def _runs(self, starts: Floats, stops: Floats, rows: Any) -> Ints:
        """Return the first and the last column of each stretch that the marked rows cover."""
        first, last = ((SIZE * self.x.share(each[rows])).round().clip(0, SIZE).astype(int) for each in (starts, stops))
        last = np.maximum(last, first + 1)
        opened = np.cumsum(np.bincount(first, minlength=SIZE + 2) - np.bincount(last, minlength=SIZE + 2))
        return np.flatnonzero(np.diff(opened > 0, prepend=False)).reshape(-1, 2)

    def between(self, x: Any, low: Any, high: Any, style: str, label: str = "") -> Self:
        outline = self._points(np.r_[x, x[::-1]], np.r_[low, high[::-1]])
        return self._with(f"area {style}", "M" + " ".join(outline), label)

    def stripe(self, start: float, stop: float, style: str) -> Self:
        return self.between([start, stop], [self.y.low] * 2, [self.y.high] * 2, style)

    def level(self, y: float, style: str, label: str = "") -> Self:
        return self.line([self.x.low, self.x.high], [y, y], style, label)

    def upright(self, x: float, style: str, label: str = "") -> Self:
        return self.line([x, x], [self.y.low, self.y.high], style, label)

    def _with(self, style: str, path: str, label: str) -> Self:
        self.marks += [Mark(style, path, label)] if len(path) > 1 else []
        return self

    def _points(self, x: Any, y: Any) -> list[str]:
        places = SIZE * np.column_stack([self.x.share(x), 1 - self.y.share(y)]).clip(-10, 10)
        return [f"{across:.0f},{down:.0f}" for across, down in places[np.isfinite(places).all(axis=1)]]


def _extent(values: Sequence[Any]) -> tuple[float, float]:
    every = np.concatenate([np.ravel(part) for part in values])
    every = every[np.isfinite(every)]
    return (float(every.min()), float(every.max())) if len(every) else (1.0, 1.0)
