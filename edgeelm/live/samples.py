"""From a device's bytes to samples, with the gaps between them. How the bytes are split makes no difference.

The first lines are laid out by the code that lays out a file, so `run` finds the columns that `predict` finds.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeelm.data.cells import Texts, number
from edgeelm.data.chronology import Chronology, FileClock, TimeFollower
from edgeelm.data.dates import seconds_of
from edgeelm.data.formats.delimited import WHITESPACE, line_form, text_layout
from edgeelm.data.formats.grid import Style
from edgeelm.data.formats.lines import STAMP
from edgeelm.data.formats.serial_lines import LineBuffer, sample_form
from edgeelm.data.layout.encoding import category_codes, locate, recorded
from edgeelm.data.names import position_of
from edgeelm.data.options import ReadFlags
from edgeelm.data.rates import Rate
from edgeelm.data.recordings.context import Source
from edgeelm.data.recordings.rows import LevelWatch, recording_for
from edgeelm.data.recordings.stretches import RARE
from edgeelm.data.sources import reading
from edgeelm.data.table import Table, TableBlock
from edgeelm.data.timing import PATIENCE, TIME_NAME, Clock, holds_dates, of_one_group
from edgeelm.dataset import Mask
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Ints, Model

FILE_HEAD = 2048  # samples that show the layout of a file, for which nobody has to wait
MOST_HEAD = 256  # samples that a live source is waited for, even if its windows are longer
FEWEST_HEAD = {"table": 1, "series": 12, "recording": 32}  # enough to tell a clock from a channel, where that matters
FEWEST_TO_REFUSE = 16  # lines of one form. A starting board may print a few that are no samples
MOST_MESSAGES = 200  # lines that are kept while no sample comes
MOST_FORMS = 200  # of lines with numbers, beyond which they are no banner, but rows that each hold some other text
PACE_STEPS = 1024  # of a clock, after each of which its pace is checked again
PACE_TOLERANCE = 0.25  # wide, since the first lines gave the pace only roughly
# One line cannot show whether the day or the month comes first, so other dates are not followed as a clock.
PLAIN_DATE = re.compile(r"\d{4}-|\d\d:\d\d:")

Lines = Sequence[str | None]  # None stands for a garbled line


class Samples(NamedTuple):
    """The samples among some consecutive lines."""

    lines: Ints  # the position of each one's last line
    values: Floats  # [samples, channels]: NaN for an empty cell, and infinity for a word
    context: Floats  # [samples, slow readings]: NaN where a line has none
    is_sample: Mask  # False for a line that holds only a slow reading
    machines: Sequence[str]  # the cells of the model's group column, if the lines have one
    time_cells: Sequence[str]  # empty if the lines tell no time
    gaps: Mask  # whether samples are missing before each
    begins: Mask  # whether the clock went back before each, or paused so long that `predict` would start afresh
    time_of: Callable[[int], str] | None = None  # gives the `time` of the window that ends with a sample


class SampleReader:
    """A reader of one source's bytes. It waits for enough lines to show their layout, and loses none of them."""

    def __init__(self, model: Model, name: Path, flags: ReadFlags, hop: int, is_file: bool = False) -> None:
        self._model, self._name, self._hop, self._flags = model, name, hop, replace(flags, skip_rows=None)
        self._n_skipped = flags.skip_rows or 0
        # No decision is due before a window is full, so that many samples can be waited for. But a clip may be short.
        inputs = model.inputs
        live_head = FEWEST_TO_REFUSE if inputs.clips else min(max(inputs.window, FEWEST_HEAD[inputs.source]), MOST_HEAD)
        self._head_size = FILE_HEAD if is_file else live_head
        self._layout: _SampleLayout | None = None  # the latest, even while another is waited for
        self.n_heard = 0  # samples so far, or lines that look like them while the layout is not known
        self.restart()

    def restart(self, may_be_cut: bool = False) -> None:
        """Start again, as after a port was opened. With `may_be_cut`, that may have been in the middle of a line."""
        self._buffer, self._may_be_cut = LineBuffer(self._flags.encoding), may_be_cut
        self._waiting: list[str | None] = []  # the lines since the last sample
        self._look_again()

    @property
    def has_clock(self) -> bool:
        """Whether the lines carry a clock, by which their rate has been checked."""
        return self._timer is not None and self._timer.clock is not None and self._timer.clock.has_unit

    @property
    def is_in_gap(self) -> bool:
        """Whether a line that is no sample has come in the place of the next one."""
        return self._timer is not None and len(self._waiting) >= self._timer.layout.line_step

    def feed(self, data: bytes, is_last: bool = False) -> Samples | None:
        """Return the samples that these bytes complete, if any. Raises if the lines do not fit the model."""
        lines = self._buffer.add(data, is_last)
        lines, self._n_skipped = lines[self._n_skipped :], max(0, self._n_skipped - len(lines))
        if lines and self._may_be_cut:
            lines, self._may_be_cut = lines[bool(sample_form(lines[0] or "")) :], False
        if self._model.inputs.source == "table":  # whose rows do not have to follow each other
            lines = [line for line in lines if line is None or line.strip()]
        if self._timer is None:
            lines = self._wait_for_layout(lines, is_last)
        return self._read(lines) if lines or is_last else None

    def settle(self) -> Samples | None:
        """Stop waiting for more lines to show the layout, as the source has fallen silent."""
        if self._timer or max(self._forms.values(), default=0) < FEWEST_TO_REFUSE:
            return None
        return self._read(self._wait_for_layout([], is_last=True))

    def _look_again(self) -> None:
        self._timer: _Timer | None = None
        self._forms: Counter[str] = Counter()  # of the waiting lines that look like samples

    def _wait_for_layout(self, lines: Lines, is_last: bool) -> list[str | None]:
        """Keep the lines until they show a layout, and then return them all from the first sample on."""
        size = self._head_size
        for count, line in enumerate(lines, start=1):
            self._waiting.append(line)
            if form := sample_form(line or ""):
                self._forms[form] += 1
                self.n_heard += 1
            n_alike, n_others = self._forms[form], len(self._waiting) - self._forms.total()
            # The rows of a table may hold words that make them look like messages, so those get a try too.
            is_due = n_alike % size == 0 if form else n_others >= MOST_MESSAGES
            must_fit = n_alike >= max(2 * size, FEWEST_TO_REFUSE) or len(self._forms) > MOST_FORMS
            if (is_due or must_fit) and (head := self._laid_out(form, must_fit)):
                return [*head, *lines[count:]]
            if n_others >= MOST_MESSAGES:
                self._waiting = [each for each in self._waiting if sample_form(each or "")]
        return self._laid_out("", must_fit=True) if is_last else []

    def _laid_out(self, form: str, must_fit: bool) -> list[str | None]:
        """Lay out the waiting lines, and return those from the first sample on, or none if they do not fit yet.

        A long banner can hide a few samples. So the lines are tried again from just above the first of this `form`.
        """
        forms = (sample_form(line or "") for line in self._waiting)
        first = next((i for i, each in enumerate(forms) if each == form), 0) if form else 0
        for start in sorted({0, max(first - 1, 0)}):
            try:
                return self._start_from(self._waiting[start:])
            except EdgeElmError as error:
                refusal = error
        if must_fit:
            raise refusal
        return []

    def _start_from(self, head: list[str | None]) -> list[str | None]:
        with reading(self._name):
            layout = _SampleLayout(head, self._model, self._name, self._flags, self._layout)
        samples = layout.parse(head[layout.skip :])
        if not np.any(np.isfinite(samples.values).any(axis=1) & ~np.isinf(samples.values).any(axis=1)):
            raise EdgeElmError(f"{self._name}: its lines hold no numbers for the model. Print one sample a line.")
        self._timer = _Timer(layout, samples, self._hop)
        self.n_heard -= self._forms.total()  # they are about to be counted as samples
        self._layout, self._waiting = layout, []
        return head[layout.skip :]

    def _read(self, new: list[str | None]) -> Samples | None:
        if self._timer is None:
            return None
        timer, lines = self._timer, self._waiting + new
        samples = timer.layout.parse(lines)
        self._waiting = lines[samples.lines[-1] + 1 :] if len(samples.lines) else lines
        self._sort_out_waiting(timer.layout.line_step)
        self.n_heard += int(samples.is_sample.sum())
        return timer.placed(samples) if len(samples.lines) else None

    def _sort_out_waiting(self, step: int) -> None:
        """Deal with many lines that are no samples. If they look like samples, the device prints another layout now."""
        # A board that is stuck repeats its message, while samples differ.
        if len({line for line in self._waiting if sample_form(line or "")}) > 2 * FEWEST_TO_REFUSE * step:
            lines, self._waiting = self._waiting, []
            self._look_again()
            self._waiting = self._wait_for_layout(lines, is_last=False) or self._waiting
        elif len(self._waiting) > MOST_MESSAGES * step:
            self._waiting = [None] * step + self._waiting[-step:]


class _SampleLayout:
    """Where a model's inputs are in a device's lines, as the first ones show it. Raises if they do not fit the model.

    `earlier` is the layout from before the port was lost, whose header a device does not print again.
    """

    def __init__(
        self, head: Lines, model: Model, name: Path, flags: ReadFlags, earlier: "_SampleLayout | None"
    ) -> None:
        self.model, inputs = model, model.inputs
        style: Style = "bare" if flags.is_bare else "log"
        text = _joined(head)
        form = line_form(text, style, flags)
        if form.n_numbered:
            raise EdgeElmError(f"{name}: lines of numbered values are read only by edgeelm predict. Print every value.")
        self._text = text_layout(name, form, text, style, flags)
        self.skip = self._text.skip  # the lines above the first sample
        self.table = self._head_table(head[self.skip :], flags, earlier)
        block = next(self.table.read(()))
        self._group_column = position_of(inputs.group_column, block.names)
        self._channels: Sequence[int]
        self._context: Sequence[Source] = ()
        self._sparse: list[int] = []  # those of the context that most lines leave empty
        if inputs.source == "recording":
            self.clock = self._find_recording(block)
        else:
            self._channels = locate(self.table, model)[0]
            self.clock = FileClock.find(of_one_group(block, self._group_column), inputs)
        self._time_column = self.clock.timing.column if self.clock else self._column_of_times()
        self._has_dates = self._time_column is not None and holds_dates(block, self._time_column)
        if self.clock and self._has_dates and not PLAIN_DATE.match(block.texts(self.clock.timing.column).text(0)):
            self.clock = None
        # Lines from one sample to the next: 2 if they are double-spaced, or if each of two sensors has its own.
        steps = np.sort(np.diff(block.rows))
        usual_step = len(form.template.shapes) if form.template else 1
        self.line_step = int(steps[len(steps) // 4]) if len(steps) else usual_step

    def parse(self, lines: Lines) -> Samples:
        """Return the samples among these lines, not yet placed in time. Any other line is passed over, as a gap."""
        positions, rows = self._rows(lines)
        inputs = self.model.inputs.columns
        values = np.empty((len(rows), len(inputs)))
        for i, (position, column) in enumerate(zip(self._channels, inputs, strict=True)):
            cells = self._cells(rows, position)
            values[:, i] = (
                category_codes(Texts.of_strings(cells), column) if column.categories else self._numbers(cells)
            )
        numeric = [not column.categories for column in inputs]
        is_message: Any = np.isinf(values[:, numeric]).all(axis=1) & any(numeric)  # or the header again
        if is_message.any():
            if self.clock:  # a word in a line that has its time stands for a sample that is missing
                is_message &= np.isnan(self.readings(self._cells(rows, self._time_column)))
            positions, rows, values = positions[~is_message], list(compress(rows, ~is_message)), values[~is_message]
        context = np.empty((len(rows), len(self._context)))
        for i, source in enumerate(self._context):
            context[:, i] = self._numbers(self._cells(rows, source)) if isinstance(source, int) else source
        is_alone: Any = np.isnan(values).all(axis=1) & np.isfinite(context[:, self._sparse]).any(axis=1)
        machines = [cell.strip() for cell in self._cells(rows, self._group_column)]
        time_cells = self._cells(rows, self._time_column)
        gaps = np.diff(positions, prepend=-1) > self.line_step
        return Samples(positions, values, context, ~is_alone, machines, time_cells, gaps, np.zeros_like(gaps))

    def readings(self, time_cells: Sequence[str]) -> Floats:
        """Return what the clock read, or NaN. Dates become seconds."""
        readings = seconds_of(Texts.of_strings(time_cells)) if self._has_dates else self._numbers(time_cells)
        return np.where(np.isfinite(readings), readings, np.nan)

    def _head_table(self, lines: Lines, flags: ReadFlags, earlier: "_SampleLayout | None") -> Table:
        """Return the first samples as a table. Lines with no header take the names that their columns had before."""
        grid, (positions, rows) = self._text.grid, self._rows(lines)
        if not rows:
            raise EdgeElmError(f"{grid.path}: it has no rows of data. Have the device print one sample a line.")
        table = replace(grid.table(lambda _: iter(())), flags=flags)
        if earlier and not table.has_header and len(earlier.table.names) == len(table.names):
            table = replace(table, names=earlier.table.names, has_header=earlier.table.has_header)
        # The device may print what training read, less the time stamps that `capture` added.
        trained = tuple(name for name in recorded(self.model, "columns") if name != STAMP)
        if not table.has_header and len(trained) == len(table.names):
            table = replace(table, names=trained, has_header=True)
        columns = [Texts.of_strings(self._cells(rows, i), self._text.mark) for i in range(len(table.names))]
        block = TableBlock(grid.path, table.names, positions + self.skip + 1, columns, 1, time_units=table.time_units())
        return replace(table, read=lambda _: iter([block]))

    def _find_recording(self, block: TableBlock) -> FileClock | None:
        """Find the channels and the context of a recording, check its levels, and return its clock if it has one."""
        inputs, recording = self.model.inputs, recording_for(self.table, "", self.model)
        self._channels, self._context = recording.channels, recording.context
        for i, source in enumerate(recording.context):
            if isinstance(source, int) and 2 * np.isfinite(block.values(source)).sum() <= len(block) + 1:
                self._sparse.append(i)
        samples = np.column_stack([block.values(i) for i in self._channels])
        if len(samples := samples[np.isfinite(samples).all(axis=1)]):
            LevelWatch(self.model).look(recording, np.resize(samples, (1, inputs.window_size)))
        return FileClock.of_recording(self.table, recording.outline.timing, inputs)

    def _column_of_times(self) -> int | None:
        """Return the column that tells the time in rows which were too few to show a clock."""
        if self.model.inputs.source == "recording":
            return None
        names = self.table.names
        named = [i for i, name in enumerate(names) if TIME_NAME.fullmatch(name) and i not in self._channels]
        trained = position_of(self.model.inputs.time_column, names)
        return next(iter(named), None) if trained is None else trained

    def _rows(self, lines: Lines) -> tuple[Ints, list[list[str]]]:
        """Return the positions of the lines that have the cells of a sample, and those cells."""
        separator, width = self._text.separator, self._text.grid.kept[-1] + 1
        text = self._text.form.plain(_joined(lines), separator)
        plain = text.split("\n")
        if '"' in text:
            rows = [_quoted_cells(line, separator) for line in plain]
        else:
            splitter = None if separator == WHITESPACE else separator
            rows = [line.split(splitter) for line in plain]
        if "#" not in text and set(map(len, rows)) == {width} and "" not in plain:
            return np.arange(len(rows)), rows
        positions = [
            i
            for i, (line, row) in enumerate(zip(plain, rows, strict=True))
            if len(row) >= width and line.strip() and line[0] != "#" and not "".join(row[width:]).strip()
        ]
        return np.array(positions, dtype=np.int64), [rows[i] for i in positions]

    def _cells(self, rows: Sequence[Sequence[str]], column: int | None) -> list[str]:
        """Return the cells of one of the table's columns, or none if there is no such column."""
        if column is None:
            return []
        place = self._text.grid.kept[column]
        return [row[place] for row in rows]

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


class _Timer:
    """A follower of the clock in the lines of one layout, if they have one."""

    def __init__(self, layout: _SampleLayout, head: Samples, hop: int) -> None:
        self.layout, self.clock, self._name = layout, layout.clock, layout.table.path
        self._inputs = inputs = layout.model.inputs
        self._follower = TimeFollower(Chronology([self._name]), inputs, hop)
        self._reading, self._n_samples, self._is_new = np.nan, 0, True
        self._steps = np.zeros(0)  # of the clock, since its pace was last checked
        self._patience, self._is_always_timed, self._has_own_pace = 1, False, False
        if self.clock:
            readings = layout.readings(head.time_cells)
            self._is_always_timed = inputs.source == "recording" and np.isnan(readings).mean() < RARE
            # A computer stamps lines in bursts, and a few of them do not show how long the usual wait can be.
            is_stamp = layout.table.names[self.clock.timing.column] == STAMP
            self._patience = PATIENCE if inputs.clips or (is_stamp and len(readings) < FILE_HEAD) else 1
            self._has_own_pace = bool(self.clock.timing.pace) and not (is_stamp or inputs.clips)
            self._require_order_and_spacing(self.clock, readings)

    def placed(self, samples: Samples) -> Samples:
        """Return the samples with their times, and with the gaps that the clock shows too."""
        clock, pauses = self.clock, np.zeros_like(samples.gaps)
        readings = self._n_samples + np.cumsum(samples.is_sample) - 1.0
        if clock:
            readings = self.layout.readings(samples.time_cells)
            pauses = clock.timing.pauses(readings, self._reading, self._patience)
            if self._is_always_timed:
                samples.values[np.isnan(readings)] = np.nan
            if self._is_always_timed and self._has_own_pace:
                self._check_pace(clock.timing, np.diff(readings, prepend=self._reading))
            self._reading = readings[-1]
        gaps = samples.gaps | pauses
        begins, times, _ = self._follower.place(self._name, clock, readings, gaps)
        if self._inputs.source == "table":  # a pause between rows loses no sample
            gaps = gaps & ~pauses
        if self._is_new:  # the layout may be a new one, and whatever stood above it is no loss
            gaps[0], begins[0], self._is_new = True, False, False
        time_of = self._time_of(samples.time_cells, times)
        self._n_samples += int(samples.is_sample.sum())
        return samples._replace(gaps=gaps, begins=begins, time_of=time_of)

    def _time_of(self, cells: Sequence[str], times: Floats) -> Callable[[int], str] | None:
        inputs, follower, n_before = self._inputs, self._follower, self._n_samples
        if cells and (inputs.source == "series" or not self.clock):
            return lambda last: cells[last].strip()
        if inputs.source == "series":  # whose rows are then counted from 1
            return lambda last: str(n_before + last + 1)
        if inputs.clips or not follower.tells_time:
            return None
        length = (inputs.window - 1) * (self.clock.step if self.clock else 1 / (inputs.sample_rate or np.inf))
        return lambda last: follower.texts(times[last : last + 1] - length)[0]

    def _require_order_and_spacing(self, clock: FileClock, readings: Floats) -> None:
        inputs = self._inputs
        if clock.timing.step < 0:
            raise EdgeElmError(f"{self._name}: its newest sample comes first. Sort it by time, oldest first.")
        step = float(np.nanmedian(np.diff(readings)))
        if inputs.source != "series" or not inputs.file_rate or step <= 0:  # a recording's rate was checked already
            return
        rate = Rate(1 / (step * clock.tick if clock.has_unit else step), PACE_TOLERANCE, per_tick=not clock.has_unit)
        if not rate.matches(inputs.file_rate):
            raise EdgeElmError(
                f"{self._name}: its rows are {1 / rate.hz:g} apart, but in training they were "
                f"{1 / inputs.file_rate:g} apart. Send them at that step."
            )

    def _check_pace(self, timing: Clock, steps: Floats) -> None:
        """Refuse a device whose clock shows that it has changed its rate, as after it was given other firmware."""
        self._steps = np.concatenate([self._steps, steps[steps >= 0]])
        while len(self._steps) >= PACE_STEPS:
            some, self._steps = self._steps[:PACE_STEPS], self._steps[PACE_STEPS:]
            usual = some[some <= timing.longest]
            factor = (usual if 2 * len(usual) > len(some) else some).mean() / timing.step
            if abs(factor - 1) > PACE_TOLERANCE:
                raise EdgeElmError(
                    f"{self._name}: its samples now come {factor:.2g} times as far apart as at first. "
                    "Set the device to the rate of training."
                )
