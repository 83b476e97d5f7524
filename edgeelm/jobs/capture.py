"""`edgeelm capture` as a function: what a device prints, into the next file of a label's folder."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import serial

from edgeelm import progress
from edgeelm.data.formats.lines import STAMP
from edgeelm.data.formats.serial_lines import NUMBER, WORD, LineBuffer, open_port, read_waiting, sample_form
from edgeelm.data.layout.logs import open_recording
from edgeelm.data.options import ReadFlags
from edgeelm.data.recordings.channels import Outline, agreed, common_rate
from edgeelm.data.recordings.stretches import Recording, Splitter
from edgeelm.data.table import Table
from edgeelm.data.timing import Clock, read_times
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.files import PathLike
from edgeelm.model import Floats
from edgeelm.wording import names_of, quoted

SILENCE = 6.0  # seconds without a line, after which none is expected. Opening a port restarts many boards
MOST_SECONDS = 3600
LONGEST_START = 30.0  # seconds that a board which has printed a message may take to begin, as when it calibrates
ALIKE = 3  # lines of one form that show them to be samples, and not a banner with a number in it
MOST_MESSAGES = 1000  # lines that are kept while waiting for the first sample
UNEVEN = 0.15  # how far the rate of a part may lie from that of the whole
N_PARTS = 4
AS_CAPTURED = ReadFlags(encoding="utf-8")  # stated, since the light install cannot tell encodings apart


def capture(
    port: str, label: str, seconds: float, baud: int = 115200, folder: PathLike = "recordings"
) -> dict[str, Any]:
    """Record from a serial port, and return the object that `edgeelm capture --json` prints.

    An interrupt or a lost port ends the recording early.
    """
    if not re.fullmatch(r'[^.\s<>:"/\\|?*\0][^<>:"/\\|?*\0\n]*(?<![ .])', label):
        raise UsageError(f"--label {quoted(label)} cannot be the name of a folder. Choose another.")
    if not 0 < seconds <= MOST_SECONDS:
        raise UsageError(f"--seconds must be above 0 and at most {MOST_SECONDS:,}, not {seconds:g}.")
    with open_port(port, baud) as device, _next_file(Path(folder, label)) as stream:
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
        return {"file": path, "label": label, **_checkup(path, others[:1])}
    except EdgeElmError as error:
        kept = path.rename(path.with_suffix(f".{time.time_ns()}.unread"))
        raise EdgeElmError(f"{error} What came is in {kept}, which train passes over.") from error


def _next_file(folder: Path) -> TextIO:
    """Open the folder's next recording. It is written as it goes, so that even a crash keeps it."""
    folder.mkdir(parents=True, exist_ok=True)
    taken = (int(name[1]) for file in folder.iterdir() if (name := re.match(r"run(\d{1,9})\.", file.name)))
    return (folder / f"run{max(taken, default=0) + 1}.txt").open("x", encoding="utf-8", buffering=1)


class _Log:
    """A log that writes a board's lines from its first sample on, and keeps the messages that came before that."""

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
        form = sample_form(line or "")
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
        first = [sample_form(text) for _, text in self._waiting].index(form)
        before = self._waiting[first - 1][1] if first else ""
        n_names = len(re.split(r"[,;\t]", before) if re.search(r"[,;\t]", form) else before.split())
        if before and not WORD.search(form) and n_names == form.count("#") and not NUMBER.search(before):
            first -= 1
        self._stream.write("".join(f"{stamp}{text}\n" for stamp, text in self._waiting[first:]))
        del self._waiting[first:]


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
    """Yield the whole lines that came since the last time, None for a garbled one."""
    buffer = LineBuffer()
    while True:
        yield [line and line.rstrip() for line in buffer.add(read_waiting(device))]


def _checkup(path: Path, earlier: Sequence[Path]) -> dict[str, Any]:
    """Return a recording's size, rate and levels, as training will read them.

    It should be like the `earlier` recordings.
    """
    table = open_recording(path, flags=AS_CAPTURED)
    outline = agreed([Outline.of(table)[0]])[0]
    channels = outline.of_kind("signal", "held")
    if not channels:
        raise EdgeElmError(f"{path}: its lines hold no numbers. Have the device print one sample a line.")
    recording, splitter = Recording(outline, channels, "", None), Splitter(None, False, needs_target=False)
    samples = np.concatenate(
        [piece[0] for piece in splitter.pieces(recording.timed(table), recording, lambda *_: None)]
    )
    if splitter.breaks.counts:
        warn(f"the recording has {splitter.breaks}. No window will span them.")
    if outline.timing:
        _check_pace(table, outline.timing)
    try:
        common_rate(agreed([outline, *(Outline.of(open_recording(file, flags=AS_CAPTURED))[0] for file in earlier)]))
    except EdgeElmError as error:
        warn(str(error))
    levels = [_level(outline.names[i], each[~np.isnan(each)]) for i, each in zip(channels, samples.T, strict=True)]
    return {"samples": len(samples), "sample_rate": outline.rate.hz if outline.rate else None, "channels": levels}


def _check_pace(table: Table, timing: Clock) -> None:
    steps = np.diff(np.concatenate([read_times(block, timing.column) for block in table.read(())]))
    steps = steps[(steps >= 0) & (steps <= timing.longest)]
    if len(steps) < 10 * N_PARTS:
        return
    # The computer receives lines in bursts, so its own stamps only show the pace of longer parts.
    by_computer = table.names[timing.column] == STAMP
    paces = (
        [part.mean() for part in np.array_split(steps, N_PARTS)] if by_computer else np.quantile(steps, [0.05, 0.95])
    )
    allowed = UNEVEN * timing.step + (timing.longest * N_PARTS / len(steps) if by_computer else 1)
    if np.abs(np.array(paces) - steps.mean()).max() > allowed:
        warn(
            f"the rate is uneven: samples come {min(paces) / steps.mean():.0%} to {max(paces) / steps.mean():.0%} of "
            "the mean step apart. Sample on a timer, and print less or raise the baud rate."
        )


def _level(name: str, samples: Floats) -> dict[str, Any]:
    values, counts = np.unique(samples, return_counts=True)
    # A waveform lingers near its peaks, but only a limit piles samples up on one value.
    piled = [end for end, inner in ((0, 1), (-1, -2)) if len(values) > 8 and counts[end] > max(4, 4 * counts[inner])]
    clipped = float(counts[piled].sum() / len(samples))
    if len(values) == 1:
        warn(f"channel {quoted(name)} is dead: it stays at {values[0]:g}. Check the sensor and its wiring.")
    elif clipped:
        limits = " and ".join(f"{value:g}" for value in values[piled])
        warn(f"channel {quoted(name)} clips: {clipped:.1%} of its samples are at {limits}. Choose a wider range.")
    level = {"mean": samples.mean(), "deviation": samples.std(), "low": values[0], "high": values[-1]}
    return {"name": name, **{key: float(value) for key, value in level.items()}, "clipped": clipped}
