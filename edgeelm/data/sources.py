"""Opening a file of any format as a table, and reading several as one."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edgeelm import progress
from edgeelm.data.cache import TableCache
from edgeelm.data.formats.audio import open_audio
from edgeelm.data.formats.containers import open_arrays, open_edge_impulse, open_parquet, open_workbook
from edgeelm.data.formats.delimited import NAME_THE_ENCODING, open_delimited, open_ts
from edgeelm.data.formats.grid import Style
from edgeelm.data.formats.variables import open_hdf5, open_matlab, open_numpy, open_tdms
from edgeelm.data.names import Paths, expand, files_in, positions_of, require_unit
from edgeelm.data.options import NO_FLAGS, ReadFlags
from edgeelm.data.table import Table, TableBlock
from edgeelm.errors import EdgeElmError
from edgeelm.outputs import holds_predictions
from edgeelm.wording import counted, names_of

Opener = Callable[[Path, ReadFlags], Table]
TEXT = (".csv", ".tsv", ".txt", ".dat", ".data", ".lvm")
PARQUET = (".parquet", ".pq")  # one table may be split into folders of these
NUMPY = (".npz", ".npy")  # which may hold a table or a recording
AUDIO = (".wav", ".flac", ".ogg", ".aif", ".aiff")
TABLE_OPENERS: dict[str, Opener] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), open_workbook),
    **dict.fromkeys(PARQUET, open_parquet),
    **dict.fromkeys(NUMPY, open_arrays),
}
SIGNAL_OPENERS: dict[str, Opener] = {  # the formats that hold recordings and no tables
    **dict.fromkeys(AUDIO, open_audio),
    **dict.fromkeys((".h5", ".hdf5"), open_hdf5),
    **dict.fromkeys((".json", ".cbor"), open_edge_impulse),
    ".mat": open_matlab,
    ".tdms": open_tdms,
    ".ts": open_ts,
}
SUFFIXES = (*TEXT, *TABLE_OPENERS, *(suffix for suffix in SIGNAL_OPENERS if suffix != ".json"))
RECORDINGS_HINT = "Recordings need a model that is trained on windows, as in: edgeelm train DATA --window 1024."


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure to read the file into one error.

    Each format's library has its own exceptions for a damaged file; the user gets one message for all.
    """
    try:
        yield
    except (EdgeElmError, Warning):
        raise
    except UnicodeDecodeError as error:
        raise EdgeElmError(f"{path}: not all of it is text in {error.encoding}. {NAME_THE_ENCODING}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise EdgeElmError(f"{path}: cannot read it: {error.strerror}.") from error
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise EdgeElmError(
            f"{path}: it is damaged, or not the kind of file that its name says ({cause}). Save it again."
        ) from error


def open_table(path: Path, style: Style = "table", flags: ReadFlags = NO_FLAGS, n_inputs: int = 0) -> Table:
    """Open a file as its suffix says. Text may have any suffix, and is read in that `style`.

    Lines of numbered values, which leave their zeros out, are given at least `n_inputs` inputs.
    """
    style = "bare" if flags.is_bare else style
    if holds_signal(path, style):
        raise EdgeElmError(f"{path}: it is not a table. {RECORDINGS_HINT}")
    open_text = partial(open_delimited, style=style, n_inputs=n_inputs)
    return _open_with(TABLE_OPENERS.get(path.suffix.lower(), open_text), path, flags)


def open_signal(path: Path, flags: ReadFlags) -> Table | None:
    """Open a file whose format is made for recordings, or a NumPy file as a recording. Return None for any other."""
    if path.suffix.lower() in NUMPY:
        return _open_with(open_numpy, path, flags)
    if holds_signal(path, "bare" if flags.is_bare else "log"):
        return _open_with(SIGNAL_OPENERS[path.suffix.lower()], path, flags)
    return None


def holds_signal(path: Path, style: Style) -> bool:
    """Return whether a file is in a format of recordings. A log of one JSON object a line only has such a suffix."""
    suffix = path.suffix.lower()
    if style == "bare" and suffix in (".json", ".ts"):
        return False
    if style == "log" and suffix == ".json" and path.is_file():
        with reading(path), path.open("rb") as stream:
            return re.match(rb"\W*\{.*\}\s*\n\{", stream.read(10_000)) is None
    return suffix in SIGNAL_OPENERS


def _open_with(opener: Opener, path: Path, flags: ReadFlags) -> Table:
    if not path.is_file():
        raise EdgeElmError(f"{path}: it is not a regular file, and data is read more than once. Save it to a file.")
    with reading(path):
        table = replace(opener(path, flags), flags=flags)
    time_units = table.time_units()

    def read_all(as_text: Collection[int]) -> Iterator[TableBlock]:
        with reading(path):
            yield from (replace(block, time_units=time_units) for block in table.read(as_text))

    return replace(table, read=lambda as_text: filter(len, read_all(as_text)), read_all=read_all)


def data_files(path: Path) -> list[Path]:
    """Return the data files in a folder, or else the path itself. Predictions saved beside the data are no data."""
    if not path.is_dir():
        return [path]
    files = files_in(path, SUFFIXES)
    return [file for file in files if not holds_predictions(file)] or files


def table_files(paths: Paths) -> list[Path]:
    """Return the files that were named. A folder stands for the tables in it."""
    files = []
    for path in expand(paths):
        inside = data_files(path)
        if not inside:
            raise EdgeElmError(f"{path}: there is no data file in this folder. Check the name.")
        if path.is_dir() and any(file.parent != path and file.suffix.lower() not in PARQUET for file in inside):
            raise EdgeElmError(f"{path}: it holds folders. {RECORDINGS_HINT} If they are tables, name the files.")
        files += inside
    return files


class Meter:
    """A report of progress through files, by their sizes."""

    def __init__(self, files: Sequence[Path], activity: str = "Reading") -> None:
        self._activity, self._total = activity, 0
        self._spans: dict[Path, tuple[int, int]] = {}
        for file in files:
            self._spans[file] = (self._total, file.stat().st_size)
            self._total += self._spans[file][1]

    def show(self, file: Path, done: float) -> None:
        before, size = self._spans[file]
        progress.advance(self._activity, before + size * done, self._total)


@dataclass(frozen=True)
class Tables:
    """A set of files with the columns of the first one, in any order."""

    files: Sequence[Path]
    first: Table
    opener: Callable[[Path], Table] = open_table

    @classmethod
    def open(cls, files: Sequence[Path], opener: Callable[[Path], Table]) -> "Tables":
        return cls(files, opener(files[0]), opener)

    @property
    def names(self) -> tuple[str, ...]:
        return self.first.names

    @property
    def title(self) -> str:
        others = len(self.files) - 1
        return str(self.files[0]) + (f" and {counted(others, 'more file')}" if others else "")

    def read(self, as_text: Collection[int], activity: str, cache: TableCache) -> Iterator[TableBlock]:
        meter = Meter(self.files, activity)
        for file in self.files:
            table = cache.open(file, lambda path: self.first if path == self.first.path else self.opener(path))
            order = self._order(table)
            for i, name in enumerate(self.names):
                require_unit(file, name, table.unit(order[i]), self.first.unit(i), str(self.first.path))
            for block in table.read({order[i] for i in as_text}):
                yield block.select(order)
                meter.show(file, block.done)
            meter.show(file, 1)

    def _order(self, table: Table) -> list[int]:
        same_width = len(table.names) == len(self.names)
        if same_width and not (table.has_header and self.first.has_header):
            return list(range(len(self.names)))
        order = positions_of(self.names, table.names)
        if not same_width or len(order) < len(self.names):
            odd = sorted(set(self.names) ^ set(table.names))
            raise EdgeElmError(
                f"{table.path}: its columns differ from those of {self.first.path}, in {names_of(odd)}. "
                "Give every file the same columns."
            )
        return order
