"""The example programs in firmware_stubs/examples. They are written for a model named pump."""

import re
from collections.abc import Iterator, Mapping

from edgeelm.files import shipped
from edgeelm.ir import Inputs


def sample(
    file_name: str, prefix: str, inputs: Inputs, in_counts: bool = False, monitored: bool = False, blank: bool = False
) -> str:
    """An example's text, for the model with this C prefix, without the branches that are for other kinds of input.

    `in_counts` says that the header has the int16 path, and `monitored` that the example calls its monitor.
    `blank` says that the model is a detector that has yet to learn what is normal.
    """
    text = (shipped("firmware_stubs") / "examples" / file_name).read_text(encoding="utf-8")
    defined = {
        "WINDOW": inputs.source != "table",
        "FULL_SCALE": inputs.full_scale is not None and not in_counts,
        "COUNTS_PER_UNIT": in_counts,
        "GAIN_UNKNOWN": in_counts and inputs.counts is not None and inputs.counts.guessed,
        "TRIGGER": inputs.clips,
        "SENSOR_FAULT": monitored,
        "NOT_READY": blank,
    }
    text = "".join(_resolved(text, {f"#ifdef PUMP_{name}\n": holds for name, holds in defined.items()}))
    names = {"pump": prefix, "PUMP": prefix.upper()}
    return re.sub(r"\b(pump|PUMP)(?=_|\.h)", lambda found: names[found[0]], text)


def _resolved(text: str, known: Mapping[str, bool]) -> Iterator[str]:
    """The lines that are left once the `known` conditions are decided. Any other stays as it is."""
    branches: list[bool | None] = []
    for line in text.splitlines(keepends=True):
        if line.startswith("#if"):
            branches.append(known.get(line))
        decided = line.startswith(("#if", "#else", "#endif")) and branches[-1] is not None
        if decided and line.startswith("#else"):
            branches[-1] = not branches[-1]
        if not decided and False not in branches:
            yield line
        if line.startswith("#endif"):
            branches.pop()
