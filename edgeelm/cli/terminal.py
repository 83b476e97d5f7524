"""How commands talk: results on stdout; notes, warnings and progress on stderr."""

import json
import math
import re
import sys
import textwrap
import time
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import click

from edgeelm.errors import EdgeElmWarning
from edgeelm.progress import listening
from edgeelm.wording import counted

QUIET_SECONDS = 1.5  # work shorter than this shows no progress
LOG_SECONDS = 5.0  # between progress lines when stderr is a file, or rich is not installed
MOST_ALIKE = 2  # warnings of one kind that are printed, where a folder of files could give hundreds
MOST_REMEMBERED = 10_000  # different warnings, since `run` may meet new ones for months
# What a terminal would obey in a user's label or file name. Colours are let through, as `tune` uses them.
CONTROL = re.compile(r"(?!\x1b\[[\d;]*m)[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MARGIN, LINE_WIDTH = 14, 110  # columns: of a heading, and of a whole line


class Terminal:
    def __init__(self) -> None:
        self._next_report = time.monotonic() + QUIET_SECONDS
        self._bar: Any = None
        self._said: set[str] = set()
        self._kinds: Counter[tuple[str, int]] = Counter()

    def note(self, message: str) -> None:
        self.clear()
        click.echo(CONTROL.sub(" ", message), err=True)

    def warning(self, message: Warning | str, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
        """Print a warning, unless it was said before or enough of its kind were. One line of code makes one kind."""
        if str(message) in self._said:
            return
        if len(self._said) < MOST_REMEMBERED:
            self._said.add(str(message))
        self._kinds[filename, lineno] += 1
        if self._kinds[filename, lineno] <= MOST_ALIKE:
            self.note(f"Warning: {message}")

    def finish(self) -> None:
        """Take the progress bar away, and say how many warnings were held back."""
        self.clear()
        if held_back := sum(max(0, count - MOST_ALIKE) for count in self._kinds.values()):
            self.note(f"Not shown: {counted(held_back, 'more warning')} like those above, with the same remedy.")

    def advance(self, activity: str, done: float, total: float) -> None:
        if done >= total:
            self.clear()
        elif time.monotonic() < self._next_report:
            return
        elif sys.stderr.isatty() and find_spec("rich"):
            self._draw(activity, done / total)
        else:
            self._next_report = time.monotonic() + LOG_SECONDS
            click.echo(f"{activity}: {done / total:.0%} done", err=True)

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
            terminal.finish()


def show(figures: Mapping[str, Any], lines: Sequence[str], as_json: bool) -> None:
    """Print a command's result: one JSON object, or the lines for a person."""
    click.echo(json.dumps(_plain(figures), indent=2) if as_json else CONTROL.sub(" ", "\n".join(lines)))


def labelled(entries: Iterable[tuple[str, str]]) -> list[str]:
    """Return lines with each heading in the margin and its text wrapped beside it. Empty texts are left out."""
    wrapper = textwrap.TextWrapper(LINE_WIDTH, subsequent_indent=" " * MARGIN, break_on_hyphens=False)
    lines = []
    for heading, text in entries:
        if text:
            wrapper.initial_indent = heading.ljust(MARGIN)
            lines.append(wrapper.fill(text))
    return lines


def headed(heading: str, lines: Sequence[str]) -> list[str]:
    """Return the lines beside one heading. They are not wrapped, so that a command among them can be copied."""
    return [(heading if position == 0 else "").ljust(MARGIN) + line for position, line in enumerate(lines) if line]


def aligned(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Return the rows as lines of padded columns. The first `left` columns are flush left, the others flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - width_of(cell))
        return cell + padding if position < left else padding + cell

    return ["  ".join(padded(*item) for item in enumerate(row)).rstrip() for row in cells]


def width_of(text: str) -> int:
    """Return the columns that a text takes on a terminal."""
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
