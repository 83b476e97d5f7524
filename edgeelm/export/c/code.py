"""The pieces that a header is put together from, and how their templates are filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from string import digits
from typing import TYPE_CHECKING, Any

from edgeelm.export.c.constants import Constant, Macro
from edgeelm.export.c.text import LINE_WIDTH, comment, float_literal, string_literal, unless_avr
from edgeelm.features.fixed_point import log_of
from edgeelm.features.integer import CountFeatures
from edgeelm.files import shipped
from edgeelm.model import Model
from edgeelm.model.record import precision_named
from edgeelm.model.stages import ColumnStage
from edgeelm.quantize import in_precision
from edgeelm.runtime.causes import orders_of
from edgeelm.runtime.integer import IntegerModel

if TYPE_CHECKING:
    import jinja2

Define = tuple[str, object, str]  # a public macro of the model's shape: its name after ELM_, its value and its meaning


@dataclass(frozen=True)
class Code:
    """A piece of C, and what it asks of the header around it.

    It holds no text, only a template and the values for it. `Build.text_of` fills that in when the header is written.
    So sizes, ids and weights files can be had without Jinja2, which a device may lack.
    """

    template: str  # a file of export/templates
    constants: Sequence[Constant] = ()  # the arrays that it reads, which the header declares further up
    values: Mapping[str, Any] = field(default_factory=dict)  # what the template reads, beside those of `Build.text_of`
    kernels: Sequence[str] = ()  # files of export/kernels that it needs; each is included once, further up
    notes: Sequence[str] = ()  # lines for the opening comment
    defines: Sequence[Define] = ()
    macros: Sequence[Macro] = ()  # the single numbers that training set
    parts: Sequence["Code"] = ()  # smaller pieces, whose texts its template places; `around` sets them
    scratch_bytes: int = 0  # the stack that a stage's local arrays take
    in_place: bool = False  # whether a stage's `in` and `out` may be the same array
    not_on_avr: str = ""  # the reason, if AVR has to do without this piece

    def given(self, **values: Any) -> "Code":
        """Return the same piece, with more values for its template."""
        return replace(self, values={**self.values, **values})

    def around(self, parts: Sequence["Code"]) -> "Code":
        """Return this piece with others inside it, as the features of a window hold each family.

        The template of a part sees this piece's values beside its own, and can read the constants of every part.
        """
        constants = [constant for code in (*parts, self) for constant in code.constants]
        kernels = [kernel for code in (self, *parts) for kernel in code.kernels]
        return replace(self, parts=parts, constants=constants, kernels=kernels)


class Build:
    """A model in the arithmetic of one header.

    `form` gives the header's answers. `integer` is the network if that is in integers, and `counts` is the features if
    they are computed from counts. A model that learns may have the second without the first.
    """

    def __init__(self, model: Model, precision: str, loadable: bool) -> None:
        self.model, self.precision, self.loadable = model, precision, loadable
        self.form = form = in_precision(model, precision_named(precision))
        self.integer = form if isinstance(form, IntegerModel) else None
        if isinstance(form, IntegerModel):
            self.counts = form.front.stage if form.front else None
        else:
            self.counts = form.stages[0] if isinstance(form.stages[0], CountFeatures) else None
        # Whether a row is only what the orders need of a window, in place of its samples.
        self.reduced = bool(self.counts and self.counts.is_reduced)
        # Whether kernels/lean_float.h does all float arithmetic. Any other stage links the compiler's routines anyway.
        self.lean = precision == "int" and all(isinstance(stage, ColumnStage) for stage in model.front)

    def text_of(self, code: Code) -> str:
        """Return the C of a piece. Beside its own values, every template sees those that are listed here.

        A function that takes x adds `suffix` to its name, and x is an array of `length` values of the type `sample`.
        `read.taper("i")` is the C that reads element i of `elm_taper`, and `parts` are the texts of the piece's parts.
        """
        values = {
            "model": self.model,
            "integer": self.integer,
            "counts": self.counts,
            "reduced": self.reduced,
            "lean": self.lean,
            "loadable": self.loadable,
            "head": self.model.head,
            "orders": orders_of(self.model),
            "n_context": len(self.model.inputs.context),
            "suffix": "_i16" if self.counts else "",
            "sample": "elm_part" if self.reduced else "int16_t" if self.counts else "float",
            "length": "ELM_N_PARTS" if self.reduced else "ELM_N_INPUTS",
            "read": {_short_name(constant): constant.read for constant in code.constants},
            **code.values,
        }
        parts = [render(part.template, **{**values, **part.values}) for part in code.parts]
        text = render(code.template, **values, parts=parts)
        return unless_avr(text, code.not_on_avr) if code.not_on_avr else text


def _short_name(constant: Constant) -> str:
    """Return the name that templates know a constant by: `taper` for `elm_taper_i16`, and `mean` for `elm_mean2`."""
    return constant.name.removeprefix("elm_").removesuffix("_i16").rstrip(digits)


def render(template: str, **values: Any) -> str:
    """Fill in a file of export/templates."""
    return _environment().get_template(f"templates/{template}").render(values).strip("\n")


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
    environment.globals.update(long="INT32_C({})".format, log=lambda value: f"INT32_C({log_of(value)})")
    environment.filters.update(
        comment=comment,
        string_literal=string_literal,
        float_literal=float_literal,
        banner=lambda title: f"/* ---- {title} ".ljust(LINE_WIDTH - 3, "-") + " */",
    )
    return environment
