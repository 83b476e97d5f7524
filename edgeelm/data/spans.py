"""Stretches of a table that another process can read on its own."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeelm.data import limits
from edgeelm.data.flags import ReadFlags
from edgeelm.data.sources import open_table, reading
from edgeelm.data.table import Bookmark, TableBlock
from edgeelm.errors import EdgeElmError


@dataclass
class Span:
    """It starts where a block started in a pass over the whole file, and so never inside a quoted cell."""

    path: Path  # absolute
    names: Sequence[str]  # the file's columns, in the order in which they are wanted
    start: Bookmark | None  # None for the top of the file
    last_row: int = 0
    n_rows: int = 0

    def read(self, as_text: Collection[int], flags: ReadFlags) -> Iterator[TableBlock]:
        table, n_rows = open_table(self.path, flags=flags), 0
        positions = {name: position for position, name in enumerate(table.names)}
        with reading(self.path):
            order = [positions[name] for name in self.names]
            as_text = {order[i] for i in as_text}
            for block in table.resume(as_text, self.start) if self.start and table.resume else table.read(as_text):
                inside = block.take(block.rows <= self.last_row)
                n_rows += len(inside)
                yield inside.select(order)
                if block.rows[-1] >= self.last_row:
                    break
        if n_rows != self.n_rows:
            raise EdgeElmError(f"{self.path}: it is not the file that was scanned. Train on a copy.")


def extend(spans: list[Span], block: TableBlock) -> None:
    """Add the next block of a pass to the last span, or start a new one with it."""
    path = block.path.absolute()
    if not spans or spans[-1].path != path or block.rows[0] <= spans[-1].last_row:
        spans.append(Span(path, block.names, None))
    elif block.bookmark and spans[-1].n_rows * len(block.names) >= limits.PIECE_VALUES:
        spans.append(Span(path, spans[-1].names, block.bookmark))
    spans[-1].last_row = int(block.rows[-1])
    spans[-1].n_rows += len(block)
