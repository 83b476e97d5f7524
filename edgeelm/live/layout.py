"""Where a model's inputs are in a device's lines, and the reading of those lines.

The first lines are laid out by the code that lays out a file, so `run` finds the columns that `predict` finds.
"""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeelm.data.cells import Texts, number
from edgeelm.data.chronology import FileClock
from edgeelm.data.dates import seconds_of
from edgeelm.data.formats.delimited import WHITESPACE, line_form, text_layout
from edgeelm.data.formats.grid import Style
from edgeelm.data.formats.lines import STAMP
from edgeelm.data.layout.encoding import category_codes
from edgeelm.data.layout.matching import locate, recorded
from edgeelm.data.names import match
from edgeelm.data.options import ReadFlags
from edgeelm.data.recordings.context import Source
from edgeelm.data.recordings.levels import LevelWatch
from edgeelm.data.recordings.rows import recording_for
from edgeelm.data.table import Table, TableBlock
from edgeelm.data.timing import TIME_NAME, holds_dates, of_one_group
from edgeelm.dataset import Mask
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Ints, Model

Lines = Sequence[str | None]  # None stands for a garbled line
# One line cannot show whether the day or the month comes first, so other dates are not followed as a clock.
PLAIN_DATE = re.compile(r"\d{4}-|\d\d:\d\d:")


class Parsed(NamedTuple):
    """The samples among some lines."""

    lines: Ints  # the position of each one's last line
    values: Floats  # [samples, channels]: NaN for an empty cell, and infinity for a word
    context: Floats  # [samples, slow readings]: NaN where a line has none
    is_sample: Mask  # False for a line that holds only a slow reading
    time_cells: Sequence[str]  # empty if the lines tell no time
    machines: Sequence[str]  # the cells of the model's group column, if the lines have one


class SampleLayout:
    """The layout of a device's lines, as its first ones show it. Raises if they do not fit the model.

    `earlier` is the layout from before the port was lost, whose header a device does not print again.
    """

    def __init__(self, head: Lines, model: Model, name: Path, flags: ReadFlags, earlier: "SampleLayout | None") -> None:
        self.model = model
        self._context: Sequence[Source] = ()
        self._sparse: list[int] = []  # those of the context that most lines leave empty
        style: Style = "bare" if flags.is_bare else "log"
        text = _joined(head)
        form = line_form(text, style, flags)
        if form.n_numbered:
            raise EdgeElmError(f"{name}: lines of numbered values are read only by edgeelm predict. Print every value.")
        self._text = text_layout(name, "utf-8", form, text, style, flags)
        self.skip = self._text.skip  # the lines above the first sample
        self.table = self._table(head[self.skip :], flags)
        if earlier and not self.table.has_header and len(earlier.table.names) == len(self.table.names):
            self.table = self._renamed(earlier.table.names, earlier.table.has_header)
        self.block = next(self.table.read(()))
        self.clock = self._find_columns()
        self._group_column = self._column_of_groups()
        self.time_column = self.clock.timing.column if self.clock else self._column_of_times()
        self._has_dates = self.time_column is not None and holds_dates(self.block, self.time_column)
        if self.time_column is not None and self._has_dates:
            is_plain = PLAIN_DATE.match(self.block.texts(self.time_column).text(0))
            self.clock = self.clock if is_plain else None
        # Lines from one sample to the next: 2 if they are double-spaced, or if each of two sensors has its own.
        steps = np.sort(np.diff(self.block.rows))
        self.line_step = (
            int(steps[len(steps) // 4]) if len(steps) else len(form.template.shapes) if form.template else 1
        )

    def parse(self, lines: Lines) -> Parsed:
        """Return the samples among these lines. Any other line, such as a message or a cut one, is passed over."""
        positions, rows = self._rows(lines)
        kept, inputs = self._text.grid.kept, self.model.inputs.columns
        values = np.empty((len(rows), len(inputs)))
        for i, (position, column) in enumerate(zip(self.channels, inputs, strict=True)):
            place = kept[position]
            cells = [row[place] for row in rows]
            values[:, i] = (
                category_codes(Texts.of_strings(cells), column) if column.categories else self._numbers(cells)
            )
        numeric = [not column.categories for column in inputs]
        is_message: Any = np.isinf(values[:, numeric]).all(axis=1) & any(numeric)  # or the header again
        times = [] if self.time_column is None else [row[kept[self.time_column]] for row in rows]
        if is_message.any():
            if self.clock:  # a word in a line that has its time stands for a sample that is missing
                is_message &= np.isnan(self.readings(times))
            rows, times = list(compress(rows, ~is_message)), list(compress(times, ~is_message))
        values, context = values[~is_message], np.empty((len(rows), len(self._context)))
        for i, source in enumerate(self._context):
            context[:, i] = self._numbers([row[kept[source]] for row in rows]) if isinstance(source, int) else source
        is_alone: Any = np.isnan(values).all(axis=1) & np.isfinite(context[:, self._sparse]).any(axis=1)
        machines = [] if self._group_column is None else [row[kept[self._group_column]].strip() for row in rows]
        return Parsed(np.array(positions, dtype=np.int64)[~is_message], values, context, ~is_alone, times, machines)

    def readings(self, time_cells: Sequence[str]) -> Floats:
        """Return what the clock read, or NaN. Dates become seconds."""
        readings = seconds_of(Texts.of_strings(time_cells)) if self._has_dates else self._numbers(time_cells)
        return np.where(np.isfinite(readings), readings, np.nan)

    def _table(self, lines: Lines, flags: ReadFlags) -> Table:
        """Return the first samples as a table."""
        grid, (positions, rows) = self._text.grid, self._rows(lines)
        if not rows:
            raise EdgeElmError(f"{grid.path}: it has no rows of data. Have the device print one sample a line.")
        columns = [Texts.of_strings([row[i] for row in rows], self._text.mark) for i in grid.kept]
        block = TableBlock(grid.path, grid.names, np.array(positions) + self.skip + 1, columns, 1)
        table = replace(grid.table(lambda _: iter([block])), flags=flags)
        timed = replace(block, time_units=table.time_units())
        return replace(table, read=lambda _: iter([timed]))

    def _renamed(self, names: Sequence[str], has_header: bool) -> Table:
        table = replace(self.table, names=tuple(names), has_header=has_header)
        block = replace(next(self.table.read(())), names=table.names, time_units=table.time_units())
        return replace(table, read=lambda _: iter([block]))

    def _find_columns(self) -> FileClock | None:
        """Find the model's inputs, and return the clock if there is one."""
        model, inputs = self.model, self.model.inputs
        unstamped = [name for name in recorded(model, "columns") if name != STAMP]
        if not self.table.has_header and len(unstamped) == len(self.table.names):
            # The device prints what training read, less the time stamps that `capture` added.
            self.table = self._renamed(unstamped, True)
            self.block = next(self.table.read(()))
        if inputs.source != "recording":
            self.channels: Sequence[int] = locate(self.table, model)[0]
            return FileClock.find(of_one_group(self.block, self._column_of_groups()), inputs)
        recording = recording_for(self.table, "", model)
        self.channels, self._context = recording.channels, recording.context
        for i, source in enumerate(recording.context):
            if isinstance(source, int) and 2 * np.isfinite(self.block.values(source)).sum() <= len(self.block) + 1:
                self._sparse.append(i)
        samples = np.column_stack([self.block.values(i) for i in self.channels])
        if len(samples := samples[np.isfinite(samples).all(axis=1)]):
            LevelWatch(model).look(recording, np.resize(samples, (1, inputs.window_size)))
        return FileClock.of_recording(self.table, recording.outline.timing, inputs)

    def _column_of_groups(self) -> int | None:
        return match([self.model.inputs.group_column or ""], self.table.names)[0]

    def _column_of_times(self) -> int | None:
        """Return the column that tells the time in rows which were too few to show a clock."""
        if self.model.inputs.source == "recording":
            return None
        names = self.table.names
        named = [i for i, name in enumerate(names) if TIME_NAME.fullmatch(name) and i not in self.channels]
        trained = match([self.model.inputs.time_column or ""], names)[0]
        return next(iter(named), None) if trained is None else trained

    def _rows(self, lines: Lines) -> tuple[Sequence[int], list[list[str]]]:
        """Return the lines that have the cells of a sample, and their positions."""
        separator, width = self._text.separator, self._text.grid.kept[-1] + 1
        text = self._text.form.plain(_joined(lines), separator)
        plain = text.split("\n")
        if '"' in text:
            rows = [_quoted_cells(line, separator) for line in plain]
        else:
            splitter = None if separator == WHITESPACE else separator
            rows = [line.split(splitter) for line in plain]
        if "#" not in text and set(map(len, rows)) == {width} and "" not in plain:
            return range(len(rows)), rows
        positions = [
            i
            for i, (line, row) in enumerate(zip(plain, rows, strict=True))
            if len(row) >= width and line.strip() and line[0] != "#" and not "".join(row[width:]).strip()
        ]
        return positions, [rows[i] for i in positions]

    def _numbers(self, cells: Sequence[str]) -> Any:
        """Return the values that `_number` gives, at once if every cell is a plain number."""
        plain = cells
        if self._text.mark == ",":  # a point then groups thousands, and must make this attempt fail
            plain = "\n".join(cells).replace(".", "?").replace(",", ".").split("\n")
        with suppress(ValueError):
            return np.fromiter(map(float, plain), np.float64, len(cells))
        return np.array([self._number(cell) for cell in cells])

    def _number(self, cell: str) -> float:
        text = self._text
        if text.mark == "." or "." not in cell:
            with suppress(ValueError):
                return float(cell.replace(text.mark, "."))
        # The first lines may all be whole numbers. A comma that comes later, and separates nothing, is a decimal mark.
        value = number(cell.strip(), text.mark if text.separator == "," else ",")
        return np.inf if value is None else value


def _joined(lines: Lines) -> str:
    return "\n".join(["#" if line is None else line for line in lines])


def _quoted_cells(line: str, separator: str) -> list[str]:
    """Split one line by itself, so that a stray quote does not swallow the next."""
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
