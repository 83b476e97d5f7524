"""The processors that have kernels of their own, and a header cut down to some of them.

C that is for one of them stands in a branch whose condition starts with `defined(ELM_NAME)`, and has no `||`.
"""

import re

from edgeelm.errors import EdgeElmError
from edgeelm.export.c.source import with_branches_decided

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


def for_processors(source: str, kept: set[str]) -> str:
    """Return `source` with only the branches of the processors in `kept`, and the tests that pick them."""
    if unknown := kept - PROCESSORS.keys():
        raise EdgeElmError(f'There are no kernels for "{min(unknown)}". There are: {", ".join(PROCESSORS)}.')
    dropped = tuple(f"{word} defined(ELM_{name})" for name in PROCESSORS.keys() - kept for word in ("#if", "#elif"))
    code = with_branches_decided(source, lambda line: False if line.startswith(dropped) and "||" not in line else None)
    code = re.sub(r"\n{3,}", "\n\n", code)
    tests = [
        f"#if {condition}\n#define ELM_{name} /* {chips} */\n#endif\n"
        for name, (chips, condition) in PROCESSORS.items()
        if f"defined(ELM_{name})" in code
    ]
    opening = "/* Instructions that do the same work faster. Define ELM_PORTABLE for plain C. */\n"
    block = f"{opening}#if !defined(ELM_PORTABLE) && defined(__GNUC__)\n{''.join(tests)}#endif\n\n"
    return code.replace(PLACE, block if tests else "", 1)
