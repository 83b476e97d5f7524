"""One pass over a whole table, in bounded memory, to learn what each column holds."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cache import TableCache
from edgeelm.data.cells import Texts
from edgeelm.data.options import ReadFlags
from edgeelm.data.sources import Tables, open_table, reading
from edgeelm.data.table import Bookmark, TableBlock
from edgeelm.data.timing import Clock
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.wording import quoted

FEW = 20  # distinct numbers that may be codes and not measurements
MOST_TEXTS = max(limits.MAX_CATEGORIES, limits.MAX_CLASSES) + 20  # room for the spellings of a gap


@dataclass
class Span:
    """A run of rows that another process can read by itself.

    It starts where a block started in a pass over the whole file, and so never inside a quoted cell.
    """

    path: Path  # absolute
    names: Sequence[str]  # the file's columns, in the order in which they are wanted
    start: Bookmark | None  # None for the top of the file
    last_row: int = 0
    n_rows: int = 0

    def read(self, as_text: Collection[int], flags: ReadFlags) -> Iterator[TableBlock]:
        table, n_rows = open_table(self.path, flags=flags), 0
        positions = {name: position for position, name in enumerate(table.names)}
        with reading(self.path):
            order = [positions[name] for name in self.names]
            as_text = {order[i] for i in as_text}
            for block in table.resume(as_text, self.start) if self.start and table.resume else table.read(as_text):
                inside = block.take(block.rows <= self.last_row)
                n_rows += len(inside)
                yield inside.select(order)
                if block.rows[-1] >= self.last_row:
                    break
        if n_rows != self.n_rows:
            raise EdgeElmError(f"{self.path}: it is not the file that was scanned. Train on a copy.")


def _extend(spans: list[Span], block: TableBlock) -> None:
    """Add the next block of a pass to the last span, or start a new one with it."""
    path = block.path.absolute()
    if not spans or spans[-1].path != path or block.rows[0] <= spans[-1].last_row:
        spans.append(Span(path, block.names, None))
    elif block.bookmark and spans[-1].n_rows * len(block.names) >= limits.PIECE_VALUES:
        spans.append(Span(path, spans[-1].names, block.bookmark))
    spans[-1].last_row = int(block.rows[-1])
    spans[-1].n_rows += len(block)


@dataclass
class Profile:
    """What has been seen of one column."""

    name: str
    n_numbers: int = 0
    n_words: int = 0
    low: float = np.inf
    high: float = -np.inf
    whole: bool = True  # every number is an integer
    rising: bool = True  # within each block, no number is below the one before
    counting: bool = True  # within each block, each number is the one before plus 1
    unique: bool = False  # its first numbers all differ, or most of its first words do
    seldom_repeats: bool = False  # most of its first numbers differ
    dates: bool = False
    values: set[float] = field(default_factory=set)  # no more once there are over FEW
    texts: Counter[str] = field(default_factory=Counter)  # no more once there are over MOST_TEXTS
    spelled: bool = True  # `texts` has seen every block
    first_word: str = ""  # where it is and what it says

    def add(self, block: TableBlock, position: int) -> None:
        cells = block.columns[position]
        if not isinstance(cells, Texts):
            self.spelled = self.spelled and bool(np.isnan(cells).all())
            self._add_numbers(cells)
            return
        if len(self.texts) <= MOST_TEXTS:
            for text, count in zip(cells.distinct, cells.counts().tolist(), strict=True):
                self.texts[text] += count
        if not (self.n_numbers or self.n_words):
            self.dates = cells.are_dates
        if self.dates or (self.n_words > 10 * self.n_numbers and len(self.texts) > MOST_TEXTS):
            self.n_words += len(cells)  # parsing every time stamp or remark would tell nothing new
            return
        values, words = cells.parsed
        self._add_numbers(cells.spread(values))
        if words.any():
            rows = cells.spread(words)
            self.n_words += int(rows.sum())
            if not self.first_word:
                row = int(rows.argmax())
                self.first_word = f"{block.place(row, position)}: {quoted(cells.text(row))}"
                self.unique = 2 * int(words.sum()) > max(self.n_words, FEW)

    def _add_numbers(self, values: Floats) -> None:
        values = values[~np.isnan(values)]
        if not len(values):
            return
        if not self.n_numbers:
            share = len(np.unique(values[:1000])) / len(values[:1000])
            self.unique, self.seldom_repeats = share == 1, share >= 0.5
        self.n_numbers += len(values)
        self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
        self.whole = self.whole and bool((values == np.rint(values)).all())
        if self.rising:
            self.rising = bool((values[1:] >= values[:-1]).all())
            self.counting = self.counting and self.rising and bool((values[1:] == values[:-1] + 1).all())
        if len(self.values) <= FEW:
            start = set(values[: FEW + 1].tolist())  # in a measurement these already differ, which saves a search
            self.values.update(start if len(start) > FEW else np.unique(values)[: FEW + 1].tolist())

    @property
    def is_empty(self) -> bool:
        return not (self.n_numbers or self.n_words)

    @property
    def is_measured(self) -> bool:
        return not (self.whole or self.n_words) and len(self.values) > FEW

    @property
    def is_text(self) -> bool:
        """Whether the column holds text.

        Words among numbers are mistakes, unless they are common and the numbers are a few codes or serials.
        """
        if len(self.values) <= FEW:
            return self.n_words >= max(1, self.n_numbers) or (self.n_words > 2 and 10 * self.n_words >= self.n_numbers)
        return self.n_words > self.n_numbers and (self.unique or self.n_words > 10 * self.n_numbers)


def profiles_of(block: TableBlock) -> list[Profile]:
    profiles = [Profile(name) for name in block.names]
    for position, profile in enumerate(profiles):
        profile.add(block, position)
    return profiles


@dataclass(frozen=True)
class Survey:
    """What a pass over some tables found, with the means to read them again."""

    tables: Tables
    profiles: list[Profile]
    spans: list[Span]
    as_text: Collection[int]
    cache: TableCache

    @property
    def n_rows(self) -> int:
        return sum(span.n_rows for span in self.spans)

    def blocks(self) -> Iterator[TableBlock]:
        return self.tables.read(self.as_text, "Reading", self.cache)

    def rising_clocks(self, candidates: Sequence[int]) -> list[Clock]:
        """Return the clocks among the columns of numbers that never go down, whatever they are called."""
        first = next(self.blocks())
        clocks = (Clock.of(first, i) for i in candidates if self.profiles[i].rising and not self.profiles[i].is_text)
        return list(filter(None, clocks))


def survey(
    tables: Tables,
    as_text: Collection[int],
    maybe_labels: Collection[int] = (),
    check: Callable[[list[Profile]], None] = lambda _: None,
) -> Survey:
    """Profile every column. Those in `as_text`, and those found to be text, keep their spelling.

    So do `maybe_labels`, unless the first of several blocks shows them to be measurements. `check` is called after
    each block, and may raise.
    """
    profiles, cache, spelled = [Profile(name) for name in tables.names], TableCache(), {*as_text, *maybe_labels}
    spans: list[Span] = []
    for count, block in enumerate(tables.read(spelled, "Scanning", cache)):
        for position, profile in enumerate(profiles):
            profile.add(block, position)
        _extend(spans, block)
        check(profiles)
        more = block.done < 0.5 or len(tables.files) > 1
        if not count and more and maybe_labels and all(profiles[i].is_measured for i in maybe_labels):
            return survey(tables, as_text, (), check)  # numbers are read much faster than their spelling
    if not spans:
        raise EdgeElmError(f"{tables.title}: there are no rows of data. Check that it was saved with them.")
    text = {i for i, profile in enumerate(profiles) if profile.is_text and not profile.dates}
    if any(not profiles[i].spelled for i in text - spelled):
        return survey(tables, spelled | text)  # some of its blocks looked like numbers, which lose a leading 0
    return Survey(tables, profiles, spans, spelled | text, cache)
