"""Tables in which each line is a whole clip, as tables of samples."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeelm.data.layout.survey import Profile, profiles_of
from edgeelm.data.names import resolve
from edgeelm.data.table import Table, TableBlock, column_names, is_unnamed
from edgeelm.data.timing import TIME_NAME, Clock
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.wording import counted

WIDE = 16  # columns from which a line may be a window
MANY = 20  # recordings, from which each may have been cut to be one example
SMOOTH = 0.5  # the correlation between the samples of one channel that shows them to be a signal
LINES_JUDGED = 200


@dataclass(frozen=True)
class WideLayout:
    samples: list[int]
    others: dict[int, str]  # labels, groups and IDs, with their names
    channels: int  # as the values suggest; 0 if they do not look like a signal
    lines_follow: bool  # whether each line is like the one before, as the samples of a recording are
    runs_on: bool  # whether each line starts where the one before ended, as one signal in rows of several does

    @classmethod
    def of(cls, table: Table, flagged: Sequence[tuple[str, str]] = ()) -> "WideLayout | None":
        """Return the layout of a table with many samples on each line, or None for any other.

        `flagged` holds flags with the columns that they name, which are not samples.
        """
        block = next(table.read(()), None) if len(table.names) > 3 else None
        if block is None:
            return None
        profiles = profiles_of(block)
        others = {i: table.names[i] for flag, name in flagged for i in [resolve(name, table.names, flag, table.path)]}
        inner = profiles[len(profiles) // 2]
        stem = inner.name.rstrip("0123456789.")
        for i, profile in enumerate(profiles):
            at_edge = i in (0, len(profiles) - 1)
            codes = at_edge and _are_codes(profile) and not _are_codes(inner)
            if codes or profile.is_text or (at_edge and not any(map(str.isdigit, profile.name)) and stem != inner.name):
                is_label = is_unnamed(profile.name) and "label" not in others.values() and not profile.dates
                others.setdefault(i, "label" if is_label else profile.name)
            elif i == 0 and profile.whole and not inner.whole and Clock.of(block, i):
                others.setdefault(i, "time")
        samples = [i for i in range(len(profiles)) if i not in others]
        if not samples:
            return None
        x = np.nan_to_num(np.column_stack([block.values(i)[:LINES_JUDGED] for i in samples]))
        if len(x) < WIDE:
            return cls(samples, others, _channels(x), False, False)
        down = np.mean(np.diff(x, axis=0) ** 2)
        across, wrapping = np.mean(np.diff(x) ** 2), np.mean((x[1:, 0] - x[:-1, -1]) ** 2)
        lines_follow = bool(down < 2 * (1 - SMOOTH) * x.var(axis=0).mean())
        return cls(samples, others, _channels(x), lines_follow, bool(max(across, wrapping) < SMOOTH * down))

    def has_a_clip_a_line(self, table: Table, n_files: int) -> bool:
        """Return whether each line is a clip under --clips. If not, each file is one, and its columns are channels."""
        is_numbered = all(any(map(str.isdigit, table.names[i])) for i in self.samples)
        if len(table.names) < WIDE or not is_numbered:
            return False
        if n_files == 1 or any(not TIME_NAME.fullmatch(name) for name in self.others.values()):
            return True
        if table.is_array or (self.lines_follow and n_files >= MANY):
            return False
        return self.channels > 0 or (n_files < MANY and not self.lines_follow)

    @property
    def hint(self) -> str:
        return "If each line is one window, use --clips" + f" --channels {self.channels}" * (self.channels > 1) + "."

    def name_of(self, column: int) -> str:
        return f"column {column + 1}" if is_unnamed(self.others[column]) else self.others[column]

    def as_samples(self, table: Table, channels: int) -> Table:
        """Return the table with one sample on each row.

        Each sample keeps the number of its line. Empty cells at the end of a line are not samples.
        """
        if len(self.samples) % channels:
            raise EdgeElmError(
                f"{table.path}: a line has {counted(len(self.samples), 'value')}, which is not a whole number of "
                f"samples of {channels} channels. Check --channels, and name any label with --target."
            )
        others = sorted(self.others)
        names = column_names([""] * channels + [self.name_of(i) for i in others], table.path)
        if len(table.names) != len(self.samples) + len(others):
            raise EdgeElmError(f"{table.path}: its lines differ in length from the first file's. Make them alike.")

        def read(as_text: Collection[int]) -> Iterator[TableBlock]:
            for block in table.read({others[i - channels] for i in as_text if i >= channels}):
                x = np.column_stack([block.numbers(i) for i in self.samples]).reshape(len(block), -1, channels)
                inside = np.logical_or.accumulate(~np.isnan(x[:, ::-1]).all(axis=2), axis=1)[:, ::-1]
                lines = np.nonzero(inside)[0]
                columns = [*x[inside].T, *(block.columns[i][lines] for i in others)]
                if len(lines):
                    yield TableBlock(table.path, names, block.rows[lines], columns, block.done)

        return replace(table, names=names, has_header=False, read=read, n_channels=channels, units=(), resume=None)


def refuse_several_samples(table: Table, wide: WideLayout, clips: bool) -> None:
    """Stop if the columns of a file with no header seem to be the samples of one signal, and not channels."""
    if table.has_header or table.is_array or clips or not (wide.runs_on or (wide.channels and not wide.lines_follow)):
        return
    n_values = len(wide.samples)
    way_out = wide.hint if n_values >= WIDE else "Save it with one sample a line."
    raise EdgeElmError(
        f"{table.path}: the {n_values:,} values of a line look like samples in a row, and not like channels. {way_out} "
        f"If they are channels, use --channels {n_values}."
    )


def _are_codes(profile: Profile) -> bool:
    return profile.whole and not profile.is_empty and (not profile.seldom_repeats or len(profile.values) == 1)


def _channels(x: Floats) -> int:
    """Return the shortest distance at which a line's values follow each other clearly better than at a shorter one."""
    width = x.shape[1]
    if width < WIDE:
        return 0
    strides = [stride for stride in range(1, 10) if width % stride == 0 and width >= 4 * stride]
    steps = [np.mean((x[:, stride:] - x[:, :-stride]) ** 2) for stride in strides]
    stride, step = next(pair for pair in zip(strides, steps, strict=True) if pair[1] <= 1.2 * min(steps))
    return stride if step < 2 * (1 - SMOOTH) * x.var() else 0
