"""How commands talk: results on stdout; notes, warnings and progress on stderr."""

import json
import math
import sys
import time
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import click

from edgeelm.errors import EdgeElmWarning
from edgeelm.progress import listening

QUIET_SECONDS = 1.5  # work shorter than this shows no progress
LOG_SECONDS = 5.0  # between progress lines when stderr is a file, or rich is not installed


class Terminal:
    def __init__(self) -> None:
        self._next_report = time.monotonic() + QUIET_SECONDS
        self._bar: Any = None
        self._said: set[str] = set()

    def note(self, message: str) -> None:
        self.clear()
        click.echo(message, err=True)

    def warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in self._said:
            self._said.add(str(message))
            self.note(f"Warning: {message}")

    def advance(self, activity: str, done: float, total: float) -> None:
        if done >= total:
            self.clear()
        elif time.monotonic() < self._next_report:
            return
        elif sys.stderr.isatty() and find_spec("rich"):
            self._draw(activity, done / total)
        else:
            self._next_report = time.monotonic() + LOG_SECONDS
            click.echo(f"{activity}: {done / total:.0%}", err=True)

    def _draw(self, activity: str, fraction: float) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(activity, total=1.0)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=activity, completed=fraction)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


@contextmanager
def reporting() -> Iterator[None]:
    terminal = Terminal()
    with listening(terminal), warnings.catch_warnings():
        warnings.simplefilter("always", EdgeElmWarning)
        warnings.showwarning = terminal.warning
        try:
            yield
        finally:
            terminal.clear()


def show(figures: Mapping[str, Any], lines: Sequence[str], as_json: bool) -> None:
    """Print a command's result: one JSON object, or the lines for a person."""
    click.echo(json.dumps(_plain(figures), indent=2) if as_json else "\n".join(lines))


def aligned(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Return the rows as lines of padded columns. The first `left` columns are flush left, the others flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - _width(cell))
        return cell + padding if position < left else padding + cell

    return ["  ".join(padded(*item) for item in enumerate(row)).rstrip() for row in cells]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _plain(value: Any) -> Any:
    """Return the value in types that JSON can hold. JSON has no NumPy types, paths, NaN or infinity."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
