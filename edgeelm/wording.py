"""Phrases that messages share."""

import re
from collections.abc import Iterable
from math import floor, isnan, log10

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


def number(value: float | None, digits: int = 3) -> str:
    """Return a number as an engineer writes it: 68,512 and 0.0123 rather than 6.85e+04."""
    if value is None or isnan(value):
        return "–"
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:,.{digits}g}"
    return text.replace("-", "−", 1) if value < 0 else text


def size_in_words(size: int) -> str:
    return f"{size:,} bytes" if size < 10_240 else f"{size / 1024:,.1f} KB"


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


def samples_in_time(count: float, sample_rate: float | None) -> str:
    """Return how long so many samples last, or nothing if the rate is unknown."""
    if not sample_rate or not count:
        return ""
    seconds = count / sample_rate
    return f"{number(1000 * seconds)} ms" if seconds < 1 else duration(seconds)


def steps_in_time(count: int, spacing: str | None) -> str:
    """Return how long so many steps of a series last. `spacing` is as in "every 15 minutes", if it is known."""
    step = re.fullmatch(r"every (?:(\d+(?:\.\d+)?) )?([a-z ]+?)s?", spacing or "")
    if not step:
        return counted(count, "step")
    length = count * float(step[1] or 1)
    return f"{length:,g} {step[2]}{'s' * (length != 1)}"


def how_often(per_hour: float) -> str:
    if per_hour >= 1:
        return f"{_three_figures(per_hour)} an hour"
    return f"{_three_figures(24 * per_hour)} a day" if 24 * per_hour >= 0.999 else f"one in {duration(3600 / per_hour)}"


def _three_figures(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"
