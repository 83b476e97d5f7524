"""Tables in files that a library loads: workbooks, Parquet, NumPy arrays, and Edge Impulse's JSON and CBOR."""

import json
import mmap
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cells import as_text, cells_of, decimal_mark
from edgeelm.data.formats.grid import HEAD_ROWS, find_grid
from edgeelm.data.libraries import library
from edgeelm.data.options import ReadFlags
from edgeelm.data.rates import stated_rate
from edgeelm.data.table import Bookmark, Table, TableBlock, column_names, row_slices
from edgeelm.errors import EdgeElmError
from edgeelm.wording import names_of, quoted

INPUT_ARRAYS = ("x", "x_train", "features", "inputs", "data", "arr_0")
TARGET_ARRAYS = ("y", "y_train", "labels", "label", "targets", "target", "t", "arr_1")
# An empty list takes a byte or two in a file, and 60 in memory. A recording has few lists that hold no number.
SPARE_ITEMS = 10_000
# In CBOR (RFC 8949), the top three bits of an item's first byte give its type. The other five may say that 1 to 8
# bytes follow.
CBOR_STRINGS, CBOR_INTEGERS, CBOR_SIMPLE = (2, 3), (0, 1), 7
CBOR_FOLLOWING = {24: 1, 25: 2, 26: 4, 27: 8}
CBOR_OPEN_ENDED = 31


def check_unpacked_size(path: Path, limit: int) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.refuse_above(limit, size, path, "bytes when unpacked", "Save it as CSV or Parquet, which are streamed.")


def _check_extent(path: Path) -> None:
    """Refuse a workbook with too large a sheet.

    A sheet is loaded as a full rectangle, so one stray cell far away could take all memory.
    """
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
            if corner:
                width = sum((letter - ord("@")) * 26**i for i, letter in enumerate(corner[1][::-1]))
                way_out = "Delete any stray cells far from the table, or save it as CSV."
                limits.refuse_above(
                    limits.MAX_WORKBOOK_CELLS, width * int(corner[2]), path, "cells in a sheet", way_out
                )


def open_workbook(path: Path, flags: ReadFlags) -> Table:
    """Open the first visible sheet that holds a table."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    check_unpacked_size(path, limits.MAX_WORKBOOK_BYTES)
    _check_extent(path)
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(title) for title in titles]
    largest = max(sheet.height * sheet.width for sheet in sheets)
    sheet = next(sheet for sheet in sheets if 4 * sheet.height * sheet.width >= largest)  # not a cover sheet
    rows = sheet.to_python(skip_empty_area=True)
    first_row = sheet.start[0] + 1 if sheet.start else 1
    n_skipped = max(0, (flags.skip_rows or 0) + 1 - first_row)
    rows, first_row = rows[n_skipped:], first_row + n_skipped
    grid = find_grid([[as_text(cell) for cell in row] for row in rows[:HEAD_ROWS]], path)
    typed = (cell.strip() for row in rows[grid.skip : HEAD_ROWS] for cell in row if isinstance(cell, str))
    mark = flags.decimal or decimal_mark(typed) or "."

    def spelled(cell: Any) -> str:
        return as_text(cell).replace(".", mark) if isinstance(cell, float) else as_text(cell)

    def read(_: Collection[int]) -> Iterator[TableBlock]:
        for part in row_slices(len(rows), grid.width):
            lines = range(max(part.start, grid.skip), part.stop)
            numbered = ((first_row + i, list(map(spelled, rows[i]))) for i in lines)
            yield grid.block(numbered, mark, part.stop / len(rows))

    several = sum(sheet.height > 0 for sheet in sheets) > 1
    return grid.table(read, [f"{path}: read the sheet {quoted(sheet.name)} and no other."] if several else [])


def open_parquet(path: Path, _flags: ReadFlags) -> Table:
    parquet = library("pyarrow.parquet", "pyarrow", path)
    fields = [name for name in parquet.read_schema(path).names if not name.startswith("__index_level_")]
    index = (parquet.read_schema(path).pandas_metadata or {}).get("index_columns", [])
    fields.sort(key=lambda name: name not in index)  # pandas stores a named index last, where the target belongs
    names = column_names(fields, path)

    def read(keep_text: Collection[int], start: Bookmark | None = None) -> Iterator[TableBlock]:
        row, first_group = start or (0, 0)
        size = max(1, limits.BLOCK_VALUES // len(names))
        with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for group in range(first_group, file.num_row_groups):
                bookmark: Bookmark | None = Bookmark(row, group)
                for batch in file.iter_batches(size, row_groups=[group], columns=fields, use_threads=False):
                    columns = [cells_of(batch[name].to_pandas(), i in keep_text) for i, name in enumerate(fields)]
                    rows = np.arange(row, row := row + len(batch)) + 1
                    yield TableBlock(path, names, rows, columns, row / file.metadata.num_rows, bookmark)
                    bookmark = None

    return Table(path, names, True, read, resume=read)


def load_arrays(path: Path) -> dict[str, Any]:
    """Return the arrays of an npy or npz file. Pickled objects are never loaded."""
    check_unpacked_size(path, limits.MAX_ARRAY_BYTES)
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error) and "Python objects" not in str(error):
            raise
        raise EdgeElmError(
            f"{path}: it holds pickled Python objects, which are not safe to load. "
            "Save arrays of numbers or strings, as with astype(float) or astype(str)."
        ) from error


def release(array: Any) -> None:
    """Hand back the pages of a mapped file that have been read, which would otherwise count as memory in use."""
    mapping = getattr(array, "_mmap", None)
    if mapping is not None and hasattr(mmap, "MADV_DONTNEED") and not array.flags.writeable:
        mapping.madvise(mmap.MADV_DONTNEED)


def open_arrays(path: Path, _flags: ReadFlags) -> Table:
    """Open a NumPy file as a table.

    It may hold arrays X and y, one matrix, a structured array, or one array for each column.
    """
    arrays = load_arrays(path)
    x, y = (_named(arrays, choices) for choices in (INPUT_ARRAYS, TARGET_ARRAYS))
    if x is None and len(arrays) == 1:
        x, y = next(iter(arrays.values())), None
    if x is not None and x.dtype.names:
        return array_table(path, {name: x[name] for name in x.dtype.names} | ({} if y is None else {"y": y}))
    if x is None or (x.ndim == 1 and len(arrays) > 2):
        return array_table(path, arrays)
    if x.ndim == 0 or x.size == 0:
        raise EdgeElmError(f"{path}: it has no rows. Check that it was saved with its data.")
    x = x.reshape(len(x), -1)
    columns = dict(zip(column_names([""] * x.shape[1], path), x.T, strict=True))
    if y is None:
        return array_table(path, columns, has_header=False)
    if y.ndim == 2 and y.shape[1] > 1:
        return array_table(path, columns | {f"y{i + 1}": each for i, each in enumerate(y.T)}, False, y.shape[1])
    return array_table(path, columns | {"y": y.reshape(-1)}, has_header=False)


def _named(arrays: Mapping[str, Any], choices: Sequence[str]) -> Any:
    lower = {name.lower(): array for name, array in arrays.items()}
    return next((lower[choice] for choice in choices if choice in lower), None)


def array_table(path: Path, arrays: Mapping[str, Any], has_header: bool = True, n_targets: int = 1) -> Table:
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or len(next(iter(shapes))) != 1:
        raise EdgeElmError(
            f"{path}: the arrays {names_of(arrays)} do not make one table. "
            "Save X as [rows, features] and y with as many rows."
        )
    names, (n_rows,) = column_names(list(arrays), path), shapes.pop()

    def read(keep_text: Collection[int], start: Bookmark | None = None) -> Iterator[TableBlock]:
        for part in row_slices(n_rows, len(names), start.position if start else 0):
            columns = [cells_of(np.asarray(array[part]), i in keep_text) for i, array in enumerate(arrays.values())]
            release(next(iter(arrays.values())))
            rows = np.arange(part.start, part.stop) + 1
            yield TableBlock(path, names, rows, columns, part.stop / n_rows, Bookmark(part.start, part.start))

    return Table(path, names, has_header, read, n_targets=n_targets, resume=read)


def read_document(path: Path) -> bytes:
    """Return the bytes of a JSON or CBOR file, unless loading them would take too much memory."""
    limits.refuse_above(limits.MAX_DOCUMENT_BYTES, path.stat().st_size, path, "bytes", "Split it.")
    data = path.read_bytes()
    if path.suffix.lower() == ".cbor":
        if b"Ref-BINARY-" in data:
            raise EdgeElmError(f"{path}: appended samples (Ref-BINARY) are not supported. Export it as WAV or JSON.")
        is_hollow = _is_hollow_cbor(data)
    else:
        n_filled = data.count(b":") + len(data) - len(data.translate(None, b"0123456789"))
        is_hollow = data.count(b"[") + data.count(b"{") > SPARE_ITEMS + n_filled
    if is_hollow:
        raise EdgeElmError(
            f"{path}: it has more lists or texts without numbers than the limit of {SPARE_ITEMS:,}, "
            "so it is no recording. Check that it was saved with its data."
        )
    return data


def _is_hollow_cbor(data: bytes) -> bool:
    """Count the items without building them, and stop as soon as the numbers are too few."""
    position, surplus = 0, 0
    while position < len(data) and surplus <= SPARE_ITEMS:
        kind, detail = data[position] >> 5, data[position] & 31
        start = position + 1
        position = start + CBOR_FOLLOWING.get(detail, 0)
        if kind in CBOR_INTEGERS or (kind == CBOR_SIMPLE and detail != CBOR_OPEN_ENDED):
            surplus = max(0, surplus - 1)
        elif kind != CBOR_SIMPLE:
            surplus += 1
        if kind in CBOR_STRINGS and detail != CBOR_OPEN_ENDED:
            position += int.from_bytes(data[start:position]) if detail in CBOR_FOLLOWING else detail
    return surplus > SPARE_ITEMS


def open_edge_impulse(path: Path, _flags: ReadFlags) -> Table:
    loads = library("cbor2", "cbor2", path).loads if path.suffix.lower() == ".cbor" else json.loads
    document = loads(read_document(path))
    payload = document.get("payload") if isinstance(document, dict) else None
    if not isinstance(payload, dict) or not {"values", "sensors"} <= payload.keys():
        raise EdgeElmError(f"{path}: it has no payload with sensors and values, as Edge Impulse saves. Save it as CSV.")
    sensors = payload["sensors"]
    limits.refuse_above(limits.MAX_CHANNELS, len(sensors), path, "channels", "Save the ones that matter.")
    values = np.array(payload["values"], dtype=np.float64).reshape(len(payload["values"]), len(sensors))
    table = array_table(path, dict(zip(column_names([each["name"] for each in sensors], path), values.T, strict=True)))
    rate = stated_rate([("interval_ms", payload.get("interval_ms", 0), "")])
    return replace(table, rate=rate, slow=True, units=tuple(str(each.get("units", "")) for each in sensors))
