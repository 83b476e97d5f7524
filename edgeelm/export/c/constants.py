"""The numbers in a header: tables that follow from a model's shape, and the parameters that training set.

A model's shape is its inputs, its features, the sizes and activations of its network, its labels and the parts of its
monitor. The code of a header depends on the shape alone. Every number that training set is a `Parameter` or a `Macro`,
and the header declares all of those in one block. The code reads a parameter through a macro of that block, so it does
not know in which type the values are stored, nor whether they are in a weights file.

A weights file may hold any bytes. So a number that the code uses as an index, a count, a shift or a divisor must state
its bounds, which `NAME_open` then checks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.c.text import LINE_WIDTH, comment, float_literal, unless_avr
from edgeelm.runtime.integer import excess_bits

BYTES = {"float": 4, "int8_t": 1, "uint8_t": 1, "int16_t": 2, "int32_t": 4, "uint32_t": 4}
AVR_ARRAY_BYTES = 32767  # avr-gcc's largest object
LITERALS = {"int32_t": "INT32_C({})", "uint32_t": "UINT32_C({})", "text": '"{}"'}

Bounds = tuple[int, int]  # the least and the most


@dataclass(frozen=True)
class Constant:
    """An array in flash, of one or two dimensions, that follows from the model's shape.

    Lists of channels and the factors of an FFT are such arrays.
    """

    name: str
    values: NDArray[Any]
    meaning: str = ""  # none where the comment of the array before it covers both
    c_type: str = "float"  # a key of BYTES
    sizes: Sequence[str] = ()  # C expressions for the dimensions, where they say more than numbers
    rows: Sequence[str] = ()  # the name of each, for a comment
    alignment: str = ""

    @classmethod
    def whole(cls, name: str, values: NDArray[Any], meaning: str) -> Self:
        """Return an array of whole numbers, in the smallest type that holds them."""
        return cls(name, values, meaning, _smallest_type(values.min(), values.max()))

    @property
    def n_bytes(self) -> int:
        return self.values.size * BYTES[self.c_type]

    def read(self, *indices: str) -> str:
        """Return the C that reads one element, on AVR too."""
        return flash_read(self.c_type, self.name + brackets(indices))

    def declaration(self) -> str:
        """Return the C that defines the array, below its comment."""
        return _commented(self.meaning, self._array(self.values))

    def _array(self, values: NDArray[Any]) -> str:
        literals = [[_literal(value, self.c_type) for value in row] for row in np.atleast_2d(values)]
        width, lines = max(len(literal) for row in literals for literal in row), []
        for index, row in enumerate(literals):
            if self.rows:
                lines.append(f"    /* {comment(self.rows[index])} */")
            lines.append("    " + (_columns(row, width, 4) if values.ndim == 1 else f"{{{_columns(row, width, 5)}}},"))
        aligned = f" ELM_ALIGNED({self.alignment})" if self.alignment else ""
        start = f"static const {self.c_type} {self.name}{brackets(self.sizes or values.shape)} ELM_FLASH{aligned}"
        array = "\n".join([f"{start} = {{", *lines, "};"])
        return array if fits_avr([self]) else unless_avr(array, "where no array is this large")


@dataclass(frozen=True)
class Parameter(Constant):
    """An array whose values training set. The code reads element i as `NAME_at(i)`.

    Only the kernels of the network take an array's address. Their arrays have one type, and are never folded.
    """

    folds: bool = False  # whether an array of equal values may be stored as that one value
    step: int = 1  # the values are multiples of this power of two, and are stored divided by it
    is_narrowed: bool = False  # whether its type was chosen for these values, and may not hold another model's
    bounds: Bounds | None = None  # of every element, in any model of this shape
    most_rows: int = 0  # the room that a weights file keeps, where a macro says how many rows are in use

    @classmethod
    def whole(cls, name: str, values: NDArray[Any], meaning: str = "", bounds: Bounds | None = None) -> Self:
        return cls(name, values, meaning, _smallest_type(values.min(), values.max()), is_narrowed=True, bounds=bounds)

    @classmethod
    def in_steps(cls, name: str, values: NDArray[Any], meaning: str = "") -> Self:
        """Return an array of whole numbers, stored in 16 bits if a common power of two allows that."""
        step = 2 ** excess_bits(values, 16)
        if np.any(values % step):
            return cls(name, values, meaning, "int32_t")
        return cls(name, values, meaning, "int16_t", step=step, is_narrowed=True)

    @property
    def loaded_type(self) -> str:
        """Its type in a weights file, which suits every model of this shape."""
        if not self.is_narrowed:
            return self.c_type
        return _smallest_type(*self.bounds) if self.bounds else "int32_t"

    @property
    def is_folded(self) -> bool:
        return self.folds and bool(np.all(self.values == self.values.flat[0]))

    @property
    def n_bytes(self) -> int:
        return 0 if self.is_folded else super().n_bytes

    def read(self, *indices: str) -> str:
        return f"{self.name}_at({', '.join(indices)})"

    def declaration(self) -> str:
        indices = ("i", "j")[: self.values.ndim]
        reader = f"#define {self.read(*indices)}"
        if self.is_folded:
            return _commented(self.meaning, f"{reader} ({_literal(self.values.flat[0], self.c_type)})")
        element = super().read(*(f"({index})" for index in indices))
        if self.step > 1:
            element = f"(elm_widened({element}) * INT32_C({self.step}))"
        stored = self.values // self.step if self.step > 1 else self.values
        return _commented(self.meaning, f"{self._array(stored)}\n{reader} {element}")


@dataclass(frozen=True)
class Macro:
    """One number that training set, as the macro `ELM_<name>`. A public one may also be a list, as an initialiser."""

    name: str
    value: Any
    meaning: str
    c_type: str = "float"  # or "int", or a key of LITERALS
    public: bool = False  # whether the top of the header names it, for the user
    is_setting: bool = False  # whether the user may define it instead
    bounds: Bounds | None = None  # in any model of this shape, and of what the user may define
    in_shape: bool = False  # whether it stays in loadable firmware, so that every weights file must agree with it

    def declaration(self) -> str:
        """Return the macro's definition, followed by its comment."""
        form = LITERALS.get(self.c_type, "{}")
        text = ", ".join(form.format(_literal(value, self.c_type)) for value in np.atleast_1d(self.value))
        text = f"{{{text}}}" if np.ndim(self.value) else text
        return self.defined_as(f"({text})" if text.startswith("-") else text)

    def defined_as(self, text: str) -> str:
        """Return the lines that define the macro as this C, unless it is a setting that the user has defined."""
        line = f"#define ELM_{self.name} {text}".ljust(40) + f" /* {self.meaning} */"
        return f"#ifndef ELM_{self.name}\n{line}\n#endif" if self.is_setting else line

    def range_check(self) -> str:
        """Return the lines that refuse the user's definition of a setting, if it is out of bounds."""
        assert self.bounds
        name, (least, most) = f"ELM_{self.name}", self.bounds
        refusal = f'#error "{name} is out of range: it must be from {least} to {most}."'
        return f"#if defined({name}) && (({name} < {least}) || ({name} > {most}))\n{refusal}\n#endif"


def fits_avr(constants: Iterable[Constant]) -> bool:
    """Return whether AVR can hold each of these arrays."""
    return all(constant.n_bytes <= AVR_ARRAY_BYTES for constant in constants)


def flash_read(c_type: str, place: str) -> str:
    """Return the C that reads a number of this type from flash, on AVR too."""
    return f"ELM_{c_type.removesuffix('_t').upper()}({place})"


def _literal(value: Any, c_type: str) -> str:
    if c_type == "float":
        return float_literal(value)
    return str(value if c_type == "text" else int(value))


def _smallest_type(low: int, high: int) -> str:
    if low >= 0 and high < 2**8:
        return "uint8_t"
    return "int16_t" if low >= -(2**15) and high < 2**15 else "int32_t"


def _commented(meaning: str, text: str) -> str:
    return "/* " + meaning.replace("\n", "\n * ") + f" */\n{text}" if meaning else text


def brackets(items: Iterable[object]) -> str:
    return "".join(f"[{item}]" for item in items)


def _columns(literals: list[str], width: int, indent: int) -> str:
    """Return the literals in right-aligned columns, as many as fit a line. Each line after the first is indented."""
    count = (LINE_WIDTH - indent) // (width + 2)
    cells = [literal.rjust(width) for literal in literals]
    lines = [", ".join(cells[start : start + count]) for start in range(0, len(cells), count)]
    return (",\n" + " " * indent).join(lines)
