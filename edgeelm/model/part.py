"""The base of everything in a model: an immutable record that checks itself and that the model file can store."""

import math
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, NamedTuple, dataclass_transform, get_type_hints

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
ARRAY_TYPES: dict[Any, type] = {Floats: np.float64, Ints: np.int64}

FLOAT32_MAX = float(np.finfo(np.float32).max)


def float32(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float32).astype(np.float64)


def empty(*shape: int) -> Any:
    """Return the default of an array that a part may lack, as it does in the files of older releases."""
    return field(default_factory=lambda: np.zeros(shape))


class Shape:
    """A rule that gives each axis of an array a name or a length. Within a part, axes of one name are equally long.

    An `optional` array may instead have no rows at all. A tuple counts as a vector.
    """

    def __init__(self, *axes: str | int, nonempty: bool = False, optional: bool = False) -> None:
        self.axes, self.nonempty, self.optional = axes, nonempty, optional

    def fault(self, value: Any, lengths: dict[str, int]) -> str:
        """Return what is wrong with the value, if anything. `lengths` gathers those of the named axes."""
        shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
        if len(shape) != len(self.axes):
            return f"must have the axes {list(self.axes)}"
        if self.optional and not shape[0]:
            return ""
        for axis, length in zip(self.axes, shape, strict=True):
            expected = lengths.setdefault(axis, length) if isinstance(axis, str) else axis
            if length != expected:
                return f"has the length {length} where {expected} is expected"
        return "must not be empty" if self.nonempty and 0 in shape else ""


class Range(NamedTuple):
    """A rule that bounds a number, or each number of an array. Both ends are allowed, and with `gaps` so is NaN."""

    low: float = -FLOAT32_MAX
    high: float = FLOAT32_MAX
    gaps: bool = False

    def fault(self, value: Any) -> str:
        """Return what is wrong with the value, if anything."""
        least = most = value
        if isinstance(value, np.ndarray):
            known = value[~np.isnan(value)] if self.gaps else value
            if not known.size:
                return ""
            least, most = known.min(), known.max()
        if self.low <= float(least) and float(most) <= self.high:
            return ""
        if not (least >= -FLOAT32_MAX and most <= FLOAT32_MAX):
            return "must be finite in float32"
        return "must be positive" if least <= 0 < self.low else "is out of range"


FINITE, WITH_GAPS = Range(), Range(gaps=True)
NOT_NEGATIVE, POSITIVE = Range(0), Range(math.ulp(0))
SHARE = Range(POSITIVE.low, math.nextafter(1, 0))  # above 0 and below 1
SAMPLE_RATE = Range(POSITIVE.low, 1e30)


@dataclass_transform(frozen_default=True, eq_default=False)
class Part:
    """A frozen dataclass. Fields annotated `Floats` or `Ints` become read-only copies of that type.

    A field states its rules in its annotation, as in `bias: Annotated[Floats, Shape("outputs")]`. An array of floats
    that has a `Shape` and no `Range` must be finite in float32. Whatever those rules cannot say goes into `check`.

    `class Dense(Stage, kind="dense")` gives the part its name in the model file. Kinds and field names are part of
    the file format: a field added later needs a default.
    """

    kinds: ClassVar[dict[str, type["Part"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        dataclass(frozen=True, eq=False)(cls)
        if kind:
            cls.kind = kind
            Part.kinds[kind] = cls

    def __post_init__(self) -> None:
        for name, dtype in self._array_types().items():
            array: NDArray[Any] = np.array(getattr(self, name), dtype=dtype, order="C")
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        lengths: dict[str, int] = {}
        for name, rule in self._rules():
            value = getattr(self, name)
            if value is not None:
                fault = rule.fault(value, lengths) if isinstance(rule, Shape) else rule.fault(value)
                self.require(not fault, f"its {name} {fault}")
        self.check()

    @classmethod
    @cache
    def _array_types(cls) -> dict[str, type]:
        return {name: ARRAY_TYPES[hint] for name, hint in cls.field_types().items() if hint in ARRAY_TYPES}

    @classmethod
    @cache
    def _rules(cls) -> list[tuple[str, Shape | Range]]:
        """Return each rule of the annotations, with the name of its field."""
        rules = []
        for name, hint in get_type_hints(cls, include_extras=True).items():
            own = getattr(hint, "__metadata__", ())
            if own and cls.field_types()[name] == Floats and not any(isinstance(rule, Range) for rule in own):
                own += (FINITE,)
            rules += [(name, rule) for rule in own]
        return rules

    @classmethod
    @cache
    def field_types(cls) -> dict[str, Any]:
        hints = get_type_hints(cls)
        return {each.name: hints[each.name] for each in fields(cls)}  # type: ignore[arg-type]

    def defaults(self) -> dict[str, Any]:
        """Return what each field holds if a file lacks it, or MISSING."""
        return {name: getattr(type(self), name, MISSING) for name in self.field_types()}

    def check(self) -> None:
        """Raise, through `require`, unless the fields fit together."""

    def require(self, condition: object, expectation: str) -> None:
        if not condition:
            raise EdgeElmError(f"invalid {type(self).__name__}: {expectation}")
