"""Where the table is among rows of text: below any title, with or without a header, between remarks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, NoReturn

import numpy as np

from edgeelm.data.cells import DASHES, NO_NUMBER, Texts, decimal_mark, is_date, number, unit_of
from edgeelm.data.rates import Rate, stated_rate
from edgeelm.data.table import Reader, Table, TableBlock, column_names
from edgeelm.errors import EdgeElmError, warn
from edgeelm.wording import counted, quoted

HEAD_ROWS = 200  # in which titles and the header are looked for; far more than loggers write
TITLE_CHARACTERS = 5000  # of a line above the data, in which a rate is looked for. Some hold a whole JSON object
TOTAL = re.compile(r"(?i)(grand )?totals?|summe?|gesamt|合计|总计")
UNIT = re.compile(r"(?i).{0,3}|[(\[].*|.{0,4}[/°%].{0,4}|deg ?[cf]|mbar|volts?|amps?|sec(ond)?s")
FACT = re.compile(r"([^\W\d][^\d:=,;]{0,40}?)[\s:=,]+(\d[\d.,]*(?:[eE][-+]?\d+)?) ?([^\W\d]{1,8}(?![\w ]*[:=]))?")
# "Recorded at 90 Hz". A filter or a machine is said to be at a frequency too.
RECORDED_AT = re.compile(r"(?i)(?:sampl|record|log|acqui|captur|export|creat)(.*?)(?:\bat|@) ?(\d[\d.]*) ?(k?Hz)")
OTHER_FREQUENCY = re.compile(r"(?i)filter|pass|notch|cut|mains|motor|pump|fan|shaft|run|speed|driv|excit|test|sine")
Row = Sequence[str]
# A log may have anything above its data, and cut lines. "bare" looks for nothing but titles, a header and cells.
Style = Literal["table", "log", "bare"]


@dataclass(frozen=True)
class Layout:
    path: Path
    header: Row  # empty if there is none
    skip: int  # rows above the first row of data
    width: int  # cells in a row, with any empty columns at the sides
    kept: Sequence[int]
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    rate: Rate | None = None
    has_words: bool = True
    is_log: bool = False  # a device wrote it, so a line may be cut or garbled

    def block(self, rows: Iterable[tuple[int, Row]], mark: str, done: float) -> TableBlock:
        """Return numbered rows as a block, without empty rows, remarks and repeats of the header."""
        data: list[tuple[int, Row]] = []
        ragged: list[tuple[int, Row]] = []
        empty_rows, other_lines = [], []
        for line, row in rows:
            if self._is_data(line, row):
                fits = len(row) > self.kept[-1] and not any(cell.strip() for cell in row[self.kept[-1] + 1 :])
                (data if fits else ragged).append((line, row))
            elif max(len(row), 1) > self.kept[-1] and not "".join(row).strip():
                empty_rows.append(line)
            else:
                other_lines.append(line)
        if ragged and not (self.is_log and len(ragged) <= max(2, len(data) // 10)):
            self._refuse(*ragged[0])
        firsts = [row[self.kept[0]].strip(": ") for _, row in data]
        if len(data) > 1 and TOTAL.fullmatch(firsts[-1]) and firsts.count(firsts[-1]) == 1:
            warn(
                f"{self.path}, row {data.pop()[0]}: skipped {quoted(firsts[-1])}, which looks like a row of totals. "
                "If it is data, change that cell."
            )
        lines = np.array([line for line, _ in data], dtype=np.int64)
        columns = [Texts.of_strings([row[i] for _, row in data], mark) for i in self.kept]
        cut_lines = [line for line, _ in ragged]
        return TableBlock(self.path, self.names, lines, columns, done, None, empty_rows, other_lines, cut_lines)

    def table(self, read: Reader, notes: Iterable[str] = ()) -> Table:
        table = Table(self.path, self.names, bool(self.header), read, (*self.notes, *notes), rate=self.rate)
        return replace(table, slow=True, units=self.units, has_words=self.has_words)

    def after(self, name: str) -> "Layout":
        """Return the layout with one more column in front."""
        return replace(
            self,
            header=self.header and [name, *self.header],
            width=self.width + 1,
            kept=[0, *(i + 1 for i in self.kept)],
            names=(name, *self.names),
            units=self.units and ("", *self.units),
        )

    def _is_data(self, line: int, row: Row) -> bool:
        filled = [cell for cell in row if cell.strip()]
        if not filled or (self.header and [cell.strip("\ufeff ") for cell in row] == self.header):
            return False
        if self.is_log and self.header[1:] and [cell.strip() for cell in row[1:]] == self.header[1:]:
            return False  # the device started again
        if row[0].startswith("#") and (self.is_log or len(row) != self.width or len(filled) == 1):
            return row[0].lower() in NO_NUMBER
        alone = len(filled) == 1 and (len(row) < len(self.kept) or len(self.kept) > 2)
        if alone and filled[0] in row[: self.kept[0] + 1] and _is_word(filled[0].strip()):
            warn(
                f"{self.path}, row {line}: skipped {quoted(filled[0])}, which looks like a remark. "
                "If it is data, complete the row."
            )
            return False
        return True

    def _refuse(self, line: int, row: Row) -> NoReturn:
        needed = self.kept[-1] + 1
        way_out = (
            "Complete or delete the row; an empty cell still needs its separator."
            if len(row) < needed
            else "Put quotes around any cell that holds the separator, or delete the extra cells."
        )
        raise EdgeElmError(
            f"{self.path}, row {line}: it has {counted(len(row), 'cell')}, but the table has {needed}. {way_out}"
        )


def find_grid(rows: Sequence[Row], path: Path, style: Style = "table") -> Layout:
    """Lay out a table from its first rows, whose cells are stripped."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    if not filled:
        raise EdgeElmError(f"{path}: it has no rows. Check that it was saved with its data.")
    plain = [i for i in filled if not rows[i][0].startswith("#")] or filled
    body = [rows[i] for i in plain[len(plain) // 2 :]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    measured = _value_columns(body[-20:])
    usual = max(map(_count, body))
    top = [i for i in filled if _spans(rows[i], width, usual, measured)] or plain
    is_log = style == "log"
    searched = is_log or (style == "table" and len(measured) > 1)
    start, block = _first_values(rows, filled, width, measured) if searched else (0, [])
    # Above a log there may be anything. In a table, a first row with a word among its numbers is a mistake.
    has_title = is_log and not block and any(_is_title(rows[i], measured) for i in filled if i < start)
    above = [i for i in top if i < start and (i == start - 1 or len(measured) > 1)]
    has_title = has_title and not any(_words(rows[i], measured) == len(measured) for i in above)
    wordy = block or ([] if has_title else _leading_words(rows, top, measured))
    if has_title:
        at, skip = -1, start
    elif wordy:
        at = max(wordy, key=lambda i: _header_rank(rows[i][: width + (rows[i][0] == "#")], i))
        skip = wordy[-1] + 1
    else:
        at = top[0] if _is_header(rows[top[0]], [rows[i] for i in top[1:]], measured) else -1
        skip = top[0] + (at >= 0)
    header = list(rows[at]) if at >= 0 else []
    if skip == filled[0]:
        skip = 0  # with no header above them, empty rows may be the first examples
    if (
        header
        and skip < len(rows)
        and any(rows[skip])
        and all(cell in DASHES or not cell.strip("-=") for cell in rows[skip])
    ):
        skip += 1  # a rule, or a row of units that has none
    titles = _titles(header, width, [rows[i] for i in top if i >= skip])
    used = [i for i in range(width) if titles[i] or any(row[i] for row in rows[skip:] if len(row) > i)]
    kept = range(used[0] if header else 0, used[-1] + 1)
    skipped = [i for i in filled if i < skip and i != at]
    notes = [f"{path}: skipped {counted(len(skipped), 'row')} of titles above the data."] if skipped else []
    names = column_names([titles[i] for i in kept], path)
    below = rows[at + 1] if 0 <= at < skip - 1 else []
    below = [*below, *[""] * width]
    units = tuple(_unit(name, below[i]) or unit_of(body[-1][i]) for i, name in zip(kept, names, strict=True))
    mark = decimal_mark(body[-1][:50]) or "."
    rate = stated_rate(_facts(rows[: skip + 20], skip, mark)) or stated_rate(_sentences(rows[:skip], mark))
    has_words = any(map(_is_word, body[-1][:50]))
    return Layout(path, header, skip, width, kept, names, tuple(notes), units, rate, has_words)


def _unit(name: str, below: str) -> str:
    """Return a column's unit, from the brackets in its name, or from a row of units."""
    inside = re.search(r"[(\[]([^()\[\]]{1,12})[)\]]$", name)
    return inside[1] if inside else below.strip("()[]") if below.strip("-=") and _is_word(below) else ""


def _joined(title: Row) -> str:
    """Return a title as one text, in which 1,000 Hz is whole again if its comma was taken for a separator."""
    return re.sub(r"(?i)(?<=\d) (?=\d{3} ?(hz|sps|s/s|samples))", "", " ".join(title))


def _facts(rows: Sequence[Row], skip: int, mark: str) -> Iterator[tuple[str, float, str]]:
    """Named numbers above the data: "fs: 12 kHz", a name beside its number, or above it. Or beside the first rows."""
    for i, row in enumerate(rows):
        below = rows[i + 1] if i + 1 < skip else ()
        texts = [_joined(row), *row[:50], *map(" ".join, zip(row[:50], below, strict=False))]
        for text in texts if i < skip else [" ".join(row[:2])] * (row[2:3] == [""]):
            for name, value, unit in FACT.findall(text[:TITLE_CHARACTERS].replace('"', "")):
                yield name, number(value, mark) or 0.0, unit


def _sentences(titles: Sequence[Row], mark: str) -> Iterator[tuple[str, float, str]]:
    """Yield the rates that titles state in passing."""
    for row in titles:
        found = RECORDED_AT.search(_joined(row)[:300])
        if found and not OTHER_FREQUENCY.search(found[1]):
            yield "sample rate", number(found[2], mark) or 0.0, found[3]


def _is_title(row: Row, measured: Sequence[int]) -> bool:
    return bool(row[0]) and _is_word(row[0]) and 0 in measured


def _first_values(
    rows: Sequence[Row], filled: Sequence[int], width: int, measured: Sequence[int]
) -> tuple[int, list[int]]:
    """Where the first unbroken rows of values start, and the rows of words just above, whatever stands above those."""

    def cells(i: int) -> list[str]:
        return [rows[i][c] for c in measured if c < len(rows[i]) and rows[i][c].lower() not in NO_NUMBER]

    def is_data(i: int) -> bool:
        full = len(rows[i]) == width and 2 * len(cells(i)) > len(measured)
        return full and not (rows[i][0].startswith("#") or _words(rows[i], measured))

    start = next((n for n in range(len(filled)) if all(map(is_data, filled[n : n + 3]))), 0)
    block: list[int] = []
    for i in filled[:start][::-1]:
        if len(rows[i]) < width or not all(map(_is_word, cells(i))) or (block and block[0] - i > 1):
            break
        block.insert(0, i)
    named = [i for i in block if _count(rows[i]) >= len(measured)]
    return (0, []) if any(map(is_data, filled[:start])) else (filled[start], block if named else [])


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _header_rank(row: Row, position: int) -> tuple[bool, int, int]:
    """Names are distinct, and stand below any group names and above any units."""
    units = 2 * sum(UNIT.fullmatch(cell) is not None for cell in row) > len(row)
    return not row[0].startswith("#"), len(set(row) - {""}), -position if units else position


def _is_word(cell: str) -> bool:
    return number(cell) is None and not is_date(cell)


def _value_columns(body: Sequence[Row]) -> list[int]:
    """The columns of numbers or dates, in which a header stands out. A few of them are enough to tell."""

    def has_values(i: int) -> bool:
        cells = [row[i] for row in body if row[i].lower() not in NO_NUMBER]
        return 2 * sum(map(_is_word, cells)) < len(cells)

    return [i for i in range(min(len(body[0]), 50)) if has_values(i)]


def _words(row: Row, measured: Sequence[int]) -> int:
    return sum(_is_word(row[i]) for i in measured if i < len(row))


def _spans(row: Row, width: int, usual: int, measured: Sequence[int]) -> bool:
    """Whether a row is as wide as the table, which a title is not."""
    if row[0].startswith("#") and not width <= len(row) <= width + 1:
        return False
    if 2 * _count(row) > usual:
        return _count(row) <= width + (row[0] == "#")
    return len(row) == width and not any(map(_is_word, row))


def _leading_words(rows: Sequence[Row], top: Sequence[int], measured: Sequence[int]) -> list[int]:
    """Return the rows at the top that have words where the others have values: the header, and perhaps units."""
    found: list[int] = []
    for i in top:
        words = _words(rows[i], measured)
        values = sum(bool(rows[i][c]) and rows[i][c].lower() not in NO_NUMBER for c in measured if c < len(rows[i]))
        # A first row of data with a typo in its only number still has text like that of the rows below.
        texts = [cell for c, cell in enumerate(rows[i]) if c not in measured and cell[:1] not in ("", "-", "(", "[")]
        typo = found and words == 1 and texts and _count(rows[found[-1]]) >= _count(rows[i])
        if words and not typo and (words == values or (not found and 2 * words > values)):
            found.append(i)
        else:
            break
    return found if len(measured) > 1 or len(found) < 3 else found[:1]


def _is_header(row: Row, below: Sequence[Row], measured: Sequence[int]) -> bool:
    """Return whether a first row with no words above numbers is a header.

    It is if it names text columns, or counts up as 0, 1, 2 does.
    """
    text = [i for i in range(len(row)) if i not in measured and row[i] and _is_word(row[i])]
    new = [i for i in text if all(other[i] != row[i] for other in below if len(other) > i)]
    if not measured:
        return len(new) == len(text)
    if len(below) < 5:
        return False
    counts = [cell for cell in row if cell and not _is_word(cell)]
    if len(counts) > 1 and any(counts == [str(i + first) for i in range(len(counts))] for first in (0, 1)):
        whole = all(other[i].isdecimal() for other in below for i in measured if i < len(other))
        return new == text and (len(counts) > 3 or not whole)
    repeats = any(2 * len({other[i] for other in below if len(other) > i}) < len(below) for i in new)
    values = [number(cell) or 0.0 for cell in counts]
    rising = all(a < b for a, b in pairwise(values))
    return repeats and new == text and ((rising and len(values) > 2) or _words(row, measured) > 0)


def _titles(header: Row, width: int, data: Sequence[Row]) -> list[str]:
    titles = list(header)
    if len(titles) == width + 1 and titles[-1] and titles[0].startswith((";", "%")):
        return titles[1:]  # ";Headers, time, x"
    if titles and titles[0].startswith("#") and (titles[0] != "#" or len(titles) > width):
        titles = titles[1:] if titles[0] == "#" else [titles[0].lstrip("# "), *titles[1:]]
    if len(titles) == width - 1 and any(row[-1] for row in data):
        titles.insert(0, "")  # R writes no name above its row names
    return [*titles, *[""] * width][:width]
