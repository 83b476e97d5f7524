"""The example programs in firmware_stubs/examples. They are written for a model named pump."""

import re

from edgeelm.files import shipped


def sample(file_name: str, prefix: str) -> str:
    """An example's text, for the model with this C prefix."""
    text = (shipped("firmware_stubs") / "examples" / file_name).read_text(encoding="utf-8")
    names = {"pump": prefix, "PUMP": prefix.upper()}
    return re.sub(r"\b(pump|PUMP)(?=_|\.h)", lambda found: names[found[0]], text)
