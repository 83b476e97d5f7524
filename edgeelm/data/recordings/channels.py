"""Which columns of a recording are channels, and whether recordings agree with each other."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from edgeelm.arrays import grouped
from edgeelm.data.layout.groups import WHO
from edgeelm.data.layout.roles import LABEL_NAME, looks_like_labels
from edgeelm.data.layout.survey import FEW, Profile, profiles_of
from edgeelm.data.names import positions_of, require_unit
from edgeelm.data.rates import Rate
from edgeelm.data.table import Table, TableBlock, is_unnamed
from edgeelm.data.timing import Clock, best
from edgeelm.errors import EdgeElmError
from edgeelm.model import Column
from edgeelm.wording import counted, listed, names_of

# "held": whole numbers that stay the same for long, as a subject's number or the hour does. "aside": named by a flag.
Kind = Literal["signal", "clock", "held", "text", "empty", "aside"]
HELD_NAME = re.compile(
    rf"(?i)({WHO}|run|session|trial|id|year|month|day|hour|minute|second)s?([\W_]*(id|no|nr|number))?"
)
HELD_FOR = 30  # samples, on average
LABELLED_FOR = 8  # samples, on average: half the shortest usual window. A status or a still axis flickers faster
FAR = 30  # beyond any float WAV, and below the least full scale of counts, which is 128


@dataclass(frozen=True)
class Outline:
    """What the start of a recording shows, with no hold on its samples."""

    path: Path
    names: tuple[str, ...]
    has_header: bool
    kinds: tuple[Kind, ...]
    timings: Mapping[int, Clock]  # of the columns that could be clocks
    stated_rate: Rate | None
    full_scale: float | None
    ranges: list[tuple[float, float]]
    line_step: int  # lines from one sample to the next: 2 if double-spaced, 0 if a line holds many
    units: tuple[str, ...]
    possible_labels: Mapping[str, set[str]] | None  # the columns that could be labels, with their values

    @classmethod
    def of(cls, table: Table) -> tuple["Outline", list[Profile]]:
        blocks = table.read(())
        block = next(blocks, None)
        profiles = [Profile(name) for name in table.names] if block is None else profiles_of(block)
        kinds: list[Kind] = ["signal"] * len(profiles)
        timings, line_step = {}, 1
        if block is not None:
            line_step = int(np.median(np.diff(block.rows))) if len(block) > 2 else 1
            if table.n_channels:
                kinds[table.n_channels :] = ["text"] * (len(kinds) - table.n_channels)
            elif len(profiles) > 1:
                candidates = (i for i, each in enumerate(profiles) if each.dates or not each.is_text)
                timings = {i: timing for i in candidates if (timing := Clock.of(block, i))}
                doubtful = [i for i, each in enumerate(profiles) if each.whole and not _is_label(each)]
                doubtful = [i for i in doubtful if i not in timings or not timings[i].pace]
                held = _held(chain([block], blocks), doubtful, profiles)
                timings = {i: timing for i, timing in timings.items() if i not in held}
                kinds = [_kind(each, i in timings, i in held, len(block)) for i, each in enumerate(profiles)]
        ranges = [(profile.low, profile.high) for profile in profiles]
        facts = (table.rate, table.full_scale, ranges, line_step, tuple(map(table.unit, range(len(profiles)))))
        labels = None if block is None else _possible_labels(table, block, profiles)
        return cls(table.path, table.names, table.has_header, tuple(kinds), timings, *facts, labels), profiles

    def of_kind(self, *kinds: Kind) -> list[int]:
        return [i for i, kind in enumerate(self.kinds) if kind in kinds]

    @property
    def signals(self) -> list[int]:
        return self.of_kind("signal")

    @property
    def peak(self) -> float:
        return max((abs(bound) for i in self.signals for bound in self.ranges[i] if np.isfinite(bound)), default=0.0)

    @property
    def timing(self) -> Clock | None:
        return best(self.timings[i] for i in self.of_kind("clock") if i in self.timings)

    @property
    def rate(self) -> Rate | None:
        """What the file states, unless a clock of known unit shows otherwise."""
        stated, measured = self.stated_rate, self.timing.rate if self.timing else None
        if stated and measured and not measured.matches(stated.hz):
            return measured
        return stated or measured

    @property
    def pace(self) -> Rate | None:
        """The samples in one unit of its clock, by which files can be compared even if that unit is not known."""
        return self.timing.pace if self.timing else None

    def marked(self, kind: Kind, positions: Collection[int | None]) -> "Outline":
        return replace(self, kinds=tuple(kind if i in positions else old for i, old in enumerate(self.kinds)))

    def channels(self, columns: Sequence[Column], wanted_by: str, by_name: bool = False) -> list[int]:
        """Return where the channels are, and refuse any that is in another unit than `wanted_by` has it in."""
        positions = self._positions([column.name for column in columns], by_name)
        for position, column in zip(positions, columns, strict=True):
            require_unit(self.path, column.name, self.units[position], column.unit, wanted_by)
        return positions

    def _positions(self, wanted: Sequence[str], by_name: bool) -> list[int]:
        """Find channels by name, or else in order if either side has no names or there is just one."""
        found = positions_of(wanted, self.names)
        named = self.has_header and not all(map(is_unnamed, wanted))
        if len(found) == len(wanted) and (named or by_name or set(found) >= set(self.signals)):
            return found
        for present in (self.signals, self.of_kind("signal", "held"), self.of_kind("signal", "held", "clock")):
            if len(present) == len(wanted) and (not named or len(wanted) == 1):
                return present
        names = [self.names[i] for i in self.of_kind("signal", "held")]
        raise EdgeElmError(
            f"{self.path}: it has {counted(len(names), 'channel')} ({names_of(names)}), "
            f"but the model takes {len(wanted)} ({names_of(wanted)}). Give every recording the same channels."
        )


def _possible_labels(table: Table, block: TableBlock, profiles: Sequence[Profile]) -> dict[str, set[str]]:
    """Return the columns of a few words or whole numbers, with no unit, that stay the same for many samples."""
    found: dict[str, set[str]] = {}
    for i, profile in enumerate(profiles):
        if profile.is_text:
            # An instrument's settings, written beside its first samples, are not labels.
            are_settings = is_unnamed(profile.name) and profile.texts[""] > profile.n_words
            are_few = looks_like_labels(profile) and not are_settings
        else:
            are_few = profile.whole and len(profile.values) <= FEW and not profile.is_empty and not table.unit(i)
        if are_few:
            cells = block.texts(i)
            if LABELLED_FOR * np.count_nonzero(np.diff(cells.codes)) <= len(block):
                found[profile.name] = set(cells.distinct) - {""}
    return found


def _held(blocks: Iterable[TableBlock], doubtful: Iterable[int], profiles: Sequence[Profile]) -> set[int]:
    """Return the columns that seldom change, and never back.

    A sensor may only be quiet at first, so the file is read on.
    """
    runs: dict[int, list[float]] = {i: [] for i in doubtful if not profiles[i].is_text}
    named, n_rows = set(), 0
    for block in blocks:
        n_rows += len(block)
        for i, seen in list(runs.items()):
            values = block.values(i)
            values = values[~np.isnan(values)]
            seen += values[np.diff(values, prepend=seen[-1] if seen else np.nan) != 0].tolist()
            seldom = HELD_FOR * (len(seen) - 1) <= n_rows
            if seldom and HELD_NAME.fullmatch(block.names[i]):
                named.add(i)
            if i in named or not seldom or len(set(seen)) < len(seen) or (values != np.rint(values)).any():
                del runs[i]
        if not runs:
            break
    return named | runs.keys()


def _kind(profile: Profile, counts: bool, held: bool, n_rows: int) -> Kind:
    if counts:
        return "clock"
    if profile.is_text or _is_label(profile):
        return "text"
    return "empty" if 2 * profile.n_numbers < n_rows else "held" if held else "signal"


def _is_label(profile: Profile) -> bool:
    return profile.whole and LABEL_NAME.fullmatch(profile.name) is not None


def agreed(outlines: Sequence[Outline]) -> list[Outline]:
    """Give files with the same columns the same kinds, so that one odd file does not lose a channel."""
    alike = grouped(outlines, lambda outline: outline.names)
    kinds = {names: tuple(_agreed_kind(some, i) for i in range(len(names))) for names, some in alike.items()}
    return [replace(outline, kinds=kinds[outline.names]) for outline in outlines]


def _agreed_kind(outlines: Sequence[Outline], column: int) -> Kind:
    votes = Counter(outline.kinds[column] for outline in outlines)
    kind = max(votes, key=lambda kind: (votes[kind], kind == "signal"))
    if kind in ("held", "empty") and votes["signal"]:
        return "signal"
    first = outlines[0]
    low, high = first.ranges[column]
    constant = low == high and all(outline.ranges[column] == (low, high) for outline in outlines)
    # One value throughout is a dead channel, unless its name or its place before a clock makes it part of a stamp.
    stamp = HELD_NAME.fullmatch(first.names[column]) or "clock" in first.kinds[column:]
    return "signal" if kind == "held" and constant and not stamp else kind


def common_rate(outlines: Sequence[Outline]) -> Rate | None:
    """Return the sample rate, if any file gives one. Recordings that differ in rate or channel count are refused."""
    widths = {outline.path: counted(len(outline.signals), "channel") for outline in outlines}
    _require_one(widths, "channels", "Leave out the odd files, or the extra channels with --drop.")
    rates = {outline.path: rate for outline in outlines if (rate := outline.rate or outline.pace)}
    if not rates:
        return None
    sure = [rate for rate in rates.values() if not rate.per_tick] or list(rates.values())
    middle = sorted(sure, key=lambda rate: rate.hz)[(len(sure) - 1) // 2]
    in_words = {path: str(middle if rate.matches(middle.hz) else rate) for path, rate in rates.items()}
    way_out = "Resample to one rate" + (", or --drop a column that is not a clock." if middle.per_tick else ".")
    _require_one(in_words, "sample rate", way_out)
    return middle


def _require_one(of_files: Mapping[Path, str], what: str, way_out: str) -> None:
    kinds = grouped(of_files, lambda file: of_files[file])
    if len(kinds) > 1:
        each = listed((f"{kind} ({listed(files, 3)})" for kind, files in kinds.items()), 4)
        raise EdgeElmError(f"The recordings differ in {what}: {each}. {way_out}")


def common_full_scale(outlines: Sequence[Outline]) -> float | None:
    """Return the full scale of most of the integer WAV files, if there are any."""
    scales = Counter(outline.full_scale for outline in outlines if outline.full_scale)
    if not scales:
        return None
    full_scale = scales.most_common(1)[0][0]
    if in_counts := [outline.path for outline in outlines if outline.peak > FAR]:
        raise EdgeElmError(
            f"{listed(in_counts)}: far beyond ±1, to which the integer WAV files beside them are scaled. "
            f"A model would learn the file format. Divide their counts by {full_scale:.0f}, or save them as WAV."
        )
    return full_scale
