"""Sample rates: as files state them, and when two count as the same."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86_400.0}
UNIT_NAMES = {
    "ms": "ms|msecs?|millis(ec(ond)?s?)?",
    "us": "[uµμ]s|usecs?|micros(ec(ond)?s?)?",
    "ns": "ns|nsecs?|nanos(ec(ond)?s?)?",
    "s": "s|secs?|seconds?",
    "min": "min|minutes",
    "h": "h|hours",
}
EXACT, MEASURED = 0.01, 0.05  # how far two rates may differ and count as one

# The names under which a file states its rate, or the step between its samples. A bare "rate" may be a shaft's.
RATE_NAME = re.compile(
    r"(.* )?(sampl(es?|ing)|scan|data|update|output|acquisition|log(ging)?|record(ing)?|measurement) ?"
    r"(rate|freq(uency)?)|fs|sr|srate|sfreq|odr|samples? per|abtast(rate|frequenz)"
)
STEP_NAME = re.compile(r"(sample|sampling|time) ?(interval|period|step)|delta ?t|dt|(t ?)?interval")
STEP_IN_SECONDS = re.compile(r"(wf |x ?)?increment|delta ?x")  # as instruments write it
PREFIXES = {"khz": 1e3, "ksps": 1e3, "ks": 1e3, "ksa": 1e3, "mhz": 1e6, "msps": 1e6, "msa": 1e6, "gsa": 1e9}
RATE_UNITS = {*PREFIXES, "hz", "sps", "sa"}


@dataclass(frozen=True)
class Rate:
    """A rate in samples a second or, if `per_tick`, samples in one unit of a clock whose unit is not known."""

    hz: float
    tolerance: float = EXACT
    per_tick: bool = False
    rivals: tuple[float, ...] = ()  # the file's other numbers that are called a rate

    def matches(self, hz: float | None, any_unit: bool = False) -> bool:
        """Return whether this rate is `hz`, within its tolerance.

        A clock of unknown unit matches in any unit, but its ratio to the other must still be right.
        """
        factors = [1000.0**power for power in range(-3, 4)] if self.per_tick or any_unit else [1.0]
        return hz is not None and any(abs(self.hz * factor / hz - 1) <= self.tolerance for factor in factors)

    def __str__(self) -> str:
        return f"a step of {1 / self.hz:.4g} on its clock" if self.per_tick else f"{self.hz:g} Hz"


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.split(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z](?!z))", name) if word]


def unit_among(words: Iterable[str]) -> str | None:
    return next((unit for word in words for unit, names in UNIT_NAMES.items() if re.fullmatch(names, word)), None)


def stated_rate(facts: Iterable[tuple[str, float, str]]) -> Rate | None:
    """Return the rate among named numbers, each with any unit: ("Sample Interval", 1e-4, ""), ("fs", 12, "kHz").

    A file that states different rates under different names, as for two sensors, states none.
    """
    rates: dict[str, float] = {}
    steps: dict[str, float] = {}
    rivals = []
    for name, value, unit in facts:
        if not 1e-12 < value < 1e12:
            continue
        words = words_of(f"{name} {unit}")
        key = " ".join(word for word in words if not unit_among([word]) and word not in RATE_UNITS)
        time_unit = unit_among(words)
        if RATE_NAME.fullmatch(key) and time_unit in (None, "s"):
            rates.setdefault(key, value * next((PREFIXES[word] for word in words if word in PREFIXES), 1))
        elif STEP_IN_SECONDS.fullmatch(key) or (STEP_NAME.fullmatch(key) and (time_unit or value < 1)):
            steps.setdefault(key, 1 / (value * SECONDS[time_unit or "s"]))
        elif key == "rate":
            rivals.append(value)
    found = list((rates or steps).values())
    if not found or max(found) > min(found) * (1 + EXACT):
        return None
    return Rate(float(f"{found[0]:.7g}"), rivals=tuple(rivals))
