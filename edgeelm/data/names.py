"""Finding files and columns by the names that users give them, and comparing the units in those names."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgeelm.arrays import grouped
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.files import PathLike, matching, path_list
from edgeelm.wording import names_of, quoted

Paths = PathLike | Iterable[PathLike]


def natural_order(text: object) -> tuple[object, ...]:
    """Return a sort key: numbers by value, then text, with "B7" before "B14"."""
    text = str(text)
    if re.fullmatch(r"[+-]?\d+(\.\d+)?", text):
        return (0, float(text), text)
    parts = re.split(r"(\d{1,18})", text.casefold())
    return (1, [int(part) if i % 2 else part for i, part in enumerate(parts)], text)


def expand(paths: Paths) -> list[Path]:
    """Return the files and folders that exist under these names.

    Patterns are expanded, since not every shell does it.
    """
    found: list[Path] = []
    for path in map(Path, path_list(paths)):
        if not (matches := matching(path)):
            raise EdgeElmError(f"{path}: there is no such file or folder. Check the name.")
        found += sorted(matches, key=natural_order)
    if not found:
        raise UsageError("Give at least one data file or folder.")
    return list(dict.fromkeys(found))


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the data files at any depth, without hidden files, Excel's lock files and read-me texts.

    Logs, JSON and files with no suffix often lie beside the data, so they only count if there is nothing else.
    """
    files = [
        Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if not name.lower().startswith(("readme", "license"))
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in Path(parent, name).relative_to(folder).parts)
    ]
    usual = [file for file in files if file.name.lower().endswith(suffixes)]
    doubtful = (file for file in files if re.fullmatch(r"(?i)(\.(jsonl?|ndjson|log|asc|\d+))?", file.suffix))
    return sorted(usual or doubtful, key=natural_order)


def loose(name: str) -> str:
    return re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", name).casefold())


def spelling_key(text: str) -> str:
    """Return what the spellings of one word have in common. The letters a and A differ, as do B1_1 and B11."""
    return text if len(text) < 2 else loose(re.sub(r"(?<=\d)[\s_]+(?=\d)", "-", text))


def match(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return where each wanted name is. Letter case and spacing may differ if that leaves one candidate."""
    exact = {name: position for position, name in enumerate(names)}
    taken = set(wanted)
    spare = [position for position, name in enumerate(names) if name not in taken]
    similar = grouped(spare, lambda position: loose(names[position]))

    def find(name: str) -> int | None:
        if name in exact:
            return exact[name]
        candidates = similar.pop(loose(name), [])
        return candidates[0] if len(candidates) == 1 else None

    return [find(name) for name in wanted]


def position_of(name: str | None, names: Sequence[str]) -> int | None:
    """Return where a name is, as `match` finds it, or None if it is missing or none is given."""
    return match([name], names)[0] if name else None


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the positions of those wanted names that `match` finds."""
    return [position for position in match(wanted, names) if position is not None]


def resolve(given: str, names: Sequence[str], flag: str, path: Path) -> int:
    """Return the column that an option names, by name or else by 1-based position."""
    given = str(given)
    if (position := match([given], names)[0]) is not None:
        return position
    if given.isdecimal() and 1 <= int(given) <= len(names):
        return int(given) - 1
    raise EdgeElmError(
        f"{path}: there is no column {quoted(given)} for {flag}. "
        f"Give a position from 1 to {len(names)}, or one of {names_of(names, 20)}."
    )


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
