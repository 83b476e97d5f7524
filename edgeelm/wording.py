"""Phrases that messages share."""

from collections.abc import Iterable
from math import floor, log10

NOISE = 1e-12  # of rounding, in a share


def counted(count: int, noun: str) -> str:
    plural = noun + "es" if noun.endswith("s") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def percent(share: float | None, decimals: int = 2) -> str:
    """Return a share as a percentage.

    With any decimals, it takes more to keep two figures of a small share, or to tell nearly all from all.
    """
    if share is None:
        return "–"
    if decimals and NOISE < share < 1 - NOISE:
        decimals = max(decimals, -floor(log10(share)) - 1)
        while round(100 * share, decimals) == 100:
            decimals += 1
    return f"{share:z.{decimals}%}".replace("-", "−")


def quoted(text: object) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text)[:61])
    return f'"{shown[:57]}..."' if len(shown) > 60 else f'"{shown}"'


def listed(items: Iterable[object], most: int = 6) -> str:
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def names_of(names: Iterable[str], most: int = 6) -> str:
    return listed(map(quoted, names), most)


def examples_in_words(generated: bool) -> str:
    return "generated examples like its earlier data" if generated else "the kept examples"


TIME_UNITS = {"year": 365.25 * 86400, "week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


def duration(seconds: float) -> str:
    unit = next((unit for unit in ("year", "day", "hour", "minute") if seconds >= 2 * TIME_UNITS[unit]), "second")
    count = _three_figures(seconds / TIME_UNITS[unit])
    return f"{count} {unit}{'s' * (count != '1')}"


def how_often(per_hour: float) -> str:
    if per_hour >= 1:
        return f"{_three_figures(per_hour)} an hour"
    return f"{_three_figures(24 * per_hour)} a day" if 24 * per_hour >= 0.999 else f"one in {duration(3600 / per_hour)}"


def _three_figures(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"
