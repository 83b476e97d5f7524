"""The one view of a table that every file format gives: column names, and blocks of rows."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.cells import Cells, Texts
from edgeelm.data.options import NO_FLAGS, ReadFlags
from edgeelm.data.rates import Rate, unit_among, words_of
from edgeelm.dataset import Indices, Mask
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.model.part import FLOAT32_MAX
from edgeelm.wording import quoted


class Bookmark(NamedTuple):
    """A place from which a file can be read on."""

    rows_before: int
    position: int  # as the format counts: a text stream's `tell()`, or a row group


@dataclass(frozen=True)
class TableBlock:
    path: Path
    names: Sequence[str]
    rows: Indices  # as an editor or spreadsheet numbers them
    columns: Sequence[Cells]
    done: float  # the share of the file that has been read
    bookmark: Bookmark | None = None  # where it starts, if reading can start there
    empty_rows: Sequence[int] = ()  # left out: rows whose cells are all there, and all empty
    other_lines: Sequence[int] = ()  # left out: blank lines, remarks and repeats of the header
    cut_lines: Sequence[int] = ()  # left out of a log: lines with too few or too many cells
    time_units: Mapping[str, str | None] = field(default_factory=dict)  # by name, from the header or --time-unit

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Mask) -> "TableBlock":
        if rows.all():
            return self
        return replace(self, rows=self.rows[rows], columns=[column[rows] for column in self.columns])

    def select(self, positions: Sequence[int]) -> "TableBlock":
        if list(positions) == list(range(len(self.names))):
            return self
        return replace(self, names=[self.names[i] for i in positions], columns=[self.columns[i] for i in positions])

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, row {self.rows[row]}, column {quoted(self.names[column])}"

    def texts(self, column: int) -> Texts:
        cells = self.columns[column]
        return cells if isinstance(cells, Texts) else Texts.of(cells)

    def values(self, column: int) -> Floats:
        """Return a column's values, with NaN for gaps and words."""
        cells = self.columns[column]
        return cells.spread(cells.parsed[0]) if isinstance(cells, Texts) else cells

    def refuse(self, bad: Mask, column: int, cause: str) -> None:
        """Raise for the first bad row. `cause` may hold {cell}."""
        if bad.any():
            row = int(bad.argmax())
            cell = quoted(self.texts(column).text(row))
            raise EdgeElmError(f"{self.place(row, column)}: {cause.replace('{cell}', cell)}")

    def numbers(self, column: int) -> Floats:
        """Return a column's values, NaN for gaps. A word or an infinite value is an error."""
        cells = self.columns[column]
        if isinstance(cells, Texts):
            self.refuse(cells.spread(cells.parsed[1]), column, "{cell} is not a number. Fix the cell.")
        values = self.values(column)
        self.refuse(np.abs(values) > FLOAT32_MAX, column, "{cell} is infinite, or too large for float32. Fix the cell.")
        return values


Reader = Callable[[Collection[int]], Iterator[TableBlock]]


@dataclass(frozen=True)
class Table:
    """An open file of rows and columns.

    `read(as_text)` goes through the file from its start; the columns in `as_text` keep their spelling.

    `resume(as_text, bookmark)` does so from a block's bookmark. `read_all` is `read` with the blocks in which every
    row was left out. An opener gives those in `read` itself, and `sources.py` then makes the two.
    """

    path: Path
    names: tuple[str, ...]
    has_header: bool
    read: Reader
    notes: tuple[str, ...] = ()
    n_targets: int = 1  # how many of the last columns the file itself marks as targets
    rate: Rate | None = None  # if the file states one
    resume: Callable[[Collection[int], Bookmark], Iterator[TableBlock]] | None = None
    slow: bool = False  # parsing it takes longer than loading a copy of its blocks
    read_all: Reader | None = None
    full_scale: float | None = None  # what integer samples were divided by
    n_channels: int | None = None  # how many of the first columns the format itself marks as channels
    units: tuple[str, ...] = ()  # of each column, if the file states any
    has_words: bool = True  # False if its first rows show that it holds numbers and dates alone
    flags: ReadFlags = NO_FLAGS  # with which it was opened
    is_array: bool = False  # whether its format holds arrays of samples, and not lines
    mixed_by: str | None = None  # a column of names with which the values jump, as if it named sensors

    def announce(self) -> None:
        for note in self.notes:
            progress.note(note)

    def unit(self, column: int) -> str:
        return self.units[column] if self.units else ""

    def time_units(self) -> dict[str, str | None]:
        """Return the unit that each column would have as a clock, from the header or --time-unit."""
        return {name: unit_among(words_of(self.unit(i))) or self.flags.time_unit for i, name in enumerate(self.names)}


def column_names(header: Sequence[str], path: Path) -> tuple[str, ...]:
    """Return distinct names for a header's cells. A column with no name is called x and its position."""
    check_width(len(header), path)
    names: dict[str, None] = {}
    for position, cell in enumerate(header, start=1):
        name = " ".join(cell.split()) or f"x{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return tuple(names)


def check_width(n_columns: int, path: Path) -> None:
    limits.refuse_above(limits.MAX_COLUMNS, n_columns, path, "columns", "Save it with one example a row.")


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"x\d+", name) is not None


def row_slices(n_rows: int, width: int, first: int = 0) -> Iterator[slice]:
    step = max(1, limits.BLOCK_VALUES // max(1, width))
    return (slice(start, min(start + step, n_rows)) for start in range(first, n_rows, step))
