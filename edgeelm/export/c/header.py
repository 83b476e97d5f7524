"""Lower a model to pieces of C, and put them together."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from edgeelm.export.c.code import Code, render, without_text
from edgeelm.export.c.constants import AVR_ARRAY_BYTES, Constant, Macro, Parameter
from edgeelm.export.c.front import FrontCode
from edgeelm.export.c.int16 import conversion, int16_path, with_units_folded
from edgeelm.export.c.networks import float_network, int_network
from edgeelm.export.c.opening import WORDING, defines, head_macros, opening, with_interface
from edgeelm.export.c.processors import for_processors
from edgeelm.export.c.selftest import counts_selftest, int16_selftest, selftest
from edgeelm.export.c.text import c_prefix, with_prefix
from edgeelm.export.identity import model_id
from edgeelm.export.state import state_id
from edgeelm.features.integer import CountFeatures, IntegerWindow
from edgeelm.files import PathLike, write_file
from edgeelm.model import Model
from edgeelm.model.record import precision_named
from edgeelm.quantize import in_precision
from edgeelm.runtime.integer import IntegerModel

LEAN_KERNELS = ("difference.h", "lean_float.h")
AVR_CONSTANT_BYTES = 65000  # pgm_read_* reaches 64 KB, less the vectors
INT_TOLERANCE, FLOAT_TOLERANCE = 1e-2, 1e-3  # of an output's spread: how far the self-test of floats lets it be off


@dataclass(frozen=True)
class Build:
    """A model lowered for one precision."""

    model: Model
    precision: str
    front: FrontCode
    network: Code
    integer: IntegerModel | None = None
    int16: Code | None = None  # an integer network's features from counts, which take the place of the front
    counts: IntegerWindow | None = None  # the integer features, if the header takes counts

    @classmethod
    def of(cls, model: Model, precision: str) -> "Build":
        form = in_precision(model, precision_named(precision))
        if isinstance(form, IntegerModel):
            if form.front is None:
                return cls(model, precision, FrontCode.of(model, precision), int_network(form), form)
            path = int16_path(form.front)
            return cls(model, precision, FrontCode.none(), int_network(form), form, path, form.front.window)
        if isinstance(stage := form.stages[0], CountFeatures):
            front = FrontCode.of(with_units_folded(form), precision)
            return cls(model, precision, front, float_network(model), counts=stage.integer)
        return cls(model, precision, FrontCode.of(model, precision), float_network(model))

    @property
    def constants(self) -> list[Constant]:
        """The constants that NAME_predict reads, or NAME_predict_i16 where there is one."""
        front = [self.int16] if self.int16 else self.front.codes
        return [constant for code in (*front, self.network) for constant in code.constants]

    @property
    def constant_bytes(self) -> int:
        return sum(constant.n_bytes for constant in self.constants)

    @property
    def avr_obstacle(self) -> str | None:
        largest = max(self.constants, key=lambda constant: constant.n_bytes)
        way_out = "Use fewer neurons" + ("." if self.precision == "int" else ", or --precision int.")
        if largest.n_bytes > AVR_ARRAY_BYTES:
            name = largest.name.removeprefix("elm_")
            return f"{name} takes {largest.n_bytes:,} bytes, and an array on AVR at most {AVR_ARRAY_BYTES:,}. {way_out}"
        if self.constant_bytes > AVR_CONSTANT_BYTES:
            return f"The constants take {self.constant_bytes:,} bytes, and AVR reads {AVR_CONSTANT_BYTES:,}. {way_out}"
        return None

    def render(self, template: str, **values: Any) -> str:
        """Fill in a template. A function that takes x adds `suffix` to its name, and has `sample` for the type of x."""
        model = self.model
        suffix, sample = ("_i16", "int16_t") if self.counts else ("", "float")
        shared = {"model": model, "head": model.head, "integer": self.integer, "suffix": suffix, "sample": sample}
        return render(template, **shared | {"contract": WORDING[model.head.kind][1]} | values)


Section = Callable[[Build], Code | None]
_sections: list[Section] = []


def section(function: Section) -> Section:
    """Let `function` add code to the end of every header. It returns None where it has nothing to add."""
    _sections.append(function)
    return function


def to_c_header(
    model: Model,
    name: str = "model",
    precision: str = "float32",
    *,
    path: PathLike | None = None,
    processors: Collection[str] | None = None,
) -> str:
    """Return the model as a C99 and C++11 header whose symbols start with `c_prefix(name)`, and write it to `path`.

    Beside the portable kernels it has those of `processors`, which are keys of `PROCESSORS`; by default, of all.
    """
    build, prefix = Build.of(model, precision), c_prefix(name)
    integer, front = build.integer, build.front
    from_floats = conversion(build.counts) if build.counts else None
    ending = [*_selftests(build), *(code for add in _sections if (code := add(build)))]
    pieces = [*([from_floats] if from_floats else []), *front.codes, build.network, *ending]

    constants = [constant for code in pieces for constant in code.constants]
    identity = Macro("MODEL_ID", model_id(model, precision), "names this model's behaviour", "text", public=True)
    scratch_bytes = from_floats.scratch_bytes if from_floats else front.scratch_bytes
    scratch = ("SCRATCH_BYTES", scratch_bytes, "the stack that computing the features from floats takes")
    kernels = [*(LEAN_KERNELS if front.lean else ()), *(name for code in pieces for name in code.kernels)]
    notes = [note for code in pieces for note in code.notes]
    source = build.render(
        "header.h.j2",
        opening=opening(model, prefix, integer, build.counts, build.constant_bytes, notes),
        defines=[*defines(model), scratch, *(define for code in pieces for define in code.defines)],
        kernels=dict.fromkeys(kernels),
        tables=[constant for constant in constants if not isinstance(constant, Parameter)],
        guard=_guard(model, precision),
        macros=[identity, *head_macros(model), *(macro for code in pieces for macro in code.macros)],
        parameters=[constant for constant in constants if isinstance(constant, Parameter)],
        avr_obstacle=build.avr_obstacle,
        arrays=[constant for constant in build.constants if 0 < constant.n_bytes <= AVR_ARRAY_BYTES],
        from_floats=from_floats,
        front=front,
        lean=front.lean,
        network=build.network,
        ending=ending,
    )
    header = with_prefix(for_processors(with_interface(source), processors), prefix) + "\n"
    if path is not None:
        write_file(path, header)
    return header


def _selftests(build: Build) -> list[Code]:
    """Return the self-tests, and between them the path from counts of an integer network, which the second calls."""
    model, integer = build.model, build.integer
    if integer:
        test = selftest(model, integer.outputs, INT_TOLERANCE, alone=not build.int16)
        return [test, build.int16, int16_selftest(integer)] if build.int16 else [test]
    outputs = in_precision(model, build.precision).outputs
    test = selftest(model, outputs, FLOAT_TOLERANCE, alone=not build.counts)
    return [test, counts_selftest(model, build.counts.scale, outputs, FLOAT_TOLERANCE)] if build.counts else [test]


def _guard(model: Model, precision: str) -> str:
    """Return an include guard of this one model, so that two under one name clash and the second is not skipped."""
    identity = model_id(model, precision).encode() + (state_id(model) if model.learning else b"")
    return f"ELM_H_{zlib.crc32(identity):08X}"


def constant_bytes(model: Model, precision: str = "float32") -> int:
    """Return the bytes of the arrays that NAME_predict reads on a microcontroller; NAME_predict_i16, where there is
    one.
    """
    with without_text():
        return Build.of(model, precision).constant_bytes


def avr_obstacle(model: Model, precision: str = "float32") -> str | None:
    """Return why no AVR can hold the header, with the sizes, or None. On AVR the header stops with the same words."""
    return Build.of(model, precision).avr_obstacle
