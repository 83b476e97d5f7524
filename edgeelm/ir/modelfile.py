"""The model file: `model.json` holds the tree of parts, and names an `.npy` member for each array."""

from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np

from edgeelm.files import PathLike, write_file
from edgeelm.ir.archive import Archive, NewerFormatError, opened, pack
from edgeelm.ir.part import ARRAY_TYPES, Part
from edgeelm.wording import listed

FORMAT_VERSION = 1

P = TypeVar("P", bound=Part)


def write_part(part: Part, path: PathLike) -> None:
    arrays: dict[str, Any] = {}
    document = {"format": "edgeelm", "format_version": FORMAT_VERSION, "model": _encode(part, "model", arrays)}
    write_file(path, pack(arrays, {"model.json": document}))


def read_part(path: PathLike, expected: type[P]) -> P:
    with opened(path, "model file", _way_out(Path(path))) as archive:
        document = archive.document("model.json")
        if document["format_version"] > FORMAT_VERSION:
            raise NewerFormatError(f"format {document['format_version']}; this one reads up to {FORMAT_VERSION}")
        return _decode(document["model"], expected, archive)


def _way_out(path: Path) -> str:
    if not path.exists() and (others := sorted(file.name for file in path.parent.glob("*.elm"))):
        return f"Name one that is there: {listed(others)}."
    if path.is_file() and path.suffix != ".elm":
        return "Give the .elm file that edgeelm train wrote."
    return f"{'Copy it again, or make' if path.exists() else 'Make'} one with: edgeelm train DATA"


def _encode(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, Part):
        fields = {name: _encode(getattr(value, name), f"{place}.{name}", arrays) for name in value.field_types()}
        return {"kind": value.kind, **fields}
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return place
    if isinstance(value, tuple | list):
        return [_encode(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, Mapping):
        return {key: _encode(item, f"{place}.{key}", arrays) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, annotation: Any, archive: Archive) -> Any:
    """Rebuild a field as its annotation says, so that no file can put a wrong type into a part."""
    if annotation in ARRAY_TYPES:
        return archive.array(value).astype(ARRAY_TYPES[annotation], casting="safe")
    if get_origin(annotation) is tuple and isinstance(value, list):
        types = get_args(annotation)
        types = types[:1] * len(value) if types[-1] is ... else types
        return tuple(_decode(item, item_type, archive) for item, item_type in zip(value, types, strict=True))
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if any(_is_plain(value, option) for option in options):
        return value.encode().decode() if isinstance(value, str) else value  # JSON can spell text that is not Unicode
    if not isinstance(value, dict):
        raise TypeError(f"{value!r:.40} is not {annotation}")
    if value["kind"] not in Part.kinds:
        raise NewerFormatError(f"it holds a part called {value['kind']!r:.40}")
    cls = Part.kinds[value["kind"]]
    if not issubclass(cls, options):
        raise TypeError(f"a {cls.kind} part stands where {annotation} belongs")
    declared = cls.field_types()
    if unknown := sorted(value.keys() - declared.keys() - {"kind"}):
        raise NewerFormatError(f"its {cls.kind} part has a field called {unknown[0]!r:.40}")
    return cls(**{name: _decode(item, declared[name], archive) for name, item in value.items() if name != "kind"})


def _is_plain(value: Any, annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return any(type(value) is type(choice) and value == choice for choice in get_args(annotation))
    if get_origin(annotation) is Mapping:
        return isinstance(value, dict)
    return type(value) is annotation or (annotation is float and type(value) is int and abs(value) < 2**53)
