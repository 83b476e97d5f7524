"""Which columns of a recording are channels, and whether recordings agree with each other."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from edgeelm.data.names import match
from edgeelm.data.recordings.files import wav_full_scale
from edgeelm.data.roles import LABEL_NAME, TIME_NAME
from edgeelm.data.survey import Profile
from edgeelm.data.table import Table, is_unnamed
from edgeelm.errors import EdgeElmError
from edgeelm.wording import counted, listed, names_of

RATE_TOLERANCE = 0.01
PER_SECOND = {
    r"(?i)(\b|_)(ms|millis)\b": 1e3,
    r"(?i)(\b|_)([uµμ]s|micros)\b": 1e6,
    r"(?i)(\b|_)(s|secs?|seconds)\b": 1.0,
}


@dataclass(frozen=True)
class Outline:
    """What the start of a recording shows, with no hold on its samples."""

    path: Path
    names: tuple[str, ...]
    has_header: bool
    signals: list[int]  # the columns of numbers that are not times, counters or labels
    profiles: list[Profile]
    sample_rate: float | None
    full_scale: float | None
    peaks: list[float]  # each column's largest size

    @classmethod
    def of(cls, table: Table) -> "Outline":
        profiles, rate = [Profile(name) for name in table.names], table.sample_rate
        clocks: list[int] = []
        for block in islice(table.read(()), 1):
            for position, profile in enumerate(profiles):
                profile.add(block, position)
            clocks = [i for i, profile in enumerate(profiles) if len(profiles) > 1 and _is_clock(profile, i)]
            rates = (_rate(profiles[i], block.numbers(i)) for i in clocks)
            rate = rate or next(filter(None, rates), None)
        signals = [
            i
            for i, profile in enumerate(profiles)
            if i not in clocks and (len(profiles) == 1 or not (profile.is_text or _is_label(profile)))
        ]
        peaks = [max(-profile.low, profile.high) for profile in profiles]
        return cls(
            table.path, table.names, table.has_header, signals, profiles, rate, wav_full_scale(table.path), peaks
        )

    @property
    def peak(self) -> float:
        return max((self.peaks[i] for i in self.signals), default=0.0)

    def without(self, names: Collection[str]) -> "Outline":
        gone = set(match(list(names), self.names))
        return replace(self, signals=[i for i in self.signals if i not in gone], profiles=[])

    def channels(self, wanted: Sequence[str]) -> list[int]:
        """Where the wanted channels are: by name, or in order if either side has no names or there is just one."""
        found = [position for position in match(wanted, self.names) if position is not None]
        named = self.has_header and not all(map(is_unnamed, wanted))
        if named and len(found) == len(wanted):
            return found
        if len(self.signals) == len(wanted) and (not named or len(wanted) == 1):
            return self.signals
        present = [self.names[i] for i in self.signals]
        raise EdgeElmError(
            f"{self.path}: it has {counted(len(present), 'channel')} ({names_of(present)}), "
            f"but the model takes {len(wanted)} ({names_of(wanted)}). Give every recording the same channels."
        )


def _is_clock(profile: Profile, position: int) -> bool:
    """No vibration only ever rises."""
    if profile.is_text or not profile.rising or profile.low >= profile.high:
        return False
    return TIME_NAME.fullmatch(profile.name) is not None or (
        position == 0 and profile.unique and profile.n_numbers > 20
    )


def _is_label(profile: Profile) -> bool:
    return profile.whole and LABEL_NAME.fullmatch(profile.name) is not None


def _rate(profile: Profile, times: np.ndarray) -> float | None:
    """From a column of times. Fractions are taken as seconds unless the name gives a unit."""
    units = (scale for pattern, scale in PER_SECOND.items() if re.search(pattern, profile.name))
    unit, steps = next(units, None if profile.whole else 1.0), np.diff(times)
    steps = steps[steps <= 3 * np.median(steps[steps > 0])] if (steps > 0).any() else steps[:0]  # pauses do not count
    return float(f"{unit / steps.mean():.5g}") if unit and len(steps) else None


def differ(rate: float | None, other: float | None) -> bool:
    return bool(rate and other and abs(rate / other - 1) > RATE_TOLERANCE)


def common_rate(outlines: Sequence[Outline]) -> float | None:
    """The sample rate, if any file states one. Recordings that differ in rate or channel count are refused."""
    by_width: dict[str, list[Path]] = {}
    by_rate: dict[float, list[Path]] = {}
    for outline in outlines:
        by_width.setdefault(counted(len(outline.signals), "channel"), []).append(outline.path)
        if rate := outline.sample_rate:
            by_rate.setdefault(next((seen for seen in by_rate if not differ(seen, rate)), rate), []).append(
                outline.path
            )
    _require_one(by_width, "channels", "Leave out the odd files, or the extra channels with --drop.")
    _require_one({f"{rate:g} Hz": files for rate, files in by_rate.items()}, "sample rate", "Resample to one rate.")
    return next(iter(by_rate), None)


def _require_one(kinds: Mapping[str, list[Path]], what: str, way_out: str) -> None:
    if len(kinds) > 1:
        each = listed((f"{kind} ({listed(files, 3)})" for kind, files in kinds.items()), 4)
        raise EdgeElmError(f"The recordings differ in {what}: {each}. {way_out}")
