"""A recording as unbroken stretches, each with one label and one group."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data.cells import number
from edgeelm.data.layout.encoding import Labels, group_codes, target_values
from edgeelm.data.recordings.channels import Outline
from edgeelm.data.recordings.context import Source, with_latest
from edgeelm.data.table import Table, TableBlock
from edgeelm.data.timing import PATIENCE, read_times
from edgeelm.dataset import Indices, Mask
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Floats, Inputs
from edgeelm.runtime.windows import SampleBlock, Windows, clip, cut
from edgeelm.wording import counted, listed, quoted

# The columns of a piece's `extra`. A run has one label and group, and may hold breaks. The time is the clock's reading.
# The context follows from CONTEXT on.
TARGET, GROUP, RUN, TIME, CONTEXT = range(5)
RARE = 0.02  # of the rows. If more have no time, the logger only stamps some


@dataclass(frozen=True)
class Recording:
    """The part that each column of one file plays."""

    outline: Outline
    channels: Sequence[int]
    target: int | str  # a column, or the label of the whole file
    group: int | None
    context: Sequence[Source] = ()

    @property
    def context_columns(self) -> list[int]:
        return [source for source in self.context if isinstance(source, int)]

    def unbroken(self) -> "Recording":
        """Return the recording without its pauses and skipped lines."""
        outline = self.outline.marked("aside", self.outline.of_kind("clock"))
        return replace(self, outline=replace(outline, line_step=sys.maxsize))

    def timed(self, table: Table) -> Table:
        """Return the table with its clock as numbers and without unused text, which is much cheaper to store."""
        timing, used = self.outline.timing, {*self.channels, *self.context_columns, self.target, self.group}

        def slimmed(block: TableBlock) -> TableBlock:
            columns = [cells if i in used else np.zeros(len(block)) for i, cells in enumerate(block.columns)]
            if timing:
                columns[timing.column] = read_times(block, timing.column)
            return replace(block, columns=columns)

        return replace(table, read=lambda as_text: map(slimmed, table.read(as_text)))


@dataclass
class Breaks:
    """What ended stretches, other than a label, a group or a file."""

    counts: Counter[str] = field(default_factory=Counter)
    first: str = ""

    def add(self, kind: str, path: Path, rows: Sequence[int] | Indices) -> None:
        if len(rows):
            self.counts[kind] += len(rows)
            self.first = self.first or f"{path}, row {rows[0]}"

    def __str__(self) -> str:
        each = ", ".join(counted(count, kind) for kind, count in self.counts.items())
        return f"{each} (first at {self.first})" if each else ""


@dataclass
class Splitter:
    """A reader that splits one file after another, numbering labels and groups as they come."""

    labels: Labels | None  # None if the target is a quantity
    clips: bool
    needs_target: bool = True
    across_labels: bool = False  # whether a stretch goes on when its label changes
    groups: dict[str, int] = field(default_factory=dict)
    breaks: Breaks = field(default_factory=Breaks)

    def pieces(self, table: Table, recording: Recording, show: Callable[[Path, float], None]) -> Iterator[SampleBlock]:
        """Yield the samples of a table that `Recording.timed` gave, each with the number of its stretch."""
        group, timing = recording.group, recording.outline.timing
        if timing and timing.step < 0:
            raise EdgeElmError(f"{table.path}: its newest sample comes first. Sort it by time, oldest first.")
        as_text = {i for i in (recording.target if self.labels else None, group) if isinstance(i, int)}
        run = stretch = 0
        key, row, time, was_missing = np.nan, np.nan, np.nan, False  # of the sample before the block
        for block, context in with_latest(table.read(as_text), recording.context):
            channels = np.array([block.numbers(i) for i in recording.channels])
            extra = np.vstack([np.zeros((CONTEXT, len(block))), context])
            extra[TARGET] = self._targets(block, recording.target)
            if group is not None:
                extra[GROUP] = group_codes(block, group, self.groups)
            unknown = np.isnan(extra[TARGET])
            keys = extra[GROUP]
            if self.labels and not self.across_labels:
                keys = keys * 1e6 + np.where(unknown, -1, extra[TARGET])
            changes = np.diff(keys, prepend=key) != 0
            skips = (np.diff(block.rows, prepend=row) > recording.outline.line_step) & ~changes
            ends = changes | skips
            self.breaks.add("cut line", block.path, block.cut_lines)
            if recording.outline.line_step:
                after_cut = np.isin(block.rows[skips] - 1, block.cut_lines)
                self.breaks.add("blank or skipped line", block.path, block.rows[skips][~after_cut] - 1)
            samples = ~_holds_context_alone(block, channels, recording.context_columns)
            missing = np.isnan(channels).any(axis=0) & samples
            if timing:
                times = extra[TIME] = block.numbers(timing.column)
                pauses = timing.pauses(times, time, PATIENCE if self.clips else 1) & ~ends
                self.breaks.add("pause", block.path, block.rows[pauses])
                ends, time = ends | pauses, times[-1]
                if (untimed := np.isnan(times)).mean() < RARE:  # a garbled line, or a closing row of means
                    missing |= untimed
            self.breaks.add("missing sample", block.path, block.rows[missing])
            if self.needs_target:
                missing |= unknown
            ends |= np.r_[was_missing, missing[:-1]]
            extra[RUN], stretches = run + np.cumsum(changes), stretch + np.cumsum(ends)
            key, row, was_missing, run, stretch = keys[-1], block.rows[-1], missing[-1], extra[RUN, -1], stretches[-1]
            piece = channels.T, np.where(missing, np.nan, stretches), extra.T
            if samples.all():
                yield piece
            elif samples.any():
                yield piece[0][samples], piece[1][samples], piece[2][samples]
            show(table.path, block.done)
        show(table.path, 1)

    def report(
        self, short: Sequence[Path], n_files: int, window: int, training: bool = False, label_column: str | None = None
    ) -> None:
        """Tell of the breaks, and of the `short` files, which gave no window. Raise if none of the files gave one."""
        label = f"its label in column {quoted(label_column)}" if label_column else "its label"
        cause = f"shorter than one window of {window:,} samples (or {label} is empty or changes sooner)"
        if self.breaks.counts and 2 * len(short) > n_files:
            cause += f", between {self.breaks}"
        if training and 2 * len(short) > n_files:
            cause += ". If each file is one example, such as a word or a gesture, use --clips"
        if len(short) == n_files:
            raise EdgeElmError(f"{listed(short, 3)}: {cause}. Record for longer, or train with a smaller --window.")
        if short:
            warn(f"skipped {listed(short, 3)}: {cause}. To use such files, train with a smaller --window.")
        if self.breaks.counts:
            progress.note(f"{'Clips end' if self.clips else 'Windows stop'} at {self.breaks}.")

    def _targets(self, block: TableBlock, target: int | str) -> Floats | float:
        if isinstance(target, int):
            return target_values(block, [target], self.labels)[:, 0]
        value = self.labels.index(target) if self.labels else number(target)
        if self.needs_target and (value is None or not np.isfinite(value)):
            raise EdgeElmError(
                f"{block.path}: its folder's name is not a number to regress. Name a column with --target."
            )
        return value or 0.0


def _holds_context_alone(block: TableBlock, channels: Floats, context: Sequence[int]) -> Mask:
    """Return the rows that a logger wrote for a slow reading, between two samples.

    Beside a column that is filled in throughout, such a row is a sample that was lost.
    """
    readings = (~np.isnan(block.values(i)) for i in context)
    sparse = [is_read for is_read in readings if 2 * is_read.sum() <= len(block) + 1]
    return np.isnan(channels).all(axis=0) & np.any(sparse, axis=0) if sparse else np.zeros(len(block), dtype=bool)


def windows_of(pieces: Iterator[SampleBlock], inputs: Inputs, hop: int) -> Iterator[Windows]:
    """Yield the rows of a recording: each window, followed by its context as that stood at its last sample."""
    for some in clip(pieces, inputs.window) if inputs.clips else cut(pieces, inputs.window, hop):
        yield some._replace(x=np.hstack([some.x, some.extra[:, CONTEXT:]])) if inputs.context else some
