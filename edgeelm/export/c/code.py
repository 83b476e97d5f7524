"""The pieces that a header is put together from: C text, constants, and the templates that they are rendered with."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

from edgeelm.files import shipped

# ---- Names, numbers and users' text as C source.


KEEP = "\0"  # breaks up `elm_` in users' text, so that `with_prefix` leaves it alone


def c_prefix(text: str) -> str:
    """Return a C identifier close to `text`: `2nd pump-v1` gives `model_2nd_pump_v1`."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = re.findall("[A-Za-z0-9]+", letters)
    return "_".join(words if words and words[0][0].isalpha() else ["model", *words])


def with_prefix(source: str, prefix: str) -> str:
    renamed = re.sub(r"\b(elm|ELM)_", lambda match: f"{prefix if match[1] == 'elm' else prefix.upper()}_", source)
    return renamed.replace(KEEP, "")


def comment(text: object) -> str:
    """Return text that cannot end a comment, open one, form a trigraph or hide anything from a reader."""
    visible = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
    return _kept(re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)|\\$", r"\g<0> ", visible))


def string_literal(text: str) -> str:
    """Return the UTF-8 bytes of `text`, whatever character set the compiler assumes."""

    def escaped(byte: int) -> str:
        if chr(byte) in '"\\?':
            return f"\\{chr(byte)}"
        return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"

    return _kept('"' + "".join(map(escaped, text.encode(errors="replace"))) + '"')


def float_literal(value: Any) -> str:
    """Return the shortest text that reads back as the same float32."""
    return f"{np.float32(value)!s}f"


def initialiser(literals: Iterable[str]) -> str:
    return "{" + ", ".join(literals) + "}"


def _kept(text: str) -> str:
    return re.sub("(elm|ELM)_", rf"\1{KEEP}_", text)


LINE_WIDTH = 120
BYTES = {"float": 4, "int8_t": 1, "uint8_t": 1, "int16_t": 2, "int32_t": 4}


@dataclass(frozen=True)
class Constant:
    """A commented array in flash, of one or two dimensions."""

    name: str
    values: NDArray[Any]
    meaning: str
    c_type: str = "float"  # a key of BYTES
    sizes: Sequence[str] = ()  # C expressions for the dimensions, where they say more than numbers
    row_names: Sequence[str] = ()
    alignment: str = ""
    foldable: bool = False  # only ever read through `read`, so a vector of equal values can be one literal

    @classmethod
    def indices(cls, name: str, values: NDArray[Any], meaning: str) -> "Constant":
        """Return a constant of whole numbers from 0, in the smallest type that holds them."""
        top = values.max()
        return cls(name, values, meaning, "uint8_t" if top < 2**8 else "int16_t" if top < 2**15 else "int32_t")

    @property
    def folded(self) -> bool:
        return self.foldable and bool(np.all(self.values == self.values.flat[0]))

    @property
    def n_bytes(self) -> int:
        return 0 if self.folded else self.values.size * BYTES[self.c_type]

    def read(self, *indices: str) -> str:
        if self.folded:
            return self.name.upper()
        return f"ELM_{self.c_type.removesuffix('_t').upper()}({self.name}{_brackets(indices)})"

    def declaration(self) -> str:
        meaning = "/* " + self.meaning.replace("\n", "\n * ") + " */\n" if self.meaning else ""
        if self.folded:
            return f"{meaning}#define {self.name.upper()} ({self._literals(self.values.flat[:1])[0]})"
        rows = [self._literals(row) for row in np.atleast_2d(self.values)]
        width = max(len(literal) for row in rows for literal in row)
        if self.values.ndim == 1:
            lines = _wrapped(rows[0], width, "    ", "    ", "")
        else:
            lines = []
            for index, row in enumerate(rows):
                lines += [f"    /* {comment(self.row_names[index])} */"] if self.row_names else []
                lines += _wrapped(row, width, "    {", "     ", "},")
        aligned = f" ELM_ALIGNED({self.alignment})" if self.alignment else ""
        start = f"static const {self.c_type} {self.name}{_brackets(self.sizes or self.values.shape)} ELM_FLASH{aligned}"
        return "\n".join([f"{meaning}{start} = {{", *lines, "};"])

    def _literals(self, values: NDArray[Any]) -> list[str]:
        return [float_literal(value) if self.c_type == "float" else str(int(value)) for value in values]


@dataclass(frozen=True)
class Code:
    """A piece of C, and what it asks of the header around it."""

    text: str
    constants: Sequence[Constant] = ()  # those that `text` declares, to be counted
    kernels: Sequence[str] = ()  # files of export/kernels that it needs; each is included once, further up
    notes: Sequence[str] = ()  # lines for the opening comment
    defines: Sequence[tuple[str, object, str]] = ()  # public macros: the name after ELM_, the value, the meaning
    public: str = ""  # a stage's functions for the user
    scratch_bytes: int = 0  # the stack that a stage's local arrays take
    in_place: bool = False  # whether a stage's `in` and `out` may be the same array


def render(template: str, **values: Any) -> str:
    """Fill in a file of export/templates."""
    return _environment().get_template(f"templates/{template}").render(values).strip("\n")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("export")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        comment=comment,
        string_literal=string_literal,
        float_literal=float_literal,
        declare=lambda constants: "\n\n".join(constant.declaration() for constant in constants),
        banner=lambda title: f"/* ---- {title} ".ljust(LINE_WIDTH - 3, "-") + " */",
    )
    return environment


def _brackets(items: Iterable[object]) -> str:
    return "".join(f"[{item}]" for item in items)


def _wrapped(literals: list[str], width: int, opening: str, indent: str, closing: str) -> list[str]:
    """Return the literals in right-aligned columns, as many as fit a line."""
    count = (LINE_WIDTH - len(indent)) // (width + 2)
    cells = [literal.rjust(width) for literal in literals]
    lines = [", ".join(cells[start : start + count]) for start in range(0, len(cells), count)]
    return (opening + f",\n{indent}".join(lines) + closing).split("\n")
