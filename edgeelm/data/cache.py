"""Text is parsed once: its blocks are kept in a temporary file, from which later passes load them."""

import json
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cells import Cells, Texts
from edgeelm.data.table import Table, TableBlock


class TableCache:
    """A stored table gives the blocks of its first whole pass again, whatever `as_text` is then.

    A table for which there is no room is parsed on every pass.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(limits.CACHE_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._stored: dict[Path, Table] = {}
        self._size, self._full = 0, False

    def open(self, path: Path, opener: Callable[[Path], Table]) -> Table:
        if path in self._stored:
            return self._stored[path]
        table = opener(path)
        return replace(table, read=partial(self._storing, table)) if table.slow else table

    def whole(self, table: Table) -> Table:
        """Parse all of a table now, and return it as stored. It is still `slow` if it has dates or text to convert."""
        blocks = list(self._storing(table, ()))
        has_text = any(isinstance(cells, Texts) for block in blocks for cells in block.columns)

        def read(as_text: Collection[int]) -> Iterator[TableBlock]:
            return self._stored.get(table.path, table).read(as_text)

        return replace(table, read=read, resume=None, slow=has_text)

    def _storing(self, table: Table, as_text: Collection[int]) -> Iterator[TableBlock]:
        index: list[tuple[int, TableBlock]] = []
        for block in table.read(as_text):
            yield block  # first, so that the numbers that the reader parses from text cells are stored too
            if not self._full:
                index.append((self._size, replace(block, rows=np.arange(0), columns=())))
                self._full = not self._append(block, index[0][0])
        if not self._full:
            self._stored[table.path] = replace(table, read=partial(_load_all, self._file, index), resume=None)

    def _append(self, block: TableBlock, table_start: int) -> bool:
        """Store a block, and return whether it was stored and the rest of its table is likely to fit."""
        try:
            self._file.seek(self._size)
            for array in _arrays(block):
                _save(self._file, array)
            self._file.flush()
            self._size = self._file.tell()
            expected = table_start + (self._size - table_start) / block.done
            return expected <= limits.CACHE_MEMORY_BYTES or expected <= limits.CACHE_DISK_SHARE * (
                self._size + shutil.disk_usage(tempfile.gettempdir()).free
            )
        except OSError:
            self._stored.clear()
            _discard(self._file)
            return False


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again to write what did not fit
        file.close()


def _save(file: IO[bytes], array: Any) -> None:
    """Write an array after a line with its type and shape. np.load takes longer over its header than a small file."""
    file.write(json.dumps([array.dtype.str, array.shape]).encode() + b"\n")
    file.write(array.tobytes())


def _load(file: IO[bytes]) -> Any:
    dtype, shape = json.loads(file.readline())
    array = np.empty(shape, dtype)
    file.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
    return array


def _arrays(block: TableBlock) -> Iterator[Any]:
    texts = {i: cells for i, cells in enumerate(block.columns) if isinstance(cells, Texts)}
    layout = [(i, cells.distinct, cells.mark, "parsed" in vars(cells)) for i, cells in texts.items()]
    yield np.frombuffer(json.dumps(layout).encode(), np.uint8)
    yield block.rows
    yield np.array([cells for cells in block.columns if not isinstance(cells, Texts)])
    for cells in texts.values():
        yield cells.codes.astype(np.min_scalar_type(len(cells.distinct)))
        yield from vars(cells).get("parsed", ())


def _load_all(file: IO[bytes], index: Sequence[tuple[int, TableBlock]], _: Collection[int]) -> Iterator[TableBlock]:
    load = partial(_load, file)
    for position, block in index:
        file.seek(position)
        layout, rows = json.loads(load().tobytes()), load()
        columns: list[Cells] = list(load())
        for i, distinct, mark, parsed in layout:
            columns.insert(i, Texts(distinct, load().astype(np.int64), mark))
            if parsed:
                vars(columns[i])["parsed"] = load(), load()
        yield replace(block, rows=rows, columns=columns)
