"""Refusing data whose stated unit is not the one that the model, or the rest of the training data, has."""

import re
from pathlib import Path

from edgeelm.data.names import loose
from edgeelm.errors import EdgeElmError
from edgeelm.wording import quoted


def require_unit(path: Path, column: str, unit: str, wanted: str, wanted_by: str) -> None:
    """Raise unless the units agree, or one of them is not stated. `wanted_by` names who has the other unit."""
    if unit and wanted and _plain(unit) != _plain(wanted):
        raise EdgeElmError(
            f"{path}: {quoted(column)} is in {quoted(unit)}, but {wanted_by} has it in {quoted(wanted)}. "
            "Convert the values or, if the unit is the same, spell it alike."
        )


def _plain(unit: str) -> str:
    """Return the unit without what varies between its spellings, so that °C, degC and (C) are alike."""
    return re.sub(r"\W", "", re.sub(r"deg(rees?)?", "", loose(unit)))
