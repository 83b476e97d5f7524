"""Lower a model to pieces of C, and put them together."""

import re
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgeelm.errors import EdgeElmError
from edgeelm.export.c.code import Code, Constant, c_prefix, render, with_prefix
from edgeelm.export.c.front import FrontCode
from edgeelm.export.c.int16 import int16_path
from edgeelm.export.c.networks import float_network, int_network
from edgeelm.export.c.opening import WORDING, defines, opening, with_interface
from edgeelm.export.c.selftest import int16_selftest, selftest
from edgeelm.export.identity import model_id
from edgeelm.export.state import state_id
from edgeelm.files import PathLike, write_file
from edgeelm.model import Model
from edgeelm.model.record import precision_named
from edgeelm.quantize import quantize
from edgeelm.runtime.integer import IntegerModel

# ---- The processors that have kernels of their own, and a header cut down to some of them.
#
# C that is for one of them stands in a branch whose condition starts with `defined(ELM_NAME)`, and has no `||`.


class Processor(NamedTuple):
    meaning: str
    features: str  # the compiler's macros that announce it, as a condition
    optimized: bool = True  # -O0 leaves assembly too few registers, and makes intrinsics slower than plain C


LITTLE_ENDIAN = " && !defined(__ARM_BIG_ENDIAN)"
PROCESSORS = {
    "VECTORS": Processor(
        "x86-64, aarch64", "(defined(__SSE2__) || (defined(__aarch64__) && defined(__ARM_NEON)))", False
    ),
    "NEON": Processor("Cortex-A", "defined(__ARM_NEON)" + LITTLE_ENDIAN),
    "HELIUM": Processor("Cortex-M55, M85", "defined(__ARM_FEATURE_MVE)" + LITTLE_ENDIAN),
    "HELIUM_FLOAT": Processor(
        "the same, with an FPU", "defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE >= 2" + LITTLE_ENDIAN
    ),
    "ARM_DSP": Processor(
        "Cortex-M4, M7, M33", "defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)" + LITTLE_ENDIAN
    ),
    "THUMB1": Processor("Cortex-M0, M0+, M23", "(defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__))"),
    "AVR_MUL": Processor("ATmega", "defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)"),
}
PLACE = "ELM_PROCESSORS\n"  # the line of the header's template that the tests for them replace
DIRECTIVE = re.compile(r"#(if|ifdef|ifndef|elif|else|endif)\b *(.*)")


def for_processors(source: str, kept: Collection[str] | None) -> str:
    """Return `source` with the branches of the processors in `kept` (by default, of all), and the
    tests that pick them.
    """
    kept = PROCESSORS if kept is None else kept
    if unknown := set(kept) - PROCESSORS.keys():
        raise EdgeElmError(f'There are no kernels for "{min(unknown)}". There are: {", ".join(PROCESSORS)}.')
    code = re.sub(r"\n{3,}", "\n\n", "\n".join(_without(source.split("\n"), PROCESSORS.keys() - set(kept))))
    tests = [_test(name, processor) for name, processor in PROCESSORS.items() if f"defined(ELM_{name})" in code]
    opening = "/* Instructions that do the same work faster. Define ELM_PORTABLE for plain C. */\n"
    block = f"{opening}#if !defined(ELM_PORTABLE) && defined(__GNUC__)\n{''.join(tests)}#endif\n\n"
    return code.replace(PLACE, block if tests else "", 1)


def _test(name: str, processor: Processor) -> str:
    condition = processor.features + " && defined(__OPTIMIZE__)" * processor.optimized
    return f"#if {condition}\n#define ELM_{name} /* {processor.meaning} */\n#endif\n"


@dataclass
class _Conditional:
    opened: bool = False  # whether a branch has been kept, and with it the #if
    keeping: bool = True


def _without(lines: list[str], dropped: Collection[str]) -> Iterator[str]:
    starts = tuple(f"defined(ELM_{name})" for name in dropped)
    nest: list[_Conditional] = []
    for line in lines:
        word, condition = found.groups() if (found := DIRECTIVE.match(line)) else ("", "")
        if word.startswith("if"):
            nest.append(_Conditional())
        if word == "endif":
            wanted = nest.pop().opened
        elif word == "else":
            nest[-1].keeping, wanted = True, nest[-1].opened
        elif word:
            wanted = nest[-1].keeping = not condition.startswith(starts) or "||" in condition
            line = line if nest[-1].opened else line.replace("#elif", "#if", 1)
            nest[-1].opened |= wanted
        else:
            wanted = True
        if wanted and all(conditional.keeping for conditional in nest):
            yield line


LEAN_KERNELS = ("difference.h", "lean_float.h")
AVR_ARRAY_BYTES = 32767  # avr-gcc's largest object
AVR_CONSTANT_BYTES = 65000  # pgm_read_* reaches 64 KB, less the vectors


@dataclass(frozen=True)
class Build:
    """A model lowered for one precision."""

    model: Model
    precision: str
    front: FrontCode
    network: Code
    integer: IntegerModel | None = None
    int16: Code | None = None  # the front again, from counts

    @classmethod
    def of(cls, model: Model, precision: str) -> "Build":
        front = FrontCode.of(model, precision_named(precision))
        if precision == "float32":
            return cls(model, precision, front, float_network(model))
        integer = quantize(model)
        network = int_network(integer)
        int16 = int16_path(integer.front, network) if integer.front else None
        return cls(model, precision, front, network, integer, int16)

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
        model = self.model
        contract = WORDING[model.head.kind][1]
        return render(template, model=model, head=model.head, precision=self.precision, contract=contract, **values)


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
    sections = [code for add in _sections if (code := add(build))]
    int16 = [build.int16, int16_selftest(build.integer)] if build.int16 and build.integer else []
    pieces = [*build.front.codes, build.network, *int16, *sections]
    scratch = [("SCRATCH_BYTES", build.front.scratch_bytes, "the stack that computing the features takes")]
    identity = model_id(model, precision).encode() + (state_id(model) if model.learning else b"")
    source = build.render(
        "header.h.j2",
        opening=opening(model, prefix, build.integer, build.constant_bytes, [n for code in pieces for n in code.notes]),
        # Two different models under one name must clash loudly, rather than the second being skipped.
        guard=f"ELM_H_{zlib.crc32(identity):08X}",
        model_id=model_id(model, precision),
        defines=[*defines(model), *scratch, *(macro for code in pieces for macro in code.defines)],
        kernels=dict.fromkeys([*LEAN_KERNELS * build.front.lean, *(name for code in pieces for name in code.kernels)]),
        lean=build.front.lean,
        avr_obstacle=build.avr_obstacle,
        front=build.front.codes,
        calls=build.front.calls,
        buffers=build.front.buffers,
        arrays=[each for code in (*build.front.codes, build.network) for each in code.constants if each.n_bytes],
        network=build.network,
        integer=build.integer,
        selftest=selftest(model, build.integer.outputs, 1e-2, alone=not int16)
        if build.integer
        else selftest(model, model.outputs, 1e-3),
        int16=int16,
        sections=sections,
    )
    header = with_prefix(for_processors(with_interface(source), processors), prefix) + "\n"
    if path is not None:
        write_file(path, header)
    return header


def constant_bytes(model: Model, precision: str = "float32") -> int:
    """Return the bytes of the arrays that NAME_predict reads on a microcontroller; NAME_predict_i16, where there is
    one.
    """
    return Build.of(model, precision).constant_bytes


def avr_obstacle(model: Model, precision: str = "float32") -> str | None:
    """Return why no AVR can hold the header, with the sizes, or None. On AVR the header stops with the same words."""
    return Build.of(model, precision).avr_obstacle
