"""Lower a model to pieces of C, and put them together as a header, a library or a weights file."""

import zlib
from collections.abc import Collection
from functools import cached_property

import numpy as np

from edgeelm.export import weights_file
from edgeelm.export.c import opening
from edgeelm.export.c.code import Build, Code
from edgeelm.export.c.confidence import in_range_code, interval_code
from edgeelm.export.c.constants import AVR_ARRAY_BYTES, Macro, Parameter
from edgeelm.export.c.front import front_codes
from edgeelm.export.c.int16 import conversion, int16_path
from edgeelm.export.c.learning import learning_code
from edgeelm.export.c.library import as_library
from edgeelm.export.c.loadable import Member, members_of, with_model_first
from edgeelm.export.c.monitor import monitor_code
from edgeelm.export.c.networks import network_code
from edgeelm.export.c.processors import PROCESSORS, for_processors
from edgeelm.export.c.queue import queue_code
from edgeelm.export.c.selftest import counts_selftest, float_selftest
from edgeelm.export.c.source import with_context, with_interface
from edgeelm.export.c.text import c_prefix, comment, with_prefix
from edgeelm.export.identity import digest, model_id
from edgeelm.export.shape import shape_of
from edgeelm.export.state import state_id
from edgeelm.model import Model
from edgeelm.runtime.causes import orders_of

AVR_CONSTANT_BYTES = 65000  # pgm_read_* reaches 64 KB, less the vectors


class Header:
    """All the pieces of one header. Those that only predict are made at once, and the others on first use."""

    def __init__(self, model: Model, precision: str, loadable: bool = False) -> None:
        self.build = build = Build(model, precision, loadable)
        form = build.form
        self.conversion = conversion(build.counts) if build.counts else None
        # An integer network's features from counts take the place of the front stages.
        self.int16 = int16_path(build.integer.front) if build.integer and build.integer.front else None
        self.front = [] if self.int16 else front_codes(form if isinstance(form, Model) else model)
        self.network = network_code(build)
        # The constants that NAME_predict reads, or NAME_predict_i16 where there is one.
        self.constants = [each for code in (self.int16, *self.front, self.network) if code for each in code.constants]
        self.constant_bytes = sum(constant.n_bytes for constant in self.constants)

    @cached_property
    def ending(self) -> list[Code]:
        """The sections that follow `elm_predict`."""
        build, model = self.build, self.build.model
        sections = [
            float_selftest(build),
            self.int16,
            counts_selftest(build),
            _cause_code(model),
            in_range_code(model),
            interval_code(model),
            learning_code(build),
            monitor_code(build),
            queue_code(build),
        ]
        return [code for code in sections if code]

    @property
    def codes(self) -> list[Code]:
        return [code for code in (self.conversion, *self.front, self.network, *self.ending) if code]

    @property
    def parameters(self) -> list[Parameter]:
        return [each for code in self.codes for each in code.constants if isinstance(each, Parameter)]

    @property
    def macros(self) -> list[Macro]:
        return [*opening.head_macros(self.build.model), *(macro for code in self.codes for macro in code.macros)]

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
        return f"ELM_H_{zlib.crc32(self.shape_id.encode() if self.build.loadable else identity):08X}"

    @property
    def avr_obstacle(self) -> str | None:
        largest = max(self.constants, key=lambda constant: constant.n_bytes)
        way_out = "Use fewer neurons" + ("." if self.build.precision == "int" else ", or --precision int.")
        if largest.n_bytes > AVR_ARRAY_BYTES:
            name = largest.name.removeprefix("elm_")
            return f"{name} takes {largest.n_bytes:,} bytes, and an array on AVR at most {AVR_ARRAY_BYTES:,}. {way_out}"
        if self.constant_bytes > AVR_CONSTANT_BYTES:
            return f"The constants take {self.constant_bytes:,} bytes, and AVR reads {AVR_CONSTANT_BYTES:,}. {way_out}"
        return None

    def text(self, prefix: str, processors: Collection[str] | None, library: bool = False) -> str:
        """Return the whole text, whose symbols still have the prefix `elm_`."""
        build, model, codes = self.build, self.build.model, self.codes
        identity = model_id(model, build.precision)
        macros = [Macro("MODEL_ID", identity, "names this model's behaviour", "text", public=True), *self.macros]
        arrays = [array for array in self.constants if 0 < array.n_bytes <= AVR_ARRAY_BYTES]
        kernels = ["difference.h", "lean_float.h"] if build.lean else []
        kernels += [kernel for code in codes for kernel in code.kernels]
        notes = [note for code in codes for note in code.notes]
        sizes = opening.defines(model, (self.conversion or self.front[-1]).scratch_bytes)
        processors = set(PROCESSORS if processors is None else processors)
        if build.loadable:
            macros = [macro for macro in macros if macro.in_shape]
            arrays = [array for array in arrays if not isinstance(array, Parameter)]
            kernels.append("checksum.h")
            notes.append(opening.NO_WEIGHTS)
            file_bytes = weights_file.LEAST_BYTES + sum(len(member.to_bytes()) for member in self.members)
            sizes.append(("SHAPE_ID", f'"{self.shape_id}"', "a weights file must have the same"))
            sizes.append(("WEIGHTS_BYTES", file_bytes, "the length of a weights file"))
            # The vector kernels pad each row to a width that depends on the processor, and one file has to serve all.
            processors.discard("VECTORS")
        whole = Code("header.h.j2").given(
            header=self,
            text_of=build.text_of,
            opening=opening.comment_lines(build, prefix, self.constant_bytes, notes),
            contract=opening.WORDING[model.head.kind][1],
            defines=[*sizes, *(define for code in codes for define in code.defines)],
            kernels=dict.fromkeys(kernels),
            tables=[each for code in codes for each in code.constants if not isinstance(each, Parameter)],
            macros=macros,
            arrays=arrays,
            library=library,
            weights_file=weights_file,
        )
        text = for_processors(with_interface(build.text_of(whole)), processors)
        text = with_context(text) if model.inputs.context else text
        return with_model_first(text) if build.loadable else text


def _cause_code(model: Model) -> Code | None:
    if (orders := orders_of(model)) is None:
        return None
    note = "To name a fault by its order, call elm_cause, or read the cause from elm_monitor_why."
    return Code("causes.j2", notes=[note], defines=[("N_ORDERS", len(orders.orders), "possible causes")])


def to_c_header(
    model: Model,
    name: str = "model",
    precision: str = "float32",
    *,
    processors: Collection[str] | None = None,
    loadable: bool = False,
) -> str:
    """Return the model as a C99 and C++11 header whose symbols start with `c_prefix(name)`.

    Beside the portable kernels it has those of `processors`, which are keys of `PROCESSORS`; by default, of all.
    A `loadable` header holds no weights, and opens those of `to_weights`.
    """
    prefix = c_prefix(name)
    return with_prefix(Header(model, precision, loadable).text(prefix, processors), prefix) + "\n"


def to_c_library(
    model: Model,
    name: str = "model",
    precision: str = "float32",
    *,
    processors: Collection[str] | None = None,
    loadable: bool = False,
) -> tuple[str, str]:
    """Return what `to_c_header` does as two files: a short header, named after the prefix, and the C behind it."""
    header, prefix = Header(model, precision, loadable), c_prefix(name)
    interface, code = as_library(header.text(prefix, processors, library=True), header.guard, comment(f"{prefix}.h"))
    return with_prefix(interface, prefix) + "\n", with_prefix(code, prefix) + "\n"


def to_weights(model: Model, precision: str = "float32") -> bytes:
    """Return the weights file of a model, for loadable firmware of its shape and precision."""
    header = Header(model, precision, loadable=True)
    numbers = b"".join(member.to_bytes() for member in header.members)
    return weights_file.framed(numbers, header.shape_id, model_id(model, precision))


def shape_id(model: Model, precision: str = "float32") -> str:
    """Return 16 hexadecimal digits that two models share if the loadable firmware of one can open the other."""
    return Header(model, precision, loadable=True).shape_id


def constant_bytes(model: Model, precision: str = "float32") -> int:
    """Return the bytes of the arrays that NAME_predict reads, or NAME_predict_i16 where there is one."""
    return Header(model, precision).constant_bytes


def avr_obstacle(model: Model, precision: str = "float32") -> str | None:
    """Return why no AVR can hold the header, with the sizes, or None. On AVR the header stops with the same words."""
    return Header(model, precision).avr_obstacle
