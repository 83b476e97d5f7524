"""The slow readings beside a recording: where each comes from, and its latest value at every sample."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from edgeelm.data.cells import number
from edgeelm.data.names import position_of, require_unit, resolve
from edgeelm.data.options import ReadFlags
from edgeelm.data.recordings.channels import Outline
from edgeelm.data.table import TableBlock
from edgeelm.errors import EdgeElmError
from edgeelm.model import Column, Floats, Inputs
from edgeelm.wording import quoted

SPEED = Column("rpm")  # what a speed is called if it comes from no column

Source = int | float  # the position of a column, or the one value that a whole file has


def named_context(outline: Outline, flags: ReadFlags) -> tuple[tuple[Column, ...], list[int]]:
    """Return the context that the flags name, with the speed first, and the positions of those that are columns."""
    speed = [resolve(flags.speed_column, outline.names, "--rpm", outline.path)] if flags.speed_column else []
    others = [resolve(name, outline.names, "--context", outline.path) for name in flags.context or ()]
    positions = list(dict.fromkeys(speed + others))
    columns = [Column(outline.names[i], unit=outline.units[i]) for i in positions]
    if flags.has_speed and not speed:
        columns.insert(0, SPEED)
    return tuple(columns), positions


def sources_of(outline: Outline, inputs: Inputs, flags: ReadFlags) -> list[Source]:
    """Return where one file has each value of the context."""
    sources: list[Source] = []
    if inputs.shaft and flags.rpm_from:
        sources.append(_speed_in_path(outline.path, flags.rpm_from))
    elif inputs.shaft and flags.constant_speed:
        sources.append(flags.constant_speed)
    elif inputs.shaft and flags.speed_column:
        sources.append(resolve(flags.speed_column, outline.names, "--rpm", outline.path))
    for column in inputs.context[len(sources) :]:
        position = position_of(column.name, outline.names)
        if position is None:
            raise EdgeElmError(
                f"{outline.path}: it has no column {quoted(column.name)}, which the model takes as context. Add it."
            )
        require_unit(outline.path, column.name, outline.units[position], column.unit, "the model")
        sources.append(position)
    return sources


def _speed_in_path(path: Path, pattern: str) -> float:
    """Return the number that the pattern finds in a file's name or, failing that, in the nearest of its folders."""
    in_folders = list(re.finditer(pattern, path.absolute().as_posix()))
    found = re.search(pattern, path.name) or (in_folders[-1] if in_folders else None)
    speed = number(found[found.lastindex or 0] or "") if found else None
    if speed is None or not 0 <= speed < 1e9:
        raise EdgeElmError(
            f"{path}: --rpm-from {quoted(pattern)} finds no speed in this path. Rename the file, or give the speed "
            "with --rpm."
        )
    return float(speed)


def with_latest(blocks: Iterable[TableBlock], sources: Sequence[Source]) -> Iterator[tuple[TableBlock, Floats]]:
    """Yield each block with the latest reading of every source at each of its rows, as [sources, rows].

    A reading holds until the next. The rows before a column's first reading take that one, so they wait for it.
    """
    latest = np.full(len(sources), np.nan)
    waiting: list[tuple[TableBlock, Floats]] = []
    for block in blocks:
        values = np.empty((len(sources), len(block)))
        for row, source in zip(values, sources, strict=True):
            row[:] = block.numbers(source) if isinstance(source, int) else source
        first = values[np.arange(len(values)), np.argmax(~np.isnan(values), axis=1)]
        latest = np.where(np.isnan(latest), first, latest)
        waiting.append((block, values))
        if np.isnan(latest).any():
            continue
        for ready, readings in waiting:
            held = held_readings(latest, readings)
            latest = held[:, -1]
            yield ready, held[:, 1:]
        waiting = []
    if waiting:
        block = waiting[0][0]
        name = block.names[int(sources[int(np.isnan(latest).argmax())])]
        raise EdgeElmError(f"{block.path}: its context {quoted(name)} has no reading at all. Fill in at least one.")


def held_readings(latest: Floats, readings: Floats) -> Floats:
    """Return the `latest` readings and then the new ones, as [sources, 1 + rows]. For NaN, the one before holds."""
    known = np.column_stack([latest, readings])
    last_read = np.maximum.accumulate(~np.isnan(known) * np.arange(known.shape[1]), axis=1)
    return np.take_along_axis(known, last_read, axis=1)
