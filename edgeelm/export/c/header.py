"""Lower a model to pieces of C, and put them together."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgeelm.export import weights_file
from edgeelm.export.c.code import Code, render, without_text
from edgeelm.export.c.constants import AVR_ARRAY_BYTES, Constant, Macro, Parameter
from edgeelm.export.c.context import row_values, with_context
from edgeelm.export.c.front import FrontCode
from edgeelm.export.c.int16 import conversion, int16_path, with_units_folded
from edgeelm.export.c.library import as_library
from edgeelm.export.c.loadable import Member, file_bytes, members_of, with_model_first
from edgeelm.export.c.networks import float_network, int_network
from edgeelm.export.c.opening import WORDING, defines, head_macros, opening, with_interface
from edgeelm.export.c.processors import PROCESSORS, for_processors
from edgeelm.export.c.selftest import counts_selftest, int16_selftest, selftest
from edgeelm.export.c.text import c_prefix, comment, with_prefix
from edgeelm.export.identity import digest, model_id
from edgeelm.export.shape import shape_of
from edgeelm.export.state import state_id
from edgeelm.features.integer import CountFeatures, IntegerWindow
from edgeelm.files import PathLike, write_file
from edgeelm.model import Model
from edgeelm.model.record import precision_named
from edgeelm.quantize import in_precision
from edgeelm.runtime.causes import orders_of
from edgeelm.runtime.integer import IntegerModel

LEAN_KERNELS = ("difference.h", "lean_float.h")
AVR_CONSTANT_BYTES = 65000  # pgm_read_* reaches 64 KB, less the vectors
MAX_FLASH_WINDOW = 1 << 14  # values that `elm_selftest` may keep in flash, to spare the stack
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
    def of(cls, model: Model, precision: str, loadable: bool = False) -> "Build":
        form = in_precision(model, precision_named(precision))
        if isinstance(form, IntegerModel):
            if form.front is None:
                return cls(model, precision, FrontCode.of(model, precision), int_network(form, loadable), form)
            path = int16_path(form.front)
            return cls(model, precision, FrontCode.none(), int_network(form, loadable), form, path, form.front.window)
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
        """Fill in a template, which may also read the `row_values`."""
        model = self.model
        shared = {"model": model, "head": model.head, "integer": self.integer}
        shared |= row_values(model.stages[0], self.counts is not None)
        return render(template, **shared | {"contract": WORDING[model.head.kind][1]} | values)


Section = Callable[[Build], Code | None]
_sections: list[Section] = []


def section(function: Section) -> Section:
    """Let `function` add code to the end of every header. It returns None where it has nothing to add."""
    _sections.append(function)
    return function


@dataclass(frozen=True)
class Pieces:
    """All the code of a header, and the numbers that it reads."""

    build: Build
    loadable: bool
    from_floats: Code | None
    ending: list[Code]

    @classmethod
    def of(cls, model: Model, precision: str, loadable: bool) -> "Pieces":
        build = Build.of(model, precision, loadable)
        ending = [*_selftests(build, loadable), *_causes(build), *(code for add in _sections if (code := add(build)))]
        return cls(build, loadable, conversion(build.counts) if build.counts else None, ending)

    @property
    def codes(self) -> list[Code]:
        return [*filter(None, [self.from_floats]), *self.build.front.codes, self.build.network, *self.ending]

    @property
    def tables(self) -> list[Constant]:
        return [each for code in self.codes for each in code.constants if not isinstance(each, Parameter)]

    @property
    def parameters(self) -> list[Parameter]:
        return [each for code in self.codes for each in code.constants if isinstance(each, Parameter)]

    @property
    def macros(self) -> list[Macro]:
        return [*head_macros(self.build.model), *(macro for code in self.codes for macro in code.macros)]

    @cached_property
    def members(self) -> list[Member]:
        """What a weights file holds."""
        return members_of(self.parameters, self.macros)

    @cached_property
    def shape_id(self) -> str:
        """What a weights file and the firmware that opens it must have in common."""
        layout = [(member.declarator, member.c_type) for member in self.members]
        fixed = sorted((macro.name, np.asarray(macro.value).tolist()) for macro in self.macros if macro.in_shape)
        return digest((shape_of(self.build.model), layout, fixed))

    @cached_property
    def guard(self) -> str:
        """An include guard of this one model or shape, so that two under one name clash and none is skipped."""
        model = self.build.model
        identity = model_id(model, self.build.precision).encode() + (state_id(model) if model.learning else b"")
        return f"ELM_H_{zlib.crc32(self.shape_id.encode() if self.loadable else identity):08X}"


def to_c_header(
    model: Model,
    name: str = "model",
    precision: str = "float32",
    *,
    path: PathLike | None = None,
    processors: Collection[str] | None = None,
    loadable: bool = False,
) -> str:
    """Return the model as a C99 and C++11 header whose symbols start with `c_prefix(name)`, and write it to `path`.

    Beside the portable kernels it has those of `processors`, which are keys of `PROCESSORS`; by default, of all.
    A `loadable` header holds no weights, and opens those of `to_weights`.
    """
    prefix = c_prefix(name)
    header = with_prefix(_source(Pieces.of(model, precision, loadable), prefix, processors), prefix) + "\n"
    if path is not None:
        write_file(path, header)
    return header


def to_c_library(
    model: Model,
    name: str = "model",
    precision: str = "float32",
    *,
    processors: Collection[str] | None = None,
    loadable: bool = False,
) -> tuple[str, str]:
    """Return what `to_c_header` does as two files: a short header, named after the prefix, and the C behind it."""
    pieces, prefix = Pieces.of(model, precision, loadable), c_prefix(name)
    files = as_library(_source(pieces, prefix, processors, library=True), pieces.guard, comment(f"{prefix}.h"))
    header, code = (with_prefix(text, prefix) + "\n" for text in files)
    return header, code


def to_weights(model: Model, precision: str = "float32") -> bytes:
    """Return the weights file of a model, for loadable firmware of its shape and precision."""
    with without_text():
        pieces = Pieces.of(model, precision, loadable=True)
    numbers = b"".join(member.to_bytes() for member in pieces.members)
    return weights_file.framed(numbers, weights_file.WeightsIds(pieces.shape_id, model_id(model, precision)))


def shape_id(model: Model, precision: str = "float32") -> str:
    """Return 16 hexadecimal digits that two models share if the loadable firmware of one can open the other."""
    with without_text():
        return Pieces.of(model, precision, loadable=True).shape_id


def _source(pieces: Pieces, prefix: str, processors: Collection[str] | None, library: bool = False) -> str:
    """Return the whole text of a header, still with the prefix `elm_`."""
    build, from_floats, codes = pieces.build, pieces.from_floats, pieces.codes
    model, front = build.model, build.front
    identity = Macro("MODEL_ID", model_id(model, build.precision), "names this model's behaviour", "text", public=True)
    macros, arrays, kernels = [identity, *pieces.macros], build.constants, [k for code in codes for k in code.kernels]
    notes = [note for code in codes for note in code.notes]
    scratch_bytes = from_floats.scratch_bytes if from_floats else front.scratch_bytes
    sizes = [
        *defines(model),
        ("SCRATCH_BYTES", scratch_bytes, "the stack that computing the features from floats takes"),
    ]
    if pieces.loadable:
        macros = [macro for macro in macros if macro.in_shape]
        arrays = [array for array in arrays if not isinstance(array, Parameter)]
        kernels.append("checksum.h")
        notes.append("It holds no weights. Call elm_open on a file from edgeelm export --weights, then pass its model.")
        sizes += [
            ("SHAPE_ID", f'"{pieces.shape_id}"', "a weights file must have the same"),
            ("WEIGHTS_BYTES", file_bytes(pieces.members), "the length of a weights file"),
        ]
        # The vector kernels pad each row to a width that depends on the processor, and one file has to serve all.
        processors = set(PROCESSORS if processors is None else processors) - {"VECTORS"}
    text = build.render(
        "header.h.j2",
        opening=opening(model, prefix, build.integer, build.counts, build.constant_bytes, notes),
        defines=[*sizes, *(define for code in codes for define in code.defines)],
        kernels=dict.fromkeys([*(LEAN_KERNELS if front.lean else ()), *kernels]),
        pieces=pieces,
        library=library,
        macros=macros,
        weights_file=weights_file,
        avr_obstacle=build.avr_obstacle,
        arrays=[array for array in arrays if 0 < array.n_bytes <= AVR_ARRAY_BYTES],
        from_floats=from_floats,
        front=front,
        lean=front.lean,
        network=build.network,
    )
    source = for_processors(with_interface(text), processors)
    source = with_context(source) if model.inputs.context else source
    return with_model_first(source) if pieces.loadable else source


def _causes(build: Build) -> list[Code]:
    if (orders := orders_of(build.model)) is None:
        return []
    notes = ["To name a fault by its order, call elm_cause, or read the cause from elm_monitor_why."]
    return [Code(build.render("causes.j2"), notes=notes, defines=[("N_ORDERS", len(orders.orders), "possible causes")])]


def _selftests(build: Build, loadable: bool) -> list[Code]:
    """Return the self-tests, and between them the path from counts of an integer network, which the second calls.

    A whole window would be most of a weights file, so loadable firmware makes its window from noise.
    """
    model, integer = build.model, build.integer
    stores = not loadable and model.n_inputs <= MAX_FLASH_WINDOW
    if integer:
        test = selftest(model, integer.outputs, INT_TOLERANCE, stores, alone=not build.int16)
        return [test, build.int16, int16_selftest(integer, stores)] if build.int16 else [test]
    outputs = in_precision(model, build.precision).outputs
    test = selftest(model, outputs, FLOAT_TOLERANCE, stores, alone=not build.counts)
    if build.counts is None:
        return [test]
    return [test, counts_selftest(model, build.counts.scale, outputs, FLOAT_TOLERANCE, stores)]


def constant_bytes(model: Model, precision: str = "float32") -> int:
    """Return the bytes of the arrays that NAME_predict reads on a microcontroller; NAME_predict_i16, where there is
    one.
    """
    with without_text():
        return Build.of(model, precision).constant_bytes


def avr_obstacle(model: Model, precision: str = "float32") -> str | None:
    """Return why no AVR can hold the header, with the sizes, or None. On AVR the header stops with the same words."""
    with without_text():
        return Build.of(model, precision).avr_obstacle
