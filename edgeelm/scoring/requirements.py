"""Conditions on figures, such as `accuracy>=0.95`, which make a score a gate."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from edgeelm.errors import UsageError
from edgeelm.wording import listed, quoted

COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
FORM = re.compile(r"\s*(.+?)\s*(>=|<=|==|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*", re.IGNORECASE)


class Requirement(NamedTuple):
    """A bound that a figure must keep.

    `name` is a key of the figures. Dots lead into nested ones: `recall.worn`, `steady.f1`.
    """

    name: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        if not (found := FORM.fullmatch(text)):
            raise UsageError(
                f"--require {quoted(text)} is not a name, one of {' '.join(COMPARISONS)} and a number. "
                "Put it in quotes, or the shell takes > for a file: --require 'accuracy>=0.95'"
            )
        name, comparison, number, percent = found.groups()
        return cls(name, comparison, float(number) / (100 if percent else 1))

    def failure(self, figures: Mapping[str, Any]) -> str | None:
        """Return why it does not hold, or None. A figure that this data cannot give meets no requirement."""
        numbers = dict(_numbers(figures))
        names = [name for name in (self.name, f"steady.{self.name}") if name in numbers]
        if not names:
            near = sorted(numbers, key=lambda name: name.count(".") - name.startswith("steady."))
            raise UsageError(f"--require: there is no figure {quoted(self.name)}. There are: {listed(near, 30)}.")
        value, wanted = numbers[names[0]], f"{self.comparison} {self.bound:g}"
        if value is None or math.isnan(value):
            return f"{names[0]} cannot be measured on this data, and must be {wanted}."
        return None if COMPARISONS[self.comparison](value, self.bound) else f"{names[0]} is {value:g}, not {wanted}."


def _numbers(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float | None]]:
    for key, value in figures.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{key}.")
        elif value is None or isinstance(value, int | float):
            yield f"{prefix}{key}", value
