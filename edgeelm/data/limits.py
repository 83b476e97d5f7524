"""How much input is read at a time, and how much is refused. docs/data-formats.md lists the limits."""

from edgeelm.errors import EdgeElmError

MAX_COLUMNS = 20_000
MAX_LINE = 2_000_000  # characters
MAX_CATEGORIES = 1_000  # of one input column
MAX_CLASSES = 1_000
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_WORKBOOK_CELLS = 50_000_000
MAX_ARRAY_BYTES = 2_000_000_000  # npz and MATLAB files, unpacked
MAX_DOCUMENT_BYTES = 50_000_000  # JSON and CBOR files
MAX_WINDOW_VALUES = 1_000_000  # samples × channels
MAX_CHANNELS = 256
MAX_SERIES_VALUES = 20_000_000

ENCODING_BYTES = 4_000_000  # of a text file, from which its encoding is told
BLOCK_CHARACTERS = 2_000_000
BLOCK_CHARACTERS_A_COLUMN = 800  # if that is more: each column of a block has a fixed cost
BLOCK_VALUES = 500_000
SAMPLE_VALUES = 12_000_000  # input with more values or more rows than these is sampled and streamed
SAMPLE_ROWS = 200_000
PIECE_VALUES = 8_000_000  # about a second of work for another machine
CACHE_MEMORY_BYTES = 16_000_000  # parsed text past this goes to a temporary file
CACHE_DISK_SHARE = 0.25  # of the temporary folder's free space


def refuse_above(limit: int, figure: int, place: object, what: str, way_out: str) -> None:
    if figure > limit:
        raise EdgeElmError(f"{place}: {figure:,} {what}, and the limit is {limit:,}. {way_out}")


def check_size(window: int, n_columns: int, flag: str) -> None:
    """Refuse a window, or a forecast's lags, of too many values."""
    refuse_above(MAX_WINDOW_VALUES, window * n_columns, f"{flag} {window}", "values a window", "Use a shorter one.")
