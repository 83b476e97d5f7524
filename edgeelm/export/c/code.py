"""The pieces that a header is put together from, and the templates that they are rendered with."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from edgeelm.export.c.constants import Constant, Macro
from edgeelm.export.c.text import LINE_WIDTH, comment, float_literal, string_literal
from edgeelm.files import shipped

if TYPE_CHECKING:
    import jinja2

_wants_text = ContextVar("wants_text", default=True)


@dataclass(frozen=True)
class Code:
    """A piece of C, and what it asks of the header around it."""

    text: str
    constants: Sequence[Constant] = ()  # the arrays that it reads, which the header declares further up
    kernels: Sequence[str] = ()  # files of export/kernels that it needs; each is included once, further up
    notes: Sequence[str] = ()  # lines for the opening comment
    defines: Sequence[tuple[str, object, str]] = ()  # public macros of the shape: name after ELM_, value, meaning
    macros: Sequence[Macro] = ()  # the single numbers that training set
    scratch_bytes: int = 0  # the stack that a stage's local arrays take
    in_place: bool = False  # whether a stage's `in` and `out` may be the same array


def readers(constants: Iterable[Constant], suffix: str = "") -> dict[str, Callable[..., str]]:
    """Return a template's `read`, in which `read.taper("i")` is the C that reads element i of `elm_taper<suffix>`."""
    return {constant.name.removeprefix("elm_").removesuffix(suffix): constant.read for constant in constants}


def render(template: str, **values: Any) -> str:
    """Fill in a file of export/templates."""
    if not _wants_text.get():
        return ""
    return _environment().get_template(f"templates/{template}").render(values).strip("\n")


@contextmanager
def without_text() -> Iterator[None]:
    """Leave the text of all code empty inside the block. Its constants can then be counted without Jinja2."""
    token = _wants_text.set(False)
    try:
        yield
    finally:
        _wants_text.reset(token)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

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
        banner=lambda title: f"/* ---- {title} ".ljust(LINE_WIDTH - 3, "-") + " */",
    )
    return environment
