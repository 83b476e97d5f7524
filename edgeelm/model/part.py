"""The base of everything in a model: an immutable record that checks itself and that the model file can store."""

from dataclasses import MISSING, dataclass, fields
from functools import cache
from typing import Any, ClassVar, dataclass_transform, get_type_hints

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
ARRAY_TYPES: dict[Any, type] = {Floats: np.float64, Ints: np.int64}

FLOAT32_MAX = float(np.finfo(np.float32).max)


def float32(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float32).astype(np.float64)


@dataclass_transform(frozen_default=True, eq_default=False)
class Part:
    """A frozen dataclass. Fields annotated `Floats` or `Ints` become read-only copies of that type.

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
        for name, annotation in self.field_types().items():
            if annotation in ARRAY_TYPES:
                array: NDArray[Any] = np.array(getattr(self, name), dtype=ARRAY_TYPES[annotation], order="C")
                array.flags.writeable = False
                object.__setattr__(self, name, array)
        self.check()

    @classmethod
    @cache
    def field_types(cls) -> dict[str, Any]:
        hints = get_type_hints(cls)
        return {field.name: hints[field.name] for field in fields(cls)}  # type: ignore[arg-type]

    def defaults(self) -> dict[str, Any]:
        """Return what each field holds if a file lacks it, or MISSING."""
        return {name: getattr(type(self), name, MISSING) for name in self.field_types()}

    def check(self) -> None:
        """Raise, through `require`, unless the fields fit together."""

    def require(self, condition: object, expectation: str) -> None:
        if not condition:
            raise EdgeElmError(f"invalid {type(self).__name__}: {expectation}")

    def require_finite(self, *values: Floats | float) -> None:
        finite = all(np.all(np.abs(value) <= FLOAT32_MAX) for value in values)
        self.require(finite, "its numbers must be finite in float32")
