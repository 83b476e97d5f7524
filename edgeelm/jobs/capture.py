"""`edgeelm capture` as a function: what a device prints, into the next file of a label's folder."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TextIO

import serial

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.recordings.checkup import checkup
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.files import PathLike
from edgeelm.wording import names_of, quoted

SILENCE = 6.0  # seconds without a line, after which none is expected. Opening a port restarts many boards
MOST_SECONDS = 3600
LONGEST_START = 30.0  # seconds that a board which has printed a message may take to begin, as when it calibrates
ALIKE = 3  # lines of one form that show them to be samples, and not a banner with a number in it
MOST_MESSAGES = 1000  # lines that are kept while waiting for the first sample
NUMBER = re.compile(r"(?<![^\W\d])(?<![\d.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
WORD = re.compile(r"[^\W\d]{2,}")
TROUBLE = re.compile(
    r"(?i)fail|not found|cannot|can't|could not|time ?d?out|panic|\b0x"
    r"|\berr(or)?\b(?!\W*\d.*[,;\s].*\d)"  # unless it is the name of one channel among several
)


def capture(
    port: str, label: str, seconds: float, baud: int = 115200, folder: PathLike = "recordings"
) -> dict[str, Any]:
    """The object that `edgeelm capture --json` prints. An interrupt or a lost port ends the recording early."""
    if not re.fullmatch(r'[^.\s<>:"/\\|?*\0][^<>:"/\\|?*\0\n]*(?<![ .])', label):
        raise UsageError(f"--label {quoted(label)} cannot be the name of a folder. Choose another.")
    if not 0 < seconds <= MOST_SECONDS:
        raise UsageError(f"--seconds must be above 0 and at most {MOST_SECONDS:,}, not {seconds:g}.")
    with _opened(port, baud) as device, _next_file(Path(folder, label)) as stream:
        path, log = Path(stream.name), _Log(stream)
        _record(device, log, seconds)
    if log.start is None:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()
        cause = f"no readable line came. Check that --baud {baud} is the device's, and that it prints"
        if log.messages:
            cause = f"no samples came. The board said: {_said(log.messages)}. Mend that, and have it print"
        raise EdgeElmError(f"{port}: {cause} one sample a line. For an example, run: edgeelm capture --sketch")
    if log.messages:
        progress.note(f"Before its first sample, the board said: {_said(log.messages)}.")
    others = sorted(set(Path(folder).glob("*/run*.txt")) - {path})
    try:
        return {"file": path, "label": label, **checkup(path, others[:1])}
    except EdgeElmError as error:
        kept = path.rename(path.with_suffix(f".{time.time_ns()}.unread"))
        raise EdgeElmError(f"{error} What came is in {kept}, which train passes over.") from error


def _opened(port: str, baud: int) -> serial.Serial:
    try:
        return serial.Serial(port, baud, timeout=0.05, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        raise EdgeElmError(
            f"{port}: cannot open it ({error}). Close any serial monitor; to list the ports, run: "
            "python -m serial.tools.list_ports"
        ) from error


def _next_file(folder: Path) -> TextIO:
    """Written as it goes, so that even a crash keeps it."""
    folder.mkdir(parents=True, exist_ok=True)
    taken = (int(name[1]) for file in folder.iterdir() if (name := re.match(r"run(\d{1,9})\.", file.name)))
    return (folder / f"run{max(taken, default=0) + 1}.txt").open("x", encoding="utf-8", buffering=1)


class _Log:
    """Writes a board's lines from its first sample on, and keeps the messages that came before that."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._waiting: list[tuple[str, str]] = []  # the stamp and the text of each line, until samples are known
        self._counts: Counter[str] = Counter()  # of the lines of each form that could be a sample's
        self._firsts: dict[str, float] = {}  # when each form was first seen
        self._is_first_line = True
        self.start: float | None = None  # when the first line of the commonest form came
        self.n_samples = 0

    @property
    def messages(self) -> list[str]:
        return list(dict.fromkeys(text for _, text in self._waiting))

    def add(self, line: str | None, now: float, stamp: str) -> None:
        """Take the next line, which is None if it was garbled."""
        form = _sample_form(line or "")
        may_be_cut, self._is_first_line = self._is_first_line, False  # the port may have opened in the middle of it
        if form and may_be_cut:
            return
        if self.start is not None:
            self._stream.write("# garbled\n" if line is None else f"{stamp}{line}\n")
        elif line:
            self._waiting = [*self._waiting[-MOST_MESSAGES:], (stamp, line)]
        if not form:
            return
        self._counts[form] += 1
        self._firsts.setdefault(form, now)
        if self._counts[form] > max(self.n_samples, ALIKE - 1):
            if self.start is None:
                self._write_waiting(form)
            self.start, self.n_samples = self._firsts[form], self._counts[form]

    def _write_waiting(self, form: str) -> None:
        """Write the lines from the first of this form on, and the header before it: a name for each of its numbers."""
        first = [_sample_form(text) for _, text in self._waiting].index(form)
        before = self._waiting[first - 1][1] if first else ""
        n_names = len(re.split(r"[,;\t]", before) if re.search(r"[,;\t]", form) else before.split())
        if before and not WORD.search(form) and n_names == form.count("#") and not NUMBER.search(before):
            first -= 1
        self._stream.write("".join(f"{stamp}{text}\n" for stamp, text in self._waiting[first:]))
        del self._waiting[first:]


def _sample_form(line: str) -> str:
    """Return a line with # for each number, if it could be a sample. Otherwise return nothing."""
    form, n_numbers = NUMBER.subn("#", line)
    # A number may come with a name of two words and a unit.
    if not n_numbers or len(WORD.findall(form)) > 3 * n_numbers or TROUBLE.search(line):
        return ""
    return " ".join(form.replace("\t", ",").split())


def _said(messages: list[str]) -> str:
    return names_of(messages[-5:])


def _record(device: serial.Serial, log: _Log, seconds: float) -> None:
    """Read for `seconds` from the first sample. Lines are stamped as a serial monitor does it."""
    opened, wall = time.monotonic(), datetime.now()
    last = opened  # when a readable line last came
    try:
        for lines in _lines(device):
            now = time.monotonic()
            stamp = f"{wall + timedelta(seconds=now - opened):%H:%M:%S.%f} -> "
            for line in lines:
                log.add(line, now, stamp)
            if any(lines):
                last = now
            if log.start is not None:
                progress.advance("Recording", now - log.start, seconds)
                if now - log.start >= seconds:
                    break
            elif now - opened > max(SILENCE, min(seconds, LONGEST_START) if last > opened else 0):
                break
    except KeyboardInterrupt:
        progress.note(f"Stopped after {last - (log.start or last):.1f} s.")
    except serial.SerialException:
        warn(f"{device.port}: the connection was lost after {last - (log.start or last):.1f} s.")
    else:
        if log.start and now - last > max(1, 10 * (last - log.start) / log.n_samples):
            warn(f"{device.port}: nothing came in the last {now - last:.1f} s.")
    progress.advance("Recording", seconds, seconds)


def _lines(device: serial.Serial) -> Iterator[list[str | None]]:
    """The whole lines that came since the last time, None for a garbled one."""
    rest = b""
    while True:
        try:
            *whole, rest = (rest[-limits.MAX_LINE :] + device.read(device.in_waiting or 1)).split(b"\n")
        except OSError as error:  # in_waiting does not wrap it
            raise serial.SerialException(error) from error
        lines = [line.decode(errors="replace").rstrip() for line in whole]
        yield [line if _is_readable(line) else None for line in lines]


def _is_readable(line: str) -> bool:
    return line.replace("\t", " ").isprintable() and "\ufffd" not in line and line.count('"') % 2 == 0
