"""Results as CSV."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-]((\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?)?")


def csv_text(columns: Mapping[str, Any], header: bool = True) -> str:
    """Columns of equal length as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    return text.getvalue()


def _cells(column: Any) -> list[Any]:
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biuf":
        return values
    safe = {value: _inert(value) for value in set(values) if isinstance(value, str)}
    return [safe.get(value, value) for value in values]


def _inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
