"""A machine's shaft, and the frequencies at which its faults show. Users state those as orders or as a geometry."""

import math
import re
from collections.abc import Mapping
from typing import Annotated

from edgeelm.errors import UsageError
from edgeelm.model.part import Part, Range
from edgeelm.wording import quoted

MOST_ORDERS = 16
LEAST_MULTIPLE, MOST_MULTIPLE = 0.01, 10_000
BALL_APART = 0.07
NAME = re.compile(r"[^\x00-\x1f,=]{1,40}")
# Names that settle where an order shows, whether or not it is a whole number.
STRIKES = re.compile(r"(?i)outer|inner|ball|roll|cage|race|bearing|bpf[oi]|bsf|ftf")
HUMS = re.compile(r"(?i)balanc|align|mesh|gear|gmf|blade|vane|belt|whirl")
SPECTRA = {"envelope": True, "plain": False}

Stated = str | Mapping[str, float | str] | None


class Order(Part, kind="order"):
    """A fault that repeats `multiple` times in each turn of the shaft.

    One that strikes, as a damaged bearing does, shows `in_envelope`. One that hums shows in the plain spectrum.
    """

    name: str
    multiple: Annotated[float, Range(LEAST_MULTIPLE, MOST_MULTIPLE)]
    in_envelope: bool

    def check(self) -> None:
        self.require(NAME.fullmatch(self.name), "its name must be 1 to 40 printable characters")


class Shaft(Part, kind="shaft"):
    """The shaft whose speed, in rpm, is the first value of a model's context.

    `slowest` and `fastest` span its usual speeds in training. They are 0 where those are not known.
    """

    orders: tuple[Order, ...] = ()
    slowest: float = 0.0
    fastest: float = 0.0

    def check(self) -> None:
        self.require(0 <= self.slowest <= self.fastest < 1e30, "its speeds are out of range")
        names = {order.name for order in self.orders}
        self.require(len(names) == len(self.orders) <= MOST_ORDERS, f"it takes up to {MOST_ORDERS} different orders")

    @property
    def varies(self) -> bool:
        """Whether the speed changed in training, or may change for all that is known."""
        return self.fastest > self.slowest or not self.fastest


def constant_speed(rpm: object) -> float | None:
    """Return the speed that `--rpm` states, or None if it names a column or was not given."""
    speed = _number(str(rpm))
    if math.isnan(speed):
        return None
    if not 0 < speed < 1e9:
        raise UsageError(f"--rpm must be a positive number of turns a minute, or the name of a column; not {rpm}.")
    return speed


def stated_orders(orders: Stated, bearing: Stated) -> tuple[Order, ...]:
    """Return the orders of `--bearing`, and then those of `--orders`, which replace any of the same name."""
    found = {order.name: order for order in _of_bearing(_pairs(bearing, "--bearing"))} if bearing else {}
    found |= {name: _order(name, text) for name, text in _pairs(orders, "--orders").items()}
    if len(found) > MOST_ORDERS:
        raise UsageError(f"A model follows up to {MOST_ORDERS} orders, not {len(found)}. Leave some out.")
    return tuple(found.values())


def _pairs(stated: Stated, flag: str) -> dict[str, str]:
    if not isinstance(stated, str):
        return {str(name): str(value) for name, value in (stated or {}).items()}
    pairs: dict[str, str] = {}
    for entry in stated.split(","):
        name, equals, value = (part.strip() for part in entry.partition("="))
        if not equals or name in pairs:
            example = "outer=3.585,inner=5.415" if flag == "--orders" else "balls=9,ball=7.94,pitch=39.04"
            raise UsageError(f"{flag} takes each name once, with its number, as in {example}; not {quoted(entry)}.")
        pairs[name] = value
    return pairs


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _order(name: str, text: str) -> Order:
    """Return the order of "3.585", or of "9.5:plain". What the shaft itself drives repeats a whole number of times."""
    value, _, spectrum = text.partition(":")
    multiple = _number(value)
    if not NAME.fullmatch(name):
        raise UsageError(f"--orders: the name {quoted(name)} must be 1 to 40 printable characters.")
    if not LEAST_MULTIPLE <= multiple <= MOST_MULTIPLE or spectrum not in ("", *SPECTRA):
        raise UsageError(
            f"--orders: {quoted(name)} must be a multiple of the shaft's speed from {LEAST_MULTIPLE} to "
            f"{MOST_MULTIPLE:,}, followed by :plain or :envelope if you wish; not {quoted(text)}."
        )
    hums = HUMS.search(name) or (multiple.is_integer() and not STRIKES.search(name))
    return Order(name, multiple, SPECTRA.get(spectrum, not hums))


def _of_bearing(stated: Mapping[str, str]) -> list[Order]:
    """Return the orders of a rolling bearing whose inner ring turns with the shaft."""
    sizes = {"angle": 0.0} | {name: _number(text) for name, text in stated.items()}
    if sizes.keys() != {"balls", "ball", "pitch", "angle"}:
        raise UsageError("--bearing takes balls=N,ball=D,pitch=D, and angle=A in degrees if the contact has one.")
    count, ball, pitch, angle = (sizes[name] for name in ("balls", "ball", "pitch", "angle"))
    if not (count.is_integer() and 3 <= count <= 1000 and 0 <= angle <= 90):
        raise UsageError("--bearing: balls is the number in one row, from 3 to 1,000, and angle is 0 to 90 degrees.")
    if not (pitch / 1000 <= ball < pitch < math.inf and count * ball <= math.pi * pitch):
        raise UsageError(
            f"--bearing: {count:g} balls of diameter {ball:g} do not suit a pitch circle of diameter {pitch:g}. "
            "Give both diameters in one unit."
        )
    ratio = ball / pitch * math.cos(math.radians(angle))
    multiples = {
        "outer": count / 2 * (1 - ratio),
        "inner": count / 2 * (1 + ratio),
        "ball": pitch / ball * (1 - ratio**2),  # twice its spin, since a flaw strikes both races
    }
    # A ball's fault seldom shows at its own order, so that is not worth a long window to tell it from a race's.
    if any(abs(multiples["ball"] / multiples[race] - 1) < BALL_APART for race in ("outer", "inner")):
        del multiples["ball"]
    return [Order(name, round(multiple, 4), True) for name, multiple in multiples.items()]
