"""CSV, TSV and whitespace tables, read a few megabytes at a time, and the .ts files that are a kind of them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cells import Texts, as_text, cells_of, decimal_mark, is_ambiguous
from edgeelm.data.formats.grid import HEAD_ROWS, TOTAL, Layout, Style, find_grid
from edgeelm.data.formats.lines import SEPARATORS, STAMP, LineForm, highest_number
from edgeelm.data.libraries import is_installed, library, pd
from edgeelm.data.options import ReadFlags
from edgeelm.data.table import Bookmark, Table, TableBlock, check_width, column_names
from edgeelm.errors import EdgeElmError

# A table has too few letters to tell a hundred code pages apart, so only these compete. Latin-1 takes any bytes, such
# as the noise of a starting device. So would UTF-16, which therefore needs its byte-order mark.
CODE_PAGES = {"gb2312": "GB 2312", "cp1252": "Windows-1252", "latin_1": "Latin-1"}
ENCODINGS = ["utf_8", "utf_16", "utf_32", *CODE_PAGES]
NAME_THE_ENCODING = "Name its encoding with --encoding, or save it as CSV in UTF-8."
HEAD_CHARACTERS = 1 << 16
ALIKE_ROWS = 20  # that are judged, where all the rest are written in the same way
PROVES_MARK = re.compile(r"(?<!\d)0[.,]\d|\d[.,](\d\d?|\d{4,})(?![\d.])")  # unlike 1.234, which may be a thousand
WHITESPACE = " "
BYTE_ORDER_MARK = "\ufeff"
UNIVERSAL_FILE = re.compile(r" {4}-1 *\n {2,}\d{2,4}b?\s")  # its samples run on, several to a line
CONTROL = re.compile(r"[\0-\x08]")


def open_delimited(path: Path, flags: ReadFlags, style: Style, n_inputs: int) -> Table:
    """Open a text file as a table.

    In a log, a few cut lines are left out instead of refused. Lines of numbered values get `n_inputs` at least.
    """
    encoding = flags.encoding or _encoding(path)
    with path.open(encoding=encoding) as stream:
        _skip_lines(stream, flags.skip_rows or 0, path)
        head = _piece(stream, HEAD_CHARACTERS, path)
        head += "".join(_line(stream, path) for _ in range(30 - head.count("\n")))
        if all(len(CONTROL.findall(head, at, at + 1000)) > 3 for at in (0, len(head) // 2)):  # noise may come first
            raise EdgeElmError(f"{path}: it is not text. {NAME_THE_ENCODING}")
        head = _without_more_of_the_same(head)
        if UNIVERSAL_FILE.match(head):
            raise EdgeElmError(f"{path}: the Universal File Format is not read. Export it as CSV, WAV or MATLAB.")
        form = line_form(head, style, flags)
        if form.n_numbered:
            rest = iter(partial(_piece, stream, limits.BLOCK_CHARACTERS, path), "")
            n_inputs = max(n_inputs, *map(highest_number, chain([head], rest)))
            check_width(n_inputs + 1, path)
            form = replace(form, n_numbered=n_inputs)
    text = text_layout(path, form, head, style, flags)
    notes = []
    if encoding in CODE_PAGES and not flags.encoding:
        notes.append(f"{path}: read as {CODE_PAGES[encoding]}. If names look wrong, give --encoding.")
    if form.n_numbered and (annotated := re.search(r"(?m)^([-+\w.]+);\S+", head)):
        notes.append(f'{path}: "{annotated[0]}" is read as the label {annotated[1]}. What follows the ; is left out.')
    read = partial(text.read, encoding)
    return replace(text.grid.table(read, notes), resume=lambda as_text, start: filter(len, read(as_text, start)))


def _without_more_of_the_same(head: str) -> str:
    """Cut the start of a file short where only full rows of numbers follow, since finding a layout is slow."""
    shapes = head.rstrip("\n").encode().translate(None, b"0123456789.+-eE").split(b"\n")
    n_alike = len(list(next(groupby(reversed(shapes)))[1]))
    n_kept = 2 * (len(shapes) - n_alike) + ALIKE_ROWS  # so that rows of numbers are still the larger half
    lines = head.split("\n", n_kept)[:n_kept]
    is_full_row = re.fullmatch(r"(?:[-+\d.eE:/TZ]+(?:[,;\t ] *|$))+", lines[-1].lstrip()[:2000]) is not None
    shows_mark = PROVES_MARK.search(" ".join(lines[-ALIKE_ROWS:])) or not re.search(r"\d[.,]\d{3}", lines[-1])
    return "\n".join(lines) + "\n" if n_kept < len(shapes) and is_full_row and shows_mark else head


def line_form(head: str, style: Style, flags: ReadFlags) -> LineForm:
    """Return the form of the lines with which a text starts."""
    form = LineForm() if style == "bare" else LineForm.of(head, style == "log", flags.slow_columns)
    # With --sep the lines are cells, whatever else they look like.
    return replace(form, names=(), template=None, n_numbered=0) if flags.separator else form


def text_layout(path: Path, form: LineForm, head: str, style: Style, flags: ReadFlags) -> "TextLayout":
    """Return how a text that starts with `head` is read: its separator, its header and where its data begins."""
    skip = flags.skip_rows or 0
    if names := form.columns:
        separator, grid = "\t", Layout(path, list(names), 0, len(names), range(len(names)), column_names(names, path))
        mark = (flags.decimal or _decimal_mark(form.plain(head).split(), separator, path)) if form.names else "."
    else:
        head = form.plain(head)
        separator = flags.separator or _separator(head, path, flags.decimal)
        numbered = list(islice(_split(re.sub(r"\Asep=.\n", "\n", head), separator, skip, path), 5 * HEAD_ROWS))
        check_width(max((len(row) for _, row in numbered), default=0), path)
        rows = [[as_text(cell) for cell in row] for _, row in numbered]
        grid = find_grid(rows, path, style)
        mark = flags.decimal or _decimal_mark([cell for row in rows[grid.skip :] for cell in row], separator, path)
        skip = numbered[grid.skip - 1][0] if grid.skip else skip
    grid = replace(grid.after(STAMP) if form.stamped else grid, is_log=style == "log")
    return TextLayout(grid, form, separator, mark, skip)


def lines_of(path: Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, stripped, with their numbers."""
    with path.open(encoding=encoding or _encoding(path)) as stream:
        lines = enumerate(iter(partial(_line, stream, path), ""), start=1)
        yield from ((number, line.strip()) for number, line in lines if line.strip())


def _encoding(path: Path) -> str:
    charset_normalizer = library("charset_normalizer", "charset-normalizer", path)
    with path.open("rb") as stream:
        head = stream.read(limits.ENCODING_BYTES)
    if len(head) == limits.ENCODING_BYTES:  # end the sample between characters, whatever their width
        head = head[: next((i for i in range(len(head) - 4, len(head) // 2, -4) if head[i] == ord("\n")), None)]
    # All of the sample must decode, but little of it is judged as prose: rows of numbers are none, and mislead.
    match = charset_normalizer.from_bytes(head, steps=1, chunk_size=16, threshold=9.0, cp_isolation=ENCODINGS).best()
    if match is None:
        raise EdgeElmError(f"{path}: it is not text in a known encoding. {NAME_THE_ENCODING}")
    return match.encoding


def _separator(head: str, path: Path, decimal: str | None) -> str:
    """Return the separator of the columns.

    The sniffer is shown rows of data alone: no titles, remarks or quoted text.
    """
    unquoted = re.sub(r'"[^"]*"', "x", head).replace("'", "")
    lines = [line for line in unquoted.split("\n")[:HEAD_ROWS] if line.strip() and not line.startswith("#")]
    # In a file of one column, a space in the header separates nothing.
    blanks = WHITESPACE if any(len(line.split()) > 1 for line in lines[len(lines) // 2 :]) else "\t"
    if decimal != "." and _has_only_decimal_commas(lines):
        return blanks
    if decimal == ",":  # a comma between two digits then separates nothing
        lines = [re.sub(r"(?<=\d),(?=\d)", "", line) for line in lines]
    lines = [re.sub(f"[^{SEPARATORS}]", "", line)[:2000] for line in lines[len(lines) // 2 :][-40:]]
    if 2 * sum(map(bool, lines)) <= len(lines):
        return blanks
    # Only which separators a line has is shown, so that a ragged row is reported as such later.
    kinds = ["".join(sorted(set(line))) for line in lines if line]
    if len(everywhere := set("".join(kinds))) == 1:
        return everywhere.pop()
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff("\n".join(kinds), SEPARATORS).delimiter
    except csv.Error as error:
        raise EdgeElmError(f"{path}: its rows have different separators. Name the right one with --sep.") from error


def _has_only_decimal_commas(lines: list[str]) -> bool:
    """Return whether rows such as "1,5 2,25" or a lone "-0,05" are numbers, which the sniffer would split at the
    commas.
    """
    body = [line.strip()[:200] for line in lines[len(lines) // 2 :]]
    if not body or any(re.search(r"[.;|\t]|\D,|,\D|,\d+,", line) for line in body):
        return False
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body):
        one_name = "," not in lines[0] and not any(re.search(r",.*[^\d\s]", line) for line in lines)
        return one_name or any(re.match(r"-0,|.*,0\d\d", line) for line in body)
    return any(re.search(r",\d+ +-?\d+,", line) for line in body)


def _decimal_mark(cells: list[str], separator: str, path: Path) -> str:
    if separator == "," and not any("," in cell for cell in cells):
        return "."
    if mark := decimal_mark(cells):
        return mark
    # Semicolons come from places that write 1.234 for a thousand, unless the file shows a thousand without the point.
    doubtful = ".," if separator == ";" and not any(re.fullmatch(r"\d{5,}", cell) for cell in cells) else ","
    if example := next((cell for cell in cells if is_ambiguous(cell, doubtful)), None):
        raise EdgeElmError(
            f'{path}: "{example}" could be read two ways, and no other cell shows which is meant. '
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return "."


def _line(stream: TextIO, path: Path) -> str:
    line = stream.readline(limits.MAX_LINE + 1)
    if len(line) > limits.MAX_LINE:
        raise EdgeElmError(
            f"{path}: a line is longer than the limit of {limits.MAX_LINE:,} characters. Save one example a line."
        )
    return line.removeprefix(BYTE_ORDER_MARK)


def _skip_lines(stream: TextIO, count: int, path: Path) -> None:
    for _ in range(count):
        if not _line(stream, path):
            raise EdgeElmError(f"{path}: it has no rows below the first {count:,}. Check --skip-rows.")


def _piece(stream: TextIO, size: int, path: Path) -> str:
    """Read about `size` characters, ending with a row."""
    parts = [stream.read(size).removeprefix(BYTE_ORDER_MARK), _line(stream, path)]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and parts[-1] and len(parts) < 100:  # a quoted cell may hold line breaks
        parts.append(_line(stream, path))
        quotes += parts[-1].count('"')
    return "".join(parts)


def _split(text: str, separator: str, lines_before: int, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells, with the number of the line on which it ends."""
    lines = io.StringIO(text.replace("\x1a", "").replace("\0", ""))  # what DOS and loggers pad a file with
    source = (line.replace("\t", " ").strip() + "\n" for line in lines) if separator == WHITESPACE else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    line = lines_before
    try:
        for row in reader:
            if lines_before + reader.line_num - line > 1 and any(_holds_rows(cell, separator) for cell in row):
                raise csv.Error("a quote is not closed")
            line = lines_before + reader.line_num
            yield line, row
    except csv.Error as error:
        raise EdgeElmError(f"{path}, row {line + 1}: {error}. Check the quotes in this row.") from error


def _holds_rows(cell: str, separator: str) -> bool:
    return cell.endswith("\n") or (separator != WHITESPACE and sum(separator in line for line in cell.split("\n")) > 2)


@dataclass(frozen=True)
class TextLayout:
    """The way in which the lines of one text become rows of cells."""

    grid: Layout
    form: LineForm
    separator: str
    mark: str
    skip: int  # lines

    def read(self, encoding: str, as_text: Collection[int], start: Bookmark | None = None) -> Iterator[TableBlock]:
        path = self.grid.path
        size = max(1, path.stat().st_size)
        at_a_time = max(limits.BLOCK_CHARACTERS, limits.BLOCK_CHARACTERS_A_COLUMN * self.grid.width)
        if self.form.n_numbered:  # a line of a few characters becomes a whole row
            at_a_time = max(1000, 20 * limits.BLOCK_VALUES // self.grid.width)
        with path.open(encoding=encoding) as stream:
            if start:
                stream.seek(start.position)
            else:
                _skip_lines(stream, self.skip, path)
            line, position = start or (self.skip, stream.tell())
            while text := _piece(stream, at_a_time, path):
                text = self.form.plain(text, self.separator)
                if self.grid.is_log:
                    text = self._with_cut_ends_marked(text, line == self.skip and not self.grid.header)
                done, n_lines = cast(BinaryIO, stream.buffer).tell() / size, text.count("\n")
                rows = text.rstrip("\n")
                n_rows = n_lines + 1 - (len(text) - len(rows))
                block = self._clean_block(rows, line, n_rows, as_text, done)
                if block is None:
                    block = self.grid.block(_split(text, self.separator, line, path), self.mark, done)
                elif blank := range(line + n_rows + 1, line + n_lines + 1):
                    tail = self.grid.block(((i, ()) for i in blank), self.mark, done)
                    block = replace(block, empty_rows=tail.empty_rows, other_lines=tail.other_lines)
                yield replace(block, bookmark=Bookmark(line, position))
                line, position = line + n_lines, stream.tell()

    def _with_cut_ends_marked(self, text: str, is_first: bool) -> str:
        """Return the text with its first or last line marked, if that was cut short.

        A capture may start or stop inside a number: "27" of -0.427.

        That shows where a column has a fixed number of decimals. The line then gets too many cells, like a garbled one.
        """

        def is_cut(lines: list[str], column: int, fewest: int) -> bool:
            cells = [row[column].strip() for line in lines[:20] if len(row := line.split(self.separator)) > column]
            odd, *others = [-1 if cell[:1] == self.mark else len(cell.partition(self.mark)[2]) for cell in cells] or [0]
            return len(others) > 8 and len(set(others)) == 1 and odd < min(others[0], fewest) and bool(cells[0])

        extra = f"{self.separator}?" * self.grid.width
        if is_first and is_cut([line.strip() for line in text[:4000].split("\n")[:-1]], int(self.form.stamped), 1):
            text = text.replace("\n", extra + "\n", 1)
        return text + extra if is_cut(text[-4000:].split("\n")[:0:-1], -1, 99) else text

    def _clean_block(
        self, text: str, line: int, n_rows: int, as_text: Collection[int], done: float
    ) -> TableBlock | None:
        """Parse a block quickly, through pandas. Return None unless every line is a whole row of data."""
        grid = self.grid
        last_row = text[text.rfind("\n") + 1 :].lstrip('" ')
        remarks = "#" in text and (text.startswith("#") or "\n#" in text)  # one character is found much faster
        if remarks or TOTAL.match(last_row) or any(odd in text for odd in "\0\x1a\ufeff") or not is_installed("pandas"):
            return None
        if self.mark == self.separator:  # pandas would read 1.234 with a decimal point
            as_text = range(len(grid.kept))
        rounds_correctly = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)  # with its default parser
        try:
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if self.separator == WHITESPACE else self.separator,
                header=None,
                decimal=self.mark if self.mark != self.separator else ".",
                dtype={grid.kept[i]: object for i in as_text},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                **({} if rounds_correctly else {"float_precision": "round_trip"}),
            )
        except (ValueError, OverflowError):
            return None
        if frame.shape != (n_rows, grid.width) or not self._is_all_data(frame, text):
            return None
        numeric = frame  # taken together, since pandas is slow to hand out one column
        if not all(dtype.kind in "biuf" for dtype in frame.dtypes):
            numeric = frame.select_dtypes(["number", "bool"])
        numbers = dict(zip(numeric.columns, numeric.to_numpy(np.float64).T, strict=True))
        columns = [numbers[i] if i in numbers else cells_of(frame[i], mark=self.mark) for i in grid.kept]
        return TableBlock(grid.path, grid.names, np.arange(line + 1, line + 1 + n_rows), columns, done)

    def _is_all_data(self, frame: "pd.DataFrame", text: str) -> bool:
        grid = self.grid
        last = grid.kept[-1]
        if any(frame[i].notna().any() for i in range(last + 1, grid.width)):
            return False
        cells = frame[last]
        if len(grid.header) > last and cells.dtype.kind == "O" and (cells == grid.header[last]).any():
            return False
        if not cells.hasnans:
            return True
        # pandas pads a short row without a word.
        whole = self.separator != WHITESPACE and text.count(self.separator) == len(frame) * (grid.width - 1)
        return whole and bool((frame[cells.isna()].count(axis=1) > 1).all())


def open_ts(path: Path, _flags: ReadFlags) -> Table:
    """Open a file of the time-series archives: one example a line, its channels between colons, and then its label."""
    head = ""
    for _, line in lines_of(path):
        if line[0] not in "@#%":
            break
        head += line.lower() + "\n"
    else:
        raise EdgeElmError(f"{path}: it has no rows. Check that it was saved with its data.")
    if re.search(r"@timestamps\s+true", head):
        raise EdgeElmError(f"{path}: time stamps in a .ts file are not read. Save it without them.")
    labelled = re.search(r"@(class|target)label\s+true", head)
    n_channels = line.count(":") + 1 - bool(labelled)
    limits.refuse_above(limits.MAX_CHANNELS, n_channels, path, "channels", "Save the ones that matter.")
    target = [] if not labelled else ["label" if labelled[1] == "class" else "target"]
    names = column_names([""] * n_channels + target, path)
    size = path.stat().st_size

    def read(_: Collection[int]) -> Iterator[TableBlock]:
        lines, done = (each for each in lines_of(path) if each[1][0] not in "@#%"), 0
        while some := list(islice(lines, max(1, limits.BLOCK_CHARACTERS // len(line)))):
            clips = [_clip(text, n_channels, f"{path}, row {number}") for number, text in some]
            rows = np.repeat(np.arange(len(some)), [clip.shape[1] for clip in clips])
            labels = Texts.of(np.array([text.rpartition(":")[2] for _, text in some], dtype=object))[rows]
            done += sum(len(text) for _, text in some)
            numbers = np.array([number for number, _ in some])[rows]
            yield TableBlock(path, names, numbers, [*np.hstack(clips), labels][: len(names)], done / size)

    return Table(path, names, False, read, slow=True, n_channels=n_channels)


def _clip(line: str, n_channels: int, place: str) -> np.ndarray:
    try:
        channels = [channel.split(",") for channel in line.replace("?", "nan").split(":")[:n_channels]]
        return np.array(channels, dtype=np.float64).reshape(n_channels, len(channels[0]))
    except ValueError as error:
        raise EdgeElmError(f"{place}: it is not {n_channels} equally long lists of numbers. Fix the row.") from error
