"""What `run` shows on a terminal: the decision, bars, the rate and each channel's level, drawn again in place."""

import shutil
import sys
import time
import warnings
from collections import deque
from collections.abc import Iterable
from typing import Any

import click
import numpy as np

from edgeelm.cli.terminal import aligned, width_of
from edgeelm.live.service import Line, Service
from edgeelm.model import Classify, Detect
from edgeelm.model.ranges import training_range
from edgeelm.progress import listening
from edgeelm.scoring.answers import LEARNING
from edgeelm.wording import counted

FRAME_SECONDS = 0.1
BAR_WIDTH = 30
MOST_ROWS = 8  # of classes, outputs or channels, so that the view fits a terminal of 24 lines
FULL_SEVERITY = 2  # at the end of the bar, which puts the alarm level in its middle
COLOURS = {"normal": "green", "warning": "yellow", "alarm": "red", "sensor fault": "red"}


class LiveView:
    """A view that keeps the latest decision on the screen. Events, notes and warnings scroll away above it."""

    def __init__(self, service: Service, title: str) -> None:
        self._service, self._title = service, title
        self._latest: Line = {}
        self._fault = ""  # the message of a sensor fault that is on
        self._most_needed = 0
        self._n_decisions = self._height = 0
        self._next_frame = 0.0
        self._events: deque[str] = deque(maxlen=MOST_ROWS)
        self._warned: deque[str] = deque(maxlen=MOST_ROWS)

    def follow(self, moments: Iterable[list[Line]]) -> None:
        """Show the lines of the service until it ends."""
        with listening(self), warnings.catch_warnings():  # text that went past the view would be drawn over
            warnings.showwarning = self.warning
            try:
                for lines in moments:
                    self._show(lines)
            finally:
                self._draw()

    def _show(self, lines: Iterable[Line]) -> None:
        """Take what has just happened, and draw if a frame is due."""
        for line in lines:
            if "event" not in line:
                self._latest, self._fault, self._n_decisions = line, "", self._n_decisions + 1
                self._most_needed = max(self._most_needed, line.get("needs", 0))
                continue
            self.note(line["message"])
            if "status" in line:
                self._fault = line["event"]
        if time.monotonic() >= self._next_frame:
            self._draw()

    def _draw(self) -> None:
        size = shutil.get_terminal_size()
        headline, colour = self._headline()
        if self._latest.get("cause") and not self._fault:
            headline += f"; cause: {self._latest['cause']}"
        rows = [self._title, headline, "", *self._answer(), "", self._rate(), *self._levels()][: max(size.lines - 1, 2)]
        rows = [_fitted(row, size.columns - 1) for row in rows]  # a row that wrapped would leave a copy behind
        rows[1] = click.style(rows[1], fg=colour, bold=True)
        events = [_fitted(event, 1000) for event in self._events]
        back = f"\x1b[{self._height}F" if self._height else ""
        click.echo(back + "".join(f"\x1b[K{row}\n" for row in [*events, *rows]) + "\x1b[J", nl=False)
        self._events.clear()
        self._height, self._next_frame = len(rows), time.monotonic() + FRAME_SECONDS

    def note(self, message: str) -> None:
        self._events.append(f"{time.strftime('%H:%M:%S')}  {message}")

    def warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in self._warned:
            self._warned.append(str(message))
            self.note(f"Warning: {message}")

    def advance(self, activity: str, done: float, total: float) -> None:
        """Show nothing, as the view is the progress."""

    def _headline(self) -> tuple[str, str | None]:
        latest, level = self._latest, self._service.stream.level
        status = f"sensor fault ({self._fault})" if self._fault else latest.get("status", "ok")
        if status == "ok" and not latest:
            return "Waiting for samples", None
        if status == "ok":
            answer = level or latest.get("decision") or latest["prediction"]
            return f"{answer:.6g}" if isinstance(answer, float) else str(answer), COLOURS.get(level or "")
        if level == "alarm":
            return f"alarm, {status}", COLOURS[level]
        return status, COLOURS.get(status.partition(" (")[0])

    def _answer(self) -> list[str]:
        latest, head = self._latest, self._service.stream.model.head
        if not latest:
            return []
        if latest.get("status") == LEARNING:
            left_out = f", and left out the last: {latest['left_out']}" if latest["left_out"] else ""
            done = 1 - latest["needs"] / max(self._most_needed, 1)
            return [f"{_bar(done)}  needs {latest['needs']:,} more healthy examples{left_out}"]
        if isinstance(head, Classify):
            chances = {label: latest[f"p({label})"] for label in head.texts}
            shown = sorted(chances, key=chances.__getitem__)[-MOST_ROWS:]
            return aligned([[label, _bar(p), f"{p:4.0%}"] for label, p in chances.items() if label in shown], left=2)
        if isinstance(head, Detect):
            rows = [["score", _bar(latest["score"] / head.threshold / FULL_SEVERITY), f"{latest['score']:.3g}"]]
            if "severity" in latest:
                rows = [["severity", _bar(latest["severity"] / FULL_SEVERITY), f"{latest['severity']:.2f}, alarm at 1"]]
            return [*aligned(rows, left=3), f"top feature: {latest['top_feature']}"]
        values = [
            [key, f"{value:.6g}"] for key, value in latest.items() if key.startswith(("prediction", "low", "high"))
        ]
        return aligned(values[:MOST_ROWS])

    def _rate(self) -> str:
        service = self._service
        measured, trained = service.pace.rate, service.stream.model.inputs.sample_rate
        rate = f"{measured:,.{1 if measured < 1000 else 0}f} Hz" if measured else "not measured yet"
        rate += f" (trained at {trained:,g} Hz)" if trained else ""
        return f"Rate {rate}; {counted(service.stream.n_samples, 'sample')}, {counted(self._n_decisions, 'decision')}"

    def _levels(self) -> list[str]:
        """Return for each channel where its latest samples lie within the range of training."""
        stream, rows = self._service.stream, []
        latest = [*self._service.recent.T, *stream.context[:, None]]
        ranges = zip(stream.model.inputs.all_columns[:MOST_ROWS], latest, *training_range(stream.model), strict=False)
        for column, values, low, high in ranges:
            samples = values[np.isfinite(values)]
            if not len(samples):
                continue
            least, most = samples.min(), samples.max()
            low, high = (low, high) if high > low else (least - 1, most + 1)
            bar = _bar((most - low) / (high - low), (least - low) / (high - low))
            rows.append([column.name, bar, f"{least:.5g} to {most:.5g}" if len(samples) > 1 else f"{most:.5g}"])
        return aligned(rows, left=3)


def _bar(end: float, start: float | None = None) -> str:
    """Return a bar that is filled up to a share of its width. One with a `start` always shows a mark."""
    first, stop = (round(float(np.clip(np.nan_to_num(each), 0, 1)) * BAR_WIDTH) for each in (start or 0, end))
    if start is not None:
        first = min(first, BAR_WIDTH - 1)
        stop = max(stop, first + 1)
    full, empty = "█·" if (sys.stdout.encoding or "").lower().startswith("utf") else "#."
    return (empty * first + full * (stop - first)).ljust(BAR_WIDTH, empty)


def _fitted(text: str, width: int) -> str:
    """Return as much of a text as fits, without any character that a terminal would take for a command."""
    kept = []
    for character in text:
        width -= width_of(character)
        if width < 0:
            break
        kept.append(character if character.isprintable() else " ")
    return "".join(kept)
