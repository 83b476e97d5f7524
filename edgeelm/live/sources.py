"""Bytes from a serial port, a pipe or a file.

A thread reads them, so that a port is emptied even while a window is computed or the state is saved.
"""

import io
import queue
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import serial

from edgeelm.data.formats.serial_lines import open_port, read_waiting
from edgeelm.data.sources import TABLE_OPENERS, holds_signal
from edgeelm.errors import EdgeElmError

CHUNK_BYTES = 1 << 16
MOST_CHUNKS = 128  # that wait to be read: 8 MB of a file, or over a second of a port
GATHER_SECONDS = 0.01  # between small reads, since each chunk has a fixed cost
FULL_READ = 1024  # bytes, from which a source is read again at once. Linux hands over 4,096 of a port at a time
RETRY_SECONDS = 0.5  # between attempts to open a lost port


class Arrival(NamedTuple):
    """Some bytes, or something that happened to the source."""

    kind: Literal["bytes", "opened", "lost", "end"]
    data: bytes = b""
    time: float = 0.0  # on the monotonic clock
    was_late: bool = False  # whether the reader was behind, so that `time` says nothing of the source's pace


class Source:
    """A serial port, a file, or standard input if the name is "-". It is opened at once, and read until `close`."""

    def __init__(self, name: str, baud: int) -> None:
        self.name, self._baud, path = name, baud, Path(name)
        self.is_port = bool(re.fullmatch(r"(?i)(\\\\\.\\)?COM\d+", name)) or (name != "-" and _is_port(path))
        self.is_file = name != "-" and not self.is_port and path.is_file()
        self._arrivals: queue.Queue[Arrival | Exception] = queue.Queue(MOST_CHUNKS)
        self._closed = threading.Event()
        opened = open_port(name, baud) if self.is_port else _open_text(name)
        self._thread = threading.Thread(target=self._read, args=(opened,), daemon=True)
        self._thread.start()

    def take(self, seconds: float) -> Arrival | None:
        """Return what came next, or None if nothing did within that time."""
        try:
            arrival = self._arrivals.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(arrival, Exception):
            raise arrival
        return arrival

    def close(self) -> None:
        self._closed.set()
        if self.is_port:  # a read of a pipe may never return
            self._thread.join()

    def _read(self, opened: Any) -> None:
        try:
            if self.is_port:
                self._read_port(opened)
                return
            with opened:
                while not self._closed.is_set() and (data := opened.read(CHUNK_BYTES)):
                    self._pass_on(data)
            self._put(Arrival("end"))
        except Exception as error:  # it is raised again in the main thread
            self._put(error)

    def _read_port(self, device: serial.Serial | None) -> None:
        while device:
            try:
                # Bytes that come at once may be the end of a line that began before the port was open.
                self._put(Arrival("opened", read_waiting(device), time.monotonic()))
                while not self._closed.is_set():
                    self._pass_on(read_waiting(device))
            except serial.SerialException:
                self._put(Arrival("lost"))
            with suppress(OSError):
                device.close()
            device = self._reopened()

    def _reopened(self) -> serial.Serial | None:
        while not self._closed.wait(RETRY_SECONDS):
            with suppress(Exception):  # a port that is half plugged in also raises the errors of termios
                return open_port(self.name, self._baud)
        return None

    def _pass_on(self, data: bytes) -> None:
        if data:
            self._put(Arrival("bytes", data, time.monotonic(), self._arrivals.qsize() > MOST_CHUNKS // 2))
            if len(data) < FULL_READ:
                time.sleep(GATHER_SECONDS)

    def _put(self, arrival: Arrival | Exception) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._arrivals.put(arrival, timeout=GATHER_SECONDS * 10)


def _is_port(path: Path) -> bool:
    """Return whether this is a device, or is named like one that is not plugged in."""
    if path == Path("/dev/stdin"):
        return False
    return path.is_char_device() or (not path.exists() and path.parts[:2] == ("/", "dev"))


def _open_text(name: str) -> Any:
    """Open a file or standard input without a buffer, so that a read returns as soon as anything has come."""
    if name == "-":
        with suppress(io.UnsupportedOperation):
            return open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
        return io.BytesIO(sys.stdin.buffer.read())  # a program has put its own text in its place
    path = Path(name)
    if not path.exists() or path.is_dir():
        raise EdgeElmError(
            f"{name}: there is no such port or file. To list the ports, run: python -m serial.tools.list_ports"
        )
    if path.suffix.lower() in TABLE_OPENERS or holds_signal(path, "log"):
        raise EdgeElmError(f"{name}: run reads lines of text. For this file, use: edgeelm predict --steady")
    return path.open("rb", buffering=0)
