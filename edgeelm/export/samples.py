"""The example programs in firmware_stubs/examples. They are written for a model named pump."""

import re

from edgeelm.files import shipped
from edgeelm.ir import Inputs

CHOICE = re.compile(r"^#ifdef PUMP_(WINDOW|FULL_SCALE)\n(.*?)^(?:#else\n(.*?)^)?#endif\n", re.MULTILINE | re.DOTALL)


def sample(file_name: str, prefix: str, inputs: Inputs) -> str:
    """An example's text, for the model with this C prefix, without the branches that are for other kinds of input."""
    text = (shipped("firmware_stubs") / "examples" / file_name).read_text(encoding="utf-8")
    defined = {"WINDOW": inputs.source != "table", "FULL_SCALE": inputs.full_scale is not None}
    text = CHOICE.sub(lambda found: found[2] if defined[found[1]] else found[3] or "", text)
    names = {"pump": prefix, "PUMP": prefix.upper()}
    return re.sub(r"\b(pump|PUMP)(?=_|\.h)", lambda found: names[found[0]], text)
