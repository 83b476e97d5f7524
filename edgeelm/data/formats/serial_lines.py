"""Lines as they arrive from a device, for `capture` and `run`: in pieces, some garbled, and among messages."""

import codecs
import io
import re

import serial

from edgeelm.data import limits
from edgeelm.data.formats.lines import COLOUR
from edgeelm.errors import EdgeElmError

GARBLED = "\ufffd"  # what bytes that are no text are decoded to
READ_SECONDS = 0.05  # that a read waits for the first byte
NUMBER = re.compile(r"(?<![^\W\d])(?<![\d.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
WORD = re.compile(r"[^\W\d]{2,}")
TROUBLE = re.compile(
    r"(?i)fail|not found|cannot|can't|could not|time ?d?out|panic|\b0x"
    r"|\berr(or)?\b(?!\W*\d.*[,;\s].*\d)"  # unless it is the name of one channel among several
)


def open_port(port: str, baud: int) -> serial.Serial:
    """Open a serial port for this program alone."""
    try:
        return serial.Serial(port, baud, timeout=READ_SECONDS, exclusive=True)
    except (OSError, ValueError) as error:
        raise EdgeElmError(
            f"{port}: cannot open it ({error}). Close any serial monitor; to list the ports, run: "
            "python -m serial.tools.list_ports"
        ) from error


def read_waiting(device: serial.Serial) -> bytes:
    """Return what has come, which may be nothing. A lost port raises a `SerialException`."""
    try:
        return device.read(device.in_waiting or 1)
    except OSError as error:  # in_waiting does not wrap it
        raise serial.SerialException(error) from error


class LineBuffer:
    """A buffer that turns bytes into whole lines, wherever the bytes were split."""

    def __init__(self, encoding: str | None = None) -> None:
        characters = codecs.getincrementaldecoder(encoding or "utf-8")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        self._rest = ""

    def add(self, data: bytes, is_last: bool = False) -> list[str | None]:
        """Return the lines that these bytes complete, with None for a garbled one. The last line needs no end."""
        text = self._rest + self._decoder.decode(data, is_last).replace("\ufeff", "")
        text, end, self._rest = (text + "\n" * (is_last and text[-1:] not in "\n")).rpartition("\n")
        if len(self._rest) > limits.MAX_LINE:
            self._rest = GARBLED
        if not end:
            return []
        if '"' not in text and _is_readable(text.replace("\n", " ")):  # one test is much faster than one a line
            return list(text.split("\n"))
        return [line if _is_readable(line) else None for line in COLOUR.sub("", text).split("\n")]


def _is_readable(line: str) -> bool:
    return line.replace("\t", " ").isprintable() and GARBLED not in line and line.count('"') % 2 == 0


def sample_form(line: str) -> str:
    """Return a line with # for each number, if it could be a sample. Otherwise return nothing."""
    form, n_numbers = NUMBER.subn("#", line)
    # A number may come with a name of two words and a unit.
    if not n_numbers or len(WORD.findall(form)) > 3 * n_numbers or TROUBLE.search(line):
        return ""
    return " ".join(form.replace("\t", ",").split())
