"""The processors that have kernels of their own, and a header cut down to some of them.

C that is for one of them stands in a branch whose condition starts with `defined(ELM_NAME)`, and has no `||`.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from edgeelm.errors import EdgeElmError

OPTIMIZED = " && defined(__OPTIMIZE__)"  # -O0 leaves assembly too few registers, and makes intrinsics slower than C
ON_ARM = " && !defined(__ARM_BIG_ENDIAN)" + OPTIMIZED  # the kernels are for little-endian chips
# For each, the chips that it stands for, and the condition on the compiler's macros that announces it.
PROCESSORS = {
    "VECTORS": ("x86-64, aarch64", "(defined(__SSE2__) || (defined(__aarch64__) && defined(__ARM_NEON)))"),
    "NEON": ("Cortex-A", "defined(__ARM_NEON)" + ON_ARM),
    "HELIUM": ("Cortex-M55, M85", "defined(__ARM_FEATURE_MVE)" + ON_ARM),
    "HELIUM_FLOAT": ("the same, with an FPU", "defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE >= 2" + ON_ARM),
    "ARM_DSP": ("Cortex-M4, M7, M33", "defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)" + ON_ARM),
    "THUMB1": ("Cortex-M0, M0+, M23", "(defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__))" + OPTIMIZED),
    "AVR_MUL": ("ATmega", "defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)" + OPTIMIZED),
}
PLACE = "ELM_PROCESSORS\n"  # the line of the header's template that the tests for them replace
DIRECTIVE = re.compile(r"#(if|ifdef|ifndef|elif|else|endif)\b *(.*)")


def for_processors(source: str, kept: set[str]) -> str:
    """Return `source` with only the branches of the processors in `kept`, and the tests that pick them."""
    if unknown := kept - PROCESSORS.keys():
        raise EdgeElmError(f'There are no kernels for "{min(unknown)}". There are: {", ".join(PROCESSORS)}.')
    code = re.sub(r"\n{3,}", "\n\n", "\n".join(_without(source.split("\n"), PROCESSORS.keys() - kept)))
    tests = [
        f"#if {condition}\n#define ELM_{name} /* {chips} */\n#endif\n"
        for name, (chips, condition) in PROCESSORS.items()
        if f"defined(ELM_{name})" in code
    ]
    opening = "/* Instructions that do the same work faster. Define ELM_PORTABLE for plain C. */\n"
    block = f"{opening}#if !defined(ELM_PORTABLE) && defined(__GNUC__)\n{''.join(tests)}#endif\n\n"
    return code.replace(PLACE, block if tests else "", 1)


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
